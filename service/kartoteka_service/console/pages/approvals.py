"""The approver's pages: the queue, and runs."""

from fastapi import Response

from kartoteka_core.tenancy.principal import Permission
from kartoteka_service.agent.endings import Status
from kartoteka_service.agent.schemas import ApprovalQuery, DecisionRequest, RunQuery
from kartoteka_service.console.visits import PAGE_SIZE, Staff, area

router = area(Permission.APPROVE)


@router.get("/approvals")
def approvals(visit: Staff, all: bool = False, cursor: str | None = None) -> Response:
    query = ApprovalQuery(status=None if all else "pending", cursor=cursor, limit=PAGE_SIZE)
    found = visit.app.agent.approvals.page(visit.principal, query, brief=True)
    return visit.page("approvals", found=found, all=all)


@router.get("/approvals/{id}")
def approval(visit: Staff, id: str) -> Response:
    return visit.page("approval", approval=visit.app.agent.approvals.get(visit.principal, id))


@router.post("/approvals/{id}")
def decide(visit: Staff, id: str) -> Response:
    visit.app.agent.approvals.decide(visit.principal, id, visit.read(DecisionRequest))
    return visit.go(f"/console/approvals/{id}", "decided")


@router.get("/runs")
def runs(visit: Staff, status: Status | None = None, cursor: str | None = None) -> Response:
    query = RunQuery(status=status, cursor=cursor, limit=PAGE_SIZE)
    found = visit.app.agent.runs.page(visit.principal, query)
    return visit.page("runs", found=found, status=status)


@router.get("/runs/{id}")
def run(visit: Staff, id: str) -> Response:
    return visit.page("run", run=visit.app.agent.runs.get(visit.principal, id))


@router.post("/runs/{id}/cancel")
def cancel_run(visit: Staff, id: str) -> Response:
    visit.app.agent.runs.cancel(visit.principal, id)
    return visit.go(f"/console/runs/{id}", "cancelled")
