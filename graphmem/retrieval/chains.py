"""Beam search for chains of chunks that answer a question together."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from graphmem.index.features import Field
from graphmem.index.index import Index
from graphmem.index.postings import Rows
from graphmem.retrieval.question import Question, Scores, rarity

HUB = 200  # a name in more chunks than this leads nowhere
STEPS = ((5, 0.0), (3, 0.5))  # the chains kept, and the cost of extending them


class Chain(NamedTuple):
    rows: tuple[int, ...]
    score: float
    link: int | None = None  # the name that led to its last chunk


def search(
    index: Index, question: Question, pool: Rows, scores: Scores, allowed: NDArray[np.bool_]
) -> list[Chain]:
    chains = [Chain((row,), score) for row, score in zip(pool.tolist(), scores, strict=True)]
    found = list(chains)
    for beam, cost in STEPS:
        kept = chains[:beam]
        chains = [new for old in kept for new in _extend(index, question, old, pool, allowed, cost)]
        chains.sort(key=lambda chain: -chain.score)
        found += chains
    return found


def _extend(
    index: Index,
    question: Question,
    chain: Chain,
    pool: Rows,
    allowed: NDArray[np.bool_],
    cost: float,
) -> list[Chain]:
    names = index.links(Field.NAME, np.array(chain.rows[-1:])).keys
    shared, about = index.lookup(Field.NAME, names, HUB), index.lookup(Field.SUBJECT, names, HUB)
    strength = rarity(index, np.bincount(shared.which, minlength=len(names)))
    strength[np.isin(names, question.names)] *= 0.3
    rows = np.unique(np.concatenate([pool, shared.rows]))
    link, subject = np.zeros((2, len(rows)))
    np.maximum.at(link, rows.searchsorted(shared.rows), strength[shared.which])
    about_rare = np.isin(about.rows, rows)
    np.maximum.at(
        subject, rows.searchsorted(about.rows[about_rare]), strength[about.which[about_rare]]
    )

    rows_and_chain = np.union1d(rows, chain.rows)
    members, others = rows_and_chain.searchsorted(chain.rows), rows_and_chain.searchsorted(rows)

    def gain(table: Scores) -> Scores:
        added: Scores = np.maximum(table[others] - table[members].max(axis=0), 0).sum(axis=1)
        return added

    rest = question.vector
    for vector in index.vectors(np.array(chain.rows)):
        rest = rest - (rest @ vector) * vector
    scores = (
        gain(question.terms.table(rows_and_chain, index.size)) * (1 + link)
        + 0.3 * gain(question.subjects.table(rows_and_chain, index.size))
        + 0.6 * index.cosines(rest, rows)
        + 0.25 * (link + subject)
    ) + (chain.score - cost)
    open_ = np.flatnonzero(allowed[rows] & ~np.isin(rows, chain.rows))
    best = open_[np.lexsort((index["id"][rows[open_]], -scores[open_]))[:20]]
    order = np.lexsort((names[shared.which], strength[shared.which]))
    links = dict(zip(shared.rows[order].tolist(), names[shared.which[order]].tolist(), strict=True))
    return [
        Chain((*chain.rows, row), score, links.get(row))
        for row, score in zip(rows[best].tolist(), scores[best].tolist(), strict=True)
    ]
