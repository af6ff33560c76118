"""What an ingest shows to be gone: the sources that a file now lacks, and vanished files."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import PurePath

from graphmem.batching import batched
from graphmem.ingest import ledger
from graphmem.ingest.intake import Intake
from graphmem.ingest.report import Notice
from graphmem.spaces import Space
from graphmem.state.service import FileEntry, StoredFile
from graphmem.text.ids import digest

UNMOUNTED = (
    "None of its files is there, as when a disk is not mounted, so nothing was pruned from it. "
    "If they are gone for good, run `graphmem delete` on this path."
)


def lacking_entries(space: Space, intake: Intake) -> Iterator[FileEntry]:
    """Of the files that were read, under their present names and those that they had."""
    read = {name: file for name, file in intake.files.items() if file.is_read}
    files = {digest(name): file for name, file in read.items()}
    former = {digest(old): read[n] for n, old in intake.claimer.moved_from.items() if n in read}
    files |= former
    entries = (
        e for page in batched(files, ledger.PAGE) for e in space.rows.members(FileEntry, page)
    )
    for page in batched((e for e in entries if e.id not in files[e.file].kept), ledger.PAGE):
        for entry, holder in zip(page, ledger.holders_of(space.rows, page), strict=True):
            if holder.purged and entry.file not in former:
                continue  # it may be missing for a moment, and must not return with that
            id = holder.source.id if holder.source else ""
            if not id.startswith(tuple(files[entry.file].unread)):
                yield entry


@dataclass
class AbsentFiles:
    """The stored files under some paths that a walk of those did not read."""

    vanished: list[str] = field(default_factory=list)  # their names
    # By digest, each one's name if it is gone, and "" if it is only excluded.
    prunable: dict[str, str] = field(default_factory=dict)
    unmounted: list[Notice] = field(default_factory=list)


def absent_files(space: Space, intake: Intake, roots: Collection[str]) -> AbsentFiles:
    """It goes by what the walk reported, since the files may be on another machine."""
    met = {*map(digest, intake.files), *map(digest, intake.claimer.moved_from.values())}
    unread = {digest(name) for name, file in intake.files.items() if file.unread}
    excluded, keys = set(map(digest, intake.excluded)), set(map(digest, roots))
    stored = ledger.files_under(space.rows, (root for root in roots if not _is_file(intake, root)))
    stored = [file for file in stored if not file.is_upload]
    absent = [file for file in stored if file.id not in met and unread.isdisjoint(file.folders)]
    gone = {file.id for file in absent if excluded.isdisjoint([file.id, *file.folders])}

    present = [StoredFile.of(name) for name, file in intake.files.items() if file.has_sources]
    present += [file for file in stored if file.id in met or file.id not in gone]
    inhabited = {key for file in present for key in (file.id, *file.folders)}

    found, empty = AbsentFiles(), set[str]()
    for file in absent:
        name = ledger.name_of(space.rows, file.id, space.scope)
        if file.id in gone and name:
            found.vanished.append(name)
        # A disk is mounted at a path that was named, or at one that was seen to be a mount point.
        places = keys.intersection([file.id, *file.folders]) | {file.mount} - {""}
        if deserted := places - inhabited:
            empty.update(_paths_with(deserted, name))
        else:
            found.prunable[file.id] = name if file.id in gone else ""
    found.vanished.sort()
    # The mount point can lie above what was named, and to delete "/" would take far more.
    named = (path for path in empty if any(map(PurePath(path).is_relative_to, roots)))
    found.unmounted = [Notice(path, UNMOUNTED) for path in sorted(named)]
    return found


def _is_file(intake: Intake, path: str) -> bool:
    return path in intake.files and intake.files[path].has_sources


def _paths_with(digests: set[str], name: str) -> Iterable[str]:
    paths = map(str, [PurePath(name), *PurePath(name).parents]) if name else ()
    return (path for path in paths if digest(path) in digests)
