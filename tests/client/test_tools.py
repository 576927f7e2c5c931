"""`client.tools()` in the anthropic SDK's tool runners, against the mock of Claude."""

import json
from datetime import timedelta

import anyio
import pytest
from anthropic import Anthropic, AsyncAnthropic
from anthropic.tools import ToolError

from kartoteka import AsyncClient
from kartoteka.memory_tool import MemoryTool
from kartoteka_core.clock import now
from kartoteka_core.tenancy import credentials
from support.claude import KEY, blocks_of, reply, tool_use

ASK = {
    "model": "claude-sonnet-5-6",
    "max_tokens": 1000,
    "messages": [{"role": "user", "content": "Hello."}],
}


@pytest.fixture(params=["sync", "async"])
def converse(request, site, tenant, claude):
    """Lets Claude make some tool calls in one turn, and gives their results."""

    def blocking(subject):
        with site.client(tenant, "agent") as client:
            sdk = Anthropic(base_url=claude.url, api_key=KEY)
            sdk.beta.messages.tool_runner(tools=client.tools(subject), **ASK).until_done()

    async def awaiting(subject):
        async with (
            AsyncClient(site.url, site.key(tenant, "agent")) as client,
            AsyncAnthropic(base_url=claude.url, api_key=KEY) as sdk,
        ):
            tools = await client.tools(subject)
            await sdk.beta.messages.tool_runner(tools=tools, **ASK).until_done()

    def converse(subject, *calls):
        claude.script(reply(*calls), reply("Done."))
        blocking(subject) if request.param == "sync" else anyio.run(awaiting, subject)
        return blocks_of(claude.requests[-1]["messages"][-1], "tool_result")

    return converse


def named(tools):
    return {tool.name: tool for tool in tools}


@pytest.fixture
def later(monkeypatch):
    """Moves the server's clock past the life of any token."""
    return lambda: monkeypatch.setattr(credentials, "now", lambda: now() + timedelta(days=2))


def test_claude_searches_and_reaches_only_its_own_person(converse, acme, handbook):
    acme.remember("anna", "Works night shifts in Łódź.")
    acme.remember("piotr", "Works weekend shifts.")

    found, recalled, _ = converse(
        "anna",
        tool_use("search_procedures", query="refund above 500 PLN"),
        tool_use("recall", query="shifts"),
        tool_use("remember", text="Prefers e-mail."),
    )

    assert "finance/refunds.md" in found["content"]
    assert "Łódź" in recalled["content"] and "weekend" not in recalled["content"]
    assert [memory.origin for memory in acme.memories("anna")] == ["user", "agent"]


def test_claude_is_told_why_a_call_was_refused(converse):
    (result,) = converse("anna", tool_use("recall", query="shifts", subject="piotr"))

    assert result["is_error"] and "subject" in result["content"]


def test_without_a_subject_there_are_no_memory_tools(acme):
    assert set(named(acme.tools("anna"))) - set(named(acme.tools())) == {
        "recall",
        "remember",
        "forget",
    }


def test_groups_limit_what_the_model_finds(acme):
    acme.put("hr", "pay.md", b"# Pay\n\nSalaries are paid on the tenth.", groups=["hr"])

    def hits(**rights):
        search = named(acme.tools("anna", **rights))["search_procedures"]
        return json.loads(search.call({"query": "salaries"}))["results"]

    assert (len(hits()), len(hits(groups=["hr"]))) == (0, 1)


def test_tools_outlive_their_token(acme, later):
    recall = named(acme.tools("anna"))["recall"]
    acme.remember("anna", "Works night shifts.")
    later()

    assert "night shifts" in recall.call({"query": "shifts"})


@pytest.mark.parametrize("idle", [False, True])
def test_tools_do_not_bring_back_a_person_who_was_erased(acme, later, idle):
    note = {"command": "create", "path": "/memories/a.md", "file_text": "Prefers e-mail."}
    calls = {
        named(acme.tools("anna"))["remember"]: {"text": "Works."},
        MemoryTool(acme, "anna"): note,
    }
    for tool, arguments in calls.items():
        tool.call(arguments)
    acme.erase("anna")
    if idle:
        later()

    for tool, arguments in calls.items():
        with pytest.raises(ToolError, match="erased"):
            tool.call(arguments)
    assert list(acme.find_people("anna")) == []


def test_old_tools_do_not_reach_a_new_person_under_an_erased_identifier(acme):
    recall = named(acme.tools("anna"))["recall"]
    acme.erase("anna")
    acme.remember("anna", "Works night shifts.")

    with pytest.raises(ToolError, match="erased"):
        recall.call({"query": "shifts"})
