"""How much a note matters."""

from graphmem.rows import Source
from graphmem.spaces import Space


def score_notes(space: Space, sources: list[Source]) -> None:
    pass
