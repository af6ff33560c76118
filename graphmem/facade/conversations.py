"""Conversations and profiles."""

from graphmem.facade.agents import Agents


class Conversations(Agents):
    pass
