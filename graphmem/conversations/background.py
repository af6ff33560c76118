"""A reply that goes on when its caller leaves, and that any process can rejoin.

The turn runs on a thread of its own, and what it has written so far is kept in the store.
"""

import secrets
import threading
import time
from collections.abc import Callable, Generator
from contextlib import closing, suppress
from contextvars import copy_context
from dataclasses import replace
from functools import partial
from queue import SimpleQueue

import msgspec

from graphmem.conversations.evidence import is_supported
from graphmem.conversations.log import Log
from graphmem.conversations.messages import HERE, Message
from graphmem.conversations.reply import Responder
from graphmem.conversations.screen import Screen
from graphmem.errors import Busy, GraphmemError
from graphmem.results import Event
from graphmem.retrieval.events import Events, Stop
from graphmem.spaces import Space
from graphmem.state.conversations import ReplyDraft
from graphmem.stores.protocol import Window

DRAFT_SECONDS = 0.25
DRAFT_LIFETIME = 20.0  # seconds after it was last saved; then its process is taken to have died
MOST_RUNNING = 1000  # in one process

_slots = threading.BoundedSemaphore(MOST_RUNNING)


class BackgroundTurn:
    def __init__(self, space: Space, name: str, turn: Events, draft: Callable[[], Message]) -> None:
        self._space, self._turn, self._draft = space, turn, draft
        self._id, self._key = secrets.token_hex(8), Log(space.rows, name).key
        self._events: SimpleQueue[Event | Exception | None] = SimpleQueue()
        self._over, self._saving = threading.Event(), threading.Lock()

    def events(self, stop: Stop) -> Generator[Event]:
        """Those of the turn, and a "draft" now and then. To close them only stops listening."""
        self._start()
        stop.then(partial(self._events.put, None))
        while item := self._events.get():
            if isinstance(item, Exception):
                raise item
            yield item

    def _start(self) -> None:
        if not _slots.acquire(blocking=False):
            raise Busy(f"There are already {MOST_RUNNING:,} replies being written.")
        try:
            self._save(_blank(), create=True)
        except BaseException:
            _slots.release()
            raise
        for work in (self._run, self._publish):
            run = partial(copy_context().run, work)  # under the caller's key
            threading.Thread(target=run, name="graphmem", daemon=True).start()

    def _run(self) -> None:
        last: Event | Exception | None = None
        try:
            with closing(self._turn) as events:
                for event in events:
                    if event.type == "done":
                        last = event  # whoever hears of the end must find no draft
                    else:
                        self._events.put(event)
        except Exception as error:
            last = error
        with self._saving:
            self._over.set()
            with suppress(GraphmemError), self._space.writing() as edit:  # or else it expires
                edit.delete(ReplyDraft, [self._id])
        _slots.release()
        self._events.put(last)
        self._events.put(None)

    def _publish(self) -> None:
        told, saved_at = None, time.monotonic()
        while not self._over.wait(DRAFT_SECONDS):
            draft = self._draft()
            with self._saving, suppress(GraphmemError):
                if self._over.is_set():
                    return
                if is_new := draft.content != told:
                    told = draft.content
                    self._events.put(Event("draft", draft))
                if is_new or time.monotonic() > saved_at + DRAFT_LIFETIME / 4:
                    self._save(draft)
                    saved_at = time.monotonic()

    def _save(self, draft: Message, create: bool = False) -> None:
        """Its text goes with its evidence, which no deletion in another space could see to."""
        with self._space.writing(create=create) as edit:
            if draft.evidence.keys() - {HERE} or not is_supported(edit.rows, draft):
                draft = _blank()
            stale = edit.rows.members(ReplyDraft, [self._key])
            edit.delete(ReplyDraft, [each.id for each in stale if not _is_live(each)])
            edit.set(
                ReplyDraft(
                    id=self._id,
                    conversation=self._key,
                    evidence=[*draft.evidence.get(HERE, ()), *draft.follows],
                    message=msgspec.to_builtins(draft),
                    expires=time.time() + DRAFT_LIFETIME,
                )
            )


def rejoin(space: Space, name: str, stop: Stop) -> Generator[Event]:
    """A "draft" at each change, and "done" with the stored reply. Nothing if none is under way."""
    log, stopped = Log(space.rows, name, Screen(space)), threading.Event()
    stop.then(stopped.set)
    told = None
    while drafts := list(filter(_is_live, space.rows.members(ReplyDraft, [log.key]))):
        draft = msgspec.convert(max(drafts, key=lambda each: each.expires).message, Message)
        if draft.content != told:
            told = draft.content
            yield Event("draft", draft)
        if stopped.wait(DRAFT_SECONDS):
            return
    if told is not None:
        ends = log.read(Window(limit=1, backwards=True))
        yield from (Event("done", each) for each in ends if each.role == "assistant")


def draft_of(responder: Responder, is_held_back: bool) -> Message:
    """It also rests on its question, so that it goes with the conversation."""
    question, reply = responder.question, _blank() if is_held_back else responder.draft()
    follows = sorted({*reply.follows, question.source_id} - {""})
    return replace(reply, reply_to=question.id, follows=follows)


def _blank() -> Message:
    return Message(role="assistant", content="")


def _is_live(draft: ReplyDraft) -> bool:
    return draft.expires > time.time()
