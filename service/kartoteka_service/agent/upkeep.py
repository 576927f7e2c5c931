"""What happens to runs with nobody asking: resuming, expiry, retention, and the stop on restore."""

import logging
from contextlib import suppress
from datetime import timedelta
from typing import TYPE_CHECKING

from sqlalchemy import true

from kartoteka_core.clock import now
from kartoteka_core.errors import Conflict, NotFound
from kartoteka_core.logs import log_failure
from kartoteka_core.people.subjects import SubjectRow
from kartoteka_core.storage.database import Condition, Transaction
from kartoteka_core.tenancy.principal import Principal, Tenant
from kartoteka_service.agent.endings import Status
from kartoteka_service.agent.storage.listing import whose_subject
from kartoteka_service.agent.storage.store import Lost, halt, run_named, running
from kartoteka_service.agent.storage.tables import ApprovalRow, RunRow

if TYPE_CHECKING:
    from kartoteka_service.instance import Instance

WITH_MEMORY_OFF = timedelta(days=1)
"""How long a run stays after its last step, if its subject has switched memory off."""
BATCH = 500
TEND_SECONDS = 5

log = logging.getLogger(__name__)


class Upkeep:
    def __init__(self, app: "Instance") -> None:
        self._app, self._core = app, app.core
        self._opened_at = now()
        self._resuming: set[str] = set()
        app.core.worker.every(3600, self.remove_expired)

    def start(self) -> None:
        """For a server. A brief command may lack the key and the tools that a run needs."""
        self._core.worker.every(TEND_SECONDS, self.tend)

    def after_restore(self) -> None:
        """What was open in the archive may have gone on since, and must not act a second time."""
        marker = self._core.folder.restored
        if not marker.exists():
            return
        for tenant in self._core.tenants.all():
            with self._core.database.write(tenant) as tx:
                halt(tx, true(), "restored")
                # The key of a run is missing if it expired, or went with a subject, since.
                keys = self._core.subjects.all(tenant)
                owners = tx.rows(RunRow).values(RunRow.id, RunRow.subject_id)
                for run_id in [run for run, subject in owners if (subject or run) not in keys]:
                    run_named(tx, run_id).delete()
        marker.unlink()

    def abandoned(self) -> Condition:
        """The runs whose driver has died."""
        dead = RunRow.lease_until < now()
        if not self._core.settings.shared:
            # This process alone owns the folder, so a lease from before it started is dead too.
            dead |= RunRow.updated_at < self._opened_at
        return (RunRow.status == Status.RUNNING) & dead

    def tend(self) -> None:
        """Take up the abandoned runs, and end those whose approval has expired."""
        tenants = self._core.tenants
        for tenant in tenants.having(ApprovalRow, _late()):
            with suppress(NotFound), self._core.database.write(tenant) as tx:
                due = [
                    row[0] for row in tx.rows(ApprovalRow).where(_late()).values(ApprovalRow.run_id)
                ]
                halt(tx, RunRow.id.in_(due), "approval_expired", approvals="expired")
        for tenant in tenants.having(RunRow, self.abandoned()):
            with self._core.database.read(tenant) as tx:
                orphans = tx.rows(RunRow).where(self.abandoned()).values(RunRow.id)
            for run_id in {row[0] for row in orphans} - self._resuming:
                self._resuming.add(run_id)
                self._app.agent.threads.submit(self._resume, tenant, run_id)

    def remove_expired(self) -> None:
        for tenant in self._core.tenants.all():
            with self._core.database.read(tenant) as tx:
                due = tx.rows(RunRow).where(_expired(tx)).count()
            for _ in range(0, due, BATCH):
                with self._core.database.write(tenant) as tx:
                    self._remove_batch(tx)

    def _remove_batch(self, tx: Transaction) -> None:
        store = self._app.agent.store
        rows = tx.rows(RunRow).where(_expired(tx)).limit(BATCH).values(RunRow.id, RunRow.redacted)
        # A restored run would only expire again, so the ledger is spared unless it has its text.
        store.delete(tx, [row.id for row in rows if row.redacted])
        store.drop(tx, [row.id for row in rows])
        self._core.audit.change(tx, Principal.unlimited(tx.tenant), "run.expire", count=len(rows))

    def _resume(self, tenant: Tenant, run_id: str) -> None:
        """The run is taken only once it has a thread, or its lease could lapse while it waits."""
        agent = self._app.agent
        try:
            with suppress(Lost, Conflict, NotFound):
                with self._core.database.write(tenant) as tx:
                    run = agent.store.open(
                        tx, run_named(tx, run_id).where(self.abandoned()).first()
                    )
                    run.task.resumptions += 1
                    agent.store.save(tx, run, **running())
                agent.drive(tenant, run)
        except Exception as error:  # noqa: BLE001 - logged without its text, and tried again
            log_failure(log, f"Resuming run {run_id}", error)
        finally:
            self._resuming.discard(run_id)


def _late() -> Condition:
    return (ApprovalRow.status == "pending") & (ApprovalRow.expires_at <= now())


def _expired(tx: Transaction) -> Condition:
    old = RunRow.updated_at < now() - timedelta(days=tx.tenant.settings.run_retention_days)
    unwanted = whose_subject(tx, SubjectRow.memory_off.is_(True))
    frozen = whose_subject(tx, SubjectRow.hold.is_not(None) | SubjectRow.restricted)
    return (old | unwanted & (RunRow.updated_at < now() - WITH_MEMORY_OFF)) & ~frozen
