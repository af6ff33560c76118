"""Graphiti on its embedded store, FalkorDB Lite, loaded through its bulk call."""

import asyncio
from datetime import UTC, datetime
from pathlib import Path

from graphiti_core import Graphiti
from graphiti_core.driver.falkordb_driver import FalkorDriver
from graphiti_core.llm_client.openai_generic_client import OpenAIGenericClient
from graphiti_core.nodes import EpisodeType
from graphiti_core.utils.bulk_utils import CHUNK_SIZE, RawEpisode
from harness import Passage, measure, whole
from redislite.async_falkordb_client import AsyncFalkorDB

GROUP = "passages"
COUNTED = {"passages": "(x:Episodic)", "entities": "(x:Entity)", "facts": "()-[x:RELATES_TO]->()"}


class Driver:
    def __init__(self) -> None:
        self.run = asyncio.Runner().run
        self.database = AsyncFalkorDB(dbfilename=str(Path("store.db").resolve()))
        self.database.client.connection_pool.max_connections = 10_000  # it needs more than 100
        driver = FalkorDriver(falkor_db=self.database, database=GROUP)
        self.graphiti = Graphiti(graph_driver=driver, llm_client=OpenAIGenericClient())
        self.run(self.graphiti.build_indices_and_constraints())

    def index(self, passages: list[Passage]) -> None:
        episodes = [
            RawEpisode(
                name=passage["title"],
                content=whole(passage),
                source=EpisodeType.text,
                source_description="Wikipedia",
                reference_time=datetime.now(UTC),
            )
            for passage in passages
        ]
        # It compares every two entities of one call, so it gets batches of its own usual size.
        for at in range(0, len(episodes), CHUNK_SIZE):
            self.run(self.graphiti.add_episode_bulk(episodes[at : at + CHUNK_SIZE], GROUP))

    def retrieve(self, question: str) -> str:
        edges = self.run(self.graphiti.search(question, group_ids=[GROUP]))
        return "\n".join(edge.fact for edge in edges)

    def stored(self) -> dict[str, int]:
        return {name: self._count(pattern) for name, pattern in COUNTED.items()}

    def close(self) -> None:
        self.run(self.database.client.shutdown(nosave=True))  # closing would leave it running

    def _count(self, pattern: str) -> int:
        query = f"MATCH {pattern} RETURN count(x) AS total"
        return int(self.run(self.graphiti.driver.execute_query(query))[0][0]["total"])


if __name__ == "__main__":
    measure(Driver())
