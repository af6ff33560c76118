"""How much one tenant's large ingest slows another's append and query, through REST.

    python scripts/benchmarks/fairness.py DATA [--store URL] [--megabytes 20]

The large text is one Markdown file of the articles of `bbc`, repeated under numbered headings.
"""

import time
from itertools import count, cycle
from pathlib import Path

from measuring import (
    Service,
    installed,
    read_lines,
    report,
    resident_megabytes,
    seconds,
    spread,
    store_options,
)

PAUSE_SECONDS = 0.1  # between two turns of the other tenant


def large_text(data: Path, megabytes: float) -> str:
    parts, size = [], 0
    for number, article in enumerate(cycle(read_lines(data / "bbc/corpus.jsonl"))):
        parts.append(f"# Article {number}\n\n{article['text']}")
        if (size := size + len(parts[-1])) > megabytes * 1e6:
            break
    return "\n\n".join(parts)


def turn(service: Service, number: int) -> None:
    """An append, and a query that waits until it is searchable."""
    said = {"content": f"Parcel {number} goes to the harbour office."}
    service.call("POST", "/conversations/c/messages", {"messages": [said]}, "small")
    service.query(f"Where does parcel {number} go?", "small")


def main() -> None:
    parser = store_options(__doc__, keep=False)
    parser.add_argument("data", type=Path)
    parser.add_argument("--megabytes", type=float, default=20)
    given, numbers = parser.parse_args(), count()
    text = large_text(given.data, given.megabytes)
    with installed(neo4j=given.store) as installation, installation.serve() as service:

        def turns(many: int) -> list[float]:
            return [
                time.sleep(PAUSE_SECONDS) or seconds(turn, service, next(numbers))
                for _ in range(many)
            ]

        report("idle", **spread(turns(120)[20:]))
        start, busy = time.perf_counter(), []
        service.client.post("/v1/spaces/large/files?name=a.md", content=text).raise_for_status()
        while service.call("GET", "", space="large")["pending"]:
            busy += turns(20)
        report("during the ingest", **spread(busy), ingest_s=time.perf_counter() - start)
        report("server", peak_megabytes=resident_megabytes(service.pid, "VmHWM"))


if __name__ == "__main__":
    main()
