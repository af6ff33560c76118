"""Prompt tokens sent at indexing for each source token, beside what a dry run foretells.

    python scripts/benchmarks/cost.py DATA

DATA holds `a_christmas_carol.txt` and `2wiki/corpus.jsonl`. The LLM is the mock of
`mock_models.py`, and the embedder is the real one, whose window sets the size of chunks. Tokens
are cl100k if TIKTOKEN_CACHE_DIR is set, and else graphmem's own estimate.
"""

from datetime import date, timedelta
from itertools import count
from pathlib import Path

from measuring import Json, installed, read_lines, report, store_options, write_lines
from mock_models import Mock, Tokens, mock_models, tally

from graphmem.memory import Memory

ADDITIONS = 20


def ingest(memory: Memory, mock: Mock, space: str, file: Path, texts: list[str]) -> None:
    estimate = memory.estimate(file, space).usage
    mock.calls.clear()
    done = memory.ingest(file, space)
    tokens = Tokens()
    sent, source_tokens = tally(mock.calls, tokens), sum(map(tokens.count, texts))
    report(
        space,
        chunks=done.chunks,
        extracted=done.extracted,
        source_tokens=source_tokens,
        per_source_token=sent["prompt_tokens"] / source_tokens,
        **sent,
        dry_run_calls=estimate.calls,
        dry_run_tokens=estimate.prompt_tokens,
        dry_run_error=estimate.prompt_tokens / sent["prompt_tokens"] - 1,
    )


def add_singly(memory: Memory, mock: Mock, space: str, passages: list[Json]) -> None:
    size, calls = memory.status(space).sources, []
    mock.calls.clear()
    for passage in passages:
        calls.append(memory.add(passage, space).usage.calls)
    sent = tally(mock.calls, Tokens())
    report(
        "add one",
        to_passages=size,
        additions=len(passages),
        mean_calls=sent["calls"] / len(passages),
        most_calls=max(calls),
        mean_prompt_tokens=sent["prompt_tokens"] // len(passages),
        **sent,
    )


def main() -> None:
    parser = store_options(__doc__, keep=False)
    parser.add_argument("data", type=Path)
    parser.add_argument("--passages", type=int, default=500)
    parser.add_argument("--large", type=int, default=3000, help="passages before adding one")
    options = parser.parse_args()
    corpus = read_lines(options.data / "2wiki/corpus.jsonl", options.large + ADDITIONS)
    carol, short = options.data / "a_christmas_carol.txt", corpus[: options.passages]
    with mock_models() as mock, installed(neo4j=options.store) as installation:
        installation.overrides = {"llm_model": "mock", "openai_base_url": mock.url}
        file = write_lines(installation.folder / "short.jsonl", short)
        days = (date(2024, 1, 1) + timedelta(number) for number in count())
        dated = [each | {"timestamp": next(days).isoformat()} for each in short]
        dated_file = write_lines(installation.folder / "dated.jsonl", dated)
        texts = [f"{each['title']}\n{each['text']}" for each in short]
        with installation.open() as memory:
            ingest(memory, mock, "carol", carol, [carol.read_text("utf-8")])
            ingest(memory, mock, "passages", file, texts)
            ingest(memory, mock, "dated passages", dated_file, texts)
            memory.add(corpus[options.passages : -ADDITIONS], "passages")
            add_singly(memory, mock, "passages", corpus[-ADDITIONS:])


if __name__ == "__main__":
    main()
