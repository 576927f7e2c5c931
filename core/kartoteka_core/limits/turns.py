"""Shares out something scarce, such as threads or processes, between tenants."""

import threading
from collections import Counter, deque
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from contextvars import ContextVar

urgent: ContextVar[bool] = ContextVar("urgent", default=False)
"""Set for work that takes data or rights away, so that it doesn't queue behind all other work."""


class Turns:
    """A turn that ends goes to the waiting tenant that has the fewest, whoever asked first."""

    def __init__(self, in_all: int, each: int) -> None:
        self.in_all, self._each = in_all, each
        self.taken = 0
        self._held: Counter[str] = Counter()
        self._queues: dict[str, deque[Future[None]]] = {}
        self._lock = threading.Lock()

    @contextmanager
    def of(self, tenant_id: str) -> Iterator[None]:
        """For a thread, which waits."""
        wait = self.ask(tenant_id)
        try:
            if wait:
                wait.result()
            yield
        finally:
            self.leave(tenant_id, wait)

    def ask(self, tenant_id: str) -> Future[None] | None:
        """None if the turn begins at once, or else what to wait for. `leave` must follow."""
        with self._lock:
            if self.taken < self.in_all and self._held[tenant_id] < self._each:
                self._take(tenant_id)
                return None
            wait: Future[None] = Future()
            wait.set_running_or_notify_cancel()
            self._queues.setdefault(tenant_id, deque()).append(wait)
            return wait

    def leave(self, tenant_id: str, wait: Future[None] | None) -> None:
        """End the turn, or give up waiting for it."""
        with self._lock:
            if wait and not wait.done():
                self._queues[tenant_id].remove(wait)
                if not self._queues[tenant_id]:
                    del self._queues[tenant_id]
                return
            self.taken -= 1
            self._held[tenant_id] -= 1
            if not self._held[tenant_id]:
                del self._held[tenant_id]
            heir = min(self._queues, key=self._held.__getitem__, default=None)
            if heir is not None and self._held[heir] < self._each:
                # To the back of the line, so that tenants with as many turns alternate.
                queue = self._queues.pop(heir)
                self._take(heir)
                queue.popleft().set_result(None)
                if queue:
                    self._queues[heir] = queue

    def waiting(self, tenant_id: str | None = None) -> int:
        with self._lock:
            if tenant_id is None:
                return sum(map(len, self._queues.values()))
            return len(self._queues.get(tenant_id, ()))

    def _take(self, tenant_id: str) -> None:
        self.taken += 1
        self._held[tenant_id] += 1
