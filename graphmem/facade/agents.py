"""Notes, records, upkeep and tools."""

from graphmem.facade.questions import Questions
from graphmem.facade.sources import Sources


class Agents(Sources, Questions):
    pass
