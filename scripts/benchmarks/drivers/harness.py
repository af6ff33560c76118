"""Times one system, in its own environment: `job.json` in, `outcome.json` out."""

import json
import time
from pathlib import Path
from typing import Protocol

Passage = dict[str, str]


class System(Protocol):
    def index(self, passages: list[Passage]) -> None: ...

    def retrieve(self, question: str) -> str:
        """The context, with no answer written."""

    def stored(self) -> dict[str, int]: ...

    def close(self) -> None: ...


def whole(passage: Passage) -> str:
    """For a system that has no field for a title."""
    return f"{passage['title']}\n{passage['text']}"


def measure(system: System) -> None:
    job = json.loads(Path("job.json").read_text())
    try:
        start = time.perf_counter()
        system.index(job["passages"])
        indexing_seconds, indexed_at = time.perf_counter() - start, time.time()
        contexts, times = [], []
        for question in job["questions"]:
            start = time.perf_counter()
            contexts.append(system.retrieve(question))
            times.append(time.perf_counter() - start)
        outcome = {
            "indexing_seconds": indexing_seconds,
            "indexed_at": indexed_at,
            "retrieval_seconds": times,
            "contexts": contexts,
            "stored": system.stored(),
        }
    finally:
        system.close()
    Path("outcome.json").write_text(json.dumps(outcome))
