"""A name that several entities bear. A write refuses it, and a read tells of the other bearers."""

from dataclasses import asdict, replace

from graphmem.errors import Conflict
from graphmem.graph import explore
from graphmem.graph.entities import described, find_entities
from graphmem.index.snapshot import Snapshot
from graphmem.results import Entity, Path

MOST_CHOICES = 20


def only_bearer(snapshot: Snapshot, name: str) -> str:
    """The id of the one entity that has this name, alias or id."""
    return _only(snapshot, name, find_entities(snapshot, name))


def merge_pair(snapshot: Snapshot, keep: str, other: str) -> tuple[str, str]:
    """Their ids. A name does not mean the entity that the other one singles out."""
    kept, joining = find_entities(snapshot, keep), find_entities(snapshot, other)
    if len(joining) == 1:
        kept = [id for id in kept if id not in joining] or kept
    elif len(kept) == 1:
        joining = [id for id in joining if id not in kept]
    return _only(snapshot, keep, kept), _only(snapshot, other, joining)


def path(snapshot: Snapshot, start: str, end: str) -> Path:
    """Between the most mentioned bearers of the two names."""
    (first, *like_first), (last, *like_last) = (find_entities(snapshot, n) for n in (start, end))
    others = [id for id in like_first + like_last if id not in (first, last)]
    return replace(explore.path(snapshot, first, last), namesakes=_choices(snapshot, others))


def _only(snapshot: Snapshot, name: str, ids: list[str]) -> str:
    if len(ids) == 1:
        return ids[0]
    choices = _choices(snapshot, ids)
    listed = "; ".join(f"{each.id} for {each.full_name[:80]}" for each in choices)
    raise Conflict(
        f"{len(ids):,} entities are called {name[:80]!r}, so give an id: {listed}.",
        list(map(asdict, choices)),
    )


def _choices(snapshot: Snapshot, ids: list[str]) -> list[Entity]:
    ids = list(dict.fromkeys(ids))[:MOST_CHOICES]
    found = described(snapshot, ids) if ids else {}
    return [found[id] for id in ids if id in found]
