"""Comparing a document's versions, and going back to one."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from difflib import SequenceMatcher, unified_diff
from itertools import islice, pairwise
from typing import Literal

from kartoteka_core.clock import now
from kartoteka_core.core import Core
from kartoteka_core.errors import Conflict, NotFound
from kartoteka_core.tenancy.principal import Permission, Principal
from kartoteka_ingestion.editing.front_matter import read_stated
from kartoteka_ingestion.editing.overtaking import Archives, Overtaken
from kartoteka_ingestion.editing.pending import withdraw
from kartoteka_ingestion.editing.versions import add_version, carrying, content_of
from kartoteka_ingestion.index.shelf import Shelf
from kartoteka_ingestion.parsed import ParsedDocument
from kartoteka_ingestion.schemas.documents import Diff, Rollback, SectionChange, Stored
from kartoteka_ingestion.store.access import gates_of
from kartoteka_ingestion.store.catalog import Place, find, settings_of, versions_of
from kartoteka_ingestion.store.sealed import body_of, origin_of
from kartoteka_ingestion.store.tables import VersionRow
from kartoteka_ingestion.store.vectors import VectorStore

Heading = tuple[tuple[str, ...], int]
"""A heading path, and how many sections before it have the same one."""


class History:
    def __init__(self, core: Core, shelf: Shelf, vectors: VectorStore, archives: Archives) -> None:
        self._database, self._audit = core.database, core.audit
        self._shelf, self._vectors, self._archives = shelf, vectors, archives

    def diff(
        self, principal: Principal, place: Place, old: int | None = None, new: int | None = None
    ) -> Diff:
        """By default, the current version against the one before it."""
        principal.require(Permission.WRITE_DOCUMENTS)
        with self._database.read(principal.tenant) as tx:
            document, after = find(tx, principal, place, new, pruned=True)
            if old is None:
                earlier = versions_of(tx, document).where(VersionRow.number < after.number)
                previous = earlier.order_by(VersionRow.number.desc()).first()
                if previous is None:
                    raise NotFound(f"{place.path!r} has no version before {after.number}.")
                old = previous.number
            bodies = body_of(find(tx, principal, place, old, pruned=True).version), body_of(after)
        self._audit.read(principal, "document.read", target=document.id)
        return Diff(old=old, new=after.number, sections=list(changed_sections(*bodies)))

    def roll_back(self, principal: Principal, place: Place, request: Rollback) -> Stored:
        """Make an earlier version's text a new version. It holds until the file itself changes."""
        principal.require(Permission.WRITE_DOCUMENTS)
        tenant, overtaken = principal.tenant, Overtaken(self._archives, place, now())
        with self._database.read(tenant) as tx:
            wanted = find(tx, principal, place, request.version)
            if wanted.is_current:
                raise Conflict(f"Version {request.version} is the current one already.")
            parsed = replace(body_of(wanted.version), title=origin_of(wanted.version).title)
            origin = overtaken.restricting(tx, origin_of(find(tx, principal, place).version))
        title = origin.options.title
        content = content_of(self._vectors, tenant, parsed, title, wanted.version.sha256)
        content = replace(content, commit=wanted.version.commit, restored_from=request.version)
        with self._shelf.changing(tenant) as tx:
            old = find(tx, principal, place, request.version).version
            document, current = find(tx, principal, place)
            if old.id != wanted.version.id:
                raise Conflict("The document changed meanwhile. Look at it, and try again.")
            origin = overtaken.restricting(tx, origin_of(current))
            settings = settings_of(tx, place.collection)
            stated, warnings = read_stated(parsed, settings.front_matter, origin_of(old).stated)
            # Going back opens neither the old text nor the document to anyone new.
            stated.gates += [gate for gate in origin.stated.gates if gate not in stated.gates]
            origin.stated, origin.warnings = stated, [*parsed.warnings, *warnings]
            origin = carrying(origin, gates_of(old.audience), settings, place.path)
            add_version(tx, principal, document, content, origin)
            if document.audience != current.audience:
                origin.warnings.append("It now also needs the groups that this text had before.")
            withdraw(tx, place, before=overtaken.before)
            self._audit.change(tx, principal, "document.roll_back", target=document.id)
        return Stored(
            status="updated",
            version=document.version,
            passages=document.passages,
            embedded=content.embedded.encoded,
            warnings=origin.warnings,
        )


def changed_sections(old: ParsedDocument, new: ParsedDocument) -> Iterator[SectionChange]:
    before, after = _own_texts(old), _own_texts(new)
    if old.front_matter != new.front_matter:
        listed = ["\n".join(f"{k}: {v}" for k, v in b.front_matter.items()) for b in (old, new)]
        yield _change((("(front matter)",), 0), "changed", *listed)
    shared = [
        [key for key in one if key in other] for one, other in ((before, after), (after, before))
    ]
    blocks = SequenceMatcher(None, shared[0], shared[1], autojunk=False).get_matching_blocks()
    in_place = {key for _, start, size in blocks for key in shared[1][start : start + size]}
    for key, text in after.items():
        if key not in before:
            yield _change(key, "added", "", text)
        elif before[key] != text:
            yield _change(key, "changed", before[key], text)
        elif key not in in_place:
            yield _change(key, "moved", text, text)
    for key, text in before.items():
        if key not in after:
            yield _change(key, "removed", text, "")


def _own_texts(body: ParsedDocument) -> dict[Heading, str]:
    """Each section's text without its subsections."""
    starts = [*(section.start for section in body.sections), len(body.text)]
    seen: Counter[tuple[str, ...]] = Counter()
    texts = {}
    for section, (start, end) in zip(body.sections, pairwise(starts), strict=True):
        texts[section.heading_path, seen[section.heading_path]] = body.text[start:end].strip()
        seen[section.heading_path] += 1
    return texts


def _change(
    key: Heading, change: Literal["added", "removed", "changed", "moved"], old: str, new: str
) -> SectionChange:
    lines = unified_diff(old.splitlines(), new.splitlines(), n=1, lineterm="")
    return SectionChange(
        heading_path=list(key[0]), change=change, diff="\n".join(islice(lines, 2, None))
    )
