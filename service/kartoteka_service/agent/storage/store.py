"""Opens, saves and removes runs. A run is sealed under its subject's key, or else its own."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from kartoteka_core.clock import now
from kartoteka_core.core import Core
from kartoteka_core.errors import NotFound
from kartoteka_core.jobs.worker import LEASE
from kartoteka_core.ledger import Decision
from kartoteka_core.people.subjects import Subject
from kartoteka_core.storage.database import Condition, TenantRows, Transaction
from kartoteka_service.agent.endings import ENDINGS, OPEN, Status
from kartoteka_service.agent.storage.tables import ApprovalRow, RunRow
from kartoteka_service.agent.task import Conversation, Task

ATTACHED, DELETED = "run.attached", "run.deleted"


class NoSuchRun(NotFound):
    def __init__(self) -> None:
        super().__init__("There is no such run. It may have been deleted, or have expired.")


class Lost(Exception):
    """Someone else has taken, ended or deleted the run since it was opened."""


@dataclass
class OpenRun:
    row: RunRow
    holder: Subject
    """Whose key seals it: the subject, or the run itself."""

    def __post_init__(self) -> None:
        self.revision = self.row.revision
        self.task = Task.model_validate_json(self.holder.seal.open(self.row.task, self._at("task")))

    @cached_property
    def conversation(self) -> Conversation:
        if self.row.conversation is None:
            return Conversation()
        plain = self.holder.seal.open(self.row.conversation, self._at("conversation"))
        return Conversation.model_validate_json(plain)

    def sealed_by(self, holder: Subject) -> dict[str, bytes]:
        parts = {"task": self.task, "conversation": self.conversation}
        return {
            name: holder.seal.close(part.model_dump_json().encode(), self._at(name))
            for name, part in parts.items()
        }

    def _at(self, column: str) -> str:
        return f"runs/{self.row.id}/{column}"


def run_named(tx: Transaction, run_id: str) -> TenantRows[RunRow]:
    return tx.rows(RunRow).where(RunRow.id == run_id)


def running() -> dict[str, Any]:
    """The columns of a run that someone is driving."""
    return {"status": Status.RUNNING, "lease_until": now() + LEASE}


def ended(reason: str) -> dict[str, Any]:
    return {"status": ENDINGS[reason].status, "stop_reason": reason, "lease_until": None}


def halt(tx: Transaction, which: Condition, reason: str, approvals: str = "cancelled") -> int:
    """End those of these runs that are open, from outside, and close what they wait for."""
    runs = tx.rows(RunRow).where(which, RunRow.status.in_(OPEN))
    waiting = ApprovalRow.run_id.in_(runs.selection(RunRow.id)), ApprovalRow.status == "pending"
    tx.rows(ApprovalRow).where(*waiting).update(status=approvals)
    return runs.update(**ended(reason), revision=RunRow.revision + 1, updated_at=now())


class RunStore:
    def __init__(self, core: Core) -> None:
        self._core = core
        core.ledger.on(ATTACHED, self._apply_attachments)
        core.ledger.on(DELETED, self._apply_deletions)
        core.subjects.on_merge.append(self._follow_merge)

    def add(self, tx: Transaction, row: RunRow, task: Task) -> OpenRun:
        if row.subject_id is None:
            self._core.keystore.of(tx.tenant.id).create_unnamed(row.id)
        holder = self._holder(tx, row)
        row.task = holder.seal.close(task.model_dump_json().encode(), f"runs/{row.id}/task")
        return OpenRun(tx.add(row), holder)

    def open(self, tx: Transaction, row: RunRow | None) -> OpenRun:
        if row is None:
            raise NoSuchRun
        return OpenRun(row, self._holder(tx, row))

    def open_all(self, tx: Transaction, rows: TenantRows[RunRow]) -> list[OpenRun]:
        """Without those whose key has just been destroyed."""
        found = [(row, row.subject_id or row.id) for row in rows.all()]
        holders = self._core.subjects.some(tx.tenant, [holder for _, holder in found])
        return [OpenRun(row, holders[holder]) for row, holder in found if holder in holders]

    def save(self, tx: Transaction, run: OpenRun, **columns: Any) -> None:
        """Succeeds for one of any two who opened the same revision, and never past the fence."""
        unchanged = run_named(tx, run.row.id).where(RunRow.revision == run.revision)
        if (row := unchanged.first()) is None:
            raise Lost
        # The run may have been attached, or its subject merged, since it was opened.
        holder = self._holder(tx, row)
        if row.subject_id:
            self._core.subjects.present(tx, holder)
        totals = run.task.usage.model_dump(include={"tokens", "usd"})
        columns |= {**run.sealed_by(holder), **totals, "updated_at": now()}
        if not unchanged.update(**columns, revision=run.revision + 1):
            raise Lost
        run.row, run.holder, run.revision = row, holder, run.revision + 1

    def attach(self, tx: Transaction, run_id: str, subject: Subject) -> None:
        self._core.ledger.decide(tx, [Decision(ATTACHED, f"{run_id}/to/{subject.id}")])

    def delete(self, tx: Transaction, run_ids: Sequence[str]) -> None:
        """For good: no restore brings them back, and any redacted text leaves the ledger."""
        self._core.ledger.decide(tx, [Decision(DELETED, run_id) for run_id in run_ids])

    def drop(self, tx: Transaction, run_ids: Sequence[str]) -> None:
        # The keys go first, so a crash between the two steps leaves only unreadable rows.
        self._core.keystore.of(tx.tenant.id).destroy(*run_ids)
        tx.rows(RunRow).where(RunRow.id.in_(run_ids)).delete()
        tx.after_commit(self._core.database.scrub)

    def _holder(self, tx: Transaction, row: RunRow) -> Subject:
        if holder := self._core.subjects.by_id(tx.tenant, row.subject_id or row.id):
            return holder
        raise NoSuchRun

    def _hand_over(self, tx: Transaction, rows: TenantRows[RunRow], heir: Subject) -> None:
        for run in self.open_all(tx, rows):
            run_named(tx, run.row.id).update(**run.sealed_by(heir), subject_id=heir.id)
        tx.after_commit(self._core.database.scrub)

    def _follow_merge(self, tx: Transaction, guest: Subject, heir: Subject) -> None:
        self._hand_over(tx, tx.rows(RunRow).where(RunRow.subject_id == guest.id), heir)

    def _apply_attachments(self, tx: Transaction, decisions: Sequence[Decision]) -> None:
        for decision in decisions:
            run_id, _, subject_id = decision.target.partition("/to/")
            if subject := self._core.subjects.by_id(tx.tenant, subject_id):
                # Older archives need the run's own key, so it stays until the subject's goes.
                self._core.keystore.of(tx.tenant.id).hand_over(run_id, subject_id)
                self._hand_over(tx, run_named(tx, run_id), subject)
            else:
                run_named(tx, run_id).delete()

    def _apply_deletions(self, tx: Transaction, decisions: Sequence[Decision]) -> None:
        for start in range(0, len(decisions), 500):
            self.drop(tx, [decision.target for decision in decisions[start : start + 500]])
