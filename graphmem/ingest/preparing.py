"""All the work on a source that needs no store: cut it, find its names, and embed it."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from dataclasses import dataclass, field

from msgspec import structs

from graphmem.analysis.grounding import ground
from graphmem.analysis.names import keyless
from graphmem.batching import batched
from graphmem.errors import GraphmemError, Unavailable
from graphmem.index.features import State, state_of
from graphmem.ingest import chunking
from graphmem.models.embedding import Embedder, EmbeddingFailed, load_embedder, quantise
from graphmem.models.parallel import threads
from graphmem.rows import Chunk, Source
from graphmem.settings import Settings
from graphmem.spaces.vectors import FixedLength

EMBEDDED_AT_ONCE = 512  # chunks


@dataclass
class Prepared:
    source: Source
    chunks: list[Chunk] = field(default_factory=list)
    failure: str = ""  # why it cannot be indexed


@dataclass
class Batch:
    """Sources to prepare. It can travel to another machine."""

    settings: Settings
    sources: list[Source]
    stored: dict[str, list[Chunk]]  # their chunks, by source
    vector_length: int | None


def prepare(batch: Batch, turn: AbstractContextManager[object] | None = None) -> list[Prepared]:
    """A source that fails does so alone. Only an embedder that is down stops them all.

    Batches that share a lock as their `turn` are embedded one after another.
    """
    with closing(load_embedder(batch.settings)) as loaded:
        embedder = FixedLength(loaded, batch.vector_length)
        prepared = [Prepared(source) for source in batch.sources]
        for each in prepared:
            with _noting_failure(each):
                reusable = {chunk.id: chunk for chunk in batch.stored.get(each.source.id, [])}
                each.chunks = cut(each.source, embedder, reusable)
        with threads(1) as pool:  # finding names keeps only one core busy
            naming = pool.submit(_find_all_names, prepared)
            with turn or nullcontext():
                vectors = list(_missing_vectors(prepared, embedder))
            naming.result()
        _set_vectors(vectors, embedder)
    return prepared


def cut(source: Source, embedder: Embedder, reusable: Mapping[str, Chunk]) -> list[Chunk]:
    """Chunks without names. Each keeps what was paid for, if the same was stored before."""
    chunks = chunking.split(source, embedder)
    _keep_unusual_ids(chunks, sorted(reusable.values(), key=lambda chunk: chunk.ordinal))
    for chunk in chunks:
        if old := reusable.get(chunk.id):
            chunk.embedder, chunk.vector, chunk.recipe = old.embedder, old.vector, old.recipe
            if state_of(chunk) != State.EXEMPT:
                chunk.extraction, chunk.failure = old.extraction, old.failure
        chunk.recipe = structs.replace(chunk.recipe, chunking=str(chunking.VERSION))
    return chunks


def find_names(source: Source, chunks: list[Chunk]) -> None:
    """In all the chunks of a source, with what the LLM has found in them laid over."""
    if chunks and state_of(chunks[0]) != State.EXEMPT:
        keyless.annotate(source, chunks)
    for chunk in chunks:
        ground(chunk)
        chunk.recipe = structs.replace(chunk.recipe, names=str(keyless.VERSION))


def lacks_vector(chunk: Chunk, embedder: FixedLength) -> bool:
    is_same = (chunk.embedder, chunk.recipe.vectors) == (embedder.name, embedder.version)
    return not is_same or embedder.length not in (None, len(chunk.vector))


def embed(prepared: list[Prepared], embedder: FixedLength) -> None:
    """Give each chunk a vector that lacks one, or else its source a `failure`."""
    _set_vectors(_missing_vectors(prepared, embedder), embedder)


def _missing_vectors(
    prepared: list[Prepared], embedder: FixedLength
) -> Iterator[tuple[Chunk, bytes]]:
    """It changes no chunk, so another thread may."""
    lacking = [(each, c) for each in prepared for c in each.chunks if lacks_vector(c, embedder)]
    for batch in batched(lacking, EMBEDDED_AT_ONCE):
        while batch := [(each, chunk) for each, chunk in batch if not each.failure]:
            try:
                vectors = embedder.embed([chunking.embedded_text(c, embedder) for _, c in batch])
            except EmbeddingFailed as error:
                batch[error.index][0].failure = str(error)
                continue
            for (_, chunk), vector in zip(batch, quantise(vectors), strict=True):
                yield chunk, vector.tobytes()
            break


def _set_vectors(vectors: Iterable[tuple[Chunk, bytes]], embedder: Embedder) -> None:
    for chunk, vector in vectors:
        chunk.embedder, chunk.vector = embedder.name, vector
        chunk.recipe = structs.replace(chunk.recipe, vectors=embedder.version)


def cause_of(error: Exception) -> str:
    """An unexpected error's own message could quote the text."""
    if isinstance(error, GraphmemError):
        return str(error)
    return f"Indexing it failed with {type(error).__name__}."


def _keep_unusual_ids(chunks: list[Chunk], stored: list[Chunk]) -> None:
    """A moved file's chunks have the ids of its first path, by which all else knows them."""
    ids = {chunk.id for chunk in chunks}
    unusual = defaultdict[tuple[str, str], deque[str]](deque)
    for old, usual in zip(stored, chunking.usual_ids(stored), strict=True):
        if old.id != usual and old.id not in ids:
            unusual[chunking.content_of(old)].append(old.id)
    ids = {old.id for old in stored}
    for chunk in chunks if unusual else ():
        if chunk.id not in ids and (waiting := unusual.get(chunking.content_of(chunk))):
            chunk.id = waiting.popleft()


def _find_all_names(prepared: list[Prepared]) -> None:
    for each in prepared:
        with _noting_failure(each):
            find_names(each.source, each.chunks)


@contextmanager
def _noting_failure(prepared: Prepared) -> Iterator[None]:
    try:
        yield
    except Unavailable:
        raise
    except Exception as error:
        prepared.failure = cause_of(error)
