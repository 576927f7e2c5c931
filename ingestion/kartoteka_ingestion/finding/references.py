"""Reading what a ref names, in the version that was cited."""

import re
from bisect import bisect_left
from difflib import SequenceMatcher
from typing import NamedTuple

from kartoteka_core.core import Core
from kartoteka_core.errors import BadParameter
from kartoteka_core.storage.database import Transaction
from kartoteka_core.tenancy.principal import Permission, Principal
from kartoteka_core.text.budget import count_tokens, truncate
from kartoteka_ingestion.finding.links import Target, resolve
from kartoteka_ingestion.finding.refs import Ref, UnknownRef, cited_url
from kartoteka_ingestion.parsed import ParsedDocument, Passage, Section, cover
from kartoteka_ingestion.schemas.search import (
    DocumentOutline,
    LinkedReference,
    ListedPassage,
    OutlineSection,
    Reference,
    Scope,
    Source,
    Standing,
)
from kartoteka_ingestion.store.access import may_read
from kartoteka_ingestion.store.catalog import Found
from kartoteka_ingestion.store.sealed import Card, body_of, card_of
from kartoteka_ingestion.store.tables import DocumentRow, VersionRow

MOST_LINKS = 50
SHORT_PROCEDURE = 6000
"""In characters. Numbered headings are steps in a text up to this long, and chapters beyond."""

_STEP = re.compile(r"(?:step|krok|etap|stage)\s*(?:nr\.?\s*)?\d+", re.IGNORECASE)
_NUMBERED = re.compile(r"\d+[.)]\s")
_TABLE_HEADER = re.compile(r" *\|(.*)\n *\|(?: --- \|)+\n")


class _Extent(NamedTuple):
    start: int
    end: int
    section: Section | None
    lead: str = ""


class References:
    def __init__(self, core: Core) -> None:
        self._database, self._audit = core.database, core.audit

    def read(
        self,
        principal: Principal,
        ref: str,
        scope: Scope = Scope.SECTION,
        max_tokens: int | None = None,
    ) -> Reference:
        """A `next` ref reads the rest of what was asked for, whatever the scope."""
        principal.require(Permission.READ_DOCUMENTS)
        if max_tokens is not None and max_tokens < 1:
            raise BadParameter("max_tokens: must be at least 1.")
        asked = Ref.parse(ref)
        with self._database.read(principal.tenant) as tx:
            found = _find(tx, principal, asked)
            body, card = body_of(found.version), card_of(found.version)
            whole = _extent(body, asked, scope)
            shown = _cut(body.text, whole, max_tokens)
            passages = [p for p in body.passages if p.start < shown.end and shown.start < p.end]
            links = _links(tx, principal, found, passages)
            successor = _successor(tx, principal, found, body, asked)
        self._audit.read(principal, "document.read", target=found.document.id)
        rest = Ref(asked.version_id, "r", shown.end, whole.end)
        return Reference(
            ref=str(asked),
            title=card.title,
            heading_path=list(whole.section.heading_path) if whole.section else [],
            text=shown.lead + body.text[shown.start : shown.end],
            source=_source(found, card, body, shown, passages),
            next=str(rest) if body.text[shown.end : whole.end].strip() else None,
            superseded_by=successor,
            status=found.standing,
            links=links,
        )

    def passages(self, principal: Principal, ref: str) -> list[ListedPassage]:
        """Every passage of the version that the ref points into, as an agent would read it."""
        principal.require(Permission.READ_DOCUMENTS)
        asked = Ref.parse(ref)
        with self._database.read(principal.tenant) as tx:
            found = _find(tx, principal, asked)
            body = body_of(found.version)
        self._audit.read(principal, "document.read", target=found.document.id)
        cited = _extent(body, asked, Scope.PASSAGE) if asked.part else _Extent(0, 0, None)
        return [
            ListedPassage(
                ref=str(Ref(asked.version_id, "p", number)),
                heading_path=list(body.sections[passage.section].heading_path),
                text=passage.lead + body.text[passage.start : passage.end],
                lines=passage.lines,
                pages=passage.pages,
                cited=passage.start < cited.end and cited.start < passage.end,
            )
            for number, passage in enumerate(body.passages)
        ]

    def outline(self, principal: Principal, ref: str) -> DocumentOutline:
        """The sections of the document that the ref points into."""
        principal.require(Permission.READ_DOCUMENTS)
        whole = Ref(Ref.parse(ref).version_id)
        with self._database.read(principal.tenant) as tx:
            found = _find(tx, principal, whole)
            body, card = body_of(found.version), card_of(found.version)
            successor = _successor(tx, principal, found, body, whole)
        self._audit.read(principal, "document.read", target=found.document.id)
        return DocumentOutline(
            ref=str(whole),
            title=card.title,
            tokens=count_tokens(body.text),
            sections=outline_of(whole.version_id, body),
            source=_source(found, card, body, _Extent(0, len(body.text), None), []),
            superseded_by=successor,
            status=found.standing,
        )


def outline_of(version_id: str, body: ParsedDocument) -> list[OutlineSection]:
    return [
        OutlineSection(
            ref=str(Ref(version_id, "s", number)),
            heading_path=list(section.heading_path),
            tokens=count_tokens(body.text[section.start : section.end]),
            lines=section.lines,
            pages=section.pages,
        )
        for number, section in enumerate(body.sections)
    ]


def _find(tx: Transaction, principal: Principal, ref: Ref) -> Found:
    rows = tx.rows(VersionRow).join(DocumentRow, DocumentRow.id == VersionRow.document_id)
    live = rows.where(VersionRow.id == ref.version_id, DocumentRow.pruned_at.is_(None))
    for document, version in live.values(DocumentRow, VersionRow):
        if may_read(principal, document, version):
            return Found(document, version)
    raise UnknownRef


def _extent(body: ParsedDocument, ref: Ref, scope: Scope) -> _Extent:
    sizes = {"p": len(body.passages), "s": len(body.sections), "r": ref.end, None: 1}
    if ref.first >= sizes[ref.part] or ref.end > len(body.text):
        raise UnknownRef
    if ref.part == "r":
        section = body.sections[_section_at(body, ref.first)]
        return _Extent(ref.first, ref.end, section, _header_above(body.text, ref.first))
    if ref.part is None or scope is Scope.DOCUMENT:
        return _Extent(0, len(body.text), None)
    if ref.part == "s":
        section = body.sections[ref.first]
        return _Extent(section.start, section.end, section)
    passage = body.passages[ref.first]
    section = body.sections[passage.section]
    if scope is Scope.PASSAGE:
        return _Extent(passage.start, passage.end, section, passage.lead)
    return _procedure_around(body, section) or _Extent(section.start, section.end, section)


def _header_above(text: str, offset: int) -> str:
    """Inside a table, as much of its header as stands before the offset."""
    start = text.rfind("\n\n", 0, offset + 1) + 2
    header = _TABLE_HEADER.match(text, start if start > 1 else 0)
    if not header or not header[1].strip(" |"):
        return ""
    return text[header.start() : min(header.end(), offset)]


def _section_at(body: ParsedDocument, offset: int) -> int:
    return max(bisect_left(body.sections, offset + 1, key=lambda section: section.start) - 1, 0)


def _procedure_around(body: ParsedDocument, section: Section) -> _Extent | None:
    """When each step has a heading of its own, the section to read is all of the steps."""
    *above, name = section.heading_path or ("",)
    kind = next((kind for kind in (_STEP, _NUMBERED) if kind.match(name)), None)
    if kind is None:
        return None
    around = [s for s in body.sections if s.start < section.start and section.end <= s.end]
    parent = around[-1] if around else None
    steps = [
        other
        for other in body.sections
        if list(other.heading_path[:-1]) == above
        and kind.match("".join(other.heading_path[-1:]))
        and (parent is None or parent.start < other.start < parent.end)
    ]
    first, last = (parent, parent) if parent else (steps[0], steps[-1])
    if len(steps) < 2 or (kind is _NUMBERED and last.end - first.start > SHORT_PROCEDURE):
        return None
    return _Extent(first.start, last.end, parent)


def _cut(text: str, extent: _Extent, max_tokens: int | None) -> _Extent:
    """The start of the extent that fits, ending after a paragraph or a line where one is near."""
    if max_tokens is None:
        return extent
    room = max_tokens - count_tokens(extent.lead)
    if room <= max_tokens // 4:
        extent, room = extent._replace(lead=""), max_tokens
    # No token is longer than 8 characters with the space before it, so this is enough to look at.
    window = text[extent.start : min(extent.end, extent.start + 10 * (room + 1))]
    fits = len(truncate(window, room)) or 1
    if count_tokens(window) <= room and extent.start + len(window) == extent.end:
        return extent
    for seam in ("\n\n", "\n", ". ", " "):
        # The rest of a row would stand under the wrong columns, so any row's end is near enough.
        near = 0 if seam == "\n" and _header_above(text, extent.start + fits) else fits // 2
        if (at := window.rfind(seam, near, fits + seam.endswith(" "))) > 0:
            return extent._replace(end=extent.start + at + len(seam))
    return extent._replace(end=extent.start + fits)


def _source(
    found: Found, card: Card, body: ParsedDocument, shown: _Extent, passages: list[Passage]
) -> Source:
    end = shown.end + (not body.text[shown.end : shown.end + 1].strip())
    places: list[Passage | Section] = [*passages]
    for section in body.sections:
        if shown.start <= section.start and section.end <= end:
            places.append(section)
        elif shown.start <= section.start < shown.end and section.lines:
            # Its heading is shown, though not all that stands under it.
            line = section.lines[0]
            places.append(Section((), None, 0, 0, (line, line), None))
    pages = cover(place.pages for place in places)
    return Source(
        collection=found.document.collection,
        path=found.document.path,
        version=found.version.number,
        sha256=found.version.sha256,
        url=cited_url(card, shown.section.anchor if shown.section else None, pages),
        lines=cover(place.lines for place in places),
        pages=pages,
    )


def _links(
    tx: Transaction, principal: Principal, found: Found, passages: list[Passage]
) -> list[LinkedReference]:
    links = [link for passage in passages for link in passage.links]
    if not links:
        return []
    targets = resolve(tx, principal, found, (link.target for link in links))
    bodies: dict[str, ParsedDocument] = {}

    def ref_of(target: Target) -> Ref:
        version = target.found.version
        if target.anchor:
            if version.id not in bodies:
                bodies[version.id] = body_of(version)
            for number, section in enumerate(bodies[version.id].sections):
                if (section.anchor or "").lower() == target.anchor.lower():
                    return Ref(version.id, "s", number)
        return Ref(version.id)

    linked: dict[Ref, LinkedReference] = {}
    for link in links:
        target = targets.get(link.target)
        # A link must not hand over what a search would leave out.
        if target and target.found.standing is Standing.CURRENT and len(linked) < MOST_LINKS:
            ref, title = ref_of(target), card_of(target.found.version).title
            if ref != Ref(found.version.id):
                linked.setdefault(ref, LinkedReference(text=link.text, ref=str(ref), title=title))
    return list(linked.values())


def _successor(
    tx: Transaction, principal: Principal, found: Found, old: ParsedDocument, ref: Ref
) -> str | None:
    """The place in the current version that stands where the ref's text stood."""
    if found.is_current:
        return None
    [current] = tx.rows(VersionRow).where(VersionRow.id == found.document.version_id).all()
    if not may_read(principal, found.document, current):
        return None
    if ref.part is None:
        return current.id
    new = body_of(current)
    if ref.part == "p":
        passage = old.passages[ref.first]
        section = old.sections[passage.section]
        if (number := _same_passage(passage, section, new)) is not None:
            return str(Ref(current.id, "p", number))
    else:
        section = old.sections[ref.first if ref.part == "s" else _section_at(old, ref.first)]
    paths = [other.heading_path for other in new.sections]
    for depth in range(len(section.heading_path), 0, -1):
        if section.heading_path[:depth] in paths:
            return str(Ref(current.id, "s", paths.index(section.heading_path[:depth])))
    return current.id


def _same_passage(passage: Passage, section: Section, new: ParsedDocument) -> int | None:
    """The passage most like it under the same heading, or the same words under another."""
    name, words = section.heading_path[-1:], passage.search_text.split()
    near, same = {}, None
    for number, other in enumerate(new.passages):
        if new.sections[other.section].heading_path[-1:] == name:
            near[number] = SequenceMatcher(None, words, other.search_text.split()).quick_ratio()
        elif other.search_text == passage.search_text:
            same = number
    best = max(near, key=near.__getitem__, default=None)
    return best if same is None or (best is not None and near[best] > 0.5) else same
