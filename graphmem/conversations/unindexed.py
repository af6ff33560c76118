"""Find a subject in what a log keeps and the index does not: calls, reasoning, system messages."""

from collections.abc import Iterator, Sequence

from graphmem.agents.notes import all_messages, moment_of
from graphmem.analysis.terms import content_terms
from graphmem.conversations.log import Log
from graphmem.conversations.providers import all_texts
from graphmem.conversations.screen import Screen
from graphmem.filters import Filter, matches
from graphmem.rows import Source
from graphmem.spaces import Space

_WORDED = ("tool_calls", "raw", "error", "unsupported")  # keys of a message's `extra`


def messages_naming(space: Space, filter: Filter, subjects: Sequence[str]) -> list[Source]:
    """Those that pass the filter and have all of a subject's words in a row, in any part.

    It reads every log. Without subjects, it gives all that pass.
    """
    if filter.kinds is not None and "message" not in filter.kinds:
        return []
    phrases = [phrase for phrase in map(_phrase, subjects) if phrase.strip()]

    def is_wanted(message: Source) -> bool:
        if message.extra.get("status") == "withdrawn" or not _passes(message, filter):
            return False
        parts = map(_phrase, {message.text, *_other_texts(message)})
        return not subjects or any(phrase in part for part in parts for phrase in phrases)

    found = space.sources(each.id for each in all_messages(space) if is_wanted(each)).values()
    screen = Screen(space, filter)
    return [
        each
        for each in found
        if _may_read(space, each.conversation)
        and not screen.withholds(each.extra.get("evidence", {}))
    ]


def wording(source: Source) -> str:
    """Its text or, as of a tool call, what it has instead."""
    return source.text or " ".join(dict.fromkeys(_other_texts(source)))


def _phrase(text: str) -> str:
    """A name is also found within an identifier or an address, such as `brack_clinic`."""
    return f" {' '.join(content_terms(text.replace('_', ' ')))} "


def _passes(message: Source, filter: Filter) -> bool:
    moment = moment_of(message)
    return (
        (filter.sources is None or message.id in filter.sources)
        and (not filter.conversation or filter.conversation == message.conversation)
        and (not filter.since or moment >= filter.since)
        and all(moment <= end for end in (filter.until, filter.as_of) if end)
        and matches(message.metadata, filter.metadata)
    )


def _may_read(space: Space, conversation: str) -> bool:
    """A key with a filter reads only the logs that were begun under it."""
    if not space.scope:
        return True
    header = Log(space.rows, conversation).header()
    return header is not None and header.scope == space.scope


def _other_texts(message: Source) -> Iterator[str]:
    return all_texts([message.extra.get(key) for key in _WORDED])
