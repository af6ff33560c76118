"""A message as callers send it, as they read it, and as a source."""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Annotated, Any, Literal

import msgspec
from pydantic import BaseModel, ConfigDict, Field, model_validator

from graphmem import limits
from graphmem.agents.archive import is_only_merged
from graphmem.conversations import providers
from graphmem.documents import Label, Metadata, Moment, Request, Text, plain_json
from graphmem.ingest import withdrawal
from graphmem.models.dialect import without_signatures
from graphmem.models.usage import Usage
from graphmem.results import Quote
from graphmem.retrieval.citations import renumber
from graphmem.rows import Source
from graphmem.spaces import now
from graphmem.text.tokens import count_tokens

Json = dict[str, Any]
Status = Literal["complete", "truncated", "interrupted", "failed", "withdrawn", "forgotten"]

ROLES = ("system", "user", "assistant", "tool")
TOKENS_PER_MESSAGE = 5  # its role and separators
HERE = ""  # stands for a message's own space in its `evidence`
WITHDRAWN_RESULT = "This result was withdrawn, since its source was deleted."
MOST_MESSAGES = 10_000  # in one append, page or window
RAW_BYTES = 64 * limits.MEGABYTE  # of one message, with its pictures

_OPTIONAL = {"cache_control", "extra_content", "status"}


class NewMessage(Request):
    """A message or an item as OpenAI Chat, OpenAI Responses or Anthropic write it.

    It may have a few fields of graphmem's: `id`, `timestamp`, `metadata`, `tokens` and `shown`.
    """

    model_config = ConfigDict(extra="allow")

    role: Literal["system", "developer", "user", "assistant", "tool"] | None = None
    content: Text | list[Json] | None = None
    name: Annotated[str, Field(max_length=limits.NAME_CHARACTERS)] | None = Field(
        None, description="Who speaks."
    )
    tool_calls: list[Json] | None = None
    tool_call_id: Label | None = None
    id: Label | None = Field(None, description="Sending the message again then adds nothing.")
    timestamp: Moment | None = None
    metadata: Metadata | None = None
    tokens: int | None = Field(None, ge=0, lt=2**31, description="The provider's own count.")
    shown: dict[Label, list[Label]] | None = Field(
        None, description="Of a reply: the `shown` of the context that it was written from."
    )

    @model_validator(mode="after")
    def _fits_its_role(self) -> "NewMessage":
        message, extra = self.to_message(), self.model_extra or {}
        if message.tool_calls and message.role != "assistant":
            raise ValueError("only an assistant message can have tool_calls")
        is_result = bool(message.tool_call_id)
        if (self.role == "tool" and not is_result) or (self.tool_call_id and self.role != "tool"):
            raise ValueError("a tool message, and no other, needs a tool_call_id")
        # Providers keep adding fields to what they write. In a caller's own, one is a typo.
        unknown = {name for name, value in extra.items() if value not in (None, [])} - _OPTIONAL
        if unknown and message.role != "assistant" and "type" not in extra:
            raise ValueError(f"there is no field {min(unknown)[:80]!r}")
        has_parts = isinstance(self.content, list) and self.content
        if message.role in ("user", "system") and not (message.content.strip() or has_parts):
            raise ValueError("the message is empty")
        if len(message.content) > limits.SOURCE_CHARACTERS:
            raise ValueError(f"its text may have {limits.SOURCE_CHARACTERS:,} characters")
        return self

    def to_message(self) -> "Message":
        # Then the `id` is the provider's, and some adapters give every item the same one.
        is_typed = "type" in (self.model_extra or {})
        own = {"timestamp", "metadata", "tokens", "shown", *(() if is_typed else ["id"])}
        raw = plain_json(self.model_dump(exclude_unset=True, exclude=own), RAW_BYTES)
        if not is_typed and not self.role:
            raw["role"] = "user"
        answered = providers.answered_calls(raw)
        message = Message(
            id="" if is_typed else self.id or "",
            role=providers.role_of(raw),
            content=providers.text_of(raw),
            name="" if providers.is_item(raw) else self.name or "",
            tool_calls=providers.tool_calls_of(raw),
            tool_call_id=next(iter(answered), ""),
            other_call_ids=answered[1:],
            result_type=providers.result_type(raw),
            timestamp=self.timestamp,
            metadata=self.metadata or {},
            tokens=self.tokens or 0,
        )
        is_plain = raw == message.openai() and (message.content or answered)
        return message if is_plain else replace(message, raw=raw)


def as_json(value: Any) -> Any:
    """SDKs hand out their messages, and the parts of those, as pydantic models."""
    if isinstance(value, BaseModel):
        return value.model_dump(mode="json", exclude_unset=True)
    if isinstance(value, Mapping):
        content = value.get("content")
        parts = {"content": list(map(as_json, content))} if isinstance(content, list) else {}
        return {**value, **parts}
    return value


@dataclass
class Span:
    """Where a quote stood in its source. The checksum tells whether it still does."""

    start: int
    end: int
    checksum: int

    @classmethod
    def of(cls, quote: Quote) -> "Span":
        return cls(quote.start, quote.end, zlib.adler32(quote.text.encode()))


@dataclass
class Citation:
    """What a number in a reply stands for. It holds no text, which may be deleted later."""

    citation: int
    space: str
    source_ids: list[str]
    span: Span | None = None  # in the first of those
    community: str = ""  # if it is one


@dataclass(kw_only=True)
class Message:
    id: str = ""  # unique in its conversation
    index: int = 0
    role: str
    content: str  # its text, which is all that is indexed
    status: Status = "complete"
    tokens: int = 0
    name: str = ""
    timestamp: datetime | None = None
    metadata: Json = field(default_factory=dict)
    tool_calls: list[Json] = field(default_factory=list)
    tool_call_id: str = ""
    other_call_ids: list[str] = field(default_factory=list)  # Anthropic has results share a message
    result_type: str = ""  # of a result that is not in the form of OpenAI Chat
    raw: Json | None = None  # as it was given, where the fields above do not tell
    source_id: str = ""  # unique in its space: what passages and `Memory.delete` call it
    # Of what a chat turn stored:
    reply_to: str = ""
    error: str = ""
    finish_reason: str = ""  # the model's own
    unsupported: list[str] | None = None  # with `verify`: claims that the evidence lacks
    citations: list[Citation] = field(default_factory=list)
    usage: Usage | None = None
    cached: bool = False
    # What a reply or a tool's result drew on. It is withdrawn when any of these is deleted.
    evidence: dict[str, list[str]] = field(default_factory=dict)  # source ids, by space
    follows: list[str] = field(default_factory=list)  # those of messages in its own conversation
    forked: bool = False  # copied from another conversation

    def as_given(self) -> Json:
        """In the form of the provider that it came from."""
        if self.raw:
            return self.raw
        if self.result_type:
            return providers.blank_result(self.result_type, self.call_ids, WITHDRAWN_RESULT)
        return self.openai()

    def openai(self) -> Json:
        """Its text and tool calls, in the form of OpenAI Chat."""
        form: Json = {"role": self.role, "content": self.content}
        if self.tool_calls:
            form |= {"content": self.content or None, "tool_calls": self.tool_calls}
        if self.tool_call_id:
            form["tool_call_id"] = self.tool_call_id
            if self.is_blank:
                form["content"] = WITHDRAWN_RESULT
        if self.name and self.role != "tool":
            # Servers allow few characters in `name`, and most models never see it.
            form["content"] = form["content"] and f"{self.name}: {self.content}"
        return form

    def without_citations(self) -> "Message":
        """A reply's numbers belong to a context that later prompts do not show."""
        if not (own := {each.citation for each in self.citations}):
            return self
        content = renumber(self.content, lambda n: None if n in own else n, own)
        return replace(self, content=content)

    def withdrawn(self) -> "Message":
        blank = as_message(withdrawal.withdrawn(as_source(self, "", now())))
        return replace(blank, id=self.id)

    def estimate(self) -> int:
        calls = without_signatures({"tool_calls": self.tool_calls})["tool_calls"]
        texts = (self.content, msgspec.json.encode(calls).decode() if calls else "")
        return sum(count_tokens(text) for text in texts if text)

    @property
    def cost(self) -> int:
        """In a prompt. A provider's count will not do, since it includes hidden reasoning."""
        speaker = count_tokens(f"{self.name}: ") if self.name else 0
        unspoken = providers.unspoken_tokens(self.raw) if self.raw else 0
        return TOKENS_PER_MESSAGE + speaker + self.estimate() + unspoken

    @property
    def call_ids(self) -> list[str]:
        """Of the calls whose results it holds."""
        return [self.tool_call_id, *self.other_call_ids] if self.tool_call_id else []

    @property
    def has_media(self) -> bool:
        return bool(self.raw and providers.has_media(self.raw))

    @property
    def is_blank(self) -> bool:
        """Whether only its place is left."""
        return self.status in ("withdrawn", "forgotten")

    @property
    def was_said(self) -> bool:
        """By the user or the assistant."""
        is_spoken = self.role not in ("system", "tool") and self.status != "failed"
        return is_spoken and bool(self.content.strip())

    @property
    def is_searchable(self) -> bool:
        """Text that a tool recalled is a copy, and must not become a memory of its own. Nor must
        another space's, which those who search this one may not be allowed to read."""
        if self.role == "tool":
            is_recalled = self.reply_to or self.evidence or "<context>" in self.content
            return not is_recalled and bool(self.content.strip())
        return self.was_said and self.evidence.keys() <= {HERE}


_EXTRA = (
    *("id", "status", "tokens", "tool_calls", "tool_call_id", "other_call_ids", "result_type"),
    *("raw", "finish_reason"),
    *("reply_to", "error", "citations", "usage", "cached", "evidence", "follows", "forked"),
)


def as_source(message: Message, conversation: str, learned_at: datetime) -> Source:
    extra = {name: value for name in _EXTRA if (value := getattr(message, name))}
    if message.unsupported is not None:
        extra["unsupported"] = message.unsupported
    return Source(
        id=message.source_id,
        kind="message",
        conversation=conversation,
        position=message.index,
        role=message.role,
        speaker=message.name,
        text=message.content,
        timestamp=message.timestamp,
        learned_at=learned_at,
        metadata=message.metadata,
        evidence=[*message.evidence.get(HERE, ()), *message.follows],
        extra=msgspec.to_builtins(extra),
    )


def as_message(source: Source) -> Message:
    """Also of a source that was ingested, which has any role or none, and nothing in `extra`."""
    if source.archived and not is_only_merged(source):
        return replace(as_message(withdrawal.withdrawn(source)), status="forgotten")
    fields = {
        "id": source.id,
        "source_id": source.id,
        "index": source.position,
        "role": source.role if source.role in ROLES else "user",
        "name": source.speaker or ("" if source.role in ROLES else source.role),
        "content": source.text,
        "timestamp": source.timestamp or source.learned_at,
        "metadata": source.metadata,
    }
    message = msgspec.convert(fields | source.extra, Message)
    return replace(message, tokens=message.tokens or message.estimate())
