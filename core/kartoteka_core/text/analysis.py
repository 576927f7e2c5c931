"""The one analyser that turns documents, memories and queries into BM25 terms."""

import re
import unicodedata
from functools import lru_cache

from kartoteka_core.text.stemming import stem

# Raise it whenever `terms` changes its answer: terms stored by another version no longer match.
ANALYSER_VERSION = 1

_PREFIX_LENGTH = 5
# Anything longer is a hash or a blob, which only matches as a whole.
_LONGEST_WORD = 48

# Combining accents, and the invisible characters that editors leave inside words.
_MARKS = re.compile("[\u0300-\u036f\u00ad\u200b-\u200d\u2060\ufeff]")
# A footnote's mark after a word or a number, which is no part of it as it is of "m²".
_FOOTNOTE_MARK = re.compile(r"[⁰¹²³⁴-⁹](?:(?<=[0-9].)|(?<=[^\W\d⁰¹²³⁴-⁹]{3}.))")
# Unicode does not split these into a letter and an accent.
_STROKED = list(zip("łŁøØđĐ", "lLoOdD", strict=True))

_JOINER = r"[-\u2010_./:@+]"
# A word or a code, less the ending after an apostrophe ("Mike's", "Mike'a").
_TOKEN = re.compile(rf"([^\W_]+(?:{_JOINER}+[^\W_]+)*(?:\+\+|#)?)(?:['’][a-zA-Z]{{1,3}}\b)?")
_PART_BOUNDARY = re.compile(
    rf"{_JOINER}+|#"
    r"|(?<=[a-z])(?=[A-Z])|(?<=[A-Z0-9])(?=[A-Z][a-z]{2})"  # KubePod, HTTPServer
    r"|(?<=[A-Za-z]{2})(?=\d{2})"  # ERR4012, but not EC2
)
# Between digits a joiner carries meaning: 1.23 is not 12.3.
_DIGIT_JOINER = re.compile(rf"(?<=\d){_JOINER}+(?=\d)")
_LOOSE_JOINER = re.compile(rf"{_JOINER}+(?=[^\W_])")

# Left in on purpose: negations, and words that are also names ("IT", "pod", "Kim", "May").
_STOP_WORDS = frozenset(
    [
        "a",
        "about",
        "am",
        "an",
        "and",
        "are",
        "as",
        "at",
        "be",
        "been",
        "by",
        "can",
        "could",
        "did",
        "do",
        "does",
        "for",
        "from",
        "had",
        "has",
        "have",
        "he",
        "her",
        "his",
        "how",
        "i",
        "if",
        "in",
        "is",
        "its",
        "me",
        "my",
        "of",
        "on",
        "or",
        "our",
        "she",
        "should",
        "that",
        "the",
        "their",
        "them",
        "there",
        "these",
        "they",
        "this",
        "those",
        "to",
        "was",
        "we",
        "were",
        "what",
        "when",
        "where",
        "which",
        "who",
        "whom",
        "why",
        "with",
        "would",
        "you",
        "your",
        "aby",
        "albo",
        "ale",
        "byc",
        "byl",
        "byla",
        "bylo",
        "byly",
        "co",
        "czego",
        "czy",
        "czym",
        "dla",
        "dlaczego",
        "gdzie",
        "ich",
        "ile",
        "ja",
        "jak",
        "jaka",
        "jaki",
        "jakich",
        "jakie",
        "jakiego",
        "jakiej",
        "jakim",
        "jakimi",
        "jego",
        "jej",
        "jest",
        "kiedy",
        "kogo",
        "komu",
        "kto",
        "ktora",
        "ktore",
        "ktorego",
        "ktorej",
        "ktory",
        "ktorych",
        "ktorym",
        "ktorzy",
        "lub",
        "mi",
        "mnie",
        "moge",
        "moich",
        "moim",
        "moj",
        "moja",
        "moje",
        "mojego",
        "mojej",
        "na",
        "o",
        "od",
        "oraz",
        "po",
        "przez",
        "przy",
        "sa",
        "sie",
        "ta",
        "te",
        "tego",
        "tej",
        "tych",
        "tym",
        "w",
        "z",
        "za",
        "ze",
        "zeby",
    ]
)


def terms(text: str) -> list[str]:
    """The BM25 terms of a text, repeats included. Text made only of stop words has none."""
    found: list[str] = []
    for token in _TOKEN.findall(_without_diacritics(_FOOTNOTE_MARK.sub(r" \g<0>", text))):
        if token.isalpha() and (token.islower() or token.istitle()):
            found += _word_terms(token.lower())
        else:
            found += _code_terms(token)
    return found


def fold(text: str) -> str:
    """The text in lower case and without diacritics. Its length may change."""
    return _without_diacritics(text).lower()


def clear_cache() -> None:
    """Forget the words seen so far. Erasure calls this, since names are among them."""
    _stem_and_prefix.cache_clear()


def _without_diacritics(text: str) -> str:
    if text.isascii():
        return text
    text = _MARKS.sub("", unicodedata.normalize("NFKD", text))
    for stroked, plain in _STROKED:
        text = text.replace(stroked, plain)
    return text


def _code_terms(token: str) -> list[str]:
    """A code's parts, then the whole, spelled alike for ERR_4012, err-4012 and ERR4012."""
    parts = [part.lower() for part in _PART_BOUNDARY.split(token) if part]
    found = [term for part in parts for term in _word_terms(part)]
    whole = "-".join(_LOOSE_JOINER.sub("", run) for run in _DIGIT_JOINER.split(token.lower()))
    if parts != [whole]:
        found += _word_terms(whole)
    return found


def _word_terms(word: str) -> tuple[str, ...]:
    if word in _STOP_WORDS:
        return ()
    if word.isalpha() and len(word) <= _LONGEST_WORD:
        return _stem_and_prefix(word)
    # Two terms, as a word has, so that a number weighs as much as a word.
    return word, f"{word}*"


@lru_cache(maxsize=50_000)
def _stem_and_prefix(word: str) -> tuple[str, str]:
    # The first letters join what the stemmer leaves apart ("płatność", "płatny"), and set apart
    # short words that it confuses ("part", "park").
    return stem(word), f"{word[:_PREFIX_LENGTH]}*"
