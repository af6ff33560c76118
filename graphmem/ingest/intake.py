"""Sort what the readers find into sources to ingest and things to report."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from graphmem.ingest.claiming import Claimer, IdClaim
from graphmem.ingest.ledger import entry_for, visible_entries
from graphmem.ingest.report import IngestReport, Notice
from graphmem.ingest.scope import within_scope
from graphmem.readers import Problem, Skipped
from graphmem.rows import Source
from graphmem.spaces import Space
from graphmem.state.service import FileEntry
from graphmem.stores.protocol import Reader
from graphmem.text.ids import digest, hashed


@dataclass
class FileVersion:
    """Comes before the sources of a file on this machine's disk. See `StoredFile`."""

    origin: str
    fingerprint: str
    reading: str
    mount: str
    moved_from: str = ""
    # The digest of a purged file with these bytes. It has no name by which to see if it has moved.
    purged_twin: str = ""


@dataclass
class UnchangedFile:
    """Comes instead of them, if they are known to be stored as they are."""

    origin: str
    source_ids: list[str]


Item = Source | Problem | Skipped | FileVersion | UnchangedFile


@dataclass
class MetFile:
    """What a run has learned of one file."""

    version: FileVersion | None = None
    has_sources: bool = False
    is_read: bool = False  # so what it lacks now is gone, apart from the `unread`
    unread: list[str] = field(default_factory=list)  # how the ids of those sources begin
    has_notices: bool = False
    kept: set[str] = field(default_factory=set)  # digests of the ids of its sources
    contents: int = 0  # see `StoredFile`


class Intake:
    """Passes on the sources of one run, and remembers what else it met."""

    def __init__(self, space: Space, report: IngestReport, update_ids: bool = False) -> None:
        self.claimer = Claimer(space.scope, update_ids, report)
        self.seen: set[int] = set()  # hashes of the ids under which its sources are stored
        self.files: dict[str, MetFile] = {}
        self.excluded: set[str] = set()  # files and folders that a walk passed over
        self.repeated: list[tuple[str, str]] = []  # the id and the origin of each such source
        self._contents: dict[int, int] = {}  # hashes of each id and of its content
        self._space, self._report, self._update_ids = space, report, update_ids

    def sources(self, items: Iterable[Item]) -> Iterator[Source]:
        """Those from files still have their own ids: see `claim`."""
        for item in items:
            match item:
                case Source():
                    item = within_scope(self._space, item)
                    if item.origin:
                        file = self._file(item.origin)
                        file.has_sources = file.is_read = True
                    else:
                        self.seen.add(hashed(item.id))
                    if self._is_first(item):
                        yield item
                case FileVersion():
                    self._file(item.origin).version = item
                    if item.moved_from:
                        self.claimer.moved_from[item.origin] = item.moved_from
                    if item.purged_twin:
                        entries = self._space.rows.members(FileEntry, [item.purged_twin])
                        self.claimer.purged_texts[item.origin] = {each.text for each in entries}
                case UnchangedFile():
                    self._file(item.origin).has_sources = True
                    self.seen.update(map(hashed, item.source_ids))
                    self._report.unchanged += len(item.source_ids)
                case _:
                    self._note(item)

    def claim(self, rows: Reader, sources: list[Source]) -> list[IdClaim]:
        """Give the sources of files the ids under which they are to be stored."""
        claims = self.claimer.claim(rows, sources)
        for claim in claims:
            file, entry = self.files[claim.source.origin], entry_for(claim.source, {})
            file.kept.add(entry.id)
            file.contents ^= entry.hash
            self.seen.add(hashed(claim.source.id))
        return claims

    def _file(self, origin: str) -> MetFile:
        return self.files.setdefault(origin, MetFile())

    def _note(self, item: Problem | Skipped) -> None:
        is_problem = isinstance(item, Problem)
        if item.effect == "excluded":
            self.excluded.add(item.origin)
        elif item.origin and item.effect != "missing":
            (file := self._file(item.origin)).has_notices = True
            if item.effect == "unread":
                file.unread.append(item.attachment)
            elif item.effect == "empty" and not item.attachment:
                file.is_read = True
                is_problem = is_problem and not self._was_stored(item.origin)
        notices = self._report.problems if is_problem else self._report.skipped
        notices.append(Notice(item.where, item.cause))

    def _was_stored(self, name: str) -> bool:
        """To empty a file is a way to remove its sources, and no mistake."""
        rows = self._space.rows
        entries = rows.members(FileEntry, [digest(name)])
        return bool(visible_entries(rows, entries, self._space.scope))

    def _is_first(self, source: Source) -> bool:
        key = hashed(source.id if self._update_ids else f"{source.origin}\0{source.id}")
        content = hashed(repr((source.text, source.provenance())))
        if key not in self._contents:
            self._contents[key] = content
            return True
        if self._contents[key] == content:
            self._report.unchanged += 1
            return False
        self._report.problems.append(repeat_notice(source.id, source.origin))
        self.repeated.append((source.id, source.origin))
        if source.origin:
            self.files[source.origin].has_notices = True
        return False


def repeat_notice(id: str, origin: str) -> Notice:
    return Notice(origin or id, f"The id {id[:200]!r} is used twice; the first is kept.")
