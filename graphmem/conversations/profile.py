"""What is known about the user of a space."""

from graphmem.rows import Source
from graphmem.spaces import Space


def learn_profile(space: Space, sources: list[Source]) -> None:
    pass
