"""Jobs as rows. They are enqueued in the caller's transaction, and carry ids only."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum
from typing import Any
from weakref import WeakValueDictionary

from pydantic import BaseModel, ConfigDict
from sqlalchemy import Index
from sqlalchemy.orm import Mapped, mapped_column

from kartoteka_core.clock import now
from kartoteka_core.errors import Conflict, NotFound
from kartoteka_core.ids import new_id
from kartoteka_core.schemas import Page, Paging, page_of
from kartoteka_core.storage.database import Condition, Database, TenantRows, Transaction
from kartoteka_core.storage.tables import TenantOwned
from kartoteka_core.tenancy.principal import Permission, Principal, Tenant


class Status(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    COMPLETED = "completed"
    FAILED = "failed"
    CANCELLED = "cancelled"


OPEN = (Status.QUEUED, Status.RUNNING)
LONGEST_PAUSE_SECONDS = 0.5


class JobRow(TenantOwned):
    __tablename__ = "jobs"
    __table_args__ = (Index("ix_jobs_due", "status", "due_at"),)

    id: Mapped[str] = mapped_column(primary_key=True)
    kind: Mapped[str]
    subject_id: Mapped[str | None] = mapped_column(index=True)
    """The job goes when this subject is erased."""
    arguments: Mapped[dict[str, Any]]
    status: Mapped[str] = mapped_column(default=Status.QUEUED)
    attempts: Mapped[int] = mapped_column(default=0)
    due_at: Mapped[datetime]
    """When a queued job may start, and when a running job's lease ends."""
    done: Mapped[int] = mapped_column(default=0)
    total: Mapped[int | None]
    result: Mapped[dict[str, Any]] = mapped_column(default=dict)
    error: Mapped[str | None]
    created_at: Mapped[datetime]
    finished_at: Mapped[datetime | None]


class Job(BaseModel):
    model_config = ConfigDict(from_attributes=True)

    id: str
    kind: str
    status: Status
    attempts: int
    done: int
    total: int | None
    result: dict[str, Any]
    error: str | None
    created_at: datetime
    finished_at: datetime | None


class Interrupted(Exception):
    """The job was cancelled or erased, or the instance is stopping. Let it pass."""


@dataclass(frozen=True)
class Work:
    """One attempt at a job. Any attempt may be repeated, so a handler must be idempotent."""

    id: str
    tenant: Tenant
    subject_id: str | None
    arguments: dict[str, Any]
    _leased: Condition
    _database: Database
    _stopping: threading.Event

    def progress(self, done: int, total: int | None = None) -> None:
        """Report how far it is. Long handlers call it often: this is where they are stopped."""
        with self._database.write(self.tenant) as tx:
            if not self.row(tx).update(done=done, total=total) or self._stopping.is_set():
                raise Interrupted

    def row(self, tx: Transaction) -> TenantRows[JobRow]:
        """The job's row, for as long as the job is meant to run."""
        return tx.rows(JobRow).where(self._leased)


@dataclass(frozen=True)
class JobKind:
    run: Callable[[Work], dict[str, Any] | None]
    """Returns the job's result. `Unavailable` and unexpected errors are retried; others are not."""
    visible_with: Permission
    attempts: int = 5
    at_once: int = 1
    """Of one tenant, in one process. There is as much room again, so no tenant takes it all."""
    cancellable: bool = True
    urgent: bool = False
    """Its writes go ahead of others that wait."""


class Jobs:
    def __init__(self, database: Database) -> None:
        self._database = database
        self.kinds: dict[str, JobKind] = {}
        self.on_enqueue: Callable[[], None] = lambda: None
        self._awaited: WeakValueDictionary[str, threading.Event] = WeakValueDictionary()

    def enqueue(
        self,
        tx: Transaction,
        kind: str,
        arguments: dict[str, Any] | None = None,
        *,
        subject_id: str | None = None,
        delay: timedelta = timedelta(0),
        coalesce: bool = False,
    ) -> Job:
        """With `coalesce`, an equal job that has not started stands for this one too."""
        arguments, due_at = arguments or {}, now() + delay
        tx.after_commit(self.on_enqueue)
        if coalesce:
            waiting = tx.rows(JobRow).where(
                JobRow.status == Status.QUEUED, JobRow.kind == kind, JobRow.subject_id == subject_id
            )
            for row in waiting.all():
                # The update also keeps a worker from starting it before this transaction ends.
                this = waiting.where(JobRow.id == row.id)
                if row.arguments == arguments and this.update(due_at=min(row.due_at, due_at)):
                    return Job.model_validate(row)
        row = JobRow(
            id=new_id(),
            kind=kind,
            subject_id=subject_id,
            arguments=arguments,
            due_at=due_at,
            created_at=now(),
        )
        return Job.model_validate(tx.add(row))

    def get(self, principal: Principal, job_id: str) -> Job:
        with self._database.read(principal.tenant) as tx:
            return Job.model_validate(self._one(tx, principal, job_id))

    def wait(self, principal: Principal, job_id: str, seconds: float) -> Job:
        """The job once it has ended, or as it is when the time is up."""
        deadline, pause = time.monotonic() + seconds, 0.02
        changed = self._awaited.setdefault(job_id, threading.Event())
        while (job := self.get(principal, job_id)).status in OPEN and time.monotonic() < deadline:
            # Another process's worker can't tell us, and asking often would slow the job down.
            changed.wait(min(pause, deadline - time.monotonic()))
            changed.clear()
            pause = min(pause * 1.25, LONGEST_PAUSE_SECONDS)
        return job

    def attempt_ended(self, job_id: str) -> None:
        if changed := self._awaited.get(job_id):
            changed.set()

    def page(self, principal: Principal, paging: Paging) -> Page[Job]:
        """The jobs that the principal may see, newest first."""
        with self._database.read(principal.tenant) as tx:
            rows = self._visible(tx, principal)
            if paging.cursor:
                last = self._one(tx, principal, paging.cursor)
                rows = rows.where(JobRow.created_at < last.created_at)
            found = rows.order_by(JobRow.created_at.desc()).limit(paging.limit + 1).all()
        return page_of(found, paging, Job.model_validate, lambda row: row.id)

    def cancel(self, principal: Principal, job_id: str) -> Job:
        with self._database.write(principal.tenant) as tx:
            row = self._one(tx, principal, job_id)
            if not self.kinds[row.kind].cancellable:
                raise Conflict(f"A job of kind {row.kind!r} always runs to its end.")
            if row.status in OPEN:
                row.status, row.finished_at = Status.CANCELLED, now()
            return Job.model_validate(row)

    def _visible(self, tx: Transaction, principal: Principal) -> TenantRows[JobRow]:
        principal.require(Permission.WRITE_DOCUMENTS, Permission.HANDLE_PRIVACY)
        kinds = [name for name, kind in self.kinds.items() if principal.may(kind.visible_with)]
        return tx.rows(JobRow).where(JobRow.kind.in_(kinds))

    def _one(self, tx: Transaction, principal: Principal, job_id: str) -> JobRow:
        if row := self._visible(tx, principal).where(JobRow.id == job_id).first():
            return row
        raise NotFound("There is no such job. List the jobs to find it.")
