"""Indexes on a Qdrant server: one collection for each embedder, which all tenants share.

How far a tenant's index has followed SQL is kept in a point of its own, the marker. So it is lost
or restored together with the points, and a search can tell an emptied index from a poor match.
"""

import hashlib
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any
from uuid import UUID

from qdrant_client import QdrantClient
from qdrant_client import models as m
from qdrant_client.common.client_exceptions import QdrantException
from qdrant_client.http.exceptions import ApiException, UnexpectedResponse

from kartoteka_core.encoder import Vectors
from kartoteka_core.errors import Unavailable
from kartoteka_core.settings import Settings
from kartoteka_ingestion.index.base import (
    BUILDING_BREADTH,
    DOCUMENT,
    DRAFT,
    FORMAT,
    LINKS,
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
from kartoteka_ingestion.store.vectors import Space

OLDEST_VERSION = (1, 19)
"""An older server ignores the corpus of an IDF, so one tenant's words would move others' scores."""
PREFIX = "kartoteka-"
ASSUMED_POINTS = 100_000
"""For how widely to search, since counting a tenant's points would take a round trip."""
POINTS_AT_ONCE = 500
USUAL_LITTER = 0.02
"""The share of a segment's points that are deleted, above which the server rewrites it."""
MARKER = 0
"""No document has revision 0, so its point is free."""

_RANGE = m.IntegerIndexParams(
    type=m.IntegerIndexType.INTEGER, lookup=False, range=True, enable_hnsw=False
)
_FIELDS: dict[str, Any] = {
    "tenant": m.KeywordIndexParams(type=m.KeywordIndexType.KEYWORD, is_tenant=True),
    "space": m.PayloadSchemaType.KEYWORD,
    "labels": m.KeywordIndexParams(type=m.KeywordIndexType.KEYWORD, enable_hnsw=False),
    "from": _RANGE,
    "until": _RANGE,
    "position": _RANGE,
}


class IndexChanged(IndexClosed, Unavailable):
    def __init__(self) -> None:
        super().__init__("The index changed on the Qdrant server meanwhile. Try again.")


@contextmanager
def _outages() -> Iterator[None]:
    try:
        yield
    except UnexpectedResponse as error:
        if error.status_code == 404:
            raise IndexChanged from None
        refused = error.status_code in (401, 403)
        advice = "Check KARTOTEKA_QDRANT_API_KEY." if refused else "Try again."
        raise Unavailable(f"Qdrant answered with status {error.status_code}. {advice}") from None
    except (ApiException, QdrantException):
        raise Unavailable("Qdrant is unavailable. Try again.") from None


def connect(settings: Settings) -> QdrantClient:
    key = settings.qdrant_api_key.get_secret_value() if settings.qdrant_api_key else None
    # With no port of its own, it uses the address as it is written.
    return QdrantClient(
        settings.qdrant_url, port=None, api_key=key, timeout=30, check_compatibility=False
    )


class Qdrant:
    def __init__(self, settings: Settings) -> None:
        self._settings, self.client = settings, connect(settings)
        with _outages():
            version = self.client.info().version
        if tuple(map(int, re.findall(r"\d+", version)[:2])) < OLDEST_VERSION:
            raise Unavailable(
                f"Qdrant {version} can't keep tenants' scores apart. "
                f"Upgrade it to {'.'.join(map(str, OLDEST_VERSION))} or newer."
            )

    def collections(self) -> list[str]:
        with _outages():
            found = self.client.get_collections().collections
        return [one.name for one in found if one.name.startswith(PREFIX)]

    def index(self, tenant_id: str, space: Space) -> "ServerIndex":
        kind = f"{FORMAT}/{space.embedder}/{space.dimensions}"
        name = PREFIX + hashlib.sha256(kind.encode()).hexdigest()[:12]
        return ServerIndex(self.client, name, tenant_id, space.id)

    def prepare(self, collection: str, dimensions: int) -> None:
        """Each step can be repeated, so a crash between two of them does no harm."""
        with _outages():
            if not self.client.collection_exists(collection):
                self._create(collection, dimensions)
            present = self.client.get_collection(collection).payload_schema
            for name in _FIELDS.keys() - present:
                self.client.create_payload_index(collection, name, _FIELDS[name])

    def _create(self, collection: str, dimensions: int) -> None:
        def dense(links: int) -> m.VectorParams:
            # No search crosses tenants, so each gets a graph and the collection none.
            return m.VectorParams(
                size=dimensions,
                distance=m.Distance.DOT,
                datatype=m.Datatype.FLOAT16,
                hnsw_config=m.HnswConfigDiff(m=0, payload_m=links, ef_construct=BUILDING_BREADTH),
            )

        sparse = m.SparseVectorParams(modifier=m.Modifier.IDF)
        self.client.create_collection(
            collection,
            vectors_config={PASSAGE[0]: dense(LINKS), DOCUMENT[0]: dense(0)},
            sparse_vectors_config={PASSAGE[1]: sparse, DOCUMENT[1]: sparse},
            shard_number=self._settings.qdrant_shards,
            replication_factor=self._settings.qdrant_replicas,
            write_consistency_factor=self._settings.qdrant_replicas // 2 + 1,
            # The server allows no lower number of vectors.
            optimizers_config=m.OptimizersConfigDiff(
                deleted_threshold=USUAL_LITTER, vacuum_min_vector_number=100
            ),
        )

    def vacuum(self, *, begin: bool) -> None:
        """Have every segment with a deleted point rewritten, or else end that once it is done.

        The server has no call for it, only a threshold. Left at zero, each new version of a
        document would cost a segment; raised early, it would cancel the work under way.
        """
        for name in self.collections():
            with _outages():
                found = self.client.get_collection(name)
                threshold = found.config.optimizer_config.deleted_threshold
                unfinished = threshold == 0 and found.status != m.CollectionStatus.GREEN
                wanted = 0 if begin or unfinished else USUAL_LITTER
                if wanted != threshold:
                    change = m.OptimizersConfigDiff(deleted_threshold=wanted)
                    self.client.update_collection(name, optimizers_config=change)

    def drop(self, tenant_id: str, but: "ServerIndex | None" = None) -> None:
        """The tenant's points in every collection."""
        for name in self.collections():
            kept = [_is("space", but.space)] if but and but.collection == name else None
            # The markers go first, so that no search trusts what is left.
            for which in ([m.FieldCondition(key="position", range=m.Range(gte=0))], []):
                own = m.Filter(must=[_is("tenant", tenant_id), *which], must_not=kept)
                with _outages():
                    self.client.delete(name, m.FilterSelector(filter=own))


class ServerIndex:
    churn = 0

    def __init__(self, client: QdrantClient, collection: str, tenant_id: str, space: str) -> None:
        self._client, self.collection, self.space = client, collection, space
        self.position = 0
        self._owner = {"tenant": tenant_id, "space": space}
        self._own: list[Any] = [_is(name, value) for name, value in self._owner.items()]
        digest = hashlib.sha256(f"{tenant_id}/{space}".encode()).digest()
        self._high_bits = int.from_bytes(digest[:8]) << 64

    def marked(self) -> int | None:
        """The position that was last flushed, by any process."""
        try:
            return _position(self._query(self._marker_request())[0])
        except IndexChanged:
            return None

    def apply(self, added: Sequence[Entry], dropped: Sequence[int] = ()) -> None:
        """Points are added before others are dropped, and SQL hides what is half there."""
        points = [point for entry in added for point in self._points(entry)]
        with _outages():
            for start in range(0, len(points), POINTS_AT_ONCE):
                self._client.upsert(self.collection, points[start : start + POINTS_AT_ONCE])
            for start in range(0, len(dropped), 20 * POINTS_AT_ONCE):
                ids = self._ids(dropped[start : start + 20 * POINTS_AT_ONCE])
                self._client.delete(self.collection, m.PointIdsList(points=ids))

    def candidates(
        self, vector: Vectors, query_terms: Sequence[str], narrowing: Narrowing, depth: int
    ) -> list[Candidate]:
        queries = (vector.tolist(), _sparse(sparse_query(query_terms)))
        audiences = [] if narrowing.audiences is None else [_any_label(narrowing.audiences)]
        seen = m.Filter(must=[*self._own, *audiences], must_not=_drafts(narrowing))
        settings = (
            m.SearchParams(
                hnsw_ef=search_breadth(ASSUMED_POINTS, depth),
                acorn=m.AcornSearchParams(enable=True),
            ),
            m.SearchParams(idf=m.IdfCorpusParams(corpus=seen)),
        )

        def asking(names: tuple[str, str], among: m.Filter, limit: int) -> list[m.QueryRequest]:
            return [
                m.QueryRequest(query=query, using=name, filter=among, limit=limit, params=params)
                for query, name, params in zip(queries, names, settings, strict=True)
            ]

        allowed = m.Filter(
            must=[*self._own, *audiences, *map(_any_label, narrowing.one_of_each)],
            must_not=_barred(narrowing),
        )
        *best, marker = self._query(*asking(PASSAGE, allowed, depth), self._marker_request())
        if (position := _position(marker)) is None or position < self.position:
            raise IndexChanged
        points = set[int]().union(*map(_scores, best))
        if not points:
            return []
        wholes = {point - point % SLOTS for point in points}
        rescored = self._query(
            *asking(PASSAGE, self._only(points), len(points)),
            *asking(DOCUMENT, self._only(wholes), len(wholes)),
        )
        if len(rescored[0]) < len(points):  # A version was replaced between the two calls.
            raise IndexChanged
        return candidates_of(*map(_scores, rescored))

    def count(self) -> int:
        with _outages():
            return self._client.count(self.collection, self._without_marker(), exact=True).count

    def ids(self) -> Iterator[int]:
        offset, which = None, self._without_marker()
        while True:
            with _outages():
                found, offset = self._client.scroll(
                    self.collection, which, limit=10_000, offset=offset, with_payload=False
                )
            yield from (_number(point.id) for point in found)
            if offset is None:
                return

    def flush(self) -> None:
        payload = {**self._owner, "position": self.position}
        marker = m.PointStruct(id=self._ids([MARKER])[0], vector={}, payload=payload)
        with _outages():
            self._client.upsert(self.collection, [marker])

    def _query(self, *requests: m.QueryRequest) -> list[list[m.ScoredPoint]]:
        with _outages():
            return [it.points for it in self._client.query_batch_points(self.collection, requests)]

    def _marker_request(self) -> m.QueryRequest:
        return m.QueryRequest(filter=self._only([MARKER]), limit=1, with_payload=True)

    def _without_marker(self) -> m.Filter:
        return m.Filter(must=self._own, must_not=[m.HasIdCondition(has_id=self._ids([MARKER]))])

    def _only(self, points: Iterable[int]) -> m.Filter:
        return m.Filter(must=[*self._own, m.HasIdCondition(has_id=self._ids(points))])

    def _ids(self, points: Iterable[int]) -> list[Any]:
        return [str(UUID(int=self._high_bits | point)) for point in points]

    def _points(self, entry: Entry) -> Iterator[m.PointStruct]:
        payload = payload_of(entry) | self._owner
        for point in weighted(entry):
            dense, sparse = PASSAGE if point.id % SLOTS else DOCUMENT
            vector: dict[str, Any] = {dense: point.dense, sparse: _sparse(point.sparse)}
            yield m.PointStruct(id=self._ids([point.id])[0], vector=vector, payload=payload)


def _number(point_id: object) -> int:
    return UUID(str(point_id)).int % 2**64


def _scores(found: list[m.ScoredPoint]) -> dict[int, float]:
    return {_number(point.id): point.score for point in found}


def _position(marker: list[m.ScoredPoint]) -> int | None:
    return int(marker[0].payload["position"]) if marker and marker[0].payload else None


def _sparse(weights: Sparse) -> m.SparseVector:
    return m.SparseVector(indices=list(weights), values=list(weights.values()))


def _is(name: str, value: str) -> Any:
    return m.FieldCondition(key=name, match=m.MatchValue(value=value))


def _any_label(labels: list[str]) -> m.FieldCondition:
    return m.FieldCondition(key="labels", match=m.MatchAny(any=labels))


def _drafts(narrowing: Narrowing) -> list[Any]:
    return [] if narrowing.with_drafts else [_any_label([DRAFT])]


def _barred(narrowing: Narrowing) -> list[Any]:
    barred = _drafts(narrowing)
    if (at := narrowing.valid_at) is not None:
        barred.append(m.FieldCondition(key="from", range=m.Range(gt=at)))
        barred.append(m.FieldCondition(key="until", range=m.Range(lte=at)))
    return barred
