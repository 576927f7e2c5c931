"""Looking at documents, and changing their options."""

from dataclasses import replace
from typing import Any

from kartoteka_core.clock import now
from kartoteka_core.core import Core
from kartoteka_core.errors import Conflict, NotFound
from kartoteka_core.schemas import Page, page_of
from kartoteka_core.storage.database import Transaction
from kartoteka_core.tenancy.principal import Permission, Principal
from kartoteka_ingestion.editing.versions import add_version, content_of, restate
from kartoteka_ingestion.finding.references import outline_of
from kartoteka_ingestion.index.shelf import Shelf
from kartoteka_ingestion.schemas.documents import (
    Document,
    DocumentDetails,
    DocumentOptions,
    DocumentQuery,
    DocumentSummary,
    Version,
)
from kartoteka_ingestion.store.access import gates_of, may_read
from kartoteka_ingestion.store.catalog import Found, Place, find, versions_of, visible, with_current
from kartoteka_ingestion.store.sealed import Setting, body_of, card_of, origin_of
from kartoteka_ingestion.store.tables import DocumentRow, VersionRow
from kartoteka_ingestion.store.vectors import VectorStore


class Documents:
    def __init__(self, core: Core, shelf: Shelf, vectors: VectorStore) -> None:
        self._database, self._audit = core.database, core.audit
        self._shelf, self._vectors = shelf, vectors

    def get(self, principal: Principal, place: Place, version: int | None = None) -> Document:
        principal.require(Permission.READ_DOCUMENTS)
        with self._database.read(principal.tenant) as tx:
            found = find(tx, principal, place, version)
            body = body_of(found.version)
        self._audit.read(principal, "document.read", target=found.document.id)
        outline = outline_of(found.version.id, body)
        return Document(**_described(found), text=body.text, outline=outline)

    def page(
        self, principal: Principal, collection: str, query: DocumentQuery
    ) -> Page[DocumentSummary]:
        """In the order of their paths."""
        principal.require(Permission.READ_DOCUMENTS)
        with self._database.read(principal.tenant) as tx:
            rows = visible(tx, principal).where(DocumentRow.collection == collection)
            if query.cursor:
                rows = rows.where(DocumentRow.path > query.cursor)
            if query.folder:
                rows = rows.where(DocumentRow.path.istartswith(f"{query.folder}/", autoescape=True))
            found = with_current(rows.order_by(DocumentRow.path).limit(query.limit + 1))
        return page_of(found, query, summary_of, lambda one: one.document.path)

    def history(self, principal: Principal, place: Place) -> DocumentDetails:
        """With its versions, newest first. A pruned document is shown too."""
        principal.require(Permission.WRITE_DOCUMENTS)
        with self._database.read(principal.tenant) as tx:
            return _details(tx, principal, find(tx, principal, place, pruned=True))

    def describe(self, principal: Principal, document_id: str) -> DocumentDetails:
        """The same, for the id that an audit entry or an erasure gives."""
        principal.require(Permission.WRITE_DOCUMENTS)
        with self._database.read(principal.tenant) as tx:
            rows = visible(tx, principal, pruned=True).where(DocumentRow.id == document_id)
            for found in with_current(rows):
                return _details(tx, principal, found)
        raise NotFound("No document has this id. It may have been deleted.")

    def configure(
        self, principal: Principal, place: Place, changes: DocumentOptions
    ) -> DocumentSummary:
        """Naming groups also replaces those that came with a rename."""
        principal.require(Permission.WRITE_DOCUMENTS)
        tenant, content = principal.tenant, None
        with self._database.read(tenant) as tx:
            before = find(tx, principal, place).version
            origin = origin_of(before)
            retitled = changes.title is not None and changes.title != (origin.options.title or "")
            parsed = replace(body_of(before), title=origin.title) if retitled else None
        if parsed:
            content = content_of(self._vectors, tenant, parsed, changes.title, before.sha256)
            content = replace(content, commit=before.commit, restored_from=before.restored_from)
        with self._shelf.changing(tenant) as tx:
            found = find(tx, principal, place)
            if found.version.id != before.id:
                raise Conflict("The document changed meanwhile. Look at it, and try again.")
            origin = origin_of(found.version)
            origin.options = origin.options.updated(changes)
            setting = Setting(at=now(), groups=None if principal.all_groups else principal.groups)
            origin.by_hand |= dict.fromkeys(changes.model_dump(exclude_none=True), setting)
            if changes.group is not None:
                origin.carried = []
            if content:
                found = add_version(tx, principal, found.document, content, origin)
            else:
                restate(tx, found, origin)
            self._audit.change(tx, principal, "document.configure", target=found.document.id)
        return summary_of(found)


def summary_of(found: Found) -> DocumentSummary:
    return DocumentSummary(**_described(found))


def _described(found: Found) -> dict[str, Any]:
    document, version = found
    return {
        **card_of(version).model_dump(exclude={"anchors"}),
        "id": document.id,
        "collection": document.collection,
        "path": document.path,
        "version": version.number,
        "sha256": version.sha256,
        "ref": version.id,
        "status": found.standing,
        "groups": gates_of(document.audience),
        "valid_from": document.valid_from,
        "valid_until": document.valid_until,
        "review_by": document.review_by,
        "passages": version.passages,
        "updated_at": document.updated_at,
    }


def _details(tx: Transaction, principal: Principal, found: Found) -> DocumentDetails:
    document = found.document
    versions = [
        Version(
            version=version.number,
            ref=version.id,
            title=card_of(version).title,
            sha256=version.sha256,
            passages=version.passages,
            commit=version.commit,
            author=version.author,
            restored_from=version.restored_from,
            warnings=origin_of(version).warnings,
            created_at=version.created_at,
        )
        for version in versions_of(tx, document).order_by(VersionRow.number.desc()).all()
        if may_read(principal, document, version)
    ]
    return DocumentDetails(
        **_described(found),
        source=document.source,
        pruned_at=document.pruned_at,
        retrieved=document.retrieved,
        versions=versions,
    )
