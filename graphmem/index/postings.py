"""An inverted index over 64-bit keys."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

Keys = NDArray[np.uint64]
Rows = NDArray[np.intp]

HIT = np.dtype([("row", "<i4"), ("count", "u1"), ("mention", "u1"), ("bits", "<u2")])


def ranges(starts: NDArray[Any], lengths: NDArray[Any]) -> Rows:
    """Every index of every range, in order."""
    indices: Rows = (starts + lengths - lengths.cumsum()).repeat(lengths)
    indices += np.arange(len(indices))
    return indices


def among(values: NDArray[Any], others: NDArray[Any]) -> NDArray[np.bool_]:
    """As `np.isin`, which takes several times as long for a few hundred values."""
    return among_sorted(values, np.sort(others))


def among_sorted(values: NDArray[Any], others: NDArray[Any]) -> NDArray[np.bool_]:
    if not len(others):
        return np.zeros(values.shape, bool)
    is_found: NDArray[np.bool_] = others.take(others.searchsorted(values), mode="clip") == values
    return is_found


class Postings(NamedTuple):
    keys: Keys  # sorted and distinct
    bounds: NDArray[np.int32]  # the hits of keys[i] are hits[bounds[i]:bounds[i + 1]]
    hits: NDArray[np.void]

    @classmethod
    def build(
        cls, keys: Keys, hits: NDArray[np.void], sort: Literal["quicksort", "stable"] = "quicksort"
    ) -> "Postings":
        order = np.argsort(keys, kind=sort)
        keys = keys[order]
        firsts = np.flatnonzero(np.r_[True, keys[1:] != keys[:-1]])
        return cls(keys[firsts], np.r_[firsts, len(keys)].astype(np.int32), hits.take(order))

    @classmethod
    def merged(cls, parts: Sequence["Postings"], first_rows: Sequence[int]) -> "Postings":
        keys = np.concatenate([part.keys.repeat(np.diff(part.bounds)) for part in parts])
        hits = np.concatenate([part.hits for part in parts])
        hits["row"] += np.array(first_rows, np.int32).repeat([len(part.hits) for part in parts])
        return cls.build(keys, hits, "stable")  # which makes use of the runs that are sorted

    def renumbered(self, new_rows: NDArray[np.int32]) -> "Postings":
        """Without the rows whose new number is -1, or the keys that only they held."""
        rows = new_rows.take(self.hits["row"])
        is_kept = rows >= 0
        hits = self.hits.compress(is_kept)
        hits["row"] = rows.compress(is_kept)
        bounds = self.bounds - np.flatnonzero(~is_kept).searchsorted(self.bounds).astype(np.int32)
        is_held = np.diff(bounds) > 0
        return Postings(self.keys[is_held], bounds[np.r_[is_held, True]], hits)

    def find(self, keys: Keys) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
        """Where the hits of each key start, and how many they are."""
        at = self.keys.searchsorted(keys)
        starts = self.bounds.take(at)
        return starts, self.bounds.take(at + (self.keys.take(at, mode="clip") == keys)) - starts
