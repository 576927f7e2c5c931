"""A person's control over their memories: list, read, correct, delete, and switch off."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import islice
from operator import attrgetter, gt, lt

from msgspec.structs import replace

from kartoteka_core.clock import now
from kartoteka_core.core import Core
from kartoteka_core.errors import NotFound
from kartoteka_core.schemas import Page, page_of
from kartoteka_core.tenancy.principal import Permission, Principal
from kartoteka_memory.access import NO_SUCH_MEMORY, Access, require_unfrozen
from kartoteka_memory.cache import Cache, Dossier
from kartoteka_memory.changes import Change, Changes
from kartoteka_memory.fields import with_text
from kartoteka_memory.policy import Masks, needs_review
from kartoteka_memory.record import Record, Support, plain
from kartoteka_memory.schemas import Correction, ListRequest, Memory, Switch, SwitchState
from kartoteka_memory.searchable import Embedder, searched_parts
from kartoteka_memory.shelf import Shelf
from kartoteka_memory.timeline import slot_of
from kartoteka_memory.views import status_of


class Records:
    def __init__(
        self, core: Core, cache: Cache, access: Access, changes: Changes, embedder: Embedder
    ) -> None:
        self._core, self._cache, self._access = core, cache, access
        self._changes, self._embedder = changes, embedder

    def get(self, principal: Principal, memory_id: str) -> Memory:
        if found := self.many(principal, [memory_id]):
            return found[0]
        raise NotFound(NO_SUCH_MEMORY)

    def many(self, principal: Principal, ids: Sequence[str]) -> list[Memory]:
        """Those of one person's memories that still exist, in the order given."""
        principal.require(Permission.USE_MEMORY)
        tenant, subject = principal.tenant, None
        for memory_id in ids:
            with suppress(NotFound):
                subject = self._access.owner(principal, memory_id)
                break
        with self._access.reading(tenant, subject) as dossier:
            records = [dossier.live(tenant, memory_id) for memory_id in ids]
            found = [dossier.show(tenant, record) for record in records if record]
        if subject and found:
            target = found[0].id if len(found) == 1 else None
            self._core.audit.read(
                principal, "memory.read", target=target, subject_id=subject.id, count=len(found)
            )
        return found

    def page(
        self,
        principal: Principal,
        request: ListRequest,
        *,
        recalling: bool = False,
        latest_first: bool = False,
    ) -> Page[Memory]:
        """In the order of arrival. `recalling` lists nothing when nothing may be recalled."""
        principal.require(Permission.USE_MEMORY)
        tenant, subject = principal.tenant, self._core.subjects.find(principal, request.subject)
        cursor, beyond = int(request.cursor or 0), lt if latest_first else gt
        with self._access.reading(tenant, subject, recalling=recalling) as dossier:
            following = [
                one
                for one in dossier.records.values()
                if not cursor or beyond(one.position, cursor)
            ]
            following.sort(key=attrgetter("position"), reverse=latest_first)
            wanted = filter(self._filter(principal, request, dossier), following)
            page = page_of(
                list(islice(wanted, request.limit + 1)),
                request,
                lambda record: dossier.show(tenant, record),
                lambda record: str(record.position),
            )
        if subject:
            count = len(page.items)
            self._core.audit.read(principal, "memory.list", subject_id=subject.id, count=count)
        return page

    def history(self, principal: Principal, memory_id: str) -> Page[Memory]:
        """The memory with all that it replaced or was replaced by, oldest first."""
        principal.require(Permission.USE_MEMORY)
        tenant, subject = principal.tenant, self._access.owner(principal, memory_id)
        with self._access.reading(tenant, subject) as dossier:
            if (record := dossier.live(tenant, memory_id)) is None:
                raise NotFound(NO_SUCH_MEMORY)
            related, slots, waiting = {record.id: record}, set(), [record]
            while waiting:
                record = waiting.pop()
                near = dossier.timeline.linked(record)
                if (slot := slot_of(record)) not in slots:
                    slots.add(slot)
                    near += dossier.timeline.group(slot)
                waiting += [other for other in near if other.id not in related]
                related |= {other.id: other for other in near}
            ordered = sorted(related.values(), key=attrgetter("first_at", "position"))
            items = [dossier.show(tenant, one) for one in ordered if dossier.live(tenant, one.id)]
        self._core.audit.read(
            principal, "memory.history", target=memory_id, subject_id=subject.id, count=len(items)
        )
        return Page(items=items)

    def correct(self, principal: Principal, memory_id: str, correction: Correction) -> Memory:
        """Put right what was stored wrongly. The old text goes, with what rested on it alone."""
        principal.require(Permission.USE_MEMORY)
        tenant, subject = principal.tenant, self._access.owner(principal, memory_id)
        text = Masks(tenant, self._core.keystore).text(correction.text)
        with self._core.database.read(tenant) as tx:
            expected = with_text(tenant, stored(Shelf(tx, subject), memory_id), text)
        searchables = self._embedder.searchable([expected])
        with self._core.database.write(tenant) as tx:
            change, old = self._taking_away(Shelf(tx, subject), memory_id)
            if old.text != text:
                record = _corrected(with_text(tenant, old, text), principal)
                if searched_parts(record) != searched_parts(expected):
                    searchables = self._embedder.searchable([record])
                change.rewrite(record)
                change.searchables = searchables
                change.withdraw(dict.fromkeys(change.deleted, "") | {memory_id: text})
                change.unwanted = [old, *change.deleted.values()]
                self._core.audit.change(
                    tx, principal, "memory.correct", target=memory_id, subject_id=subject.id
                )
                self._changes.decide(tx, [change])
        return self.get(principal, memory_id)

    def delete(self, principal: Principal, memory_id: str) -> None:
        """Delete it, and what rests on it alone."""
        principal.require(Permission.USE_MEMORY)
        subject = self._access.owner(principal, memory_id)
        with self._core.database.write(principal.tenant) as tx:
            change, record = self._taking_away(Shelf(tx, subject), memory_id)
            change.delete(record)
            change.withdraw(dict.fromkeys(change.deleted, ""))
            change.unwanted = list(change.deleted.values())
            self._core.audit.change(
                tx,
                principal,
                "memory.delete",
                target=memory_id,
                subject_id=subject.id,
                count=len(change.deleted),
            )
            self._changes.decide(tx, [change])

    def switch(self, principal: Principal, request: Switch) -> SwitchState:
        """While memory is off, what is stored stays and can be listed, corrected and deleted."""
        principal.require(Permission.USE_MEMORY, Permission.HANDLE_PRIVACY)
        subject = self._core.subjects.find_or_create(principal, request.subject)
        with self._core.database.write(principal.tenant) as tx:
            action = "memory.on" if request.enabled else "memory.off"
            self._core.audit.change(tx, principal, action, subject_id=subject.id)
            self._core.subjects.switch(tx, subject, "memory_off", not request.enabled)
        return SwitchState(enabled=request.enabled)

    def _taking_away(self, shelf: Shelf, memory_id: str) -> tuple[Change, Record]:
        """The record, and a change that deletes the copies which would else take its place."""
        row = self._core.subjects.present(shelf.tx, shelf.subject)
        require_unfrozen(row)
        change, record = Change(shelf), stored(shelf, memory_id)
        if record.kind != "episode":
            with self._cache.open(shelf, row.revision) as dossier:
                change.deleted = {copy.id: copy for copy in dossier.timeline.duplicates(record)}
        return change, record

    def _filter(
        self, principal: Principal, request: ListRequest, dossier: Dossier
    ) -> Callable[[Record], bool]:
        tenant, moment = principal.tenant, now()
        labels = (request.session, request.source, request.topic, request.resource)
        session, source, topic, resource = map(Masks(tenant, self._core.keystore).label, labels)

        def wanted(record: Record) -> bool:
            return (
                (not request.kinds or record.kind in request.kinds)
                and (not session or any(one.session == session for one in record.statements))
                and (not source or any(one.source == source for one in record.statements))
                and (not topic or plain(record.topic or "") == plain(topic))
                and (not resource or record.resource == resource)
                and not record.expired(tenant, moment)
                and request.status in (None, status_of(record, dossier.timeline.ending(record)))
            )

        return wanted


def stored(shelf: Shelf, memory_id: str) -> Record:
    record = shelf.by_ids([memory_id]).get(memory_id)
    if record is None or record.expired(shelf.tx.tenant, now()):
        raise NotFound(NO_SUCH_MEMORY)
    return record


def _corrected(record: Record, principal: Principal) -> Record:
    """The new text is the corrector's word, and its quotes spoke for the old one."""
    statements = tuple(
        replace(
            statement,
            key_id=principal.key_id,
            evidence=tuple(Support(support.id, None) for support in statement.evidence),
        )
        for statement in record.statements
    )
    record = replace(record, statements=statements)
    return replace(record, quarantined=record.quarantined or needs_review(record))
