"""How often the answer cache takes one question for another, given the same evidence.

    python scripts/benchmarks/answer_cache.py DATA

DATA holds question-pairs.jsonl, whose lines have `source`, `a`, `b` and `same`. The rewrites were
tuned on the even lines, counted from 0, so the odd ones are the test.
"""

import argparse
import json
from collections import defaultdict
from pathlib import Path

from graphmem.retrieval.wording import normal_form


def rates(lines: list[str]) -> dict[str, dict[str, float]]:
    hits = defaultdict(list)
    for pair in map(json.loads, lines):
        kind = f"{pair['source']} {'true' if pair['same'] else 'false'} pairs"
        hits[kind].append(normal_form(pair["a"]) == normal_form(pair["b"]))
    return {
        kind: {"pairs": len(hit), "hits": sum(hit), "percent": round(100 * sum(hit) / len(hit), 2)}
        for kind, hit in sorted(hits.items())
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    file = parser.parse_args().data / "question-pairs.jsonl"
    with file.open(encoding="utf-8") as opened:
        lines = list(opened)
    halves = {"tuning": lines[::2], "test": lines[1::2], "all": lines}
    print(json.dumps({name: rates(half) for name, half in halves.items()}, indent=2))


if __name__ == "__main__":
    main()
