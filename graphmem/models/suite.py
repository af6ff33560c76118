"""The models that one `Memory` uses, each loaded when it is first needed."""

import threading

from graphmem.models.chat import ChatModels
from graphmem.models.embedding import Embedder, load_embedder
from graphmem.models.usage import Meter
from graphmem.settings import Settings


class Models:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.chats = ChatModels(settings)
        self.spent = Meter()  # by this process, in all spaces
        self.cache_hits = 0  # answers given without a model
        self._embedder: Embedder | None = None
        self._loading = threading.Lock()

    @property
    def embedder(self) -> Embedder:
        with self._loading:
            self._embedder = self._embedder or load_embedder(self.settings)
            return self._embedder

    def close(self) -> None:
        self.chats.close()
        if self._embedder:
            self._embedder.close()
