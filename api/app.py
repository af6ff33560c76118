"""The service: routes over one `Memory`."""

import logging
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

import anyio
from fastapi import FastAPI

from graphmem.errors import GraphmemError
from graphmem.memory import Memory

from . import agents, completions, conversations, derived, questions, service, sources, static
from .access import Access, Gate
from .errors import RESPONSES, handle_errors
from .metrics import Metrics
from .observer import Observer
from .routes import RouteTable
from .streams import Streams
from .workers import Worker

_MODULES = (service, questions, derived, sources, completions, conversations, agents, static)
THREADS = 128  # a request that waits for a model holds one

log = logging.getLogger("graphmem")


def create_app(memory: Memory, *, locked: bool = False, worker: Worker | None = None) -> FastAPI:
    """A `locked` service asks for a key even while there is none."""
    app = FastAPI(
        title="graphmem",
        version=version("graphmem"),
        lifespan=_lifespan,
        responses=RESPONSES,
        generate_unique_id_function=lambda route: route.name,
        openapi_url=None,  # served as a route like any other, behind a key
        # FastAPI's own telemetry would record paths and error messages, and so users' text.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    for module in _MODULES:
        app.include_router(module.router)
    app.state.memory = memory
    app.state.streams = Streams()
    app.state.metrics = Metrics(memory, app.state.streams, worker)
    handle_errors(app)
    app.add_middleware(Access, memory, Gate(memory, locked))
    app.add_middleware(Observer, RouteTable(app.routes), app.state.metrics)  # the outer one
    return app


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    anyio.to_thread.current_default_thread_limiter().total_tokens = THREADS
    threading.Thread(target=_warm_up, args=(app.state.memory,), daemon=True).start()
    yield


def _warm_up(memory: Memory) -> None:
    try:
        memory.warm_up()
    except GraphmemError as error:
        log.warning("Not ready yet: %s", error)
