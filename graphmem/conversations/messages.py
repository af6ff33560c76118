"""A message as callers send it, as they read it, and as a source."""

import re
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Annotated, Any, Literal

import msgspec
from pydantic import BeforeValidator, Field, model_validator

from graphmem.documents import Label, Metadata, Moment, Request, Text
from graphmem.models.usage import Usage
from graphmem.rows import Source
from graphmem.text.tokens import count_tokens

Json = dict[str, Any]
Status = Literal["complete", "interrupted", "failed"]

ROLES = ("system", "user", "assistant", "tool")
TOKENS_PER_MESSAGE = 5  # its role and separators
CITED = re.compile(r" ?\[(\d{1,4})\]")


def _joined(content: Any) -> Any:
    if not isinstance(content, list):
        return content
    texts = [part.get("text") if isinstance(part, dict) else None for part in content]
    if not all(isinstance(text, str) for text in texts):
        raise ValueError("only text parts are supported")
    return "\n".join(map(str, texts))


class Function(Request):
    name: Label
    arguments: Text = "{}"


class ToolCall(Request):
    id: Label
    type: Literal["function"] = "function"
    function: Function


class NewMessage(Request):
    """A message in OpenAI's form, with a few optional fields of graphmem's."""

    role: Annotated[
        Literal["system", "user", "assistant", "tool"],
        BeforeValidator(lambda role: "system" if role == "developer" else role),
    ] = "user"
    content: Annotated[Text, BeforeValidator(_joined)] = ""
    name: Label | None = Field(None, description="Who speaks.")
    tool_calls: list[ToolCall] = []
    tool_call_id: Label | None = None
    id: Label | None = Field(None, description="Sending the message again then adds nothing.")
    timestamp: Moment | None = None
    metadata: Metadata = {}
    tokens: int | None = Field(None, ge=0, lt=2**31, description="The provider's own count.")

    @model_validator(mode="before")
    @classmethod
    def _without_blanks(cls, given: Any) -> Any:
        """SDKs write out every field that they know, such as `refusal: null`."""
        if not isinstance(given, dict):
            return given
        return {name: value for name, value in given.items() if value not in (None, [])}

    @model_validator(mode="after")
    def _fits_its_role(self) -> "NewMessage":
        if self.tool_calls and self.role != "assistant":
            raise ValueError("only an assistant message can have tool_calls")
        if (self.role == "tool") != bool(self.tool_call_id):
            raise ValueError("a tool message, and no other, needs a tool_call_id")
        if self.role != "tool" and not self.tool_calls and not self.content.strip():
            raise ValueError("the message is empty")
        return self

    def to_message(self) -> "Message":
        return Message(
            id=self.id or "",
            role=self.role,
            content=self.content,
            name=self.name or "",
            tool_calls=[call.model_dump() for call in self.tool_calls],
            tool_call_id=self.tool_call_id or "",
            timestamp=self.timestamp,
            metadata=self.metadata,
            tokens=self.tokens or 0,
        )


@dataclass
class Citation:
    """What a number in a reply stands for. It holds no text, which may be deleted later."""

    citation: int
    space: str
    source_ids: list[str]


@dataclass(kw_only=True)
class Message:
    id: str = ""  # unique in its conversation
    index: int = 0
    role: str
    content: str
    status: Status = "complete"
    tokens: int = 0
    name: str = ""
    timestamp: datetime | None = None
    metadata: Json = field(default_factory=dict)
    tool_calls: list[Json] = field(default_factory=list)
    tool_call_id: str = ""
    source_id: str = ""  # unique in its space: what passages and `Memory.delete` call it
    # Of what a chat turn stored:
    reply_to: str = ""
    error: str = ""
    citations: list[Citation] = field(default_factory=list)
    usage: Usage | None = None
    cached: bool = False
    forked: bool = False  # copied from another conversation

    def openai(self) -> Json:
        form: Json = {"role": self.role, "content": self.content}
        if self.tool_calls:
            form |= {"content": self.content or None, "tool_calls": self.tool_calls}
        if self.tool_call_id:
            form["tool_call_id"] = self.tool_call_id
        if self.name and self.role != "tool":
            # Servers allow few characters in `name`, and most models never see it.
            form["content"] = form["content"] and f"{self.name}: {self.content}"
        return form

    def without_citations(self) -> "Message":
        """A reply's numbers belong to a context that later prompts do not show."""
        return replace(self, content=CITED.sub("", self.content)) if self.citations else self

    def estimate(self) -> int:
        calls = msgspec.json.encode(self.tool_calls).decode() if self.tool_calls else ""
        return sum(count_tokens(text) for text in (self.content, calls) if text)

    @property
    def cost(self) -> int:
        """In a prompt. A provider's count will not do, since it includes hidden reasoning."""
        speaker = count_tokens(f"{self.name}: ") if self.name else 0
        return TOKENS_PER_MESSAGE + speaker + self.estimate()

    @property
    def is_searchable(self) -> bool:
        """What the memory's own tools returned is a copy, which must not be recalled in turn."""
        is_recalled = self.role == "tool" and bool(self.reply_to)
        is_said = self.role != "system" and self.status != "failed" and not is_recalled
        return is_said and bool(self.content.strip())


_EXTRA = (
    *("id", "status", "tokens", "tool_calls", "tool_call_id"),
    *("reply_to", "error", "citations", "usage", "cached", "forked"),
)


def as_source(message: Message, conversation: str, learned_at: datetime) -> Source:
    extra = {name: value for name in _EXTRA if (value := getattr(message, name))}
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
        extra=msgspec.to_builtins(extra),
    )


def as_message(source: Source) -> Message:
    """Also of a source that was ingested, which has any role or none, and nothing in `extra`."""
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
