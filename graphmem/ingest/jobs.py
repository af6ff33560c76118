"""Accept sources for background work, and tell how far it has come.

A `Pending` row is durable before the caller hears back. It waits to be indexed, and then for the
LLM. A source that cannot be indexed is set aside with its cause, until it is retried or deleted.
"""

import secrets
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Literal

from msgspec import structs

from graphmem import limits
from graphmem.batching import batched, packed
from graphmem.errors import Busy, InvalidInput, NotFound, TooLarge
from graphmem.filters import matches
from graphmem.index.listing import failed_chunks
from graphmem.ingest import ledger
from graphmem.ingest.intake import Intake, Item, repeat_notice
from graphmem.ingest.leftovers import lacking_entries
from graphmem.ingest.removal import remove_entries
from graphmem.ingest.report import IngestReport, Notice
from graphmem.rows import Pending, Source, Stage
from graphmem.spaces import Edit, Space, now
from graphmem.state.base import ALL
from graphmem.state.service import TROUBLED, JobPage, StoredFile, StoredJob
from graphmem.stores.protocol import Reader, Store, Window
from graphmem.text.ids import digest

JOB_LIFETIME = timedelta(days=7)
ACTIVE: tuple[Stage, ...] = ("append", "index", "learn")
MOST_NOTICES = 100  # of each sort
ACCEPTED_AT_ONCE, ACCEPTED_CHARACTERS = 1000, 2_000_000
EXPIRED_AT_ONCE = 50  # pages of jobs


@dataclass
class Job:
    id: str
    space: str
    state: Literal["queued", "learning", "done"]  # from "learning" on, all of it is searchable
    total: int
    searchable: int = 0
    finished: int = 0
    ids: list[str] = field(default_factory=list)
    problems: list[Notice] = field(default_factory=list)
    stalled: str = ""  # why the last attempt failed; it will be made again
    skipped: list[Notice] = field(default_factory=list)
    removed: int = 0  # sources of the file's earlier version, which this one lacks


def enqueue(
    edit: Edit, sources: Sequence[Source], stage: Stage, job: str = "", stored: bool = False
) -> None:
    """As part of a transaction, after which the stage is to be woken."""
    pending = [
        Pending(id=each.id, accepted_ns=n, stage=stage, job=job, source=None if stored else each)
        for n, each in enumerate(sources, time.time_ns())
    ]
    edit.put(Pending, pending)


def count_waiting(rows: Reader) -> int:
    """To count stage by stage would count a source twice if it moved on meanwhile."""
    set_aside = rows.count(Pending, "failed")
    return max(rows.count(Pending) - set_aside, 0)


def backlog(store: Store) -> int:
    return sum(count_waiting(store.reader(name)) for name in store.spaces_with(Pending, ACTIVE))


def submit(space: Space, items: Iterable[Item], update_ids: bool = False) -> Job:
    """The items are documents, or else all that one uploaded file gave."""
    report, space = IngestReport(space.name), space.pinned()
    intake = Intake(space, report, update_ids)
    if count_waiting(space.rows) >= limits.QUEUED_SOURCES:
        raise Busy(f"The space has {limits.QUEUED_SOURCES:,} sources waiting; try later.")
    sources = list(intake.sources(_bounded(items)))
    if report.problems and not sources:
        raise InvalidInput(f"{report.problems[0].where}: {report.problems[0].cause}")
    space.embedder()  # which may have to be loaded, while no other writer waits
    acceptance = _Acceptance(space, intake, report)
    batches = packed(sources, lambda s: len(s.text), ACCEPTED_CHARACTERS, ACCEPTED_AT_ONCE)
    for number, batch in enumerate(list(batches) or [[]]):
        with space.writing(create=True) as edit:
            space.embedder(edit.head)
            if number and not acceptance.is_latest(edit.rows):
                break
            acceptance.accept(edit, batch, number)
    removed = remove_entries(space, lacking_entries(space, intake), acceptance.is_latest)
    acceptance.conclude(removed)
    _expire_jobs(space)
    ids = acceptance.ids
    accepted = Job(acceptance.id, space.name, "queued" if ids else "done", len(ids), ids=ids)
    accepted.problems, accepted.skipped, accepted.removed = report.problems, report.skipped, removed
    return accepted


def _bounded(items: Iterable[Item]) -> Iterator[Item]:
    """Bad lines count too, since each leaves a notice."""
    for number, item in enumerate(items, 1):
        if number > limits.JOB_SOURCES:
            raise TooLarge(
                f"One job may have {limits.JOB_SOURCES:,} records: send them in parts, "
                "or use `graphmem ingest`."
            )
        yield item


class _Acceptance:
    """Of two uploads of one name at one time, the one that began last is the file's version."""

    def __init__(self, space: Space, intake: Intake, report: IngestReport) -> None:
        self.id, self.ids = secrets.token_hex(8), list[str]()
        self._space, self._intake, self._report = space, intake, report
        self._files, self._scope = list(map(digest, intake.files)), ledger.scope_key(space.scope)
        self._read = len(report.skipped)  # later notices are about single sources
        self._chosen: dict[str, str] = {}  # by own id, of those that were used twice
        self._repeated = dict(intake.repeated[:MOST_NOTICES])

    def accept(self, edit: Edit, sources: list[Source], number: int) -> None:
        if self._files:
            claims = [c for c in self._intake.claim(edit.rows, sources) if not c.is_purged]
            self._chosen |= {c.own_id: c.source.id for c in claims if c.own_id in self._repeated}
            sources = [claim.source for claim in claims]
            ledger.note_sources(edit, sources, self._space.scope, is_upload=True)
        else:
            waiting = edit.rows.get(Pending, [source.id for source in sources]).values()
            replaced = [each.source for each in waiting if each.source]
            ledger.release_entries(edit, {source.id: source for source in sources}, replaced)
        enqueue(edit, sources, "index", self.id)
        self.ids += [source.id for source in sources]
        keys = [digest(source.id) for source in sources]
        if number:
            edit.set(JobPage(id=f"{self.id}-{number}", job=self.id, number=number, sources=keys))
            return
        scope = dict(self._space.scope)
        edit.set(StoredJob(id=self.id, accepted_at=now(), sources=keys, scope=scope))
        for file in edit.rows.get(StoredFile, self._files).values():
            edit.set(structs.replace(file, uploading=file.uploading | {self._scope: self.id}))

    def is_latest(self, rows: Reader) -> bool:
        files = rows.get(StoredFile, self._files).values()
        is_own = [file.uploading.get(self._scope) == self.id for file in files]
        return sum(is_own) == len(self._files)

    def conclude(self, removed: int) -> None:
        """Store the notices in such a way that no id or name outlives its sources."""
        report = self._report
        if not (report.problems or report.skipped or removed):
            return
        repeats = {repeat_notice(*each).cause for each in self._intake.repeated}
        problems = [each for each in report.problems if each.cause not in repeats]
        with self._space.writing() as edit:
            if not (job := edit.rows.one(StoredJob, self.id)):
                return
            job.removed = removed
            job.repeated = [digest(self._chosen.get(id, id)) for id in self._repeated]
            job.held_back = [
                (digest(id), cause) for id, cause in _pairs(report.skipped[self._read :])
            ]
            pages = batched(map(digest, self.ids), ACCEPTED_AT_ONCE)
            if any(ledger.existing_ids(edit.rows, page) for page in pages):
                job.problems, job.skipped = _pairs(problems), _pairs(report.skipped[: self._read])
            edit.set(job)


def _pairs(notices: list[Notice]) -> list[tuple[str, str]]:
    return [(each.where, each.cause) for each in notices[:MOST_NOTICES]]


def job(space: Space, id: str) -> Job:
    """Its `ids` leave out the sources that have been deleted since."""
    rows = space.rows
    if not (stored := rows.one(StoredJob, id)) or (space.scope and stored.scope != space.scope):
        raise NotFound("There is no such job; one is kept for 7 days.")
    keys = stored.sources + [key for page in rows.members(JobPage, [id]) for key in page.sources]
    known = ledger.existing_ids(rows, [*keys, *(key for key, _ in stored.held_back)])
    ids = [known[key] for key in keys if key in known]
    pending = [each for each in rows.get(Pending, ids).values() if each.job == id]
    stages = [each.stage for each in pending]
    state: Literal["queued", "learning", "done"]
    state = "queued" if "index" in stages else "learning" if "learn" in stages else "done"
    found = Job(id, space.name, state, total := len(keys), ids=ids, removed=stored.removed)
    found.searchable = total - stages.count("index") - stages.count("failed")
    found.finished = total - stages.count("index") - stages.count("learn")
    found.problems = [Notice(*problem) for problem in stored.problems]
    repeated = ledger.holders(rows, [known[key] for key in stored.repeated if key in known])
    found.problems += [repeat_notice(id, h.source.origin) for id, h in repeated.items() if h.source]
    found.skipped = [Notice(*skipped) for skipped in stored.skipped]
    found.skipped += [Notice(known.get(key, "A source"), cause) for key, cause in stored.held_back]
    found.problems += [Notice(each.id, each.failure) for each in pending if each.failure]
    found.problems += unread_by_llm(space, ids)
    return found


def set_aside(space: Space, most: int = Window().limit) -> list[Pending]:
    failed = space.rows.members(Pending, ["failed"], Window(limit=most))
    return [p for p in failed if matches(p.source.metadata if p.source else {}, space.scope)]


def retry(space: Space, ids: Iterable[str] | None) -> list[str]:
    """Queue again some or all of the sources that were set aside, or that the LLM failed on."""
    failed = [each.id for each in set_aside(space)]
    unread = {chunk.source_id for chunk in failed_chunks(space.snapshot(), None, ACCEPTED_AT_ONCE)}
    if ids is not None:
        failed, unread = sorted((ids := set(ids)).intersection(failed)), unread & ids
    for id in failed:
        with space.writing() as edit:
            if (pending := edit.rows.one(Pending, id)) and pending.stage == "failed":
                edit.set(structs.replace(pending, stage="index", failure=""))
    for id in (again := sorted(unread.difference(failed))):
        with space.writing() as edit:
            if not edit.rows.one(Pending, id) and (source := edit.rows.one(Source, id)):
                enqueue(edit, [source], "learn", stored=True)
    return failed + again


def unread_by_llm(space: Space, source_ids: Iterable[str] | None = None) -> list[Notice]:
    """Some of the chunks that the LLM could not read, with the reasons."""
    chunks = failed_chunks(space.snapshot(), source_ids, MOST_NOTICES)
    return [Notice(chunk.source_id, chunk.failure) for chunk in chunks]


def _expire_jobs(space: Space) -> None:
    expired = Window(last=int((now() - JOB_LIFETIME).timestamp()), limit=ACCEPTED_AT_ONCE)
    if ids := [old.id for old in space.rows.members(StoredJob, [ALL, TROUBLED], expired)]:
        for pages in batched(space.rows.members(JobPage, ids), EXPIRED_AT_ONCE):
            with space.writing() as edit:
                edit.delete(JobPage, [page.id for page in pages])
        with space.writing() as edit:
            edit.delete(StoredJob, ids)
