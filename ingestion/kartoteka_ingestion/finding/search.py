"""Hybrid search. The index proposes, and SQL decides what the caller sees."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from sqlalchemy import bindparam

from kartoteka_core.core import Core
from kartoteka_core.encoder import Vectors
from kartoteka_core.encoder.reranker import load_reranker
from kartoteka_core.errors import Forbidden
from kartoteka_core.settings import Settings
from kartoteka_core.storage.database import Prepared, Transaction, Values, prepare
from kartoteka_core.tenancy.principal import Permission, Principal
from kartoteka_core.text.analysis import terms
from kartoteka_core.text.budget import count_tokens, truncate
from kartoteka_ingestion.finding.refs import Ref, cited_url
from kartoteka_ingestion.finding.scoring import Ranking
from kartoteka_ingestion.finding.snippets import ADDRESS, Snippets
from kartoteka_ingestion.finding.usage import Usage
from kartoteka_ingestion.finding.weakness import HITS_READ, is_weak
from kartoteka_ingestion.index.base import SLOTS, Candidate, Index, IndexClosed, Narrowing
from kartoteka_ingestion.index.feed import seconds
from kartoteka_ingestion.index.labels import labels_of, narrowing_for
from kartoteka_ingestion.index.shelf import Shelf, State, state_of
from kartoteka_ingestion.schemas.search import Effort, Hit, SearchRequest, SearchResults, Source
from kartoteka_ingestion.store.access import admits
from kartoteka_ingestion.store.sealed import Card, Envelope, Excerpt
from kartoteka_ingestion.store.tables import DocumentRow, PassageRow, VersionRow
from kartoteka_ingestion.store.vectors import Space, VectorStore

DEPTH = 40
"""How many candidates each signal proposes."""

_POINT = DocumentRow.revision * SLOTS + PassageRow.position + 1
_COLUMNS = (
    _POINT.label("point"),
    DocumentRow.id,
    DocumentRow.collection,
    DocumentRow.path,
    DocumentRow.version,
    DocumentRow.version_id,
    DocumentRow.audience,
    DocumentRow.draft,
    DocumentRow.valid_from,
    DocumentRow.valid_until,
    VersionRow.sha256,
    VersionRow.key,
    VersionRow.card,
    PassageRow.position,
    PassageRow.excerpt,
)


@cache
def _passages_query(count: int) -> Prepared:
    """One for each number of points, since a list of any length is rendered anew for each call."""

    def each(name: str) -> list[Any]:
        return [bindparam(f"{name}{number}") for number in range(count)]

    return prepare(
        DocumentRow,
        lambda rows: (
            rows.join(VersionRow, VersionRow.id == DocumentRow.version_id)
            .join(PassageRow, PassageRow.document_id == DocumentRow.id)
            .where(
                DocumentRow.revision.in_(each("revision")),
                PassageRow.position.in_(each("position")),
                _POINT.in_(each("point")),
            )
            .selection(*_COLUMNS)
        ),
    )


def _rows_of(tx: Transaction, points: list[int]) -> Sequence[Values]:
    values = {}
    for number, point in enumerate(points):
        values[f"revision{number}"], values[f"position{number}"] = divmod(point - 1, SLOTS)
        values[f"point{number}"] = point
    return tx.run(_passages_query(len(points)), **values) if points else []


class _Passage(NamedTuple):
    row: Values
    card: Card
    excerpt: Excerpt

    def in_full(self) -> str:
        """Under its title and headings. A file's name that stands in for a title is left out."""
        named = self.card.title != PurePosixPath(self.row.path).stem
        headings = dict.fromkeys([self.card.title] * named + self.excerpt.heading_path)
        return f"{' > '.join(headings)}\n{self.excerpt.lead}{self.excerpt.text}"


class _Search:
    """One request on its way through the index and SQL."""

    def __init__(self, principal: Principal, request: SearchRequest, vectors: VectorStore) -> None:
        self._principal, self._request, self._vectors = principal, request, vectors
        self.terms = terms(request.query)
        self._encoded: dict[Space, Vectors] = {}
        self._ranking: Ranking | None = None
        self.passages: list[_Passage] = []

    def vector(self, space: Space) -> Vectors:
        if space not in self._encoded:
            self._encoded[space] = self._vectors.encoder(space).encode_query(self._request.query)
        return self._encoded[space]

    def propose(self, index: Index, state: State) -> tuple[Narrowing, list[Candidate]]:
        request = self._request
        narrowing = narrowing_for(request, self._principal, state.audiences)
        if narrowing.audiences == []:
            return narrowing, []
        depth = max(DEPTH, request.limit)
        return narrowing, index.candidates(self.vector(state.space), self.terms, narrowing, depth)

    def check(
        self, tx: Transaction, state: State, narrowing: Narrowing, candidates: list[Candidate]
    ) -> bool:
        """Keep the best candidates that SQL confirms. Whether that was all of them."""
        request = self._request
        best: list[int] = []
        self._ranking = Ranking(candidates, state.space.unrelated) if candidates else None
        if ranking := self._ranking:
            reranked = len(ranking.contenders()) if request.effort is Effort.THOROUGH else 0
            best = ranking.best(max(request.limit, HITS_READ, reranked))
        found = _rows_of(tx, best)
        rows = {row.point: row for row in found if admits(row.audience, self._principal)}
        self.passages = []
        for point in best:
            if row := rows.get(point):
                envelope = Envelope(row.key, row.version_id)
                card = envelope.card(row.card)
                if _allowed(row, card, narrowing):
                    self.passages.append(_Passage(row, card, envelope.excerpt(row.excerpt)))
        return len(self.passages) == len(best)

    def is_weak(self) -> bool:
        if not (self._ranking and self.passages):
            return True
        texts = [one.in_full() for one in self.passages[:HITS_READ]]
        return is_weak(self._ranking.nearness, self._request.query, self.terms, texts)

    def rerank(self, settings: Settings) -> None:
        """It is slow, so call it outside a transaction. It reads only what SQL has confirmed."""
        ranking = self._ranking
        if not ranking or len(read := self.passages[: len(ranking.contenders())]) < 2:
            return
        reranker = load_reranker(settings.reranker, settings.cache)
        texts = [ADDRESS.sub("]", passage.in_full()) for passage in read]
        ranking.rerank([one.row.point for one in read], reranker.scores(self._request.query, texts))
        self.passages.sort(key=lambda passage: -ranking.score(passage.row.point))

    def hits(self) -> list[Hit]:
        if not (ranking := self._ranking):
            return []
        snippets, shown = Snippets(self.terms), self.passages[: self._request.limit]
        return [_hit(snippets, passage, ranking.score(passage.row.point)) for passage in shown]

    def parts(self) -> list[dict[str, float]]:
        ranking = self._ranking
        return [ranking.parts(passage.row.point) for passage in self.passages] if ranking else []


class Search:
    def __init__(self, core: Core, shelf: Shelf, vectors: VectorStore, usage: Usage) -> None:
        self._database, self._audit, self._settings = core.database, core.audit, core.settings
        self._shelf, self._vectors, self._usage = shelf, vectors, usage

    def find(
        self, principal: Principal, request: SearchRequest, *, counted: bool = True
    ) -> SearchResults:
        """Without `counted` the search stays out of the usage figures, as a trial should."""
        return self._answer(principal, request, counted)[0]

    def explain(
        self, principal: Principal, request: SearchRequest
    ) -> tuple[SearchResults, list[dict[str, float]]]:
        """An editor's trial, with the named parts of each hit's score."""
        principal.require(Permission.WRITE_DOCUMENTS)
        answer, search = self._answer(principal, request, counted=False)
        return answer, search.parts()[: len(answer.results)]

    def _answer(
        self, principal: Principal, request: SearchRequest, counted: bool
    ) -> tuple[SearchResults, _Search]:
        principal.require(Permission.READ_DOCUMENTS)
        wants_drafts = request.filter and request.filter.include_drafts
        if wants_drafts and not principal.may(Permission.WRITE_DOCUMENTS):
            raise Forbidden("Drafts are for editors. Leave out `include_drafts`.")
        search = _Search(principal, request, self._vectors)
        self._run(principal, search)
        weak = search.is_weak()
        if request.effort is Effort.THOROUGH:
            search.rerank(self._settings)
        hits = search.hits()
        if request.max_tokens:
            hits = _within(hits, request.max_tokens)
        if counted:
            found = [passage.row.id for passage in search.passages[: len(hits)]]
            self._usage.note(principal, found, weak=weak)
        self._audit.read(principal, "documents.search", count=len(hits))
        return SearchResults(results=hits, weak_match=weak), search

    def _run(self, principal: Principal, search: _Search) -> None:
        tenant = principal.tenant
        with self._database.read(tenant) as tx:
            state = state_of(tx)
        if state is None:
            return
        search.vector(state.space)
        if index := self._shelf.at_hand(tenant, state):
            with suppress(IndexClosed):
                proposed = search.propose(index, state)
                with self._database.read(tenant) as tx:
                    if search.check(tx, state, *proposed):
                        return
        # The index is closed, or a hit changed under the search. Dropping that hit would show
        # neither its old version nor its new one.
        with self._shelf.in_step(tenant) as held:
            if held:
                tx, state, index = held
                search.check(tx, state, *search.propose(index, state))


def _allowed(row: Values, card: Card, narrowing: Narrowing) -> bool:
    if (at := narrowing.valid_at) is not None:
        start, end = seconds(row.valid_from), seconds(row.valid_until)
        if (start is not None and at < start) or (end is not None and end <= at):
            return False
    if row.draft and not narrowing.with_drafts:
        return False
    if not narrowing.one_of_each:
        return True
    labels = set(labels_of(row.collection, row.path, row.audience, row.draft, card))
    return not any(map(labels.isdisjoint, narrowing.one_of_each))


def _hit(snippets: Snippets, passage: _Passage, score: float) -> Hit:
    row, card, excerpt = passage
    headings = " ".join([card.title, *excerpt.heading_path])
    return Hit(
        ref=str(Ref(row.version_id, "p", row.position)),
        title=card.title,
        heading_path=excerpt.heading_path,
        snippet=snippets.of(headings, excerpt.lead, excerpt.text, excerpt.units),
        score=round(score, 4),
        source=Source(
            collection=row.collection,
            path=row.path,
            version=row.version,
            sha256=row.sha256,
            url=cited_url(card, excerpt.anchor, excerpt.pages),
            lines=excerpt.lines,
            pages=excerpt.pages,
        ),
    )


def _within(hits: Sequence[Hit], budget: int) -> list[Hit]:
    """The hits that fit. The best one always comes, with as much of its snippet as fits."""
    kept: list[Hit] = []
    for hit in hits:
        budget -= count_tokens(" ".join([hit.title, *hit.heading_path]))
        size = count_tokens(hit.snippet)
        if size > budget:
            shortened = hit.model_copy(update={"snippet": truncate(hit.snippet, max(budget, 1))})
            return kept or [shortened]
        budget -= size
        kept.append(hit)
    return kept
