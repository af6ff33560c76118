"""List entities: those whose name is being typed, or else the most mentioned."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from graphmem.analysis.names.keys import bare, name_key
from graphmem.batching import batched
from graphmem.graph.entities import READ_CHUNKS, described, partly_hidden, sample
from graphmem.graph.name_directory import NameDirectory, Shelf
from graphmem.graph.name_table import Spelling, readings
from graphmem.index.features import Field
from graphmem.index.postings import Keys, Rows
from graphmem.index.snapshot import Snapshot
from graphmem.results import EntityMatch
from graphmem.rows import Name
from graphmem.spaces import Space
from graphmem.text.ids import as_id, hashed, make_id

# How much each of these counts against a name, beside the logarithm of its mentions.
UNFINISHED_WORD, UNTYPED_WORD = 0.7, 0.3


class _Found(NamedTuple):
    id: str
    mentions: int
    matched: str = ""
    is_typo: bool = False


def most_mentioned(snapshot: Snapshot, among: Keys | None, page: slice) -> list[EntityMatch]:
    if among is None:
        links = snapshot.index.links(Field.ENTITY, np.flatnonzero(snapshot.allowed))
        among, counts = np.unique(links.keys, return_counts=True)
    else:
        counts = mention_counts(snapshot, among)
    best = np.lexsort((among, -counts))[page]
    return _described(snapshot, [_Found(as_id(int(among[at])), int(counts[at])) for at in best])


def matching(
    space: Space, snapshot: Snapshot, search: str, among: Keys | None, page: slice
) -> list[EntityMatch]:
    """Whole names first, then those that it is part of, and last those that it may misspell."""
    shelves = space.cache(NameDirectory).at(snapshot)

    def distinct() -> Iterator[_Found]:
        seen = set()
        for with_typos in (False, True):
            ranked = _ranked(snapshot, shelves, search, among, with_typos)
            for batch in batched(ranked, 2 * (page.stop - page.start)):
                names = snapshot.rows.get(Name, {make_id(each.key) for each, _, _ in batch})
                for spelling, mentions, typos in batch:
                    if spelling.entity not in seen and _is_in_use(snapshot, spelling, names):
                        seen.add(spelling.entity)
                        yield _Found(spelling.entity, mentions, spelling.text, typos > 0)

    return _described(snapshot, list(islice(distinct(), page.start, page.stop)))


def mention_counts(snapshot: Snapshot, entities: Keys) -> Rows:
    """In how many visible chunks each is."""
    hits = snapshot.index.lookup(Field.ENTITY, entities)
    return np.bincount(hits.which[snapshot.allowed[hits.rows]], minlength=len(entities))


def _ranked(
    snapshot: Snapshot, shelves: list[Shelf], search: str, among: Keys | None, with_typos: bool
) -> Iterator[tuple[Spelling, int, int]]:
    """Each spelling that matches, with its entity's mentions and its typos; the best first."""
    parts, owners = [], []
    for number, (table, is_current) in enumerate(shelves):
        for typed in readings(search):
            found = table.find(typed, with_typos)
            entities, wanted = table.entities[found.spellings], is_current[found.spellings]
            if among is not None:
                wanted &= np.isin(entities, among)
            parts.append(np.array([np.full(len(wanted), number), *found])[:, wanted])
            owners.append(entities[wanted])
    if not parts:
        return
    (shelf, places, typos, partly, untyped), entities = np.hstack(parts), np.hstack(owners)
    distinct, inverse = np.unique(entities, return_inverse=True)
    mentions = mention_counts(snapshot, distinct)[inverse]
    merit = np.log(mentions + 1) - UNFINISHED_WORD * partly - UNTYPED_WORD * untyped
    order = np.lexsort((entities, -merit, untyped > 0, typos))
    for at in order[mentions[order] > 0]:
        yield shelves[shelf[at]].table.spellings[places[at]], int(mentions[at]), int(typos[at])


def _is_in_use(snapshot: Snapshot, spelling: Spelling, names: dict[str, Name]) -> bool:
    """An alias that only a deleted or a hidden text has must not lead to its entity."""
    name = names.get(make_id(spelling.key))
    if not name or spelling.text not in name.spellings:
        return False
    if (name.same_as or name.id) != spelling.entity:
        return False
    if not partly_hidden(snapshot, [spelling.entity]):
        return True
    index, written = snapshot.index, name_key(spelling.text)
    field = Field.NAME if written == bare(spelling.key) else Field.SPELLING
    holders = index.lookup(field, [hashed(written)]).rows
    rows = sample(index, np.intersect1d(holders, snapshot.mentioning(spelling.entity)), READ_CHUNKS)
    return any(
        (mention.name, mention.key) == (spelling.text, spelling.key)
        for some in (rows[:1], rows[1:])  # the first nearly always settles it
        for chunk in snapshot.chunks(some)
        for mention in chunk.mentions
    )


def _described(snapshot: Snapshot, found: list[_Found]) -> list[EntityMatch]:
    entities = described(snapshot, (each.id for each in found))
    return [
        EntityMatch(**vars(entities[id]), mentions=mentions, matched=matched, is_typo=is_typo)
        for id, mentions, matched, is_typo in found
        if id in entities
    ]
