"""A mixed load on a server process from many clients over many tenants, with its memory watched.

Each client sends its next request as soon as the last is answered, to a tenant chosen at random,
and never retries. Most uploads add a document, so the load then goes on with uploads that only
replace one, which tells a growing store from a leak.
"""

import random
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from http.client import HTTPException
from statistics import median, quantiles

from harness import data
from harness.bench import Bench
from harness.results import NO_TARGET, Block, Table, at_most
from harness.serving import Http, serving

MIX = {
    "search": 45,
    "recall": 25,
    "remember": 12,
    "read": 10,
    "upload": 5,
    "delete": 1,
    "export": 1,
    "erase": 1,
}
FOLLOWS = {"read": "search", "delete": "upload", "export": "remember", "erase": "remember"}


def texts_in(bench):
    """Markdown pages, turns of conversations, and questions."""
    pages = [text.encode() for _, text in data.documents(bench) if 1500 < len(text) < 4000]
    turns, questions = (
        [row["text"] for row in bench.rows(f"memory/locomo/{name}.jsonl")]
        for name in ("turns", "questions")
    )
    return pages, turns, questions


def new_tenant(server, number, texts):
    """Its admin's key."""
    (pages, turns, _), chance = texts, random.Random(number)
    admin = server.client(f"tenant-{number}", "admin")
    admin.send("PUT", "/v1/collections/handbook/documents/a.md", chance.choice(pages))
    memories = [{"text": text} for text in chance.sample(turns, 5)]
    admin.post("/v1/memories", subject="regular", memories=memories)
    return admin.key


class Visitor:
    """One client. What it deletes and erases is its own, so every request should succeed."""

    def __init__(self, number, url, texts):
        self.name, self.chance, self.http = f"client-{number}", random.Random(number), Http(url, "")
        self.page = f"/v1/collections/drafts/documents/{self.name}.md"
        self.pages, self.turns, self.questions = texts
        self.done = defaultdict(dict)
        self.times, self.errors = defaultdict(list), Counter()

    def run(self, keys, until):
        while time.monotonic() < until:
            [action] = self.chance.choices(list(MIX), list(MIX.values()))
            self.http.key = self.chance.choice(keys)
            done = self.done[self.http.key]
            if action in FOLLOWS and FOLLOWS[action] not in done:
                self.act(FOLLOWS[action], done)
            self.act(action, done)

    def keys_with_a_page(self):
        return [key for key, done in self.done.items() if "upload" in done]

    def act(self, action, done):
        began = time.perf_counter()
        try:
            done[action] = getattr(self, action)(done)
            self.times[action].append(1000 * (time.perf_counter() - began))
        except (RuntimeError, OSError, HTTPException, LookupError) as error:
            self.errors[action, repr(error)] += 1
            self.http = self.http.another()

    def search(self, done):
        query = self.chance.choice(self.questions)
        found = self.http.post("/v1/search", query=query, collections=["handbook"])
        return found["results"][0]["ref"]

    def read(self, done):
        self.http.send("GET", f"/v1/references/{done['search']}")

    def upload(self, done):
        self.http.send("PUT", self.page, self.chance.choice(self.pages))

    def delete(self, done):
        del done["upload"]
        self.http.send("DELETE", self.page)

    def remember(self, done):
        memories = [{"text": self.chance.choice(self.turns)}]
        self.http.post("/v1/memories", subject=self.name, memories=memories)

    def recall(self, done):
        return self.http.recall("regular", self.chance.choice(self.questions))[0]["id"]

    def export(self, done):
        self.http.post("/v1/exports", subject=self.name)

    def erase(self, done):
        del done["remember"]
        self.http.post("/v1/erasures", subject=self.name)


def thirds_of(server, running):
    """The server's median resident MB in each third of the time that the visitors take."""
    memory = []
    while wait(running, timeout=1).not_done:
        memory.append(server.process.memory_info().rss / 1e6)
    for one in running:
        one.result()
    third = len(memory) // 3
    return [median(memory[part * third : (part + 1) * third]) for part in range(3)]


def report(visitors, seconds, filling, replacing) -> Iterator[Block]:
    rows = []
    for action in MIX:
        if len(times := [ms for one in visitors for ms in one.times[action]]) > 1:
            slow = quantiles(times, n=100, method="inclusive")[-1]
            rows.append([action, len(times), median(times), slow])
    yield Table(["Request", "Count", "Median, ms", "99th percentile, ms"], rows)
    errors = sum((one.errors for one in visitors), Counter())
    growth, later = (100 * (it[2] / it[base] - 1) for it, base in ((filling, 1), (replacing, 0)))
    yield Table(
        ["Figure", "Value", "Target", "Met"],
        [
            ["Requests a second", sum(row[1] for row in rows) / seconds, *NO_TARGET],
            ["Errors", errors.total(), *at_most(errors.total(), 0)],
            ["While documents are added: resident MB in the last third", filling[2], *NO_TARGET],
            ["Its growth since the middle third, %", growth, *at_most(growth, 10)],
            ["While they are replaced: resident MB in the last third", replacing[2], *NO_TARGET],
            ["Its growth since the first third, %", later, *at_most(later, 10)],
        ],
    )
    for (action, cause), count in errors.most_common(10):
        yield f"{count} times, {action} failed: `{cause}`"


def run(bench: Bench) -> Iterator[Block]:
    texts, (seconds, clients, tenants) = texts_in(bench), bench.size((900, 32, 200), (10, 4, 2))
    with serving(bench.folder() / "data") as server, ThreadPoolExecutor(clients) as pool:
        keys = list(pool.map(lambda number: new_tenant(server, number, texts), range(tenants)))
        visitors = [Visitor(number, server.url, texts) for number in range(clients)]
        until = time.monotonic() + seconds
        filling = thirds_of(server, [pool.submit(one.run, keys, until) for one in visitors])
        # Half as long, so that the thirds that are compared are as far apart.
        until = time.monotonic() + seconds / 2
        running = [pool.submit(one.run, one.keys_with_a_page() or keys, until) for one in visitors]
        replacing = thirds_of(server, running)
    yield from report(visitors, 1.5 * seconds, filling, replacing)
