"""The keywords that `Memory`'s methods take, so that a type checker can vouch for a call.

Each mirrors the model that checks the values at run time, and that describes them.
"""

from collections.abc import Callable, Mapping, Sequence
from datetime import date, datetime
from pathlib import Path
from typing import Any, Literal, TypedDict

from graphmem.rows import Chunking, Kind

When = datetime | date | str  # text in ISO form
Approve = Callable[[str, dict[str, Any]], bool]  # given a tool's name and arguments


class SettingOptions(TypedDict, total=False):
    """See `Settings`."""

    neo4j_username: str
    neo4j_password: str | None
    neo4j_database: str | None
    neo4j_realm: str
    llm_model: str | None
    openai_base_url: str | None
    openai_api_key: str | None
    models: Mapping[str, Mapping[str, Any]]
    llm_window: int
    llm_batch: int
    llm_concurrency: int
    llm_timeout: float
    llm_retries: int
    price_input: float | None
    price_output: float | None
    entity_types: Sequence[str]
    instructions: str
    embedder: str
    embedder_base_url: str | None
    embedder_api_key: str | None
    embedder_prompts: Mapping[Literal["query", "document"], str] | None
    embedder_timeout: float
    embedder_retries: int
    rate_limit_wait: float
    reranker: str
    answer_cache: bool
    guard_characters: int
    guard_deny: Sequence[str]
    guard: str | Callable[[str], str | None] | None
    maintain_minutes: float | None
    allowed_hosts: Sequence[str]
    body_megabytes: int
    requests_per_second: int
    index_megabytes: int
    snapshots: str | Path | None
    snapshot_chunks: int
    workers: int


class DocumentFields(TypedDict, total=False):
    """See `Document`."""

    id: str | None
    title: str | None
    timestamp: When | None
    metadata: Mapping[str, Any] | None
    conversation: str | None
    speaker: str | None
    role: str | None
    chunking: Chunking


class FilterOptions(TypedDict, total=False):
    """See `Filter`."""

    metadata: Mapping[str, Any]
    sources: Sequence[str] | None
    exclude_sources: Sequence[str]
    kinds: Sequence[Kind] | None
    conversation: str | None
    since: When | None
    until: When | None
    as_of: When | None


class SearchOptions(FilterOptions, total=False):
    """See `Search`."""

    mode: Literal["auto", "local", "global", "vector", "deep"]
    top_k: int | None
    max_tokens: int
    also: Sequence[str]
    widen: Literal["section", "document"] | None
    rerank: Literal["cross-encoder", "llm"] | None
    recency: float
    importance: float
    half_life_days: float
    model: str | None


class QueryOptions(SearchOptions, total=False):
    """See `Query`."""

    answer: bool
    verify: bool


class ChatOptions(SearchOptions, total=False):
    """See `Say`."""

    id: str | None
    name: str | None
    tools: Literal["all", "read"] | Sequence[str | Callable[..., Any]] | None
    verify: bool
    background: bool


class ReplyKeywords(SearchOptions, total=False):
    """See `ReplyRequest`."""

    tools: Sequence[Mapping[str, Any]]
    parameters: Mapping[str, Any]
    verify: bool


class MessageFields(TypedDict, total=False):
    """See `NewMessage`."""

    role: Literal["system", "developer", "user", "assistant", "tool"]
    name: str | None
    tool_calls: Sequence[Mapping[str, Any]]
    tool_call_id: str | None
    id: str | None
    timestamp: When | None
    metadata: Mapping[str, Any]
    tokens: int | None
    shown: Mapping[str, Sequence[str]] | None


class NoteFields(TypedDict, total=False):
    """See `NewNote`."""

    id: str | None
    importance: float | None
    timestamp: When | None
    metadata: Mapping[str, Any]
    conversation: str | None


class NoteOptions(TypedDict, total=False):
    """See `Listing`."""

    since: When | None
    until: When | None
    kinds: Sequence[Literal["note", "insight", "digest", "document"]]
    archived: bool
    offset: int
    limit: int


class RecordOptions(TypedDict, total=False):
    """See `Selection`."""

    query: str | None
    where: Mapping[str, Any]
    prefix: str
    nested: bool
    offset: int
    limit: int
