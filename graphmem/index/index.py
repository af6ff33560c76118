"""A space's chunks as arrays: one row a chunk, with its vector, its header and its postings."""

from collections.abc import Callable, Iterable, Sequence
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import simsimd
from numpy.typing import NDArray

from graphmem.index.column import Chain, Column
from graphmem.index.features import POSTING, Field
from graphmem.index.measures import MEASURE
from graphmem.index.postings import Keys, Rows, ranges
from graphmem.index.segment import (
    ROW,
    IndexEntry,
    Segment,
    count_to_merge,
    document_keys,
    first_rows,
    measures_of,
    place_keys,
)
from graphmem.models.embedding import Vectors, quantise
from graphmem.text.ids import as_id, as_number

# Each segment slows a look-up. A writer waits for a merge, but compacting is background work.
MERGE_RATIO, COMPACTING_RATIO = 4, 64

_Found = tuple[NDArray[np.int32], NDArray[np.int32]]  # where each key's hits start, and their count


class Hits(NamedTuple):
    """Parallel arrays, with one element for each chunk that holds each key."""

    which: Rows  # the index of the key among those asked for
    rows: Rows
    counts: NDArray[np.uint8]
    mentions: NDArray[np.uint8]
    bits: NDArray[np.uint16]

    @classmethod
    def joined(cls, parts: Sequence["Hits"]) -> "Hits":
        if len(parts) < 2:
            return parts[0] if parts else _NO_HITS
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, chosen: NDArray[Any]) -> "Hits":
        """By a mask or by indices."""
        at = chosen.nonzero()[0] if chosen.dtype.kind == "b" else chosen
        which, rows, counts, mentions, bits = self
        return Hits(which[at], rows[at], counts[at], mentions[at], bits[at])

    def frequencies(self, keys: int) -> Rows:
        """How many chunks hold each of so many keys."""
        return np.bincount(self.which, minlength=keys)


_NO_HITS = Hits._make(np.empty(0, type) for type in (np.intp, np.intp, "u1", "u1", "u2"))


class Links(NamedTuple):
    """Parallel arrays, with one element for each key of each chunk."""

    which: Rows  # the index of the row among those asked for
    keys: Keys
    counts: NDArray[np.uint8]
    mentions: NDArray[np.uint8]
    bits: NDArray[np.uint16]
    fields: NDArray[np.uint8]

    def of(self, field: Field) -> "Links":
        wanted = (self.fields == field.value).nonzero()[0]
        return Links(*[column[wanted] for column in self])


class Census(NamedTuple):
    """Counts of what is alive. A document is a source, or a whole conversation."""

    document_sizes: Rows  # in chunks, by the number of each document
    documents: int
    sources: int  # in which each chunk of a message counts
    longest_source: int


@dataclass
class Origin:
    """Shared by the indexes that grew from one load, which all number their rows alike."""

    placed: int = 0  # the rows before this one are known to be in communities


class Index:
    """It never changes: `extended` and `without` give a new one, which shares most of its arrays.

    Rows are only appended. A removed chunk stays as a row that is no longer `alive`. What is large
    lies in `segments`; the few values that each row has are also copied into whole columns.
    """

    def __init__(
        self, segments: Sequence[Segment] = (), alive: NDArray[np.bool_] | None = None
    ) -> None:
        rows = np.concatenate([np.empty(0, ROW), *(each.rows for each in segments)])
        _, firsts, places = np.unique(_documents(rows), return_index=True, return_inverse=True)
        values = _column_values(rows, firsts[places], 0)
        if alive is not None:
            values["alive"] = alive
        self._columns = {name: Column.of(each) for name, each in values.items()}
        self._hold(segments)
        self.origin = Origin()
        self.size = len(rows)  # dead ones included
        self.chunks = int(self["alive"].sum())
        self.total_length = int(self["length"].sum(where=self["alive"]))

    def __getitem__(self, column: str) -> NDArray[Any]:
        """One value a row: "id", "alive", "document" or any field of the header."""
        return self._columns[column].values

    @property
    def nbytes(self) -> int:
        return self._segment_bytes + self.size * ROW.itemsize

    @cached_property
    def measures(self) -> NDArray[np.void]:
        return measures_of(self.segments, self._starts) if self.size else np.empty(0, MEASURE)

    def extended(self, entries: Sequence[IndexEntry]) -> "Index":
        if not entries:
            return self
        segment = Segment.build(entries)
        values = _column_values(segment.rows, self._document_numbers(segment), len(self._links))
        new = self._successor()
        new._columns = {name: old.extended(values[name]) for name, old in self._columns.items()}
        kept = len(self.segments) - count_to_merge(self.segments, segment, MERGE_RATIO)
        new._hold([*self.segments[:kept], Segment.merged([*self.segments[kept:], segment])])
        new.size += len(segment)
        new.chunks += len(segment)
        new.total_length += int(segment.rows["length"].sum())
        return new

    def without(self, ids: Iterable[str]) -> "Index":
        if not len(rows := self.rows_of(set(ids))):
            return self
        new, alive = self._successor(), self["alive"].copy()
        alive[rows] = False
        new._columns = self._columns | {"alive": Column(alive)}
        new.chunks -= len(rows)
        new.total_length -= int(self["length"][rows].sum())
        return new

    def compacted(self, stays: Callable[[Segment], bool]) -> tuple["Index", Rows]:
        """With dead rows only in the segments that stay as they are; and its rows' old numbers."""
        segments: list[Segment] = []
        is_kept = np.ones(self.size, bool)
        places: list[slice] = []  # of each of `segments`, among the old rows

        def living(segment: Segment, place: slice) -> Segment:
            is_alive = self["alive"][place][is_kept[place]]
            is_kept[place] = self["alive"][place]
            return segment.selected(is_alive)

        for segment, start in zip(self.segments, self._starts, strict=True):
            place = slice(start, start + len(segment))
            if not stays(segment):
                if not len(segment := living(segment, place)):
                    continue
                parts = [segment]
                for _ in range(count_to_merge(segments, segment, COMPACTING_RATIO)):
                    parts.insert(0, living(segments.pop(), earlier := places.pop()))
                    place = slice(earlier.start, place.stop)
                segment = Segment.merged(parts)
            segments.append(segment)
            places.append(place)
        new, rows = Index(segments, self["alive"][is_kept]), np.flatnonzero(is_kept)
        new.origin.placed = int(rows.searchsorted(self.origin.placed))
        return new, rows

    def lookup(self, field: Field, keys: Keys | Sequence[int], most: int | None = None) -> Hits:
        """The living chunks that hold each key, in no order.

        A key that more than `most` hold is left out, and costs no more than a rare one.
        """
        dead, found = self.size - self.chunks, self._find(field, keys)
        if most is not None:
            is_rare = _total(found) <= most + dead
            found = [(starts, lengths * is_rare) for starts, lengths in found]
        hits = self._read(found)
        if dead:
            kept = self["alive"].take(hits.rows)
            if most is not None:
                kept &= np.bincount(hits.which, kept)[hits.which] <= most
            return hits.take(kept)
        return hits

    def holds(self, field: Field, keys: Keys) -> NDArray[np.bool_]:
        """Whether any living chunk holds each key, without reading a common key's hits."""
        dead = self.size - self.chunks
        held = _total(self._find(field, keys)) > np.full(len(keys), dead)
        if dead:
            held[np.flatnonzero(~held)[self.lookup(field, keys[~held]).which]] = True
        return held

    def links(self, field: Field, rows: Rows) -> Links:
        return self.all_links(rows).of(field)

    def all_links(self, rows: Rows) -> Links:
        """Of every field that can be listed."""
        counts = self["links"].take(rows)
        links = self._links.take(ranges(self["first_link"].take(rows), counts))
        columns = (links[name] for name in ("key", "count", "mention", "bits", "field"))
        return Links(np.arange(len(rows)).repeat(counts), *columns)

    def has_links(self, rows: Rows) -> bool:
        return bool(self["links"][rows].any())

    def rows_of(self, ids: Iterable[str]) -> Rows:
        """The rows of those chunks that exist, in the order given."""
        hits = self.lookup(Field.CHUNK, keys_of(ids))
        return hits.rows[np.argsort(hits.which)]

    def ids_of(self, rows: Rows | Sequence[int]) -> list[str]:
        return [as_id(number) for number in self["id"][np.asarray(rows, np.intp)].tolist()]

    def threads(self, rows: Rows) -> Keys:
        """The hash of each row's conversation or, if it has none, of its source."""
        conversations = self["conversation"][rows]
        return np.where(conversations, conversations, self["source"][rows])

    @cached_property
    def census(self) -> Census:
        alive, is_message = self["alive"], self["conversation"] > 0
        sizes = np.bincount(self["document"][alive], minlength=self.size)
        of_sources = sizes[~is_message]
        sources = np.count_nonzero(of_sources) + np.count_nonzero(alive & is_message)
        return Census(
            sizes, int(np.count_nonzero(sizes)), int(sources), int(of_sources.max(initial=0))
        )

    def beside(self, rows: Rows, steps: Sequence[int], most: int | None = None) -> Hits:
        """The chunks so many places from each row. `which` counts the steps of each row in turn.

        All the chunks of a message have one place.
        """
        keys = document_keys(self["conversation"][rows], self["source"][rows])
        positions = self["position"][rows, None] + np.array(steps)
        return self.lookup(Field.PLACE, place_keys(keys[:, None], positions).ravel(), most)

    def vectors(self, rows: Rows) -> Vectors:
        """Unit vectors."""
        vectors: Vectors = self._vectors.take(rows) * self["scale"][rows][..., None]
        return vectors

    def cosines(self, vectors: Vectors, rows: Rows | None = None) -> NDArray[np.float32]:
        """An exact scan, for one vector or a stack of them.

        Integer sums give every chunk the same score in whichever row it lies.
        """
        queries, scales = quantise(np.atleast_2d(vectors)), self["scale"]
        if not len(scales := scales if rows is None else scales[rows]):
            return np.empty((*vectors.shape[:-1], 0), np.float32)
        parts = self._vectors.parts if rows is None else [self._vectors.take(rows)]
        products = [simsimd.cdist(queries, part, "dot", out_dtype="float32") for part in parts]
        cosines: NDArray[np.float32] = np.concatenate(list(map(np.asarray, products)), axis=1)
        cosines *= scales
        cosines /= np.maximum(np.linalg.norm(queries, axis=1, keepdims=True), 1).astype(np.float32)
        return cosines.reshape(*vectors.shape[:-1], -1)

    def _successor(self) -> "Index":
        new = copy(self)
        for derived in ("census", "measures"):
            vars(new).pop(derived, None)
        return new

    def _hold(self, segments: Sequence[Segment]) -> None:
        self.segments, self._starts = segments, first_rows(segments)
        self._vectors = Chain([each.vectors for each in segments] or [np.empty((0, 1), np.int8)])
        self._links = Chain([each.links for each in segments] or [np.empty(0, POSTING)])
        self._segment_bytes = sum(array.nbytes for each in segments for array in each.arrays)

    def _find(self, field: Field, keys: Keys | Sequence[int]) -> list[_Found]:
        mixed = np.asarray(keys, np.uint64) ^ np.uint64(field.value)
        return [segment.postings.find(mixed) for segment in self.segments]

    def _read(self, found: list[_Found]) -> Hits:
        parts = []
        for segment, first, (starts, lengths) in zip(
            self.segments, self._starts, found, strict=True
        ):
            if len(which := np.arange(len(starts)).repeat(lengths)):
                hits = segment.postings.hits.take(ranges(starts, lengths))
                rows = np.add(hits["row"], first, dtype=np.intp)
                parts.append(Hits(which, rows, hits["count"], hits["mention"], hits["bits"]))
        return Hits.joined(parts)

    def _document_numbers(self, added: Segment) -> Rows:
        keys, firsts, places = np.unique(
            _documents(added.rows), return_index=True, return_inverse=True
        )
        numbers = self.size + firsts
        found = self._find(Field.DOCUMENT, keys)
        known = self._read([(starts, lengths.clip(max=1)) for starts, lengths in found])
        numbers[known.which] = self["document"][known.rows]
        return numbers[places]


def _column_values(
    rows: NDArray[np.void], documents: Rows, first_link: int
) -> dict[str, NDArray[Any]]:
    return {name: rows[name] for name in ROW.names or ()} | {
        "alive": np.ones(len(rows), bool),
        "document": documents.astype(np.int32),  # the first row of its source or conversation
        "first_link": first_link + rows["links"].cumsum() - rows["links"],
    }


def _documents(rows: NDArray[np.void]) -> Keys:
    return document_keys(rows["conversation"], rows["source"])


def _total(found: list[_Found]) -> NDArray[np.int32] | int:
    return sum(lengths for _, lengths in found)


def keys_of(ids: Iterable[str]) -> Keys:
    return np.array([as_number(id) for id in ids], np.uint64)
