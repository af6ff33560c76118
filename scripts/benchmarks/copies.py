"""Make a space many times as large by copying its rows, which is far quicker than ingesting.

Each copy has its own sources, chunks, entities and communities. The words and the vectors are the
same in all, so that every term is held by that many times more chunks.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from graphmem.batching import batched
from graphmem.index.features import HEADER, POSTING, Field
from graphmem.memory import Memory
from graphmem.rows import Chunk, Community, Head, Name, Source
from graphmem.text.ids import as_id, as_number, hashed

PAGE = 5000
_IS_RENAMED = np.isin(
    np.arange(256), [Field.CHUNK, Field.ENTITY, Field.NAME, Field.SUBJECT, Field.SPELLING]
)


class Renaming:
    def __init__(self, number: int) -> None:
        self._ending, self._mask = f" copy {number}", hashed(str(number))

    def id(self, id: str) -> str:
        return id and as_id(as_number(id) ^ self._mask)

    def source(self, row: Source) -> None:
        row.id, row.origin = row.id + self._ending, ""

    def name(self, row: Name) -> None:
        row.id, row.joins, row.same_as = map(self.id, (row.id, row.joins, row.same_as))
        row.members, row.short = list(map(self.id, row.members)), ""

    def chunk(self, row: Chunk) -> None:
        row.id, row.source_id = self.id(row.id), row.source_id + self._ending
        for mention in row.mentions:
            mention.entity = self.id(mention.entity)
        features = bytearray(row.features)
        postings = np.frombuffer(features, POSTING, offset=HEADER.itemsize)
        keys, fields = postings["key"], postings["field"]
        keys[_IS_RENAMED[fields]] ^= np.uint64(self._mask)
        keys[fields == Field.SOURCE.value] = hashed(row.source_id)
        np.frombuffer(features, HEADER, 1)["source"] = hashed(row.source_id)
        row.features = bytes(features)

    def community(self, row: Community) -> None:
        row.id, row.parent = self.id(row.id), self.id(row.parent)
        row.chunk_ids = list(map(self.id, row.chunk_ids))
        row.entity_ids = list(map(self.id, row.entity_ids))
        row.drawn_from = {self.id(id): of + self._ending for id, of in row.drawn_from.items()}


def copy_space(original: Memory, larger: Memory, times: int) -> None:
    """`larger` is an empty store. Like an import, it writes no log."""
    space, store = original._engine.spaces["default"], larger._engine.store
    steps: dict[Any, Callable[..., None]] = {
        Source: Renaming.source,
        Name: Renaming.name,
        Chunk: Renaming.chunk,
        Community: Renaming.community,
    }
    for number in range(times):
        renaming = Renaming(number)
        for type, rename in steps.items():
            with store.writer(space.name) as rows:
                for page in batched(space.rows.scan(type), PAGE):
                    for row in page if number else ():
                        rename(renaming, row)
                    rows.put(type, page)
    with store.writer(space.name) as rows:
        rows.put(Head, [space.head()])
