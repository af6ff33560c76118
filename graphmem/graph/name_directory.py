"""Every spelling of every entity, read at the first name search and then kept current."""

import threading
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from graphmem.graph.name_table import NameTable, Spelling
from graphmem.index.features import Field
from graphmem.index.filters import Mask
from graphmem.index.index import keys_of
from graphmem.index.revisions import revisions_between
from graphmem.index.snapshot import Snapshot
from graphmem.rows import Chunk, Name, touched
from graphmem.text.ids import as_id

MOST_CHANGED = 5000  # entities, or revisions; past that, all names are read again


class Shelf(NamedTuple):
    table: NameTable
    is_current: Mask  # for each of its spellings


class NameDirectory:
    """A large table as it was once read, and a small one of the entities that changed since.

    It knows nothing of filters or of deletions, so what it finds must be checked.
    """

    def __init__(self) -> None:
        self._shelves: list[Shelf] = []
        self._changed: dict[str, list[Spelling]] = {}
        self._epoch, self._revision = "", 0
        self._lock = threading.Lock()

    @property
    def nbytes(self) -> int:
        return sum(shelf.table.nbytes for shelf in self._shelves)

    def at(self, snapshot: Snapshot) -> list[Shelf]:
        """Of this revision, or of a later one."""
        head = snapshot.head
        with self._lock:
            if head.epoch == self._epoch and head.revision <= self._revision:
                return self._shelves
            if head.epoch != self._epoch or not self._follow(snapshot):
                self._shelves, self._changed = [_shelf(_spellings(snapshot.rows.scan(Name)))], {}
            self._epoch, self._revision = head.epoch, head.revision
            return self._shelves

    def _follow(self, snapshot: Snapshot) -> bool:
        """An entity gains a spelling only when a chunk that has both is written."""
        index, revision = snapshot.index, snapshot.head.revision
        if revision - self._revision > MOST_CHANGED:
            return False
        if (log := revisions_between(snapshot.rows, self._revision, revision)) is None:
            return False
        links = index.links(Field.ENTITY, index.rows_of(touched(log, Chunk)))
        ids = list(map(as_id, np.unique(links.keys).tolist()))
        if len(self._changed.keys() | ids) > MOST_CHANGED:
            return False
        if ids:
            roots = [name for name in snapshot.rows.get(Name, ids).values() if not name.same_as]
            members = snapshot.rows.get(Name, [id for root in roots for id in root.members])
            self._changed |= {id: [] for id in ids}
            for spelling in _spellings([*roots, *members.values()]):
                self._changed.setdefault(spelling.entity, []).append(spelling)
            large = self._shelves[0].table
            self._shelves = [
                Shelf(large, ~np.isin(large.entities, keys_of(self._changed))),
                _shelf(each for spellings in self._changed.values() for each in spellings),
            ]
        return True


def _spellings(names: Iterable[Name]) -> Iterable[Spelling]:
    return (Spelling(n.same_as or n.id, text, n.key) for n in names for text in n.spellings)


def _shelf(spellings: Iterable[Spelling]) -> Shelf:
    table = NameTable(spellings)
    return Shelf(table, np.ones(len(table.spellings), bool))
