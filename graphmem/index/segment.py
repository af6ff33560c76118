"""The arrays of a run of chunks. A segment stands alone, so that it can be a file."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphmem.index.features import HEADER, POSTING, Field
from graphmem.index.measures import from_postings
from graphmem.index.postings import HIT, Keys, Postings
from graphmem.text.ids import as_number

# A header, with the factor that gives the vector a length of 1, and the chunk's number of links.
ROW = np.dtype([*HEADER.descr, ("id", "<u8"), ("scale", "<f4"), ("links", "<i4")])
LARGEST_MERGE = 12_000_000  # postings; bounds the pause and the memory that a merge takes

IndexEntry = tuple[str, bytes, bytes]  # a chunk's id, vector and features


@dataclass(frozen=True, eq=False)
class Segment:
    """Its rows are numbered from 0."""

    rows: NDArray[np.void]
    vectors: NDArray[np.int8]
    links: NDArray[np.void]  # the postings that can be listed by chunk, row after row
    measures: NDArray[np.void]
    postings: Postings
    file: str = ""  # the name of the one that it is mapped from

    @classmethod
    def build(cls, entries: Sequence[IndexEntry]) -> "Segment":
        ids, vector_bytes, features = zip(*entries, strict=True)
        headers = np.frombuffer(b"".join(f[: HEADER.itemsize] for f in features), HEADER)
        postings = np.frombuffer(b"".join(f[HEADER.itemsize :] for f in features), POSTING)
        sizes = [(len(f) - HEADER.itemsize) // POSTING.itemsize for f in features]
        owners = np.repeat(np.arange(len(ids)), sizes)
        vectors = np.frombuffer(b"".join(vector_bytes), np.int8).reshape(len(ids), -1)
        squares = np.einsum("ij,ij->i", vectors, vectors, dtype=np.int32)
        is_link, is_measure = postings["field"] < Field.TERM, postings["field"] == Field.MEASURE

        rows = np.empty(len(ids), ROW)
        rows[list(HEADER.names or ())] = headers
        rows["id"] = [as_number(id) for id in ids]
        rows["scale"] = 1 / np.sqrt(np.maximum(squares, 1))
        rows["links"] = np.bincount(owners[is_link], minlength=len(ids))

        is_searched = (postings["field"] != Field.WORD) & ~is_measure
        return cls(
            rows,
            vectors,
            postings.compress(is_link),
            from_postings(postings.compress(is_measure), owners[is_measure]),
            _inverted(rows, postings.compress(is_searched), owners[is_searched]),
        )

    @classmethod
    def merged(cls, parts: Sequence["Segment"]) -> "Segment":
        if len(parts) == 1:
            return parts[0]
        starts = first_rows(parts)
        return cls(
            np.concatenate([part.rows for part in parts]),
            np.concatenate([part.vectors for part in parts]),
            np.concatenate([part.links for part in parts]),
            measures_of(parts, starts),
            Postings.merged([part.postings for part in parts], starts),
        )

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def arrays(self) -> list[NDArray[Any]]:
        return [self.rows, self.vectors, self.links, self.measures, *self.postings]

    def selected(self, is_kept: NDArray[np.bool_]) -> "Segment":
        """With no trace of the other rows."""
        if is_kept.all():
            return self
        new_rows = np.where(is_kept, is_kept.cumsum(dtype=np.int32) - 1, -1)
        measures = self.measures.compress(is_kept[self.measures["row"]])
        measures["row"] = new_rows[measures["row"]]
        return Segment(
            self.rows.compress(is_kept),
            self.vectors.compress(is_kept, axis=0),
            self.links.compress(is_kept.repeat(self.rows["links"])),
            measures,
            self.postings.renumbered(new_rows),
        )


def count_to_merge(earlier: Sequence[Segment], new: Segment, ratio: int) -> int:
    """How many of the last segments a new one takes in: those up to `ratio` times as large.

    That keeps their number logarithmic.
    """
    total = len(new.postings.hits)
    for count, size in enumerate(len(each.postings.hits) for each in reversed(earlier)):
        if size > ratio * total or size + total > LARGEST_MERGE:
            return count
        total += size
    return len(earlier)


def first_rows(segments: Sequence[Segment]) -> list[int]:
    return [0, *accumulate(map(len, segments))][:-1]


def measures_of(segments: Sequence[Segment], starts: Sequence[int]) -> NDArray[np.void]:
    measures = np.concatenate([each.measures for each in segments])
    measures["row"] += np.array(starts, np.int32).repeat([len(each.measures) for each in segments])
    return measures


def document_keys(conversations: Keys, sources: Keys) -> Keys:
    """Inverting a source's hash keeps it apart from a conversation of the same name."""
    return np.where(conversations, conversations, ~sources)


def place_keys(documents: Keys, positions: NDArray[Any]) -> Keys:
    """A key's lowest byte is left alone, since its field is mixed into that."""
    return documents + (positions.astype(np.uint64) << np.uint64(8))


def _inverted(rows: NDArray[np.void], postings: NDArray[np.void], owners: NDArray[Any]) -> Postings:
    """With each row's document and place, which are not among the stored postings."""
    documents = document_keys(rows["conversation"], rows["source"])
    keys = [
        postings["key"] ^ postings["field"],
        documents ^ np.uint64(Field.DOCUMENT),
        place_keys(documents, rows["position"]) ^ np.uint64(Field.PLACE),
    ]
    hits = np.zeros(len(postings) + 2 * len(rows), HIT)
    hits["row"] = np.concatenate([owners, np.arange(len(rows)), np.arange(len(rows))])
    for name in ("count", "mention", "bits"):
        hits[name][: len(postings)] = postings[name]
    return Postings.build(np.concatenate(keys), hits)
