"""What is remembered about me: the page that a person reaches by a short-lived link."""

from typing import Literal

from fastapi import APIRouter, Response

from kartoteka_core.errors import Unauthenticated
from kartoteka_core.schemas import Page
from kartoteka_memory.schemas import Correction, ListRequest, Memory, MemoryKind, Switch
from kartoteka_service.console.downloads import csv_download, download, every
from kartoteka_service.console.sessions import PERSON_PAGE, Ticket
from kartoteka_service.console.visits import PAGE_SIZE, Anyone, Person, PersonVisit

router = APIRouter(prefix=PERSON_PAGE)

COLUMNS = ("occurred_at", "kind", "status", "text", "speaker", "topic", "resource", "source")


@router.get("/open")
def opening_page(visit: Anyone) -> Response:
    """Its script takes the secret from the address's fragment, and posts it back."""
    return visit.page("me_open")


@router.post("/open")
def open_link(visit: Anyone) -> Response:
    ticket = Ticket(visit.text("ticket"))
    if visit.app.sessions.principal(ticket).subject_id is None:
        raise Unauthenticated("This link has expired.")
    return visit.set_cookie(visit.go(PERSON_PAGE), PersonVisit.cookie, ticket.text)


@router.get("")
def memories(visit: Person, kind: MemoryKind | None = None, cursor: str | None = None) -> Response:
    request = ListRequest(kinds=kind and [kind], cursor=cursor, limit=PAGE_SIZE)
    return visit.page(
        "me",
        person=visit.app.core.subjects.view(visit.principal, visit.subject_id),
        found=visit.app.memories.records.page(visit.principal, request, latest_first=True),
        kind=kind,
    )


@router.get("/download")
def download_memories(visit: Person, format: Literal["json", "csv"] = "json") -> Response:
    records = visit.app.memories.records
    everything = list(
        every(lambda cursor: records.page(visit.principal, ListRequest(cursor=cursor, limit=1000)))
    )
    if format == "csv":
        return csv_download("memories.csv", COLUMNS, everything)
    content = Page[Memory](items=everything).model_dump_json(indent=2, exclude={"next_cursor"})
    return download("memories.json", content, "application/json")


@router.post("/memories/{id}")
def correct(visit: Person, id: str) -> Response:
    visit.app.memories.records.correct(visit.principal, id, visit.read(Correction))
    return _back(visit, "corrected")


@router.post("/memories/{id}/delete")
def delete(visit: Person, id: str) -> Response:
    visit.app.memories.records.delete(visit.principal, id)
    return _back(visit, "deleted")


@router.post("/switch")
def switch(visit: Person) -> Response:
    state = visit.app.memories.records.switch(visit.principal, visit.read(Switch))
    return _back(visit, "memory_on" if state.enabled else "memory_off")


@router.post("/finish")
def finish(visit: Person) -> Response:
    return visit.sign_out(f"{PERSON_PAGE}/open")


def _back(visit: PersonVisit, done: str) -> Response:
    """To the same part of the list: a form's address carries the list's parameters."""
    return visit.go(f"{PERSON_PAGE}?{visit.url(done=done).partition('?')[2]}")
