"""E-mail addresses, phone numbers and identifiers, as people write them."""

import re
from dataclasses import dataclass
from functools import cached_property

from kartoteka_core.people.recognition.names import Span
from kartoteka_core.text.analysis import fold

ADDRESS = re.compile(r"""[^\s<>()",;:@]+@[\w-]+(?:\.[\w-]+)+""")
_PHONE = re.compile(
    r"(?:(?:tel|kom|phone|mob)[a-z]{0,4}[.: ]{0,3})?(\(?\+?[0-9][0-9 ()./–-]{5,}[0-9])(?: \(\D+\))?",
    re.IGNORECASE,
)
_HOME_REGION = "PL"
_FEWEST_DIGITS = 9


def _spelled(sign: str, words: str) -> str:
    return rf"(?:{sign}| ?[\[({{] ?(?:{sign}|{words}) ?[\])}}] ?| (?:{sign}|{words}) )"


_AT = _spelled(r"\\?@|%40", "at|ma[lł]pa")
_DOT = _spelled(r"\\?\.", "dot|kropka")
_BETWEEN_DIGITS = r"[\s().\-‐‑–/]{0,3}"


@dataclass(frozen=True)
class Written:
    pattern: re.Pattern[str]
    phrase: str
    """Each of its words and numbers is in every match."""

    @cached_property
    def _clue(self) -> str:
        if self.phrase.isdigit():
            return self.phrase[-1]
        return max(re.findall(r"[^\W_]+", fold(self.phrase)), key=len, default="")

    def may_be_in(self, folded: str) -> bool:
        return self._clue in folded

    def spans(self, text: str) -> list[Span]:
        # A pattern's `other` group takes what looks like a match and is someone else's.
        return [m.span() for m in self.pattern.finditer(text) if m.lastgroup != "other"]


def addresses(name: str) -> list[Written]:
    found = []
    for address in ADDRESS.findall(name):
        local, domain = (_DOT.join(map(re.escape, p.split("."))) for p in address.split("@"))
        pattern = rf"(?<![^\W_])(?<!\w[._+-]){local}(?:\+[\w.-]{{1,64}})?{_AT}{domain}"
        pattern += r"(?![^\W_]|-[\w-]{1,63}\.[a-z]|\.(?-i:[a-z]{2,3})\b)"
        found.append(Written(re.compile(pattern, re.IGNORECASE), address))
    return found


def prefixed(address: str) -> Written:
    """`chat-jan@example.com` may be a label made of the address, or someone else's address."""
    pattern = rf"(?<=\w[-_]){re.escape(address)}(?![^\W_])"
    return Written(re.compile(pattern, re.IGNORECASE), address)


def phone(name: str) -> Written | None:
    written = _PHONE.fullmatch(name)
    if not written:
        return None
    import phonenumbers  # slow to import, and most people are known by no number

    digits = re.sub(r"\D", "", written[1])
    try:
        number = phonenumbers.parse(written[1], _HOME_REGION)
    except phonenumbers.NumberParseException:
        return None
    international = "+" in name or digits.startswith("00")
    if phonenumbers.is_possible_number(number) and international:
        country, digits = str(number.country_code), phonenumbers.national_significant_number(number)
    elif len(digits) < _FEWEST_DIGITS:
        return None
    elif phonenumbers.is_valid_number(number):
        country, digits = str(number.country_code), phonenumbers.national_significant_number(number)
    else:  # a foreign number without its country, or an identifier such as a PESEL
        country, digits = r"[0-9]{1,3}", digits.lstrip("0") or digits
    gap = _BETWEEN_DIGITS
    national = rf"(?:\(?0{gap})?\(?{gap.join(digits)}(?![0-9])"
    prefix = rf"\(?(?:\+ ?|00 ?){country}" if "[" in country else rf"\(?(?:\+ ?|00 ?)?{country}"
    pattern = (
        rf"(?=[0-9(+])(?<![0-9])(?:(?:{prefix}{gap})?{national}"
        rf"|(?P<other>\+[0-9]{{1,3}}{gap}{national}))"
    )
    return Written(re.compile(pattern), digits)


def is_distinctive(name: str) -> bool:
    """Whether an identifier is unlikely to be in a text by chance: `cust-88412`, not `anna`."""
    if len(name) < 6 or not any(map(str.isalpha, name)):
        return False
    joined = re.search(r"[^\W_][_.:|/#@][^\W_]|^@", name) or ("-" in name and name.islower())
    return any(map(str.isdigit, name)) or bool(joined)


def identifier(name: str) -> Written:
    pattern = rf"(?<![^\W_]){re.escape(name)}(?![^\W_]|[-_.][0-9])"
    return Written(re.compile(pattern, re.IGNORECASE), name)
