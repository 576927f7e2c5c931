"""Everything else that a user waits for, on an instance of a usual size and one ten times that."""

import asyncio
import subprocess
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import median

import httpx2
import mcp
from mcp.client.streamable_http import streamable_http_client

from harness import data, stores
from harness.bench import Bench
from harness.results import NO_TARGET, Block, Table, at_most
from harness.serving import KARTOTEKA, Http, Server, command, serving
from harness.stores import COLLECTION, HANDBOOK, PEOPLE, person
from harness.timing import WARM_UP, median_ms, median_seconds, seconds, take
from kartoteka import Client

Figures = Iterator[tuple[str, float]]


async def over_mcp(http: Http, tool: str, calls: list[dict]) -> float:
    """By the official client."""
    taken = []
    async with (
        httpx2.AsyncClient(headers={"Authorization": f"Bearer {http.key}"}) as connection,
        mcp.Client(streamable_http_client(f"{http.url}/mcp", http_client=connection)) as client,
    ):
        for arguments in calls:
            began = time.perf_counter()
            assert not (await client.call_tool(tool, arguments)).is_error
            taken.append(1000 * (time.perf_counter() - began))
    return median(taken[WARM_UP:])


def requests(server: Server, questions: Iterator[str], count: int) -> Figures:
    reader = server.client(HANDBOOK, groups=data.GROUPS)
    refs = [reader.search(query)[0]["ref"] for query in take(questions, count)]
    for scope in ("section", "document"):
        paths = [f"/v1/references/{ref}?scope={scope}" for ref in refs]
        yield f"Reading a reference's {scope}, ms", median_ms(partial(reader.send, "GET"), paths)
    for tool, calls in [
        ("search_procedures", [{"query": query} for query in take(questions, count)]),
        ("read_reference", [{"ref": ref} for ref in refs]),
    ]:
        yield f"`{tool}` over MCP, ms", asyncio.run(over_mcp(reader, tool, calls))

    admin, people = server.client(PEOPLE, "admin"), [person(number) for number in range(8)]
    documents = f"/v1/collections/{COLLECTION}/documents"
    first_pages = [f"{documents}?limit=100"] * 8
    yield "Listing 100 documents, ms", median_ms(partial(reader.send, "GET"), first_pages)
    with Client(reader.url, reader.key) as client:
        yield "Listing every document, ms", 1000 * seconds(list, client.items("GET", documents))
    recalls = [{"subject": subject, "query": next(questions)} for subject in people]
    recall = partial(admin.send, "POST", "/v1/memories/search")
    yield "A first recall of a person, ms", median_ms(recall, recalls)
    for work, path, fields in [
        ("Listing 100 of a person's memories", "/v1/memories/list", {"limit": 100}),
        ("Exporting a person", "/v1/exports", {}),
    ]:
        bodies = [{"subject": subject, **fields} for subject in people]
        yield f"{work}, ms", median_ms(partial(admin.send, "POST", path), bodies)


def instance(bench: Bench, size: int) -> Figures:
    folder, questions = stores.copy_of(bench, size, HANDBOOK, PEOPLE), iter(data.questions(bench))
    backups, times = bench.folder(), bench.size(3, 1)

    def search(where: Path) -> None:
        assert command(where, "search", next(questions), "--tenant", HANDBOOK)["results"]

    yield "`kartoteka search` with no server, s", median_seconds(times, search, folder)
    with serving(folder) as server:
        yield "Starting the server, s", server.start_seconds
        yield "`kartoteka search` through the server, s", median_seconds(times, search, folder)
        yield from requests(server, questions, bench.size(50, 5))
        yield "`kartoteka backup` while serving, s", seconds(command, folder, "backup", backups)
    [archive], [keys], empty = backups.glob("data-*"), backups.glob("keys*"), bench.folder()
    yield "`kartoteka restore`, s", seconds(command, empty, "restore", archive, "--keys", keys)
    yield "The first search after it, which rebuilds the index, s", seconds(search, empty)


def run(bench: Bench) -> Iterator[Block]:
    show_help = partial(subprocess.run, [KARTOTEKA, "--help"], capture_output=True, check=True)
    start = median_seconds(bench.size(7, 1), show_help)
    sizes = bench.size((10_000, 100_000), (300,))
    figures = [dict(instance(bench, size)) for size in sizes]
    rows = [[work, *(own[work] for own in figures), *NO_TARGET] for work in figures[0]]
    helping = ["`kartoteka --help`, s", start, *[None] * (len(sizes) - 1), *at_most(start, 0.3)]
    columns = [f"{size:,} passages and memories" for size in sizes]
    yield Table(["Work", *columns, "Target", "Met"], [helping, *rows])
