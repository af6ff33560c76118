"""Look things up in the graph: an entity, and a path between two."""

from collections import Counter
from itertools import pairwise

import numpy as np

from graphmem import limits
from graphmem.analysis.names.links import MENTIONED_WITH
from graphmem.errors import NotFound
from graphmem.graph.entities import (
    NAMING_CHUNKS,
    READ_CHUNKS,
    as_entity,
    descriptions,
    entities_by_id,
    find_entities,
    introduction,
    named_in,
    partly_hidden,
    sample,
)
from graphmem.graph.facts import (
    claims_in,
    ends_of,
    facts_from,
    timelines,
    use_names,
)
from graphmem.index.features import Field
from graphmem.index.index import Index
from graphmem.index.postings import Keys
from graphmem.index.snapshot import Snapshot
from graphmem.results import (
    AliasReason,
    EntityDetail,
    Fact,
    Path,
    Quote,
)
from graphmem.rows import Name
from graphmem.text.ids import as_id, as_number

MOST_CHUNKS = 5000  # that are read for one entity
SAME_KEY = "it differs only in case, punctuation, a title or a legal form"


def entity(snapshot: Snapshot, name: str, limit: int) -> EntityDetail:
    """All but its communities, which `communities.browse` describes."""
    id, *namesakes = find_entities(snapshot, name)
    rows = snapshot.mentioning(id)
    chunks = snapshot.chunks(sample(snapshot.index, rows, MOST_CHUNKS))
    is_censored = partly_hidden(snapshot, [id])
    if not (
        root := (named_in(chunks, {id}) if is_censored else snapshot.rows.get(Name, [id])).get(id)
    ):
        raise NotFound(f"The entity {name[:80]!r} has just been deleted.")
    claims = [claim for claim in claims_in(chunks) if id in (claim.subject, claim.object)]
    facts = facts_from(claims, timelines(snapshot, claims))
    fact_count, facts = len(facts), sorted(facts, key=_interest)[:limit]
    nearby = Counter(mention.entity for chunk in chunks for mention in chunk.mentions)
    ids = [
        each for each in dict.fromkeys([*ends_of(facts), *dict(nearby.most_common())]) if each != id
    ]
    entities = entities_by_id(snapshot, [*ids[:limit], *ends_of(facts)], chunks)
    description = descriptions(chunks).get(id) or introduction(id, chunks[:READ_CHUNKS])
    entities[id] = as_entity(root, description)
    use_names(facts, entities)
    others = entities_by_id(snapshot, namesakes)
    for other in (each for each in others.values() if not each.description):
        some = sample(snapshot.index, snapshot.mentioning(other.id), NAMING_CHUNKS)
        other.description = introduction(other.id, snapshot.chunks(some))
    return EntityDetail(
        **vars(entities[id]),
        mentions=len(rows),
        source_ids=sorted({chunk.source_id for chunk in chunks}),
        merges=_merges(root, list(snapshot.rows.get(Name, root.members).values())),
        facts=facts,
        fact_count=fact_count,
        truncated=len(rows) > MOST_CHUNKS,
        neighbours=[entities[each] for each in ids[:limit] if each in entities],
        namesakes=[others[each] for each in namesakes if each in others],
    )


def path(snapshot: Snapshot, start: str, end: str, hops: int = limits.PATH_HOPS) -> Path:
    """The shortest path on which each hop is a chunk that mentions both its ends."""
    first, last = (as_number(find_entities(snapshot, name)[0]) for name in (start, end))
    ids = list(map(as_id, _shortest(snapshot, first, last, hops)))
    facts = [_hop(snapshot, a, b) for a, b in pairwise(ids)]
    entities = entities_by_id(snapshot, ids)
    use_names(facts, entities)
    return Path([entities[id] for id in ids if id in entities], facts)


def _interest(fact: Fact) -> tuple[bool, bool, bool, bool, int]:
    """The LLM's facts first, and of those the attributes as they are now."""
    is_bare, is_over = fact.predicate == MENTIONED_WITH, fact.status == "ended"
    return not fact.by_llm, is_bare, is_over, not fact.slot, -len(fact.evidence)


def _merges(root: Name, members: list[Name]) -> list[AliasReason]:
    found: dict[str, str] = {}
    for name in (root, *members):
        found |= dict.fromkeys(name.spellings, name.why or SAME_KEY)
        found |= {key.rpartition("\n")[0]: key.rpartition("\n")[2] for key in sorted(name.reasons)}
    return [AliasReason(name, why) for name, why in sorted(found.items()) if name != root.name]


def _shortest(snapshot: Snapshot, first: int, last: int, hops: int) -> list[int]:
    """Breadth first from both ends, always widening the narrower side."""
    sides = [[np.array([end], np.uint64)] for end in (first, last)]
    while not len(met := np.intersect1d(sides[0][-1], sides[1][-1])):
        rings = min(sides, key=lambda side: len(side[-1]))
        if len(sides[0]) + len(sides[1]) - 2 >= hops or not len(rings[-1]):
            return []
        rings.append(np.setdiff1d(_adjacent(snapshot, rings[-1]), np.concatenate(rings)))
    middle = _rarest(snapshot.index, met)
    halves = []
    for rings in sides:
        halves.append(half := [middle])
        for ring in rings[-2::-1]:
            step = np.intersect1d(ring, _adjacent(snapshot, np.array(half[-1:], np.uint64)))
            half.append(_rarest(snapshot.index, step))
    return halves[0][::-1] + halves[1][1:]


def _adjacent(snapshot: Snapshot, entities: Keys) -> Keys:
    rows = np.unique(snapshot.index.lookup(Field.ENTITY, entities).rows)
    return snapshot.index.links(Field.ENTITY, snapshot.visible(rows)).keys


def _rarest(index: Index, entities: Keys) -> int:
    """Of equally short paths, one that avoids hubs says the most."""
    counts = np.bincount(index.lookup(Field.ENTITY, entities).which, minlength=len(entities))
    return int(entities[np.argmin(counts)])


def _hop(snapshot: Snapshot, a: str, b: str) -> Fact:
    rows = np.intersect1d(snapshot.mentioning(a), snapshot.mentioning(b))
    chunks = snapshot.chunks(sample(snapshot.index, rows))
    claims = [claim for claim in claims_in(chunks) if {claim.subject, claim.object} == {a, b}]
    if facts := facts_from(claims, timelines(snapshot, claims)):
        return min(facts, key=_interest)
    shortest = sorted(chunks, key=lambda chunk: len(chunk.text))[:1]
    quotes = [Quote(c.source_id, c.start, c.end, c.text, c.title) for c in shortest]
    return Fact(
        a, MENTIONED_WITH, b, a, b, source_ids=[q.source_id for q in quotes], evidence=quotes
    )
