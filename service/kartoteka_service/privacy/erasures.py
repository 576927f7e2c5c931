"""Asking for an erasure: the dry run, what blocks one, and finding its receipt again."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field
from sqlalchemy import tuple_

from kartoteka_core.clock import now
from kartoteka_core.core import Core
from kartoteka_core.errors import NotFound
from kartoteka_core.ids import new_id
from kartoteka_core.jobs.queue import OPEN, JobRow
from kartoteka_core.people.stores import PersonalStore
from kartoteka_core.people.subjects import MAX_ALIASES, Alias, Subject, canonical
from kartoteka_core.schemas import Page, Paging, page_of
from kartoteka_core.storage.database import Transaction
from kartoteka_core.tenancy.principal import Permission, Principal, Tenant
from kartoteka_service.privacy.erasure_steps import JOB, Order, own_records
from kartoteka_service.privacy.mentions import (
    Findings,
    MentionSearch,
    MentionView,
    Namesakes,
    view_of,
)
from kartoteka_service.privacy.people import AboutPerson, Known, People, PersonView
from kartoteka_service.privacy.receipts import Receipt, Tally
from kartoteka_service.privacy.register import Note, open_erasure_requests
from kartoteka_service.privacy.tables import ErasureRow, RequestRow

WAIT_SECONDS = 30
NO_MATCH = (
    "Nothing matches that subject or those aliases, now or in an earlier erasure. "
    "Check the spelling, or search for the person first."
)
ONLY_REGISTERED = (
    "Only the register knows that identifier. Check the spelling, or search for the person. If "
    "nothing is held on them, close their request, and then erase them to clear the register."
)
ASK_ABOUT_NAMESAKES = (
    "Another subject has the same name or contact. If that is this person, link them or erase by "
    "that identifier. If not, ask again with `namesakes`: `keep` leaves the mentions that could "
    "mean either for your review, and `redact` redacts those outside the namesake's own records."
)


class ErasureRequest(AboutPerson):
    aliases: list[Alias] = Field(
        [], max_length=MAX_ALIASES, description="More names, e-mails and phones to search for."
    )
    dry_run: bool = False
    search_mentions: bool = Field(
        True, description="False erases only the person's own records, and the receipt says so."
    )
    reason: Note | None = Field(None, description="It is erased with the person.")
    namesakes: Namesakes | None = Field(None, description="Answers an erasure that was blocked.")


class Rewrite(MentionView):
    after: str


class Preview(BaseModel):
    erased: dict[str, int]
    redacted: list[Rewrite]
    held: list[MentionView]
    to_review: list[MentionView]
    documents: list[MentionView]
    searched_by_name: bool


class Erasure(BaseModel):
    id: str | None = Field(description="Null for a dry run.")
    status: Literal["completed", "pending", "blocked"]
    receipt: Receipt | None = None
    requested_at: datetime | None = None
    reason: str | None = None
    detail: str | None = Field(None, description="Why it is blocked or not done, and what to do.")
    namesakes: list[PersonView] = []
    to_review: list[str] = Field([], description="Records that may mean the person, and were left.")
    unverified_requests: list[str] = Field(
        [], description="The person's erasure requests with no identity check. They stay open."
    )
    preview: Preview | None = Field(None, description="For a dry run: exactly what would happen.")


class Erasures:
    def __init__(self, core: Core, stores: list[PersonalStore], people: People) -> None:
        self._core, self._stores, self._people = core, stores, people

    def request(self, principal: Principal, request: ErasureRequest) -> Erasure:
        principal.require(Permission.HANDLE_PRIVACY)
        tenant, order = principal.tenant, Order(**dict(request))
        subject = self._people.identify(principal, request.subject)
        earlier = self._latest(tenant, subject, order)
        if earlier and earlier.status == "pending" and not request.dry_run:
            if (resumed := self._resume(principal, earlier.id)).status != "completed":
                return resumed
            subject = self._people.identify(principal, request.subject)
            earlier = self._latest(tenant, subject, order)

        known = self._people.known(tenant, subject)
        everyone = self._people.everyone(tenant)
        search = MentionSearch(
            order.names(known), known.row.id if known else None, everyone, order.namesakes
        )
        ask = bool(search.namesakes) and order.namesakes is None
        stranger = not known or self._only_registered(tenant, known)
        found = Findings()
        if order.search_mentions and (request.dry_run or ask or stranger):
            found = search.run(tenant, self._stores)
        misnamed = stranger and search.could_be_a_subject
        ask = ask and (found.shared_name or search.shares_contact or misnamed)
        blocked = _hold_on(known) or (ASK_ABOUT_NAMESAKES if ask else None)

        if stranger and not blocked:
            if earlier and earlier.receipt and not request.dry_run and _nothing_new(found, earlier):
                return self.get(principal, earlier.id)
            if not found.certain and not (request.dry_run and (earlier or found.doubtful)):
                raise NotFound(ONLY_REGISTERED if known else NO_MATCH)
        if request.dry_run:
            erasure = Erasure(id=None, status="blocked" if blocked else "pending")
            erasure.preview = self._preview(principal, order, known, search, found)
            with self._core.database.read(tenant) as tx:
                erasure.unverified_requests = _unverified(tx, subject.id if subject else None)
        elif blocked:
            erasure = self.get(principal, self._record(principal, subject, order, known, "blocked"))
        else:
            # Someone who never was a subject becomes one, to have a key for the names meanwhile.
            subject = (
                subject if known else self._core.subjects.find_or_create(principal, order.subject)
            )
            return self._resume(
                principal, self._record(principal, subject, order, known, "pending")
            )
        erasure.detail = blocked
        erasure.namesakes = [namesake.view() for namesake in search.namesakes]
        return erasure

    def get(self, principal: Principal, erasure_id: str) -> Erasure:
        principal.require(Permission.HANDLE_PRIVACY)
        with self._core.database.read(principal.tenant) as tx:
            return self._view(tx, _one(tx, erasure_id))

    def page(self, principal: Principal, paging: Paging) -> Page[Erasure]:
        """Erasures, newest first."""
        principal.require(Permission.HANDLE_PRIVACY)
        order = (ErasureRow.requested_at, ErasureRow.id)
        with self._core.database.read(principal.tenant) as tx:
            rows = tx.rows(ErasureRow).order_by(*(column.desc() for column in order))
            if paging.cursor:
                last = _one(tx, paging.cursor)
                rows = rows.where(tuple_(*order) < (last.requested_at, last.id))
            found = rows.limit(paging.limit + 1).all()
            return page_of(found, paging, lambda row: self._view(tx, row), lambda row: row.id)

    def of(self, principal: Principal, identifier: str) -> Page[Erasure]:
        """The erasures of whoever had this identifier, found by its tombstone."""
        principal.require(Permission.HANDLE_PRIVACY)
        with self._core.database.read(principal.tenant) as tx:
            return Page(items=[self._view(tx, row) for row in self._buried(tx, identifier)])

    def _only_registered(self, tenant: Tenant, known: Known) -> bool:
        """An open request makes a subject even of a mistyped identifier, which is no match."""
        row = known.row
        if row.revision or len(known.names) > 1:
            return False
        with self._core.database.read(tenant) as tx:
            waiting = tx.rows(RequestRow).where(RequestRow.outcome.is_(None))
            if not waiting.where(RequestRow.subject_id == row.id).count():
                return False
            held = own_records(tx, self._stores, row.id)
        return {kind for kind, count in held.items() if count} <= {"subjects", "request_notes"}

    def _buried(self, tx: Transaction, identifier: str) -> list[ErasureRow]:
        ids = [
            one.erasure_id for one in self._core.keystore.of(tx.tenant.id).tombstones(identifier)
        ]
        rows = tx.rows(ErasureRow).where(ErasureRow.id.in_(ids))
        return list(rows.order_by(ErasureRow.requested_at.desc()).all())

    def _latest(self, tenant: Tenant, subject: Subject | None, order: Order) -> ErasureRow | None:
        with self._core.database.read(tenant) as tx:
            if subject:
                return tx.rows(ErasureRow).where(ErasureRow.subject_id == subject.id).first()
            for name in order.names(None):
                if rows := self._buried(tx, canonical(name)):
                    return rows[0]
        return None

    def _record(
        self,
        principal: Principal,
        subject: Subject | None,
        order: Order,
        known: Known | None,
        status: str,
    ) -> str:
        with self._core.database.write(principal.tenant) as tx:
            row = None
            if subject:
                row = tx.rows(ErasureRow).where(ErasureRow.subject_id == subject.id).first()
                if row and row.status != "blocked":
                    return row.id  # Another officer has just asked too.
            row = row or ErasureRow(id=new_id(), requested_at=now())
            row.status, row.tally = status, Tally(was_subject=bool(known)).model_dump(mode="json")
            if subject:
                row.subject_id, row.order = subject.id, order.sealed(subject, row.id)
                own = self._core.subjects.present(tx, subject)
                if own.hold:
                    row.status = "blocked"
                elif status == "pending":
                    # The fence: from here on nothing is written about the person, or recalled.
                    own.erasing, own.revision = True, own.revision + 1
                    row.job_id = self._core.jobs.enqueue(tx, JOB, {"erasure": row.id}).id
            tx.add(row)
            action = "erasure.request" if row.status == "pending" else "erasure.blocked"
            self._core.audit.change(tx, principal, action, target=row.id, subject_id=row.subject_id)
            return row.id

    def _resume(self, principal: Principal, erasure_id: str) -> Erasure:
        """Wait for it, and give it a new job if its last one has given up."""
        with self._core.database.write(principal.tenant) as tx:
            row = _one(tx, erasure_id)
            job = _job(tx, row)
            if row.status == "pending" and (job is None or job.status not in OPEN):
                row.job_id = self._core.jobs.enqueue(tx, JOB, {"erasure": row.id}).id
        if row.job_id:
            self._core.worker.start()
            self._core.jobs.wait(principal, row.job_id, WAIT_SECONDS)
        return self.get(principal, erasure_id)

    def _view(self, tx: Transaction, row: ErasureRow) -> Erasure:
        erasure = Erasure.model_validate(
            {"id": row.id, "status": row.status, "requested_at": row.requested_at}
        )
        erasure.unverified_requests = _unverified(tx, row.subject_id)
        if row.receipt:
            erasure.receipt = Receipt.model_validate_json(row.receipt)
            erasure.to_review = row.tally["doubtful"]
            return erasure
        subject = self._core.subjects.by_id(tx.tenant, row.subject_id or "")
        if subject and row.order:
            erasure.reason = Order.of(row, subject).reason
        if row.status == "blocked":
            erasure.detail = _hold_on(self._people.known(tx.tenant, subject)) or (
                "It was blocked by a hold or a namesake. Ask again to go on, or to see what remains."
            )
        elif job := _job(tx, row):
            erasure.detail = job.error
        return erasure

    def _preview(
        self,
        principal: Principal,
        order: Order,
        known: Known | None,
        search: MentionSearch,
        found: Findings,
    ) -> Preview:
        subject_id = known.subject.id if known else ""
        with self._core.database.read(principal.tenant) as tx:
            erased = own_records(tx, self._stores, subject_id)
        self._core.audit.read(principal, "erasure.preview", subject_id=subject_id or None)
        half_done = [one for _, _, one in found.redactable if search.person.hinted_in(one.text)]
        return Preview(
            erased=erased,
            redacted=[
                Rewrite(**dict(view_of(principal, mention)), after=person.redact(mention.text))
                for _, person, mention in found.redactable
            ],
            held=[view_of(principal, mention) for mention in found.held],
            to_review=[view_of(principal, mention) for mention in (*found.doubtful, *half_done)],
            documents=[view_of(principal, mention) for mention in found.documents],
            searched_by_name=order.search_mentions and bool(search.person.full_names),
        )


def _one(tx: Transaction, erasure_id: str) -> ErasureRow:
    if row := tx.rows(ErasureRow).where(ErasureRow.id == erasure_id).first():
        return row
    raise NotFound("There is no such erasure. Search the erasures by the person's identifier.")


def _job(tx: Transaction, row: ErasureRow) -> JobRow | None:
    return tx.rows(JobRow).where(JobRow.id == row.job_id).first()


def _unverified(tx: Transaction, subject_id: str | None) -> list[str]:
    waiting = open_erasure_requests(tx, subject_id).where(RequestRow.identity_check.is_(None))
    return [row.id for row in waiting.values(RequestRow.id)]


def _hold_on(known: Known | None) -> str | None:
    reason = known and known.view().hold_reason
    return (
        f"A legal hold blocks it: {reason}. Release the hold, then ask again." if reason else None
    )


def _nothing_new(found: Findings, earlier: ErasureRow) -> bool:
    reported = {*earlier.tally["documents"], *earlier.tally["held"]}
    return not found.redactable and {mention.record_id for mention in found.certain} <= reported
