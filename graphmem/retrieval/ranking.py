"""Rank a space's chunks for a question. `docs/retrieval-method.md` explains the method."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, compress
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from graphmem.analysis.phrases import asked_order, asks_for_list
from graphmem.index.index import Index
from graphmem.index.postings import Keys, Rows, among
from graphmem.retrieval.chains import Chains, grow, single
from graphmem.retrieval.corrections import Revised, revisions_of
from graphmem.retrieval.coverage import Candidates, Coverage, best_rows
from graphmem.retrieval.matching import Match
from graphmem.retrieval.one_at_a_time import one_at_a_time
from graphmem.retrieval.periods import in_order
from graphmem.retrieval.relevance import are_relevant
from graphmem.retrieval.signals import neighbours, signals_of
from graphmem.retrieval.weights import Scores

FIRST_PASS = 120  # chunks that are scored in full,
WITH_NEIGHBOURS = 30  # and the best of them whose neighbours are too
MOST_LISTED = 300  # more, for a question that asks for a list
JUDGED = 40  # however few are wanted, so many show whether the space has anything on the question
DIRECT_PLACES = (3, 6, 9)  # the best matches stand no lower, whatever the hops find
COMPLETE_PLACES = (2, 3, 4)  # nor do the best that hold all of the question's terms

# In log-odds:
SAME_SOURCE = 1  # what a chunk loses by not being its source's best
AS_GOOD = 2.5  # among chunks this close to the best, "the latest" goes by date
UPDATE_BEHIND = 3  # how far at most a likely update stands behind its statement
LISTED = 4  # what an item of a list gains
HALF_SCORE = 10  # is reported as a score of 0.5


class Ranked(Struct, gc=False):
    row: int
    score: float  # orders the list; between 0 and 1
    relevant: bool  # worth its tokens in a context
    words: list[str]  # of the question,
    holds: bytes  # and a 1 for each that it holds
    via: int | None  # the row of the chunk that led to it
    link: int | None  # the NAME key, in that chunk, of the name that links them
    corrects: Sequence[int]  # the rows of statements that it revises

    @property
    def terms(self) -> list[str]:
        return list(compress(self.words, self.holds))


class FullMatches(NamedTuple):
    """The chunks that hold every term that the best match holds: the items of a list."""

    words: list[str]
    rows: Rows


@dataclass
class Ranking:
    chunks: list[Ranked]  # best first
    full_matches: FullMatches


class _Standing(NamedTuple):
    """Parallel arrays, with an element for each chunk."""

    rows: Rows
    odds: Scores  # their logarithms
    vias: Rows  # the row that leads to it in its best chain, or else its own
    links: Keys

    def best(self, count: int) -> "_Standing":
        order = np.argsort(-self.odds, kind="stable")[:count]
        return _Standing(self.rows[order], self.odds[order], self.vias[order], self.links[order])


@one_at_a_time()
def rank(match: Match, count: int, hops: bool) -> Ranking:
    """The `count` best of the allowed rows, or all of them if they are fewer."""
    if not len(best := match.best(max(count, FIRST_PASS))):
        return Ranking([], FullMatches([], best))
    full = _full_matches(match, best[0])
    listed = full.rows if asks_for_list(match.question.text) else full.rows[:0]
    listed = best_rows(match.index, listed, match.rough[listed], MOST_LISTED)
    starts = first_chunks(match, np.concatenate([best, listed]))
    standing = _standing(match.index, list(grow(match, starts)) if hops else [starts])
    standing = _adjusted(match, standing.best(len(standing.rows)), starts, listed)
    standing = standing.best(judged := max(count, JUDGED))
    revisions = revisions_of(match, standing.rows)
    standing = _with_revisions(match.index, standing, revisions).best(judged)
    return Ranking(_explain(match, standing, starts, revisions)[:count], full)


def first_chunks(match: Match, best: Rows) -> Chains:
    """Chains of one chunk: the best rough matches and their neighbours, scored in full."""
    rows = Candidates(match.index, best, neighbours(match, best[:WITH_NEIGHBOURS]).ravel()).rows
    return single(rows, signals_of(match, rows))


def _full_matches(match: Match, best: int) -> FullMatches:
    question, hits = match.question, match.question.in_text
    is_held = np.zeros(len(question.keys), bool)
    is_held[hits.which[hits.rows == best]] = True
    is_held &= ~question.is_weak
    return FullMatches(list(compress(question.words, is_held)), question.holding_all(is_held))


def _standing(index: Index, found: list[Chains]) -> _Standing:
    """A chunk's odds are the sum of the odds of the chains that contain it."""
    rows = np.concatenate([chains.rows.ravel() for chains in found])
    links = np.concatenate([chains.links.ravel() for chains in found])
    odds = np.concatenate([chains.scores.repeat(chains.rows.shape[1]) for chains in found])
    candidates = Candidates(index, rows)
    lines = candidates.lines(rows)
    totals = np.full(len(candidates.rows), -np.inf)
    np.logaddexp.at(totals, lines, odds)
    by_odds = np.argsort(-odds, kind="stable")
    places = by_odds[np.unique(lines[by_odds], return_index=True)[1]]  # in each one's best chain
    return _Standing(rows[places], totals, rows[places - (links[places] > 0)], links[places])


def _adjusted(match: Match, standing: _Standing, starts: Chains, listed: Rows) -> _Standing:
    """What can be told of a chunk only beside the others, which come best first."""
    index, rows = match.index, standing.rows
    odds = standing.odds - SAME_SOURCE + LISTED * among(rows, listed)
    odds[np.unique(index["source"][rows], return_index=True)[1]] += SAME_SOURCE
    if order := asked_order(match.question.text):
        close = np.flatnonzero(odds > odds.max() - AS_GOOD)
        odds[close] += 2 * AS_GOOD * in_order(index["time"][rows[close]], order)
    direct = starts.rows[:, 0]
    complete = direct[among(direct, match.question.holding_all(~match.question.is_weak))]
    promised = [(direct, DIRECT_PLACES), (complete, COMPLETE_PLACES)]
    for row, place in chain.from_iterable(zip(*each, strict=False) for each in promised):
        rival = np.sort(odds)[::-1][:place][-1]
        if odds[at := rows == row] < rival:
            odds[at] = rival + 1e-6
    return standing._replace(odds=odds)


def _with_revisions(index: Index, standing: _Standing, revisions: list[Revised]) -> _Standing:
    """A correction goes just before its statement, so no list has the statement without it."""
    if not revisions:
        return standing
    new = np.array([*{each.by for each in revisions} - set(standing.rows.tolist())], np.intp)
    new = new[np.argsort(index["id"][new])]
    rows = np.concatenate([standing.rows, new])
    odds = np.concatenate([standing.odds, np.full(len(new), -np.inf)])
    places = {row: place for place, row in enumerate(rows.tolist())}
    for statement, by, is_certain in revisions:
        least = odds[places[statement]] + (1e-6 if is_certain else -UPDATE_BEHIND)
        odds[places[by]] = max(odds[places[by]], least)
    vias = np.concatenate([standing.vias, new])
    links = np.concatenate([standing.links, np.zeros(len(new), np.uint64)])
    return _Standing(rows, odds, vias, links)


def _explain(
    match: Match, standing: _Standing, starts: Chains, revisions: list[Revised]
) -> list[Ranked]:
    question, rows = match.question, standing.rows
    candidates = Candidates(match.index, rows)
    held = Coverage(match.index, question, candidates).held[candidates.lines(rows)] > 0
    behind, is_linked = standing.odds[0] - standing.odds, standing.links > 0
    is_relevant = are_relevant(match, rows, behind, held, is_linked)
    corrected: dict[int, list[int]] = {}
    for statement, by, is_certain in revisions:
        is_relevant[rows == by] |= is_relevant[rows == statement].any()
        if is_certain:
            corrected.setdefault(by, []).append(statement)
    # Counting from the best chunk's score by itself keeps spaces comparable.
    odds = np.logaddexp(0, starts.scores[0] - behind)
    columns = (rows, odds / (odds + HALF_SCORE), is_relevant, *standing[2:])
    return [
        Ranked(
            row,
            score,
            relevant,
            question.words,
            holds.tobytes(),
            via if link else None,
            link or None,
            corrected.get(row, ()),
        )
        for holds, row, score, relevant, via, link in zip(
            held, *(column.tolist() for column in columns), strict=True
        )
    ]
