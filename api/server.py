"""Run the service."""

import asyncio
import errno
import gc
import logging
import signal
import socket
import sys
from functools import partial
from typing import Any

import uvicorn
from fastapi import FastAPI

from graphmem.errors import InvalidInput, Unavailable
from graphmem.memory import Memory

from .access import is_loopback
from .app import create_app
from .workers import STOPS, Worker, supervise

# At shutdown, how long each may go on.
STREAM_GRACE_SECONDS = 2
REQUEST_GRACE_SECONDS = 5

OPEN_FILES = 10_000

log = logging.getLogger("graphmem")


class HttpServer(uvicorn.Server):
    """Ends its event streams when it stops, since their clients never would."""

    def __init__(self, app: FastAPI) -> None:
        config = uvicorn.Config(
            app,
            ws="none",
            lifespan="on",
            log_level="warning",
            access_log=False,
            server_header=False,
            timeout_keep_alive=75,  # longer than most clients and proxies keep an idle connection
            timeout_graceful_shutdown=REQUEST_GRACE_SECONDS,
        )
        super().__init__(config)
        self._streams = app.state.streams

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        asyncio.get_running_loop().call_later(STREAM_GRACE_SECONDS, self._streams.ending.set)
        await super().shutdown(sockets)


def run(memory: Memory, host: str, port: int, access_log: bool = False) -> None:
    """Until SIGINT or SIGTERM."""
    _start_log(access_log)
    count, locked = memory.settings.workers, _needs_keys(memory, host)
    listeners = _listen(host, port, count)
    address = f"[{host}]" if ":" in host else host
    several = f" with {count} workers" if count > 1 else ""
    log.info("Serving on http://%s:%d%s", address, listeners[0].getsockname()[1], several)
    if count == 1:
        _serve(memory, listeners[0], locked)
    else:
        supervise(partial(_work, dict(memory.settings), locked, access_log), listeners)


def _work(
    settings: dict[str, Any],
    locked: bool,
    access_log: bool,
    listener: socket.socket,
    worker: Worker,
) -> None:
    _start_log(access_log)
    with Memory(**settings) as memory:
        _serve(memory, listener, locked, worker)


def _serve(
    memory: Memory, listener: socket.socket, locked: bool, worker: Worker | None = None
) -> None:
    server = HttpServer(create_app(memory, locked=locked, worker=worker))
    _allow_open_files()
    memory.resume()
    if (minutes := memory.settings.maintain_minutes) and not (worker and worker.number):
        memory.maintain_every(minutes)
    for stop in STOPS:
        # uvicorn raises the signal again when it is done, which would skip closing the store.
        signal.signal(stop, server.handle_exit)
    gc.freeze()  # or each full collection would go through all that was imported
    server.run([listener])


def _allow_open_files() -> None:
    """The usual limit of 1,024, or 256 on macOS, is too few for the streams that may be open."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 <= soft < OPEN_FILES:
            most = min(OPEN_FILES, hard) if hard >= 0 else OPEN_FILES
            resource.setrlimit(resource.RLIMIT_NOFILE, (most, hard))


def _needs_keys(memory: Memory, host: str) -> bool:
    try:
        has_keys = memory.requires_keys()
    except Unavailable:  # it may come up later, and until then no request gets in
        return not is_loopback(host)
    if not has_keys and not is_loopback(host):
        raise InvalidInput(
            "There are no keys, so the service listens on loopback only: "
            "make one with `graphmem keys create`."
        )
    return has_keys


def _listen(host: str, port: int, count: int) -> list[socket.socket]:
    """One for each worker."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listeners = [socket.create_server((host, port), family=family)] * count
        # Linux deals connections out evenly among the sockets of one port, where a shared socket
        # would leave most with one worker. The first only shows that nobody else has the port.
        if count > 1 and sys.platform == "linux":
            with listeners[0] as first:
                address = first.getsockname()
            listeners = [
                socket.create_server(address, family=family, reuse_port=True) for _ in listeners
            ]
    except (OSError, TypeError) as error:
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            raise Unavailable(f"Port {port} is in use: choose another with --port.") from None
        raise InvalidInput(f"Cannot listen on {host!r}, port {port}: {error}.") from None
    for listener in listeners:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listeners


def _start_log(every_request: bool) -> None:
    """Only graphmem's own log: libraries' can hold addresses and text."""
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    log.propagate = False
    log.getChild("requests").setLevel(logging.INFO if every_request else logging.WARNING)
