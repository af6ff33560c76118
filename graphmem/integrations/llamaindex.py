"""A memory, local or remote, as a LlamaIndex retriever."""

from typing import Unpack

from graphmem.client.awaiting import in_thread
from graphmem.documents import DEFAULT_SPACE
from graphmem.integrations.extras import needing
from graphmem.integrations.retrieving import Retrieved, retrieve
from graphmem.memory import Memory
from graphmem.options import SearchOptions

with needing("llamaindex"):
    from llama_index.core.retrievers import BaseRetriever
    from llama_index.core.schema import NodeWithScore, QueryBundle, TextNode

SHOWN_TO_THE_LLM = {"title", "section", "location", "speaker", "timestamp"}


class GraphmemNodeRetriever(BaseRetriever):
    """`options` are those of a query, such as `top_k`, `metadata` and `also`."""

    def __init__(
        self, memory: Memory, space: str = DEFAULT_SPACE, **options: Unpack[SearchOptions]
    ) -> None:
        super().__init__()
        self._memory, self._space, self._options = memory, space, options

    def _retrieve(self, query_bundle: QueryBundle) -> list[NodeWithScore]:
        found = retrieve(self._memory, query_bundle.query_str, self._space, self._options)
        return list(map(_as_node, found))

    async def _aretrieve(self, query_bundle: QueryBundle) -> list[NodeWithScore]:
        return await in_thread(lambda: self._retrieve(query_bundle))


def _as_node(found: Retrieved) -> NodeWithScore:
    hidden = sorted(found.metadata.keys() - SHOWN_TO_THE_LLM)
    node = TextNode(
        id_=found.id,
        text=found.text,
        metadata=found.metadata,
        excluded_llm_metadata_keys=hidden,
        excluded_embed_metadata_keys=hidden,
    )
    return NodeWithScore(node=node, score=found.score)
