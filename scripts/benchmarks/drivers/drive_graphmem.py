"""graphmem on its embedded store. GRAPHMEM_LLM_MODEL decides whether it uses the LLM."""

from collections import Counter

import openai  # noqa: F401  (graphmem imports it on first use, and no system's imports are timed)
from harness import Passage, measure

from graphmem.memory import Memory


class Driver:
    def __init__(self) -> None:
        self.memory = Memory("store", embedder="openai:hashing")

    def index(self, passages: list[Passage]) -> None:
        if problems := self.memory.add(passages).problems:
            raise RuntimeError(problems)

    def retrieve(self, question: str) -> str:
        return self.memory.query(question).context

    def stored(self) -> dict[str, int]:
        kinds = Counter(line["kind"] for line in self.memory.export())
        return {"passages": kinds["source"], "entities": kinds["entity"], "facts": kinds["fact"]}

    def close(self) -> None:
        self.memory.close()


if __name__ == "__main__":
    measure(Driver())
