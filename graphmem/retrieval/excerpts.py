"""Spend a budget of tokens on the sentences that are likeliest to hold the answer.

The nth passage has 1 / n of the odds of the first. They are shared among its sentences by the
terms that each holds, and sentences are taken in the order of their odds for each token. So the
best passages come whole, as do those that match by meaning alone, while one further down gives
only the sentences or rows that match.
"""

import math
import re
from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import groupby

from graphmem.analysis.languages import all_phrases
from graphmem.analysis.sentences import sentence_spans
from graphmem.analysis.terms import is_unspaced, stem
from graphmem.results import Passage
from graphmem.retrieval import tables
from graphmem.retrieval.context import overheads
from graphmem.text.tokens import count_tokens

SHARPNESS = 8.0  # the log-odds that a term of weight 1 gives its sentence
LEAST_GAIN = -2  # in log-odds; a sentence with none of the terms may still hold the answer
TELLING = 0.1  # the weight of a passage's terms, below which they say too little to cut it by
LINK = 0.3  # the weight, in a row, of the name that led to it
WHOLE_HOPS = 5  # among so many best passages, one that a name led to is not cut
WHOLE = 60  # tokens; nor is a shorter passage
SHORTEST = 50  # characters; a shorter sentence, such as a heading, goes with the next

Span = tuple[int, int]


def fitted(passages: Sequence[Passage], weights: Mapping[str, float], budget: int) -> list[Passage]:
    """Each relevant passage narrowed to what fits, or else no longer relevant.

    They come best first. `weights` are those of the question's words.
    """
    relevant = [passage for passage in passages if passage.relevant]
    tokens, headings = [count_tokens(passage.text) for passage in relevant], overheads(relevant)
    if sum(tokens) + sum(headings) <= budget:
        return list(passages)
    cuts = []
    for place, passage in enumerate(relevant):
        # What a hop is for is in none of the question's terms.
        is_hop = passage.why.entity and place < WHOLE_HOPS and not tables.row_spans(passage)
        is_whole = is_hop or passage.why.corrects or tokens[place] <= WHOLE
        cuts.append(_Cut(passage, tokens[place], headings[place], {} if is_whole else weights))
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
    excerpts = {cut.passage.id: list(cut.excerpts()) for cut in cuts}
    return [
        excerpt
        for passage in passages
        for excerpt in excerpts.get(passage.id) or [replace(passage, relevant=False)]
    ]


class _Cut:
    """One passage in parts. Any of its rows may be taken, but only one run of its sentences."""

    def __init__(
        self, passage: Passage, tokens: int, heading: int, weights: Mapping[str, float]
    ) -> None:
        self.passage, self._heading, self._taken = passage, heading, set[int]()
        found = _occurrences(passage, weights) if weights else []
        is_cut = sum(weight for weight, _ in found) >= TELLING
        self._rows = tables.row_spans(passage) if is_cut else []
        self._spans = self._rows or (_sentences(passage) if is_cut else [(0, len(passage.text))])
        starts = [start for start, _ in self._spans]
        # The tokens before each part and before the end, as if spread evenly over the text.
        self._before = [start * tokens // len(passage.text) for start in starts] + [tokens]
        scores = [0.0] * len(starts)
        for weight, offsets in found:
            for part in {max(bisect_right(starts, offset) - 1, 0) for offset in offsets}:
                scores[part] += SHARPNESS * weight
        gains = _gains(scores, [end - start for start, end in self._spans])
        self.gains = gains if self._rows else [max(gain, LEAST_GAIN) for gain in gains]

    def cost_of(self, part: int) -> int:
        tokens = sum(self._before[new + 1] - self._before[new] for new in self._added(part))
        is_apart = self._taken.isdisjoint((part - 1, part + 1)) if self._rows else not self._taken
        return tokens + self._heading * is_apart

    def take(self, part: int) -> None:
        self._taken |= self._added(part)

    def excerpts(self) -> Iterator[Passage]:
        whole, count = self.passage, len(self._spans)
        if len(self._taken) == count:
            yield whole
            return
        runs = (list(run) for kept, run in groupby(range(count), self._taken.__contains__) if kept)
        for number, run in enumerate(runs):
            start, end = self._spans[run[0]][0], self._spans[run[-1]][1]
            yield replace(
                whole,
                id=f"{whole.id}-{number}" if number else whole.id,
                start=whole.start + start,
                end=whole.start + end,
                text=whole.text[start:end],
                location=tables.location_of(whole, range(run[0], run[-1] + 1), count),
            )

    def _added(self, part: int) -> set[int]:
        ends = {part} if self._rows else self._taken | {part}
        return set(range(min(ends), max(ends) + 1)) - self._taken


def _sentences(passage: Passage) -> list[Span]:
    """One that cannot stand alone is joined to its neighbour. Code and tables stay whole."""
    text = passage.text
    if "```" in text or tables.has_table(passage):
        return [(0, len(text))]
    refers_back = re.compile(all_phrases().back_reference)
    parts: list[Span] = []
    for start, end in sentence_spans(text):
        if parts and (parts[-1][1] - parts[-1][0] < SHORTEST or refers_back.match(text, start)):
            start = parts.pop()[0]
        parts.append((start, end))
    return parts


def _occurrences(passage: Passage, weights: Mapping[str, float]) -> list[tuple[float, list[int]]]:
    """The weight of each matched word that its heading lacks, with where the text has it.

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
