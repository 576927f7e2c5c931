"""One search's calls to a Qdrant Edge shard."""

from collections.abc import Collection, Sequence
from itertools import islice
from typing import Any

import qdrant_edge as q

from kartoteka_core.encoder import Vectors
from kartoteka_ingestion.index.base import (
    DOCUMENT,
    DRAFT,
    PASSAGE,
    PUBLISHED,
    SLOTS,
    Candidate,
    Narrowing,
    Sparse,
    candidates_of,
    search_breadth,
    sparse_query,
)

SCANNED_PER_PROPOSED = 10
"""About how many points can be scanned in the time that it takes to propose one by the graph."""
NARROW_SHARE = 0.6
MOST_SCANNED = 40_000
"""A narrow filter cuts the graph into islands, and half of the best points can be missed. So what
it leaves is scanned, or beyond this many points searched with ACORN, which steps over the gaps."""

_EXACT = q.SearchParams(exact=True)
_ROUGH = q.QuantizationSearchParams(rescore=False)

Found = dict[Any, float]
"""Points with their scores, best first."""


class Lookup:
    def __init__(
        self, shard: q.EdgeShard, churn: int, vector: Vectors, narrowing: Narrowing, depth: int
    ) -> None:
        self._shard, self._vector, self._depth = shard, vector.tolist(), depth
        self._churn, self._allowed = churn, _filter(narrowing)
        self._seen = _seen(shard, narrowing)

    def candidates(self, query_terms: Sequence[str]) -> list[Candidate]:
        words = sparse_vector(sparse_query(query_terms))
        near = dict(islice(self._nearest().items(), self._depth))
        alike = self._alike(
            q.Query.Nearest(words, using=PASSAGE[1]), self._seen, self._allowed, _only(near)
        )
        near |= self._cosines(PASSAGE[0], alike.keys() - near.keys())
        if not near:
            return []
        wholes = {point - point % SLOTS for point in near}
        seen = self._seen and of_wholes(self._seen)
        whole_alike = self._alike(
            q.Query.Nearest(words, using=DOCUMENT[1]), seen, _only(wholes), limit=len(wholes)
        )
        return candidates_of(near, alike, self._cosines(DOCUMENT[0], wholes), whole_alike)

    def _nearest(self) -> Found:
        """A filter makes each step through the graph many times as slow. So the graph first
        proposes without it, twice as many points as should leave enough."""
        points = self._shard.info().points_count
        left = max(1, self._shard.count(q.CountRequest(exact=False, filter=self._allowed)))
        is_narrow = left < NARROW_SHARE * points
        # Deleted points cut the graph too, until a walk finds nothing at all.
        is_worn = self._churn > points
        wanted = 2 * self._depth * max(points, left) // left
        if not is_narrow or wanted * SCANNED_PER_PROPOSED < left:
            walk = q.SearchParams(hnsw_ef=search_breadth(points, wanted), quantization=_ROUGH)
            proposed = self._search(PASSAGE[0], wanted, None, _EXACT if is_worn else walk)
            near = self._cosines(PASSAGE[0], proposed, self._allowed)
            if len(near) >= min(self._depth, len(proposed)):
                return near
        if is_worn or (is_narrow and left <= MOST_SCANNED):
            return self._search(PASSAGE[0], self._depth, self._allowed, _EXACT)
        walk = q.SearchParams(
            hnsw_ef=2 * search_breadth(points, self._depth),
            quantization=_ROUGH,
            acorn=q.AcornSearchParams(enable=is_narrow, max_selectivity=1),
        )
        proposed = self._search(PASSAGE[0], 2 * self._depth, self._allowed, walk)
        return self._cosines(PASSAGE[0], proposed)

    def _cosines(self, using: str, points: Collection[int], *also: q.Filter) -> Found:
        return self._search(using, len(points), _only(points, *also), _EXACT) if points else {}

    def _search(self, using: str, limit: int, among: q.Filter | None, how: q.SearchParams) -> Found:
        nearest = q.Query.Nearest(self._vector, using=using)
        found = self._shard.search(q.SearchRequest(nearest, limit, filter=among, params=how))
        return {point.id: point.score for point in found}

    def _alike(
        self, words: q.Query, seen: list[str] | None, *among: q.Filter, limit: int = 0
    ) -> Found:
        """The best by words under each filter. In one batch, the words are counted only once."""
        how = None
        if seen is not None:
            # Without this, words in documents that the caller can't see would move its scores.
            how = q.SearchParams(idf=q.IdfParams(corpus=q.Filter(must=[_any_label(seen)])))
        requests = [
            q.QueryRequest(limit or self._depth, query=words, filter=one, params=how)
            for one in among
        ]
        found = self._shard.query_batch(q.QueryBatchRequest(requests))
        return {point.id: point.score for some in found for point in some}


def _seen(shard: q.EdgeShard, narrowing: Narrowing) -> list[str] | None:
    """The labels of the points that words are counted over. None for all, which takes no time."""
    if narrowing.audiences is not None or narrowing.with_drafts:
        return narrowing.audiences
    drafts = q.CountRequest(filter=q.Filter(must=[_any_label([DRAFT])]))
    return [PUBLISHED] if shard.count(drafts) else None


def of_wholes(labels: list[str]) -> list[str]:
    """Labels that only documents' own points have, so that counting those passes no passage."""
    return [f"{label}/whole" for label in labels]


def sparse_vector(weights: Sparse) -> q.SparseVector:
    return q.SparseVector(list(weights), list(weights.values()))


def _only(points: Collection[int], *also: q.Filter) -> q.Filter:
    return q.Filter(must=[q.HasIdCondition(set(points)), *also])


def _any_label(labels: list[str]) -> q.FieldCondition:
    return q.FieldCondition("labels", match=q.MatchAny(labels))


def _filter(narrowing: Narrowing) -> q.Filter:
    needed = narrowing.one_of_each
    if narrowing.audiences is not None:
        needed = [narrowing.audiences, *needed]
    barred: list[Any] = [] if narrowing.with_drafts else [_any_label([DRAFT])]
    if (at := narrowing.valid_at) is not None:
        barred.append(q.FieldCondition("from", range=q.RangeFloat(gt=at)))
        barred.append(q.FieldCondition("until", range=q.RangeFloat(lte=at)))
    return q.Filter(must=[_any_label(labels) for labels in needed] or None, must_not=barred or None)
