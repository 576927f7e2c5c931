"""Removing text for good. It goes through the ledger, so that no restore brings it back."""

from collections.abc import Sequence

from kartoteka_core.core import Core
from kartoteka_core.errors import Conflict
from kartoteka_core.ledger import Decision
from kartoteka_core.storage.database import Transaction
from kartoteka_core.tenancy.principal import Permission, Principal
from kartoteka_core.text import analysis
from kartoteka_ingestion.editing.departed import forget_departed
from kartoteka_ingestion.editing.pending import withdraw
from kartoteka_ingestion.index.rebuilds import Rebuilds
from kartoteka_ingestion.index.shelf import Shelf
from kartoteka_ingestion.schemas.documents import Purge
from kartoteka_ingestion.store.access import may_read
from kartoteka_ingestion.store.catalog import (
    DocumentNotFound,
    Place,
    at_place,
    batches,
    find,
    retire,
)
from kartoteka_ingestion.store.tables import DocumentRow, UploadRow, VersionRow

DOCUMENT_DELETED = "document.deleted"
VERSION_PURGED = "document.version_purged"


class Deletion:
    def __init__(self, core: Core, shelf: Shelf, rebuilds: Rebuilds) -> None:
        self._core, self._shelf, self._rebuilds = core, shelf, rebuilds
        core.ledger.on(DOCUMENT_DELETED, self._drop_documents)
        core.ledger.on(VERSION_PURGED, self._drop_versions)

    def delete(self, principal: Principal, place: Place) -> None:
        """Every version, and any upload that waits. It reaches a pruned document too."""
        principal.require(Permission.WRITE_DOCUMENTS)
        with self._shelf.changing(principal.tenant) as tx:
            found = at_place(tx, place)
            here = (UploadRow.collection == place.collection, UploadRow.path == place.path)
            waiting = tx.rows(UploadRow).where(*here, UploadRow.pending.is_(True))
            ids = [upload_id for (upload_id,) in waiting.values(UploadRow.id)]
            if not (may_read(principal, *found) if found else ids):
                raise DocumentNotFound(place)
            self.forget(tx, principal, [found.document.id, *ids] if found else ids)

    def purge(self, principal: Principal, place: Place, request: Purge) -> None:
        """Earlier versions, such as those that name a person."""
        principal.require(Permission.WRITE_DOCUMENTS)
        with self._core.database.write(principal.tenant) as tx:
            chosen = [find(tx, principal, place, n, pruned=True) for n in set(request.versions)]
            if any(found.is_current for found in chosen):
                raise Conflict(
                    "The current version can't be purged. Upload a corrected file first, "
                    "or delete the document."
                )
            decisions = [Decision(VERSION_PURGED, found.version.id) for found in chosen]
            target = chosen[0].document.id
            self._core.audit.change(
                tx, principal, "document.purge", target=target, count=len(chosen)
            )
            self._core.ledger.decide(tx, decisions)

    def forget(self, tx: Transaction, principal: Principal, ids: Sequence[str]) -> None:
        for document_id in ids:
            self._core.audit.change(tx, principal, "document.delete", target=document_id)
        self._core.ledger.decide(tx, [Decision(DOCUMENT_DELETED, one) for one in ids])

    def _drop_documents(self, tx: Transaction, decisions: Sequence[Decision]) -> None:
        for ids in batches([decision.target for decision in decisions]):
            # A document that a job made has its upload's id, and an archive may hold only that.
            tx.rows(UploadRow).where(UploadRow.id.in_(ids)).delete()
            documents = tx.rows(DocumentRow).where(DocumentRow.id.in_(ids))
            for document in documents.all():
                withdraw(tx, Place(document.collection, document.path))
                retire(tx, document)
            documents.delete()
        self._clear_traces(tx)

    def _drop_versions(self, tx: Transaction, decisions: Sequence[Decision]) -> None:
        for ids in batches([decision.target for decision in decisions]):
            # In an old archive the version may be current, and no document is without one.
            headless = tx.rows(DocumentRow).where(DocumentRow.version_id.in_(ids))
            for document in headless.all():
                retire(tx, document)
            headless.delete()
            tx.rows(VersionRow).where(VersionRow.id.in_(ids)).delete()
        self._clear_traces(tx)

    def _clear_traces(self, tx: Transaction) -> None:
        self._rebuilds.after_deletion(tx)
        tx.after_commit(self._core.database.scrub)
        tx.after_commit(analysis.clear_cache)
        tx.after_commit(forget_departed)
