"""The ordered, durable log of a conversation.

The messages alone are the truth, since they can also be ingested or deleted like any source. The
header adds only what they cannot tell: the time to live, and where the system messages are.
"""

import secrets
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from msgspec import structs

from graphmem.agents.archive import forgotten_with_evidence
from graphmem.conversations.messages import Message, as_message, as_source
from graphmem.conversations.screen import Screen
from graphmem.errors import Conflict, NotFound
from graphmem.filters import Where
from graphmem.ingest.jobs import enqueue
from graphmem.ingest.scope import labelled
from graphmem.ingest.storing import next_position
from graphmem.rows import Source, conversation_group
from graphmem.spaces import Edit, now
from graphmem.state.base import ALL
from graphmem.state.conversations import ConversationHeader
from graphmem.stores.protocol import EVERYTHING, Reader, Window
from graphmem.text.ids import digest, make_id

MOST_SYSTEM_MESSAGES = 16
FIRST_PAGE, LARGEST_PAGE = 32, 2048


class Log:
    """One conversation, as a reader or a transaction sees it."""

    def __init__(self, rows: Reader, name: str, screen: Screen | None = None) -> None:
        self.rows, self.name, self.screen = rows, name, screen
        self.key = digest(name)  # the group of the rows that belong to it

    def header(self) -> ConversationHeader | None:
        return self.rows.one(ConversationHeader, self.name)

    def exists(self) -> bool:
        return bool(self.header() or self.read(Window(limit=1)))

    def require(self) -> None:
        if not self.exists():
            raise NotFound(f"There is no conversation {self.name[:80]!r}.")

    def count(self) -> int:
        return self.rows.count(Source, conversation_group(self.name))

    def read(self, window: Window) -> list[Message]:
        sources = self.rows.members(Source, [conversation_group(self.name)], window)
        return list(map(self.screen.message if self.screen else as_message, sources))

    def walk(self, span: Window = EVERYTHING) -> Iterator[Message]:
        """In growing pages, so that the cost follows what is used."""
        span = span._replace(limit=FIRST_PAGE)
        while True:
            yield from (page := self.read(span))
            if len(page) < span.limit:
                return
            end = page[-1].index
            span = span._replace(last=end - 1) if span.backwards else span._replace(first=end + 1)
            span = span._replace(limit=min(2 * span.limit, LARGEST_PAGE))

    def find(self, ids: Iterable[str]) -> dict[str, Message]:
        """By their ids. An ingested message's id is that of its source."""
        source_ids = [each for id in ids for each in (id, make_id(self.name, id))]
        sources = self.rows.get(Source, source_ids).values() if source_ids else ()
        found = [as_message(source) for source in sources if source.conversation == self.name]
        return {id: message for message in found for id in (message.source_id, message.id)}

    def index_of(self, where: int | str) -> int:
        """Of a message given by index or id. -1 stands before the first."""
        if where == -1:
            return -1
        if isinstance(where, str):
            found = list(self.find([where]).values())
        else:
            found = self.read(Window(where, where)) if 0 <= where <= EVERYTHING.last else []
        if not found:
            raise NotFound(f"The conversation has no message {str(where)[:80]}.")
        return found[0].index


def append(
    edit: Edit, name: str, messages: Sequence[Message], ttl: float | None, scope: Where
) -> list[Message]:
    """The messages as stored. Waking the stage "append" should follow the commit."""
    log, moment = Log(edit.rows, name), now()
    known = log.find(message.id for message in messages if message.id)
    first = next_position(edit.rows, name)
    stored, new = [], list[Message]()
    for message in messages:
        if earlier := known.get(message.id):
            _check_repeat(message, earlier)
        else:
            source_id = make_id(name, message.id) if message.id else secrets.token_hex(8)
            earlier = replace(
                message,
                id=message.id or source_id,
                source_id=source_id,
                index=first + len(new),
                tokens=message.tokens or message.estimate(),
                timestamp=message.timestamp or moment,
                metadata=labelled(message.metadata, scope),
            )
            known[earlier.id] = earlier
            new.append(earlier)
        stored.append(earlier)
    sources = [forgotten_with_evidence(edit.rows, as_source(each, name, moment)) for each in new]
    edit.put(Source, sources)
    searchable = [source for source, each in zip(sources, new, strict=True) if each.is_searchable]
    enqueue(edit, searchable, "append", stored=True)
    _update_header(edit, log, new, ttl, scope)
    return stored


def set_header(edit: Edit, header: ConversationHeader) -> None:
    expiry = int((time.time() + header.ttl) * 1000) if header.ttl else 0
    edit.set(structs.replace(header, expires_ms=expiry))


def expiring(rows: Reader, by: float) -> list[ConversationHeader]:
    """The conversations whose time is up by then, soonest first."""
    return rows.members(ConversationHeader, [ALL], Window(1, int(by * 1000)))


def _check_repeat(message: Message, earlier: Message) -> None:
    if message.openai() != earlier.openai() and not earlier.is_blank:
        raise Conflict(f"The conversation has another message with the id {message.id[:80]!r}.")


def _update_header(
    edit: Edit, log: Log, new: list[Message], ttl: float | None, scope: Where
) -> None:
    stored = log.header()
    before = stored or ConversationHeader(id=log.name, scope=dict(scope))
    system = before.system + [message.source_id for message in new if message.role == "system"]
    header = structs.replace(before, ttl=ttl or before.ttl, system=system[-MOST_SYSTEM_MESSAGES:])
    if header != stored or header.ttl:
        set_header(edit, header)
