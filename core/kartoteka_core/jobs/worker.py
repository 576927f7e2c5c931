"""Runs due jobs under a lease, and periodic chores."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, NamedTuple

from sqlalchemy import delete, func, select, update

from kartoteka_core.clock import now
from kartoteka_core.errors import KartotekaError, Unavailable
from kartoteka_core.jobs.queue import OPEN, Interrupted, JobRow, Jobs, Status, Work
from kartoteka_core.limits.turns import urgent
from kartoteka_core.logs import log_failure
from kartoteka_core.storage.database import Condition, Database
from kartoteka_core.tenancy.tenants import Tenants

LEASE = timedelta(seconds=30)
KEEP_FINISHED = timedelta(days=30)

log = logging.getLogger(__name__)


class _Line(NamedTuple):
    """Jobs wait only behind those of the same kind and tenant."""

    kind: str
    tenant_id: str


@dataclass
class _Chore:
    seconds: float
    run: Callable[[], object]
    next_at: float = 0
    thread: threading.Thread | None = None


class Worker:
    """A server starts it. A one-shot command does so only by enqueuing a job of its own."""

    def __init__(self, database: Database, jobs: Jobs, tenants: Tenants, *, alone: bool) -> None:
        self._database, self._jobs, self._tenants = database, jobs, tenants
        self._alone = alone
        self.takes_jobs = True
        """Without it, this process does only its chores, and leaves jobs to other processes."""
        self._wake, self.stopping = threading.Event(), threading.Event()
        self._dispatcher = threading.Thread(target=self._dispatch, name="jobs", daemon=True)
        self._starting = threading.Lock()
        self._running: dict[str, tuple[_Line, threading.Thread]] = {}
        self._served: dict[_Line, float] = {}
        self._chores: list[_Chore] = []
        jobs.on_enqueue = self.start
        self.every(LEASE.total_seconds() / 4, self._renew_leases)
        self.every(3600, self._drop_finished)

    def every(self, seconds: float, chore: Callable[[], object]) -> None:
        """Run it when the worker starts, and then at this interval."""
        self._chores.append(_Chore(seconds, chore))

    def start(self) -> None:
        with self._starting:
            if self._dispatcher.ident is None and not self.stopping.is_set():
                if self._alone:  # so whoever held a lease is dead
                    self._set(JobRow.status == Status.RUNNING, due_at=now())
                self._dispatcher.start()
        self._wake.set()

    def stop(self) -> None:
        """Jobs stop at their next report of progress, and resume at the next start."""
        with self._starting:
            self.stopping.set()
        self._wake.set()
        if self._dispatcher.ident is not None:
            self._dispatcher.join()
        chores = [chore.thread for chore in self._chores if chore.thread]
        for thread in [*chores, *(thread for _, thread in list(self._running.values()))]:
            thread.join()

    def _dispatch(self) -> None:
        urgent.set(True)  # An urgent job can't start until this thread has written its lease.
        while not self.stopping.is_set():
            self._wake.clear()
            if self.takes_jobs:
                _guarded(self._start_due_jobs)
            for chore in self._chores:
                busy = chore.thread is not None and chore.thread.is_alive()
                if not busy and time.monotonic() >= chore.next_at:
                    chore.next_at = time.monotonic() + chore.seconds
                    chore.thread = threading.Thread(target=_guarded, args=[chore.run], daemon=True)
                    chore.thread.start()
            self._wake.wait(0.5)

    def _start_due_jobs(self) -> None:
        due = (JobRow.status.in_(OPEN), JobRow.due_at <= now(), JobRow.id.not_in([*self._running]))
        line = (JobRow.kind, JobRow.tenant_id)
        lines = select(*line, func.count()).where(*due).group_by(*line)
        with self._database.across_tenants() as session:
            found = session.execute(lines.order_by(func.min(JobRow.due_at)))
            waiting = {_Line(kind, tenant_id): count for kind, tenant_id, count in found}
        if not (shares := self._share_out(waiting)):
            return
        rows: list[JobRow] = []
        with self._database.across_tenants(write=True) as session:
            for (kind, tenant_id), count in shares.items():
                own = select(JobRow).where(*due).filter_by(kind=kind, tenant_id=tenant_id)
                next_up = own.order_by(JobRow.due_at).limit(count)
                rows += session.scalars(next_up.with_for_update(skip_locked=True))
            for row in rows:
                row.status, row.due_at = Status.RUNNING, now() + LEASE
                row.attempts += 1
        for row in rows:
            thread = threading.Thread(target=self._attempt, args=[row], daemon=True)
            self._running[row.id] = (_Line(row.kind, row.tenant_id), thread)
            thread.start()

    def _share_out(self, waiting: dict[_Line, int]) -> Counter[_Line]:
        """A free place goes to the tenant with the fewest, and then to the one served longest ago."""
        held = Counter(line for line, _ in list(self._running.values()))
        busy = Counter(line.kind for line in held.elements())
        self._served = served = {line: self._served.get(line, 0.0) for line in waiting}
        shares: Counter[_Line] = Counter()

        def has_room(line: _Line) -> bool:
            # A process of a newer version may have enqueued a kind that this one doesn't know.
            most = kind.at_once if (kind := self._jobs.kinds.get(line.kind)) else 0
            return shares[line] < waiting[line] and held[line] < most and busy[line.kind] < 2 * most

        while ready := [line for line in waiting if has_room(line)]:
            line = min(ready, key=lambda line: (held[line], served[line]))
            shares[line] += 1
            held[line] += 1
            busy[line.kind] += 1
            served[line] = time.monotonic()
        return shares

    def _attempt(self, row: JobRow) -> None:
        urgent.set(self._jobs.kinds[row.kind].urgent)
        try:
            _guarded(lambda: self._set(_leased(row), **self._outcome(row)))
        finally:
            del self._running[row.id]
            self._jobs.attempt_ended(row.id)
            self._wake.set()

    def _outcome(self, row: JobRow) -> dict[str, Any]:
        kind = self._jobs.kinds[row.kind]
        try:
            if row.attempts > kind.attempts:  # It may be what kills the process, by its memory.
                raise Unavailable("The server died during its last attempt. Send it again.")
            tenant = self._tenants.by_id(row.tenant_id)
            if tenant is None:
                raise Interrupted
            job = (row.id, tenant, row.subject_id, row.arguments)
            work = Work(*job, _leased(row), self._database, self.stopping)
            result = kind.run(work) or {}
        except Interrupted:
            return {"status": Status.QUEUED, "due_at": now(), "attempts": row.attempts - 1}
        except KartotekaError as error:
            cause, passing = str(error), isinstance(error, Unavailable)
        except Exception as error:  # noqa: BLE001 - logged without its text
            log_failure(log, f"Job {row.id} ({row.kind})", error)
            # The text of a foreign error may quote what the job was reading.
            cause, passing = f"Unexpected {type(error).__name__}; the log has its trace.", True
        else:
            return {
                "status": Status.COMPLETED,
                "result": result,
                "error": None,
                "finished_at": now(),
            }
        if passing and row.attempts < kind.attempts:
            pause = timedelta(seconds=min(2 ** (row.attempts - 1), 900))
            return {"status": Status.QUEUED, "due_at": now() + pause, "error": cause}
        return {"status": Status.FAILED, "error": cause, "finished_at": now()}

    def _renew_leases(self) -> None:
        if running := [*self._running]:
            ours = JobRow.id.in_(running) & (JobRow.status == Status.RUNNING)
            self._set(ours, due_at=now() + LEASE)

    def _drop_finished(self) -> None:
        with self._database.across_tenants(write=True) as session:
            session.execute(delete(JobRow).where(JobRow.finished_at < now() - KEEP_FINISHED))

    def _set(self, condition: Any, **values: Any) -> None:
        with self._database.across_tenants(write=True) as session:
            session.execute(update(JobRow).where(condition).values(values))


def _leased(row: JobRow) -> Condition:
    """False once the job is cancelled, or has passed to a worker that found its lease run out."""
    running = (JobRow.id == row.id) & (JobRow.status == Status.RUNNING)
    return running & (JobRow.attempts == row.attempts)


def _guarded(task: Callable[[], object]) -> None:
    try:
        task()
    except Interrupted:
        return
    except Unavailable as error:  # It comes twice a second in an outage, so it gets no trace.
        log.warning("Background work waits: %s", error)
    except Exception as error:  # noqa: BLE001 - logged without its text
        log_failure(log, "Background work", error)
