"""Follow evidence: what goes when a source is deleted, rewritten or purged.

Whatever is derived names the sources that it rests on, and goes with any of them. Only messages are
history, and keep their place: a deletion leaves them withdrawn and empty, and an edit as they were.

Each function runs in an indexed edit, and returns chunks for `replace_chunks` to remove. Any that
are too many for one transaction are out of sight at once, and `removal.finish_removal` erases them.
"""

import secrets
from collections import defaultdict
from collections.abc import Iterable
from itertools import chain, islice
from typing import Any

from msgspec import structs

from graphmem.index.listing import chunk_ids_by_source
from graphmem.rows import Chunk, Pending, Row, Source
from graphmem.spaces import Edit
from graphmem.state.base import ONLY
from graphmem.state.conversations import Backlink, MessageCopy, StoredCheckpoint, Withdrawal
from graphmem.state.service import Removal
from graphmem.stores.protocol import Reader

WITHDRAWN = "withdrawn"  # a message's status


def delete_sources(edit: Edit, ids: Iterable[str], purged: Iterable[Source] = ()) -> list[Chunk]:
    """`purged` are stubs to put in place of other sources. Insights and digests outlast those."""
    cascade = _Cascade(edit, is_deletion=True)
    cascade.deleted.update(ids)
    cascade.emptied.update((stub.id, stub) for stub in purged)
    return cascade.run([*cascade.deleted, *cascade.emptied], spared=set(cascade.emptied))


def withdraw_messages(edit: Edit, ids: Iterable[str]) -> list[Chunk]:
    cascade = _Cascade(edit, is_deletion=True)
    cascade.emptied = {id: withdrawn(each) for id, each in edit.rows.get(Source, ids).items()}
    return cascade.run(list(cascade.emptied))


def outdate(edit: Edit, ids: Iterable[str]) -> list[Chunk]:
    """For sources whose text is being replaced. Replies that drew on it are no longer searched."""
    return _Cascade(edit, is_deletion=False).run(list(ids))


def derived_sources(rows: Reader, ids: Iterable[str]) -> list[Source]:
    """All that rests on these sources, directly or not, and their copies in forks."""
    found, frontier = dict[str, Source](), set(ids)
    seen = set(frontier)
    while frontier:
        dependents = list(rows.dependents(frontier))
        level = rows.get(Source, [row.id for row in dependents if isinstance(row, MessageCopy)])
        level |= {row.id: row for row in dependents if isinstance(row, Source)}
        frontier = level.keys() - seen
        found |= {id: level[id] for id in frontier}
        seen |= frontier
    return list(found.values())


def withdrawn(message: Source) -> Source:
    """All that is left is what keeps the log in order."""
    kept = ("id", "tool_call_id", "other_call_ids", "result_type", "reply_to", "forked")
    extra = {name: message.extra[name] for name in kept if name in message.extra}
    if calls := message.extra.get("tool_calls"):
        extra["tool_calls"] = list(map(_without_arguments, calls))
    extra["status"] = WITHDRAWN
    return structs.replace(message, text="", evidence=[], archived=False, extra=extra)


def _without_arguments(call: dict[str, Any]) -> dict[str, Any]:
    function = {"name": call["function"]["name"], "arguments": "{}"}
    return {"id": call["id"], "type": "function", "function": function}


def chunks_to_erase(edit: Edit, source_ids: Iterable[str]) -> list[Chunk]:
    """As many as one transaction takes. The sources that have more are noted in the head."""
    ids = set(source_ids)
    by_source = chunk_ids_by_source(edit.snapshot, ids)
    taken = set(islice(chain(*by_source.values()), edit.chunk_limit))
    left = {id for id, chunks in by_source.items() if not taken.issuperset(chunks)}
    edit.head.erasing = sorted(set(edit.head.erasing) - ids | left)
    edit.head.partial = {id: until for id, until in edit.head.partial.items() if id not in ids}
    return list(edit.rows.get(Chunk, taken).values())


class _Cascade:
    def __init__(self, edit: Edit, is_deletion: bool) -> None:
        self.deleted: set[str] = set()
        self.emptied: dict[str, Source] = {}
        self._unlisted: set[str] = set()  # messages that only leave the search index
        self._rows: defaultdict[type[Row], set[str]] = defaultdict(set)
        self._edit, self._is_deletion = edit, is_deletion

    def run(self, start: list[str], spared: Iterable[str] = ()) -> list[Chunk]:
        """Insights and digests that rest on the `spared` stay."""
        edit, spared = self._edit, set(spared)
        named, seen, frontier = set(start), set(start), set(start)
        while frontier:
            for row in edit.rows.dependents(frontier):
                if isinstance(row, Source) and row.kind == "message":
                    self._reach_message(row)
                elif isinstance(row, Source):
                    if row.id not in named and frontier.intersection(row.evidence) - spared:
                        self.deleted.add(row.id)
                else:
                    self._reach_row(row)
            frontier = (self.deleted | self.emptied.keys()) - seen
            seen |= frontier
        for type, ids in self._rows.items():
            edit.delete(type, ids)
        edit.delete(Source, self.deleted)
        edit.put(Source, [each for id, each in self.emptied.items() if id not in self.deleted])
        edit.delete(Pending, gone := self.deleted | self.emptied.keys() | self._unlisted)
        if gone and self._is_deletion:
            edit.set(Removal(id=ONLY, token=secrets.token_hex(8)))
        return chunks_to_erase(edit, gone)

    def _reach_message(self, message: Source) -> None:
        if self._is_deletion:
            self.emptied.setdefault(message.id, withdrawn(message))
        else:
            self._unlisted.add(message.id)

    def _reach_row(self, row: Row) -> None:
        if isinstance(row, Backlink):
            if not self._is_deletion:
                return
            self._edit.set(Withdrawal(id=row.id, other_space=row.other_space, message=row.message))
        is_bookmark = isinstance(row, StoredCheckpoint | MessageCopy)  # which holds no text of it
        if is_bookmark and self.deleted.isdisjoint(row.rests_on):
            return
        self._rows[type(row)].add(row.id)
