"""Facts as a snapshot shows them: its claims, dated by `graphmem.timelines` at each read.

So a text that a filter hides ends no fact, and a fact that is set for a later day waits for it.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from operator import attrgetter

import numpy as np

from graphmem.index.features import Field
from graphmem.index.snapshot import Snapshot
from graphmem.results import Entity, Fact, Quote
from graphmem.timelines import (
    LONG_AGO,
    TIMELINE_CHUNKS,
    Claim,
    Ending,
    FactStatus,
    Timelines,
    as_timelines,
    endings,
    status_of,
)
from graphmem.timelines import claims_in as claims_in


def timelines(
    snapshot: Snapshot,
    claims: Iterable[Claim],
    claims_at: Callable[[list[int]], Iterable[Claim]] | None = None,
) -> Timelines:
    """All that the space says which could end these claims, or replace their values.

    `claims_at` gives the claims of some rows, where the caller has a cache of them.
    """
    claims_at = claims_at or (lambda rows: claims_in(snapshot.chunks(rows)))
    index, found, read = snapshot.index, Timelines(), set[int]()
    wanted = set[int]().union(*[claim.watches for claim in claims])
    for _ in range(2):  # the rivals are shown too, so they must be dated in their turn
        if not wanted or not len(rows := index.lookup(Field.SLOT, list(wanted)).rows):
            break
        rows = snapshot.visible(np.unique(rows))
        latest = rows[np.lexsort((index["id"][rows], -index["time"][rows]))][:TIMELINE_CHUNKS]
        held = as_timelines(claims_at(latest.tolist()))
        found |= {key: held[key] for key in sorted(wanted & held.keys())}
        read |= wanted
        wanted = {key for rivals in found.values() for c in rivals for key in c.watches} - read
    return found


@dataclass(slots=True)
class ClaimGroup:
    """Claims that say the same, and have ended alike: one fact, before it is written out."""

    claims: list[Claim]
    until: str
    status: FactStatus
    superseded: bool = False

    def as_fact(self) -> Fact:
        """Named as its first chunk writes it."""
        first = self.claims[0]
        subject, object = first.written_ends
        fact = Fact(subject, first.statement.predicate, object, first.subject, first.object)
        fact.until, fact.status, fact.superseded = self.until or None, self.status, self.superseded
        for claim in self.claims:
            _support(fact, claim)
        fact.evidence.sort(key=attrgetter("source_id", "start"))
        fact.source_ids = list(dict.fromkeys([quote.source_id for quote in fact.evidence]))
        return fact

    @property
    def slot(self) -> str:
        return max(claim.statement.slot for claim in self.claims)


def facts_from(
    claims: Iterable[Claim], history: Timelines, as_of: datetime | None = None
) -> list[Fact]:
    return [group.as_fact() for group in grouped(claims, history, as_of)]


def grouped(
    claims: Iterable[Claim], history: Timelines, as_of: datetime | None = None
) -> list[ClaimGroup]:
    """With `as_of`, only those that held then, or were known to be coming."""
    moment = as_of or datetime.now(UTC)
    groups: dict[tuple[object, ...], ClaimGroup] = {}
    for claim in claims:
        if as_of and _is_news(claim, as_of) and claim.begins and claim.begins > as_of:
            continue
        found = endings(claim, history)
        if as_of:
            found = [
                each
                for each in found
                if each.moment <= as_of or each.by is claim or not _is_news(each.by, as_of)
            ]
        ending = found[0] if found else None
        status, until = status_of(claim, ending, moment), ending.date if ending else ""
        if as_of and status == "ended":
            continue
        if not (group := groups.get(key := (claim.identity, until, status))):
            group = groups[key] = ClaimGroup([], until, status)
        group.claims.append(claim)
        if found:
            group.superseded |= _is_superseded(claim, found, moment)
    return list(groups.values())


def successors(
    outdated: list[ClaimGroup], groups: list[ClaimGroup], claims: list[Claim], history: Timelines
) -> list[ClaimGroup]:
    """Those of the groups that hold in place of the outdated ones."""
    if not outdated:
        return []
    slots = {(group.claims[0].subject, group.slot) for group in outdated if group.slot}
    later = {group.claims[0].identity for group in outdated}
    for claim in sorted(claims, key=lambda claim: claim.said or LONG_AGO):
        if claim.identity in later:
            enders = [ending.by for ending in endings(claim, history)]
            later |= {each.identity for each in enders}
            slots |= {(each.subject, each.statement.slot) for each in enders if each.statement.slot}
    return [
        group
        for group in groups
        if not group.superseded
        and ((group.claims[0].subject, group.slot) in slots or group.claims[0].identity in later)
    ]


def ends_of(facts: Iterable[Fact]) -> list[str]:
    return list(dict.fromkeys(id for f in facts for id in (f.subject_id, f.object_id) if id))


def use_names(facts: Iterable[Fact], entities: dict[str, Entity]) -> None:
    for fact in facts:
        if subject := entities.get(fact.subject_id):
            fact.subject = subject.name
        if object := entities.get(fact.object_id or ""):
            fact.object = object.name


def _is_news(claim: Claim, as_of: datetime) -> bool:
    """Whether it had not been said by then, as far as is known."""
    return not claim.said or claim.said > as_of


def _is_superseded(claim: Claim, found: list[Ending], moment: datetime) -> bool:
    """Whether another text has ended it."""
    return any(each.by is not claim and each.moment <= moment for each in found)


def _support(fact: Fact, claim: Claim) -> None:
    chunk, statement = claim.chunk, claim.statement
    fact.by_llm |= statement.by_llm
    fact.slot = max(fact.slot, statement.slot)
    fact.predicate = max(fact.predicate, statement.predicate)
    first_said = claim.begins.date().isoformat() if statement.slot and claim.begins else ""
    if since := statement.since or first_said:
        fact.since = min(fact.since or since, since)
    if learned := chunk.learned_at:
        fact.learned_at = min(fact.learned_at or learned, learned)
    text = chunk.text[statement.start : statement.end]
    start, end = chunk.start + statement.start, chunk.start + statement.end
    quote = Quote(chunk.source_id, start, end, text, chunk.title)
    if quote not in fact.evidence[-3:]:
        fact.evidence.append(quote)
