"""LightRAG on its default stores, given all passages in one insert, and asked in mode "mix"."""

import asyncio
import os

from harness import Passage, measure, whole
from lightrag import LightRAG, QueryParam
from lightrag.llm.openai import gpt_4o_mini_complete, openai_embed
from lightrag.utils import EmbeddingFunc


class Driver:
    def __init__(self) -> None:
        self.run = asyncio.Runner().run
        embedder = EmbeddingFunc(int(os.environ["EMBEDDING_DIM"]), openai_embed.func)
        self.rag = LightRAG("store", embedding_func=embedder, llm_model_func=gpt_4o_mini_complete)
        self.run(self.rag.initialize_storages())

    def index(self, passages: list[Passage]) -> None:
        ids = [passage["id"] for passage in passages]
        self.run(self.rag.ainsert(list(map(whole, passages)), ids=ids))

    def retrieve(self, question: str) -> str:
        context = self.run(self.rag.aquery(question, QueryParam(only_need_context=True)))
        return "" if "[no-context]" in context else str(context)

    def stored(self) -> dict[str, int]:
        graph = self.rag.chunk_entity_relation_graph
        return {
            "passages": self.run(self.rag.get_processing_status())["processed"],
            "entities": len(self.run(graph.get_all_nodes())),
            "facts": len(self.run(graph.get_all_edges())),
        }

    def close(self) -> None:
        self.run(self.rag.finalize_storages())


if __name__ == "__main__":
    measure(Driver())
