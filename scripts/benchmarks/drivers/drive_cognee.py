"""Cognee on its default stores, given all passages in one `remember`, and asked in hybrid mode."""

import asyncio
import os
from pathlib import Path
from typing import Any
from uuid import NAMESPACE_OID, uuid5

from harness import Passage, Question, Rankings, measure, whole

# It reads these at import, and would keep its stores inside its own package.
os.environ |= {
    "DATA_ROOT_DIRECTORY": str(Path("data").resolve()),
    "SYSTEM_ROOT_DIRECTORY": str(Path("system").resolve()),
    "CACHE_ROOT_DIRECTORY": str(Path("cache").resolve()),
    "LLM_ENDPOINT": os.environ["OPENAI_BASE_URL"],
    "LLM_API_KEY": os.environ["OPENAI_API_KEY"],
    "EMBEDDING_ENDPOINT": os.environ["OPENAI_BASE_URL"],
    "EMBEDDING_DIMENSIONS": os.environ["EMBEDDING_DIM"],
    "EMBEDDING_ENCODING_FORMAT": "base64",  # as it asks of OpenAI's own server
    "COGNEE_SKIP_CONNECTION_TEST": "true",
}

import cognee
import litellm  # noqa: F401  (Cognee imports it on first use, and no system's imports are timed)
from cognee import SearchType
from cognee.context_global_variables import set_database_global_context_variables
from cognee.infrastructure.databases.graph import get_graph_engine
from cognee.modules.engine.operations.setup import setup
from cognee.tasks.ingestion.data_item import DataItem

DATASET = "passages"


class Driver:
    def __init__(self) -> None:
        self.run = asyncio.Runner().run
        self.ids: dict[str, str] = {}  # of passages, by Cognee's own
        self.run(cognee.run_migrations())
        self.run(setup())

    def index(self, passages: list[Passage]) -> None:
        items = []
        for passage in passages:
            data_id = uuid5(NAMESPACE_OID, passage["id"])
            self.ids[str(data_id)] = passage["id"]
            items.append(DataItem(whole(passage), data_id=data_id, literal_text=True))
        self.run(cognee.remember(items, DATASET))

    def retrieve(self, question: str) -> str:
        return str(self._search(question, SearchType.HYBRID_COMPLETION)["context_result"] or "")

    def rank(self, question: Question, most: int) -> Rankings:
        text, lanes = question["question"], {"chunks_top_k": most}
        hybrid = self._search(text, SearchType.HYBRID_COMPLETION, retriever_specific_config=lanes)
        found = {
            "hybrid": hybrid["objects_result"]["chunks"],
            "chunks": self._search(text, SearchType.CHUNKS, top_k=most)["objects_result"],
        }
        return {
            name: [(self.ids[hit.payload["document_id"]], hit.payload["text"]) for hit in hits]
            for name, hits in found.items()
        }

    def stored(self) -> dict[str, int]:
        nodes, edges = self.run(self._graph())
        kinds = {id: node["type"] for id, node in nodes}
        return {
            "passages": list(kinds.values()).count("TextDocument"),
            "entities": list(kinds.values()).count("Entity"),
            "facts": sum(kinds[edge[0]] == kinds[edge[1]] == "Entity" for edge in edges),
        }

    def close(self) -> None:
        """Its workers end with this process."""

    def _search(self, question: str, kind: SearchType, **options: Any) -> dict[str, Any]:
        options |= {"datasets": [DATASET], "only_context": True, "verbose": True}
        [result] = self.run(cognee.search(question, kind, **options))
        return dict(result)

    async def _graph(self) -> Any:
        [dataset] = await cognee.datasets.list_datasets()
        async with set_database_global_context_variables(dataset.id, dataset.owner_id):
            return await (await get_graph_engine()).get_graph_data()


if __name__ == "__main__":
    measure(Driver())
