"""Dropping files. The page's script sends each as a job, and follows it."""

from pathlib import PurePosixPath

from fastapi import Response

from kartoteka_core.jobs.queue import OPEN, Status
from kartoteka_core.schemas import Request
from kartoteka_core.tenancy.principal import Permission
from kartoteka_ingestion.readers import READERS
from kartoteka_ingestion.schemas import ArchiveOptions, UploadOptions
from kartoteka_ingestion.schemas.documents import Groups
from kartoteka_ingestion.schemas.names import CollectionName, DocumentPath
from kartoteka_ingestion.sources.listing import is_zip
from kartoteka_ingestion.sources.manifest import MANIFEST_NAME
from kartoteka_ingestion.store.catalog import Place
from kartoteka_service.console.pages.documents import collection_names
from kartoteka_service.console.visits import Staff, area
from kartoteka_service.http.deps import RawBody

router = area(Permission.WRITE_DOCUMENTS)

WAIT_SECONDS = 0.5


class Dropped(Request):
    collection: CollectionName
    path: DocumentPath
    groups: Groups | None


@router.get("/upload")
def upload_page(visit: Staff, document: str | None = None, collection: str = "") -> Response:
    """With `document`, it takes one file as that document's next version."""
    replaced = document and visit.app.library.documents.describe(visit.principal, document)
    return visit.page(
        "upload",
        replaced=replaced,
        chosen=collection,
        collections=collection_names(visit),
        suffixes=[PurePosixPath(replaced.path).suffix.lower()] if replaced else [*READERS, ".zip"],
        manifest=MANIFEST_NAME.pattern,
        limit=visit.app.core.settings.max_file_bytes,
    )


@router.put("/upload")
def upload(visit: Staff, data: RawBody) -> Response:
    path = "/".join([*visit.listed("folder", "/"), visit.text("path")])
    file = visit.read(Dropped, path=path, groups=visit.listed("groups") or None)
    uploads, principal = visit.app.library.uploads, visit.principal
    if is_zip(file.path):
        options = ArchiveOptions(group=file.groups)
        job = uploads.send_archive(principal, file.collection, visit.text("path"), data, options)
    else:
        place = Place(file.collection, file.path)
        job = uploads.send_file(principal, place, data, UploadOptions(group=file.groups))
    return visit.go(f"/console/upload/{job.id}")


@router.get("/upload/{id}")
def upload_progress(visit: Staff, id: str) -> Response:
    job = visit.app.core.jobs.wait(visit.principal, id, WAIT_SECONDS)
    reported = job.status == Status.COMPLETED
    report = visit.app.library.uploads.report(visit.principal, id) if reported else None
    return visit.page("upload_state", job=job, busy=job.status in OPEN, report=report)
