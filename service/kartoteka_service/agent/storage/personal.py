"""The agent's part in export, erasure and the search for mentions."""

from collections.abc import Callable, Iterator, Sequence
from enum import Enum
from typing import Any

from pydantic import BaseModel

from kartoteka_core.core import Core
from kartoteka_core.ledger import Decision
from kartoteka_core.people.stores import Mention, Person, PersonalStore, held_ids
from kartoteka_core.people.subjects import Subject
from kartoteka_core.storage.database import TenantRows, Transaction
from kartoteka_core.tenancy.principal import Tenant
from kartoteka_service.agent.storage.store import OpenRun, RunStore, halt, run_named
from kartoteka_service.agent.storage.tables import ApprovalRow, RunRow
from kartoteka_service.agent.task import Json
from kartoteka_service.agent.views import approval_of, run_of

KIND, REDACTED = "run", "run.redacted"
IN_A_DOCUMENT = "(In a passage of a document that the run read.)"
OURS = {"id", "approval_id", "ref", "sha256", "kind", "access", "outcome", "rights", "gates"}
"""The fields of a task that our own code fills. Every other one is searched and redacted."""


class RunsAsPersonalData(PersonalStore):
    name = "runs"
    tables = (RunRow, ApprovalRow)

    def __init__(self, core: Core, store: RunStore) -> None:
        self._core, self._store = core, store
        core.ledger.on(REDACTED, self._apply_redactions)

    def count(self, tx: Transaction, subject_id: str) -> dict[str, int]:
        runs = _runs_of(tx, subject_id)
        return {"runs": runs.count(), "approvals": _approvals_of(tx, runs).count()}

    def export(self, tx: Transaction, subject: Subject) -> dict[str, Any]:
        rows = _runs_of(tx, subject.id).order_by(RunRow.created_at)
        runs = {run.row.id: run for run in self._store.open_all(tx, rows)}
        approvals = _approvals_of(tx, _runs_of(tx, subject.id)).order_by(ApprovalRow.created_at)
        return {
            "runs": [_exported(run) for run in runs.values()],
            "approvals": [
                approval_of(row, runs[row.run_id]).model_dump(mode="json", exclude={"evidence"})
                for row in approvals.all()
            ],
        }

    def erase(self, tx: Transaction, subject_id: str) -> None:
        """Their approvals go with them, and a run under way fails at its next save."""
        _runs_of(tx, subject_id).delete()

    def mentions(self, tenant: Tenant, person: Person, but: str | None) -> list[Mention]:
        with self._core.database.read(tenant) as tx:
            held = held_ids(tx)
        found = []
        for run in self._scan(tenant, but):
            whole = "\n".join(_texts([run.task, _contents(run.conversation.messages, True)]))
            if not person.sift([whole]):
                continue
            certain = person.named_in(whole)
            if certain or person.hinted_in(whole):
                own = filter(
                    person.named_in if certain else person.hinted_in, _texts(_exported(run))
                )
                holder_id, text = run.row.subject_id, next(own, IN_A_DOCUMENT)
                found.append(Mention(KIND, run.row.id, holder_id, text, certain, holder_id in held))
        return found

    def redact(self, tenant: Tenant, person: Person, mentions: list[Mention]) -> None:
        """The conversation goes whole: once edited, the API would refuse to continue it."""
        for mention in mentions:
            with self._core.database.write(tenant) as tx:
                for run in self._store.open_all(tx, run_named(tx, mention.record_id)):
                    if run.row.subject_id not in held_ids(tx):
                        run.task = _rewritten(run.task, person.redact)
                        sealed = run.sealed_by(run.holder)["task"]
                        decision = Decision(REDACTED, run.row.id, run.holder.id, sealed)
                        self._core.ledger.decide(tx, [decision])

    def erase_tenant(self, tenant_id: str) -> None:
        """All of it is in SQL."""

    def _scan(self, tenant: Tenant, but: str | None) -> Iterator[OpenRun]:
        last = ""
        while True:
            with self._core.database.read(tenant) as tx:
                rows = tx.rows(RunRow).where(RunRow.id > last).order_by(RunRow.id).limit(200)
                ids, runs = rows.values(RunRow.id), self._store.open_all(tx, rows)
            if not ids:
                return
            yield from (run for run in runs if run.holder.id != but)
            last = ids[-1][0]

    @staticmethod
    def _apply_redactions(tx: Transaction, decisions: Sequence[Decision]) -> None:
        for decision in decisions:
            # An open run stops, or it would act with other arguments than were approved.
            halt(tx, RunRow.id == decision.target, "redacted")
            run_named(tx, decision.target).update(
                task=decision.payload, conversation=None, redacted=True
            )


def _runs_of(tx: Transaction, subject_id: str) -> TenantRows[RunRow]:
    return tx.rows(RunRow).where(RunRow.subject_id == subject_id)


def _approvals_of(tx: Transaction, runs: TenantRows[RunRow]) -> TenantRows[ApprovalRow]:
    return tx.rows(ApprovalRow).where(ApprovalRow.run_id.in_(runs.selection(RunRow.id)))


def _exported(run: OpenRun) -> Json:
    """Without the documents' text, which is not the person's data and may be restricted."""
    quoting = {"citations", "contradictions", *["answer"] * run.task.workflow}
    view = run_of(run).model_dump(mode="json", exclude=quoting)
    return view | {"conversation": _contents(run.conversation.messages, False)}


def _contents(blocks: list[Json], with_documents: bool) -> list[Any]:
    """What messages say, without the API's own fields."""
    said: list[Any] = []
    for block in blocks:
        if with_documents or block.get("type") != "search_result":
            said += [
                block[field] for field in ("title", "text", "thinking", "input") if block.get(field)
            ]
            said += _contents(block.get("content", []), with_documents)
    return said


def _rewritten(value: Any, rewrite: Callable[[str], str]) -> Any:
    match value:
        case Enum() | bool():
            return value
        case str():
            return rewrite(value)
        case list():
            return [_rewritten(inner, rewrite) for inner in value]
        case dict():
            return {rewrite(key): _argument(inner, rewrite) for key, inner in value.items()}
        case BaseModel():
            fields = {name: _rewritten(it, rewrite) for name, it in value if name not in OURS}
            return value.model_copy(update=fields)
    return value


def _argument(value: Any, rewrite: Callable[[str], str]) -> Any:
    """A tool may take a phone number as a number."""
    if type(value) is int and (changed := rewrite(str(value))) != str(value):
        return changed
    return _rewritten(value, rewrite)


def _texts(value: Any) -> list[str]:
    found: list[str] = []

    def note(text: str) -> str:
        found.append(text)
        return text

    _rewritten(value, note)
    return found
