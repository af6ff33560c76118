"""How often and how lately each memory was used. A query only counts; a timer does the writing."""

import threading
import time
from collections import Counter, defaultdict
from contextlib import suppress
from typing import NamedTuple

from graphmem.agents.notes import NOTE_KINDS
from graphmem.agents.policy import read_policy
from graphmem.errors import GraphmemError
from graphmem.results import Result
from graphmem.rows import Record, Source
from graphmem.spaces import Space, Spaces, record_id

USES = "_uses"
FLUSH_SECONDS = 5.0


class Use(NamedTuple):
    times: int = 0
    last: float = 0  # in Unix seconds


def uses_in(space: Space) -> dict[str, Use]:
    return {record.key: Use(*record.value) for record in space.rows.members(Record, [USES])}


class UseCounter:
    def __init__(self, spaces: Spaces) -> None:
        self._spaces = spaces
        self._counts: dict[str, Counter[tuple[str, str]]] = defaultdict(Counter)  # kind and id
        self._timer: threading.Timer | None = None
        self._counting = threading.Lock()
        self._flushing = threading.Lock()

    def count(self, result: Result) -> None:
        """What made it into the context has been used."""
        used = {(p.space, p.kind, p.source_id) for p in result.passages if p.citation}
        with self._counting:
            for space, kind, id in used:
                self._counts[space][kind, id] += 1
            if used and not self._timer:
                self._timer = threading.Timer(FLUSH_SECONDS, self.flush)
                self._timer.daemon = True
                self._timer.start()

    def flush(self) -> None:
        with self._flushing:
            with self._counting:
                counts, self._counts = self._counts, defaultdict(Counter)
                if self._timer:
                    self._timer.cancel()
                self._timer = None
            for name, used in counts.items():
                with suppress(GraphmemError):  # a lost count is not worth failing for
                    _add(self._spaces[name], used)


def _add(space: Space, used: Counter[tuple[str, str]]) -> None:
    """Documents are counted only where the policy could forget them."""
    policy = read_policy(space)
    kinds = {*NOTE_KINDS, *(policy.kinds if policy else ())}
    if not (counts := {id: times for (kind, id), times in used.items() if kind in kinds}):
        return
    with space.writing() as edit:
        stored = edit.rows.get(Record, [record_id(USES, id) for id in counts]).values()
        before = {record.key: Use(*record.value).times for record in stored}
        for id in edit.rows.get(Source, counts):
            use = Use(before.get(id, 0) + counts[id], time.time())
            edit.set_record(USES, id, list(use), evidence=[id])
