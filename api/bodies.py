"""A request's body, read within the size limit and checked before a route sees it."""

from typing import Any

import msgspec
from fastapi import Request
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import Message, Receive

from graphmem.errors import InvalidInput, TooLarge
from graphmem.limits import MEGABYTE


async def read_body(request: Request, megabytes: int) -> bytes:
    def check(size: int) -> None:
        if size > megabytes * MEGABYTE:
            raise TooLarge(f"A request may carry {megabytes:,} MB (GRAPHMEM_BODY_MEGABYTES).")

    check(int(request.headers.get("content-length", 0)))
    pieces, size = [], 0
    try:
        async for piece in request.stream():
            pieces.append(piece)
            check(size := size + len(piece))
    except ClientDisconnect:
        raise InvalidInput("The body was cut short.") from None
    return b"".join(pieces)


def decode_json(request: Request, body: bytes) -> Any:
    """Stricter than the routes' parser, which lets NaN and lone surrogates through."""
    kind = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    if not (kind == "application/json" or kind.endswith("+json")):
        raise HTTPException(415, "Send JSON, with the header Content-Type: application/json.")
    try:
        return msgspec.json.decode(body)
    except RecursionError:
        raise InvalidInput("The body's JSON is nested too deeply.") from None
    except UnicodeDecodeError:
        raise InvalidInput("The body is not UTF-8.") from None
    except msgspec.DecodeError as error:
        cause = str(error).removeprefix("JSON is malformed: ")
        raise InvalidInput(f"The body is not valid JSON: {cause}.") from None


def replay(body: bytes, receive: Receive) -> Receive:
    """Gives the body once more, and then whatever the client does next."""
    waiting = [{"type": "http.request", "body": body}]

    async def again() -> Message:
        return waiting.pop() if waiting else await receive()

    return again
