"""Hierarchical Leiden over chunks, tied by the entities they mention and by what they mean."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphmem.index.features import Field
from graphmem.index.index import Index
from graphmem.index.postings import Keys, Rows

LEAF_CHUNKS = 24  # a larger community is divided
LANDMARKS = 3000  # neighbours in meaning are sought among so many chunks, which keeps it linear
NEIGHBOURS = 8
LEAST_COSINE = 0.25
SOURCE_WEIGHT = 0.5  # beside at most 1 for a chunk's entities, and about 1 for its neighbours
SEED = 7

Weights = NDArray[np.float64]


@dataclass(eq=False)
class Cluster:
    rows: Rows
    children: list["Cluster"] = field(default_factory=list)
    entities: list[int] = field(default_factory=list)  # of a leaf


def cluster(index: Index, rows: Rows, entities: Keys | None) -> list[Cluster]:
    """Divide the rows, and each part again, until all are small.

    Each of `entities` (or else each one mentioned) follows most of its chunks down to one leaf.
    """
    rows = rows[np.argsort(index["id"][rows])]  # the same graph gives the same result
    links = index.links(Field.ENTITY, rows)
    owned = np.ones(len(links.keys), bool) if entities is None else np.isin(links.keys, entities)
    return _divide(index, rows, links.which, links.keys, owned)


def landmarks(index: Index, rows: Rows) -> Rows:
    """An even sample, since ids are hashes."""
    if len(rows) <= LANDMARKS:
        return rows
    return rows[np.argpartition(index["id"][rows], LANDMARKS)[:LANDMARKS]]


def neighbours(index: Index, rows: Rows, among: Rows) -> tuple[Rows, Rows, Weights]:
    """Ties from each row to its nearest: indices into `rows` and `among`, and weights."""
    count = min(NEIGHBOURS, len(among), max(2, int(len(among) ** 0.5 / 2)))
    targets = index.vectors(among).T
    nearest, cosines = [], []
    for start in range(0, len(rows), 1024):
        block = rows[start : start + 1024]
        alike = index.vectors(block) @ targets
        alike[block[:, None] == among] = -1
        nearest.append(np.argpartition(alike, -count, axis=1)[:, -count:].copy())
        cosines.append(np.take_along_axis(alike, nearest[-1], axis=1))
    weights = np.concatenate(cosines).ravel().astype(np.float64).round(3)
    near = weights >= LEAST_COSINE
    origins = np.repeat(np.arange(len(rows)), count)
    return origins[near], np.concatenate(nearest).ravel()[near], weights[near] * 2 / count


def entity_weights(chunks: Rows, frequency: NDArray[Any], total: int) -> Weights:
    """For each mention of an entity: rare ones tie harder, and a chunk's ties sum to at most 1."""
    rarity = np.log((total + 1) / frequency) / np.log(total + 1) * (frequency > 1)
    weights: Weights = rarity / np.maximum(np.bincount(chunks, rarity), 1)[chunks]
    return weights


def _divide(
    index: Index, rows: Rows, chunks: Rows, keys: Keys, owned: NDArray[np.bool_]
) -> list[Cluster]:
    """`chunks`, `keys` and `owned` have one element a link: its place in `rows`, its entity,
    and whether that entity is to be given a leaf here."""
    _, entities = np.unique(keys, return_inverse=True)
    labels = _partition(index, rows, chunks, entities)
    link_labels = labels[chunks]
    owned = owned & (link_labels == _majority(entities, link_labels)[entities])
    parts = int(labels.max()) + 1
    places = np.empty(len(rows), np.intp)
    found = []
    for members, links in zip(_grouped(labels, parts), _grouped(link_labels, parts), strict=True):
        found.append(part := Cluster(rows[members]))
        if len(members) > LEAF_CHUNKS:
            places[members] = np.arange(len(members))
            inner = places[chunks[links]]
            part.children = _divide(index, part.rows, inner, keys[links], owned[links])
        else:
            part.entities = np.unique(keys[links][owned[links]]).tolist()
    return found


def _partition(index: Index, rows: Rows, chunks: Rows, entities: Rows) -> Rows:
    """A label for each row. Entities and sources are nodes too, so hubs add no cliques."""
    import graspologic_native
    from scipy.sparse import coo_array

    count = len(rows)
    sample = np.arange(min(count, LANDMARKS))  # the rows are in order of id
    origins, nearest, closeness = neighbours(index, rows, rows[sample])
    by_entity = entity_weights(chunks, np.bincount(entities)[entities], count)
    _, threads, lengths = np.unique(index.threads(rows), return_inverse=True, return_counts=True)
    by_thread = SOURCE_WEIGHT * (lengths[threads] > 1) / np.log2(lengths[threads] + 1)

    weights = np.concatenate([closeness, by_thread, by_entity])
    starts = np.concatenate([origins, np.arange(count), chunks])[weights > 0]
    ends = np.concatenate([nearest, count + threads, 2 * count + entities])[weights > 0]
    nodes, numbers = np.unique(np.concatenate([starts, ends]), return_inverse=True)
    labels = len(nodes) + np.arange(count)  # a chunk with no ties stays alone
    if len(nodes):
        shape = (len(nodes), len(nodes))
        half = coo_array((weights[weights > 0], tuple(numbers.reshape(2, -1))), shape).tocsr()
        graph = (half + half.T).tocsr()
        _, found = graspologic_native.leiden_csr(
            graph.indptr.astype(np.int64),
            graph.indices.astype(np.int32),
            graph.data,
            len(nodes),
            iterations=2,
            seed=SEED,
        )
        tied = nodes[nodes < count]
        labels[tied] = [found[number] for number in range(len(tied))]
    distinct, labels = np.unique(labels, return_inverse=True)
    if len(distinct) == 1 and count > LEAF_CHUNKS:  # all alike, such as copies of one text
        return np.arange(count) % min(8, -(-count // LEAF_CHUNKS))
    return labels


def _majority(groups: Rows, labels: Rows) -> Rows:
    """The commonest label in each group."""
    width = int(labels.max(initial=0)) + 1
    pairs, counts = np.unique(groups * width + labels, return_counts=True)
    pairs = pairs[np.lexsort((counts, pairs // width))]
    is_last = np.diff(pairs // width, append=-1) != 0
    winners: Rows = pairs[is_last] % width
    return winners


def _grouped(labels: Rows, parts: int) -> list[Rows]:
    ends = np.cumsum(np.bincount(labels, minlength=parts))
    return np.split(np.argsort(labels, kind="stable"), ends[:-1])
