"""Where the names in a chunk lead: to the chunks that share them, whole or in part.

An example, for "Where did the director of Salt Lantern study?". There are 2 *origins*, the chunks
that chains end in, and 3 *candidates* for the next chunk:

    origin 0     "Salt Lantern stars Bram Oakes and was directed by Ilka Varady."
    origin 1     "A film school is where a director may study."
    candidate 0  "Ilka Varady studied painting."    (titled "Ilka Varady")
    candidate 1  "Bram Oakes studied law."          (titled "Bram Oakes")
    candidate 2  "Varady was seen in Szeged."

1. `_OriginNames` numbers the origins' names in one sequence. Each origin's first place is kept for
   its subject, even if it has none:

       name      0 Salt Lantern   1 Bram Oakes   2 Ilka Varady   3 (none)
       origin    0                0              0               1
       mention   0                1              2               0

2. `_follow` looks up the names' keys in the index, and gives `_Leads`. A name has one key as an
   entity, and one for each of its words. "Salt Lantern" is in the question, so it is not followed.
   For words:

       key        salt  lantern  bram  oakes  ilka  varady
       names      0     0        1     1      2     2
       rarities   0     0        0.9   0.9    0.9   0.8
       hits       a (key, row) pair for each chunk that holds each key

3. `reach` gives the rows of those hits, from which the caller picks the candidates.

4. `signals` makes a table of names by candidates for each signal, here 4 by 3. For `shared`:

       Salt Lantern   0     0     0
       Bram Oakes     0     0.9   0
       Ilka Varady    0.9   0     0.4      candidate 2 has half of the name
       (none)         0     0     0

   "Directed" stands before Ilka Varady, so `introduced` is that table with only her line kept. The
   greatest value in each origin's lines then gives a table of origins by candidates, 2 by 3:

       origin 0       0.9   0     0.4
       origin 1       0     0     0
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from graphmem.index.features import SUBJECT_MENTION, Field, mention_bit
from graphmem.index.index import Hits, Index, Links
from graphmem.index.postings import Keys, Rows, among
from graphmem.retrieval.coverage import Candidates
from graphmem.retrieval.question import Question, rarity
from graphmem.retrieval.weights import Scores, Signals
from graphmem.text.ids import hashed

HUB = 300  # a name or a word that more sources hold leads nowhere
MOST_CHUNKS = 5000  # nor one in more chunks than this, which would take too long to read
HUB_RARITY = 0.3  # what such a word is still worth in a title
WEAKEST_LINK = 0.4  # that is given as the reason for a hop

# What an LLM calls whoever wrote a note. All notes have that in common, so it links none.
_AUTHOR = (hashed("user"), hashed("assistant"))


class _Leads(NamedTuple):
    """Keys of one kind, each taken from one name, and the chunks that hold them."""

    names: Rows  # which name each key is of
    rarities: Scores  # 0 for a key that is not followed
    hits: Hits

    def to(self, candidates: Candidates) -> "_Leads":
        return _Leads(self.names, self.rarities, candidates.select(self.hits))


class _OriginNames:
    """The names of some chunks, the origins, numbered in one sequence."""

    def __init__(self, origins: int, entities: Links) -> None:
        # Every origin has a place for a subject, so that none is without a name.
        sizes = np.ones(origins, np.intp)
        np.maximum.at(sizes, entities.which, entities.mentions.astype(np.intp) + 1)
        self.count = int(sizes.sum())
        self.subjects = sizes.cumsum() - sizes
        self.by_origin = list(map(slice, self.subjects.tolist(), sizes.cumsum().tolist()))
        self.origin = np.arange(origins).repeat(sizes)
        self.mention = np.arange(self.count) - self.subjects[self.origin]

    def of(self, links: Links) -> Rows:
        numbers: Rows = self.subjects[links.which] + links.mentions
        return numbers

    def spread(self, links: Links, values: NDArray[Any]) -> NDArray[Any]:
        """A value for each name, from a value for each link."""
        spread = np.zeros(self.count, values.dtype)
        np.maximum.at(spread, self.of(links), values)
        return spread

    def rivals(self, words: Links) -> Rows:
        """The proper names in each name's origin. An LLM's common nouns have no words."""
        has_words = np.bincount(self.of(words), minlength=self.count) > 0
        counts = np.bincount(self.origin[has_words], minlength=len(self.subjects))
        rivals: Rows = np.maximum(counts, 1)[self.origin]
        return rivals

    def tied_to(self, chosen: NDArray[np.bool_], entities: Links) -> NDArray[np.bool_]:
        """Whether one of the LLM's facts ties each name to a chosen one."""
        bits = np.zeros(len(self.subjects), np.uint16)
        for name in np.flatnonzero(chosen).tolist():
            bits[self.origin[name]] |= mention_bit(int(self.mention[name]))
        return self.spread(entities, entities.bits & bits[entities.which] > 0)


class Hops:
    """The ways on from some chunks, the origins."""

    def __init__(self, index: Index, question: Question, origins: Rows) -> None:
        self._index, self._sources = index, index["source"][origins]
        links = index.all_links(origins)
        entities, names, words = map(links.of, (Field.ENTITY, Field.NAME, Field.WORD))
        self._all = _OriginNames(len(origins), entities)
        self._keys: Keys = self._all.spread(names, names.keys)
        self._one_of_few = 1 / np.sqrt(self._all.rivals(words))
        # What the question itself names is a match, and no hop.
        asked = [key for name in question.names for key in (name.written, name.entity)]
        skipped = np.array([*asked, *_AUTHOR], np.uint64)
        self._is_asked = self._all.spread(entities, among(entities.keys, skipped))
        self._is_asked |= self._all.spread(names, among(names.keys, skipped))
        self._is_stated = self._all.tied_to(self._is_asked, entities)
        self._entities = self._follow(entities, Field.ENTITY)
        self._names = self._follow(names, Field.NAME)
        self._words = self._follow(words, Field.TERM, ~among(words.keys, question.keys))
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
        # All the chunks of a source share its subject and title, which thus link none of them.
        is_elsewhere = self._sources[:, None] != self._index["source"][candidates.rows]
        about = (
            np.maximum(as_subject, self._as_title(titles, width)) * is_elsewhere[self._all.origin]
        )
        is_introduced = (introduced[self._all.origin] == self._all.mention[:, None]).any(axis=1)
        by_name = {
            "same name": same,
            "about": about,
            "in title": self._rarest(titles._replace(rarities=self._words.rarities), width),
            "one of few": shared * self._one_of_few[:, None],
            "early": shared / np.sqrt(np.maximum(self._all.mention, 1))[:, None],
            "introduced": shared * is_introduced[:, None],
            "stated here": shared * self._is_stated[:, None],
            "stated there": self._rarest(entities, width, entities.hits.bits > 0),
        }
        counts = np.ones_like(shared)
        counts[self._all.subjects] = is_elsewhere
        stacked = np.array(list(by_name.values())) * counts
        by_origin = np.stack([stacked[:, part].max(axis=1) for part in self._all.by_origin], axis=1)
        return dict(zip(by_name, by_origin, strict=True)), self._links((shared + about) * counts)

    def _links(self, strengths: Scores) -> Keys:
        """From a table of names by candidates, each origin's strongest name, or 0."""
        best = np.array([strengths[part].argmax(axis=0) for part in self._all.by_origin])
        best += self._all.subjects[:, None]
        is_strong = strengths[best, np.arange(best.shape[1])] >= WEAKEST_LINK
        links: Keys = self._keys[best] * is_strong
        return links

    def _follow(
        self, links: Links, field: Field, wanted: NDArray[np.bool_] | bool = True
    ) -> _Leads:
        names = self._all.of(links)
        keys = links.keys * (~self._is_asked[names] & wanted)  # no chunk holds the key 0
        census = self._index.census
        hits = self._index.lookup(field, keys, min(HUB + 2 * census.longest_source, MOST_CHUNKS))
        frequencies = _count_sources(self._index, hits, len(keys))
        is_followed = (frequencies > 0) & (frequencies <= HUB)
        rarities = rarity(frequencies, census.sources) * is_followed
        return _Leads(names, rarities, hits.take(is_followed.take(hits.which)))

    # The rest give tables of names by candidates.

    def _combine(self, how: np.ufunc, leads: _Leads, values: Scores, width: int) -> Scores:
        table = np.zeros(self._all.count * width)
        how.at(table, leads.names[leads.hits.which] * width + leads.hits.rows, values)
        return table.reshape(-1, width)

    def _rarest(
        self, leads: _Leads, width: int, counted: NDArray[np.bool_] | bool = True
    ) -> Scores:
        return self._combine(np.maximum, leads, leads.rarities[leads.hits.which] * counted, width)

    def _shared_words(self, words: _Leads, width: int) -> Scores:
        """The rarity of a name's rarest word, times the share of the name that a chunk holds."""
        rarest = np.zeros(self._all.count)
        np.maximum.at(rarest, words.names, words.rarities)
        whole = np.bincount(words.names, words.rarities**2, self._all.count)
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


def _count_sources(index: Index, hits: Hits, keys: int) -> Rows:
    """How many sources hold each key: a name is no hub for filling one long document."""
    if index.census.sources == index.chunks:
        return hits.frequencies(keys)
    is_message, documents = index["conversation"].take(hits.rows), index["document"].take(hits.rows)
    cells = np.sort(hits.which * index.size + np.where(is_message, hits.rows, documents))
    repeats = cells[1:][cells[1:] == cells[:-1]]
    return hits.frequencies(keys) - np.bincount(repeats // index.size, minlength=keys)
