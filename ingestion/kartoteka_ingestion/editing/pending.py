"""Keeps an upload that waits in a job from undoing what happened to its path since."""

from datetime import datetime

from pydantic import BaseModel

from kartoteka_core.storage.database import Transaction, prepare
from kartoteka_core.tenancy.principal import GRANTS, Principal, Role, Tenant
from kartoteka_ingestion.index.base import label
from kartoteka_ingestion.schemas.documents import DocumentOptions, UploadOptions
from kartoteka_ingestion.store.catalog import Place
from kartoteka_ingestion.store.sealed import Origin, seal_of
from kartoteka_ingestion.store.tables import UploadRow

_ANY_UPLOAD = prepare(UploadRow, lambda rows: rows.limit(1).selection(UploadRow.id))


class Order(BaseModel):
    """What was asked for, and with which rights."""

    groups: frozenset[str]
    all_groups: bool
    options: UploadOptions
    prune: bool = False
    force: bool = False

    def sender(self, tenant: Tenant, key_id: str) -> Principal:
        return Principal(tenant, key_id, GRANTS[Role.EDITOR], self.groups, self.all_groups)


def note_of(upload: UploadRow) -> bytes:
    return seal_of(upload.key, upload.id).open(upload.note, "note")


def data_of(upload: UploadRow) -> bytes:
    """Call it inside the transaction that found the row."""
    return seal_of(upload.key, upload.id).open(upload.data, "data")


def has_uploads(tx: Transaction) -> bool:
    return bool(tx.run(_ANY_UPLOAD))


def with_options(origin: Origin, options: DocumentOptions, sent_at: datetime) -> Origin:
    """What was set by hand after the upload was sent stands."""
    later = {name: one.groups for name, one in origin.by_hand.items() if one.at > sent_at}
    carried = list(origin.carried)
    for name in ("group", "source_group"):
        gate, setter = sorted(set(getattr(options, name) or ())), later.get(name)
        # Had the upload been indexed at once, that key could not have changed the document.
        if gate and setter is not None and setter.isdisjoint(gate) and gate not in carried:
            carried.append(gate)
    standing = origin.options.updated(options.model_copy(update=dict.fromkeys(later)))
    return origin.model_copy(update={"options": standing, "carried": carried})


def withdraw(tx: Transaction, place: Place, before: datetime | None = None) -> None:
    """Drop what was sent for this path, earlier than `before` or at any time."""
    if not has_uploads(tx):
        return
    sent = tx.rows(UploadRow).where(UploadRow.collection == place.collection)
    if before:
        sent = sent.where(UploadRow.created_at < before, UploadRow.pending.is_(True))
    sent.where(UploadRow.path == place.path).delete()
    for archive in sent.where(UploadRow.path.is_(None), UploadRow.pending.is_(True)).all():
        archive.withdrawn = [*archive.withdrawn, label("path", place.path)]


def is_withdrawn(archive: UploadRow, path: str) -> bool:
    return label("path", path) in archive.withdrawn
