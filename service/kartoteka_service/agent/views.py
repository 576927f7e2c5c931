"""Runs and approvals as a reader gets them: with no more than their own rights allow."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from kartoteka_core.clock import now
from kartoteka_core.errors import NotFound
from kartoteka_core.tenancy.principal import Permission, Principal, Tenant
from kartoteka_ingestion.finding.refs import Ref
from kartoteka_ingestion.library import Library
from kartoteka_ingestion.schemas.search import Scope, Standing
from kartoteka_memory.access import Access
from kartoteka_service.agent.endings import ENDINGS, Status
from kartoteka_service.agent.schemas import Approval, Outcome, Report, Run, RunSummary, Step
from kartoteka_service.agent.storage.store import OpenRun
from kartoteka_service.agent.storage.tables import ApprovalRow
from kartoteka_service.agent.task import Task, digest

if TYPE_CHECKING:
    from kartoteka_service.instance import Instance


def standings(
    library: Library, reader: Principal, refs: Iterable[str]
) -> dict[str, Standing | None]:
    """Where each ref stands now. None if its document is gone, or closed to the reader's groups."""
    # An approver may not search, but has to see the evidence.
    reader = replace(reader, permissions=frozenset({Permission.READ_DOCUMENTS}))
    versions = {ref: Ref.parse(ref).version_id for ref in refs}
    found: dict[str, Standing | None] = {}
    for version in set(versions.values()):
        try:
            found[version] = library.references.read(reader, version, Scope.DOCUMENT, 1).status
        except NotFound:
            found[version] = None
    return {ref: found[version] for ref, version in versions.items()}


def memory_digests(
    app: "Instance", tenant: Tenant, run: OpenRun, ids: Collection[str]
) -> dict[str, str]:
    """Of those of the run's subject's memories that still exist. Nobody is given their text."""
    if not ids:
        return {}
    with Access(app.core, app.memories.cache).reading(tenant, run.holder) as dossier:
        return {one: digest(record.text) for one in ids if (record := dossier.live(tenant, one))}


def memory_at_stake(app: "Instance", tenant: Tenant, run: OpenRun, shown: Approval) -> str | None:
    """The text that a waiting `forget` would delete. It is read now, so that no copy is left."""
    if (shown.tool, shown.status, shown.withheld) != ("forget", "pending", False):
        return None
    with Access(app.core, app.memories.cache).reading(tenant, run.holder, recalling=True) as held:
        record = held.live(tenant, str(shown.arguments["id"]))
        return record.text if record else None


def is_withheld(app: "Instance", reader: Principal, run: OpenRun) -> bool:
    """Whether the model saw text that the reader may not, and so could have repeated it."""
    task = run.task
    # A tool server goes by the caller's groups, and might have refused this reader.
    trusted = task.rights.are_within(reader) or reader.may(Permission.APPROVE)
    return (
        not all(trusted and reader.sees(gate) for gate in task.gates)
        or None in standings(app.library, reader, task.sources).values()
        or memory_digests(app, reader.tenant, run, task.memories) != task.memories
    )


def used_refs(task: Task) -> set[str]:
    contradicting = [cited for one in task.contradictions for cited in one.citations]
    return {*task.read, *(cited.ref for cited in (*task.citations, *contradicting))}


def run_of(run: OpenRun, withheld: bool = False) -> Run:
    row, task = run.row, run.task
    fields: dict[str, Any] = dict(task) | dict(RunSummary.model_validate(row))
    if row.status != Status.NEEDS_INPUT:
        del fields["question"]
    if withheld:
        for name in ("answer", "result", "question", "exchanges", "citations", "contradictions"):
            fields.pop(name, None)
        fields["steps"] = [step.model_copy(update={"arguments": None}) for step in task.steps]
    waiting = row.status == Status.AWAITING_APPROVAL
    return Run(
        **fields,
        mode="workflow" if task.workflow else "agent",
        approval_id=task.queue[0].approval_id if waiting else None,
        withheld=withheld,
        report=_report(run, withheld),
    )


def approval_of(row: ApprovalRow, run: OpenRun, withheld: bool = False) -> Approval:
    proposal = run.task.proposals[row.id]
    hidden: dict[str, Any] = {"arguments": {}, "evidence": [], "resource": None} if withheld else {}
    overdue = row.status == "pending" and row.expires_at <= now()
    own = ("id", "run_id", "decided_by", "created_at", "expires_at", "decided_at")
    return Approval.model_validate(
        {
            **dict(proposal),
            **hidden,
            **{name: getattr(row, name) for name in own},
            "agent": run.row.agent,
            "subject_id": run.row.subject_id,
            "input": run.task.input,
            "status": "expired" if overdue else row.status,
            "outcome": _outcome(run, run.task.steps[proposal.step]),
            "report": _report(run, withheld),
            "withheld": withheld,
            "requested_by": run.row.key_id,
        }
    )


def _outcome(run: OpenRun, step: Step) -> Outcome:
    """What had not run when a backup was made may have run before it was restored."""
    lost = run.row.stop_reason == "restored" and step.outcome == "not_run"
    return "unknown" if lost else step.outcome


def _report(run: OpenRun, withheld: bool) -> Report:
    task, status = run.task, run.row.status
    ending = ENDINGS.get(run.row.stop_reason or "")
    reason = ending.text if ending and status != Status.RUNNING else "The run is under way."
    unknown = {s.tool for s in task.steps if s.writes and _outcome(run, s) == "unknown"}
    waiting = dict.fromkeys([*task.undone(), *(call.tool for call in task.queue)])
    remaining = [
        f"{tool}: {'outcome unknown' if tool in unknown else 'not done'}" for tool in waiting
    ]
    return Report(
        reason=f"{reason} {task.detail}" if task.detail and not withheld else reason,
        done=[
            tool if n == 1 else f"{tool} ({n} times)" for tool, n in Counter(task.done()).items()
        ],
        remaining=remaining + ["the answer"] * (task.answer is None),
    )
