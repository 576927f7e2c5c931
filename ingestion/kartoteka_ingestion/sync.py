"""One sync of a source: list, plan, send what changed, prune.

The command line runs it against the API, and an archive's job against the library itself.
"""

import hashlib
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from dataclasses import dataclass, field
from typing import Protocol

from pydantic import ValidationError

from kartoteka_core.errors import Conflict, KartotekaError, Kind
from kartoteka_ingestion.schemas.documents import Collection, DocumentOptions, Stored, UploadOptions
from kartoteka_ingestion.schemas.sync import (
    Change,
    Failure,
    ListedFile,
    Plan,
    PlanRequest,
    Prune,
    PruneRequest,
    Remark,
    Skip,
    SyncReport,
)
from kartoteka_ingestion.sources import Scan, SourceFile

UPLOADS_AT_ONCE = 4
"""While some files are parsed or committed, others keep the encoder busy."""
OUTAGES_IN_A_ROW = 5
"""One file can be `unavailable` by itself, for lack of OCR. This many mean that all will be."""
EMPTY_SOURCE = (
    "The source holds no documents, so nothing was pruned. Is it the right folder, and is it "
    "mounted? To remove documents, delete them."
)


class Destination(Protocol):
    """One collection."""

    def plan(self, request: PlanRequest) -> Plan: ...

    def put(self, path: str, data: bytes, options: UploadOptions) -> Stored: ...

    def prune(self, request: PruneRequest) -> Prune: ...

    def describe(self) -> Collection: ...


@dataclass
class Sync:
    destination: Destination
    source: str
    options: DocumentOptions = field(default_factory=DocumentOptions)
    complete: bool = True
    """False for one file of a folder, which says nothing about the others."""
    prune: bool = False
    force: bool = False
    dry_run: bool = False
    progress: Callable[[int, int], None] = lambda done, total: None

    def run(self, scan: Scan, report: SyncReport | None = None) -> SyncReport:
        """Pass a `report` to learn how far a sync came before it raised."""
        report = report or SyncReport()
        report.commit, report.dry_run = scan.commit, self.dry_run
        report.skipped += [Skip(path=one.path, reason=one.reason) for one in scan.skipped]
        report.failed += [Failure(path=one.path, error=one.error) for one in scan.failed]
        listed = {file: one for file in scan.files if (one := self._listed(file, report))}
        if self.prune and not listed:
            report.failed.append(Failure(path=".", error=EMPTY_SOURCE))
            return report
        plan = self.destination.plan(
            PlanRequest(
                source=self.source,
                files=list(listed.values()),
                options=self.options,
                unreadable=[failure.path for failure in report.failed],
                complete=self.complete,
                dry_run=self.dry_run,
            )
        )
        report.unchanged, report.gone = plan.unchanged, list(plan.gone)
        report.failed += plan.failed
        for move in plan.moved:
            report.updated += 1
            report.changes.append(Change(path=move.new, change="moved", moved_from=move.old))
        wanted = set(plan.upload)
        self._send({f: one for f, one in listed.items() if one.path in wanted}, plan, report)
        if self.prune:
            self._prune(plan, report)
        collection = self.destination.describe()
        report.hidden, report.restricted = collection.hidden, collection.restricted
        for entries in (report.skipped, report.failed, report.warnings, report.changes):
            entries.sort(key=lambda entry: entry.path)
        return report

    def _listed(self, file: SourceFile, report: SyncReport) -> ListedFile | None:
        given = {
            "external_id": file.external_id,
            "title": file.title and file.title[:300],
            "url": file.url,
            "source_group": file.groups,
            "parent": file.parents if file.parents or file.external_id else None,
        }
        try:
            own = {name: value for name, value in given.items() if value is not None}
            return ListedFile(
                path=file.path,
                sha256=hashlib.sha256(file.read()).hexdigest(),
                options=DocumentOptions.model_validate(own) if own else None,
            )
        except ValidationError as error:
            fault = error.errors()[0]
            cause = f"Its {fault['loc'][0]} {fault['msg'].removeprefix('Value error, ')}."
        except KartotekaError as error:
            cause = str(error)
        printable = file.path.encode(errors="replace").decode()
        report.failed.append(Failure(path=printable, error=cause))
        return None

    def _send(self, files: dict[SourceFile, ListedFile], plan: Plan, report: SyncReport) -> None:
        def send(file: SourceFile, listed: ListedFile) -> Stored:
            options = self.options.updated(listed.options) if listed.options else self.options
            upload = UploadOptions(
                **options.model_dump(),
                source=self.source,
                commit=report.commit,
                copied_from=plan.copied_from.get(listed.path),
                dry_run=self.dry_run,
            )
            return self.destination.put(listed.path, file.read(), upload)

        def in_two_waves() -> Iterator[tuple[str, Future[Stored]]]:
            """Changed files first: they show which texts have left, and which were only edited."""
            new = set(plan.new)
            for is_new in (False, True):
                wave = {file: one for file, one in files.items() if (one.path in new) == is_new}
                sent = {pool.submit(send, file, one): one.path for file, one in wave.items()}
                yield from ((sent[future], future) for future in as_completed(sent))

        moved, outages = {move.new for move in plan.moved}, 0
        self.progress(0, len(files))
        pool = ThreadPoolExecutor(UPLOADS_AT_ONCE)
        try:
            for done, (path, future) in enumerate(in_two_waves(), 1):
                try:
                    count(report, path, future.result(), is_counted=path in moved)
                    outages = 0
                except KartotekaError as error:
                    outages = outages + 1 if error.kind is Kind.UNAVAILABLE else 0
                    if outages == OUTAGES_IN_A_ROW or error.kind is Kind.UNAUTHENTICATED:
                        raise
                    report.failed.append(Failure(path=path, error=str(error)))
                self.progress(done, len(files))
        finally:
            pool.shutdown(cancel_futures=True)

    def _prune(self, plan: Plan, report: SyncReport) -> None:
        if not report.gone:
            return
        if not (report.created or report.updated or report.unchanged):  # only empty or bad files
            report.failed.append(Failure(path=".", error=EMPTY_SOURCE))
            return
        request = PruneRequest(
            source=self.source,
            paths=report.gone,
            since=plan.made_at,
            force=self.force,
            dry_run=self.dry_run,
        )
        try:
            pruned = self.destination.prune(request)
        except Conflict as refusal:
            report.failed.append(Failure(path=".", error=str(refusal)))
            return
        report.removed, report.prune_id, report.gone = len(pruned.paths), pruned.id, []
        report.changes += [Change(path=path, change="removed") for path in pruned.paths]


def count(report: SyncReport, path: str, stored: Stored, *, is_counted: bool = False) -> None:
    if stored.status == "skipped":
        report.skipped.append(Skip(path=path, reason=stored.warnings[0]))
        if stored.version:  # It had a body once, and that is no longer in the source.
            report.gone.append(path)
        return
    report.embedded += stored.embedded
    report.warnings += [Remark(path=path, warning=warning) for warning in stored.warnings]
    if is_counted:
        return
    setattr(report, stored.status, getattr(report, stored.status) + 1)
    if stored.moved_from in report.gone:
        report.gone.remove(stored.moved_from)
    if stored.status != "unchanged":
        change = "moved" if stored.moved_from else stored.status
        report.changes.append(Change(path=path, change=change, moved_from=stored.moved_from))
