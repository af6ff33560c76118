"""Keep a space's latest snapshot, by following its revision log."""

import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import numpy as np

from graphmem.batching import batched
from graphmem.index import features
from graphmem.index.hierarchy import Hierarchy
from graphmem.index.snapshot import Maker, Snapshot
from graphmem.rows import LOG, Chunk, Community, Head, Revision, touched
from graphmem.stores.protocol import ChunkEntry, Reader, Window

LOAD_BATCH = 60_000  # chunks; about as many as one segment of postings holds


class SnapshotLoader:
    """One thread at a time loads. Only those that need what it is loading wait for it."""

    def __init__(self, rows: Reader, read_head: Callable[[], Head], embedder: str) -> None:
        self.latest: Snapshot | None = None
        self._rows, self._read_head, self._embedder = rows, read_head, embedder
        self._makers: dict[Maker, int] = {}  # numbered as they are met
        self._is_loading = False
        self._loaded = threading.Condition()

    def at(self, head: Head) -> Snapshot:
        """Of this revision, or of a later one."""
        with self._loaded:
            while not _reaches(latest := self.latest, head) and self._is_loading:
                self._loaded.wait()
            if latest and _reaches(latest, head):
                return latest
            self._is_loading = True
        try:
            self.latest = latest = self._catch_up(latest, head)
            return latest
        finally:
            with self._loaded:
                self._is_loading = False
                self._loaded.notify_all()

    def _catch_up(self, snapshot: Snapshot | None, head: Head) -> Snapshot:
        """A store's reads are not isolated, so if a writer was at work meanwhile, follow it."""
        while True:
            snapshot = self._advance(snapshot, head)
            if not head.revision or (current := self._read_head()) == head:
                return snapshot
            head = current

    def _advance(self, old: Snapshot | None, head: Head) -> Snapshot:
        if not old or not self._leads_to(old, head):
            empty = Snapshot(head, self._rows)
            if not head.revision:
                return empty
            return replace(self._extended(empty, None), hierarchy=self._hierarchy())
        log = self._rows.members(Revision, [LOG], Window(old.head.revision + 1, head.revision))
        new = replace(old, head=head)
        if ids := touched(log, Chunk):
            new = self._extended(replace(new, index=old.index.without(ids)), ids)
        if old.head.clustering_until and not head.clustering_until:
            return replace(new, hierarchy=self._hierarchy())  # half way, two leaves share members
        if ids := touched(log, Community):
            changed = self._rows.get(Community, ids).values()
            return replace(new, hierarchy=old.hierarchy.replaced(ids, changed))
        return new

    def _leads_to(self, old: Snapshot, head: Head) -> bool:
        """Whether following the log is possible, and better than loading afresh."""
        is_mostly_dead = old.index.size > 2 * old.index.chunks + 1000
        has_same_vectors = not old.index.size or self._vectors(old.head) == self._vectors(head)
        return old.head.epoch == head.epoch and has_same_vectors and not is_mostly_dead

    def _vectors(self, head: Head) -> tuple[str, int]:
        """The embedder whose vectors are loaded, and their length."""
        name = self._embedder if self._embedder in head.dimensions else head.embedder
        return name, head.dimensions.get(name, 1)

    def _hierarchy(self) -> Hierarchy:
        return Hierarchy().replaced([], self._rows.scan(Community))

    def _extended(self, snapshot: Snapshot, ids: Iterable[str] | None) -> Snapshot:
        """Stale chunks are searchable all the same: by today's terms, if need be with no vector."""
        index, numbers = snapshot.index, snapshot.maker_numbers
        embedder, length = self._vectors(snapshot.head)
        for batch in batched(self._with_current_terms(self._rows.entries(ids)), LOAD_BATCH):
            entries, makers = [], []
            for each in batch:
                is_usable = each.embedder == embedder and len(each.vector) == length
                entries.append(
                    (each.id, each.vector if is_usable else bytes(length), each.features)
                )
                maker = Maker(each.recipe, embedder if is_usable else "")
                makers.append(self._makers.setdefault(maker, len(self._makers)))
            index, numbers = index.extended(entries), numbers.extended(np.array(makers, np.uint16))
        return replace(snapshot, index=index, makers=list(self._makers), maker_numbers=numbers)

    def _with_current_terms(self, entries: Iterable[ChunkEntry]) -> Iterator[ChunkEntry]:
        for page in batched(entries, 2000):
            stale = [each.id for each in page if each.recipe.terms != features.VERSION]
            chunks = self._rows.get(Chunk, stale) if stale else {}
            for each in page:
                if chunk := chunks.get(each.id):
                    each.features = features.encode(chunk)
                if chunk or each.recipe.terms == features.VERSION:
                    yield each


def _reaches(snapshot: Snapshot | None, head: Head) -> bool:
    seen = snapshot.head if snapshot else None
    return bool(seen and seen.epoch == head.epoch and seen.revision >= head.revision)
