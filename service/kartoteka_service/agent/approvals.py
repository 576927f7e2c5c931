"""The approver's side of an approval: the queue, and the decision."""

from typing import TYPE_CHECKING

from kartoteka_core.clock import now
from kartoteka_core.errors import Conflict, Forbidden, NotFound
from kartoteka_core.schemas import Page, page_of
from kartoteka_core.storage.database import TenantRows, Transaction
from kartoteka_core.tenancy.principal import Permission, Principal
from kartoteka_service.agent.schemas import Approval, ApprovalQuery, DecisionRequest
from kartoteka_service.agent.storage.listing import cursor_of, fenced_off, newest_first
from kartoteka_service.agent.storage.store import OpenRun, ended, run_named, running
from kartoteka_service.agent.storage.tables import ApprovalRow, RunRow
from kartoteka_service.agent.views import approval_of, is_withheld, memory_at_stake

if TYPE_CHECKING:
    from kartoteka_service.instance import Instance


class Approvals:
    def __init__(self, app: "Instance") -> None:
        self._app, self._core = app, app.core

    def get(self, principal: Principal, approval_id: str) -> Approval:
        with self._core.database.read(principal.tenant) as tx:
            found = self._open(tx, principal, approval_id)
        return self._view(principal, *found)

    def page(
        self, principal: Principal, query: ApprovalQuery, *, brief: bool = False
    ) -> Page[Approval]:
        """Newest first. `brief` withholds arguments and evidence, and so opens none of the sources."""
        with self._core.database.read(principal.tenant) as tx:
            rows = newest_first(_visible(tx, principal), ApprovalRow, query.cursor)
            if query.status:
                rows = rows.where(ApprovalRow.status == query.status)
            if query.status == "pending":
                rows = rows.where(ApprovalRow.expires_at > now())
            return page_of(
                rows.limit(query.limit + 1).all(),
                query,
                lambda row: self._view(principal, row, self._run_of(tx, row), brief),
                cursor_of,
            )

    def decide(self, principal: Principal, approval_id: str, request: DecisionRequest) -> Approval:
        """An approved run goes on, and this returns once it ends or waits again."""
        approving, seen = request.decision == "approve", self.get(principal, approval_id)
        if approving and seen.requested_by == principal.key_id:
            raise Forbidden("The key that asked can't approve. Use another with role approver.")
        if approving and seen.withheld and seen.status == "pending":
            raise Forbidden(
                "The run read something that has been removed, or that this key's groups don't "
                "open. Reject the action, or leave it to an approver who can see its evidence."
            )
        with self._core.database.write(principal.tenant) as tx:
            row, run = self._open(tx, principal, approval_id)
            undecided = tx.rows(ApprovalRow).where(
                ApprovalRow.id == approval_id,
                ApprovalRow.status == "pending",
                ApprovalRow.expires_at > now(),
            )
            status = "approved" if approving else "rejected"
            # Of any number of approvers, in any number of processes, one changes this row.
            if not undecided.update(status=status, decided_by=principal.key_id, decided_at=now()):
                raise Conflict(f"This approval is {approval_of(row, run).status} already.")
            run.task.proposals[approval_id].note = run.task.detail = request.note
            going_on = running() | {"stop_reason": None}
            self._app.agent.store.save(
                tx, run, **going_on if approving else ended("approval_rejected")
            )
            action, subject_id = f"approval.{request.decision}", run.row.subject_id
            self._core.audit.change(tx, principal, action, target=row.id, subject_id=subject_id)
        if approving:
            self._app.agent.drive(principal.tenant, run)
        return self.get(principal, approval_id)

    def _open(
        self, tx: Transaction, principal: Principal, approval_id: str
    ) -> tuple[ApprovalRow, OpenRun]:
        if row := _visible(tx, principal).where(ApprovalRow.id == approval_id).first():
            return row, self._run_of(tx, row)
        raise NotFound("There is no such approval. List the approvals to find it.")

    def _run_of(self, tx: Transaction, row: ApprovalRow) -> OpenRun:
        return self._app.agent.store.open(tx, run_named(tx, row.run_id).first())

    def _view(
        self, principal: Principal, row: ApprovalRow, run: OpenRun, brief: bool = False
    ) -> Approval:
        subject_id = run.row.subject_id
        self._core.audit.read(principal, "approval.read", target=row.id, subject_id=subject_id)
        shown = approval_of(row, run, brief or is_withheld(self._app, principal, run))
        shown.resource = shown.resource or memory_at_stake(self._app, principal.tenant, run, shown)
        return shown


def _visible(tx: Transaction, principal: Principal) -> TenantRows[ApprovalRow]:
    principal.require(Permission.APPROVE)
    hidden = tx.rows(RunRow).where(fenced_off(tx)).selection(RunRow.id)
    return tx.rows(ApprovalRow).where(ApprovalRow.run_id.not_in(hidden))
