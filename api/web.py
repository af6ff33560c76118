"""What all routes share: the facade, path parameters, and replies as JSON or as events."""

from collections.abc import AsyncIterator, Generator
from itertools import chain
from typing import Annotated
from urllib.parse import unquote

import anyio
import msgspec
from fastapi import Depends, Path, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import AfterValidator
from starlette.types import ASGIApp, Receive, Scope, Send

from graphmem.errors import GraphmemError
from graphmem.memory import Memory
from graphmem.results import Event

from .errors import error_body

SPACE = "/v1/spaces/{space}"


async def _memory(request: Request) -> Memory:
    memory: Memory = request.app.state.memory
    return memory


TheMemory = Annotated[Memory, Depends(_memory)]
Segment = Annotated[str, Path(), AfterValidator(unquote)]


class RawPaths:
    """Routes see the path still percent-encoded, so that a name may hold a slash."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if raw := scope.get("raw_path"):
            scope["path"] = raw.decode("latin-1")
        await self._app(scope, receive, send)


def reply(value: object, status: int = 200, **headers: str) -> Response:
    return Response(msgspec.json.encode(value), status, headers, "application/json")


def stream(events: Generator[Event]) -> Response:
    """Server-sent events. A failure before the first is an ordinary error reply."""
    rest = chain([next(events)], events)

    async def lines() -> AsyncIterator[bytes]:
        try:
            while event := await anyio.to_thread.run_sync(next, rest, None):
                yield _line(event)
        except GraphmemError as error:
            yield _line(Event("error", error_body(error)))
        finally:  # also when the client has gone, which must stop the model
            with anyio.CancelScope(shield=True):
                await anyio.to_thread.run_sync(events.close)

    headers = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
    return StreamingResponse(lines(), headers=headers, media_type="text/event-stream")


def _line(event: Event) -> bytes:
    return b"event: %s\ndata: %s\n\n" % (event.type.encode(), msgspec.json.encode(event.data))
