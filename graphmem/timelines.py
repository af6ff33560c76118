"""When each fact held, worked out from what all the chunks say of it.

A claim ends at its own `until`, or when another claim gives its attribute a new value, reports its
end, contradicts it, or cancels what it planned. Rules see that where the two are worded alike, and
elsewhere the LLM has said so, in a `Change`. Only the claims and their dates decide, never the
order in which they were stored, so deleting the later source brings the earlier fact back.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta, tzinfo
from functools import cached_property
from typing import Literal, NamedTuple

from graphmem.rows import Change, Chunk, Statement
from graphmem.text.ids import as_number, make_id

FactStatus = Literal["current", "ended", "upcoming", "planned", "negated"]

TIMELINE_CHUNKS = 500  # the latest that are read to date the facts of one request
STATUS, CANCELLED = "status", "cancelled"  # the attribute and value that end a thing's plans
LONG_AGO = datetime.min.replace(tzinfo=UTC)  # when something happened that no text dates

_WORD = re.compile(r"\w+(?:[.,]\d+)*")


class Interval(NamedTuple):
    """All the time that a date such as "2025-06" stands for."""

    first: datetime
    last: datetime


def interval(iso: str, zone: tzinfo = UTC) -> Interval:
    year, month, day = (*map(int, iso.split("-")), 0, 0)[:3]
    first = datetime(year, month or 1, day or 1, tzinfo=zone)
    if not month or (month == 12 and not day):
        last = first.replace(month=12, day=31)
    else:
        last = first if day else first.replace(month=month + 1) - timedelta(1)
    return Interval(first, last.replace(hour=23, minute=59, second=59))


class Claim:
    """A statement with its ends resolved, and its dates as moments."""

    def __init__(self, chunk: Chunk, statement: Statement, subject: str, object: str | None):
        self.chunk, self.statement, self.subject, self.object = chunk, statement, subject, object
        self.value = object or statement.object.casefold()
        self.said = chunk.timestamp
        self.identity = subject, statement.predicate.casefold(), self.value  # of what it says

    @cached_property
    def begins(self) -> datetime | None:
        """The earliest moment at which it is known to hold."""
        if self.statement.since:
            return self._interval(self.statement.since).first
        is_over = self.ends and (not self.said or self.ends <= self.said)
        return None if is_over else self.said

    @cached_property
    def begun_by(self) -> datetime | None:
        """What orders claims. "Moved today", said at 18:00, comes after what was said at 09:00."""
        if not self.statement.since or self.is_scheduled:
            return self.begins
        last = self._interval(self.statement.since).last
        return min(last, self.said or last)

    @cached_property
    def ends(self) -> datetime | None:
        """By its own words."""
        is_ended = self.statement.mood == "ended"
        if not self.statement.until:
            return (self.said or LONG_AGO) if is_ended else None
        first, last = self._interval(self.statement.until)
        return min(last, self.said) if is_ended and self.said and first <= self.said else last

    @property
    def is_scheduled(self) -> bool:
        """Whether it was still to come when it was said."""
        return bool(self.said and self.begins and self.begins > self.said)

    @property
    def is_plan(self) -> bool:
        return self.statement.mood == "planned"

    @property
    def is_asserted(self) -> bool:
        return self.statement.mood in ("", "ended")

    @cached_property
    def written_ends(self) -> tuple[str, str]:
        """Its subject and object, as its chunk writes them."""
        written = {mention.key: mention.name for mention in reversed(self.chunk.mentions)}
        said = self.statement
        return written[said.subject], said.object if said.literal else written[said.object]

    @property
    def place(self) -> tuple[str, int]:
        """By which a `Change` names it."""
        return self.chunk.id, -1 if self.statement.origin is None else self.statement.origin

    @cached_property
    def changes(self) -> list[Change]:
        kept = self.chunk.extraction.changes if self.chunk.extraction else []
        return [each for each in kept if self.place in (each.old, each.new)]

    def replaces(self, other: "Claim") -> bool:
        """Whether it is, by the rules, a later value of the other's attribute."""
        return not _have_same_ends(other, self) and _replacement(other, self) is not None

    @cached_property
    def announces(self) -> dict[int, str]:
        """The timelines in which it may end other claims: each one's key, and where those are.

        That is an entity which they mention, or the id of their chunk.
        """
        keys = [self._slot_key(self.subject, self.statement.slot)] if self.statement.slot else []
        if self.ends or self.statement.mood == "negated":
            keys.append(self._pair_key("ends"))
        if self.ends and self.statement.is_vague and self.object:
            keys.append(self._slot_key(self.object, f"is {self.statement.slot}"))
        if self.is_asserted and self.statement.by_llm and self.object:
            keys.append(self._pair_key("holds"))
        ending = (each for each in self.changes if each.replaces and each.new == self.place)
        return dict(keys + [(_change_key(each), each.old[0]) for each in ending])

    @cached_property
    def watches(self) -> dict[int, str]:
        """Those in which it may be ended."""
        keys = [self._slot_key(self.subject, self.statement.slot)] if self.statement.slot else []
        if self.statement.by_llm:
            keys.append(self._pair_key("ends"))
        if self.statement.slot and self.object:
            keys.append(self._slot_key(self.object, f"is {self.statement.slot}"))
        if not self.is_asserted and self.object:
            keys.append(self._pair_key("holds"))
        if self.is_plan or self.is_scheduled:
            keys += [self._slot_key(end, STATUS) for end in (self.subject, self.object) if end]
        ending = (each for each in self.changes if each.replaces and each.old == self.place)
        return dict(keys + [(_change_key(each), each.new[0]) for each in ending])

    @staticmethod
    def _slot_key(entity: str, slot: str) -> tuple[int, str]:
        return as_number(make_id(entity, slot)), entity

    def _pair_key(self, kind: str) -> tuple[int, str]:
        ends = sorted((self.subject, self.object or ""))
        return as_number(make_id(*ends, kind)), ends[-1]

    def _interval(self, iso: str) -> Interval:
        return interval(iso, (self.said and self.said.tzinfo) or UTC)


Timelines = dict[int, list[Claim]]


class Ending(NamedTuple):
    moment: datetime
    date: str  # as precise as the text that gave it; empty if none did
    by: Claim


def claims_in(chunks: Iterable[Chunk]) -> Iterator[Claim]:
    for chunk in chunks:
        entities = {mention.key: mention.entity for mention in chunk.mentions}
        for statement in chunk.statements:
            subject = entities[statement.subject]
            object = None if statement.literal else entities[statement.object]
            if subject != object:
                yield Claim(chunk, statement, subject, object)


def announced_keys(chunk: Chunk) -> list[int]:
    """By which the search index finds the chunk as part of a timeline."""
    return [key for claim in claims_in([chunk]) for key in claim.announces]


def as_timelines(claims: Iterable[Claim]) -> Timelines:
    found = defaultdict(list)
    for claim in claims:
        for key in claim.announces:
            found[key].append(claim)
    return found


def endings(claim: Claim, history: Timelines) -> list[Ending]:
    """All that ends a claim, whether or not its day has come. The earliest is first."""
    found = [_ending(claim)] if claim.ends else []
    if history.keys().isdisjoint(claim.watches):
        return found
    others = dict.fromkeys(other for key in claim.watches for other in history.get(key, ()))
    found += filter(None, (_ended_by(claim, other) or _judged(claim, other) for other in others))
    return sorted(found, key=lambda each: (each.moment, each.date, each.by.chunk.id))


def status_of(claim: Claim, ending: Ending | None, moment: datetime) -> FactStatus:
    if ending and ending.moment <= moment:
        return "ended"
    if claim.statement.mood in ("planned", "negated"):
        return "planned" if claim.is_plan else "negated"
    is_to_come = claim.statement.since and claim.begins and claim.begins > moment
    return "upcoming" if is_to_come else "current"


def may_end(later: Claim, earlier: Claim) -> bool:
    """Whether their dates and moods let the one end the other, whatever they say."""
    if not later.said or not earlier.said or (later.is_plan and not _calls_off(later, earlier)):
        return False
    is_restated = later.statement.mood == earlier.statement.mood and not later.ends
    if is_restated and _have_same_ends(earlier, later) and _have_same_relation(earlier, later):
        return False
    return later.said > earlier.said or (later.is_scheduled and _follows(later, earlier))


def _change_key(change: Change) -> int:
    return as_number(make_id(*map(str, (*change.old, *change.new))))


def _verdict(claim: Claim, other: Claim) -> bool | None:
    """Whether the LLM said that the other replaces it; None if it said nothing."""
    pair = (claim.place, other.place)
    shared = (each for each in claim.changes[::-1] if (each.old, each.new) == pair)
    return next((each.replaces for each in shared if each in other.changes), None)


def _judged(claim: Claim, other: Claim) -> Ending | None:
    """The LLM says that it ends, and the dates say when."""
    if not _verdict(claim, other) or not may_end(other, claim):
        return None
    ending = _ending(other) if other.statement.mood == "ended" else _beginning(other)
    is_too_early = claim.begins and ending.moment < claim.begins
    return _saying(other) if is_too_early or _calls_off(other, claim) else ending


def _ended_by(claim: Claim, other: Claim) -> Ending | None:
    if claim.chunk.id == other.chunk.id and claim.statement == other.statement:
        return None
    if (other.statement.slot, other.value) == (STATUS, CANCELLED) and _calls_off(other, claim):
        return _saying(other)
    if _vaguely_ends(other, claim):
        return _ending(other)
    if not _have_same_ends(claim, other):
        return None if _verdict(claim, other) is False else _replacement(claim, other)
    is_denial, is_denied = (each.statement.mood == "negated" for each in (other, claim))
    if other.ends and other.statement.mood != "negated" and not is_denied:
        return _ending(other) if _reports_end(other, claim) else None
    if not _have_same_relation(claim, other):
        return None
    if is_denial and not is_denied and _calls_off(other, claim):
        return _saying(other)
    contradicts = is_denial and not is_denied and claim.statement.aspect
    comes_true = other.is_asserted and not claim.is_asserted
    return _beginning(other) if (contradicts or comes_true) and _follows(other, claim) else None


def _replacement(claim: Claim, other: Claim) -> Ending | None:
    """By another value of the same attribute."""
    old, new = claim.statement, other.statement
    if not old.slot or (claim.subject, old.slot) != (other.subject, new.slot):
        return None
    if "negated" in (old.mood, new.mood) or (other.ends and not other.begins):
        return None
    if (other.is_plan or other.is_scheduled) and _calls_off(other, claim):
        return _saying(other)
    if other.is_plan or (claim.is_plan and new.aspect != "change" and old.slot != STATUS):
        return None
    return _beginning(other) if _follows(other, claim) else None


def _follows(later: Claim, earlier: Claim) -> bool:
    """By their dates, else by when they were said, else as a change follows a state."""
    if not earlier.is_asserted and later.said and earlier.said:
        return later.said > earlier.said
    for one, other in ((later.begun_by, earlier.begun_by), (later.said, earlier.said)):
        if one and other and one != other:
            return one > other
    is_change = later.statement.aspect == "change" != earlier.statement.aspect
    return is_change and earlier.begun_by in (None, later.begun_by)


def _calls_off(other: Claim, claim: Claim) -> bool:
    """Whether it was said after the claim, and while that was still to happen."""
    if not other.said or not claim.said:
        return claim.is_plan and not other.is_plan and other.said == claim.said
    is_pending = claim.is_plan or bool(claim.begins and claim.begins > other.said)
    return is_pending and other.said > claim.said


def _vaguely_ends(report: Claim, claim: Claim) -> bool:
    """As "the yard dropped its supplier Kemco" does for an earlier "Kemco supplies Osprey"."""
    new, old = report.statement, claim.statement
    is_alike = report.object and (report.object, new.slot) == (claim.object, old.slot)
    is_later = report.said and claim.said and report.said > claim.said
    return bool(new.is_vague and new.mood == "ended" and is_alike and is_later)


def _reports_end(report: Claim, claim: Claim) -> bool:
    if not _have_same_relation(claim, report):
        # "Stepped down from Acme" also ends "is chief scientist at Acme", but not "founded Acme".
        may_be_meant = not (claim.statement.slot and report.statement.slot) and (
            claim.statement.aspect or claim.is_plan
        )
        is_older = not (claim.said and report.said) or claim.said < report.said
        is_elsewhere = claim.chunk.id != report.chunk.id
        if not (report.statement.mood == "ended" and may_be_meant and is_older and is_elsewhere):
            return False
    if claim.ends and not (claim.said and report.said and claim.said < report.said):
        return False
    if not claim.begun_by or not report.ends or _calls_off(report, claim):
        return True
    return claim.begun_by <= report.ends


def _have_same_ends(one: Claim, other: Claim) -> bool:
    if one.object or other.object:
        return {one.subject, one.object} == {other.subject, other.object}
    words, other_words = (set(_WORD.findall(each.value)) for each in (one, other))
    # An attribute's values must be equal: "senior engineer" replaces "engineer".
    is_exact = bool(one.statement.slot) and not other.ends
    return one.subject == other.subject and _agree(words, other_words, is_exact)


def _have_same_relation(one: Claim, other: Claim) -> bool:
    if one.subject != other.subject:
        return False
    if one.statement.slot and one.statement.slot == other.statement.slot:
        return True
    terms, other_terms = (set(each.statement.terms.split()) for each in (one, other))
    return _agree(terms, other_terms) if terms or other_terms else not one.object


def _agree(one: set[str], other: set[str], is_exact: bool = False) -> bool:
    return one == other or (not is_exact and bool(one and other) and (one < other or other < one))


def _beginning(claim: Claim) -> Ending:
    if claim.statement.since and claim.begins:
        return Ending(claim.begins, claim.statement.since, claim)
    return _saying(claim)


def _ending(claim: Claim) -> Ending:
    if claim.statement.until and claim.ends:
        return Ending(claim.ends, claim.statement.until, claim)
    return _saying(claim)


def _saying(claim: Claim) -> Ending:
    return Ending(
        claim.said or LONG_AGO, claim.said.date().isoformat() if claim.said else "", claim
    )
