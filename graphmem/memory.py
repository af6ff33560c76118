"""The one facade. The command line, REST and MCP only translate to it."""

from graphmem.facade.conversations import Conversations
from graphmem.facade.operations import Operations


class Memory(Conversations, Operations):
    """A store and its models. Any number of threads can share one.

    Keyword arguments are `Settings`; those not given are read from the environment.
    """
