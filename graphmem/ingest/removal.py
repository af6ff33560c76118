"""Delete sources and whole spaces. Neither needs a model, and whoever comes next can finish."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path, PurePath
from secrets import token_hex

from msgspec import structs

from graphmem.batching import batched
from graphmem.communities.update import update_communities
from graphmem.documents import label
from graphmem.errors import NotFound
from graphmem.ingest import ledger
from graphmem.ingest.commit import replace_chunks
from graphmem.ingest.giving_way import giving_way
from graphmem.ingest.withdrawal import WITHDRAWN, chunks_to_erase, delete_sources, withdraw_messages
from graphmem.readers.walk import real_path
from graphmem.rows import Head, Source
from graphmem.spaces import Edit, Space
from graphmem.state.base import ALL, ONLY
from graphmem.state.conversations import Backlink, MessageCopy, Withdrawal
from graphmem.state.service import TROUBLED, Deletion, FileEntry, JobPage, Removal, StoredJob
from graphmem.state.tables import ROW_TYPES
from graphmem.stores.protocol import Reader
from graphmem.text.ids import digest

Condition = Callable[[Reader], bool]  # checked in each transaction


def _always(_: Reader) -> bool:
    return True


def remove_named(space: Space, names: Iterable[str | Path]) -> list[str]:
    """Each is a source's id, a file's name, or a folder. Returns the ids of what existed.

    An id goes before a file of that name, and a file before a folder. Only a `Path` is resolved,
    and a relative folder needs a closing slash: no absent id may stand for a whole folder.
    """
    texts = [real_path(name) if isinstance(name, Path) else label(name) for name in names]
    space.head()
    rows, files = space.rows, dict[str, str]()
    for page in batched(texts, ledger.PAGE):
        for name, holder in ledger.holders(rows, page).items():
            is_other = holder.source and holder.file != digest(name)
            if not (is_other and holder.is_visible(space.scope)):
                files[digest(name)] = name
    entries = ledger.visible_entries(rows, rows.members(FileEntry, files), space.scope)
    named = {entry.file: files[entry.file] for entry in entries}
    folders = [name for key, name in files.items() if key not in named and _may_be_folder(name)]
    below = ledger.files_under(rows, folders)
    entries += rows.members(FileEntry, [file.id for file in below if file.id not in named])
    # Of a file that was wholly purged, only the name is known.
    return _remove(space, texts, entries) or list(named.values())


def remove_sources(space: Space, ids: Iterable[str]) -> list[str]:
    """With their copies in forks. Returns those of the ids that existed."""
    return _remove(space, list(ids), [])


def remove_entries(space: Space, entries: Iterable[FileEntry], proceed: Condition = _always) -> int:
    """The sources of these entries, while `proceed` holds. Returns how many there were."""
    if count := sum(1 for _ in _remove_entries(space, entries, proceed)):
        finish_removal(space)
    return count


def finish_deletions(space: Space) -> None:
    """If one was cut short. A write calls it first, so that no newer version of a source goes."""
    for deletion in space.rows.members(Deletion, [ALL]):
        view, rows = space.within(deletion.scope), space.rows
        ids = ledger.existing_ids(rows, deletion.sources)
        purged = rows.get(FileEntry, set(deletion.sources) - ids.keys()).values()
        entries = [*purged, *rows.members(FileEntry, deletion.files)]
        _carry_out(view, deletion, list(ids.values()), entries)
        finish_removal(view)


def _remove(space: Space, ids: list[str], entries: list[FileEntry]) -> list[str]:
    """What takes several transactions is noted first, so that the next process can finish it."""
    limit = space.store.transaction_chunks
    if len(entries) <= limit and len(ids) <= (1 if entries else limit):
        removed = [*_remove_ids(space, ids), *_remove_entries(space, entries, _always)]
    else:
        deletion = Deletion(
            id=token_hex(8),
            files=sorted({entry.file for entry in entries}),
            sources=list(map(digest, ids)),
            scope=dict(space.scope),
        )
        with space.writing() as edit:
            edit.set(deletion)
        removed = _carry_out(space, deletion, ids, entries)
    finish_removal(space)
    return removed


def _carry_out(
    space: Space, deletion: Deletion, ids: list[str], entries: list[FileEntry]
) -> list[str]:
    """It stops once another process has finished, after which the sources may be stored anew."""

    def is_due(rows: Reader) -> bool:
        return bool(rows.ids(Deletion, [digest(deletion.id)]))

    removed = [*_remove_ids(space, ids, is_due), *_remove_entries(space, entries, is_due)]
    with space.writing() as edit:
        edit.delete(Deletion, [deletion.id])
    return removed


def _remove_ids(space: Space, ids: list[str], proceed: Condition = _always) -> Iterator[str]:
    for batch in batched(dict.fromkeys(ids), space.store.transaction_chunks):
        with space.writing(indexed=True) as edit:
            if not proceed(edit.rows):
                return
            batch = _in_scope(space, edit.rows, batch) if space.scope else batch
            keys = list(map(digest, batch))
            known = {*ledger.existing_ids(edit.rows, keys), *edit.rows.get(FileEntry, keys)}
            _erase(edit, batch := [id for id in batch if digest(id) in known])
        yield from batch


def _remove_entries(
    space: Space, entries: Iterable[FileEntry], proceed: Condition
) -> Iterator[str]:
    for batch in batched(entries, space.store.transaction_chunks):
        with space.writing(indexed=True) as edit:
            if not proceed(edit.rows):
                return
            current = edit.rows.get(FileEntry, [entry.id for entry in batch])
            batch = [entry for entry in batch if current.get(entry.id) == entry]
            held = zip(batch, ledger.holders_of(edit.rows, batch), strict=True)
            visible = [(entry, holder) for entry, holder in held if holder.is_visible(space.scope)]
            own = (h.waiting or h.stored for entry, h in visible if h.file == entry.file)
            _erase(edit, ids := [source.id for source in own if source])
            ledger.drop_entries(edit, [entry.id for entry, _ in visible])
        yield from ids


def _erase(edit: Edit, ids: list[str]) -> None:
    replace_chunks(edit, delete_sources(edit, _with_copies(edit.rows, set(ids))), [])
    ledger.drop_entries(edit, map(digest, ids))


def _may_be_folder(name: str) -> bool:
    return PurePath(name).is_absolute() or name.endswith("/")


@giving_way()
def finish_removal(space: Space) -> None:
    """Call it after any transaction that deleted sources. After a kill, the next process does."""
    begun = space.rows.one(Removal, ONLY)
    _clear_notices(space)
    erase_leftovers(space)
    update_communities(space)
    space.store.scrub()
    if begun:
        with space.writing() as edit:
            if edit.rows.one(Removal, ONLY) == begun:
                edit.delete(Removal, [ONLY])


def erase_leftovers(space: Space) -> None:
    while space.head().erasing:
        with space.writing(indexed=True) as edit:
            replace_chunks(edit, chunks_to_erase(edit, edit.head.erasing), [])
    if notices := space.rows.members(Withdrawal, [ALL]):
        _withdraw_elsewhere(space, notices)
        with space.writing() as edit:
            edit.delete(Withdrawal, [notice.id for notice in notices])


def remove_space(space: Space) -> None:
    """The space is out of reach from the first step on."""
    with space.store.writer(space.name) as rows:
        if not (head := rows.one(Head, space.name)):
            raise NotFound(f"There is no space {space.name[:80]!r}.")
        rows.put(Head, [head := structs.replace(head, dropping=True, importing_until=0)])
    _drop(space, head)


def finish_dropping(space: Space) -> None:
    """If a deletion of the whole space was cut short, or an import of it."""
    with space.store.writer(space.name) as rows:
        head = rows.one(Head, space.name)
        if not head or not head.dropping or head.importing_until > time.time():
            return
        rows.put(Head, [head := structs.replace(head, importing_until=0)])
    _drop(space, head)


def _drop(space: Space, head: Head) -> None:
    _withdraw_elsewhere(space, [*space.rows.scan(Backlink), *space.rows.scan(Withdrawal)])
    for type in ROW_TYPES[-2::-1] + ROW_TYPES[-1:]:  # the head goes last
        for page in batched(space.rows.scan(type), 4 * space.store.transaction_chunks):
            with space.store.writer(space.name) as rows:
                if rows.one(Head, space.name) != head:
                    return  # another process has finished it
                rows.delete(type, [row.id for row in page])
    space.discard_snapshots()
    space.store.scrub()


def _withdraw_elsewhere(space: Space, notices: Iterable[Backlink | Withdrawal]) -> None:
    messages: dict[str, set[str]] = {}
    for notice in notices:
        messages.setdefault(notice.other_space, set()).add(notice.message)
    for name, ids in messages.items():
        other = space.spaces[name]
        with suppress(NotFound):
            with other.writing(indexed=True) as edit:
                alive = [
                    id
                    for id, each in edit.rows.get(Source, ids).items()
                    if each.extra.get("status") != WITHDRAWN
                ]
                replace_chunks(edit, withdraw_messages(edit, alive), [])
            if alive:  # two spaces may quote each other
                finish_removal(other)


def _in_scope(space: Space, rows: Reader, ids: list[str]) -> list[str]:
    held, visible = ledger.holders(rows, ids), space.sources(ids)
    return [
        id
        for id, holder in held.items()
        if holder.is_visible(space.scope) and (id in visible or holder.purged or not holder.stored)
    ]


def _with_copies(rows: Reader, ids: set[str]) -> set[str]:
    found = frontier = ids
    while frontier:
        links = (row.id for row in rows.dependents(frontier) if isinstance(row, MessageCopy))
        copies = {id for id, each in rows.get(Source, links).items() if each.extra.get("forked")}
        found, frontier = found | copies, copies - found
    return found


def _clear_notices(space: Space) -> None:
    """A job's notices name its file, so they go with the last of its sources."""
    rows, jobs = space.rows, space.rows.members(StoredJob, [TROUBLED])
    firsts = ledger.existing_ids(rows, [key for job in jobs for key in job.sources[:1]])
    for job in (job for job in jobs if firsts.keys().isdisjoint(job.sources[:1])):
        pages = [job.sources, *(page.sources for page in rows.members(JobPage, [job.id]))]
        if not any(ledger.existing_ids(rows, page) for page in pages):
            with space.writing() as edit:
                if stored := edit.rows.one(StoredJob, job.id):
                    edit.set(structs.replace(stored, problems=[], skipped=[]))
