"""Background work, done by whichever process gets to it: what one turn in each lane does."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, nullcontext, suppress
from itertools import takewhile

from graphmem.communities.update import update_communities
from graphmem.errors import Busy, GraphmemError
from graphmem.index.listing import unread_chunk_ids
from graphmem.ingest import gathering, jobs, rebuild, removal
from graphmem.ingest.extracting import ExtractionJob
from graphmem.ingest.giving_way import giving_way
from graphmem.ingest.indexing import index_sources
from graphmem.ingest.intake import Item
from graphmem.ingest.learning import LearnOptions, has_open_questions, learn, paying
from graphmem.ingest.report import IngestReport, quietly
from graphmem.ingest.scheduler import CLOSING_SECONDS, RETRY_SECONDS, Scheduler
from graphmem.ingest.storing import AcceptedWriter
from graphmem.models.parallel import threads
from graphmem.models.retries import INTERACTIVE_WAIT
from graphmem.models.usage import Meter
from graphmem.rows import UNFINISHED, Head, Pending, Source, Stage
from graphmem.spaces import Space, Spaces
from graphmem.spaces.leases import exclusively
from graphmem.state.base import ALL
from graphmem.state.service import Deletion, Removal
from graphmem.stores.protocol import LOCK_SECONDS, Window
from graphmem.text.ids import hashed

REPAIR = "repair"  # the lane that finishes what was cut short, and rebuilds what costs nothing
LANES = (*jobs.ACTIVE, REPAIR)
LEARNERS = "learners"  # the lease on what learners and upkeep ask the LLM
GATHER_SECONDS = 0.5  # so that a burst of messages is clustered, and read by the LLM, together
# What one turn takes on.
INDEXED_SOURCES, LEARNED_SOURCES, EXTRACTED_CHUNKS = 500, 2000, 500

Learner = Callable[[Space, list[Source]], None]


class Queue:
    def __init__(self, spaces: Spaces, learners: Iterable[Learner] = ()) -> None:
        self._spaces = spaces
        self._learners = list(learners)  # they go first, and may read chunks for the graph
        self._scheduler = Scheduler(self._take_turn)
        self._has_looked = False
        self._awaited: list[str | None] = []  # spaces that a caller waits for; None for all
        self._embeds_remotely = spaces.models.settings.embeds_remotely
        self._has_workers = spaces.models.settings.workers > 1

    def wake(self, space: str, stage: Stage) -> None:
        """After a commit that gave the stage something to do."""
        self._scheduler.wake(stage, space, is_news=stage != "learn")

    def after_removal(self, space: Space) -> None:
        """Merges and changes that rested on what was removed are judged again."""
        if has_open_questions(space):
            self._scheduler.wake("learn", space.name, GATHER_SECONDS)

    def inspect(self, space: Space) -> None:
        """At a space's first use in this process, start on what is stale or unfinished."""
        self.look_for_unfinished()
        if space.runtime.is_inspected or not (head := space.stored_head()):
            return
        if not head.dropping:
            if rebuild.needs_free_rebuild(space, head):
                self._scheduler.wake(REPAIR, space.name)
            self.index_leftovers(space)
        space.runtime.is_inspected = True

    def index_leftovers(self, space: Space) -> None:
        """Start on the messages and records that another process stored, and may have left."""
        if not space.store.is_read_only and space.rows.count(Pending, "append"):
            self.wake(space.name, "append")

    def look_for_unfinished(self) -> None:
        """Once: deletions and other long writes that some process has left half done."""
        if not self._has_looked and not self._spaces.store.is_read_only:
            for name in self._unfinished():
                self._scheduler.wake(REPAIR, name)
            self._has_looked = True

    def catch_up(self, space: str) -> None:
        """Let the messages and records that this process stored become searchable."""
        self._join_workers(["append"], space)
        seconds = INTERACTIVE_WAIT if self._embeds_remotely else LOCK_SECONDS
        self._scheduler.wait(["append"], space, seconds)

    def wait(self, space: str | None, seconds: float | None, lanes: Iterable[str] = LANES) -> None:
        """Until this process has no work left, or raise what is holding it up."""
        lanes, start = list(lanes), time.monotonic()
        self._join_workers(lanes, space)
        if "learn" in lanes:  # so that the messages so far are read in one pass
            self._scheduler.wait(["append"], space, seconds)
        left = None if seconds is None else max(0, seconds - (time.monotonic() - start))
        self._awaited.append(space)
        try:
            is_done = self._scheduler.wait(lanes, space, left)
        finally:
            self._awaited.remove(space)
        if not is_done:
            raise Busy(f"Background work is still going on after {seconds:g} seconds.")
        if error := self._scheduler.error(lanes, space):
            raise error

    def finish_repairs(self, space: str) -> None:
        """Before a rebuild, which would otherwise find them holding its lease."""
        self._scheduler.wait([REPAIR], space, None)

    def submit(self, space: Space, items: Iterable[Item], update_ids: bool = False) -> jobs.Job:
        job = jobs.submit(space, items, update_ids)
        self.wake(space.name, "index")
        return job

    def job(self, space: Space, id: str) -> jobs.Job:
        job = jobs.job(space, id)
        if job.state != "done":
            job.stalled = self.stalled(space.name)
        return job

    def stalled(self, space: str) -> str:
        """Why this process's last try at the space's documents failed, if it did."""
        return str(self._scheduler.error(["index", "learn"], space) or "")

    def adopt(self) -> None:
        """Take up what waits in the store, and from now on whatever another process leaves."""
        if self._spaces.store.is_read_only:
            return
        with suppress(GraphmemError):  # the store may not be up yet
            for name in self._with_work():
                self._wake_all(name)
        threading.Thread(target=self._watch, name="graphmem", daemon=True).start()

    def close(self) -> None:
        """What is left stays in the store. Repairs get a moment, as no other process may come."""
        self._scheduler.wait([REPAIR], None, CLOSING_SECONDS)
        self._scheduler.close()

    def _join_workers(self, lanes: Iterable[str], name: str | None) -> None:
        """A service's workers act as one, so each takes part in the work that it waits for."""
        if name and self._has_workers and not self._spaces.store.is_read_only:
            for lane in lanes:
                if lane != REPAIR and self._spaces[name].rows.count(Pending, lane):
                    self._scheduler.wake(lane, name)

    def _unfinished(self) -> set[str]:
        store = self._spaces.store
        deleting = [*store.spaces_with(Removal, [ALL]), *store.spaces_with(Deletion, [ALL])]
        return {*store.spaces_with(Head, [UNFINISHED]), *deleting}

    def _with_work(self) -> set[str]:
        return self._unfinished() | set(self._spaces.store.spaces_with(Pending, jobs.ACTIVE))

    def _wake_all(self, name: str) -> None:
        for lane in LANES:
            self._scheduler.wake(lane, name)

    def _watch(self) -> None:
        """Work is taken to be left when its space has stood still between two looks."""
        before: dict[str, Head | None] = {}
        while self._scheduler.sleep(RETRY_SECONDS):
            with suppress(GraphmemError):
                heads = {name: self._spaces[name].stored_head() for name in self._with_work()}
                for name in heads.keys() & before.keys():
                    if heads[name] == before[name]:
                        self._wake_all(name)
                before = heads

    @giving_way()
    def _take_turn(self, lane: str, name: str) -> bool:
        space = self._spaces[name].pinned()
        if lane == REPAIR:
            return self._repair(space)
        if lane == "learn":
            return self._learn(space)
        if not space.rows.count(Pending, lane):
            return False
        with exclusively(space, lane, RETRY_SECONDS) if self._embeds_remotely else nullcontext():
            return self._index(space, lane)

    def _until_closed(self, steps: Iterator[None]) -> bool:
        """Whether they all ran."""
        for _ in takewhile(lambda _: not self._scheduler.is_closed, steps):
            pass
        return not self._scheduler.is_closed

    def _index(self, space: Space, stage: str) -> bool:
        accepted = _waiting(space, stage, INDEXED_SOURCES)
        stored = space.rows.get(Source, [id for id, each in accepted.items() if not each.source])
        sources = [s for id, each in accepted.items() if (s := each.source or stored.get(id))]
        writer = AcceptedWriter(space, IngestReport(space.name), accepted)
        with threads(1) as pool:
            if not self._until_closed(index_sources(writer, sources, pool)):
                return False
        if writer.unchanged(space.rows, accepted):  # those that were searchable already
            with space.writing() as edit:
                writer.finish(edit, accepted)
        is_more = len(accepted) == INDEXED_SOURCES and space.rows.count(Pending, stage) > 0
        # An LLM can read while more is indexed. To cluster each part would only be done again.
        if not is_more or space.models.chats.get("extraction"):
            self._scheduler.wake("learn", space.name, GATHER_SECONDS)
        return is_more

    def _learn(self, space: Space) -> bool:
        accepted, report = _waiting(space, "learn", LEARNED_SOURCES), IngestReport(space.name)
        has_llm = space.models.chats.get("extraction")
        if has_llm and not {None, space.name}.intersection(self._awaited):
            held, seconds = gathering.held_back(space.rows, accepted)
            accepted = {id: each for id, each in accepted.items() if id not in held}
            if held:
                self._scheduler.wake("learn", space.name, seconds)
        sources = list(map(hashed, accepted))
        if not accepted and not has_open_questions(space):
            return False
        with exclusively(space, LEARNERS, LOCK_SECONDS) if has_llm else nullcontext():
            for learner in self._learners:
                stored = space.rows.get(Source, accepted)
                learner(space, [stored[id] for id in accepted if id in stored])
        unread = unread_chunk_ids(space.snapshot(), sources, failed=False) if has_llm else []
        if len(unread) > EXTRACTED_CHUNKS:
            with paying(space, meter := Meter(), report) as claims:
                ExtractionJob(space, claims, meter, report, quietly).run(unread[:EXTRACTED_CHUNKS])
            return True
        # Communities of chat change with every turn, and would be paid for again and again.
        is_live = has_llm and accepted and gathering.is_all_live(space.rows, accepted)
        learn(space, LearnOptions(sources, summarise=not is_live), report)
        with space.writing() as edit:
            current = edit.rows.get(Pending, accepted)
            edit.delete(Pending, [id for id, each in current.items() if each == accepted[id]])
        return len(accepted) == LEARNED_SOURCES

    def _repair(self, space: Space) -> bool:
        if not space.exists():
            removal.finish_dropping(space)
            return False
        removal.finish_deletions(space)
        head = space.head()
        if head.erasing or space.rows.count(Removal):
            removal.finish_removal(space)
        if head.clustering_until:
            update_communities(space)
        if rebuild.needs_free_rebuild(space, head):
            with closing(rebuild.rebuild_free(space)) as steps:
                self._until_closed(steps)
        return False


def _waiting(space: Space, stage: str, most: int) -> dict[str, Pending]:
    waiting = space.rows.members(Pending, [stage], Window(limit=most))
    space.stored_head()  # so that what was written with them can be read too
    return {each.id: each for each in waiting}
