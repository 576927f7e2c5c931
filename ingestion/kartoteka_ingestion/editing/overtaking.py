"""A write that overtakes waiting uploads keeps the restrictions that they would have made."""

from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

from kartoteka_core.errors import KartotekaError
from kartoteka_core.jobs.queue import OPEN, JobRow
from kartoteka_core.storage.database import Transaction
from kartoteka_core.tenancy.principal import Principal
from kartoteka_ingestion.editing.departed import ALIKE, likeness, sketch_of
from kartoteka_ingestion.editing.front_matter import read_stated
from kartoteka_ingestion.editing.pending import (
    Order,
    data_of,
    has_uploads,
    is_withdrawn,
    note_of,
    with_options,
)
from kartoteka_ingestion.editing.versions import carrying
from kartoteka_ingestion.parsed import ParsedDocument
from kartoteka_ingestion.parsing import parse
from kartoteka_ingestion.readers import READERS, suffix_of
from kartoteka_ingestion.schemas.documents import DocumentOptions
from kartoteka_ingestion.sources import SourceFile, scan_archive
from kartoteka_ingestion.store.access import EVERYONE, admits, gates_of, other_source
from kartoteka_ingestion.store.catalog import (
    Found,
    Place,
    at_place,
    batches,
    settings_of,
    with_current,
)
from kartoteka_ingestion.store.sealed import Gates, Origin, origin_of
from kartoteka_ingestion.store.tables import DocumentRow, UploadRow


class _Claim(NamedTuple):
    """What one waiting upload has for the path."""

    sender: Principal
    source: str | None
    options: DocumentOptions
    body: ParsedDocument | None
    carried: Gates


class Archives:
    """Remembers what waiting ZIPs hold, since each file of a sync asks. One stays open."""

    def __init__(self, max_file_bytes: int) -> None:
        self._max_file_bytes = max_file_bytes
        self.forget()

    def forget(self) -> None:
        self._paths: dict[str, set[str]] = {}
        self._open: dict[str, dict[str, SourceFile]] = {}

    def files_if_holding(self, upload: UploadRow, path: str) -> dict[str, SourceFile]:
        if path not in self._paths.get(upload.id, {path}):
            return {}
        if (files := self._open.get(upload.id)) is None:
            files = {}
            with suppress(KartotekaError):  # Its job will index nothing.
                scan = scan_archive(data_of(upload), self._max_file_bytes)
                files = {file.path: file for file in scan.files}
            self._paths[upload.id], self._open = set(files), {upload.id: files}
        return files if path in files else {}


class Overtaken:
    """The uploads that wait for a path, and were sent before a moment."""

    def __init__(self, archives: Archives, place: Place, before: datetime) -> None:
        self._archives, self._place, self.before = archives, place, before
        self._claims: dict[str, _Claim | None] = {}

    def restricting(self, tx: Transaction, origin: Origin) -> Origin:
        """It reads their files once. So call it before the write too, which then waits for none."""
        if not has_uploads(tx):
            return origin
        collection, path = self._place
        open_jobs = tx.rows(JobRow).where(JobRow.status.in_(OPEN)).selection(JobRow.id)
        waiting = tx.rows(UploadRow).where(
            UploadRow.collection == collection,
            (UploadRow.path == path) | UploadRow.path.is_(None),
            UploadRow.pending.is_(True),
            UploadRow.created_at < self.before,
            UploadRow.job_id.in_(open_jobs),
        )
        for upload in waiting.order_by(UploadRow.created_at).all():
            if is_withdrawn(upload, path):
                continue
            if upload.id not in self._claims:
                self._claims[upload.id] = self._claim(tx, upload)
            claim = self._claims[upload.id]
            if not claim or _is_refused(claim, at_place(tx, self._place)):
                continue
            settings, stated = settings_of(tx, collection), origin.stated
            origin = with_options(origin, claim.options, upload.created_at)
            if claim.body:
                new = read_stated(claim.body, settings.front_matter, stated)[0]
                narrowed = {"gates": new.gates or stated.gates, "draft": new.draft or stated.draft}
                origin.stated = stated.model_copy(update=narrowed)
            origin = carrying(origin, claim.carried, settings, path)
        return origin

    def _claim(self, tx: Transaction, upload: UploadRow) -> _Claim | None:
        order, path = Order.model_validate_json(note_of(upload)), self._place.path
        asked, files = order.options, {}
        if upload.path:
            groups = None if asked.source_group is None else tuple(asked.source_group)
            file = SourceFile(path, lambda: data_of(upload), groups=groups)
        elif files := self._archives.files_if_holding(upload, path):
            file = files[path]
        else:
            return None
        if asked.dry_run:
            return None
        leaving = _restricted_beyond(tx, upload.collection, asked.source, files) if files else []
        body = None
        if leaving or READERS.get(suffix_of(path)) == "markdown":  # No other has front matter.
            with suppress(KartotekaError):
                body = parse(path, file.read())
        sketch = sketch_of(body.text) if body and leaving else []
        carried = []
        for found in leaving:
            origin = origin_of(found.version)
            has_its_id = file.external_id and file.external_id == origin.options.external_id
            if has_its_id or likeness(sketch, origin.sketch) >= ALIKE:
                carried += gates_of(found.document.audience)
        # An upload that was never indexed lifts nothing.
        options = DocumentOptions(
            group=asked.group or None,
            source_group=list(file.groups) if file.groups else None,
            draft=asked.draft or None,
        )
        return _Claim(order.sender(tx.tenant, upload.author), asked.source, options, body, carried)


def _is_refused(claim: _Claim, found: Found | None) -> bool:
    return found is not None and bool(
        not admits(found.document.audience, claim.sender)
        or other_source(found.document, claim.source)
    )


def _restricted_beyond(
    tx: Transaction, collection: str, source: str | None, files: dict[str, SourceFile]
) -> list[Found]:
    """The source's restricted documents that the archive lacks, and so may have renamed."""
    restricted = tx.rows(DocumentRow).where(
        DocumentRow.collection == collection,
        DocumentRow.source == source,
        DocumentRow.audience != EVERYONE,
    )
    gone = [path for (path,) in restricted.values(DocumentRow.path) if path not in files]
    return [
        found
        for paths in batches(gone)
        for found in with_current(restricted.where(DocumentRow.path.in_(paths)))
    ]
