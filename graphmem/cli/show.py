"""Results as a person likes to read them."""

import re
from collections.abc import Iterable

from rich.console import Console
from rich.table import Table

from graphmem.cli.base import counted, inert
from graphmem.cli.terminal import say, short_path, usage_text
from graphmem.results import (
    CommunityInfo,
    Event,
    Passage,
    Result,
)
from graphmem.retrieval.evaluation import EvaluationScores

SHOWN_FACTS = 6
MEASURES = {
    "hit_rate": ("Hit rate", ".1%"),
    "precision": ("Precision", ".1%"),
    "recall": ("Recall", ".1%"),
    "f1": ("F1", ".1%"),
    "p50_ms": ("Latency p50, ms", ",.1f"),
    "p95_ms": ("Latency p95, ms", ",.1f"),
    "context_tokens": ("Context tokens", ",.0f"),
    "gold_share": ("Share from gold sources", ".1%"),
    "evidence_in_context": ("Evidence in context", ".1%"),
    "refused": ("Answerable, but nothing found", ".1%"),
    "abstained": ("Unanswerable, and nothing found", ".1%"),
    "answer_in_context": ("Answer in context", ".1%"),
    "exact_match": ("Answer exact match", ".1%"),
    "answer_f1": ("Answer F1", ".1%"),
    "coherence": ("Coherence, 1 to 5", ".2f"),
    "tokens_per_query": ("LLM tokens a query", ",.0f"),
    "cost_per_query": ("Cost a query", ".6f"),
}


def events(stream: Iterable[Event]) -> None:
    for kind, data in stream:
        if kind == "token":
            print(inert(data), end="", flush=True)
        elif kind == "done":
            _result(data)


def scores(modes: list[EvaluationScores]) -> None:
    table = Table(f"{modes[0].questions:,} questions, k = {modes[0].k}", box=None)
    for each in modes:
        table.add_column(each.mode, justify="right")
    for field, (name, form) in MEASURES.items():
        values = [getattr(each, field) for each in modes]
        if any(value is not None for value in values):
            table.add_row(name, *("" if value is None else format(value, form) for value in values))
    Console().print(table)


def _result(result: Result) -> None:
    cited = result.cited()
    if result.answer is not None:
        say("\n")
        cited = {n: item for n, item in cited.items() if f"[{n}]" in result.answer} or cited
    if not result.found:
        say(result.context)
        return
    for word, spelling in result.respelled.items():
        say((f"Searched for “{spelling}” in place of “{word}”.", "yellow"))
    for note in result.notes:
        say((note, "yellow"))
    for number, item in cited.items():
        if isinstance(item, Passage):
            _passage(item, result)
        elif isinstance(item, CommunityInfo):
            say(
                (f"[{number}] ", "cyan"),
                (item.title, "bold"),
                (f"  {counted(item.size, 'chunk')}", "dim"),
            )
            say(item.summary, indent=4)
        else:
            say((f"[{number}] ", "cyan"), str(item))
        say()
    for fact in [fact for fact in result.facts if fact.by_llm and fact.citation][:SHOWN_FACTS]:
        say(("• ", "dim"), str(fact), (f" [{fact.citation}]", "cyan"))
    if result.truncated:
        say(("The answer was cut off at the model's length limit.", "yellow"))
    for claim in result.unsupported or ():
        say(("Unsupported: ", "yellow"), claim)
    usage = f", LLM: {usage_text(result.usage)}" if result.usage.calls else ""
    say((f"Mode {result.mode}, {result.context_tokens:,} tokens of context{usage}", "dim"))


def _passage(passage: Passage, result: Result) -> None:
    heading = " > ".join(dict.fromkeys(filter(None, [passage.title[:200], *passage.section])))
    date = passage.timestamp.date().isoformat() if passage.timestamp else ""
    where = ", ".join(filter(None, [short_path(passage.source_id), passage.location, date]))
    say(
        (f"[{passage.citation}] ", "cyan"),
        (heading or passage.speaker, "bold"),
        (f"  {where}", "dim"),
    )
    say(reflowed(passage.text, passage.section), indent=4)
    reasons = [f"matches {', '.join(passage.why.terms[:8])}"] if passage.why.terms else []
    if passage.why.entity:
        origin = next(
            (p.citation for p in result.passages if p.id == passage.why.from_passage), None
        )
        reasons.append(
            f"reached through {passage.why.entity}" + (f" from [{origin}]" if origin else "")
        )
    if passage.why.corrects:
        reasons.append("may revise an earlier passage")
    say(("; ".join(reasons) or "close in meaning", "dim italic"), indent=4)


def reflowed(text: str, section: list[str] | None = None) -> str:
    """Without hard wrapping, and without the opening headings that its `section` shows above it."""
    opening = re.match(r"(?:#+ .*\s+)*", text)
    assert opening
    lines = opening[0].splitlines(keepends=True)
    shown = [name.strip("# ") for name in section or []]
    kept = [] if section is None else [x for x in lines if x.strip("# \r\n") not in shown]
    body = ("".join(kept) + text[opening.end() :]).lstrip("\n")
    if "```" in body or re.search(r"(?m)^# ", body):  # a line of code must not join a comment
        return body
    return re.sub(r"(?<=\S)\n(?=[^\W\d])", " ", body)
