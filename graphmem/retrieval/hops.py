"""Where the names in a chunk lead: to the chunks that share them, whole or in part."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from graphmem.index.features import SUBJECT_MENTION, Field, mention_bit
from graphmem.index.index import Hits, Index, Links
from graphmem.index.postings import Keys, Rows
from graphmem.retrieval.coverage import Candidates
from graphmem.retrieval.question import Question, rarity
from graphmem.retrieval.weights import Scores, Signals

HUB = 300  # a name or a word that more chunks hold leads nowhere
HUB_RARITY = 0.3  # what such a word is still worth in a title
WEAKEST_LINK = 0.4  # that is given as the reason for a hop


class _Leads(NamedTuple):
    """Keys of one kind, each taken from one name, and the chunks that hold them."""

    names: Rows  # which name each key is of
    rarities: Scores  # 0 for a key that is not followed
    hits: Hits

    def to(self, candidates: Candidates) -> "_Leads":
        return _Leads(self.names, self.rarities, candidates.select(self.hits))


class Hops:
    """The names of some chunks, the origins, numbered in one sequence."""

    def __init__(self, index: Index, question: Question, origins: Rows) -> None:
        self._index = index
        entities, names, words = (
            index.links(field, origins) for field in (Field.ENTITY, Field.NAME, Field.WORD)
        )
        # Every origin has a place for a subject, so that none is without a name.
        sizes = np.ones(len(origins), np.intp)
        np.maximum.at(sizes, entities.which, entities.mentions.astype(np.intp) + 1)
        self._starts = sizes.cumsum() - sizes
        self._origin = np.arange(len(origins)).repeat(sizes)
        self._mention = np.arange(len(self._origin)) - self._starts[self._origin]
        self._one_of_few = 1 / np.sqrt(sizes[self._origin])
        self._keys = np.zeros(len(self._origin), np.uint64)
        self._keys[self._numbers(names)] = names.keys

        # What the question itself names is a match, and no hop.
        asked = np.array([(name.written, name.entity) for name in question.names], np.uint64)
        self._is_new = np.ones(len(self._origin), bool)
        for links in (entities, names):
            self._is_new[self._numbers(links)[_among(links.keys, asked.ravel())]] = False
        self._is_stated = self._tied_to_question(entities)
        self._entities = self._follow(entities, Field.ENTITY)
        self._names = self._follow(names, Field.NAME)
        self._words = self._follow(words, Field.TERM, ~_among(words.keys, question.keys))
        self._titles = self._follow(words, Field.TITLE)

    def reach(self) -> tuple[Rows, NDArray[np.float32]]:
        """The rows that any name leads to, and roughly how strongly."""
        by_text, by_title = np.zeros((2, self._index.size), np.float32)
        for strengths, leads, boosts in (
            (by_text, self._entities, 1 + self._one_of_few),
            (by_text, self._words, 1 + self._one_of_few),
            (by_title, self._titles, np.ones_like(self._one_of_few)),
        ):
            values = (leads.rarities * boosts[leads.names]).astype(np.float32)
            np.maximum.at(strengths, leads.hits.rows, values.take(leads.hits.which))
        total = by_text + by_title
        rows = (total > 0).nonzero()[0]
        return rows, total[rows]

    def signals(
        self, candidates: Candidates, introduced: NDArray[np.uint8]
    ) -> tuple[Signals, Keys]:
        """Tables of origins by candidates: the signals, and the name that links each pair, or 0.

        `introduced` has, for each origin, the mentions that the question's terms introduce.
        """
        width = len(candidates.rows)
        entities, titles = self._entities.to(candidates), self._titles.to(candidates)
        names = self._names.to(candidates)
        same = np.maximum(self._rarest(entities, width), self._rarest(names, width)) ** 2
        shared = np.maximum(same, self._shared_words(self._words.to(candidates), width))
        as_subject = self._rarest(entities, width, entities.hits.mentions == SUBJECT_MENTION)
        about = np.maximum(as_subject, self._as_title(titles, width))
        is_introduced = (introduced[self._origin] == self._mention[:, None]).any(axis=1)
        by_name = {
            "same name": same,
            "about": about,
            "in title": self._rarest(titles._replace(rarities=self._words.rarities), width),
            "one of few": shared * self._one_of_few[:, None],
            "early": shared / np.sqrt(np.maximum(self._mention, 1))[:, None],
            "introduced": shared * is_introduced[:, None],
            "stated here": shared * self._is_stated[:, None],
            "stated there": self._rarest(entities, width, entities.hits.bits > 0),
        }
        parts = [slice(*bounds) for bounds in pairwise([*self._starts.tolist(), len(self._origin)])]
        stacked = np.array(list(by_name.values()))
        by_origin = np.array([stacked[:, part].max(axis=1) for part in parts])
        strength = shared + about
        best = np.array([part.start + strength[part].argmax(axis=0) for part in parts])
        is_strong = strength[best, np.arange(width)] >= WEAKEST_LINK
        return dict(zip(by_name, by_origin.swapaxes(0, 1), strict=True)), self._keys[
            best
        ] * is_strong

    def _numbers(self, links: Links) -> Rows:
        numbers: Rows = self._starts[links.which] + links.mentions
        return numbers

    def _tied_to_question(self, entities: Links) -> NDArray[np.bool_]:
        """For each name, whether one of the LLM's facts ties it to a name in the question."""
        asked = np.zeros(len(self._starts), np.uint16)
        for name in np.flatnonzero(~self._is_new).tolist():
            asked[self._origin[name]] |= mention_bit(int(self._mention[name]))
        is_tied = np.zeros(len(self._origin), bool)
        is_tied[self._numbers(entities)] = entities.bits & asked[entities.which]
        return is_tied

    def _follow(
        self, links: Links, field: Field, wanted: NDArray[np.bool_] | bool = True
    ) -> _Leads:
        names = self._numbers(links)
        keys = links.keys * (self._is_new[names] & wanted)  # no chunk holds the key 0
        hits = self._index.lookup(field, keys, HUB)
        frequencies = np.bincount(hits.which, minlength=len(keys))
        return _Leads(names, rarity(self._index, frequencies) * (frequencies > 0), hits)

    # The rest give tables of names by candidates.

    def _combine(self, how: np.ufunc, leads: _Leads, values: Scores, width: int) -> Scores:
        table = np.zeros(len(self._origin) * width)
        how.at(table, leads.names[leads.hits.which] * width + leads.hits.rows, values)
        return table.reshape(-1, width)

    def _rarest(
        self, leads: _Leads, width: int, counted: NDArray[np.bool_] | bool = True
    ) -> Scores:
        return self._combine(np.maximum, leads, leads.rarities[leads.hits.which] * counted, width)

    def _shared_words(self, words: _Leads, width: int) -> Scores:
        """The rarity of a name's rarest word, times the share of the name that a chunk holds."""
        rarest = np.zeros(len(self._origin))
        np.maximum.at(rarest, words.names, words.rarities)
        whole = np.bincount(words.names, words.rarities**2, len(self._origin))
        parts = words.rarities**2 * (rarest / np.maximum(whole, 1e-9))[words.names]
        return self._combine(np.add, words, parts[words.hits.which], width)

    def _as_title(self, titles: _Leads, width: int) -> Scores:
        """The share of a name that a title holds, times the share of that title that it is."""
        hits = titles.hits.take(titles.hits.counts > 0)
        titles = titles._replace(hits=hits)
        sizes = np.bincount(titles.names)[titles.names]
        rarities = np.maximum(self._words.rarities, HUB_RARITY)
        of_name, of_title, weight = (
            self._combine(np.add, titles, values, width)
            for values in (1 / sizes[hits.which], 1 / hits.counts, rarities[hits.which])
        )
        return of_name * of_title * np.minimum(weight, 1)


def _among(keys: Keys, others: Keys) -> NDArray[np.bool_]:
    """As `np.isin`, which is slower for so few."""
    return np.asarray((keys[:, None] == others).any(axis=1))
