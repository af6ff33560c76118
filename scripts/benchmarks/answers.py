"""How many questions a model answers rightly from graphmem's context, as a model judges them.

    python scripts/benchmarks/answers.py DATA [--keep STORES] [--only SET...] [--skip N] [--count N]

The model is that of GRAPHMEM_LLM_MODEL. It only answers and judges: the sources are ingested with
no LLM. The questions are shuffled in a fixed order, so `--skip 100` gives others to tune on than
the 100 that are reported. No request shows a reference answer until every question is answered.
"""

import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import Literal

from measuring import Json, report, write_lines
from pydantic import BaseModel
from sets import arguments, budget_of, ingested

from graphmem import Memory
from graphmem.models.usage import Meter

JUDGE = (
    "Judge an answer against the reference, strictly. right: it gives all that the reference does, "
    "in any words, and nothing that contradicts it; a date may be given in another form, and "
    "further details do no harm. partly: it gives only some of the reference, or is vaguer, or "
    "offers it as one of several guesses. wrong: anything else, or no answer."
)


class Verdict(BaseModel):
    verdict: Literal["right", "partly", "wrong"]


def answered(memory: Memory, space: str, case: Json, budget: int) -> Json:
    result = memory.query(
        case["question"], space, max_tokens=budget, as_of=case.get("asked_at"), answer=True
    )
    return case | {"space": space, "given": result.answer, "tokens": result.context_tokens}


def judged(memory: Memory, case: Json) -> Json:
    reference = " / ".join(map(str, case["answers"]))
    task = f"Question: {case['question']}\nReference: {reference}\nAnswer: {case['given']}"
    prompt = [{"role": "system", "content": JUDGE}, {"role": "user", "content": task}]
    chat = memory._engine.space(case["space"]).models.chats.require("answer")
    return case | chat.structured(prompt, Verdict, Meter(), max_tokens=50).model_dump()


def measure(store: str, data: Path, name: str, sample: slice, at_once: int) -> list[Json]:
    with Memory(store, llm_model=None, models={}) as keyless:
        parts = ingested(keyless, data, name)
    cases = [(p.space, q) for p in parts for q in p.questions if not q.get("unanswerable")]
    random.Random(0).shuffle(cases)
    with (
        Memory(store, llm_concurrency=at_once, answer_cache=False) as memory,
        ThreadPoolExecutor(at_once) as pool,
    ):
        given = list(pool.map(lambda each: answered(memory, *each, budget_of(name)), cases[sample]))
        return list(pool.map(lambda case: judged(memory, case), given))


def main() -> None:
    parser = arguments(__doc__, ["locomo"])
    parser.add_argument("--skip", type=int, default=0)
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--at-once", type=int, default=8, help="requests to the model")
    parser.add_argument("--out", type=Path, help="a file for every answer and its verdict")
    options = parser.parse_args()
    sample, everything = slice(options.skip, options.skip + options.count), []
    for name in options.only:
        with TemporaryDirectory() as scratch:
            store = str(options.keep / name) if options.keep else scratch
            cases = measure(store, options.data, name, sample, options.at_once)
        tokens = [case["tokens"] for case in cases]
        verdicts = Counter(case["verdict"] for case in cases)
        report("answers", set=name, **verdicts, mean_tokens=fmean(tokens), most_tokens=max(tokens))
        everything += cases
    if options.out:
        write_lines(options.out, everything)


if __name__ == "__main__":
    main()
