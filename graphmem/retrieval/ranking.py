"""Rank a space's chunks for a question."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from graphmem.index.features import Field
from graphmem.index.index import Index
from graphmem.models.embedding import Vectors
from graphmem.text.ids import hashed
from graphmem.text.terms import terms


@dataclass
class Ranked:
    row: int
    score: float  # orders the list; between 0 and 1
    relevant: bool = True  # worth its tokens in a context
    terms: list[str] = field(default_factory=list)  # the question's words that it holds
    via: int | None = None  # the row of the chunk that led to it
    link: int | None = None  # the NAME key that it shares with that chunk


@dataclass
class Ranking:
    chunks: list[Ranked]  # best first
    names: list[int]  # the NAME keys that the question holds and the space knows


def rank(
    index: Index, question: str, vector: Vectors, allowed: NDArray[np.bool_], count: int, graph: bool
) -> Ranking:
    """The `count` best of the allowed rows; without `graph`, by BM25 and vectors alone."""
    scores = match(index, question, vector)
    rows = np.flatnonzero(allowed)
    best = rows[np.lexsort((index["id"][rows], -scores[rows]))[:count]]
    return Ranking([Ranked(int(row), float(scores[row]) / 2) for row in best], [])


def match(index: Index, question: str, vector: Vectors) -> NDArray[np.float32]:
    """How well each row matches the question by BM25 and vectors."""
    keys: Sequence[int] = [hashed(term) for term in dict.fromkeys(terms(question))]
    hits = index.lookup(Field.TERM, keys)
    frequency = np.bincount(hits.which, minlength=len(keys))
    idf = np.log(1 + (index.chunks - frequency + 0.5) / (frequency + 0.5))
    norm = 0.6 + 0.4 * index["length"][hits.rows] * index.chunks / max(index.total_length, 1)
    weights = idf[hits.which] * hits.counts * 1.9 / (hits.counts + 0.9 * norm)
    bm25 = np.bincount(hits.rows, weights, index.size) / max(idf.sum(), 1e-9)
    return (bm25 + 0.7 * index.cosines(vector)).astype(np.float32)
