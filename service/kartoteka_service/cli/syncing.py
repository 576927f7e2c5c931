"""Runs a sync against the API, once or whenever its source changes."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pydantic import BaseModel, ValidationError

import kartoteka
from kartoteka_core.errors import KartotekaError, Kind
from kartoteka_ingestion.schemas import (
    Collection,
    DocumentOptions,
    Plan,
    PlanRequest,
    Prune,
    PruneRequest,
    Stored,
    SyncReport,
    UploadOptions,
)
from kartoteka_ingestion.sources import scan
from kartoteka_ingestion.sync import Sync
from kartoteka_service.cli.documents import route
from kartoteka_service.cli.output import note, progress
from kartoteka_service.cli.session import DEFAULT_TENANT, connect, create_tenant, load_settings
from kartoteka_service.validation import bad_parameter

POLL_SECONDS = 1.0
RETRY_SECONDS = 30

_ERRORS = {error.kind: error for error in KartotekaError.__subclasses__()}


@contextmanager
def _our_errors() -> Iterator[None]:
    """A sync handles the same errors whether they come from the library or over HTTP."""
    try:
        yield
    except kartoteka.KartotekaError as error:
        raise _ERRORS.get(Kind(error.kind), _ERRORS[Kind.UNAVAILABLE])(error.detail) from None


class RemoteCollection:
    def __init__(self, client: kartoteka.Client, name: str) -> None:
        self._client, self._name = client, name

    def plan(self, request: PlanRequest) -> Plan:
        return Plan.model_validate(self._post("plans", request))

    def put(self, path: str, data: bytes, options: UploadOptions) -> Stored:
        given = options.model_dump(exclude_none=True)
        params = {name: "" if value == [] else value for name, value in given.items()}
        with _our_errors():
            address = route(self._name, "documents", path)
            answer = self._client.request("PUT", address, params=params, content=data)
        return Stored.model_validate(answer)

    def prune(self, request: PruneRequest) -> Prune:
        return Prune.model_validate(self._post("prunes", request))

    def describe(self) -> Collection:
        with _our_errors():
            return Collection.model_validate(self._client.request("GET", route(self._name)))

    def _post(self, kind: str, request: BaseModel) -> Any:
        body = request.model_dump(mode="json", exclude_none=True)
        with _our_errors():
            return self._client.request("POST", route(self._name, kind), json=body)


@contextmanager
def _rehearsal(tenant: str | None) -> Iterator[kartoteka.Client]:
    """A tenant that doesn't exist yet is made in a throwaway folder."""
    settings, name = load_settings(), DEFAULT_TENANT if tenant is None else tenant
    if settings.url or settings.shared or settings.data.exists():
        with connect(tenant) as client:
            tenants = (one["name"] for one in client.items("GET", "/operator/tenants"))
            if settings.url or name in tenants:
                yield client
                return
    with (
        TemporaryDirectory() as folder,
        connect(name, settings=settings.embedded_in(Path(folder))) as client,
    ):
        create_tenant(client, name)
        note(f"There is no tenant {name!r} yet. A real run would create it.")
        yield client


class Syncer:
    def __init__(
        self,
        path: Path,
        tenant: str | None,
        collection: str,
        source: str | None,
        options: dict[str, Any],
    ) -> None:
        self._path, self._tenant, self._collection, self._source = path, tenant, collection, source
        self._failed_at: float | None = None
        try:
            self._options = DocumentOptions.model_validate(options)
        except ValidationError as error:
            raise bad_parameter(error.errors()) from None

    def run(self, *, prune: bool, force: bool, dry_run: bool) -> SyncReport:
        """It connects for this run alone, so that a server can start between two of them."""
        self._failed_at, path = time.monotonic(), self._path.resolve()
        found = scan(self._path, load_settings().max_file_bytes)
        # One file counts as part of its folder, so that the folder can be synced later.
        complete = path.is_dir() or path.suffix.lower() == ".zip"
        source = self._source or str(path if complete else path.parent)
        connection = _rehearsal(self._tenant) if dry_run else connect(self._tenant, create=True)
        with _our_errors(), connection as client, progress() as bar:
            task = bar.add_task("Indexing", total=None)
            report = Sync(
                RemoteCollection(client, self._collection),
                source.encode(errors="replace").decode(),
                self._options,
                complete=complete,
                prune=prune,
                force=force,
                dry_run=dry_run,
                progress=lambda done, total: bar.update(task, completed=done, total=total),
            ).run(found)
        self._failed_at = None
        return report

    def retry_due(self) -> bool:
        return self._failed_at is not None and time.monotonic() > self._failed_at + RETRY_SECONDS


def changes_in(path: Path, is_due: Callable[[], bool]) -> Iterator[None]:
    """Yields at once, and then whenever files have changed and are at rest again.

    It polls, because network drives and synced folders send no events.
    """
    synced = seen = _stamps(path)
    with suppress(KeyboardInterrupt):
        yield
        while True:
            began = time.monotonic()
            earlier, seen = seen, _stamps(path)
            pause = max(POLL_SECONDS, 10 * (time.monotonic() - began))
            if seen == earlier and (seen != synced or is_due()):
                synced = seen
                yield
            time.sleep(pause)


def _stamps(path: Path) -> dict[str, tuple[int, int, int]]:
    files = [] if path.is_dir() else [str(path)]
    for folder, folders, names in os.walk(path):
        folders[:] = [name for name in folders if not name.startswith(".")]
        files += [os.path.join(folder, name) for name in names]
    stamps = {}
    for file in files:
        with suppress(OSError):
            status = os.stat(file)
            stamps[file] = (status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    return stamps
