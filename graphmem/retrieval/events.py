"""Streams of events that any thread can end, even while the model is silent."""

import threading
from collections.abc import Callable, Generator
from typing import Any

from graphmem.errors import BadReply
from graphmem.models.chat import Chat, Messages
from graphmem.models.usage import Meter
from graphmem.results import Event


class Stop:
    """Tells a reply to end, and hangs up whatever it is waiting for."""

    def __init__(self) -> None:
        self.is_set = False
        self._actions: list[Callable[[], object]] = []
        self._lock = threading.Lock()

    def then(self, action: Callable[[], object]) -> None:
        """Run `action` on stopping, or at once if that has happened."""
        with self._lock:
            if not self.is_set:
                self._actions.append(action)
                return
        action()

    def set(self) -> None:
        with self._lock:
            self.is_set = True
            actions, self._actions = self._actions, []
        for action in reversed(actions):
            action()


def write(chat: Chat, prompt: Messages, length: int, meter: Meter, stop: Stop) -> str:
    """A whole reply, which is streamed only so that stopping can hang it up."""
    with chat.stream(prompt, meter, max_tokens=length) as stream:
        stop.then(stream.close)
        text = "".join(stream).strip()
    if stop.is_set:
        raise BadReply("The reply was interrupted.")
    return text


class Events(Generator[Event, None, None]):
    """Like a generator, but `close` also works while another thread waits for the next event."""

    def __init__(self, produce: Callable[[Stop], Generator[Event]]) -> None:
        self._stop = Stop()
        self._events = produce(self._stop)
        self._reading = threading.Lock()
        self._closed = False

    def send(self, value: None) -> Event:
        try:
            with self._reading:
                if not self._closed:
                    event = next(self._events)
        finally:
            self._settle()
        if self._closed:
            raise StopIteration
        return event

    def throw(self, *error: Any) -> Event:
        return self._events.throw(*error)

    def close(self) -> None:
        self._closed = True
        self._stop.set()
        self._settle()

    def _settle(self) -> None:
        """A running generator cannot be closed, so this falls to the last thread that leaves."""
        if self._closed and self._reading.acquire(blocking=False):
            try:
                self._events.close()
            finally:
                self._reading.release()
