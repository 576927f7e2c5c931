"""What every step of a run works with: the run, the caller's rights as they are now, and a clock."""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeVar

from kartoteka_core.clock import now
from kartoteka_core.storage.database import Transaction
from kartoteka_core.tenancy.keys import KeyRow
from kartoteka_core.tenancy.principal import Permission, Principal, Tenant
from kartoteka_service.agent import agents
from kartoteka_service.agent.endings import End
from kartoteka_service.agent.loop import spans
from kartoteka_service.agent.schemas import Step
from kartoteka_service.agent.storage.listing import fenced_off
from kartoteka_service.agent.storage.store import NoSuchRun, OpenRun, run_named, running
from kartoteka_service.agent.task import Json
from kartoteka_service.agent.toolbox.connections import Connections
from kartoteka_service.agent.toolbox.offers import Offer

if TYPE_CHECKING:
    from kartoteka_service.instance import Instance

Answer = TypeVar("Answer")
Listener = Callable[[str, Json], object]
"""Told of each event of a run, by name."""


def unheard(event: str, data: Json) -> None:
    """The listener of a run that nobody follows."""


class Context:
    def __init__(self, app: "Instance", tenant: Tenant, run: OpenRun, tell: Listener) -> None:
        self.app, self.tenant, self.run, self.task, self.tell = app, tenant, run, run.task, tell
        self.connections = Connections(app.agent.toolbox.servers)
        self.has_memory = False
        """Whether there is a subject, whose memory is switched on."""
        self._began = time.monotonic() - run.task.usage.seconds
        with app.core.database.read(tenant) as tx:
            self.config = agents.find(tx, run.row.agent, run.row.agent_version).config

    @property
    def principal(self) -> Principal:
        row, rights = self.run.row, self.task.rights
        lost = set() if self.has_memory else {Permission.USE_MEMORY}
        permissions = rights.permissions - lost
        return Principal(
            self.tenant, row.key_id, permissions, rights.groups, rights.all_groups, row.subject_id
        )

    def offers(self, config: agents.AgentConfig | None = None) -> dict[str, Offer]:
        config = config or self.config
        return self.app.agent.toolbox.offers(self.principal, config.tools, config.autonomy)

    def seconds_left(self) -> float:
        """Ends the run when there are none."""
        if (left := self.task.budget.seconds - (time.monotonic() - self._began)) <= 0:
            raise End("budget_seconds")
        return left

    def save(self, tx: Transaction, **columns: Any) -> None:
        self.task.usage.seconds = round(time.monotonic() - self._began, 3)
        self.app.agent.store.save(tx, self.run, **columns)

    def checkpoint(self) -> None:
        """Save the run, and end it if it may not go on."""
        with self.app.core.database.write(self.tenant) as tx:
            self.save(tx, **running())
            reason = self._reason_to_stop(tx)
        if reason:
            raise End(reason)

    def disclose(self, action: str, to: str) -> None:
        """Put it on record that the run's text is about to leave, unless the fence is up."""
        core = self.app.core
        with core.database.write(self.tenant) as tx:
            row = run_named(tx, self.run.row.id).where(~fenced_off(tx)).first()
            if row is None:
                raise NoSuchRun
            core.audit.change(
                tx, self.principal, action, target=to, subject_id=row.subject_id, disclosure=True
            )
        self.task.disclosures.append((action, to))

    @contextmanager
    def timing(self, step: Step) -> Iterator[None]:
        began = time.monotonic()
        with self.app.core.tracing.span("CLIENT" if step.kind == "model" else "INTERNAL") as facts:
            try:
                yield
            finally:
                step.seconds = round(step.seconds + time.monotonic() - began, 3)
                facts |= spans.of_step(step, self.config.model)
                self.tell("step", step.model_dump(mode="json"))

    def new_step(self, **fields: Any) -> Step:
        self.task.steps.append(step := Step(at=now(), **fields))
        return step

    def _reason_to_stop(self, tx: Transaction) -> str | None:
        row = self.run.row
        person = self.app.core.subjects.row(tx, row.subject_id) if row.subject_id else None
        self.has_memory = bool(person and not person.memory_off)
        if agents.is_stopped(tx, row.agent):
            return "kill_switch"
        ended = KeyRow.revoked_at.is_not(None) | (KeyRow.expires_at <= now())
        if tx.rows(KeyRow).where(KeyRow.id == row.key_id, ended).count():
            return "key_revoked"
        return "restricted" if person and person.restricted else row.stop_reason


def within(seconds: float, work: Callable[[], Answer]) -> Answer:
    """Raises `TimeoutError` on time, whatever the work is blocked on. The work is left to end."""
    future: Future[Answer] = Future()

    def attempt() -> None:
        try:
            future.set_result(work())
        except Exception as error:  # noqa: BLE001 - raised again in the thread that waits
            future.set_exception(error)

    threading.Thread(target=attempt, daemon=True).start()
    return future.result(seconds)
