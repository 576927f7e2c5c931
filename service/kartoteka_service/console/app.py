"""Puts the console together, and turns errors into pages."""

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import ValidationError
from starlette.datastructures import FormData
from starlette.exceptions import HTTPException

from kartoteka_core.errors import KartotekaError, Kind
from kartoteka_service.console.pages import (
    admin,
    agents,
    approvals,
    attention,
    documents,
    entrance,
    erasures,
    people,
    person,
    register,
    uploads,
)
from kartoteka_service.console.sessions import PERSON_PAGE
from kartoteka_service.console.visits import Visit
from kartoteka_service.http.problems import retry_header
from kartoteka_service.instance import Instance
from kartoteka_service.outcomes import OUTCOMES
from kartoteka_service.validation import bad_parameter

ROUTERS = [
    entrance.router,
    documents.router,
    uploads.router,
    attention.router,
    people.router,
    erasures.router,
    register.router,
    approvals.router,
    admin.router,
    agents.router,
    person.router,
]
KINDS = {404: Kind.MISSING_DATA, 405: Kind.MISSING_DATA, 413: Kind.TOO_LARGE}


def create_console(instance: Instance) -> FastAPI:
    console = FastAPI(
        openapi_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    console.state.instance = instance
    for router in ROUTERS:
        console.include_router(router)
    for error in (
        KartotekaError,
        ValidationError,
        RequestValidationError,
        HTTPException,
        Exception,
    ):
        console.add_exception_handler(error, _error_page)
    return console


def _error_page(request: Request, error: Exception) -> Response:
    visit = getattr(request.state, "visit", None) or Visit(request, FormData())
    kind, detail, fields, status = Kind.UNAVAILABLE, "", [], None
    match error:
        case KartotekaError():
            kind, detail = error.kind, str(error)
        case ValidationError():
            first = error.errors()[0]
            kind, detail = Kind.PARAMETER, str(bad_parameter([first]))
            fields = [str(part) for part in first["loc"]]
        case RequestValidationError():
            kind = Kind.PARAMETER
        case HTTPException():
            kind, status = KINDS.get(error.status_code, Kind.PARAMETER), error.status_code
        case _:  # Starlette raises it again, and the gate logs it.
            status = 500
    own_page = request.url.path.startswith(PERSON_PAGE)
    if own_page and kind == Kind.UNAUTHENTICATED:
        detail = "This link has expired."
    template = "problem" if visit.scripted else "error"
    if kind == Kind.UNAUTHENTICATED and not own_page and not visit.scripted:
        return entrance.sign_in_page(visit, 401, detail)
    status = status or OUTCOMES[kind].http
    page = visit.page(template, status, kind=kind, detail=detail, fields=fields)
    page.headers.update(retry_header(error))
    return page
