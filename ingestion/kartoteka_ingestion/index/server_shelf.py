"""Keeps tenants' indexes on a Qdrant server up with SQL, for any number of processes.

Whoever finds an index behind takes the tenant's lock in the database, and brings it up to date.
"""

import logging
import shutil
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from functools import cached_property
from typing import TYPE_CHECKING

from kartoteka_core.clock import now
from kartoteka_core.core import Core
from kartoteka_core.errors import NotFound, Unavailable
from kartoteka_core.tenancy.principal import Tenant
from kartoteka_ingestion.index.base import Index
from kartoteka_ingestion.index.feed import Batch, Feed
from kartoteka_ingestion.index.shelf import Shelf, State
from kartoteka_ingestion.store.vectors import Space

if TYPE_CHECKING:
    from kartoteka_ingestion.index.server import Qdrant, ServerIndex

VACUUM_EVERY_MINUTES, VACUUM_BEGINS_WITHIN = 30, 3

log = logging.getLogger(__name__)


class ServerShelf(Shelf):
    keeps_files = False

    def __init__(self, core: Core, feed: Feed) -> None:
        super().__init__(core, feed)
        self._settings = core.settings
        self._checked: dict[str, ServerIndex] = {}
        # Files from before the move to a server would keep the vectors of deleted documents.
        shutil.rmtree(core.folder.index, ignore_errors=True)
        core.worker.every(60, self._vacuum)

    @cached_property
    def _qdrant(self) -> "Qdrant":
        try:
            from kartoteka_ingestion.index.server import Qdrant
        except ImportError:
            raise Unavailable("KARTOTEKA_QDRANT_URL needs Kartoteka's `server` extra.") from None
        return Qdrant(self._settings)

    def check(self) -> None:
        self._qdrant.collections()

    def at_hand(self, tenant: Tenant, state: State) -> Index | None:
        index = self._checked.get(tenant.id)
        if index is None or index.space != state.space.id:
            return None
        if index.position < state.revision:
            index = self._qdrant.index(tenant.id, state.space)
            index.position = index.marked() or 0
            if index.position < state.revision:
                return None
            self._checked[tenant.id] = index
        return index

    def rebuild(
        self,
        tenant: Tenant,
        space: Space,
        batches: Iterable[Batch],
        pulse: Callable[[], None],
        job_id: str,
    ) -> None:
        """In place, since a point's id fixes its content. A new space has no marker until the end."""
        index = self._prepared(tenant, space)
        for batch in batches:
            index.apply(batch.added, batch.dropped)
            index.position = batch.position or 0
            pulse()
        with self._writing(tenant.id):
            # This also drops the points that were retired while they were being written again.
            self._feed.catch_up(tenant, space, index)
            index.flush()
            try:
                self._move_to(tenant, space)
            except NotFound:  # The tenant was erased meanwhile.
                self._qdrant.drop(tenant.id)
                raise
            self._qdrant.drop(tenant.id, but=index)
            self._checked.pop(tenant.id, None)
            self._caught_up(tenant)

    def discard(self, tenant_id: str) -> None:
        with self._writing(tenant_id):
            self._checked.pop(tenant_id, None)
            self._qdrant.drop(tenant_id)

    def flush(self) -> None:
        """Each write has been flushed already."""

    def close(self) -> None:
        if "_qdrant" in vars(self):
            self._qdrant.client.close()

    def _vacuum(self) -> None:
        """By the clock, so that all processes agree, and one's death leaves nothing half done."""
        self._qdrant.vacuum(begin=now().minute % VACUUM_EVERY_MINUTES < VACUUM_BEGINS_WITHIN)

    def _writing(self, tenant_id: str) -> AbstractContextManager[object]:
        return self._database.turn(f"qdrant/{tenant_id}")

    def _caught_up(self, tenant: Tenant) -> Index | None:
        if (state := self._state(tenant)) is None:
            return None
        # A new one each time: a search that holds the old one relies on its position.
        index, known = self._qdrant.index(tenant.id, state.space), self._checked.get(tenant.id)
        marked = index.marked()
        index.position = marked or 0
        last = known.position if known and known.space == index.space else None
        if last is not None and marked is not None and last <= marked <= state.revision:
            self._feed.catch_up(tenant, state.space, index)
        elif marked is None or not self._is_sound(tenant, state, index):
            if marked is not None:
                log.warning("An index does not match the database, and is built again.")
            index, marked = self._prepared(tenant, state.space), None
            self._qdrant.drop(tenant.id)
            self._feed.catch_up(tenant, state.space, index)
        if index.position != marked:
            index.flush()
        self._checked[tenant.id] = index
        return index

    def _prepared(self, tenant: Tenant, space: Space) -> "ServerIndex":
        index = self._qdrant.index(tenant.id, space)
        with self._database.turn("qdrant"):
            self._qdrant.prepare(index.collection, space.dimensions)
        return index
