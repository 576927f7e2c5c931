"""The job in which Claude draws facts from stored turns."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from importlib.resources import files
from typing import Any

from pydantic import ValidationError

from kartoteka_core.audit import SENT_TO_MODEL
from kartoteka_core.claude import PRICES, calling_claude
from kartoteka_core.core import Core
from kartoteka_core.errors import Conflict, KartotekaError, RateLimited, TooLarge, Unavailable
from kartoteka_core.jobs.queue import Interrupted, JobKind, Work
from kartoteka_core.people.subjects import Subject
from kartoteka_core.storage.database import Transaction
from kartoteka_core.tenancy.principal import Permission, Principal, Tenant
from kartoteka_memory.access import require_open
from kartoteka_memory.cache import Cache
from kartoteka_memory.conversations.reading import Note, Notes, Reading
from kartoteka_memory.schemas import MAX_BATCH, RememberRequest
from kartoteka_memory.shelf import Shelf
from kartoteka_memory.topping_up import Overtaken
from kartoteka_memory.writer import Writer

JOB = "memory.extract"
# Opus would oblige the provider to keep the text for 30 days.
MODEL = "claude-sonnet-5-6"
TURNS_AT_ONCE = 20
MAX_TOKENS = 16_000
SECONDS_PER_CALL = 180
# With the queue's growing pauses, these outlast an outage of some five hours.
ATTEMPTS = 30
REREADINGS = 3

_CUT = ("max_tokens", "model_context_window_exceeded")


@dataclass(frozen=True)
class _Step:
    """The turns that are next, and what the person's memory held when they were read."""

    principal: Principal
    subject: Subject
    reading: Reading | None
    claims: frozenset[str]
    end: int


class _Unanswered(Exception):
    """Claude refused, or ran out of room. Fewer turns at a time may get through."""

    def __init__(self, *, refused: bool) -> None:
        self.refused = refused


class Extraction:
    def __init__(self, core: Core, cache: Cache, writer: Writer) -> None:
        self._core, self._cache, self._writer = core, cache, writer
        core.jobs.kinds[JOB] = JobKind(self._run, Permission.ADMINISTER, ATTEMPTS, at_once=4)

    def enqueue(self, tx: Transaction, subject: Subject, ids: Sequence[str]) -> str | None:
        """The job's id, unless nothing may be sent to Claude."""
        if not (self._core.claude.configured and tx.tenant.settings.extract_facts):
            return None
        return self._core.jobs.enqueue(tx, JOB, {"turns": list(ids)}, subject_id=subject.id).id

    def _run(self, work: Work) -> dict[str, Any]:
        tally = Counter(facts=0, dropped=0, refused=0)
        size, overtaken = TURNS_AT_ONCE, 0
        while step := self._next_step(work, size):
            try:
                if step.reading:
                    tally.update(self._extract(work, step, step.reading, overtaken < REREADINGS))
            except _Unanswered as unanswered:
                if step.reading and len(step.reading.turns) > 1:
                    size = len(step.reading.turns) // 2
                    continue
                if not unanswered.refused:
                    raise Unavailable("Claude's answer was cut short.") from None
                tally["refused"] += 1
            except Overtaken:
                if (overtaken := overtaken + 1) > REREADINGS:
                    raise Unavailable("The person's memories kept changing.") from None
                continue
            work.progress(step.end, len(work.arguments["turns"]))
            size, overtaken = min(2 * size, TURNS_AT_ONCE), 0
        return dict(tally)

    def _next_step(self, work: Work, size: int) -> _Step | None:
        """None when all is read, or when the tenant or the person no longer allows it."""
        tenant, subjects = self._core.tenants.by_id(work.tenant.id), self._core.subjects
        if tenant is None or not tenant.settings.extract_facts:
            return None
        with self._core.database.read(tenant) as tx:
            if (job := work.row(tx).first()) is None:
                raise Interrupted
            ids = work.arguments["turns"][job.done : job.done + size]
            # The row's subject, since a merge hands a guest's jobs over.
            subject = subjects.by_id(tenant, job.subject_id or "")
            if not ids or subject is None:
                return None
            try:
                require_open(row := subjects.present(tx, subject))
            except Conflict:
                return None
            with self._cache.open(Shelf(tx, subject), row.revision) as dossier:
                reading = Reading.of(tenant, dossier, ids)
                claims = frozenset(dossier.timeline.records)
        principal = replace(Principal.unlimited(tenant), subject_id=subject.id)
        return _Step(principal, subject, reading, claims, job.done + len(ids))

    def _extract(self, work: Work, step: _Step, reading: Reading, careful: bool) -> dict[str, int]:
        def record_sending() -> None:
            with self._core.database.write(work.tenant) as tx:
                require_open(self._core.subjects.present(tx, step.subject))
                self._core.audit.change(
                    tx,
                    step.principal,
                    SENT_TO_MODEL,
                    target=work.id,
                    subject_id=step.subject.id,
                    count=len(reading.known) + len(reading.earlier) + len(reading.turns),
                    disclosure=True,
                )

        def still_current(tx: Transaction, subject: Subject, _: list[str]) -> None:
            revision = self._core.subjects.present(tx, subject).revision
            with self._cache.open(Shelf(tx, subject), revision) as dossier:
                # Claude couldn't supersede a fact that it was not shown, so it reads again.
                if careful and not step.claims.issuperset(dossier.timeline.records):
                    raise Overtaken
            if not work.row(tx).update(done=step.end):
                raise Interrupted

        try:
            notes = self._ask(step.principal.tenant, reading, record_sending)
            if memories := list(filter(None, map(reading.memory_of, notes)))[:MAX_BATCH]:
                request = RememberRequest(memories=memories)
                self._writer.remember(step.principal, request, then=still_current)
        except Unavailable:
            raise
        except (RateLimited, TooLarge) as limit:  # The operator may yet raise it.
            raise Unavailable(str(limit)) from None
        except KartotekaError:
            # A turn, a fact or the person has gone meanwhile. The next step sees which.
            raise Overtaken from None
        return {"facts": len(memories), "dropped": len(notes) - len(memories)}

    def _ask(self, tenant: Tenant, reading: Reading, on_send: Callable[[], None]) -> list[Note]:
        from anthropic import transform_schema

        self._core.quotas.require_money(tenant)
        self._core.quotas.require_room(tenant)
        # The queue retries, and checks each time that the text may still be sent.
        client = self._core.claude.client.with_options(max_retries=0, timeout=SECONDS_PER_CALL)
        with calling_claude(on_send):
            message = client.messages.create(
                model=MODEL,
                max_tokens=MAX_TOKENS,
                system=files(__package__).joinpath("prompt.md").read_text("utf-8"),
                messages=[{"role": "user", "content": reading.as_json()}],
                output_config={
                    "effort": "low",
                    "format": {"type": "json_schema", "schema": transform_schema(Notes)},
                },
            )
        used = message.usage
        self._core.quotas.spend(
            tenant, PRICES[MODEL].of(used.input_tokens, 0, 0, used.output_tokens)
        )
        if message.stop_reason in ("refusal", *_CUT):
            raise _Unanswered(refused=message.stop_reason == "refusal")
        answer = "".join(block.text for block in message.content if block.type == "text")
        try:
            return Notes.model_validate_json(
                answer if message.stop_reason == "end_turn" else ""
            ).notes
        except ValidationError:
            raise Unavailable("Claude's answer did not have the form that was asked for.") from None
