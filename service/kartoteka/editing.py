"""What editors do besides adding documents: history, evaluations and the content report."""

from collections.abc import Iterable
from datetime import date, datetime
from typing import NotRequired, TypedDict, Unpack

from kartoteka.answer import Answer
from kartoteka.documents import DocumentSummary, Stored, route_of
from kartoteka.steps import Pages, Steps, action, listing
from kartoteka.wire import Wire


class DocumentOptions(TypedDict, total=False):
    group: list[str]
    title: str
    url: str
    tag: list[str]
    owner: str
    language: str
    valid_from: date | str
    valid_until: date | str
    review_by: date | str
    draft: bool


class Question(TypedDict):
    question: str
    expected: list[str]
    """Documents by path, file name, title or URL. Finding any one is a hit."""
    collection: NotRequired[str]


class EvaluationOptions(TypedDict, total=False):
    limit: int
    min_hit_rate: float
    accept: bool
    baseline: dict[str, int | None]


class Collection(Answer):
    name: str
    documents: int


class Version(Answer):
    version: int
    ref: str
    title: str
    sha256: str
    author: str
    restored_from: int | None
    warnings: list[str]
    created_at: datetime


class SectionChange(Answer):
    heading_path: list[str]
    change: str
    """`added`, `removed`, `changed` or `moved`."""
    diff: str


class Diff(Answer):
    old: int
    new: int
    sections: list[SectionChange]


class Named(Answer):
    collection: str
    path: str
    title: str


class Verdict(Answer):
    question: str
    expected: list[str]
    outcome: str
    """`hit`, `miss`, `not_in_force`, `no_such_document` or `ambiguous`."""
    detail: str | None
    rank: int | None
    earlier_rank: int | None
    change: str
    found: list[Named]


class Evaluation(Answer):
    passed: bool
    failures: list[str]
    hit_rate: float
    regressions: int
    questions: list[Verdict]
    baseline: dict[str, int | None]


class Statement(Answer):
    heading_path: list[str]
    sentence: str
    numbers: list[str]


class Difference(Answer):
    first: Statement
    second: Statement


class Findings(Answer):
    total: int
    """`items` stops at the report's `limit`."""


class Differences(Findings):
    items: list[Difference]


class Duplicate(Answer):
    first: Named
    second: Named
    similarity: float
    siblings: bool
    differences: Differences


class Duplicates(Findings):
    items: list[Duplicate]


class BrokenLink(Named):
    text: str
    target: str
    problem: str
    lines: tuple[int, int] | None


class BrokenLinks(Findings):
    items: list[BrokenLink]


class Overdue(Named):
    owner: str | None
    review_by: date


class OverdueReviews(Findings):
    items: list[Overdue]


class Unretrieved(Named):
    added: date


class NeverRetrieved(Findings):
    items: list[Unretrieved]


class Searches(Answer):
    days: int
    total: int
    weak: int


class ContentReport(Answer):
    documents: int
    duplicates: Duplicates
    broken_links: BrokenLinks
    overdue: OverdueReviews
    never_retrieved: NeverRetrieved
    searches: Searches


class EditingActions(Wire):
    @listing
    def collections(self) -> Pages[Collection]:
        """The collections in which this key sees a document."""
        return self._pages(Collection.model_validate, "GET", "/v1/collections")

    @action
    def configure_document(
        self, collection: str, path: str, **options: Unpack[DocumentOptions]
    ) -> Steps[DocumentSummary]:
        """Change options without sending the file. An empty text or list clears one."""
        return self._typed(DocumentSummary, "PATCH", route_of(collection, path), json=options)

    @action
    def versions(self, collection: str, path: str) -> Steps[list[Version]]:
        """A document's history, newest first."""
        found = yield from self._send("GET", route_of(collection, path, "versions"))
        return [Version.model_validate(version) for version in found["versions"]]

    @action
    def diff(
        self, collection: str, path: str, old: int | None = None, new: int | None = None
    ) -> Steps[Diff]:
        """What changed, by section. By default, from the previous version to the current one."""
        route = route_of(collection, path, "diffs")
        return self._typed(Diff, "GET", route, params={"old": old, "new": new})

    @action
    def roll_back(self, collection: str, path: str, version: int) -> Steps[Stored]:
        """Make an earlier version's text current. It holds until the file itself changes."""
        route = route_of(collection, path, "rollbacks")
        return self._typed(Stored, "POST", route, once=True, json={"version": version})

    @action
    def evaluate(
        self, questions: Iterable[Question], **options: Unpack[EvaluationOptions]
    ) -> Steps[Evaluation]:
        """Search for each question, and say which find their document and which no longer do."""
        body = {"questions": list(questions), **options}
        return self._typed(Evaluation, "POST", "/v1/evaluations", once=True, json=body)

    @action
    def content_report(
        self, collection: str | None = None, limit: int | None = None, days: int | None = None
    ) -> Steps[ContentReport]:
        """Near-duplicates, broken links, overdue reviews, unused documents and weak searches."""
        options = {"collection": collection, "limit": limit, "days": days}
        return self._typed(ContentReport, "GET", "/v1/reports/content", params=options)
