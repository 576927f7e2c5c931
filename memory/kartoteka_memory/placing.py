"""Fits new facts in among the old: a repeat reinforces, and only the same words are a repeat."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from datetime import datetime
from itertools import groupby
from operator import attrgetter

from msgspec.structs import replace

from kartoteka_core.ids import new_id
from kartoteka_memory.record import Record
from kartoteka_memory.timeline import Key, Timeline, line_of, slot_of, twins_of

MAX_STATEMENTS = 50


class Placement:
    """What a batch of new records comes to, given the stored facts around them."""

    def __init__(self, stored: Iterable[Record], batch: Sequence[Record]) -> None:
        self._timeline = timeline = Timeline(stored)
        before = dict(timeline.records)
        self._rival_times: dict[tuple[Key | None, Key], list[datetime]] = {}
        self.homes = {record.id: record.id for record in batch}
        """For each record of the batch, the memory that it became."""
        self.split_from: dict[str, str] = {}

        claims = [one.id for one in batch if one.kind != "episode" and self._admit(one)]
        for record_id in before:
            self._split(timeline.records[record_id])
        waiting = set(claims)
        for record_id in claims:
            waiting.remove(record_id)
            self._reinforce(timeline.records[record_id], waiting)

        after = timeline.records
        self.homes = {record_id: self.homes.get(to, to) for record_id, to in self.homes.items()}
        kept = [after.get(one.id, one) for one in batch if self.homes[one.id] == one.id]
        self.added = kept + [after[record_id] for record_id in self.split_from]
        self.changed = [after[one.id] for one in before.values() if after[one.id] != one]
        self.changed += [one for one in self.added if one.in_ledger]
        self.records = {**after, **{record.id: record for record in kept}}

    def _admit(self, record: Record) -> bool:
        timeline = self._timeline
        if original := max(timeline.echoed(record), key=attrgetter("last_at"), default=None):
            self.homes[record.id] = original.id
            return False
        # The same words with a topic and without one are one fact, whichever came first.
        if record.topic is None:
            line = line_of(record)
            for twin in timeline.group(twins_of(record)):
                if twin.topic and line_of(replace(twin, topic=None)) == line:
                    record = replace(record, topic=twin.topic)
                    break
        else:
            for twin in list(timeline.group(line_of(replace(record, topic=None)))):
                timeline.put(replace(twin, topic=record.topic))
        timeline.put(record)
        return True

    def _split(self, record: Record) -> None:
        """A fact that held, gave way to another and held again is two memories.

        Both go into the ledger, or a restore would put the later statements back into the first,
        where no redaction or deletion of the second reaches them.
        """
        if len(record.statements) == 1:
            return
        runs = groupby(record.statements, lambda statement: self._period(record, statement.at))
        first, *later = (tuple(statements) for _, statements in runs)
        if later:
            self._timeline.put(replace(record, statements=first, in_ledger=True))
        for statements in later:
            again = replace(
                record, id=new_id(), statements=statements, in_ledger=True, split_off=True
            )
            self._timeline.put(again)
            self.split_from[again.id] = record.id

    def _reinforce(self, record: Record, waiting: set[str]) -> None:
        [statement] = record.statements
        for twin in self._timeline.group(line_of(record)):
            if twin.id == record.id or twin.id in waiting:
                continue
            if self._period(twin, twin.first_at) == self._period(twin, statement.at):
                said = sorted(dict.fromkeys((*twin.statements, statement)), key=attrgetter("at"))
                if len(said) > MAX_STATEMENTS:
                    # No later search for a person sees what is dropped, so it must stay dropped.
                    del said[1 : 1 - MAX_STATEMENTS]
                    twin = replace(twin, in_ledger=True)
                self._timeline.discard(record.id)
                self._timeline.put(replace(twin, statements=tuple(said)))
                self.homes[record.id] = twin.id
                return

    def _period(self, record: Record, moment: datetime) -> int:
        """How many things that could end this fact were said before the moment."""
        slot = slot_of(record)
        if (key := (slot, twins_of(record))) not in self._rival_times:
            self._rival_times[key] = _times_against(record, self._timeline.group(slot))
        named = _times_against(record, self._timeline.linked(record))
        ended = record.ended_at is not None and record.ended_at < moment
        return bisect_left(self._rival_times[key], moment) + bisect_left(named, moment) + ended


def _times_against(record: Record, others: Iterable[Record]) -> list[datetime]:
    return sorted(
        statement.at
        for other in others
        if other.wording != record.wording and other.trust >= record.trust and not other.quarantined
        for statement in other.statements
    )
