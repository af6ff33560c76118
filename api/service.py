"""Routes about the service itself."""

from dataclasses import dataclass

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from graphmem.access import caller
from graphmem.errors import GraphmemError, Unavailable

from .routes import PUBLIC, READS
from .schema import describe_service
from .web import TheMemory, reply

router = APIRouter(tags=["service"])


@dataclass
class Abilities:
    writable: list[str] | None  # the spaces that the key can write to; None for all
    filtered: bool  # it sees only some sources, so it cannot act on a space as a whole
    models: list[str]  # the chat models that a request can pick


@router.get("/health", openapi_extra=PUBLIC | {"security": []})
async def health() -> dict[str, str]:
    """Liveness: the process answers."""
    return {"status": "ok"}


@router.get("/health/ready", openapi_extra=PUBLIC | {"security": []})
def ready(memory: TheMemory) -> dict[str, str]:
    """Readiness: the embedder is loaded and the store answers."""
    try:
        memory.warm_up()
    except GraphmemError:  # its message names addresses, and anyone can ask this
        raise Unavailable(
            "The store or the embedder is down, or the disk is full: run `graphmem doctor`."
        ) from None
    return {"status": "ok"}


@router.get("/metrics", response_class=Response, openapi_extra=READS)
def metrics(request: Request) -> Response:
    """In Prometheus's text format."""
    text = generate_latest(request.app.state.metrics.exposed)
    return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)


@router.get("/openapi.json", include_in_schema=False, openapi_extra=READS)
async def openapi(request: Request) -> Response:
    return reply(describe_service(request.app))


@router.get("/v1/spaces", openapi_extra=READS)
def spaces(memory: TheMemory) -> list[str]:
    """Those that the key can read."""
    key = caller.get()
    return [name for name in memory.spaces() if not key or key.may_read(name)]


@router.get("/v1/abilities", openapi_extra=READS)
def abilities(memory: TheMemory) -> Abilities:
    """What the key may do, so that a client need not offer more."""
    key = caller.get()
    writable = key.write if key and not key.admin else None
    return Abilities(writable, bool(key and key.where), memory.model_names())
