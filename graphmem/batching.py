"""Take items a batch at a time, without reading ahead."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import TypeVar

T = TypeVar("T")


def batched(items: Iterable[T], size: int) -> Iterator[list[T]]:
    iterator = iter(items)
    while batch := list(islice(iterator, size)):
        yield batch


def packed(
    items: Iterable[T], weigh: Callable[[T], float], capacity: float, size: int | None = None
) -> Iterator[list[T]]:
    """Batches within a total weight and a size. An item that is too heavy goes alone."""
    batch: list[T] = []
    total = 0.0
    for item in items:
        weight = weigh(item)
        if batch and (total + weight > capacity or len(batch) == size):
            yield batch
            batch, total = [], 0
        batch.append(item)
        total += weight
    if batch:
        yield batch
