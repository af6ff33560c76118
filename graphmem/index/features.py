"""All that the search index needs of a chunk besides its vector, packed as bytes.

It is computed once, when the chunk is stored, so that an index loads without parsing any text.
The layout is part of the store format: a `HEADER`, then any number of `POSTING`s.
"""

import math
from bisect import bisect_right
from collections.abc import Iterator
from enum import IntEnum
from typing import Any, get_args

import msgspec
import numpy as np

from graphmem.extraction.keys import bare
from graphmem.rows import Chunk, Kind
from graphmem.text.ids import as_number, hashed, make_id
from graphmem.text.sentences import sentence_spans
from graphmem.text.terms import terms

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
    ]
)
# `sentences` has a bit for each sentence that holds the key; the 16th stands for all later ones.
POSTING = np.dtype([("key", "<u8"), ("field", "u1"), ("count", "u1"), ("sentences", "<u2")])


class Field(IntEnum):
    """What a posting's key is the hash of. Those before TERM can also be listed by chunk."""

    ENTITY = 1
    NAME = 2  # a mention's key without its qualifier
    SUBJECT = 3
    TERM = 16
    SLOT = 17  # an entity's single-valued attribute
    TAG = 18  # a metadata field with one of its values
    SOURCE = 19
    CHUNK = 20


class State(IntEnum):
    """How far the LLM has come with a chunk."""

    WAITING = 0
    EXTRACTED = 1
    FAILED = 2
    EXEMPT = 3  # only what users and documents say becomes fact


def encode(chunk: Chunk) -> bytes:
    postings: dict[tuple[int, Field], list[int]] = {}
    length = 0
    for key, field, sentences in _occurrences(chunk):
        posting = postings.setdefault((key, field), [0, 0])
        posting[0] += 1
        posting[1] |= sentences
        length += field is Field.TERM
    header = (
        hashed(chunk.source_id),
        hashed(chunk.conversation) if chunk.conversation else 0,
        chunk.position if chunk.conversation else chunk.ordinal,
        chunk.timestamp.timestamp() if chunk.timestamp else math.nan,
        chunk.learned_at.timestamp() if chunk.learned_at else math.nan,
        math.nan if chunk.importance is None else chunk.importance,
        min(length, 65535),
        KINDS.index(chunk.kind),
        chunk.archived,
        state_of(chunk),
    )
    body = [(*key, min(count, 255), sentences) for key, (count, sentences) in postings.items()]
    return np.array(header, HEADER).tobytes() + np.array(body, POSTING).tobytes()


def state_of(chunk: Chunk) -> State:
    if chunk.kind not in ("document", "message", "note") or chunk.role not in ("", "user"):
        return State.EXEMPT
    if chunk.extraction is not None:
        return State.EXTRACTED
    return State.FAILED if chunk.failure else State.WAITING


def slot_key(entity: str, slot: str) -> int:
    return as_number(make_id(entity, slot))


def tag_key(field: str, value: Any) -> int:
    """Equal for 7, 7.0 and "7", since a filter typed on a command line has no types."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    text = value if isinstance(value, str) else msgspec.json.encode(value, order="sorted").decode()
    return as_number(make_id(field, text))


def _occurrences(chunk: Chunk) -> Iterator[tuple[int, Field, int]]:
    yield as_number(chunk.id), Field.CHUNK, 0
    yield hashed(chunk.source_id), Field.SOURCE, 0
    for field, value in chunk.metadata.items():
        for each in value if isinstance(value, list) else [value]:
            yield tag_key(field, each), Field.TAG, 0

    for term in terms(" ".join([chunk.title[:1000], *chunk.section])) * 2:
        yield hashed(term), Field.TERM, 0
    spans = sentence_spans(chunk.text)
    for number, (start, end) in enumerate(spans):
        for term in terms(chunk.text[start:end]):
            yield hashed(term), Field.TERM, 1 << min(number, 15)

    starts = [start for start, _ in spans]
    for mention in chunk.mentions:
        number = bisect_right(starts, mention.start) - 1
        sentence = 1 << min(number, 15) if mention.end > mention.start else 0
        yield as_number(mention.entity), Field.ENTITY, sentence
        yield hashed(bare(mention.key)), Field.NAME, sentence
        if mention.subject:
            yield hashed(bare(mention.key)), Field.SUBJECT, sentence

    entities = {mention.key: mention.entity for mention in chunk.mentions}
    for statement in chunk.statements:
        if statement.slot:
            yield slot_key(entities[statement.subject], statement.slot), Field.SLOT, 0
