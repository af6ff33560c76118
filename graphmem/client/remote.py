"""A `Memory` that is a service elsewhere.

Most methods are derived from the table in operations.py. Those written here send files or
streams, or have a route whose shape differs from theirs.
"""

import time
from collections.abc import Generator, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Unpack

from graphmem import file_lines
from graphmem.agents.changes import Feed
from graphmem.agents.policy import Policy
from graphmem.analysis.ontology import GivenOntology, read_ontology
from graphmem.client.operations import (
    CONVERSATION,
    FEED_EVENTS,
    QUERY_EVENTS,
    AsyncConversation,
    AsyncMemory,
    AsyncProfile,
)
from graphmem.client.proxies import derived_from
from graphmem.client.routes import SPACE, WAIT_SECONDS
from graphmem.client.transport import Transport, encode, url_path
from graphmem.conversations.handle import Conversation, Profile
from graphmem.documents import DEFAULT_SPACE, label, with_options
from graphmem.errors import Busy, InvalidInput
from graphmem.ingest.given import Given, with_fields
from graphmem.ingest.jobs import Job
from graphmem.ingest.pipeline import Options
from graphmem.ingest.report import Estimate, IngestReport
from graphmem.memory import Memory, Paths, path_list
from graphmem.operations.status import Status
from graphmem.options import DocumentFields, QueryOptions
from graphmem.readers import Layout
from graphmem.readers.lines import json_objects
from graphmem.results import Event, Result
from graphmem.retrieval.events import Events
from graphmem.retrieval.query import Query
from graphmem.rows import Ontology

BYTES = "application/octet-stream"


def connect(url: str, key: str | None = None, *, timeout: float | None = None) -> "RemoteMemory":
    """The service at `url` as a `Memory`. Nothing is sent until the first call.

    `key` is by default GRAPHMEM_KEY. `timeout` is how many seconds a call may stay silent.
    """
    return RemoteMemory(Transport(url, key, timeout))


@derived_from(AsyncMemory)
class RemoteMemory(Memory):
    """What `connect` gives. The settings and the models are the service's."""

    def __init__(self, transport: Transport) -> None:
        self._transport, self._prefix = transport, ""

    def __repr__(self) -> str:
        return f"<RemoteMemory {self._transport.url}>"

    def close(self) -> None:
        """The service goes on with the work that it has accepted."""
        self._transport.close()

    def add(
        self,
        documents: Given | Iterable[Given],
        space: str = DEFAULT_SPACE,
        **fields: Unpack[DocumentFields],
    ) -> IngestReport:
        request = {"body": _documents(documents, fields), "query": {"wait": True}}
        report: IngestReport = self._call(IngestReport, "POST /documents", space, **request)
        return report

    def submit(
        self,
        documents: Given | Iterable[Given],
        space: str = DEFAULT_SPACE,
        **fields: Unpack[DocumentFields],
    ) -> Job:
        job: Job = self._call(Job, "POST /documents", space, body=_documents(documents, fields))
        return job

    def upload(
        self,
        name: str,
        data: bytes,
        space: str = DEFAULT_SPACE,
        *,
        layout: Layout | None = None,
        update_ids: bool = False,
    ) -> Job:
        query = vars(layout := layout or Layout()) | {"name": name, "exclude": None}
        query |= {"metadata": encode(layout.metadata).decode(), "update_ids": update_ids}
        job: Job = self._call(Job, "POST /files", space, query=query, body=data, content_type=BYTES)
        return job

    def _ingest(
        self, paths: list[str | Path], space: str, layout: Layout, options: Options
    ) -> IngestReport:
        """The files are read here, and their text is sent as it is read."""
        if options.cluster:
            raise InvalidInput("A service does its own work, so it takes no cluster.")
        return self.ingest_lines(file_lines.from_paths(paths, layout, options), space)

    def estimate(
        self,
        paths: Paths,
        space: str = DEFAULT_SPACE,
        *,
        layout: Layout | None = None,
        prune: bool = False,
        update_ids: bool = False,
    ) -> Estimate:
        options = Options.for_paths(paths := path_list(paths), prune, update_ids)
        return self.estimate_lines(file_lines.from_paths(paths, layout or Layout(), options), space)

    def ingest_lines(
        self, lines: Iterable[dict[str, Any]], space: str = DEFAULT_SPACE
    ) -> IngestReport:
        report: IngestReport = self._send_lines(IngestReport, "POST /ingest", space, lines)
        return report

    def estimate_lines(
        self, lines: Iterable[dict[str, Any]], space: str = DEFAULT_SPACE
    ) -> Estimate:
        found: Estimate = self._send_lines(Estimate, "POST /estimate", space, lines)
        return found

    def wait(
        self, space: str | None = None, *, timeout: float | None = None, repairs_only: bool = False
    ) -> None:
        """Until the background work of the process that answers is done."""
        deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
        for name in self.spaces() if space is None else [space]:
            is_done = False
            while not is_done:
                seconds = max(0, min(deadline - time.monotonic(), WAIT_SECONDS))
                query = {"timeout": seconds, "repairs_only": repairs_only}
                is_done = self._call(bool, "GET /idle", name, query=query)
                if not is_done and time.monotonic() >= deadline:
                    raise Busy(f"Background work is still going on after {timeout:g} seconds.")

    def resume(self) -> None:
        """A service takes up unfinished work by itself, so there is nothing to ask of it."""

    def query(
        self, query: str | Query, space: str = DEFAULT_SPACE, **options: Unpack[QueryOptions]
    ) -> Result:
        body = encode(_question(query, options))
        result: Result = self._call(Result, "POST /query", space, body=body)
        return result

    def stream(
        self, query: str | Query, space: str = DEFAULT_SPACE, **options: Unpack[QueryOptions]
    ) -> Generator[Event]:
        body = encode(_question(query, options) | {"stream": True})
        return self._transport.events(QUERY_EVENTS, "POST", _url(space, "/query"), body=body)

    def spaces(self) -> list[str]:
        """Those that the key can read."""
        names: list[str] = self._transport.call(list[str], "GET", "/v1/spaces")
        return names

    def export(self, space: str = DEFAULT_SPACE) -> Iterator[dict[str, Any]]:
        return json_objects(self._transport.lines(_url(space, "/export")))

    def export_graphml(self, space: str = DEFAULT_SPACE) -> Iterator[str]:
        return (line.decode() for line in self._transport.lines(_url(space, "/export/graphml")))

    def restore(self, lines: Iterable[dict[str, Any]], space: str = DEFAULT_SPACE) -> Status:
        """Where there are keys, it needs an admin's."""
        status: Status = self._send_lines(Status, "POST /restore", space, lines)
        return status

    def conversation(self, id: str, space: str = DEFAULT_SPACE) -> Conversation:
        return RemoteConversation(self._transport, space, id)

    def profile(self, space: str = DEFAULT_SPACE) -> Profile:
        return RemoteProfile(self._transport, space)

    def follow(
        self, space: str = DEFAULT_SPACE, *, after: int | None = None, epoch: str | None = None
    ) -> Feed:
        url, query = _url(space, "/events"), {"after": after, "epoch": epoch}
        return RemoteFeed(self._transport.events(FEED_EVENTS, "GET", url, query=query))

    def set_policy(
        self, policy: Policy | Mapping[str, Any] | None, space: str = DEFAULT_SPACE
    ) -> None:
        if policy is None:
            self._call(None, "DELETE /policy", space)
        else:
            self._call(None, "PUT /policy", space, body=encode(policy))

    def set_ontology(self, ontology: GivenOntology | None, space: str = DEFAULT_SPACE) -> Ontology:
        read = read_ontology({} if ontology is None else ontology)
        self._call(None, "PUT /ontology", space, body=encode(read))
        return read

    def warm_up(self) -> None:
        """Raises `Unavailable` unless the service is ready."""
        self._transport.call(None, "GET", "/health/ready")

    def _call(self, result: Any, line: str, space: str, **request: Any) -> Any:
        verb, path = line.split()
        return self._transport.call(result, verb, _url(space, path), **request)

    def _send_lines(self, result: Any, line: str, space: str, lines: Iterable[object]) -> Any:
        self.has_space(space)  # a refusal is heard only once the whole body has been sent
        body = (encode(each) + b"\n" for each in lines)
        return self._call(result, line, space, body=body, content_type=BYTES)


@derived_from(AsyncConversation)
class RemoteConversation(Conversation):
    def __init__(self, transport: Transport, space: str, id: str) -> None:
        self.id = label(id, "The id of a conversation")
        self._transport, self._space_name = transport, space
        self._prefix = url_path(SPACE + CONVERSATION, space=space, id=id)

    def set_ttl(self, seconds: float | None) -> None:
        self._transport.call(None, "PATCH", self._prefix, body=encode({"ttl": seconds}))

    def fork(self, into: str, at: int | str | None = None) -> Conversation:
        body = encode({"into": into, "at": at})
        self._transport.call(None, "POST", f"{self._prefix}/fork", body=body)
        return RemoteConversation(self._transport, self._space_name, into)


@derived_from(AsyncProfile)
class RemoteProfile(Profile):
    def __init__(self, transport: Transport, space: str) -> None:
        self._transport, self._prefix = transport, _url(space, "")

    def erase(self, id: str) -> None:
        self._transport.call(None, "DELETE", self._prefix + url_path("/profile/{id}", id=id))


class RemoteFeed(Feed):
    """It has its starting point on return, so that no change made after that is missed."""

    def __init__(self, events: Events) -> None:
        self._events = events
        self._unread = [next(events)]

    def __next__(self) -> Event:
        return self._unread.pop() if self._unread else next(self._events)

    def close(self) -> None:
        self._unread = []
        self._events.close()


def _url(space: str, path: str) -> str:
    return url_path(SPACE, space=space) + path


def _documents(given: Given | Iterable[Given], fields: Mapping[str, Any]) -> bytes:
    return encode({"documents": list(with_fields(given, fields))})


def _question(query: str | Query, options: Mapping[str, Any]) -> dict[str, Any]:
    asked = with_options(Query, "query", query, options)
    # A subclass, such as that of `recall`, has defaults of its own.
    return asked.model_dump(exclude_unset=type(asked) is Query)
