"""Two agents with private spaces work through a shared one. It needs no LLM.

python examples/two_agents.py
"""

from tempfile import TemporaryDirectory

from graphmem import Memory
from graphmem.errors import Conflict


def scout(memory: Memory) -> None:
    """Keeps a hunch to itself, and shares what it has confirmed."""
    memory.remember("I suspect that Norrland Composites is short of cash.", "scout")
    memory.remember("Norrland Composites can deliver the blades by 14 March.", "team")
    task = memory.record("tasks", "blades", "team")
    memory.put_record(
        "tasks", "blades", task.value | {"supplier": "Norrland"}, "team", version=task.version
    )


def main(memory: Memory) -> None:
    memory.remember("My ceiling for the blades is 40,000 euros.", "buyer", importance=0.9)
    task = memory.put_record("tasks", "blades", {"state": "open"}, "team")
    feed = memory.follow("team")

    scout(memory)

    # The buyer hears of it, and reads its own space together with the shared one.
    change = next(event.data for event in feed if event.type == "change" and event.data.records)
    print(f"Changed: {change.records[0].key}")
    print(memory.recall("blades from Norrland", "buyer", also=["team"]).context)

    # Its copy of the task is stale, so the write is refused until it builds on the scout's.
    try:
        memory.put_record("tasks", "blades", {"state": "ordered"}, "team", version=task.version)
    except Conflict as stale:
        value, version = stale.current["value"] | {"state": "ordered"}, stale.current["version"]
        memory.put_record("tasks", "blades", value, "team", version=version)
    print(f"Task: {memory.record('tasks', 'blades', 'team').value}")


if __name__ == "__main__":
    with TemporaryDirectory() as folder, Memory(folder) as memory:
        main(memory)
