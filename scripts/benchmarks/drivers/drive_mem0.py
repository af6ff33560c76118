"""mem0 on its default store, an embedded Qdrant. It keeps no graph, and has no bulk call."""

import os

from harness import Passage, measure, whole
from mem0 import Memory

OWNER = {"user_id": "reader"}


class Driver:
    def __init__(self) -> None:
        store = {"path": "store", "embedding_model_dims": int(os.environ["EMBEDDING_DIM"])}
        self.memory = Memory.from_config({"vector_store": {"provider": "qdrant", "config": store}})

    def index(self, passages: list[Passage]) -> None:
        for passage in passages:
            self.memory.add(whole(passage), **OWNER)

    def retrieve(self, question: str) -> str:
        found = self.memory.search(question, filters=OWNER)["results"]
        return "\n".join(each["memory"] for each in found)

    def stored(self) -> dict[str, int]:
        return {"facts": len(self.memory.get_all(filters=OWNER, top_k=1_000_000)["results"])}

    def close(self) -> None:
        self.memory.close()


if __name__ == "__main__":
    measure(Driver())
