"""Every setting, read once from arguments and the environment."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ImportString, SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict

from graphmem.rows import ENTITY_TYPES


class Endpoint(BaseModel):
    """A chat model on an OpenAI-compatible server."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    model: str
    base_url: str | None = None
    api_key: SecretStr | None = None
    window: int | None = Field(None, ge=1024)


def _unprefixed(name: str, default: Any = None) -> Any:
    """A setting that keeps the variable name its own maker's tools read."""
    return Field(default, validation_alias=name)


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="GRAPHMEM_",
        env_nested_delimiter="__",
        env_ignore_empty=True,
        validate_by_name=True,
        frozen=True,
    )

    store: str = ".graphmem"
    neo4j_username: str = _unprefixed("NEO4J_USERNAME", "neo4j")
    neo4j_password: SecretStr | None = _unprefixed("NEO4J_PASSWORD")
    neo4j_database: str | None = _unprefixed("NEO4J_DATABASE")  # or else the user's home database
    neo4j_realm: str = ""  # keeps installations apart that share one database

    llm_model: str | None = None
    openai_base_url: str | None = _unprefixed("OPENAI_BASE_URL")
    openai_api_key: SecretStr | None = _unprefixed("OPENAI_API_KEY")
    # "extraction", "summary" and "answer" take over those jobs; a request can pick any by name.
    models: dict[str, Endpoint] = {}
    llm_window: int = Field(4096, ge=1024)
    llm_batch: int = Field(24, ge=1)  # the most chunks in one extraction call
    llm_concurrency: int = Field(8, ge=1)
    llm_timeout: float = Field(300, gt=0)
    llm_retries: int = Field(2, ge=0)
    rate_limit_wait: float = Field(300, gt=0)  # seconds that one request of a job may back off
    price_input: float | None = Field(None, ge=0)  # per million tokens
    price_output: float | None = Field(None, ge=0)

    entity_types: list[str] = list(ENTITY_TYPES[:-1])
    instructions: str = ""

    embedder: str = "onnx:Xenova/all-MiniLM-L6-v2"
    embedder_base_url: str | None = None
    embedder_api_key: SecretStr | None = None
    # Prefixes for each kind of text, in place of those that the model's repository states.
    embedder_prompts: dict[Literal["query", "document"], str] | None = None
    embedder_timeout: float = Field(60, gt=0)
    embedder_retries: int = Field(2, ge=0)
    reranker: str = "cross-encoder/ms-marco-MiniLM-L6-v2"

    answer_cache: bool = True
    guard_characters: int = Field(32_000, ge=1)  # the longest chat message
    guard_deny: list[str] = []  # regular expressions
    guard: ImportString[Callable[[str], str | None]] | None = None  # returns why it refuses

    maintain_minutes: float | None = Field(None, gt=0)  # between the service's rounds of upkeep
    workers: int = Field(1, ge=1, le=256)  # the service's processes, which act as one
    allowed_hosts: list[str] = []  # besides loopback
    body_megabytes: int = Field(100, ge=1)
    requests_per_second: int = Field(2000, ge=1)  # for each key, or each client without one
    index_megabytes: int = Field(2048, ge=1)  # idle spaces are evicted past this
    snapshots: Path | None = None  # by default in the embedded store, or else in the user's cache
    snapshot_chunks: int = Field(1000, ge=1)  # a smaller space is loaded from the store

    @property
    def embeds_remotely(self) -> bool:
        return self.embedder.startswith("openai:")

    @property
    def prices(self) -> tuple[float, float] | None:
        if self.price_input is None or self.price_output is None:
            return None
        return self.price_input, self.price_output
