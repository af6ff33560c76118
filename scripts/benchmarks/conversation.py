"""How long an append, a window and a context take as a log grows, and what live chat costs.

    python scripts/benchmarks/conversation.py DATA [--store WHERE] [--messages N]

DATA holds locomo/*/, whose texts are sent as one conversation. Times are taken with no LLM.
Costs are the prompt tokens that the mock of `mock_models.py` receives.
"""

import argparse
import json
import secrets
import tempfile
import time
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path

from measuring import report, seconds, spread
from mock_models import Tokens, mock_models, tally

from graphmem import Memory
from graphmem.batching import batched
from graphmem.ingest.gathering import FEWEST_TOKENS

SAMPLES, PROFILE_ENTRIES = 100, 30
LIVE_MESSAGES = 100
OPENING_WORDS = {"whole": None, "short": 9, "very short": 3}
SHORT = (10, 100)  # messages in the conversations to compare with


def messages(data: Path) -> Iterator[dict[str, str]]:
    files = sorted(data.glob("locomo/*/corpus.jsonl"))
    texts = [json.loads(line)["text"] for file in files for line in file.read_bytes().splitlines()]
    if not texts:
        raise SystemExit(f"{data} has no locomo/*/corpus.jsonl.")
    for role, text in zip(cycle(["user", "assistant"]), cycle(texts)):
        yield {"role": role, "content": text}


def questions(data: Path) -> Iterator[str]:
    """A context is asked for something new, and not for a text that is stored already."""
    files = sorted(data.glob("locomo/*/questions.jsonl"))
    lines = (line for file in files for line in file.read_bytes().splitlines())
    return cycle(json.loads(line)["question"] for line in lines)


def measure(memory: Memory, data: Path, length: int) -> None:
    supply, asked = messages(data), questions(data)
    space = f"benchmark-{secrets.token_hex(4)}"
    chat = memory.conversation("chat", space)
    for done in range(0, length, 1000):
        chat.extend(islice(supply, min(1000, length - done)))
    for said in islice(supply, PROFILE_ENTRIES):
        memory.profile(space).set(" ".join(said["content"].split()[:10]))
    memory.wait()

    windows = {
        "window_last_10": lambda: chat.window(last=10),
        "window_2000_tokens": lambda: chat.window(max_tokens=2000),
        "context": lambda: memory.context(next(asked), space, conversation="chat"),
        "query_alone": lambda: memory.query(next(asked), space),
    }
    times = {name: [seconds(each) for _ in range(SAMPLES)] for name, each in windows.items()}

    times["append"], times["append_until_found"] = [], []
    for _ in range(SAMPLES):
        start = time.perf_counter()
        sent = chat.append(next(supply))
        times["append"].append(time.perf_counter() - start)
        assert memory.query(sent.content, space, sources=[sent.source_id]).passages
        times["append_until_found"].append(time.perf_counter() - start)
        memory.wait()
    # Back to back, each competes with the indexing of those before it.
    burst = [seconds(lambda: chat.append(next(supply))) for _ in range(SAMPLES)]
    times["append_in_a_burst"] = burst
    memory.wait()
    memory.delete_space(space)
    for name, each in times.items():
        report(name, messages=length, **spread(each))


def live_cost(texts: list[str], per_pause: int) -> dict[str, object]:
    """All are the user's, which is the dearest case.

    Waiting stands in for a pause of any length under an hour. That starts a reading only once
    `FEWEST_TOKENS` have gathered, which is when the caller waits here.
    """
    with (
        tempfile.TemporaryDirectory() as folder,
        mock_models() as mock,
        Memory(folder, llm_model="mock", openai_base_url=mock.url) as memory,
    ):
        gathered = 0
        for batch in batched(texts, per_pause):
            gathered += sum(memory.conversation("chat").append(text).tokens for text in batch)
            if gathered >= FEWEST_TOKENS:
                memory.wait()
                gathered = 0
        memory.wait()
        tokens = Tokens()
        sent, appended = tally(mock.calls, tokens), sum(map(tokens.count, texts))
    return {"appended": appended, "per_token": round(sent["prompt_tokens"] / appended, 1), **sent}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--store", help="by default a temporary folder")
    parser.add_argument("--messages", type=int, default=10_000)
    parser.add_argument("--cost", action="store_true", help="measure costs instead of times")
    options = parser.parse_args()
    if options.cost:
        whole = [each["content"] for each in islice(messages(options.data), LIVE_MESSAGES)]
        for name, length in OPENING_WORDS.items():
            texts = [" ".join(text.split()[:length]) for text in whole]
            for per_pause in (LIVE_MESSAGES, 10, 1):
                print(name, f"messages, {per_pause} between pauses:", live_cost(texts, per_pause))
        return
    with (
        tempfile.TemporaryDirectory() as folder,
        Memory(options.store or folder, llm_model=None, models={}) as memory,
    ):
        for length in (*SHORT, options.messages):
            measure(memory, options.data, length)


if __name__ == "__main__":
    main()
