"""Tells other processes that a run's driver is alive, however long one of its steps takes."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime

from kartoteka_core.clock import now
from kartoteka_core.errors import NotFound, Unavailable
from kartoteka_core.jobs.worker import LEASE
from kartoteka_core.storage.database import Database
from kartoteka_core.tenancy.principal import Tenant
from kartoteka_service.agent.endings import Status
from kartoteka_service.agent.storage.store import OpenRun, run_named
from kartoteka_service.agent.storage.tables import RunRow

RENEW_SECONDS = LEASE.total_seconds() / 4


@contextmanager
def leased(database: Database, tenant: Tenant, run: OpenRun) -> Iterator[None]:
    """A lease that lapses does no harm: whoever takes the run over makes our next save fail."""
    over = threading.Event()

    def hold_until(end: datetime) -> None:
        with suppress(NotFound, Unavailable), database.write(tenant) as tx:
            ours = RunRow.status == Status.RUNNING, RunRow.revision == run.revision
            run_named(tx, run.row.id).where(*ours).update(lease_until=end)

    def renew() -> None:
        while not over.wait(RENEW_SECONDS):
            hold_until(now() + LEASE)

    # A thread of its own, since a one-shot command drives runs too, and does no chores.
    renewing = threading.Thread(target=renew, daemon=True)
    renewing.start()
    try:
        yield
    finally:
        over.set()
        renewing.join()
        if run.row.status == Status.RUNNING:  # The server is stopping, so another may go on now.
            hold_until(now())
