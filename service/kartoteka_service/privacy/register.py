"""The register of people's requests: who asked for what, by when, and how it ended."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from enum import StrEnum
from typing import Annotated, Literal

from pydantic import BaseModel, Field, StringConstraints
from sqlalchemy import tuple_

from kartoteka_core.clock import now
from kartoteka_core.core import Core
from kartoteka_core.errors import BadParameter, Conflict, NotFound
from kartoteka_core.ids import new_id
from kartoteka_core.ledger import Decision
from kartoteka_core.people.subjects import Identifier, Subject
from kartoteka_core.schemas import NotBlank, Page, Paging, Request, page_of
from kartoteka_core.storage.database import TenantRows, Transaction
from kartoteka_core.tenancy.principal import Permission, Principal
from kartoteka_service.privacy.deadlines import due_at
from kartoteka_service.privacy.people import People
from kartoteka_service.privacy.tables import RequestRow

Note = Annotated[str, StringConstraints(max_length=4000), NotBlank]
IdentityCheck = Literal["signed_in", "email_confirmed", "document", "in_person", "other"]
Outcome = Literal["fulfilled", "refused", "withdrawn"]


class RequestKind(StrEnum):
    ACCESS = "access"
    RECTIFICATION = "rectification"
    ERASURE = "erasure"
    RESTRICTION = "restriction"
    PORTABILITY = "portability"
    OBJECTION = "objection"


class Notes(BaseModel):
    note: str | None = None
    extension_reason: str | None = None
    refusal_reason: str | None = None


class NewRequest(Request):
    subject: Identifier
    kind: RequestKind
    received_at: datetime | None = Field(
        None, description="The month runs from here. Default: now."
    )
    identity_check: IdentityCheck | None = Field(None, description="How you know who asked.")
    note: Note | None = None


class RequestUpdate(Request):
    identity_check: IdentityCheck | None = None
    extension_reason: Note | None = Field(None, description="Adds two months. Tell the person why.")
    outcome: Outcome | None = Field(None, description="Closes the request.")
    refusal_reason: Note | None = Field(None, description="Needed with the outcome `refused`.")
    note: Note | None = None


class RequestQuery(Paging):
    status: Literal["open", "overdue", "closed"] | None = None


class PrivacyRequest(Notes):
    id: str
    subject: str | None = Field(description="Null, like the notes, once the person is erased.")
    kind: RequestKind
    received_at: datetime
    due_at: datetime
    overdue: bool = Field(description="Open past its date, or closed after it.")
    identity_check: IdentityCheck | None
    identity_checked_at: datetime | None
    extended_at: datetime | None
    outcome: Outcome | None
    closed_at: datetime | None
    erasure_id: str | None


def notes_of(row: RequestRow, subject: Subject | None) -> Notes:
    if subject is None or row.notes is None:
        return Notes()
    return Notes.model_validate_json(subject.seal.open(row.notes, f"privacy_requests/{row.id}"))


def sealed(notes: Notes, request_id: str, subject: Subject) -> bytes:
    return subject.seal.close(notes.model_dump_json().encode(), f"privacy_requests/{request_id}")


def open_erasure_requests(tx: Transaction, subject_id: str | None) -> TenantRows[RequestRow]:
    return tx.rows(RequestRow).where(
        RequestRow.subject_id == subject_id,
        RequestRow.kind == RequestKind.ERASURE,
        RequestRow.outcome.is_(None),
    )


class Register:
    def __init__(self, core: Core, people: People) -> None:
        self._core, self._people = core, people
        core.ledger.on("request.noted", self._apply_notes)

    def add(self, principal: Principal, request: NewRequest) -> PrivacyRequest:
        principal.require(Permission.HANDLE_PRIVACY)
        tenant = principal.tenant
        received_at = tenant.in_zone(request.received_at or now())
        if not now() - timedelta(days=3650) < received_at < now() + timedelta(days=1):
            raise BadParameter("received_at: must be in the past ten years.")
        subject = self._people.identify(principal, request.subject)
        subject = subject or self._core.subjects.find_or_create(principal, request.subject)
        row = RequestRow(
            id=new_id(),
            subject_id=subject.id,
            kind=request.kind,
            received_at=received_at,
            due_at=due_at(received_at, tenant.settings.time_zone, extended=False),
            identity_check=request.identity_check,
            identity_checked_at=now() if request.identity_check else None,
        )
        row.notes = sealed(Notes(note=request.note), row.id, subject)
        with self._core.database.write(tenant) as tx:
            self._core.subjects.present(tx, subject)
            tx.add(row)
            self._audit(tx, principal, "request.add", row)
            return self.view(tx, row)

    def update(
        self, principal: Principal, request_id: str, change: RequestUpdate
    ) -> PrivacyRequest:
        principal.require(Permission.HANDLE_PRIVACY)
        with self._core.database.write(principal.tenant) as tx:
            row = _one(tx, request_id)
            if row.outcome:
                raise Conflict(
                    "This request is closed. Register a new one if the person asks again."
                )
            if change.identity_check:
                row.identity_check, row.identity_checked_at = change.identity_check, now()
            if change.extension_reason:
                _extend(tx, row)
            if change.outcome or change.refusal_reason:
                _close(row, change)
            written = change.model_dump(include=set(Notes.model_fields), exclude_none=True)
            subject = self._core.subjects.by_id(principal.tenant, row.subject_id)
            if written and subject:
                self._core.subjects.present(tx, subject)
                self.rewrite(tx, row, subject, notes_of(row, subject).model_copy(update=written))
            self._audit(tx, principal, "request.update", row)
            return self.view(tx, row)

    def get(self, principal: Principal, request_id: str) -> PrivacyRequest:
        principal.require(Permission.HANDLE_PRIVACY)
        with self._core.database.read(principal.tenant) as tx:
            return self.view(tx, _one(tx, request_id))

    def page(self, principal: Principal, query: RequestQuery) -> Page[PrivacyRequest]:
        """Requests by due date, the earliest first."""
        principal.require(Permission.HANDLE_PRIVACY)
        with self._core.database.read(principal.tenant) as tx:
            rows = tx.rows(RequestRow)
            if query.status == "closed":
                rows = rows.where(RequestRow.outcome.is_not(None))
            elif query.status:
                rows = rows.where(RequestRow.outcome.is_(None))
            if query.status == "overdue":
                rows = rows.where(RequestRow.due_at < now())
            order = (RequestRow.due_at, RequestRow.id)
            if query.cursor:
                last = _one(tx, query.cursor)
                rows = rows.where(tuple_(*order) > (last.due_at, last.id))
            found = rows.order_by(*order).limit(query.limit + 1).all()
            return page_of(found, query, lambda row: self.view(tx, row), lambda row: row.id)

    def view(self, tx: Transaction, row: RequestRow) -> PrivacyRequest:
        subject = self._core.subjects.by_id(tx.tenant, row.subject_id)
        own = self._core.subjects.row(tx, row.subject_id)
        derived = {
            **notes_of(row, subject).model_dump(),
            "subject": subject.names(own).identifiers[0] if subject and own else None,
            "due_at": row.due_at.astimezone(tx.tenant.settings.time_zone),
            "overdue": (row.closed_at or now()) > row.due_at,
        }
        stored = {name: getattr(row, name) for name in PrivacyRequest.model_fields.keys() - derived}
        return PrivacyRequest(**stored, **derived)

    def rewrite(self, tx: Transaction, row: RequestRow, subject: Subject, notes: Notes) -> None:
        payload = sealed(notes, row.id, subject)
        self._core.ledger.decide(tx, [Decision("request.noted", row.id, subject.id, payload)])

    @staticmethod
    def _apply_notes(tx: Transaction, decisions: Sequence[Decision]) -> None:
        for decision in decisions:
            tx.rows(RequestRow).where(RequestRow.id == decision.target).update(
                notes=decision.payload, subject_id=decision.subject_id
            )

    def _audit(self, tx: Transaction, principal: Principal, action: str, row: RequestRow) -> None:
        self._core.audit.change(tx, principal, action, target=row.id, subject_id=row.subject_id)


def _one(tx: Transaction, request_id: str) -> RequestRow:
    if row := tx.rows(RequestRow).where(RequestRow.id == request_id).first():
        return row
    raise NotFound("There is no such request. List the register to find it.")


def _extend(tx: Transaction, row: RequestRow) -> None:
    if row.extended_at:
        raise Conflict("This request has already been extended, which can be done once.")
    if now() > row.due_at:
        raise Conflict("The first month is over, and an extension must be made within it.")
    row.extended_at = now()
    row.due_at = due_at(row.received_at, tx.tenant.settings.time_zone, extended=True)


def _close(row: RequestRow, change: RequestUpdate) -> None:
    if (change.outcome == "refused") != bool(change.refusal_reason):
        raise BadParameter("The outcome `refused` and a refusal_reason go together.")
    if change.outcome == "fulfilled" and not row.identity_check:
        raise Conflict("Record the identity_check before you close a request as fulfilled.")
    row.outcome, row.closed_at = change.outcome, now()
