"""Turn a snapshot into files, and those back into a snapshot."""

import secrets
from contextlib import suppress
from dataclasses import replace

import numpy as np
from msgspec import structs

from graphmem.errors import Unavailable
from graphmem.index import features
from graphmem.index.column import Column
from graphmem.index.features import Field
from graphmem.index.files import LAYOUT, Contents, Manifest, SnapshotFiles
from graphmem.index.hierarchy import Hierarchy
from graphmem.index.index import Index
from graphmem.index.listing import clustered_rows
from graphmem.index.packed_tree import PackedTree
from graphmem.index.postings import among_sorted
from graphmem.index.revisions import revisions_between, stamp_of
from graphmem.index.snapshot import Snapshot
from graphmem.rows import Chunk, Community, Head, Revision, log_key
from graphmem.stores.protocol import Reader
from graphmem.text.ids import as_id

_BLOCK = 50_000  # rows whose links are read at once


def vectors_of(head: Head, embedder: str) -> tuple[str, int]:
    """The embedder whose vectors a process with this one loads, and their length."""
    name = embedder if embedder in head.dimensions else head.embedder
    return name, head.dimensions.get(name, 1)


def write_snapshot(files: SnapshotFiles, snapshot: Snapshot, embedder: str) -> None:
    """Only the parts that have no file yet are written."""
    snapshot = snapshot.compacted(lambda segment: files.has(segment.file))
    head, index, tree = snapshot.head, snapshot.index, snapshot.hierarchy.packed()
    names = [s.file if files.has(s.file) else files.write(s.arrays) for s in index.segments]
    contents = Contents(
        id=secrets.token_hex(8),
        layout=LAYOUT,
        recipe=_recipe(head, embedder),
        revision=head.revision,
        stamp=stamp_of(snapshot.rows, head.revision),
        segments=list(zip(names, map(len, index.segments), strict=True)),
        hierarchy=tree.file if files.has(tree.file) else files.write(tree.arrays),
        makers=list(snapshot.makers),
        placed=_first_unplaced(index, tree),
    )
    files.publish(Manifest(contents, index["id"], index["alive"], snapshot.maker_numbers.values))


def is_usable(manifest: Manifest, rows: Reader, head: Head, embedder: str) -> bool:
    """`head` must have been read after the manifest."""
    contents = manifest.contents
    if contents.recipe != _recipe(head, embedder) or contents.revision > head.revision:
        return False
    return contents.stamp == stamp_of(rows, contents.revision)


def read_snapshot(
    files: SnapshotFiles, manifest: Manifest, rows: Reader, head: Head
) -> tuple[Snapshot, list[str]]:
    """Of the manifest's revision, and the ids of the chunks whose files are gone."""
    contents, segments = manifest.contents, []
    is_read = np.zeros(len(manifest.ids), bool)
    for file, place in manifest.places():
        if (segment := files.segment(file)) is not None:
            segments.append(segment)
            is_read[place] = True
    index = Index(segments, manifest.alive[is_read])
    index.origin.placed = int(is_read[: contents.placed].sum())
    tree = files.tree(contents.hierarchy)
    snapshot = Snapshot(
        structs.replace(head, revision=contents.revision),
        rows,
        index,
        Hierarchy(tree) if tree else Hierarchy().replaced([], rows.scan(Community)),
        contents.makers,
        Column.of(manifest.maker_numbers[is_read]),
    )
    if all(map(files.has, manifest.files)):
        snapshot = replace(snapshot, unsaved=0)
    lost = manifest.ids[manifest.alive & ~is_read]
    return replace(snapshot, saved_as=contents.id), list(map(as_id, lost.tolist()))


def erase_deleted(files: SnapshotFiles, log: list[Revision]) -> bool:
    """Whether the files had any of the chunks that the log deletes."""
    ids = [id for revision in log for id in revision.deleted.get(log_key(Chunk), ())]
    with suppress(Unavailable):  # whoever may only read the files can still use them
        return bool(ids) and files.erase(ids)
    return False


def erase_unseen_deletions(files: SnapshotFiles, rows: Reader, space: str, embedder: str) -> None:
    """Those that were made elsewhere, while no process here read the space."""
    if not (manifest := files.manifest()):
        files.erase([])
        return
    head = rows.one(Head, space)
    if head and not head.dropping and is_usable(manifest, rows, head, embedder):
        log = revisions_between(rows, manifest.contents.revision, head.revision)
        if log is not None:
            erase_deleted(files, log)
            return
    files.remove()


def _recipe(head: Head, embedder: str) -> str:
    return repr((head.epoch, head.migrations, features.VERSION, vectors_of(head, embedder)))


def _first_unplaced(index: Index, tree: PackedTree) -> int:
    """The first row whose chunk, or one of whose entities, has no leaf yet."""
    waiting = clustered_rows(index, index.origin.placed)
    for start in range(0, len(waiting), _BLOCK):
        rows = waiting[start : start + _BLOCK]
        links = index.links(Field.ENTITY, rows)
        is_placed = among_sorted(index["id"][rows], tree.members)
        is_placed[links.which[~among_sorted(links.keys, tree.members)]] = False
        if not is_placed.all():
            return int(rows[is_placed.argmin()])
    return index.size
