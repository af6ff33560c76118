"""The command line. Commands import what they need as they run, so that `--help` is instant."""

from graphmem.cli import agents, asking, browsing, chatting, exploring, loading, serving
from graphmem.cli.base import main

__all__ = ["agents", "asking", "browsing", "chatting", "exploring", "loading", "main", "serving"]
