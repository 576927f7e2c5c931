"""Finds one person in text, by the names, addresses and numbers that they are known under."""

import re
from collections.abc import Sequence
from functools import cached_property

from kartoteka_core.people.recognition import contacts
from kartoteka_core.people.recognition.names import FullName, OneName, Span, Words
from kartoteka_core.people.recognition.sieve import Sieve
from kartoteka_core.people.stores import REDACTED
from kartoteka_core.text.analysis import fold


class Recogniser:
    """A `Person`, built from their identifiers and aliases."""

    def __init__(self, names: Sequence[str]) -> None:
        self.full_names: list[str] = []
        self._full: list[FullName] = []
        self._names: list[FullName | OneName] = []
        self._contacts: list[contacts.Written] = []
        self._identifiers: dict[str, contacts.Written] = {}
        self._doubtful: list[contacts.Written] = []
        for name in dict.fromkeys(" ".join(name.split()) for name in names):
            self._learn(name)
        # The `re` module keeps what it compiles, and this person is about to be forgotten.
        re.purge()
        self._certain = [*self._contacts, *self._identifiers.values()]
        self.searchable = bool(self._full or self._certain)
        """Whether anything is known that would make a mention, as opposed to a hint."""

    def _learn(self, name: str) -> None:
        if addresses := contacts.addresses(name):
            self._contacts += addresses
            self._doubtful += map(contacts.prefixed, contacts.ADDRESS.findall(name))
            name = contacts.ADDRESS.sub("", name).strip(' <>()"')  # Jan Kowalski <jan@example.com>
        if phone := contacts.phone(name):
            self._contacts.append(phone)
        elif full := FullName.parse(name):
            self.full_names.append(name)
            self._full.append(full)
            self._names.append(full)
        elif contacts.is_distinctive(name):
            self._identifiers[name.casefold()] = contacts.identifier(name)
        elif single := OneName.parse(name):
            self._names.append(single)
        elif any(map(str.isalnum, name)):
            self._doubtful.append(contacts.identifier(name))

    @cached_property
    def _sieve(self) -> Sieve:
        return Sieve(
            (word for name in self._names for word in name.words),
            (written.phrase for written in (*self._certain, *self._doubtful)),
        )

    def sift(self, texts: Sequence[str]) -> list[int]:
        return self._sieve.sift(texts)

    def named_in(self, text: str) -> bool:
        return bool(self._spans(text))

    def hinted_in(self, text: str) -> bool:
        """Whether something that may be the person would be left after `redact`."""
        folded = fold(text)
        names = [name for name in self._names if name.may_be_hinted(folded)]
        doubtful = [written for written in self._doubtful if written.may_be_in(folded)]
        if not names and not doubtful:
            return False
        rest = " | ".join(self.redact(text).split(REDACTED))
        words = Words(rest)
        return any(n.hinted(words) for n in names) or any(w.spans(rest) for w in doubtful)

    def redact(self, text: str) -> str:
        pieces, done = [], 0
        for start, end in sorted(self._spans(text)):
            if start >= done:
                pieces += [text[done:start], REDACTED]
            done = max(done, end)
        return "".join([*pieces, text[done:]])

    def shares(self, alias: str) -> bool:
        """Whether someone with this alias could be taken for the person in some text."""
        return bool(self._spans(alias, an_alias=True))

    def is_called(self, alias: str) -> bool:
        """Stricter than `named_in`: `cust-1` is not called `cust-1-b`, though that holds it."""
        if alias.casefold() in self._identifiers or self._name_spans(alias, fold(alias)):
            return True
        return any(written.spans(alias) for written in self._contacts)

    def _spans(self, text: str, *, an_alias: bool = False) -> list[Span]:
        folded = fold(text)
        spans = self._name_spans(text, folded, an_alias=an_alias)
        for written in self._certain:
            if written.may_be_in(folded):
                spans += written.spans(text)
        return spans

    def _name_spans(self, text: str, folded: str, *, an_alias: bool = False) -> list[Span]:
        names = [name for name in self._full if name.may_be_in(folded)]
        if not names:
            return []
        words = Words(text, an_alias=an_alias)
        return [span for name in names for span in name.spans(words)]
