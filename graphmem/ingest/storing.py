"""Store prepared sources, in transactions of a bounded size.

Small sources share a transaction, and each becomes searchable at once. A large one takes several,
during which the head lists it as `partial`.
"""

import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain

from msgspec import structs

from graphmem.analysis.grounding import ground
from graphmem.batching import batched, packed
from graphmem.errors import Busy, Conflict, NotFound, Unavailable
from graphmem.index.features import State, state_of
from graphmem.index.listing import chunk_ids_by_source
from graphmem.ingest.commit import copies, replace_chunks
from graphmem.ingest.ledger import drop_entries, release_entries
from graphmem.ingest.preparing import Prepared, cause_of
from graphmem.ingest.recipe import free_recipe
from graphmem.ingest.removal import erase_leftovers
from graphmem.ingest.report import IngestReport, Notice
from graphmem.ingest.withdrawal import outdate
from graphmem.rows import Chunk, Pending, Source, conversation_group
from graphmem.spaces import Edit, Space, now
from graphmem.spaces.leases import LEASE_SECONDS
from graphmem.stores.protocol import Reader, Window
from graphmem.text.ids import digest, make_id


@dataclass
class SourceWriter:
    """For sources that a caller has just given. Subclasses decide which others may be stored."""

    space: Space
    report: IngestReport
    creates_space = True

    def write(self, prepared: list[Prepared]) -> Iterator[None]:
        """Pauses after each transaction."""
        limit, ids = self.space.store.transaction_chunks, [each.source.id for each in prepared]
        stored: dict[str, list[str]] = {}
        with suppress(NotFound):  # the space is yet to be made
            stored = chunk_ids_by_source(self.space.snapshot(), ids)

        def size(each: Prepared) -> int:
            return max(1, len(each.chunks), len(stored.get(each.source.id, ())))

        for group in packed((each for each in prepared if not each.failure), size, limit):
            yield from self._isolating_failures(group, size(group[0]) > limit)
        if failed := [each for each in prepared if each.failure]:
            self._set_aside(failed)
        if self.space.exists():
            erase_leftovers(self.space)

    def admit(self, edit: Edit, sources: dict[str, Source]) -> dict[str, Source]:
        """Those that are still to be stored."""
        overtaken = edit.rows.get(Pending, sources)  # these are newer
        edit.delete(Pending, overtaken)
        release_entries(edit, sources, [each.source for each in overtaken.values() if each.source])
        return sources

    def keep(self, sources: list[Source]) -> None:
        """Sending a source as it is stored cancels an earlier edit that still waits its turn."""
        given = {source.id: source for source in sources}

        def overruled(rows: Reader) -> list[str]:
            waiting = rows.get(Pending, given).items()
            return [id for id, p in waiting if p.source and not is_same(given[id], p.source)]

        if overruled(self.space.rows):
            with self.space.writing() as edit:
                edit.delete(Pending, ids := overruled(edit.rows))
                drop_entries(edit, (digest(id) for id in ids if not given[id].origin))

    def former_id(self, id: str) -> str:
        """Under which the chunks of a source are stored until now."""
        return id

    def finish(self, edit: Edit, ids: Iterable[str]) -> None:
        """In the last transaction of these sources, whether or not they were admitted."""

    def fail(self, edit: Edit, failed: Prepared) -> None:
        source, moment = failed.source, time.time_ns()
        edit.set(
            Pending(
                id=source.id,
                accepted_ns=moment,
                stage="failed",
                source=source,
                failure=failed.failure,
            )
        )

    def _isolating_failures(self, group: list[Prepared], is_large: bool) -> Iterator[None]:
        try:
            yield from self._write_large(group[0]) if is_large else self._write_small(group)
        except (Unavailable, Busy, NotFound, Conflict):  # no source is to blame
            raise
        except Exception as error:
            if len(group) == 1:
                group[0].failure = cause_of(error)
            else:
                for each in group:
                    yield from self._isolating_failures([each], is_large=False)

    def _write_small(self, group: list[Prepared]) -> Iterator[None]:
        with self.space.writing(create=self.creates_space, indexed=True) as edit:
            sources, existed, outdated = self._begin(edit, group)
            chunks = [c for each in group for c in each.chunks if c.source_id in sources]
            listed = chunk_ids_by_source(edit.snapshot, map(self.former_id, sources))
            old = edit.rows.members(Chunk, listed)
            fresh = self.swap_chunks(edit, sources, old + outdated, chunks)
            self.finish(edit, [each.source.id for each in group])
        self.count(sources, existed, fresh)
        yield

    def _write_large(self, prepared: Prepared) -> Iterator[None]:
        """Chunks that are no longer true go first."""
        id, limit, fresh = prepared.source.id, self.space.store.transaction_chunks, 0
        with self.space.writing(create=self.creates_space, indexed=True) as edit:
            sources, existed, outdated = self._begin(edit, [prepared])
            replace_chunks(edit, outdated, [])
            if not sources:
                self.finish(edit, [id])
                return
            obsolete = set(chunk_ids_by_source(edit.snapshot, [id]).get(id, ()))
            edit.head.partial[id] = until = time.time() + LEASE_SECONDS
        obsolete -= {chunk.id for chunk in prepared.chunks}
        steps = list(batched(chain[str | Chunk](obsolete, prepared.chunks), limit))
        for step in steps:
            yield
            with self.space.writing(indexed=True) as edit:
                if edit.head.partial.get(id) != until:
                    return  # it was deleted or written again
                edit.head.partial[id] = until = time.time() + LEASE_SECONDS
                old = edit.rows.get(Chunk, [c if isinstance(c, str) else c.id for c in step])
                chunks = [chunk for chunk in step if isinstance(chunk, Chunk)]
                own = [each for each in old.values() if each.source_id in (id, self.former_id(id))]
                fresh += self.swap_chunks(edit, sources, own, chunks)
                if step is steps[-1]:
                    del edit.head.partial[id]
                    self.finish(edit, [id])
        self.count(sources, existed, fresh)
        yield

    def _begin(
        self, edit: Edit, group: list[Prepared]
    ) -> tuple[dict[str, Source], int, list[Chunk]]:
        """Store the sources that are admitted. Returns them, how many were there before, and the
        chunks of what was derived from their old text."""
        head, embedder = edit.head, self.space.embedder(edit.head)
        if not head.embedder:
            head.embedder, head.recipe = embedder.name, free_recipe(self.space.models)
        for chunk in (each.chunks[0] for each in group if each.chunks):
            head.dimensions.setdefault(chunk.embedder, len(chunk.vector))
        sources = self.admit(edit, {each.source.id: each.source for each in group})
        sources = _still_supported(edit.rows, sources)
        stored = edit.rows.get(Source, sources)
        release_entries(edit, sources, stored.values())
        _stamp(edit.rows, sources, stored)
        outdated = outdate(edit, (id for id, old in stored.items() if old.text != sources[id].text))
        edit.put(Source, [source for id, source in sources.items() if source != stored.get(id)])
        head.erasing = [id for id in head.erasing if id not in sources]
        head.partial = {id: until for id, until in head.partial.items() if id not in sources}
        return sources, len(stored), [c for c in outdated if c.source_id not in sources]

    def swap_chunks(
        self, edit: Edit, sources: dict[str, Source], old: list[Chunk], new: list[Chunk]
    ) -> int:
        """Returns how many chunks were not there before."""
        before, new = {chunk.id: chunk for chunk in old}, copies(new)  # a failed try alters none
        unknown = [chunk.id for chunk in new if chunk.id not in before]
        taken = before | edit.rows.get(Chunk, unknown)
        for chunk in new:
            source = sources[chunk.source_id]
            # A file that was moved from this path took the ids of its chunks along.
            other, own = taken.get(chunk.id), (source.id, self.former_id(source.id))
            while other and other.source_id not in own:
                chunk.id = make_id(chunk.id)
                other = edit.rows.one(Chunk, chunk.id)
            chunk.position, chunk.learned_at = source.position, source.learned_at
            chunk.archived, chunk.evidence = source.archived, source.evidence
            if chunk.id in before:
                _keep_extraction(before[chunk.id], chunk)
        replace_chunks(edit, old, new)
        return sum(chunk.id not in before for chunk in new)

    def count(self, sources: dict[str, Source], existed: int, fresh_chunks: int) -> None:
        self.report.updated += existed
        self.report.added += len(sources) - existed
        self.report.chunks += fresh_chunks

    def _set_aside(self, failed: list[Prepared]) -> None:
        for each in failed:
            with self.space.writing(create=self.creates_space) as edit:
                self.fail(edit, each)
            self.report.problems.append(Notice(each.source.id, each.failure))


@dataclass
class AcceptedWriter(SourceWriter):
    """For queued sources. One whose work was withdrawn or sent again meanwhile is dropped."""

    accepted: dict[str, Pending]
    creates_space = False

    def admit(self, edit: Edit, sources: dict[str, Source]) -> dict[str, Source]:
        return {each.id: sources[each.id] for each in self.unchanged(edit.rows, sources)}

    def finish(self, edit: Edit, ids: Iterable[str]) -> None:
        done = self.unchanged(edit.rows, ids)
        edit.put(Pending, [structs.replace(each, stage="learn", source=None) for each in done])

    def fail(self, edit: Edit, failed: Prepared) -> None:
        for each in self.unchanged(edit.rows, [failed.source.id]):
            edit.set(structs.replace(each, stage="failed", failure=failed.failure))

    def unchanged(self, rows: Reader, ids: Iterable[str]) -> list[Pending]:
        return [each for id, each in rows.get(Pending, ids).items() if each == self.accepted[id]]


class StoredWriter(SourceWriter):
    """For sources that were read from the store, and are derived anew unless they have changed."""

    creates_space = False

    def admit(self, edit: Edit, sources: dict[str, Source]) -> dict[str, Source]:
        stored, listed = edit.rows.get(Source, sources), chunk_ids_by_source(edit.snapshot, sources)
        listed_ids = {*listed, *edit.head.partial} - set(edit.head.erasing)
        return {
            id: each for id, each in sources.items() if stored.get(id) == each and id in listed_ids
        }

    def fail(self, edit: Edit, failed: Prepared) -> None:
        """It stays as it is."""


def next_position(rows: Reader, conversation: str) -> int:
    group = conversation_group(conversation)
    last = rows.members(Source, [group], Window(limit=1, backwards=True))
    return last[0].position + 1 if last else 0


def is_same(source: Source, stored: Source) -> bool:
    source = _succeeding(source, stored)
    return structs.replace(source, learned_at=stored.learned_at, position=stored.position) == stored


def _succeeding(source: Source, stored: Source) -> Source:
    """A file cannot say that its document was forgotten, so reading it again does not undo that."""
    if not source.origin or stored.kind != "document":
        return source
    return structs.replace(
        source, archived=stored.archived, extra=stored.extra, evidence=stored.evidence
    )


def _keep_extraction(stored: Chunk, new: Chunk) -> None:
    """The LLM may have read the chunk while its next version was being prepared."""
    if stored.extraction is None or state_of(new) == State.EXEMPT:
        return
    names = new.recipe.names if new.extraction in (None, stored.extraction) else ""
    is_ungrounded, new.extraction = new.extraction is None, stored.extraction
    new.recipe = structs.replace(new.recipe, extraction=stored.recipe.extraction, names=names)
    if is_ungrounded:
        ground(new)


def _still_supported(rows: Reader, sources: dict[str, Source]) -> dict[str, Source]:
    """Without those whose evidence was deleted while they were being prepared."""
    evidence = {id for source in sources.values() for id in source.evidence}
    missing = evidence - sources.keys() - set(rows.ids(Source, map(digest, evidence)))
    return {id: source for id, source in sources.items() if missing.isdisjoint(source.evidence)}


def _stamp(rows: Reader, sources: dict[str, Source], stored: dict[str, Source]) -> None:
    """Note when each was learned, and give a new message the next place in its conversation."""
    moment, positions = now(), {}
    for id, source in sources.items():
        before = stored.get(id)
        unedited = before and before.text == source.text
        learned_at = source.learned_at or (before.learned_at if before and unedited else moment)
        position = source.position
        if before and before.conversation == source.conversation:
            position = before.position
        elif name := source.conversation:
            if name not in positions:
                positions[name] = next_position(rows, name)
            position, positions[name] = positions[name], positions[name] + 1
        source = _succeeding(source, before) if before else source
        sources[id] = structs.replace(source, learned_at=learned_at, position=position)
