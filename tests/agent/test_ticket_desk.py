"""The example, as its README has it: real processes, and real MCP over standard input and output."""

import json
import re
import shutil
import sqlite3
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

import pytest
import yaml

from kartoteka import Client
from kartoteka_core.clock import now
from kartoteka_core.jobs.worker import LEASE
from kartoteka_service.agent import upkeep
from support.agents import EXAMPLE, call, quote_last, research, results_in
from support.claude import KEY, reply
from support.services import SHARED
from support.site import KARTOTEKA, Cli, open_site, wait_until

TEXT = "Print the return label. The refund is paid within 14 days."
WORK = "How does a customer return an item?"
PAUSING = """
import time, server
def pausing(opened):
    @server.contextmanager
    def wrapped(context, ticket_id):
        with opened(context, ticket_id) as found:
            yield found
        point = server.HERE / ("sent" if found[2].get("resource_version") else "checked")
        if point.exists():
            point.write_text("reached")
        while point.exists():
            time.sleep(0.02)
    return wrapped
server.opened = pausing(server.opened)
server.server.run()
"""


@pytest.fixture
def desk(tmp_path):
    return shutil.copytree(EXAMPLE, tmp_path / "desk", ignore=shutil.ignore_patterns("desk.db*"))


@pytest.fixture
def cli(tmp_path, claude):
    return Cli(tmp_path / "data", ANTHROPIC_API_KEY=KEY, ANTHROPIC_BASE_URL=claude.url)


def script_the_job(claude):
    writing = (call(tool, ticket_id=1001, text=TEXT) for tool in ("save_draft", "send_reply"))
    claude.script(call("read_ticket", ticket_id=1001), *research(WORK), *writing)


def replies(desk):
    with closing(sqlite3.connect(desk / "desk.db")) as database:
        return [text for (text,) in database.execute("SELECT text FROM replies")]


def test_the_walk_through_sends_one_reply(desk, cli, claude):
    asking, approving, _ = re.findall(
        r"```sh\n(.*?)```", (desk / "README.md").read_text(), re.DOTALL
    )
    script_the_job(claude)
    claude.script(quote_last)

    def shell(commands, **variables):
        path = f"{Path(KARTOTEKA).parent}:{cli.env['PATH']}"
        options = {"cwd": desk, "env": cli.env | variables | {"PATH": path}, "text": True}
        return subprocess.run(
            ["bash", "-ec", commands], capture_output=True, check=False, **options
        )

    asked = shell(asking)
    assert (asked.returncode, replies(desk)) == (1, []), asked.stderr
    approval = re.search(r"approvals show (\w+)", asked.stderr)[1]
    approved = shell(f"{asking.splitlines()[0]}\n{approving}", APPROVAL=approval)

    assert (approved.returncode, replies(desk)) == (0, [TEXT]), approved.stderr
    for shown in (TEXT, "Order A-5521", "within 30 days", "send_reply is done", "completed"):
        assert shown in approved.stdout


@contextmanager
def killed_afterwards(cli):
    with cli.serving() as server:
        try:
            yield server
        finally:
            server.kill()
            server.wait()


@pytest.mark.parametrize(
    ("point", "reason"),
    [("checked", "answered"), ("sent", "outcome_unknown"), ("saved", "answered")],
)
def test_kills_and_two_approvers_send_one_reply(desk, cli, claude, monkeypatch, point, reason):
    """Killed while it waits, and again before the sending, right after it, or once it is saved."""
    (desk / "pausing.py").write_text(PAUSING)
    servers = desk / "servers.yaml"
    servers.write_text(servers.read_text().replace("server.py", "pausing.py"))
    cli.env["KARTOTEKA_TOOL_SERVERS"] = str(servers)
    script_the_job(claude)
    settings = {"anthropic_api_key": KEY, "anthropic_base_url": claude.url, "tool_servers": servers}

    # A process takes seconds to start, so only one case has one to kill while the run waits.
    first = killed_afterwards(cli) if point == "checked" else open_site(cli.data, **settings)
    with first as server:
        key = cli.json("keys", "create", "--role", "admin")["key"]
        admin = Client(server.url, key)
        admin.put("default", "returns.md", (desk / "procedures/en/returns.md").read_bytes())
        admin.request(
            "PUT", "/v1/agents/desk", json=yaml.safe_load((desk / "agent.yaml").read_text())
        )
        run = admin.request("POST", "/v1/runs", json={"input": "Answer 1001.", "agent": "desk"})
        keys = [admin.request("POST", "/v1/keys", json={"roles": ["approver"]}) for _ in range(2)]
    assert (run["status"], replies(desk)) == ("awaiting_approval", [])

    pause, released = desk / point, threading.Event()
    pause.touch()
    if point == "saved":
        claude.script(
            lambda _: pause.write_text("reached") and released.wait(120) and reply("Lost.")
        )
    route, approve = f"/v1/approvals/{run['approval_id']}", {"decision": "approve"}
    with ThreadPoolExecutor(2) as pool, killed_afterwards(cli) as server:
        approvers = [Client(server.url, it["key"]) for it in keys]
        both = [pool.submit(it.http.post, route, json=approve) for it in approvers]
        [loser] = wait_until(lambda: [one for one in both if one.done()])
        wait_until(pause.read_text)
    pause.unlink()
    released.set()
    assert loser.result().status_code == 409
    assert len(replies(desk)) == (point != "checked")

    claude.script(reply("Sent."))
    # The next server looks once the dead one's lease has had the time to lapse.
    monkeypatch.setattr(upkeep, "now", lambda: now() + LEASE * SHARED)
    monkeypatch.setattr(upkeep, "TEND_SECONDS", 3600)
    with open_site(cli.data, **settings) as site:
        admin = Client(site.url, key)
        ended = wait_until(lambda: admin.request("GET", f"/v1/runs/{run['id']}")["stop_reason"])
        outcome = admin.request("GET", route)["outcome"]

    assert (ended, outcome) == (reason, "unknown" if point == "sent" else "done")
    assert replies(desk) == [TEXT]


def test_the_desk_keeps_other_peoples_and_groups_tickets_from_a_run(desk, cli, claude):
    cases = [
        {"id": "other", "input": "Read 1001.", "subject": "mark@example.com"},
        {"id": "queue", "input": "Read 1009."},
        {"id": "allowed", "input": "Read 1009.", "groups": ["legal"]},
    ]
    suite = yaml.safe_load((desk / "cases.yaml").read_text()) | {"cases": cases}
    (desk / "three.json").write_text(json.dumps(suite))
    echo = lambda body: reply(results_in(body)[0]["content"][0]["text"])
    for ticket in (1001, 1009, 1009):
        claude.script(call("read_ticket", ticket_id=ticket), echo)

    report = cli.json("agents", "evaluate", desk / "three.json", "--trials", 1)

    other, queue, allowed = (trial["answer"] for trial in report["trials"][:3])
    assert "(missing_data)" in other and "(permission)" in queue and "9,400" in allowed
