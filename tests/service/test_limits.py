import io
import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pypdfium2
import pytest
from hypothesis import given
from hypothesis import strategies as st

from console.browsing import Plain
from kartoteka_core.limits.turns import Turns
from kartoteka_core.tenancy.principal import TenantLimits
from kartoteka_ingestion.editing import ingest
from kartoteka_ingestion.readers.pdf import MOST_PAGES
from kartoteka_service.http import bodies, lanes
from support.claude import KEY, open_claude, reply
from support.site import open_site, wait_until

PAGE = b"# Refunds\n\nA manager signs each refund."
DOCUMENTS = "/v1/collections/default/documents"


@pytest.fixture(scope="module")
def claude():
    with open_claude() as mock:
        yield mock


@pytest.fixture(scope="module")
def site(tmp_path_factory, claude):
    settings = {"anthropic_api_key": KEY, "anthropic_base_url": claude.url, "parse_workers": 4}
    with open_site(tmp_path_factory.mktemp("limits") / "data", **settings) as running:
        yield running


@pytest.fixture
def limit(site, tenant, acme):
    return lambda **limits: site.core.tenants.limit(tenant, TenantLimits(**limits))


@pytest.fixture
def stalled(monkeypatch):
    """Files that say `stall` are read only once the test sets `go`. `files` lists those begun."""
    parse, go = ingest._parse, threading.Event()
    go.files = []

    def slowly(place, data):
        if b"stall" in data:
            go.files.append(place)
            go.wait(60)
        return parse(place, data)

    monkeypatch.setattr(ingest, "_parse", slowly)
    yield go
    go.set()


def remember(client, text="Works nights."):
    return client.http.post("/v1/memories", json={"subject": "anna", "memories": [{"text": text}]})


def test_only_the_operator_sets_limits(cli):
    key = cli.json("keys", "create", "--role", "admin")["key"]
    shown = cli.json("tenants", "set", "default", "--storage-gib", 0.5, "--monthly-usd", 0)
    assert (shown["storage_bytes"], shown["monthly_usd"], shown["stored_bytes"]) == (2**29, 0, 0)

    with open_site(cli.data) as own:
        cli.env |= {"KARTOTEKA_URL": own.url, "KARTOTEKA_KEY": key}
        refused = cli.json("tenants", "set", "default", "--monthly-usd", 9, status=3)
        admin = own.client("default")

        assert refused["kind"] == "permission"
        assert admin.http.patch("/v1/settings", json={"monthly_usd": 9}).status_code == 422
        assert admin.request("GET", "/v1/limits")["limits"]["monthly_usd"] == 0


def test_past_its_rate_a_tenant_is_told_when_to_retry_and_can_still_erase(limit, acme, globex):
    memory = acme.remember("anna", "Works nights.")
    acme.remember("anna", "Likes tea.")
    limit(requests_per_second=1)

    refused = wait_until(lambda: (it := acme.http.get("/v1/whoami")).is_error and it)

    assert (refused.status_code, refused.headers["retry-after"]) == (429, "1")
    assert refused.json()["kind"] == "rate_limited"
    assert {globex.http.get("/v1/whoami").status_code for _ in range(20)} == {200}
    assert acme.http.delete(f"/v1/memories/{memory.id}").status_code == 204
    for route in ("/v1/exports", "/v1/erasures"):
        assert acme.http.post(route, json={"subject": "anna"}).status_code == 200


def test_the_console_shares_the_tenants_rate_and_can_still_erase(site, tenant, limit, acme):
    acme.remember("anna", "Works nights.")
    browser = Plain(site).sign_in(site.key(tenant))
    limit(requests_per_second=1)

    refused = wait_until(lambda: (it := browser.get("/console/keys")).is_error and it)

    assert (refused.status_code, refused.headers["retry-after"]) == (429, "1")
    assert "A limit was reached" in refused.text
    assert browser.post("/console/erasures/preview", subject="anna").status_code != 429


def test_a_streamed_run_keeps_its_turn_after_its_caller_has_left(site, acme, claude):
    go, turns = threading.Event(), site.lanes.turns
    claude.script(lambda _: go.wait(30) and reply("Done."))
    accept = {"Accept": "text/event-stream"}

    with acme.http.stream("POST", "/v1/runs", json={"input": "?"}, headers=accept) as stream:
        next(stream.iter_lines())
    for _ in range(5):  # By then the server has seen the connection close.
        acme.request("GET", "/v1/whoami")

    assert turns["run"].taken == 1
    go.set()
    wait_until(lambda: turns["run"].taken == 0)


def test_a_full_tenant_stores_no_more_until_it_deletes_something(limit, acme, globex):
    acme.put("default", "a.md", PAGE)
    remember(acme)
    limit(storage_bytes=acme.request("GET", "/v1/limits")["stored_bytes"])

    later = {"Prefer": "respond-async"}
    file = {"command": "create", "path": "/memories/a.md", "file_text": "Note."}
    refused = [
        remember(acme),
        acme.http.put(f"{DOCUMENTS}/b.md", content=PAGE),
        acme.http.put(f"{DOCUMENTS}/b.md", content=PAGE, headers=later),
        acme.http.post("/v1/memory-tool", json={"subject": "anna", "input": file}),
    ]

    assert [answer.status_code for answer in refused] == [413] * 4
    assert "storage limit" in refused[0].json()["detail"]
    assert acme.put("default", "a.md", PAGE).status == "unchanged"
    assert acme.search("refund") and acme.export("anna") and remember(globex).is_success
    acme.request("DELETE", f"{DOCUMENTS}/a.md")
    assert remember(acme).is_success


def test_writes_of_each_kind_fill_the_quota(limit, acme):
    for write in (
        lambda n: remember(acme),
        lambda n: acme.http.put(f"{DOCUMENTS}/{n}.md", content=PAGE),
    ):
        limit(storage_bytes=acme.request("GET", "/v1/limits")["stored_bytes"] + 1)
        assert [write(number).is_success for number in range(2)] == [True, False]


def test_runs_and_extraction_share_the_months_money(limit, acme, globex, claude):
    costly = {"input_tokens": 100_000, "output_tokens": 0}
    acme.request("PATCH", "/v1/settings", json={"extract_facts": True})
    limit(monthly_usd=0.3)

    def converse(session):
        turns = [{"role": "user", "content": f"I moved to flat {session} in Gdynia."}]
        body = {"subject": "anna", "session": session, "turns": turns}
        return "/v1/jobs/" + acme.request("POST", "/v1/conversations", json=body)["extraction"]

    claude.script(reply(json.dumps({"notes": []}), usage=costly), reply("Done.", usage=costly))
    job = converse("1")
    wait_until(lambda: acme.request("GET", job)["finished_at"])
    assert acme.http.post("/v1/runs", json={"input": "Hello?"}).is_success
    sent = len(claude.requests)

    refused, job = acme.http.post("/v1/runs", json={"input": "Hello?"}), converse("2")

    assert refused.status_code == 429 and int(refused.headers["retry-after"]) <= 31 * 86_400
    assert "$0.30" in wait_until(lambda: acme.request("GET", job)["error"])
    assert len(claude.requests) == sent
    assert [one.request("GET", "/v1/limits")["spent_usd"] for one in (acme, globex)] == [0.4, 0]


def test_a_bulk_ingest_is_not_refused_and_starves_nobody(acme, globex, stalled):
    acme.put("default", "a.md", PAGE)
    with ThreadPoolExecutor(50) as pool:
        path = f"{DOCUMENTS}/{{}}.md".format
        puts = [pool.submit(acme.http.put, path(n), content=b"It stalls.") for n in range(50)]
        wait_until(lambda: len(stalled.files) == 2)

        assert globex.put("default", "a.md", PAGE).status == "created"
        assert globex.search("refund") and acme.search("refund") and remember(acme).is_success
        assert len(stalled.files) == 2
        stalled.set()
    assert {put.result().status_code for put in puts} == {201}


def test_a_queue_has_an_end_and_a_key_revoked_in_it_is_refused(
    site, tenant, acme, stalled, monkeypatch
):
    monkeypatch.setattr(lanes, "MOST_WAITING", 1)
    editor = site.client(tenant, "editor")
    key_id = editor.request("GET", "/v1/whoami")["key_id"]
    with ThreadPoolExecutor(6) as pool:
        path = f"{DOCUMENTS}/{{}}.md".format
        puts = [pool.submit(editor.http.put, path(n), content=b"It stalls.") for n in range(6)]
        wait_until(lambda: any(put.done() for put in puts))
        acme.request("DELETE", f"/v1/keys/{key_id}")
        stalled.set()

    assert sorted(put.result().status_code for put in puts) == [201] * 4 + [401, 429]


def test_a_console_form_whose_key_is_revoked_while_it_waits_does_nothing(site, tenant, acme):
    made, own = acme.create_key(["admin"]), site.admin(tenant).tenant.id
    browser, turns = Plain(site).sign_in(made.key), site.lanes.turns[lanes.CONSOLE]
    with ThreadPoolExecutor() as pool, ExitStack() as busy:
        for _ in range(lanes.LANES[lanes.CONSOLE][2]):
            busy.enter_context(turns.of(own))
        form = pool.submit(browser.post, "/console/keys", roles="admin")
        wait_until(lambda: turns.waiting(own))
        acme.revoke_key(made.id)

    assert (form.result().status_code, len(list(acme.list_keys()))) == (401, 2)
    assert "Sign out" not in form.result().text


def test_a_sender_that_stalls_is_not_waited_for(site, tenant, monkeypatch):
    monkeypatch.setattr(bodies, "SILENT_SECONDS", 0.05)
    head = f"POST /v1/search HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {site.key(tenant)}\r\n"
    with socket.create_connection(("127.0.0.1", int(site.url.rpartition(":")[2]))) as line:
        line.sendall(f"{head}Content-Length: 20\r\n\r\n{{".encode())
        assert line.recv(100).startswith(b"HTTP/1.1 408")


@given(st.lists(st.tuples(st.booleans(), st.sampled_from("abc"), st.integers(0, 9)), max_size=60))
def test_turns_keep_their_bounds_waste_none_and_favour_who_has_fewest(moves):
    turns, asked = Turns(3, each=2), []

    def count(tenant, running):
        return sum(who == tenant and (not it or it.done()) == running for who, it in asked)

    for asks, tenant, which in moves:
        if asks or not asked:
            asked.append((tenant, turns.ask(tenant)))
        else:
            leaving = asked.pop(which % len(asked))
            before = {who: count(who, True) for who in "abc" if count(who, False)}
            turns.leave(*leaving)
            for heir in (who for who in before if count(who, True) > before[who]):
                assert before[heir] == min(before.values())
        running = [count(who, True) for who in "abc"]
        assert max(running) <= 2 and sum(running) == turns.taken <= 3
        assert all(turns.taken == 3 or count(who, True) == 2 for who in "abc" if count(who, False))


NESTED = st.recursive(
    st.text('[]{}"\\a', max_size=6),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.text('[]"\\', max_size=3), inner, max_size=3)
    ),
    max_leaves=12,
)


@given(NESTED)
def test_depth_is_that_of_the_structure_whatever_its_strings_hold(value):
    def depth(it):
        inner = it.values() if isinstance(it, dict) else it
        return 0 if isinstance(it, str) else 1 + max(map(depth, inner), default=0)

    assert bodies.depth_of(json.dumps(value).encode()) == depth(value)


@pytest.mark.parametrize("route", ["/v1/search", "/mcp"])
def test_deep_json_is_refused(acme, route):
    headers = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
    answer = acme.http.post(route, content="[" * 100_000, headers=headers)

    assert answer.status_code == 422 and "100 levels" in answer.json()["detail"]


def test_a_pdf_with_too_many_pages_is_refused(acme):
    pdf, file = pypdfium2.PdfDocument.new(), io.BytesIO()
    for _ in range(MOST_PAGES + 1):
        pdf.new_page(10, 10).close()
    pdf.save(file)

    answer = acme.http.put(f"{DOCUMENTS}/long.pdf", content=file.getvalue())

    assert answer.status_code == 413 and "10,000 pages" in answer.json()["detail"]
