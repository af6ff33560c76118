"""How much of each question's evidence is in its context, beside plain search at the same budget.

python scripts/benchmarks/context.py DATA [--keep STORES] [--only SET...]
"""

from collections import defaultdict
from collections.abc import Iterable
from statistics import fmean

import numpy as np
from measuring import report
from sets import MIXED, Part, arguments, budget_of, ingested, opened, plain_scores

from graphmem import Memory
from graphmem.filters import Filter
from graphmem.retrieval.evaluation import Case, evidence_in_context, shown_sources
from graphmem.rows import Chunk
from graphmem.text.tokens import count_tokens

CANDIDATES = 100  # chunks, from which plain search fills the budget


def by_graphmem(memory: Memory, parts: list[Part], budget: int) -> dict[str, float]:
    """In percent."""
    figures = defaultdict(list)
    for part in parts:
        for each in part.questions:
            case, as_of = Case.model_validate(each), each.get("asked_at")
            result = memory.query(case.question, part.space, max_tokens=budget, as_of=as_of)
            figures["abstained" if case.unanswerable else "refused"].append(not result.found)
            if not case.unanswerable:
                shown = evidence_in_context(case, result.context, shown_sources(result))
                figures["graphmem"].append(shown)
    return {name: round(100 * fmean(values), 1) for name, values in figures.items()}


def by_plain_search(memory: Memory, parts: list[Part], budget: int) -> dict[str, float]:
    figures = defaultdict(list)
    for part in parts:
        space = memory._engine.space(part.space)
        for each in part.questions:
            if (case := Case.model_validate(each)).unanswerable:
                continue
            snapshot = space.snapshot(Filter(as_of=each.get("asked_at")))
            for method, scores in plain_scores(snapshot, space.embedder(), case.question).items():
                best = np.argsort(-scores, kind="stable")[:CANDIDATES]
                chunks = snapshot.chunks(snapshot.visible(best))
                ranked = [(chunk.source_id, _headed(chunk)) for chunk in chunks]
                context, sources = fitting(ranked, budget, numbered=True)
                figures[method].append(evidence_in_context(case, context, sources))
    return {name: round(100 * fmean(values), 1) for name, values in figures.items()}


def fitting(
    ranked: Iterable[tuple[str, str]], budget: int, *, numbered: bool = False
) -> tuple[str, set[str]]:
    """Whole texts in their order while they fit, and the ids of their sources."""
    blocks, sources = list[str](), set()
    for source_id, text in ranked:
        block = f"[{len(blocks) + 1}] {text}" if numbered else text
        if (cost := count_tokens(block) + 2) <= budget:
            budget -= cost
            blocks.append(block)
            sources.add(source_id)
    return "\n\n".join(blocks), sources


def _headed(chunk: Chunk) -> str:
    date = chunk.timestamp.date().isoformat() if chunk.timestamp else ""
    heading = " ".join([chunk.title, *chunk.section, date, chunk.speaker or chunk.role])
    return f"{heading.strip()}\n{chunk.text}"


def main() -> None:
    options = arguments(__doc__, [*MIXED, "xquad"]).parse_args()
    rows = {}
    for name in options.only:
        with opened(options.keep, name) as memory:
            parts, budget = ingested(memory, options.data, name), budget_of(name)
            rows[name] = by_plain_search(memory, parts, budget) | by_graphmem(memory, parts, budget)
            report("evidence in context", set=name, **rows[name])
    if rows.keys() >= set(MIXED):
        methods = ("bm25", "vectors", "hybrid", "graphmem")
        means = {each: round(fmean(rows[name][each] for name in MIXED), 1) for each in methods}
        report("evidence in context", set="mean", **means)


if __name__ == "__main__":
    main()
