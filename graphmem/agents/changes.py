"""A space's revision log as callers see it: which sources and records changed, never their text."""

import json
import threading
from collections import deque
from dataclasses import dataclass, field
from typing import Self

from pydantic import Field

from graphmem import rows
from graphmem.agents.records import MIRROR
from graphmem.documents import Request
from graphmem.results import Event
from graphmem.spaces import Space
from graphmem.stores.protocol import Window

PAGE = 200  # revisions
POLL_SECONDS = 0.1  # another process's writes can only be seen by looking


class Cursor(Request):
    after: int | None = Field(None, ge=0, lt=2**62, description="A revision; by default the last.")
    epoch: str | None = Field(None, pattern=r"^\w{1,64}$", description="As it came with `after`.")


@dataclass
class Position:
    epoch: str  # tells the space from an earlier one of the same name
    revision: int


@dataclass
class RecordKey:
    namespace: str
    key: str


@dataclass
class Change(Position):
    sources: list[str]  # written, or archived or restored
    records: list[RecordKey]
    deleted_sources: list[str]
    deleted_records: list[RecordKey]


@dataclass
class Changes(Position):
    """Its epoch and revision are where to go on from."""

    changes: list[Change] = field(default_factory=list)
    more: bool = False
    reset: bool = False  # the log does not lead from the cursor to here: read the space afresh


def since(space: Space, cursor: Cursor) -> Changes:
    head = space.head()
    after = head.revision if cursor.after is None else cursor.after
    last = min(head.revision, after + PAGE)
    logged = (
        space.rows.members(rows.Change, ["log"], Window(after + 1, last)) if last > after else []
    )
    now = space.head() if logged else head  # it may have been made anew between the two reads
    # An imported space has no log of what it came with.
    if len(logged) != last - after or {cursor.epoch or head.epoch, now.epoch} != {head.epoch}:
        return Changes(now.epoch, now.revision, reset=True)
    changes = [change for row in logged if (change := _public(head.epoch, row))]
    return Changes(head.epoch, last, changes, more=last < head.revision)


class Feed:
    """The event "ready", then each "change" or "reset" as it comes. Any thread may close it."""

    def __init__(self, space: Space, cursor: Cursor) -> None:
        head = space.head()
        start = Position(
            cursor.epoch or head.epoch, head.revision if cursor.after is None else cursor.after
        )
        self._space = space
        self._cursor = Cursor(after=start.revision, epoch=start.epoch)
        self._waiting = deque([Event("ready", start)])
        self._closed = threading.Event()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Event:
        while not self._closed.is_set():
            if self._waiting:
                return self._waiting.popleft()
            if not self._look().more and not self._waiting:
                self._closed.wait(POLL_SECONDS)
        raise StopIteration

    def close(self) -> None:
        self._closed.set()

    def _look(self) -> Changes:
        page = since(self._space, self._cursor)
        self._cursor = Cursor(after=page.revision, epoch=page.epoch)
        if page.reset:
            self._waiting.append(Event("reset", Position(page.epoch, page.revision)))
        self._waiting += (Event("change", change) for change in page.changes)
        return page


def _public(epoch: str, row: rows.Change) -> Change | None:
    def sources(ids: dict[str, list[str]]) -> list[str]:
        return [id for id in ids.get(rows.Source.__name__, ()) if not id.startswith(MIRROR)]

    def records(ids: dict[str, list[str]]) -> list[RecordKey]:
        return [RecordKey(*json.loads(id)) for id in ids.get(rows.Record.__name__, ())]

    parts = sources(row.put), records(row.put), sources(row.deleted), records(row.deleted)
    return Change(epoch, row.position, *parts) if any(parts) else None
