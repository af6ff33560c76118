"""What a `Memory` runs on, and the one door to a space, at which the caller's key is checked."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
from weakref import WeakSet

from pydantic import ValidationError

from graphmem.access import caller
from graphmem.agents import upkeep
from graphmem.agents.changes import Cursor, Feed
from graphmem.agents.importance import score_notes
from graphmem.agents.schedule import Schedule
from graphmem.agents.toolbox import Toolbox
from graphmem.agents.uses import add_uses
from graphmem.conversations.handle import Services
from graphmem.conversations.profile import update_mirrors
from graphmem.conversations.rewinding import expire, expire_due
from graphmem.conversations.turn_learning import learn_turns
from graphmem.documents import describe
from graphmem.errors import Forbidden, InvalidInput
from graphmem.ingest.queue import Queue
from graphmem.ingest.removal import finish_deletions, finish_dropping
from graphmem.models.suite import Models
from graphmem.operations.keys import Keys
from graphmem.retrieval.events import Events
from graphmem.settings import Settings
from graphmem.spaces import Space, Spaces
from graphmem.spaces.head_watch import HeadWatch
from graphmem.stores import open_store
from graphmem.uses import UseCounter


class Engine:
    def __init__(self, store: str | Path | None, settings: Mapping[str, Any]) -> None:
        self.settings = _read_settings({**settings, **({"store": str(store)} if store else {})})
        self.store = open_store(self.settings)
        self.models = Models(self.settings)
        self.uses = UseCounter(lambda name, counts: add_uses(self.spaces[name], counts))
        self.spaces: Spaces = Spaces(self.store, self.models, self.uses)
        self.queue = Queue(self.spaces, [learn_turns, score_notes])
        self.keys = Keys(self.spaces)
        self._streams = WeakSet[Feed | Events]()  # which end with the engine
        self._head_watch = HeadWatch()
        self._schedule: Schedule | None = None

    def close(self) -> None:
        for stream in self._streams.copy():
            stream.close()
        self.set_schedule(None)
        self.uses.flush()
        self.queue.close()
        self.spaces.saver.close()
        self.models.close()
        self.store.close()

    def space(self, name: str) -> Space:
        """As the caller's key sees it, and without its expired conversations."""
        # A request can reach a space that it does not name, such as a conversation's `also`.
        if key := caller.get():
            key.check_read(name)
        self.queue.inspect(space := self.spaces[name])
        expire_due(space)
        return space.within(key.where) if key and key.where else space

    def whole(self, name: str) -> Space:
        """For whatever knows nothing of filters, and so is not for a key that has one."""
        if (space := self.space(name)).scope:
            raise Forbidden("This reaches the whole space, so it needs a key without a filter.")
        return space

    def searchable(self, name: str) -> Space:
        """With the messages and records that this process has stored."""
        space = self.space(name)
        self.queue.catch_up(name)
        return space

    def all_searchable(self, name: str, also: Iterable[str]) -> list[Space]:
        return [self.searchable(each) for each in dict.fromkeys([name, *also])]

    def fully_indexed(self, name: str) -> Space:
        """Like `searchable`, and with those that other processes have left unindexed."""
        self.queue.index_leftovers(self.space(name))
        return self.searchable(name)

    def whole_searchable(self, name: str) -> Space:
        self.whole(name)
        return self.searchable(name)

    def writable(self, name: str) -> Space:
        """For a write that makes the space if need be, once what was being deleted is gone."""
        space = self.space(name)
        if (head := space.stored_head()) and head.dropping:
            finish_dropping(space)
        elif head:
            finish_deletions(space)
        return space

    def services(self, name: str, tools: Callable[..., Toolbox]) -> Services:
        return Services(
            space=partial(self.writable, name),
            readable=self.searchable,
            appended=partial(self.queue.wake, name, "append"),
            tools=tools,
            running=self._streams.add,
        )

    def follow(self, name: str, cursor: Cursor) -> Feed:
        self._streams.add(feed := Feed(self.whole(name), cursor, self._head_watch))
        return feed

    def maintain(self, name: str, dry_run: bool) -> upkeep.Upkeep:
        self.uses.flush()
        if dry_run:
            return upkeep.preview(self.whole_searchable(name))
        expired = expire(self.spaces[name])  # first, since `space` would do so without telling
        update_mirrors(self.whole(name))
        return replace(upkeep.maintain(self.whole_searchable(name)), expired=expired)

    def set_schedule(self, schedule: Schedule | None) -> None:
        earlier, self._schedule = self._schedule, schedule
        if earlier:
            earlier.close()

    def warm_up(self) -> None:
        _ = self.models.embedder
        self.keys.exist()  # which reaches the store
        self.store.check_room()


def _read_settings(given: dict[str, Any]) -> Settings:
    if unknown := given.keys() - Settings.model_fields.keys():
        raise InvalidInput(f"There is no setting {min(unknown)!r}.")
    try:
        return Settings(**given)
    except ValidationError as error:
        raise InvalidInput(f"Bad setting {describe(error.errors())}") from None
    except ValueError as error:
        raise InvalidInput(f"Bad setting: {error}.") from None
