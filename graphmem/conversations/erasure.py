"""Find all that is about one subject, including what only refers to it, and erase it."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import timedelta
from typing import get_args

from pydantic import BaseModel, Field

from graphmem.agents import records
from graphmem.agents.asking import ask, in_batches
from graphmem.agents.notes import moment_of
from graphmem.agents.subjects import Reason, SubjectMatch
from graphmem.analysis.languages import all_phrases
from graphmem.analysis.terms import words
from graphmem.conversations.evidence import distinctive_words
from graphmem.conversations.unindexed import messages_naming, wording
from graphmem.documents import Label
from graphmem.errors import InvalidInput, NotFound
from graphmem.filters import Filter
from graphmem.ingest.removal import remove_sources
from graphmem.ingest.withdrawal import derived_sources
from graphmem.retrieval.evidence import gather
from graphmem.retrieval.mentions import sources_naming
from graphmem.retrieval.query import QuestionText, Search
from graphmem.rows import Kind, Source, conversation_group
from graphmem.spaces import Space
from graphmem.stores.protocol import Window

PAUSE = timedelta(hours=1)  # after which "she" is no longer taken to mean the same
FOLLOWED = 50  # messages after one that names the subject
CANDIDATES, JUDGED_AT_ONCE, JUDGED_TOKENS = 60, 30, 60
EXCERPT_CHARACTERS = 300

JUDGE = (
    "The user wants everything about one subject erased. List the numbers of the texts that are "
    "about it or give it away, even without naming it. Leave out those about anything else."
)


class Subject(Filter):
    """A filter narrows a query or an entity. Alone, it takes all that passes."""

    query: QuestionText | None = Field(None, description="The subject, in a few words.")
    entity: Label | None = Field(None, description="A name, with all its aliases.")


class OnSubject(BaseModel):
    numbers: list[int]


def find(space: Space, subject: Subject) -> list[SubjectMatch]:
    """The oldest first."""
    if not any(subject.model_dump(exclude={"exclude_sources"}).values()):
        raise InvalidInput("Give a query, an entity or a filter.")
    if not space.exists():
        return []
    subject = subject.model_copy(update={"kinds": subject.kinds or list(get_args(Kind))})
    snapshot, found = space.snapshot(subject), dict[str, tuple[Source, Reason]]()

    names = [name for name in (subject.query, subject.entity) if name]

    def add(sources: Iterable[Source], why: Reason) -> None:
        for source in sources:
            if source.id not in subject.exclude_sources or why == "derived":
                found.setdefault(source.id, (source, why))

    def so_far() -> list[Source]:
        return [source for source, _ in found.values()]

    add(space.sources(sources_naming(snapshot, names)).values(), "matches")
    following = {source.id for source in derived_sources(space.rows, found)}
    add((m for m in messages_naming(space, subject, names) if m.id not in following), "matches")
    if topic := ", ".join(names):
        passing = None
        if _is_narrowed(subject):
            passing = set(sources_naming(snapshot, []))
            passing.update(each.id for each in messages_naming(space, subject, []))
        referring = [*_judged(space, subject, topic, so_far())]
        referring += _referring(space, so_far() + referring)
        add((each for each in referring if passing is None or each.id in passing), "refers")
    derived = [source.id for source in derived_sources(space.rows, found)]
    add(space.sources(derived).values(), "derived")
    in_order = sorted(found.values(), key=lambda f: (moment_of(f[0]), f[0].position))
    return [_match(source, why) for source, why in in_order]


def erase(space: Space, matches: list[SubjectMatch]) -> None:
    """What is derived goes by its evidence, so that a reply keeps its place as withdrawn."""
    sources = space.sources(match.id for match in matches if match.why != "derived").values()
    for mirror in (source for source in sources if source.kind == "record"):
        with suppress(NotFound):
            records.delete(space, records.Address(**mirror.metadata), None)
    if sources:
        remove_sources(space, [source.id for source in sources])


def _match(source: Source, why: Reason) -> SubjectMatch:
    text, moment = wording(source)[:EXCERPT_CHARACTERS], moment_of(source)
    return SubjectMatch(source.id, source.kind, text, moment, source.conversation, why, source.role)


def _is_narrowed(subject: Subject) -> bool:
    return any(subject.model_dump(exclude={"query", "entity", "kinds"}).values())


def _referring(space: Space, named: list[Source]) -> Iterator[Source]:
    """The messages that go on with the subject: the replies to a match, and each following turn of
    the user's that points back with a pronoun or takes up a word of that exchange."""
    seen = set[str]()
    for message in sorted(named, key=lambda each: each.position):
        if not message.conversation or message.id in seen:
            continue
        span = Window(message.position + 1, limit=FOLLOWED)
        later = space.rows.members(Source, [conversation_group(message.conversation)], span)
        visible, last = space.sources(each.id for each in later), message
        said = distinctive_words(message.text)
        for each in later:
            is_reply = each.role in ("assistant", "tool")
            goes_on = is_reply or _points_back(each.text) or said & distinctive_words(each.text)
            if not goes_on or moment_of(each) - moment_of(last) > PAUSE:
                break
            last = each
            seen.add(each.id)
            if each.id in visible and each.role != "system":
                yield each


def _points_back(text: str) -> bool:
    return any(re.fullmatch(all_phrases().third_person, word) for word in words(text))


def _judged(space: Space, subject: Subject, topic: str, named: list[Source]) -> Iterator[Source]:
    """What the LLM picks among the texts that are near the subject, or near what was said of it."""
    if not (chat := space.models.chats.get("answer")):
        return
    known = [source.text[:EXCERPT_CHARACTERS] for source in named if source.role != "assistant"][:3]
    search = Search(**subject.model_dump(include=set(Filter.model_fields)), top_k=CANDIDATES)
    skipped = [source.id for source in named]
    near = [
        passage
        for query in dict.fromkeys([topic, " ".join([topic, *known])])
        for passage in gather(space, query, search, skipped).passages
    ]
    passages = list({passage.id: passage for passage in near}.values())
    closing = "\n".join([f"The subject: {topic}", *(f"Said of it: {text}" for text in known)])
    with space.spending() as meter:
        for batch in in_batches(chat, passages, JUDGED_AT_ONCE, JUDGED_TOKENS):
            texts = [passage.text for passage in batch]
            picked = ask(chat, meter, JUDGE, texts, OnSubject, JUDGED_TOKENS, 200, closing).numbers
            yield from space.sources(
                p.source_id for n, p in enumerate(batch, 1) if n in picked
            ).values()
