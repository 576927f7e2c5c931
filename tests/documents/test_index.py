import itertools
import random
import shutil
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import numpy as np
import pytest

from documents.desk import PARKING, REFUNDS, Desk, refusal
from kartoteka import Client, KartotekaError
from kartoteka_core.encoder import Encoder, loading
from kartoteka_core.settings import DEFAULT_EMBEDDER, Settings
from kartoteka_ingestion.index import edge_shelf, rebuilds
from kartoteka_ingestion.index.base import SLOTS, Entry, Narrowing, points_of
from kartoteka_ingestion.index.builder import build
from kartoteka_ingestion.index.edge import MARKER, EdgeIndex
from support.services import end_job_leases
from support.site import open_site


def edition(number):
    """Each edition has passages of its own number, and that many of them tell a half one."""
    sections = range(3 + number % 3)
    return "".join(
        f"## Part {n}\n\nThe limit in edition {number % 6} is firm.\n\n" for n in sections
    )


def assert_one_whole_edition(hits):
    [(version, snippet)] = {(hit["source"]["version"], hit["snippet"]) for hit in hits}
    assert len(hits) == 3 + int(snippet.split()[4]) % 3
    return version


def test_a_search_sees_all_of_one_version_during_uploads_and_a_rebuild(desk):
    desk.put("limit.md", edition(0))
    done = threading.Event()

    def watch():
        versions = []
        while not done.is_set():
            versions.append(assert_one_whole_edition(desk.hits("limit", limit=20)))
        return versions

    with ThreadPoolExecutor() as pool:
        watchers = [pool.submit(watch) for _ in range(2)]
        try:
            rebuild = pool.submit(desk.reindex)
            for number in itertools.takewhile(
                lambda n: n < 30 or not rebuild.done(), itertools.count(1)
            ):
                version = desk.put("limit.md", edition(number))["version"]
                assert assert_one_whole_edition(desk.hits("limit", limit=20)) == version
        finally:
            done.set()

    assert rebuild.result()["status"] == "completed"
    for watcher in watchers:
        assert watcher.result() == sorted(watcher.result())
        assert len(set(watcher.result())) > 1


def test_kill_9_loses_no_answered_upload_and_shows_no_half_version(cli):
    key = cli.json("keys", "create", "--role", "admin")["key"]
    chance, answered, job = random.Random(3), 0, None
    for _ in range(4):
        with cli.serving() as server, Client(server.url, key) as client:
            desk = Desk(client)
            if job:
                hits = Desk(client).hits("limit", limit=20, collections=["handbook"])
                assert assert_one_whole_edition(hits) in (answered, answered + 1)
                assert desk.finished(job)["status"] == "completed"
            answered = desk.put("limit.md", edition(0) + " ")["version"]
            long = "".join(f"## {n}\n\nRule {chance.random()}.\n\n" for n in range(150))
            job = Desk(client, "rules").put_later("long.md", long)
            threading.Timer(chance.uniform(0.1, 0.6), server.kill).start()
            with suppress(KartotekaError):
                for number in itertools.count(1):
                    answered = desk.put("limit.md", edition(number))["version"]
            assert server.wait() == -9
        end_job_leases(cli.data)


@contextmanager
def served(data, **settings):
    with open_site(data, **settings) as site, site.client("acme") as client:
        yield Desk(client)


def empty_the_files(index):
    for file in index.rglob("*"):
        if file.is_file() and file.name != MARKER:
            file.write_bytes(b"")


def claim_to_be_current(index):
    """Puts back the files of an earlier time, under the marker of today."""
    [marker] = index.rglob(MARKER)
    today = marker.read_text()
    put_back_the_old(index)
    marker.write_text(today)


def put_back_the_old(index):
    shutil.rmtree(index)
    (index.parent.parent / "old").rename(index)


@pytest.mark.parametrize(
    "damage", [shutil.rmtree, empty_the_files, put_back_the_old, claim_to_be_current]
)
def test_a_missing_stale_or_damaged_index_is_made_good_from_sql(tmp_path, damage, monkeypatch):
    data = tmp_path / "data"
    with served(data) as desk:
        desk.put("a.md", PARKING)
    subprocess.run(["cp", "-R", data / "index", tmp_path / "old"], check=True)  # keeps holes
    with served(data) as desk:
        desk.put("a.md", REFUNDS)
        before = [hit["ref"] for hit in desk.hits("finance director")]

    damage(data / "index")
    monkeypatch.setattr(Encoder, "encode_passages", only_landmarks(Encoder.encode_passages))

    with served(data) as desk:
        assert [hit["ref"] for hit in desk.hits("finance director")] == before
        assert len(list(data.glob("index/*/*"))) == 1


def only_landmarks(encode):
    def guarded(encoder, texts):
        assert not any("Refunds" in text for text in texts)
        return encode(encoder, texts)

    return guarded


def test_indexes_are_closed_to_make_room_and_opened_on_demand(desk, globex, monkeypatch):
    monkeypatch.setattr(edge_shelf, "MOST_OPEN", 1)
    desks = {"a.md": desk, "b.md": Desk(globex)}
    for path, one in desks.items():
        one.put(path, PARKING)

    with ThreadPoolExecutor() as pool:
        found = pool.map(lambda path: desks[path].found("garage") == {path}, [*desks] * 5)

    assert all(found)


def test_an_index_that_has_grown_is_rebuilt_by_itself(desk, monkeypatch):
    monkeypatch.setattr(rebuilds, "LEAST_CHURN", 5)
    monkeypatch.setattr(rebuilds, "AFTER_GROWTH", rebuilds.AFTER_GROWTH * 0)

    desk.put("a.md", REFUNDS)
    desk.put("b.md", PARKING)

    [job] = desk.client.items("GET", "/v1/jobs")
    assert desk.finished(job)["result"]["passages"] == 4
    assert desk.hits("garage")[0]["title"] == "Parking"


def test_a_small_index_that_is_mostly_replaced_points_is_rebuilt_by_itself(desk, monkeypatch):
    monkeypatch.setattr(rebuilds, "SPARE_POINTS", 0)
    monkeypatch.setattr(rebuilds, "AFTER_GROWTH", rebuilds.AFTER_GROWTH * 0)

    for number in (0, 3, 0):
        desk.put("limit.md", edition(number))
    assert not list(desk.client.items("GET", "/v1/jobs"))
    desk.put("limit.md", edition(3))

    [job] = desk.client.items("GET", "/v1/jobs")
    assert desk.finished(job)["result"]["passages"] == 3
    assert assert_one_whole_edition(desk.hits("limit", limit=20)) == 4


class Reversed(Encoder):
    """Another model of the same size: the real one, with its dimensions in reverse."""

    def __init__(self, name):
        self.real = loading.load_encoder(DEFAULT_EMBEDDER, Settings().cache)
        super().__init__(name, self.real.dimensions, workers=1, batch_size=8)
        self.queries = 0

    def install(self, monkeypatch):
        def load(name, cache):
            return self if name == self.name else loading.load_encoder(name, cache)

        for module in ("kartoteka_ingestion.store.vectors", "kartoteka_service.instance"):
            monkeypatch.setattr(f"{module}.load_encoder", load)

    def _embed(self, texts, *, query):
        self.queries += query
        return self.real.encode_passages(texts)[:, ::-1]


def test_search_goes_on_with_the_old_embedder_until_reindex_has_switched(tmp_path, monkeypatch):
    other, query = Reversed("other"), "where can I leave my car?"
    other.install(monkeypatch)
    with served(tmp_path) as desk:
        desk.put("refunds.md", REFUNDS)

    with served(tmp_path, embedder="other") as desk:
        desk.put("parking.md", PARKING)
        assert (desk.hits(query)[0]["title"], other.queries) == ("Parking", 0)
        with ThreadPoolExecutor() as pool:
            job = pool.submit(desk.reindex)
            while not job.done():
                assert desk.hits(query)[0]["title"] == "Parking"
        assert job.result()["result"] == {"embedder": "other", "documents": 2, "passages": 4}

    with served(tmp_path) as desk:
        asked = other.queries
        assert (desk.hits(query)[0]["title"], other.queries) == ("Parking", asked + 1)


def test_another_model_under_the_same_name_is_noticed(tmp_path, monkeypatch):
    with served(tmp_path) as desk:
        desk.put("parking.md", PARKING)

    Reversed(DEFAULT_EMBEDDER).install(monkeypatch)

    with served(tmp_path) as desk:
        assert "kartoteka reindex" in refusal(desk.search, "garage").detail
        assert desk.reindex()["status"] == "completed"
        assert desk.found("garage") == {"parking.md"}


@pytest.mark.parametrize("audiences", [None, ["rare"], ["other"], ["common", "rare"]])
def test_the_graph_finds_what_an_exact_search_finds(graph, audiences):
    index, vectors, labels = graph
    allowed = np.isin(labels, audiences or labels)
    narrowing, found = Narrowing(audiences, [], False, 0), 0

    for query in vectors[:: len(vectors) // 50] + 0.05:
        exact = np.argsort(-np.where(allowed, vectors @ query, -9))[:10]
        points = {one.point for one in index.candidates(query, ["word"], narrowing, 40)}
        positions = {(point // SLOTS - 1) * 10 + point % SLOTS - 1 for point in points}
        assert allowed[list(positions)].all()
        found += len(positions & set(exact))

    assert found >= 0.98 * 500


@pytest.mark.parametrize("audience", ["common", "other"])
def test_a_key_gets_its_best_even_when_all_that_is_nearer_is_hidden(graph, audience):
    index, vectors, labels = graph
    query = vectors[labels == "rare"].mean(axis=0)
    query /= np.linalg.norm(query)
    cosines = vectors @ query
    assert np.mean(labels[np.argsort(-cosines)[:250]] == "rare") > 0.85

    found = index.candidates(query, [], Narrowing([audience], [], False, 0), 40)

    assert len(found) == 40
    assert found[0].dense == pytest.approx(cosines[labels == audience].max(), abs=0.001)


def test_what_is_left_after_most_of_a_graph_was_deleted_is_still_found(graph, tmp_path):
    built, vectors, _ = graph
    index = EdgeIndex.load(shutil.copytree(built.folder, tmp_path / "index"), "")
    kept = range(1, 700, 50)
    index.apply([], [at for n in range(1, 701) if n not in kept for at in points_of(n, 10)])
    left = np.concatenate([vectors[n * 10 - 10 : n * 10] for n in kept])

    for query in vectors[::350]:
        found = index.candidates(query, [], Narrowing(None, [], False, 0), 40)
        best = np.sort(left @ query)[::-1][:40]
        assert [one.dense for one in found] == pytest.approx(best, abs=0.001)
    index.close()


@pytest.fixture(scope="module")
def graph(tmp_path_factory):
    """An index large enough to be searched through its graph."""
    chance, size = np.random.default_rng(1), 7000
    vectors = chance.standard_normal((size, 24)) @ chance.standard_normal((24, 384))
    labels = ["rare" if n % 20 == 0 else "common" if n % 3 else "other" for n in range(size // 10)]
    vectors[np.repeat(labels, 10) == "rare"] += 2 * vectors[1]  # They share a subject.
    vectors = (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32)
    entries = [
        Entry(n + 1, [label], None, None, "", ["text"] * 10, vectors[n * 10 : n * 10 + 10])
        for n, label in enumerate(labels)
    ]
    folder = tmp_path_factory.mktemp("graph") / "index"
    build(folder, 384, [(entries, [])], lambda: None)
    assert any("vector_index-dense" in str(file) for file in folder.rglob("graph.bin"))
    index = EdgeIndex.load(folder, "")
    yield index, vectors, np.repeat(labels, 10)
    index.close()
