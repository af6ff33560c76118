"""What callers hold: a conversation, and a profile."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, Unpack

from msgspec import structs
from pydantic import BaseModel

from graphmem import limits
from graphmem.access import narrowed
from graphmem.agents.toolbox import Toolbox, shared_spaces_in
from graphmem.agents.tools import TOOLS
from graphmem.conversations import (
    background,
    guard,
    listing,
    profile,
    relay,
    requests,
    rewinding,
    summary,
    turn,
    window,
)
from graphmem.conversations import log as logs
from graphmem.conversations.calls import TurnTools
from graphmem.conversations.context import Context, ContextRequest, build_context
from graphmem.conversations.evidence import (
    Shown,
    is_supported,
    link_elsewhere,
    quoted_in,
    with_evidence,
    written_from,
)
from graphmem.conversations.log import Log
from graphmem.conversations.messages import Json, Message, NewMessage, as_json
from graphmem.conversations.reply import ReplyOptions, Responder
from graphmem.conversations.requests import Say
from graphmem.conversations.rewinding import Checkpoint
from graphmem.conversations.screen import Screen
from graphmem.conversations.standing import read_standing
from graphmem.documents import label, parse, with_options
from graphmem.errors import Forbidden, InvalidInput
from graphmem.options import Approve, ChatOptions, MessageFields, ReplyKeywords
from graphmem.retrieval.events import Events, Stop
from graphmem.spaces import Space
from graphmem.state.conversations import ConversationHeader
from graphmem.stores.protocol import EVERYTHING, Window

DEFAULT_WINDOW_TOKENS = 4000

GivenMessage = str | BaseModel | Mapping[str, Any]  # a model is a `NewMessage`, or an SDK's own


@dataclass
class Services:
    """What a handle needs of the facade."""

    space: Callable[[], Space]  # as the caller's key sees it
    readable: Callable[[str], Space]  # any space, ready for a query
    appended: Callable[[], None]
    tools: Callable[..., Toolbox]
    running: Callable[[Events], None]  # has them closed with the memory


class Conversation:
    """It holds no state, and the conversation exists from its first message."""

    def __init__(self, id: str, services: Services) -> None:
        self.id = label(id, "The id of a conversation")
        self._services = services

    def append(self, message: GivenMessage, **fields: Unpack[MessageFields]) -> Message:
        """A text, or a message as OpenAI or Anthropic write it. `fields` override its own."""
        return self.extend([_with_fields(message, fields)])[0]

    def extend(
        self, messages: Iterable[GivenMessage], *, ttl: float | None = None
    ) -> list[Message]:
        """Append all of them together, or none."""
        given = parse(
            requests.Append, {"messages": [_with_fields(m, {}) for m in messages], "ttl": ttl}
        )
        space = self._space()
        new = []
        for each in given.messages:
            if (message := each.to_message()).role == "user":
                guard.check_content(message.content, space.settings)
            if each.shown:
                shown = {self._readable(name, space): ids for name, ids in each.shown.items()}
                message = written_from(message, space, self.id, shown)
            new.append(message)
        return self._store(space, new, given.ttl)

    def messages(self) -> list[Message]:
        """The whole log, in order."""
        return list(Log((space := self._space()).rows, self.id, Screen(space)).walk())

    def page(
        self, *, start: int | None = None, limit: int = 100, backwards: bool = False
    ) -> listing.Page:
        """Messages in order, from the index `start`; `backwards`, those up to it."""
        wanted = parse(requests.Paging, {"start": start, "limit": limit, "backwards": backwards})
        first = EVERYTHING.last * wanted.backwards if wanted.start is None else wanted.start
        return listing.page(self._log(), first, wanted.limit, wanted.backwards)

    def details(self) -> listing.Details:
        """How many messages and tokens it has, and when it expires."""
        return listing.details(self._log())

    def set_ttl(self, seconds: float | None) -> None:
        """It is deleted when nothing has been appended for so long; with None, never."""
        ttl = parse(requests.Lifetime, {"ttl": seconds}).ttl
        with (space := self._space()).writing(create=True) as edit:
            new = ConversationHeader(id=self.id, scope=dict(space.scope))
            logs.set_header(edit, structs.replace(Log(edit.rows, self.id).header() or new, ttl=ttl))

    def window(
        self,
        *,
        last: int | None = None,
        max_tokens: int | None = None,
        summary: bool = True,
        standing: bool = True,
    ) -> list[Json]:
        """The system message, `standing` memories, a summary and the latest messages as given."""
        given = {"last": last, "max_tokens": max_tokens, "summary": summary, "standing": standing}
        wanted = parse(requests.Extent, given)
        budget = wanted.max_tokens or DEFAULT_WINDOW_TOKENS
        tokens = budget if wanted.max_tokens or wanted.last is None else math.inf
        count = math.inf if wanted.last is None else wanted.last
        screen = Screen(space := self._space())
        text = read_standing(space, screen, self.id, "", budget).text if wanted.standing else ""
        fixed = [Message(role="system", content=text)] * bool(text)
        log = Log(space.rows, self.id, screen)
        recent = window.of_log(log, count, tokens - window.cost_of(fixed), wanted.summary)
        # The summary and the standing memories share a message, after the caller's own.
        told = "\n\n".join(m.content for m in recent.preamble()[len(recent.system) :] + fixed)
        added = [Message(role="system", content=told)] * bool(told)
        return [message.as_given() for message in recent.system + added + recent.messages]

    def compact(self, keep: int = 4) -> summary.ConversationSummary:
        """Summarise all but the last messages, for later windows. The log stays whole."""
        keep = parse(requests.Compaction, {"keep": keep}).keep
        space, log = self._space(), self._log()
        through = window.of_log(log, last=keep).unsummarised
        if through is None or (log.screen and log.screen.has_hidden):
            return summary.latest(log)
        chat = space.models.chats.get("summary")
        with space.spending() as meter:
            return summary.compact(space, self.id, Window(last=through), chat, meter, Stop())

    def rollback(self, to: int | str) -> int:
        """Remove every message after this index or id. Returns how many."""
        place = parse(requests.Rollback, {"to": to}).to
        removed = rewinding.rollback(self._space(), self.id, place)
        self._services.appended()  # for a message that a correction had replaced
        return removed

    def fork(self, into: str, at: int | str | None = None) -> "Conversation":
        """A new conversation with copies of the messages up to this index or id."""
        wanted = parse(requests.Fork, {"into": into, "at": at})
        rewinding.fork(self._space(), self.id, wanted.into, wanted.at)
        self._services.appended()
        return Conversation(wanted.into, self._services)

    def checkpoint(self, name: str, state: Any = None) -> Checkpoint:
        """Name the present end of the log, and keep some JSON of your own with it."""
        state = parse(requests.Saving, {"state": state}).state
        return rewinding.save_checkpoint(self._space(), self.id, label(name), state)

    def checkpoints(self) -> list[Checkpoint]:
        """In the order of the log."""
        return rewinding.checkpoints(self._log())

    def resume(self, name: str, *, into: str | None = None) -> Checkpoint:
        """Roll back to a checkpoint or, with `into`, fork there. Returns it with its state."""
        saved = rewinding.checkpoint(self._log(), label(name))
        if into is None:
            self.rollback(saved.index)
        else:
            self.fork(into, saved.index)
        return saved

    def chat(
        self, message: str | Say, *, approve: Approve | None = None, **options: Unpack[ChatOptions]
    ) -> Events:
        """The events "token", "citations", "usage" and "done". The turn starts with the first.

        `tools` may hold your own functions, and `approve` is asked before each call.
        """
        tools = options.get("tools")
        functions = [each for each in tools or () if callable(each)]
        if functions:
            options["tools"] = [each for each in tools or () if isinstance(each, str)]
        said = with_options(Say, "message", message, options)
        speaker = {"name": said.name} if said.name else {}
        asked = parse(NewMessage, {"content": said.message, "id": said.id, **speaker})
        spaces = self._spaces(said.also)
        toolbox = self._toolbox(said, spaces[0])
        turn_tools = TurnTools(toolbox, functions, approve) if toolbox or functions else None
        how = ReplyOptions(said, self.id, turn_tools, verify=said.verify)
        responder = Responder(spaces, asked.to_message(), how)
        events = Events(turn.Turn(spaces[0], self.id, responder, self._services.appended).events)
        if not said.background:
            return events
        self._services.running(events)
        draft = partial(background.draft_of, responder, is_held_back=said.verify)
        return Events(background.BackgroundTurn(spaces[0], self.id, events, draft).events)

    def rejoin(self) -> Events:
        """Follow a reply that any process writes in the `background`: "draft" events, and "done".

        There are no events if none is being written.
        """
        return Events(partial(background.rejoin, self._space(), self.id))

    def reply(self, messages: Sequence[GivenMessage], **options: Unpack[ReplyKeywords]) -> Events:
        """`Memory.reply`, which also stores what is new in the messages, and then the reply."""
        request = reply_request(messages, options)
        spaces = self._spaces(request.also)
        store = partial(self._store, spaces[0])
        return relay.remembered(spaces, self.id, request, store, self._services.appended)

    def ask(
        self, message: str, *, approve: Approve | None = None, **options: Unpack[ChatOptions]
    ) -> Message:
        """`chat` without the streaming: the stored reply."""
        reply: Message = deque(self.chat(message, approve=approve, **options), maxlen=1)[0].data
        return reply

    def interrupt(self) -> bool:
        """Stop a reply in any process. It returns when the part so far is stored."""
        return turn.interrupt(self._space(), self.id)

    def delete(self) -> int:
        """Erase it and all that was learned from it. Returns how many messages it had."""
        return rewinding.delete(self._space(), self.id)

    def _log(self) -> Log:
        log = Log((space := self._space()).rows, self.id, Screen(space))
        log.require()
        return log

    def _space(self) -> Space:
        """A conversation keeps the filter of the key that began it, whoever goes on with it."""
        space = self._services.space()
        log = Log(space.rows, self.id)
        scope = header.scope if (header := log.header()) else {}
        if space.scope and space.scope != scope and log.exists():
            raise Forbidden("This conversation was not begun under this key's filter.")
        return space.within(scope) if scope else space

    def _spaces(self, also: Sequence[str]) -> list[Space]:
        own = self._space()
        spaces = [self._readable(name, own) for name in dict.fromkeys([own.name, *also])]
        for other in spaces[1:]:
            other.head()  # so that a misspelt name is refused before anything is stored
        return spaces

    def _readable(self, name: str, own: Space) -> Space:
        return self._services.readable(name).within(own.scope)

    def _store(
        self, space: Space, messages: list[Message], ttl: float | None = None
    ) -> list[Message]:
        traced = [self._traced(space, message) for message in messages]
        with space.writing(create=True) as edit:
            checked = [m if is_supported(edit.rows, m) else m.withdrawn() for m in traced]
            stored = logs.append(edit, self.id, checked, ttl, space.scope)
        link_elsewhere(space, stored)
        self._services.appended()
        return stored

    def _traced(self, space: Space, message: Message) -> Message:
        if message.role != "tool" or message.evidence:
            return message
        spaces = [space]
        for name in shared_spaces_in(message.content)[: limits.ALSO_SPACES]:
            with suppress(Forbidden, InvalidInput):
                spaces.append(self._services.readable(name))
        quoted = quoted_in(message.content, self.id, spaces)
        return with_evidence(message, space.name, [Shown("", quoted)])

    def _toolbox(self, said: Say, space: Space) -> Toolbox | None:
        if not said.tools:
            return None
        # The turn's prompt is a context already.
        all_names = [name for name in TOOLS if name != "context"]
        names = all_names if isinstance(said.tools, str) else said.tools
        with narrowed(space.scope):
            return self._services.tools(
                conversation=self.id, also=said.also, read_only=said.tools == "read", names=names
            )


def context_for(services: Services, request: ContextRequest) -> Context:
    if request.conversation:
        return build_context(
            Conversation(request.conversation, services)._spaces(request.also), request
        )
    names = dict.fromkeys([services.space().name, *request.also])
    return build_context(list(map(services.readable, names)), request)


def reply_request(
    messages: Sequence[GivenMessage], options: Mapping[str, Any]
) -> relay.ReplyRequest:
    given = [_with_fields(message, {}) for message in messages]
    return parse(relay.ReplyRequest, {"messages": given, **options})


class Profile:
    """The facts and preferences of a space's user."""

    def __init__(self, space: Callable[[], Space]) -> None:
        self._space = space

    def entries(self) -> list[profile.ProfileEntry]:
        """The newest last."""
        return profile.entries(self._space().rows)

    def set(self, text: str, id: str | None = None) -> profile.ProfileEntry:
        """Add an entry, or with `id` put this text in that one's place."""
        text = " ".join(parse(requests.ProfileText, {"text": text}).text.split())
        return profile.set_entry(self._space(), text, None if id is None else label(id))

    def erase(self, id: str) -> None:
        """Erase an entry. Its words are not learned again."""
        profile.erase(self._space(), label(id))

    def clear(self) -> int:
        """Erase every entry. Returns how many there were."""
        return profile.erase(self._space(), None)


def _with_fields(message: GivenMessage, fields: Mapping[str, Any]) -> Any:
    given = {"content": message} if isinstance(message, str) else as_json(message)
    return {**given, **fields} if isinstance(given, Mapping) else given
