"""graphmem beside its peers: the same passages, mock LLM and mock embeddings.

    python scripts/benchmarks/peers.py DATA --home DIR [--systems NAME...] [--passages N]

DATA holds `2wiki/corpus.jsonl` and `2wiki/questions.jsonl`. Each system runs in a process of its
own with its defaults: see `peer_processes.py` and `drivers/`. Imports and opening the empty store
are not timed. `mock_models.py` says what the mock does and does not show.
"""

import argparse
import sys
import time
from pathlib import Path

from measuring import Json, read_lines, report, spread
from mock_models import Tokens, mock_models, tally
from peer_processes import PEERS, Environments, add_environment_options, drive

SYSTEMS = ["graphmem", "graphmem-keyless", *PEERS]
PASSAGES_PER_QUESTION = 5


def sample(folder: Path, size: int) -> tuple[list[Json], list[Json]]:
    """The first questions, and their evidence among other passages."""
    questions = read_lines(folder / "questions.jsonl", max(size // PASSAGES_PER_QUESTION, 1))
    gold = {id for each in questions for id in each["gold"]}
    corpus = sorted(read_lines(folder / "corpus.jsonl"), key=lambda each: each["id"] not in gold)
    return sorted(corpus[:size], key=lambda each: each["id"]), questions


def measure(system: str, python: Path, passages: list[Json], questions: list[Json]) -> None:
    job = {"task": "time", "passages": passages, "questions": questions}
    with mock_models() as mock:
        before = time.process_time()
        outcome = drive(system, python, mock.url, job)
        mock_seconds = time.process_time() - before
    tokens, contexts = Tokens(), outcome["contexts"]
    sent = tally([call for call in mock.calls if call.at <= outcome["indexed_at"]], tokens)
    source_tokens = sum(tokens.count(f"{each['title']}\n{each['text']}") for each in passages)
    answered = [
        any(answer.lower() in context.lower() for answer in each["answers"])
        for each, context in zip(questions, contexts, strict=True)
    ]
    report(
        system,
        passages=len(passages),
        indexing_seconds=outcome["indexing_seconds"],
        per_source_token=sent["prompt_tokens"] / source_tokens,
        **spread(outcome["retrieval_seconds"]),
        context_tokens=sum(map(tokens.count, contexts)) // len(contexts),
        empty_contexts=contexts.count(""),
        answer_in_context=sum(answered) / len(answered),
        retrieval_calls=len(mock.calls) - sent["calls"],
        stored=outcome["stored"],
        mock_cpu_seconds=mock_seconds,
        **sent,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure graphmem beside its peers.")
    parser.add_argument("data", type=Path)
    parser.add_argument("--systems", nargs="+", choices=SYSTEMS, default=SYSTEMS)
    parser.add_argument("--passages", type=int, default=500)
    add_environment_options(parser)
    options = parser.parse_args()
    environments = Environments(options.home, options.python)
    passages, questions = sample(options.data / "2wiki", options.passages)
    for system in options.systems:
        python = Path(sys.executable)
        if system in PEERS:
            python = environments.install(system, *PEERS[system])
        measure(system, python, passages, questions)


if __name__ == "__main__":
    main()
