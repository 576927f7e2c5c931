"""What every request passes before its body is read: authentication, limits, and its turn.

A route is closed unless it is listed here, so a new one can't be left open by mistake.
"""

import logging

from anyio import to_thread
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from kartoteka_core.core import Core
from kartoteka_core.errors import Forbidden, KartotekaError, Unavailable
from kartoteka_core.logs import log_failure
from kartoteka_core.tenancy.credentials import JWT_PREFIX
from kartoteka_core.tenancy.principal import Principal
from kartoteka_service.http import api_page
from kartoteka_service.http.bodies import Body
from kartoteka_service.http.lanes import Lanes
from kartoteka_service.http.problems import problem

PUBLIC = frozenset({"/healthz", "/readyz", "/openapi.json", *api_page.PATHS})

log = logging.getLogger(__name__)


def bearer_of(headers: Headers) -> str:
    scheme, _, bearer = headers.get("authorization", "").partition(" ")
    return bearer.strip() if scheme.lower() == "bearer" else ""


class Gate:
    def __init__(self, app: ASGIApp, core: Core, lanes: Lanes) -> None:
        self._app, self._core, self._lanes = app, core, lanes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        answering = False

        async def answer(message: Message) -> None:
            nonlocal answering
            answering = True
            await send(message)

        try:
            await self._pass(scope, receive, answer)
        except KartotekaError as error:
            await problem(error)(scope, receive, send)
        except Exception as error:  # noqa: BLE001 - the server would log its text
            log_failure(log, "A request", error)
            if not answering:
                fault = Unavailable("The server failed; its log has the trace. Try again.")
                await problem(fault, 500)(scope, receive, send)

    async def _pass(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers, method, path = Headers(scope=scope), scope["method"], scope["path"]
        principal = await self._admit(path, bearer_of(headers))
        is_file = method == "PUT" and path.startswith(("/v1/collections/", "/console/"))
        body = Body(receive, headers, self._core.settings.max_file_bytes if is_file else None)
        if principal is None:
            scope["lanes"] = self._lanes  # The console takes its turn once it has read its cookie.
            await self._app(scope, body, send)
            return
        scope["principal"] = principal
        async with self._lanes.turn(scope, principal.tenant) as waited:
            if waited:  # The key may have been revoked meanwhile.
                scope["principal"] = await self._authenticate(bearer_of(headers))
            await self._app(scope, body, send)

    async def _admit(self, path: str, bearer: str) -> Principal | None:
        """None for what is public, the operator's, or the console's, which has sessions."""
        if path in PUBLIC or path in ("/", "/console") or path.startswith("/console/"):
            return None
        if not path.startswith("/operator/"):
            return await self._authenticate(bearer)
        if self._core.credentials.is_operator(bearer):
            return None
        await self._authenticate(bearer)
        raise Forbidden("This is for the operator: run it on the server, with no KARTOTEKA_URL.")

    async def _authenticate(self, bearer: str) -> Principal:
        authenticate = self._core.credentials.authenticate
        # A read of a local file is quicker than a change of thread. The network may stall.
        if self._core.settings.shared or bearer.startswith(JWT_PREFIX):
            return await to_thread.run_sync(authenticate, bearer)
        return authenticate(bearer)
