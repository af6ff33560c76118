"""The service: routes over one `Memory`."""

from importlib.metadata import version

from fastapi import APIRouter, FastAPI

from graphmem.memory import Memory

from . import agents, conversations, questions, sources, static
from .errors import handle_errors
from .streams import Streams
from .web import RawPaths, TheMemory

router = APIRouter(tags=["service"])


@router.get("/health")
async def health() -> dict[str, str]:
    return {"status": "ok"}


@router.get("/v1/spaces")
def list_spaces(memory: TheMemory) -> list[str]:
    return memory.spaces()


def create_app(memory: Memory) -> FastAPI:
    app = FastAPI(title="graphmem", version=version("graphmem"), docs_url=None, redoc_url=None)
    app.state.memory = memory
    app.state.streams = Streams()
    app.add_middleware(RawPaths)
    handle_errors(app)
    for routes in (router, sources.router, questions.router, conversations.router, agents.router):
        app.include_router(routes)
    app.include_router(static.router)
    return app
