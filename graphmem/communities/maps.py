"""The hierarchy as a map: each community is a circle in its parent's, and each entity a point.

A community's inside is laid out from that community alone. So a map can be fetched piece by piece
as its reader zooms in, and no request grows with the space.
"""

import numpy as np

from graphmem.communities import browse
from graphmem.communities.packing import pack, sunflower
from graphmem.graph.entities import entities_by_id
from graphmem.graph.name_search import mention_counts
from graphmem.index.hierarchy import TOP
from graphmem.index.snapshot import Snapshot
from graphmem.results import MapPoint, MapRegion
from graphmem.rows import Community
from graphmem.text.ids import as_id

FILL = 0.94  # of a circle's radius, that its contents reach
GAP = 0.04  # of a circle's radius, that is kept clear around it
LARGEST_POINT = 12  # in area, against that of an entity with one mention
COMPARED = 200  # the largest siblings, beside one of which a community is put


def draw(snapshot: Snapshot, root: str | None, limit: int) -> MapRegion:
    """The root is always opened, and then level after level for as long as all of one fits."""
    if root:
        [info] = browse.visible(snapshot, [browse.find(snapshot, root)])
        whole = MapRegion(info.id, info.title, info.size)
    else:
        whole = MapRegion(None, snapshot.space, 0)
    level = [whole]
    while level and (level == [whole] or sum(_contents(snapshot, r) for r in level) <= limit):
        for region in level:
            _open(snapshot, region)
            limit -= len(region.regions) + len(region.points)
        level = [inner for region in level for inner in region.regions]
    whole.size = whole.size or sum(region.size for region in whole.regions)
    return whole


def _contents(snapshot: Snapshot, region: MapRegion) -> int:
    id, hierarchy = region.id or TOP, snapshot.hierarchy
    if snapshot.scope:  # a key must not learn from the depth how much it cannot see
        return len(browse.children(snapshot, id)) or len(browse.members(snapshot, id))
    return len(list(hierarchy.child_ids(id))) or len(hierarchy[id].entity_ids)


def _open(snapshot: Snapshot, region: MapRegion) -> None:
    if nodes := snapshot.hierarchy.children(region.id or TOP):
        region.regions = _regions(snapshot, region, nodes)
    elif region.id:
        region.points = _points(snapshot, region, region.id)


def _regions(snapshot: Snapshot, parent: MapRegion, nodes: list[Community]) -> list[MapRegion]:
    infos = sorted(browse.visible(snapshot, nodes), key=lambda info: (-info.size, info.id))
    if not infos:
        return []
    likest = _likest(snapshot, [snapshot.hierarchy[info.id] for info in infos])
    centres, radii = pack(np.sqrt([info.size for info in infos]), likest)
    return [
        MapRegion(info.id, info.title, info.size, *_within(parent, centre, radius * (1 - GAP)))
        for info, centre, radius in zip(infos, centres.tolist(), radii.tolist(), strict=True)
    ]


def _likest(snapshot: Snapshot, nodes: list[Community]) -> list[int]:
    """For each, the earlier one that is nearest in meaning, going by their central chunks."""
    owners, rows = browse.drawn_rows(snapshot, nodes)
    vectors = snapshot.index.vectors(rows)
    middles = np.zeros((len(nodes), *vectors.shape[1:]), np.float32)
    for owner, vector in zip(owners.tolist(), vectors, strict=True):
        middles[owner] += vector
    middles /= np.maximum(np.linalg.norm(middles, axis=1, keepdims=True), 1e-9)
    likest: list[int] = np.tril(2 + middles @ middles[:COMPARED].T, -1).argmax(axis=1).tolist()
    return likest


def _points(snapshot: Snapshot, leaf: MapRegion, id: str) -> list[MapPoint]:
    if not len(keys := browse.members(snapshot, id)):
        return []
    counts = mention_counts(snapshot, keys)
    order = np.argsort(-counts, kind="stable")
    ids, counts = list(map(as_id, keys[order].tolist())), counts[order]
    centres, radii = sunflower(np.minimum(np.sqrt(counts), LARGEST_POINT))
    entities = entities_by_id(snapshot, ids)
    return [
        MapPoint(id, entity.name, entity.type, count, *_within(leaf, centre, radius))
        for id, count, centre, radius in zip(
            ids, counts.tolist(), centres.tolist(), radii.tolist(), strict=True
        )
        if (entity := entities.get(id))
    ]


def _within(outer: MapRegion, centre: complex, radius: float) -> tuple[float, float, float]:
    scale = FILL * outer.radius
    x, y = outer.x + scale * centre.real, outer.y + scale * centre.imag
    return round(x, 7), round(y, 7), round(scale * radius, 7)
