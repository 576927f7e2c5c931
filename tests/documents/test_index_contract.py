"""What every index engine must do: Edge, qdrant-client's local mode, and a real server.

The server's turn is skipped unless KARTOTEKA_TEST_QDRANT_URL names one.
"""

import json
import os
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from qdrant_client import QdrantClient

from documents.desk import PARKING, REFUNDS, SALARIES, Desk, refusal
from documents.test_index import Reversed
from kartoteka_core.errors import Unavailable
from kartoteka_core.settings import Settings
from kartoteka_ingestion.finding.search import Search
from kartoteka_ingestion.index import server
from kartoteka_ingestion.index.base import SLOTS, Entry
from kartoteka_ingestion.index.feed import Feed
from kartoteka_ingestion.index.server_shelf import ServerShelf
from kartoteka_ingestion.schemas.search import SearchRequest
from kartoteka_service.doctor import examine
from support.site import open_site

pytestmark = pytest.mark.filterwarnings("ignore:.*(local Qdrant|Local mode)")

SERVER = os.environ.get("KARTOTEKA_TEST_QDRANT_URL")


class Local:
    """The local mode, made safe for threads."""

    def __init__(self):
        self.client, self.lock = QdrantClient(":memory:"), threading.Lock()

    def __getattr__(self, name):
        def call(*arguments, **options):
            with self.lock:
                if name == "query_batch_points" and not self.client.collection_exists(arguments[0]):
                    raise server.UnexpectedResponse(404, "", b"", {})  # as a server does
                return getattr(self.client, name)(*arguments, **options)

        return call


@pytest.fixture(scope="module", params=["edge", "local", "server"])
def site(request, tmp_path_factory):
    if request.param == "server" and not SERVER:
        pytest.skip("KARTOTEKA_TEST_QDRANT_URL is not set")
    url = {"edge": None, "local": "http://local.invalid", "server": SERVER}[request.param]
    with pytest.MonkeyPatch.context() as patch:
        if request.param == "local":
            local = Local()
            patch.setattr(server, "connect", lambda settings: local)
        with open_site(tmp_path_factory.mktemp("contract") / "data", qdrant_url=url) as running:
            yield running


@pytest.fixture
def owner(site, tenant, acme):
    return site.admin(tenant).tenant


@pytest.fixture
def shelf(site):
    return site.instance.library.shelf


def scores(desk, query):
    return [(hit["source"]["path"], hit["score"]) for hit in desk.hits(query, limit=20)]


def finding(site, tenant):
    return next(it for it in examine(site.instance) if it.check.startswith(f"tenant {tenant} "))


def test_it_finds_by_meaning_and_by_words(desk):
    desk.put("parking.md", PARKING)
    desk.put(
        "codes.md", "# Codes\n\n## A\n\nERR_4012 is a timeout.\n\n## B\n\nERR_4021 is a refusal."
    )

    assert desk.hits("where can I leave my car?")[0]["title"] == "Parking"
    assert "ERR_4021" in desk.hits("ERR_4021")[0]["snippet"]
    assert desk.hits("?")


def test_it_follows_changes_deletions_and_a_rebuild(desk, shelf, owner):
    desk.put("a.md", REFUNDS)
    desk.put("b.md", SALARIES)
    desk.put("a.md", PARKING)
    desk.delete("b.md")
    before = desk.hits("refund salary garage", limit=20)

    assert {hit["title"] for hit in before} == {"Parking"} and shelf.faults(owner) == 0
    assert desk.reindex()["status"] == "completed"
    assert [hit["ref"] for hit in desk.hits("refund salary garage", limit=20)] == [
        hit["ref"] for hit in before
    ]


def test_a_move_to_another_embedder_leaves_no_point_of_the_old_one(
    site, desk, shelf, owner, monkeypatch
):
    desk.put("parking.md", PARKING)
    desk.put("refunds.md", REFUNDS)
    with shelf.in_step(owner) as (_, state, _):
        old = state.space
    Reversed("other").install(monkeypatch)
    moved = site.core.settings.model_copy(update={"embedder": "other"})
    monkeypatch.setattr(site.instance.library.vectors, "_settings", moved)

    assert desk.reindex()["result"]["embedder"] == "other"

    assert desk.hits("where can I leave my car?")[0]["title"] == "Parking"
    assert shelf.faults(owner) == 0
    assert shelf.keeps_files or shelf._qdrant.index(owner.id, old).count() == 0


def test_filters_narrow_before_the_best_are_chosen(desk, desk_of):
    crowd = "".join(f"## Part {n}\n\nThe garage rule number {n}.\n\n" for n in range(45))
    desk.put("secret.md", crowd, group="hr")
    desk.put("draft.md", crowd, draft=True)
    desk.put("old.md", crowd, valid_until="2001-01-01")
    desk.put("future.md", crowd, valid_from="2201-01-01")
    desk.put("open.md", REFUNDS, tag="money")

    assert desk_of("agent").found("garage rule") == {"open.md"}
    assert desk_of("agent", "hr").found("garage rule") == {"open.md", "secret.md"}
    assert desk.found("garage rule", filter={"tags": ["money"]}) == {"open.md"}
    assert desk.found("garage rule", collections=["another"]) == set()


def test_other_tenants_and_groups_move_no_score(desk, desk_of, globex):
    desk.put("refunds.md", REFUNDS)
    desk.put("parking.md", PARKING)
    agent, query = desk_of("agent"), "refund manager garage"
    before = scores(agent, query)

    for number in range(5):
        Desk(globex).put(f"{number}.md", f"# Refund {number}\n\nRefund the refund.")
        desk.put(f"{number}.md", f"# Garage {number}\n\nThe garage.", group="hr")

    assert len(before) > 2 and scores(agent, query) == before


@pytest.mark.parametrize("group", [[], ["hr"]])
def test_a_draft_moves_no_score_of_a_search_that_leaves_drafts_out(desk, desk_of, group):
    desk.put("refunds.md", REFUNDS)
    desk.put("parking.md", PARKING, group=group)
    agent, query = desk_of("agent"), "refund director chargeback"
    before = scores(agent, query)

    desk.put("plan.md", "# Plan\n\nThe director leaves.", draft=True)

    assert len(before) > 2 and scores(agent, query) == before


def test_a_discarded_index_comes_back_and_touches_no_other(desk, shelf, owner, globex):
    desk.put("parking.md", PARKING)
    Desk(globex).put("refunds.md", REFUNDS)

    shelf.discard(owner.id)

    assert (desk.found("garage"), Desk(globex).found("garage")) == ({"parking.md"}, {"refunds.md"})


def test_doctor_finds_and_repairs_wrong_points_though_their_number_is_right(
    site, desk, shelf, owner
):
    desk.put("parking.md", PARKING)
    with shelf.in_step(owner) as (_, state, index):
        own = sorted(index.ids())
        vectors = np.ones((len(own) - 1, state.space.dimensions), np.float32)
        stray = Entry(own[0] // SLOTS + 7, [], None, None, "", ["x"] * len(vectors), vectors)
        index.apply([stray], own)
    assert desk.found("garage") == set()

    assert [finding(site, owner.name).status for _ in range(2)] == ["repaired", "ok"]
    assert desk.found("garage") == {"parking.md"}


@pytest.fixture
def elsewhere(site, shelf, tenant):
    """Searches as another process would, which shares only SQL and the Qdrant server."""
    if shelf.keeps_files:
        pytest.skip("Edge is one process's own")
    library = site.instance.library
    other = ServerShelf(site.core, Feed(site.core.database, library.vectors))
    search = Search(site.core, other, library.vectors, library.usage)
    request = SearchRequest(query="garage", limit=20)
    return lambda: {hit.title for hit in search.find(site.admin(tenant), request).results}


def test_another_process_sees_each_write_even_if_its_writer_died(
    desk, shelf, elsewhere, monkeypatch
):
    desk.put("a.md", PARKING)
    assert elsewhere() == {"Parking"}
    desk.put("a.md", REFUNDS)
    assert elsewhere() == {"Refunds"}

    monkeypatch.setattr(shelf, "catch_up", lambda tenant: None)
    desk.put("a.md", PARKING)

    assert elsewhere() == {"Parking"}


def test_points_that_the_server_lost_are_never_taken_for_no_match(desk, shelf, owner, elsewhere):
    desk.put("a.md", PARKING)
    assert elsewhere() == {"Parking"}

    shelf._qdrant.drop(owner.id)

    assert elsewhere() == {"Parking"}


def test_an_erased_tenant_leaves_no_point_on_the_server(site, desk, shelf, owner, elsewhere):
    desk.put("a.md", PARKING)
    qdrant, own = shelf._qdrant, server.m.Filter(must=[server._is("tenant", owner.id)])

    def points():
        return sum(qdrant.client.count(name, own).count for name in qdrant.collections())

    assert points()
    site.instance.privacy.tenants.erase(owner.name)
    assert not points()


@contextmanager
def bare_server(version):
    """It tells its version to whoever has the key, lists no collection, and fails at all else."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            answers = {
                "/": {"title": "qdrant", "version": version},
                "/collections": {"result": {"collections": []}, "status": "ok", "time": 0},
            }
            status = 200 if self.path in answers and not mock.down else 500
            self.rfile.read(int(self.headers.get("content-length", 0)))
            self.send_response(status if self.headers["api-key"] == "key" else 403)
            self.end_headers()
            self.wfile.write(json.dumps(answers.get(self.path)).encode())

        do_POST = do_GET

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as mock:
        mock.down, mock.url = False, f"http://127.0.0.1:{mock.server_port}"
        threading.Thread(target=mock.serve_forever, args=[0.02], daemon=True).start()
        yield mock
        mock.shutdown()


@pytest.fixture
def over_http(monkeypatch, connect=server.connect):
    monkeypatch.setattr(server, "connect", connect)


@pytest.mark.filterwarnings("ignore:Api key is used")
@pytest.mark.parametrize(
    ("version", "key", "said"), [("1.18.9", "key", "1.19 or newer"), ("1.21.0", "no", "API_KEY")]
)
def test_an_old_server_or_a_wrong_key_is_refused(over_http, version, key, said):
    with bare_server(version) as mock, pytest.raises(Unavailable, match=said):
        server.Qdrant(Settings(qdrant_url=mock.url, qdrant_api_key=key))


@pytest.mark.filterwarnings("ignore:Api key is used")
def test_an_outage_is_a_503_and_never_an_empty_result(over_http, tmp_path):
    with (
        bare_server("1.21.0") as mock,
        open_site(tmp_path / "data", qdrant_url=mock.url, qdrant_api_key="key") as own,
    ):
        desk, mock.down = Desk(own.client("acme")), True
        desk.client.retries = 0

        assert refusal(desk.put, "a.md", PARKING).kind == "unavailable"
        assert refusal(desk.search, "garage").kind == "unavailable"
        assert desk.client.http.get("/readyz").status_code == 503
