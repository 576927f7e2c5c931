"""Sets aside, thousands at a time, the texts that can't speak of a person.

It may let any text through, but must never hold back one that the full search would find.
"""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from os.path import commonprefix

import numpy as np
import numpy.typing as npt

from kartoteka_core.text.analysis import fold

_UNSEEN, _IRREGULAR, _SPACE = 0, 1, ord(" ")
_DIGITS = b"0123456789"
_WITHOUT_DIGITS = bytes.maketrans(_DIGITS, b" " * len(_DIGITS))
_CODES = np.zeros(0x110000, np.uint8)


def _code(sign: str) -> int:
    """One byte for a character, the same in any letter case and with any diacritic."""
    is_letter = sign.isalnum() and not sign.isdecimal()
    plain = fold(fold(sign).upper())
    if not plain or (is_letter and len(plain) > 1):
        return _IRREGULAR  # a combining accent or a ligature: its text is let through
    if not sign.isalnum() or not plain.isalnum() or (sign.isdecimal() and not sign.isascii()):
        return _SPACE
    return ord(plain) if plain.isascii() else 128 + ord(plain) % 128


def _coded(text: str) -> npt.NDArray[np.uint8]:
    signs = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<u4")
    codes = _CODES.take(signs)
    if codes.all():
        return codes
    for sign in np.unique(signs[codes == _UNSEEN]).tolist():
        _CODES[sign] = _code(chr(sign))
    return _CODES.take(signs)


def _letters(codes: npt.NDArray[np.uint8]) -> bytes:
    return codes.tobytes().translate(_WITHOUT_DIGITS)


class _Line:
    """Texts end to end, and where each starts."""

    def __init__(self, content: bytes, starts: npt.NDArray[np.int64]) -> None:
        self._content, self._starts = content, starts.tolist()

    def having(self, *choices: bytes) -> set[int]:
        """The texts with any of these, which is quick if they begin alike."""
        content, starts, prefix = self._content, self._starts, commonprefix(choices) or b""
        found, at = set(), content.find(prefix)
        while at >= 0:
            if content.startswith(choices, at):
                following = bisect_right(starts, at)
                found.add(following - 1)
                at = content.find(prefix, starts[following])
            else:
                at = content.find(prefix, at + 1)
        return found


class Sieve:
    """Lets through a text with one of the `words`, or with every word and number of a phrase."""

    def __init__(self, words: Iterable[str], phrases: Iterable[str]) -> None:
        alike: defaultdict[bytes, set[bytes]] = defaultdict(set)
        for word in words:
            apart = [f"{word[0]}'{word[1:]}"] if word.startswith(("o", "d", "l")) else []
            for written in (word, *apart):
                spaced = _letters(_coded(f" {written} "))
                alike[spaced[:3]].add(spaced)
        self._words = list(alike.values())
        self._phrases = [
            (re.findall(rb"[0-9]+", codes.tobytes()), _letters(codes).split())
            for codes in map(_coded, set(phrases))
        ]

    def sift(self, texts: Sequence[str]) -> list[int]:
        """The positions of those that get through."""
        if not texts or not (self._words or self._phrases):
            return []
        codes = _coded(f" {'  '.join(texts)} ")
        starts = np.cumsum([0, *(len(text) + 2 for text in texts)])
        letters = _Line(_letters(codes), starts)
        # Whatever stands between them, since people write a phone number in any groups.
        places = np.flatnonzero(codes - np.uint8(_DIGITS[0]) < len(_DIGITS))
        digits = _Line(codes[places].tobytes(), places.searchsorted(starts))

        found = _Line(codes.tobytes(), starts).having(bytes([_IRREGULAR]))
        for choices in self._words:
            found |= letters.having(*choices)
        for numbers, words in self._phrases:
            pieces = [(digits, number) for number in numbers]
            pieces += [(letters, b" %b " % word) for word in words]
            left = set(range(len(texts)))
            for line, piece in sorted(pieces, key=lambda one: -len(one[1])):
                left = left and left & line.having(piece)
            found |= left
        return sorted(found)
