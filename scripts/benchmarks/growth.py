"""How ingest, queries and edits grow with a space, on generated corpora.

    python scripts/benchmarks/growth.py [--passages N...] [--store URL] [--keep DIR]

The text is made up, and the embedder is a stand-in with 384 dimensions that costs almost nothing
(see `synthetic.py`). So the figures are graphmem's own work, and a real embedder's time comes on
top. Memory is that of graphmem's process: a Neo4j's is not counted.
A million passages take an hour.
"""

import json
import os
import random
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from itertools import islice
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

from measuring import (
    Installation,
    Json,
    installed,
    read_lines,
    report,
    report_edits,
    resident_megabytes,
    seconds,
    spread,
    store_options,
    time_queries,
)
from synthetic import World

from graphmem.limits import MEGABYTE

EDITS, COLD_RUNS = 20, 7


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
        peak_megabytes=resident_megabytes(os.getpid(), "VmHWM"),
        store_megabytes=None if installation.neo4j else megabytes(installation.folder / "store"),
    )


def megabytes(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.rglob("*")) // MEGABYTE


def spaced_out(file: Path) -> list[Json]:
    with file.open("rb") as lines:
        step = max(sum(1 for _ in lines) // EDITS, 1)
        lines.seek(0)
        return list(map(json.loads, islice(lines, random.randrange(step), None, step)))


def start(installation: Installation, question: str, size: int) -> None:
    """Once the snapshot's files are there."""
    command = [seconds(installation.run, "query", question) for _ in range(COLD_RUNS)]
    report("query from cold", passages=size, **spread(command))
    with installation.serve() as first:
        report("first query", passages=size, seconds=seconds(first.query, question))
        note = {"id": "first write", "text": f"A note on this question: {question}"}
        report("first write", passages=size, seconds=seconds(first.add, [note]))
        first.delete(note["id"])


def serve(installation: Installation, corpus: Path, size: int, questions: list[Json]) -> None:
    labels = {"passages": size}
    with installation.serve() as service, installation.serve() as second:
        if (count := service.call("GET", "")["sources"]) != size:
            raise SystemExit(f"The store in {installation.folder} has {count} sources: remove it.")
        report("query", **labels, **time_queries(service, questions))
        report("filtered query", **labels, **time_queries(service, questions, filtered=True))
        time_queries(second, questions)
        report("second server", **labels, own_megabytes=resident_megabytes(second.pid, "RssAnon"))
        report_edits(service, spaced_out(corpus), **labels)
        report("server", **labels, peak_megabytes=resident_megabytes(service.pid, "VmHWM"))


def build(installation: Installation, size: int) -> None:
    installation.overrides = {"embedder": f"onnx:{installation.folder / 'embedder'}"}
    if not installation.holds("default"):
        took = seconds(lambda: World(size).write(installation.folder))
        report("generate", passages=size, seconds=took)
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            process.submit(ingest, installation, size).result()


def measure(installation: Installation, size: int, question_count: int) -> None:
    world = installation.folder
    first, *questions = read_lines(world / "questions.jsonl", question_count + 1)
    with TemporaryDirectory() as empty:
        overrides = installation.overrides | {"snapshots": empty, "snapshot_chunks": 2 * size}
        took = seconds(replace(installation, overrides=overrides).run, "query", first["question"])
    report("query from cold, without the files", passages=size, seconds=took)
    installation.run("status")
    start(installation, first["question"], size)
    serve(installation, world / "corpus.jsonl", size, questions)


def main() -> None:
    parser = store_options(__doc__)
    parser.add_argument("--passages", type=int, nargs="+", default=[600, 60_000], metavar="N")
    parser.add_argument("--questions", type=int, default=200)
    options = parser.parse_args()
    for size in options.passages:
        with installed(options.keep and options.keep / str(size), options.store) as installation:
            build(installation, size)
            measure(installation, size, options.questions)


if __name__ == "__main__":
    main()
