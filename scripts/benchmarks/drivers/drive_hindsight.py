"""Hindsight's engine, in this process, on a PostgreSQL of its own, given all passages in one batch.

`initdb` and `pg_ctl` on the PATH must be of a PostgreSQL with pgvector. Unless a reranking model
is set, it ranks by fusion alone: the other systems pay for no real model at the mock either.
"""

# ruff: noqa: E402

import asyncio
import os
import shutil
import socket
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import partial
from tempfile import TemporaryDirectory
from typing import Any

from harness import Passage, Question, Rankings, measure, whole

with socket.create_server(("127.0.0.1", 0)) as probe:
    PORT = probe.getsockname()[1]
SETTINGS = {
    "DATABASE_URL": f"postgresql://postgres@127.0.0.1:{PORT}/postgres",
    "LLM_BASE_URL": os.environ["OPENAI_BASE_URL"],
    "LLM_API_KEY": os.environ["OPENAI_API_KEY"],
    "EMBEDDINGS_PROVIDER": "openai",
    "EMBEDDINGS_OPENAI_BASE_URL": os.environ["OPENAI_BASE_URL"],
    "EMBEDDINGS_OPENAI_API_KEY": os.environ["OPENAI_API_KEY"],
    "EMBEDDINGS_OPENAI_DIMENSIONS": os.environ["EMBEDDING_DIM"],
    "RERANKER_PROVIDER": "rrf",
    "ENABLE_AUTO_CONSOLIDATION": "false",  # `index` runs it, so that none is left for later
    # On a busy machine it should wait, and neither fail nor skip a step.
    **dict.fromkeys(["DB_COMMAND_TIMEOUT", "DB_ACQUIRE_TIMEOUT", "MODEL_INIT_TIMEOUT"], "3600"),
    **dict.fromkeys(["LLM_TIMEOUT", "RERANKER_LOCAL_TIMEOUT", "LINK_EXPANSION_TIMEOUT"], "3600"),
}
for name, value in SETTINGS.items():  # it reads them at import
    os.environ.setdefault(f"HINDSIGHT_API_{name}", value)

from hindsight_api import MemoryEngine, RequestContext
from hindsight_api.engine.memory_engine import Budget
from hindsight_api.engine.task_backend import SyncTaskBackend

BANK = {"bank_id": "passages", "request_context": RequestContext()}


@contextmanager
def postgres() -> Iterator[None]:
    user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
    with TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)
        run = partial(subprocess.run, cwd=folder, user=user, check=True)
        run(["initdb", "-D", "data", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-sync"])
        options = f"-h 127.0.0.1 -p {PORT} -k {folder}"
        run(["pg_ctl", "-D", "data", "-l", "log", "-o", options, "start"])
        try:
            yield
        finally:
            run(["pg_ctl", "-D", "data", "-m", "immediate", "stop"])


class Driver:
    def __init__(self) -> None:
        self.run = asyncio.Runner().run
        self.engine = MemoryEngine(task_backend=SyncTaskBackend(), skip_llm_verification=True)
        self.run(self.engine.initialize())

    def index(self, passages: list[Passage]) -> None:
        self.run(self.engine.retain_batch_async(contents=list(map(_item, passages)), **BANK))
        if os.environ.get("HINDSIGHT_API_LLM_PROVIDER") != "none":
            while self._stats()["pending_consolidation"]:  # a round takes only so many facts
                self.run(self.engine.run_consolidation(**BANK))

    def retrieve(self, question: str) -> str:
        return "\n".join(fact.text for fact in self._recall(question))

    def rank(self, question: Question, most: int) -> Rankings:
        asked_at = question.get("asked_at")
        date = datetime.fromisoformat(asked_at) if asked_at else None
        facts = self._recall(question["question"], question_date=date)  # 4,096 tokens of them
        return {"recall": [(fact.document_id, fact.text) for fact in facts]}

    def stored(self) -> dict[str, int]:
        stats = self._stats()
        return {
            "passages": stats["total_documents"],
            "entities": self.run(self.engine.list_entities(**BANK))["total"],
            "facts": sum(stats["node_counts"].values()) - stats["total_observations"],
            "observations": stats["total_observations"],
            "unconsolidated": stats["pending_consolidation"] + stats["failed_consolidation"],
        }

    def close(self) -> None:
        self.run(self.engine.close())

    def _stats(self) -> dict[str, Any]:
        return dict(self.run(self.engine.get_bank_stats(force_refresh=True, **BANK)))

    def _recall(self, question: str, **options: Any) -> list[Any]:
        """With the budget that its API has by default."""
        recall = self.engine.recall_async(query=question, budget=Budget.MID, **options, **BANK)
        return list(self.run(recall).results)


def _item(passage: Passage) -> dict[str, Any]:
    item: dict[str, Any] = {"document_id": passage["id"], "content": whole(passage)}
    if "title" in passage:
        item["context"] = passage["title"]  # which each of its chunks then carries
    if "timestamp" in passage:
        item["event_date"] = datetime.fromisoformat(passage["timestamp"])
    return item


if __name__ == "__main__":
    with postgres():
        measure(Driver())
