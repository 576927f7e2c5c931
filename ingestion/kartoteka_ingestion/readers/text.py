"""Plain text, with its headings and numbered steps where they are plain to see."""

import re
from collections.abc import Iterator

from kartoteka_ingestion.outline import (
    Block,
    Heading,
    ListItem,
    Outline,
    Paragraph,
    without_empty_sections,
)
from kartoteka_ingestion.readers.decoding import decode

LONGEST_HEADING = 80
WIDEST_WRAP = 120
"""A longer line was not wrapped by hand, so it ends its paragraph."""

_RULE = re.compile(r"([=\-~*_])\1{2,}+")
_HASHES = re.compile(r"(#{1,6}) ++(\S.*)")
_DIVISION = re.compile(
    r"(?:(?P<major>rozdział|dział|część|załącznik(?: nr)?|chapter|part|appendix)"
    r"|§|art\.|artykuł|article|section) ?(?:\d++[a-z]?|(?-i:[IVX]++))\b",
    re.IGNORECASE,
)
_NUMBERED_TITLE = re.compile(r"(\d{1,2}(?:\.\d{1,2})++)\.? ++(?=\w)")
_ITEM = re.compile(
    r"(?:(?P<bullet>[-*+•●▪◦–])|(?:\d{1,3}\.)++\d{0,3}+|\(?\d{1,3}\)|\(?[a-z]\))\s++(?=\S)"
)


def read(data: bytes) -> Outline:
    lines = decode(data).replace("\f", " ").split("\n")
    return Outline(without_empty_sections(list(_blocks(lines))))


def _blocks(raw: list[str]) -> Iterator[Block]:
    lines = ["", *(line.strip() for line in raw), "", ""]
    indents: list[int] = []
    is_first = True
    number = 1
    while number <= len(raw):
        line = lines[number]
        if not line or _RULE.fullmatch(line):
            number += 1
            continue
        last = number
        if heading := _heading(*lines[number - 1 : number + 2], is_first=is_first):
            heading.lines = (number, number)
            indents.clear()
            yield heading
        else:
            while _continues(lines[last], lines[last + 1], lines[last + 2]):
                last += 1
            written = raw[number - 1].expandtabs(4)
            indent = len(written) - len(written.lstrip())
            while indents and indents[-1] >= indent:
                indents.pop()
            text = "\n".join(lines[number : last + 1])
            if item := _ITEM.match(line):
                marker = "-" if item["bullet"] else item[0].strip()
                yield ListItem(text[item.end() :], marker, len(indents), lines=(number, last))
                indents.append(indent)
            else:
                yield Paragraph(text, len(indents), lines=(number, last))
        is_first = False
        number = last + 1


def _continues(line: str, below: str, further: str) -> bool:
    if not below or len(line) > WIDEST_WRAP or _RULE.fullmatch(below) or _ITEM.match(below):
        return False
    return not _heading(line, below, further, is_first=False)


def _heading(above: str, line: str, below: str, *, is_first: bool) -> Heading | None:
    if len(line) > LONGEST_HEADING:
        return None
    if hashes := _HASHES.fullmatch(line):
        return None if above or below.startswith("#") else Heading(hashes[2], len(hashes[1]))
    if above and not _RULE.fullmatch(above):
        return None
    if _RULE.fullmatch(below):
        return Heading(line, {"=": 1, "-": 2}.get(below[0], 3))
    division = _DIVISION.match(line)
    if line.endswith((",", ";", "!", ".")) and not (division and division.end() == len(line) - 1):
        return None
    if division and (not below or len(line) < LONGEST_HEADING / 2):
        return Heading(line, 2 if division["major"] else 3)
    if line.isupper() and sum(map(str.isalpha, line)) > 3 and not below.isupper():
        numbered = _NUMBERED_TITLE.match(line)
        return Heading(line, 1 if is_first else 2 + (numbered[1].count(".") if numbered else 0))
    if below:
        return None
    if (numbered := _NUMBERED_TITLE.match(line)) and line[numbered.end()].isupper():
        return Heading(line, 2 + numbered[1].count("."))
    is_title = is_first and not _ITEM.match(line) and not line.endswith(":")
    return Heading(line, 1) if is_title else None
