"""What the benchmarks share: clocks, JSON lines, and a graphmem installation to measure."""

import argparse
import json
import os
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal
from urllib.parse import quote

import httpx
import numpy as np

from graphmem.memory import Memory
from graphmem.text.ids import make_id

sys.path.append(str(Path(__file__).resolve().parents[2] / "tests"))
from servers import GRAPHMEM, served_by_process

Json = dict[str, Any]


def report(measurement: str, **figures: object) -> None:
    rounded = {k: round(v, 3) if isinstance(v, float) else v for k, v in figures.items()}
    print(json.dumps({"measurement": measurement, **rounded}), flush=True)


def read_lines(file: Path, most: int | None = None) -> list[Json]:
    with file.open("rb") as lines:
        return [json.loads(line) for line in islice(lines, most)]


def write_lines(file: Path, lines: Iterable[Json]) -> Path:
    with file.open("w", encoding="utf-8") as out:
        out.writelines(json.dumps(line) + "\n" for line in lines)
    return file


def seconds(work: Callable[..., object], *arguments: Any) -> float:
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def spread(times: list[float]) -> Json:
    p50, p95, most = np.percentile(np.array(times) * 1000, [50, 95, 100]).round(1).tolist()
    return {"runs": len(times), "p50_ms": p50, "p95_ms": p95, "max_ms": most}


def resident_megabytes(pid: int, field: Literal["VmRSS", "VmHWM", "RssAnon"] = "VmRSS") -> int:
    """On Linux: now, at the peak, or without the mapped files that processes share."""
    status = Path(f"/proc/{pid}/status").read_text()
    return int(re.findall(rf"{field}:\s*(\d+)", status)[0]) // 1024


@dataclass
class Service:
    pid: int
    client: httpx.Client

    def call(self, method: str, path: str, body: Json | None = None, space: str = "default") -> Any:
        response = self.client.request(method, f"/v1/spaces/{space}{path}", json=body, timeout=None)
        response.raise_for_status()
        return response.json() if response.content and path != "/export" else {}

    def query(self, question: str, space: str = "default", **options: Any) -> list[str]:
        """The source ids of the passages."""
        result = self.call("POST", "/query", {"query": question, **options}, space)
        return [passage["source_id"] for passage in result["passages"]]

    def add(self, documents: list[Json], space: str = "default") -> None:
        self.call("POST", "/documents?wait=true", {"documents": documents}, space)

    def delete(self, id: str) -> None:
        self.call("DELETE", f"/documents/{quote(id, safe='')}")


@dataclass
class Installation:
    """One store and its settings, reached through Python, the command line or REST."""

    folder: Path  # for scratch files, and for the store if it is embedded
    neo4j: str | None = None
    overrides: dict[str, Any] = field(default_factory=dict)

    @property
    def settings(self) -> dict[str, Any]:
        store = self.neo4j or str(self.folder / "store")
        return {"store": store, "neo4j_realm": make_id(str(self.folder)), **self.overrides}

    @property
    def environment(self) -> dict[str, str]:
        named = {f"GRAPHMEM_{name.upper()}": str(value) for name, value in self.settings.items()}
        return {**os.environ, **named}

    def open(self) -> Memory:
        return Memory(**self.settings)

    def holds(self, space: str) -> bool:
        with self.open() as memory:
            return space in memory.spaces()

    def run(self, *arguments: str | Path) -> None:
        command = [GRAPHMEM, *arguments]
        subprocess.run(command, env=self.environment, stdout=subprocess.DEVNULL, check=True)

    @contextmanager
    def serve(self, *options: str) -> Iterator[Service]:
        with served_by_process(self.environment, *options) as (process, client):
            yield Service(process.pid, client)


@contextmanager
def installed(keep: Path | None = None, neo4j: str | None = None) -> Iterator[Installation]:
    """In the folder `keep`, or else for the length of the block. The LLM is off by default."""
    for name in ("GRAPHMEM_LLM_MODEL", "GRAPHMEM_MODELS"):
        os.environ.pop(name, None)
    if keep:
        keep.mkdir(parents=True, exist_ok=True)
        yield Installation(keep.resolve(), neo4j)
        return
    with TemporaryDirectory() as folder:
        installation = Installation(Path(folder), neo4j)
        try:
            yield installation
        finally:
            if neo4j:
                with installation.open() as memory:
                    for space in memory.spaces():
                        memory.delete_space(space)


def store_options(description: str | None, *, keep: bool = True) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--store", metavar="URL", help="a Neo4j, used in a realm of its own")
    if keep:
        parser.add_argument("--keep", type=Path, metavar="DIR", help="keep the store, or reuse it")
    return parser


def time_queries(service: Service, questions: list[Json], *, filtered: bool = False) -> Json:
    """Recall comes with the times, so that a quick but empty reply shows."""
    times, recalls = [], []
    for each in questions:
        options = {"metadata": each["metadata"]} if filtered else {}
        start = time.perf_counter()
        found = service.query(each["question"], **options)
        times.append(time.perf_counter() - start)
        recalls.append(len({*found[:5]} & {*each["gold"]}) / len(each["gold"]))
    return {**spread(times), "recall_at_5": float(np.mean(recalls))}


def report_edits(service: Service, passages: list[Json], /, **labels: object) -> None:
    """Delete stored passages one at a time, and then add each anew."""
    deletes = [seconds(service.delete, each["id"]) for each in passages]
    report("delete one", **labels, **spread(deletes))
    adds, searches, found = [], [], 0
    for each in passages:
        start = time.perf_counter()
        service.add([each])
        adds.append(time.perf_counter() - start)
        found += each["id"] in service.query(f"{each['title']} {each['text'][:60]}")
        searches.append(time.perf_counter() - start)
    report("add one", **labels, **spread(adds))
    report("add one, then query it", **labels, **spread(searches), found=found)
