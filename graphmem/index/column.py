"""Arrays that snapshots share, so that a new snapshot copies little."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray


class Column:
    """A read-only array that is extended in amortised constant time.

    A longer column goes on in the same buffer, past the end of what the shorter one shows.
    """

    def __init__(self, buffer: NDArray[Any], size: int | None = None) -> None:
        self.values = buffer[:size]
        self.values.flags.writeable = False
        self._buffer: NDArray[Any] | None = buffer

    @classmethod
    def of(cls, values: NDArray[Any]) -> "Column":
        """A copy with room to grow, which takes no memory until it is used."""
        return cls(values[:0]).extended(values)

    def extended(self, more: NDArray[Any]) -> "Column":
        size, end = len(self.values), len(self.values) + len(more)
        buffer, self._buffer = self._buffer, None  # only one successor may write there
        if buffer is None or end > len(buffer) or not size:
            buffer = np.empty((end + end // 2, *more.shape[1:]), more.dtype)
            if size:
                buffer[:size] = self.values
        buffer[size:end] = more
        return Column(buffer, end)


class Chain:
    """Several arrays that are read as if they were one."""

    def __init__(self, parts: Sequence[NDArray[Any]]) -> None:
        self.parts = parts
        self._starts = np.cumsum([0, *map(len, parts)])

    def __len__(self) -> int:
        return int(self._starts[-1])

    def take(self, indices: NDArray[Any]) -> NDArray[Any]:
        first = self.parts[0]
        if len(self.parts) == 1 or indices.max(initial=-1) < len(first):
            return first.take(indices, axis=0)
        taken = np.empty((*indices.shape, *first.shape[1:]), first.dtype)
        numbers = self._starts.searchsorted(indices, "right") - 1
        for number in np.bincount(numbers.ravel()).nonzero()[0].tolist():
            here = numbers == number
            taken[here] = self.parts[number].take(indices[here] - self._starts[number], axis=0)
        return taken
