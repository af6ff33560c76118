"""What the methods of a conversation and of a profile take. Each is also its route's request."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from graphmem import limits
from graphmem.conversations.messages import MOST_MESSAGES, NewMessage
from graphmem.conversations.profile_extraction import ENTRY_CHARACTERS
from graphmem.conversations.rewinding import SHORTEST_TTL
from graphmem.documents import Label, Request, plain_json
from graphmem.retrieval.query import Search
from graphmem.stores.protocol import EVERYTHING

STATE_BYTES = 16 * limits.MEGABYTE

Index = Annotated[int, Field(ge=0, le=EVERYTHING.last)]
Place = Annotated[int, Field(ge=-1, le=EVERYTHING.last, strict=True)] | Label
Ttl = Annotated[float, Field(ge=SHORTEST_TTL, le=100 * 365 * 86400)]


class Append(Request):
    messages: list[NewMessage] = Field(min_length=1, max_length=MOST_MESSAGES)
    ttl: Ttl | None = Field(None, description="Seconds to live after each append.")


class Lifetime(Request):
    ttl: Ttl | None


class Paging(Request):
    start: Index | None = Field(None, description="An index; by default the first or the last.")
    limit: int = Field(100, ge=1, le=MOST_MESSAGES)
    backwards: bool = Field(False, description="Page from the end; each page is still in order.")


class Extent(Request):
    last: int | None = Field(None, ge=0, le=MOST_MESSAGES, description="Besides system messages.")
    max_tokens: int | None = Field(None, ge=1, le=10 * limits.CONTEXT_TOKENS)
    summary: bool = True
    standing: bool = Field(True, description="With procedures, pins and the profile.")


class Compaction(Request):
    keep: int = Field(4, ge=0, le=MOST_MESSAGES, description="Recent messages to leave out of it.")


class Rollback(Request):
    to: Place = Field(description="The index or id of the last message to keep; -1 for none.")


class Fork(Request):
    into: Label
    at: Place | None = Field(None, description="The index or id of the last message to copy.")


class Saving(Request):
    state: Annotated[Any, AfterValidator(lambda state: plain_json(state, STATE_BYTES))] = None


class Say(Search):
    message: str
    id: Label | None = Field(None, description="Sending it again then repeats the stored reply.")
    name: Label | None = None
    tools: Literal["all", "read"] | list[Label] | None = None
    verify: bool = Field(False, description="Check the reply, and correct it once.")
    background: bool = Field(False, description="Go on if the caller leaves, who can `rejoin`.")


class ProfileText(Request):
    text: str = Field(max_length=ENTRY_CHARACTERS, pattern=r"\S")
