"""Keep the hierarchy true as chunks come and go, touching as little of it as possible.

A new chunk joins the leaf that it is most tied to. A community is clustered afresh only when much
of it has changed, and its parts then keep the ids of the old parts that they overlap most.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np

from graphmem.communities.leiden import (
    LEAF_CHUNKS,
    Cluster,
    cluster,
    entity_weights,
    landmarks,
    neighbours,
)
from graphmem.communities.saving import save_hierarchy, settled_snapshot
from graphmem.communities.summaries import summarise
from graphmem.index.features import Field
from graphmem.index.hierarchy import TOP, HierarchyDraft
from graphmem.index.index import Index, keys_of
from graphmem.index.listing import clustered_rows
from graphmem.index.postings import Rows
from graphmem.index.snapshot import Snapshot
from graphmem.rows import Community
from graphmem.spaces import Space
from graphmem.text.ids import as_id, make_id

BULK = 0.15  # a community is clustered afresh when this share of it changes at once,
DRIFT = 0.4  # or this share little by little
SAME_ID, SAME_SUMMARY = 0.25, 0.6  # the overlap (Jaccard) with an old part that keeps each
ATTEMPTS = 5  # if other writers spoil them all, the update that follows each of those finishes it
EXTRACTIVE = "1"  # the version of the summaries that need no LLM
OUTGROWN = 1.5  # a summary is rewritten when its community has grown so much


def update_communities(space: Space, afresh: bool = False) -> None:
    """Give every chunk and entity a leaf, and every community a summary. It needs no LLM.

    What to do is read from the stored state, so a run that was cut short is finished by the next.
    It is worked out from a snapshot, and so keeps no writer waiting.
    """
    with space.runtime.clustering:
        for _ in range(ATTEMPTS):
            snapshot = settled_snapshot(space)
            afresh |= bool(snapshot.head.clustering_until)
            if save_hierarchy(space, snapshot, _plan(snapshot, afresh)):
                snapshot.index.origin.placed, afresh = snapshot.index.size, False
                if not space.snapshot().hierarchy.unsummarised:
                    return


def _plan(snapshot: Snapshot, afresh: bool) -> HierarchyDraft:
    index, hierarchy = snapshot.index, snapshot.hierarchy
    draft = HierarchyDraft(hierarchy)
    recent = clustered_rows(index, index.origin.placed)
    arrivals = recent[np.array([not draft.leaf_id(id) for id in index.ids_of(recent)], bool)]
    placed = sum(node.size for node in draft.children())
    if afresh or len(arrivals) > BULK * placed:
        _recluster(index, draft, TOP, clustered_rows(index))
    else:
        strays = _evict_strays(index, draft, hierarchy.unsummarised)
        grown = _place_chunks(index, draft, arrivals)
        _place_entities(index, draft, strays | _mentioned(index, recent))
        for id in list(_due(draft, TOP, grown)):
            _recluster(index, draft, id, index.rows_of(draft.chunk_ids(id)))
    for node in list(draft.changed.values()):
        if node.size > OUTGROWN * node.summarised:
            draft.blank(node.id)
    waiting = {id for id in hierarchy.unsummarised | draft.changed.keys() if id in draft}
    summarise(index, snapshot.rows, draft, blank := [id for id in waiting if not draft[id].summary])
    for id in blank:
        draft.edit(id).recipe = EXTRACTIVE
    return draft


def _mentioned(index: Index, rows: Rows) -> set[str]:
    return set(map(as_id, np.unique(index.links(Field.ENTITY, rows).keys).tolist()))


def _evict_strays(index: Index, draft: HierarchyDraft, unsummarised: set[str]) -> set[str]:
    """Drop empty communities. Returns the entities that their leaf no longer mentions."""
    strays: set[str] = set()
    for node in [draft[id] for id in unsummarised]:
        if node.entity_ids:
            mentioned = _mentioned(index, index.rows_of(node.chunk_ids))
            strays.update(set(node.entity_ids) - mentioned)
            draft.set_members(node.id, node.chunk_ids, sorted(mentioned & set(node.entity_ids)))
    for id in unsummarised:
        if not draft[id].size:
            draft.remove(draft[id])
    return strays


def _place_entities(index: Index, draft: HierarchyDraft, entities: set[str]) -> None:
    """Give each entity that has no leaf the leaf of one of its chunks."""
    homeless = sorted(id for id in entities if not draft.leaf_id(id))
    hits = index.lookup(Field.ENTITY, keys_of(homeless))
    mentions = sorted(zip(hits.which.tolist(), index.ids_of(hits.rows), strict=True))
    homes = {which: leaf for which, chunk in mentions if (leaf := draft.leaf_id(chunk))}
    guests = defaultdict(list)
    for which, leaf in homes.items():
        guests[leaf].append(homeless[which])
    for id, arrived in guests.items():
        draft.set_members(id, draft[id].chunk_ids, draft[id].entity_ids + arrived)


def _place_chunks(index: Index, draft: HierarchyDraft, arrivals: Rows) -> Counter[str]:
    """Put each chunk into a leaf. Returns how many each community gained."""
    gained = Counter[str]()
    ids = index.ids_of(arrivals)
    for chunk, ties in zip(ids, _ties(index, arrivals), strict=True):
        leaf = _best_leaf(draft, ties)
        if leaf is None:
            draft.add(leaf := Community(id=_free_id(draft, chunk, 0)))
        draft.set_members(leaf.id, [*leaf.chunk_ids, chunk], leaf.entity_ids)
        draft.resize(leaf.id, 1)
        if not leaf.by_llm:
            draft.blank(leaf.id)
        gained.update([TOP, *(node.id for node in draft.lineage(leaf.id))])
    return gained


def _ties(index: Index, rows: Rows) -> list[list[tuple[str, float]]]:
    """For each row, the entities and chunks that it is tied to, weighted as Leiden sees them."""
    ties: list[list[tuple[str, float]]] = [[] for _ in rows]
    if not len(rows):
        return ties
    links = index.links(Field.ENTITY, rows)
    keys, inverse = np.unique(links.keys, return_inverse=True)
    frequency = np.bincount(index.lookup(Field.ENTITY, keys).which, minlength=len(keys))[inverse]
    weights = entity_weights(links.which, frequency, index.chunks)
    for which, key, weight in zip(links.which, links.keys.tolist(), weights, strict=True):
        ties[which].append((as_id(key), weight))
    among = landmarks(index, clustered_rows(index))
    origins, nearest, weights = neighbours(index, rows, among)
    for which, id, weight in zip(origins, index.ids_of(among[nearest]), weights, strict=True):
        ties[which].append((id, weight))
    return ties


def _best_leaf(draft: HierarchyDraft, ties: list[tuple[str, float]]) -> Community | None:
    """Descend by gain in modularity: the weight tied to a part, less its share by size."""
    paths = [(path, weight) for id, weight in ties if weight and (path := draft.path(id))]
    size, level, best = sum(draft[id].size for id in draft.child_ids(TOP)), 0, None
    while paths := [(path, weight) for path, weight in paths if len(path) > level]:
        pull: defaultdict[str, float] = defaultdict(float)
        for path, weight in paths:
            pull[path[level].id] += weight
        total = sum(pull.values())
        best = draft[max(pull, key=lambda id: (pull[id] - total * draft[id].size / size, id))]
        paths = [(path, weight) for path, weight in paths if path[level].id == best.id]
        size, level = best.size, level + 1
    return best


def _due(draft: HierarchyDraft, id: str, gained: Counter[str]) -> Iterator[str]:
    """The coarsest communities, at or under this one, whose insides should be clustered afresh."""
    children = draft.children(id)
    size = sum(child.size for child in children)
    if not children:
        if id and draft[id].size > LEAF_CHUNKS:
            yield id
    elif gained[id] > max(1, BULK * size) or sum(child.drift for child in children) > DRIFT * size:
        yield id
    else:
        for child in children:
            if child.id in draft.changed:
                yield from _due(draft, child.id, gained)


def _recluster(index: Index, draft: HierarchyDraft, id: str, rows: Rows) -> None:
    """Replace everything beneath a community, or the whole hierarchy."""
    entities = keys_of(draft.entity_ids(id)) if id else None
    parts = cluster(index, rows, entities) if len(rows) else []
    if id and len(rows) <= LEAF_CHUNKS:
        parts = []  # it has shrunk into a leaf
    members = draft.chunk_ids(id), draft.entity_ids(id)
    level = draft[id].level + 1 if id else 0
    heirs = _match(index, draft, parts, level)
    for node in list(draft.subtree(id)):
        if node.id != id:
            draft.remove(node)
    if id:
        draft.set_members(id, *(([], []) if parts else members))

    stack = [(part, id, level) for part in parts]
    while stack:
        part, parent, level = stack.pop()
        chunk_ids = index.ids_of(part.rows)
        node = heirs.get(part) or Community(id=_free_id(draft, chunk_ids[0], level))
        node.level, node.parent, node.size = level, parent, len(chunk_ids)
        if not part.children:
            node.chunk_ids, node.entity_ids = chunk_ids, list(map(as_id, part.entities))
        draft.add(node)
        stack += [(child, node.id, level + 1) for child in part.children]


def _match(
    index: Index, draft: HierarchyDraft, parts: list[Cluster], level: int
) -> dict[Cluster, Community]:
    """For the new parts that take after an old community, a row with its id and maybe summary."""
    pairs = []
    stack = list(parts) if any(True for _ in draft.child_ids(TOP)) else []
    while stack:
        stack += (part := stack.pop()).children
        shared = Counter[str]()
        for leaf_id, count in Counter(map(draft.leaf_id, index.ids_of(part.rows))).items():
            shared.update({node.id: count for node in draft.lineage(leaf_id)[level:]})
        for id, count in shared.items():
            overlap = count / (len(part.rows) + draft[id].size - count)
            if overlap >= SAME_ID:
                pairs.append((overlap, draft[id], part))
    heirs: dict[Cluster, Community] = {}
    taken = set()
    for overlap, old, part in sorted(pairs, key=lambda pair: (-pair[0], pair[1].id)):
        if old.id not in taken and part not in heirs:
            taken.add(old.id)
            heirs[part] = heir = Community(id=old.id)
            close_enough = overlap >= (SAME_SUMMARY if old.by_llm else 1)
            if close_enough and set(old.drawn_from) <= set(index.ids_of(part.rows)):
                heir.title, heir.summary, heir.by_llm = old.title, old.summary, old.by_llm
                heir.drawn_from, heir.summarised = old.drawn_from, old.summarised
                heir.recipe, heir.findings = old.recipe, old.findings
    return heirs


def _free_id(draft: HierarchyDraft, chunk: str, level: int) -> str:
    id = make_id("community", chunk, str(level))
    while id in draft or id in draft.removed:
        id = make_id(id)
    return id
