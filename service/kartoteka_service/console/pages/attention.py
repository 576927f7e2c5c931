"""What needs an editor's attention: the content report, and documents that name an erased person."""

from functools import cache, partial

from fastapi import Response

from kartoteka_core.schemas import Paging
from kartoteka_core.tenancy.principal import Permission
from kartoteka_ingestion.insight.schemas import ReportQuery
from kartoteka_ingestion.schemas.names import CollectionName
from kartoteka_service.console.pages.documents import collection_names, document_at
from kartoteka_service.console.visits import PAGE_SIZE, Staff, area

router = area(Permission.WRITE_DOCUMENTS)


@router.get("/report")
def report(visit: Staff, collection: CollectionName | None = None) -> Response:
    """The report reads every document, so the page comes first and its script asks for the rest."""
    query = ReportQuery(collection=collection, limit=PAGE_SIZE)
    return visit.page(
        "report",
        collections=collection_names(visit),
        chosen=collection,
        report=visit.scripted and visit.app.library.reports.content(visit.principal, query),
        document_at=cache(partial(document_at, visit)),
    )


@router.get("/reviews")
def reviews(visit: Staff, cursor: str | None = None) -> Response:
    found = visit.app.privacy.reviews.page(visit.principal, Paging(cursor=cursor, limit=PAGE_SIZE))
    return visit.page("reviews", found=found, document_at=partial(document_at, visit))


@router.post("/reviews/{id}/dismiss")
def dismiss_review(visit: Staff, id: str) -> Response:
    visit.app.privacy.reviews.dismiss(visit.principal, id)
    return visit.go("/console/reviews", "dismissed")
