"""HTTP to one service: requests out, and typed results, events and errors back."""

import os
import re
from collections.abc import Generator, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any
from weakref import WeakSet

import httpx2
import msgspec
from pydantic import BaseModel, TypeAdapter, ValidationError

from graphmem.client.error_codes import error_from
from graphmem.client.routes import EventTypes, split_lines, to_segment
from graphmem.documents import label
from graphmem.errors import GraphmemError, InvalidInput, Unavailable
from graphmem.models.server import Connection
from graphmem.readers.walk import real_path
from graphmem.results import Event
from graphmem.retrieval.events import Events, Stop

CONNECT_SECONDS = 10
SILENT_SECONDS = 60  # a stream of events carries a heartbeat well within this


def url_path(template: str, /, **names: str) -> str:
    """The template with each `{name}` filled in."""

    def segment(match: re.Match[str]) -> str:
        name = label(names[match[1]], "The name of a space" if match[1] == "space" else "A name")
        return to_segment(name)

    return re.sub(r"\{(\w+)(?::path)?\}", segment, template)


def encode(value: object) -> bytes:
    try:
        return msgspec.json.encode(value, enc_hook=_plain)
    except InvalidInput:
        raise
    except (TypeError, ValueError, OverflowError, RecursionError) as error:
        raise InvalidInput(f"The arguments cannot be sent as JSON: {error}.") from None


def _plain(value: object) -> object:
    if isinstance(value, BaseModel):
        return value.model_dump(exclude_unset=True)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Path):  # as `ingest` names it
        return real_path(value)
    if hasattr(value, "tolist"):  # numpy's numbers and arrays
        return value.tolist()
    if callable(value):
        raise InvalidInput("A function runs only in its own process, so a service takes none.")
    if isinstance(value, Iterable):
        return list(value)
    raise TypeError(f"{type(value).__name__} is no JSON type")


@cache
def _adapter(type: Any) -> TypeAdapter[Any]:
    return TypeAdapter(type)


class Transport:
    """Any number of threads can share one."""

    def __init__(self, url: str, key: str | None, timeout: float | None) -> None:
        base = _checked(url)
        self.url = str(base).rstrip("/")
        key = (os.environ.get("GRAPHMEM_KEY", "") if key is None else key).strip()
        if not (key.isascii() and key.isprintable()):
            raise InvalidInput("The key has characters that no key has.")
        client = partial(
            httpx2.Client,
            base_url=base,
            headers={"Authorization": f"Bearer {key}"} if key else {},
            # Loading the authorities takes time, and plain HTTP has no use for them.
            verify=base.scheme == "https" and httpx2.create_ssl_context(),
        )
        self._calls = client(
            timeout=httpx2.Timeout(timeout, connect=CONNECT_SECONDS),
            limits=httpx2.Limits(max_connections=None, max_keepalive_connections=32),
        )
        # Each stream dials its own connection, which is how it gets a socket to hang up.
        self._streams = client(
            timeout=httpx2.Timeout(SILENT_SECONDS, connect=CONNECT_SECONDS),
            limits=httpx2.Limits(max_connections=None, max_keepalive_connections=0),
        )
        self._open = WeakSet[Events]()

    def close(self) -> None:
        for events in self._open.copy():
            events.close()
        self._calls.close()
        self._streams.close()

    def call(self, result: Any, verb: str, path: str, **request: Any) -> Any:
        """The reply, as a value of the type `result`. `request` is as for `_reply`."""
        with self._reply(self._calls, verb, path, **request) as reply:
            body = reply.read()
        return None if result is None else self._decoded(body, result)

    def lines(self, path: str) -> Generator[bytes]:
        """A long reply, line by line. One that breaks off is an error."""
        with self._reply(self._calls, "GET", path) as reply:
            yield from split_lines(reply.iter_bytes())

    def events(self, types: EventTypes, verb: str, path: str, **request: Any) -> Events:
        """The request is sent when the first event is asked for."""

        def produce(stop: Stop) -> Generator[Event]:
            stop.then((connection := Connection()).hang_up)
            trace = {"trace": connection.trace}
            try:
                with self._reply(self._streams, verb, path, extensions=trace, **request) as reply:
                    yield from self._events(split_lines(reply.iter_bytes()), types)
            except GraphmemError:
                if not connection.hung_up:
                    raise
            finally:
                connection.release()

        self._open.add(events := Events(produce))
        return events

    def _events(self, lines: Iterator[bytes], types: EventTypes) -> Iterator[Event]:
        type = ""
        for line in lines:
            field, _, value = line.partition(b": ")
            if field == b"event":
                type = value.strip().decode()
            elif field == b"data" and type == "error":
                raise self._failure(value, 200)
            elif field == b"data":
                yield Event(type, self._decoded(value, types.data.get(type, Any)))

    @contextmanager
    def _reply(
        self,
        client: httpx2.Client,
        verb: str,
        path: str,
        query: Mapping[str, Any] | None = None,
        body: bytes | bytearray | memoryview | Iterable[bytes] | None = None,
        content_type: str = "application/json",
        extensions: dict[str, Any] | None = None,
    ) -> Iterator[httpx2.Response]:
        if client.is_closed:
            raise Unavailable("This remote memory has been closed.")
        given = msgspec.json.decode(encode(query or {}))
        try:
            with client.stream(
                verb,
                path,
                params={name: value for name, value in given.items() if value is not None},
                content=bytes(body) if isinstance(body, bytearray | memoryview) else body,
                headers={} if body is None else {"Content-Type": content_type},
                extensions=extensions,
            ) as reply:
                if not reply.is_success:
                    raise self._failure(reply.read(), reply.status_code)
                yield reply
        except httpx2.InvalidURL:
            raise InvalidInput("The names are too long to go in a URL.") from None
        except (httpx2.ConnectError, httpx2.ConnectTimeout) as error:
            raise Unavailable(f"Cannot reach the service at {self.url}: {error}.") from None
        except httpx2.TimeoutException:
            raise Unavailable(f"The service at {self.url} did not answer in time.") from None
        except httpx2.HTTPError as error:
            raise Unavailable(f"The connection to {self.url} broke: {error}") from None

    def _failure(self, body: bytes, status: int) -> GraphmemError:
        try:
            return error_from(msgspec.json.decode(body)["error"])
        except (msgspec.DecodeError, LookupError, TypeError):  # such as a proxy's own page
            return Unavailable(f"{self.url} answered {status}, and not as graphmem does.")

    def _decoded(self, body: bytes, type: Any) -> Any:
        try:
            return _adapter(type).validate_json(body)
        except ValidationError:
            raise Unavailable(
                f"The reply from {self.url} cannot be read: is it graphmem, and of this version?"
            ) from None


def _checked(url: str) -> httpx2.URL:
    try:
        base = httpx2.URL(url)
    except httpx2.InvalidURL:
        base = httpx2.URL()
    if base.scheme not in ("http", "https") or not base.host or base.userinfo or base.query:
        raise InvalidInput("A service's URL is like http://127.0.0.1:8000, with no key in it.")
    return base
