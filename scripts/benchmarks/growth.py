"""How ingest, queries and edits grow with a space, on generated corpora.

    python scripts/benchmarks/growth.py [--passages N...] [--store URL] [--keep DIR]

The text is made up, and the embedder is a stand-in with 384 dimensions that costs almost nothing
(see `synthetic.py`). So the figures are graphmem's own work, and a real embedder's time comes on
top. Memory is that of graphmem's process: a Neo4j's is not counted.
"""

import json
import os
import random
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import islice
from multiprocessing import get_context
from pathlib import Path

from measuring import (
    Installation,
    Json,
    installed,
    read_lines,
    report,
    report_edits,
    resident_megabytes,
    seconds,
    store_options,
    time_queries,
)
from synthetic import World

from graphmem.limits import MEGABYTE

EDITS = 20


def ingest(installation: Installation, size: int) -> None:
    """In a process of its own, so that the peak of memory is the ingest's."""
    tenths: list[float] = []

    def note(step: str, done: int, _: int | None) -> None:
        while step == "Indexing" and done * 10 >= size * (len(tenths) + 1):
            tenths.append(round(time.perf_counter() - start, 1))
            spent = {"seconds": tenths[-1], "cpu_seconds": time.process_time()}
            report("indexed", done=done, **spent, megabytes=resident_megabytes(os.getpid()))

    with installation.open() as memory:
        start = time.perf_counter()
        done = memory.ingest(installation.folder / "corpus.jsonl", progress=note)
        took, status = time.perf_counter() - start, memory.status()
    if done.problems:
        raise RuntimeError(done.problems[0])
    report(
        "ingest",
        passages=status.sources,
        entities=status.entities,
        communities=status.communities,
        seconds=took,
        cpu_seconds=time.process_time(),
        seconds_at_each_tenth=tenths,
        final_clustering_seconds=took - tenths[-1],
        peak_megabytes=resident_megabytes(os.getpid(), peak=True),
        store_megabytes=None if installation.neo4j else megabytes(installation.folder / "store"),
    )


def megabytes(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.rglob("*")) // MEGABYTE


def spaced_out(file: Path, size: int) -> list[Json]:
    step = max(size // EDITS, 1)
    with file.open("rb") as lines:
        return list(map(json.loads, islice(lines, random.randrange(step), None, step)))


def serve(installation: Installation, size: int, question_count: int) -> None:
    first, *questions = read_lines(installation.folder / "questions.jsonl", question_count + 1)
    with installation.serve() as service:
        report("first query", passages=size, seconds=seconds(service.query, first["question"]))
        if service.call("GET", "")["sources"] != size:
            raise SystemExit(f"The store kept in {installation.folder} is incomplete: remove it.")
        report("query", passages=size, **time_queries(service, questions))
        report("filtered query", passages=size, **time_queries(service, questions, filtered=True))
        report_edits(service, spaced_out(installation.folder / "corpus.jsonl", size), passages=size)
        report("server", passages=size, peak_megabytes=resident_megabytes(service.pid, peak=True))


def measure(installation: Installation, size: int, question_count: int) -> None:
    installation.overrides = {"embedder": f"onnx:{installation.folder / 'embedder'}"}
    if not installation.holds("default"):
        took = seconds(lambda: World(size).write(installation.folder))
        report("generate", passages=size, seconds=took)
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            process.submit(ingest, installation, size).result()
    serve(installation, size, question_count)


def main() -> None:
    parser = store_options(__doc__)
    parser.add_argument("--passages", type=int, nargs="+", default=[100_000], metavar="N")
    parser.add_argument("--questions", type=int, default=200)
    options = parser.parse_args()
    for size in options.passages:
        with installed(options.keep and options.keep / str(size), options.store) as installation:
            measure(installation, size, options.questions)


if __name__ == "__main__":
    main()
