"""The one way in which chunks enter and leave a space, taking all that is derived with them."""

from collections.abc import Iterable

import msgspec
from msgspec import structs

from graphmem.graph.resolution import resolve
from graphmem.graph.rules import Rules
from graphmem.index import features
from graphmem.index.hierarchy import HierarchyDraft
from graphmem.index.listing import chunk_ids_mentioning
from graphmem.rows import Chunk
from graphmem.spaces import Edit
from graphmem.state.graph import Uncompared


def replace_chunks(
    edit: Edit, old: list[Chunk], new: list[Chunk], review: Iterable[str] = ()
) -> None:
    """Put `new` in the place of `old`, which are as stored. Call it once in an indexed edit."""
    rules = Rules(edit.rows)
    for chunk in new:
        rules.apply_splits(chunk)
    resolution = resolve(edit, rules, new, old, review)

    before = {chunk.id: _entities(chunk) for chunk in old}
    affected = set(chunk_ids_mentioning(edit.snapshot, resolution.vacated)) - before.keys()
    relinked = list(edit.rows.get(Chunk, affected).values())
    before |= {chunk.id: _entities(chunk) for chunk in relinked}
    written = new + relinked
    for chunk in written:
        for mention in chunk.mentions:
            mention.entity = resolution.entities.get(mention.key, mention.entity)
        index_terms(chunk)

    after = {chunk.id: _entities(chunk) for chunk in written}
    gone = before.keys() - after.keys()
    edit.delete(Chunk, gone)
    edit.put(Chunk, written)
    _note_uncompared(edit, old, new)
    lost_entities = {id for id in before.keys() - gone if before[id] - after[id]}
    draft = HierarchyDraft(edit.snapshot.hierarchy)
    draft.unsettle(gone | {chunk.id for chunk in new if chunk.archived}, lost_entities)
    edit.save(draft)


def index_terms(chunk: Chunk) -> None:
    chunk.features = features.encode(chunk)
    chunk.recipe = structs.replace(chunk.recipe, terms=features.VERSION)


def copies(chunks: list[Chunk]) -> list[Chunk]:
    """Chunks that can be changed while the originals serve as `old`."""
    return msgspec.msgpack.decode(msgspec.msgpack.encode(chunks), type=list[Chunk])


def _note_uncompared(edit: Edit, old: list[Chunk], new: list[Chunk]) -> None:
    """What was just read or dated anew, and what had its successor in a chunk that is gone."""
    before = {chunk.id: (chunk.timestamp, chunk.extraction) for chunk in old}
    dated = {c.id: (c.timestamp, c.extraction) for c in new if c.timestamp and c.extraction}
    due = {id for id, now in dated.items() if before.get(id, now) != now}
    gone = {c.id: c.extraction for c in old if c.timestamp and c.extraction and c.id not in dated}
    if ended := {each.old[0] for extraction in gone.values() for each in extraction.changes}:
        due |= edit.rows.get(Chunk, ended - gone.keys()).keys()
    edit.delete(Uncompared, gone)
    edit.put(Uncompared, [Uncompared(id=id) for id in sorted(due)])


def _entities(chunk: Chunk) -> set[str]:
    return {mention.entity for mention in chunk.mentions}
