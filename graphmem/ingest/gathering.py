"""When the LLM reads live chat. Every call has a fixed cost, which one short turn cannot repay."""

import time

from graphmem.rows import Pending, Source
from graphmem.stores.protocol import Reader
from graphmem.text.tokens import count_tokens

ENOUGH_TOKENS, ENOUGH_SOURCES = 1000, 100  # so much is read at once
FEWEST_TOKENS = 200  # appended by anyone; less would cost over ten times itself to read
PAUSE_SECONDS = 20  # the pause after which nearly that much is read; less text waits longer
LONGEST_SECONDS = 3600


def held_back(rows: Reader, accepted: dict[str, Pending]) -> tuple[set[str], float]:
    """The messages, and the notes made from them, that should wait for more; and for how long.

    500 tokens of the user's wait for a pause of 40 seconds, and 50 tokens for one of 400.
    """
    live = _live(rows, accepted) if len(accepted) < ENOUGH_SOURCES else []
    tokens = sum(count_tokens(source.text) for source in live if source.role in ("", "user"))
    if not live or tokens >= ENOUGH_TOKENS:
        return set(), 0
    times = [accepted[source.id].accepted_ns / 1e9 for source in live]
    pause = PAUSE_SECONDS * ENOUGH_TOKENS / max(tokens, 1)
    if sum(count_tokens(source.text) for source in live) < FEWEST_TOKENS:
        pause = LONGEST_SECONDS
    seconds = min(max(times) + pause, min(times) + LONGEST_SECONDS) - time.time()
    return {source.id for source in live if seconds > 0}, seconds


def is_all_live(rows: Reader, accepted: dict[str, Pending]) -> bool:
    return len(_live(rows, accepted)) == len(accepted)


def _live(rows: Reader, accepted: dict[str, Pending]) -> list[Source]:
    ids = [id for id, each in accepted.items() if not each.job]  # a job has someone watching it
    return [s for s in rows.get(Source, ids).values() if s.kind == "message" or s.evidence]
