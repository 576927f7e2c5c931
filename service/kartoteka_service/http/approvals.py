"""Approvals of the agent's actions."""

import asyncio
from contextvars import copy_context
from typing import Annotated

from fastapi import APIRouter, Query

from kartoteka_core.schemas import Page
from kartoteka_core.tenancy.principal import Permission
from kartoteka_service.agent.schemas import Approval, ApprovalQuery, DecisionRequest
from kartoteka_service.http.deps import App, Caller, Once, needs

router = APIRouter(prefix="/v1/approvals", tags=["approvals"])
APPROVER = needs(Permission.APPROVE)


@router.get("", openapi_extra=APPROVER)
def list_approvals(
    query: Annotated[ApprovalQuery, Query()], caller: Caller, app: App
) -> Page[Approval]:
    """Newest first. `status=pending` is the queue."""
    return app.agent.approvals.page(caller, query)


@router.get("/{id}", openapi_extra=APPROVER)
def get_approval(id: str, caller: Caller, app: App) -> Approval:
    """The exact action, its evidence, and what became of it."""
    return app.agent.approvals.get(caller, id)


@router.post("/{id}", openapi_extra=APPROVER)
async def decide_approval(
    id: str, request: DecisionRequest, caller: Caller, app: App, once: Once
) -> Approval:
    """Approve or reject. An approved action is checked again and run; `outcome` is its result."""
    approvals = app.agent.approvals
    work = app.agent.threads.submit(
        copy_context().run,
        once.keeping,
        lambda: approvals.decide(caller, id, request),
        lambda _: None,
        lambda _: approvals.get(caller, id),
    )
    return await asyncio.wrap_future(work)
