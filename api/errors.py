"""Every failure has one shape: {"error": {"code": ..., "message": ...}}."""

from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from graphmem import errors
from graphmem.documents import describe

_KINDS: list[tuple[type[Exception], int, str]] = [
    (errors.TooLarge, 413, "too_large"),
    (errors.InvalidInput, 422, "invalid_input"),
    (errors.NotFound, 404, "not_found"),
    (errors.Conflict, 409, "conflict"),
    (errors.Busy, 429, "busy"),
    (errors.BadReply, 502, "bad_model_reply"),
    (errors.GraphmemError, 503, "unavailable"),
    (Exception, 500, "internal"),
]


def error_body(error: Exception) -> dict[str, Any]:
    message = str(error) if isinstance(error, errors.GraphmemError) else "The server failed."
    body: dict[str, Any] = {"code": _kind(error)[1], "message": message}
    if isinstance(error, errors.Conflict) and error.current is not None:
        body["current"] = error.current
    return {"error": body}


def handle_errors(app: FastAPI) -> None:
    for kind in (errors.GraphmemError, RequestValidationError, HTTPException):
        app.add_exception_handler(kind, _respond)


def _kind(error: Exception) -> tuple[int, str]:
    return next((status, code) for kind, status, code in _KINDS if isinstance(error, kind))


async def _respond(_: Request, error: Exception) -> JSONResponse:
    if isinstance(error, HTTPException):
        code = HTTPStatus(error.status_code).name.lower()
        body = {"error": {"code": code, "message": error.detail}}
        return JSONResponse(body, error.status_code, error.headers)
    if isinstance(error, RequestValidationError):
        error = errors.InvalidInput(describe(error.errors()).removeprefix("body."))
    return JSONResponse(error_body(error), _kind(error)[0])
