"""A server's request ids, metrics, spans and request log.

They name a route by its template and a caller by opaque ids. A path, a query or a header may
name a person, so none of those is ever copied.
"""

import asyncio
import logging
import secrets
import time
from collections.abc import Iterable, Iterator, Sequence
from http import HTTPMethod
from typing import Any

from anyio import to_thread
from fastapi import FastAPI, Response
from prometheus_client import (
    CONTENT_TYPE_LATEST,
    CollectorRegistry,
    Counter,
    Histogram,
    ProcessCollector,
    generate_latest,
)
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector
from starlette.datastructures import Headers
from starlette.types import Message, Receive, Scope, Send

from kartoteka_core.core import Core
from kartoteka_core.errors import Unauthenticated, Unavailable
from kartoteka_core.figures import open_jobs, tallies
from kartoteka_core.logs import request_id
from kartoteka_service.http.gate import bearer_of
from kartoteka_service.http.lanes import Lanes
from kartoteka_service.http.problems import problem

BUCKETS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 30, 120)
UNANSWERED = 499
SPARE_THREADS = 32
"""For what passes no lane: probes, the operator and authentication."""

log = logging.getLogger(__name__)


class Watch:
    def __init__(self, app: FastAPI) -> None:
        self._app = app
        self._core: Core = app.state.instance.core
        self._lanes: Lanes = app.state.lanes
        self._registry = registry = CollectorRegistry()
        self._seconds = Histogram(
            "kartoteka_request_seconds",
            "From a request's arrival to the end of its answer.",
            ["method", "route", "status"],
            buckets=BUCKETS,
            registry=registry,
        )
        self._requests = Counter(
            "kartoteka_tenant_requests", "Requests.", ["tenant", "status"], registry=registry
        )
        ProcessCollector(registry=registry)
        registry.register(_Standing(self._core, self._lanes))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            threads = sum(turns.in_all for turns in self._lanes.turns.values())
            to_thread.current_default_thread_limiter().total_tokens = threads + SPARE_THREADS
            await self._app(scope, receive, send)
        elif scope["path"] == "/metrics":
            await (await to_thread.run_sync(self._metrics, scope))(scope, receive, send)
        else:
            await self._watched(scope, receive, send)

    async def _watched(self, scope: Scope, receive: Receive, send: Send) -> None:
        began, status, own_id = time.perf_counter(), UNANSWERED, secrets.token_hex(8)
        request_id.set(own_id)

        async def answer(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [
                    *message.get("headers", ()),
                    (b"x-request-id", own_id.encode()),
                ]
            await send(message)

        with self._core.tracing.span("SERVER", Headers(scope=scope).get("traceparent")) as facts:
            try:
                await self._app(scope, receive, answer)
            except asyncio.CancelledError:  # Only a stopping server does this, once its grace ends.
                if status == UNANSWERED:
                    stopping = Unavailable("The server is stopping. Try again.")
                    await problem(stopping)(scope, receive, answer)
            seconds, principal = time.perf_counter() - began, scope.get("principal")
            method = scope["method"] if scope["method"] in HTTPMethod.__members__ else "_OTHER"
            route = getattr(scope.get("route"), "path", "none")
            tenant = principal.tenant.id if principal else None
            facts |= {
                "name": f"{method} {route}",
                "http.request.method": method,
                "http.route": route,
                "http.response.status_code": status,
                "error.type": str(status) if status >= 500 else None,
                "kartoteka.request_id": own_id,
                "kartoteka.tenant_id": tenant,
            }
        self._seconds.labels(method, route, status).observe(seconds)
        if tenant:
            self._requests.labels(tenant, status).inc()
        if status >= 500 or self._core.settings.log_requests:
            fields = {"method": method, "route": route, "status": status, "tenant_id": tenant}
            fields["ms"] = round(seconds * 1000, 1)
            log.log(
                logging.ERROR if status >= 500 else logging.INFO,
                "Request",
                extra={"fields": fields},
            )

    def _metrics(self, scope: Scope) -> Response:
        """They cover every tenant, so no tenant's key opens them."""
        bearer, token = bearer_of(Headers(scope=scope)), self._core.settings.metrics_token
        if token and secrets.compare_digest(bearer.encode(), token.get_secret_value().encode()):
            return Response(generate_latest(self._registry), media_type=CONTENT_TYPE_LATEST)
        advice = "Set KARTOTEKA_METRICS_TOKEN for the server, and send it as the bearer."
        return problem(Unauthenticated(advice))


class _Standing(Collector):
    """What is read at each scrape."""

    def __init__(self, core: Core, lanes: Lanes) -> None:
        self._core, self._lanes = core, lanes

    def collect(self) -> Iterator[GaugeMetricFamily]:
        lanes = self._lanes.turns.items()
        running = [(name, "running", turns.taken) for name, turns in lanes]
        waiting = [(name, "waiting", turns.waiting()) for name, turns in lanes]
        yield _gauge("lane_requests", "Requests under way.", "lane state", running + waiting)
        try:
            jobs, (stored, spent) = open_jobs(self._core.database), tallies(self._core.database)
        except Unavailable:
            yield _gauge("database_up", "Whether it answered this scrape.", "", [(0,)])
            return
        yield _gauge("database_up", "Whether it answered this scrape.", "", [(1,)])
        yield _gauge("jobs", "Jobs that are open or have failed.", "kind status", jobs)
        yield _gauge("stored_bytes", "What counts towards the limit, at most.", "tenant", stored)
        yield _gauge("month_spent_usd", "Spent on Claude this month.", "tenant", spent)


def _gauge(name: str, about: str, labels: str, rows: Iterable[Sequence[Any]]) -> GaugeMetricFamily:
    family = GaugeMetricFamily(f"kartoteka_{name}", about, labels=labels.split())
    for *values, amount in rows:
        family.add_metric(values, amount)
    return family
