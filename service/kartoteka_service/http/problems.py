"""Errors as `application/problem+json`."""

import math
from http import HTTPStatus

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException

from kartoteka_core.errors import (
    BadParameter,
    KartotekaError,
    Kind,
    NotFound,
    RateLimited,
    TooLarge,
)
from kartoteka_service.outcomes import OUTCOMES
from kartoteka_service.validation import bad_parameter

MEDIA_TYPE = "application/problem+json"


class Problem(BaseModel):
    title: str
    status: int
    kind: Kind
    detail: str = Field(description="What went wrong, and what to do next.")


def problem(error: KartotekaError, status: int | None = None) -> JSONResponse:
    status = status or OUTCOMES[error.kind].http
    detail = str(error).encode(errors="replace").decode()
    body = Problem(title=HTTPStatus(status).phrase, status=status, kind=error.kind, detail=detail)
    headers = {"WWW-Authenticate": "Bearer"} if error.kind == Kind.UNAUTHENTICATED else {}
    return JSONResponse(body.model_dump(), status, headers | retry_header(error), MEDIA_TYPE)


def retry_header(error: Exception) -> dict[str, str]:
    if isinstance(error, RateLimited):
        return {"Retry-After": str(math.ceil(error.retry_after))}
    return {}


def install(app: FastAPI) -> None:
    @app.exception_handler(KartotekaError)
    async def ours(request: Request, error: KartotekaError) -> JSONResponse:
        return problem(error)

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> JSONResponse:
        return problem(bad_parameter(error.errors()))

    @app.exception_handler(HTTPException)
    async def frameworks(request: Request, error: HTTPException) -> JSONResponse:
        match error.status_code:
            case 404:
                return problem(NotFound("There is no such route. /openapi.json lists them."))
            case 405:
                response = problem(BadParameter(f"This route takes no {request.method}."), 405)
                response.headers.update(error.headers or {})
                return response
            case 408 | 422:
                return problem(BadParameter(error.detail), error.status_code)
            case 413:
                return problem(TooLarge(error.detail))
            case _:
                return problem(BadParameter("body: not valid JSON in UTF-8."))
