"""Everyday speed, keyless and with the real embedder.

    python scripts/benchmarks/speed.py DATA [--store URL] [--keep DIR] [--only NAME...]

DATA holds `hotpotqa/` and `2wiki/`, each with `corpus.jsonl` and `questions.jsonl`. hotpotqa is
ingested once, and every measurement leaves its passages in place. The clients share the machine
with the server, so its rates are on the low side.
"""

import json
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException
from itertools import cycle
from pathlib import Path
from typing import NamedTuple

from measuring import (
    Installation,
    Json,
    Service,
    installed,
    read_lines,
    report,
    report_edits,
    resident_megabytes,
    seconds,
    spread,
    store_options,
    time_queries,
    write_lines,
)

from graphmem.documents import Document
from graphmem.ingest.chunking import embedded_text, split
from graphmem.models.embedding import load_embedder
from graphmem.settings import Settings

MEASUREMENTS = ("embedding", "ingest", "query", "edits", "cold", "crowd", "workers", "spaces")
EDITS, COLD_RUNS, CLIENTS, PASSAGES_PER_SPACE = 30, 5, 32, 3
WARMING_SECONDS = 6


class Reply(NamedTuple):
    at: float
    seconds: float
    ok: bool


@dataclass
class Bench:
    installation: Installation
    passages: list[Json]
    questions: list[Json]
    others: list[Json]  # passages that are not in the store
    crowd_seconds: float
    space_count: int
    embedding_seconds: float | None = None

    def embedding(self) -> None:
        embedder = load_embedder(Settings())
        chunks = [
            c for each in self.passages for c in split(Document(**each).to_source(), embedder)
        ]
        texts = [embedded_text(chunk, embedder) for chunk in chunks]
        self.embedding_seconds = seconds(embedder.embed, texts)
        report("embedding alone", chunks=len(texts), seconds=self.embedding_seconds)

    def ingest(self) -> None:
        """The whole command, from its start to its exit."""
        with self.installation.open() as memory:
            if "default" in memory.spaces():
                memory.delete_space("default")
        file = write_lines(self.installation.folder / "corpus.jsonl", self.passages)
        took = seconds(self.installation.run, "ingest", file)
        ratio = self.embedding_seconds and took / self.embedding_seconds
        report("ingest", passages=len(self.passages), seconds=took, times_embedding=ratio)

    def query(self) -> None:
        with self.installation.serve() as service:
            report("first REST query", ms=1000 * seconds(service.query, "Where is Paris?"))
            report("REST query", **time_queries(service, self.questions))

    def edits(self) -> None:
        with self.installation.serve() as service:
            service.query("Where is Paris?")
            report_edits(service, random.sample(self.passages, EDITS))

    def cold(self) -> None:
        run, questions = self.installation.run, self.questions[:COLD_RUNS]
        report("cold query", **spread([seconds(run, "query", q["question"]) for q in questions]))
        report("--help", **spread([seconds(run, "--help") for _ in range(COLD_RUNS)]))

    def crowd(self) -> None:
        """Clients ask without pause while the server ingests, and for a while afterwards."""
        stop = threading.Event()
        with self.installation.serve() as service, ThreadPoolExecutor(CLIENTS) as pool:
            service.query("Where is Paris?")
            start = time.monotonic()
            clients = [pool.submit(_ask, service, self.questions, stop) for _ in range(CLIENTS)]
            try:
                _ingest_in_background(service, self.others)
                ingested = time.monotonic()
                time.sleep(max(start + self.crowd_seconds - ingested, self.crowd_seconds / 4))
            finally:
                stop.set()
            replies = [reply for client in clients for reply in client.result()]
            end = time.monotonic()
        during = [reply for reply in replies if reply.at < ingested]
        after = [reply for reply in replies if reply.at >= ingested]
        report("crowd during an ingest", added=len(self.others), **_load(during, ingested - start))
        report("crowd after it", **_load(after, end - ingested))
        with self.installation.open() as memory:
            memory.delete([each["id"] for each in self.others])

    def workers(self) -> None:
        for count in (1, 2):
            with self.installation.serve("--workers", str(count)) as service:
                _crowd(service, self.questions, WARMING_SECONDS)
                load = _load(_crowd(service, self.questions, duration := 20), duration)
            report("workers", workers=count, **load)

    def spaces(self) -> None:
        """A new server is asked once in each space, so that every one is idle when asked."""
        size, passages = PASSAGES_PER_SPACE, cycle(self.passages)
        content = {f"s{n}": [next(passages) for _ in range(size)] for n in range(self.space_count)}
        with installed(neo4j=self.installation.neo4j) as installation:
            with installation.serve() as service:
                filling = [seconds(service.add, each, name) for name, each in content.items()]
                service.add([next(passages)], "default")
                peak = resident_megabytes(service.pid, "VmHWM")
            report("make a small space", **spread(filling), peak_megabytes=peak)
            with installation.serve() as service:
                service.query("Where is Paris?")
                times, resident = [], []
                for name, each in content.items():
                    times.append(seconds(service.query, f"What is {each[0]['title']}?", name))
                    resident.append(resident_megabytes(service.pid))
            quarters = [resident[(len(resident) - 1) * n // 4] for n in range(5)]
            report("first query of an idle space", **spread(times), megabytes_by_quarter=quarters)


def _ask(service: Service, questions: list[Json], stop: threading.Event) -> list[Reply]:
    """With the plainest client, which leaves the most processor time to the server."""
    bodies = cycle(json.dumps({"query": q["question"]}) for q in random.choices(questions, k=500))
    url, headers, replies = service.client.base_url, {"Content-Type": "application/json"}, []
    with closing(HTTPConnection(url.host, url.port, timeout=60)) as connection:
        while not stop.is_set():
            start, ok = time.monotonic(), False
            with suppress(OSError, HTTPException):
                connection.request(
                    "POST", "/v1/spaces/default/query", next(bodies).encode(), headers
                )
                response = connection.getresponse()
                ok = bool(response.read()) and response.status == 200
            if not ok:
                connection.close()  # the next request opens it again
            replies.append(Reply(now := time.monotonic(), now - start, ok))
    return replies


def _crowd(service: Service, questions: list[Json], duration: float) -> list[Reply]:
    stop, end = threading.Event(), time.monotonic() + duration
    with ThreadPoolExecutor(CLIENTS) as pool:
        clients = [pool.submit(_ask, service, questions, stop) for _ in range(CLIENTS)]
        time.sleep(duration)
        stop.set()
    return [reply for client in clients for reply in client.result() if reply.at <= end]


def _ingest_in_background(service: Service, passages: list[Json]) -> None:
    job = service.call("POST", "/documents", {"documents": passages})
    while job["state"] != "done":
        time.sleep(0.25)
        job = service.call("GET", f"/jobs/{job['id']}")
        if job["stalled"] or job["problems"]:
            raise RuntimeError(job["stalled"] or job["problems"])


def _load(replies: list[Reply], duration: float) -> Json:
    served = sum(reply.ok for reply in replies)
    times = spread([reply.seconds for reply in replies])
    rate = served / duration
    return {"seconds": duration, "errors": len(replies) - served, "per_second": rate, **times}


def main() -> None:
    parser = store_options(__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", choices=MEASUREMENTS, default=MEASUREMENTS)
    parser.add_argument("--passages", type=int, help="by default all 9,823")
    parser.add_argument("--questions", type=int, default=500)
    parser.add_argument("--crowd-seconds", type=float, default=60)
    parser.add_argument("--crowd-passages", type=int, default=500, help="ingested meanwhile")
    parser.add_argument("--spaces", type=int, default=1000)
    options = parser.parse_args()
    others = read_lines(options.data / "2wiki/corpus.jsonl", options.crowd_passages)
    with installed(options.keep, options.store) as installation:
        bench = Bench(
            installation,
            read_lines(options.data / "hotpotqa/corpus.jsonl", options.passages),
            read_lines(options.data / "hotpotqa/questions.jsonl", options.questions),
            [{**each, "id": f"other-{each['id']}"} for each in others],
            options.crowd_seconds,
            options.spaces,
        )
        wanted = set(options.only)
        if wanted - {"embedding", "spaces"} and not installation.holds("default"):
            wanted.add("ingest")
        for name in MEASUREMENTS:
            if name in wanted:
                getattr(bench, name)()


if __name__ == "__main__":
    main()
