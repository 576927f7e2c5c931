"""Other people whom an export may name, for the officer to weigh before it is released."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel

from kartoteka_core.people.recognition import Recogniser
from kartoteka_core.people.recognition.contacts import ADDRESS
from kartoteka_core.text.analysis import fold
from kartoteka_service.privacy.people import Known

_CAPITALISED = r"[A-ZĄĆĘŁŃÓŚŹŻÀ-Þ][a-ząćęłńóśźżß-ÿ]+"
NAME = re.compile(rf"\b{_CAPITALISED}(?:[ -]{_CAPITALISED}){{1,3}}\b")
PHONE = re.compile(
    r"(?=[\d(+])(?<![\w/-])(?:\+\d{1,3}[ -]?)?\(?\d{2,3}\)?(?:[ -]?\d{2,4}){2,3}(?![\w/-])"
)
WORD, WORD_START = re.compile(r"[^\W_]+"), re.compile(r"\b\w{3}")
_NOT_DIGITS = bytes(range(256)).translate(None, b"0123456789")


class ThirdParty(BaseModel):
    record: str
    """The id of the person's own record."""
    found: list[str]
    """What looks like a name, address or phone number, as written. Some will be firms or places."""
    names_a_subject: bool


def third_parties(
    records: dict[str, Any], own: Known, everyone: Sequence[Known]
) -> list[ThirdParty]:
    person = Recogniser(own.names)
    pieces: defaultdict[str, list[str]] = defaultdict(list)
    _gather(records, None, pieces)
    texts = {record: "\n".join(own) for record, own in pieces.items()}
    for record in map(list(texts).__getitem__, person.sift(list(texts.values()))):
        texts[record] = "\n".join(map(person.redact, pieces[record]))
    whole = "\n".join(texts.values())
    vocabulary = fold(" ".join(set(whole.split())))
    starts, words = set(WORD_START.findall(vocabulary)), set(WORD.findall(vocabulary))
    digits = whole.encode(errors="ignore").translate(None, _NOT_DIGITS).decode()

    def may_be_there(name: str) -> bool:
        # Addresses and identifiers often share their beginnings, but they don't inflect.
        if not any(map(str.isalpha, name)):
            return re.sub(r"\D", "", name)[-7:] in digits
        if "@" in name or any(map(str.isdigit, name)):
            return words.issuperset(WORD.findall(fold(name)))
        # A short word may change within its first letters: Ewa, Ewy; Orzeł, Orła.
        own = WORD_START.findall(fold(name))
        return not starts.isdisjoint(own[-1:] if len(name.split()[-1]) > 5 else own)

    # Each name costs a search of every record, so most subjects must be ruled out first.
    others = Recogniser(
        [
            name
            for known in everyone
            if known.subject.id != own.subject.id
            for name in known.names
            if may_be_there(name)
        ]
    )
    listed = []
    for record, text in texts.items():
        phones = [number for number in PHONE.findall(text) if sum(map(str.isdigit, number)) >= 9]
        found = [*NAME.findall(text), *(ADDRESS.findall(text) if "@" in text else []), *phones]
        if (known := others.named_in(text)) or found:
            listed.append(
                ThirdParty(record=record, found=list(dict.fromkeys(found)), names_a_subject=known)
            )
    return listed


def _gather(value: Any, record: str | None, pieces: defaultdict[str, list[str]]) -> None:
    """Put every string under the id of the outermost record that holds it."""
    if isinstance(value, dict):
        record, value = record or value.get("id"), list(value.values())
    if isinstance(value, list):
        for inner in filter(None, value):
            if not isinstance(inner, str):
                _gather(inner, record, pieces)
            elif record:
                pieces[record].append(inner)
