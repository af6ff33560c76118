"""Facts as a snapshot shows them: its claims, dated by `graphmem.timelines` at each read.

So a text that a filter hides ends no fact, and a fact that is set for a later day waits for it.
"""

from collections.abc import Iterable
from datetime import UTC, datetime

import numpy as np

from graphmem.index.features import Field
from graphmem.index.snapshot import Snapshot
from graphmem.results import Entity, Fact, Quote
from graphmem.timelines import (
    LONG_AGO,
    TIMELINE_CHUNKS,
    Claim,
    Ending,
    Timelines,
    as_timelines,
    endings,
    status_of,
)
from graphmem.timelines import claims_in as claims_in


def timelines(snapshot: Snapshot, claims: Iterable[Claim]) -> Timelines:
    """All that the space says which could end these claims, or replace their values."""
    index, found, read = snapshot.index, Timelines(), set[int]()
    wanted = {key for claim in claims for key in claim.watches}
    for _ in range(2):  # the rivals are shown too, so they must be dated in their turn
        rows = snapshot.visible(np.unique(index.lookup(Field.SLOT, list(wanted)).rows))
        latest = rows[np.lexsort((index["id"][rows], -index["time"][rows]))][:TIMELINE_CHUNKS]
        held = as_timelines(claims_in(snapshot.chunks(latest))) if len(latest) else {}
        found |= {key: held[key] for key in sorted(wanted & held.keys())}
        read |= wanted
        wanted = {key for rivals in found.values() for c in rivals for key in c.watches} - read
        if not wanted:
            break
    return found


def facts_from(
    claims: Iterable[Claim], history: Timelines, as_of: datetime | None = None
) -> list[Fact]:
    """One fact for all the claims that say the same, named as its chunks write it.

    With `as_of`, only those that held then, or were known to be coming.
    """
    moment = as_of or datetime.now(UTC)
    merged: dict[tuple[str, ...], Fact] = {}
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
        status = status_of(claim, ending, moment)
        if as_of and status == "ended":
            continue
        statement, until = claim.statement, ending.date if ending else ""
        key = (claim.subject, statement.predicate.casefold(), claim.value, until, status)
        if key not in merged:
            merged[key] = _fact(claim)
            merged[key].until, merged[key].status = until or None, status
        merged[key].superseded |= _is_superseded(claim, found, moment)
        _support(merged[key], claim)
    for fact in merged.values():
        fact.evidence.sort(key=lambda quote: (quote.source_id, quote.start))
        fact.source_ids = list(dict.fromkeys(quote.source_id for quote in fact.evidence))
    return list(merged.values())


def successors(
    outdated: list[Fact], facts: list[Fact], claims: list[Claim], history: Timelines
) -> list[Fact]:
    """Those of the facts that hold in place of the outdated ones."""
    slots = {(fact.subject_id, fact.slot) for fact in outdated if fact.slot}
    later = set(map(_identity, outdated))
    for claim in sorted(claims if outdated else (), key=lambda claim: claim.said or LONG_AGO):
        if _identity(_fact(claim)) in later:
            enders = [ending.by for ending in endings(claim, history)]
            later |= {_identity(_fact(each)) for each in enders}
            slots |= {(each.subject, each.statement.slot) for each in enders if each.statement.slot}
    holding = (fact for fact in facts if not fact.superseded)
    return [f for f in holding if (f.subject_id, f.slot) in slots or _identity(f) in later]


def ends_of(facts: Iterable[Fact]) -> list[str]:
    return list(dict.fromkeys(id for f in facts for id in (f.subject_id, f.object_id) if id))


def use_names(facts: Iterable[Fact], entities: dict[str, Entity]) -> None:
    for fact in facts:
        if subject := entities.get(fact.subject_id):
            fact.subject = subject.name
        if object := entities.get(fact.object_id or ""):
            fact.object = object.name


def _identity(fact: Fact) -> tuple[str, str, str]:
    return fact.subject_id, fact.predicate.casefold(), fact.object_id or fact.object.casefold()


def _is_news(claim: Claim, as_of: datetime) -> bool:
    """Whether it had not been said by then, as far as is known."""
    return not claim.said or claim.said > as_of


def _is_superseded(claim: Claim, found: list[Ending], moment: datetime) -> bool:
    """Whether another text has ended it."""
    return any(each.by is not claim and each.moment <= moment for each in found)


def _fact(claim: Claim) -> Fact:
    subject, object = claim.written_ends
    return Fact(subject, claim.statement.predicate, object, claim.subject, claim.object)


def _support(fact: Fact, claim: Claim) -> None:
    chunk, statement = claim.chunk, claim.statement
    fact.by_llm |= statement.by_llm
    fact.slot = max(fact.slot, statement.slot)
    fact.predicate = max(fact.predicate, statement.predicate)
    first_said = claim.begins.date().isoformat() if statement.slot and claim.begins else ""
    fact.since = min(filter(None, (fact.since, statement.since or first_said)), default=None)
    fact.learned_at = min(filter(None, (fact.learned_at, chunk.learned_at)), default=None)
    text = chunk.text[statement.start : statement.end]
    start, end = chunk.start + statement.start, chunk.start + statement.end
    quote = Quote(chunk.source_id, start, end, text, chunk.title)
    if quote not in fact.evidence[-3:]:
        fact.evidence.append(quote)
