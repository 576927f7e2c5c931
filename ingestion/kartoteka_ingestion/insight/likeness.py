"""Finds texts that nearly repeat each other, without comparing every pair.

A text is its set of three-word phrases, with digits left out. A phrase counts for less the more
texts have it, so that a shared template makes no duplicates.
"""

import re
import string
import zlib
from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

THRESHOLD = 0.6
FEWEST_PHRASES = 5
FEW_TEXTS = 3
"""A phrase has its full weight in up to this many texts."""
SAMPLE, HOLDERS, RIVALS = 24, 8, 3
"""Of a text's sampled phrases, the first holders vote, and the leading rivals are compared."""
DOUBT = 8
"""By how many phrases a sample may understate what two texts share: over three deviations."""

Phrases = NDArray[np.uint32]
Indexes = NDArray[np.int64]

_NO_WORD = (string.punctuation + string.digits).encode()
_TO_SPACES = bytes.maketrans(_NO_WORD, b" " * len(_NO_WORD))
_TITLE_WORD = re.compile(r"[A-Z]{2,}(?![a-z])|[^\W\d_][^\W\d_A-Z]+")
_EDITIONS = {"old", "new", "copy", "final", "stara", "stary", "nowa", "nowy", "kopia", "wersja"}
_POSITION = 2**31 - 1
_MIX = np.uint64(0x9E3779B97F4A7C15)


def phrases_of(text: str) -> Phrases:
    words = text.lower().replace("\xa0", " ").encode().translate(_TO_SPACES).split()
    codes = np.fromiter(map(zlib.crc32, words), np.uint64, len(words))
    mixed = ((codes[:-2] * _MIX + codes[1:-1]) * _MIX + codes[2:]) * _MIX
    phrases = (mixed >> 32).astype(np.uint32)
    phrases.sort()
    return np.concatenate([phrases[:1], phrases[1:][phrases[1:] != phrases[:-1]]])


def are_siblings(title: str, other: str) -> bool:
    """Whether the titles share words, and each has one of its own. `Refunds (old)` has none."""
    ours, theirs = (
        {word.lower()[:6] for word in _TITLE_WORD.findall(one)} - _EDITIONS
        for one in (title, other)
    )
    return bool(ours & theirs and ours - theirs and theirs - ours)


def similar_pairs(texts: Sequence[Phrases]) -> Iterator[tuple[int, int, float]]:
    """Each text with the earlier one that is most like it, so that n copies make n - 1 pairs."""
    if not any(map(len, texts)):
        return
    holdings = _Holdings(texts)
    for at, own in groupby(holdings.candidates(), key=lambda pair: pair[0]):
        score, best = max((round(holdings.similarity(at, rival), 3), -rival) for _, rival in own)
        if score >= THRESHOLD:
            yield -best, at, score


class _Holdings:
    """All texts' phrases, end to end. A phrase is named by its position there."""

    def __init__(self, texts: Sequence[Phrases]) -> None:
        sizes = list(map(len, texts))
        self._starts = np.cumsum([0, *sizes])
        owner = np.arange(len(texts), dtype=np.int32).repeat(sizes)
        order, is_first = _sorted(texts)
        # The holders of equal phrases make a run, in which the texts are in order.
        self._holders = owner[order]
        self._runs = np.append(np.flatnonzero(is_first), len(order))
        run = np.empty(len(order), np.int32)
        run[order] = is_first.cumsum(dtype=np.int32) - 1
        weights = np.minimum(1, FEW_TEXTS / np.diff(self._runs)).astype(np.float32)
        self._run, self._weights = run, weights[run]
        self._keys = owner.astype(np.int64) << 32 | run
        self._is_repeat = self._holders[self._runs[:-1]][run] < owner
        self._totals = self._sums(self._weights)

    def candidates(self) -> Iterator[tuple[int, int]]:
        """Texts, in order, with the earlier ones that a sample shows to be worth comparing."""
        repeated = self._weights * self._is_repeat
        most, totals = self._sums(repeated), self._totals
        enough = self._sums(self._is_repeat) >= FEWEST_PHRASES
        asking = np.flatnonzero(enough & (2 * most >= THRESHOLD * (totals + most)))
        # Phrases are in the order of their hashes, so even steps make a random sample, by weight.
        reached, starts = repeated.cumsum(dtype=np.float64), self._starts[asking, None]
        steps = most[asking, None] * (np.arange(SAMPLE) + 0.5) / SAMPLE
        samples = reached.searchsorted(reached[starts] - repeated[starts] + steps)
        rows, rivals = self._leading_rivals(asking, samples)
        texts, sampled = asking[rows], self._have(rivals[:, None], samples[rows]).sum(axis=1)
        shared = most[texts] * (sampled + DOUBT) / SAMPLE
        near = 2 * shared >= THRESHOLD * (totals[texts] + totals[rivals])
        return zip(texts[near].tolist(), rivals[near].tolist(), strict=True)

    def similarity(self, one: int, other: int) -> float:
        ours = np.arange(self._starts[one], self._starts[one + 1])
        shared = self._weights[ours[self._have(np.array(other), ours)]].sum()
        return float(2 * shared / (self._totals[one] + self._totals[other]))

    def _sums(self, values: NDArray[np.float32 | np.bool_]) -> NDArray[np.float64]:
        """For each text."""
        sums, filled = np.zeros(len(self._starts) - 1), np.flatnonzero(np.diff(self._starts))
        sums[filled] = np.add.reduceat(values, self._starts[filled], dtype=np.float32)
        return sums

    def _leading_rivals(self, asking: Indexes, samples: Indexes) -> tuple[Indexes, Indexes]:
        """Rows of `asking`, each with an earlier text that holds much of its sample."""
        run, count = self._run[samples, None], len(self._starts)
        places = self._runs[run] + np.arange(HOLDERS)
        voters = self._holders.take(places, mode="clip")
        voting = (places < self._runs[run + 1]) & (voters < asking[:, None, None])
        ballots = np.arange(len(asking))[:, None, None] * count + voters
        pairs, whose = np.unique(ballots[voting], return_inverse=True)
        votes = np.bincount(
            whose, np.broadcast_to(self._weights[samples, None], voting.shape)[voting]
        )
        rows, rivals = np.divmod(pairs, count)
        order = np.lexsort((-votes, rows))
        leading = order[np.arange(len(rows)) - rows.searchsorted(rows) < RIVALS]
        return rows[leading], rivals[leading]

    def _have(self, texts: Indexes, phrases: Indexes) -> NDArray[np.bool_]:
        wanted = texts << 32 | self._run[phrases]
        found: NDArray[np.bool_] = (
            self._keys.take(self._keys.searchsorted(wanted), mode="clip") == wanted
        )
        return found


def _sorted(texts: Sequence[Phrases]) -> tuple[Indexes, NDArray[np.bool_]]:
    """The phrases' positions with equal ones side by side, and which of them starts a run."""
    phrases = np.concatenate(texts, dtype=np.int64)
    # With the position in its low bits, a plain sort does for the far slower `argsort`.
    phrases <<= 31
    phrases |= np.arange(len(phrases), dtype=np.int32)
    phrases.sort()
    is_first = np.append(True, phrases[1:] ^ phrases[:-1] > _POSITION)
    phrases &= _POSITION
    return phrases, is_first
