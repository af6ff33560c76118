"""The keyless layer: mentions and statements from one source's own text, with no model."""

from collections import Counter
from functools import lru_cache

from msgspec.structs import replace

from graphmem.analysis.names.aliases import merge_aliases, qualify_namesakes, rekey
from graphmem.analysis.names.capitals import LONGEST_NAME, Casing
from graphmem.analysis.names.entity_types import (
    defined_type,
    has_legal_form,
    type_from_context,
    type_of_name,
)
from graphmem.analysis.names.identifiers import Identifiers
from graphmem.analysis.names.keys import bare, name_key
from graphmem.analysis.names.layout import label_spans
from graphmem.analysis.names.links import Linker
from graphmem.analysis.names.reading import (
    Sentence,
    names_in_heading,
    names_in_prose,
    sentences_of,
)
from graphmem.analysis.names.subjects import (
    defined_name,
    opening_subject,
    other_names,
    titled_subject,
)
from graphmem.rows import UNTYPED, Chunk, Mention, Source

VERSION = 5  # raise it when the same source would give other mentions or statements

_CHAT_ROLES = ("user", "assistant", "system", "tool", "human", "ai", "bot", "developer")
_MENTIONS_IN_AN_ARTICLE = 200
_LONGEST_TITLE = 300  # characters that are searched for names


def annotate(source: Source, chunks: list[Chunk]) -> None:
    """Fill each chunk's `mentions` and `statements`."""
    sentences = list(sentences_of(source, chunks))
    is_message = source.kind == "message" or bool(source.conversation)
    opening = None if is_message else next((s for s in sentences if not s.is_heading), None)
    opening_text = opening.text if opening else ""
    subject = None if is_message else titled_subject(source.title, opening_text)
    speaker = _speaker(source)

    casing = Casing(source.text)
    known = subject.name if subject else defined_name(opening_text)
    keys = _find_names(sentences, casing, known, Identifiers(source.text))
    in_title = [] if subject else _names_in_title(source.title[:_LONGEST_TITLE], casing, keys)
    unwritten = [mention for mention in (subject, speaker, *in_title) if mention]
    mentions = unwritten + [mention for sentence in sentences for mention in sentence.mentions]

    _assign_types(sentences, mentions)
    for sentence in sentences:
        qualify_namesakes(sentence)
    is_titled = subject is not None
    subject = subject or (opening_subject(opening) if opening else None)
    if subject:
        _introduce(subject, other_names(subject, opening) if opening else [], mentions)
    merge_aliases(sentences, mentions, subject)
    _share_types(mentions)
    if subject and not is_titled and not _carries_the_text(subject, mentions):
        subject = None
    for mention in mentions:
        mention.subject = subject is not None and mention.key == subject.key

    _fill(chunks, sentences, Linker(subject, speaker))
    for chunk in chunks:
        _add_unwritten(
            chunk, [m for m in (subject, speaker) if m] + (in_title if chunk is chunks[0] else [])
        )


def _speaker(source: Source) -> Mention | None:
    name = " ".join(source.speaker.split())
    if not name or name.lower() in _CHAT_ROLES or len(name) > LONGEST_NAME:
        return None
    return Mention(0, 0, name, name_key(name), "Person")


def _find_names(
    sentences: list[Sentence], casing: Casing, known: str, identifiers: Identifiers
) -> set[str]:
    """Find the names of the prose, then of the headings. Returns the keys of the former."""
    keys = {name_key(known)} if known else set()
    labels = lru_cache(1)(label_spans)  # a chunk's sentences come together

    def unlabelled(text: str, found: list[Mention]) -> list[Mention]:
        return [m for m in found if not any(a <= m.start and m.end <= b for a, b in labels(text))]

    for s in sentences:
        if not s.is_heading:
            found = names_in_prose(s.chunk.text, s.start, s.end, casing, known, identifiers)
            s.mentions = unlabelled(s.chunk.text, found)
            keys.update(mention.key for mention in s.mentions)
    for s in sentences:
        if s.is_heading:
            found = names_in_heading(s.chunk.text, s.start, s.end, casing, keys)
            s.mentions = unlabelled(s.chunk.text, found)
    return keys


def _names_in_title(title: str, casing: Casing, keys: set[str]) -> list[Mention]:
    found = names_in_heading(title, 0, len(title), casing, keys)
    return [replace(mention, start=0, end=0) for mention in found]


def _assign_types(sentences: list[Sentence], mentions: list[Mention]) -> None:
    """Type each key by its best cue: a definition, then its own words, then its context."""
    written = [(s.chunk.text, mention) for s in sentences for mention in s.mentions]
    for text, mention in written:
        if has_legal_form(mention):
            mention.type = "Organization"
        elif mention.type == UNTYPED:
            mention.type = defined_type(text, mention)
    _share_types(mentions)
    for mention in mentions:
        if mention.type == UNTYPED:
            mention.type = type_of_name(mention)
    for text, mention in written:
        if mention.type == UNTYPED:
            mention.type = type_from_context(text, mention)
    _share_types(mentions)


def _share_types(mentions: list[Mention]) -> None:
    types = {mention.key: mention.type for mention in reversed(mentions) if mention.type != UNTYPED}
    for mention in mentions:
        mention.type = types.get(mention.key, UNTYPED)


def _introduce(subject: Mention, names: list[Mention], mentions: list[Mention]) -> None:
    """Give the subject's key to all of its `names`. It takes the first one's type and qualifier."""
    if names and bare(names[0].key) == subject.key:
        rekey(subject, names[0].key, names[0].why)
    if names and names[0].type != UNTYPED:
        subject.type = names[0].type
    keys = {key for name in (subject, *names) for key in (name.key, bare(name.key))}
    for mention in mentions:
        if mention.key in keys:
            rekey(mention, subject.key, "another name of the source's subject")


def _carries_the_text(opening_name: Mention, mentions: list[Mention]) -> bool:
    """A book is not about whoever comes first in it, unless it names them most."""
    if len(mentions) <= _MENTIONS_IN_AN_ARTICLE:
        return True
    counts = Counter(mention.key for mention in mentions)
    return counts[opening_name.key] == max(counts.values())


def _fill(chunks: list[Chunk], sentences: list[Sentence], linker: Linker) -> None:
    for chunk in chunks:
        chunk.mentions, chunk.statements = [], []
    for sentence in sentences:
        sentence.chunk.mentions += sentence.mentions
        sentence.chunk.statements += linker.statements(sentence)


def _add_unwritten(chunk: Chunk, mentions: list[Mention]) -> None:
    """Add, with an empty span, the names that bear on a chunk without being in its text."""
    written = {(mention.key, mention.name) for mention in chunk.mentions}
    chunk.mentions += [
        replace(mention, start=0, end=0)
        for mention in mentions
        if (mention.key, mention.name) not in written
    ]
