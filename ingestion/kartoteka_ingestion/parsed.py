"""A file as it is stored: one Markdown text, with its sections and passages as spans of it."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from kartoteka_core.errors import BadParameter

Range = tuple[int, int]
"""First and last, counted from 1."""


def cover(ranges: Iterable[Range | None]) -> Range | None:
    """From the first of those that are known to the last."""
    known = list(filter(None, ranges))
    return (min(one[0] for one in known), max(one[1] for one in known)) if known else None


class UnsupportedType(BadParameter):
    """No reader takes this kind of file. In a folder it is skipped, which is no failure."""


class EmptyDocument(BadParameter):
    """The file has nothing to index. In a folder it is skipped, which is no failure."""


class UnreadableFile(BadParameter):
    """The file is binary, damaged or locked; the message says which."""


@dataclass(frozen=True, slots=True)
class Link:
    """A link as the document gives it: a URL, a relative path or an anchor."""

    text: str
    target: str


@dataclass(frozen=True, slots=True)
class Section:
    """A heading with all that stands under it, its subsections included."""

    heading_path: tuple[str, ...]
    """Headings from the outermost to this one; empty for the text above the first heading."""
    anchor: str | None
    start: int
    end: int
    lines: Range | None
    pages: Range | None


@dataclass(frozen=True, slots=True)
class Passage:
    """What a search finds. Passages are in reading order and never overlap."""

    section: int
    """The index of its innermost section."""
    start: int
    end: int
    lead: str
    """What must stand before the span for it to read alone: a table's header, a code fence."""
    search_text: str
    """Lead and span as the encoder and the analyser take them: no markup or link targets."""
    lines: Range | None
    pages: Range | None
    links: tuple[Link, ...] = ()


@dataclass(frozen=True, slots=True)
class ParsedDocument:
    title: str
    text: str
    sections: tuple[Section, ...]
    passages: tuple[Passage, ...]
    front_matter: dict[str, Any] = field(default_factory=dict)
    """JSON values only, with dates as they were written."""
    broken_front_matter: str | None = None
    """Front matter that could not be parsed. It may have been meant to restrict the page."""
    warnings: tuple[str, ...] = ()
    anchors: tuple[str, ...] = ()
    """Places that a link may point at, beside the headings."""
