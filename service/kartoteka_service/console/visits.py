"""One request to the console: who it is from, what its form holds, and the ways to answer."""

import base64
import json
import secrets
from collections.abc import AsyncIterator, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Annotated, Any, ClassVar, TypeVar, get_args
from urllib.parse import urlencode

from anyio import to_thread
from cryptography.exceptions import InvalidTag
from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import HTMLResponse
from pydantic import BaseModel
from starlette.datastructures import ImmutableMultiDict, QueryParams

from kartoteka_core.errors import Forbidden, TooLarge, Unauthenticated
from kartoteka_core.tenancy.keys import KeyRow
from kartoteka_core.tenancy.principal import Permission, Principal
from kartoteka_service.console.rendering import templates
from kartoteka_service.console.sessions import Ticket
from kartoteka_service.instance import Instance
from kartoteka_service.privacy.wording import Language

Model = TypeVar("Model", bound=BaseModel)
Form = ImmutableMultiDict[str, Any]

PAGE_SIZE = 50
COOKIE_BYTES = 3800
LANGUAGE, KEPT = "kartoteka_language", "kartoteka_kept"
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; "
    "frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Opener-Policy": "same-origin",
}
MENU = {
    Permission.WRITE_DOCUMENTS: ("documents", "upload", "search", "report", "reviews"),
    Permission.HANDLE_PRIVACY: ("people", "requests", "erasures", "holds", "audit"),
    Permission.APPROVE: ("approvals", "runs"),
    Permission.ADMINISTER: ("usage", "keys", "agents", "quarantine", "settings"),
}


def menu_of(principal: Principal) -> dict[str, tuple[str, ...]]:
    return {needed.name: pages for needed, pages in MENU.items() if principal.may(needed)}


class Visit:
    """Of someone who is not signed in. Their cookie only ties a form to their browser."""

    cookie: ClassVar[str] = "kartoteka_visitor"

    def __init__(self, request: Request, form: Form) -> None:
        self.request, self.form = request, form
        self.app: Instance = request.app.state.instance
        self.ticket = Ticket(request.cookies.get(self.cookie) or secrets.token_urlsafe(32))
        self.menu: dict[str, tuple[str, ...]] = {}
        self.scripted = "x-console" in request.headers
        """The page's script sent it, and stays on the page if there is an error."""
        # Believing a proxy that claims HTTPS can only make things stricter.
        schemes = request.url.scheme, request.headers.get("x-forwarded-proto", "")
        self.secure = any(scheme.startswith("https") for scheme in schemes)
        self.language = _language(request)
        self.csrf = self.ticket.derive("csrf").hex()

    def check_origin(self) -> None:
        if self.request.method != "GET":
            ours = self.request.headers.get("sec-fetch-site", "same-origin") == "same-origin"
            if not ours or not secrets.compare_digest(
                self.text("csrf").encode(), self.csrf.encode()
            ):
                raise Forbidden("This form is out of date.")

    def text(self, name: str) -> str:
        return str(self.form.get(name, "")).replace("\r\n", "\n")

    def listed(self, name: str, separator: str = ",") -> list[str]:
        return [item.strip() for item in self.text(name).split(separator) if item.strip()]

    def read(self, model: type[Model], **given: object) -> Model:
        """The form as one of the domain's requests. A field left blank is a field left out."""
        filled = {name: self.text(name) for name in model.model_fields if self.text(name).strip()}
        return model.model_validate(filled | given)

    def url(self, **changes: object) -> str:
        """This page with other parameters. None takes one away."""
        query = {**self.request.query_params, "done": None, "language": None, **changes}
        kept = {name: value for name, value in query.items() if value is not None}
        return self.request.url.path + (f"?{urlencode(kept)}" if kept else "")

    def kept(self) -> dict[str, Any]:
        """What `go` kept for this page, if it was reached that way."""
        values: dict[str, Any] = {}
        with suppress(InvalidTag, ValueError):
            if "kept" in self.request.query_params:
                sealed = base64.urlsafe_b64decode(self.request.cookies.get(KEPT, "") + "==")
                values = json.loads(self.ticket.seal.open(sealed, self.request.url.path))
        return values

    def page(self, template: str, status: int = 200, /, **values: object) -> Response:
        html = templates(self.language).get_template(f"{template}.html").render(values, visit=self)
        response = HTMLResponse(html, status, HEADERS)
        if "language" in self.request.query_params:
            self.set_cookie(response, LANGUAGE, self.language, 365 * 86_400)
        if type(self) is Visit and self.cookie not in self.request.cookies:
            self.set_cookie(response, self.cookie, self.ticket.text)
        return response

    def go(
        self, path: str, done: str | None = None, keep: Mapping[str, object] | None = None
    ) -> Response:
        """`keep` is for what must stay out of URLs and logs. It goes by a sealed cookie."""
        query = urlencode({k: v for k, v in {"done": done, "kept": keep and 1}.items() if v})
        location = f"{path}?{query}" if query else path
        response = Response(None, 204 if self.scripted else 303, {**HEADERS, "Location": location})
        if keep:
            sealed = self.ticket.seal.close(json.dumps(keep, ensure_ascii=False).encode(), path)
            if len(value := base64.urlsafe_b64encode(sealed).decode().rstrip("=")) > COOKIE_BYTES:
                raise TooLarge("This text is too long for the console.")
            self.set_cookie(response, KEPT, value, 3600)
        return response

    def set_cookie(
        self, response: Response, name: str, value: str, seconds: int | None = None
    ) -> Response:
        response.set_cookie(name, value, seconds, secure=self.secure, httponly=True, samesite="lax")
        return response

    def forgetting(self, response: Response) -> Response:
        """Drop what `go` kept."""
        return self.set_cookie(response, KEPT, "", 0)


class StaffVisit(Visit):
    cookie = "kartoteka_session"

    def __init__(self, request: Request, form: Form) -> None:
        super().__init__(request, form)
        self.principal = self.app.sessions.principal(self.ticket)
        self.menu = menu_of(self.principal)

    def label_of(self, key_id: str) -> str | None:
        return self._labels.get(key_id)

    @cached_property
    def _labels(self) -> dict[str, str]:
        """Not of keys that are bound to a person, since those may name them."""
        with self.app.core.database.read(self.principal.tenant) as tx:
            labelled = tx.rows(KeyRow).where(KeyRow.label.is_not(None), KeyRow.subject_id.is_(None))
            return {id: label for id, label in labelled.values(KeyRow.id, KeyRow.label)}

    def sign_out(self, path: str) -> Response:
        self.app.sessions.end(self.principal, self.ticket)
        return self.forgetting(self.set_cookie(self.go(path, "signed_out"), self.cookie, "", 0))


class PersonVisit(StaffVisit):
    """It has a cookie of its own, so trying a link signs no member of staff out."""

    cookie = "kartoteka_person"

    def __init__(self, request: Request, form: Form) -> None:
        super().__init__(request, form)
        if self.principal.subject_id is None:
            raise Unauthenticated("This session has ended.")
        self.subject_id = self.principal.subject_id


def _language(request: Request) -> Language:
    accepted = request.headers.get("accept-language", "").lower().split(",")
    chosen = [request.query_params.get("language"), request.cookies.get(LANGUAGE)]
    wanted = [*chosen, *(one.strip()[:2] for one in accepted)]
    known: tuple[Language, ...] = get_args(Language)
    return next((language for one in wanted for language in known if language == one), "en")


async def _form(request: Request) -> Form:
    if request.method == "PUT":  # The body is a file.
        return QueryParams(request.headers.get("x-console", ""))
    return await request.form(max_files=0)


def _visit(kind: type[Visit]) -> Any:
    def begin(request: Request, form: Annotated[Form, Depends(_form)]) -> Visit:
        request.state.visit = visit = kind(request, form)
        visit.check_origin()
        return visit

    async def in_turn(visit: Annotated[Visit, Depends(begin)]) -> AsyncIterator[Visit]:
        scope, lanes = visit.request.scope, visit.request.scope["lanes"]
        principal = scope["principal"] = visit.principal if isinstance(visit, StaffVisit) else None
        async with lanes.turn(scope, principal.tenant if principal else None) as waited:
            if waited:  # The session may have ended meanwhile, and its error page has no menu.
                visit.request.state.visit = None
                visit = await to_thread.run_sync(begin, visit.request, visit.form)
            yield visit

    return Depends(in_turn)


Anyone = Annotated[Visit, _visit(Visit)]
Staff = Annotated[StaffVisit, _visit(StaffVisit)]
Person = Annotated[PersonVisit, _visit(PersonVisit)]


def area(permission: Permission) -> APIRouter:
    """The pages of one role. The domain checks again; this also closes pages that ask it nothing."""

    async def admit(visit: Staff) -> None:
        visit.principal.require(permission)

    return APIRouter(prefix="/console", dependencies=[Depends(admit)], tags=[permission.name])
