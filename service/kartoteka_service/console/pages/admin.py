"""The admin's pages: usage, keys, quarantined memories and settings."""

from dataclasses import fields
from functools import cache
from typing import get_args
from zoneinfo import available_timezones

from fastapi import Response

from kartoteka_core.clock import now
from kartoteka_core.errors import Conflict
from kartoteka_core.schemas import Paging
from kartoteka_core.tenancy.keys import KeyRequest, RotationRequest
from kartoteka_core.tenancy.principal import Permission, TenantSettings
from kartoteka_memory.schemas import MemoryKind
from kartoteka_service.console.downloads import csv_download
from kartoteka_service.console.usage import Day, usage
from kartoteka_service.console.visits import PAGE_SIZE, Staff, area

router = area(Permission.ADMINISTER)

KINDS = get_args(MemoryKind)
SWITCHES = ("mask_pesel", "mask_iban", "extract_facts")


@cache
def _time_zones() -> list[str]:
    return sorted(available_timezones())


@router.get("/usage")
def usage_page(visit: Staff) -> Response:
    return visit.page("usage", days=usage(visit.app, visit.principal))


@router.get("/usage.csv")
def usage_file(visit: Staff) -> Response:
    columns = [field.name for field in fields(Day)]
    return csv_download("usage.csv", columns, usage(visit.app, visit.principal))


@router.get("/keys")
def keys(visit: Staff, cursor: str | None = None) -> Response:
    found = visit.app.core.keys.page(visit.principal, Paging(cursor=cursor))
    # A new key is shown once.
    return visit.forgetting(visit.page("keys", found=found, new=visit.kept(), now=now()))


@router.post("/keys")
def create_key(visit: Staff) -> Response:
    request = visit.read(
        KeyRequest, roles=visit.form.getlist("roles"), groups=visit.listed("groups")
    )
    made = visit.app.core.keys.create(visit.principal, request)
    return visit.go("/console/keys", keep={"key": made.key})


@router.post("/keys/{id}/rotate")
def rotate_key(visit: Staff, id: str) -> Response:
    made = visit.app.core.keys.rotate(visit.principal, id, RotationRequest())
    return visit.go("/console/keys", "rotated", keep={"key": made.key})


@router.post("/keys/{id}/revoke")
def revoke_key(visit: Staff, id: str) -> Response:
    visit.app.core.keys.revoke(visit.principal, id)
    return visit.go("/console/keys", "revoked")


@router.get("/quarantine")
def quarantine(visit: Staff, cursor: str | None = None) -> Response:
    paging = Paging(cursor=cursor, limit=PAGE_SIZE)
    found = visit.app.memories.review.quarantined(visit.principal, paging)
    return visit.page("quarantine", found=found)


@router.post("/quarantine/{id}/release")
def release_memory(visit: Staff, id: str) -> Response:
    visit.app.memories.review.release(visit.principal, id)
    return visit.go("/console/quarantine", "released")


@router.post("/quarantine/{id}/delete")
def delete_memory(visit: Staff, id: str) -> Response:
    visit.app.memories.records.delete(visit.principal, id)
    return visit.go("/console/quarantine", "deleted")


@router.get("/settings")
def settings(visit: Staff) -> Response:
    settings = visit.app.core.tenants.settings(visit.principal)
    return visit.page("settings", settings=settings, switches=SWITCHES, zones=_time_zones())


@router.post("/settings")
def change_settings(visit: Staff) -> Response:
    changes = visit.read(
        TenantSettings,
        retention_days={kind: visit.text(kind) for kind in KINDS if visit.text(kind)},
        privacy_notice=visit.text("privacy_notice"),
        **{name: bool(visit.text(name)) for name in SWITCHES},
    )
    if _shortens(visit.principal.tenant.settings, changes) and not visit.text("sure"):
        raise Conflict("A shorter period deletes older records for good. Tick the box to confirm.")
    visit.app.core.tenants.configure(visit.principal, changes)
    return visit.go("/console/settings", "saved")


def _shortens(old: TenantSettings, new: TenantSettings) -> bool:
    return new.run_retention_days < old.run_retention_days or any(
        days < old.retention_days.get(kind, days + 1) for kind, days in new.retention_days.items()
    )
