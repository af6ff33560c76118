"""Find the later chunk that corrects or updates a statement, with no language model.

It is one whose wording revises something ("I meant", "postponed"), and that is on the statement's
subject or follows it in a conversation.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from graphmem.index.features import RevisionKind
from graphmem.index.postings import Rows
from graphmem.retrieval.coverage import best_rows
from graphmem.retrieval.matching import Match

STATEMENTS = 40  # the best chunks, for which a correction is looked for
REVISIONS = 200  # those that match the question best are compared with them
NEXT_TURNS = 2  # a correction this soon after its statement need not repeat the subject
# How alike the two must be, on the scale of `Meaning`.
CORRECTION_LIKENESS, UPDATE_LIKENESS = 0.3, 0.4


class Revised(NamedTuple):
    statement: int  # its row
    by: int
    is_certain: bool  # it is a correction, and not only a likely update


def revisions_of(match: Match, ranked: Rows) -> list[Revised]:
    """The earliest statement comes first, so that a corrected correction can be followed."""
    index = match.index
    revising = np.flatnonzero((index["revision"] > 0) & match.allowed & ~index["by_assistant"])
    if not len(revising := best_rows(index, revising, match.rough[revising], REVISIONS)):
        return []
    rows = ranked[:STATEMENTS]
    is_correction = index["revision"][revising] == RevisionKind.CORRECTION
    # The rest are tables of statements by revising chunks.
    likeness = match.meaning.of(index.cosines(index.vectors(rows), revising))
    turns, seconds = _turns_between(match, rows, revising), _gaps(index["time"], rows, revising)
    is_same_speaker = index["speaker"][rows, None] == index["speaker"][revising]
    is_same_speaker &= ~index["by_assistant"][rows, None]
    follows = is_correction & is_same_speaker & (turns > 0) & (turns <= NEXT_TURNS)
    is_later = (turns > 0) | (seconds > 0) | (is_correction & np.isnan(seconds) & (turns == 0))
    is_later &= index["source"][rows, None] != index["source"][revising]
    is_alike = likeness > np.where(is_correction, CORRECTION_LIKENESS, UPDATE_LIKENESS)
    # Of several, a correction goes before an update, and then the most alike.
    merits = np.where(is_later & (is_alike | follows), 2 + likeness + is_correction, 0)
    found = np.flatnonzero(merits.max(axis=1) > 0)
    found = found[np.lexsort((index["position"][rows[found]], index["time"][rows[found]]))]
    pairs = dict(zip(rows[found].tolist(), revising[merits[found].argmax(1)].tolist(), strict=True))
    corrections = set(revising[is_correction].tolist())
    return [
        Revised(row, other, other in corrections)
        for row, other in pairs.items()
        if pairs.get(other) != row  # of two undated corrections, neither is known to be the later
    ]


def _turns_between(match: Match, rows: Rows, others: Rows) -> NDArray[np.float64]:
    """0 unless the two are messages of one conversation."""
    conversations = match.index["conversation"]
    is_shared = (conversations[rows, None] == conversations[others]) & (conversations[others] > 0)
    return np.where(is_shared, _gaps(match.index["position"], rows, others), 0)


def _gaps(column: NDArray[np.float64], rows: Rows, others: Rows) -> NDArray[np.float64]:
    gaps: NDArray[np.float64] = column[others] - column[rows, None]
    return gaps
