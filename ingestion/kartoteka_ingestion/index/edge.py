"""One tenant's index as a Qdrant Edge shard in a folder.

The shard has no write-ahead log, because SQL is its log: a marker file says how far it had got
when it was last flushed, and what came later is applied again.
"""

import json
import os
import shutil
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Self

import qdrant_edge as q

from kartoteka_core.encoder import Vectors
from kartoteka_core.errors import Unavailable
from kartoteka_ingestion.index.base import (
    BUILDING_BREADTH,
    DOCUMENT,
    FORMAT,
    LINKS,
    PASSAGE,
    SLOTS,
    Candidate,
    Entry,
    IndexClosed,
    Narrowing,
    payload_of,
    weighted,
)
from kartoteka_ingestion.index.edge_lookup import Lookup, of_wholes, sparse_vector

MARKER = "kartoteka.json"
LEAST_FREE_BYTES = 64 * 2**20
"""Edge writes through memory maps, so a full disk would kill the process and raise nothing."""
POINTS_AT_ONCE = 200
"""Edge holds the GIL for the whole of a call."""
FEW_POINTS = 250
"""Up to here a shard has no payload indexes, which are 4/5 of its load time and 9/10 of its memory."""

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
        with self._lock:
            lookup = Lookup(self._open(), self.churn, vector, narrowing, depth)
            return lookup.candidates(query_terms)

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
    def dense(links: int, rough: q.ScalarQuantizationConfig | None = None) -> q.EdgeVectorParams:
        graph = q.HnswIndexConfig(
            m=links,
            ef_construct=BUILDING_BREADTH,
            full_scan_threshold=4000,
            max_indexing_threads=1,
            payload_m=0,
        )
        return q.EdgeVectorParams(
            size=dimensions,
            distance=q.Distance.Dot,
            datatype=q.VectorStorageDatatype.Float16,
            quantization_config=rough,
            hnsw_config=graph,
            memory=q.Memory.Cold,
        )

    sparse = q.EdgeSparseVectorParams(
        full_scan_threshold=500, modifier=q.Modifier.Idf, memory=q.Memory.Cold
    )
    # The graph is built and walked on these, which is three times as quick. No score is theirs.
    in_8_bits = q.ScalarQuantizationConfig(q.ScalarType.Int8, memory=q.Memory.Cold)
    return q.EdgeConfig(
        # Whole documents are only ever scored by id, so they need no graph.
        vectors={PASSAGE[0]: dense(LINKS, in_8_bits), DOCUMENT[0]: dense(0)},
        sparse_vectors={PASSAGE[1]: sparse, DOCUMENT[1]: sparse},
        optimizers=q.EdgeOptimizersConfig(default_segment_number=1, indexing_threshold=4000),
        payload_memory=q.Memory.Cold,
        max_search_threads=1,
        wal_enabled=False,
    )


def _points(entry: Entry) -> list[q.Point]:
    payload, points = payload_of(entry), []
    for point in weighted(entry):
        dense, sparse = PASSAGE if point.id % SLOTS else DOCUMENT
        own = {} if point.id % SLOTS else {"labels": entry.labels + of_wholes(entry.labels)}
        vectors: dict[str, Any] = {dense: point.dense, sparse: sparse_vector(point.sparse)}
        points.append(q.Point(point.id, vectors, payload | own))
    return points
