"""Sources in a list: one line for each, from the first of its chunks among some rows."""

import numpy as np

from graphmem.graph.entities import naming_sentence, quote_of
from graphmem.index.index import Index
from graphmem.index.postings import Rows
from graphmem.index.snapshot import Snapshot
from graphmem.results import SourceQuote

QUOTE_CHARACTERS = 400


def by_source(index: Index, rows: Rows) -> tuple[Rows, Rows]:
    """The first row of each source, in the order given, and how many of the rows each has."""
    _, firsts, counts = np.unique(index["source"][rows], return_index=True, return_counts=True)
    order = np.argsort(firsts)
    return rows[firsts[order]], counts[order]


def source_quotes(
    snapshot: Snapshot, rows: Rows, counts: Rows, entity: str | None = None
) -> list[SourceQuote]:
    """Each quotes a sentence that names the entity, or else the opening of its chunk."""
    chunks, found = snapshot.chunks_by_row(rows.tolist()), []
    for row, count in zip(rows.tolist(), counts.tolist(), strict=True):
        if chunk := chunks.get(row):
            sentence = naming_sentence(entity, [chunk]) if entity else None
            start = sentence.start - chunk.start if sentence else 0
            length = len(sentence.text if sentence else chunk.text)
            quote = quote_of(chunk, start, start + min(length, QUOTE_CHARACTERS))
            found.append(SourceQuote(**vars(quote), timestamp=chunk.timestamp, chunks=count))
    return found
