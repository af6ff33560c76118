"""Keep the spaces' snapshot files up to date, in the background."""

import logging
import threading
import time
from contextlib import suppress
from pathlib import Path

from graphmem.errors import GraphmemError
from graphmem.index.files import SnapshotFiles
from graphmem.index.loading import SnapshotLoader
from graphmem.index.saving import erase_unseen_deletions
from graphmem.settings import Settings
from graphmem.stores import is_url
from graphmem.stores.protocol import Store
from graphmem.text.ids import digest

PAUSE_SECONDS = 3.0  # at least, so that a burst of writes is saved together
PAUSE_RATIO = 20  # to the processor time of the last round, so that saving takes little of it
SWEEP_SECONDS = 60
EMBEDDED_FOLDER = "graphmem.db-snapshots"  # a store's folder may hold the user's files too

log = logging.getLogger("graphmem")


class Saver:
    def __init__(self, store: Store, settings: Settings) -> None:
        self._store, self._embedder, self._root = store, settings.embedder, _root(settings)
        self._due: set[SnapshotLoader] = set()
        self._swept: dict[str, tuple[str, int]] = {}  # each space's epoch and revision at the time
        self._thread = threading.Thread(target=self._run, name="graphmem", daemon=True)
        self._lock, self._saving = threading.Lock(), threading.Lock()
        self._closed = threading.Event()

    def files_of(self, space: str) -> SnapshotFiles:
        if not self._thread.ident and self._root.exists():
            self._start()
        return SnapshotFiles(self._root / digest(space))

    def save_soon(self, loader: SnapshotLoader) -> None:
        with self._lock:
            self._due.add(loader)
        self._start()

    def close(self) -> None:
        self._closed.set()
        self._save()

    def _start(self) -> None:
        with self._lock:
            if not self._thread.ident:
                self._thread.start()

    def _run(self) -> None:
        pause, next_sweep = PAUSE_SECONDS, 0.0
        while not self._closed.is_set():
            if time.monotonic() > next_sweep:
                with self._saving, suppress(GraphmemError, OSError):
                    self._sweep()
                next_sweep = time.monotonic() + SWEEP_SECONDS
            if not self._closed.wait(pause):
                start = time.thread_time()
                self._save()
                pause = max(PAUSE_SECONDS, PAUSE_RATIO * (time.thread_time() - start))

    def _save(self) -> None:
        with self._saving:
            with self._lock:
                due, self._due = self._due, set()
            for loader in due if due and not self._store.is_read_only else ():
                try:
                    if not loader.save():
                        self.save_soon(loader)
                except (GraphmemError, OSError) as error:  # the next start is only slower
                    log.debug("A snapshot was not saved: %s", error)

    def _sweep(self) -> None:
        """Another machine may have deleted something in a space that nobody here is reading."""
        folders = list(self._root.glob("[0-9a-f]" * len(digest(""))))
        heads = {digest(head.id): head for head in self._store.heads()}
        for folder in folders:
            if self._closed.is_set():
                return
            if not (head := heads.get(folder.name)) or head.dropping:
                SnapshotFiles(folder).remove()
            elif self._swept.get(head.id) != (head.epoch, head.revision):
                rows = self._store.reader(head.id)
                erase_unseen_deletions(SnapshotFiles(folder), rows, head.id, self._embedder)
                self._swept[head.id] = head.epoch, head.revision


def _root(settings: Settings) -> Path:
    """A folder that is this store's alone."""
    if not is_url(settings.store):
        folder = Path(settings.store).expanduser().resolve()
        if not settings.snapshots:
            return folder / EMBEDDED_FOLDER
        return settings.snapshots.expanduser().resolve() / digest(str(folder))
    from platformdirs import user_cache_path

    address = settings.store.partition("://")[2].rstrip("/")
    name = digest(repr((address, settings.neo4j_database, settings.neo4j_realm)))
    parent = settings.snapshots or user_cache_path("graphmem") / "snapshots"
    return parent.expanduser().resolve() / name
