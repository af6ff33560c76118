"""How long a store of an earlier release takes to answer, and to come up to date.

    python scripts/benchmarks/upgrade.py DATA --release FOLDER [--store URL] [--passages N...]

FOLDER is a checkout of that release, which ingests `hotpotqa/corpus.jsonl` with the stand-in
embedder of `synthetic.py`. The times are then of this release, through Python.
"""

import subprocess
import sys
from pathlib import Path

from measuring import (
    Installation,
    installed,
    read_lines,
    report,
    seconds,
    store_options,
    write_lines,
)
from synthetic import World

from graphmem import Memory


def ingest_with(release: Path, installation: Installation, file: Path) -> None:
    program = "import sys, graphmem\nwith graphmem.Memory() as memory: memory.ingest(sys.argv[1])"
    command = [sys.executable, "-c", program, file]
    subprocess.run(command, cwd=release, env=installation.environment, check=True)


def measure(memory: Memory, questions: list[str]) -> dict[str, float]:
    first, *others = questions
    return {
        "first_query": seconds(memory.query, first),
        "slowest_query_meanwhile": max(seconds(memory.query, each) for each in others),
        "then_up_to_date": seconds(memory.wait),
    }


def main() -> None:
    parser = store_options(__doc__, keep=False)
    parser.add_argument("data", type=Path)
    parser.add_argument("--release", type=Path, required=True, metavar="FOLDER")
    parser.add_argument("--passages", type=int, nargs="+", default=[100, 9823], metavar="N")
    options = parser.parse_args()
    asked = [each["question"] for each in read_lines(options.data / "hotpotqa/questions.jsonl", 20)]
    for size in options.passages:
        with installed(neo4j=options.store) as installation:
            World(10).write(scratch := installation.folder)
            installation.overrides = {"embedder": f"onnx:{scratch / 'embedder'}"}
            passages = read_lines(options.data / "hotpotqa/corpus.jsonl", size)
            ingest_with(options.release, installation, write_lines(scratch / "old.jsonl", passages))
            with installation.open() as memory:
                times = measure(memory, asked)
                report("upgrade", passages=size, **times, stale=bool(memory.status().stale))


if __name__ == "__main__":
    main()
