"""Consolidate old conversations into dated episodes, each resting on the messages that it tells of.

The messages stay. An episode is a digest, so deleting one of them erases it, and the next round
writes it anew from those that are left.
"""

from collections.abc import Iterator
from datetime import timedelta
from itertools import groupby, islice

from pydantic import BaseModel

from graphmem.agents.asking import ask
from graphmem.agents.notes import (
    all_of_kinds,
    derived,
    is_own_message,
    moment_of,
    store_if_supported,
)
from graphmem.batching import packed
from graphmem.errors import BadReply
from graphmem.models.chat import Chat
from graphmem.models.usage import Meter
from graphmem.rows import Source
from graphmem.spaces import Space, now
from graphmem.text.ids import make_id
from graphmem.text.tokens import count_tokens

AGE = timedelta(days=7)  # from which a day's messages are consolidated
MOST_EPISODES = 100  # in one round
FEWEST_MESSAGES = 2
MESSAGE_TOKENS, EPISODE_TOKENS = 150, 300
EPISODE = "episode"  # the key in a digest's `extra` that tells it is one

WRITE_EPISODE = (
    "These numbered messages are one day of a conversation. Write what happened as one short "
    "paragraph, in its language: what was told, decided and planned, with names, numbers and "
    "dates. Add nothing. Rate its importance from 1 (small talk) to 10 (a turning point)."
)


class Episode(BaseModel):
    text: str
    importance: float


def episodes_in(space: Space) -> list[Source]:
    return [digest for digest in all_of_kinds(space, ["digest"]) if EPISODE in digest.extra]


def due(space: Space, chat: Chat) -> list[list[Source]]:
    """The messages of each episode that is still to be written."""
    digests = space.rows.members(Source, ["digest"])
    covered = {id for digest in digests if EPISODE in digest.extra for id in digest.evidence}
    last_day = (now() - AGE).date()
    messages = [
        message
        for message in all_of_kinds(space, ["message"])
        if message.id not in covered
        and moment_of(message).date() < last_day
        and is_own_message(message)
    ]
    parts = (part for part in _days(messages, chat.window // 2) if len(part) >= FEWEST_MESSAGES)
    return list(islice(parts, MOST_EPISODES))


def consolidate(space: Space, messages: list[Source], chat: Chat, meter: Meter) -> Source | None:
    """None if one of the messages changed meanwhile."""
    day = moment_of(messages[0]).date()
    lines = [f"{each.speaker or each.role}: {each.text}" for each in messages]
    closing = f"The day was {day}."
    told = ask(chat, meter, WRITE_EPISODE, lines, Episode, MESSAGE_TOKENS, EPISODE_TOKENS, closing)
    if not told.text.strip():
        raise BadReply("The model's episode is empty.")
    id = make_id(EPISODE, *(each.id for each in messages))
    episode = derived(id, "digest", told.text.strip(), messages)
    episode.title, episode.extra = f"Conversation of {day}", {EPISODE: True}
    episode.importance = min(max(told.importance / 10, 0), 1)
    return episode if store_if_supported(space, episode, messages) else None


def _days(messages: list[Source], tokens: int) -> Iterator[list[Source]]:
    """Messages with other labels go apart, or a filter would hide the episode from all of them."""

    def day(message: Source) -> tuple[object, ...]:
        return (
            moment_of(message).date(),
            message.conversation,
            str(sorted(message.metadata.items())),
        )

    def cost(message: Source) -> int:
        return min(count_tokens(message.text), MESSAGE_TOKENS) + 8

    for _, group in groupby(sorted(messages, key=lambda each: (day(each), each.position)), day):
        yield from packed(group, cost, tokens)
