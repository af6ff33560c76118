"""Redo what an older version of a stage made. Each step is committed, so it can stop and go on."""

import time
from collections.abc import Generator, Iterator
from dataclasses import dataclass, field

from graphmem.batching import batched
from graphmem.communities import reports, update
from graphmem.index.hierarchy import HierarchyDraft
from graphmem.ingest.chunking import embedded_text
from graphmem.ingest.estimating import LlmEstimate
from graphmem.ingest.extracting import ExtractionJob
from graphmem.ingest.learning import judge, paying
from graphmem.ingest.recipe import Stale, free_recipe
from graphmem.ingest.rederiving import RECUT, Plan, Rederivation
from graphmem.ingest.report import IngestReport, Notice, Progress, quietly
from graphmem.models.embedding import PROBE
from graphmem.models.usage import Meter, Usage
from graphmem.rows import Chunk, Head
from graphmem.spaces import Space
from graphmem.spaces.leases import Claims, exclusively
from graphmem.spaces.vectors import FixedLength
from graphmem.stores.protocol import LOCK_SECONDS
from graphmem.text.tokens import count_tokens

REBUILDING = "rebuilding"  # the lease


@dataclass
class RebuildReport:
    """What a rebuild did or, after a dry run, what it would do and cost."""

    space: str
    dry_run: bool
    stale: dict[str, int]  # when it began: chunks by stage, and communities for "summaries"
    embedded: int = 0  # chunks
    embedded_tokens: int = 0  # after a dry run
    extracted: int = 0  # chunks that the LLM read
    summaries: int = 0  # that the LLM wrote
    usage: Usage = field(default_factory=Usage)
    cost: float | None = None  # of the LLM, if its prices are set
    problems: list[Notice] = field(default_factory=list)
    stopped: str = ""  # why the LLM's work ended early; the same call resumes it


def needs_free_rebuild(space: Space, head: Head) -> bool:
    """Under another embedder than the space's, even the way to cut its text is unknown."""
    if head.embedder != space.settings.embedder or space.store.is_read_only:
        return False
    is_current = (head.recipe, head.extractive) == (free_recipe(space.models), update.EXTRACTIVE)
    return not is_current or bool(_given_up(head))


def rebuild_free(space: Space) -> Generator[None]:
    """All that costs nothing, unless another process is at it. Pauses after each transaction."""
    with Claims(space) as claims:
        if claims.take([REBUILDING]):
            work = Rederivation(space, space.embedder(space.head()), requested=False)
            yield from _rederive(space, work, IngestReport(space.name), quietly)


def rebuild(space: Space, meter: Meter, progress: Progress, with_llm: bool = True) -> RebuildReport:
    """Without the LLM it is a re-embedding, which also notices a model that changed its length."""
    space = space.pinned()
    log = IngestReport(space.name)
    with exclusively(space, REBUILDING, LOCK_SECONDS):
        embedder = _move_to_embedder(space, probe=not with_llm)
        done = RebuildReport(space.name, False, Stale(space.snapshot(), space.models).counts())
        can_read = with_llm and bool(space.models.chats.get("extraction"))
        work = Rederivation(space, embedder, requested=True, may_extract=can_read)
        for _ in _rederive(space, work, log, progress):
            pass
        if embedder.length and not Stale(space.snapshot(), space.models).chunks("vectors"):
            with space.writing() as edit:
                edit.head.dimensions = {embedder.name: embedder.length}
        if with_llm:
            redo_llm_stages(space, meter, log, progress)
    done.embedded, done.extracted, done.summaries = work.embedded, log.extracted, log.summaries
    done.usage, done.problems, done.stopped = log.usage, log.problems, log.stopped
    return _priced(space, done)


def redo_llm_stages(space: Space, meter: Meter, report: IngestReport, progress: Progress) -> None:
    chats = space.models.chats
    with paying(space, meter, report) as claims:
        if (chat := chats.get("extraction")) and (
            ids := Stale(space.snapshot(), space.models).extractions()
        ):
            try:
                ExtractionJob(space, claims, meter, report, progress, redo=True).run(ids)
            finally:
                work = Rederivation(space, space.embedder(space.head()), requested=False)
                for _ in _rederive(space, work, IngestReport(space.name), progress):
                    pass
            judge(space, chat, meter, claims)
            update.update_communities(space)
            if chat := chats.get("summary"):  # those that the new names have unsettled
                due = reports.due(space.snapshot(), 1, chat.window)
                report.summaries += reports.write_summaries(space, due, chat, meter, claims)
        if chat := chats.get("summary"):
            progress("Summarising", 0, None)
            ids = Stale(space.snapshot(), space.models).summaries(by_llm=True)
            report.summaries += reports.write_summaries(space, ids, chat, meter, claims)


def estimate_rebuild(space: Space) -> RebuildReport:
    """It cuts the sources again to see what would change, but stores nothing and calls no model."""
    snapshot, chat = space.snapshot(), space.models.chats.get("extraction")
    stale = Stale(snapshot, space.models)
    found = RebuildReport(space.name, True, stale.counts())
    length = snapshot.head.dimensions.get(space.settings.embedder)
    embedder = FixedLength(space.models.embedder, length)
    work, unread = Rederivation(space, embedder, True, bool(chat)), set(stale.extractions())

    def to_read(plan: Plan) -> list[Chunk]:
        found.embedded += len(lacking := work.to_embed(plan))
        found.embedded_tokens += sum(count_tokens(embedded_text(c, embedder)) for c in lacking)
        unread.difference_update(plan.replaces)
        return [c for c in plan.chunks if c.recipe.extraction == RECUT and not c.vector]

    def chunks() -> Iterator[Chunk]:
        for plans in work.plans(snapshot, []):
            yield from (chunk for plan in plans for chunk in to_read(plan))
        for page in batched([id for id in stale.extractions() if id in unread], 200):
            stored = space.rows.get(Chunk, page)
            yield from (stored[id] for id in page if id in stored)

    llm_work = LlmEstimate(space, chunks())
    if not chat:
        return found
    # New names unsettle the reports on their chunks, though those are not stale.
    unsettled = reports.usual_count(llm_work.chunks, llm_work.terms)
    written = sum(node.by_llm for node in snapshot.hierarchy.nodes.values())
    outdated = len(stale.summaries(by_llm=True))
    found.extracted, found.summaries = llm_work.chunks, outdated or min(unsettled, written)
    llm_work.add_reports(
        found.summaries, snapshot.index.total_length if outdated else llm_work.terms
    )
    found.usage = llm_work.usage
    return _priced(space, found)


def _priced(space: Space, report: RebuildReport) -> RebuildReport:
    if prices := space.settings.prices:
        report.cost = report.usage.cost(*prices)
    return report


def _move_to_embedder(space: Space, probe: bool) -> FixedLength:
    """Until all its vectors are new, a space answers under either embedder, from those it has."""
    embedder, head = space.models.embedder, space.head()
    if probe or head.embedder != embedder.name:
        length = embedder.embed([PROBE]).shape[1]  # one that cannot work must change nothing
        with space.writing() as edit:
            edit.head.embedder, edit.head.dimensions[embedder.name] = embedder.name, length
    return space.embedder(space.head())


def _rederive(
    space: Space, work: Rederivation, report: IngestReport, progress: Progress
) -> Iterator[None]:
    snapshot, done = space.snapshot(), 0
    for plans in work.plans(snapshot, _given_up(snapshot.head)):
        yield from work.apply(plans, report)
        progress("Rebuilding", done := done + len(plans), None)
    stale = Stale(space.snapshot(), space.models).summaries(by_llm=False)
    for ids in batched(stale, space.store.transaction_chunks):
        with space.writing(indexed=True) as edit:
            draft = HierarchyDraft(edit.snapshot.hierarchy)
            for id in filter(draft.__contains__, ids):
                draft.blank(id)
            edit.save(draft)
    update.update_communities(space)
    with space.writing() as edit:
        edit.head.recipe, edit.head.extractive = free_recipe(space.models), update.EXTRACTIVE


def _given_up(head: Head) -> list[str]:
    return [id for id, until in head.partial.items() if until < time.time()]
