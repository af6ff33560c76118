"""A space's revision log as callers see it: which sources and records changed, never their text."""

import json
import threading
from collections import deque
from dataclasses import dataclass, field
from typing import Self

from pydantic import Field

from graphmem.agents.records import MIRROR
from graphmem.documents import Request
from graphmem.index.revisions import revisions_between
from graphmem.results import Event
from graphmem.rows import Record, Revision, Row, Source, log_key, touched
from graphmem.spaces import Space
from graphmem.spaces.head_watch import HeadWatch
from graphmem.text.ids import digest

PAGE = 200  # revisions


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
    logged = revisions_between(space.rows, after, last)
    ids = _ids(space, logged or [])
    now = space.head() if logged else head  # it may have been made anew between the two reads
    # An imported space has no log of what it came with.
    if logged is None or ids is None or {cursor.epoch or head.epoch, now.epoch} != {head.epoch}:
        return Changes(now.epoch, now.revision, reset=True)
    changes = [change for row in logged if (change := _public(head.epoch, row, ids))]
    return Changes(head.epoch, last, changes, more=last < head.revision)


class Feed:
    """The event "ready", then each "change" or "reset" as it comes. Any thread may close it."""

    def __init__(self, space: Space, cursor: Cursor, watch: HeadWatch) -> None:
        head = space.head()
        start = Position(
            cursor.epoch or head.epoch, head.revision if cursor.after is None else cursor.after
        )
        self._space, self._watch = space, watch
        self._cursor = Cursor(after=start.revision, epoch=start.epoch)
        self._waiting = deque([Event("ready", start)])
        self._is_closed, self._woken = False, threading.Event()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Event:
        while True:
            self._woken.clear()
            if self._is_closed:
                raise StopIteration
            if self._waiting:
                return self._waiting.popleft()
            if not (page := self._look()).more and not self._waiting:
                self._watch.wait(self._space, page.epoch, page.revision, self._woken)

    def close(self) -> None:
        self._is_closed = True
        self._woken.set()

    def _look(self) -> Changes:
        page = since(self._space, self._cursor)
        self._cursor = Cursor(after=page.revision, epoch=page.epoch)
        if page.reset:
            self._waiting.append(Event("reset", Position(page.epoch, page.revision)))
        self._waiting += (Event("change", change) for change in page.changes)
        return page


def _ids(space: Space, logged: list[Revision]) -> dict[str, str] | None:
    """The id behind each digest in the log. None if only its digest is left of a deleted row."""
    recent, ids = space.runtime.recent_ids, dict[str, str]()
    for type in (Source, Record):
        digests = touched(logged, type)
        ids |= recent.find(digests)
        recent.add(alive := space.rows.ids(type, digests - ids.keys()))
        ids |= {digest(id): id for id in alive}
        if any(key not in ids for each in logged for key in each.deleted.get(log_key(type), ())):
            return None
    return ids


def _public(epoch: str, revision: Revision, ids: dict[str, str]) -> Change | None:
    def named(side: dict[str, list[str]], type: type[Row]) -> list[str]:
        return [ids[key] for key in side.get(log_key(type), ()) if key in ids]

    def sources(side: dict[str, list[str]]) -> list[str]:
        return [id for id in named(side, Source) if not id.startswith(MIRROR)]

    def records(side: dict[str, list[str]]) -> list[RecordKey]:
        return [RecordKey(*json.loads(id)) for id in named(side, Record)]

    put, deleted = revision.put, revision.deleted
    parts = sources(put), records(put), sources(deleted), records(deleted)
    return Change(epoch, revision.order, *parts) if any(parts) else None
