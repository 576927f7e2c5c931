"""Personal names in text: whole, which is a mention, or in part, which is a hint."""

import re
from collections.abc import Iterator, Sequence
from os.path import commonprefix
from typing import Self

from kartoteka_core.people.recognition import given_names
from kartoteka_core.people.recognition.inflection import forms, is_adjective
from kartoteka_core.text.analysis import fold

Span = tuple[int, int]

_LETTER = r"[^\W\d_⁰¹²³⁴-⁹]"  # A footnote's mark is no part of a name.
_LETTERS = rf"{_LETTER}(?:{_LETTER}++|[\u0300-\u036f\u00ad\u200b-\u200d])*+"
_POLISH_ENDING = r"['’](?:a|u|e|owi|i?em|ie|ego|emu|m)\b"
# O'Brien is one word and Mike'a is Mike, while the 's of Smith's stays outside.
_WORD = re.compile(
    rf"(?!(?<=\w['’])s\b)((?:[ODL]['’])?{_LETTERS})(?:{_POLISH_ENDING})?", re.IGNORECASE
)
_ONLY_A_NAME = re.compile(rf"(?:{_LETTERS}|[ .,'’‐-])+")
_TITLES = frozenset(str.split("pan pani mr mrs ms miss dr prof hab mgr inz lek mec ks jr sr phd"))
_SPACE = re.compile(r"[*_]{0,2}(?:[^\S\n]{1,8}|[^\S\n]{0,2}\n[\s>]{0,8})[*_]{0,2}|%20|[._+-]")
_HYPHEN = re.compile(r" ?[-‐‑–] ?")
_AFTER_INITIAL = re.compile(r"\.\s?")
_COMMA = re.compile(r"[,;] ?| ?\| ?")
_LIKE_A_SURNAME = re.compile(
    r"\w\w(?:(?:sk|ck|dzk)(?:[ia]|ie\w+|im)|(?:icz|czyk|ak|uk)(?:a|owi|i?em|u)?)$"
)
_DIACRITIC = re.compile(r"[ąćęłńóśźż\u0301\u0307\u0328]", re.IGNORECASE)
_POLISH = re.compile(
    r"cz|sz|rz|dz|[^\Wk]uj|[ao]j\b|\w[aeiy]l[ae]m\b|\w(?:ac|ego|ych)\b"
    r"|\b(?:[ouwz]|na|nie|sie|ze|za|od|po|przy|dla|jest|oraz|pani\w?|mam|znam|jak|ale|juz)\b"
)
_ENGLISH = re.compile(
    r"\b(?:the|and|with|is|was|are|of|from|for|has|had|her|she|in|at|you|will|said|about)\b"
)
_SURROUNDINGS = 120


class Words:
    def __init__(self, text: str, *, an_alias: bool = False) -> None:
        self._text, self._has_capitals = text, not text.islower()
        self._an_alias = an_alias
        self._found = list(_WORD.finditer(text))
        # Folded in one call, which is several times quicker than word by word.
        folded = fold("\n".join([word[1] for word in self._found]))
        self.keys = folded.replace("'", "").replace("’", "").split("\n") if self._found else []

    def key(self, position: int) -> str:
        return self.keys[position] if 0 <= position < len(self.keys) else ""

    def capitalised(self, position: int) -> bool:
        return bool(self.key(position)) and self._found[position][0][0].isupper()

    def joined(self, position: int, *gaps: re.Pattern[str]) -> bool:
        """Whether one of these gaps is all that lies between this word and the one before."""
        if not 0 < position < len(self.keys):
            return False
        start, end = self._found[position - 1].end(), self._found[position].start()
        return any(gap.fullmatch(self._text, start, end) for gap in gaps)

    def goes_on(self, position: int, step: int) -> bool:
        """Whether the word is half of a double name, as Nowak is in Nowak-Zielińska."""
        left, right = sorted((position, position + step))
        if not self.capitalised(position + step):
            return False
        return self._text[self._found[left].end() : self._found[right].start()] == "-"

    def everyday(self, first: int, after: int) -> bool:
        """Whether they can be ordinary words, in lower case from a writer who uses capitals."""
        keys = self.keys[first:after]
        if given_names.WORDS.isdisjoint(keys) or any(map(_LIKE_A_SURNAME.search, keys)):
            return False
        written = self._text[slice(*self.span(first, after))]
        return written.islower() and " " in written and self._has_capitals

    def a_foreign_name(self, given: int, surname: int) -> bool:
        """Whether "Anne Nowak" may be a woman called Anne, and not Anna Nowak in a Polish case."""
        key, written = self.keys[given], self._found[given][1]
        accusative = key in given_names.FEMININE_IN_E
        if self._an_alias or not (accusative or key in given_names.FEMININE_IN_IE):
            return False
        if _DIACRITIC.match(written[-1]) or self._found[surname][1][-1] in "ąĄ\u0328":
            return False
        start, end = self.span(min(given, surname), max(given, surname) + 1)
        around = f"{self._text[max(start - _SURROUNDINGS, 0) : start]} | "
        around += self._text[end : end + _SURROUNDINGS]
        with_diacritics, around = _DIACRITIC.search(around), fold(around)
        if _ENGLISH.search(around):
            return True
        # Whoever writes diacritics would have written Annę.
        return accusative if with_diacritics else not _POLISH.search(around)

    def span(self, first: int, after: int) -> Span:
        return self._found[first].start(), self._found[after - 1].end()


class _Part:
    """A given name or a surname, which may be a double one."""

    def __init__(self, written: str, *, woman: bool) -> None:
        self.plain = Words(written).keys
        self.forms = [forms(word, woman=woman) for word in self.plain]
        self.words = frozenset().union(*self.forms)
        # After an apostrophe, since the text may have either kind.
        self.stems = [commonprefix(list(f))["'" in written or "’" in written :] for f in self.forms]

    def end(self, words: Words, start: int) -> int | None:
        """The position after it, if it stands at `start`."""
        for position, known in enumerate(self.forms, start):
            if words.key(position) not in known:
                return None
            if position > start and not words.joined(position, _HYPHEN, _SPACE):
                return None
        return start + len(self.forms)

    def alone(self, words: Words) -> Iterator[int]:
        """Where any of its words stands. Short forms in lower case are mostly ordinary words."""
        for position, key in enumerate(words.keys):
            ours = key in self.words and len(key) > 1
            if ours and (words.capitalised(position) or len(key) > 4 or key in self.plain):
                yield position


def _name_words(name: str) -> list[str]:
    if not _ONLY_A_NAME.fullmatch(name):
        return []
    surname, comma, given = name.partition(",")
    ordered = f"{given} {surname}" if comma else name
    words = [word for word in _HYPHEN.sub("-", ordered).split() if _WORD.search(word)]
    return [word for word in words if fold(word).strip(".,") not in _TITLES] or words


class OneName:
    """An alias that is one name, or an initial and a name. It is never more than a hint."""

    def __init__(self, word: str) -> None:
        self._part = _Part(word, woman=False)
        self.words = self._part.words

    @classmethod
    def parse(cls, name: str) -> Self | None:
        longest = max(_name_words(name), key=len, default="")
        return cls(longest) if len(longest) > 1 else None

    def may_be_hinted(self, folded: str) -> bool:
        return any(stem in folded for stem in self._part.stems)

    def hinted(self, words: Words) -> bool:
        return next(self._part.alone(words), None) is not None


class FullName:
    def __init__(self, given: str, middle: Sequence[str], surname: str) -> None:
        first, last = fold(given), fold(surname)
        woman = first.endswith("a") and first not in given_names.MEN_IN_A
        woman = woman or first in given_names.FEMININE_IN_E | given_names.FEMININE_IN_IE
        if is_adjective(last):
            woman = last.endswith("a") or woman and first in given_names.COMMON
        self._given = _Part(given, woman=woman)
        self._surname = _Part(surname, woman=woman)
        self._middle = _Part(" ".join(middle), woman=False).words
        self._has_middle_name = any(word[0].isupper() for word in middle)
        twin = first in given_names.WITH_A_FEMININE_TWIN and not is_adjective(last)
        self._twin: frozenset[str] = frozenset()
        if woman and not is_adjective(last):  # Mario Rossi is not a call to Maria Rossi.
            self._twin = frozenset(form for form in self._given.forms[0] if form.endswith("io"))
        elif twin:
            genitives = (form for form in self._given.forms[0] if form.endswith("a"))
            self._twin = frozenset().union(*(forms(form, woman=True) for form in genitives))
        plain = "".join(self._given.plain), "".join(self._surname.plain)
        self._run_together = {"".join(plain), "".join(reversed(plain))}
        self.words = self._given.words | self._surname.words | self._run_together
        """Every mention or hint has one of them."""

    @classmethod
    def parse(cls, name: str) -> Self | None:
        words = _name_words(name)
        if len(words) < 2:
            return None
        first, last = fold(words[0]), fold(words[-1])
        surname_first = is_adjective(first) and not is_adjective(last)
        if first not in given_names.COMMON and (surname_first or last in given_names.COMMON):
            words = [*words[1:], words[0]]
        given, *middle, surname = words
        if any(max(map(len, Words(word).keys)) < 2 for word in (given, surname)):
            return None
        return cls(given, middle, surname)

    def may_be_in(self, folded: str) -> bool:
        return self._surname.stems[-1] in folded and self._given.stems[0] in folded

    def may_be_hinted(self, folded: str) -> bool:
        return any(stem in folded for stem in (*self._given.stems, *self._surname.stems))

    def spans(self, words: Words) -> Iterator[Span]:
        for start, key in enumerate(words.keys):
            if key not in self.words:
                continue
            if key in self._run_together:
                yield words.span(start, start + 1)
            end = self._given_first(words, start) or self._surname_first(words, start)
            if not end or words.goes_on(start, -1) or words.goes_on(end - 1, 1):
                continue
            if not words.everyday(start, end):
                yield words.span(start, end)

    def _given_first(self, words: Words, start: int) -> int | None:
        if not (position := self._given.end(words, start)):
            return None
        guessed = False
        for _ in range(5):
            initial = len(words.key(position - 1)) == 1
            if not words.joined(position, _SPACE, *[_AFTER_INITIAL] * initial):
                return None
            if end := self._surname.end(words, position):
                return end if self._agree(words, start, position, strictly=guessed) else None
            if not self._is_known_middle(words, position):
                if guessed or not self._may_be_middle(words, position):
                    return None
                guessed = True
            position += 1
        return None

    def _surname_first(self, words: Words, start: int) -> int | None:
        if not (position := self._surname.end(words, start)):
            return None
        end = self._given.end(words, position)
        if not end or not words.joined(position, _SPACE, _COMMA):
            return None
        while words.key(end) in self._middle and words.joined(end, _SPACE):
            end += 1
        # In "Piotr Kowalski, Jan Nowak" each half is someone else's.
        taken = words.key(start - 1) in given_names.COMMON_FORMS and words.joined(start, _SPACE)
        if taken or self._surname_follows(words, end - 1):
            return None
        listed = words.joined(position, _COMMA)
        before = words.capitalised(start - 1) and words.joined(start, _SPACE)
        if listed and before and words.capitalised(end) and words.joined(end, _SPACE):
            return None
        return end if self._agree(words, position, start, strictly=listed) else None

    def _is_known_middle(self, words: Words, position: int) -> bool:
        key = words.key(position)
        initial = len(key) == 1 and words.joined(position + 1, _AFTER_INITIAL)
        return key in self._middle or initial or any(key == name[0] for name in self._middle)

    def _may_be_middle(self, words: Words, position: int) -> bool:
        key = words.key(position)
        if self._has_middle_name or _LIKE_A_SURNAME.search(key):
            return False
        # A lone "I" or "A" is a conjunction in capitals.
        plausible = len(key) > 2 or (len(key) == 1 and key not in "iazwou")
        return key in given_names.COMMON_FORMS or (words.capitalised(position) and plausible)

    def _agree(self, words: Words, given: int, surname: int, *, strictly: bool) -> bool:
        """Whether the two words can be in one case, and so one person's."""
        plain_given = words.key(given) == self._given.plain[0]
        plain_surname = words.key(surname) == self._surname.plain[0]
        if plain_surname and not plain_given:
            return words.key(given) not in self._twin and not words.a_foreign_name(given, surname)
        return not strictly or plain_surname or not plain_given

    def _surname_follows(self, words: Words, position: int) -> bool:
        """Whether a different surname comes next. One that starts like ours may be a typo."""
        key = words.key(position + 1)
        different = _LIKE_A_SURNAME.search(key) and key[:3] != self._surname.plain[0][:3]
        return (
            bool(different)
            and words.capitalised(position + 1)
            and words.joined(position + 1, _SPACE)
        )

    def hinted(self, words: Words) -> bool:
        if any(not self._surname_follows(words, at) for at in self._given.alone(words)):
            return True
        return any(
            words.key(at - 1) not in given_names.COMMON_FORMS - self._given.forms[0]
            or not words.joined(at, _SPACE)
            for at in self._surname.alone(words)
        )
