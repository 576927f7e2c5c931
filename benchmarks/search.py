"""Search beside LanceDB and qdrant-client: one at a time, 16 at once, and during an ingest."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from statistics import mean, median

import numpy as np

from harness import data, peers, stores
from harness.bench import Bench
from harness.results import NO_TARGET, OURS, Block, Chart, Table, at_least, at_most
from harness.serving import Server, command, serving
from harness.timing import each_ms, median_ms, p95, per_second, take, until_done
from kartoteka import Client
from kartoteka_core.tenancy.principal import Principal, Role
from kartoteka_ingestion.finding.search import DEPTH
from kartoteka_ingestion.index.base import points_of
from kartoteka_ingestion.index.labels import narrowing_for
from kartoteka_ingestion.schemas import SearchRequest
from kartoteka_ingestion.store.tables import DocumentRow

CLIENTS = 16
TOP = 10
TOO_SLOW_MS = 1000


class Comparison:
    """Every system holds the same passages and vectors, and is asked the same questions."""

    def __init__(self, bench: Bench, size: int) -> None:
        self.bench, self.size = bench, size
        self.pages = list(data.pages(bench, size))
        self.vectors = np.vstack([page.vectors for page in self.pages])
        self.groups = np.array([page.group for page in self.pages for _ in page.texts])
        self.questions = data.questions(bench)
        self.alone: dict[str, tuple[float, float]] = {}
        """For each system, the median of a search and that of its encoder."""
        self.together: dict[str, float] = {}
        self.other_ways: dict[str, float] = {}

    def ours(self, server: Server) -> None:
        http = server.client(stores.HANDBOOK, groups=data.GROUPS)
        fresh, count = iter(self.questions), self.bench.size(300, 20)
        asked = take(fresh, count)
        assert http.search(next(fresh))
        # This comes first, so that the medians are those of a server whose index is paged in.
        clients = [http.another().search for _ in range(CLIENTS)]
        self.together[OURS] = per_second(clients, take(fresh, 4 * count))
        encoder = median_ms(data.our_encoder().encode_query, asked)
        self.alone[OURS] = (median_ms(http.search, asked), encoder)
        with Client(http.url, http.key) as client:
            typed = median_ms(client.search, take(fresh, count))
        self.alone[f"{OURS}, by its Python client"] = (typed, encoder)
        for group in data.GROUPS:
            share = np.mean(self.groups == group)
            search = server.client(stores.HANDBOOK, groups=[group]).search
            took = median_ms(search, take(fresh, count // 3))
            self.other_ways[f"by a key that sees {share:.0%}"] = took
        thorough = partial(http.search, effort="thorough")
        self.other_ways["`thorough`"] = median_ms(thorough, take(fresh, count // 5))
        draft = f"/v1/collections/{stores.COLLECTION}/documents/plan.md?draft=true"
        server.client(stores.HANDBOOK, "editor").send("PUT", draft, b"# Plan\n\nNot agreed yet.")
        self.other_ways["once there is a draft"] = median_ms(http.search, take(fresh, count // 3))

    def filled_peers(self) -> Iterator[peers.Lance | peers.LocalQdrant]:
        texts = [text for page in self.pages for text in page.texts]
        folder = self.bench.kept / f"lance-{len(texts)}-{stores.schema()[:8]}"
        if not folder.exists():
            peers.Lance(draft := self.bench.folder()).index(texts, self.vectors)
            draft.rename(folder)
        yield peers.Lance(folder)
        qdrant = peers.LocalQdrant()
        qdrant.index(texts, self.vectors)
        yield qdrant

    def theirs(self) -> None:
        model = peers.float32()
        for peer in self.filled_peers():
            model.tune_for_queries(self.questions[-12:])
            fresh = iter(self.questions)
            pace = median(each_ms(peer.search, asked := take(fresh, 5)))
            if pace > TOO_SLOW_MS:
                self.alone[peer.name] = (pace, median(each_ms(model.query, asked)))
                continue
            # Each gets about the same time, whatever its speed.
            count = int(np.clip(self.bench.size(5000, 0) / pace, CLIENTS, 300))
            asked = take(fresh, count)
            self.alone[peer.name] = (median_ms(peer.search, asked), median_ms(model.query, asked))
            self.together[peer.name] = max(
                per_second([peer.search] * CLIENTS, take(fresh, count))
                for _ in model.each_thread_count()
            )

    def targets(self) -> Iterator[list]:
        (ours, encoder), rate = self.alone[OURS], self.together[OURS]
        peer, their_encoder = min(it for name, it in self.alone.items() if OURS not in name)
        their_rate = max(it for name, it in self.together.items() if name != OURS)
        at = f"{self.size:,} passages"
        yield [f"{at}: times the fastest peer, median", peer / ours, *at_least(peer / ours, 3)]
        same = (peer - their_encoder + encoder) / ours
        yield [f"{at}: the same, if that peer had our encoder", same, *NO_TARGET]
        rest = ours - encoder
        yield [f"{at}: ms beyond the encoder", rest, *at_most(rest, 3)]
        more = rate / their_rate
        yield [f"{at}: times the fastest peer, {CLIENTS} clients", more, *at_least(more, 3)]
        for way, ms in self.other_ways.items():
            yield [f"{at}: median {way}, ms", ms, *NO_TARGET]

    def rows(self) -> Iterator[list]:
        for name, (whole, encoder) in self.alone.items():
            yield [self.size, name, whole, encoder, whole - encoder, self.together.get(name)]

    def found_by_the_index(self) -> Iterator[list]:
        """How much of an exact search's best ten by meaning is among the index's candidates."""
        asked = self.questions[: self.bench.size(200, 5)]
        queries = np.array([data.our_encoder().encode_query(query) for query in asked])
        cosines = queries @ self.vectors.astype(np.float16).astype(np.float32).T
        folder = stores.copy_of(self.bench, self.size, stores.HANDBOOK, stores.PEOPLE)
        with (
            stores.opened(folder, stores.HANDBOOK) as (instance, admin),
            instance.library.shelf.in_step(admin.tenant) as (tx, state, index),
        ):
            revisions = dict(tx.rows(DocumentRow).values(DocumentRow.path, DocumentRow.revision))
            own = (points_of(revisions[page.path], len(page.texts))[1:] for page in self.pages)
            points = np.array([point for some in own for point in some])
            for held in (list(data.GROUPS), ["most"], ["some"], ["few"]):
                key = Principal.with_roles(admin.tenant, "key", [Role.AGENT], held, None)
                request, seen = SearchRequest(query="any"), np.isin(self.groups, held)
                narrowing, shares = narrowing_for(request, key, state.audiences), []
                for query, exact in zip(queries, cosines, strict=True) if seen.any() else ():
                    best = points[seen][np.argsort(-exact[seen])[:TOP]]
                    found = index.candidates(query, [], narrowing, DEPTH)
                    shares.append(np.isin(best, [one.point for one in found]).mean())
                if shares:
                    share = 100 * float(mean(shares))
                    work = f"% of the exact top {TOP} found, by a key that sees {seen.mean():.0%}"
                    yield [f"{self.size:,} passages: {work}", share, *at_least(share, 98)]


def during_an_ingest(bench: Bench, size: int) -> Iterator[list]:
    """Into the same tenant, with a pause between searches as an agent would make."""
    stored = len(list(data.parsed(bench, size)))
    new = list(data.parsed(bench, size + bench.size(1000, 60)))[stored:]
    source = data.write_files(bench.folder(), [(path, text) for path, text, _ in new])
    fresh = iter(data.questions(bench))
    with (
        serving(stores.copy_of(bench, size, stores.HANDBOOK)) as server,
        ThreadPoolExecutor() as pool,
    ):
        http = server.client(stores.HANDBOOK, groups=data.GROUPS)
        http.search(next(fresh))
        waiting = pool.submit(time.sleep, bench.size(5, 1))
        idle = p95(each_ms(http.search, until_done(waiting, fresh, 0.02)))
        ingest = pool.submit(command, server.folder, "ingest", source, "--tenant", stores.HANDBOOK)
        busy = p95(each_ms(http.search, until_done(ingest, fresh, 0.02)))
        assert ingest.result()["embedded"]
    yield [f"{size:,} passages: p95 when idle, ms", idle, *NO_TARGET]
    yield [
        f"{size:,} passages: p95 during a bulk ingest, times that",
        busy / idle,
        *at_most(busy / idle, 4),
    ]


def run(bench: Bench) -> Iterator[Block]:
    small, large = (Comparison(bench, size) for size in bench.size((1000, 100_000), (100, 300)))
    # Ours goes first, before the peers' libraries have started any threads.
    for comparison, tenants in ((small, []), (large, [stores.PEOPLE])):
        with serving(stores.copy_of(bench, comparison.size, stores.HANDBOOK, *tenants)) as server:
            comparison.ours(server)
    others = [*during_an_ingest(bench, small.size), *large.found_by_the_index()]
    small.theirs()
    large.theirs()
    yield Chart(
        "Median time of a search",
        {
            f"Search among {it.size:,} passages, ms": {
                name: ms for name, (ms, _) in it.alone.items()
            }
            for it in (small, large)
        },
    )
    columns = ["Passages", "System", "Median, ms", "Encoder, ms", "The rest, ms"]
    yield Table([*columns, f"Searches a second, {CLIENTS} clients"], [*small.rows(), *large.rows()])
    yield Table(["Figure", "Value", "Target", "Met"], [*small.targets(), *large.targets(), *others])
