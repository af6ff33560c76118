"""Plain text and Markdown, which are kept as they are."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, BinaryIO

from graphmem import limits
from graphmem.readers.decoding import decode
from graphmem.readers.items import Content, Layout

_FRONT_MATTER = re.compile(r"---[ \t]*\n(.*?)\n(?:---|\.\.\.)[ \t]*(?:\n|\Z)", re.DOTALL)
_TITLE_WINDOW = 20_000  # characters; a heading further down does not name the document


def read_text(stream: BinaryIO, layout: Layout) -> Iterator[Content]:
    yield Content(decode(stream))


def read_markdown(stream: BinaryIO, layout: Layout) -> Iterator[Content]:
    text = decode(stream)
    front = _FRONT_MATTER.match(text, endpos=limits.METADATA_BYTES // 4)
    fields = _front_matter(front[1]) if front else {}
    yield Content(text, first_heading(text[front.end() :] if front else text), fields=fields)


def first_heading(markdown: str) -> str:
    """The words of the first top-level heading, or ""."""
    from markdown_it import MarkdownIt

    parser = MarkdownIt()
    blocks = MarkdownIt().disable("inline").parse(markdown[:_TITLE_WINDOW])
    for opening, heading in pairwise(blocks):
        if opening.type == "heading_open" and opening.tag == "h1":
            pieces = parser.parseInline(heading.content)[0].children or []
            return "".join(p.content for p in pieces if p.type in ("text", "code_inline")).strip()
    return ""


def _front_matter(block: str) -> dict[str, Any]:
    """Its fields as written. A block that is not YAML is only text, and stays in the text."""
    import yaml

    try:
        # Aliases are left alone because a few lines of them can unfold to gigabytes.
        if any(isinstance(event, yaml.AliasEvent) for event in yaml.parse(block)):
            return {}
        fields = yaml.load(block, yaml.BaseLoader)  # all strings: the title "No" is not False
    except (yaml.YAMLError, RecursionError):
        return {}
    return fields if isinstance(fields, dict) else {}
