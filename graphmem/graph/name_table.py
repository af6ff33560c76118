"""Find names by their words, which may be half typed or misspelt.

The search index holds hashes, which have no prefixes, so this keeps the words themselves.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from graphmem.analysis.names.keys import QUALIFIER, name_key, written_words
from graphmem.analysis.terms import is_unspaced
from graphmem.graph.rules import is_set_apart
from graphmem.index.index import keys_of
from graphmem.index.postings import Rows, ranges

LETTERS = 20  # of a word, that count
MOST_WORDS = 12  # of a search
# What it costs to match a typed word to one of a name's. A whole word of its key costs nothing.
PARTLY, TYPO, NO_MATCH = 1, 16, 255
# A word is in a name's key, or only in its spelling ("inc"), or only tells it from a namesake.
OWN, OTHER, QUALIFYING = range(3)

Costs = NDArray[np.uint8]


class Spelling(NamedTuple):
    entity: str
    text: str
    key: str  # what its source meant by it


class NameMatches(NamedTuple):
    """Parallel arrays, with one element for each spelling that has all the typed words."""

    spellings: Rows  # their places in the table
    typos: Rows
    partly: Rows  # how many of the typed words are only the start of a word
    untyped: Rows  # how many words of the name were not typed in full


class NameTable:
    """An inverted index from sorted words to spellings. It never changes."""

    def __init__(self, spellings: Iterable[Spelling]) -> None:
        self.spellings = list(spellings)
        self.entities = keys_of(each.entity for each in self.spellings)
        words: list[str] = []
        counts: list[int] = []  # three for each spelling: its words in each role
        for spelling in self.spellings:
            own, other, qualifying = _words_of(spelling)
            words += own + other + qualifying
            counts += len(own), len(other), len(qualifying)
        self._word_counts = np.array(counts[OWN::3], np.intp)
        owners, roles = np.divmod(np.arange(len(counts)).repeat(counts), 3)
        vocabulary = sorted({word[:LETTERS] for word in words})
        number = {word: at for at, word in enumerate(vocabulary)}
        numbers = np.array([number[word[:LETTERS]] for word in words], np.intp)
        order = np.argsort(numbers, kind="stable")

        self._words = np.array(vocabulary, f"U{LETTERS}")
        self._lengths = np.strings.str_len(self._words)
        # The word at i is in the spellings `_owners[_bounds[i]:_bounds[i + 1]]`.
        self._bounds = np.searchsorted(numbers[order], np.arange(len(vocabulary) + 1))
        self._owners, self._roles = owners[order], roles[order].astype(np.uint8)
        self._letters = self._words.view(np.uint32).reshape(-1, LETTERS).T.copy()

    @property
    def nbytes(self) -> int:
        """A rough figure."""
        return 350 * len(self.spellings) + 2 * self._words.nbytes

    def find(self, typed: list[str], with_typos: bool) -> NameMatches:
        """The words may come in any order."""
        size = len(self.spellings)
        typos, partly = np.zeros((2, size), np.intp)
        has_all, is_named = np.ones(size, bool), np.zeros(size, bool)
        for word in typed:
            costs = self._by_prefix(word)
            if with_typos:
                costs = np.minimum(costs, self._by_typo(word, word is typed[-1], len(typed) > 1))
            near = np.flatnonzero(costs < NO_MATCH)
            lengths = self._bounds[near + 1] - self._bounds[near]
            hits = ranges(self._bounds[near], lengths)
            owners, roles = self._owners[hits], self._roles[hits]
            best = np.full(size, NO_MATCH, np.uint8)
            np.minimum.at(best, owners, costs[near].repeat(lengths) | (roles != OWN))
            is_named[owners[roles != QUALIFYING]] = True
            # "Michael M" needs a second word that starts with M.
            needed = sum(other.startswith(word) for other in typed)
            has_all &= np.bincount(owners, minlength=size) >= needed
            typos += best // TYPO
            partly += best % TYPO
        at = np.flatnonzero(has_all & is_named)
        untyped = np.maximum(self._word_counts[at] - (len(typed) - partly[at]), 0)
        return NameMatches(at, typos[at], partly[at], untyped)

    def _by_prefix(self, word: str) -> Costs:
        costs = np.full(len(self._words), NO_MATCH, np.uint8)
        first = np.searchsorted(self._words, word)
        last = np.searchsorted(self._words, word.ljust(LETTERS, "\U0010ffff"), "right")
        costs[first:last] = PARTLY * (self._lengths[first:last] > len(word))
        return costs

    def _by_typo(self, word: str, is_last: bool, has_company: bool) -> Costs:
        """Almost every short word is one letter from another, and a code is then another code."""
        costs = np.full(len(self._words), NO_MATCH, np.uint8)
        if len(word) < 4 - has_company or not word.isalpha() or is_unspaced(word):
            return costs
        most = 1 if len(word) < 8 else 2
        most_if_unfinished = 0 if len(word) < 5 or not is_last else 1 if len(word) < 10 else 2
        for length, edits in _edit_distances(word, self._letters, most).items():
            is_whole = self._lengths == length
            fits = np.where(is_whole, edits <= most, edits <= most_if_unfinished)
            fits &= self._lengths >= length
            costs[fits] = np.minimum(costs[fits], TYPO * edits[fits] + ~is_whole[fits])
        return costs


def readings(search: str) -> list[list[str]]:
    """Its words as in a key, and as written: "John F K" may be the start of "John F. Kennedy"."""
    both = (name_key(search).split(), written_words(search))
    cut = (tuple(word[:LETTERS] for word in words[:MOST_WORDS]) for words in both)
    return [list(words) for words in dict.fromkeys(cut) if words]


def _words_of(spelling: Spelling) -> tuple[list[str], list[str], list[str]]:
    """In each role."""
    key, _, qualifier = spelling.key.partition(QUALIFIER)
    own, written = key.split(), written_words(spelling.text)
    qualifying = [] if not qualifier or is_set_apart(spelling.key) else qualifier.split()
    if own == written and key.isascii():
        return own, [], qualifying
    own = name_key(spelling.text).split()
    # Without spaces, a word can start anywhere.
    written += [word[at:] for word in own for at in range(1, len(word)) if is_unspaced(word[at])]
    return own, [word for word in dict.fromkeys(written) if word not in own], qualifying


def _edit_distances(word: str, letters: NDArray[np.uint32], most: int) -> dict[int, Costs]:
    """From `word` to the first n letters of all words at once, for each n that is within reach.

    `letters[j]` has letter j of every word. This is the usual table of edit distances, with a swap
    as one edit, but each cell is an array with one element a word. Only the cells within `most` of
    the diagonal are filled. For "ibn" and the words "ibm" and "bin", n = 3 gives [1, 1].
    """
    count = letters.shape[1]
    far = np.full(count, most + 1, np.uint8)
    before: dict[int, Costs] = {}
    above = {j: np.full(count, j, np.uint8) for j in range(most + 1)}
    for i, letter in enumerate(map(ord, word), 1):
        row = {0: np.full(count, i, np.uint8)} if i <= most else {}
        for j in range(max(i - most, 1), min(i + most, LETTERS) + 1):
            cell = np.minimum(above.get(j, far), row.get(j - 1, far)) + 1
            cell = np.minimum(cell, above[j - 1] + (letters[j - 1] != letter))
            if i > 1 and j > 1:
                is_swap = (letters[j - 2] == letter) & (letters[j - 1] == ord(word[i - 2]))
                cell = np.minimum(cell, before[j - 2] + 1 + far * ~is_swap)
            row[j] = cell
        before, above = above, row
    return above
