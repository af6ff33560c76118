"""List the merges and splits that were made by hand, and take one back."""

from datetime import UTC, datetime

from msgspec import structs

from graphmem.communities.update import update_communities
from graphmem.errors import Conflict, NotFound
from graphmem.graph.entities import as_entity, find_entities
from graphmem.graph.rules import split_tag
from graphmem.index.listing import chunk_ids_mentioning
from graphmem.index.snapshot import Snapshot
from graphmem.ingest.commit import copies, replace_chunks
from graphmem.ingest.indexing import chunks_by_source
from graphmem.ingest.preparing import find_names
from graphmem.results import Entity, EntityEdit
from graphmem.rows import Chunk, Name, Source
from graphmem.spaces import Space
from graphmem.state.base import ALL
from graphmem.state.graph import MergeRule, SplitRule, StoredEntityEdit
from graphmem.stores.protocol import Reader


def entity_edits(space: Space, entity: str | None, page: slice) -> list[EntityEdit]:
    space.head()
    stored = space.rows.members(StoredEntityEdit, [ALL])[::-1]
    names = _names(space.rows, stored)
    if entity:
        id = find_entities(space.snapshot(), entity)[0]
        own = {name.id for name in names.values() if id in (name.id, name.same_as)}
        stored = [each for each in stored if own & {each.entity, each.other}]
    return [_shown(each, names) for each in stored[page]]


def undo(space: Space, id: str | None) -> EntityEdit:
    """Put back the rules as they were, and the names that a split rewrote."""
    snapshot = space.snapshot()
    undone = _undoable(space.rows, id)
    shown = _shown(undone, _names(space.rows, [undone]))
    # Finding names takes as long as the sources are, so it is done before the transaction.
    renamed = _as_first_named(space.rows, _set_apart(snapshot, space.rows, undone))
    with space.writing(indexed=True) as edit:
        _undoable(edit.rows, undone.id)
        old = _set_apart(edit.snapshot, edit.rows, undone)
        new = copies(old)
        for chunk in new:
            first = renamed.get(chunk.id)
            if not first or first.extraction != chunk.extraction:
                raise Conflict("The entity's sources changed meanwhile: try again.")
            chunk.mentions, chunk.statements = first.mentions, first.statements
        before = undone.joined.items()
        edit.put(MergeRule, [MergeRule(id=id, joins=to) for id, to in before if to is not None])
        edit.delete(MergeRule, [id for id, to in before if to is None])
        splits = edit.rows.members(SplitRule, [ALL])
        edit.delete(SplitRule, [rule.id for rule in splits if rule.tag == undone.tag])
        edit.delete(StoredEntityEdit, [undone.id])
        replace_chunks(edit, old, new, review=undone.joined)
    update_communities(space)
    return shown


def _undoable(rows: Reader, id: str | None) -> StoredEntityEdit:
    changed_since: set[str] = set()
    for each in rows.members(StoredEntityEdit, [ALL])[::-1]:
        if id in (None, each.id):
            if not changed_since.isdisjoint([*each.joined, *each.made]):
                raise Conflict("A later merge or split changed the same name: undo that first.")
            return each
        changed_since |= {*each.joined, *[each.entity] * bool(each.tag)}
    raise NotFound(f"There is no merge or split {f'{id[:80]!r} ' if id else ''}to undo.")


def _set_apart(snapshot: Snapshot, rows: Reader, split: StoredEntityEdit) -> list[Chunk]:
    """The chunks with a mention that a split gave another key."""
    entities = {name.same_as or name.id for name in rows.get(Name, split.made).values()}
    chunks = rows.get(Chunk, chunk_ids_mentioning(snapshot, entities)).values()
    return [c for c in chunks if any(split_tag(each.key) == split.tag for each in c.mentions)]


def _as_first_named(rows: Reader, chunks: list[Chunk]) -> dict[str, Chunk]:
    """All the chunks of their sources, with names as they are before any rule."""
    found: dict[str, Chunk] = {}
    for source in rows.get(Source, {chunk.source_id for chunk in chunks}).values():
        find_names(source, own := chunks_by_source(rows, [source.id]).get(source.id, []))
        found |= {chunk.id: chunk for chunk in own}
    return found


def _names(rows: Reader, edits: list[StoredEntityEdit]) -> dict[str, Name]:
    return rows.get(Name, {id for each in edits for id in (each.entity, each.other)})


def _shown(edit: StoredEntityEdit, names: dict[str, Name]) -> EntityEdit:
    def entity(id: str) -> Entity | None:
        if not (name := names.get(id)):
            return None
        # A name that is merged into another has only its spellings.
        usual = max(sorted(name.spellings), key=name.spellings.__getitem__)
        return as_entity(structs.replace(name, name=name.name or usual))

    made_at = datetime.fromtimestamp(edit.made_ns / 1e9, UTC)
    return EntityEdit(edit.id, edit.action, made_at, entity(edit.entity), entity(edit.other))
