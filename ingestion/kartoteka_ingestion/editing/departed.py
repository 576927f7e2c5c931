"""Finds the texts that have left their paths in a source, and of which a file may be a rename."""

import zlib
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kartoteka_core.ids import new_id
from kartoteka_core.storage.database import Transaction
from kartoteka_ingestion.index.base import label
from kartoteka_ingestion.store.access import EVERYONE, gates_of
from kartoteka_ingestion.store.catalog import Found, library_of
from kartoteka_ingestion.store.sealed import Gates, Origin, origin_of
from kartoteka_ingestion.store.tables import DocumentRow, VersionRow

SKETCH_SIZE = 64
ALIKE = 0.5
"""A file this much like a text that has left its path is that text, renamed and edited."""

_HAS_LEFT = (DocumentRow.missing.is_(True) & (VersionRow.id == DocumentRow.version_id)) | (
    VersionRow.id == DocumentRow.left_version_id
)


def sketch_of(text: str) -> list[int]:
    words = text.lower().encode().split()
    pairs = {zlib.crc32(second, zlib.crc32(first)) for first, second in pairwise(words)}
    return sorted(pairs)[:SKETCH_SIZE]


def likeness(one: list[int], other: list[int]) -> float:
    """From two sketches, about what share of their texts' word pairs they have in common."""
    return float(_likenesses(one, _table([other]))[0])


def note_departure(tx: Transaction) -> None:
    """Has every process index the departed texts anew."""
    if library := library_of(tx):
        library.departures = new_id()


class _Text(NamedTuple):
    version_id: str
    missing: bool
    audience: str
    title: str
    """A hash."""


class Departed:
    """One source's, indexed by the values of their sketches. SQL has the last word on each."""

    def __init__(self, tx: Transaction, collection: str, source: str) -> None:
        rows = tx.rows(DocumentRow).where(
            DocumentRow.collection == collection, DocumentRow.source == source, _HAS_LEFT
        )
        joined = rows.join(VersionRow, VersionRow.document_id == DocumentRow.id)
        self._texts, sketches = [], []
        for missing, version in joined.values(DocumentRow.missing, VersionRow):
            origin = origin_of(version)
            title = label("title", origin.title)
            self._texts.append(_Text(version.id, missing, version.audience, title))
            sketches.append(origin.sketch)
        self._table = _table(sketches)
        order = np.argsort(self._table, axis=None)
        self._values, self._holders = self._table.ravel()[order], order // SKETCH_SIZE
        self._settled = np.zeros(len(sketches), bool)

    @classmethod
    def of(cls, tx: Transaction, collection: str, source: str) -> "Departed | None":
        library = library_of(tx)
        if not library or not library.departures:
            return None
        key = (tx.tenant.id, library.departures, collection, source)
        return _indexed.get(key) or _indexed.setdefault(key, cls(tx, collection, source))

    def namesakes(self, tx: Transaction, sketch: list[int], title: str) -> Iterator[Found]:
        """Documents like the sketch whose files are gone, the likeliest first.

        Pages made from one template are alike too, so taking over a history needs the title.
        """
        wanted = label("title", title)
        for at in self._alike(sketch, ALIKE) if title else ():
            text = self._texts[at]
            found = self._confirmed(tx, at) if text.missing and text.title == wanted else None
            if found and found.is_current and found.document.missing:
                yield found

    def gates(
        self, tx: Transaction, sketch: list[int], title: str, replaced: Origin, but: str | None
    ) -> Gates:
        """Of the texts that it is like, and no less like than the text that it replaces."""
        audiences, own = {EVERYONE}, likeness(replaced.sketch, sketch)
        new_title = label("title", title) if title and title != replaced.title else None
        new_wording = _gained(sketch, replaced.sketch)
        for at in self._alike(sketch, max(own, ALIKE)):
            text = self._texts[at]
            if text.audience in audiences:
                continue
            # Pages of one template are edited together, and each of them stays what it was,
            # unless it now has something that only the other had.
            took_over = text.title == new_title or not new_wording.isdisjoint(self._table[at])
            if own >= ALIKE and not text.missing and not took_over:
                continue
            if text.version_id != but and self._confirmed(tx, at):
                audiences.add(text.audience)
        return [gate for audience in sorted(audiences) for gate in gates_of(audience)]

    def _alike(self, sketch: list[int], least: float) -> list[int]:
        if not sketch:
            return []
        starts, ends = (self._values.searchsorted(sketch, side) for side in ("left", "right"))
        holders = np.concatenate([self._holders[a:b] for a, b in zip(starts, ends, strict=True)])
        near, shared = np.unique(holders, return_counts=True)
        near = near[(shared >= least * len(sketch)) & ~self._settled[near]]
        alike = _likenesses(sketch, self._table[near])
        order = np.argsort(-alike, kind="stable")
        found: list[int] = near[order][alike[order] >= least].tolist()
        return found

    def _confirmed(self, tx: Transaction, at: int) -> Found | None:
        rows = tx.rows(VersionRow).join(DocumentRow, DocumentRow.id == VersionRow.document_id)
        left = rows.where(VersionRow.id == self._texts[at].version_id, _HAS_LEFT)
        for row in left.values(DocumentRow, VersionRow):
            return Found(*row)
        self._settled[at] = True  # To leave again, it would have to renew `departures`.
        return None


_indexed: dict[tuple[str, ...], Departed] = {}
forget_departed = _indexed.clear


def _gained(sketch: list[int], earlier: list[int]) -> set[int]:
    """Pairs that the earlier text surely lacked. A full sketch says nothing past its last value."""
    reach = earlier[-1] if len(earlier) == SKETCH_SIZE else 2**32
    return {value for value in sketch if value < reach}.difference(earlier)


def _table(sketches: Sequence[list[int]]) -> NDArray[np.int64]:
    """A row for each, filled up with -1."""
    table = np.full((len(sketches), SKETCH_SIZE), -1, np.int64)
    for row, sketch in zip(table, sketches, strict=True):
        row[: len(sketch)] = sketch
    return table


def _likenesses(sketch: list[int], table: NDArray[np.int64]) -> NDArray[np.float64]:
    """For each row, the share of the least values of both sketches together that are in both."""
    ours = np.array([*sketch, 2**32])
    below = ours.searchsorted(table)
    shared = ours[below] == table
    rank = np.arange(SKETCH_SIZE) + below - (shared.cumsum(axis=1) - shared)
    together = len(sketch) + (table >= 0).sum(axis=1) - shared.sum(axis=1)
    least = (shared & (rank < SKETCH_SIZE)).sum(axis=1)
    shares: NDArray[np.float64] = least / together.clip(1, SKETCH_SIZE)
    return shares
