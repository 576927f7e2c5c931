"""Requests of a kind share threads only with each other, and tenants take turns at them.

A request that waits holds no thread, and its body is not read yet.
"""

import asyncio
import re
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from starlette.types import Scope

from kartoteka_core.errors import RateLimited
from kartoteka_core.limits.turns import Turns, urgent
from kartoteka_core.tenancy.principal import Tenant

MOST_WAITING = 1000
"""Of one tenant, in one lane."""

OUTLASTING = "outlasting"
"""In a request's scope, the future of work that goes on if the caller leaves. It keeps the turn."""

URGENT = "urgent"
"""What takes data or rights away, or is owed to a person. It is never refused for a limit."""
_URGENT = (
    r"DELETE |\w+ /v1/(erasures|exports|redactions|restrictions|holds|subjects/memory$"
    r"|memories/revoke|tools/forget|collections/[^/]+/(purges|prunes)|keys/[^/]+/rotate"
    r"|(runs|jobs)/[^/]+/cancel|(agents/[^/]+/)?kill-switch)"
    r"|POST /console/(erasures|sign-out|me/switch|agents$"
    r"|.+/(delete|purge|revoke|rotate|cancel|export|hold|restriction)$)"
)
CONSOLE = "console"
"""Some of its pages read a whole tenant, so they keep out of the searches' lane."""

# The first pattern that matches "METHOD path" decides. Then: requests at once, and per tenant.
LANES = {
    URGENT: (_URGENT, 32, 8),
    "bulk": (
        r"PUT /(console|v1/collections)/|\w+ /v1/(imports|evaluations|reports/|audit/verify)",
        32,
        4,
    ),
    "run": (r"POST /(v1/runs$|v1/runs/[^/]+/answer|(v1|console)/approvals/)", 64, 32),
    CONSOLE: (r"\w+ /(console|$)", 24, 8),
    "read": (r"GET |POST /(mcp|v1/(tools/|tokens|search|\w+/(search|list|profile)))", 64, 16),
    "write": (r"", 32, 8),
}
_LANE = re.compile("|".join(f"(?P<{name}>{lane[0]})" for name, lane in LANES.items()))


class Lanes:
    """Only the event loop uses it."""

    def __init__(self) -> None:
        self.turns = {name: Turns(in_all, each) for name, (_, in_all, each) in LANES.items()}
        self._credit: dict[str, tuple[float, float]] = {}

    @asynccontextmanager
    async def turn(self, scope: Scope, tenant: Tenant | None) -> AsyncIterator[bool]:
        """Tells whether it had to wait. With no tenant, it is a visitor who has not signed in."""
        match = _LANE.match(f"{scope['method']} {scope['path']}")
        assert match and match.lastgroup
        turns, asker = self.turns[match.lastgroup], tenant.id if tenant else ""
        if match.lastgroup != URGENT:
            if tenant:
                self._charge(tenant)
            if turns.waiting(asker) >= MOST_WAITING:
                raise RateLimited(
                    "This tenant has too many requests waiting. Send fewer at once.", 1
                )
        urgent.set(match.lastgroup == URGENT)
        wait = turns.ask(asker)
        try:
            if wait:
                await asyncio.wrap_future(wait)
            yield wait is not None
        finally:
            if (work := scope.get(OUTLASTING)) and not work.done():
                work.add_done_callback(lambda _: turns.leave(asker, wait))
            else:
                turns.leave(asker, wait)

    def _charge(self, tenant: Tenant) -> None:
        """A token bucket that holds one second's requests."""
        rate, moment = tenant.limits.requests_per_second, time.monotonic()
        credit, then = self._credit.get(tenant.id, (rate, moment))
        credit = min(rate, credit + (moment - then) * rate)
        if credit < 1:
            refusal = f"This tenant is over its limit of {rate:,} requests a second. Slow down."
            raise RateLimited(refusal, (1 - credit) / rate)
        self._credit[tenant.id] = (credit - 1, moment)
