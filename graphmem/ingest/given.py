"""Turn the documents that a caller gives into sources."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from graphmem.documents import Document, parse
from graphmem.errors import InvalidInput
from graphmem.rows import Source

Given = str | Document | Mapping[str, Any]


def with_fields(documents: Given | Iterable[Given], fields: Mapping[str, Any]) -> Iterator[object]:
    """Each document, with the `fields` that it does not set itself."""
    for each in [documents] if isinstance(documents, str | Document | Mapping) else documents:
        if isinstance(each, Document):
            each = each.model_dump(exclude_unset=True)
        elif isinstance(each, str):
            each = {"text": each}
        yield {**fields, **each} if isinstance(each, Mapping) else each


def as_sources(documents: Given | Iterable[Given], fields: Mapping[str, Any]) -> list[Source]:
    """All are checked before any is stored."""
    sources = []
    for number, each in enumerate(with_fields(documents, fields), 1):
        try:
            sources.append(parse(Document, each).to_source())
        except InvalidInput as error:
            raise type(error)(f"Document {number}, {error}") from None
    return sources
