"""The chunks that recent queries read, with what each query would work out from them again."""

import threading
from collections import OrderedDict
from collections.abc import Iterable
from functools import cached_property

from graphmem.analysis.names.keys import bare
from graphmem.analysis.sentences import sentence_spans
from graphmem.analysis.terms import terms
from graphmem.index.filters import Mask
from graphmem.index.index import Index, Origin
from graphmem.index.snapshot import Snapshot
from graphmem.rows import Chunk
from graphmem.text.ids import hashed
from graphmem.text.tokens import count_tokens
from graphmem.timelines import Claim, claims_in

MOST_CHUNKS = 1000  # of one space
CHUNK_BYTES = 15_000  # an estimate, for one with an LLM's facts


class CachedChunk:
    """Queries share it, so none may change it or hand out a part that can be changed."""

    def __init__(self, chunk: Chunk) -> None:
        self.chunk = chunk
        self._terms: dict[Claim, list[str]] = {}

    @cached_property
    def tokens(self) -> int:
        return count_tokens(self.chunk.text)

    @cached_property
    def sentences(self) -> list[tuple[int, int]]:
        return sentence_spans(self.chunk.text)

    @cached_property
    def claims(self) -> list[Claim]:
        return list(claims_in([self.chunk]))

    @cached_property
    def name_keys(self) -> list[int]:
        """The index's NAME key for each of its mentions."""
        return [hashed(bare(mention.key)) for mention in self.chunk.mentions]

    def terms_of(self, claim: Claim) -> list[str]:
        if claim not in self._terms:
            (subject, object), said = claim.written_ends, claim.statement
            self._terms[claim] = terms(f"{subject} {said.predicate} {object} {said.slot}")
        return self._terms[claim]


class ChunkCache:
    """It goes by row. A chunk that changes gets a new row, so none is ever out of date."""

    def __init__(self) -> None:
        self._origin: Origin | None = None
        self._alive: Mask | None = None  # of the index that was read last
        self._by_row: OrderedDict[int, CachedChunk] = OrderedDict()
        self._lock = threading.Lock()

    @property
    def nbytes(self) -> int:
        return CHUNK_BYTES * len(self._by_row)

    def read(self, snapshot: Snapshot, rows: Iterable[int]) -> dict[int, CachedChunk]:
        """As `Snapshot.chunks_by_row`, but in no order."""
        wanted = set(rows)
        with self._lock:
            self._follow(snapshot.index)
            found = {row: self._by_row[row] for row in wanted & self._by_row.keys()}
        if missing := wanted - found.keys():
            found |= {row: CachedChunk(c) for row, c in snapshot.chunks_by_row(missing).items()}
        with self._lock:
            if self._alive is snapshot.index["alive"]:
                self._keep(found)
        return {row: each for row, each in found.items() if snapshot.still_allows(each.chunk)}

    def _follow(self, index: Index) -> None:
        """Let go of what has been deleted, and of everything if the rows are numbered anew."""
        if self._origin is not index.origin:
            self._by_row.clear()
        elif self._alive is not index["alive"]:
            living = index["alive"].data
            for row in [row for row in self._by_row if row >= index.size or not living[row]]:
                del self._by_row[row]
        self._origin, self._alive = index.origin, index["alive"]

    def _keep(self, found: dict[int, CachedChunk]) -> None:
        for row, each in found.items():
            self._by_row[row] = each
            self._by_row.move_to_end(row)
        while len(self._by_row) > MOST_CHUNKS:
            self._by_row.popitem(last=False)
