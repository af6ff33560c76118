"""The numbers and dates in the chunks' metadata, for filters with a range.

A measure travels among a chunk's postings: its key is the bits of a float, and the four bytes that
other postings use for counts name its field. An index keeps measures in a flat array.
"""

from collections.abc import Iterator, Mapping
from struct import pack, unpack
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphmem.filters import Range, Scale, measures
from graphmem.text.ids import hashed

MEASURE = np.dtype([("value", "<f8"), ("name", "<u4"), ("row", "<i4")])


def posting_parts(metadata: Mapping[str, Any]) -> Iterator[tuple[int, int, int, int]]:
    """The key, count, mention and bits of each measure's posting."""
    for field, value in metadata.items():
        for scale, size in measures(value):
            yield unpack("<QBBH", pack("<dI", size, _name(field, scale)))


def from_postings(postings: NDArray[np.void], rows: NDArray[Any]) -> NDArray[np.void]:
    found = np.empty(len(postings), MEASURE)
    count, mention, bits = (postings[name].astype("<u4") for name in ("count", "mention", "bits"))
    found["value"], found["row"] = postings["key"].copy().view("<f8"), rows
    found["name"] = count | mention << 8 | bits << 16
    return found


def rows_within(all_measures: NDArray[np.void], field: str, wanted: Range) -> NDArray[np.int32]:
    """Dead rows too, and a row once for each value that it has in the range."""
    values = all_measures["value"]
    is_named = all_measures["name"] == _name(field, wanted.scale)
    rows: NDArray[np.int32] = all_measures["row"]
    return rows.compress(is_named & (wanted.low <= values) & (values <= wanted.high))


def _name(field: str, scale: Scale) -> int:
    return hashed(f"{scale} {field}") % 2**32
