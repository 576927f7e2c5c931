"""Removes expired memories. Recall has not shown them since the moment they expired."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from msgspec.structs import replace
from sqlalchemy import or_

from kartoteka_core.clock import now
from kartoteka_core.core import Core
from kartoteka_core.jobs.queue import JobKind, Work
from kartoteka_core.ledger import Decision
from kartoteka_core.people.subjects import Subject, SubjectRow
from kartoteka_core.storage.database import Condition, Transaction
from kartoteka_core.tenancy.principal import Permission, Principal, Tenant
from kartoteka_memory.access import is_frozen
from kartoteka_memory.changes import Change, Changes
from kartoteka_memory.shelf import Shelf
from kartoteka_memory.tables import MemoryRow
from kartoteka_memory.timeline import Timeline

JOB, CUT = "memory.expire", "memory.cut"
EVERY_SECONDS = 600


class Retention:
    def __init__(self, core: Core, changes: Changes) -> None:
        self._core, self._changes = core, changes
        core.jobs.kinds[JOB] = JobKind(self._run, Permission.HANDLE_PRIVACY)
        core.ledger.on(CUT, self._apply_cuts)
        core.worker.every(EVERY_SECONDS, self.start)

    def start(self) -> None:
        for tenant in self._core.tenants.all():
            if self._subjects_due(tenant):
                with self._core.database.write(tenant) as tx:
                    self._core.jobs.enqueue(tx, JOB, coalesce=True)

    def _run(self, work: Work) -> dict[str, int]:
        due, removed = self._subjects_due(work.tenant), 0
        try:
            for done, subject_id in enumerate(due):
                work.progress(done, len(due))
                if subject := self._core.subjects.by_id(work.tenant, subject_id):
                    removed += self._expire(work.tenant, subject)
        finally:
            self._core.database.scrub()
        return {"removed": removed}

    def _subjects_due(self, tenant: Tenant) -> set[str]:
        free = SubjectRow.hold.is_(None) & ~SubjectRow.restricted & ~SubjectRow.erasing
        with self._core.database.read(tenant) as tx:
            rows = tx.rows(MemoryRow).join(SubjectRow, SubjectRow.id == MemoryRow.subject_id)
            return {
                row[0]
                for reason in _reasons(tenant, now())
                for row in rows.where(free, reason).values(MemoryRow.subject_id)
            }

    def _expire(self, tenant: Tenant, subject: Subject) -> int:
        with self._core.database.write(tenant) as tx:
            row = self._core.subjects.row(tx, subject.id)
            if row is None or row.erasing or is_frozen(row):
                return 0
            moment = now()
            change = _removal(Shelf(tx, subject), or_(*_reasons(tenant, moment)))
            count, system = len(change.deleted), Principal.unlimited(tenant)
            self._core.audit.change(tx, system, "memory.expire", subject_id=subject.id, count=count)
            self._changes.write(change)
            # An archive may be older than the setting, and would keep what no erasure has searched.
            kinds = {record.kind for record in change.deleted.values()}
            cuts = [
                Decision(
                    CUT, f"{subject.id}/{kind}/{days}", subject.id, moment.isoformat().encode()
                )
                for kind, days in tenant.settings.retention_days.items()
                if kind in kinds
            ]
            self._core.ledger.decide(tx, cuts)
        return count

    def _apply_cuts(self, tx: Transaction, decisions: Sequence[Decision]) -> None:
        for decision in decisions:
            subject_id, kind, days = decision.target.split("/")
            if subject := self._core.subjects.by_id(tx.tenant, subject_id):
                moment = datetime.fromisoformat(decision.payload.decode())
                _removal(Shelf(tx, subject), _too_old(kind, int(days), moment)).write()


def _too_old(kind: str, days: int, moment: datetime) -> Condition:
    return (MemoryRow.kind == kind) & (MemoryRow.said_at <= moment - timedelta(days))


def _reasons(tenant: Tenant, moment: datetime) -> list[Condition]:
    retained = tenant.settings.retention_days.items()
    return [MemoryRow.expires_at <= moment, *(_too_old(*one, moment) for one in retained)]


def _removal(shelf: Shelf, reason: Condition) -> Change:
    change = Change(shelf, deleted={record.id: record for record in shelf.records(reason)})
    if change.deleted:
        _keep_endings(change)
        # A tenant that keeps facts longer than episodes means the facts to outlive them.
        change.unquote(dict.fromkeys(change.deleted, ""))
    return change


def _keep_endings(change: Change) -> None:
    """A fact that was superseded does not hold again because its successor has expired."""
    if all(record.kind == "episode" for record in change.deleted.values()):
        return
    timeline = Timeline(change.shelf.records(MemoryRow.kind != "episode"))
    for record in timeline.around(change.deleted.values()).values():
        ending = None if record.id in change.deleted else timeline.ending(record)
        successor = change.deleted.get(ending.by or "") if ending else None
        if ending and successor and successor.wording != record.wording:
            change.rewrite(replace(record, ended_at=ending.at))
