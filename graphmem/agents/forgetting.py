"""Which memories a policy lets go, and the digests that they leave behind."""

import time
from collections.abc import Iterator

from pydantic import BaseModel

from graphmem.agents.archive import archived, store_archived, unpinned, untouched
from graphmem.agents.asking import ask, in_batches
from graphmem.agents.notes import dated, derived, importance_of, moment_of, store
from graphmem.agents.policy import Policy
from graphmem.agents.uses import uses_in
from graphmem.batching import batched
from graphmem.errors import BadReply
from graphmem.ingest.removal import remove_sources
from graphmem.models.chat import Chat
from graphmem.models.usage import Meter
from graphmem.rows import Source
from graphmem.spaces import Space
from graphmem.state.upkeep import SourceUse
from graphmem.text.ids import make_id
from graphmem.text.tokens import clip, count_tokens

DAY = 86_400
ARCHIVED_AT_ONCE = 2000
NOTES_PER_DIGEST = 20
NOTE_TOKENS, DIGEST_TOKENS = 150, 250

CONDENSE = (
    "Condense these numbered notes into one short paragraph that will stand in for them. Keep the "
    "names, numbers, dates and decisions that could matter later, and add nothing."
)


class Digest(BaseModel):
    digest: str


def due_to_forget(space: Space, policy: Policy, live: list[Source]) -> list[Source]:
    """Of memories that come oldest first, those past a limit. Pinned ones count for none."""
    live = [source for source in live if source.role != "system"]
    live, present = unpinned(space.rows, live), time.time()
    uses = uses_in(space) if policy.by == "heat" else {}

    def score(source: Source) -> float:
        use = uses.get(source.id, SourceUse(id=source.id))
        days = max(present - max(moment_of(source).timestamp(), use.last), 0) / DAY
        weight = importance_of(source) if policy.by == "importance" else 1 + use.times
        return float(weight * 0.5 ** (days / policy.half_life_days))

    def is_spent(source: Source) -> bool:
        age = (present - moment_of(source).timestamp()) / DAY
        is_old = policy.after_days is not None and age > policy.after_days
        return is_old or (policy.below is not None and score(source) < policy.below)

    staying = sorted((source for source in live if not is_spent(source)), key=score)[::-1]
    kept = {source.id for source in staying[: policy.keep]}
    return [source for source in live if source.id not in kept]


def archive_all(space: Space, sources: list[Source]) -> list[str]:
    gone = []
    for batch in batched(sources, ARCHIVED_AT_ONCE):
        with space.writing(indexed=True) as edit:
            batch = untouched(edit, batch)
            store_archived(edit, [archived(source) for source in batch])
        gone += [source.id for source in batch]
    return gone


def digest_batches(sources: list[Source], chat: Chat | None) -> Iterator[list[Source]]:
    if chat:
        return in_batches(chat, sources, NOTES_PER_DIGEST, NOTE_TOKENS)
    return batched(sources, NOTES_PER_DIGEST)


def compress(space: Space, notes: list[Source], chat: Chat | None, meter: Meter) -> Source | None:
    """Archive notes behind a digest, which is stored first. None if one changed meanwhile."""
    text = _written(notes, chat, meter) if chat else _picked(notes)
    digest = derived(make_id("digest", *(note.id for note in notes)), "digest", text, notes)
    store(space, [digest])
    with space.writing(indexed=True) as edit:
        if len(untouched(edit, notes)) == len(notes) and edit.rows.get(Source, [digest.id]):
            store_archived(edit, [archived(note, digest) for note in notes])
            return digest
    remove_sources(space, [digest.id])
    return None


def _written(notes: list[Source], chat: Chat, meter: Meter) -> str:
    texts = list(map(dated, notes))
    reply = ask(chat, meter, CONDENSE, texts, Digest, NOTE_TOKENS, 2 * DIGEST_TOKENS)
    if not reply.digest.strip():
        raise BadReply("The model's digest is empty, so its notes stay.")
    return reply.digest.strip()


def _picked(notes: list[Source]) -> str:
    """Without an LLM, a digest is as many of the most important notes as fit."""
    lines, room = {}, DIGEST_TOKENS
    for note in sorted(notes, key=importance_of, reverse=True):
        line = clip(dated(note), NOTE_TOKENS)
        if count_tokens(line) <= room:
            lines[note.id] = line
            room -= count_tokens(line)
    return "\n".join(lines[note.id] for note in notes if note.id in lines)
