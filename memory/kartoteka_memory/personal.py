"""The memory room's part in export and erasure."""

import json
import secrets
from collections import defaultdict
from collections.abc import Collection
from operator import attrgetter
from typing import Any

from kartoteka_core.core import Core
from kartoteka_core.people.stores import Latest, Mention, Person, PersonalStore, held_ids
from kartoteka_core.people.subjects import Subject
from kartoteka_core.storage.database import Transaction
from kartoteka_core.tenancy.principal import Tenant
from kartoteka_memory.cache import Cache
from kartoteka_memory.changes import Change, Changes
from kartoteka_memory.fields import Rewrite, rewritten, texts_of
from kartoteka_memory.marks import chat_tombstone, digest, mark_rows, marks_of, turn_of
from kartoteka_memory.record import Record
from kartoteka_memory.scanning import scan
from kartoteka_memory.searchable import Embedder, searched_parts
from kartoteka_memory.shelf import Shelf, chunks, rows_of, state_of
from kartoteka_memory.tables import MarkRow, MemoryRow
from kartoteka_memory.timeline import Timeline
from kartoteka_memory.views import memory_of

KIND = "memory"


class MemoryStore(PersonalStore):
    name = "memories"
    tables = (MemoryRow, MarkRow)

    def __init__(self, core: Core, cache: Cache, changes: Changes, embedder: Embedder) -> None:
        self._core, self._cache, self._changes, self._embedder = core, cache, changes, embedder

    def count(self, tx: Transaction, subject_id: str) -> dict[str, int]:
        marks = mark_rows(tx, subject_id).count()
        return {"memories": rows_of(tx, subject_id).count(), "memory_marks": marks}

    def export(self, tx: Transaction, subject: Subject) -> dict[str, Any]:
        records = sorted(Shelf(tx, subject).records(), key=attrgetter("position"))
        timeline = Timeline(records)
        return {"memories": [_exported(tx.tenant, record, timeline) for record in records]}

    def latest(self, tx: Transaction, subject: Subject, most: int) -> dict[str, Latest]:
        if (state := state_of(tx, subject.id)) is None or state.erasing:
            return {"memories": Latest(0, [])}
        with self._cache.open(Shelf(tx, subject), int(state.revision)) as dossier:
            records = sorted(dossier.records.values(), key=attrgetter("first_at", "position"))
            shown = [_exported(tx.tenant, one, dossier.timeline) for one in records[-most:]]
        return {"memories": Latest(len(records), shown)}

    def erase(self, tx: Transaction, subject_id: str) -> None:
        rows_of(tx, subject_id).delete()
        mark_rows(tx, subject_id).delete()
        self._cache.drop(subject_id)
        # A recall that began before the commit may have filled the cache again.
        tx.after_commit(lambda: self._cache.drop(subject_id))

    def chat_tombstones(self, tx: Transaction, subject: Subject, erasure_id: str) -> list[str]:
        """A chat's turns may have no dates, so only its session tells that it is an old one."""
        said = [record.statements[0] for record in Shelf(tx, subject).records()]
        sessions = {digest(one.session) for one in said if turn_of(one) is not None}
        sessions |= {mark.session for mark in marks_of(tx, subject) if mark.turn is not None}
        return [chat_tombstone(erasure_id, session) for session in sessions]

    def mentions(self, tenant: Tenant, person: Person, but: str | None) -> list[Mention]:
        found: dict[str, tuple[str, str, bool]] = {}
        for page in scan(self._core, tenant, but):
            wholes = ["\n".join(texts_of(record, roughly=True)) for _, record in page]
            for holder_id, record in map(page.__getitem__, person.sift(wholes)):
                texts = texts_of(record)
                named = next(filter(person.named_in, texts), None)
                if text := named or next(filter(person.hinted_in, texts), None):
                    found[record.id] = (holder_id, text, named is not None)
        with self._core.database.read(tenant) as tx:
            held = held_ids(tx)
        return [
            Mention(KIND, memory_id, holder_id, text, certain, holder_id in held)
            for memory_id, (holder_id, text, certain) in found.items()
        ]

    def redact(self, tenant: Tenant, person: Person, mentions: list[Mention]) -> None:
        ids = [mention.record_id for mention in mentions if mention.kind == KIND]
        tags: defaultdict[str, str] = defaultdict(lambda: secrets.token_hex(2))
        with self._core.database.read(tenant) as tx:
            planned = self._redactions(tx, ids, person.redact, tags.__getitem__)
        expected = {one.id: one for change in planned for one in change.rewritten.values()}
        searchables = self._embedder.searchable(list(expected.values()))
        with self._core.database.write(tenant) as tx:
            changes = self._redactions(tx, ids, person.redact, tags.__getitem__)
            for change in changes:
                records = list(change.rewritten.values())
                unforeseen = [one for one in records if not _alike(one, expected.get(one.id))]
                encoded = self._embedder.searchable(unforeseen)
                change.searchables = {
                    one.id: encoded.get(one.id) or searchables[one.id] for one in records
                }
                change.unquote({record.id: record.text for record in records})
            self._changes.decide(tx, changes)
        for change in changes:
            self._cache.drop(change.shelf.subject.id)

    def erase_tenant(self, tenant_id: str) -> None:
        self._cache.drop_tenant(tenant_id)

    def _redactions(
        self, tx: Transaction, ids: Collection[str], redact: Rewrite, tag: Rewrite
    ) -> list[Change]:
        # By where each record is now: its holder may have been merged into another since.
        by_holder: defaultdict[str, list[str]] = defaultdict(list)
        for some in chunks(ids):
            rows = tx.rows(MemoryRow).where(MemoryRow.id.in_(some))
            for holder_id, memory_id in rows.values(MemoryRow.subject_id, MemoryRow.id):
                by_holder[holder_id].append(memory_id)
        changes = []
        for holder_id in by_holder.keys() - held_ids(tx):
            if holder := self._core.subjects.by_id(tx.tenant, holder_id):
                changes.append(change := Change(Shelf(tx, holder)))
                for record in change.shelf.by_ids(by_holder[holder_id]).values():
                    redacted = rewritten(tx.tenant, record, redact, tag)
                    if texts_of(redacted) != texts_of(record):
                        change.rewrite(redacted)
        return changes


def _alike(record: Record, other: Record | None) -> bool:
    return other is not None and searched_parts(record) == searched_parts(other)


def _exported(tenant: Tenant, record: Record, timeline: Timeline) -> dict[str, Any]:
    memory = memory_of(tenant, record, timeline.ending(record)).model_dump(mode="json")
    kept_until = record.kept_until(tenant)
    repeats = [
        {"at": one.at.isoformat(), "session": one.session, "speaker": one.speaker}
        | {"source": one.source, "metadata": json.loads(one.metadata or "{}")}
        for one in record.statements
    ]
    return memory | {
        "kept_until": kept_until and kept_until.isoformat(),
        "repeats": repeats if len(repeats) > 1 else [],
    }
