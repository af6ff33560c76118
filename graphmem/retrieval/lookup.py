"""Look up one thing by its name or id: an entity, or sources."""

from pathlib import PurePath

from graphmem.communities.browse import members, visible
from graphmem.documents import label
from graphmem.errors import NotFound
from graphmem.graph import explore, name_search
from graphmem.index.listing import latest_sources
from graphmem.index.snapshot import Snapshot
from graphmem.readers.formats import is_plain_text
from graphmem.results import EntityDetail, EntityMatch, SourceInfo, SourcePart
from graphmem.rows import Provenance
from graphmem.spaces import Space

OPENING_CHARACTERS = 200


def entity(snapshot: Snapshot, name: str, limit: int) -> EntityDetail:
    found = explore.entity(snapshot, name, limit)
    found.communities = visible(snapshot, snapshot.hierarchy.path(found.id))
    return found


def entities(
    space: Space, search: str | None, community: str | None, page: slice
) -> list[EntityMatch]:
    snapshot = space.snapshot()
    among = None if community is None else members(snapshot, label(community))
    if search and search.strip():
        return name_search.matching(space, snapshot, label(search, "A search"), among, page)
    return name_search.most_mentioned(snapshot, among, page)


def source(space: Space, id: str) -> SourceInfo:
    space.head()
    if not (found := space.sources([id]).get(id)):
        raise NotFound(f"There is no source {id[:200]!r} in this space.")
    info = _info(id, found, found.text)
    info.file, info.conversation, info.speaker = found.origin, found.conversation, found.speaker
    info.parts = [SourcePart(*part) for part in found.parts]
    info.is_markdown = not (found.origin and is_plain_text(PurePath(found.origin).suffix))
    return info


def sources(snapshot: Snapshot, page: slice) -> list[SourceInfo]:
    openings = latest_sources(snapshot, page)
    return [_info(chunk.source_id, chunk, chunk.text[:OPENING_CHARACTERS]) for chunk in openings]


def _info(id: str, row: Provenance, text: str) -> SourceInfo:
    return SourceInfo(id, row.title, row.kind, row.timestamp, row.learned_at, row.metadata, text)
