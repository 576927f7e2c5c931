"""Orders candidates by a sum of named parts, which the console shows."""

from collections.abc import Sequence

import numpy as np

from kartoteka_core.ranking import Scores
from kartoteka_ingestion.index.base import Candidate

# The parts are in log odds, fitted together on half of the questions of benchmarks/quality.py.
MEANING = 8.4
WORDS = 0.74
DOCUMENT_MEANING = 6.4
DOCUMENT_WORDS = 0.38
RERANKER = 0.5

HALFWAY = 10
"""The sum at which a first hit is shown a score of 0.5."""

RERANKED = 20
REACH = 4.0
"""The reranker seldom lifts a passage that is this far behind the first, so it reads none."""


class Ranking:
    """`unrelated` is the cosine that the model gives texts with nothing in common."""

    def __init__(self, candidates: Sequence[Candidate], unrelated: float) -> None:
        self._points, *columns = zip(*sorted(candidates), strict=True)
        dense, lexical, whole_dense, whole_lexical = np.array(columns)
        self.nearness: Scores = (np.sort(dense)[::-1] - unrelated) / _reach(unrelated)
        """The cosines, best first, from 0 for an unrelated text to 1 for the query itself."""
        self._parts = {
            "meaning": MEANING * _nearness(dense, unrelated),
            "words": WORDS * _damped(lexical),
            "document": DOCUMENT_MEANING * _nearness(whole_dense, unrelated)
            + DOCUMENT_WORDS * _damped(whole_lexical),
        }
        self._sum()

    def best(self, count: int) -> list[int]:
        return [self._points[at] for at in np.argsort(-self._totals, kind="stable")[:count]]

    def contenders(self) -> list[int]:
        """The points that are worth reranking, best first. A clear first hit stands alone."""
        return self.best(min(RERANKED, np.sum(self._totals > self._totals.max() - REACH)))

    def rerank(self, points: Sequence[int], log_odds: Scores) -> None:
        """The best points only gain, so none of them falls below one that was not read."""
        part = self._parts["reranker"] = np.zeros(len(self._points))
        part[list(map(self._points.index, points))] = RERANKER * (log_odds - log_odds.min())
        self._sum()

    def score(self, point: int) -> float:
        """From 0 to 1."""
        return float(self._totals[self._points.index(point)] / self._scale)

    def parts(self, point: int) -> dict[str, float]:
        at = self._points.index(point)
        return {name: float(part[at] / self._scale) for name, part in self._parts.items()}

    def _sum(self) -> None:
        self._totals: Scores = np.add.reduce(list(self._parts.values()))
        self._scale = HALFWAY + self._totals.max()


def _reach(unrelated: float) -> float:
    return max(1 - unrelated, 1e-6)


def _nearness(cosines: Scores, unrelated: float) -> Scores:
    """On the model's own scale. Stretching them to 0..1 would make much of differences by noise."""
    nearness: Scores = (cosines - min(unrelated, cosines.min())) / _reach(unrelated)
    return nearness


def _damped(matches: Scores) -> Scores:
    """BM25 over the root of the best, so that one stray word counts for less than a close match."""
    damped: Scores = matches / (np.sqrt(matches.max()) or 1)
    return damped
