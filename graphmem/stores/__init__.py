"""Stores persist rows and look them up. All other logic is written once, above them."""

from pathlib import Path

from graphmem.errors import InvalidInput
from graphmem.settings import Settings
from graphmem.stores.protocol import Store


def is_url(store: str) -> bool:
    return "://" in store


def open_store(settings: Settings) -> Store:
    if not is_url(settings.store):
        from graphmem.stores.sqlite import SqliteStore

        return SqliteStore(Path(settings.store).expanduser())
    if settings.store.partition("://")[0].partition("+")[0] in ("neo4j", "bolt"):
        from graphmem.stores.neo4j import Neo4jStore

        return Neo4jStore(settings)
    raise InvalidInput(
        "The store must be a folder, or a neo4j://, neo4j+s:// or bolt:// URL. "
        "For a service, use `graphmem.connect`."
    )
