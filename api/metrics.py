"""Prometheus metrics of one server. No label holds a space's name or any other user's text."""

import pickle
import threading
import time
from collections.abc import Iterator
from contextlib import suppress

from prometheus_client import CollectorRegistry, Counter, Histogram, Metric, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from graphmem.errors import GraphmemError
from graphmem.memory import Memory

from .streams import Streams
from .workers import Worker

SHARING_SECONDS = 5
_QUEUE = "graphmem_queued_sources"
_SECONDS = (0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 30, 120)


class Metrics(Collector):
    def __init__(self, memory: Memory, streams: Streams, worker: Worker | None) -> None:
        self._memory = memory
        self._streams = streams
        self.registry = CollectorRegistry()
        self._requests = Counter(
            "graphmem_requests",
            "Requests answered.",
            ["method", "route", "status"],
            registry=self.registry,
        )
        self._seconds = Histogram(
            "graphmem_request_seconds",
            "Time until a reply's last byte.",
            ["method", "route"],
            buckets=_SECONDS,
            registry=self.registry,
        )
        ProcessCollector(registry=self.registry)
        self.registry.register(self)
        self.exposed = _AllWorkers(self.registry, worker) if worker else self.registry

    def observe(self, method: str, route: str, status: int, seconds: float) -> None:
        self._requests.labels(method, route, status).inc()
        self._seconds.labels(method, route).observe(seconds)

    def collect(self) -> Iterator[Metric]:
        totals = self._memory.totals()
        tokens = CounterMetricFamily("graphmem_llm_tokens", "Tokens spent.", labels=["kind"])
        tokens.add_metric(["prompt"], totals.usage.prompt_tokens)
        tokens.add_metric(["completion"], totals.usage.completion_tokens)
        yield tokens
        yield CounterMetricFamily("graphmem_llm_calls", "Calls to chat models.", totals.usage.calls)
        yield CounterMetricFamily("graphmem_cache_hits", "Cached answers given.", totals.cache_hits)
        yield GaugeMetricFamily("graphmem_open_streams", "Event streams.", self._streams.open)
        with suppress(GraphmemError):  # the rest matters most when the store is down
            waiting = self._memory.backlog()
            yield GaugeMetricFamily(_QUEUE, "Accepted, not finished.", waiting)


class _AllWorkers(Collector):
    """A scrape reaches any one worker, so each leaves its figures in a file for the others."""

    def __init__(self, own: Collector, worker: Worker) -> None:
        self._own, self._worker, self._lock = own, worker, threading.Lock()
        threading.Thread(target=self._keep_sharing, daemon=True).start()

    def collect(self) -> Iterator[Metric]:
        yield from (family for family in self._share() if family.name == _QUEUE)
        merged: dict[str, Metric] = {}
        for file in sorted(self._worker.folder.glob("*.metrics")):
            for each in pickle.loads(file.read_bytes()):
                family = merged.setdefault(
                    each.name, Metric(each.name, each.documentation, each.type)
                )
                for name, labels, value, *_ in each.samples:
                    family.add_sample(name, labels | {"worker": file.stem}, value)
        yield from (family for family in merged.values() if family.name != _QUEUE)

    def _share(self) -> list[Metric]:
        families, file = list(self._own.collect()), self._worker.folder / str(self._worker.number)
        with self._lock, suppress(OSError):
            file.write_bytes(pickle.dumps(families))
            file.replace(file.with_suffix(".metrics"))
        return families

    def _keep_sharing(self) -> None:
        while True:
            self._share()
            time.sleep(SHARING_SECONDS)
