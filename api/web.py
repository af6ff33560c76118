"""What all routes share: the facade, path parameters, and replies as JSON."""

from typing import Annotated

import msgspec
from fastapi import Depends, Path, Request, Response
from pydantic import AfterValidator, BaseModel

from graphmem.client.routes import SPACE as SPACE
from graphmem.client.routes import from_segment
from graphmem.memory import Memory


async def _memory(request: Request) -> Memory:
    memory: Memory = request.app.state.memory
    return memory


TheMemory = Annotated[Memory, Depends(_memory)]
# Routes see the path percent-encoded, so every path parameter must be a `Segment`.
Segment = Annotated[str, Path(), AfterValidator(from_segment)]


def reply(value: object, status: int = 200, **headers: str) -> Response:
    return Response(
        msgspec.json.encode(value, enc_hook=BaseModel.model_dump),
        status,
        headers,
        "application/json",
    )
