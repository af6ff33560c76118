"""A space's communities in memory, and a draft of changes to them."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from copy import copy
from itertools import product

from msgspec import structs

from graphmem.index.packed_tree import PackedTree, as_texts
from graphmem.rows import Community

TOP = ""  # the parent of the coarsest communities
RECENT_MEMBERS = 50_000  # past so many changes, a hierarchy is packed again

_NO_TREE = PackedTree.empty()


class Tree:
    """Ways to walk a hierarchy."""

    def __getitem__(self, id: str) -> Community:
        raise NotImplementedError

    def child_ids(self, id: str) -> Iterable[str]:
        raise NotImplementedError

    def leaf_id(self, member: str) -> str | None:
        """Of the leaf that lists a chunk or an entity."""
        raise NotImplementedError

    def children(self, id: str = TOP) -> list[Community]:
        """Largest first."""
        return sorted(map(self.__getitem__, self.child_ids(id)), key=lambda c: (-c.size, c.id))

    def lineage(self, id: str | None) -> list[Community]:
        """A community and its ancestors, coarsest first."""
        found = []
        while id:
            found.append(self[id])
            id = found[-1].parent
        return found[::-1]

    def path(self, member: str) -> list[Community]:
        """The communities that hold a chunk or an entity, coarsest first."""
        return self.lineage(self.leaf_id(member))

    def subtree(self, id: str) -> Iterator[Community]:
        """A community and all beneath it, parents first."""
        stack = [self[id]] if id else self.children()
        while stack:
            yield (node := stack.pop())
            stack += map(self.__getitem__, self.child_ids(node.id))

    def chunk_ids(self, id: str) -> list[str]:
        return [chunk for node in self.subtree(id) for chunk in node.chunk_ids]

    def entity_ids(self, id: str) -> list[str]:
        return [entity for node in self.subtree(id) for entity in node.entity_ids]


class _Nodes(Mapping[str, Community]):
    """Recent communities, laid over packed ones. None stands for one that was removed."""

    def __init__(self, packed: PackedTree, recent: dict[str, Community | None], count: int) -> None:
        self.packed, self.recent, self.count = packed, recent, count

    def __getitem__(self, id: str) -> Community:
        if node := self.recent[id] if id in self.recent else id and self.packed.get(id):
            return node
        raise KeyError(id)

    def __iter__(self) -> Iterator[str]:
        yield from (id for id in as_texts(self.packed.ids) if id not in self.recent)
        yield from (id for id, node in self.recent.items() if node)

    def __len__(self) -> int:
        return self.count


class Hierarchy(Tree):
    """The communities as committed. It never changes: `replaced` gives a new one.

    Revisions share a packed tree, and each has its own copy of what has changed since.
    """

    def __init__(self, packed: PackedTree = _NO_TREE) -> None:
        self.nodes = _Nodes(packed, {}, len(packed.ids))
        self.unsummarised = set(as_texts(packed.ids[packed.outlines["is_blank"]]))
        self.entity_count = int(packed.outlines["entities"].sum())
        self._packed = packed
        self._children: dict[str, set[str]] = {}
        self._leaves: dict[str, str | None] = {}  # of each member

    def __getitem__(self, id: str) -> Community:
        return self.nodes[id]

    def child_ids(self, id: str) -> Iterable[str]:
        return self._children[id] if id in self._children else self._packed.child_ids(id)

    def leaf_id(self, member: str) -> str | None:
        return self._leaves[member] if member in self._leaves else self._packed.leaf_id(member)

    @property
    def nbytes(self) -> int:
        """A rough figure."""
        recent = 130 * len(self._leaves) + 2000 * len(self.nodes.recent)
        return recent + sum(array.nbytes for array in self._packed.arrays)

    def summarised_ids(self, test: Callable[[bool, str], bool]) -> list[str]:
        """Of the summaries whose `by_llm` and `recipe` pass."""
        packed, recent = self._packed, self.nodes.recent
        found = [id for id, n in recent.items() if n and n.summary and test(n.by_llm, n.recipe)]
        for recipe, by_llm in product(set(packed.recipes.tolist()), (False, True)):
            if test(by_llm, recipe.decode()):
                wanted = (packed.recipes == recipe) & (packed.outlines["by_llm"] == by_llm)
                ids = as_texts(packed.ids[wanted & ~packed.outlines["is_blank"]])
                found += [id for id in ids if id not in recent]
        return found

    def packed(self) -> PackedTree:
        recent = self.nodes.recent
        return self._packed.replaced(recent, self._leaves) if recent else self._packed

    def replaced(self, ids: Iterable[str], communities: Iterable[Community]) -> "Hierarchy":
        """Without `ids`, and then with `communities`."""
        new = list(communities)
        old = list(filter(None, map(self.nodes.get, {*ids, *(node.id for node in new)})))
        after, recent = copy(self), self.nodes.recent.copy()
        after.nodes = _Nodes(self._packed, recent, len(self.nodes) - len(old) + len(new))
        after.unsummarised = self.unsummarised.copy()
        parents = {node.parent for node in old + new}
        after._children = self._children | {id: set(self.child_ids(id)) for id in parents}
        after._leaves = leaves = self._leaves.copy()
        for node in old:
            recent[node.id] = None
            after._children[node.parent].discard(node.id)
            after.unsummarised.discard(node.id)
            after.entity_count -= len(node.entity_ids)
            members = node.chunk_ids + node.entity_ids
            leaves.update({each: None for each in members if self.leaf_id(each) == node.id})
        for node in new:
            recent[node.id] = node
            after._children[node.parent].add(node.id)
            after.entity_count += len(node.entity_ids)
            leaves.update(dict.fromkeys(node.chunk_ids + node.entity_ids, node.id))
            if not node.summary:
                after.unsummarised.add(node.id)
        return Hierarchy(after.packed()) if len(leaves) > RECENT_MEMBERS else after


class HierarchyDraft(Tree):
    """Changes laid over a hierarchy, which queries go on reading until they are committed."""

    def __init__(self, base: Hierarchy) -> None:
        self.changed: dict[str, Community] = {}
        self.removed: set[str] = set()
        self._base = base
        self._children: dict[str, set[str]] = {}
        self._leaves: dict[str, str | None] = {}

    def __getitem__(self, id: str) -> Community:
        return self.changed.get(id) or self._base[id]

    def __contains__(self, id: str) -> bool:
        return id in self.changed or (id in self._base.nodes and id not in self.removed)

    def child_ids(self, id: str) -> Iterable[str]:
        return self._children[id] if id in self._children else self._base.child_ids(id)

    def leaf_id(self, member: str) -> str | None:
        return self._leaves[member] if member in self._leaves else self._base.leaf_id(member)

    def edit(self, id: str) -> Community:
        """A copy that may be changed in place, apart from its members and its parent."""
        if id not in self.changed:
            self.changed[id] = structs.replace(self._base[id])
        return self.changed[id]

    def set_members(self, id: str, chunk_ids: list[str], entity_ids: list[str]) -> None:
        leaf = self.edit(id)
        self._leaves.update(dict.fromkeys(leaf.chunk_ids + leaf.entity_ids))
        leaf.chunk_ids, leaf.entity_ids = chunk_ids, entity_ids
        self._leaves.update(dict.fromkeys(chunk_ids + entity_ids, id))

    def add(self, node: Community) -> None:
        self.removed.discard(node.id)
        self.changed[node.id] = node
        self._siblings(node).add(node.id)
        self._leaves.update(dict.fromkeys(node.chunk_ids + node.entity_ids, node.id))

    def remove(self, node: Community) -> None:
        self._siblings(node).discard(node.id)
        self._leaves.update(dict.fromkeys(node.chunk_ids + node.entity_ids))
        self.changed.pop(node.id, None)
        self.removed.add(node.id)

    def resize(self, leaf_id: str, change: int) -> None:
        for node in self.lineage(leaf_id):
            node = self.edit(node.id)
            node.size += change
            node.drift += abs(change)

    def unsettle(self, gone: set[str], changed: set[str]) -> None:
        """Take chunks out of their leaves, and erase each summary that was drawn from them.

        Their leaves, and those of the `changed` chunks, lose their summaries in any case, which
        makes the next update look at them.
        """
        for leaf_id in filter(None, {self.leaf_id(id) for id in gone | changed}):
            leaf = self[leaf_id]
            staying = [id for id in leaf.chunk_ids if id not in gone]
            self.resize(leaf_id, len(staying) - len(leaf.chunk_ids))
            self.set_members(leaf_id, staying, leaf.entity_ids)
            for node in self.lineage(leaf_id):
                if node.id == leaf_id or not gone.isdisjoint(node.drawn_from):
                    self.blank(node.id)

    def blank(self, id: str) -> None:
        node = self.edit(id)
        node.title, node.summary, node.by_llm, node.drawn_from = "", "", False, {}
        node.recipe, node.findings = "", []

    def _siblings(self, node: Community) -> set[str]:
        if node.parent not in self._children:
            self._children[node.parent] = set(self._base.child_ids(node.parent))
        return self._children[node.parent]
