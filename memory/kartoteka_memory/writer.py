"""Stores new memories."""

import json
from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta
from itertools import chain

from msgspec.structs import replace

from kartoteka_core.clock import now
from kartoteka_core.core import Core
from kartoteka_core.errors import BadParameter, Conflict, NotFound, TooLarge
from kartoteka_core.ids import new_id
from kartoteka_core.people.subjects import GONE, Subject
from kartoteka_core.storage.database import Transaction, Values
from kartoteka_core.tenancy.principal import Permission, Principal, Tenant
from kartoteka_memory.access import Access, require_open
from kartoteka_memory.cache import Cache
from kartoteka_memory.changes import Change, Changes
from kartoteka_memory.marks import chat_tombstone, digest, turn_of
from kartoteka_memory.placing import Placement
from kartoteka_memory.policy import Masks, needs_review
from kartoteka_memory.record import TRUST, Record, Statement, Support, quotes
from kartoteka_memory.schemas import MAX_BATCH_CHARACTERS, NewMemory, Remembered, RememberRequest
from kartoteka_memory.searchable import Embedder, Searchable
from kartoteka_memory.shelf import Shelf, state_of
from kartoteka_memory.views import memory_of

Then = Callable[[Transaction, Subject, list[str]], object]

_MAX_REPLACED = 40


class Writer:
    def __init__(
        self, core: Core, cache: Cache, access: Access, changes: Changes, embedder: Embedder
    ) -> None:
        self._core, self._cache, self._access = core, cache, access
        self._changes, self._embedder = changes, embedder

    def remember(
        self, principal: Principal, request: RememberRequest, *, then: Then | None = None
    ) -> Remembered:
        """Store all of them or none. A repeated fact answers with the memory that it reinforced.

        `then` runs in the write's own transaction, with the memories' ids in the request's order.
        """
        principal.require(Permission.USE_MEMORY)
        tenant, subjects = principal.tenant, self._core.subjects
        drafts = self._drafts(principal, request.memories)

        # Whatever can refuse the write does so before the encoder runs or a subject is made.
        subject, state = subjects.find(principal, request.subject), None
        if subject:
            with self._core.database.read(tenant) as tx:
                if state := state_of(tx, subject.id):
                    records, _ = self._in_context(Shelf(tx, subject), state, drafts)
        if state is None:
            records = _resolved(tenant, drafts, {})
        self._refuse_erased_past(tenant, subject, request, drafts)
        self._core.quotas.require_room(tenant)
        searchables = self._embedder.searchable(records)
        if subject is None or state is None:
            subject = subjects.find_again(principal, request.subject, subject)

        with self._core.database.write(tenant) as tx:
            if (state := state_of(tx, subject.id)) is None:
                # A guest who has signed in meanwhile still has a key. An erased person has none.
                if subjects.by_id(tenant, subject.id):
                    subject = subjects.find(principal, request.subject) or subject
                if (state := state_of(tx, subject.id)) is None:
                    raise Conflict(GONE)
            shelf = Shelf(tx, subject)
            records, around = self._in_context(shelf, state, drafts)
            placement = Placement(around, records)
            ids = list(placement.homes.values())
            if then:
                then(tx, subject, ids)
            self._core.audit.change(
                tx,
                principal,
                "memory.write",
                target=ids[0] if len(ids) == 1 else None,
                subject_id=subject.id,
                count=len(ids),
            )
            self._store(shelf, placement, searchables)
        return self._answer(tenant, subject, [placement.records[memory_id] for memory_id in ids])

    def _drafts(self, principal: Principal, memories: Sequence[NewMemory]) -> list[Record]:
        if sum(len(memory.text) for memory in memories) > MAX_BATCH_CHARACTERS:
            raise TooLarge(
                f"One request takes {MAX_BATCH_CHARACTERS:,} characters of text. Send it in parts."
            )
        masks, arrived = Masks(principal.tenant, self._core.keystore), now()
        # With no time given, what stands later in the batch was said later.
        return [
            masks.record(_draft(principal, memory, arrived, arrived - timedelta(microseconds=left)))
            for left, memory in zip(reversed(range(len(memories))), memories, strict=True)
        ]

    def _in_context(
        self, shelf: Shelf, state: Values, drafts: list[Record]
    ) -> tuple[list[Record], list[Record]]:
        """The drafts as the memories they name shape them, and the stored facts that they meet."""
        require_open(state)
        tenant = shelf.tx.tenant
        named = {other for draft in drafts for other in _named_by(draft)}
        records = _resolved(tenant, drafts, shelf.by_ids(named))
        if all(record.kind == "episode" for record in records):
            return records, []
        with self._cache.open(shelf, state.revision) as dossier:
            around, moment = dossier.timeline.around(records).values(), now()
        return records, [record for record in around if not record.expired(tenant, moment)]

    def _refuse_erased_past(
        self,
        tenant: Tenant,
        subject: Subject | None,
        request: RememberRequest,
        drafts: list[Record],
    ) -> None:
        dated, chats = [], set()
        for new, draft in zip(request.memories, drafts, strict=True):
            [said] = draft.statements
            if new.occurred_at:
                dated.append(said.at)
            elif turn_of(said) is not None:
                chats.add(said.session)
        if not dated and not chats:
            return
        identifiers = [request.subject] if request.subject else []
        with self._core.database.read(tenant) as tx:
            if subject and (row := self._core.subjects.row(tx, subject.id)):
                identifiers = subject.names(row).identifiers
        tombstones = self._core.keystore.of(tenant.id).tombstones
        for erasure in chain.from_iterable(map(tombstones, identifiers)):
            if dated and min(dated) < erasure.erased_at:
                raise Conflict(
                    "This person's data was erased after some of these memories occurred, so "
                    "nothing was stored. Send only what has occurred since."
                )
            if any(tombstones(chat_tombstone(erasure.erasure_id, digest(it))) for it in chats):
                raise Conflict(
                    "This chat was erased with the person, so nothing was stored. Send what they "
                    "have said since under a new `session`, or with its `occurred_at`."
                )

    def _store(self, shelf: Shelf, placement: Placement, new: dict[str, Searchable]) -> None:
        parents = shelf.searchables(set(placement.split_from.values()))
        copies = {child: parents[parent] for child, parent in placement.split_from.items()}
        shelf.add(placement.added, new | copies)
        if placement.changed:
            changed = {record.id: record for record in placement.changed}
            self._changes.amend(Change(shelf, rewritten=changed))

    def _answer(self, tenant: Tenant, subject: Subject, records: list[Record]) -> Remembered:
        only_episodes = all(record.kind == "episode" for record in records)
        if only_episodes:
            return Remembered(memories=[memory_of(tenant, record, None) for record in records])
        with self._access.reading(tenant, subject) as dossier:
            current = [dossier.records.get(record.id, record) for record in records]
            return Remembered(memories=[dossier.show(tenant, record) for record in current])


def _draft(principal: Principal, new: NewMemory, arrived: datetime, undated: datetime) -> Record:
    in_zone = principal.tenant.in_zone
    statement = Statement(
        at=_utc(in_zone(new.occurred_at)) if new.occurred_at else undated,
        key_id=principal.key_id,
        session=new.session,
        speaker=new.speaker,
        source=new.source,
        metadata=json.dumps(new.metadata) if new.metadata else None,
        expires_at=new.expires_at and _utc(in_zone(new.expires_at)),
        evidence=tuple(Support(one.id, one.quote) for one in new.derived_from),
        replaces=tuple(new.supersedes),
    )
    return Record(
        id=new_id(),
        position=0,
        created_at=arrived,
        kind=new.kind,
        origin=new.origin,
        text=new.text,
        wording=b"",
        statements=(statement,),
        topic=new.topic,
        resource=new.resource,
    )


def _utc(time: datetime) -> datetime:
    # Two times in one zone compare by the clock on the wall, which repeats an hour each autumn.
    return time.astimezone(UTC)


def _named_by(draft: Record) -> list[str]:
    return [*(support.id for support in draft.evidence), *draft.replaces]


def _resolved(tenant: Tenant, drafts: list[Record], named: dict[str, Record]) -> list[Record]:
    moment = now()
    named = {one.id: one for one in named.values() if not one.expired(tenant, moment)}
    records = []
    for number, record in enumerate(drafts):
        if not all(other in named for other in _named_by(record)):
            raise NotFound(
                f"memories.{number}: `derived_from` or `supersedes` names a memory that this "
                "person doesn't have, so nothing was stored."
            )
        if record.evidence:
            record = _as_derived(record, named, number)
        if record.replaces:
            record = _as_successor(record, named, number)
        records.append(replace(record, quarantined=True) if needs_review(record) else record)
    return records


def _as_derived(record: Record, named: dict[str, Record], number: int) -> Record:
    """It is trusted no more than what it rests on, and expires with the last of that."""
    [statement] = record.statements
    if any(it.quote and not quotes(it.quote, named[it.id].text) for it in statement.evidence):
        raise BadParameter(f"memories.{number}.derived_from: a quote is not in that memory's text.")
    grounds = [named[support.id] for support in statement.evidence]
    expiries = [ground.expires_at for ground in grounds if ground.expires_at]
    if len(expiries) == len(grounds):
        last = max(expiries)
        statement = replace(statement, expires_at=min(last, statement.expires_at or last))
    return replace(
        record,
        statements=(statement,),
        origin=min((one.origin for one in (record, *grounds)), key=TRUST.__getitem__),
        quarantined=any(ground.quarantined for ground in grounds),
    )


def _as_successor(record: Record, named: dict[str, Record], number: int) -> Record:
    """It takes the place of what it supersedes, so that the next change finds it there."""
    [statement] = record.statements
    replaced = [named[other] for other in statement.replaces]
    if any(one.kind == "episode" for one in replaced):
        raise BadParameter(f"memories.{number}.supersedes: an episode stays as it was said.")
    # It replaces their forerunners too, so that deleting a link in the chain revives none.
    forerunners = sorted(other for one in replaced for other in one.replaces)
    chain = tuple(dict.fromkeys((*statement.replaces, *forerunners)))[:_MAX_REPLACED]
    return replace(
        record,
        statements=(replace(statement, replaces=chain),),
        topic=record.topic or replaced[0].topic,
        resource=record.resource or replaced[0].resource,
    )
