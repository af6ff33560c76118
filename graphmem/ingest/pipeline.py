"""An ingest from end to end: index, prune, learn. Or only an estimate of what that would do."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from msgspec import structs

from graphmem.batching import batched
from graphmem.communities.reports import usual_count
from graphmem.errors import InvalidInput
from graphmem.index.features import State, state_of
from graphmem.ingest import ledger
from graphmem.ingest.estimating import LlmEstimate
from graphmem.ingest.file_writing import FileWriter
from graphmem.ingest.giving_way import giving_way
from graphmem.ingest.indexing import chunks_by_source, in_batches, index_sources
from graphmem.ingest.intake import Intake, Item
from graphmem.ingest.learning import LearnOptions, learn
from graphmem.ingest.leftovers import absent_files, lacking_entries
from graphmem.ingest.moving import movable, move_sources
from graphmem.ingest.preparing import cut
from graphmem.ingest.rebuild import redo_llm_stages
from graphmem.ingest.removal import remove_entries
from graphmem.ingest.report import Estimate, IngestReport, Progress, quietly
from graphmem.ingest.storing import is_same
from graphmem.models.parallel import workers
from graphmem.models.usage import Meter
from graphmem.readers.walk import path_text
from graphmem.rows import Chunk, Source
from graphmem.spaces import Space
from graphmem.state.service import FileEntry, StoredFile
from graphmem.text.ids import as_id, digest, hashed


@dataclass
class Options:
    prune: bool = False
    budget: int | float | None = None  # tokens, or money
    cluster: str | None = None  # the address of a Dask scheduler
    progress: Progress = quietly
    roots: list[Path] = field(default_factory=list)  # folders and files that are read whole
    update_ids: bool = False
    spared: list[str] | None = None  # if given, only other vanished files are pruned

    @classmethod
    def for_paths(cls, paths: Iterable[str | Path], prune: bool, update_ids: bool) -> Self:
        roots = [Path(os.path.realpath(path)) for path in paths]
        return cls(prune=prune, roots=roots, update_ids=update_ids)


@giving_way()
def ingest(space: Space, items: Iterable[Item], options: Options) -> IngestReport:
    if options.cluster and options.budget is not None:
        raise InvalidInput("A budget cannot be kept across a cluster; leave out one of the two.")
    report, meter = IngestReport(space.name), meter_for(space, options.budget)
    space = space.pinned()
    writer = FileWriter(space, report, intake := Intake(space, report, options.update_ids))
    sources: Iterable[Source] = intake.sources(items)
    with workers(options.cluster, os.cpu_count() or 1) as pool:
        while sources:
            for _ in index_sources(writer, _to_index(writer, sources), pool):
                done = report.added + report.updated + report.unchanged + report.moved
                options.progress("Indexing", done, None)
            sources = writer.take_displaced()
    if space.exists() or report.added:
        report.pruned = remove_entries(space, _entries_to_remove(space, intake, options, report))
        _note_versions(space, intake)
        learn(space, LearnOptions(intake.seen, meter, options.progress, options.cluster), report)
    if report.updated or report.moved:
        space.store.scrub()  # a large source's old chunks go after its own row
    return report


def _to_index(writer: FileWriter, sources: Iterable[Source]) -> Iterator[Source]:
    for group in in_batches(sources):
        yield from (source for source in group if not source.origin)
        if from_files := [source for source in group if source.origin]:
            claims = writer.intake.claim(writer.space.rows, from_files)
            yield from writer.expect(move_sources(writer, claims))


def _entries_to_remove(
    space: Space, intake: Intake, options: Options, report: IngestReport
) -> Iterator[FileEntry]:
    """It also reports the files that have vanished."""
    yield from lacking_entries(space, intake)
    absent = absent_files(space, intake, set(map(path_text, options.roots)))
    report.vanished = absent.vanished
    if options.prune:
        report.problems += absent.unmounted
        spared = None if options.spared is None else set(options.spared)
        files = [
            key
            for key, name in absent.prunable.items()
            if spared is None or (name and name not in spared)
        ]
        for page in batched(files, ledger.PAGE):
            yield from space.rows.members(FileEntry, page)


def _note_versions(space: Space, intake: Intake) -> None:
    """So that the next ingest knows a file that is unchanged, or has only been moved."""
    read = {digest(name): f for name, f in intake.files.items() if f.version and f.has_sources}
    for page in batched(read, space.store.transaction_chunks):
        with space.writing() as edit:
            noted = [
                structs.replace(
                    stored,
                    mount=version.mount,
                    fingerprint=version.fingerprint,
                    reading="" if read[key].has_notices else version.reading,
                    contents=as_id(read[key].contents),
                )
                for key, stored in edit.rows.get(StoredFile, page).items()
                if (version := read[key].version)
            ]
            twins = {each.purged_twin for key in page if (each := read[key].version)} - read.keys()
            noted += [
                structs.replace(twin, fingerprint="")  # its place is taken
                for twin in edit.rows.get(StoredFile, twins - {""}).values()
            ]
            edit.put(StoredFile, noted)


def enrich(space: Space, levels: int, options: Options) -> IngestReport:
    """Read what the LLM has not, or not with today's model and types, and summarise."""
    space.models.chats.require("extraction")
    report, meter, space = (
        IngestReport(space.name),
        meter_for(space, options.budget),
        space.pinned(),
    )
    redo_llm_stages(space, meter, report, options.progress)
    if not report.stopped:
        learn(space, LearnOptions(None, meter, options.progress, levels=levels), report)
    return report


def meter_for(space: Space, budget: int | float | None) -> Meter:
    if isinstance(budget, float):
        prices = space.settings.price_input, space.settings.price_output
        return Meter(max_cost=budget, price_input=prices[0], price_output=prices[1])
    return Meter(max_tokens=budget)


def estimate(space: Space, items: Iterable[Item], options: Options | None = None) -> Estimate:
    """Reads and chunks the sources, but stores nothing and calls no model."""
    report, options = IngestReport(space.name), options or Options()
    found = Estimate(problems=report.problems, skipped=report.skipped)
    intake, moved = Intake(space, report, options.update_ids), set[str]()

    def chunks() -> Iterator[Chunk]:
        for group in in_batches(intake.sources(items)):
            claims = [claim for claim in intake.claim(space.rows, group) if not claim.is_purged]
            olds = [movable(claim) or claim.holder.stored for claim in claims]
            stored = chunks_by_source(space.rows, [old.id for old in olds if old])
            for claim, old in zip(claims, olds, strict=True):
                before = stored.get(old.id, []) if old else []
                if old and movable(claim):
                    moved.add(digest(old.id))
                    yield from before
                elif old and before and is_same(claim.source, old):
                    report.unchanged += 1
                    yield from before
                else:
                    found.added, found.updated = found.added + (not old), found.updated + bool(old)
                    yield from cut(claim.source, space.embedder(), {c.id: c for c in before})

    _estimate_llm(space, chunks(), found)
    gone = (e for e in _entries_to_remove(space, intake, options, report) if e.id not in moved)
    for page in batched(ledger.visible_entries(space.rows, gone, space.scope), ledger.PAGE):
        ids = ledger.existing_ids(space.rows, [entry.id for entry in page]).values()
        found.pruned += sum(hashed(id) not in intake.seen for id in ids)
    found.unchanged, found.moved, found.vanished = report.unchanged, len(moved), report.vanished
    found.sources = found.added + found.updated + found.unchanged + found.moved
    return found


def _estimate_llm(space: Space, chunks: Iterator[Chunk], found: Estimate) -> None:
    work = LlmEstimate(space, (c for c in chunks if state_of(c) in (State.WAITING, State.FAILED)))
    found.chunks = work.chunks
    if space.models.chats.get("extraction"):
        work.add_reports(usual_count(work.chunks, work.terms), work.terms)
        found.usage = work.usage
        if prices := space.settings.prices:
            found.cost = found.usage.cost(*prices)
