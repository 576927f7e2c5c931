"""One tenant's index as a Qdrant Edge shard in a folder.

The shard has no write-ahead log, because SQL is its log: a marker file says how far it had got
when it was last flushed, and what came later is applied again.
"""

import json
import os
import shutil
import threading
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, Self

import qdrant_edge as q

from kartoteka_core.encoder import Vectors
from kartoteka_core.errors import Unavailable
from kartoteka_ingestion.index.base import (
    DOCUMENT,
    FORMAT,
    PASSAGE,
    SLOTS,
    Candidate,
    Entry,
    IndexClosed,
    Narrowing,
    Sparse,
    candidates_of,
    payload_of,
    search_breadth,
    sparse_query,
    weighted,
)

MARKER = "kartoteka.json"
LEAST_FREE_BYTES = 64 * 2**20
"""Edge writes through memory maps, so a full disk would kill the process and raise nothing."""
POINTS_AT_ONCE = 200
"""Edge holds the GIL for the whole of a call."""
FEW_POINTS = 250
"""Up to here a shard has no payload indexes, which are 4/5 of its load time and 9/10 of its memory."""
NARROW_SHARE = 0.6
MOST_SCANNED = 40_000
"""A narrow filter cuts the graph into islands, and half of the best points can be missed. So what
it leaves is scanned, or beyond this many points searched with ACORN, which steps over the gaps."""

_FIELDS = {
    "labels": q.PayloadSchemaType.Keyword,
    "from": q.PayloadSchemaType.Integer,
    "until": q.PayloadSchemaType.Integer,
}


class EdgeIndex:
    def __init__(self, shard: q.EdgeShard, folder: Path, space: str) -> None:
        self._shard: q.EdgeShard | None = shard
        self.folder, self.space = folder, space
        self.position = self.churn = 0
        self.is_small = len(shard.info().payload_schema) < len(_FIELDS)
        self._flushed: int | None = None
        self._lock = threading.Lock()

    @classmethod
    def create(cls, folder: Path, space: str, dimensions: int) -> Self:
        _require_room(next(filter(Path.exists, folder.parents)))
        folder.mkdir(mode=0o700, parents=True)
        return cls(q.EdgeShard.create(str(folder), _config(dimensions)), folder, space)

    @classmethod
    def load(cls, folder: Path, space: str) -> Self:
        return cls(q.EdgeShard.load(str(folder)), folder, space)

    @classmethod
    def resume(cls, folder: Path, space: str) -> Self | None:
        """The index in the folder, unless it is unfinished, damaged or of another kind."""
        try:
            marker = json.loads((folder / MARKER).read_text())
            if (marker["format"], marker["space"]) != (FORMAT, space):
                return None
            index = cls.load(folder, space)
        except Exception:  # noqa: BLE001 - the engine's errors have no class of their own
            return None
        index.position = index._flushed = marker["position"]
        index.churn = marker["churn"]
        return index

    def apply(self, added: Sequence[Entry], dropped: Sequence[int] = ()) -> None:
        points = [point for entry in added for point in _points(entry)]
        with self._lock:
            shard = self._open()
            _require_room(self.folder)
            if self.is_small and shard.info().points_count + len(points) > FEW_POINTS:
                for name, schema in _FIELDS.items():
                    shard.update(q.UpdateOperation.create_field_index(name, schema))
                self.is_small = False
            for start in range(0, len(points), POINTS_AT_ONCE):
                batch = points[start : start + POINTS_AT_ONCE]
                shard.update(q.UpdateOperation.upsert_points(batch))
            if dropped:
                shard.update(q.UpdateOperation.delete_points(list(dropped)))
            self.churn += len(points) + len(dropped)

    def candidates(
        self, vector: Vectors, query_terms: Sequence[str], narrowing: Narrowing, depth: int
    ) -> list[Candidate]:
        dense, sparse = vector.tolist(), _sparse(sparse_query(query_terms))
        allowed = _filter(narrowing)

        def scores(query: Any, using: str, among: q.Filter | None, limit: int) -> dict[Any, float]:
            params = by_meaning if query is dense else by_words
            nearest = q.Query.Nearest(query, using=using)
            found = shard.search(q.SearchRequest(nearest, limit, filter=among, params=params))
            return {point.id: point.score for point in found}

        def by_meaning_among(proposed: dict[Any, float]) -> dict[Any, float]:
            both = proposed.keys() | worded.keys()
            return scores(dense, PASSAGE[0], _only(both, allowed), len(both)) if both else {}

        with self._lock:
            shard = self._open()
            is_narrow, by_meaning, by_words = _settings(shard, narrowing, allowed, depth)
            worded = scores(sparse, PASSAGE[1], allowed, depth)
            # A filter makes each step through the graph three times as slow. So unless it is
            # narrow, it is first tried on twice as many of the nearest points as are wanted.
            proposed = {} if is_narrow else scores(dense, PASSAGE[0], None, 2 * depth)
            near = by_meaning_among(proposed) if proposed else {}
            if len(near.keys() & proposed.keys()) < min(depth, len(proposed) or depth):
                near = by_meaning_among(scores(dense, PASSAGE[0], allowed, depth))
            points = {*islice(near, depth), *worded}
            if not points:
                return []
            wholes = {point - point % SLOTS for point in points}
            alike = scores(sparse, PASSAGE[1], _only(points), len(points))
            whole_near = scores(dense, DOCUMENT[0], _only(wholes), len(wholes))
            whole_alike = scores(sparse, DOCUMENT[1], _only(wholes), len(wholes))
        near = {point: cosine for point, cosine in near.items() if point in points}
        return candidates_of(near, alike, whole_near, whole_alike)

    def count(self) -> int:
        with self._lock:
            return self._open().info().points_count

    def ids(self) -> Iterator[int]:
        offset = None
        while True:
            with self._lock:
                found, offset = self._open().scroll(q.ScrollRequest(offset, 2000, None, False))
            yield from (int(point.id) for point in found)
            if offset is None:
                return

    def optimise(self) -> None:
        """Build the HNSW graph. It stops the whole process, so only the builder calls it."""
        self._open().optimize()

    def flush(self) -> None:
        with self._lock:
            position = self.position
            if self._shard is None or position == self._flushed:
                return
            self._shard.flush()
            marker = {"format": FORMAT, "space": self.space, "churn": self.churn}
            draft = self.folder / f"{MARKER}.new"
            with draft.open("w") as file:
                json.dump({**marker, "position": position}, file)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(self.folder / MARKER)
            self._flushed = position

    def close(self) -> None:
        with self._lock:
            shard, self._shard = self._shard, None
            if shard:
                shard.close()

    def _open(self) -> q.EdgeShard:
        if self._shard is None:
            raise IndexClosed
        return self._shard


def _require_room(folder: Path) -> None:
    if shutil.disk_usage(folder).free < LEAST_FREE_BYTES:
        raise Unavailable("The disk that holds the index is full. Free some space, and try again.")


def _config(dimensions: int) -> q.EdgeConfig:
    def dense(links: int) -> q.EdgeVectorParams:
        graph = q.HnswIndexConfig(
            m=links, ef_construct=128, full_scan_threshold=4000, max_indexing_threads=1, payload_m=0
        )
        return q.EdgeVectorParams(
            size=dimensions,
            distance=q.Distance.Dot,
            datatype=q.VectorStorageDatatype.Float16,
            hnsw_config=graph,
            memory=q.Memory.Cold,
        )

    sparse = q.EdgeSparseVectorParams(
        full_scan_threshold=500, modifier=q.Modifier.Idf, memory=q.Memory.Cold
    )
    return q.EdgeConfig(
        # Whole documents are only ever scored by id, so they need no graph.
        vectors={PASSAGE[0]: dense(16), DOCUMENT[0]: dense(0)},
        sparse_vectors={PASSAGE[1]: sparse, DOCUMENT[1]: sparse},
        optimizers=q.EdgeOptimizersConfig(default_segment_number=1, indexing_threshold=4000),
        payload_memory=q.Memory.Cold,
        max_search_threads=1,
        wal_enabled=False,
    )


def _settings(
    shard: q.EdgeShard, narrowing: Narrowing, allowed: q.Filter, depth: int
) -> tuple[bool, q.SearchParams, q.SearchParams | None]:
    """Whether the filter leaves little, and so how to search by meaning and by words."""
    left = shard.count(q.CountRequest(exact=False, filter=allowed))
    points = shard.info().points_count
    is_narrow = left < NARROW_SHARE * points
    by_meaning = q.SearchParams(
        hnsw_ef=search_breadth(points, depth),
        exact=is_narrow and left <= MOST_SCANNED,
        acorn=q.AcornSearchParams(enable=is_narrow, max_selectivity=1),
    )
    if narrowing.audiences is None:
        return is_narrow, by_meaning, None
    # Without this, words in documents that the caller can't see would move its scores.
    seen = q.Filter(must=[_any_label(narrowing.audiences)])
    return is_narrow, by_meaning, q.SearchParams(idf=q.IdfParams(corpus=seen))


def _points(entry: Entry) -> list[q.Point]:
    payload, points = payload_of(entry), []
    for point in weighted(entry):
        dense, sparse = PASSAGE if point.id % SLOTS else DOCUMENT
        points.append(
            q.Point(point.id, {dense: point.dense, sparse: _sparse(point.sparse)}, payload)
        )
    return points


def _sparse(weights: Sparse) -> q.SparseVector:
    return q.SparseVector(list(weights), list(weights.values()))


def _only(points: set[Any], *also: q.Filter) -> q.Filter:
    return q.Filter(must=[q.HasIdCondition(points), *also])


def _any_label(labels: list[str]) -> q.FieldCondition:
    return q.FieldCondition("labels", match=q.MatchAny(labels))


def _filter(narrowing: Narrowing) -> q.Filter:
    needed = narrowing.one_of_each
    if narrowing.audiences is not None:
        needed = [narrowing.audiences, *needed]
    barred: list[Any] = [_any_label(narrowing.none_of)]
    if (at := narrowing.valid_at) is not None:
        barred.append(q.FieldCondition("from", range=q.RangeFloat(gt=at)))
        barred.append(q.FieldCondition("until", range=q.RangeFloat(lte=at)))
    return q.Filter(must=[_any_label(labels) for labels in needed] or None, must_not=barred)
