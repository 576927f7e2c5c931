"""A run's task state, and apart from it, its conversation with the model."""

from hashlib import sha256
from typing import Any

from pydantic import BaseModel

from kartoteka_core.tenancy.principal import Permission, Principal
from kartoteka_ingestion.schemas.search import Source
from kartoteka_service.agent.schemas import (
    Budget,
    Citation,
    Contradiction,
    Exchange,
    Proposal,
    Step,
    Usage,
)

Json = dict[str, Any]


def digest(text: str) -> str:
    """Tells later whether a text has changed, without keeping it."""
    return sha256(text.encode()).hexdigest()


class Rights(BaseModel):
    """The caller's, when the run began."""

    permissions: frozenset[Permission]
    groups: frozenset[str]
    all_groups: bool

    def are_within(self, other: Principal) -> bool:
        return other.all_groups or (not self.all_groups and self.groups <= other.groups)


class Call(BaseModel):
    """A tool call that the model has made, and that has no result yet."""

    id: str
    tool: str
    arguments: Json
    step: int | None = None
    """Its place in the trace, once it has been counted."""
    approval_id: str | None = None
    reply: str | None = None
    """The user's answer, if the call became a question."""


class Shown(BaseModel):
    title: str
    source: Source


class Proposed(Proposal):
    step: int


class Task(BaseModel):
    input: str
    session: str | None
    workflow: bool
    rights: Rights
    budget: Budget
    requires: list[str]

    queue: list[Call] = []
    steps: list[Step] = []
    usage: Usage = Usage()
    proposals: dict[str, Proposed] = {}
    """By the approval's id."""
    exchanges: list[Exchange] = []
    resumptions: int = 0
    disclosures: list[tuple[str, str]] = []
    """Audit actions and targets. A subject who is attached later has to be told of them."""

    sources: dict[str, Shown] = {}
    """By ref: everything from documents that the model has been shown."""
    read: dict[str, Citation] = {}
    """The sections that were in force when it read them in full."""
    gates: list[list[str]] = []
    """The groups, if any, of each outside tool that it used."""
    read_outside: bool = False
    recalled: dict[str, str] = {}
    """By id: the digest of each memory that the model has been shown."""
    memories: dict[str, str] = {}
    """The same for those that it recalled or wrote, as stored, and did not itself forget."""

    question: str | None = None
    answer: str | None = None
    result: Json | None = None
    citations: list[Citation] = []
    contradictions: list[Contradiction] = []
    rejected_citations: int = 0
    unsupported: bool = False
    detail: str | None = None

    def inherit(self, earlier: "Task") -> None:
        """The model is about to see that run's text, so whatever limits it limits this one."""
        self.sources = earlier.sources | self.sources
        self.recalled = earlier.recalled | self.recalled
        self.memories = earlier.memories | self.memories
        self.gates += [gate for gate in earlier.gates if gate not in self.gates]
        self.read_outside |= earlier.read_outside

    def undone(self) -> list[str]:
        """The actions that were tried or required, and that no tool's result shows done."""
        actions = [step for step in self.steps if step.writes and step.tool]
        missed = [
            step.tool or ""
            for tried, step in enumerate(actions)
            if not any(
                # An invalid call is made good by a later correction; any other only by itself.
                (one.tool, one.outcome) == (step.tool, "done")
                and (one.arguments == step.arguments or (step.error == "parameter" and n > tried))
                for n, one in enumerate(actions)
            )
        ]
        return list(dict.fromkeys(missed + [t for t in self.requires if t not in self.done()]))

    def like(self, call: Call) -> list[int]:
        """The places in the trace of the calls that are identical to this one."""
        same = (call.tool, call.arguments)
        return [n for n, step in enumerate(self.steps) if (step.tool, step.arguments) == same]

    def done(self) -> list[str]:
        return [step.tool for step in self.steps if step.tool and step.outcome == "done"]


class Conversation(BaseModel):
    """It only grows: the API binds each thinking block to all that came before it."""

    system: str = ""
    tools: list[Json] = []
    continues: list[str] = []
    """Earlier runs of the session, whose messages come first. Each keeps its own."""
    handoff: dict[str, bool] = {}
    """The earlier runs in its handoff, and whether each gives more than its goal. Their text is
    not copied here, so that it goes when they are deleted or erased."""
    handoff_sha256: str | None = None
    messages: list[Json] = []
    tokens: int = 0
    """The size of it all when the model last answered."""
