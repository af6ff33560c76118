"""Which conversations a space has, and how long each is."""

from dataclasses import dataclass
from datetime import UTC, datetime

from graphmem.conversations.log import Log
from graphmem.conversations.messages import Message, as_message
from graphmem.conversations.screen import Screen
from graphmem.index.listing import conversation_ids
from graphmem.rows import Source, conversation_group
from graphmem.spaces import Space
from graphmem.state.base import ALL
from graphmem.state.conversations import ConversationHeader
from graphmem.stores.protocol import Window

OPENING_CHARACTERS = 120


@dataclass
class Overview:
    id: str
    messages: int
    opening: str  # of the first message that is not the system's
    updated_at: datetime | None
    expires_at: datetime | None


@dataclass
class Details(Overview):
    tokens: int  # of all its messages


@dataclass
class Page:
    messages: list[Message]
    total: int  # in the conversation
    next: int | None  # the `start` of the following page, if there is one


def page(log: Log, start: int, limit: int, backwards: bool) -> Page:
    span = Window(last=start) if backwards else Window(first=start)
    messages = log.read(span._replace(limit=limit + 1, backwards=backwards))
    following = messages.pop().index if len(messages) > limit else None
    return Page(messages[::-1] if backwards else messages, log.count(), following)


def details(log: Log) -> Details:
    overview = _overview(log, log.read(Window(limit=1, backwards=True)))
    return Details(**vars(overview), tokens=sum(message.tokens for message in log.walk()))


def conversations(space: Space, page: slice) -> list[Overview]:
    """Those written to last come first."""
    if not space.exists():
        return []
    headers = space.rows.members(ConversationHeader, [ALL])
    names = {header.id for header in headers if not space.scope or header.scope == space.scope}
    if not space.scope:  # ingested conversations have no header
        names |= conversation_ids(space.snapshot(), besides=names)
    ends = space.rows.members(
        Source, map(conversation_group, names), Window(limit=1, backwards=True)
    )
    ends.sort(key=lambda end: (end.learned_at, end.conversation), reverse=True)
    last = {end.conversation: [as_message(end)] for end in ends}
    ordered = [*last, *sorted(names - last.keys())][page]
    return [_overview(Log(space.rows, name, Screen(space)), last.get(name, [])) for name in ordered]


def _overview(log: Log, last: list[Message]) -> Overview:
    header = log.header()
    expiry = header.expires_ms / 1000 if header else 0
    said = (m.content for m in log.read(Window(limit=3)) if m.role != "system")
    return Overview(
        log.name,
        log.count(),
        next(said, "")[:OPENING_CHARACTERS],
        last[0].timestamp if last else None,
        datetime.fromtimestamp(expiry, UTC) if expiry else None,
    )
