"""The rows beside messages: of conversations, the profile and the answer cache."""

from datetime import datetime
from typing import Any

from graphmem.state.base import ALL, Derived, StateRow


class CachedAnswer(Derived, kw_only=True):
    question: str
    vector: bytes  # of the question, as int8
    setting: str  # a digest of the options, the model and the rest of the prompt
    context: str  # a digest of all that was retrieved
    citations: dict[str, str]  # by number, a digest of each piece of evidence that was shown
    text: str
    unsupported: list[str] | None = None
    stored_ns: int

    @property
    def group(self) -> str:
        return ALL

    @property
    def order(self) -> int:
        return self.stored_ns


class ConversationHeader(StateRow, kw_only=True):
    """What a conversation's messages cannot tell. Its id is the conversation's."""

    ttl: float | None = None  # seconds after the last append
    expires_ms: int = 0  # in Unix time; 0 for never
    system: list[str] = []  # the source ids of its latest system messages
    scope: dict[str, Any] = {}  # the filter of the key that began it

    @property
    def group(self) -> str:
        return ALL

    @property
    def order(self) -> int:
        return self.expires_ms


class OfConversation(Derived, kw_only=True):
    conversation: str  # the digest of its id

    @property
    def group(self) -> str:
        return self.conversation


class StoredCheckpoint(OfConversation, kw_only=True):
    name: str
    index: int  # of the last message before it
    state: Any = None
    saved_at: datetime | None = None

    @property
    def order(self) -> int:
        return self.index


class RollingSummary(OfConversation, kw_only=True):
    """Its id is that of the source which names its evidence."""

    text: str
    through: int  # the index of the last message that it covers
    drew_on: dict[str, list[str]] = {}  # the evidence of those messages, by space

    @property
    def order(self) -> int:
        return self.through


class RunningTurn(OfConversation, kw_only=True):
    is_exported = False

    interrupted: bool = False


class ReplyDraft(OfConversation, kw_only=True):
    """A reply that is being written in the background, as far as it has come."""

    is_exported = False

    message: dict[str, Any]
    expires: float  # in Unix seconds, unless it is saved again


class PinnedSource(OfConversation, kw_only=True):
    source_id: str
    text: str
    last_use: int  # counts up within the conversation

    @property
    def order(self) -> int:
        return self.last_use


class PinBudget(StateRow, kw_only=True):
    """Its id is the conversation's."""

    tokens: int


class MessageCopy(Derived, kw_only=True):
    """The message with this id was copied into a fork from its evidence."""


class Backlink(Derived, kw_only=True):
    """A message in another space drew on its evidence."""

    is_exported = False

    other_space: str
    message: str


class Withdrawal(StateRow, kw_only=True):
    """A `Backlink` whose evidence was deleted, until the other space has heard."""

    is_exported = False

    other_space: str
    message: str

    @property
    def group(self) -> str:
        return ALL


class ProfileStatement(Derived, kw_only=True):
    entry: str  # the id of the entry that it states or restates
    text: str
    subject: str = ""
    importance: float | None = None
    said_at: datetime
    stored_at: datetime
    conversation: str | None = None  # None if it was set by hand
    message_id: str | None = None

    @property
    def group(self) -> str:
        return ALL

    @property
    def order(self) -> int:
        return round(self.stored_at.timestamp() * 1e6)


class ProfileRead(Derived, kw_only=True):
    """The message with this id was read for the profile, and is not read twice."""


class ProfileErasure(StateRow, kw_only=True):
    """Its id is the digest of words that must not be learned again, or `ALL`."""

    erased_at: datetime
