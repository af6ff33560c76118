"""The one way to read a space: one revision of it, as a filter lets it be seen."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from graphmem.filters import Filter, Where, matches
from graphmem.index.column import Column
from graphmem.index.features import Field
from graphmem.index.filters import Mask, of_sources, selected_rows, withheld_rows
from graphmem.index.hierarchy import Hierarchy
from graphmem.index.index import Index
from graphmem.index.postings import Rows
from graphmem.index.segment import Segment
from graphmem.rows import Chunk, Head, Recipe
from graphmem.stores.protocol import Reader
from graphmem.text.ids import as_number, hashed


class Maker(NamedTuple):
    """What made a chunk."""

    recipe: Recipe
    embedder: str  # empty if the snapshot cannot use its vector


@dataclass(frozen=True)
class Snapshot:
    """Nothing in it ever changes, so a reader needs no lock, however long it takes.

    Text is not held but read from the store on demand. What has been deleted since is left out.
    """

    head: Head
    rows: Reader
    index: Index = field(default_factory=Index)
    hierarchy: Hierarchy = field(default_factory=Hierarchy)
    makers: Sequence[Maker] = ()
    maker_numbers: Column = field(default_factory=lambda: Column(np.empty(0, np.uint16)))  # by row
    saved_as: str = ""  # the id of the manifest that it grew from
    unsaved: float = math.inf  # the changes that those files lack
    filter: Filter = field(default_factory=Filter)
    scope: Where = field(default_factory=dict)  # the filter of the caller's key
    skipped: Sequence[str] = ()  # sources that the caller may see, but has at hand already

    @property
    def space(self) -> str:
        return self.head.id

    @cached_property
    def allowed(self) -> Mask:
        """For each row of the index, whether it may be read."""
        allowed = selected_rows(self.index, self.filter) & ~self.withheld_rows
        return allowed & ~of_sources(self.index, self.skipped) if self.skipped else allowed

    @cached_property
    def withheld_rows(self) -> Mask:
        return withheld_rows(self.index, self.filter, self.scope, self.head.erasing)

    def withheld(self, source_ids: Iterable[str]) -> set[str]:
        """Those of the sources whose content must not be shown by any route."""
        ids = list(source_ids)
        hits = self.index.lookup(Field.SOURCE, [hashed(id) for id in ids])
        found = {ids[which] for which in np.unique(hits.which[self.withheld_rows[hits.rows]])}
        return found | set(ids).intersection(self.filter.exclude_sources)

    def made_by(self, test: Callable[[Maker], bool]) -> Mask:
        passes = np.array(list(map(test, self.makers)), bool)
        mask: Mask = self.index["alive"] & passes[self.maker_numbers.values]
        return mask

    @cached_property
    def is_whole(self) -> bool:
        """Whether it may read every chunk that mentions an entity, and so all names as stored."""
        hidden = self.index["alive"] & ~self.allowed
        return not hidden.any() or not self.index.has_links(np.flatnonzero(hidden))

    def compacted(self, stays: Callable[[Segment], bool] = lambda _: False) -> "Snapshot":
        """The same, with fewer dead rows."""
        index, rows = self.index.compacted(stays)
        return replace(self, index=index, maker_numbers=Column.of(self.maker_numbers.values[rows]))

    def at_any_date(self) -> "Snapshot":
        """Without `as_of`, since a later text can tell what held earlier."""
        if not self.filter.as_of:
            return self
        return replace(self, filter=self.filter.model_copy(update={"as_of": None}))

    def visible(self, rows: Rows) -> Rows:
        kept: Rows = rows[self.allowed[rows]]
        return kept

    def mentioning(self, entity: str) -> Rows:
        return self.visible(self.index.lookup(Field.ENTITY, [as_number(entity)]).rows)

    def chunks(self, rows: Rows | Sequence[int]) -> list[Chunk]:
        """In the order of the rows."""
        return list(self.chunks_by_row(np.asarray(rows, np.intp).tolist()).values())

    def chunks_by_row(self, rows: Iterable[int]) -> dict[int, Chunk]:
        wanted = list(dict.fromkeys(rows))
        stored = self.rows.get(Chunk, ids := self.index.ids_of(wanted))
        return {
            row: chunk
            for row, id in zip(wanted, ids, strict=True)
            if (chunk := stored.get(id)) and self.still_allows(chunk)
        }

    def still_allows(self, chunk: Chunk) -> bool:
        """The store may have a later version, with other labels."""
        return matches(chunk.metadata, self.filter.metadata) and matches(chunk.metadata, self.scope)
