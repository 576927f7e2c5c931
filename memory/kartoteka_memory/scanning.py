"""Reads all of a tenant's records, without their vectors and past the cache."""

from collections.abc import Iterator

from sqlalchemy import bindparam, tuple_

from kartoteka_core.core import Core
from kartoteka_core.people.subjects import Subject
from kartoteka_core.storage.database import prepare
from kartoteka_core.tenancy.principal import Tenant
from kartoteka_memory.record import Record
from kartoteka_memory.shelf import open_record
from kartoteka_memory.tables import MemoryRow

_AT_ONCE = 500
_ORDER = (MemoryRow.subject_id, MemoryRow.revision)
_REACHED = tuple_(*(bindparam(column.key, type_=column.type) for column in _ORDER))
_FOLLOWING = prepare(
    MemoryRow,
    lambda rows: (
        rows.where(tuple_(*_ORDER) > _REACHED)
        .order_by(*_ORDER)
        .limit(_AT_ONCE)
        .selection(*_ORDER, MemoryRow.id, MemoryRow.record)
    ),
)


def scan(core: Core, tenant: Tenant, but: str | None = None) -> Iterator[list[tuple[str, Record]]]:
    """Pages of records with their subjects' ids, each from a short transaction.

    A record that changes meanwhile may come twice, the newer last.
    """
    subjects: dict[str, Subject | None] = {**core.subjects.all(tenant), but or "": None}
    last_subject, last_revision = "", 0
    while True:
        with core.database.read(tenant) as tx:
            rows = tx.run(_FOLLOWING, subject_id=last_subject, revision=last_revision)
        page = []
        for subject_id, _, memory_id, sealed in rows:
            if subject_id not in subjects:
                subjects[subject_id] = core.subjects.by_id(tenant, subject_id)
            if subject := subjects[subject_id]:
                page.append((subject_id, open_record(subject, memory_id, sealed)))
        yield page
        if len(rows) < _AT_ONCE:
            return
        last_subject, last_revision = rows[-1][:2]
