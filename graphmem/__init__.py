"""graphmem: documents and conversations in, small cited contexts out."""

from typing import TYPE_CHECKING, Any

from graphmem.errors import GraphmemError

if TYPE_CHECKING:
    from graphmem.memory import Memory

__all__ = ["GraphmemError", "Memory"]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `graphmem --help` does not wait for numpy.
    if name == "Memory":
        from graphmem.memory import Memory

        return Memory
    raise AttributeError(f"module 'graphmem' has no attribute {name!r}")
