"""Keep a space's latest snapshot: from its files or its rows, and then by its revision log."""

import math
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

import numpy as np

from graphmem.batching import batched
from graphmem.errors import NotFound, Unavailable
from graphmem.index import features, saving
from graphmem.index.files import SnapshotFiles
from graphmem.index.hierarchy import Hierarchy
from graphmem.index.revisions import revisions_between
from graphmem.index.snapshot import Maker, Snapshot
from graphmem.rows import Chunk, Community, Head, touched
from graphmem.settings import Settings
from graphmem.stores.protocol import ChunkEntry, Reader

LOAD_BATCH = 60_000  # chunks; about as many as one segment holds
MOST_UNSAVED = 500  # chunks, communities and revisions; so many are quickly read from the store


class SnapshotLoader:
    """One thread at a time loads. Only those that need what it is loading wait for it."""

    def __init__(
        self,
        rows: Reader,
        read_head: Callable[[], Head],
        settings: Settings,
        files: SnapshotFiles,
        save_soon: Callable[["SnapshotLoader"], None],
    ) -> None:
        self.latest: Snapshot | None = None
        self.files = files
        self._rows, self._read_head, self._save_soon = rows, read_head, save_soon
        self._embedder, self._least_saved = settings.embedder, settings.snapshot_chunks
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
        with self._turn():
            return self._keep(self._catch_up(latest, head))

    def save(self) -> bool:
        """Bring the files up to date, and go on from them. False if another process is at it."""
        try:
            with self.files.locked() as is_locked:
                if not is_locked:
                    return False
                if self._is_due(snapshot := self._adopt_files()):
                    saving.write_snapshot(self.files, snapshot, self._embedder)
            self._adopt_files()
        except NotFound:
            self.files.remove()
        return True

    def _adopt_files(self) -> Snapshot:
        """The latest snapshot, grown from the latest files."""
        latest, manifest = self.latest, self.files.manifest()
        is_new = manifest and not (latest and latest.saved_as == manifest.contents.id)
        if not is_new or not (opened := self._open()):
            return self.at(self._read_head())
        opened = self._catch_up(opened, self._read_head())  # most of it, with nobody waiting
        with self._loaded:
            self._loaded.wait_for(lambda: not self._is_loading)
            self._is_loading = True
        with self._turn():
            head = self.latest.head if self.latest else opened.head
            return self._keep(opened if _reaches(opened, head) else self._catch_up(opened, head))

    @contextmanager
    def _turn(self) -> Iterator[None]:
        try:
            yield
        finally:
            with self._loaded:
                self._is_loading = False
                self._loaded.notify_all()

    def _keep(self, snapshot: Snapshot) -> Snapshot:
        self.latest = snapshot
        if self._is_due(snapshot):
            self._save_soon(self)
        return snapshot

    def _is_due(self, snapshot: Snapshot) -> bool:
        is_worth_saving = bool(snapshot.saved_as) or snapshot.index.chunks >= self._least_saved
        is_settled = not snapshot.head.clustering_until
        return is_worth_saving and is_settled and snapshot.unsaved > MOST_UNSAVED

    def _catch_up(self, snapshot: Snapshot | None, head: Head) -> Snapshot:
        """A store's reads are not isolated, so if a writer was at work meanwhile, follow it."""
        while True:
            snapshot = self._follow(snapshot, head) or self._start(head)
            if not head.revision or (head := self._read_head()) == snapshot.head:
                return snapshot

    def _start(self, head: Head) -> Snapshot:
        empty = Snapshot(head, self._rows)
        if not head.revision:
            return empty
        if opened := self._open():
            if followed := self._follow(opened, self._read_head()):
                return followed
            self._remove_files()
        return replace(self._extended(empty, None), hierarchy=self._hierarchy())

    def _open(self) -> Snapshot | None:
        if not (manifest := self.files.manifest()):
            return None
        if not saving.is_usable(manifest, self._rows, head := self._read_head(), self._embedder):
            self._remove_files()
            return None
        snapshot, lost = saving.read_snapshot(self.files, manifest, self._rows, head)
        return self._extended(snapshot, lost) if lost else snapshot

    def _remove_files(self) -> None:
        """Nothing could tell which of their chunks have been deleted."""
        with suppress(Unavailable):
            self.files.remove()

    def _follow(self, old: Snapshot | None, head: Head) -> Snapshot | None:
        """None if the log does not lead there."""
        if not old or old.head.epoch != head.epoch:
            return None
        vectors = {saving.vectors_of(each, self._embedder) for each in (old.head, head)}
        if old.index.size and len(vectors) > 1:
            return None
        if (log := revisions_between(self._rows, old.head.revision, head.revision)) is None:
            return None
        ids = touched(log, Chunk)
        new = replace(old, head=head, unsaved=old.unsaved + len(log) + len(ids))
        if saving.erase_deleted(self.files, log):
            new = replace(new, unsaved=math.inf)
        if ids:
            new = self._extended(replace(new, index=old.index.without(ids)), ids)
        if new.index.size > 2 * new.index.chunks + 1000:
            new = new.compacted()
        if old.head.clustering_until and not head.clustering_until:
            # Half way, two leaves share members.
            return replace(new, hierarchy=self._hierarchy(), unsaved=math.inf)
        if ids := touched(log, Community):
            changed = self._rows.get(Community, ids).values()
            hierarchy = old.hierarchy.replaced(ids, changed)
            return replace(new, hierarchy=hierarchy, unsaved=new.unsaved + len(ids))
        return new

    def _hierarchy(self) -> Hierarchy:
        return Hierarchy().replaced([], self._rows.scan(Community))

    def _extended(self, snapshot: Snapshot, ids: Iterable[str] | None) -> Snapshot:
        """Stale chunks are searchable all the same: by today's terms, if need be with no vector."""
        index, numbers = snapshot.index, snapshot.maker_numbers
        known = {maker: number for number, maker in enumerate(snapshot.makers)}
        embedder, length = saving.vectors_of(snapshot.head, self._embedder)
        for batch in batched(self._with_current_terms(self._rows.entries(ids)), LOAD_BATCH):
            entries, makers = [], []
            for each in batch:
                is_usable = each.embedder == embedder and len(each.vector) == length
                entries.append(
                    (each.id, each.vector if is_usable else bytes(length), each.features)
                )
                maker = Maker(each.recipe, embedder if is_usable else "")
                makers.append(known.setdefault(maker, len(known)))
            index, numbers = index.extended(entries), numbers.extended(np.array(makers, np.uint16))
        return replace(snapshot, index=index, makers=list(known), maker_numbers=numbers)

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
