"""Recall among one person's memories, beside Mem0."""

from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from itertools import islice

import numpy as np

from harness import data, peers, stores
from harness.bench import Bench
from harness.results import NO_TARGET, OURS, Block, Chart, Table, at_least, at_most
from harness.serving import Http, serving
from harness.timing import each_ms, median_ms, take

SUBJECT = stores.person(0)


def ours(bench: Bench, sizes: list[int], questions: list[str]) -> dict[int, list[float]]:
    """For each size: warm, then the first recall after a start, then the first after a write."""
    fresh, said = iter(questions), data.turns(bench)
    with ExitStack() as stack:
        folders = [stores.copy_of(bench, size, stores.ONE_PERSON) for size in sizes]
        clients = [stack.enter_context(serving(it)).client(stores.ONE_PERSON) for it in folders]
        recalls = [partial(http.recall, SUBJECT) for http in clients]
        for http in clients:
            _warm_up(http, next(said), next(fresh))
        first = next(fresh)
        cold = [each_ms(recall, [first])[0] for recall in recalls]
        # The sizes take turns, so that a change in the machine's pace falls on all alike.
        turns = [take(fresh, 20) for _ in range(bench.size(10, 1))]
        warm = np.median([[each_ms(recall, some) for recall in recalls] for some in turns], (0, 2))
        assert all(recall(next(fresh)) for recall in recalls)
        asked = take(fresh, bench.size(24, 5))
        written = [_after_a_write(http, asked, said) for http in clients]
    return {size: times for size, *times in zip(sizes, warm.tolist(), cold, written, strict=True)}


def _after_a_write(http: Http, queries: list[str], said: Iterator[dict]) -> float:
    def each_after_one() -> Iterator[str]:
        for query in queries:
            http.post("/v1/memories", subject=SUBJECT, memories=[next(said)])
            yield query

    return median_ms(partial(http.recall, SUBJECT), each_after_one())


def _warm_up(http: Http, memory: dict, query: str) -> None:
    http.post("/v1/memories", subject="someone else", memories=[memory])
    http.recall("someone else", query)


def theirs(bench: Bench, size: int, questions: list[str]) -> float:
    texts = [f"{one['speaker']}: {one['text']}" for one in islice(data.turns(bench), size)]
    mem0 = peers.Mem0(bench.folder(), durable=False)
    mem0.fill(SUBJECT, texts, data.RealVectors(bench).of(texts))
    peers.float32().tune_for_queries(questions[-12:])
    count = bench.size(10 if size > 10_000 else 80, 5)
    return median_ms(partial(mem0.recall, SUBJECT), questions[:count])


def run(bench: Bench) -> Iterator[Block]:
    questions = [row["text"] for row in bench.rows("memory/locomo/questions.jsonl")]
    questions = list(dict.fromkeys(questions))
    compared = bench.size((2000, 100_000), (200,))
    sizes = sorted([*bench.size((100, 10_000), (100,)), *compared])
    own = ours(bench, sizes, questions)
    encoder = median_ms(data.our_encoder().encode_query, questions[:50])
    mem0 = {size: theirs(bench, size, questions) for size in compared}
    yield Chart(
        "Median time of a recall",
        {
            f"Recall among {size:,} memories, ms": {OURS: own[size][0], "Mem0": mem0[size]}
            for size in compared
        },
    )
    rows = []
    for size, times in own.items():
        ratio = mem0[size] / times[0] if size in mem0 else None
        target = at_least(ratio, 6, " times Mem0") if ratio else NO_TARGET
        if size == 10_000:
            target = at_most(times[0] / own[100][0], 1.5, " times the first row")
        rows.append([size, *times, mem0.get(size), ratio, *target])
    ms = [f"{name}, ms" for name in ("Median", "Cold", "Just after a write", "Mem0")]
    yield Table(["Memories", *ms, "Times Mem0", "Target", "Met"], rows)
    exact = median_ms(peers.float32().query, questions[:50])
    yield f"Of each median, the encoder is {encoder:.1f} ms for ours and {exact:.0f} ms for Mem0."
