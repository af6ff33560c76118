"""One turn of a chat: the question is stored, then the reply, however it ends.

While the turn runs it has a record, which it polls. Any process interrupts it by marking that
record, and a rollback or a deletion does by taking the record away with the question.
"""

import secrets
import threading
import time
from collections.abc import Callable, Generator
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial

from graphmem.agents.working import standing_prompt
from graphmem.conversations import log as logs
from graphmem.conversations import summary, window
from graphmem.conversations.log import Log
from graphmem.conversations.messages import Message, Status
from graphmem.conversations.reply import HISTORY_PORTION, Responder
from graphmem.errors import BadReply, GraphmemError, NotFound
from graphmem.results import Event
from graphmem.retrieval.events import Stop
from graphmem.rows import Record
from graphmem.spaces import Space, read_record
from graphmem.stores.protocol import Window

TURNS = "turns"
POLL_SECONDS = 0.1
PATIENCE_SECONDS = 3  # after which a turn that does not react is taken to have died
SUMMARISED_AT_ONCE = 100  # messages; older ones that were never summarised are left to retrieval
LOOK_AHEAD = 100  # messages, for the reply to a question that is sent again


class Turn:
    def __init__(
        self, space: Space, name: str, responder: Responder, appended: Callable[[], None]
    ) -> None:
        self._space, self._name, self._responder = space, name, responder
        self._appended = appended
        self._log = Log(space.rows, name)
        self._shelf, self._key = self._log.shelf(TURNS), secrets.token_hex(8)
        self._reply: Message | None = None
        self._ending = threading.Lock()
        self._over = threading.Event()

    def events(self, stop: Stop) -> Generator[Event]:
        if earlier := self._begin():
            yield from [Event("token", earlier.content), *self._responder.ending(earlier)]
            return
        stop.then(partial(self._end, "interrupted"))
        threading.Thread(target=self._watch, args=(stop,), name="graphmem", daemon=True).start()
        try:
            with self._space.spending(self._responder.meter):
                yield from self._answer(stop)
        except (GeneratorExit, KeyboardInterrupt):
            self._end("interrupted")
            raise
        except Exception as error:
            is_ours = isinstance(error, GraphmemError)
            self._end("failed", str(error) if is_ours else type(error).__name__)
            raise
        reply = self._end("interrupted" if stop.is_set else "complete")
        if reply.status == "complete":
            self._responder.cache(reply)
        yield from self._responder.ending(reply)

    def _begin(self) -> Message | None:
        """Store the question. If it was sent and answered before, that reply is returned."""
        with self._space.writing(create=True) as edit:
            (question,) = logs.append(edit, self._name, [self._responder.question])
            later = Log(edit.rows, self._name).read(Window(question.index + 1, limit=LOOK_AHEAD))
            replies = [m for m in later if m.reply_to == question.id and m.usage]
            if whole := [reply for reply in replies if reply.status == "complete"]:
                return whole[0]
            edit.set_record(self._shelf, self._key, "running", evidence=[question.source_id])
        self._responder.question = question
        self._appended()
        return None

    def _answer(self, stop: Stop) -> Generator[Event]:
        recent, standing = self._recent(stop), standing_prompt(self._space, self._name)
        with closing(self._responder.events(stop, recent, standing)) as events:
            for event in events:
                yield Event("tools", self._store(event.data)) if event.type == "tools" else event

    def _recent(self, stop: Stop) -> window.Recent:
        """When it overflows, half of it is summarised, so that the next turns need no summary."""
        responder = self._responder
        read = partial(
            window.of_log, self._log, tokens=responder.room, before=responder.question.index
        )
        recent = read(portion=HISTORY_PORTION)
        if recent.unsummarised is None:
            return recent
        through = read(portion=HISTORY_PORTION / 2).unsummarised or 0
        span = Window(through - SUMMARISED_AT_ONCE, through)
        with suppress(BadReply):  # excerpts will do
            summary.compact(self._space, self._name, span, responder.chat, responder.meter, stop)
        return read(portion=HISTORY_PORTION)

    def _watch(self, stop: Stop) -> None:
        while not self._over.wait(POLL_SECONDS):
            with suppress(GraphmemError):  # the turn itself reports a store that is down
                record = read_record(self._space.rows, self._shelf, self._key)
                if not record or record.value != "running":
                    stop.set()

    def _end(self, status: Status, error: str = "") -> Message:
        """The first call stores the reply, on whichever thread it comes."""
        with self._ending:
            if not self._reply:
                self._over.set()
                reply = replace(self._responder.draft(), status=status, error=error)
                (self._reply,) = self._store([reply], is_last=True)
            return self._reply

    def _store(self, messages: list[Message], is_last: bool = False) -> list[Message]:
        """Nothing is stored once the question has been rolled back or deleted."""
        question = self._responder.question
        messages = [replace(message, reply_to=question.id) for message in messages]
        with suppress(NotFound), self._space.writing() as edit:
            running = read_record(edit.rows, self._shelf, self._key)
            if running and is_last:
                edit.delete(Record, [running.id])
            if running:
                messages = logs.append(edit, self._name, messages)
        self._appended()
        return messages


def interrupt(space: Space, name: str) -> bool:
    """Stop the conversation's replies, and wait until they are stored. False if it had none."""
    shelf = Log(space.rows, name).shelf(TURNS)
    with space.writing() as edit:
        Log(edit.rows, name).require()
        turns = edit.rows.members(Record, [shelf])
        for turn in turns:
            edit.set_record(shelf, turn.key, "interrupted", evidence=turn.evidence)
    deadline = time.monotonic() + PATIENCE_SECONDS
    while left := space.rows.get(Record, [turn.id for turn in turns]):
        if time.monotonic() > deadline:
            with space.writing() as edit:
                edit.delete(Record, left)
            return len(left) < len(turns)
        time.sleep(POLL_SECONDS / 4)
    return bool(turns)
