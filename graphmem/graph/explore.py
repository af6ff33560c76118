"""Look things up in the graph: an entity, all that is known of it, and a path between two."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC
from itertools import islice, pairwise

import numpy as np

from graphmem import limits
from graphmem.analysis.names.links import MENTIONED_WITH
from graphmem.errors import NotFound
from graphmem.graph.entities import (
    READ_CHUNKS,
    as_entity,
    described,
    descriptions,
    entities_by_id,
    find_entities,
    introducing_rows,
    introduction,
    named_in,
    naming_sentence,
    partly_hidden,
    quote_of,
    sample,
)
from graphmem.graph.facts import (
    claims_in,
    ends_of,
    facts_from,
    timelines,
    use_names,
)
from graphmem.graph.source_quotes import by_source, source_quotes
from graphmem.index.features import Field, State
from graphmem.index.index import Index
from graphmem.index.postings import Keys
from graphmem.index.snapshot import Snapshot
from graphmem.results import (
    AliasReason,
    EntityDetail,
    Fact,
    Path,
    Quote,
    SourceQuote,
    TimelineEntry,
)
from graphmem.rows import Chunk, Name
from graphmem.text.ids import as_id, as_number, hashed

MOST_CHUNKS = 5000  # of one entity, that are read at a time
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
    facts = _facts_in(snapshot, id, chunks)
    fact_count, facts = len(facts), facts[:limit]
    nearby = Counter(mention.entity for chunk in chunks for mention in chunk.mentions)
    ids = [
        each for each in dict.fromkeys([*ends_of(facts), *dict(nearby.most_common())]) if each != id
    ]
    entities = entities_by_id(snapshot, [*ids[:limit], *ends_of(facts)], chunks)
    description = descriptions(chunks).get(id) or introduction(
        id, snapshot.chunks(introducing_rows(snapshot, id)[:READ_CHUNKS])
    )
    entities[id] = as_entity(root, description)
    use_names(facts, entities)
    if name == id:
        with suppress(NotFound):  # it is being deleted
            namesakes = [each for each in find_entities(snapshot, root.name) if each != id]
    others = described(snapshot, namesakes)
    return EntityDetail(
        **vars(entities[id]),
        mentions=len(rows),
        source_ids=sorted({chunk.source_id for chunk in chunks}),
        merges=_merges(root, list(snapshot.rows.get(Name, root.members).values())),
        facts=facts,
        fact_count=fact_count,
        truncated=len(rows) > MOST_CHUNKS,
        source_count=len(np.unique(snapshot.index["source"][rows])),
        neighbours=[entities[each] for each in ids[:limit] if each in entities],
        namesakes=[others[each] for each in namesakes if each in others],
    )


def facts(snapshot: Snapshot, name: str, page: slice) -> list[Fact]:
    """In the order of `entity`. Older chunks are read only if the page reaches that far."""
    id = find_entities(snapshot, name)[0]
    rows = snapshot.mentioning(id)
    rows = sample(snapshot.index, rows, len(rows))

    def distinct() -> Iterator[Fact]:
        seen = set()
        for start in range(0, len(rows), MOST_CHUNKS):
            for fact in _facts_in(snapshot, id, snapshot.chunks(rows[start : start + MOST_CHUNKS])):
                value = fact.object_id or fact.object.casefold()
                key = (fact.subject_id, fact.predicate.casefold(), value, fact.until, fact.status)
                if key not in seen:
                    seen.add(key)
                    yield fact

    return _named(snapshot, list(islice(distinct(), page.start, page.stop)))


def sources(snapshot: Snapshot, name: str, page: slice) -> list[SourceQuote]:
    id = find_entities(snapshot, name)[0]
    firsts, counts = by_source(snapshot.index, introducing_rows(snapshot, id))
    return source_quotes(snapshot, firsts[page], counts[page], id)


def timeline(snapshot: Snapshot, name: str, page: slice) -> list[TimelineEntry]:
    """The latest first. A source that dates a fact is not listed beside it."""
    id, index = find_entities(snapshot, name)[0], snapshot.index
    rows = snapshot.mentioning(id)
    rows = sample(index, rows, len(rows))
    # Only the LLM dates facts.
    read = rows[index["state"][rows] == State.EXTRACTED][:MOST_CHUNKS]
    dated = [f for f in _facts_in(snapshot, id, snapshot.chunks(read)) if f.since or f.until]
    entries = [TimelineEntry(fact.since, "began", fact) for fact in dated if fact.since]
    entries += [TimelineEntry(fact.until, "ended", fact) for fact in dated if fact.until]

    told = np.array([hashed(source) for fact in dated for source in fact.source_ids], np.uint64)
    rows = rows[~np.isnan(index["time"][rows]) & ~np.isin(index["source"][rows], told)]
    firsts, counts = by_source(index, rows)
    # Facts push sources down the list by their own number at most, so no others can be on the page.
    near = slice(skipped := max(page.start - len(entries), 0), page.stop)
    for quote in source_quotes(snapshot, firsts[near], counts[near], id):
        if quote.timestamp:
            entries.append(
                TimelineEntry(quote.timestamp.date().isoformat(), "mentioned", source=quote)
            )
    entries.sort(key=_day_in_utc, reverse=True)
    entries = entries[page.start - skipped : page.stop - skipped]
    _named(snapshot, [entry.fact for entry in entries if entry.fact])
    return entries


def path(snapshot: Snapshot, start: str, end: str, hops: int = limits.PATH_HOPS) -> Path:
    """The shortest path on which each hop is a chunk that mentions both its ends."""
    first, last = (as_number(find_entities(snapshot, name)[0]) for name in (start, end))
    ids = list(map(as_id, _shortest(snapshot, first, last, hops)))
    facts = [_hop(snapshot, a, b) for a, b in pairwise(ids)]
    entities = entities_by_id(snapshot, ids)
    use_names(facts, entities)
    return Path([entities[id] for id in ids if id in entities], facts)


def _facts_in(snapshot: Snapshot, id: str, chunks: list[Chunk]) -> list[Fact]:
    claims = [claim for claim in claims_in(chunks) if id in (claim.subject, claim.object)]
    return sorted(facts_from(claims, timelines(snapshot, claims)), key=_interest)


def _day_in_utc(entry: TimelineEntry) -> str:
    """Sources come in the order of their instants, which their own zones' days may not follow."""
    moment = entry.source.timestamp if entry.source else None
    return moment.astimezone(UTC).date().isoformat() if moment else entry.date


def _named(snapshot: Snapshot, facts: list[Fact]) -> list[Fact]:
    use_names(facts, entities_by_id(snapshot, ends_of(facts)))
    return facts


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
    quotes = sorted((_linking(chunk, a, b) for chunk in chunks), key=lambda q: len(q.text))[:1]
    return Fact(
        a, MENTIONED_WITH, b, a, b, source_ids=[q.source_id for q in quotes], evidence=quotes
    )


def _linking(chunk: Chunk, a: str, b: str) -> Quote:
    """From the sentence that names one to that which names the other. A title may name either."""
    found = [quote for id in (a, b) if (quote := naming_sentence(id, [chunk]))]
    start = min((quote.start for quote in found), default=chunk.start)
    end = max((quote.end for quote in found), default=chunk.end)
    return quote_of(chunk, start - chunk.start, end - chunk.start)
