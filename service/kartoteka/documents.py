"""Adding, finding and reading documents."""

from collections.abc import Iterable
from datetime import datetime
from typing import Literal, TypedDict

from kartoteka.answer import Answer
from kartoteka.steps import Pages, Steps, action, listing
from kartoteka.wire import Wire, segment

Scope = Literal["passage", "section", "document"]


class Filter(TypedDict, total=False):
    tags: list[str]
    owner: str
    language: str
    folder: str
    valid_at: datetime | str
    include_expired: bool
    include_drafts: bool


class Source(Answer):
    collection: str
    path: str
    version: int
    sha256: str
    url: str | None
    lines: tuple[int, int] | None
    pages: tuple[int, int] | None


class Hit(Answer):
    ref: str
    title: str
    heading_path: list[str]
    snippet: str
    score: float
    source: Source


class Hits(list[Hit]):
    """The best hit first. `weak_match` says that none of them is likely to answer the query."""

    def __init__(self, hits: Iterable[Hit], weak_match: bool) -> None:
        super().__init__(hits)
        self.weak_match = weak_match


class LinkedReference(Answer):
    text: str
    ref: str
    title: str


class Reference(Answer):
    ref: str
    title: str
    heading_path: list[str]
    text: str
    source: Source
    next: str | None
    """A ref that reads what `max_tokens` cut off."""
    superseded_by: str | None
    """The same place in the current version."""
    status: str
    links: list[LinkedReference]


class Stored(Answer):
    status: str
    """`created`, `updated` or `unchanged`."""
    version: int
    passages: int
    embedded: int
    warnings: list[str]
    moved_from: str | None = None


class OutlineSection(Answer):
    ref: str
    heading_path: list[str]
    tokens: int
    lines: tuple[int, int] | None
    pages: tuple[int, int] | None


class DocumentOutline(Answer):
    ref: str
    title: str
    tokens: int
    sections: list[OutlineSection]
    source: Source
    superseded_by: str | None
    status: str


class DocumentSummary(Answer):
    id: str
    collection: str
    path: str
    title: str
    version: int
    sha256: str
    ref: str
    status: str
    groups: list[list[str]]
    """A key needs one group from each list."""
    url: str | None
    tags: list[str]
    owner: str | None
    language: str | None
    parents: list[str]
    valid_from: datetime | None
    valid_until: datetime | None
    review_by: datetime | None
    passages: int
    updated_at: datetime


class Document(DocumentSummary):
    text: str
    outline: list[OutlineSection]


def route_of(collection: str, path: str | None = None, part: str = "documents") -> str:
    steps = [] if path is None else path.split("/")
    return "/".join(["/v1/collections", *map(segment, [collection, part, *steps])])


class DocumentActions(Wire):
    @action
    def put(
        self,
        collection: str,
        path: str,
        data: bytes,
        groups: list[str] | None = None,
        url: str | None = None,
        title: str | None = None,
    ) -> Steps[Stored]:
        """Add or update a document, and wait until it is searchable. Its type comes from `path`.

        What is left out stays as it was; `groups=[]` clears the document's own groups.
        """
        place = route_of(collection, path)
        options = {"group": groups, "url": url, "title": title}
        stored = yield from self._typed(Stored, "PUT", place, content=data, params=options)
        if groups == []:  # A query string can't carry an empty list.
            yield from self._send("PATCH", place, json={"group": []})
        return stored

    @action
    def document(self, collection: str, path: str, version: int | None = None) -> Steps[Document]:
        """A whole document as Markdown, with its outline."""
        return self._typed(Document, "GET", route_of(collection, path), params={"version": version})

    @listing
    def documents(self, collection: str, folder: str | None = None) -> Pages[DocumentSummary]:
        """The documents in a collection that this key may see."""
        parse = DocumentSummary.model_validate
        return self._pages(parse, "GET", route_of(collection), {"folder": folder})

    @action
    def delete_document(self, collection: str, path: str) -> Steps[None]:
        """Delete a document with all its versions."""
        yield from self._send("DELETE", route_of(collection, path), once=True)

    @action
    def search(
        self,
        query: str,
        limit: int = 5,
        *,
        collections: list[str] | None = None,
        filter: Filter | None = None,
        max_tokens: int | None = None,
        effort: Literal["fast", "thorough"] | None = None,
    ) -> Steps[Hits]:
        """The passages that best answer a query, each with a `ref` for `read`."""
        body = {
            "query": query,
            "limit": limit,
            "collections": collections,
            "filter": filter,
            "max_tokens": max_tokens,
            "effort": effort,
        }
        found = yield from self._send("POST", "/v1/search", json=body)
        return Hits(map(Hit.model_validate, found["results"]), found["weak_match"])

    @action
    def read(
        self, ref: str, scope: Scope = "section", max_tokens: int | None = None
    ) -> Steps[Reference]:
        """The text behind a hit, as it was when it was cited."""
        options = {"scope": scope, "max_tokens": max_tokens}
        return self._typed(Reference, "GET", f"/v1/references/{segment(ref)}", params=options)

    @action
    def outline(self, ref: str) -> Steps[DocumentOutline]:
        """The sections of a ref's document, each with its own ref and its size."""
        return self._typed(DocumentOutline, "GET", f"/v1/references/{segment(ref)}/outline")
