"""A filter as a mask over the rows of an index."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from graphmem.filters import Filter, Where, condition
from graphmem.index.features import KINDS, Field, tag_key
from graphmem.index.index import Index
from graphmem.index.measures import rows_within
from graphmem.index.postings import Keys
from graphmem.text.ids import hashed

Mask = NDArray[np.bool_]

_SUMMARISING = [KINDS.index("insight"), KINDS.index("digest")]


def selected_rows(index: Index, wanted: Filter, archived: bool = False) -> Mask:
    """The part of a filter that says where to look."""
    selected: Mask = index["alive"] & (index["archived"] == archived)
    if wanted.sources is not None:
        selected &= of_sources(index, wanted.sources)
    if wanted.kinds is None:
        selected &= index["kind"] != KINDS.index("record")
    else:
        selected &= np.isin(index["kind"], [KINDS.index(kind) for kind in wanted.kinds])
    if wanted.conversation:
        selected &= index["conversation"] == hashed(wanted.conversation)
    if wanted.since:
        selected &= index["time"] >= wanted.since.timestamp()
    if wanted.until:
        selected &= index["time"] <= wanted.until.timestamp()
    if wanted.as_of:
        selected &= ~(index["time"] > wanted.as_of.timestamp())
    return selected


def withheld_rows(index: Index, wanted: Filter, scope: Where, erasing: Sequence[str]) -> Mask:
    """The part that says what must not be seen. It spreads to all that is derived from that."""
    withheld = ~(_labelled(index, wanted.metadata) & _labelled(index, scope))
    if excluded := [*wanted.exclude_sources, *erasing]:
        withheld |= of_sources(index, excluded)
        withheld |= _holding(index, Field.EVIDENCE, map(hashed, excluded))
    withheld &= index["alive"]
    is_message = index["kind"] == KINDS.index("message")
    # A digest stands in for forgotten notes, but a reply that quotes one is forgotten with it.
    if (forgotten := index["archived"] & index["alive"]).any() and is_message.any():
        withheld |= _derived_from(index, forgotten) & is_message
    spreading = withheld
    if spreading.any() and (is_message | np.isin(index["kind"], _SUMMARISING)).any():
        while (spreading := _derived_from(index, spreading) & ~withheld).any():
            withheld = withheld | spreading
    return withheld


def _derived_from(index: Index, rows: Mask) -> Mask:
    return _holding(index, Field.EVIDENCE, np.unique(index["source"][rows]))


def of_sources(index: Index, ids: Iterable[str]) -> Mask:
    return _holding(index, Field.SOURCE, map(hashed, ids))


def _labelled(index: Index, where: Where) -> Mask:
    mask = np.ones(index.size, bool)
    for field, given in where.items():
        wanted = condition(given)
        for values in wanted.choices:
            mask &= _tagged(index, field, values)
        if wanted.excluded:
            mask &= ~_tagged(index, field, wanted.excluded)
        if wanted.range:
            within = np.zeros(index.size, bool)
            within[rows_within(index.measures, field, wanted.range)] = True
            mask &= within
    return mask


def _tagged(index: Index, field: str, values: Iterable[object]) -> Mask:
    return _holding(index, Field.TAG, (tag_key(field, each) for each in values))


def _holding(index: Index, field: Field, keys: Iterable[int] | Keys) -> Mask:
    mask = np.zeros(index.size, bool)
    mask[index.lookup(field, keys if isinstance(keys, np.ndarray) else list(keys)).rows] = True
    return mask
