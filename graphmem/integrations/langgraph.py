"""A space's records, local or remote, as a LangGraph store.

The namespace ("users", "bo") is the records' namespace "users.bo": no label may hold a dot.
"""

import operator
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from itertools import count, islice
from typing import Any

from graphmem import limits
from graphmem.agents.records import RecordInfo
from graphmem.client.awaiting import in_thread
from graphmem.documents import DEFAULT_SPACE
from graphmem.errors import InvalidInput, NotFound
from graphmem.integrations.extras import needing
from graphmem.memory import Memory

with needing("langgraph"):
    from langgraph.store import base

PAGE = 1000

Labels = tuple[str, ...]

_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "$eq": operator.eq,
    "$ne": operator.ne,
    "$gt": operator.gt,
    "$gte": operator.ge,
    "$lt": operator.lt,
    "$lte": operator.le,
}


class GraphmemStore(base.BaseStore):
    """Every value can be searched by meaning, with the memory's own embedder."""

    def __init__(self, memory: Memory, space: str = DEFAULT_SPACE) -> None:
        self._memory, self._space = memory, space

    def batch(self, ops: Iterable[base.Op]) -> list[base.Result]:
        return list(map(self._run, ops))

    async def abatch(self, ops: Iterable[base.Op]) -> list[base.Result]:
        return await in_thread(lambda: self.batch(ops))

    def _run(self, op: base.Op) -> base.Result:
        if isinstance(op, base.SearchOp):
            found = (item for item in self._search(op) if _matches(item.value, op.filter or {}))
            return list(islice(found, op.offset, op.offset + op.limit))
        if isinstance(op, base.ListNamespacesOp):
            wanted = {
                labels[: op.max_depth]
                for labels in self._namespaces()
                if all(_fits(labels, each) for each in op.match_conditions or ())
            }
            return sorted(wanted)[op.offset : op.offset + op.limit]
        if isinstance(op, base.GetOp):
            record = self._get(_joined(op.namespace), op.key)
            return base.Item(**_fields(record)) if record else None
        self._put(_joined(op.namespace), op.key, op.value)
        return None

    def _get(self, namespace: str, key: str) -> RecordInfo | None:
        with suppress(NotFound):
            return self._memory.record(namespace, key, self._space)
        return None

    def _put(self, namespace: str, key: str, value: Mapping[str, Any] | None) -> None:
        if value is None:
            with suppress(NotFound):
                self._memory.delete_record(namespace, key, self._space)
        else:
            self._memory.put_record(namespace, key, dict(value), self._space, version=None)

    def _search(self, op: base.SearchOp) -> Iterator[base.SearchItem]:
        depth = len(op.namespace_prefix)
        names = [_joined(n) for n in self._namespaces() if n[:depth] == op.namespace_prefix]
        if not op.query:
            for name in names:
                yield from (base.SearchItem(**_fields(each)) for each in self._records(name))
        elif names:
            yield from self._by_meaning(op.query, names)

    def _by_meaning(self, query: str, namespaces: list[str]) -> Iterator[base.SearchItem]:
        result = self._memory.query(
            query,
            self._space,
            mode="vector",
            kinds=["record"],
            metadata={"namespace": namespaces},
            top_k=limits.TOP_K,
        )
        scores: dict[tuple[str, str], float] = {}
        for each in result.passages:  # a long value has several
            scores.setdefault((each.metadata["namespace"], each.metadata["key"]), each.score)
        for address, score in scores.items():
            if record := self._get(*address):
                yield base.SearchItem(**_fields(record), score=score)

    def _namespaces(self) -> list[Labels]:
        return [tuple(name.split(".")) for name in self._memory.namespaces(self._space)]

    def _records(self, namespace: str) -> Iterator[RecordInfo]:
        for offset in count(0, PAGE):
            page = self._memory.records(namespace, self._space, offset=offset, limit=PAGE)
            yield from page
            if len(page) < PAGE:
                return


def _joined(labels: Labels) -> str:
    if any("." in label for label in labels):  # or ("a.b",) would reach ("a", "b")
        raise base.InvalidNamespaceError("A namespace's labels cannot hold dots.")
    return ".".join(labels)


def _fields(record: RecordInfo) -> dict[str, Any]:
    written = record.updated_at or datetime.now(UTC)
    return {
        "namespace": tuple(record.namespace.split(".")),
        "key": record.key,
        "value": record.value,
        "created_at": written,
        "updated_at": written,
    }


def _fits(labels: Labels, condition: base.MatchCondition) -> bool:
    size = len(path := condition.path)
    part = labels[:size] if condition.match_type == "prefix" else labels[len(labels) - size :]
    return len(labels) >= size and all(p in ("*", n) for p, n in zip(path, part, strict=True))


def _matches(value: Any, wanted: Any) -> bool:
    """LangGraph's filters, in which a list is one value and not a choice, as in graphmem's."""
    if not isinstance(wanted, dict):
        return bool(value == wanted)
    return all(_holds(value, name, operand) for name, operand in wanted.items())


def _holds(value: Any, name: str, operand: Any) -> bool:
    if not name.startswith("$"):
        return isinstance(value, dict) and _matches(value.get(name), operand)
    if name not in _OPERATORS:
        raise InvalidInput(f"There is no operator {name!r}; choose from: {', '.join(_OPERATORS)}.")
    with suppress(TypeError):  # a missing field is neither greater nor less
        return bool(_OPERATORS[name](value, operand))
    return False
