"""Deletions and rewrites, which go through the ledger, and what follows from them."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import msgspec
from msgspec.structs import replace
from sqlalchemy import true

from kartoteka_core.core import Core
from kartoteka_core.ledger import Decision
from kartoteka_core.storage.database import Transaction
from kartoteka_memory.marks import MARKED, apply_markings, marking
from kartoteka_memory.record import Record, Support, quotes
from kartoteka_memory.searchable import Searchable
from kartoteka_memory.shelf import Shelf, state_of
from kartoteka_memory.tables import MemoryRow

DELETED, REWRITTEN = "memory.deleted", "memory.rewritten"

_decode_copy = msgspec.msgpack.Decoder(tuple[Record, Searchable]).decode


@dataclass
class Change:
    """What is to happen to one subject's records."""

    shelf: Shelf
    deleted: dict[str, Record] = field(default_factory=dict)
    rewritten: dict[str, Record] = field(default_factory=dict)
    searchables: Mapping[str, Searchable] = field(default_factory=dict)
    """For the rewritten records whose searched text is new."""
    unwanted: Sequence[Record] = ()
    """As they were, if a chat or a file that is sent again must not bring them back."""

    def delete(self, record: Record) -> None:
        self.rewritten.pop(record.id, None)
        self.deleted[record.id] = record

    def rewrite(self, record: Record) -> None:
        self.rewritten[record.id] = record

    def withdraw(self, texts: Mapping[str, str]) -> None:
        """These memories now say this, or nothing. What rested on their other words alone goes."""
        texts = dict(texts)

        def holds(support: Support) -> bool:
            if support.id not in texts:
                return True
            return support.quote is not None and quotes(support.quote, texts[support.id])

        derived = self._derived()
        while True:
            known = len(self.deleted)
            for record in self._as_planned(derived):
                if (left := record.supported_by(holds)) is None:
                    self.delete(record)
                    texts[record.id] = ""
                elif left != record:
                    self.rewrite(left)
            if len(self.deleted) == known:
                return

    def unquote(self, texts: Mapping[str, str]) -> None:
        """The same for words that may no longer be kept, though what they showed is still true."""

        def kept(support: Support) -> Support:
            text = texts.get(support.id)
            lost = text is not None and support.quote and not quotes(support.quote, text)
            return Support(support.id, None) if lost else support

        for record in self._as_planned(self._derived()):
            said = [replace(it, evidence=tuple(map(kept, it.evidence))) for it in record.statements]
            if tuple(said) != record.statements:
                self.rewrite(replace(record, statements=tuple(said)))

    def write(self) -> None:
        """Straight to SQL, where a restore would undo it."""
        self.shelf.replace(list(self.rewritten.values()), self.searchables)
        self.shelf.remove(self.deleted)

    def _derived(self) -> list[Record]:
        return self.shelf.records(MemoryRow.derived == true())

    def _as_planned(self, records: list[Record]) -> list[Record]:
        return [self.rewritten.get(one.id, one) for one in records if one.id not in self.deleted]


class Changes:
    def __init__(self, core: Core) -> None:
        self._core = core
        core.ledger.on(DELETED, self._apply_deletions)
        core.ledger.on(REWRITTEN, self._apply_rewrites)
        core.ledger.on(MARKED, apply_markings)

    def decide(self, tx: Transaction, changes: Sequence[Change]) -> None:
        """Carry them out for good. No old text stays on disk: sealed or not, its key lives on."""
        rewrites = [decision for change in changes for decision in _rewrites(change)]
        deletions = [
            Decision(DELETED, memory_id, change.shelf.subject.id)
            for change in changes
            for memory_id in change.deleted
        ]
        marks = [marking(one.shelf.subject, one.unwanted) for one in changes if one.unwanted]
        self._core.ledger.decide(tx, rewrites + deletions + marks)
        touched = [
            record
            for change in changes
            for record in (*change.deleted.values(), *change.rewritten.values())
        ]
        if touched:
            tx.after_commit(self._core.database.scrub)
        if any(record.in_ledger for record in touched):
            tx.after_commit(self._core.keystore.scrub)

    def write(self, change: Change) -> None:
        """For what a restore may undo. The ledger only follows the records that it has a copy of."""
        self.decide(change.shelf.tx, [_write_uncopied(change)])

    def amend(self, change: Change) -> None:
        """The same for new statements. Nobody asked for anything to go, so no file is scrubbed."""
        self._core.ledger.decide(change.shelf.tx, list(_rewrites(_write_uncopied(change))))

    # A decision names everything that follows from it. But older data may hold records that have
    # left since, so applying one looks for its consequences again.

    def _apply_deletions(self, tx: Transaction, decisions: Sequence[Decision]) -> None:
        for shelf, own in self._by_subject(tx, decisions):
            shelf.remove([decision.target for decision in own])
            following = Change(shelf)
            following.withdraw({decision.target: "" for decision in own})
            following.write()

    def _apply_rewrites(self, tx: Transaction, decisions: Sequence[Decision]) -> None:
        for shelf, own in self._by_subject(tx, decisions):
            seal = shelf.subject.seal
            copies = [_decode_copy(seal.open(one.payload, f"ledger/{one.target}")) for one in own]
            stored = shelf.by_ids([decision.target for decision in own])
            change = Change(shelf, searchables={record.id: search for record, search in copies})
            for record, _ in copies:
                if record.id in stored:
                    change.rewrite(replace(record, position=stored[record.id].position))
            change.unquote({record.id: record.text for record, _ in copies})
            change.write()
            missing = [one for one, _ in copies if one.split_off and one.id not in stored]
            if missing and state_of(tx, shelf.subject.id):
                shelf.add(missing, change.searchables)

    def _by_subject(
        self, tx: Transaction, decisions: Sequence[Decision]
    ) -> Iterator[tuple[Shelf, list[Decision]]]:
        grouped: defaultdict[str, list[Decision]] = defaultdict(list)
        for decision in decisions:
            grouped[decision.subject_id or ""].append(decision)
        for subject_id, own in grouped.items():
            if subject := self._core.subjects.by_id(tx.tenant, subject_id):
                yield Shelf(tx, subject), own


def _write_uncopied(change: Change) -> Change:
    """Returns the rest: what concerns records that the ledger has a copy of."""
    copied, others = Change(change.shelf), Change(change.shelf)
    for record in change.deleted.values():
        (copied if record.in_ledger else others).delete(record)
    for record in change.rewritten.values():
        (copied if record.in_ledger else others).rewrite(record)
    others.write()
    return copied


def _rewrites(change: Change) -> Iterator[Decision]:
    """Each holds the whole record and its vectors, so a replay needs no encoder."""
    subject = change.shelf.subject
    searchables = {**change.shelf.searchables(change.rewritten), **change.searchables}
    for record in change.rewritten.values():
        copy = msgspec.msgpack.encode((replace(record, in_ledger=True), searchables[record.id]))
        sealed = subject.seal.close(copy, f"ledger/{record.id}")
        yield Decision(REWRITTEN, record.id, subject.id, sealed)
