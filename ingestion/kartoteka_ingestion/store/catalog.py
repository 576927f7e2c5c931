"""Finding documents and versions in SQL, and noting for the index that one has changed."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple, TypeVar

from sqlalchemy import bindparam
from sqlalchemy.orm import undefer

from kartoteka_core.clock import now
from kartoteka_core.errors import NotFound
from kartoteka_core.storage.database import Condition, TenantRows, Transaction, prepare
from kartoteka_core.tenancy.principal import Permission, Principal
from kartoteka_ingestion.schemas.documents import CollectionSettings
from kartoteka_ingestion.schemas.search import Standing
from kartoteka_ingestion.store.access import admitting, may_read, standing_of
from kartoteka_ingestion.store.tables import (
    CollectionRow,
    DocumentRow,
    LibraryRow,
    RetiredRow,
    VersionRow,
)

Item = TypeVar("Item")

_CURRENT = (VersionRow, VersionRow.id == DocumentRow.version_id)
_LIBRARY = prepare(LibraryRow, lambda rows: rows.selection(LibraryRow))
_SETTINGS = prepare(
    CollectionRow,
    lambda rows: rows.where(CollectionRow.name == bindparam("name")).selection(
        CollectionRow.settings
    ),
)


class Place(NamedTuple):
    collection: str
    path: str


class Found(NamedTuple):
    """A document with one of its versions."""

    document: DocumentRow
    version: VersionRow

    @property
    def place(self) -> Place:
        return Place(self.document.collection, self.document.path)

    @property
    def is_current(self) -> bool:
        return self.document.version_id == self.version.id

    @property
    def standing(self) -> Standing:
        if not self.is_current:
            return Standing.SUPERSEDED
        document = self.document
        return standing_of(document.draft, document.valid_from, document.valid_until, now())


class DocumentNotFound(NotFound):
    def __init__(self, place: Place) -> None:
        super().__init__(
            f"No document {place.path!r} in the collection {place.collection!r} is open to this "
            "key. List the collection, or search by title."
        )


def batches(items: Sequence[Item], size: int = 500) -> Iterator[list[Item]]:
    """Databases limit the number of values in a statement."""
    rest = iter(items)
    while batch := list(islice(rest, size)):
        yield batch


def visible(
    tx: Transaction, principal: Principal, *, pruned: bool = False
) -> TenantRows[DocumentRow]:
    """The documents that the principal may know of."""
    rows = tx.rows(DocumentRow)
    if not pruned:
        rows = rows.where(DocumentRow.pruned_at.is_(None))
    if not principal.may(Permission.WRITE_DOCUMENTS):
        rows = rows.where(DocumentRow.draft.is_(False))
    library = library_of(tx)
    own = admitting(library.audiences if library else "", principal)
    return rows if own is None else rows.where(DocumentRow.audience.in_(own))


def with_current(rows: TenantRows[DocumentRow]) -> list[Found]:
    return [Found(*row) for row in rows.join(*_CURRENT).values(DocumentRow, VersionRow)]


def prepare_current(*conditions: Condition, with_body: bool = False) -> Callable[..., list[Found]]:
    """`with_current` built once, for queries that every upload makes. Call it with the binds."""
    options = [undefer(VersionRow.body)] if with_body else []
    query = prepare(
        DocumentRow,
        lambda rows: (
            rows.where(*conditions)
            .join(*_CURRENT)
            .selection(DocumentRow, VersionRow)
            .options(*options)
        ),
    )
    return lambda tx, **values: [Found(*row) for row in tx.load(query, **values)]


_at_place = prepare_current(
    DocumentRow.collection == bindparam("collection"), DocumentRow.path == bindparam("path")
)


def library_of(tx: Transaction) -> LibraryRow | None:
    return next((row[0] for row in tx.load(_LIBRARY)), None)


def at_place(tx: Transaction, place: Place) -> Found | None:
    """Whoever may see it, and pruned or not."""
    return next(iter(_at_place(tx, **place._asdict())), None)


def find(
    tx: Transaction,
    principal: Principal,
    place: Place,
    number: int | None = None,
    *,
    pruned: bool = False,
) -> Found:
    """The current version, or the one with this number."""
    found = at_place(tx, place)
    if not found or not may_read(principal, *found) or (found.document.pruned_at and not pruned):
        raise DocumentNotFound(place)
    if number is None:
        return found
    version = versions_of(tx, found.document).where(VersionRow.number == number).first()
    if not version or not may_read(principal, found.document, version):
        raise NotFound(f"{place.path!r} has no version {number}. Its history lists them.")
    return Found(found.document, version)


def versions_of(tx: Transaction, document: DocumentRow) -> TenantRows[VersionRow]:
    return tx.rows(VersionRow).where(VersionRow.document_id == document.id)


def settings_of(tx: Transaction, collection: str) -> CollectionSettings:
    for (settings,) in tx.run(_SETTINGS, name=collection):
        return CollectionSettings.model_validate_json(settings)
    return CollectionSettings()


def publish(tx: Transaction, document: DocumentRow, passages: int) -> None:
    """Have the index replace the document's points."""
    library = retire(tx, document)
    document.revision, document.passages = library.revision, passages
    document.prune_id = document.pruned_at = None
    if document.audience not in library.audiences.splitlines():
        library.audiences += f"{document.audience}\n"


def retire(tx: Transaction, document: DocumentRow) -> LibraryRow:
    """Have the index drop the document's points."""
    library = library_of(tx)
    assert library
    library.revision += 1  # A tenant's writers take turns, so revisions commit in their order.
    if document.revision is not None:
        points = {"revision": document.revision, "passages": document.passages}
        tx.rows(RetiredRow).insert([{"at_revision": library.revision, **points}])
        document.revision = None
    return library
