"""Make sources searchable: prepare those that have changed in parallel, and store them in order."""

import os
import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from functools import partial

from graphmem.batching import packed
from graphmem.ingest.preparing import Batch, prepare
from graphmem.ingest.storing import SourceWriter, is_same
from graphmem.models.parallel import in_order
from graphmem.rows import Chunk, Source
from graphmem.stores.protocol import Reader

BATCH_SOURCES, BATCH_CHARACTERS = 500, 200_000


def index_sources(
    writer: SourceWriter, sources: Iterable[Source], pool: Executor
) -> Iterator[None]:
    """Pauses after each transaction."""
    batches = _changed_batches(writer, sources)
    # One batch keeps all of this machine's cores busy. More at once would starve the writer, and
    # leave it several batches to store at the end, on one core.
    embeds_here = isinstance(pool, ThreadPoolExecutor) and not writer.space.settings.embeds_remotely
    work = partial(prepare, turn=threading.Lock() if embeds_here else None)
    for prepared in in_order(pool, work, batches, width=(os.cpu_count() or 1) + 1):
        yield from writer.write(prepared)


def in_batches(sources: Iterable[Source], most: int = BATCH_SOURCES) -> Iterator[list[Source]]:
    return packed(sources, lambda source: len(source.text), BATCH_CHARACTERS, most)


def chunks_by_source(rows: Reader, source_ids: Iterable[str]) -> dict[str, list[Chunk]]:
    chunks = defaultdict(list)
    for chunk in sorted(rows.members(Chunk, source_ids), key=lambda chunk: chunk.ordinal):
        chunks[chunk.source_id].append(chunk)
    return dict(chunks)


def _changed_batches(writer: SourceWriter, sources: Iterable[Source]) -> Iterator[Batch]:
    space = writer.space
    for group in in_batches(sources):
        head = space.head_if_exists()
        length = space.embedder(head).length
        stored = space.rows.get(Source, [source.id for source in group])
        chunks = chunks_by_source(space.rows, stored)
        # A message is stored before it is indexed, so having no chunks counts as a change.
        whole = chunks.keys() - ({*head.partial, *head.erasing} if head else set())
        same = {s.id: s for s in group if s.id in whole and is_same(s, stored[s.id])}
        writer.report.unchanged += len(same)
        if same and writer.creates_space:
            writer.keep(list(same.values()))
        if changed := [source for source in group if source.id not in same]:
            reusable = {source.id: chunks.get(source.id, []) for source in changed}
            yield Batch(space.settings, changed, reusable, length)
