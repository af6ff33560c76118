"""All that the search index needs of a chunk besides its vector, packed as bytes.

It is computed once, when the chunk is stored, so that an index loads without parsing any text.
The layout is a `HEADER`, then any number of `POSTING`s.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from enum import IntEnum
from functools import lru_cache
from itertools import filterfalse
from typing import Any, NamedTuple, get_args

import numpy as np

from graphmem.analysis.languages.detection import likely_languages
from graphmem.analysis.languages.language import Language
from graphmem.analysis.names.keys import bare, name_key
from graphmem.analysis.periods import names_a_period
from graphmem.analysis.phrases import is_correction, is_question, is_update
from graphmem.analysis.terms import (
    characters,
    content_terms,
    dependencies,
    is_stop_word,
    stem,
    stem_in,
    terms,
    words,
)
from graphmem.filters import as_text
from graphmem.index.labels import identifiers, label_text, words_in
from graphmem.index.measures import posting_parts
from graphmem.rows import Chunk, Kind, Statement
from graphmem.text.ids import as_number, hashed, make_id
from graphmem.timelines import announced_keys

# Raise the number with any change to what `encode` gives, so that stored features are made again.
VERSION: str = f"7 {dependencies()}"

KINDS: tuple[Kind, ...] = get_args(Kind)

HEADER = np.dtype(
    [
        ("source", "<u8"),
        ("conversation", "<u8"),  # 0 unless it is a message
        ("position", "<i4"),  # of a message in its conversation, or else of a chunk in its source
        ("time", "<f8"),  # of the event, in Unix seconds; NaN when unknown
        ("learned", "<f8"),
        ("importance", "<f4"),  # NaN when unscored
        ("length", "<u2"),  # in terms
        ("kind", "u1"),
        ("archived", "?"),
        ("state", "u1"),
        ("speaker", "<u8"),  # the first term of a speaker's name, or 0
        ("asks", "?"),  # it holds a question
        ("is_question", "?"),  # it is a message that only asks
        ("dated", "?"),  # it is a message that says when something happened
        ("by_assistant", "?"),
        ("revision", "u1"),
        ("language", "S3"),  # the likeliest one's code; empty if it has no letters
    ]
)
POSTING = np.dtype(
    [
        ("key", "<u8"),
        ("field", "u1"),
        ("count", "u1"),
        # A chunk numbers its entities from 1 as they appear, and its subject is 0. A name's posting
        # has its own number. A term's has that of the name it introduces: "directed by Ang Lee".
        ("mention", "u1"),
        # Of a term, a bit for each of its places, modulo 16: enough to spot a phrase.
        # Of an entity, the `mention_bit` of each entity that the LLM's facts tie it to.
        ("bits", "<u2"),
    ]
)
SUBJECT_MENTION, NO_MENTION = 0, 255

TITLE_CHARACTERS = 1000  # that are indexed
_CUE_WORDS = 3  # how far before a name a term may stand and still introduce it


class Field(IntEnum):
    """What a posting's key is the hash of. Those before TERM can also be listed by chunk."""

    WORD = 0  # a term of a name; it can only be listed
    ENTITY = 1
    NAME = 2  # a mention's key without its qualifier
    TERM = 16
    SLOT = 17  # a timeline: of an entity's single-valued attribute, or of a fact
    TAG = 18  # a metadata field with one of its values
    SOURCE = 19
    CHUNK = 20
    SUBJECT = 21  # the name, and the entity, that the source is about
    TITLE = 22  # a term of a heading. Its count is the title's number of terms, or 0 outside it
    SPELLING = 23  # a name, as written or as keyed, that is not its entity's own
    STEM = 25  # a word's stem in a language that is not its script's main one
    LANGUAGE = 26  # the code of each language that the chunk may be in
    EVIDENCE = 27  # a source that a message, an insight or a digest was derived from
    LABEL = 30  # a term of a source's id or metadata. Only its first chunk has these
    MEASURE = 40  # not a hash, but a number or a date of the metadata: see `measures`
    # These are not stored, but worked out from the header when a chunk joins an index.
    DOCUMENT = 28  # a source or a conversation
    PLACE = 29  # not a hash, but that of its document plus its position there


class State(IntEnum):
    """How far the LLM has come with a chunk."""

    WAITING = 0
    EXTRACTED = 1
    FAILED = 2
    EXEMPT = 3  # only what users and documents say becomes fact


class RevisionKind(IntEnum):
    """What a chunk's wording says about earlier statements."""

    NONE = 0
    UPDATE = 1  # "it was postponed"
    CORRECTION = 2  # "sorry, I meant"


class _Posting(NamedTuple):
    key: int
    field: Field
    times: int = 1
    mention: int = NO_MENTION
    bits: int = 0


def encode(chunk: Chunk) -> bytes:
    numbers = _number_entities(chunk)
    heading = words(" ".join([chunk.title[:TITLE_CHARACTERS], *chunk.section]))
    written = [*heading, *heading, *words(chunk.speaker), *words(chunk.text)]
    languages = likely_languages(written)
    of_terms = _terms(chunk, written, numbers)
    speaker = terms(chunk.speaker)
    header = (
        hashed(chunk.source_id),
        hashed(chunk.conversation) if chunk.conversation else 0,
        chunk.position if chunk.conversation else chunk.ordinal,
        chunk.timestamp.timestamp() if chunk.timestamp else math.nan,
        chunk.learned_at.timestamp() if chunk.learned_at else math.nan,
        math.nan if chunk.importance is None else chunk.importance,
        min(sum(posting.times for posting in of_terms), 65535),
        KINDS.index(chunk.kind),
        chunk.archived,
        state_of(chunk),
        hashed(speaker[0]) if speaker else 0,
        "?" in chunk.text or "？" in chunk.text,
        bool(chunk.conversation) and is_question(chunk.text),
        bool(chunk.conversation) and names_a_period(chunk.text),
        "assistant" in (chunk.role, chunk.speaker.casefold()),
        _revision(chunk),
        languages[0].code if languages else "",
    )
    distinct = dict.fromkeys([*_labels(chunk), *_names(chunk, numbers)])
    body = [*distinct, *_entities(chunk, numbers), *_title(chunk), *of_terms]
    body += [*_stems(written, languages), *_extra_terms(chunk, written, of_terms)]
    return np.array(header, HEADER).tobytes() + np.array(body, POSTING).tobytes()


def state_of(chunk: Chunk) -> State:
    if chunk.kind not in ("document", "message", "note") or chunk.role not in ("", "user"):
        return State.EXEMPT
    if chunk.extraction is not None:
        return State.EXTRACTED
    return State.FAILED if chunk.failure else State.WAITING


def tag_key(field: str, value: Any) -> int:
    return as_number(make_id(field, as_text(value)))


def mention_bit(number: int) -> int:
    """The 16th bit stands for all later mentions."""
    return 1 << min(number, 15)


def _revision(chunk: Chunk) -> RevisionKind:
    if is_correction(chunk.text):
        return RevisionKind.CORRECTION
    return RevisionKind.UPDATE if chunk.timestamp and is_update(chunk.text) else RevisionKind.NONE


def _labels(chunk: Chunk) -> Iterator[_Posting]:
    yield _Posting(as_number(chunk.id), Field.CHUNK)
    yield _Posting(hashed(chunk.source_id), Field.SOURCE)
    if not chunk.ordinal and not chunk.conversation:
        yield from (_Posting(hashed(stem(w)), Field.LABEL) for w in words_in(label_text(chunk)))
    if chunk.kind in ("message", "insight", "digest"):
        yield from (_Posting(hashed(id), Field.EVIDENCE) for id in chunk.evidence)
    for field, value in chunk.metadata.items():
        for each in value if isinstance(value, list) else [value]:
            yield _Posting(tag_key(field, each), Field.TAG)
    yield from (_Posting(key, Field.MEASURE, *name) for key, *name in posting_parts(chunk.metadata))
    yield from (_Posting(key, Field.SLOT) for key in announced_keys(chunk))


def _number_entities(chunk: Chunk) -> dict[str, int]:
    """The number of the entity behind each key. Common nouns, which an LLM lists, come last."""
    numbers = {mention.entity: SUBJECT_MENTION for mention in chunk.mentions if mention.subject}
    others = sorted(
        (mention for mention in chunk.mentions if mention.entity not in numbers),
        key=lambda mention: (mention.name.islower(), not mention.end, mention.start),
    )
    for number, entity in enumerate(dict.fromkeys(mention.entity for mention in others), 1):
        numbers[entity] = min(number, NO_MENTION - 1)
    return {mention.key: numbers[mention.entity] for mention in chunk.mentions}


def _entities(chunk: Chunk, numbers: dict[str, int]) -> Iterator[_Posting]:
    ties: defaultdict[int, int] = defaultdict(int)
    for fact in _llm_facts(chunk):
        one, other = numbers[fact.subject], numbers[fact.subject if fact.literal else fact.object]
        ties[one] |= mention_bit(other)
        ties[other] |= mention_bit(one)
    counts = Counter(mention.entity for mention in chunk.mentions)
    for entity, number in {each.entity: numbers[each.key] for each in chunk.mentions}.items():
        yield _Posting(
            as_number(entity), Field.ENTITY, min(counts[entity], 255), number, ties[number]
        )


def _names(chunk: Chunk, numbers: dict[str, int]) -> Iterator[_Posting]:
    owners: dict[tuple[int, Field], int] = {}  # one spelling may stand for two entities
    for mention in {(each.key, each.name): each for each in chunk.mentions}.values():
        number, entity = numbers[mention.key], as_number(mention.entity)
        name = hashed(bare(mention.key))
        spellings = [name, hashed(name_key(mention.name))]
        if mention.subject and chunk.title:
            spellings.append(hashed(name_key(chunk.title[:TITLE_CHARACTERS])))
        if mention.subject:
            yield from (_Posting(key, Field.SUBJECT) for key in (entity, *spellings))
        if not mention.name.islower():
            for term in _phrase_terms(mention.key):
                yield _Posting(hashed(term), Field.WORD, mention=number)
        owners.setdefault((name, Field.NAME), number)
        for key in spellings:
            if key != entity:
                owners.setdefault((key, Field.SPELLING), number)
    yield from (_Posting(*owned, mention=number) for owned, number in owners.items())


def _title(chunk: Chunk) -> Iterator[_Posting]:
    subjects = (mention.name for mention in chunk.mentions if mention.subject)
    title = chunk.title[:TITLE_CHARACTERS] or next(subjects, "")
    name = set(content_terms(title.partition(" (")[0]))
    heading = " ".join([title, *chunk.section])
    for term in dict.fromkeys([*content_terms(heading), *map(stem, identifiers(heading))]):
        yield _Posting(hashed(term), Field.TITLE, min(len(name), 255) if term in name else 0)


def _terms(chunk: Chunk, written: list[str], numbers: dict[str, int]) -> list[_Posting]:
    counts = Counter(map(stem, written))
    # The LLM often puts a fact in the words that a question will use: "born in", "spouse".
    for fact in _llm_facts(chunk):
        for term in _phrase_terms(fact.predicate):
            counts.setdefault(term, 1)
    places = _places(map(stem, filterfalse(is_stop_word, written)))
    cues, field = dict(reversed(list(_cues(chunk, numbers)))), Field.TERM
    return [
        _Posting(hashed(term), field, min(count, 255), cues.get(term, NO_MENTION), places[term])
        for term, count in sorted(counts.items())
    ]


def _places(in_order: Iterable[str]) -> defaultdict[str, int]:
    """The `bits` of each term's posting."""
    places: defaultdict[str, int] = defaultdict(int)
    for place, term in enumerate(in_order):
        places[term] |= 1 << place % 16
    return places


@lru_cache(20_000)
def _phrase_terms(phrase: str) -> tuple[str, ...]:
    """Of a name's key or a predicate, which recur."""
    return tuple(content_terms(phrase))


def _stems(written: list[str], languages: list[Language]) -> Iterator[_Posting]:
    for language in languages:
        yield _Posting(hashed(language.code), Field.LANGUAGE)
        if language.is_main:
            continue
        stems = [stem_in(language, word) for word in filterfalse(is_stop_word, written)]
        places = _places(stems)
        for stemmed, count in Counter(filter(None, stems)).items():
            yield _Posting(hashed(stemmed), Field.STEM, min(count, 255), bits=places[stemmed])


def _extra_terms(chunk: Chunk, written: list[str], of_terms: list[_Posting]) -> Iterator[_Posting]:
    """Those that add nothing to its length: characters, identifiers, their parts, and labels."""
    text = " ".join([chunk.title[:TITLE_CHARACTERS], *chunk.section, chunk.text])
    labels = f"{label_text(chunk)} {chunk.title[:TITLE_CHARACTERS]}"
    parts = [part for word in written if "_" in word for part in word.split("_") if part]
    counts = Counter(map(stem, [*characters(text), *identifiers(text), *parts]))
    if counts := counts | Counter(set(map(stem, words_in(labels)))):
        standing_alone = {posting.key for posting in of_terms}
        for term, count in sorted(counts.items()):
            if (key := hashed(term)) not in standing_alone:
                yield _Posting(key, Field.TERM, min(count, 255))


def _cues(chunk: Chunk, numbers: dict[str, int]) -> Iterator[tuple[str, int]]:
    """Terms, each with the number of a name that it introduces. The surest come first."""
    for fact in _llm_facts(chunk):
        if not fact.literal:
            away_from_subject = numbers[fact.object] or numbers[fact.subject]
            yield from ((term, away_from_subject) for term in _phrase_terms(fact.predicate))
    for mention in chunk.mentions:
        if mention.end and not mention.subject:
            before = chunk.text[max(mention.start - 60, 0) : mention.start].rpartition(". ")[2]
            yield from (
                (term, numbers[mention.key]) for term in content_terms(before)[-_CUE_WORDS:]
            )


def _llm_facts(chunk: Chunk) -> list[Statement]:
    return [statement for statement in chunk.statements if statement.by_llm]
