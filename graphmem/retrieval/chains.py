"""Beam search for chains of chunks that answer a question together."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from graphmem.index.postings import Keys, Rows
from graphmem.models.embedding import Vectors
from graphmem.retrieval.coverage import Candidates, Coverage, best_rows
from graphmem.retrieval.hops import Hops
from graphmem.retrieval.matching import Match
from graphmem.retrieval.weights import Scores, Signals, as_columns, weigh

BEAMS = (6, 4, 3)  # the most chains that are extended to a second, third and fourth chunk
MARGINS = (6, 3, 2.5)  # in log-odds; a chain this far behind the best is not extended
MATCHES = 40  # a next chunk is one of the best matches, or one of the most promising reached
REACHED = 120
PROMISE = 10  # what a rough link is worth beside a rough match
KEPT = 16  # new chains for each one extended


class Chains(NamedTuple):
    """Chains of one length, best first, with a line for each."""

    rows: Rows
    links: Keys  # the name that led to each row from the one before it, or 0
    scores: Scores
    # Gives a column for each of `WEIGHTS`, summed over the chain. Only their fitting needs it.
    signals: Callable[[], Scores]

    def best(self, count: int) -> "Chains":
        return Chains(
            self.rows[:count],
            self.links[:count],
            self.scores[:count],
            lambda: self.signals()[:count],
        )


def single(rows: Rows, signals: Signals) -> Chains:
    """A chain for each row alone."""
    scores = weigh(signals)
    order = np.argsort(-scores, kind="stable")
    links = np.zeros((len(rows), 1), np.uint64)
    return Chains(
        rows[order, None], links, scores[order], lambda: as_columns(signals, len(rows))[order]
    )


def grow(match: Match, starts: Chains) -> Iterator[Chains]:
    """These chains of one chunk, then ever longer ones."""
    chains, matches, top = starts, starts.rows[:MATCHES, 0], -np.inf
    for beam, margin in zip(BEAMS, MARGINS, strict=True):
        yield chains
        top = chains.scores.max(initial=top)
        if not (count := int((chains.scores[:beam] > top - margin).sum())):
            return
        chains = _extend(match, chains.best(count), matches)
    yield chains


def _extend(match: Match, chains: Chains, matches: Rows) -> Chains:
    """Signals here are tables of chains by candidates, or broadcast to that shape."""
    index = match.index
    ends = chains.rows[:, -1].tolist()
    origins = list(dict.fromkeys(ends))
    origin_of = [origins.index(end) for end in ends]
    hops = Hops(index, match.question, np.array(origins))
    candidates = Candidates(index, matches, _reached(match, hops), chains.rows.ravel())
    coverage = Coverage(index, match.question, candidates)
    introduced = coverage.introduced()[candidates.lines(np.array(origins))]
    linking, links = hops.signals(candidates, introduced)

    signals = {name: table[origin_of] for name, table in linking.items()}
    signals["hop"] = np.ones(1)
    signals["deep"] = signals["about"] * (chains.rows.shape[1] > 1)
    documents = index["document"][candidates.rows]
    signals["same document"] = (index["document"][ends][:, None] == documents) * 1.0
    signals["next meaning"] = match.meaning.by_row[candidates.rows].astype(float)
    signals["next document"] = match.documents.terms[documents].astype(float)
    signals["next size"] = np.log(index.census.document_sizes[documents])
    tables = coverage.signals() | {"labels": match.documents.labels(candidates.rows)}
    signals |= _gains(tables, candidates.lines(chains.rows))
    signals["new meaning"] = _new_meaning(match, chains.rows, candidates.rows)
    scores = chains.scores[:, None] + weigh(signals)
    parents, lines = _best_steps(scores, candidates.lines(chains.rows))

    def summed() -> Scores:
        steps = {n: np.broadcast_to(s, scores.shape)[parents, lines] for n, s in signals.items()}
        totals: Scores = chains.signals()[parents] + as_columns(steps, len(lines))
        return totals

    return Chains(
        np.column_stack([chains.rows[parents], candidates.rows[lines]]),
        np.column_stack([chains.links[parents], links[origin_of][parents, lines]]),
        scores[parents, lines],
        summed,
    )


def _reached(match: Match, hops: Hops) -> Rows:
    rows, strengths = hops.reach()
    promise, is_allowed = PROMISE * strengths + match.rough[rows], match.allowed[rows]
    return best_rows(match.index, rows[is_allowed], promise[is_allowed], REACHED)


def _new_meaning(match: Match, chains: Rows, rows: Rows) -> Scores:
    """Likeness to what is left of the question's vector beside each chain's vectors."""
    rest: Vectors = match.meaning.vector[None]
    for vectors in match.index.vectors(chains.T):
        rest = rest - (rest * vectors).sum(axis=1, keepdims=True) * vectors
    cosines = match.index.cosines(rest, rows).astype(float)
    likeness: Scores = cosines * np.linalg.norm(rest, axis=1, keepdims=True) * match.meaning.scale
    return likeness


def _gains(tables: Signals, members: Rows) -> Signals:
    """What each candidate covers beyond each chain, and the terms that it only repeats."""
    gains = {
        f"new {name}": np.maximum(table - table[members].max(axis=1)[:, None], 0).sum(axis=2)
        for name, table in tables.items()
    }
    return gains | {"repeats": tables["terms"].sum(axis=1) - gains["new terms"]}


def _best_steps(scores: Scores, members: Rows) -> tuple[Rows, Rows]:
    """The best cells of a table of chains by candidates. No chain takes a chunk twice."""
    costs = -scores
    costs[np.arange(len(costs))[:, None], members] = np.inf
    cells = costs.argsort(axis=None, kind="stable")[: KEPT * len(scores)]
    return np.divmod(cells[costs.take(cells) < np.inf], scores.shape[1])
