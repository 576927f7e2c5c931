"""The privacy officer's pages about one person."""

import sys
from datetime import datetime
from typing import Annotated, Any

from fastapi import Query, Response

from kartoteka_core.people.subjects import SubjectUpdate
from kartoteka_core.schemas import Paging
from kartoteka_core.tenancy.principal import Permission
from kartoteka_service.console.downloads import download
from kartoteka_service.console.visits import PAGE_SIZE, Staff, StaffVisit, area
from kartoteka_service.privacy.exports import ExportRequest
from kartoteka_service.privacy.pages import render
from kartoteka_service.privacy.people import AboutPerson, Hold, Lookup, PersonView
from kartoteka_service.privacy.recipients import recipients_of

router = area(Permission.HANDLE_PRIVACY)

TIMES = ("occurred_at", "received_at", "created_at")
"""A record stands on the timeline at the first of these that it has."""


def _person(visit: StaffVisit, id: str) -> PersonView:
    return visit.app.privacy.people.get(visit.principal, id).view()


@router.get("/people")
def people(visit: Staff, cursor: str | None = None) -> Response:
    privacy, query = visit.app.privacy, visit.kept().get("query")
    if query is None:
        return visit.page("people", query=None)
    lookup = Lookup(query=query, cursor=cursor, limit=PAGE_SIZE)
    return visit.page(
        "people",
        query=query,
        found=privacy.people.search(visit.principal, lookup),
        erasures=privacy.erasures.of(visit.principal, query).items,
    )


@router.post("/people")
def find_people(visit: Staff) -> Response:
    return visit.go("/console/people", keep={"query": visit.read(Lookup).query})


@router.get("/people/{id}")
def person(
    visit: Staff, id: str, kind: str | None = None, page: Annotated[int, Query(ge=1)] = 1
) -> Response:
    held = visit.app.privacy.exports.held(visit.principal, id, page * PAGE_SIZE)
    chosen = {sort: latest for sort, latest in held.items() if kind in (None, sort)}
    timeline = [
        (_time_of(record), sort, record)
        for sort, latest in chosen.items()
        for record in latest.records
    ]
    timeline.sort(key=lambda entry: entry[0])
    return visit.page(
        "person",
        person=_person(visit, id),
        counts={sort: latest.total for sort, latest in held.items() if latest.total},
        total=sum(latest.total for latest in chosen.values()),
        kind=kind,
        timeline=timeline[::-1],
        recipients=recipients_of(visit.app.core, visit.principal.tenant, id),
        number=page,
        size=PAGE_SIZE,
    )


def _time_of(record: dict[str, Any]) -> datetime:
    return datetime.fromisoformat(next(record[name] for name in TIMES if name in record))


@router.get("/people/{id}/export")
def review_export(visit: Staff, id: str) -> Response:
    person = _person(visit, id)
    if not visit.scripted:
        return visit.page("export_review", person=person, review=None)
    review = visit.app.privacy.exports.review(visit.principal, AboutPerson(subject=person.subject))
    held = visit.app.privacy.exports.held(visit.principal, id, sys.maxsize)
    texts = {memory["id"]: memory["text"] for memory in held["memories"].records}
    return visit.page("export_review", person=person, review=review, texts=texts)


@router.post("/people/{id}/export")
def export(visit: Staff, id: str) -> Response:
    request = visit.read(ExportRequest, subject=_person(visit, id).subject)
    exported = visit.app.privacy.exports.export(visit.principal, request)
    if request.format == "json":
        return download(f"export-{id}.json", exported.model_dump_json(indent=2), "application/json")
    page = render("export", exported, visit.principal.tenant, request.language)
    return download(f"export-{id}.html", page, "text/html")


@router.post("/people/{id}/aliases")
def set_aliases(visit: Staff, id: str) -> Response:
    subject, aliases = _person(visit, id).subject, visit.listed("aliases", "\n")
    visit.app.core.subjects.update(visit.principal, SubjectUpdate(subject=subject, aliases=aliases))
    return visit.go(f"/console/people/{id}", "saved")


@router.post("/people/{id}/restriction")
def restrict(visit: Staff, id: str) -> Response:
    subject = _person(visit, id).subject
    visit.app.privacy.people.restrict(visit.principal, subject, not visit.text("lift"))
    return visit.go(f"/console/people/{id}", "saved")


@router.post("/people/{id}/hold")
def hold(visit: Staff, id: str) -> Response:
    hold = visit.read(Hold, subject=_person(visit, id).subject)
    visit.app.privacy.people.hold(visit.principal, hold.subject, hold.reason)
    return visit.go(f"/console/people/{id}", "held")


@router.post("/people/{id}/release")
def release(visit: Staff, id: str) -> Response:
    visit.app.privacy.people.hold(visit.principal, _person(visit, id).subject, None)
    return visit.go(f"/console/people/{id}", "hold_released")


@router.get("/holds")
def holds(visit: Staff, cursor: str | None = None) -> Response:
    found = visit.app.privacy.people.held(visit.principal, Paging(cursor=cursor, limit=PAGE_SIZE))
    return visit.page("holds", found=found)
