"""The admin's pages for agents and their kill switches."""

from urllib.parse import quote

from fastapi import Response

from kartoteka_core.claude import PRICES
from kartoteka_core.errors import Conflict, NotFound
from kartoteka_core.schemas import Paging, Request
from kartoteka_core.tenancy.principal import Permission
from kartoteka_service.agent.agents import ALL_AGENTS, AgentConfig, KillSwitch, Rollback
from kartoteka_service.agent.schemas import AgentName, Budget
from kartoteka_service.console.visits import PAGE_SIZE, Staff, area

router = area(Permission.ADMINISTER)


class NewAgent(Request):
    name: AgentName


@router.get("/agents")
def agents(visit: Staff, cursor: str | None = None) -> Response:
    agents = visit.app.agent.agents
    return visit.page(
        "agents",
        found=agents.page(visit.principal, Paging(cursor=cursor, limit=PAGE_SIZE)),
        all_stopped=agents.kill_switch(visit.principal).stopped,
    )


@router.post("/agents")
def switch(visit: Staff) -> Response:
    switch = visit.read(KillSwitch)
    visit.app.agent.agents.switch(visit.principal, visit.text("agent") or ALL_AGENTS, switch)
    return visit.go("/console/agents", "stopped" if switch.stopped else "started")


@router.post("/new-agent")
def add_agent(visit: Staff) -> Response:
    agents, name = visit.app.agent.agents, visit.read(NewAgent).name
    try:
        agents.get(visit.principal, name)
    except NotFound:
        agents.save(visit.principal, name, AgentConfig())
        return visit.go(f"/console/agents/{quote(name)}", "saved")
    raise Conflict("An agent has this name already.")


@router.get("/agents/{name}")
def agent(visit: Staff, name: AgentName, cursor: str | None = None) -> Response:
    agents, paging = visit.app.agent.agents, Paging(cursor=cursor, limit=PAGE_SIZE)
    return visit.page(
        "agent",
        agent=agents.get(visit.principal, name),
        found=agents.versions(visit.principal, name, paging),
        models=list(PRICES),
    )


@router.post("/agents/{name}")
def save_agent(visit: Staff, name: AgentName) -> Response:
    agents = visit.app.agent.agents
    not_shown = {"requires", "approval_seconds", "result_schema"}
    config = visit.read(
        AgentConfig,
        tools=visit.listed("tools", "\n"),
        budget=visit.read(Budget),
        **agents.get(visit.principal, name).config.model_dump(include=not_shown),
    )
    agents.save(visit.principal, name, config)
    return visit.go(f"/console/agents/{quote(name)}", "saved")


@router.post("/agents/{name}/rollback")
def roll_back_agent(visit: Staff, name: AgentName) -> Response:
    visit.app.agent.agents.roll_back(visit.principal, name, visit.read(Rollback))
    return visit.go(f"/console/agents/{quote(name)}", "rolled_back")
