"""What is always in a conversation's prompt: the space's procedures, and pinned memories.

A pin rests on its source, so it goes when that is deleted or rewritten.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from msgspec import structs
from pydantic import Field

from graphmem import limits
from graphmem.agents.notes import require
from graphmem.agents.records import as_text
from graphmem.documents import Label, Request
from graphmem.errors import InvalidInput, TooLarge
from graphmem.retrieval.prompts import AS_DATA, fenced
from graphmem.rows import Record
from graphmem.spaces import Edit, Space
from graphmem.state.conversations import PinBudget, PinnedSource
from graphmem.stores.protocol import Reader
from graphmem.text.ids import digest, make_id
from graphmem.text.tokens import count_tokens

DEFAULT_BUDGET = 800


class PinRequest(Request):
    ids: list[Label] = []
    budget: int | None = Field(None, ge=1, le=limits.CONTEXT_TOKENS, description="In tokens.")


@dataclass
class Pin:
    id: str
    text: str
    tokens: int

    def __str__(self) -> str:
        return _line(self.id, self.text)


@dataclass
class WorkingMemory:
    budget: int
    tokens: int
    pins: list[Pin]  # the least recently used first
    paged_out: list[str] = field(default_factory=list)  # by the call that returned this


def standing_prompt(procedures: list[Record], pins: list[PinnedSource]) -> str:
    """Text for the system message. Its order is steady, which suits providers' prompt caches."""
    parts = []
    if procedures:
        lines = [f"- {as_text(each)}" for each in sorted(procedures, key=lambda each: each.key)]
        parts.append("\n".join(["Follow these procedures:", *lines]))
    if pins:
        lines = sorted(_line(pin.source_id, pin.text) for pin in pins)
        parts.append(f"Pinned memories. {AS_DATA}\n" + fenced("\n".join(lines)))
    return "\n\n".join(parts)


def pinned(rows: Reader, conversation: str) -> list[PinnedSource]:
    """The least recently used first."""
    return rows.members(PinnedSource, [digest(conversation)])


def forget_conversation(edit: Edit, conversation: str) -> None:
    edit.delete(PinnedSource, [pin.id for pin in pinned(edit.rows, conversation)])
    edit.delete(PinBudget, [conversation])


def read(rows: Reader, conversation: str) -> WorkingMemory:
    budget = rows.one(PinBudget, conversation)
    pins = [
        Pin(each.source_id, each.text, count_tokens(_line(each.source_id, each.text)))
        for each in pinned(rows, conversation)
    ]
    tokens = sum(pin.tokens for pin in pins)
    return WorkingMemory(budget.tokens if budget else DEFAULT_BUDGET, tokens, pins)


def page_in(space: Space, conversation: str, paging: PinRequest) -> WorkingMemory:
    """Pin sources, or use them again, and page out the least recently used until all fit."""
    with space.writing() as edit:
        _pin(space, edit, conversation, paging)
        working, evicted = read(edit.rows, conversation), []
        for pin in working.pins:
            if working.tokens > working.budget:
                working.tokens -= pin.tokens
                evicted.append(pin.id)
        return _unpin(edit, conversation, evicted)


def page_out(space: Space, conversation: str, ids: Iterable[str]) -> WorkingMemory:
    with space.writing() as edit:
        return _unpin(edit, conversation, ids)


def _pin(space: Space, edit: Edit, conversation: str, paging: PinRequest) -> None:
    if paging.budget:
        edit.set(PinBudget(id=conversation, tokens=paging.budget))
    budget = read(edit.rows, conversation).budget
    sources = require(space, paging.ids)
    if any(source.archived or source.kind == "record" for source in sources):
        raise InvalidInput("A forgotten memory or a record cannot be paged in.")
    if (needed := sum(count_tokens(_line(s.id, s.text)) for s in sources)) > budget:
        raise TooLarge(f"That takes {needed:,} tokens, and working memory holds {budget:,}.")
    for use, source in enumerate(sources, _next_use(pinned(edit.rows, conversation))):
        row = PinnedSource(
            id=_pin_id(conversation, source.id),
            conversation=digest(conversation),
            source_id=source.id,
            text=source.text,
            last_use=use,
            evidence=[source.id],
        )
        edit.set(row)


def _unpin(edit: Edit, conversation: str, ids: Iterable[str]) -> WorkingMemory:
    pins = edit.rows.get(PinnedSource, [_pin_id(conversation, id) for id in ids])
    edit.delete(PinnedSource, pins)
    working = read(edit.rows, conversation)
    working.paged_out = [pin.source_id for pin in sorted(pins.values(), key=lambda p: p.last_use)]
    return working


def touch(space: Space, conversation: str, ids: Collection[str]) -> None:
    """Count it as a use of each of these sources that is pinned."""
    if space.scope:  # pins know nothing of filters
        return
    if any(pin.source_id in ids for pin in pinned(space.rows, conversation)):
        with space.writing() as edit:
            pins = pinned(edit.rows, conversation)
            used = enumerate((pin for pin in pins if pin.source_id in ids), _next_use(pins))
            edit.put(PinnedSource, [structs.replace(pin, last_use=use) for use, pin in used])


def pins_of(rows: Reader, source_ids: Iterable[str]) -> list[PinnedSource]:
    """In any conversation."""
    return [row for row in rows.dependents(source_ids) if isinstance(row, PinnedSource)]


def _line(id: str, text: str) -> str:
    return f"- (id {id}) {text}"


def _pin_id(conversation: str, source_id: str) -> str:
    return make_id(digest(conversation), source_id)


def _next_use(pins: list[PinnedSource]) -> int:
    return pins[-1].last_use + 1 if pins else 0
