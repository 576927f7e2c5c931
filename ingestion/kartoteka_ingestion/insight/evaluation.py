"""Runs an editor's questions, and compares each with how it fared before."""

import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import timedelta
from typing import Literal
from urllib.parse import unquote

from kartoteka_core.clock import now
from kartoteka_core.core import Core
from kartoteka_core.tenancy.principal import Permission, Principal
from kartoteka_core.text.analysis import fold
from kartoteka_ingestion.finding.search import Search
from kartoteka_ingestion.finding.usage import view_of
from kartoteka_ingestion.insight.schemas import (
    Evaluation,
    EvaluationRequest,
    Named,
    Outcome,
    Question,
    Verdict,
)
from kartoteka_ingestion.readers import READERS, suffix_of
from kartoteka_ingestion.schemas.search import SearchRequest, Standing
from kartoteka_ingestion.store.catalog import Found, Place, batches, visible, with_current
from kartoteka_ingestion.store.sealed import card_of
from kartoteka_ingestion.store.tables import BaselineRow

UNASKED_DAYS = 365

Ranks = Mapping[str, int | None]


class _Directory:
    """Documents by each name that an editor may write, the most exact kind of name first."""

    def __init__(self, documents: Iterable[Found]) -> None:
        self._kinds: list[dict[str, list[Found]]] = [defaultdict(list) for _ in range(4)]
        for found in documents:
            card, whole = card_of(found.version), "/".join(found.place)
            parts = whole.split("/")
            tails = ["/".join(parts[at:]) for at in range(len(parts))]
            stems = [tail.rpartition(".")[0] for tail in tails]
            exact = [*tails[:2], card.url or ""]
            names = (exact, stems[:2], [card.title], [*tails[2:], *stems[2:]])
            for kind, own in zip(self._kinds, names, strict=True):
                for name in set(map(_plain, own)) - {""}:
                    kind[name].append(found)

    def named(self, name: str, collection: str | None) -> list[Found]:
        page = name.partition("#")[0]
        spellings = [name, page]
        if suffix_of(page) in READERS:
            # As it is in the repository, from above the folder that was synced.
            parts = _plain(page).split("/")
            spellings += ["/".join(parts[at:]) for at in range(1, len(parts))]
        for number, spelling in enumerate(spellings):
            for kind in self._kinds[: 1 if number > 1 else None]:
                fitting = kind.get(_plain(spelling), [])
                fitting = [one for one in fitting if collection in (None, one.document.collection)]
                if fitting:
                    return [one for one in fitting if one.document.path == name] or fitting
        return []

    def expected_by(self, question: Question) -> tuple[set[Place], Outcome, str | None]:
        """The documents that make a hit, and what to say if none is found."""
        wanted: list[Found] = []
        for written in question.expected:
            is_one = self.named(written, question.collection) and not re.search(
                r"\.\w+[|;,]", written
            )
            for name in [written] if is_one else _listed(written):
                named = self.named(name, question.collection)
                if not named:
                    detail = f"No document {name!r} exists, or this key can't see it."
                    return set(), Outcome.NO_SUCH_DOCUMENT, detail
                if len({one.document.path for one in named}) > 1:
                    some = ", ".join(sorted(one.document.path for one in named)[:5])
                    return set(), Outcome.AMBIGUOUS, f"{name!r} fits {some}. Give the path."
                wanted += named
        places = {one.place for one in wanted}
        if any(one.standing == Standing.CURRENT for one in wanted):
            return places, Outcome.MISS, None
        standing = wanted[0].standing.replace("_", " ")
        return places, Outcome.NOT_IN_FORCE, f"Search leaves it out: {standing}."


class Evaluations:
    def __init__(self, core: Core, search: Search) -> None:
        self._core, self._search = core, search

    def run(self, principal: Principal, request: EvaluationRequest) -> Evaluation:
        principal.require(Permission.WRITE_DOCUMENTS)
        hashes = [_hash(question, request.limit) for question in request.questions]
        # Keyed, so that a guessed question can't be confirmed from the database. Keys with other
        # groups get other results, and so have a baseline of their own.
        keys = self._core.keystore.of(principal.tenant.id)
        digests = {keys.lookup(f"question/{view_of(principal)}/{one}"): one for one in hashes}
        with self._core.database.read(principal.tenant) as tx:
            directory = _Directory(with_current(visible(tx, principal)))
            kept = {
                digests[row.digest]: row.rank
                for batch in batches(list(digests))
                for row in tx.rows(BaselineRow).where(BaselineRow.digest.in_(batch)).all()
            }
        earlier = kept if request.baseline is None else request.baseline
        verdicts = [
            self._ask(principal, question, request.limit, directory, earlier, one)
            for question, one in zip(request.questions, hashes, strict=True)
        ]
        evaluation = _judged(verdicts, hashes, request)
        if request.baseline is None:
            ranks = dict(evaluation.baseline)
            if not (evaluation.passed or request.accept):
                # What got worse stays worse on the next run too, until someone accepts it.
                for one, rank in kept.items():
                    ranks[one] = min(filter(None, [rank, ranks[one]]), default=None)
            self._keep(principal, {digest: ranks[one] for digest, one in digests.items()})
        action = "evaluation.accept" if request.accept else "evaluation.run"
        self._core.audit.read(principal, action, count=len(verdicts))
        return evaluation

    def _ask(
        self,
        principal: Principal,
        question: Question,
        limit: int,
        directory: _Directory,
        earlier: Ranks,
        question_hash: str,
    ) -> Verdict:
        wanted, otherwise, detail = directory.expected_by(question)
        collections = [question.collection] if question.collection else None
        request = SearchRequest(query=question.question, limit=limit, collections=collections)
        hits = self._search.find(principal, request, counted=False).results
        places = [Place(hit.source.collection, hit.source.path) for hit in hits]
        rank = next((at for at, place in enumerate(places, 1) if place in wanted), None)
        titles = {place: hit.title for place, hit in zip(places, hits, strict=True)}
        return Verdict(
            **question.model_dump(),
            outcome=Outcome.HIT if rank else otherwise,
            detail=detail,
            rank=rank,
            earlier_rank=earlier.get(question_hash),
            change=_change(earlier[question_hash], rank) if question_hash in earlier else "new",
            found=[Named(**place._asdict(), title=title) for place, title in titles.items()],
        )

    def _keep(self, principal: Principal, ranks: Mapping[bytes, int | None]) -> None:
        with self._core.database.write(principal.tenant) as tx:
            rows, at = tx.rows(BaselineRow), now()
            rows.where(BaselineRow.asked_at < at - timedelta(days=UNASKED_DAYS)).delete()
            for batch in batches(list(ranks)):
                rows.where(BaselineRow.digest.in_(batch)).delete()
            rows.insert([{"digest": d, "rank": rank, "asked_at": at} for d, rank in ranks.items()])


def _judged(verdicts: list[Verdict], hashes: list[str], request: EvaluationRequest) -> Evaluation:
    hits = sum(one.outcome == Outcome.HIT for one in verdicts)
    regressions = sum(one.change == "regressed" for one in verdicts)
    unknown = sum(one.outcome in (Outcome.NO_SUCH_DOCUMENT, Outcome.AMBIGUOUS) for one in verdicts)
    failures = []
    if regressions and not request.accept:
        failures.append(f"Questions that were hits and are none now: {regressions}.")
    if unknown:
        failures.append(f"Questions whose expected document is missing or ambiguous: {unknown}.")
    if hits / len(verdicts) < request.min_hit_rate:
        failures.append(f"The hit rate is below the minimum of {request.min_hit_rate * 100:g}%.")
    return Evaluation(
        passed=not failures,
        failures=failures,
        hit_rate=hits / len(verdicts),
        hits=hits,
        compared=sum(one.change != "new" for one in verdicts),
        regressions=regressions,
        questions=verdicts,
        baseline={key: one.rank for key, one in zip(hashes, verdicts, strict=True)},
    )


def _change(
    before: int | None, rank: int | None
) -> Literal["same", "better", "lower", "regressed"]:
    if before == rank:
        return "same"
    if rank is None:
        return "regressed"
    return "better" if before is None or rank < before else "lower"


def _hash(question: Question, limit: int) -> str:
    asked = [_plain(question.question), sorted(map(_plain, question.expected))]
    whole = json.dumps([*asked, question.collection, limit])
    return hashlib.sha256(whole.encode()).hexdigest()[:32]


def _plain(name: str) -> str:
    return " ".join(fold(unquote(name)).replace("\\", "/").removeprefix("./").strip("/").split())


def _listed(cell: str) -> list[str]:
    """Several documents in one cell. A comma parts them only after a file's extension."""
    names = re.sub(r"(\.[A-Za-z]{2,8}) ?,", r"\1;", cell).replace("|", ";").split(";")
    return list(filter(None, map(str.strip, names))) or [cell]
