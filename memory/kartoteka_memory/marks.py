"""Tells what was taken out of memory when a chat or a file brings it again.

A deletion or correction leaves short hashes, sealed under the subject's key. A redaction leaves
none, since with the words around it a hash would give the name away.
"""

import hashlib
import json
from collections.abc import Iterable, Sequence
from datetime import datetime

import msgspec

from kartoteka_core.ids import new_id
from kartoteka_core.ledger import Decision
from kartoteka_core.people.stores import REDACTED
from kartoteka_core.people.subjects import Subject
from kartoteka_core.storage.database import TenantRows, Transaction
from kartoteka_memory.record import Frozen, Record, Statement
from kartoteka_memory.tables import MarkRow

MARKED = "memory.marked"
TURN = "turn"
"""Where a chat's episode keeps its number, in the metadata."""


class Mark(Frozen, frozen=True):
    """One occasion on which something was said that has since been deleted or corrected."""

    words: bytes | None
    """None if they had been redacted, and so may have been anything."""
    session: bytes
    resource: bytes
    at: datetime
    turn: int | None
    created_at: datetime


_decode = msgspec.msgpack.Decoder(list[Mark]).decode


def digest(value: str | bytes | None) -> bytes:
    data = value.encode() if isinstance(value, str) else value or b""
    return hashlib.blake2b(data, digest_size=8).digest()


def turn_of(statement: Statement) -> int | None:
    number = json.loads(statement.metadata or "{}").get(TURN)
    return number if type(number) is int and 0 <= number < 2**63 else None


def chat_tombstone(erasure_id: str, session: bytes) -> str:
    """What an erasure buries for each of the person's chats, given the session's `digest`."""
    return f"chat/{erasure_id}/{session.hex()}"


def could_have_been(stored: str, text: str) -> bool:
    """Whether it is the text, or what a redaction would leave of it."""
    if stored == text or REDACTED not in stored:
        return stored == text
    first, *middle, last = stored.split(REDACTED)
    position = len(first)
    for piece in middle:
        if (found := text.find(piece, position + 1)) < 0:
            return False
        position = found + len(piece)
    return text.startswith(first) and text.endswith(last) and position < len(text) - len(last)


def marking(subject: Subject, records: Iterable[Record]) -> Decision:
    marks = [
        Mark(
            None if REDACTED in record.text else digest(record.wording or record.text),
            digest(said.session),
            digest(record.resource),
            said.at,
            turn_of(said) if record.kind == "episode" else None,
            record.created_at,
        )
        for record in records
        for said in record.statements
    ]
    row_id = new_id()
    sealed = subject.seal.close(msgspec.msgpack.encode(marks), _place(row_id))
    return Decision(MARKED, row_id, subject.id, sealed)


def apply_markings(tx: Transaction, decisions: Sequence[Decision]) -> None:
    rows = [{"id": it.target, "subject_id": it.subject_id, "marks": it.payload} for it in decisions]
    tx.rows(MarkRow).insert(rows)


def marks_of(tx: Transaction, subject: Subject) -> list[Mark]:
    rows = mark_rows(tx, subject.id).values(MarkRow.id, MarkRow.marks)
    return [mark for row in rows for mark in _decode(subject.seal.open(row[1], _place(row[0])))]


def move_marks(tx: Transaction, guest: Subject, heir: Subject) -> None:
    for row in mark_rows(tx, guest.id).all():
        place = _place(row.id)
        row.marks = heir.seal.close(guest.seal.open(row.marks, place), place)
        row.subject_id = heir.id


def mark_rows(tx: Transaction, subject_id: str) -> TenantRows[MarkRow]:
    return tx.rows(MarkRow).where(MarkRow.subject_id == subject_id)


def _place(row_id: str) -> str:
    return f"memory_marks/{row_id}"
