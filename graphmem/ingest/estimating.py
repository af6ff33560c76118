"""What the LLM's work on some chunks would cost: reading them, and all that follows from it."""

from collections.abc import Iterable, Iterator
from datetime import datetime

from graphmem.analysis.extraction import Extractor
from graphmem.analysis.terms import words
from graphmem.communities import reports
from graphmem.ingest.change_judging import usual_change_usage
from graphmem.ingest.merge_judging import usual_merge_usage
from graphmem.ingest.recipe import ontology_of
from graphmem.models.usage import Usage
from graphmem.rows import Chunk
from graphmem.spaces import Space
from graphmem.text.tokens import count_tokens


class LlmEstimate:
    """Extraction is counted. The other calls depend on its replies, so they are guessed."""

    def __init__(self, space: Space, chunks: Iterable[Chunk]) -> None:
        self.chunks, self.terms, self.usage = 0, 0, Usage()
        self._chats, self._dated_tokens = space.models.chats, 0
        self._capitalised, self._times = set[str](), set[datetime]()
        if not (chat := self._chats.get("extraction")):
            self.chunks = sum(1 for _ in chunks)
            return
        extractor = Extractor(chat, space.settings, ontology_of(space))
        for batch in extractor.batches(self._counted(chunks)):
            self.usage += Usage(1, extractor.prompt_tokens(batch), extractor.reply_tokens(batch))
        self.usage += usual_merge_usage(len(self._capitalised))
        if len(self._times) > 1:
            self.usage += usual_change_usage(self._dated_tokens)

    def add_reports(self, count: int, terms: int) -> None:
        """So many, on communities that have so many terms between them."""
        if count and (chat := self._chats.get("summary")):
            self.usage += reports.expected_usage(count, terms, chat.window)

    def _counted(self, chunks: Iterable[Chunk]) -> Iterator[Chunk]:
        for chunk in chunks:
            self.chunks += 1
            self.terms += len(words(f"{chunk.title} {chunk.title} {chunk.text}"))
            self._capitalised.update(w for w in chunk.text.split() if w.istitle() and w.isalpha())
            if chunk.timestamp:
                self._times.add(chunk.timestamp)
                self._dated_tokens += count_tokens(chunk.text)
            yield chunk
