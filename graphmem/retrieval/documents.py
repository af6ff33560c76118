"""Which document a question is about. A document is a source, or a whole conversation."""

import numpy as np
from numpy.typing import NDArray

from graphmem.index.features import Field
from graphmem.index.index import Index
from graphmem.index.postings import Rows, among
from graphmem.retrieval.question import COMMON, WEAK_RARITY, Question
from graphmem.retrieval.weights import Scores

LONG = 4  # chunks; in a shorter document, finding the document is finding the place
SATURATION, PER_CHUNK = 0.3, 0.02  # a long document needs a term in more of its chunks


class Documents:
    """How each document holds a question's terms.

    A *cell* stands for one document and one term: with 3 terms, cell 7 is term 1 in document 2.
    """

    def __init__(self, index: Index, question: Question) -> None:
        self._index, self._width = index, len(question.keys)
        hits, sizes = question.in_text, index.census.document_sizes
        cells = index["document"][hits.rows].astype(np.intp) * self._width + hits.which
        self._cells, self._counts = np.unique(cells, return_counts=True)
        documents, terms = np.divmod(self._cells, self._width)
        # A source's first chunk has its title, id and metadata, and in a contract the parties.
        opens = (index["position"][hits.rows] == 0) & (index["conversation"][hits.rows] == 0)
        opened, opening_terms = np.divmod(np.sort(cells[opens]), self._width)

        rarities = self._rarities(question, terms)
        weights = rarities / max((rarities**2).sum(), 1e-9) ** 0.25
        held = self._counts / (self._counts + SATURATION + PER_CHUNK * sizes[documents])
        in_opening = weights * self._rarities(question, opening_terms)
        # These three are indexed by the number of a document.
        self.terms = self._sum(documents, held * (weights * rarities)[terms])
        self.opening = self._sum(opened, in_opening[opening_terms])
        self.identifiers = self._sum(documents, (question.is_identifier * rarities**2)[terms])

        labels = index.lookup(Field.LABEL, question.keys, COMMON)
        self._labels = np.sort(index["document"][labels.rows] * np.intp(self._width) + labels.which)
        self._label_weights = self._rarities(question, labels.which)

        # The terms that the best document opens with name it, and say nothing of a place in it.
        self.is_naming = np.zeros(self._width, bool)
        scores = (2 * self.opening[documents] + self.terms[documents]).round(4)
        best = documents[scores == scores.max(initial=0)]
        if len(best) and sizes[best].min() >= LONG:
            self.is_naming[opening_terms[among(opened, best)]] = True
        # Unless that leaves nothing to look for, in which case the opening is what is asked about.
        self.is_naming &= (~self.is_naming & ~question.is_weak).any()

    def rarities_within(self, rows: Rows) -> Scores:
        """For each row and term, how rare the term is in the row's document; 0 if that is short."""
        if not len(self._cells):
            return np.zeros((len(rows), self._width))
        places = self._cells.searchsorted(self._cells_of(rows))
        counts = self._counts.take(places, mode="clip")  # unused where the row lacks the term
        sizes = self._index.census.document_sizes[self._index["document"][rows, None]] + 1
        rarities: Scores = np.log(sizes / (counts + 0.5)).clip(0) / np.log(sizes / 1.5 + 1)
        rarities *= sizes > LONG
        return rarities

    def labels(self, rows: Rows) -> Scores:
        """For each row and term, its weight if the id or metadata of the row's source has it."""
        if not len(self._labels):
            return np.zeros((len(rows), self._width))
        cells = self._cells_of(rows)
        found = self._labels.take(self._labels.searchsorted(cells), mode="clip")
        return np.where(found == cells, self._label_weights, 0)

    def _cells_of(self, rows: Rows) -> Rows:
        documents = self._index["document"][rows, None].astype(np.intp)
        cells: Rows = documents * self._width + np.arange(self._width)
        return cells

    def _rarities(self, question: Question, terms: Rows) -> Scores:
        """As a term's rarity among chunks, from a list with the term once for each document."""
        size = self._index.census.documents + 2
        holders = np.maximum(np.bincount(terms, minlength=self._width), 1)
        rarities: Scores = np.log(size / (holders + 0.5)) / np.log(size / 1.5)
        return rarities * np.where(question.is_weak, WEAK_RARITY, 1)

    def _sum(self, documents: Rows, values: Scores) -> NDArray[np.float32]:
        sums = np.zeros(self._index.size, np.float32)
        np.add.at(sums, documents, values.astype(np.float32))
        return sums
