"""Keys and health checks."""

from graphmem.facade.core import Core


class Operations(Core):
    pass
