"""List a space's sources as the files that they came from, with how far each file has come."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Literal, NamedTuple

from msgspec import structs
from pydantic import Field

from graphmem.documents import Label, Request
from graphmem.filters import matches
from graphmem.index.listing import chunk_ids_by_source, failed_chunks
from graphmem.ingest import refusals
from graphmem.ingest.catalog import Catalog, CatalogEntry, is_listed
from graphmem.ingest.intake import repeat_notice
from graphmem.ingest.ledger import scope_key
from graphmem.ingest.report import Notice
from graphmem.rows import Pending
from graphmem.spaces import Space
from graphmem.state.service import TROUBLED, StoredFile, StoredJob
from graphmem.text.ids import digest

# "incomplete" is searchable, but for some lines or passages that could not be read.
FileState = Literal["failed", "incomplete", "indexing", "learning", "ready"]
FileOrder = Literal["newest", "oldest", "name", "largest", "date"]

MOST_PROBLEMS = 10  # shown of one file
MOST_FAILED_CHUNKS = 2000  # that are traced to their files


class FileSelection(Request):
    search: Label | None = Field(None, description="Words in a file's name, a title or an id.")
    file: Label | None = Field(None, description="List the sources of this file, one by one.")
    sort: FileOrder = Field("newest", description="Those with problems always come first.")
    offset: int = Field(0, ge=0)
    limit: int = Field(100, ge=1, le=1000)


@dataclass
class FileInfo:
    """A file, or a single source: one that is from no file, or was asked for by itself."""

    name: str  # as `delete` takes it
    title: str  # of its source, if it has just one
    kind: str  # "file", or else that of the source
    file: str  # that it is, or that it is from
    source_id: str | None  # if it has just one source, and that is stored
    sources: int
    characters: int
    timestamp: datetime | None  # the latest of its sources
    learned_at: datetime | None  # when it was last stored or accepted
    state: FileState
    waiting: int  # of its sources, to be indexed or for the LLM
    problems: list[Notice] = field(default_factory=list)  # the first few


@dataclass
class FileList:
    files: list[FileInfo]
    total: int  # on all pages
    states: dict[str, int]  # how many of those are in each state
    stalled: str = ""  # why background work last failed; it will be tried again


def list_files(space: Space, wanted: FileSelection) -> FileList:
    holdings = _Holdings(space)
    groups = holdings.select(wanted)
    states = {group: holdings.state(group, entries) for group, entries in groups.items()}
    key, is_descending = _ORDERS[wanted.sort]
    ordered = sorted(groups, key=lambda group: (group.name.casefold(), group.name))
    ordered.sort(key=lambda group: key(groups[group]), reverse=is_descending)
    ordered.sort(key=lambda group: {"failed": 0, "incomplete": 1}.get(states[group], 2))
    page = ordered[wanted.offset : wanted.offset + wanted.limit]
    files = [holdings.info(group, groups[group], states[group]) for group in page]
    return FileList(files, len(groups), dict(Counter(states.values())))


_NEVER = datetime.min.replace(tzinfo=UTC)
_ORDERS: dict[FileOrder, tuple[Callable[[list[CatalogEntry]], Any], bool]] = {
    "newest": (lambda entries: max(each.learned_at or _NEVER for each in entries), True),
    "oldest": (lambda entries: max(each.learned_at or _NEVER for each in entries), False),
    "name": (lambda entries: 0, False),
    "largest": (lambda entries: sum(each.characters for each in entries), True),
    "date": (lambda entries: max(each.timestamp or _NEVER for each in entries), True),
}


class _Group(NamedTuple):
    name: str
    is_file: bool


class _Holdings:
    """What the caller's key may see of the sources that are stored, queued or set aside."""

    def __init__(self, space: Space) -> None:
        self._space = space
        # The queue is read first, so that a source which leaves it meanwhile is not missed.
        pending = space.rows.members(Pending, ["index", "learn", "failed"])
        stored = space.cache(Catalog).at(space.head(), space.rows)
        if space.scope:
            snapshot, ids = space.snapshot(), [each.id for each in stored.values()]
            visible = chunk_ids_by_source(snapshot, ids).keys() - snapshot.withheld(ids)
            stored = {key: each for key, each in stored.items() if each.id in visible}
        self._entries, self._stored = stored, {each.id for each in stored.values()}
        self._stages: dict[str, str] = {}  # by source
        self._of_sources: defaultdict[str, list[Notice]] = defaultdict(list)
        self._of_files: defaultdict[str, list[Notice]] = defaultdict(list)
        self._refused: set[str] = set()
        self._add_pending(pending)
        self._add_reading_problems()
        self._add_refusals()
        for chunk in failed_chunks(space.snapshot(), None, MOST_FAILED_CHUNKS):
            cause = f"The LLM could not read a passage: {chunk.failure}"
            self._of_sources[chunk.source_id].append(Notice(chunk.source_id, cause))

    def select(self, wanted: FileSelection) -> dict[_Group, list[CatalogEntry]]:
        """Where a search finds some records of a file but not its name, it gives those."""
        words = (wanted.search or "").casefold().split()

        def is_found(*texts: str) -> bool:
            return not words or all(map(" ".join(texts).casefold().__contains__, words))

        files, groups = defaultdict(list), {}
        for entry in self._entries.values():
            if wanted.file in (None, entry.file):
                files[entry.file].append(entry)
        for name, entries in files.items():
            only = (entries[0].title, entries[0].id) if len(entries) == 1 else ()
            if name and not wanted.file and is_found(name, *only):
                groups[_Group(name, True)] = entries
                continue
            for each in entries:
                if each.id and is_found(each.id, each.title, name):
                    groups[_Group(each.id, False)] = [each]
        return groups

    def state(self, group: _Group, entries: list[CatalogEntry]) -> FileState:
        stages = {self._stages.get(each.id) for each in entries}
        if "failed" in stages or (group.is_file and group.name in self._refused):
            return "failed"
        if "index" in stages or "learn" in stages:
            return "indexing" if "index" in stages else "learning"
        return "incomplete" if self._problems(group, entries) else "ready"

    def info(self, group: _Group, entries: list[CatalogEntry], state: FileState) -> FileInfo:
        sources = [each for each in entries if each.id]
        only = sources[0] if len(sources) == 1 else None
        stages = Counter(self._stages.get(each.id) for each in sources)
        return FileInfo(
            name=group.name,
            title=only.title if only else "",
            kind="file" if group.is_file else entries[0].kind,
            file=entries[0].file,
            source_id=only.id if only and only.id in self._stored else None,
            sources=len(sources),
            characters=sum(each.characters for each in sources),
            timestamp=max((each.timestamp for each in sources if each.timestamp), default=None),
            learned_at=max((each.learned_at for each in entries if each.learned_at), default=None),
            state=state,
            waiting=stages["index"] or stages["learn"],
            problems=self._problems(group, entries)[:MOST_PROBLEMS],
        )

    def _problems(self, group: _Group, entries: list[CatalogEntry]) -> list[Notice]:
        own = self._of_files.get(group.name, []) if group.is_file else []
        return own + [notice for each in entries for notice in self._of_sources.get(each.id, ())]

    def _add_pending(self, pending: list[Pending]) -> None:
        for each in pending:
            if source := each.source:
                if not (is_listed(source) and matches(source.metadata, self._space.scope)):
                    continue
                accepted = datetime.fromtimestamp(each.accepted_ns / 1e9, UTC)
                entry = structs.replace(CatalogEntry.of(source), learned_at=accepted)
                self._entries[digest(each.id)] = entry
            self._stages[each.id] = each.stage
            if each.failure:
                self._of_sources[each.id].append(Notice(each.id, each.failure))

    def _add_reading_problems(self) -> None:
        """Those of each file's latest upload."""
        rows, scope = self._space.rows, self._space.scope
        by_file = defaultdict(list)
        for job in rows.members(StoredJob, [TROUBLED]):
            first = next(filter(None, map(self._entries.get, job.sources)), None)
            if first and first.file and (not scope or job.scope == scope):
                by_file[first.file].append(job)
        files = rows.get(StoredFile, map(digest, by_file))
        for name, jobs in by_file.items():
            latest = file.uploading if (file := files.get(digest(name))) else {}
            for job in (job for job in jobs if latest.get(scope_key(job.scope)) == job.id):
                repeated = filter(None, map(self._entries.get, job.repeated))
                self._of_files[name] += [Notice(*each) for each in job.problems + job.skipped]
                self._of_files[name] += [repeat_notice(each.id, name) for each in repeated]

    def _add_refusals(self) -> None:
        """An entry without an id stands for each, beside the sources of an earlier version."""
        for each in refusals.listed(self._space):
            entry = CatalogEntry("", each.name, "", "document", None, each.refused_at, 0)
            self._entries[each.id] = entry
            self._of_files[each.name].insert(0, Notice(each.name, each.cause))
            self._refused.add(each.name)
