"""Entities as a snapshot shows them: with only the names that its visible chunks use."""

import math
import re
import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from graphmem.analysis.extraction_reply import DESCRIPTION_CHARACTERS
from graphmem.analysis.names.keys import QUALIFIER, bare, name_key
from graphmem.analysis.sentences import sentence_spans
from graphmem.analysis.terms import terms
from graphmem.errors import NotFound
from graphmem.graph.resolution import entity_of
from graphmem.graph.rules import split_tag
from graphmem.index.features import Field
from graphmem.index.index import Index, keys_of
from graphmem.index.postings import Rows
from graphmem.index.snapshot import Snapshot
from graphmem.results import Entity, Quote
from graphmem.rows import Chunk, Name
from graphmem.text.ids import hashed

READ_CHUNKS = 60  # that settle what a name means, or what links two entities
NAMING_CHUNKS = 8  # that name an entity anew, when some of its mentions are hidden
DESCRIBING_CHUNKS = 3  # that are read for the description of an entity in a list

_BARE_LINK = re.compile(r"(?:[-*+] +|\d+[.)] +)?\[[^\]]*\]\([^)]*\)")  # as in a table of contents


def find_entities(snapshot: Snapshot, name: str) -> list[str]:
    """The ids of the entities that an id, a name or an alias can mean, likeliest first."""
    is_id = re.fullmatch("[0-9a-f]{16}", name)
    row = snapshot.rows.get(Name, [name]).get(name) if is_id else None
    if row and len(snapshot.mentioning(id := row.same_as or row.id)):
        return [id]
    index, key = snapshot.index, name_key(name)
    holders = [index.lookup(Field.NAME, [hashed(key)]).rows]
    holders.append(index.lookup(Field.SPELLING, [hashed(key)]).rows)
    if wanted := {hashed(term) for term in terms(key)}:
        rows, counts = np.unique(index.lookup(Field.TERM, list(wanted)).rows, return_counts=True)
        holders.append(rows[counts == len(wanted)])
    rows = np.concatenate([sample(index, snapshot.visible(each)) for each in holders])
    votes = Counter(
        mention.entity
        for chunk in sorted(snapshot.chunks(rows), key=lambda chunk: chunk.id)
        for mention in chunk.mentions
        if key in (bare(mention.key), mention.key.replace(QUALIFIER, " "), name_key(mention.name))
    )
    if not votes:
        raise NotFound(f"No entity is called {name[:80]!r} in this space.")
    return [id for id, _ in votes.most_common()]


def entities_by_id(
    snapshot: Snapshot, ids: Iterable[str], chunks: Sequence[Chunk] | None = None
) -> dict[str, Entity]:
    """Those that a visible chunk mentions. Give `chunks` that mention them, to save reading any."""
    ids = list(dict.fromkeys(ids))
    censored = partly_hidden(snapshot, ids)
    names = snapshot.rows.get(Name, [id for id in ids if id not in censored])
    if chunks is None:
        wanted = dict.fromkeys((id for id, name in names.items() if name.by_llm), DESCRIBING_CHUNKS)
        wanted |= dict.fromkeys(censored, NAMING_CHUNKS)
        rows = (sample(snapshot.index, snapshot.mentioning(id), n) for id, n in wanted.items())
        chunks = snapshot.chunks([row for some in rows for row in some])
    names |= named_in(chunks, censored)
    said = descriptions(chunks)
    return {id: as_entity(name, said.get(id, "")) for id, name in names.items() if name.name}


def descriptions(chunks: Iterable[Chunk]) -> dict[str, str]:
    """Of each entity that the LLM described in these chunks: the latest, and then the fullest."""
    found: dict[str, tuple[float, int, str]] = {}
    for chunk in chunks:
        moment = chunk.timestamp.timestamp() if chunk.timestamp else -math.inf
        for mention in chunk.mentions:
            if text := mention.description:
                ranked = (moment, len(text), text)
                found[mention.entity] = max(found.get(mention.entity, ranked), ranked)
    return {id: text for id, (*_, text) in found.items()}


def described(snapshot: Snapshot, ids: Iterable[str]) -> dict[str, Entity]:
    """Like `entities_by_id`, but with an `introduction` where the LLM gave no description."""
    entities = entities_by_id(snapshot, ids)
    lacking = [each for each in entities.values() if not each.description]
    samples = [introducing_rows(snapshot, each.id)[:DESCRIBING_CHUNKS].tolist() for each in lacking]
    chunks = snapshot.chunks_by_row(row for rows in samples for row in rows)
    for each, rows in zip(lacking, samples, strict=True):
        each.description = introduction(each.id, (chunks[row] for row in rows if row in chunks))
    return entities


def introducing_rows(snapshot: Snapshot, id: str) -> Rows:
    """All that mention an entity: those of the sources that are about it, and then the newest."""
    rows = snapshot.mentioning(id)
    rows = sample(snapshot.index, rows, len(rows))
    about = snapshot.index.lookup(Field.SUBJECT, keys_of([id])).rows
    return rows[np.argsort(~np.isin(rows, about), kind="stable")]


def introduction(id: str, chunks: Iterable[Chunk]) -> str:
    """For want of a description."""
    if not (quote := naming_sentence(id, chunks)):
        return ""
    # Unlike `textwrap.shorten`, this also cuts a sentence that has no spaces.
    first, *rest = textwrap.wrap(" ".join(quote.text.split()), DESCRIPTION_CHARACTERS - 1)
    return first + "…" * bool(rest)


def naming_sentence(id: str, chunks: Iterable[Chunk]) -> Quote | None:
    """A sentence that names an entity, at best one that opens with it. A bare link comes last."""
    found = [
        (
            (
                _BARE_LINK.fullmatch(chunk.text, start, end) is not None,
                not mention.subject,
                mention.start - start > 4,
                chunk.ordinal,
                chunk.text[start:end],
            ),
            quote_of(chunk, start, end),
        )
        for chunk in chunks
        for mention in [each for each in chunk.mentions if each.entity == id and each.end][:2]
        for start, end in sentence_spans(chunk.text)
        if start <= mention.start < end and chunk.text[start] != "#"
    ]
    return min(found, key=lambda ranked: ranked[0])[1] if found else None


def quote_of(chunk: Chunk, start: int, end: int) -> Quote:
    """Of a span that is counted from the chunk's start."""
    text = chunk.text[start:end]
    start += chunk.start
    return Quote(chunk.source_id, start, start + len(text), text, chunk.title)


def partly_hidden(snapshot: Snapshot, ids: Sequence[str]) -> set[str]:
    """The entities whose stored names and type may come from a chunk that is hidden."""
    if snapshot.is_whole:
        return set()
    hits = snapshot.index.lookup(Field.ENTITY, keys_of(ids))
    return {ids[which] for which in np.unique(hits.which[~snapshot.allowed[hits.rows]])}


def named_in(chunks: Iterable[Chunk], ids: set[str]) -> dict[str, Name]:
    """Entities as these chunks alone would make them."""
    mentions = defaultdict(list)
    for mention in (each for chunk in chunks for each in chunk.mentions if each.entity in ids):
        mentions[mention.entity].append(mention)
    return {id: entity_of(id, own) for id, own in mentions.items()}


def as_entity(name: Name, description: str = "") -> Entity:
    tag = split_tag(name.key)
    qualifier = f"split {tag[:4]}" if tag else name.key.partition(QUALIFIER)[2]
    return Entity(name.id, name.name, name.type, name.aliases, qualifier, description)


def sample(index: Index, rows: Rows, most: int = READ_CHUNKS) -> Rows:
    """The newest, and then the openings of sources, where names are introduced."""
    order = np.lexsort((index["id"][rows], index["position"][rows], -index["time"][rows]))
    return rows[order[:most]]
