"""Requests, answers and retries, as steps that either client can carry out."""

import json
import random
import secrets
from collections.abc import Callable
from typing import Any, TypeVar
from urllib.parse import quote

import httpx2
from pydantic_core import to_jsonable_python

from kartoteka.answer import Answer
from kartoteka.errors import KartotekaError, error_of
from kartoteka.steps import Outcome, Pages, Steps, action, listing

Item = TypeVar("Item")
Shape = TypeVar("Shape", bound=Answer)

# A 500 is left out: the fault may have come after the write, and would most likely come again.
PASSING_STATUSES = frozenset({429, 502, 503, 504})
FIRST_WAIT = 0.25
LONGEST_WAIT = 30.0
PAGE_SIZE = 1000


class Wire:
    http: httpx2.Client | httpx2.AsyncClient
    retries: int

    @action
    def request(self, /, method: str, path: str, **options: Any) -> Steps[Any]:
        """Any route's answer, tried once.

        `options` are httpx's; a None in `json` or `params` is left out.
        """
        response = yield from self._exchange(self._build(method, path, **options), retries=0)
        return response.json() if _is_json(response) else response.text

    @listing
    def items(self, /, method: str, path: str, **fields: Any) -> Pages[Any]:
        """Every item of any list, page after page. Each page is tried once."""
        return self._pages(lambda item: item, method, path, fields, retries=0)

    def _send(self, method: str, path: str, *, once: bool = False, **options: Any) -> Steps[Any]:
        """With retries. `once` is for a write that would do something more if it were repeated.

        Its idempotency key costs the server two more transactions, so other calls go without.
        """
        request = self._build(method, path, **options)
        request.headers.update(self._new_key() if once else {})
        return self._json((yield from self._exchange(request, self.retries)))

    def _new_key(self) -> dict[str, str]:
        return {"Idempotency-Key": secrets.token_urlsafe(24)} if self.retries else {}

    def _typed(self, shape: type[Shape], method: str, path: str, **options: Any) -> Steps[Shape]:
        return shape.model_validate((yield from self._send(method, path, **options)))

    def _pages(
        self,
        parse: Callable[[Any], Item],
        method: str,
        path: str,
        fields: dict[str, Any] | None = None,
        retries: int | None = None,
    ) -> Pages[Item]:
        place = "params" if method == "GET" else "json"

        def fetch(cursor: str | None) -> Steps[Any]:
            options = {place: {"limit": PAGE_SIZE, **(fields or {}), "cursor": cursor}}
            request = self._build(method, path, **options)
            allowed = self.retries if retries is None else retries
            return self._json((yield from self._exchange(request, allowed)))

        return Pages(fetch, parse)

    def _build(self, method: str, path: str, **options: Any) -> httpx2.Request:
        for name in ("json", "params"):
            if isinstance(options.get(name), dict):
                options[name] = {k: v for k, v in options[name].items() if v is not None}
        if (body := options.pop("json", None)) is not None:
            options["content"] = json.dumps(body, default=to_jsonable_python)
            options["headers"] = httpx2.Headers(options.get("headers"))
            options["headers"].setdefault("Content-Type", "application/json")
        return self.http.build_request(method, path, **options)

    def _exchange(self, request: httpx2.Request, retries: int) -> Steps[httpx2.Response]:
        for tried in range(retries + 1):
            outcome = yield request
            if isinstance(outcome, httpx2.Response) and outcome.is_success:
                return outcome
            error = self._error(outcome)
            wait = error.retry_after or min(FIRST_WAIT * 2**tried, 8) * random.uniform(0.75, 1.25)
            if tried == retries or wait > LONGEST_WAIT or not _may_pass(outcome):
                break
            yield wait
        raise error

    def _json(self, response: httpx2.Response) -> Any:
        if response.status_code == 204:
            return None
        if not _is_json(response):
            raise self._error(response)
        return response.json()

    def _error(self, outcome: Outcome) -> KartotekaError:
        server = self.http.base_url.copy_with(userinfo=b"")
        if not isinstance(outcome, httpx2.Response):
            cause = str(outcome) or type(outcome).__name__
            error = error_of("unavailable", f"Can't reach the server at {server}: {cause}")
            error.__cause__ = outcome
            return error
        status = outcome.status_code
        if outcome.headers.get("content-type", "").startswith("application/problem+json"):
            problem = outcome.json()
            error = error_of(problem["kind"], problem["detail"])
        else:
            error = error_of("unavailable", f"{server} answered {status}. Is Kartoteka there?")
        if (seconds := outcome.headers.get("retry-after", "")).isdecimal():
            error.retry_after = float(seconds)
        return error


def _is_json(response: httpx2.Response) -> bool:
    return "json" in response.headers.get("content-type", "") and bool(response.content)


def _may_pass(outcome: Outcome) -> bool:
    return not isinstance(outcome, httpx2.Response) or outcome.status_code in PASSING_STATUSES


def segment(name: str) -> str:
    """One part of a URL's path. It can't lead to another route, whatever it holds."""
    if name in ("", ".", "..") or "/" in name:
        raise error_of("parameter", f"{name!r} can't be an id, a name or a part of a path.")
    return quote(name, safe="", errors="surrogatepass")
