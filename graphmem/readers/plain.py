"""Plain text and light markup. It is kept as it is, but that all headings take the form `# A`."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, BinaryIO

from graphmem import limits
from graphmem.readers.decoding import decode
from graphmem.readers.items import Content, Layout
from graphmem.readers.markup import heading, one_line

_FRONT_MATTER = re.compile(r"---[ \t]*\n(.*?)\n(?:---|\.\.\.)[ \t]*(?:\n|\Z)", re.DOTALL)
_BLOCK_START = r"(?:\A|(?<=\n\n)|(?<=\A\n))"
_CODE_OR_UNDERLINED = re.compile(
    r"^ {0,3}(```|~~~)(?s:.*?)(?:^ {0,3}\1|\Z)"
    rf"|{_BLOCK_START}(?:={{2,}}+ *\n)?(?![-*+] |\d+[.)] )"
    r"(?P<title>[^\s#>|<].*+)\n(?P<line>={2,}|-{2,}) *$",
    re.MULTILINE,
)
_RST_HEADING = re.compile(
    rf"{_BLOCK_START}(?:(?P<above>[!-/:-@[-`{{-~]{{2,}}+) *\n *)?(?P<title>(?=.*\w)\S.*+)\n"
    r"(?P<line>(?P<mark>[!-/:-@[-`{-~])(?P=mark)++) *$",
    re.MULTILINE,
)
_ASCIIDOC_HEADING = re.compile(r"^(={1,6}) +(\S.*)", re.MULTILINE)
_PROSE = re.compile(r"[*_]*\w\S*(?:\s+\S+){7}")
_TITLE_WINDOW = 20_000  # characters; a heading further down does not name the document


def read_text(stream: BinaryIO, layout: Layout) -> Iterator[Content]:
    yield Content(decode(stream))


def read_markdown(stream: BinaryIO, layout: Layout) -> Iterator[Content]:
    text = decode(stream)
    front = _FRONT_MATTER.match(text, endpos=limits.METADATA_BYTES // 4)
    fields = _front_matter(front[1]) if front else {}
    matter = front[0] if front else ""
    body = _with_hashes(text[len(matter) :])
    yield Content(matter + body, first_heading(body), fields=fields)


def read_rst(stream: BinaryIO, layout: Layout) -> Iterator[Content]:
    """A heading's level is the order in which its kind of underline first appears."""
    kinds: dict[tuple[str, bool], int] = {}

    def rewrite(found: re.Match[str]) -> str:
        title, line = found["title"].strip(), found["line"]
        if len(line) < min(len(title), 4):
            return found[0]
        kind = line[0], found["above"] is not None
        return heading(kinds.setdefault(kind, len(kinds) + 1), title)

    text = _RST_HEADING.sub(rewrite, decode(stream))
    yield Content(text, first_heading(text, has_html=False))


def read_asciidoc(stream: BinaryIO, layout: Layout) -> Iterator[Content]:
    text = _ASCIIDOC_HEADING.sub(lambda found: heading(len(found[1]), found[2]), decode(stream))
    yield Content(text, first_heading(text, has_html=False))


def _with_hashes(markdown: str) -> str:
    """Underlined headings, outside blocks of code, in the form that chunking knows."""

    def rewrite(found: re.Match[str]) -> str:
        return (
            heading(1 if found["line"][0] == "=" else 2, found["title"])
            if found["title"]
            else found[0]
        )

    return _CODE_OR_UNDERLINED.sub(rewrite, markdown)


def first_heading(markdown: str, has_html: bool = True) -> str:
    """The words of the first top-level heading, or "".

    One of several that stands below prose names only its section. Badges are no prose.
    """
    from markdown_it import MarkdownIt

    parser = MarkdownIt(options_update={"html": has_html})
    blocks = list(pairwise(MarkdownIt().disable("inline").parse(markdown[:_TITLE_WINDOW])))
    tops = [n for n, (tag, _) in enumerate(blocks) if (tag.type, tag.tag) == ("heading_open", "h1")]
    if not tops:
        return ""
    above = (words.content for tag, words in blocks[: tops[0]] if tag.type == "paragraph_open")
    if len(tops) > 1 and any(map(_PROSE.match, above)):
        return ""
    pieces = parser.parseInline(one_line(blocks[tops[0]][1].content))[0].children or []
    return "".join(p.content for p in pieces if p.type in ("text", "code_inline")).strip()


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
