"""From an outline to the stored document: its Markdown, its sections and its passages."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise, zip_longest

from kartoteka_ingestion.cutting import REACH, Seam, cut
from kartoteka_ingestion.outline import Block, Heading, ListItem, Outline, Paragraph
from kartoteka_ingestion.parsed import (
    EmptyDocument,
    Link,
    ParsedDocument,
    Passage,
    Section,
    cover,
)
from kartoteka_ingestion.rendering import Piece, Renderer, one_line, storable

LONGEST_HEADING = 300
"""Every passage repeats its headings, so a longer one is read as the paragraph that it is."""

_PLACEHOLDER = re.compile(r"\W*+(?:(?:to-?do|tbd|tba|fixme|do uzupełnienia)\W*+)?", re.IGNORECASE)
_NOT_IN_SLUG = re.compile(r"[^\w\- ]")


@dataclass(slots=True)
class _Part:
    """A heading and the text up to the next one."""

    heading: Heading | None
    name: str = ""
    pieces: list[Piece] = field(default_factory=list)


def chunk(outline: Outline, file_name: str) -> ParsedDocument:
    parts = _parts(outline)
    text: list[str] = []
    spans: list[tuple[int, int]] = []
    passages: list[Passage] = []
    offset = 0
    for index, part in enumerate(parts):
        heading = _heading_line(part.heading) if part.heading else ""
        if not heading:
            part.pieces[0].gap = ""
        text.append(heading + "".join(piece.gap + piece.markdown for piece in part.pieces))
        passages += _passages(part.pieces, index, offset + len(heading))
        spans.append((offset, offset + len(text[-1])))
        offset += len(text[-1]) + 2
    if not passages:
        raise EmptyDocument("The file has no body text to index.")
    headings = [part.name for part in parts] if outline.titled_by_heading else []
    titles = [one_line(outline.title or ""), *headings, one_line(file_name)]
    return ParsedDocument(
        title=next(filter(None, titles), "")[:LONGEST_HEADING],
        text="\n\n".join(text) + "\n",
        sections=tuple(_sections(parts, spans)),
        passages=tuple(passages),
        front_matter=outline.front_matter,
        broken_front_matter=outline.broken_front_matter,
        warnings=tuple(map(storable, outline.warnings)),
        anchors=tuple(map(storable, outline.anchors)),
    )


def _parts(outline: Outline) -> list[_Part]:
    renderer = Renderer(outline.read_markup)
    parts = [_Part(None)]
    previous: Block | None = None
    for block, following in zip_longest(outline.blocks, outline.blocks[1:]):
        if isinstance(block, Heading):
            name = renderer.read(block.text[: LONGEST_HEADING * 4])[0]
            if len(name) > LONGEST_HEADING or len(block.text) > LONGEST_HEADING * 4:
                block = Paragraph(block.text, lines=block.lines, pages=block.pages)
            else:
                if name:
                    parts.append(_Part(block, name))
                previous = None
                continue
        if isinstance(block, ListItem) and not block.text.strip():
            holds_more = not isinstance(following, Heading | None) and following.depth > block.depth
            if not holds_more:
                continue
        if pieces := renderer.render(block):
            if parts[-1].pieces and _in_one_tight_list(previous, block):
                pieces[0].gap = "\n"
            parts[-1].pieces += pieces
            previous = block
    return parts if parts[0].pieces else parts[1:]


def _in_one_tight_list(above: Block | None, below: Block) -> bool:
    if not (isinstance(above, ListItem) and isinstance(below, ListItem)):
        return False
    return not (above.lines and below.lines) or below.lines[0] - above.lines[1] <= 1


def _heading_line(heading: Heading) -> str:
    return f"{'#' * min(max(heading.level, 1), 6)} {' '.join(storable(heading.text).split())}"


def _sections(parts: list[_Part], spans: list[tuple[int, int]]) -> Iterator[Section]:
    places: list[list[Heading | Piece]] = [
        [*filter(None, [part.heading]), *part.pieces] for part in parts
    ]
    lines = [cover(place.lines for place in own) for own in places]
    pages = [cover(place.pages for place in own) for own in places]
    anchors = _Anchors()
    above: list[tuple[int, str]] = []
    for index, part in enumerate(parts):
        stop = index + 1
        if heading := part.heading:
            above = [entry for entry in above if entry[0] < heading.level]
            above.append((heading.level, part.name))
            while stop < len(parts) and (h := parts[stop].heading) and h.level > heading.level:
                stop += 1
        yield Section(
            heading_path=tuple(name for _, name in above),
            anchor=anchors.of(heading, part.name) if heading else None,
            start=spans[index][0],
            end=spans[stop - 1][1],
            lines=cover(lines[index:stop]),
            pages=cover(pages[index:stop]),
        )


class _Anchors:
    """Heading ids as GitHub and most site generators make them."""

    def __init__(self) -> None:
        self._uses: dict[str, int] = {}

    def of(self, heading: Heading, name: str) -> str | None:
        if heading.anchor:
            return one_line(heading.anchor)
        if heading.pages:
            return None
        slug = _NOT_IN_SLUG.sub("", name.lower()).replace(" ", "-")
        uses = self._uses[slug] = self._uses.get(slug, -1) + 1
        return f"{slug}-{uses}" if uses else slug or None


def _passages(pieces: Sequence[Piece], section: int, offset: int) -> Iterator[Passage]:
    if not pieces:
        return
    # Markup costs the encoder nothing, but a passage that is mostly addresses is still bounded.
    sizes = [
        max(len(piece.words) + 1, len(piece.gap + piece.markdown) // 2 + 1) for piece in pieces
    ]
    for first, stop in cut([piece.words for piece in pieces], sizes, _seams(pieces, sizes)):
        run = pieces[first:stop]
        start = offset + len(run[0].gap)
        span = "".join(piece.gap + piece.markdown for piece in run)[len(run[0].gap) :]
        offset = start + len(span)
        if all(_PLACEHOLDER.fullmatch(piece.words) for piece in run):
            continue
        links = (link for piece in run for link in piece.links)
        yield Passage(
            section=section,
            start=offset - len(span.lstrip("\n")),
            end=start + len(span.rstrip()),
            lead=run[0].lead,
            search_text="\n".join(filter(None, [run[0].lead_words, *(p.words for p in run)])),
            lines=cover(piece.lines for piece in run),
            pages=cover(piece.pages for piece in run),
            links=tuple(dict.fromkeys(Link(one_line(x.text), storable(x.target)) for x in links)),
        )


def _seams(pieces: Sequence[Piece], sizes: list[int]) -> list[Seam]:
    seams = [Seam.BLOCK]
    for (above, below), sides in zip(pairwise(pieces), pairwise(sizes), strict=True):
        if _leads_in(above) and not _leads_in(below):
            seams.append(Seam.LEAD_IN)
        elif below.seam not in (Seam.LEAD_IN, Seam.NESTED) and max(sides) >= REACH * 1.5:
            seams.append(Seam.LONG_BLOCK)
        else:
            seams.append(below.seam)
    return seams


def _leads_in(piece: Piece) -> bool:
    """Whether it announces what follows: it ends in a colon, or is a bold label or a bare marker."""
    is_label = piece.markdown.endswith("**") and piece.markdown.lstrip().startswith("**")
    return is_label or piece.words.endswith(":") or not piece.words
