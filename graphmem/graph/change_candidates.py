"""Which facts of dated texts are alike enough to ask whether one replaces the other.

`graphmem.timelines` sees a change only where two texts name a subject and its attribute alike.
"The yard gets oak from Brock" and "Osprey's timber supplier is Kemco" need a reader.
"""

import heapq
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from graphmem.analysis.extraction_prompt import ALIAS
from graphmem.analysis.phrase_search import short_stems
from graphmem.graph.entities import sample
from graphmem.index.features import State
from graphmem.index.snapshot import Snapshot
from graphmem.rows import Chunk
from graphmem.text.tokens import clip, count_tokens
from graphmem.timelines import Claim, as_timelines, claims_in, endings, may_end

CHUNKS_PER_ENTITY, NEAREST_CHUNKS = 20, 6  # in which a new fact's rivals are looked for
RIVALS = 3  # of each fact
LEAST_LIKENESS = 0.12
SETTLED_SHARE = 0.5  # of their likeness, for two facts on which the rules have already decided
MOST_HOLDERS = 200  # a word that more facts have says nothing about them
LEAST_FACTS = 50  # among fewer, every word that two of them share would seem common
VALUE_TOKENS = 30


@dataclass(eq=False)
class Wording:
    """The claims that say the same, the earliest first."""

    claims: list[Claim]

    @property
    def latest(self) -> Claim:
        return self.claims[-1]

    @property
    def is_open(self) -> bool:
        """Whether it says that something holds or is planned, and gives no end."""
        return not self.latest.ends and self.latest.statement.mood != "negated"

    @cached_property
    def text(self) -> str:
        statement = self.latest.statement
        dates = {"since": statement.since, "until": statement.until}
        notes = [f"{word} {date}" for word, date in dates.items() if date]
        notes += [statement.mood] * (statement.mood in ("planned", "ended"))
        subject, object = self.latest.written_ends
        said = f"{subject} {statement.predicate} {clip(object, VALUE_TOKENS)}"
        return f"{said} ({', '.join(notes)})" if notes else said

    @cached_property
    def tokens(self) -> int:
        return count_tokens(self.text) + 4  # with its number, and its share of a heading

    @cached_property
    def features(self) -> set[str]:
        """Its entities and words. Of a value that is text, also whether it has a number."""
        claim, statement = self.latest, self.latest.statement
        subject, object = claim.written_ends
        words = short_stems(f"{subject} {statement.slot} {object}") | {*statement.terms.split()}
        kinds = {"#"} if statement.literal and any(map(str.isdigit, object)) else set()
        kinds |= {f"slot {statement.slot}"} if statement.slot else set()
        ends = {claim.subject, claim.object or claim.subject}
        return ends | kinds | {word for word in words if not word[0].isdigit()}


class Rivals(NamedTuple):
    likeness: float
    old: Wording
    new: Wording
    is_presumed: bool  # the rules have the new one replace the old


def comparable_claims(chunks: Iterable[Chunk]) -> Iterator[Claim]:
    """What the LLM found of states and their changes. An event neither ends nor is ended."""
    for claim in claims_in(chunk for chunk in chunks if chunk.timestamp and not chunk.archived):
        said = claim.statement
        is_state = said.slot or said.aspect or said.mood or said.until or claim.is_scheduled
        if said.origin is not None and is_state and said.predicate != ALIAS:
            yield claim


def rival_facts(snapshot: Snapshot, chunks: list[Chunk]) -> list[Rivals]:
    """For the facts of these chunks, the likeliest first."""
    own = {chunk.id for chunk in chunks}
    claims = list(comparable_claims(chunks + _related(snapshot, chunks)))
    wordings, history = _wordings(claims), as_timelines(claims)
    wording_of = {claim: each for each in wordings for claim in each.claims}
    enders = {each: [e.by for e in endings(each.latest, history)] for each in wordings}
    found: dict[tuple[Wording, Wording], Rivals] = {}
    likeness = _Likeness(wordings)
    for wording in (each for each in wordings if any(c.chunk.id in own for c in each.claims)):
        rivals = []
        for other, alike in likeness.to(wording).items():
            for old, new in ((other, wording), (wording, other)):
                if not old.is_open or not may_end(new.latest, old.latest):
                    continue
                if not enders[old]:
                    rivals.append(Rivals(alike, old, new, False))
                elif wording_of[enders[old][0]] is new and new.latest.replaces(old.latest):
                    rivals.append(Rivals(SETTLED_SHARE * alike, old, new, True))
        best = heapq.nlargest(RIVALS, rivals, lambda each: each.likeness)
        found |= {(each.old, each.new): each for each in best}
    return sorted(found.values(), key=lambda each: -each.likeness)


def _related(snapshot: Snapshot, chunks: list[Chunk]) -> list[Chunk]:
    """The latest that mention the same entities, and the nearest in meaning."""
    index, own = snapshot.index, snapshot.index.rows_of(chunk.id for chunk in chunks)
    is_read = snapshot.allowed & (index["state"] == State.EXTRACTED) & ~np.isnan(index["time"])
    is_read[own] = False
    if not len(others := np.flatnonzero(is_read)) or not len(own):
        return []
    entities = {id for c in comparable_claims(chunks) for id in (c.subject, c.object) if id}
    mentioning = (rows[is_read[rows]] for rows in map(snapshot.mentioning, entities))
    rows = [sample(index, each, CHUNKS_PER_ENTITY) for each in mentioning]
    cosines = index.cosines(index.vectors(own), others)
    rows += [others[np.argsort(-each)[:NEAREST_CHUNKS]] for each in cosines]
    return snapshot.chunks(np.unique(np.concatenate(rows)))


def _wordings(claims: list[Claim]) -> list[Wording]:
    same = defaultdict(list)
    for claim in sorted(claims, key=lambda each: (each.said, each.chunk.id)):
        said = claim.statement
        same[claim.subject, said.terms, said.slot, claim.value, said.mood, said.until].append(claim)
    return list(map(Wording, same.values()))


class _Likeness:
    """The cosine of two facts' features, of which the rare ones count most."""

    def __init__(self, wordings: list[Wording]) -> None:
        self._holders = defaultdict(list)
        for wording in wordings:
            for feature in wording.features:
                self._holders[feature].append(wording)
        self._weights = {
            feature: math.log(1 + max(len(wordings), LEAST_FACTS) / len(holders))
            for feature, holders in self._holders.items()
        }
        self._lengths = {
            each: math.sqrt(math.fsum(map(self._weights.__getitem__, each.features)))
            for each in wordings
        }

    def to(self, wording: Wording) -> dict[Wording, float]:
        shared = defaultdict[Wording, float](float)
        for feature in sorted(wording.features):
            holders = self._holders[feature]
            for other in holders if len(holders) <= MOST_HOLDERS else ():
                shared[other] += self._weights[feature]
        cosines = {
            other: weight / (self._lengths[wording] * self._lengths[other])
            for other, weight in shared.items()
        }
        return {other: cosine for other, cosine in cosines.items() if cosine >= LEAST_LIKENESS}
