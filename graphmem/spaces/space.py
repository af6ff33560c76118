"""Spaces, each read through snapshots and changed through transactions."""

import operator
import secrets
import threading
from collections import OrderedDict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from copy import copy
from dataclasses import astuple, dataclass, field, replace
from itertools import islice
from typing import Protocol, TypeVar, cast
from weakref import WeakValueDictionary

from graphmem import limits
from graphmem.documents import label
from graphmem.errors import Conflict, NotFound
from graphmem.filters import Filter, Where, matches
from graphmem.index.loading import SnapshotLoader
from graphmem.index.snapshot import Snapshot
from graphmem.models.suite import Models
from graphmem.models.usage import Meter, Usage
from graphmem.rows import Head, Source
from graphmem.spaces.edit import Edit, RecentIds
from graphmem.spaces.saver import Saver
from graphmem.spaces.vectors import FixedLength
from graphmem.state.base import ONLY
from graphmem.state.service import SYSTEM, Spending
from graphmem.stores.migrations import STEPS, migrate
from graphmem.stores.protocol import Reader, Store
from graphmem.uses import UseCounter


class Cache(Protocol):
    """Something that a feature works out from a space on first use."""

    @property
    def nbytes(self) -> int: ...


C = TypeVar("C", bound=Cache)


@dataclass
class Runtime:
    """What a process keeps of a space, whichever view it is seen through."""

    loader: SnapshotLoader
    recent_ids: RecentIds = field(default_factory=RecentIds)
    caches: dict[type, Cache] = field(default_factory=dict)  # each under its own class
    clustering: threading.Lock = field(default_factory=threading.Lock)
    head: Head | None = None  # as last read
    is_migrated: bool = False
    is_inspected: bool = False  # for what is stale
    unexpired_until: float = 0  # no conversation's time is up before this


class Space:
    def __init__(self, name: str, spaces: "Spaces") -> None:
        self.name, self.spaces = name, spaces
        self.store, self.models, self.uses = spaces.store, spaces.models, spaces.uses
        self.settings = self.models.settings
        self.scope: Where = {}
        self._rows = self.store.reader(name)
        self._epoch: str | None = None  # of a pinned view; empty until the space exists
        files, save_soon = spaces.saver.files_of(name), spaces.saver.save_soon
        self.runtime = Runtime(
            SnapshotLoader(self._rows, self.head, self.settings, files, save_soon)
        )

    def within(self, scope: Where) -> "Space":
        """A view whose snapshots and `sources` show only what has this metadata."""
        view = copy(self)
        view.scope = scope
        return view

    def pinned(self) -> "Space":
        """A view for a long job, which fails if the space is deleted rather than make it anew."""
        view, head = copy(self), self.stored_head()
        view._epoch = head.epoch if head and not head.dropping else self._epoch or ""
        return view

    @property
    def rows(self) -> Reader:
        """Unfiltered, and not of one revision."""
        if not self.runtime.is_migrated:
            head = self._rows.one(Head, self.name)
            if head and not head.dropping and head.migrations != list(STEPS):
                migrate(self.store, head)
            self.runtime.is_migrated = True
        return self._rows

    def stored_head(self) -> Head | None:
        self.runtime.head = head = self.rows.one(Head, self.name)
        return head

    def exists(self) -> bool:
        return bool((head := self.stored_head()) and not head.dropping)

    def head_if_exists(self) -> Head | None:
        head = self.stored_head()
        return self._usable(head) if head and not head.dropping else None

    def head(self) -> Head:
        return self._usable(self.stored_head())

    def snapshot(self, filter: Filter | None = None) -> Snapshot:
        latest = self.runtime.loader.at(self.head())
        if filter or self.scope:
            return replace(latest, filter=filter or latest.filter, scope=self.scope)
        return latest

    def cache(self, type: type[C]) -> C:
        """The process's one of this class for the space, which all views share."""
        return cast(C, self.runtime.caches.setdefault(type, type()))

    def sources(self, ids: Iterable[str]) -> dict[str, Source]:
        """Those that exist and are within the scope."""
        found = self.rows.get(Source, ids)
        if not self.scope or not found:
            return found
        withheld = self.snapshot().withheld(found)
        return {
            id: source
            for id, source in found.items()
            if matches(source.metadata, self.scope) and id not in withheld
        }

    def embedder(self, head: Head | None = None) -> FixedLength:
        """The configured embedder, if it made the vectors of the space with this `head`."""
        name = self.settings.embedder
        if head and head.embedder not in ("", name) and name not in head.dimensions:
            raise Conflict(
                f"Space {self._label} was embedded with {head.embedder}, not {name}: set "
                "GRAPHMEM_EMBEDDER back, or run `graphmem reembed --space SPACE`."
            )
        head = head or self.runtime.head or self.stored_head()
        return FixedLength(self.models.embedder, head.dimensions.get(name) if head else None)

    @contextmanager
    def writing(self, *, create: bool = False, indexed: bool = False) -> Iterator[Edit]:
        """A transaction, inside which no model is called. An `indexed` one has a snapshot."""
        _ = self.rows  # which migrates the space
        if indexed and (head := self.head_if_exists()):
            self.runtime.loader.at(head)  # loading is slow, and need not keep other writers waiting
        with self.store.writer(self.name) as rows:
            head = stored = rows.one(Head, self.name)
            if create and not self._epoch:
                if stored and stored.dropping:
                    raise Conflict(f"Space {self._label} is being deleted or imported.")
                head = stored or new_head(self.name)
            head = self._usable(head)
            edit = Edit(rows, head, self.store.transaction_chunks, self.runtime.recent_ids)
            if indexed:
                edit.snapshot = self.runtime.loader.at(head)
            yield edit
            edit.close(stored)
            if ids := edit.deleted_chunk_ids:  # before the commit, so that no crash comes between
                self.runtime.loader.files.erase(ids)
        self.runtime.head = edit.head
        if self._epoch == "":
            self._epoch = head.epoch

    @contextmanager
    def spending(self, meter: Meter | None = None) -> Iterator[Meter]:
        """A meter for model calls, whose total is added to the space's on the way out."""
        meter = meter or Meter()
        before = meter.usage
        try:
            yield meter
        finally:
            spent = usage_since(before, meter)
            self.models.spent.add(spent)
            if spent.calls and not self.store.is_read_only:
                with suppress(NotFound), self.writing() as edit:
                    edit.set(Spending(id=ONLY, **vars(self.usage(edit.rows) + spent)))

    def usage(self, rows: Reader | None = None) -> Usage:
        total = (rows or self.rows).one(Spending, ONLY) or Spending(id=ONLY)
        return Usage(total.calls, total.prompt_tokens, total.completion_tokens)

    def discard_snapshots(self) -> None:
        self.runtime.loader.files.remove()
        self.runtime.loader.latest, self.runtime.recent_ids = None, RecentIds()
        self.runtime.caches = {}

    @property
    def nbytes(self) -> int:
        latest = self.runtime.loader.latest
        cached = sum(cache.nbytes for cache in list(self.runtime.caches.values()))
        return 20_000 + cached + (latest.index.nbytes + latest.hierarchy.nbytes if latest else 0)

    @property
    def _label(self) -> str:
        return repr(self.name[:80])

    def _usable(self, head: Head | None) -> Head:
        if self._epoch and (not head or head.dropping or head.epoch != self._epoch):
            raise NotFound(f"Space {self._label} was deleted meanwhile.")
        if not head or head.dropping:
            raise NotFound(f"There is no space {self._label}: ingest something into it first.")
        return head


def usage_since(before: Usage, meter: Meter) -> Usage:
    return Usage(*map(operator.sub, astuple(meter.usage), astuple(before)))


def new_head(name: str) -> Head:
    return Head(id=name, epoch=secrets.token_hex(8), migrations=list(STEPS))


class Spaces:
    """One `Space` for each name. Those idle longest are let go when memory runs over."""

    def __init__(self, store: Store, models: Models, uses: UseCounter) -> None:
        self.uses = uses
        self.store = store
        self.models = models
        self.saver = Saver(store, models.settings)
        self._recent: OrderedDict[str, tuple[Space, int]] = OrderedDict()
        self._in_use: WeakValueDictionary[str, Space] = WeakValueDictionary()
        self._bytes = 0
        self._lock = threading.Lock()

    def __getitem__(self, name: str) -> Space:
        label(name, "The name of a space")
        with self._lock:
            space = self._in_use.get(name) or Space(name, self)
            self._in_use[name] = space
            # The last one used has probably loaded its index since it was weighed.
            for each in [*(last for last, _ in islice(reversed(self._recent.values()), 1)), space]:
                self._weigh(each)
            while len(self._recent) > 1 and self._bytes > self._most_bytes:
                self._bytes -= self._recent.popitem(last=False)[1][1]
            return space

    def names(self) -> list[str]:
        return [head.id for head in self.store.heads() if head.id != SYSTEM and not head.dropping]

    @property
    def _most_bytes(self) -> int:
        return self.models.settings.index_megabytes * limits.MEGABYTE

    def _weigh(self, space: Space) -> None:
        _, before = self._recent.pop(space.name, (space, 0))
        self._recent[space.name] = (space, weight := space.nbytes)
        self._bytes += weight - before
