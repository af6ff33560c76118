"""Read a question against one space: its terms, and the names that the space knows."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from graphmem.extraction.keys import name_key
from graphmem.index.features import Field
from graphmem.index.index import Hits, Index
from graphmem.index.postings import Keys, Rows
from graphmem.models.embedding import Vectors
from graphmem.text.ids import hashed
from graphmem.text.terms import STOP_WORDS, stem, terms, words

Scores = NDArray[np.float64]

K1, B = 0.9, 0.4  # of BM25
COMMON = 50_000  # a term in more chunks than this is not looked up
LONGEST_NAME = 12  # words


class Evidence(NamedTuple):
    """A sparse matrix: what each chunk holds of each part of the question."""

    rows: Rows
    parts: Rows
    values: Scores
    width: int

    def totals(self, size: int) -> Scores:
        return np.bincount(self.rows, self.values, size).astype(np.float64)

    def table(self, rows: Rows, size: int) -> Scores:
        """A line for each of these distinct rows."""
        lines = np.zeros(size, np.int32)
        lines[rows] = np.arange(1, len(rows) + 1)
        table = np.zeros((len(rows) + 1, self.width))
        table[lines[self.rows], self.parts] = self.values
        return table[1:]


class Question(NamedTuple):
    vector: Vectors
    words: list[str]  # one for each term
    terms: Evidence
    names: Keys
    subjects: Evidence


def read(index: Index, text: str, vector: Vectors) -> Question:
    spelled = {stem(word): word for word in words(text) if word not in STOP_WORDS}
    hits = index.lookup(Field.TERM, [hashed(term) for term in spelled], COMMON)
    idf = rarity(index, np.bincount(hits.which, minlength=len(spelled)))
    shares = idf / max(idf.sum(), 1e-9)
    bm25 = Evidence(hits.rows, hits.which, shares[hits.which] * _saturated(index, hits), len(idf))

    names = _names(index, text, dict(zip(spelled, idf.tolist(), strict=True)))
    keys = np.array([hashed(name) for name in names], np.uint64)
    about = index.lookup(Field.SUBJECT, keys, COMMON)
    strengths = np.array(list(names.values()))[about.which]
    subjects = Evidence(about.rows, about.which, strengths, len(keys))
    return Question(vector, list(spelled.values()), bm25, keys, subjects)


def rarity(index: Index, frequency: NDArray[np.intp]) -> Scores:
    """BM25's idf, as a share of the idf of what one chunk holds."""
    idf: Scores = np.log((index.chunks + 1) / (np.maximum(frequency, 1) + 0.5))
    return idf / np.log(max(index.chunks + 1, 2) / 1.5)


def _saturated(index: Index, hits: Hits) -> Scores:
    length = index["length"][hits.rows] * (index.chunks / max(index.total_length, 1))
    weights: Scores = hits.counts * (K1 + 1) / (hits.counts + K1 * (1 - B + B * length))
    return weights


def _names(index: Index, text: str, idf: dict[str, float]) -> dict[str, float]:
    """The longest runs of words that are names in this space, each with its rarity."""
    tokens = text.split()[:100]
    spans = [
        (start, end)
        for start in range(len(tokens))
        for end in range(min(start + LONGEST_NAME, len(tokens)), start, -1)
    ]
    keys = [name_key(" ".join(tokens[start:end]).rstrip("?.,")) for start, end in spans]
    known = index.lookup(Field.NAME, [hashed(key) for key in keys], COMMON).which
    names, reached = {}, 0
    for found in np.unique(known).tolist():
        if spans[found][1] > reached:
            reached = spans[found][1]
            names[keys[found]] = min(sum(idf.get(term, 0) for term in terms(keys[found])), 1)
    return {name: strength for name, strength in names.items() if strength}
