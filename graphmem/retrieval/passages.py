"""Turn ranked rows into passages, and widen them."""

from collections.abc import Iterable

import numpy as np

from graphmem.analysis.names.keys import bare
from graphmem.index.snapshot import Snapshot
from graphmem.ingest.chunking import page_number
from graphmem.results import Neighbour, Passage, Why
from graphmem.retrieval.ranking import Ranked
from graphmem.rows import Chunk, Source
from graphmem.text.ids import hashed

WITH_NEIGHBOURS = 10  # the best messages, which come with the turns before and after them

_STEPS = (-1, 1)


class PassageReader:
    """Reads each chunk from the store once."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot, self._any_date = snapshot, snapshot.at_any_date()
        self._chunks: dict[int, Chunk] = {}

    def chunks(self, rows: Iterable[int]) -> list[Chunk]:
        """Without those that have been deleted since the snapshot."""
        wanted = list(dict.fromkeys(rows))
        if missing := [row for row in wanted if row not in self._chunks]:
            self._chunks |= self._any_date.chunks_by_row(missing)
        return [self._chunks[row] for row in wanted if row in self._chunks]

    def passages(self, ranked: list[Ranked]) -> list[Passage]:
        beside = self._beside([each.row for each in ranked[:WITH_NEIGHBOURS]])
        origins = [each.via for each in ranked if each.via is not None]
        self.chunks([*(each.row for each in ranked), *origins, *beside.values()])
        return [self._passage(each, beside) for each in ranked if each.row in self._chunks]

    def _beside(self, rows: list[int]) -> dict[tuple[int, int], int]:
        """For each message among the rows, and a step of -1 or 1: the row of its neighbour."""
        index = self._snapshot.index
        messages = [row for row in rows if index["conversation"][row]]
        hits = index.beside(np.array(messages, np.intp), _STEPS)
        hits = hits.take(self._snapshot.allowed[hits.rows])
        hits = hits.take(np.argsort(index["id"][hits.rows]))
        steps = [(row, step) for row in messages for step in _STEPS]
        return {steps[at]: row for at, row in zip(hits.which, hits.rows.tolist(), strict=True)}

    def _passage(self, ranked: Ranked, beside: dict[tuple[int, int], int]) -> Passage:
        def neighbour(step: int) -> Neighbour | None:
            if not (other := self._chunks.get(beside.get((ranked.row, step), -1))):
                return None
            return Neighbour(other.source_id, other.speaker or other.role, other.text)

        chunk = self._chunks[ranked.row]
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
            why=self._why(ranked, chunk),
            kind=chunk.kind,
            section=chunk.section,
            location=chunk.location,
            page=page_number(chunk.location),
            timestamp=chunk.timestamp,
            metadata=chunk.metadata,
            conversation=chunk.conversation,
            position=chunk.position,
            speaker=chunk.speaker or chunk.role,
            before=neighbour(-1),
            after=neighbour(1),
        )

    def _why(self, ranked: Ranked, chunk: Chunk) -> Why:
        why = Why(ranked.terms, corrects=self._snapshot.index.ids_of(ranked.corrects))
        if ranked.via is not None and (via := self._chunks.get(ranked.via)):
            mentions = via.mentions + chunk.mentions
            why.entity = next(
                (m.name for m in mentions if hashed(bare(m.key)) == ranked.link), None
            )
            why.from_passage = via.id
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
