"""What an index must do, whichever engine is behind it."""

import hashlib
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple, Protocol

import numpy as np

from kartoteka_core.encoder import Vectors
from kartoteka_core.ranking import bm25_weights
from kartoteka_core.text.analysis import ANALYSER_VERSION, terms

FORMAT = f"3.{ANALYSER_VERSION}"
"""An index of another format is rebuilt. Raise the first number when points change."""

SLOTS = 2**20
"""A point's id is its document's revision times this, plus its passage's position plus one.
Slot 0 is the whole document. So a point of anything but the current state matches no row."""

# Fixed, since a point's weights can't follow a corpus's average without being rewritten.
TERMS_IN_PASSAGE = 150
TERMS_IN_DOCUMENT = 300
PASSAGE_K1 = 0.4
"""Low, since in a passage it matters more that each word is there than how often."""
PAIR_WEIGHT = 0.3
"""What two words count for, on top of their own terms, when they stand side by side."""
PAIR_BUCKETS = 2**18
"""Most pairs occur once, and the index keeps a list for each key, so they share keys."""

PASSAGE = ("dense", "bm25")
DOCUMENT = ("document_dense", "document_bm25")
"""The names of a point's two vectors."""
LINKS = 32
"""Of a point in the graph. With half as many, a search must walk twice as widely."""
BUILDING_BREADTH = 200
SEARCH_BREADTH = 192

Sparse = dict[int, float]


class IndexClosed(Exception):
    """It was swapped for another, or closed to make room."""


@dataclass(frozen=True)
class Entry:
    """A document on its way in. Its texts become hashed terms, and are not kept."""

    revision: int
    labels: list[str]
    valid_from: int | None
    valid_until: int | None
    about: str
    """Words that name the whole document."""
    texts: list[str]
    vectors: Vectors


class Weighted(NamedTuple):
    id: int
    dense: list[float]
    sparse: Sparse


@dataclass(frozen=True)
class Narrowing:
    audiences: list[str] | None
    """Labels of which a point needs one. Other points have no part in any score."""
    one_of_each: list[list[str]]
    with_drafts: bool
    """Without, drafts have no part in any score either, and bear none of the `audiences`."""
    valid_at: int | None


class Candidate(NamedTuple):
    point: int
    dense: float
    lexical: float
    document_dense: float
    document_lexical: float


class Index(Protocol):
    space: str
    position: int
    """The revision up to which it has followed SQL."""
    churn: int
    """Points written and dropped since it was built."""

    def apply(self, added: Sequence[Entry], dropped: Sequence[int] = ()) -> None:
        """In one step, as a search sees it. Applying it again changes nothing."""

    def candidates(
        self, vector: Vectors, query_terms: Sequence[str], narrowing: Narrowing, depth: int
    ) -> list[Candidate]:
        """The best `depth` passages by each signal, each with its score on all signals."""

    def count(self) -> int: ...

    def ids(self) -> Iterator[int]: ...

    def flush(self) -> None:
        """Make `position` and all before it outlast a crash."""


def label(kind: str, value: str) -> str:
    return hashlib.blake2b(f"{kind}:{value}".encode(), digest_size=8).hexdigest()


DRAFT, PUBLISHED = label("status", "draft"), label("status", "published")


def search_breadth(points: int, depth: int) -> int:
    """How widely to walk the graph. What finds 99% of the best among 5,000 finds 95% of 100,000."""
    return max(SEARCH_BREADTH, round(1.5 * points**0.5), 2 * depth)


def points_of(revision: int, passages: int) -> range:
    return range(revision * SLOTS, revision * SLOTS + passages + 1)


def weighted(entry: Entry) -> Iterator[Weighted]:
    """The document's own point, then those of its passages."""
    found = [terms(text) for text in entry.texts]
    whole = [term for some in (terms(entry.about), *found) for term in some]
    # A document's opening says what it is about, so it counts as much as all of it.
    centre = _unit(_unit(entry.vectors.mean(axis=0)) + entry.vectors[0])
    own, *ids = points_of(entry.revision, len(found))
    yield Weighted(own, centre.tolist(), _sparse(bm25_weights(whole, TERMS_IN_DOCUMENT)))
    for point, vector, some in zip(ids, entry.vectors, found, strict=True):
        words = _sparse(bm25_weights(some, TERMS_IN_PASSAGE, PASSAGE_K1))
        pairs = bm25_weights(_pairs(some), TERMS_IN_PASSAGE / 2, PASSAGE_K1)
        near = {_bucket(pair): PAIR_WEIGHT * weight for pair, weight in pairs.items()}
        yield Weighted(point, vector.tolist(), near | words)


def payload_of(entry: Entry) -> dict[str, Any]:
    dates = {"from": entry.valid_from, "until": entry.valid_until}
    return {"labels": entry.labels} | {name: at for name, at in dates.items() if at is not None}


def candidates_of(*scores: dict[int, float]) -> list[Candidate]:
    """From the scores by meaning and by words of some passages, and then of their documents."""
    near, alike, whole_near, whole_alike = scores
    return [
        Candidate(
            point,
            cosine,
            alike.get(point, 0),
            whole_near.get(point - point % SLOTS, cosine),
            whole_alike.get(point - point % SLOTS, 0),
        )
        for point, cosine in near.items()
    ]


def sparse_query(query_terms: Sequence[str]) -> Sparse:
    near = dict.fromkeys(map(_bucket, _pairs(query_terms)), 1.0)
    return near | _sparse(dict.fromkeys(query_terms, 1.0))


def _pairs(found: Sequence[str]) -> list[str]:
    """Neighbouring words in either order: "refund limit" is also "the limit of a refund"."""
    starts = [term for term in found if term[-1] == "*"]
    return [one + other if one < other else other + one for one, other in pairwise(starts)]


def _bucket(pair: str) -> int:
    return zlib.crc32(pair.encode()) % PAIR_BUCKETS


def _unit(vector: Vectors) -> Vectors:
    return vector / (np.linalg.norm(vector) or np.float32(1))


def _sparse(weights: dict[str, float]) -> Sparse:
    return {zlib.crc32(term.encode()): weight for term, weight in weights.items()}
