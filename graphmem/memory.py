"""The one facade. It checks input and delegates; the command line, REST and MCP translate to it."""

from collections import deque
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from threading import Event
from typing import Any, Self, Unpack

from graphmem import file_lines, results
from graphmem.access import Key
from graphmem.agents import archive, changes, notes, records, upkeep, working
from graphmem.agents.changes import Changes, Feed
from graphmem.agents.importance import remember
from graphmem.agents.notes import NewNote, Note
from graphmem.agents.policy import Policy, read_policy, write_policy
from graphmem.agents.records import RecordInfo
from graphmem.agents.schedule import Schedule
from graphmem.agents.scope import ToolScope
from graphmem.agents.subjects import SubjectMatch
from graphmem.agents.toolbox import Toolbox
from graphmem.analysis.ontology import GivenOntology
from graphmem.communities import browse, maps
from graphmem.communities.update import update_communities
from graphmem.conversations import correction, erasure, listing, relay, rewinding
from graphmem.conversations.context import Context, ContextRequest
from graphmem.conversations.handle import (
    Conversation,
    GivenMessage,
    Profile,
    Services,
    context_for,
    reply_request,
)
from graphmem.documents import DEFAULT_SPACE, label, paging, parse, with_options
from graphmem.engine import Engine
from graphmem.graph import explore, namesakes
from graphmem.ingest import (
    curation,
    exporting,
    file_listing,
    importing,
    jobs,
    pipeline,
    rebuild,
    recipe,
    refusals,
    removal,
    undoing,
    watching,
)
from graphmem.ingest.file_listing import FileList, FileOrder, FileSelection
from graphmem.ingest.given import Given, as_sources
from graphmem.ingest.queue import LANES, REPAIR
from graphmem.ingest.rebuild import RebuildReport
from graphmem.ingest.report import Estimate, IngestReport, Progress, quietly
from graphmem.ingest.scanning import scan
from graphmem.models.usage import Meter
from graphmem.operations import doctor
from graphmem.operations.doctor import Check
from graphmem.operations.status import Status, Totals, status_of
from graphmem.options import (
    DocumentFields,
    FilterOptions,
    NoteFields,
    NoteOptions,
    QueryOptions,
    RecordOptions,
    ReplyKeywords,
    SearchOptions,
    SettingOptions,
)
from graphmem.readers import Layout, read_upload
from graphmem.retrieval import evaluation, lookup
from graphmem.retrieval.answer import respond
from graphmem.retrieval.context import NOTHING
from graphmem.retrieval.evaluation import EvaluationScores
from graphmem.retrieval.events import Events
from graphmem.retrieval.query import Mode, Query
from graphmem.rows import Ontology

Ids = str | Iterable[str]
Paths = str | Path | Iterable[str | Path]
Budget = int | float | None  # tokens, or money


class Memory:
    """A store and its models. Any number of threads can share one.

    Settings that are not given are read from the environment.
    """

    def __init__(self, store: str | Path | None = None, **settings: Unpack[SettingOptions]) -> None:
        self._engine = Engine(store, settings)
        self.settings = self._engine.settings

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Accepted work that is not done stays in the store: `wait` first, or `resume` later."""
        self._engine.close()

    # Putting things in

    def add(
        self,
        documents: Given | Iterable[Given],
        space: str = DEFAULT_SPACE,
        **fields: Unpack[DocumentFields],
    ) -> IngestReport:
        """Remember one text or many. `fields` hold for each that does not set its own."""
        sources = as_sources(documents, fields)
        report = pipeline.ingest(self._engine.writable(space), sources, pipeline.Options())
        return replace(report, ids=[source.id for source in sources])

    def ingest(
        self,
        paths: Paths,
        space: str = DEFAULT_SPACE,
        *,
        layout: Layout | None = None,
        prune: bool = False,
        update_ids: bool = False,
        budget: Budget = None,
        cluster: str | None = None,
        progress: Progress = quietly,
    ) -> IngestReport:
        """Read files and folders. An `int` budget is in tokens, and a `float` in money.

        With `update_ids`, a record replaces the one with its id even if that is from elsewhere.
        """
        options = pipeline.Options.for_paths(paths := path_list(paths), prune, update_ids)
        options = replace(options, budget=budget, cluster=cluster, progress=progress)
        return self._ingest(paths, space, layout or Layout(), options)

    def watch(
        self,
        paths: Paths,
        space: str = DEFAULT_SPACE,
        *,
        layout: Layout | None = None,
        prune: bool = False,
        update_ids: bool = False,
        stop: Event | None = None,
        progress: Progress = quietly,
    ) -> Generator[IngestReport]:
        """`ingest` now and after each change, for as long as it is read and `stop` is not set.

        Files that vanish meanwhile are pruned. With `prune`, so are those that were gone before.
        """
        options = pipeline.Options.for_paths(paths := path_list(paths), prune, update_ids)
        ingest = partial(self._ingest, paths, space, layout or Layout())
        return watching.watch(ingest, replace(options, progress=progress), stop or Event())

    def estimate(
        self,
        paths: Paths,
        space: str = DEFAULT_SPACE,
        *,
        layout: Layout | None = None,
        prune: bool = False,
        update_ids: bool = False,
    ) -> Estimate:
        """What `ingest` would change, and what it would send to the LLM."""
        options = pipeline.Options.for_paths(paths := path_list(paths), prune, update_ids)
        items = scan(opened := self._engine.space(space), paths, layout or Layout(), reread=True)
        return pipeline.estimate(opened, items, options)

    def ingest_lines(
        self, lines: Iterable[dict[str, Any]], space: str = DEFAULT_SPACE
    ) -> IngestReport:
        """`ingest` of files that a client has read: a line of options, then one for each source."""
        return pipeline.ingest(self._engine.writable(space), *file_lines.parse_lines(lines))

    def estimate_lines(
        self, lines: Iterable[dict[str, Any]], space: str = DEFAULT_SPACE
    ) -> Estimate:
        """What `ingest_lines` would change, and what it would send to the LLM."""
        return pipeline.estimate(self._engine.space(space), *file_lines.parse_lines(lines))

    def enrich(
        self,
        space: str = DEFAULT_SPACE,
        *,
        levels: int = 1,
        budget: Budget = None,
        progress: Progress = quietly,
    ) -> IngestReport:
        """Have the LLM read what is unread or stale, and summarise so many levels in full."""
        options = pipeline.Options(budget=budget, progress=progress)
        return pipeline.enrich(self._engine.whole_searchable(space), levels, options)

    def submit(
        self,
        documents: Given | Iterable[Given],
        space: str = DEFAULT_SPACE,
        **fields: Unpack[DocumentFields],
    ) -> jobs.Job:
        """Like `add`, but in the background: it returns once the documents are durable."""
        return self._engine.queue.submit(
            self._engine.writable(space), as_sources(documents, fields)
        )

    def upload(
        self,
        name: str,
        data: bytes,
        space: str = DEFAULT_SPACE,
        *,
        layout: Layout | None = None,
        update_ids: bool = False,
    ) -> jobs.Job:
        """Like `submit`, for the content of a file. It replaces the file of that name."""
        items = read_upload(label(name, "The name of a file"), data, layout or Layout())
        with refusals.noting(opened := self._engine.writable(space), name):
            return self._engine.queue.submit(opened, items, update_ids)

    def job(self, id: str, space: str = DEFAULT_SPACE) -> jobs.Job:
        """How far the work that `submit` or `upload` accepted has come, and what failed."""
        return self._engine.queue.job(self._engine.space(space), label(id))

    def retry(self, space: str = DEFAULT_SPACE, *, ids: Ids | None = None) -> list[str]:
        """Queue again what was set aside or the LLM failed on, or some of it. Returns the ids."""
        retried = jobs.retry(self._engine.space(space), None if ids is None else _ids(ids))
        self._engine.queue.wake(space, "index")
        self._engine.queue.wake(space, "learn")
        return retried

    def wait(
        self, space: str | None = None, *, timeout: float | None = None, repairs_only: bool = False
    ) -> None:
        """Until this process's background work is done; past `timeout` seconds it raises `Busy`.

        Repairs are the free part of a rebuild, and deletions that another process left half done.
        """
        self._engine.queue.wait(space, timeout, [REPAIR] if repairs_only else LANES)

    def resume(self) -> None:
        """Take up accepted work that no process has finished, now and whenever some is left."""
        self._engine.queue.adopt()

    # Asking

    def query(
        self, query: str | Query, space: str = DEFAULT_SPACE, **options: Unpack[QueryOptions]
    ) -> results.Result:
        """A cited context for a question and, with `answer`, the LLM's answer from it."""
        result: results.Result = deque(self.stream(query, space, **options), maxlen=1)[0].data
        return result

    def stream(
        self, query: str | Query, space: str = DEFAULT_SPACE, **options: Unpack[QueryOptions]
    ) -> Generator[results.Event]:
        """`query` as events: "context", a "token" for each piece of the answer, and "done"."""
        asked = with_options(Query, "query", query, options)
        return respond(self._engine.all_searchable(space, asked.also), asked)

    def evaluate(
        self,
        questions: Iterable[object],
        space: str = DEFAULT_SPACE,
        *,
        modes: Sequence[Mode] = ("auto", "vector"),
        k: int = 5,
        **options: Unpack[QueryOptions],
    ) -> list[EvaluationScores]:
        """Score each mode on questions of the form {"question", "gold", "answers"}.

        With an LLM configured, answers are made and scored too, unless `answer=False`.
        """
        ask = partial(self.query, space=space)
        return evaluation.evaluate(
            self._engine.searchable(space), ask, questions, modes, k, options
        )

    # Looking things up

    def entity(
        self, name: str, space: str = DEFAULT_SPACE, *, limit: int = 20
    ) -> results.EntityDetail:
        """By name, alias or id; with at most `limit` facts and neighbours."""
        return lookup.entity(self._engine.searchable(space).snapshot(), label(name), limit)

    def entities(
        self,
        space: str = DEFAULT_SPACE,
        *,
        search: str | None = None,
        community: str | None = None,
        offset: int = 0,
        limit: int = 20,
    ) -> list[results.EntityMatch]:
        """Those with a name like `search`, even half typed or misspelt; else the most mentioned."""
        opened = self._engine.searchable(space)
        return lookup.entities(opened, search, community, paging(offset, limit))

    def entity_facts(
        self, name: str, space: str = DEFAULT_SPACE, *, offset: int = 0, limit: int = 100
    ) -> list[results.Fact]:
        """A page of all the facts of an entity, the most telling first."""
        snapshot = self._engine.searchable(space).snapshot()
        return explore.facts(snapshot, label(name), paging(offset, limit))

    def entity_timeline(
        self, name: str, space: str = DEFAULT_SPACE, *, offset: int = 0, limit: int = 100
    ) -> list[results.TimelineEntry]:
        """When its facts began and ended, and when dated sources mention it; the latest first."""
        snapshot = self._engine.searchable(space).snapshot()
        return explore.timeline(snapshot, label(name), paging(offset, limit))

    def entity_sources(
        self, name: str, space: str = DEFAULT_SPACE, *, offset: int = 0, limit: int = 100
    ) -> list[results.SourceQuote]:
        """The sources that are about an entity, and then the newest that mention it."""
        snapshot = self._engine.searchable(space).snapshot()
        return explore.sources(snapshot, label(name), paging(offset, limit))

    def path(self, start: str, end: str, space: str = DEFAULT_SPACE) -> results.Path:
        """The shortest path between two entities, with the evidence for each hop."""
        return namesakes.path(self._engine.searchable(space).snapshot(), label(start), label(end))

    def communities(
        self,
        space: str = DEFAULT_SPACE,
        *,
        root: str | None = None,
        depth: int = 1,
        limit: int = 100,
    ) -> list[results.CommunityTree]:
        """The top communities, or `root`, each with its `limit` largest children to a `depth`."""
        return browse.tree(self._engine.searchable(space), root, depth, limit)

    def community(self, id: str, space: str = DEFAULT_SPACE) -> results.CommunityDetail:
        """One community, with its report, its ancestors and how much it holds."""
        return browse.detail(self._engine.searchable(space).snapshot(), label(id))

    def community_sources(
        self, id: str, space: str = DEFAULT_SPACE, *, offset: int = 0, limit: int = 100
    ) -> list[results.SourceQuote]:
        """A page of all the sources in a community, those with the most chunks there first."""
        snapshot = self._engine.searchable(space).snapshot()
        return browse.sources(snapshot, label(id), paging(offset, limit))

    def map(
        self, space: str = DEFAULT_SPACE, *, root: str | None = None, limit: int = 500
    ) -> results.MapRegion:
        """The space, or one community, as nested circles. It is opened until it has `limit`."""
        return maps.draw(self._engine.searchable(space).snapshot(), root, limit)

    def source(self, id: str, space: str = DEFAULT_SPACE) -> results.SourceInfo:
        """One source, with all its text."""
        return lookup.source(self._engine.searchable(space), label(id))

    def sources(
        self, space: str = DEFAULT_SPACE, *, offset: int = 0, limit: int = 100
    ) -> list[results.SourceInfo]:
        """The most recently stored first, each with its opening."""
        return lookup.sources(self._engine.searchable(space).snapshot(), paging(offset, limit))

    def files(
        self,
        space: str = DEFAULT_SPACE,
        *,
        search: str | None = None,
        file: str | None = None,
        sort: FileOrder = "newest",
        offset: int = 0,
        limit: int = 100,
    ) -> FileList:
        """The files and single sources, with those that wait or failed. Problems come first.

        `search` looks in names, titles and ids. With `file`, that file's sources are listed.
        """
        given = {"search": search, "file": file, "sort": sort, "offset": offset, "limit": limit}
        found = file_listing.list_files(self._engine.space(space), parse(FileSelection, given))
        return replace(found, stalled=self._engine.queue.stalled(space))

    def spaces(self) -> list[str]:
        """The names of all spaces, sorted."""
        self._engine.queue.look_for_unfinished()
        return self._engine.spaces.names()

    def has_space(self, space: str) -> bool:
        """A space exists from the first write to it."""
        return self._engine.space(space).exists()

    def status(self, space: str = DEFAULT_SPACE) -> Status:
        """What a space holds, what failed, what is stale, and what the LLM has cost."""
        return status_of(self._engine.space(space))

    # Correcting and rebuilding

    def merge(self, keep: str, other: str, space: str = DEFAULT_SPACE) -> results.EntityDetail:
        """Make two entities one, for later ingests too. An ambiguous name is a `Conflict`."""
        opened = self._engine.whole_searchable(space)
        ids = namesakes.merge_pair(opened.snapshot(), label(keep), label(other))
        return self.entity(curation.merge(opened, *ids), space)

    def split(
        self,
        entity: str,
        space: str = DEFAULT_SPACE,
        *,
        alias: str | None = None,
        sources: Sequence[str] = (),
    ) -> results.EntityDetail:
        """Make a new entity of the mentions with one spelling, or of those in some sources."""
        opened = self._engine.whole_searchable(space)
        id = namesakes.only_bearer(opened.snapshot(), label(entity))
        return self.entity(curation.split(opened, id, alias, sources), space)

    def entity_edits(
        self,
        space: str = DEFAULT_SPACE,
        *,
        entity: str | None = None,
        offset: int = 0,
        limit: int = 100,
    ) -> list[results.EntityEdit]:
        """The merges and splits made by hand, or those of one entity; the latest first."""
        opened = self._engine.whole_searchable(space)
        return undoing.entity_edits(opened, entity and label(entity), paging(offset, limit))

    def undo(self, space: str = DEFAULT_SPACE, *, id: str | None = None) -> results.EntityEdit:
        """Take back one of the `entity_edits`, by default the latest, as if it was never made."""
        return undoing.undo(self._engine.whole_searchable(space), id and label(id))

    def ontology(self, space: str = DEFAULT_SPACE) -> Ontology:
        """The entity types, relations and attributes that the space has of its own."""
        return self._engine.space(space).head().ontology

    def set_ontology(self, ontology: GivenOntology | None, space: str = DEFAULT_SPACE) -> Ontology:
        """From a YAML file or a mapping; None removes it. `rebuild` applies it to stored text."""
        self._engine.whole(space)
        return recipe.set_ontology(self._engine.writable(space), ontology)

    def rebuild(
        self,
        space: str = DEFAULT_SPACE,
        *,
        dry_run: bool = False,
        budget: Budget = None,
        progress: Progress = quietly,
    ) -> RebuildReport:
        """Redo all that is stale, while queries go on. A `dry_run` only tells what that costs."""
        opened = self._engine.whole_searchable(space)
        if dry_run:
            return rebuild.estimate_rebuild(opened)
        self._engine.queue.finish_repairs(space)
        return rebuild.rebuild(opened, pipeline.meter_for(opened, budget), progress)

    def reembed(self, space: str = DEFAULT_SPACE, *, progress: Progress = quietly) -> int:
        """`rebuild` without the LLM, for a new embedder. Returns how many chunks were embedded."""
        opened = self._engine.whole_searchable(space)
        self._engine.queue.finish_repairs(space)
        return rebuild.rebuild(opened, Meter(), progress, with_llm=False).embedded

    def recluster(self, space: str = DEFAULT_SPACE) -> None:
        """Cluster the whole space afresh. Communities keep their ids where they overlap."""
        update_communities(self._engine.whole(space), afresh=True)

    # Erasing and moving

    def delete(self, source_ids: Paths, space: str = DEFAULT_SPACE) -> list[str]:
        """Erase sources and all that was derived from them. Returns the ids that existed.

        An upload's name, or the absolute path of a file or folder, stands for all its sources.
        """
        opened, names = self._engine.space(space), path_list(source_ids)
        deleted = removal.remove_named(opened, names)
        refused = refusals.remove(opened, map(str, names))
        self._engine.queue.after_removal(opened)
        return deleted or refused

    def delete_space(self, space: str) -> None:
        """Erase a space, and withdraw the replies elsewhere that drew on it."""
        removal.remove_space(self._engine.whole(space))

    def export(self, space: str = DEFAULT_SPACE) -> Iterator[dict[str, Any]]:
        """One revision of a space, as lines for `restore`."""
        return exporting.export_lines(self._engine.searchable(space))

    def export_graphml(self, space: str = DEFAULT_SPACE) -> Iterator[str]:
        """The entities and the facts between them, as lines of GraphML."""
        return exporting.graphml(self._engine.searchable(space))

    def restore(self, lines: Iterable[dict[str, Any]], space: str = DEFAULT_SPACE) -> Status:
        """Make a new space from the lines of an export."""
        importing.import_lines(self._engine.whole(space), lines)
        return self.status(space)

    # Conversations

    def conversation(self, id: str, space: str = DEFAULT_SPACE) -> Conversation:
        """A handle on a conversation, which exists from its first message."""
        return Conversation(id, self._services(space))

    def context(
        self, message: str, space: str = DEFAULT_SPACE, **options: Unpack[SearchOptions]
    ) -> Context:
        """All that a model needs to answer a message, within `max_tokens`. It calls no LLM.

        `conversation` names the one whose window and pins it holds, and is no filter here.
        """
        request = parse(ContextRequest, {"message": message, **options})
        return context_for(self._services(space), request)

    def conversations(
        self, space: str = DEFAULT_SPACE, *, offset: int = 0, limit: int = 100
    ) -> list[listing.Overview]:
        """Those written to last come first."""
        return listing.conversations(self._engine.space(space), paging(offset, limit))

    def profile(self, space: str = DEFAULT_SPACE) -> Profile:
        """A handle on what is known about the user of a space."""
        return Profile(partial(self._engine.whole, space))

    def reply(
        self,
        messages: Sequence[GivenMessage],
        space: str = DEFAULT_SPACE,
        **options: Unpack[ReplyKeywords],
    ) -> Events:
        """Like a conversation's `chat`, for a history that you keep. Nothing is stored."""
        request = reply_request(messages, options)
        return relay.stateless(self._engine.all_searchable(space, request.also), request)

    def expire(self, space: str = DEFAULT_SPACE) -> list[str]:
        """Delete the conversations whose time is up. Any use of the space does so too."""
        return rewinding.expire(self._engine.spaces[space])

    # Notes

    def remember(self, text: str, space: str = DEFAULT_SPACE, **fields: Unpack[NoteFields]) -> Note:
        """Store a note, which is searchable on return."""
        return self.remember_all([{"text": text, **fields}], space)[0]

    def remember_all(
        self, given: Iterable[str | NewNote | Mapping[str, Any]], space: str = DEFAULT_SPACE
    ) -> list[Note]:
        """`remember` for many notes at once."""
        new = [parse(NewNote, {"text": n} if isinstance(n, str) else n) for n in given]
        written = remember(self._engine.writable(space), new)
        self._engine.queue.wake(space, "learn")
        return written

    def recall(
        self, query: str, space: str = DEFAULT_SPACE, **options: Unpack[QueryOptions]
    ) -> results.Result:
        """`query` over all but documents, in which recency and importance have a say.

        A new user's space, which does not exist yet, counts as empty.
        """
        asked = parse(notes.Recall, {"query": query, **options})
        if self.has_space(space):
            return self.query(asked, space)
        return self.query(asked, asked.also[0]) if asked.also else results.Result("vector", NOTHING)

    def notes(self, space: str = DEFAULT_SPACE, **options: Unpack[NoteOptions]) -> list[Note]:
        """The newest first."""
        wanted = parse(notes.Listing, options)
        return notes.listed(self._engine.searchable(space), wanted)

    def evidence(self, id: str, space: str = DEFAULT_SPACE) -> list[Note]:
        """An insight or a digest, and then the whole tree that it rests on."""
        return notes.tree(self._engine.space(space), label(id))

    def correct(
        self, id: str, text: str, space: str = DEFAULT_SPACE, *, conversation: str | None = None
    ) -> Note:
        """Put a text in the place of a memory, which is forgotten. A document stays beside it."""
        note = parse(NewNote, {"text": text, "conversation": conversation})
        corrected = correction.correct(self._engine.searchable(space), label(id), note)
        self._engine.queue.wake(space, "learn")
        return corrected

    def about(
        self,
        query: str | None = None,
        space: str = DEFAULT_SPACE,
        *,
        entity: str | None = None,
        **filter: Unpack[FilterOptions],
    ) -> list[SubjectMatch]:
        """All that `erase` would take: what names a subject, refers to it, or rests on that."""
        subject = parse(erasure.Subject, {"query": query, "entity": entity, **filter})
        return erasure.find(self._engine.fully_indexed(space), subject)

    def erase(
        self,
        query: str | None = None,
        space: str = DEFAULT_SPACE,
        *,
        entity: str | None = None,
        **filter: Unpack[FilterOptions],
    ) -> list[SubjectMatch]:
        """Delete for good all that `about` finds, and return that."""
        matches = self.about(query, space, entity=entity, **filter)
        erasure.erase(opened := self._engine.space(space), matches)
        self._engine.queue.after_removal(opened)
        return matches

    def forget(self, ids: Ids, space: str = DEFAULT_SPACE) -> list[str]:
        """Archive memories: nothing retrieves them, but `unforget` can bring them back."""
        return archive.forget(self._engine.searchable(space), _ids(ids))

    def unforget(self, ids: Ids, space: str = DEFAULT_SPACE) -> list[str]:
        """Restore memories that were forgotten and not yet purged, and undo their corrections."""
        restored = correction.restore(self._engine.searchable(space), _ids(ids))
        self._engine.queue.wake(space, "append")
        return restored

    def purge(self, space: str = DEFAULT_SPACE) -> list[str]:
        """Erase all that is forgotten. Insights and digests made from it stay."""
        opened = self._engine.whole_searchable(space)
        return archive.purge(opened, archive.due_for_purge(opened, days=0))

    # Working memory

    def working_memory(
        self, conversation: str, space: str = DEFAULT_SPACE
    ) -> working.WorkingMemory:
        """The memories that are pinned to a conversation's prompt."""
        return working.read(self._engine.whole(space).rows, label(conversation))

    def page_in(
        self, conversation: str, ids: Ids, space: str = DEFAULT_SPACE, *, budget: int | None = None
    ) -> working.WorkingMemory:
        """Pin memories to a conversation's prompt. A `budget` in tokens holds from then on."""
        request = parse(working.PinRequest, {"ids": _ids(ids), "budget": budget})
        return working.page_in(self._engine.whole_searchable(space), label(conversation), request)

    def page_out(
        self, conversation: str, ids: Ids, space: str = DEFAULT_SPACE
    ) -> working.WorkingMemory:
        """Unpin memories, which search still finds."""
        return working.page_out(self._engine.whole(space), label(conversation), _ids(ids))

    def touch(self, conversation: str, ids: Ids, space: str = DEFAULT_SPACE) -> None:
        """Mark pinned memories as just used, so that they are the last to be paged out."""
        working.touch(self._engine.space(space), label(conversation), _ids(ids))

    # Records and changes

    def record(self, namespace: str, key: str, space: str = DEFAULT_SPACE) -> RecordInfo:
        """A record's value and version."""
        return records.get(self._engine.whole(space), _address(namespace, key))

    def records(
        self, namespace: str, space: str = DEFAULT_SPACE, **options: Unpack[RecordOptions]
    ) -> list[RecordInfo]:
        """Those of a namespace, by key or, with a `query`, by meaning."""
        wanted = parse(records.Find, {"namespace": namespace, **options})
        opened = self._engine.whole(space)
        return records.find(self._engine.fully_indexed(space) if wanted.query else opened, wanted)

    def namespaces(self, space: str = DEFAULT_SPACE, *, prefix: str | None = None) -> list[str]:
        """Those that hold a record, sorted."""
        return records.namespaces(self._engine.whole(space), prefix or "")

    def put_record(
        self,
        namespace: str,
        key: str,
        value: Any,
        space: str = DEFAULT_SPACE,
        *,
        version: int | None = 0,
        merge: bool = False,
    ) -> RecordInfo:
        """`version` is the one that was read: 0 for a new record, None to overwrite any.

        A stale write raises `Conflict`, or with `merge` is merged into the record by the LLM.
        """
        write = parse(records.Write, {"value": value, "version": version, "merge": merge})
        written = records.put(self._engine.whole(space), _address(namespace, key), write)
        self._engine.queue.wake(space, "append")
        return written

    def delete_record(
        self, namespace: str, key: str, space: str = DEFAULT_SPACE, *, version: int | None = None
    ) -> None:
        """With a `version`, only if the record is still at it."""
        records.delete(self._engine.whole(space), _address(namespace, key), version)

    def changes(
        self, space: str = DEFAULT_SPACE, *, after: int = 0, epoch: str | None = None
    ) -> Changes:
        """What changed after a revision. Go on with the `revision` and `epoch` that come back."""
        cursor = parse(changes.Cursor, {"after": after, "epoch": epoch})
        return changes.since(self._engine.whole(space), cursor)

    def follow(
        self, space: str = DEFAULT_SPACE, *, after: int | None = None, epoch: str | None = None
    ) -> Feed:
        """`changes` as they come, by default from now on."""
        cursor = parse(changes.Cursor, {"after": after, "epoch": epoch})
        return self._engine.follow(space, cursor)

    # Upkeep and tools

    def policy(self, space: str = DEFAULT_SPACE) -> Policy | None:
        """The rule by which `maintain` forgets, if there is one."""
        return read_policy(self._engine.whole(space))

    def set_policy(
        self, policy: Policy | Mapping[str, Any] | None, space: str = DEFAULT_SPACE
    ) -> None:
        """Say what `maintain` is to forget. None is the default: nothing."""
        write_policy(self._engine.whole(space), None if policy is None else parse(Policy, policy))

    def maintain(self, space: str = DEFAULT_SPACE, *, dry_run: bool = False) -> upkeep.Upkeep:
        """Merge duplicates, write episodes, reflect, forget by policy, and update communities."""
        return self._engine.maintain(space, dry_run)

    def maintain_every(self, minutes: float) -> None:
        """Maintain all spaces in the background, until `close`."""
        self._engine.set_schedule(Schedule(minutes, self.spaces, self.maintain))

    def tools(
        self,
        space: str = DEFAULT_SPACE,
        conversation: str | None = None,
        also: Iterable[str] = (),
        read_only: bool = False,
        names: Iterable[str] | None = None,
    ) -> Toolbox:
        """Tools for a model, which write to `space` and can also search the spaces in `also`."""
        conversation = None if conversation is None else label(conversation)
        return Toolbox(ToolScope(self, label(space), conversation, _ids(also), read_only), names)

    # Keys and health

    def create_key(
        self,
        *spaces: str,
        read_only: bool = False,
        also: Iterable[str] = (),
        admin: bool = False,
        name: str = "",
        where: Mapping[str, Any] | None = None,
    ) -> str:
        """A key that can write to `spaces` and read `also`. It cannot be shown again.

        With `where`, it sees and writes only sources that have this metadata.
        """
        return self._engine.keys.create(spaces, _ids(also), read_only, admin, name, where or {})

    def keys(self) -> list[Key]:
        """What each key grants, the oldest first."""
        return self._engine.keys.all()

    def has_keys(self) -> bool:
        """Whether any key is valid."""
        return self._engine.keys.exist()

    def requires_keys(self) -> bool:
        """True from the first key on, even once all are revoked, until `open_access`."""
        return self._engine.keys.are_required()

    def find_key(self, secret: str) -> Key | None:
        """What a key grants, or None if it is not valid."""
        return self._engine.keys.find(secret)

    def revoke_key(self, id_or_secret: str) -> None:
        """Running servers refuse it at once."""
        self._engine.keys.revoke(id_or_secret)

    def open_access(self) -> None:
        """Let servers that start from now on answer on loopback without a key. None may be left."""
        self._engine.keys.stop_requiring()

    def doctor(self) -> Iterator[Check]:
        """Verify the store, and try the embedder and each chat model."""
        return doctor.examine(self._engine.spaces)

    def warm_up(self) -> None:
        """Load the embedder and reach the store, or raise why a request would fail."""
        self._engine.warm_up()

    def backlog(self) -> int:
        """The sources, in all spaces, that were accepted and are not finished."""
        return jobs.backlog(self._engine.store)

    def totals(self) -> Totals:
        """What this `Memory` has spent and saved since it was opened."""
        return Totals(self._engine.models.spent.usage, self._engine.models.cache_hits)

    def model_names(self) -> list[str]:
        """The chat models that a request can pick."""
        return self._engine.models.chats.names()

    def _services(self, space: str) -> Services:
        return self._engine.services(space, partial(self.tools, space))

    def _ingest(
        self, paths: list[str | Path], space: str, layout: Layout, options: pipeline.Options
    ) -> IngestReport:
        opened = self._engine.writable(space)
        return pipeline.ingest(opened, scan(opened, paths, layout, options.update_ids), options)


def path_list(paths: Paths) -> list[str | Path]:
    return [paths] if isinstance(paths, str | Path) else list(paths)


def _ids(ids: Ids) -> list[str]:
    return [label(id) for id in ([ids] if isinstance(ids, str) else ids)]


def _address(namespace: str, key: str) -> records.Address:
    return parse(records.Address, {"namespace": namespace, "key": key})
