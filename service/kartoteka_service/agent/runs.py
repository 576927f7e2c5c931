"""Starting, reading, answering, attaching and ending runs."""

from typing import TYPE_CHECKING

from kartoteka_core.clock import now
from kartoteka_core.errors import Conflict, Forbidden, Unavailable
from kartoteka_core.ids import new_id
from kartoteka_core.people.subjects import Subject
from kartoteka_core.schemas import Page, page_of
from kartoteka_core.storage.database import TenantRows, Transaction
from kartoteka_core.tenancy.principal import GRANTS, Permission, Principal, Role
from kartoteka_memory.access import require_unfrozen
from kartoteka_service.agent import agents
from kartoteka_service.agent.endings import Status
from kartoteka_service.agent.loop.context import Listener, unheard
from kartoteka_service.agent.schemas import (
    AnswerRequest,
    AttachRequest,
    Exchange,
    Run,
    RunQuery,
    RunRequest,
    RunSummary,
)
from kartoteka_service.agent.storage.listing import cursor_of, fenced_off, newest_first
from kartoteka_service.agent.storage.store import OpenRun, halt, running
from kartoteka_service.agent.storage.tables import RunRow
from kartoteka_service.agent.task import Rights, Task
from kartoteka_service.agent.toolbox.offers import short_name
from kartoteka_service.agent.views import is_withheld, run_of

if TYPE_CHECKING:
    from kartoteka_service.instance import Instance


class Runs:
    def __init__(self, app: "Instance") -> None:
        self._app, self._core = app, app.core

    def start(self, principal: Principal, request: RunRequest, tell: Listener = unheard) -> Run:
        """The run, once it ends or waits."""
        principal.require(Permission.START_RUNS)
        with self._core.database.read(principal.tenant) as tx:
            agent = agents.find(tx, request.agent)
        if self._core.claude.configured:
            self._core.quotas.require_money(principal.tenant)
        task = self._task(principal, request, agent.config)
        subject = None
        if request.subject or principal.subject_id:
            subject = self._core.subjects.find_or_create(principal, request.subject)
        row = RunRow(
            id=new_id(),
            subject_id=subject.id if subject else None,
            key_id=principal.key_id,
            agent=agent.name,
            agent_version=agent.version,
            session=self._session(principal, request),
            created_at=now(),
            updated_at=now(),
            **running(),
        )
        with self._core.database.write(principal.tenant) as tx:
            if subject:
                self._require_open(tx, subject)
            run = self._app.agent.store.add(tx, row, task)
            self._record(tx, principal, "run.start", row)
        return self._drive(principal, run, tell)

    def get(self, principal: Principal, run_id: str) -> Run:
        with self._core.database.read(principal.tenant) as tx:
            run = self._open(tx, principal, run_id)
        self._core.audit.read(principal, "run.read", target=run_id, subject_id=run.row.subject_id)
        return run_of(run, is_withheld(self._app, principal, run))

    def page(self, principal: Principal, query: RunQuery) -> Page[RunSummary]:
        """Newest first, and without any text."""
        with self._core.database.read(principal.tenant) as tx:
            rows = newest_first(_visible(tx, principal), RunRow, query.cursor)
            if query.status:
                rows = rows.where(RunRow.status == query.status)
            if query.agent:
                rows = rows.where(RunRow.agent == query.agent)
            columns = [getattr(RunRow, name) for name in RunSummary.model_fields]
            found = rows.limit(query.limit + 1).values(*columns)
        return page_of(found, query, RunSummary.model_validate, cursor_of)

    def answer(
        self, principal: Principal, run_id: str, request: AnswerRequest, tell: Listener = unheard
    ) -> Run:
        principal.require(Permission.START_RUNS)
        with self._core.database.write(principal.tenant) as tx:
            run = self._open(tx, principal, run_id)
            task = run.task
            # The run goes on with the rights that it began with, and must not lend them.
            if run.row.key_id != principal.key_id or not task.rights.are_within(principal):
                raise Forbidden("Only the key that started a run, with its groups, may answer it.")
            if run.row.status != Status.NEEDS_INPUT:
                raise Conflict(f"This run is {run.row.status}, and waits for no answer.")
            if run.row.subject_id:
                self._require_open(tx, run.holder)
            task.queue[0].reply = request.input
            task.exchanges.append(Exchange(question=task.question or "", answer=request.input))
            task.question = None
            self._app.agent.store.save(tx, run, **running(), stop_reason=None)
            self._record(tx, principal, "run.answer", run.row)
        return self._drive(principal, run, tell)

    def cancel(self, principal: Principal, run_id: str) -> Run:
        """A run under way stops at its next step, so that an action's result is not lost."""
        with self._core.database.write(principal.tenant) as tx:
            row = self._open(tx, principal, run_id).row
            idle = (RunRow.status != Status.RUNNING) | self._app.agent.upkeep.abandoned()
            halted = halt(tx, (RunRow.id == run_id) & idle, "cancelled")
            if not halted and row.status == Status.RUNNING:
                row.stop_reason = "cancelled"
            self._record(tx, principal, "run.cancel", row)
        return self.get(principal, run_id)

    def attach(self, principal: Principal, run_id: str, request: AttachRequest) -> Run:
        """From now on the run is the subject's: under their key, in their export and erasure."""
        principal.require(Permission.START_RUNS)
        with self._core.database.read(principal.tenant) as tx:
            self._open(tx, principal, run_id)
        subject = self._core.subjects.find_or_create(principal, request.subject)
        with self._core.database.write(principal.tenant) as tx:
            run = self._open(tx, principal, run_id)
            if run.row.subject_id is None:
                self._require_open(tx, subject)
                self._app.agent.store.attach(tx, run_id, subject)
                self._record(tx, principal, "run.attach", run.row)
                for action, to in run.task.disclosures:
                    self._core.audit.change(
                        tx, principal, action, target=to, subject_id=subject.id, disclosure=True
                    )
            elif run.row.subject_id != subject.id:
                raise Conflict("This run is another subject's. If they are one person, link them.")
        return self.get(principal, run_id)

    def delete(self, principal: Principal, run_id: str) -> None:
        principal.require(Permission.START_RUNS)
        with self._core.database.write(principal.tenant) as tx:
            run = self._open(tx, principal, run_id)
            if run.row.subject_id:
                require_unfrozen(self._core.subjects.present(tx, run.holder))
            self._record(tx, principal, "run.delete", run.row)
            self._app.agent.store.delete(tx, [run_id])

    def _task(self, principal: Principal, request: RunRequest, config: agents.AgentConfig) -> Task:
        no_model = not self._core.claude.configured
        if no_model and not request.workflow and (config.requires or config.result_schema):
            raise Unavailable(
                "This agent needs Claude, and the fixed workflow can't stand in for it. "
                "Set ANTHROPIC_API_KEY for the server."
            )
        workflow = no_model or request.workflow
        return Task(
            input=request.input,
            session=request.session,
            workflow=workflow,
            rights=Rights(
                permissions=principal.permissions & GRANTS[Role.AGENT],
                groups=principal.groups,
                all_groups=principal.all_groups,
            ),
            budget=config.budget.lowered_to(request.budget) if request.budget else config.budget,
            requires=[] if workflow else [*map(short_name, config.requires)],
        )

    def _session(self, principal: Principal, request: RunRequest) -> bytes | None:
        """Callers with other groups never share a conversation, whatever they call it."""
        if request.session is None:
            return None
        scope = [request.agent, request.session, sorted(principal.groups), principal.all_groups]
        return self._core.keystore.of(principal.tenant.id).lookup(f"session/{scope}")

    def _drive(self, principal: Principal, run: OpenRun, tell: Listener) -> Run:
        tell("run", {"id": run.row.id})
        self._app.agent.drive(principal.tenant, run, tell)
        return self.get(principal, run.row.id)

    def _open(self, tx: Transaction, principal: Principal, run_id: str) -> OpenRun:
        row = _visible(tx, principal).where(RunRow.id == run_id).first()
        return self._app.agent.store.open(tx, row)

    def _require_open(self, tx: Transaction, subject: Subject) -> None:
        if self._core.subjects.present(tx, subject).restricted:
            raise Conflict("Processing of this person's data is restricted, so no run may use it.")

    def _record(self, tx: Transaction, principal: Principal, action: str, row: RunRow) -> None:
        self._core.audit.change(tx, principal, action, target=row.id, subject_id=row.subject_id)


def _visible(tx: Transaction, principal: Principal) -> TenantRows[RunRow]:
    """An approver sees all runs, a bound key its subject's, and any other key its own."""
    principal.require(Permission.START_RUNS, Permission.APPROVE)
    rows = tx.rows(RunRow).where(~fenced_off(tx))
    if principal.subject_id:
        return rows.where(RunRow.subject_id == principal.subject_id)
    return (
        rows if principal.may(Permission.APPROVE) else rows.where(RunRow.key_id == principal.key_id)
    )
