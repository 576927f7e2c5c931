"""Checks an instance's settings, stores, model and indexes, and repairs the indexes."""

import shutil
from collections.abc import Callable, Iterator
from functools import partial
from typing import Literal

from pydantic import BaseModel

from kartoteka_core.clock import now
from kartoteka_core.errors import KartotekaError
from kartoteka_core.figures import open_jobs
from kartoteka_core.jobs.queue import OPEN, JobRow, Status
from kartoteka_core.jobs.worker import LEASE
from kartoteka_core.tenancy.principal import Tenant
from kartoteka_ingestion.index.shelf import state_of
from kartoteka_service.instance import Instance

Verdict = Literal["ok", "warning", "repaired", "failed"]
Result = tuple[Verdict, str]

LOW_DISK_BYTES = 2**30


class Finding(BaseModel):
    check: str
    status: Verdict
    detail: str


def examine(app: Instance) -> Iterator[Finding]:
    core = app.core
    stores = {
        "database": core.database.file.check,
        "key store": core.keystore.check,
        "index": app.library.shelf.check,
    }
    found = [_finding(name, partial(_answers, check)) for name, check in stores.items()]
    yield from found
    checks = {"data folder": _folder, "model": _model, "Claude": _claude, "sign-in": _sign_in}
    yield from (_finding(name, partial(check, app)) for name, check in checks.items())
    if all(store.status == "ok" for store in found):
        yield _finding("jobs", partial(_jobs, app))
        for tenant in core.tenants.all():
            yield _finding(f"tenant {tenant.name} ({tenant.id})", partial(_index, app, tenant))


def _finding(name: str, check: Callable[[], Result]) -> Finding:
    try:
        status, detail = check()
    except KartotekaError as error:
        status, detail = "failed", str(error)
    return Finding(check=name, status=status, detail=detail)


def _answers(check: Callable[[], None]) -> Result:
    check()
    return "ok", "It answers."


def _folder(app: Instance) -> Result:
    folder = app.core.settings.data
    free = shutil.disk_usage(folder).free
    if folder.stat().st_mode & 0o077:
        return "warning", f"Other users can open {folder}. Run `chmod 700` on it."
    return (
        "warning" if free < LOW_DISK_BYTES else "ok",
        f"{folder} has {free / 2**30:,.1f} GiB free.",
    )


def _model(app: Instance) -> Result:
    space = app.library.vectors.configured()
    return "ok", f"{space.embedder} gives vectors of {space.dimensions} dimensions."


def _claude(app: Instance) -> Result:
    if app.core.claude.configured:
        return "ok", "A key is set. It was not tried."
    return "ok", "No key is set, so runs follow a fixed workflow and no facts are extracted."


def _sign_in(app: Instance) -> Result:
    if (oidc := app.core.credentials.oidc) is None:
        return "ok", "With keys only."
    return "ok", f"The provider publishes its keys at {oidc.provider.endpoint('jwks_uri')}."


def _jobs(app: Instance) -> Result:
    jobs, having = open_jobs(app.core.database), partial(app.core.tenants.having, JobRow)
    overdue = JobRow.status.in_(OPEN) & (JobRow.due_at < now() - 2 * LEASE)
    leased = (JobRow.status == Status.RUNNING) & (JobRow.due_at > now())
    if app.core.settings.shared and having(overdue) and not having(leased):
        return "warning", "Jobs wait and none runs, so erasures will too. Start `kartoteka worker`."
    if failed := [f"{count} {kind}" for kind, status, count in jobs if status == Status.FAILED]:
        return "warning", f"Failed: {', '.join(failed)}. `GET /v1/jobs` gives the causes."
    return "ok", f"{sum(count for _, _, count in jobs)} are open, and none has failed."


def _index(app: Instance, tenant: Tenant) -> Result:
    shelf, wanted = app.library.shelf, app.core.settings.embedder
    with app.core.database.read(tenant) as tx:
        if (state := state_of(tx)) is None:
            return "ok", "It has no documents."
    app.library.vectors.encoder(state.space)
    if faults := shelf.faults(tenant):
        shelf.discard(tenant.id)
        if shelf.faults(tenant):
            return "failed", "Its index was built again, and still does not match the database."
        return "repaired", f"Its index had {faults:,} points wrong, and was built again."
    if state.space.embedder != wanted:
        return "warning", f"It still uses {state.space.embedder}. Run `kartoteka reindex` for it."
    return "ok", "Its index matches the database."
