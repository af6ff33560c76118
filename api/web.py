"""What all routes share: the facade, path parameters, and replies as JSON or as events."""

from typing import Annotated
from urllib.parse import unquote

import msgspec
from fastapi import Depends, Path, Request, Response
from pydantic import AfterValidator
from starlette.types import ASGIApp, Receive, Scope, Send

from graphmem.memory import Memory

from .streams import Events, EventStream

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


def stream(events: Events) -> Response:
    """Server-sent events. When the client leaves, another thread calls `events.close()`."""
    return EventStream(events)
