"""Merge notes, or messages, that say the same. The newest stays, and the others are archived.

Vectors cannot tell "Ann owes Bo" from "Bo owes Ann", so they only propose. Notes merge when their
wording is the same but for trifles, or when their particulars are the same and the LLM agrees.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass

import msgspec
import numpy as np
from msgspec import structs
from pydantic import BaseModel

from graphmem.agents.archive import (
    RESTORED,
    STAND_IN,
    archived,
    store_archived,
    unpinned,
    untouched,
)
from graphmem.agents.asking import ask, in_batches
from graphmem.agents.notes import importance_of, is_own_message, mark_seen, moment_of, unseen
from graphmem.analysis.particulars import has_relative_date, particulars, wording
from graphmem.analysis.terms import content_terms
from graphmem.models.chat import Chat
from graphmem.models.usage import Meter
from graphmem.rows import Chunk, Source
from graphmem.spaces import Space
from graphmem.text.tokens import count_tokens

STEP = "merge"
ALIKE = 0.85  # the cosine from which the LLM is asked
COMPARED = 200  # later notes with the same particulars, for each note
NOTE_TOKENS = 80  # the LLM judges only what it can read whole
BATCH = 10
FEWEST_TERMS = 2  # of a message; each "Yes." answers another question

JUDGE = (
    "Each numbered line has two notes, A and B. List the numbers of the lines on which B says "
    "all that A says, so that A can be dropped with no loss. If in doubt, leave the line out."
)


Pair = tuple[Source, Source]  # a duplicate, and the newer note that it merges into


@dataclass
class MergedNote:
    id: str
    into: str


class SameNotes(BaseModel):
    same: list[int]


def repeats(space: Space, notes: list[Source]) -> list[Pair]:
    """Among notes that come oldest first, those whose wording is the same."""
    groups = _groups(space, notes, wording)
    return [(note, group[-1]) for group in groups for note in group[:-1]]


def repeated_messages(space: Space, messages: list[Source]) -> list[Pair]:
    """By one speaker on one day. "I fed the cat" on another day tells of another time."""
    days = defaultdict(list)
    for each in filter(is_own_message, messages):
        days[moment_of(each).date(), each.role, each.speaker].append(each)
    pairs = (pair for day in days.values() if len(day) > 1 for pair in repeats(space, day))
    return [pair for pair in pairs if len(content_terms(pair[0].text)) >= FEWEST_TERMS]


def merge_candidates(space: Space, notes: list[Source]) -> list[Pair]:
    """Pairs for the LLM to judge. One of each is new since it last judged."""
    new = {note.id for note in unseen(space, STEP, notes)}
    short = [note for note in notes if count_tokens(note.text) <= NOTE_TOKENS] if new else []
    groups = (g for g in _groups(space, short, particulars) if any(n.id in new for n in g))
    return [pair for group in groups for pair in _nearest(space, group, new)]


def merge_rewordings(
    space: Space, notes: list[Source], chat: Chat, meter: Meter
) -> list[MergedNote]:
    tokens, same = 2 * NOTE_TOKENS + 10, []
    for pairs in in_batches(chat, merge_candidates(space, notes), BATCH, tokens):
        lines = [f"A: {older.text} | B: {newer.text}" for older, newer in pairs]
        verdict = ask(chat, meter, JUDGE, lines, SameNotes, tokens, 100)
        same += [pair for number, pair in enumerate(pairs, 1) if number in verdict.same]
    merged = merge(space, same)
    if unseen(space, STEP, notes):
        mark_seen(space, STEP, notes)
    return merged


def merge(space: Space, pairs: list[Pair]) -> list[MergedNote]:
    if not pairs:
        return []
    with space.writing(indexed=True) as edit:
        notes = {note.id: note for note in untouched(edit, [n for pair in pairs for n in pair])}
        merged = []
        for older, newer in ((notes.get(a.id), notes.get(b.id)) for a, b in pairs):
            if older and newer and not older.archived and not newer.archived:
                importance = max(importance_of(older), importance_of(newer))
                notes[newer.id] = structs.replace(newer, importance=importance)
                notes[older.id] = _merged_into(older, newer)
                merged.append(MergedNote(older.id, newer.id))
        store_archived(edit, list(notes.values()))
    return merged


def _merged_into(duplicate: Source, kept: Source) -> Source:
    """It comes to rest on the kept note, so that deleting that erases both. But not if the kept
    one could go with a message that the duplicate owes nothing to."""
    if duplicate.kind == "message":
        extra = duplicate.extra | {STAND_IN: kept.id}
        return structs.replace(duplicate, archived=True, extra=extra)
    shares_fate = set(kept.evidence) <= set(duplicate.evidence)
    evidence = [*duplicate.evidence, kept.id] if shares_fate else duplicate.evidence
    return structs.replace(archived(duplicate, kept), evidence=evidence)


def _groups(
    space: Space, notes: list[Source], key: Callable[[str], tuple[str, ...]]
) -> Iterator[list[Source]]:
    """Notes that could be duplicates. "Today" is another date on another day."""
    groups: dict[Hashable, list[Source]] = defaultdict(list)
    for note in unpinned(space.rows, [note for note in notes if RESTORED not in note.extra]):
        groups[key(note.text), msgspec.json.encode(note.metadata, order="sorted")].append(note)
    for group in (group for group in groups.values() if len(group) > 1):
        if has_relative_date(group[0].text):
            days = defaultdict(list)
            for note in group:
                days[moment_of(note).date()].append(note)
            yield from days.values()
        else:
            yield group


def _nearest(space: Space, group: list[Source], new: set[str]) -> Iterator[Pair]:
    """For each note, the likest of the `COMPARED` that follow it, if that is alike enough."""
    stored = {c.source_id: c.vector for c in space.rows.members(Chunk, [n.id for n in group])}
    if len(group := [note for note in group if note.id in stored]) < 2:
        return
    vectors = np.array([np.frombuffer(stored[note.id], np.int8) for note in group], np.float32)
    vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1)
    is_new = np.array([note.id in new for note in group])
    for number, note in enumerate(group[:-1]):
        later = slice(number + 1, number + 1 + COMPARED)
        cosines = vectors[later] @ vectors[number] * (is_new[later] | is_new[number])
        if cosines.max() >= ALIKE:
            yield note, group[later][int(cosines.argmax())]
