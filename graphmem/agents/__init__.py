"""Memory for agents: notes, records, upkeep and tools."""
