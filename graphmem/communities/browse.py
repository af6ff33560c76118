"""Communities as a snapshot shows them: described by its visible chunks alone."""

from itertools import islice

import numpy as np

from graphmem.communities.leiden import landmarks
from graphmem.communities.summaries import describe
from graphmem.errors import NotFound
from graphmem.graph.entities import entities_by_id
from graphmem.graph.source_quotes import by_source, source_quotes
from graphmem.index.features import Field
from graphmem.index.hierarchy import TOP
from graphmem.index.index import keys_of
from graphmem.index.postings import Keys, Rows
from graphmem.index.snapshot import Snapshot
from graphmem.results import CommunityDetail, CommunityInfo, CommunityTree, Finding, SourceQuote
from graphmem.rows import Community, Head
from graphmem.spaces import Space
from graphmem.text.ids import as_id, hashed

INNER_ENTITIES = 12  # listed for a community that is not a leaf


class MostMentioned:
    """The entities that the tree lists. Finding them goes through all of a community's chunks."""

    def __init__(self) -> None:
        self._known: tuple[Head | None, dict[str, list[str]]] = None, {}  # of one revision

    @property
    def nbytes(self) -> int:
        return 1000 * len(self._known[1])

    def of(self, snapshot: Snapshot, node: Community) -> list[str]:
        head, known = self._known
        if head != snapshot.head:
            self._known = snapshot.head, (known := {})
        if node.id not in known:
            known[node.id] = _most_mentioned(snapshot, node)
        return known[node.id]


def visible(snapshot: Snapshot, nodes: list[Community]) -> list[CommunityInfo]:
    """Those with a visible chunk. A summary drawn from hidden text is drawn again without it."""
    shown, redrawn = [], []
    for node, is_intact in zip(nodes, _intact(snapshot, nodes), strict=True):
        sources = list(dict.fromkeys(node.drawn_from.values()))
        info = CommunityInfo(
            node.id, node.level, node.title, node.summary, node.size, node.by_llm, snapshot.space
        )
        info.source_ids = sources
        for finding in node.findings if is_intact else ():
            cited = dict.fromkeys(node.drawn_from[id] for id in finding.chunk_ids)
            info.findings.append(Finding(finding.text, list(cited)))
        if not is_intact or snapshot.scope:  # a key is not even told how much it cannot see
            if not len(rows := visible_rows(snapshot, node)):
                continue
            info.size = len(rows)
            if not is_intact:
                redrawn.append((info, rows))
        shown.append(info)
    summaries = describe(snapshot.index, snapshot.rows, (rows for _, rows in redrawn))
    for (info, _), summary in zip(redrawn, summaries, strict=True):
        info.title, info.summary, info.by_llm = summary.title, summary.text, False
        info.source_ids = list(dict.fromkeys(summary.drawn_from.values()))
    return shown


def tree(space: Space, root: str | None, depth: int, limit: int) -> list[CommunityTree]:
    """The top communities, or one, each with its `limit` largest children, `depth` levels deep.

    The deepest level lists no entities, since it is the widest, and its reader can ask for more.
    """
    snapshot = space.snapshot()
    ranked = MostMentioned() if space.scope else space.cache(MostMentioned)
    listed: list[tuple[CommunityTree, list[str]]] = []

    def grow(nodes: list[Community], level: int) -> list[CommunityTree]:
        trees = [CommunityTree(**vars(info)) for info in visible(snapshot, nodes[:limit])]
        for each in trees:
            node = snapshot.hierarchy[each.id]
            inner = [] if node.chunk_ids else children(snapshot, each.id)
            each.parent, each.child_count = node.parent or None, len(inner)
            each.children = grow(inner, level + 1) if level < depth else []
            if level < depth or (level == 1 and (root or not inner)):
                listed.append((each, ranked.of(snapshot, node)))
        return trees

    tops = grow([find(snapshot, root)] if root else children(snapshot), 1)
    entities = entities_by_id(snapshot, (id for _, ids in listed for id in ids))
    for each, ids in listed:
        each.entities = [entities[id] for id in ids if id in entities]
    return tops


def detail(snapshot: Snapshot, id: str) -> CommunityDetail:
    index, rows = snapshot.index, visible_rows(snapshot, node := find(snapshot, id))
    *ancestors, info = visible(snapshot, snapshot.hierarchy.lineage(id))
    is_drawn = np.isin(rows, drawn_rows(snapshot, [node])[1])
    firsts, counts = by_source(index, rows[np.lexsort((index["id"][rows], ~is_drawn))])
    cited = np.isin(
        index["source"][firsts], np.array(list(map(hashed, info.source_ids)), np.uint64)
    )
    return CommunityDetail(
        **vars(info),
        ancestors=ancestors,
        cited=source_quotes(snapshot, firsts[cited], counts[cited]),
        child_count=len(children(snapshot, id)),
        source_count=len(firsts),
        entity_count=len(members(snapshot, id)),
    )


def sources(snapshot: Snapshot, id: str, page: slice) -> list[SourceQuote]:
    index, rows = snapshot.index, visible_rows(snapshot, find(snapshot, id))
    order = np.lexsort((index["position"][rows], index["source"][rows], -index["time"][rows]))
    firsts, counts = by_source(index, rows[order])
    wanted = np.argsort(-counts, kind="stable")[page]
    return source_quotes(snapshot, firsts[wanted], counts[wanted])


def members(snapshot: Snapshot, id: str) -> Keys:
    """The entities that belong to a community, and that one of its visible chunks mentions."""
    links = snapshot.index.links(Field.ENTITY, visible_rows(snapshot, find(snapshot, id)))
    return np.intersect1d(links.keys, keys_of(snapshot.hierarchy.entity_ids(id)))


def find(snapshot: Snapshot, id: str) -> Community:
    node = snapshot.hierarchy.nodes.get(id)
    if not node or not len(visible_rows(snapshot, node)):
        raise NotFound(f"There is no community {id[:80]!r} in this space.")
    return node


def children(snapshot: Snapshot, id: str = TOP) -> list[Community]:
    """Those that the caller's key can see, the largest first."""
    nodes = snapshot.hierarchy.children(id)
    return [node for node in nodes if not snapshot.scope or len(visible_rows(snapshot, node))]


def visible_rows(snapshot: Snapshot, node: Community) -> Rows:
    return snapshot.visible(snapshot.index.rows_of(snapshot.hierarchy.chunk_ids(node.id)))


def drawn_rows(snapshot: Snapshot, nodes: list[Community]) -> tuple[Rows, Rows]:
    """The visible chunks that their summaries were drawn from, each with its node's place."""
    owners = np.repeat(np.arange(len(nodes)), [len(node.drawn_from) for node in nodes])
    hits = snapshot.index.lookup(Field.CHUNK, keys_of(id for n in nodes for id in n.drawn_from))
    hits = hits.take(snapshot.allowed[hits.rows])
    return owners[hits.which], hits.rows


def _intact(snapshot: Snapshot, nodes: list[Community]) -> list[bool]:
    """Whether all that each one's summary was drawn from is visible."""
    if not nodes:
        return []
    counts = np.bincount(drawn_rows(snapshot, nodes)[0], minlength=len(nodes)).tolist()
    return [0 < count == len(node.drawn_from) for node, count in zip(nodes, counts, strict=True)]


def _most_mentioned(snapshot: Snapshot, node: Community) -> list[str]:
    index, hierarchy = snapshot.index, snapshot.hierarchy
    rows = landmarks(index, visible_rows(snapshot, node))
    keys, counts = np.unique(index.links(Field.ENTITY, rows).keys, return_counts=True)
    ranked = map(as_id, keys[np.argsort(-counts, kind="stable")])
    own = (id for id in ranked if any(each.id == node.id for each in hierarchy.path(id)))
    return list(islice(own, None if node.chunk_ids else INNER_ENTITIES))
