"""Uploads that a job works through: one long file, or an archive of many."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from pydantic import BaseModel

from kartoteka_core.clock import now
from kartoteka_core.core import Core
from kartoteka_core.errors import Conflict, KartotekaError, NotFound, Unavailable
from kartoteka_core.ids import new_id
from kartoteka_core.jobs.queue import OPEN, Interrupted, Job, JobKind, JobRow, Work
from kartoteka_core.limits.quotas import note_stored
from kartoteka_core.storage.database import Transaction
from kartoteka_core.tenancy.principal import Permission, Principal
from kartoteka_ingestion.editing.collections import Collections
from kartoteka_ingestion.editing.ingest import Ingest, Ticket
from kartoteka_ingestion.editing.overtaking import Archives
from kartoteka_ingestion.editing.pending import Order, data_of, is_withdrawn, note_of
from kartoteka_ingestion.editing.planning import Planning
from kartoteka_ingestion.editing.prunes import Prunes
from kartoteka_ingestion.parsing import is_supported, parse
from kartoteka_ingestion.schemas.documents import Collection, DocumentOptions, Stored, UploadOptions
from kartoteka_ingestion.schemas.sync import (
    ArchiveOptions,
    Failure,
    Plan,
    PlanRequest,
    Prune,
    PruneRequest,
    SyncReport,
)
from kartoteka_ingestion.sources import scan_archive
from kartoteka_ingestion.store.catalog import Place
from kartoteka_ingestion.store.sealed import padded_key, seal_of
from kartoteka_ingestion.store.tables import UploadRow
from kartoteka_ingestion.sync import Sync, count

FILE_JOB = "ingest_file"
ARCHIVE_JOB = "ingest_archive"
KEEP_REPORTS = timedelta(days=7)


class _Withdrawn(Conflict):
    def __init__(self) -> None:
        super().__init__("The document was deleted or replaced after this upload was sent.")


@dataclass
class Uploads:
    core: Core
    ingest: Ingest
    planning: Planning
    prunes: Prunes
    collections: Collections
    archives: Archives

    def __post_init__(self) -> None:
        editors = Permission.WRITE_DOCUMENTS
        self.core.jobs.kinds[FILE_JOB] = JobKind(self._run_file, editors, at_once=3)
        self.core.jobs.kinds[ARCHIVE_JOB] = JobKind(self._run_archive, editors)

    def send_file(
        self, principal: Principal, place: Place, data: bytes, options: UploadOptions
    ) -> Job:
        self.ingest.admit(principal, place, data, options)
        if not is_supported(place.path):
            parse(place.path, b"")  # It raises, with the types that can be read.
        order = Order(groups=principal.groups, all_groups=principal.all_groups, options=options)
        return self._send(principal, place.collection, place.path, data, order)

    def send_archive(
        self, principal: Principal, collection: str, name: str, data: bytes, options: ArchiveOptions
    ) -> Job:
        """Sync a ZIP as the source `name`."""
        principal.require(Permission.WRITE_DOCUMENTS)
        order = Order(
            groups=principal.groups,
            all_groups=principal.all_groups,
            options=UploadOptions(group=options.group, base_url=options.base_url, source=name),
            prune=options.prune,
            force=options.force,
        )
        return self._send(principal, collection, None, data, order)

    def report(self, principal: Principal, job_id: str) -> SyncReport:
        """What became of each file. It names paths, so it is for the sender and for admins."""
        principal.require(Permission.WRITE_DOCUMENTS)
        with self.core.database.read(principal.tenant) as tx:
            upload = tx.rows(UploadRow).where(UploadRow.job_id == job_id).first()
        if upload and not upload.pending:
            sender = _Report.model_validate_json(note_of(upload))
            if principal.all_groups or (
                upload.author == principal.key_id and sender.groups <= principal.groups
            ):
                return sender.report
        raise NotFound(
            "This key has no report for that job. A report is there for 7 days after its job ends."
        )

    def sweep(self) -> None:
        """Drop the files of jobs that were cancelled or gave up, and old reports."""
        self.archives.forget()
        for tenant in self.core.tenants.all():
            with self.core.database.read(tenant) as tx:
                wanted = tx.rows(JobRow).where(JobRow.status.in_(OPEN)).selection(JobRow.id)
                spent = UploadRow.pending | (UploadRow.created_at < now() - KEEP_REPORTS)
                conditions = (spent, UploadRow.job_id.not_in(wanted))
                if not tx.rows(UploadRow).where(*conditions).count():
                    continue
            with suppress(NotFound), self.core.database.write(tenant) as tx:
                tx.rows(UploadRow).where(*conditions).delete()
                tx.after_commit(self.core.database.scrub)

    def _send(
        self, principal: Principal, collection: str, path: str | None, data: bytes, order: Order
    ) -> Job:
        self.core.quotas.require_room(principal.tenant)
        upload_id, key = new_id(), padded_key()
        seal = seal_of(key, upload_id)
        upload = UploadRow(
            id=upload_id,
            collection=collection,
            path=path,
            author=principal.key_id,
            pending=True,
            withdrawn=[],
            created_at=now(),
            key=key,
            note=seal.close(order.model_dump_json().encode(), "note"),
            data=seal.close(data, "data"),
        )
        with self.core.database.write(principal.tenant) as tx:
            job = self.core.jobs.enqueue(tx, FILE_JOB if path else ARCHIVE_JOB)
            upload.job_id = job.id
            tx.add(upload)
            note_stored(tx, len(upload.data))
            self.core.audit.change(tx, principal, "upload.send", target=job.id)
        return job

    def _run_file(self, work: Work) -> dict[str, Any]:
        def put(run: _Run, report: SyncReport) -> dict[str, Any]:
            assert run.upload.path
            stored = run.put(run.upload.path, run.data, run.order.options)
            count(report, run.upload.path, stored)
            return stored.model_dump(include={"status", "version", "passages", "embedded"})

        return self._run(work, put)

    def _run_archive(self, work: Work) -> dict[str, Any]:
        def sync(run: _Run, report: SyncReport) -> dict[str, Any]:
            order = run.order
            scan = scan_archive(run.data, self.core.settings.max_file_bytes)
            options = DocumentOptions().updated(order.options)
            source = order.options.source or ""
            Sync(
                run, source, options, prune=order.prune, force=order.force, progress=work.progress
            ).run(scan, report)
            counts = report.model_dump(
                include={"created", "updated", "unchanged", "removed", "embedded"}
            )
            return counts | {"skipped": len(report.skipped), "failed": len(report.failed)}

        return self._run(work, sync)

    def _run(
        self, work: Work, act: "Callable[[_Run, SyncReport], dict[str, Any]]"
    ) -> dict[str, Any]:
        """A job's result holds counts only. The report, with its paths, takes the file's place."""
        with self.core.database.read(work.tenant) as tx:
            upload = tx.rows(UploadRow).where(UploadRow.job_id == work.id).first()
            if upload is None:
                raise _Withdrawn
            if not upload.pending:  # An attempt finished, and crashed before it could say so.
                return _Report.model_validate_json(note_of(upload)).outcome()
            order = Order.model_validate_json(note_of(upload))
            run = _Run(self, work, upload, order, data_of(upload))
        ended = _Report(groups=order.groups, report=SyncReport())
        try:
            ended.result = act(run, ended.report)
        except Unavailable:
            raise
        except KartotekaError as error:
            ended.report.failed.append(Failure(path=upload.path or ".", error=str(error)))
            names_a_path = isinstance(error, NotFound | Conflict) and type(error) is not _Withdrawn
            ended.error = "It was refused. Its report says why." if names_a_path else str(error)
        key = padded_key()
        note = seal_of(key, upload.id).close(ended.model_dump_json().encode(), "note")
        with self.core.database.write(work.tenant) as tx:
            row = tx.rows(UploadRow).where(UploadRow.id == upload.id)
            row.update(pending=False, key=key, note=note, data=b"", withdrawn=[])
            if upload.path is None or ended.error:  # No document answers for these bytes.
                tx.after_commit(self.core.database.scrub)
        self.archives.forget()
        return ended.outcome()


class _Report(BaseModel):
    groups: frozenset[str]
    report: SyncReport
    result: dict[str, Any] = {}
    error: str | None = None

    def outcome(self) -> dict[str, Any]:
        if self.error:
            raise Conflict(self.error)
        return self.result


class _Run:
    """One attempt at an upload's job, with the rights of whoever sent it."""

    def __init__(
        self, uploads: Uploads, work: Work, upload: UploadRow, order: Order, data: bytes
    ) -> None:
        self._uploads, self._work = uploads, work
        self.upload, self.order, self.data = upload, order, data
        self._principal = order.sender(work.tenant, upload.author)

    def plan(self, request: PlanRequest) -> Plan:
        return self._uploads.planning.plan(self._principal, self.upload.collection, request)

    def put(self, path: str, data: bytes, options: UploadOptions) -> Stored:
        work, upload = self._work, self.upload

        def confirm(tx: Transaction) -> None:
            if not work.row(tx).count():
                raise Interrupted
            row = tx.rows(UploadRow).where(UploadRow.id == upload.id).first()
            if row is None or is_withdrawn(row, path):
                raise _Withdrawn

        is_alone = upload.path is not None
        ticket = Ticket(
            document_id=upload.id if is_alone else None,
            sent_at=upload.created_at,
            progress=work.progress if is_alone else None,
            confirm=confirm,
        )
        place = Place(upload.collection, path)
        return self._uploads.ingest.put(self._principal, place, data, options, ticket)

    def prune(self, request: PruneRequest) -> Prune:
        return self._uploads.prunes.prune(self._principal, self.upload.collection, request)

    def describe(self) -> Collection:
        return self._uploads.collections.get(self._principal, self.upload.collection)
