"""The examples and the manual's code, each in a process of its own against a real server."""

import json
import re
import shutil
import sys
from importlib.util import find_spec
from pathlib import Path

import anyio
import mcp
import pytest

from support.claude import blocks_of, reply, tool_use

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples"
TYPESCRIPT = EXAMPLES / "mcp_typescript"
TOOLS = {"search_procedures", "read_reference", "outline_document", "recall", "remember", "forget"}


@pytest.mark.parametrize(
    ("example", "library"),
    [
        ("anthropic_sdk.py", "anthropic"),
        ("langgraph_agent.py", "langgraph"),
        ("pydantic_ai_agent.py", "pydantic_ai"),
    ],
)
def test_an_agent_answers_from_procedures_and_memory(example, library, run, claude, acme, handbook):
    if not find_spec(library):
        pytest.skip("the dependency group `examples` is not installed")
    acme.remember("anna", "Returned a bicycle worth 900 PLN.")
    acme.remember("piotr", "Returned a kettle.")
    claude.script(
        reply(
            tool_use("search_procedures", query="refund above 500 PLN"),
            tool_use("recall", query="what was returned?"),
        ),
        reply("The shift manager does."),
    )

    printed = run(sys.executable, EXAMPLES / example, "anna", "Who approves my refund?")

    assert printed == "The shift manager does.\n"
    assert not any("thread" in request for request in claude.requests)
    assert {tool["name"] for tool in claude.requests[0]["tools"]} == TOOLS
    results = str(blocks_of(claude.requests[1]["messages"][-1], "tool_result"))
    assert "finance/refunds.md" in results and "bicycle" in results and "kettle" not in results


def test_a_desktop_client_starts_the_server_from_its_configuration(site, tenant, acme):
    acme.remember("anna@example.com", "Works night shifts.")
    entry = json.loads((EXAMPLES / "mcp_desktop.json").read_text())["mcpServers"]["kartoteka"]
    entry["command"] = shutil.which(entry["command"], path=Path(sys.executable).parent)
    own = {"KARTOTEKA_URL": site.url, "KARTOTEKA_KEY": site.key(tenant, "agent")}
    entry["env"] = {name: own[name] for name in entry["env"]}

    async def recall():
        async with mcp.Client(mcp.stdio_client(mcp.StdioServerParameters(**entry))) as client:
            before = await client.call_tool("recall", {"query": "shifts"})
            acme.erase("anna@example.com")
            return before, await client.call_tool("remember", {"text": "Likes tea."})

    before, after = anyio.run(recall)

    assert before.structured_content["results"][0]["text"] == "Works night shifts."
    assert after.is_error and list(acme.find_people("anna@example.com")) == []


@pytest.mark.skipif(
    not shutil.which("node") or not (TYPESCRIPT / "node_modules").exists(),
    reason="needs node, and `npm install` in examples/mcp_typescript",
)
def test_the_typescript_sdk_lists_and_calls_every_tool(run, acme, handbook):
    token = acme.token("anna").token

    def node(*arguments):
        return json.loads(run("node", TYPESCRIPT / "call.js", *arguments, KARTOTEKA_KEY=token))

    def call(tool, **arguments):
        return node(tool, json.dumps(arguments))["structuredContent"]

    assert {tool["name"] for tool in node()} == TOOLS
    ref = call("search_procedures", query="refund above 500 PLN")["results"][0]["ref"]
    assert "shift manager" in call("read_reference", ref=ref)["text"]
    assert call("outline_document", ref=ref)["title"] == "Refunds"
    stored = call("remember", text="Wczoraj przeprowadziła się do Łodzi.")
    assert call("recall", query="Łódź")["results"][0]["id"] == stored["id"]
    assert call("forget", id=stored["id"]) == {"forgotten": stored["id"]}
    assert node("recall", "{}")["isError"]


def blocks(language):
    page = (ROOT / "docs/developers.md").read_text(encoding="utf-8")
    return "\n".join(re.findall(rf"^```{language}\n(.*?)^```", page, re.DOTALL | re.MULTILINE))


def test_the_manuals_python_runs_and_prints_what_it_says(run, claude, site, tenant):
    claude.script(reply(tool_use("recall", query="home")), reply("In Gdańsk."))
    code = blocks("python")

    printed = run(sys.executable, "-c", code, KARTOTEKA_KEY=site.key(tenant))

    assert printed.splitlines() == re.findall(r"print\(.*  # (.*)", code)


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_the_manuals_shell_commands_run(run, site, handbook, tenant):
    commands = blocks("sh").replace("acme", tenant)

    printed = run("sh", "-ec", commands, KARTOTEKA_KEY=site.key(tenant))

    assert "finance/refunds.md" in printed and '"kind"' not in printed
