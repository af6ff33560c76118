"""Runs one system, in its own environment: `job.json` in, `outcome.json` out."""

import json
import time
from pathlib import Path
from typing import Any, Protocol

Passage = dict[str, str]
Question = dict[str, str]
Rankings = dict[str, list[tuple[str, str]]]  # for each way to search: passage ids with texts


class System(Protocol):
    def index(self, passages: list[Passage]) -> None: ...

    def retrieve(self, question: str) -> str:
        """The context, with no answer written."""

    def stored(self) -> dict[str, int]: ...

    def close(self) -> None: ...


class RankingSystem(System, Protocol):
    def rank(self, question: Question, most: int) -> Rankings:
        """Its chunks, with the best first. `most` is for a system that must be told how many."""


def whole(passage: Passage) -> str:
    """For a system that has no field for a title, or for who wrote a message."""
    if "title" in passage:
        return f"{passage['title']}\n{passage['text']}"
    return f"{passage.get('speaker') or passage['role']}: {passage['text']}"


def measure(system: System) -> None:
    job = json.loads(Path("job.json").read_text())
    try:
        start = time.perf_counter()
        system.index(job["passages"])
        outcome = {"indexing_seconds": time.perf_counter() - start, "indexed_at": time.time()}
        outcome |= TASKS[job["task"]](system, job) | {"stored": system.stored()}
    finally:
        system.close()
    Path("outcome.json").write_text(json.dumps(outcome))


def _time(system: System, job: dict[str, Any]) -> dict[str, Any]:
    contexts, times = [], []
    for each in job["questions"]:
        start = time.perf_counter()
        contexts.append(system.retrieve(each["question"]))
        times.append(time.perf_counter() - start)
    return {"retrieval_seconds": times, "contexts": contexts}


def _rank(system: RankingSystem, job: dict[str, Any]) -> dict[str, Any]:
    return {"rankings": [system.rank(each, job["most"]) for each in job["questions"]]}


TASKS = {"time": _time, "rank": _rank}
