"""The personal data that core and this package keep: names, bound keys, jobs and officers' notes."""

from typing import Any

from kartoteka_core.core import Core
from kartoteka_core.jobs.queue import JobRow
from kartoteka_core.people.stores import Mention, Person, PersonalStore, held_ids
from kartoteka_core.people.subjects import Subject, SubjectRow
from kartoteka_core.storage.database import TenantRows, Transaction
from kartoteka_core.tenancy.keys import Key, KeyRow
from kartoteka_core.tenancy.principal import Tenant
from kartoteka_service.privacy.people import People
from kartoteka_service.privacy.register import Notes, Register, notes_of, sealed
from kartoteka_service.privacy.tables import ErasureRow, RequestRow


class SubjectStore(PersonalStore):
    name = "subjects"
    tables = (SubjectRow, KeyRow, JobRow, RequestRow, ErasureRow)

    def __init__(self, core: Core, people: People, register: Register) -> None:
        self._core, self._people, self._register = core, people, register
        core.subjects.on_merge.append(self._move)

    def count(self, tx: Transaction, subject_id: str) -> dict[str, int]:
        counts = {kind: rows.count() for kind, rows in _deleted(tx, subject_id).items()}
        noted = _requests(tx, subject_id).where(RequestRow.notes.is_not(None))
        return {**counts, "request_notes": noted.count()}

    def export(self, tx: Transaction, subject: Subject) -> dict[str, Any]:
        keys = tx.rows(KeyRow).where(KeyRow.subject_id == subject.id).all()
        requests = [self._register.view(tx, row) for row in _requests(tx, subject.id).all()]
        return {
            "keys": [Key.model_validate(row).model_dump(mode="json") for row in keys],
            "requests": [request.model_dump(mode="json") for request in requests],
        }

    def erase(self, tx: Transaction, subject_id: str) -> None:
        for rows in _deleted(tx, subject_id).values():
            rows.delete()
        # That a request was made and answered must stay provable; who made it need not.
        _requests(tx, subject_id).update(notes=None)
        tx.rows(ErasureRow).where(ErasureRow.subject_id == subject_id).update(order=None)

    def mentions(self, tenant: Tenant, person: Person, but: str | None) -> list[Mention]:
        with self._core.database.read(tenant) as tx:
            requests = tx.rows(RequestRow).where(RequestRow.notes.is_not(None)).all()
            held = held_ids(tx)
        texts: list[tuple[str, str, str, str]] = []
        subjects = self._core.subjects.some(tenant, held | {row.subject_id for row in requests})
        for row in requests:
            notes = notes_of(row, subjects.get(row.subject_id))
            text = "\n".join(filter(None, notes.model_dump().values()))
            texts.append(("request", row.id, row.subject_id, text))
        for holder in held:
            if known := self._people.known(tenant, subjects.get(holder)):
                texts.append(("hold", holder, holder, known.view().hold_reason or ""))
        return [
            Mention(kind, record, holder, text, person.named_in(text), held=holder in held)
            for kind, record, holder, text in texts
            if holder != but and (person.named_in(text) or person.hinted_in(text))
        ]

    def redact(self, tenant: Tenant, person: Person, mentions: list[Mention]) -> None:
        named = RequestRow.id.in_([mention.record_id for mention in mentions])
        with self._core.database.write(tenant) as tx:
            for row in tx.rows(RequestRow).where(named).all():
                if holder := self._core.subjects.by_id(tenant, row.subject_id):
                    written = notes_of(row, holder).model_dump(exclude_none=True)
                    notes = Notes(**{name: person.redact(text) for name, text in written.items()})
                    self._register.rewrite(tx, row, holder, notes)

    def erase_tenant(self, tenant_id: str) -> None:
        """All of it is in SQL."""

    def _move(self, tx: Transaction, guest: Subject, heir: Subject) -> None:
        for row in _requests(tx, guest.id).all():
            row.notes, row.subject_id = sealed(notes_of(row, guest), row.id, heir), heir.id
        # Only an erasure that was blocked can be here, and it is asked for anew.
        tx.rows(ErasureRow).where(ErasureRow.subject_id == guest.id).delete()
        # A guest's key must not come to reach the heir, nor be left naming them.
        tx.rows(KeyRow).where(KeyRow.subject_id == guest.id).delete()


def _deleted(tx: Transaction, subject_id: str) -> dict[str, TenantRows[Any]]:
    return {
        "keys": tx.rows(KeyRow).where(KeyRow.subject_id == subject_id),
        "jobs": tx.rows(JobRow).where(JobRow.subject_id == subject_id),
        "subjects": tx.rows(SubjectRow).where(SubjectRow.id == subject_id),
    }


def _requests(tx: Transaction, subject_id: str) -> TenantRows[RequestRow]:
    return tx.rows(RequestRow).where(RequestRow.subject_id == subject_id)
