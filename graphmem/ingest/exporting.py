"""A whole space as JSON Lines or GraphML."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from tempfile import SpooledTemporaryFile
from typing import IO, Any

import msgspec
from msgspec import structs

from graphmem.batching import batched
from graphmem.communities.browse import visible
from graphmem.errors import Unavailable
from graphmem.filters import matches
from graphmem.graph.entities import as_entity, named_in
from graphmem.graph.facts import facts_from
from graphmem.index.hierarchy import Hierarchy
from graphmem.index.listing import visible_chunk_ids
from graphmem.index.snapshot import Snapshot
from graphmem.ingest.giving_way import giving_way
from graphmem.ingest.graphml import graphml_lines
from graphmem.ingest.removal import erase_leftovers
from graphmem.limits import MEGABYTE
from graphmem.results import Fact
from graphmem.rows import Chunk, Community, Head, Name, Pending, Record, Row, Source
from graphmem.spaces import Space
from graphmem.state.tables import EXPORTED
from graphmem.stores.migrations import FILE_LEDGER
from graphmem.stores.protocol import FORMAT, Reader
from graphmem.text.ids import as_number
from graphmem.timelines import as_timelines, claims_in

Line = dict[str, Any]
SPOOL_BYTES = 64 * MEGABYTE
CHUNKS_PER_PASS = 150_000  # facts are merged in memory, so a large space takes several passes
PAGE = 1000


class Contents:
    """All that a space holds."""

    def __init__(self, rows: Reader, head: Head) -> None:
        self.rows, self.head = rows, head

    def sources(self) -> Iterable[Source]:
        return self.rows.scan(Source)

    def chunks(self) -> Iterable[Chunk]:
        return self.rows.scan(Chunk)

    def names(self) -> Iterable[Name]:
        return self.rows.scan(Name)

    def hierarchy(self) -> Hierarchy:
        return Hierarchy().replaced([], self.rows.scan(Community))

    def others(self) -> Iterator[Line]:
        yield from (_line("record", record) for record in self.rows.scan(Record))
        yield from (_line("pending", pending) for pending in self.rows.scan(Pending))
        for type in EXPORTED:
            yield from (_line("state", row, table=type.table()) for row in self.rows.scan(type))


class VisibleContents(Contents):
    """What a key's filter leaves of it. An import derives the graph anew from the chunks."""

    def __init__(self, snapshot: Snapshot) -> None:
        super().__init__(snapshot.rows, snapshot.head)
        self._snapshot, self._ids = snapshot, visible_chunk_ids(snapshot)
        self._entities = {each.entity for chunk in self.chunks() for each in chunk.mentions}

    def sources(self) -> Iterator[Source]:
        ids = {chunk.source_id for chunk in self.chunks()}
        for page in batched(sorted(ids), PAGE):
            for source in self.rows.get(Source, page).values():
                if matches(source.metadata, self._snapshot.scope):
                    yield structs.replace(source, evidence=[e for e in source.evidence if e in ids])

    def chunks(self) -> Iterator[Chunk]:
        for page in batched(self._ids, PAGE):
            chunks = self.rows.get(Chunk, page).values()
            yield from (c for c in chunks if matches(c.metadata, self._snapshot.scope))

    def names(self) -> Iterable[Name]:
        return named_in(self.chunks(), self._entities).values()

    def hierarchy(self) -> Hierarchy:
        stored, ids = self._snapshot.hierarchy, set(self._ids)
        nodes = [
            Community(
                **{
                    name: getattr(shown, name)
                    for name in ("id", "level", "title", "summary", "size")
                },
                parent=stored[shown.id].parent,
                chunk_ids=[id for id in stored[shown.id].chunk_ids if id in ids],
                entity_ids=[id for id in stored[shown.id].entity_ids if id in self._entities],
            )
            for shown in visible(self._snapshot, list(stored.nodes.values()))
        ]
        return Hierarchy().replaced([], nodes)

    def others(self) -> Iterator[Line]:
        return iter(())


@giving_way()
def export_lines(space: Space) -> Iterator[Line]:
    """The space as of one revision. Each line has a `kind`.

    It is set aside before the first line is given, so that a slow reader keeps no writer waiting.
    """
    spool = SpooledTemporaryFile(SPOOL_BYTES)  # noqa: SIM115  (`_replay` closes it)
    _write(contents := _contents(space), spool)
    if not space.scope and space.head() != contents.head:  # it is being written to
        with space.store.frozen(space.name) as rows:
            _write(Contents(rows, rows.one(Head, space.name) or space.head()), spool)
    return _replay(spool)


@giving_way()
def graphml(space: Space) -> Iterator[str]:
    """All of it is read before the first line is given."""
    hierarchy = (contents := _contents(space)).hierarchy()
    tops = {id: top.id for top in hierarchy.children() for id in hierarchy.entity_ids(top.id)}
    entities = (name for name in contents.names() if not name.same_as)
    return iter(list(graphml_lines(entities, tops, _facts(contents))))


def _contents(space: Space) -> Contents:
    erase_leftovers(space)
    return VisibleContents(space.snapshot()) if space.scope else Contents(space.rows, space.head())


def _write(contents: Contents, spool: IO[bytes]) -> None:
    try:
        spool.seek(0)
        spool.truncate()
        for lines in batched(_counted(_lines(contents)), PAGE):
            spool.write(msgspec.json.Encoder().encode_lines(lines))
        spool.flush()
    except OSError as error:
        with suppress(OSError):
            spool.close()
        raise Unavailable(f"The export needs a temporary file: {error.strerror}.") from error


def _replay(spool: IO[bytes]) -> Iterator[Line]:
    with spool:
        spool.seek(0)
        yield from map(msgspec.json.decode, spool)


def _counted(lines: Iterable[Line]) -> Iterator[Line]:
    """The last line says how many of each kind came before it, so that a loss is noticed."""
    counts = Counter[str]()
    for line in lines:
        counts[line["kind"]] += 1
        yield line
    yield {"kind": "end", "lines": counts}


def _lines(contents: Contents) -> Iterator[Line]:
    head = msgspec.to_builtins(contents.head)
    opening = {"kind": "space", "format": FORMAT, "name": contents.head.id}
    if isinstance(contents, VisibleContents):
        opening["filtered"] = True
        head = {name: head[name] for name in head.keys() & {"migrations", "dimensions"}}
        # It has no rows of state, so its import must list its files anew.
        head["migrations"] = [name for name in head["migrations"] if name != FILE_LEDGER]
    for private in ("id", "epoch", "revision"):
        head.pop(private, None)
    yield opening | head | {"embedder": contents.head.embedder}
    for source in contents.sources():
        yield _line("source", source, title=source.title, source_kind=source.kind)
    sources_of = defaultdict(set)
    for chunk in contents.chunks():
        for mention in chunk.mentions:
            sources_of[mention.entity].add(chunk.source_id)
    merged = []
    for name in contents.names():
        if name.same_as:
            merged.append(_line("merged_name", name))
        else:
            source_ids = sorted(sources_of.pop(name.id, ()))
            yield _line("entity", name, **vars(as_entity(name)), source_ids=source_ids)
    yield from merged
    yield from (_line("chunk", c, source_kind=c.kind) for c in contents.chunks())
    yield from map(_fact_line, _facts(contents))
    hierarchy = contents.hierarchy()
    for node in sorted(hierarchy.nodes.values(), key=lambda node: (node.level, node.id)):
        shown = {"level": node.level, "title": node.title, "summary": node.summary}
        entity_ids = hierarchy.entity_ids(node.id)
        yield _line("community", node, **shown, parent=node.parent or None, entity_ids=entity_ids)
    yield from contents.others()


def _line(kind: str, row: Row, **more: Any) -> Line:
    return {"kind": kind, **msgspec.to_builtins(row), **more} | {"kind": kind}


def _fact_line(fact: Fact) -> Line:
    line: Line = {
        "kind": "fact",
        **vars(fact),
        "subject": fact.subject_id,
        "object": fact.object_id or fact.object,
        "literal": not fact.object_id,
        "evidence": [(quote.source_id, quote.start, quote.end) for quote in fact.evidence],
    }
    for shown_elsewhere in ("subject_id", "object_id", "citation"):
        del line[shown_elsewhere]
    return line


def _facts(contents: Contents) -> Iterator[Fact]:
    passes = 1 + contents.rows.count(Chunk) // CHUNKS_PER_PASS
    for part in range(passes):
        claims = []
        for chunk in contents.chunks():
            chunk.vector = chunk.features = b""
            claims += [c for c in claims_in([chunk]) if as_number(c.subject) % passes == part]
        yield from facts_from(claims, as_timelines(claims))
