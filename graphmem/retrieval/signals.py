"""Score the best rough matches in full: each by itself, in its document and amid its neighbours."""

import numpy as np

from graphmem.analysis.terms import words
from graphmem.index.postings import Rows, among
from graphmem.retrieval.coverage import Candidates, Coverage
from graphmem.retrieval.matching import Match
from graphmem.retrieval.weights import Scores, Signals

USUAL_LENGTH = 30  # of a message, in terms
LONGEST_TURN = 100  # chunks; a longer message is nobody's neighbour

_LABEL_TERMS = 3.0  # of a message's length may be its speaker and a greeting
_STEPS = (-2, -1, 1)
_PREVIOUS, _NEXT = 1, 2  # places in `_STEPS`


def neighbours(match: Match, rows: Rows) -> Rows:
    """For each row, the two chunks or turns before it and the one after it.

    The chunk that matches best stands for a turn of several, and the row itself for a neighbour
    that is missing or not allowed.
    """
    hits = match.index.beside(rows, _STEPS, LONGEST_TURN)
    hits = hits.take(match.allowed[hits.rows])
    hits = hits.take(np.lexsort((match.index["id"][hits.rows], match.rough[hits.rows])))
    found = rows.repeat(len(_STEPS))
    found[hits.which] = hits.rows
    return found.reshape(len(rows), len(_STEPS))


def signals_of(match: Match, rows: Rows) -> Signals:
    """One value for each row. `weights.py` says what each signal means."""
    question, around = match.question, neighbours(match, rows)
    candidates = Candidates(match.index, rows, around.ravel())
    coverage, lines = Coverage(match.index, question, candidates), candidates.lines(rows)
    held = coverage.held[lines]  # rows by terms
    meaning = match.meaning.by_row[rows].astype(float)
    share = held @ question.shares
    signals = {name: table[lines].sum(axis=1) for name, table in coverage.signals().items()}
    signals |= {
        "share": share,
        "mentions": _mentions(match, candidates)[lines],
        "meaning": meaning,
        "overlap": share * meaning,
        "meaning nearby": np.maximum(match.meaning.by_row[around].max(axis=1) - meaning, 0),
    }
    if match.timely is not None:
        signals["date"] = match.timely[rows].astype(float)
    signals |= _of_documents(match, rows, held, meaning)
    if match.index["conversation"][rows].any():
        lacked = np.maximum(coverage.held[candidates.lines(around)] - held[:, None], 0)
        signals |= _of_messages(match, rows, around, share, lacked)
    return signals


def _mentions(match: Match, candidates: Candidates) -> Scores:
    """A name of the question counts for less, the more chunks mention it."""
    hits = match.question.mentioning
    weights = 1 / np.sqrt(np.maximum(hits.frequencies(len(match.question.names)), 1))
    hits = candidates.select(hits)
    return np.bincount(hits.rows, weights[hits.which], len(candidates.rows)).astype(float)


def _of_documents(match: Match, rows: Rows, held: Scores, meaning: Scores) -> Signals:
    documents, question = match.documents, match.question
    numbers = match.index["document"][rows]
    _, groups = np.unique(numbers, return_inverse=True)
    closest = np.full(len(rows), -np.inf)
    np.maximum.at(closest, groups, meaning)
    weights = question.rarities / max(question.rarities.sum(), 1e-9) ** 0.5
    local = (held * documents.rarities_within(rows)) @ (weights * ~documents.is_naming)
    size = np.log(match.index.census.document_sizes[numbers])
    return {
        "document terms": documents.terms[numbers].astype(float),
        "opening": documents.opening[numbers].astype(float),
        "labels": documents.labels(rows).sum(axis=1),
        "identifier": documents.identifiers[numbers].astype(float),
        "document meaning": closest[groups],
        "document size": size,
        "local terms": local,
        "naming terms": held @ (question.weights * documents.is_naming),
    }


def _of_messages(match: Match, rows: Rows, around: Rows, share: Scores, lacked: Scores) -> Signals:
    """`lacked` has the terms that each neighbour adds to each row: rows by steps by terms."""
    index, question = match.index, match.question
    previous, following = around[:, _PREVIOUS], around[:, _NEXT]
    meaning, lengths = match.meaning.by_row, index["length"][rows]
    was_asked = (previous != rows) & index["asks"][previous] & ~match.is_reply[rows]
    as_short = np.minimum(len(words(question.text)) / np.maximum(lengths - _LABEL_TERMS, 1), 1)
    # Of several speakers, a question is about the one that it names first.
    is_named = among(index["speaker"][rows], question.keys[question.is_speaker][:1])
    signals = {
        "speaker": is_named | (index["by_assistant"][rows] & ~match.is_reply[rows]),
        "assistant": match.is_reply[rows],
        "answers": np.maximum(match.rough[previous] - np.median(match.rough[rows]), 0) * was_asked,
        "echo": index["is_question"][rows] * (share * as_short) ** 2,
        "dated": index["dated"][rows],
        "said before": lacked[:, :_NEXT].max(axis=1) @ question.weights,
        "said after": lacked[:, _NEXT] @ question.weights,
        "taken up": (meaning[following] - meaning[rows].mean(dtype=float)) * (following != rows),
    }
    # These only order messages. Counting from the best one keeps it level with a document.
    relative = {
        "length": np.log(np.minimum(lengths + 5.0, 2 * USUAL_LENGTH) / USUAL_LENGTH),
        "message meaning": meaning[rows],
        "message share": share,
        "conversation terms": match.documents.terms[index["document"][rows]],
    }
    is_message = index["conversation"][rows] > 0
    best = np.where(is_message, match.rough[rows], -np.inf).argmax()
    signals |= {name: values - values[best] for name, values in relative.items()}
    return {name: values * is_message.astype(float) for name, values in signals.items()}
