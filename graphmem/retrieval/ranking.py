"""Rank a space's chunks for a question."""

import math
from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from graphmem.index.index import Index
from graphmem.models.embedding import Vectors
from graphmem.retrieval.chains import Chain, search
from graphmem.retrieval.question import Question, Scores, read

POOL = 50
TEMPERATURE = 0.1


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
    index: Index,
    question: str,
    vector: Vectors,
    allowed: NDArray[np.bool_],
    count: int,
    graph: bool,
) -> Ranking:
    """The `count` best of the allowed rows; without `graph`, by BM25 and vectors alone."""
    asked = read(index, question, vector)
    scores = _match(index, asked) + 0.3 * graph * asked.subjects.totals(index.size)
    rows = np.flatnonzero(allowed)
    pool = rows[np.lexsort((index["id"][rows], -scores[rows]))[: max(count, POOL)]]
    if not len(pool):
        return Ranking([], [])
    chains = [Chain((row,), scores[row]) for row in pool.tolist()]
    if graph:
        chains = search(index, asked, pool, scores[pool], allowed)
    chains.sort(key=lambda chain: chain.score)
    mass: defaultdict[int, float] = defaultdict(float)
    for chain in chains:
        for row in chain.rows:
            mass[row] += math.exp((chain.score - chains[-1].score) / TEMPERATURE)
    best = sorted(mass, key=lambda row: (-mass[row], index["id"][row]))[:count]
    ends = {chain.rows[-1]: chain for chain in chains}
    ranked = []
    for row, held in zip(best, asked.terms.table(np.array(best), index.size), strict=True):
        terms = [asked.words[term] for term in np.flatnonzero(held)]
        link = ends[row].link
        via = ends[row].rows[-2] if link else None
        score = (mass[row] / mass[best[0]]) ** TEMPERATURE
        ranked.append(
            Ranked(row, score, bool(terms or link or scores[row] > 0.2), terms, via, link)
        )
    return Ranking(ranked, asked.names.tolist())


def match(index: Index, question: str, vector: Vectors) -> NDArray[np.float32]:
    """How well each row matches the question by BM25 and vectors."""
    return _match(index, read(index, question, vector)).astype(np.float32)


def _match(index: Index, question: Question) -> Scores:
    return question.terms.totals(index.size) + 0.7 * index.cosines(question.vector)
