"""Every other feature, through each interface, on a small and a large space.

    python scripts/benchmarks/breadth.py DATA [--store URL] [--keep DIR] [--only FEATURE...]

DATA holds `hotpotqa/corpus.jsonl`. A store that `speed.py --keep` left behind serves as the large
space. Python and REST have the space loaded; the command line's time includes starting and loading
it. A feature that an interface lacks is null. Times are the median of a few runs, or of one if it
is slow.
"""

from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import median
from typing import NamedTuple
from urllib.parse import quote

from measuring import (
    Installation,
    Json,
    Service,
    installed,
    read_lines,
    report,
    seconds,
    store_options,
    write_lines,
)

from graphmem import Memory, connect

THEMES = "What are the main themes?"
NAMESPACE, RECORDS = "breadth", 100
MOST_RUNS, ENOUGH_SECONDS = 5, 0.5


class Feature(NamedTuple):
    name: str
    python: Callable[[], object]
    rest: tuple[str, str, Json | None] | None = None  # method, path and body
    command: tuple[str, ...] | None = None


def graph_features(memory: Memory, space: str) -> Iterator[Feature]:
    """The entities are much mentioned ones, which is the hard case."""
    topics = [topic for topic in memory.communities(space, depth=2) if topic.entities]
    hub, far = topics[0].entities[0].id, topics[len(topics) // 2].entities[-1].id
    yield Feature("status", partial(memory.status, space), ("GET", "", None), ("status",))
    yield Feature("sources", partial(memory.sources, space), ("GET", "/documents", None))
    yield Feature(
        "entity",
        partial(memory.entity, hub, space),
        ("GET", f"/entities/{hub}", None),
        ("entity", hub),
    )
    yield Feature(
        "path",
        partial(memory.path, hub, far, space),
        ("GET", f"/path?start={hub}&end={far}", None),
        ("path", hub, far),
    )
    yield Feature(
        "communities",
        partial(memory.communities, space, depth=2, limit=50),
        ("GET", "/communities?depth=2&limit=50", None),
        ("communities", "--depth", "2", "--limit", "50"),
    )
    yield Feature(
        "global",
        partial(memory.query, THEMES, space, mode="global"),
        ("POST", "/query", {"query": THEMES, "mode": "global"}),
        ("query", THEMES, "--mode", "global"),
    )
    yield Feature(
        "maintain", partial(memory.maintain, space), ("POST", "/maintain", None), ("maintain",)
    )
    yield Feature(
        "export", lambda: deque(memory.export(space), 0), ("GET", "/export", None), ("export",)
    )
    yield Feature(
        "graphml",
        lambda: deque(memory.export_graphml(space), 0),
        command=("export", "--format", "graphml"),
    )


def exploring_features(memory: Memory, space: str) -> Iterator[Feature]:
    """One letter matches the most names, and a typo has every word compared."""
    hub, *_, last = memory.entities(space, limit=50)
    longest = max(last.name.split(), key=len)
    slip = longest[:2] + longest[2:4][::-1] + longest[4:]
    searches = {"letter": hub.name[0], "prefix": hub.name[:4], "typo": slip}
    for kind, search in searches.items():
        yield Feature(
            f"name-{kind}",
            partial(memory.entities, space, search=search, limit=9),
            ("GET", f"/entities?limit=9&search={quote(search)}", None),
            ("entities", search, "--limit", "9"),
        )
    for what in ("facts", "timeline", "sources"):
        yield Feature(
            f"entity-{what}",
            partial(getattr(memory, f"entity_{what}"), hub.id, space, limit=30),
            ("GET", f"/entities/{hub.id}/{what}?limit=30", None),
            ("entity", hub.id, "--list", what, "--limit", "30"),
        )
    yield Feature("map", partial(memory.map, space), ("GET", "/map", None), ("map",))
    largest = memory.map(space, limit=1).regions[0].id or ""
    yield Feature(
        "map-part",
        partial(memory.map, space, root=largest),
        ("GET", f"/map?root={largest}", None),
        ("map", largest),
    )


def record_features(memory: Memory, space: str) -> Iterator[Feature]:
    value, records = (
        {"task": "Check the harbour's tide tables", "done": False},
        f"/records/{NAMESPACE}",
    )
    put = partial(memory.put_record, NAMESPACE, space=space, version=None)
    for number in range(RECORDS):
        put(str(number), {**value, "number": number})
    memory.wait()
    yield Feature(
        "record-get", partial(memory.record, NAMESPACE, "0", space), ("GET", f"{records}/0", None)
    )
    yield Feature("record-list", partial(memory.records, NAMESPACE, space), ("GET", records, None))
    yield Feature(
        "record-search",
        partial(memory.records, NAMESPACE, space, query="tides"),
        ("POST", records, {"query": "tides"}),
    )
    yield Feature(
        "record-put",
        partial(put, "0", value),
        ("PUT", f"{records}/0", {"value": value, "version": None}),
    )
    for number in range(RECORDS):
        memory.delete_record(NAMESPACE, str(number), space)
    memory.wait()


def milliseconds(work: Callable[[], object]) -> float:
    times: list[float] = []
    while len(times) < MOST_RUNS and sum(times) < ENOUGH_SECONDS:
        times.append(seconds(work))
    return round(1000 * median(times), 1)


class Bench(NamedTuple):
    installation: Installation
    memory: Memory
    service: Service
    space: str

    def measure(self, only: list[str] | None) -> None:
        size = self.memory.status(self.space).sources
        for each in (self.memory.query, self.service.query):
            each("Where is Paris?", self.space)
        self.memory.entities(self.space, search="a")  # the first search reads all names
        self.service.call("GET", "/entities?search=a", None, self.space)
        with connect(str(self.service.client.base_url)) as remote:
            for features in (graph_features, exploring_features):
                for feature in features(remote, self.space):
                    if not only or feature.name in only:
                        report(feature.name, passages=size, client_ms=milliseconds(feature.python))
        for features in (graph_features, exploring_features, record_features):
            for feature in features(self.memory, self.space):
                if not only or feature.name in only:
                    report(feature.name, passages=size, **self.time(feature))
        if not only or "import" in only:
            report("import", passages=size, **self._time_import())

    def time(self, feature: Feature) -> Json:
        rest, command, run = feature.rest, feature.command, self.installation.run
        return {
            "python_ms": milliseconds(feature.python),
            "rest_ms": rest and milliseconds(partial(self.service.call, *rest, self.space)),
            "cli_ms": command and milliseconds(partial(run, *command, "--space", self.space)),
        }

    def _time_import(self) -> Json:
        memory, run = self.memory, self.installation.run
        file = write_lines(self.installation.folder / "export.jsonl", memory.export(self.space))
        in_python = seconds(memory.restore, read_lines(file), "copy")
        memory.delete_space("copy")
        by_command = seconds(run, "import", file, "--space", "copy")
        memory.delete_space("copy")
        return {
            "python_ms": round(1000 * in_python),
            "rest_ms": None,
            "cli_ms": round(1000 * by_command),
        }


def main() -> None:
    parser = store_options(__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--small", type=int, default=100, metavar="N")
    parser.add_argument("--large", type=int, metavar="N", help="by default all 9,823")
    parser.add_argument("--only", nargs="+", metavar="FEATURE")
    options = parser.parse_args()
    with installed(options.keep, options.store) as installation, installation.open() as memory:
        sizes = {"small": options.small, "default": options.large}
        for space, size in sizes.items():
            if space not in memory.spaces():
                memory.add(read_lines(options.data / "hotpotqa/corpus.jsonl", size), space)
        with installation.serve() as service:
            for space in sizes:
                Bench(installation, memory, service, space).measure(options.only)


if __name__ == "__main__":
    main()
