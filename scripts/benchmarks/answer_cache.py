"""How many rewordings reach the answer cache's confirming call, and the tokens that hits save.

    python scripts/benchmarks/answer_cache.py DATA [--pairs 300]

DATA holds question-pairs.jsonl, whose lines have `source`, `a`, `b` and `same`. Quora has no
documents, so each pair gets a made-up passage that repeats its first question, among 1,000 passages
of `hotpotqa`. The fake model confirms by the pair's label, so this does not measure a real one.
"""

import argparse
from collections import defaultdict
from pathlib import Path
from statistics import fmean

from measuring import installed, read_lines, report

from fake_llm import FakeLLM  # isort: skip  (`measuring` puts the tests on the path)
from graphmem.retrieval.answer_cache import CONFIRM

ANSWER = "A made-up answer, of about the length that a real one has. " * 4 + "[1]"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--pairs", type=int, default=300, help="of each source")
    given = parser.parse_args()
    by_source = defaultdict(list)
    for pair in read_lines(given.data / "question-pairs.jsonl"):
        by_source[pair["source"]].append(pair)
    pairs = [pair for each in by_source.values() for pair in each[: given.pairs]]
    passages = read_lines(given.data / "hotpotqa/corpus.jsonl", 1000)
    with installed() as installation, FakeLLM() as llm:
        with installation.open() as memory:
            memory.add([{"text": each["text"]} for each in passages])
            memory.add([f"Someone asked: {pair['a']} Here is the reply." for pair in pairs])
        installation.overrides = {"llm_model": "fake", "openai_base_url": llm.url}
        llm.on("Answer the question", ANSWER)
        outcomes = defaultdict(list)
        with installation.open() as memory:
            for pair in pairs:
                llm.on(CONFIRM, {"same": bool(pair["same"])})
                first = memory.query(pair["a"], answer=True)
                llm.requests.clear()
                second = memory.query(pair["b"], answer=True)
                reached = second.cached or bool(llm.asked(CONFIRM))
                outcomes[pair["source"], bool(pair["same"])].append(
                    (reached, first.usage.tokens, second.usage.tokens, second.cached)
                )
    for (source, same), rows in sorted(outcomes.items()):
        reached, first, second, _ = map(fmean, zip(*rows, strict=True))
        hits = [tokens for _, _, tokens, cached in rows if cached]
        report(
            f"{source}, {'true' if same else 'false'} pairs",
            pairs=len(rows),
            reach_the_call=100 * reached,
            first_tokens=first,
            second_tokens=second,
            tokens_of_a_hit=fmean(hits) if hits else None,
        )


if __name__ == "__main__":
    main()
