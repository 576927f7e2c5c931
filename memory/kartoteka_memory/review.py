"""An admin's answer to poisoned memory: release from quarantine, and revoke a source or a key."""

from collections import defaultdict
from collections.abc import Callable
from itertools import chain

from msgspec.structs import replace
from sqlalchemy import true

from kartoteka_core.clock import now
from kartoteka_core.core import Core
from kartoteka_core.people.subjects import SubjectRow
from kartoteka_core.schemas import Page, Paging, page_of
from kartoteka_core.storage.database import Transaction
from kartoteka_core.tenancy.principal import Permission, Principal
from kartoteka_memory.access import Access, is_frozen
from kartoteka_memory.changes import Change, Changes
from kartoteka_memory.policy import Masks
from kartoteka_memory.record import Record, Statement
from kartoteka_memory.records import Records, stored
from kartoteka_memory.scanning import scan
from kartoteka_memory.schemas import Memory, QuarantinedMemory, Revocation, Revoked
from kartoteka_memory.shelf import Shelf, open_record
from kartoteka_memory.tables import MemoryRow
from kartoteka_memory.views import fields_of


class Review:
    def __init__(self, core: Core, access: Access, changes: Changes, records: Records) -> None:
        self._core, self._access, self._changes, self._records = core, access, changes, records

    def quarantined(self, principal: Principal, paging: Paging) -> Page[QuarantinedMemory]:
        """What waits for review, for all of the tenant's subjects."""
        principal.require(Permission.ADMINISTER)
        tenant, moment = principal.tenant, now()
        with self._core.database.read(tenant) as tx:
            waiting = (
                tx.rows(MemoryRow)
                .join(SubjectRow, (SubjectRow.id == MemoryRow.subject_id) & ~SubjectRow.erasing)
                .where(MemoryRow.quarantined == true(), MemoryRow.id > (paging.cursor or ""))
            )
            first = waiting.order_by(MemoryRow.id).limit(paging.limit + 1)
            rows = first.values(MemoryRow.id, MemoryRow.subject_id, MemoryRow.record)
        page = page_of(rows, paging, lambda row: row[0], lambda row: row[0])
        items = []
        for memory_id, subject_id, sealed in rows[: paging.limit]:
            subject = self._core.subjects.by_id(tenant, subject_id)
            record = subject and open_record(subject, memory_id, sealed)
            if record and not record.expired(tenant, moment):
                fields = fields_of(tenant, record, None)
                items.append(QuarantinedMemory(**fields, subject_id=subject_id))
                self._core.audit.read(
                    principal, "memory.review", target=memory_id, subject_id=subject_id
                )
        return Page(items=items, next_cursor=page.next_cursor)

    def release(self, principal: Principal, memory_id: str) -> Memory:
        """Let it be recalled. It keeps its origin, and so still supersedes no word of the person."""
        principal.require(Permission.ADMINISTER)
        subject = self._access.owner(principal, memory_id)
        with self._core.database.write(principal.tenant) as tx:
            self._core.subjects.present(tx, subject)
            change = Change(Shelf(tx, subject))
            if (record := stored(change.shelf, memory_id)).quarantined:
                change.rewrite(replace(record, quarantined=False))
                self._core.audit.change(
                    tx, principal, "memory.release", target=memory_id, subject_id=subject.id
                )
                self._changes.write(change)
        return self._records.get(principal, memory_id)

    def revoke(self, principal: Principal, request: Revocation) -> Revoked:
        """Take back all that came from a source or a key, for every subject."""
        principal.require(Permission.ADMINISTER)
        tenant = principal.tenant
        source = Masks(tenant, self._core.keystore).label(request.source)

        def revoked(statement: Statement) -> bool:
            return source in (None, statement.source) and request.key_id in (None, statement.key_id)

        found: defaultdict[str, set[str]] = defaultdict(set)
        for subject_id, record in chain.from_iterable(scan(self._core, tenant)):
            if any(map(revoked, record.statements)):
                found[subject_id].add(record.id)
        database = self._core.database
        with (database.read if request.dry_run else database.write)(tenant) as tx:
            outcome = Revoked(removed=0, weakened=0, quarantined=0)
            plans = (self._plan(tx, *one, revoked, outcome) for one in found.items())
            changes = [change for change in plans if change]
            if not request.dry_run:
                count = outcome.removed + outcome.weakened + outcome.quarantined
                self._core.audit.change(tx, principal, "memory.revoke", count=count)
                self._changes.decide(tx, changes)
        return outcome

    def _plan(
        self,
        tx: Transaction,
        subject_id: str,
        ids: set[str],
        revoked: Callable[[Statement], bool],
        outcome: Revoked,
    ) -> Change | None:
        """One subject's share, which is added to `outcome`."""
        subjects = self._core.subjects
        subject, row = subjects.by_id(tx.tenant, subject_id), subjects.row(tx, subject_id)
        if subject is None or row is None or row.erasing:
            return None
        change = Change(Shelf(tx, subject))
        for record in change.shelf.by_ids(ids).values():
            if others := tuple(one for one in record.statements if not revoked(one)):
                change.rewrite(replace(record, statements=others))
            else:
                change.delete(record)
        change.withdraw(dict.fromkeys(change.deleted, ""))
        if is_frozen(row):
            kept = change.shelf.by_ids(change.deleted).values()
            outcome.quarantined += len(kept)
            return Change(change.shelf, rewritten={one.id: _quarantined(one) for one in kept})
        outcome.removed += len(change.deleted)
        outcome.weakened += len(change.rewritten)
        return change


def _quarantined(record: Record) -> Record:
    return replace(record, quarantined=True)
