"""Compares a source's list of files with its documents, so that only what changed is sent."""

from collections import defaultdict
from pathlib import PurePosixPath
from typing import NamedTuple

from kartoteka_core.clock import now
from kartoteka_core.core import Core
from kartoteka_core.storage.database import Transaction
from kartoteka_core.tenancy.principal import Permission, Principal
from kartoteka_ingestion.editing.departed import note_departure
from kartoteka_ingestion.editing.ingest import is_unchanged
from kartoteka_ingestion.editing.pending import withdraw
from kartoteka_ingestion.editing.versions import moved_origin, restate
from kartoteka_ingestion.index.shelf import Shelf
from kartoteka_ingestion.readers import READERS, suffix_of
from kartoteka_ingestion.schemas.documents import DocumentOptions
from kartoteka_ingestion.schemas.sync import Failure, ListedFile, Move, Plan, PlanRequest
from kartoteka_ingestion.store.access import EVERYONE, admits, other_source
from kartoteka_ingestion.store.catalog import Place, at_place, batches
from kartoteka_ingestion.store.sealed import Envelope, bare_key
from kartoteka_ingestion.store.tables import DocumentRow, VersionRow

_MARKS: dict[str, dict[str, object]] = {
    "gone": {"missing": True},
    "back": {"missing": False},
    "changed": {"left_version_id": DocumentRow.version_id},
    "as it was": {"left_version_id": None},
}


class _Known(NamedTuple):
    document: DocumentRow
    sha256: str
    options: DocumentOptions


class Planning:
    def __init__(self, core: Core, shelf: Shelf) -> None:
        self._database, self._audit, self._shelf = core.database, core.audit, shelf
        self._shared = core.settings.shared

    def plan(self, principal: Principal, collection: str, request: PlanRequest) -> Plan:
        """Unless it is a dry run, renamed files' documents are moved now."""
        principal.require(Permission.WRITE_DOCUMENTS)
        with self._database.read(principal.tenant) as tx:
            comparison = _Comparison(principal, request, _known(tx, collection, self._shared))
        plan, marks = comparison.plan, comparison.marks()
        if not request.dry_run and (plan.moved or marks):
            with self._shelf.changing(principal.tenant) as tx:
                for mark, ids in marks.items():
                    for batch in batches(ids):
                        tx.rows(DocumentRow).where(DocumentRow.id.in_(batch)).update(**_MARKS[mark])
                note_departure(tx)
                for move in plan.moved:
                    self._move(tx, principal, collection, move)
        return plan

    def _move(self, tx: Transaction, principal: Principal, collection: str, move: Move) -> None:
        found = at_place(tx, Place(collection, move.old))
        if not found or at_place(tx, Place(collection, move.new)):
            return  # Another sync came first.
        if admits(found.document.audience, principal):
            origin = moved_origin(tx, found, move.new)
            withdraw(tx, Place(collection, move.old))
            found.document.path, found.document.missing = move.new, False
            # A pruned one returns with its upload, or its old text could outlast a bad file.
            restate(tx, found, origin, live=found.document.pruned_at is None)
            self._audit.change(tx, principal, "document.move", target=found.document.id)


def _known(tx: Transaction, collection: str, shared: bool) -> dict[str, _Known]:
    rows = tx.rows(DocumentRow).where(DocumentRow.collection == collection)
    current = rows.join(VersionRow, VersionRow.id == DocumentRow.version_id)
    return {
        document.path: _Known(
            document, sha256, Envelope(key, document.version_id).origin(origin).options
        )
        for document, sha256, key, origin in current.values(
            DocumentRow, VersionRow.sha256, bare_key(shared), VersionRow.origin
        )
    }


def _location(source: str, path: str) -> str:
    """The same for one file, whichever of the folders above it is the source."""
    return f"{source}/{path}".replace("\\", "/")


class _Comparison:
    def __init__(self, principal: Principal, request: PlanRequest, known: dict[str, _Known]):
        self._request = request
        self._files = {file.path: file for file in request.files}
        self._unreadable = {path.strip("/") for path in request.unreadable}
        self._own = [one for one in known.values() if one.document.source == request.source]
        # A document that the key can't see takes no part, so that the plan says nothing of it.
        seen = {
            path: one for path, one in known.items() if admits(one.document.audience, principal)
        }
        own = {path: one for path, one in seen.items() if one.document.source == request.source}
        self._left = {path: one for path, one in own.items() if self._has_left(path)}
        self.plan = plan = Plan(
            upload=[],
            new=[],
            copied_from={},
            moved=[],
            unchanged=0,
            gone=[],
            failed=[],
            made_at=now(),
        )
        renamed = self._renames([file for file in request.files if file.path not in known])
        given_up = {
            one.document.file_sha256: path
            for path, one in own.items()
            if one.document.audience != EVERYONE and not self._still_holds(path, one)
        }
        twins = {
            _location(document.source, path): document
            for path, (document, _, _) in known.items()
            if document.source and document.source != request.source and not document.pruned_at
        }
        for path, file in self._files.items():
            one = seen.get(path) or renamed.get(path)
            if one and (refusal := other_source(one.document, request.source)):
                plan.failed.append(Failure(path=path, error=refusal))
            elif not one and (twin := twins.get(_location(request.source, path))):
                # A second document would lack the groups of the first, and leave it stale.
                refusal = (
                    f"This file is already indexed as {twin.path!r}, from the source "
                    f"{twin.source!r}. Ingest that source, or delete that document first."
                )
                plan.failed.append(Failure(path=path, error=refusal))
            elif not one or self._differs(file, one):
                plan.upload.append(path)
                if not one:
                    plan.new.append(path)
                if path not in renamed and file.sha256 in given_up:
                    plan.copied_from[path] = given_up[file.sha256]
            elif path not in renamed:
                plan.unchanged += 1
        now_at = {move.old: move.new for move in plan.moved}
        plan.copied_from = {path: now_at.get(old, old) for path, old in plan.copied_from.items()}
        plan.gone = sorted(path for path, one in self._left.items() if not one.document.pruned_at)

    def marks(self) -> dict[str, list[str]]:
        """Which documents' texts have left their paths, or are back. Uploads look for them."""
        marks = defaultdict(list)
        for document, _, _ in self._own:
            if not (file := self._files.get(document.path)):
                if not document.missing and self._has_left(document.path):
                    marks["gone"].append(document.id)
                continue
            if document.missing:
                marks["back"].append(document.id)
            changed = file.sha256 != document.file_sha256 and document.audience != EVERYONE
            if changed != (document.left_version_id == document.version_id):
                marks["changed" if changed else "as it was"].append(document.id)
        return marks

    def _has_left(self, path: str) -> bool:
        if not self._request.complete or path in self._files:
            return False
        return self._unreadable.isdisjoint([path, "", *map(str, PurePosixPath(path).parents)])

    def _still_holds(self, path: str, one: _Known) -> bool:
        file = self._files.get(path)
        return file.sha256 == one.document.file_sha256 if file else not self._has_left(path)

    def _renames(self, new: list[ListedFile]) -> dict[str, _Known]:
        """New files that are documents whose own files have left, by their id or their bytes."""
        by_mark: defaultdict[tuple[str, str | None], list[str]] = defaultdict(list)
        for path, one in self._left.items():
            by_mark["id", one.options.external_id].append(path)
            by_mark["bytes", one.document.file_sha256].append(path)
        renamed = {}
        for kind in ("id", "bytes"):
            for file in new:
                mark = file.sha256 if kind == "bytes" else file.options and file.options.external_id
                if not mark or file.path in renamed:
                    continue
                reader, name = READERS.get(suffix_of(file.path)), PurePosixPath(file.path).name
                paths = [
                    path
                    for path in by_mark[kind, mark]
                    if path in self._left and (kind == "id" or READERS[suffix_of(path)] == reader)
                ]
                if paths:
                    old = max(paths, key=lambda path: path.endswith(name))
                    renamed[file.path] = self._left.pop(old)
                    self.plan.moved.append(Move(old=old, new=file.path))
        return renamed

    def _differs(self, file: ListedFile, one: _Known) -> bool:
        wanted = one.options.updated(self._request.options)
        wanted = wanted.updated(file.options) if file.options else wanted
        return (
            wanted != one.options
            or not is_unchanged(one.document, one.sha256, file.sha256)
            or one.document.source != self._request.source
            or one.document.pruned_at is not None
        )
