"""Errors as RFC 9457 problems."""

from http import HTTPStatus

from fastapi.responses import JSONResponse

from twincore.errors import RateLimited, TwincoreError, Unauthorized
from twincore.schemas.fields import Answer

MEDIA_TYPE = "application/problem+json"
PRIVATE = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}


class Problem(Answer):
    """An error. `code` is stable, and `detail` names the field but never its value."""

    type: str = "about:blank"
    title: str
    status: int
    detail: str
    code: str


def problem(status: int, detail: str, code: str, headers: dict[str, str]) -> JSONResponse:
    body = Problem(title=HTTPStatus(status).phrase, status=status, detail=detail, code=code)
    return JSONResponse(body.model_dump(), status, headers, MEDIA_TYPE)


def from_error(error: TwincoreError) -> JSONResponse:
    return problem(error.status, str(error), error.code, headers_of(error))


def headers_of(error: TwincoreError) -> dict[str, str]:
    headers = {}
    if isinstance(error, RateLimited):
        headers["Retry-After"] = str(error.retry_after)
    if isinstance(error, Unauthorized):
        headers["WWW-Authenticate"] = "Bearer"
    return headers
