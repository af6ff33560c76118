"""A hierarchy as a few arrays, which can be a file. A community is decoded when it is asked for."""

from collections.abc import Mapping
from functools import lru_cache, partial
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from graphmem.index.postings import Keys, Rows, among_sorted
from graphmem.rows import Community
from graphmem.text.ids import as_number

DECODED = 5000  # communities that are kept ready

_decode = msgspec.msgpack.Decoder(Community).decode
_OUTLINE = np.dtype([("end", "<i8"), ("entities", "<i4"), ("is_blank", "?"), ("by_llm", "?")])


class PackedTree:
    """Communities are numbered in the order of their ids."""

    def __init__(self, arrays: list[NDArray[Any]], file: str = "") -> None:
        self.arrays, self.file = arrays, file
        # An element for each community. An outline says where its MessagePack ends in `_bodies`.
        self.ids, self._parents, self.recipes, self.outlines, self._bodies = arrays[:5]
        self._by_parent: Rows = arrays[5]
        # An element for each chunk and entity, in order.
        self.members: Keys = arrays[6]
        self._leaves: NDArray[np.int32] = arrays[7]
        # Not a method, or the tree would refer to itself, and keep its file mapped for longer.
        self.get = lru_cache(DECODED)(partial(_node, self.ids, self.outlines["end"], self._bodies))

    @classmethod
    def empty(cls) -> "PackedTree":
        types: list[Any] = ["S1", "S1", "S1", _OUTLINE, np.uint8, np.intp, np.uint64, np.int32]
        return cls([np.empty(0, type) for type in types])

    def child_ids(self, id: str) -> list[str]:
        first = self._parents.searchsorted(id.encode(), "left", self._by_parent)
        last = self._parents.searchsorted(id.encode(), "right", self._by_parent)
        return as_texts(self.ids[self._by_parent[first:last]])

    def leaf_id(self, member: str) -> str | None:
        if not len(self.members):
            return None
        at = _place(self.members, np.uint64(as_number(member)))
        return None if at is None else str(self.ids[self._leaves[at]], "utf-8")

    def replaced(
        self, nodes: Mapping[str, Community | None], leaves: Mapping[str, str | None]
    ) -> "PackedTree":
        """None stands for a community, or for a member's leaf, that is no more."""
        new = [node for node in nodes.values() if node]
        kept = np.flatnonzero(~np.isin(self.ids, _as_bytes(list(nodes))))
        ids = np.concatenate([self.ids[kept], _as_bytes([node.id for node in new])])
        order = ids.argsort()

        def column(old: NDArray[Any], added: NDArray[Any]) -> NDArray[Any]:
            return np.concatenate([old[kept], added])[order]

        bounds, old_bodies = np.r_[0, self.outlines["end"]].tolist(), self._bodies.data
        bodies: list[Any] = [old_bodies[bounds[at] : bounds[at + 1]] for at in kept.tolist()]
        bodies += map(msgspec.msgpack.encode, new)
        bodies = [bodies[at] for at in order.tolist()]
        added = [(0, len(node.entity_ids), not node.summary, node.by_llm) for node in new]
        outlines = column(self.outlines, np.array(added, _OUTLINE))
        outlines["end"] = np.cumsum([len(body) for body in bodies])
        parents = column(self._parents, _as_bytes([node.parent for node in new]))
        return PackedTree(
            [
                ids := ids[order],
                parents,
                column(self.recipes, _as_bytes([node.recipe for node in new])),
                outlines,
                np.frombuffer(b"".join(bodies), np.uint8),
                parents.argsort(),
                *self._moved_members(ids, leaves),
            ]
        )

    def _moved_members(
        self, ids: NDArray[np.bytes_], leaves: Mapping[str, str | None]
    ) -> tuple[Keys, NDArray[np.int32]]:
        moved = np.fromiter(map(as_number, leaves), np.uint64, len(leaves))
        stays = np.ones(len(self.members), bool)
        stays[self.members.searchsorted(moved[among_sorted(moved, self.members)])] = False
        has_leaf = np.fromiter(map(bool, leaves.values()), bool, len(leaves))
        members = np.concatenate([self.members[stays], moved[has_leaf]])
        numbers = np.concatenate(
            [
                ids.searchsorted(self.ids)[self._leaves[stays]],
                ids.searchsorted(_as_bytes(list(filter(None, leaves.values())))),
            ]
        )
        order = members.argsort(kind="stable")
        return members[order], numbers[order].astype(np.int32)


def as_texts(values: NDArray[np.bytes_]) -> list[str]:
    return list(map(bytes.decode, values.tolist()))


def _as_bytes(texts: list[str]) -> NDArray[np.bytes_]:
    return np.array(list(map(str.encode, texts)), np.bytes_)


def _node(
    ids: NDArray[np.bytes_], ends: NDArray[np.int64], bodies: NDArray[np.uint8], id: str
) -> Community | None:
    key = id.encode(errors="replace")  # a longer one would make NumPy widen all of the ids
    if len(key) > ids.itemsize or (at := _place(ids, key)) is None:
        return None
    return _decode(bodies.data[ends[at - 1] if at else 0 : ends[at]])


def _place(ordered: NDArray[Any], value: Any) -> int | None:
    at = int(ordered.searchsorted(value))
    return at if at < len(ordered) and ordered[at] == value else None
