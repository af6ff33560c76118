"""What a key with a filter may write: only what it could read again."""

import re
from typing import Any

from msgspec import structs

from graphmem.errors import Forbidden
from graphmem.filters import Where, matches
from graphmem.ingest.ledger import holders, scope_key
from graphmem.rows import Source
from graphmem.spaces import Space

# A source that is given no id gets one that ends in a hash of what it says, and a filter's mark.
_MADE_ID = re.compile(r"(?:^|#)(?!\d{16})[0-9a-f]{16}(?:-\d+)?(?:#[0-9a-f]{8})*$")


def within_scope(space: Space, source: Source) -> Source:
    """With the labels that the scope asks for. It may not take the place of a hidden source."""
    if not space.scope:
        return source
    if source.conversation:
        raise Forbidden("A key with a filter adds messages only by appending to a conversation.")
    id, metadata = _marked(source.id, space.scope), labelled(source.metadata, space.scope)
    if not source.origin:  # a file's source gets another id instead
        held = holders(space.rows, {source.id, id})
        if held[source.id].source and held[source.id].is_visible(space.scope):
            id = source.id
        elif held[id].source and not held[id].is_visible(space.scope):
            raise Forbidden(f"This key may not write to the id {id[:200]!r}.")
    elif isinstance(email := metadata.get("attached_to"), str):
        metadata["attached_to"] = _marked(email, space.scope)
    return structs.replace(source, id=id, metadata=metadata)


def _marked(id: str, scope: Where) -> str:
    """Whether or not it is taken: a clash would tell that a hidden source has the same text."""
    mark = f"#{scope_key(scope)[:8]}"
    return id + mark if _MADE_ID.search(id) and not id.endswith(mark) else id


def labelled(metadata: dict[str, Any], scope: Where) -> dict[str, Any]:
    """A field that is missing gets the scope's value, or all of its values."""
    missing = {
        field: value[0] if isinstance(value, list) and len(value) == 1 else value
        for field, value in scope.items()
    }
    if not matches(metadata := missing | metadata, scope):
        raise Forbidden(f"This key may write only what has the metadata {dict(scope)}.")
    return metadata
