"""Going back: rollbacks, forks, checkpoints, deletion and expiry."""

import math
import time
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from msgspec import structs

from graphmem.agents.archive import forgotten_like, is_forgotten
from graphmem.agents.working import forget_conversation
from graphmem.conversations import correction, profile
from graphmem.conversations import log as logs
from graphmem.conversations.evidence import link_elsewhere
from graphmem.conversations.log import Log
from graphmem.conversations.messages import as_message
from graphmem.errors import Conflict, NotFound
from graphmem.ingest.commit import replace_chunks
from graphmem.ingest.removal import finish_removal
from graphmem.ingest.withdrawal import delete_sources
from graphmem.rows import Source, conversation_group
from graphmem.spaces import Edit, Space, now
from graphmem.state.conversations import ConversationHeader, MessageCopy, StoredCheckpoint
from graphmem.stores.protocol import Window
from graphmem.text.ids import make_id

SHORTEST_TTL = 1  # second


@dataclass
class Checkpoint:
    name: str
    index: int  # of the last message before it; -1 if there was none
    state: Any
    saved_at: datetime | None


def rollback(space: Space, name: str, to: int | str) -> int:
    """Remove what follows a message, with all that was learned from it. Returns how many went."""
    with space.writing(indexed=True) as edit:
        log = Log(edit.rows, name)
        log.require()
        ids = _after(log, log.index_of(to))
        displaced = correction.displaced_by(edit.rows, ids)
        removed = _cut(edit, ids)
    correction.bring_back(space, displaced)
    finish_removal(space)
    return removed


def fork(space: Space, name: str, into: str, at: int | str | None) -> None:
    """The copies are sources of their own, so either conversation can be deleted alone.

    Only deleting a message by its id reaches its copies.
    """
    with space.writing() as edit:
        log = Log(edit.rows, name)
        log.require()
        if Log(edit.rows, into).exists():
            raise Conflict(f"There is a conversation {into[:80]!r} already.")
        span = Window() if at is None else Window(last=log.index_of(at))
        sources, header = edit.rows.members(Source, [conversation_group(name)], span), log.header()
        # A forgotten message is copied whole, so that restoring it restores the copy.
        originals = [as_message(structs.replace(each, archived=False)) for each in sources]
        ids = {message.source_id: make_id(into, message.id) for message in originals}
        copies = [
            replace(each, forked=True, follows=[ids[id] for id in each.follows if id in ids])
            for each in originals
        ]
        copies = logs.append(edit, into, copies, header.ttl if header else None, space.scope)
        forgotten = {ids[each.id]: each for each in sources if is_forgotten(each)}
        stored = edit.rows.get(Source, forgotten).values()
        edit.put(Source, [forgotten_like(each, [forgotten[each.id]]) for each in stored])
        edit.put(MessageCopy, [MessageCopy(id=copy, evidence=[id]) for id, copy in ids.items()])
    link_elsewhere(space, copies)


def delete(space: Space, name: str) -> int:
    with space.writing(indexed=True) as edit:
        log = Log(edit.rows, name)
        log.require()
        removed = _erase(edit, log)
    finish_removal(space)
    return removed


def expire(space: Space) -> list[str]:
    """Delete the conversations whose time is up, but not the profile that they taught."""
    expired = []
    for header in logs.expiring(space.rows, time.time()):
        with space.writing(indexed=True) as edit:
            if edit.rows.one(ConversationHeader, header.id) == header:
                profile.detach_from_messages(
                    edit, {each.source_id for each in Log(edit.rows, header.id).walk()}
                )
        with space.writing(indexed=True) as edit:
            if edit.rows.one(ConversationHeader, header.id) == header:  # not renewed meanwhile
                _erase(edit, Log(edit.rows, header.id))
                expired.append(header.id)
    if expired:
        finish_removal(space)
    return expired


def expire_due(space: Space) -> None:
    """Before any use of a space. Most calls cost nothing, as no time to live is very short."""
    runtime = space.runtime
    while time.time() >= runtime.unexpired_until:
        horizon = time.time() + SHORTEST_TTL / 2
        soon = logs.expiring(space.rows, horizon)
        until = min(horizon, soon[0].expires_ms / 1000 if soon else math.inf)
        if until > time.time() or space.store.is_read_only or not expire(space):
            runtime.unexpired_until = until
            return


def save_checkpoint(space: Space, name: str, label: str, state: Any) -> Checkpoint:
    """It rests on the last message, so a rollback past that removes it."""
    with space.writing() as edit:
        log = Log(edit.rows, name)
        log.require()
        last = log.read(Window(limit=1, backwards=True))
        saved = StoredCheckpoint(
            id=make_id(log.key, label),
            conversation=log.key,
            name=label,
            index=last[0].index if last else -1,
            state=state,
            saved_at=now(),
            evidence=[message.source_id for message in last],
        )
        edit.set(saved)
    return _checkpoint(saved)


def checkpoints(log: Log) -> list[Checkpoint]:
    saved = log.rows.members(StoredCheckpoint, [log.key])
    return [_checkpoint(each) for each in sorted(saved, key=lambda each: (each.index, each.name))]


def checkpoint(log: Log, label: str) -> Checkpoint:
    if not (saved := log.rows.one(StoredCheckpoint, make_id(log.key, label))):
        raise NotFound(f"The conversation has no checkpoint {label[:80]!r}.")
    return _checkpoint(saved)


def _checkpoint(saved: StoredCheckpoint) -> Checkpoint:
    return Checkpoint(saved.name, saved.index, saved.state, saved.saved_at)


def _after(log: Log, index: int) -> list[str]:
    return [message.source_id for message in log.walk(Window(index + 1))]


def _cut(edit: Edit, ids: list[str]) -> int:
    replace_chunks(edit, delete_sources(edit, ids), [])
    edit.delete(MessageCopy, ids)
    return len(ids)


def _erase(edit: Edit, log: Log) -> int:
    removed = _cut(edit, _after(log, -1))
    saved = edit.rows.members(StoredCheckpoint, [log.key])
    edit.delete(StoredCheckpoint, [each.id for each in saved])
    edit.delete(ConversationHeader, [log.name])
    forget_conversation(edit, log.name)
    return removed
