"""Asks the LLM for the typed entities and facts of several chunks at a time."""

from collections.abc import Iterable, Iterator

from graphmem.analysis.dates import resolve
from graphmem.analysis.extraction_prompt import day_of, opening_messages, passage, passages
from graphmem.analysis.extraction_reply import (
    GraphReply,
    PassageReply,
    add_reply,
    counted_shape,
    guided_passage,
    is_garbled,
)
from graphmem.analysis.ontology import in_force
from graphmem.batching import packed
from graphmem.errors import BadReply, InvalidInput, Truncated
from graphmem.models.chat import Chat, Messages
from graphmem.models.usage import Meter
from graphmem.rows import Chunk, Extraction, Ontology
from graphmem.settings import Settings
from graphmem.text.tokens import count_tokens

# However wide the window, models skip more of what they read as a batch grows past this.
_BATCH_TOKENS = 2000
_USUAL_REPLY = 1.8  # reply tokens for each token of the passages
_ROOM_FOR_REPLY = 2.0
_LONGEST_REPLY = 5.0
_REPLY_TOKENS = 4096  # the most that some hosted models accept as a limit
_SPARE_TOKENS = 200
_SHRINKAGE, _REGROWTH = 0.7, 1.01


class Extractor:
    """Any number of threads can share one."""

    def __init__(self, chat: Chat, settings: Settings, ontology: Ontology | None = None) -> None:
        self._chat, self._most_chunks = chat, settings.llm_batch
        ontology = in_force(ontology or Ontology(), settings)
        self._types = {name.casefold(): name for name in ontology.entity_types}
        self._fixed = opening_messages(ontology, settings.instructions)
        self._passage_shape, self._type_names = PassageReply, tuple(ontology.entity_types)
        free = chat.window - self.prompt_tokens([])
        if free < _SPARE_TOKENS:
            raise InvalidInput(
                "The ontology and instructions leave no room for text in the model's window; "
                "shorten them or raise GRAPHMEM_LLM_WINDOW."
            )
        self._full_capacity = min(_BATCH_TOKENS, free / (1 + _ROOM_FOR_REPLY))
        self._capacity = self._full_capacity

    def batches(self, chunks: Iterable[Chunk]) -> Iterator[list[Chunk]]:
        def share(chunk: Chunk) -> float:
            return (count_tokens(passage(1, chunk)) + 1) / self._capacity  # which may shrink

        return packed(chunks, share, 1, self._most_chunks)

    def prompt_tokens(self, batch: list[Chunk]) -> int:
        return self._chat.prompt_tokens(self._messages(batch), self._shape(len(batch)))

    def reply_tokens(self, batch: list[Chunk]) -> int:
        """What a reply is likely to take; the limit that is sent is higher."""
        return round(_USUAL_REPLY * count_tokens(passages(batch)))

    def extract(self, batch: list[Chunk], meter: Meter) -> Iterator[tuple[str, Extraction | str]]:
        """Yields each chunk's id once, with its extraction or the reason that it has none.

        Results come as soon as they are paid for, so none is lost when a later call raises.
        """
        reason = "The model left this text out of its reply."
        try:
            found = self._ask(batch, meter)
            self._capacity = min(self._capacity * _REGROWTH, self._full_capacity)
        except BadReply as error:
            found, reason = {}, str(error)
            if isinstance(error, Truncated):  # or a wordy model would waste every first call
                self._capacity = max(self._capacity * _SHRINKAGE, self._full_capacity / 4)
        yield from found.items()
        missing = [chunk for chunk in batch if chunk.id not in found]
        if missing and len(batch) == 1:
            yield missing[0].id, reason
            return
        middle = (len(missing) + 1) // 2
        for half in filter(None, (missing[:middle], missing[middle:])):
            yield from self.extract(half, meter)

    def _ask(self, batch: list[Chunk], meter: Meter) -> dict[str, Extraction]:
        longest = round(_LONGEST_REPLY * count_tokens(passages(batch))) + _SPARE_TOKENS
        room = min(longest, _REPLY_TOKENS, max(self._chat.window - self.prompt_tokens(batch), 1))
        found: dict[str, Extraction] = {}
        for reply in self._reply(batch, meter, room).passages:
            # Small models number a lone passage's sentences, or count on from the example.
            number = 1 if len(batch) == 1 else reply.id
            if 1 <= number <= len(batch):
                chunk = batch[number - 1]
                add_reply(
                    reply, extraction := found.setdefault(chunk.id, Extraction()), self._types
                )
                extraction.is_guided = isinstance(reply, guided_passage(self._type_names))
                if _has_worked_out_dates(extraction, chunk):
                    extraction.day = day_of(chunk)
        return found

    def _reply(self, batch: list[Chunk], meter: Meter, room: int) -> GraphReply:
        shape = self._shape(len(batch))
        reply = self._chat.structured(self._messages(batch), shape, meter, max_tokens=room)
        if is_garbled(reply.passages):
            self._passage_shape = guided_passage(self._type_names)
            if self._shape(len(batch)) is not shape:
                return self._reply(batch, meter, room)
        return reply

    def _shape(self, count: int) -> type[GraphReply]:
        return counted_shape(self._passage_shape, count)

    def _messages(self, batch: list[Chunk]) -> Messages:
        return [*self._fixed, {"role": "user", "content": passages(batch)}]


def _has_worked_out_dates(extraction: Extraction, chunk: Chunk) -> bool:
    dates = (date for fact in extraction.facts for date in (fact.since, fact.until, fact.object))
    return any(date not in chunk.text and resolve(date, None) for date in dates)
