"""A real `kartoteka serve`, its command line, and a plain HTTP client."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

import psutil

from kartoteka_core.storage.folder import DataFolder

KARTOTEKA = Path(sys.executable).with_name("kartoteka")


def environment(folder: Path, **settings: str) -> dict[str, str]:
    """Default settings on this folder, whatever instance the shell points at."""
    kept = ("KARTOTEKA_CACHE", "KARTOTEKA_EMBEDDER")
    ours = ("KARTOTEKA_", "ANTHROPIC_")
    others = {k: v for k, v in os.environ.items() if k in kept or not k.startswith(ours)}
    return others | {"KARTOTEKA_DATA": str(folder)} | settings


def command(folder: Path, *arguments: object) -> Any:
    """What one run of the command line answers."""
    words = [KARTOTEKA, *map(str, arguments), "--json"]
    done = subprocess.run(
        words, env=environment(folder), capture_output=True, text=True, check=False
    )
    if done.returncode:
        raise RuntimeError(f"{words} failed: {done.stdout[-2000:]} {done.stderr[-2000:]}")
    return json.loads(done.stdout)


class Http:
    """One connection of the standard library's, which takes little from the server's cores."""

    def __init__(self, url: str, key: str) -> None:
        self.url, self.key = url, key
        self._connection = HTTPConnection(urlsplit(url).netloc)

    def another(self) -> "Http":
        return Http(self.url, self.key)

    def send(self, method: str, path: str, body: object = None, **headers: str) -> Any:
        headers["Authorization"] = f"Bearer {self.key}"
        if isinstance(body, dict):
            body, headers["Content-Type"] = json.dumps(body).encode(), "application/json"
        self._connection.request(method, path, body, headers)
        response = self._connection.getresponse()
        answer = response.read()
        if response.status >= 300:
            raise RuntimeError(f"{method} {path} answered {response.status}: {answer[:500]!r}")
        return json.loads(answer) if answer else None

    def post(self, path: str, **body: object) -> Any:
        return self.send("POST", path, body)

    def search(self, query: str, **options: object) -> list[dict[str, Any]]:
        return self.post("/v1/search", query=query, **options)["results"]

    def recall(self, subject: str, query: str) -> list[dict[str, Any]]:
        return self.post("/v1/memories/search", subject=subject, query=query)["results"]


@dataclass
class Server:
    folder: Path
    url: str
    process: psutil.Process
    start_seconds: float
    _secret: str

    def client(self, tenant: str, role: str = "agent", groups: Sequence[str] = ()) -> Http:
        """With a new key of the tenant, which is made if it is new."""
        operator = Http(self.url, f"{self._secret}:{quote(tenant)}")
        operator.post("/operator/tenants", name=tenant)
        return Http(self.url, operator.post("/v1/keys", roles=[role], groups=[*groups])["key"])

    def megabytes(self) -> float:
        """Resident memory, with that of its child processes."""
        family = [self.process, *self.process.children(recursive=True)]
        return sum(one.memory_info().rss for one in family) / 1e6


@contextmanager
def serving(folder: Path, **settings: str) -> Iterator[Server]:
    began = time.perf_counter()
    with (
        subprocess.Popen(
            [KARTOTEKA, "serve", "--port", "0", "--json"],
            env=environment(folder, **settings),
            stdout=subprocess.PIPE,
            stderr=(log := folder.with_name(f"{folder.name}.log").open("w+")),
        ) as process,
        log,
    ):
        try:
            if not process.stdout.readline():
                log.seek(0)
                raise RuntimeError(f"The server did not start: {log.read()[-3000:]}")
            running = DataFolder(folder).own_or_find_server()
            Http(running.url, "").send("GET", "/readyz")
            seconds, own = time.perf_counter() - began, psutil.Process(process.pid)
            yield Server(folder, running.url, own, seconds, running.operator_secret)
        finally:
            process.terminate()
