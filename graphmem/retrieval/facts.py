"""The facts that bear on a question, best first."""

from collections.abc import Mapping, Sequence
from datetime import datetime

from graphmem.analysis.terms import stem, terms
from graphmem.graph.facts import claims_in, facts_from, successors, timelines
from graphmem.index.snapshot import Snapshot
from graphmem.results import Fact
from graphmem.rows import Chunk

MOST_FACTS = 20
KEYLESS_CHUNKS = 10  # the best, whose links between names are listed as facts
AS_GOOD = 0.6  # of the best fact's match, what another needs where no shown passage states it


def ranked_facts(
    snapshot: Snapshot,
    chunks: Sequence[Chunk],
    shown: set[str],
    focus: set[str],
    weights: Mapping[str, float],
    as_of: datetime | None,
) -> list[Fact]:
    """From the relevant `chunks`, of which those with the `shown` ids are in the context.

    A fact ranks by the `weights` of the question's words that it holds, and then by its chunk.
    """
    best = {chunk.id for chunk in chunks[:KEYLESS_CHUNKS]}
    read = [chunk for chunk in chunks if chunk.id in best or chunk.extraction]
    claims = [
        claim
        for claim in claims_in(read)
        if claim.statement.by_llm
        or (claim.chunk.id in best and not focus.isdisjoint((claim.subject, claim.object)))
    ]
    history = timelines(snapshot, claims)
    known = {chunk.id for chunk in read}
    claims += [c for timeline in history.values() for c in timeline if c.chunk.id not in known]
    facts = facts_from(claims, history, as_of)

    by_term = {stem(word): weight for word, weight in weights.items()}
    matches = [_match(fact, by_term) for fact in facts]
    needed = max(AS_GOOD * max(matches, default=0), 1e-9)
    sources = {chunk.source_id for chunk in chunks if chunk.id in shown}
    is_kept = [
        match >= needed or not sources.isdisjoint(fact.source_ids)
        for fact, match in zip(facts, matches, strict=True)
    ]
    order = sorted(range(len(facts)), key=lambda at: (not facts[at].by_llm, -matches[at]))
    kept = [facts[at] for at in order if is_kept[at]]
    # An outdated fact is always listed, with what replaced it, so that its passage can be marked.
    outdated = [fact for fact in kept if fact.superseded]
    current = [fact for fact in kept if not fact.superseded][:MOST_FACTS]
    replacing = successors(outdated, facts, claims, history)
    return [*current, *(fact for fact in replacing if fact not in current), *outdated]


def _match(fact: Fact, by_term: Mapping[str, float]) -> float:
    held = set(terms(f"{fact.subject} {fact.predicate} {fact.object} {fact.slot}"))
    return sum(weight for term, weight in by_term.items() if term in held)
