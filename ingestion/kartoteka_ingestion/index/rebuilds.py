"""Jobs that build a tenant's index anew from SQL while its searches go on."""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import timedelta
from typing import Any

from kartoteka_core.core import Core
from kartoteka_core.errors import NotFound, Unavailable
from kartoteka_core.jobs.queue import Interrupted, Job, JobKind, JobRow, Status, Work
from kartoteka_core.storage.database import Transaction
from kartoteka_core.tenancy.principal import Permission, Principal, Tenant
from kartoteka_ingestion.index.base import Index
from kartoteka_ingestion.index.edge_shelf import REBUILT_BY
from kartoteka_ingestion.index.feed import Batch, Feed, points_in
from kartoteka_ingestion.index.shelf import Shelf, state_of
from kartoteka_ingestion.store.tables import RetiredRow, VectorRow
from kartoteka_ingestion.store.vectors import Space, VectorStore, drop_unused

REINDEX = "reindex"
TIDY = "tidy_index"

AFTER_DELETION = timedelta(minutes=10)
AFTER_GROWTH = timedelta(seconds=30)
LEAST_CHURN = 5000
"""Points outside the graph are searched one by one, which is quick up to about this many."""
SPARE_POINTS = 250
"""Replaced points keep their memory. An index may have twice as many as live ones, and these."""
KEPT_FOR_OTHERS = 20_000
"""Revisions whose retired points outlast a rebuild, for indexes that other processes keep."""


class Rebuilds:
    def __init__(self, core: Core, shelf: Shelf, feed: Feed, vectors: VectorStore) -> None:
        self._core, self._shelf, self._feed, self._vectors = core, shelf, feed, vectors
        self._grown: set[str] = set()
        self._with_deletions: dict[str, Tenant] = {}
        self._serving = False
        # Their progress counts every document, so it is for those who see every document.
        admins = Permission.ADMINISTER
        core.jobs.kinds[REINDEX] = JobKind(self._reindex, admins)
        core.jobs.kinds[TIDY] = JobKind(self._tidy, admins, attempts=50, cancellable=False)

    def reindex(self, principal: Principal) -> Job:
        """Rebuild the tenant's index, for the embedder that the settings now name."""
        principal.require(Permission.ADMINISTER)
        with self._core.database.write(principal.tenant) as tx:
            job = self._core.jobs.enqueue(tx, REINDEX, coalesce=True)
            self._core.audit.change(tx, principal, "index.rebuild", target=job.id)
        return job

    def after_deletion(self, tx: Transaction) -> None:
        """Deleted points stay in an index's files until it is built anew."""
        self._core.jobs.enqueue(tx, TIDY, delay=AFTER_DELETION, coalesce=True)
        self._with_deletions[tx.tenant.id] = tx.tenant

    def serve(self) -> None:
        """Only a process that stays has the time to build graphs."""
        self._serving = True
        self._shelf.after_writes = self._after_writes
        if self._core.settings.shared and self._shelf.keeps_files:
            self._core.worker.every(60, self.follow)

    def follow(self) -> None:
        """Do to this process's index files what a job or an erasure did in another process."""
        for folder in sorted(self._core.folder.index.glob("*")):
            if tenant := self._core.tenants.by_id(folder.name):
                self._follow(tenant, {mark.read_text() for mark in folder.glob(f"*/{REBUILT_BY}")})
            else:
                self._shelf.discard(folder.name)

    def _follow(self, tenant: Tenant, followed: set[str]) -> None:
        database = self._core.database
        done = JobRow.kind.in_([REINDEX, TIDY]), JobRow.status == Status.COMPLETED
        with database.read(tenant) as tx:
            last = tx.rows(JobRow).where(*done).order_by(JobRow.finished_at.desc()).first()
        if last is None or last.id in followed:
            return

        def stop_if_asked(done: int) -> None:
            if self._core.worker.stopping.is_set():
                raise Interrupted

        with database.turn(f"index/{tenant.id}", wait=False) as ours:
            with database.read(tenant) as tx:
                state = state_of(tx)
            if ours and state:
                self._build(tenant, state.space, last.id, stop_if_asked)

    def close(self) -> None:
        """A one-shot command won't be there for the rebuild, so its index goes with the text."""
        if not self._serving:
            for tenant in self._with_deletions.values():
                if self._shelf.keeps_files:
                    self._shelf.discard(tenant.id)
                # The tenant may have been erased since.
                with suppress(NotFound), self._core.database.write(tenant) as tx:
                    drop_unused(tx)

    def _after_writes(self, tenant: Tenant, index: Index) -> None:
        if tenant.id not in self._grown and _is_due(index):
            self._grown.add(tenant.id)
            with self._core.database.write(tenant) as tx:
                self._core.jobs.enqueue(tx, TIDY, delay=AFTER_GROWTH, coalesce=True)

    def _reindex(self, work: Work) -> dict[str, Any]:
        return self._rebuild(work, move=True)

    def _tidy(self, work: Work) -> dict[str, Any]:
        return self._rebuild(work, move=False)

    def _rebuild(self, work: Work, *, move: bool) -> dict[str, Any]:
        while True:
            with self._core.database.turn(f"index/{work.tenant.id}", wait=False) as ours:
                if ours:
                    return self._rebuild_alone(work, move=move)
            if not move:  # Waiting would hold up the tidying of every other tenant's index.
                raise Unavailable("This index is being rebuilt. It is tidied afterwards.")
            time.sleep(1)
            work.progress(0)

    def _rebuild_alone(self, work: Work, *, move: bool) -> dict[str, Any]:
        tenant, database = work.tenant, self._core.database
        with database.read(tenant) as tx:
            state, total = state_of(tx), points_in(tx)
        if state is None:
            return {"embedder": self._core.settings.embedder, "documents": 0, "passages": 0}
        space = self._vectors.configured(state.space) if move else state.space
        if move or self._shelf.keeps_files:
            result = self._build(
                tenant, space, work.id, lambda n: work.progress(min(n, total), total)
            )
        else:  # A server builds its own graphs, and vacuums by itself.
            result = {}
            self._shelf.catch_up(tenant)
        needless = state.revision - (KEPT_FOR_OTHERS if self._core.settings.shared else 0)
        with database.write(tenant) as tx:
            tx.rows(RetiredRow).where(RetiredRow.at_revision <= needless).delete()
            drop_unused(tx)
            if move:
                tx.rows(VectorRow).where(VectorRow.space != space.id).delete()
        return result

    def _build(
        self, tenant: Tenant, space: Space, job_id: str, progress: Callable[[int], None]
    ) -> dict[str, Any]:
        documents = passages = 0

        def counted() -> Iterator[Batch]:
            nonlocal documents, passages
            for batch in self._feed.batches(tenant, space, 0):
                documents += len(batch.added)
                passages += sum(len(entry.texts) for entry in batch.added)
                yield batch

        self._shelf.rebuild(
            tenant, space, counted(), lambda: progress(documents + passages), job_id
        )
        self._grown.discard(tenant.id)
        return {"embedder": space.embedder, "documents": documents, "passages": passages}


def _is_due(index: Index) -> bool:
    points = index.count()
    replaced = (index.churn - points) / 2  # Each was added once and dropped once.
    return index.churn > max(LEAST_CHURN, points / 10) or replaced > 2 * points + SPARE_POINTS
