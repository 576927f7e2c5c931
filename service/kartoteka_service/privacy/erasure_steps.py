"""The job that carries out an erasure. Every step can be repeated after a crash."""

from collections.abc import Sequence

from pydantic import BaseModel

from kartoteka_core.clock import now
from kartoteka_core.core import Core
from kartoteka_core.errors import Unavailable
from kartoteka_core.jobs.queue import JobKind, Work
from kartoteka_core.ledger import Decision
from kartoteka_core.people.stores import PersonalStore
from kartoteka_core.people.subjects import Subject
from kartoteka_core.storage.backups import KeyCopies
from kartoteka_core.storage.database import Transaction
from kartoteka_core.storage.keystore import Tombstone
from kartoteka_core.tenancy.principal import Permission, Principal, Tenant
from kartoteka_core.text import analysis
from kartoteka_memory.personal import MemoryStore
from kartoteka_service.privacy.mentions import MentionSearch, Namesakes, redact
from kartoteka_service.privacy.people import Known, People
from kartoteka_service.privacy.receipts import Check, Receipt, Tally, remainders
from kartoteka_service.privacy.recipients import recipients_of, with_merged
from kartoteka_service.privacy.register import open_erasure_requests
from kartoteka_service.privacy.reviews import Reviews
from kartoteka_service.privacy.signatures import Signer
from kartoteka_service.privacy.tables import ErasureRow, RequestRow

JOB = "erasure"
MOST_SWEEPS = 5


class Order(BaseModel):
    """What the officer asked for."""

    subject: str
    aliases: list[str]
    namesakes: Namesakes | None
    reason: str | None
    search_mentions: bool

    def sealed(self, subject: Subject, erasure_id: str) -> bytes:
        return subject.seal.close(self.model_dump_json().encode(), f"erasures/{erasure_id}")

    @classmethod
    def of(cls, row: ErasureRow, subject: Subject) -> "Order":
        return cls.model_validate_json(subject.seal.open(row.order or b"", f"erasures/{row.id}"))

    def names(self, known: Known | None) -> list[str]:
        return [self.subject, *self.aliases, *(known.names if known else [])]


class _Completion(BaseModel):
    """Kept in the ledger, so that a restored archive has the receipt too."""

    subject_id: str
    tally: Tally
    receipt: Receipt


def own_records(
    tx: Transaction, stores: Sequence[PersonalStore], subject_id: str
) -> dict[str, int]:
    return {kind: n for store in stores for kind, n in store.count(tx, subject_id).items()}


class ErasureSteps:
    def __init__(
        self,
        core: Core,
        stores: Sequence[PersonalStore],
        memories: MemoryStore,
        people: People,
        reviews: Reviews,
        signer: Signer,
    ) -> None:
        self._core, self._stores, self._people = core, stores, people
        self._memories, self._reviews, self._signer = memories, reviews, signer
        core.jobs.kinds[JOB] = JobKind(
            self._run,
            Permission.HANDLE_PRIVACY,
            attempts=20,
            at_once=4,
            cancellable=False,
            urgent=True,
        )
        core.ledger.on("subject.erased", self._apply_erasures)
        core.ledger.on("erasure.completed", self._apply_completions)

    def _run(self, work: Work) -> None:
        tenant = work.tenant
        with self._core.database.read(tenant) as tx:
            row = tx.rows(ErasureRow).where(ErasureRow.id == work.arguments["erasure"]).all()[0]
        if row.receipt or row.subject_id is None:
            return
        tally = Tally.model_validate(row.tally)
        # The names go with the key, so all that needs them is done first.
        if known := self._people.known(tenant, self._core.subjects.by_id(tenant, row.subject_id)):
            order = Order.of(row, known.subject)
            if order.search_mentions:
                self.redact_mentions(tenant, row, tally, known, order)
            self.take_stock(tenant, row, tally, known)
            self.leave_tombstone(tenant, row, known, order)
        self.destroy(tenant, row.subject_id)
        scrubbed = self.scrub()
        copies = self.refresh_backup(tenant)
        checks = self.check(tenant, row.subject_id, tally, scrubbed)
        self.sign(
            tenant,
            row,
            _Completion(
                subject_id=row.subject_id,
                tally=tally,
                receipt=self._receipt(tenant, row, tally, checks, copies),
            ),
        )
        if copies.refreshed:
            self.refresh_backup(tenant)

    def redact_mentions(
        self, tenant: Tenant, row: ErasureRow, tally: Tally, known: Known, order: Order
    ) -> None:
        """Search and redact until a search finds nothing more, which is the receipt's check."""
        everyone = self._people.everyone(tenant)
        search = MentionSearch(order.names(known), known.subject.id, everyone, order.namesakes)
        # Documents are never redacted, so the one search for the editors' list is enough.
        stores = [store for store in self._stores if store is not self._reviews.documents]
        for _ in range(MOST_SWEEPS):
            found = search.run(tenant, stores)
            if not found.redactable:
                break
            tally.redacted |= {mention.record_id for _, _, mention in found.redactable}
            self._save(tenant, row, tally)
            redact(tenant, found)
        else:
            raise Unavailable("New mentions of the person keep being written. This is retried.")
        tally.searched, tally.searched_by_name = True, bool(search.person.full_names)
        tally.held = sorted({mention.record_id for mention in found.held})
        tally.doubtful = sorted({mention.record_id for mention in found.doubtful})
        tally.documents = self._reviews.places(tenant, search.person)

    def take_stock(self, tenant: Tenant, row: ErasureRow, tally: Tally, known: Known) -> None:
        recipients = recipients_of(self._core, tenant, known.subject.id)
        tally.sent_to_model = sum(one.times for one in recipients if one.kind == "model_provider")
        tally.sent_to_tools = sum(one.times for one in recipients if one.kind == "outside_tool")
        tally.read_by_keys = sum(one.kind == "application" for one in recipients)
        with self._core.database.read(tenant) as tx:
            tally.erased = own_records(tx, self._stores, known.subject.id)
        tally.erased["subjects"] = int(tally.was_subject)
        self._save(tenant, row, tally)

    def leave_tombstone(self, tenant: Tenant, row: ErasureRow, known: Known, order: Order) -> None:
        keys = self._core.keystore.of(tenant.id)
        identifiers = [order.subject, *known.subject.names(known.row).identifiers]
        with self._core.database.read(tenant) as tx:
            chats = self._memories.chat_tombstones(tx, known.subject, row.id)
        # Not the time of the request: while a hold blocked it, the person's memories went on.
        keys.bury([*map(keys.lookup, identifiers + chats)], Tombstone(row.id, now()))

    def destroy(self, tenant: Tenant, subject_id: str) -> None:
        with self._core.database.write(tenant) as tx:
            # An older archive has their records under the ids that they had before a merge.
            ids = with_merged(tx, subject_id)
            self._core.ledger.decide(tx, [Decision("subject.erased", one) for one in ids])

    def scrub(self) -> bool:
        """It raises unless the key file was rewritten and the database's log is empty."""
        self._core.keystore.scrub()
        self._core.database.scrub()
        analysis.clear_cache()
        return True

    def refresh_backup(self, tenant: Tenant) -> KeyCopies:
        return self._core.backups.refresh_keys(tenant.id)

    def check(self, tenant: Tenant, subject_id: str, tally: Tally, scrubbed: bool) -> list[Check]:
        results = {
            "key_destroyed": not self._core.keystore.of(tenant.id).remembers(subject_id),
        }
        # PostgreSQL's and Vault's files are out of reach, and the receipt lists them as remaining.
        if not self._core.settings.shared:
            results["files_scrubbed"] = scrubbed
        if tally.searched:
            results["no_mention_left"] = True
        with self._core.database.read(tenant) as tx:
            for store in self._stores:
                if left := store.count(tx, subject_id):
                    results[f"{store.name}_empty"] = not any(left.values())
        if failed := [name for name, passed in results.items() if not passed]:
            raise Unavailable(f"These checks failed, so there is no receipt: {', '.join(failed)}.")
        return [Check(name=name, passed=passed) for name, passed in results.items()]

    def sign(self, tenant: Tenant, row: ErasureRow, completion: _Completion) -> None:
        receipt = completion.receipt
        receipt.signature = self._signer.signature_of(receipt.model_dump(mode="json"))
        decision = Decision(
            "erasure.completed", row.id, payload=completion.model_dump_json().encode()
        )
        with self._core.database.write(tenant) as tx:
            self._core.ledger.decide(tx, [decision])

    def _receipt(
        self, tenant: Tenant, row: ErasureRow, tally: Tally, checks: list[Check], copies: KeyCopies
    ) -> Receipt:
        return Receipt(
            id=row.id,
            tenant=tenant.name,
            requested_at=row.requested_at,
            completed_at=now(),
            erased=tally.erased,
            mentions_redacted=len(tally.redacted),
            mentions_held=len(tally.held),
            mentions_to_review=len(tally.doubtful),
            documents_to_review=len(tally.documents),
            searched_by_name=tally.searched_by_name,
            backup_keys_refreshed=copies.refreshed,
            checks=checks,
            remaining=remainders(tally, copies, shared=self._core.settings.shared),
            key_id=self._signer.key_id,
            signature="",
        )

    def _save(self, tenant: Tenant, row: ErasureRow, tally: Tally) -> None:
        with self._core.database.write(tenant) as tx:
            this = tx.rows(ErasureRow).where(ErasureRow.id == row.id)
            this.update(tally=tally.model_dump(mode="json"))

    def _apply_erasures(self, tx: Transaction, decisions: Sequence[Decision]) -> None:
        # The keys go first, so a crash between the two steps leaves only unreadable rows.
        self._core.keystore.of(tx.tenant.id).destroy(*(one.target for one in decisions))
        for decision in decisions:
            for store in self._stores:
                store.erase(tx, decision.target)

    def _apply_completions(self, tx: Transaction, decisions: Sequence[Decision]) -> None:
        for decision in decisions:
            done = _Completion.model_validate_json(decision.payload)
            receipt = done.receipt
            tx.rows(ErasureRow).where(ErasureRow.id == receipt.id).delete()
            tx.add(
                ErasureRow(
                    id=receipt.id,
                    subject_id=done.subject_id,
                    status="completed",
                    tally=done.tally.model_dump(mode="json"),
                    receipt=receipt.model_dump_json(),
                    requested_at=receipt.requested_at,
                )
            )
            self._reviews.add(tx, receipt.id, done.tally.documents)
            waiting = open_erasure_requests(tx, done.subject_id)
            waiting.update(erasure_id=receipt.id)
            # As when an officer closes one, it is not fulfilled until it is known who asked.
            waiting.where(RequestRow.identity_check.is_not(None)).update(
                outcome="fulfilled", closed_at=receipt.completed_at
            )
            self._core.audit.change(
                tx,
                Principal.unlimited(tx.tenant),
                "erasure.complete",
                target=receipt.id,
                subject_id=done.subject_id,
            )
