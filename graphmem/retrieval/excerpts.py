"""Spend a budget of tokens on the sentences that are likeliest to hold the answer.

The nth passage has 1 / n of the odds of the first. They are shared among its sentences by the
terms that each holds, and sentences are taken in the order of their odds for each token. So the
best passages come whole, as do those that match by meaning alone, while one further down gives
only the sentences or rows that match.
"""

import math
import re
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import groupby

from graphmem.analysis.languages import all_phrases
from graphmem.analysis.terms import is_unspaced, stem
from graphmem.results import Passage
from graphmem.retrieval import tables
from graphmem.retrieval.chunk_cache import CachedChunk
from graphmem.retrieval.context import overheads

SHARPNESS = 8.0  # the log-odds that a term of weight 1 gives its sentence
LEAST_GAIN = -2  # in log-odds; a sentence with none of the terms may still hold the answer
TELLING = 0.1  # the weight of a passage's terms, below which they say too little to cut it by
LINK = 0.3  # the weight, in a row, of the name that led to it
WHOLE_HOPS = 5  # among so many best passages, one that a name led to is not cut
WHOLE = 60  # tokens; nor is a shorter passage
SHORTEST = 50  # characters; a shorter sentence, such as a heading, goes with the next

Span = tuple[int, int]
Occurrences = tuple[float, list[int]]  # a word's weight, and its offsets in a text


def fitted(
    passages: Sequence[Passage],
    chunks: Mapping[str, CachedChunk],
    weights: Mapping[str, float],
    budget: int,
) -> list[Passage]:
    """Each relevant passage narrowed to what fits, or else marked as no longer relevant.

    They come best first, and `chunks` has them by id. `weights` are those of the question's words.
    """
    relevant = [passage for passage in passages if passage.relevant]
    headings = overheads(relevant)
    if sum(chunks[passage.id].tokens for passage in relevant) + sum(headings) <= budget:
        return list(passages)
    cuts: list[_Whole | _Cut] = []
    for place, (passage, heading) in enumerate(zip(relevant, headings, strict=True)):
        chunk = chunks[passage.id]
        # What a hop is for is in none of the question's terms.
        is_hop = passage.why.entity and place < WHOLE_HOPS and not tables.row_spans(passage)
        is_whole = is_hop or passage.why.corrects or chunk.tokens <= WHOLE
        found = [] if is_whole else _occurrences(passage, weights)
        if found and sum(weight for weight, _ in found) >= TELLING:
            cuts.append(_Cut(passage, chunk, heading, found))
        else:
            cuts.append(_Whole(passage, chunk.tokens + heading))
    bids = [
        (math.log(place + 1) - gain, place, part)
        for place, cut in enumerate(cuts)
        for part, gain in enumerate(cut.gains)
    ]
    room = budget
    for _, place, part in sorted(bids):
        # The best passage is shown even if it has to be clipped.
        if (cost := cuts[place].cost_of(part)) <= room or room == budget:
            cuts[place].take(part)
            room -= cost
    excerpts = {p.id: cut.excerpts() for p, cut in zip(relevant, cuts, strict=True)}
    for passage in relevant:
        passage.relevant = bool(excerpts[passage.id])
    return [excerpt for passage in passages for excerpt in excerpts.get(passage.id) or [passage]]


class _Whole:
    """A passage of one part."""

    gains = (0.0,)

    def __init__(self, passage: Passage, cost: int) -> None:
        self._passage, self._cost, self._is_taken = passage, cost, False

    def cost_of(self, part: int) -> int:
        return self._cost

    def take(self, part: int) -> None:
        self._is_taken = True

    def excerpts(self) -> list[Passage]:
        return [self._passage] * self._is_taken


class _Cut:
    """A passage in parts. Any of its rows may be taken, but only one run of its sentences."""

    def __init__(
        self, passage: Passage, chunk: CachedChunk, heading: int, found: list[Occurrences]
    ) -> None:
        self._passage, self._heading, self._taken = passage, heading, set[int]()
        self._rows = tables.row_spans(passage)
        self._spans = self._rows or _parts(passage, chunk.sentences)
        starts, tokens = [start for start, _ in self._spans], chunk.tokens
        # The tokens before each part and before the end, as if spread evenly over the text.
        self._before = [start * tokens // len(passage.text) for start in starts] + [tokens]
        scores = [0.0] * len(starts)
        for weight, offsets in found:
            for part in {bisect_right(starts, offset, 1) - 1 for offset in offsets}:
                scores[part] += SHARPNESS * weight
        gains = _gains(scores, [end - start for start, end in self._spans])
        self.gains = gains if self._rows else [max(gain, LEAST_GAIN) for gain in gains]

    def cost_of(self, part: int) -> int:
        added = self._added(part)
        is_apart = self._taken.isdisjoint((part - 1, part + 1)) if self._rows else not self._taken
        return self._before[added.stop] - self._before[added.start] + self._heading * is_apart

    def take(self, part: int) -> None:
        self._taken.update(self._added(part))

    def excerpts(self) -> list[Passage]:
        count = len(self._spans)
        if len(self._taken) in (0, count):
            return [self._passage] * bool(self._taken)
        runs = (list(run) for kept, run in groupby(range(count), self._taken.__contains__) if kept)
        return [self._excerpt(number, run[0], run[-1]) for number, run in enumerate(runs)]

    def _excerpt(self, number: int, first: int, last: int) -> Passage:
        whole, start, end = self._passage, self._spans[first][0], self._spans[last][1]
        return replace(
            whole,
            id=f"{whole.id}-{number}" if number else whole.id,
            start=whole.start + start,
            end=whole.start + end,
            text=whole.text[start:end],
            location=tables.location_of(whole, range(first, last + 1), len(self._spans)),
        )

    def _added(self, part: int) -> range:
        """With the sentences between it and those that are taken."""
        if self._rows or not self._taken:
            return range(part, part + 1)
        if part in self._taken:
            return range(0)
        first, last = min(self._taken), max(self._taken)
        return range(part, first) if part < first else range(last + 1, part + 1)


def _parts(passage: Passage, sentences: list[Span]) -> list[Span]:
    """A sentence that cannot stand alone is joined to its neighbour. Code and tables stay whole."""
    text = passage.text
    if "```" in text or tables.has_table(passage):
        return [(0, len(text))]
    refers_back = re.compile(all_phrases().back_reference)
    parts: list[Span] = []
    for start, end in sentences:
        if parts and (parts[-1][1] - parts[-1][0] < SHORTEST or refers_back.match(text, start)):
            start = parts.pop()[0]
        parts.append((start, end))
    return parts


def _occurrences(passage: Passage, weights: Mapping[str, float]) -> list[Occurrences]:
    """Of each matched word that its heading lacks.

    Looking for the word's first letters is rough, and far quicker than stemming every word.
    """
    text, heading = passage.text.lower(), " ".join([passage.title, *passage.section]).lower()
    found = []
    for word in filter(weights.get, passage.why.terms):
        if not _offsets(word, heading):
            found.append((weights[word], _offsets(word, text)))
    if (name := passage.why.entity) and tables.row_spans(passage):
        found.append((LINK, [each.start() for each in re.finditer(re.escape(name), passage.text)]))
    return [(weight, offsets) for weight, offsets in found if offsets]


def _offsets(word: str, text: str) -> list[int]:
    """Of the words that start as this one does. To compile a pattern would take far longer."""
    letters, is_spaced = _opening(word)
    offsets, at = [], -1
    while (at := text.find(letters, at + 1)) >= 0:
        if not (is_spaced and at and (text[at - 1].isalnum() or text[at - 1] == "_")):
            offsets.append(at)
    return offsets


@lru_cache(1000)
def _opening(word: str) -> tuple[str, bool]:
    return word[: max(len(stem(word)) - 1, 4)], not is_unspaced(word)


def _gains(scores: list[float], lengths: list[int]) -> list[float]:
    """In log-odds, how much likelier a token of each part is than one of the whole passage."""
    top = max(scores)
    mean = sum(n * math.exp(score - top) for n, score in zip(lengths, scores, strict=True))
    return [score - top - math.log(mean / sum(lengths)) for score in scores]
