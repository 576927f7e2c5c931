"""The editor's pages: documents, their versions, and search."""

from typing import Annotated

from fastapi import Query, Response

from kartoteka_core.errors import NotFound
from kartoteka_core.schemas import Paging
from kartoteka_core.tenancy.principal import Permission
from kartoteka_ingestion.finding.refs import Ref
from kartoteka_ingestion.schemas import (
    DocumentDetails,
    DocumentOptions,
    DocumentQuery,
    Filter,
    Purge,
    Rollback,
    Scope,
    SearchRequest,
    Source,
)
from kartoteka_ingestion.schemas.documents import VersionNumber
from kartoteka_ingestion.schemas.names import CollectionName
from kartoteka_ingestion.store.catalog import Place
from kartoteka_service.console.visits import PAGE_SIZE, Staff, StaffVisit, area

router = area(Permission.WRITE_DOCUMENTS)

PASSAGES_PER_PAGE = 100
HITS = 10


def collection_names(visit: StaffVisit) -> list[str]:
    page = visit.app.library.collections.page(visit.principal, Paging())
    return [collection.name for collection in page.items]


def document_at(visit: StaffVisit, collection: str, path: str) -> DocumentDetails:
    return visit.app.library.documents.history(visit.principal, Place(collection, path))


def _document(visit: StaffVisit, id: str) -> tuple[DocumentDetails, Place]:
    """Pages name a document by its id, since its path may name a person."""
    document = visit.app.library.documents.describe(visit.principal, id)
    return document, Place(document.collection, document.path)


@router.get("/documents")
def documents(
    visit: Staff, collection: CollectionName | None = None, cursor: str | None = None
) -> Response:
    library, narrowed = visit.app.library, visit.kept()
    collections = library.collections.page(visit.principal, Paging()).items
    if not collections:
        return visit.page("documents", collections=[])
    name = collection or narrowed.get("collection") or collections[0].name
    after = cursor and _document(visit, cursor)[0].path
    query = DocumentQuery(folder=narrowed.get("folder"), cursor=after, limit=PAGE_SIZE)
    found = library.documents.page(visit.principal, name, query)
    found.next_cursor = found.next_cursor and found.items[-1].id
    return visit.page(
        "documents", collections=collections, chosen=name, folder=query.folder, found=found
    )


@router.post("/documents")
def narrow_documents(visit: Staff) -> Response:
    narrowed = {"collection": visit.text("collection"), "folder": visit.read(DocumentQuery).folder}
    return visit.go("/console/documents", keep=narrowed)


@router.get("/documents/{id}")
def document(
    visit: Staff,
    id: str,
    ref: str | None = None,
    mark: str | None = None,
    page: Annotated[int | None, Query(ge=1)] = None,
) -> Response:
    """`ref` picks the version and what to highlight. `mark` highlights lines or pages, as `4-9`."""
    document, _ = _document(visit, id)
    if document.pruned_at:
        return visit.go(f"/console/documents/{id}/versions")
    asked, references = Ref.parse(ref or document.ref), visit.app.library.references
    version = next((one for one in document.versions if one.ref == asked.version_id), None)
    if version is None:
        raise NotFound
    passages = references.passages(visit.principal, str(asked))
    for passage in passages:
        passage.cited |= mark in [
            "{}-{}".format(*at) for at in (passage.lines, passage.pages) if at
        ]
    first = next((number for number, one in enumerate(passages) if one.cited), 0)
    cited = references.read(visit.principal, str(asked), Scope.PASSAGE) if asked.part else None
    return visit.page(
        "document",
        document=document,
        version=version,
        outline=references.outline(visit.principal, version.ref),
        passages=passages,
        cited=cited and cited.source,
        original=_original(cited.source) if cited else document.url,
        number=page or first // PASSAGES_PER_PAGE + 1,
        size=PASSAGES_PER_PAGE,
    )


def _original(source: Source) -> str | None:
    paged = source.url and "#" not in source.url and source.path.lower().endswith(".pdf")
    return f"{source.url}#page={source.pages[0]}" if paged and source.pages else source.url


@router.get("/references/{ref}")
def follow_reference(visit: Staff, ref: str) -> Response:
    read = visit.app.library.references.read(visit.principal, ref, Scope.PASSAGE, max_tokens=1)
    document = document_at(visit, read.source.collection, read.source.path)
    return visit.go(f"/console/documents/{document.id}?ref={read.ref}#cited")


@router.get("/documents/{id}/versions")
def versions(
    visit: Staff, id: str, old: VersionNumber | None = None, new: VersionNumber | None = None
) -> Response:
    document, place = _document(visit, id)
    numbers, diff = [version.version for version in document.versions], None
    if len(numbers) > 1:
        history = visit.app.library.history
        diff = history.diff(visit.principal, place, old or numbers[1], new or numbers[0])
    return visit.page("versions", document=document, diff=diff)


@router.post("/documents/{id}/rollback")
def roll_back(visit: Staff, id: str) -> Response:
    place = _document(visit, id)[1]
    visit.app.library.history.roll_back(visit.principal, place, visit.read(Rollback))
    return visit.go(f"/console/documents/{id}/versions", "rolled_back")


@router.post("/documents/{id}/purge")
def purge(visit: Staff, id: str) -> Response:
    place, request = _document(visit, id)[1], visit.read(Purge, versions=visit.listed("version"))
    visit.app.library.deletion.purge(visit.principal, place, request)
    return visit.go(f"/console/documents/{id}/versions", "purged")


@router.post("/documents/{id}/options")
def change_options(visit: Staff, id: str) -> Response:
    """Only what was edited changes, so that what the file itself states goes on applying."""
    place = _document(visit, id)[1]
    groups = [] if visit.text("open") else visit.listed("group") or None
    edited = {
        name: visit.text(name) if visit.text(name) != visit.text(f"was_{name}") else None
        for name in ("owner", "review_by", "valid_until")
    }
    changes = visit.read(DocumentOptions, group=groups, **edited)
    changed = visit.app.library.documents.configure(visit.principal, place, changes)
    still_open = all(map(visit.principal.sees, changed.groups))
    return visit.go(f"/console/documents/{id}" if still_open else "/console/documents", "saved")


@router.post("/documents/{id}/delete")
def delete_document(visit: Staff, id: str) -> Response:
    visit.app.library.deletion.delete(visit.principal, _document(visit, id)[1])
    return visit.go("/console/documents", "deleted")


@router.get("/search")
def search(visit: Staff) -> Response:
    request = SearchRequest.model_validate(kept) if (kept := visit.kept()) else None
    found, signals = (
        visit.app.library.search.explain(visit.principal, request) if request else (None, [])
    )
    return visit.page(
        "search", asked=request, found=found, signals=signals, collections=collection_names(visit)
    )


@router.post("/search")
def ask(visit: Staff) -> Response:
    hidden = bool(visit.text("hidden"))
    request = visit.read(
        SearchRequest,
        limit=HITS,
        collections=visit.listed("collection") or None,
        filter=Filter(include_drafts=True, include_expired=True) if hidden else None,
    )
    return visit.go("/console/search", keep=request.model_dump(mode="json"))
