"""Conversations and profiles."""

import time
from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from typing import Any
from weakref import WeakKeyDictionary

from graphmem.conversations import listing, reply, rewinding
from graphmem.conversations.handle import Append, Conversation, Profile, Services
from graphmem.documents import parse
from graphmem.facade.agents import Agents
from graphmem.facade.core import DEFAULT
from graphmem.retrieval.events import Events
from graphmem.retrieval.query import Search
from graphmem.spaces import Space


class Conversations(Agents):
    def conversation(self, id: str, space: str = DEFAULT) -> Conversation:
        services = Services(
            space=partial(self._unexpired, space),
            searchable=partial(self._open_all, space),
            appended=partial(self._queue.expect, space),
            tools=lambda **options: self.tools(space, **options),
        )
        return Conversation(id, services)

    def conversations(
        self, space: str = DEFAULT, *, offset: int = 0, limit: int = 100
    ) -> list[listing.Overview]:
        """Those written to last come first."""
        opened = self._unexpired(space)
        return listing.conversations(opened, offset, limit) if opened.exists() else []

    def profile(self, space: str = DEFAULT) -> Profile:
        return Profile(partial(self._unexpired, space))

    def reply(
        self, messages: Sequence[Mapping[str, Any]], space: str = DEFAULT, **options: Any
    ) -> Events:
        """Like a conversation's `chat`, for messages in OpenAI's form, none of which is stored.

        `options` are the fields of `Search`.
        """
        search = parse(Search, options)
        given = [each.to_message() for each in parse(Append, {"messages": messages}).messages]
        return reply.stateless(self._open_all(space, search.also), given, search)

    def expire(self, space: str = DEFAULT) -> list[str]:
        """Delete the conversations whose time is up. Any use of the space does so too."""
        return rewinding.expire(self._spaces[space])

    def _open(self, name: str) -> Space:
        self._unexpired(name)
        return super()._open(name)

    def _unexpired(self, name: str) -> Space:
        space = self._spaces[name]
        if time.time() >= self._safe_until.get(space, 0):
            while (moment := rewinding.safe_until(space)) < time.time() and rewinding.expire(space):
                pass
            self._safe_until[space] = moment
        return space

    @cached_property
    def _safe_until(self) -> WeakKeyDictionary[Space, float]:
        return WeakKeyDictionary()
