"""Store a draft of the hierarchy in small transactions, while sources go on changing.

New communities are written parents first, and then old ones are deleted children first, so that
what is stored is a tree at every step.
"""

import time

import numpy as np
from msgspec import structs

from graphmem.batching import batched
from graphmem.index.hierarchy import Hierarchy, HierarchyDraft
from graphmem.index.revisions import revisions_between
from graphmem.index.snapshot import Snapshot
from graphmem.rows import Chunk, Community, touched
from graphmem.spaces import Edit, Space
from graphmem.spaces.leases import LEASE_SECONDS, pause
from graphmem.stores.protocol import LOCK_SECONDS


def settled_snapshot(space: Space) -> Snapshot:
    """One in which no living process is half way through storing a draft."""
    deadline = time.monotonic() + 10 * LOCK_SECONDS
    while (snapshot := space.snapshot()).head.clustering_until > time.time():
        pause(deadline)
    return snapshot


def save_hierarchy(space: Space, planned: Snapshot, draft: HierarchyDraft) -> bool:
    """False if another draft was stored since the snapshot, which this one was `planned` from."""
    new = sorted(draft.changed.values(), key=lambda node: node.level)
    known = planned.hierarchy.nodes
    old = sorted(draft.removed & known.keys(), key=lambda id: -known[id].level)
    steps: list[Community | str] = [*new, *old]
    if not steps and not planned.head.clustering_until:
        return True
    slices = list(batched(steps, 4 * space.store.transaction_chunks)) or [[]]
    for number, part in enumerate(slices):
        with space.writing(indexed=True) as edit:
            expected = planned.head.epoch, planned.head.clusterings + number
            if (edit.head.epoch, edit.head.clusterings) != expected:
                return False
            is_last = part is slices[-1]
            edit.head.clusterings += 1
            edit.head.clustering_until = 0 if is_last else time.time() + LEASE_SECONDS
            gone, changed = _changes_since(planned, edit.snapshot)
            nodes = [_without(gone, step) for step in part if isinstance(step, Community)]
            ids = [step for step in part if isinstance(step, str)]
            edit.put(Community, nodes)
            edit.delete(Community, ids)
            if is_last and (gone or changed):
                stored = edit.snapshot.hierarchy.replaced([*ids, *(n.id for n in nodes)], nodes)
                _catch_up(edit, stored, new, gone, changed)
    return True


def _changes_since(planned: Snapshot, current: Snapshot) -> tuple[set[str], set[str]]:
    """The chunks that were deleted or forgotten meanwhile, and those that were written again."""
    before, after = planned.index, current.index
    if after is before:
        return set(), set()
    log = revisions_between(current.rows, planned.head.revision, current.head.revision)
    written = (
        np.flatnonzero(before["alive"]) if log is None else before.rows_of(touched(log, Chunk))
    )
    ids = set(before.ids_of(written))
    rows = after.rows_of(ids)
    changed = set(after.ids_of(rows[~after["archived"][rows]]))
    return ids - changed, changed


def _without(gone: set[str], node: Community) -> Community:
    """Deleted text must not come back in a summary, even for a moment."""
    if gone.isdisjoint(node.drawn_from):
        return node
    return structs.replace(
        node, title="", summary="", findings=[], by_llm=False, recipe="", drawn_from={}
    )


def _catch_up(
    edit: Edit, stored: Hierarchy, written: list[Community], gone: set[str], changed: set[str]
) -> None:
    """Do again what those changes did to the communities that the draft has replaced."""
    draft = HierarchyDraft(stored)
    draft.unsettle(gone, changed)
    for id in (node.id for node in reversed(written) if node.id in draft):
        size = len(draft[id].chunk_ids) + sum(child.size for child in draft.children(id))
        if size != draft[id].size:
            draft.edit(id).size = size
    edit.save(draft)
