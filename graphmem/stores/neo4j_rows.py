"""The rows of one space as the nodes and relationships of a property graph."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial
from typing import Any

import msgspec
from xxhash import xxh3_64_hexdigest

from graphmem.batching import batched
from graphmem.errors import Damaged
from graphmem.rows import Chunk, Community, Head, Name, Recipe, Row, Source
from graphmem.state.tables import DEPENDENT_TYPES, STATE
from graphmem.stores import neo4j_display as display
from graphmem.stores.neo4j_cypher import Node, Run, statement
from graphmem.stores.neo4j_facts import ShownFacts, timeline_properties
from graphmem.stores.neo4j_gate import Gate
from graphmem.stores.protocol import EVERYTHING, ChunkEntry, R, Window, Writer
from graphmem.text.ids import digest

PAGE = 2000
PLAIN_LISTS = ("aliases", "section", "recipe")


class Neo4jRows(Writer):
    """The rows of one space, in a transaction that holds its lock."""

    has_written = False

    def __init__(
        self,
        space: str,
        key: str,
        run: Run,
        constraints: Callable[[], list[display.ForeignConstraint]] = list,
    ) -> None:
        self._space, self._prefix = space, key + ":"
        self._run, self._constraints = run, constraints

    def get(self, type: type[R], ids: Iterable[str]) -> dict[str, R]:
        rows = (as_row(type, node) for node in self._each("get", type, ids))
        return {row.id: row for row in rows}

    def ids(self, type: type[Row], digests: Iterable[str]) -> list[str]:
        batches = batched((self._start(type) + each for each in digests), PAGE)
        return [id for uids in batches for id in self._ask("ids", type, uids=uids)]

    def members(self, type: type[R], groups: Iterable[str], window: Window = EVERYTHING) -> list[R]:
        query = statement("members", label(type), "DESC" if window.backwards else "ASC")
        return [
            as_row(type, node)
            for batch in batched((self._uid(group, type) for group in groups), PAGE)
            for node in self._read(query, {"groups": batch, **window._asdict()}, type)
        ]

    def count(self, type: type[Row], group: str | None = None) -> int:
        if group is None:
            return int(self._ask("count", type, **self._range(type))[0])
        return int(self._ask("count_group", type, grp=self._uid(group, type))[0])

    def scan(self, type: type[R]) -> Iterator[R]:
        return (as_row(type, node) for node in self._pages("scan", type))

    def entries(self, ids: Iterable[str] | None = None) -> Iterator[ChunkEntry]:
        found = (
            self._pages("scan_entries", Chunk) if ids is None else self._each("entries", Chunk, ids)
        )
        return (
            ChunkEntry(id, vector, features, embedder, Recipe(*recipe))
            for id, vector, features, embedder, recipe in found
        )

    def dependents(self, source_ids: Iterable[str]) -> list[Row]:
        types = {self._start(type): type for type in DEPENDENT_TYPES}
        nodes = {node["uid"]: node for node in self._each("dependents", Source, source_ids)}
        return [as_row(types[uid.rpartition(":")[0] + ":"], node) for uid, node in nodes.items()]

    def verify(self, type: type[Row]) -> int:
        count = 0
        for node in self._pages("scan", type):
            as_row(type, node)
            if node.get("checksum") not in (None, _checksum(node, type)):  # format 1 had none
                raise _damaged(type)
            count += 1
        return count

    def put(self, type: type[R], rows: Sequence[R]) -> None:
        self.has_written = True
        if chunks := [row for row in rows if isinstance(row, Chunk)]:
            self._put_chunks(chunks)
            return
        self._put_nodes(type, rows)
        links = defaultdict(list)
        for row in rows:
            for query, link in self._links(row):
                links[query].append(link)
        for query, all_links in links.items():
            for batch in batched(all_links, PAGE):
                self._ask(query, type, links=batch)

    def delete(self, type: type[Row], ids: Iterable[str]) -> None:
        ids, facts, self.has_written = list(ids), self._shown_facts(), True
        if type is Chunk:
            facts.unlink(ids)
        self._each("delete", type, ids)
        facts.settle([])

    def _put_chunks(self, chunks: Sequence[Chunk]) -> None:
        facts = self._shown_facts()
        facts.unlink(chunk.id for chunk in chunks)
        self._put_nodes(Chunk, chunks)
        labels = display.allowed([display.VALUE], ("name", "space", "chunk"), self._constraints())
        for batch in batched(map(facts.links, chunks), PAGE):
            self._ask("link_chunks", Chunk, links=batch, value_labels=labels)
        facts.settle(chunks)

    def _shown_facts(self) -> ShownFacts:
        return ShownFacts(self._run, self._uid, partial(as_row, Chunk))

    def _put_nodes(self, type: type[R], rows: Sequence[R]) -> None:
        for batch in batched(rows, PAGE):
            if type in display.SHOWN_TYPES:
                self._ask("put_shown", type, rows=list(map(self._shown_node, batch)))
            else:
                self._ask("put", type, rows=list(map(self._node, batch)))

    def _shown_node(self, row: Row) -> dict[str, Any]:
        node = self._node(row) | (timeline_properties(row) if isinstance(row, Chunk) else {})
        labels = display.allowed(display.labels_of(row), node, self._constraints())
        return {"node": node, "labels": labels, "time": display.time_of(row)}

    def _node(self, row: Row) -> dict[str, Any]:
        """Plain values become properties, for Neo4j Browser; the rest goes into one of JSON."""
        node = display.shown_properties(row)
        node |= {"uid": self._uid(row.id, type(row)), "space": self._space[:200]}
        if row.group:
            node |= {"grp": self._uid(row.group, type(row)), "position": row.order}
        nested: dict[str, Any] = {}
        for field, value in msgspec.to_builtins(row, builtin_types=(bytes,)).items():
            is_plain = not isinstance(value, list | tuple | dict) or field in PLAIN_LISTS
            (node if is_plain else nested)[field] = value
        if nested:
            node["json"] = msgspec.json.encode(nested).decode()
        return node | {"checksum": _checksum(node, type(row))}

    def _links(self, row: Row) -> Iterator[tuple[str, Any]]:
        uid = self._uid
        if row.rests_on:
            yield "link_evidence", [uid(row.id, type(row)), [uid(id) for id in set(row.rests_on)]]
        elif isinstance(row, Name) and row.same_as:
            yield "link_names", [uid(row.id), uid(row.same_as)]
        elif isinstance(row, Community):
            entities = [uid(id) for id in row.entity_ids]
            link = {"community": uid(row.id), "parent": uid(row.parent), "entities": entities}
            yield "link_communities", link

    def _uid(self, id: str, type: type[Row] = Row) -> str:
        return self._start(type) + digest(id)

    def _start(self, type: type[Row]) -> str:
        return self._prefix + infix(type)

    def _range(self, type: type[Row]) -> dict[str, str]:
        """All the uids of a table lie between these two, since ";" follows ":"."""
        return {"after": self._start(type), "end": self._start(type)[:-1] + ";"}

    def _ask(self, name: str, type: type[Row], **parameters: Any) -> list[Any]:
        return self._read(statement(name, label(type)), parameters, type)

    def _read(self, query: str, parameters: dict[str, Any], type: type[Row]) -> list[Any]:
        return self._run(query, parameters)

    def _each(self, name: str, type: type[Row], ids: Iterable[str]) -> list[Any]:
        batches = batched((self._uid(id, type) for id in dict.fromkeys(ids)), PAGE)
        return [value for uids in batches for value in self._ask(name, type, uids=uids)]

    def _pages(self, name: str, type: type[Row]) -> Iterator[Any]:
        left = self._range(type)
        while page := self._ask(name, type, **left, limit=PAGE):
            yield from (value for _, value in page)
            if len(page) < PAGE:
                return
            left["after"] = page[-1][0]


class UnlockedRows(Neo4jRows):
    """The rows of one space, read while it may be written."""

    def __init__(self, space: str, key: str, gate: Gate) -> None:
        super().__init__(space, key, _cannot_write)
        self._gate = gate

    def get(self, type: type[R], ids: Iterable[str]) -> dict[str, R]:
        if not issubclass(type, Head):
            return super().get(type, ids)
        return {id: as_row(type, node) for id in ids for node in self._gate.head(self._uid(id))}

    def _read(self, query: str, parameters: dict[str, Any], type: type[Row]) -> list[Any]:
        groups = set(parameters.get("groups", ()))

        def is_as_asked(value: Any) -> bool:
            """The index of groups changes a moment after the node."""
            return is_whole(type, value) and (not groups or value["grp"] in groups)

        return self._gate.read(query, parameters, is_as_asked)


def _cannot_write(query: str, parameters: dict[str, Any]) -> list[Any]:
    raise TypeError("Only a transaction can write.")


def label(type: type[Row]) -> str:
    """The one that graphmem finds its nodes by, which nobody else in the database uses."""
    return "Graphmem" + ("Space" if type is Head else "State" if type in STATE else type.table())


def infix(type: type[Row]) -> str:
    """Stands in a `uid` and a `grp` after the space, where tables share a label."""
    return f"{type.table()}:" if type in STATE else ""


def is_whole(type: type[Row], value: object) -> bool:
    """Of what a query gave: a node, one of its properties, or a list of those."""
    if isinstance(value, list):
        return all(is_whole(type, each) for each in value)
    if not isinstance(value, dict):
        return value is not None
    types = DEPENDENT_TYPES if type is Source else ()  # which are found from a source
    return any(value.get("checksum") == _checksum(value, each) for each in (type, *types))


def as_row(type: type[R], node: Node) -> R:
    try:
        present = {name: value for name, value in node.items() if value is not None}
        return msgspec.convert(present | msgspec.json.decode(node.get("json", "{}")), type)
    except (ValueError, TypeError) as error:
        raise _damaged(type) from error


def _checksum(node: Node, type: type[Row]) -> str:
    """Of the properties that graphmem wrote, so that users may add their own."""
    values = [(name, node[name]) for name in _own_properties(type) if node.get(name) is not None]
    return xxh3_64_hexdigest(msgspec.msgpack.encode(values))


@cache
def _own_properties(type: type[Row]) -> list[str]:
    return sorted({"uid", "grp", "position", "json", *type.__struct_encode_fields__})


def _damaged(type: type[Row]) -> Damaged:
    return Damaged(
        f"The store is damaged: a {type.table()} node is not as graphmem wrote it. "
        "Undo any change that was made in Cypher, or restore a backup."
    )
