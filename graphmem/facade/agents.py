"""Notes, records, upkeep and tools."""

from collections.abc import Iterable, Mapping
from typing import Any

from graphmem import results
from graphmem.agents import archive, notes, records, working
from graphmem.agents.importance import write_notes
from graphmem.agents.notes import NOTE_KINDS, Listing, NewNote, Note
from graphmem.agents.records import Address, Entry, Find, Write
from graphmem.agents.toolbox import Toolbox
from graphmem.agents.tools import Scope
from graphmem.agents.working import Paging, WorkingMemory
from graphmem.documents import label, parse
from graphmem.facade.core import DEFAULT
from graphmem.facade.questions import Questions
from graphmem.facade.sources import Sources
from graphmem.rows import Pending

Ids = str | Iterable[str]

# Enough to settle a near tie, and too little to lift a vague match over an exact one.
RECALL = {"recency": 0.1, "importance": 0.1, "kinds": NOTE_KINDS}


class Notes(Sources, Questions):
    def remember(self, text: str, space: str = DEFAULT, **fields: Any) -> Note:
        """Store a note, searchable on return. `fields` are those of `NewNote`."""
        return self.remember_all([{"text": text, **fields}], space)[0]

    def remember_all(
        self, given: Iterable[str | NewNote | Mapping[str, Any]], space: str = DEFAULT
    ) -> list[Note]:
        new = [parse(NewNote, {"text": each} if isinstance(each, str) else each) for each in given]
        written = write_notes(self._spaces[space], [note.to_source() for note in new])
        self._queue.wake(space, "learn")
        return [notes.as_note(source) for source in written]

    def recall(self, query: str, space: str = DEFAULT, **options: Any) -> results.Result:
        """`query` over notes, insights and digests, in which recency and importance have a say."""
        return self.query(query, space, **RECALL | options)

    def notes(self, space: str = DEFAULT, **options: Any) -> list[Note]:
        """The newest first. `options` are the fields of `Listing`, such as `since` or `until`."""
        return list(map(notes.as_note, notes.listed(self._open(space), parse(Listing, options))))

    def evidence(self, id: str, space: str = DEFAULT) -> list[Note]:
        """An insight or a digest, and then the whole tree that it rests on."""
        return notes.tree(self._spaces[space], label(id))

    def forget(self, ids: Ids, space: str = DEFAULT) -> list[str]:
        """Archive memories: nothing retrieves them, but `unforget` can bring them back."""
        return archive.forget(self._open(space), _ids(ids))

    def unforget(self, ids: Ids, space: str = DEFAULT) -> list[str]:
        return archive.unforget(self._open(space), _ids(ids))

    def purge(self, space: str = DEFAULT) -> list[str]:
        """Erase all that is forgotten. Insights and digests made from it stay."""
        opened = self._open(space)
        return archive.purge(opened, archive.due_for_purge(opened, days=0))

    def working_memory(self, conversation: str, space: str = DEFAULT) -> WorkingMemory:
        return working.read(self._spaces[space].rows, label(conversation))

    def page_in(
        self, conversation: str, ids: Ids, space: str = DEFAULT, *, budget: int | None = None
    ) -> WorkingMemory:
        """Pin memories to a conversation's prompt. A `budget` in tokens holds from then on."""
        paging = parse(Paging, {"ids": _ids(ids), "budget": budget})
        with self._open(space).writing() as edit:
            return working.page_in(edit, label(conversation), paging)

    def page_out(self, conversation: str, ids: Ids, space: str = DEFAULT) -> WorkingMemory:
        with self._spaces[space].writing() as edit:
            return working.page_out(edit, label(conversation), _ids(ids))

    def touch(self, conversation: str, ids: Ids, space: str = DEFAULT) -> None:
        """Mark pinned memories as just used, so that they are the last to be paged out."""
        working.touch(self._spaces[space], label(conversation), _ids(ids))


class Sharing(Questions):
    def has_space(self, space: str) -> bool:
        return self._spaces[space].exists()

    def record(self, namespace: str, key: str, space: str = DEFAULT) -> Entry:
        return records.get(self._spaces[space], _address(namespace, key))

    def records(self, namespace: str, space: str = DEFAULT, **options: Any) -> list[Entry]:
        """`options` are `where`, `query`, `offset` and `limit`."""
        wanted = parse(Find, {"namespace": namespace, **options})
        if wanted.query and self._spaces[space].rows.count(Pending, "index"):
            self._queue.expect(space)  # another process may have written and left
        return records.find(self._open(space) if wanted.query else self._spaces[space], wanted)

    def put_record(
        self,
        namespace: str,
        key: str,
        value: Any,
        space: str = DEFAULT,
        *,
        version: int | None = 0,
        merge: bool = False,
    ) -> Entry:
        """`version` is the one that was read: 0 for a new record, None to overwrite any.

        A stale write raises `Conflict`, or with `merge` is merged into the record by the LLM.
        """
        write = parse(Write, {"value": value, "version": version, "merge": merge})
        entry = records.put(self._spaces[space], _address(namespace, key), write)
        self._queue.wake(space)
        return entry

    def delete_record(
        self, namespace: str, key: str, space: str = DEFAULT, *, version: int | None = None
    ) -> None:
        records.delete(self._spaces[space], _address(namespace, key), version)


class Agents(Notes, Sharing):
    def tools(
        self,
        space: str = DEFAULT,
        conversation: str | None = None,
        also: Iterable[str] = (),
        read_only: bool = False,
        names: Iterable[str] | None = None,
    ) -> Toolbox:
        """Tools for a model, which write to `space` and can also search the spaces in `also`."""
        conversation = None if conversation is None else label(conversation)
        return Toolbox(Scope(self, label(space), conversation, tuple(_ids(also)), read_only), names)


def _ids(ids: Ids) -> list[str]:
    return [label(id) for id in ([ids] if isinstance(ids, str) else ids)]


def _address(namespace: str, key: str) -> Address:
    return parse(Address, {"namespace": namespace, "key": key})
