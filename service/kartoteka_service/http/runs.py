"""Runs of the agent."""

import asyncio
import json
from collections.abc import AsyncIterator, Callable
from contextvars import copy_context
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request
from fastapi.responses import StreamingResponse

from kartoteka_core.errors import KartotekaError
from kartoteka_core.schemas import Page
from kartoteka_core.tenancy.principal import Permission
from kartoteka_service.agent.loop.context import Listener, unheard
from kartoteka_service.agent.schemas import (
    AnswerRequest,
    AttachRequest,
    Run,
    RunQuery,
    RunRequest,
    RunSummary,
)
from kartoteka_service.http.deps import App, Attempt, Caller, Once, needs
from kartoteka_service.http.lanes import OUTLASTING

router = APIRouter(prefix="/v1/runs", tags=["runs"])
STARTS = needs(Permission.START_RUNS)
SEES = needs(Permission.START_RUNS, Permission.APPROVE)

EVENT_STREAM = "text/event-stream"
STREAMS: dict[int | str, dict[str, Any]] = {200: {"content": {EVENT_STREAM: {}}}}
PING_SECONDS = 15


@router.post("", response_model=Run, responses=STREAMS, openapi_extra=STARTS)
async def start_run(
    request: RunRequest, http: Request, caller: Caller, app: App, once: Once
) -> Run | StreamingResponse:
    """Run an agent until it ends or waits. With no Claude key, a fixed workflow stands in.

    With `Accept: text/event-stream` the events are `run`, `text` and `step`, then `done` with the
    run or `error`. The run goes on if the connection is lost.
    """
    return await _driven(http, once, lambda tell: app.agent.runs.start(caller, request, tell))


@router.get("", openapi_extra=SEES)
def list_runs(query: Annotated[RunQuery, Query()], caller: Caller, app: App) -> Page[RunSummary]:
    """Newest first: all for an approver, its subject's for a bound key, and else the key's own."""
    return app.agent.runs.page(caller, query)


@router.get("/{id}", openapi_extra=SEES)
def get_run(id: str, caller: Caller, app: App) -> Run:
    """The run with its answer, citations, trace and cost."""
    return app.agent.runs.get(caller, id)


@router.post("/{id}/answer", response_model=Run, responses=STREAMS, openapi_extra=STARTS)
async def answer_run(
    id: str, request: AnswerRequest, http: Request, caller: Caller, app: App, once: Once
) -> Run | StreamingResponse:
    """Answer the question of a run that `needs_input`. It goes on as it did when it started."""
    return await _driven(http, once, lambda tell: app.agent.runs.answer(caller, id, request, tell))


@router.post("/{id}/cancel", openapi_extra=SEES)
def cancel_run(id: str, caller: Caller, app: App, once: Once) -> Run:
    """Stop a run at its next step, and cancel the approval that it waits for."""
    return _once(once, lambda: app.agent.runs.cancel(caller, id))


@router.post("/{id}/subject", openapi_extra=STARTS)
def attach_run(id: str, request: AttachRequest, caller: Caller, app: App, once: Once) -> Run:
    """Make a run a person's, so that their export and erasure cover it."""
    return _once(once, lambda: app.agent.runs.attach(caller, id, request))


@router.delete("/{id}", status_code=204, openapi_extra=STARTS)
def delete_run(id: str, caller: Caller, app: App, once: Once) -> None:
    """Delete a run and its approvals for good, before their retention ends."""
    once.doing(lambda: app.agent.runs.delete(caller, id))


def _once(once: Attempt, act: Callable[[], Run]) -> Run:
    return once.keeping(
        act, lambda run: run.id, lambda id: once.app.agent.runs.get(once.caller, id)
    )


async def _driven(
    http: Request, once: Attempt, act: Callable[[Listener], Run]
) -> Run | StreamingResponse:
    loop, events = asyncio.get_running_loop(), asyncio.Queue[str | None]()

    def tell(event: str, data: dict[str, Any]) -> None:
        if not loop.is_closed():
            loop.call_soon_threadsafe(events.put_nowait, _event(event, data))

    streaming = EVENT_STREAM in http.headers.get("accept", "")
    work = loop.run_in_executor(
        once.app.agent.threads,
        copy_context().run,
        _once,
        once,
        lambda: act(tell if streaming else unheard),
    )
    http.scope[OUTLASTING] = work
    if not streaming:
        return await work
    work.add_done_callback(lambda _: events.put_nowait(None))
    # A request that is refused before its run begins gets the usual status, and no stream.
    if (first := await events.get()) is None:
        await work
    return StreamingResponse(
        _stream(first, events, work), media_type=EVENT_STREAM, headers={"Cache-Control": "no-store"}
    )


async def _stream(
    event: str | None, events: asyncio.Queue[str | None], work: asyncio.Future[Run]
) -> AsyncIterator[str]:
    while event is not None:
        yield event
        try:
            event = await asyncio.wait_for(events.get(), PING_SECONDS)
        except TimeoutError:
            event = ": ping\n\n"
    try:
        yield _event("done", work.result().model_dump(mode="json"))
    except KartotekaError as error:
        yield _event("error", {"kind": error.kind, "detail": str(error)})


def _event(name: str, data: dict[str, Any]) -> str:
    return f"event: {name}\ndata: {json.dumps(data)}\n\n"
