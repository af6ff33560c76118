"""Server-sent events, from an iterator that may block for as long as it likes."""

import threading
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Protocol

import anyio
import msgspec
from fastapi import Response
from starlette.types import Receive, Scope, Send

from graphmem.client.awaiting import in_thread
from graphmem.errors import Busy, Unavailable
from graphmem.results import Event

from .errors import error_body

OPEN_STREAMS = 1000  # each holds a thread
HEARTBEAT_SECONDS = 15  # proxies drop a connection that stays silent
CLOSING_SECONDS = 2

_HEADERS = [
    (b"content-type", b"text/event-stream; charset=utf-8"),
    (b"cache-control", b"no-store"),
    (b"x-accel-buffering", b"no"),
]


class EventSource(Protocol):
    def __next__(self) -> Event: ...

    def close(self) -> None: ...


class Streams:
    """What the streams of one server share: their count, and the signal to end."""

    def __init__(self) -> None:
        self.open = 0
        self.ending = anyio.Event()


def named_event(event: Event) -> bytes:
    revision = getattr(event.data, "revision", None)
    id = b"" if revision is None else b"id: %d\n" % revision
    return b"%sevent: %s\ndata: %s\n\n" % (id, event.type.encode(), msgspec.json.encode(event.data))


class EventStream(Response):
    """A failure before the first event is an ordinary error reply, and later an event "error".

    When the client leaves, another thread calls `events.close()`.
    """

    def __init__(self, events: EventSource, encode: Callable[[Event], bytes] = named_event) -> None:
        super().__init__()
        self._events = events
        self._encode = encode
        self._reading = threading.Lock()
        self._started = False
        self._failure: Exception | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        streams: Streams = scope["app"].state.streams
        self._send = send
        streams.open += 1
        try:
            if streams.open > OPEN_STREAMS:
                raise Busy(f"The server already has {OPEN_STREAMS:,} streams open.")
            if scope["method"] != "HEAD":
                await self._run(streams, receive)
        finally:
            streams.open -= 1
            with anyio.move_on_after(CLOSING_SECONDS, shield=True):
                await in_thread(self._close)
        await self._finish()

    async def _run(self, streams: Streams, receive: Receive) -> None:
        """Until the events end, the client leaves or the server stops."""

        async def relay() -> None:
            while data := await in_thread(self._next):
                await self._write(data)

        async def beat() -> None:
            while True:
                await anyio.sleep(HEARTBEAT_SECONDS)
                await self._write(b":\n\n")

        async def watch_client() -> None:
            while (await receive())["type"] != "http.disconnect":
                pass

        async def watch_server() -> None:
            await streams.ending.wait()
            raise Unavailable("The server is shutting down.")

        async def race(task: Callable[[], Awaitable[None]]) -> None:
            try:
                await task()
            except Exception as error:
                self._failure = error
            tasks.cancel_scope.cancel()

        async with anyio.create_task_group() as tasks:
            for task in (relay, beat, watch_client, watch_server):
                tasks.start_soon(race, task)

    async def _finish(self) -> None:
        if self._failure and not self._started:
            raise self._failure
        last = self._encode(Event("error", error_body(self._failure))) if self._failure else b""
        await self._write(last, more=False)
        if self._failure:
            raise self._failure  # for the log

    async def _write(self, data: bytes, more: bool = True) -> None:
        if not self._started:
            self._started = True
            await self._send({"type": "http.response.start", "status": 200, "headers": _HEADERS})
        await self._send({"type": "http.response.body", "body": data, "more_body": more})

    def _next(self) -> bytes:
        """What to send next, or nothing at the end."""
        with self._reading, suppress(StopIteration):
            while not (data := self._encode(next(self._events))):
                pass
            return data
        return b""

    def _close(self) -> None:
        # A plain generator refuses to close while it runs, so it is closed again once it yields.
        with suppress(ValueError):
            self._events.close()
        with self._reading:
            self._events.close()
