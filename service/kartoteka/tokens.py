"""Short-lived tokens, and the tools that a model calls with one."""

import json
from contextlib import suppress
from datetime import datetime
from typing import Any

from pydantic import Field

from kartoteka.answer import Answer
from kartoteka.errors import Unauthenticated
from kartoteka.steps import Steps, action
from kartoteka.wire import Wire, segment


class Token(Answer):
    token: str = Field(repr=False)
    expires_at: datetime


class MemoryLink(Answer):
    url: str = Field(repr=False)
    """Give it only to the person."""
    expires_at: datetime


def _issue(wire: Wire, **body: object) -> Steps[Token]:
    return wire._typed(Token, "POST", "/v1/tokens", json=body)


class TokenActions(Wire):
    @action
    def token(
        self,
        subject: str | None,
        groups: list[str] | None = None,
        ttl: int | None = None,
        renews: str | None = None,
    ) -> Steps[Token]:
        """A token for an end user's agent: it reaches one person, and only these groups.

        It has no more rights than this key, and lasts `ttl` seconds, 900 by default. Give the
        earlier token as `renews`, and a person who was erased since is not created again.
        """
        return _issue(self, subject=subject, groups=groups, ttl=ttl, renews=renews)

    @action
    def memory_link(
        self, subject: str | None, ttl: int | None = None, language: str | None = None
    ) -> Steps[MemoryLink]:
        """A link to the page where the person sees, corrects and deletes their memories."""
        body = {"subject": subject, "ttl": ttl, "language": language}
        return self._typed(MemoryLink, "POST", "/v1/subjects/memory-link", json=body)


class Toolbox:
    """The server's tools under a token, so that the server decides whom the model can reach."""

    def __init__(self, wire: Wire, subject: str | None, groups: list[str] | None) -> None:
        self._wire, self._subject, self._groups = wire, subject, groups
        self._token: str | None = None

    def definitions(self) -> Steps[list[Any]]:
        return list((yield from self.send("GET", "/v1/tools"))["items"])

    def call(self, name: str, arguments: object) -> Steps[str]:
        path = f"/v1/tools/{segment(name)}"
        result = yield from self.send("POST", path, once=True, json=arguments)
        return json.dumps(result, ensure_ascii=False, separators=(",", ":"))

    def send(self, method: str, path: str, *, once: bool = False, **options: Any) -> Steps[Any]:
        # One key under both tokens, since the first may expire between a lost answer and its retry.
        key = self._wire._new_key() if once else {}

        def attempt() -> Steps[Any]:
            headers = {"Authorization": f"Bearer {self._token}"} | key
            return self._wire._send(method, path, headers=headers, **options)

        if self._token:
            with suppress(Unauthenticated):
                return (yield from attempt())
        issued = yield from _issue(
            self._wire, subject=self._subject, groups=self._groups, renews=self._token
        )
        self._token = issued.token
        return (yield from attempt())
