"""Turn ranked rows into passages, and widen them."""

from collections.abc import Iterable
from itertools import compress

import msgspec
import numpy as np

from graphmem.index.snapshot import Snapshot
from graphmem.ingest.chunking import page_number
from graphmem.results import Neighbour, Passage, Why
from graphmem.retrieval.chunk_cache import CachedChunk, ChunkCache
from graphmem.retrieval.ranking import Ranked
from graphmem.rows import Chunk, Source
from graphmem.timelines import Claim

WITH_NEIGHBOURS = 10  # the best messages, which come with the turns before and after them

_STEPS = (-1, 1)


class PassageReader:
    """Reads each chunk once, for one query."""

    def __init__(self, snapshot: Snapshot, cache: ChunkCache) -> None:
        self._snapshot, self._cache = snapshot, cache
        self._by_row: dict[int, CachedChunk] = {}
        self.by_id: dict[str, CachedChunk] = {}

    def chunks(self, rows: Iterable[int]) -> list[CachedChunk]:
        """Without those that are found to have been deleted since the snapshot."""
        wanted = dict.fromkeys(rows)
        if missing := wanted.keys() - self._by_row.keys():
            self._by_row |= (found := self._cache.read(self._snapshot, missing))
            self.by_id |= {each.chunk.id: each for each in found.values()}
        return [self._by_row[row] for row in wanted if row in self._by_row]

    def claims(self, rows: Iterable[int]) -> list[Claim]:
        return [claim for each in self.chunks(rows) for claim in each.claims]

    def passages(self, ranked: list[Ranked]) -> list[Passage]:
        beside = self._beside([each.row for each in ranked[:WITH_NEIGHBOURS]])
        origins = [each.via for each in ranked if each.via is not None]
        self.chunks([*(each.row for each in ranked), *origins, *beside.values()])
        passages = {each.row: self._passage(each) for each in ranked if each.row in self._by_row}
        for (row, step), other in beside.items():
            if row in passages and other in self._by_row:
                chunk = self._by_row[other].chunk
                neighbour = Neighbour(chunk.source_id, chunk.speaker or chunk.role, chunk.text)
                setattr(passages[row], "before" if step < 0 else "after", neighbour)
        return list(passages.values())

    def _beside(self, rows: list[int]) -> dict[tuple[int, int], int]:
        """For each message among the rows, and a step of -1 or 1: the row of its neighbour."""
        index = self._snapshot.index
        if not (messages := list(compress(rows, index["conversation"][rows].tolist()))):
            return {}
        hits = index.beside(np.array(messages, np.intp), _STEPS)
        hits = hits.take(self._snapshot.allowed[hits.rows])
        hits = hits.take(np.argsort(index["id"][hits.rows]))
        steps = [(row, step) for row in messages for step in _STEPS]
        return {steps[at]: row for at, row in zip(hits.which, hits.rows.tolist(), strict=True)}

    def _passage(self, ranked: Ranked) -> Passage:
        chunk = self._by_row[ranked.row].chunk
        return Passage(
            chunk.source_id,
            chunk.start,
            chunk.end,
            chunk.text,
            id=chunk.id,
            space=self._snapshot.space,
            title=chunk.title,
            score=round(ranked.score, 6),
            relevant=ranked.relevant,
            why=self._why(ranked),
            kind=chunk.kind,
            section=list(chunk.section),
            location=chunk.location,
            page=page_number(chunk.location) if chunk.location else None,
            timestamp=chunk.timestamp,
            metadata=msgspec.to_builtins(chunk.metadata) if chunk.metadata else {},  # a deep copy
            conversation=chunk.conversation,
            position=chunk.position,
            speaker=chunk.speaker or chunk.role,
        )

    def _why(self, ranked: Ranked) -> Why:
        why = Why(ranked.terms)
        if ranked.corrects:
            why.corrects = self._snapshot.index.ids_of(ranked.corrects)
        if ranked.via is not None and (via := self._by_row.get(ranked.via)):
            why.from_passage = via.chunk.id
            for each in (self._by_row[ranked.row], via):  # the spelling that led there wins
                if ranked.link in each.name_keys:
                    why.entity = each.chunk.mentions[each.name_keys.index(ranked.link)].name
        return why


def widen(snapshot: Snapshot, passages: list[Passage], to: str) -> None:
    """Stretch each passage over its section or document. The context drops the repeats."""
    sources = snapshot.rows.get(Source, {passage.source_id for passage in passages})
    chunks = sorted(snapshot.rows.members(Chunk, sources), key=lambda chunk: chunk.ordinal)
    for passage in passages:
        own = [chunk for chunk in chunks if chunk.source_id == passage.source_id]
        inside = [to == "document" or chunk.section == passage.section for chunk in own]
        first = last = next((n for n, chunk in enumerate(own) if chunk.id == passage.id), -1)
        if first < 0:
            continue
        while first and inside[first - 1]:
            first -= 1
        while last + 1 < len(own) and inside[last + 1]:
            last += 1
        passage.start, passage.end = own[first].start, own[last].end
        passage.text = sources[passage.source_id].text[passage.start : passage.end]
        opening, closing = own[first].location, own[last].location
        ends = (opening.partition(" to ")[0], closing.rpartition(" to ")[2])
        passage.location = " to ".join(dict.fromkeys(filter(None, ends)))
        passage.page = page_number(passage.location)
        if to == "document":
            passage.section = []
