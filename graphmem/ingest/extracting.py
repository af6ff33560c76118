"""Have the LLM read chunks. Each reply is committed as it comes, so none is paid for twice."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

from msgspec import structs

from graphmem.analysis.extraction import Extractor
from graphmem.analysis.grounding import ground
from graphmem.batching import batched
from graphmem.errors import BudgetSpent, GraphmemError, Unavailable
from graphmem.index.features import State, state_of
from graphmem.ingest.commit import copies, replace_chunks
from graphmem.ingest.recipe import llm_versions
from graphmem.ingest.report import IngestReport, Notice, Progress
from graphmem.models.chat import ChatModels
from graphmem.models.parallel import as_finished, workers
from graphmem.models.usage import Meter, Usage
from graphmem.rows import Chunk, Extraction, Ontology
from graphmem.settings import Settings
from graphmem.spaces import Space
from graphmem.spaces.leases import Claims, pause


@dataclass
class Outcome:
    """Of one batch: what was found before any failure that stops the job."""

    found: dict[str, Extraction | str] = field(default_factory=dict)
    failure: GraphmemError | None = None
    usage: Usage = field(default_factory=Usage)  # spent on another machine


@dataclass
class ExtractionJob:
    space: Space
    claims: Claims
    meter: Meter
    report: IngestReport
    progress: Progress
    cluster: str | None = None
    redo: bool = False  # whether to read again what another version of the stage has read

    def __post_init__(self) -> None:
        self._ontology = self.space.head().ontology
        self._version = llm_versions(self.space.models, self._ontology)["extraction"]

    def run(self, ids: list[str]) -> None:
        """Chunks that another job has claimed are waited for, and read only if it gives up."""
        settings = self.space.settings
        chat = self.space.models.chats.require("extraction")
        self._extractor = Extractor(chat, settings, self._ontology)
        self._done, self._total = 0, len(ids)
        patience = settings.llm_timeout * (settings.llm_retries + 2)
        left, deadline = self._read_unclaimed(ids), time.monotonic() + patience
        while left:
            pause(deadline)
            unread = [chunk.id for chunk in self._due(left) if not chunk.failure]
            if len(unread := self._read_unclaimed(unread)) < len(left):
                deadline = time.monotonic() + patience
            left = unread

    def store(self, found: dict[str, Extraction | str]) -> None:
        """By the id of each chunk, its extraction or the reason that it has none."""
        for page in batched(found, self.space.store.transaction_chunks):
            self._store({id: found[id] for id in page})

    def _read_unclaimed(self, ids: list[str]) -> list[str]:
        """Returns the ids that others have claimed."""
        settings, claimed = self.space.settings, list[str]()
        failures: list[GraphmemError] = []

        def batches() -> Iterator[list[Chunk]]:
            for batch in self._extractor.batches(self._due(ids)):
                if failures:
                    return
                granted = self.claims.take(chunk.id for chunk in batch)
                claimed.extend(chunk.id for chunk in batch if chunk.id not in granted)
                if batch := list(self._due(granted)):  # another job may just have finished them
                    yield batch

        here = partial(_ask, self._extractor, self.meter)
        work = partial(_elsewhere, settings, self._ontology) if self.cluster else here
        with workers(self.cluster, width := settings.llm_concurrency) as pool:
            for outcomes in as_finished(pool, work, batches(), width):
                found = {id: each for outcome in outcomes for id, each in outcome.found.items()}
                self.meter.add(sum((outcome.usage for outcome in outcomes), Usage()))
                failures += [outcome.failure for outcome in outcomes if outcome.failure]
                self.store(found)
                self.claims.release(found)
                self._done += len(found)
                self.progress("Extracting", self._done, self._total)
        if failures:
            raise failures[0]
        return claimed

    def _due(self, ids: list[str]) -> Iterator[Chunk]:
        for page in batched(ids, 200):
            chunks = self.space.rows.get(Chunk, page)
            yield from (chunks[id] for id in page if id in chunks and self._is_due(chunks[id]))

    def _is_due(self, chunk: Chunk) -> bool:
        if (state := state_of(chunk)) == State.EXTRACTED:
            return self.redo and chunk.recipe.extraction != self._version
        return state != State.EXEMPT

    def _store(self, found: dict[str, Extraction | str]) -> None:
        with self.space.writing(indexed=True) as edit:
            old = list(filter(self._is_due, edit.rows.get(Chunk, found).values()))
            for chunk in (new := copies(old)):
                if isinstance(result := found[chunk.id], str):
                    chunk.failure = result if chunk.extraction is None else ""
                    self.report.problems.append(Notice(chunk.source_id, result))
                    continue
                is_first, chunk.extraction, chunk.failure = chunk.extraction is None, result, ""
                chunk.recipe = structs.replace(chunk.recipe, extraction=self._version)
                self.report.dropped_facts += ground(chunk if is_first else copies([chunk])[0])
                if not is_first:
                    # The old reply's names can only be taken out by reading the source again.
                    chunk.recipe = structs.replace(chunk.recipe, names="")
                    edit.head.recipe = structs.replace(edit.head.recipe, names="")
                edit.head.has_extractions = True
                self.report.extracted += 1
            replace_chunks(edit, old, new)


def _ask(extractor: Extractor, meter: Meter, batch: list[Chunk]) -> Outcome:
    outcome = Outcome()
    try:
        for id, found in extractor.extract(batch, meter):
            outcome.found[id] = found
    except (BudgetSpent, Unavailable) as error:
        outcome.failure = error
    return outcome


def _elsewhere(settings: Settings, ontology: Ontology, batch: list[Chunk]) -> Outcome:
    chats, meter = ChatModels(settings), Meter()
    try:
        outcome = _ask(Extractor(chats.require("extraction"), settings, ontology), meter, batch)
    finally:
        chats.close()
    outcome.usage = meter.usage
    return outcome
