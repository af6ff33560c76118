"""All sources of a space without their text, to list, sort and search them by name."""

import threading
from datetime import datetime
from typing import Self

from msgspec import Struct

from graphmem.batching import batched
from graphmem.index.revisions import revisions_between
from graphmem.rows import Head, Kind, Source, touched
from graphmem.stores.protocol import Reader
from graphmem.text.ids import digest

MOST_REVISIONS = 5000  # to catch up on; beyond these it is quicker to begin anew
BYTES_PER_ENTRY = 500


class CatalogEntry(Struct, frozen=True, gc=False):
    id: str
    file: str  # empty if it is from none
    title: str
    kind: Kind
    timestamp: datetime | None
    learned_at: datetime | None
    characters: int

    @classmethod
    def of(cls, source: Source) -> Self:
        when = source.timestamp, source.learned_at
        return cls(source.id, source.origin, source.title, source.kind, *when, len(source.text))


def is_listed(source: Source) -> bool:
    """Conversations, records, the profile and what is forgotten have listings of their own."""
    is_text = source.kind not in ("message", "record", "profile")
    return not source.archived and (is_text or bool(source.origin))


class Catalog:
    """It is read when it is first asked for, and then follows the revision log."""

    def __init__(self) -> None:
        self._entries: dict[str, CatalogEntry] = {}
        self._epoch, self._revision = "", 0
        self._lock = threading.Lock()

    @property
    def nbytes(self) -> int:
        return BYTES_PER_ENTRY * len(self._entries)

    def at(self, head: Head, rows: Reader) -> dict[str, CatalogEntry]:
        """By the digests of their ids, and at least as new as the head. Nothing is filtered."""
        with self._lock:
            is_same_space, behind = head.epoch == self._epoch, head.revision - self._revision
            if is_same_space and behind <= 0:
                return dict(self._entries)
            is_near = is_same_space and behind <= MOST_REVISIONS
            if is_near and (log := revisions_between(rows, self._revision, head.revision)):
                self._refresh(touched(log, Source), rows)
            else:
                self._entries = {
                    digest(s.id): CatalogEntry.of(s) for s in rows.scan(Source) if is_listed(s)
                }
            self._epoch, self._revision = head.epoch, head.revision
            return dict(self._entries)

    def _refresh(self, digests: set[str], rows: Reader) -> None:
        for page in batched(digests, 200):
            sources = rows.get(Source, rows.ids(Source, page)).values()
            for key in page:
                self._entries.pop(key, None)
            self._entries |= {digest(s.id): CatalogEntry.of(s) for s in sources if is_listed(s)}
