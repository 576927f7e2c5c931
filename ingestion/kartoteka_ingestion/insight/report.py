"""The content report. It is worked out from the documents that the key sees, and no others."""

from collections.abc import Callable, Iterator, Sequence
from datetime import date, datetime, timedelta
from typing import Any, NamedTuple, TypeVar

import numpy as np
from sqlalchemy import bindparam, func

from kartoteka_core.clock import now
from kartoteka_core.core import Core
from kartoteka_core.errors import NotFound
from kartoteka_core.storage.database import Transaction, prepare
from kartoteka_core.tenancy.principal import Permission, Principal
from kartoteka_ingestion.finding.links import Directory
from kartoteka_ingestion.finding.usage import Usage, is_within
from kartoteka_ingestion.insight.gist import gist_of
from kartoteka_ingestion.insight.likeness import are_siblings, similar_pairs
from kartoteka_ingestion.insight.link_check import LinkCheck, Problem
from kartoteka_ingestion.insight.numbers import differences, is_own_code, lines_of
from kartoteka_ingestion.insight.schemas import (
    BrokenLink,
    ContentReport,
    Duplicate,
    Findings,
    Named,
    Overdue,
    ReportQuery,
    Searches,
    Unretrieved,
)
from kartoteka_ingestion.parsed import ParsedDocument, Range
from kartoteka_ingestion.schemas.search import Standing
from kartoteka_ingestion.store.access import standing_of
from kartoteka_ingestion.store.catalog import Place, batches, visible
from kartoteka_ingestion.store.sealed import Card, Envelope, bare_key
from kartoteka_ingestion.store.tables import DocumentRow, SearchDayRow, VersionRow

MOST_DIFFERENCES = 20

Shown = TypeVar("Shown")

_BODIES = prepare(
    VersionRow,
    lambda rows: rows.where(VersionRow.id.in_(bindparam("ids", expanding=True))).selection(
        VersionRow.id, VersionRow.body
    ),
)


class _Entry(NamedTuple):
    """As little of a document as the report needs, since it goes through them all."""

    collection: str
    path: str
    slug: str
    alias: str
    draft: bool
    valid_from: datetime | None
    valid_until: datetime | None
    review_by: datetime | None
    retrieved: int
    created_at: datetime
    version_id: str
    key: bytes
    sealed_card: bytes
    sealed_gist: bytes | None

    @property
    def place(self) -> Place:
        return Place(self.collection, self.path)

    @property
    def envelope(self) -> Envelope:
        return Envelope(self.key, self.version_id)

    def card(self) -> Card:
        return self.envelope.card(self.sealed_card)

    def named(self) -> dict[str, Any]:
        return {"collection": self.collection, "path": self.path, "title": self.card().title}


class Reports:
    def __init__(self, core: Core, usage: Usage) -> None:
        self._core, self._usage = core, usage

    def content(self, principal: Principal, query: ReportQuery) -> ContentReport:
        principal.require(Permission.WRITE_DOCUMENTS)
        self._usage.flush()
        zone, at, limit = principal.tenant.settings.time_zone, now(), query.limit
        with self._core.database.read(principal.tenant) as tx:
            known = {one.place: one for one in self._entries(tx, principal)}
            if query.collection and all(name != query.collection for name, _ in known):
                raise NotFound(f"No collection {query.collection!r} is open to this key.")
            in_force = {
                place
                for place, one in known.items()
                if standing_of(one.draft, one.valid_from, one.valid_until, at) is Standing.CURRENT
            }
            chosen = [known[one] for one in sorted(in_force) if query.collection in (None, one[0])]
            slugs = {place: (one.slug, one.alias) for place, one in known.items()}
            directory = Directory(slugs, lambda place: known[place].card().url)
            reading = _Reading(tx, chosen, LinkCheck(directory, known, in_force))
            duplicates = reading.duplicates()
            searches = _searches(tx, principal, query.days)

        def day(moment: datetime) -> date:
            return moment.astimezone(zone).date()

        # The stored time is the end of the day that was written.
        overdue = [
            (day(one.review_by - timedelta(seconds=1)), one)
            for one in chosen
            if one.review_by and one.review_by <= at
        ]
        unretrieved = [(day(one.created_at), one) for one in chosen if not one.retrieved]
        self._core.audit.read(principal, "documents.report", count=len(chosen))
        return ContentReport(
            documents=len(chosen),
            duplicates=Findings(total=len(duplicates), items=duplicates[:limit]),
            broken_links=_first(reading.broken_links(), limit, _broken_link),
            overdue=_first(
                sorted(overdue),
                limit,
                lambda due, one: Overdue(**one.named(), owner=one.card().owner, review_by=due),
            ),
            never_retrieved=_first(
                sorted(unretrieved),
                limit,
                lambda added, one: Unretrieved(**one.named(), added=added),
            ),
            searches=searches,
        )

    def _entries(self, tx: Transaction, principal: Principal) -> Iterator[_Entry]:
        own = [getattr(DocumentRow, name) for name in _Entry._fields[:-3]]
        rows = visible(tx, principal).join(VersionRow, VersionRow.id == DocumentRow.version_id)
        key = bare_key(self._core.settings.shared)
        return map(_Entry._make, rows.values(*own, key, VersionRow.card, VersionRow.gist))


class _Reading:
    """Goes by the documents' gists. Only duplicates have their text opened."""

    def __init__(self, tx: Transaction, documents: Sequence[_Entry], check: LinkCheck) -> None:
        self._tx, self._documents, self._check = tx, documents, check
        lacking = self._bodies([one for one in documents if not one.sealed_gist])
        self._gists = [
            one.envelope.gist(one.sealed_gist) if one.sealed_gist else gist_of(next(lacking))
            for one in documents
        ]
        for one, gist in zip(documents, self._gists, strict=True):
            check.note_anchors(one.place, gist.anchors)

    def _bodies(self, documents: Sequence[_Entry]) -> Iterator[ParsedDocument]:
        for batch in batches(documents, 200):
            rows = self._tx.run(_BODIES, ids=[one.version_id for one in batch])
            sealed = {version_id: body for version_id, body in rows}
            for one in batch:
                yield one.envelope.body(sealed[one.version_id])

    def duplicates(self) -> list[Duplicate]:
        pairs = list(similar_pairs([np.frombuffer(it.phrases, np.uint32) for it in self._gists]))
        firsts = [self._documents[one] for one, _, _ in pairs]
        seconds = [self._documents[other] for _, other, _ in pairs]
        scores = [score for _, _, score in pairs]
        found = map(
            _duplicate, firsts, seconds, self._bodies(firsts), self._bodies(seconds), scores
        )
        return sorted(found, key=lambda it: (it.siblings, not it.differences.total, -it.similarity))

    def broken_links(self) -> list[tuple[_Entry, str, str, Range | None, Problem]]:
        return [
            (one, text, target, lines, problem)
            for one, gist in zip(self._documents, self._gists, strict=True)
            for text, target, lines in gist.links
            if (problem := self._check.problem(one.place, target))
        ]


def _duplicate(
    one: _Entry, other: _Entry, ours: ParsedDocument, theirs: ParsedDocument, similarity: float
) -> Duplicate:
    first, second = Named(**one.named()), Named(**other.named())
    differing = [
        it
        for it in differences(lines_of(ours), lines_of(theirs))
        if not (is_own_code(it.first, first) and is_own_code(it.second, second))
    ]
    return Duplicate(
        first=first,
        second=second,
        similarity=similarity,
        siblings=are_siblings(first.title, second.title),
        differences=Findings(total=len(differing), items=differing[:MOST_DIFFERENCES]),
    )


def _broken_link(
    one: _Entry, text: str, target: str, lines: Range | None, problem: Problem
) -> BrokenLink:
    return BrokenLink(**one.named(), text=text, target=target, problem=problem, lines=lines)


def _searches(tx: Transaction, principal: Principal, days: int) -> Searches:
    recent = tx.rows(SearchDayRow).where(SearchDayRow.day > now().date() - timedelta(days=days))
    sums = (func.sum(SearchDayRow.searches), func.sum(SearchDayRow.weak_matches))
    by_view = recent.values(SearchDayRow.view, *sums, group_by=[SearchDayRow.view])
    own = [row for row in by_view if is_within(row[0], principal)]
    total, weak = sum(row[1] for row in own), sum(row[2] for row in own)
    return Searches(days=days, total=total, weak=weak, weak_share=weak / total if total else None)


def _first(
    found: Sequence[tuple[Any, ...]], limit: int, show: Callable[..., Shown]
) -> Findings[Shown]:
    return Findings(total=len(found), items=[show(*one) for one in found[:limit]])
