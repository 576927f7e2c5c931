"""What a reader finds in a file, whatever its format: blocks in reading order.

A reader gives text as a person sees it, with nothing escaped and no Markdown added. Sections,
passages and the document's Markdown are all built from the blocks, in one place.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from kartoteka_ingestion.parsed import Link, Range


@dataclass(slots=True, kw_only=True)
class Placed:
    lines: Range | None = None
    """For text formats. A text with as many lines as this range is matched to it line by line."""
    pages: Range | None = None
    """For PDF and slides."""
    links: Sequence[Link] = ()
    """The links in it, in order, each with its text as it stands in the block."""


@dataclass(slots=True)
class Heading(Placed):
    text: str
    level: int
    """From 1, the outermost. Levels may be skipped."""
    anchor: str | None = None
    """The id that the file gives it. Without one it gets GitHub's slug, unless it is on a page."""


@dataclass(slots=True)
class Paragraph(Placed):
    text: str
    depth: int = 0
    """How many list items it stands inside: 1 for a further paragraph of a top-level item."""


@dataclass(slots=True)
class ListItem(Placed):
    text: str
    marker: str = "-"
    """As the reader sees it: `7.`, `b)`, `2.1.`, or `-` for any bullet."""
    depth: int = 0
    """How many list items it stands inside: 0 for a top-level item."""


@dataclass(slots=True)
class Row(Placed):
    cells: Sequence[str]


@dataclass(slots=True)
class Table:
    """Rows may differ in length, and empty ones are left out. Each row has its own place."""

    header: Row | None
    rows: Sequence[Row]
    depth: int = 0


@dataclass(slots=True)
class Code(Placed):
    """Text whose line breaks and indentation matter. Its place is that of the text alone."""

    text: str
    language: str = ""
    depth: int = 0
    fences: Range | None = None
    """The lines that open and close it, where the file has such lines."""


Block = Heading | Paragraph | ListItem | Table | Code


def without_empty_sections(blocks: Sequence[Block]) -> list[Block]:
    """For headings that were guessed: one with nothing under it would never be found."""
    return [
        Paragraph(block.text, lines=block.lines, pages=block.pages)
        if isinstance(block, Heading) and isinstance(after, Heading) and after.level <= block.level
        else block
        for block, after in pairwise([*blocks, Heading("", level=0)])
    ]


MarkupReader = Callable[[str], tuple[str, Sequence[Link]]]
"""Turns marked-up text into the words that a person sees, and the links among them."""


@dataclass(slots=True)
class Outline:
    blocks: Sequence[Block]
    """Blank ones are left out later. An outline with headings alone is an empty document."""
    title: str | None = None
    """Only a title that the file states. Otherwise its first heading or its name is used."""
    titled_by_heading: bool = True
    """False where the first heading is one among equals, such as the name of a sheet."""
    front_matter: dict[str, Any] = field(default_factory=dict)
    """JSON values only."""
    broken_front_matter: str | None = None
    warnings: list[str] = field(default_factory=list)
    anchors: Sequence[str] = ()
    read_markup: MarkupReader | None = None
    """Set only when the blocks' text is inline Markdown, kept as its author wrote it."""
