"""How much a note matters: scored once, by the LLM in batches or else by a plain rule."""

import re

from msgspec import structs
from pydantic import BaseModel

from graphmem.agents.asking import ask, in_batches
from graphmem.agents.notes import NewNote, Note, amend, as_note, store
from graphmem.analysis.phrases import importance_signs
from graphmem.errors import BadReply
from graphmem.ingest.jobs import enqueue
from graphmem.ingest.scope import within_scope
from graphmem.models.chat import Chat
from graphmem.models.usage import Meter
from graphmem.rows import Pending, Source
from graphmem.spaces import Space

BATCH = 25
NOTE_TOKENS = 100  # that the model reads of each

SCORE = (
    "Rate how much each numbered note matters for later, from 1 (small talk, routine) through 5 "
    "(a useful fact or preference) to 10 (safety, a firm commitment, a turning point)."
)

_PLAIN = 0.3
# What each sign adds to a plain note.
_SIGNS = {"danger": 0.4, "commitment": 0.25, "preference": 0.15}
_DETAILS = (r"\d", r"\w [A-Z][a-z]")  # a number, a name
_DETAIL = 0.05


class NoteRating(BaseModel):
    note: int
    score: float


class NoteRatings(BaseModel):
    ratings: list[NoteRating]


def by_rule(text: str) -> float:
    signs = sum(_SIGNS[sign] for sign in importance_signs(text))
    details = sum(_DETAIL for pattern in _DETAILS if re.search(pattern, text))
    return round(min(_PLAIN + signs + details, 1), 2)


def remember(space: Space, notes: list[NewNote]) -> list[Note]:
    return list(map(as_note, write_notes(space, [note.to_source(space.rows) for note in notes])))


def write_notes(space: Space, notes: list[Source]) -> list[Source]:
    """Make notes searchable now, and leave the LLM's part to the queue's "learn" stage."""
    if not space.models.chats.get("extraction"):
        for note in notes:
            note.importance = by_rule(note.text) if note.importance is None else note.importance
    notes = [within_scope(space, note) for note in notes]
    if latest := {note.id: note for note in notes}:
        store(space, list(latest.values()))
        with space.writing() as edit:
            present = edit.rows.get(Source, latest.keys() - edit.rows.get(Pending, latest).keys())
            enqueue(edit, list(present.values()), "learn", stored=True)
    return notes


def score_notes(space: Space, sources: list[Source]) -> None:
    """Each batch is stored as it is scored, so none is paid for twice."""
    unscored = [source for source in sources if source.kind == "note" and source.importance is None]
    if not (chat := space.models.chats.get("extraction")):
        _store(space, unscored, {})
        return
    with space.spending() as meter:
        for batch in in_batches(chat, unscored, BATCH, NOTE_TOKENS):
            _store(space, batch, _ratings(chat, meter, batch))


def _ratings(chat: Chat, meter: Meter, notes: list[Source]) -> dict[int, float]:
    texts = [note.text for note in notes]
    try:
        reply = ask(chat, meter, SCORE, texts, NoteRatings, NOTE_TOKENS, 40 + 20 * len(notes))
    except BadReply:
        return {}
    return {each.note: each.score / 10 for each in reply.ratings if 0 <= each.score <= 10}


def _store(space: Space, notes: list[Source], ratings: dict[int, float]) -> None:
    """The rule scores what the model did not. A note that has changed meanwhile is left alone."""
    if not notes:
        return
    with space.writing(indexed=True) as edit:
        stored = edit.rows.get(Source, [note.id for note in notes])
        scored = [
            structs.replace(now, importance=ratings.get(number, by_rule(note.text)))
            for number, note in enumerate(notes, 1)
            if (now := stored.get(note.id)) and now.importance is None and now.text == note.text
        ]
        amend(edit, scored)
