"""The facts that bear on a question, best first."""

from collections.abc import Mapping, Sequence
from datetime import datetime

from graphmem.analysis.terms import stem
from graphmem.graph.facts import grouped, successors, timelines
from graphmem.index.snapshot import Snapshot
from graphmem.results import Fact
from graphmem.retrieval.chunk_cache import CachedChunk
from graphmem.retrieval.passages import PassageReader
from graphmem.timelines import Claim

MOST_FACTS = 20
KEYLESS_CHUNKS = 10  # the best, whose links between names are listed as facts
AS_GOOD = 0.6  # of the best fact's match, what another needs where no shown passage states it


def ranked_facts(
    snapshot: Snapshot,
    reader: PassageReader,
    chunks: Sequence[CachedChunk],
    shown: set[str],
    focus: set[str],
    weights: Mapping[str, float],
    as_of: datetime | None,
) -> list[Fact]:
    """From the relevant `chunks`, of which those with the `shown` ids are in the context.

    A fact ranks by the `weights` of the question's words that it holds, and then by its chunk.
    """
    read = [each for at, each in enumerate(chunks) if at < KEYLESS_CHUNKS or each.chunk.extraction]
    claims = [
        claim
        for at, each in enumerate(read)
        for claim in each.claims
        if claim.statement.by_llm
        or (at < KEYLESS_CHUNKS and (claim.subject in focus or claim.object in focus))
    ]
    history = timelines(snapshot, claims, reader.claims)
    known = {each.chunk.id for each in read}
    claims += [c for timeline in history.values() for c in timeline if c.chunk.id not in known]
    groups = grouped(claims, history, as_of)

    by_term = {stem(word): weight for word, weight in weights.items()}
    matches = [_match(group.claims[0], reader, by_term) for group in groups]
    needed = max(AS_GOOD * max(matches, default=0), 1e-9)
    sources = {each.chunk.source_id for each in chunks if each.chunk.id in shown}
    ranked = sorted(
        (not any(claim.statement.by_llm for claim in group.claims), -match, at)
        for at, (group, match) in enumerate(zip(groups, matches, strict=True))
        if match >= needed or any(claim.chunk.source_id in sources for claim in group.claims)
    )
    kept = [groups[at] for _, _, at in ranked]
    # An outdated fact is always listed, with what replaced it, so that its passage can be marked.
    outdated = [group for group in kept if group.superseded]
    current = [group for group in kept if not group.superseded][:MOST_FACTS]
    replacing = [g for g in successors(outdated, groups, claims, history) if g not in current]
    return [group.as_fact() for group in (*current, *replacing, *outdated)]


def _match(claim: Claim, reader: PassageReader, by_term: Mapping[str, float]) -> float:
    held = reader.by_id[claim.chunk.id].terms_of(claim)
    return sum([weight for term, weight in by_term.items() if term in held])
