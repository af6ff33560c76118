"""Count and list what a snapshot holds, for the packages that do not read the index's columns."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from datetime import datetime

import numpy as np

from graphmem.analysis.names.keys import bare
from graphmem.filters import Filter
from graphmem.index.features import Field, State
from graphmem.index.filters import Mask, of_sources, selected_rows
from graphmem.index.index import Index, keys_of
from graphmem.index.postings import Rows
from graphmem.index.snapshot import Maker, Snapshot
from graphmem.rows import Chunk, Kind
from graphmem.text.ids import hashed


def count_by_state(snapshot: Snapshot) -> dict[State, int]:
    index = snapshot.index
    counts = np.bincount(
        index["state"][index["alive"] & ~snapshot.withheld_rows], minlength=len(State)
    )
    return dict(zip(State, counts.tolist(), strict=True))


def unread_chunk_ids(
    snapshot: Snapshot, sources: Collection[int] | None, failed: bool
) -> list[str]:
    """What the LLM has yet to read of the sources with these hashes, and what it `failed` on."""
    index = snapshot.index
    waiting = index["state"] == State.WAITING
    if sources is not None:
        waiting &= np.isin(index["source"], np.fromiter(sources, np.uint64, len(sources)))
    if failed:
        waiting |= index["state"] == State.FAILED
    return _in_text_order(snapshot, index["alive"] & waiting)


def chunk_ids_made_by(
    snapshot: Snapshot, test: Callable[[Maker], bool], extracted: bool = False
) -> list[str]:
    """With `extracted`, only those that the LLM has read."""
    wanted = snapshot.made_by(test)
    if extracted:
        wanted &= snapshot.index["state"] == State.EXTRACTED
    return _in_text_order(snapshot, wanted)


def _in_text_order(snapshot: Snapshot, wanted: Mask) -> list[str]:
    index = snapshot.index
    rows = np.flatnonzero(wanted & ~of_sources(index, snapshot.head.erasing))
    return index.ids_of(rows[np.lexsort((index["position"][rows], index.threads(rows)))])


def chunk_ids_by_source(snapshot: Snapshot, source_ids: Iterable[str]) -> dict[str, list[str]]:
    """Whatever the filter. A source without chunks is left out."""
    ids, found = list(source_ids), defaultdict(list)
    hits = snapshot.index.lookup(Field.SOURCE, [hashed(id) for id in ids])
    for which, chunk in zip(hits.which.tolist(), snapshot.index.ids_of(hits.rows), strict=True):
        found[ids[which]].append(chunk)
    return dict(found)


def count_visible(snapshot: Snapshot) -> tuple[int, int, int]:
    """The searchable sources, the entities and the communities that a filter leaves."""
    index, rows = snapshot.index, np.flatnonzero(snapshot.allowed)
    leaves = set(map(snapshot.hierarchy.leaf_id, index.ids_of(rows)))
    communities = {node.id for leaf in leaves for node in snapshot.hierarchy.lineage(leaf)}
    entities = np.unique(index.links(Field.ENTITY, rows).keys)
    return len(np.unique(index["source"][rows])), len(entities), len(communities)


def chunk_ids_naming(snapshot: Snapshot, key: str) -> list[str]:
    """Those that are not archived and have a name with this key, whatever its qualifier."""
    index = snapshot.index
    rows = index.lookup(Field.NAME, [hashed(bare(key))]).rows
    return sorted(index.ids_of(rows[~index["archived"][rows]]))


def failed_chunks(snapshot: Snapshot, source_ids: Iterable[str] | None, most: int) -> list[Chunk]:
    """Those that the LLM could not read."""
    index = snapshot.index
    failed = snapshot.allowed & (index["state"] == State.FAILED)
    if source_ids is not None:
        failed &= of_sources(index, source_ids)
    rows = np.flatnonzero(failed)
    return snapshot.chunks(rows[np.argsort(index["id"][rows])[:most]])


def latest_sources(snapshot: Snapshot, page: slice) -> list[Chunk]:
    """The first chunk of each source, the most recently stored first."""
    index, rows = snapshot.index, np.flatnonzero(snapshot.allowed)
    rows = rows[np.lexsort((index["position"][rows], -index["learned"][rows]))]
    _, firsts = np.unique(index["source"][rows], return_index=True)
    return snapshot.chunks(rows[np.sort(firsts)[page]])


def timeline(
    snapshot: Snapshot,
    kinds: Iterable[Kind],
    archived: bool,
    period: tuple[datetime | None, datetime | None] = (None, None),
    page: slice = slice(None),
) -> list[str]:
    """The ids of such sources, the newest first. An undated one counts from when it was stored."""
    index, (since, until) = snapshot.index, period
    times = np.where(np.isnan(index["time"]), index["learned"], index["time"])
    wanted = selected_rows(index, Filter(kinds=list(kinds)), archived) & ~snapshot.withheld_rows
    wanted &= index["position"] == 0
    if since:
        wanted &= times >= since.timestamp()
    if until:
        wanted &= times <= until.timestamp()
    rows = np.flatnonzero(wanted)
    rows = rows[np.lexsort((index["id"][rows], -times[rows]))]
    return [chunk.source_id for chunk in snapshot.chunks(rows[page])]


def conversation_ids(snapshot: Snapshot, besides: Iterable[str]) -> set[str]:
    index = snapshot.index
    known = np.array([0, *map(hashed, besides)], np.uint64)
    rows = np.flatnonzero(snapshot.allowed & ~np.isin(index["conversation"], known))
    _, firsts = np.unique(index["conversation"][rows], return_index=True)
    return {chunk.conversation for chunk in snapshot.chunks(rows[firsts])}


def chunk_ids_mentioning(snapshot: Snapshot, entities: Iterable[str]) -> list[str]:
    """Whatever the filter, archived ones too: it is for those who rewrite them."""
    index = snapshot.index
    return index.ids_of(np.unique(index.lookup(Field.ENTITY, keys_of(entities)).rows))


def visible_chunk_ids(snapshot: Snapshot) -> list[str]:
    return sorted(snapshot.index.ids_of(np.flatnonzero(snapshot.allowed)))


def clustered_rows(index: Index, start: int = 0) -> Rows:
    """Communities hold what users and documents said, as facts do."""
    belongs = index["alive"][start:] & (index["state"][start:] != State.EXEMPT)
    return start + np.flatnonzero(belongs & ~index["archived"][start:])
