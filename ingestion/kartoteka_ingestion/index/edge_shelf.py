"""The open indexes of this process: one for each tenant, opened on demand and kept up with SQL."""

import logging
import shutil
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from kartoteka_core.core import Core
from kartoteka_core.tenancy.principal import Tenant
from kartoteka_ingestion.index.base import Index
from kartoteka_ingestion.index.builder import Step, build
from kartoteka_ingestion.index.edge import EdgeIndex
from kartoteka_ingestion.index.feed import Batch, Feed
from kartoteka_ingestion.index.shelf import Shelf, State
from kartoteka_ingestion.store.vectors import Space

MOST_OPEN = 64
SMALL_SHARE = 1 / 8
"""What a small index counts for. Opening one stops every thread, so more of them stay open."""
REBUILT_BY = "rebuilt-by"

log = logging.getLogger(__name__)


@dataclass
class _Slot:
    writing: threading.RLock = field(default_factory=threading.RLock)
    index: EdgeIndex | None = None
    used_at: float = 0
    building: set[Path] = field(default_factory=set)


class EdgeShelf(Shelf):
    keeps_files = True

    def __init__(self, core: Core, feed: Feed) -> None:
        super().__init__(core, feed)
        self._root = core.folder.index
        self._alone = not core.settings.shared
        self._slots: dict[str, _Slot] = {}

    def check(self) -> None:
        """It runs in this process."""

    def at_hand(self, tenant: Tenant, state: State) -> Index | None:
        slot = self._slot(tenant.id)
        index = slot.index
        if index is None or index.space != state.space.id:
            return None
        # What another process wrote may have been answered long ago.
        if index.position < state.revision and not self._alone:
            return None
        if index.position < state.revision and slot.writing.acquire(blocking=False):
            slot.writing.release()
            return None
        return index

    def rebuild(
        self,
        tenant: Tenant,
        space: Space,
        batches: Iterable[Batch],
        pulse: Callable[[], None],
        job_id: str,
    ) -> None:
        position = 0

        def steps() -> Iterator[Step]:
            nonlocal position
            for batch in batches:
                position = batch.position or position
                yield batch.added, batch.dropped

        with self._new_folder(tenant) as folder:
            build(folder, space.dimensions, steps(), pulse)
            (folder / REBUILT_BY).write_text(job_id)
            self._swap(tenant, space, folder, position)

    @contextmanager
    def _new_folder(self, tenant: Tenant) -> Iterator[Path]:
        """A place to build in, which is cleared afterwards unless its index was swapped in."""
        slot, folder = self._slot(tenant.id), self._folder_for(tenant)
        slot.building.add(folder)
        try:
            yield folder
        finally:
            with slot.writing:
                if folder in slot.building:
                    shutil.rmtree(folder, ignore_errors=True)
                slot.building.discard(folder)

    def _swap(self, tenant: Tenant, space: Space, folder: Path, position: int) -> None:
        """Put a newly built index to use, and with it the embedder that it was built for."""
        slot, fresh = self._slot(tenant.id), EdgeIndex.load(folder, space.id)
        fresh.position = position
        try:
            self._feed.catch_up(tenant, space, fresh)
            with slot.writing:
                self._feed.catch_up(tenant, space, fresh)
                fresh.flush()
                if not self._move_to(tenant, space):
                    return
                stale, slot.index = slot.index, fresh
                slot.building.discard(folder)
                if stale:
                    stale.close()
                self._clear(tenant.id, slot)
        finally:
            if folder in slot.building:
                fresh.close()

    def discard(self, tenant_id: str) -> None:
        slot = self._slot(tenant_id)
        with slot.writing:
            self._shut(slot)
            shutil.rmtree(self._root / tenant_id, ignore_errors=True)

    def flush(self) -> None:
        for slot in list(self._slots.values()):
            if (index := slot.index) and index.folder.exists():
                index.flush()

    def close(self) -> None:
        for slot in list(self._slots.values()):
            with slot.writing:
                self._shut(slot)

    def _writing(self, tenant_id: str) -> AbstractContextManager[object]:
        return self._slot(tenant_id).writing

    def _slot(self, tenant_id: str) -> _Slot:
        slot = self._slots.get(tenant_id) or self._slots.setdefault(tenant_id, _Slot())
        slot.used_at = time.monotonic()
        return slot

    def _caught_up(self, tenant: Tenant) -> EdgeIndex | None:
        slot = self._slot(tenant.id)
        if (state := self._state(tenant)) is None:
            return None
        if not slot.index or slot.index.space != state.space.id or not slot.index.folder.exists():
            self._shut(slot)
            self._make_room()
            slot.index = self._resumed(tenant, state, slot) or self._filled(tenant, state)
            self._clear(tenant.id, slot)
        elif slot.index.position < state.revision:
            self._feed.catch_up(tenant, state.space, slot.index)
        self.after_writes(tenant, slot.index)
        return slot.index

    def _resumed(self, tenant: Tenant, state: State, slot: _Slot) -> EdgeIndex | None:
        for folder in sorted(self._folders(tenant.id) - slot.building, reverse=True):
            if index := EdgeIndex.resume(folder, state.space.id):
                if self._is_sound(tenant, state, index):
                    return index
                log.warning("An index does not match the database, and is built again.")
                index.close()
        return None

    def _filled(self, tenant: Tenant, state: State) -> EdgeIndex:
        space = state.space
        index = EdgeIndex.create(self._folder_for(tenant), space.id, space.dimensions)
        self._feed.catch_up(tenant, space, index)
        index.flush()
        return index

    def _folder_for(self, tenant: Tenant) -> Path:
        return self._root / tenant.id / str(time.time_ns())

    def _folders(self, tenant_id: str) -> set[Path]:
        return set((self._root / tenant_id).glob("*"))

    def _clear(self, tenant_id: str, slot: _Slot) -> None:
        assert slot.index
        for folder in self._folders(tenant_id) - slot.building - {slot.index.folder}:
            shutil.rmtree(folder, ignore_errors=True)

    def _make_room(self) -> None:
        taken = 1.0
        for slot in sorted(self._slots.copy().values(), key=lambda slot: -slot.used_at):
            if (index := slot.index) is None:
                continue
            taken += SMALL_SHARE if index.is_small else 1
            if taken > MOST_OPEN and slot.writing.acquire(blocking=False):
                try:
                    self._shut(slot)
                finally:
                    slot.writing.release()

    @staticmethod
    def _shut(slot: _Slot) -> None:
        index, slot.index = slot.index, None
        if index:
            try:
                if index.folder.exists():
                    index.flush()
            finally:
                index.close()
