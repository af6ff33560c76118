"""Lays what the LLM found over the keyless layer, keeping only what the chunk bears out."""

from collections import defaultdict

from msgspec import structs

from graphmem.analysis import dates
from graphmem.analysis.extraction_prompt import ALIAS, day_of
from graphmem.analysis.grounded_names import GroundedNames
from graphmem.analysis.languages.english import predicates
from graphmem.analysis.names.links import MENTIONED_WITH
from graphmem.analysis.ontology import ATTRIBUTES
from graphmem.analysis.periods import find_periods
from graphmem.analysis.phrase_search import Span, exact_stems, short_stems
from graphmem.analysis.phrases import tells_of_change
from graphmem.analysis.sentences import sentence_spans
from graphmem.rows import UNTYPED, Aspect, Chunk, Mention, RawFact, Statement
from graphmem.timelines import STATUS

_PREDICATE_CHARACTERS = 100
_VALUE_CHARACTERS = 500


def ground(chunk: Chunk) -> int:
    """Makes the chunk's mentions and statements those of `chunk.extraction`.

    Returns how many of the LLM's facts were dropped, since the text does not bear them out.
    """
    if chunk.extraction and chunk.extraction.day not in (None, day_of(chunk)):
        chunk.extraction = None  # its dates count from a day that is no longer the source's
    if not (extraction := chunk.extraction):
        return 0
    names = GroundedNames(chunk, extraction)
    for fact in (fact for fact in extraction.facts if fact.predicate == ALIAS):
        names.add_alias(fact.subject, fact.object)
    grounder = _Grounder(chunk, names)
    for fact in extraction.facts:
        if (type := extraction.entities.get(fact.subject)) and grounder.lacks_only_subject(fact):
            names.add_implied(fact.subject, type, extraction.descriptions.get(fact.subject, ""))
    found = list(map(grounder.statement, extraction.facts))
    first = {at: each for at, each in enumerate(found) if each and each not in found[:at]}
    stated = [structs.replace(each, origin=at) for at, each in first.items()]
    _clear_shared_slots(stated)
    chunk.mentions = names.mentions()
    _note_equations(chunk.mentions, stated)
    keys = {mention.key for mention in chunk.mentions}
    linked = {frozenset((each.subject, each.object)) for each in stated if not each.literal}
    keyless = [
        each
        for each in chunk.statements
        if not each.by_llm
        and keys >= (ends := frozenset((each.subject, each.object)))
        and ends not in linked
        and not (names.overrule and each.predicate == MENTIONED_WITH)
    ]
    chunk.statements = keyless + stated
    facts = zip(extraction.facts, found, strict=True)
    return sum(not kept and fact.predicate != ALIAS for fact, kept in facts)  # it may be one name


def _note_equations(mentions: list[Mention], statements: list[Statement]) -> None:
    """They make merge candidates of two names that may be nothing alike."""
    pairs = [(s.subject, s.object) for s in statements if s.predicate == ALIAS and not s.literal]
    for mention in mentions:
        mention.equations = tuple("\n".join(pair) for pair in pairs if mention.key in pair)


def _clear_shared_slots(statements: list[Statement]) -> None:
    """An attribute that one sentence gives two values at once is not single-valued."""
    sharing = defaultdict(list)
    for each in statements:
        if each.slot and not (each.mood or each.until):
            sharing[each.subject, each.slot, each.predicate, each.since, each.start].append(each)
    for together in sharing.values():
        for each in together if len(together) > 1 else ():
            each.slot = ""


class _Grounder:
    def __init__(self, chunk: Chunk, names: GroundedNames) -> None:
        self._chunk, self._names = chunk, names
        self._sentences = {
            (start, end): short_stems(chunk.text[start:end])
            for start, end in sentence_spans(chunk.text)
        }
        self._stems = short_stems(names.headings).union(*self._sentences.values())

    def statement(self, fact: RawFact) -> Statement | None:
        predicate = " ".join(fact.predicate.replace("_", " ").split())
        if not 0 < len(predicate) <= _PREDICATE_CHARACTERS or not self._sentences:
            return None
        target = self._names.key_of(fact.object)
        if not target and not self._supports(fact):
            return None
        subject = self._names.key_of(fact.subject)
        if not subject and (fact.slot or not fact.subject.islower()):  # it was not listed
            subject = self._names.add(fact.subject, UNTYPED)
        if not subject or subject == target:
            return None
        start, end = self._best_sentence(fact, subject, target)
        sentence = self._chunk.text[start:end]
        mood = fact.mood or predicates.mood_of(predicate)
        if mood == "ended":
            predicate = predicates.without_ending(predicate)
        elif mood == "negated" and predicates.denies(sentence) and not predicates.denies(predicate):
            predicate = f"{predicates.NOT} {predicate}"  # so that it misleads no reader
        direction = predicates.direction_of_time(predicate, sentence)
        since, until = (self._date(date, direction) for date in (fact.since, fact.until))
        return Statement(
            start,
            end,
            subject,
            predicate,
            target or fact.object.strip()[:_VALUE_CHARACTERS],
            literal=not target,
            by_llm=True,
            slot=fact.slot,
            since=since,
            until=until if until >= since[: len(until)] else "",
            mood=mood,
            is_vague=subject not in self._names.proper and fact.slot not in ("", *ATTRIBUTES),
            aspect=_aspect(predicate, fact.slot),
            terms=" ".join(sorted(short_stems(predicates.without_framing(predicate)))),
        )

    def lacks_only_subject(self, fact: RawFact) -> bool:
        key_of = self._names.key_of
        return not key_of(fact.subject) and bool(key_of(fact.object) or self._supports(fact))

    def _supports(self, fact: RawFact) -> bool:
        """Most words of its object are in the chunk, and all of its numbers and names."""
        if fact.slot == STATUS and fact.object.isalpha() and fact.object.islower():
            return True  # the model's own word, such as "closed" for "they shut at Easter"
        if (iso := dates.resolve(fact.object, None)) and self._date(iso, 0):
            return True
        stems, exact = short_stems(fact.object), exact_stems(fact.object)
        return len(stems & self._stems) * 2 > len(stems) and exact <= self._stems

    def _best_sentence(self, fact: RawFact, subject: str, target: str | None) -> Span:
        """The object counts most, since the subject is so often a pronoun."""
        object_stems, other_stems = (
            short_stems(fact.object),
            short_stems(f"{fact.predicate} {fact.since}"),
        )

        def support(span: Span) -> float:
            stems, keys = self._sentences[span], self._names.keys_within(span)
            has_object = 1 if target in keys else _share(object_stems, stems)
            return 3 * has_object + (subject in keys) + 1.5 * _share(other_stems, stems)

        return max(self._sentences, key=support)

    def _date(self, written: str, direction: int) -> str:
        """The model works dates out. One is kept if the text or the source's date can yield it."""
        anchor = self._chunk.timestamp
        if not dates.is_iso(written):
            is_written = short_stems(dates.without_preamble(written)) <= self._stems
            return dates.resolve(written, anchor, direction) if is_written else ""
        iso = dates.resolve(written, anchor)
        if not iso or str(year := int(iso[:4])) in f"{self._names.headings} {self._chunk.text}":
            return iso
        if not anchor:
            return ""
        years = [anchor.year, *(each.start.year for each in find_periods(self._chunk.text, anchor))]
        is_near = any(abs(year - each) <= 1 for each in years)
        return iso if is_near or predicates.counts_years(self._chunk.text) else ""


def _aspect(predicate: str, slot: str) -> Aspect:
    if tells_of_change(predicate):
        return "change"
    return "state" if slot or predicates.is_present(predicate) else ""


def _share(wanted: set[str], present: set[str]) -> float:
    return len(wanted & present) / max(len(wanted), 1)
