"""Wake those who wait for a space to change. Another process's writes show only by looking, so
one thread looks for all of them, once for each space."""

import threading
import time
from contextlib import suppress

from graphmem.spaces.space import Space

POLL_SECONDS = 0.1
RESTING = 4  # times as long as a round of looks took, so that many spaces leave time for requests


class HeadWatch:
    def __init__(self) -> None:
        self._waiting: dict[threading.Event, tuple[Space, tuple[str, int]]] = {}
        self._is_looking = False
        self._lock = threading.Lock()

    def wait(self, space: Space, epoch: str, revision: int, woken: threading.Event) -> None:
        """Until the space is no longer at this revision or cannot be read, or `woken` is set."""
        with self._lock:
            self._waiting[woken] = space, (epoch, revision)
            if not self._is_looking:
                self._is_looking = True
                threading.Thread(target=self._look, name="graphmem", daemon=True).start()
        try:
            woken.wait()
        finally:
            with self._lock:
                del self._waiting[woken]

    def _look(self) -> None:
        took = 0.0
        while True:
            time.sleep(max(POLL_SECONDS, RESTING * took))
            with self._lock:
                if not (waiting := self._waiting.copy()):
                    self._is_looking = False
                    return
            start, positions = time.monotonic(), dict[str, tuple[str, int] | None]()
            for woken, (space, seen) in waiting.items():
                if space.name not in positions:
                    positions[space.name] = _position(space)
                if positions[space.name] != seen:
                    woken.set()
            took = time.monotonic() - start


def _position(space: Space) -> tuple[str, int] | None:
    with suppress(Exception):  # whoever is woken meets the error again
        return (head := space.head()).epoch, head.revision
    return None
