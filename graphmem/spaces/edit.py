"""One transaction on a space, and its entry in the revision log."""

import secrets
import threading
import time
from collections import OrderedDict, defaultdict
from collections.abc import Iterable, Sequence
from copy import deepcopy
from datetime import UTC, datetime

from graphmem.index import revisions
from graphmem.index.hierarchy import HierarchyDraft
from graphmem.index.snapshot import Snapshot
from graphmem.rows import LOG, Chunk, Community, Head, Record, Revision, Row, Source, log_key
from graphmem.stores.protocol import R, Reader, Window, Writer
from graphmem.text.ids import digest

RECENT_SECONDS, MOST_RECENT = 600, 100_000
PRUNED_EVERY = 50  # revisions


def now() -> datetime:
    return datetime.now(UTC)


class RecentIds:
    """The ids behind the log's latest digests, so that followers can be told what was deleted.

    They are held in memory alone, and for a few minutes.
    """

    def __init__(self) -> None:
        self._ids: OrderedDict[str, tuple[str, float]] = OrderedDict()
        self._lock = threading.Lock()

    def add(self, ids: Iterable[str]) -> None:
        expiry = time.monotonic() + RECENT_SECONDS
        with self._lock:
            for id in ids:
                self._ids[key := digest(id)] = id, expiry
                self._ids.move_to_end(key)
            self._prune()

    def find(self, digests: Iterable[str]) -> dict[str, str]:
        with self._lock:
            self._prune()
            return {key: self._ids[key][0] for key in digests if key in self._ids}

    def _prune(self) -> None:
        while self._ids and (
            len(self._ids) > MOST_RECENT or next(iter(self._ids.values()))[1] < time.monotonic()
        ):
            self._ids.popitem(last=False)


class Edit:
    """Changes to `head` are stored too."""

    snapshot: Snapshot  # of an indexed edit: the space as it was when the transaction began

    def __init__(self, rows: Writer, head: Head, chunk_limit: int, recent: RecentIds) -> None:
        self.rows: Reader = rows
        self.head = deepcopy(head)
        self.chunk_limit = chunk_limit  # the most that it should write or delete
        self._writer, self._recent = rows, recent
        self._put: dict[str, dict[str, None]] = defaultdict(dict)  # ordered sets, by `log_key`
        self._deleted: dict[str, dict[str, None]] = defaultdict(dict)

    @property
    def deleted_chunk_ids(self) -> list[str]:
        return list(self._deleted[log_key(Chunk)])

    def put(self, type: type[R], rows: Sequence[R]) -> None:
        if rows:
            self._writer.put(type, rows)
            for name in self._log_names(type, (row.id for row in rows)):
                self._put[log_key(type)][name] = None
                self._deleted[log_key(type)].pop(name, None)

    def delete(self, type: type[Row], ids: Iterable[str]) -> None:
        if ids := list(ids):
            self._writer.delete(type, ids)
            if type in (Source, Record):
                self._recent.add(ids)
            for name in self._log_names(type, ids):
                self._deleted[log_key(type)][name] = None
                self._put[log_key(type)].pop(name, None)

    def set(self, row: Row) -> None:
        self.put(type(row), [row])

    def save(self, draft: HierarchyDraft) -> None:
        self.delete(Community, draft.removed)
        self.put(Community, list(draft.changed.values()))

    def close(self, stored: Head | None) -> None:
        put, deleted = (
            {key: list(names) for key, names in side.items() if names}
            for side in (self._put, self._deleted)
        )
        if put or deleted or (stored and self.head != stored):
            self.head.revision += 1
            id, stamp = str(self.head.revision), secrets.token_hex(4)
            self._writer.put(Revision, [Revision(id=id, put=put, deleted=deleted, stamp=stamp)])
            if self.head.revision % PRUNED_EVERY == 0:
                self._prune_log()
        if self.head != stored:
            self._writer.put(Head, [self.head])

    def _prune_log(self) -> None:
        """Faster than it grows, so that a longer log of an earlier release shrinks too."""
        window = Window(last=self.head.revision - revisions.KEPT, limit=3 * PRUNED_EVERY)
        if old := self.rows.members(Revision, [LOG], window):
            self._writer.delete(Revision, [each.id for each in old])

    @staticmethod
    def _log_names(type: type[Row], ids: Iterable[str]) -> Iterable[str]:
        if type in (Source, Record):
            return map(digest, ids)
        return ids if type in (Chunk, Community) else ()
