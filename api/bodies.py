"""A request's body, read within the size limit and checked before a route sees it."""

from collections.abc import AsyncIterator, Iterator
from typing import Annotated, Any

import anyio
import msgspec
from fastapi import Depends, Request
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import Message, Receive

from graphmem.client.routes import split_lines
from graphmem.errors import InvalidInput, TooLarge
from graphmem.limits import JSON_VALUES, MEGABYTE
from graphmem.readers.lines import has_too_many_values, json_objects


async def read_body(request: Request, megabytes: int) -> bytes:
    _check_size(int(request.headers.get("content-length", 0)), megabytes)
    pieces, size = [], 0
    async for piece in _pieces(request):
        pieces.append(piece)
        _check_size(size := size + len(piece), megabytes)
    return b"".join(pieces)


async def _lines(request: Request) -> Iterator[dict[str, Any]]:
    """For a route's thread, which takes each line as the client sends it."""
    pieces, loop = _pieces(request), anyio.lowlevel.current_token()
    megabytes = request.app.state.memory.settings.body_megabytes

    async def next_piece() -> bytes | None:
        return await anext(pieces, None)

    def arriving() -> Iterator[bytes]:
        while (piece := anyio.from_thread.run(next_piece, token=loop)) is not None:
            yield piece

    lines = split_lines(arriving(), lambda size: _check_size(size, megabytes))
    return json_objects(map(_with_few_values, lines))


Lines = Annotated[Iterator[dict[str, Any]], Depends(_lines)]


async def _pieces(request: Request) -> AsyncIterator[bytes]:
    try:
        async for piece in request.stream():
            yield piece
    except ClientDisconnect:
        raise InvalidInput("The body was cut short.") from None


def _check_size(size: int, megabytes: int) -> None:
    if size > megabytes * MEGABYTE:
        raise TooLarge(f"A request may carry {megabytes:,} MB (GRAPHMEM_BODY_MEGABYTES).")


def _with_few_values(json: bytes) -> bytes:
    if has_too_many_values(json):
        raise TooLarge(f"A request may carry {JSON_VALUES:,} JSON values; send it in parts.")
    return json


def decode_json(request: Request, body: bytes) -> Any:
    """Stricter than the routes' parser, which lets NaN and lone surrogates through."""
    kind = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    if not (kind == "application/json" or kind.endswith("+json")):
        raise HTTPException(415, "Send JSON, with the header Content-Type: application/json.")
    try:
        return msgspec.json.decode(_with_few_values(body))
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
