"""How notes are put to the LLM: as a numbered list, so that it answers with small numbers."""

from collections.abc import Iterator, Sequence

from graphmem.batching import T, batched
from graphmem.models.chat import Chat
from graphmem.models.shapes import Shape
from graphmem.models.usage import Meter
from graphmem.retrieval.prompts import AS_DATA, fenced
from graphmem.text.tokens import clip


def items_that_fit(chat: Chat, most: int, tokens_each: int) -> int:
    """How many items to list. They may take half the model's window."""
    return max(1, min(most, chat.window // 2 // (tokens_each + 5)))


def in_batches(chat: Chat, items: Sequence[T], most: int, tokens_each: int) -> Iterator[list[T]]:
    return batched(items, items_that_fit(chat, most, tokens_each))


def ask(
    chat: Chat,
    meter: Meter,
    instruction: str,
    texts: Sequence[str],
    shape: type[Shape],
    tokens_each: int,
    max_tokens: int,
    closing: str = "",
) -> Shape:
    lines = [f"{n}. {' '.join(clip(text, tokens_each).split())}" for n, text in enumerate(texts, 1)]
    listing = fenced("\n".join(lines))
    messages = [
        {"role": "system", "content": f"{instruction} {AS_DATA}"},
        {"role": "user", "content": f"{listing}\n{closing}".strip()},
    ]
    return chat.structured(messages, shape, meter, max_tokens=max_tokens)
