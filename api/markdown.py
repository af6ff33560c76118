"""Markdown as a tree for the page, which builds its elements from that and never parses HTML."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.token import Token

from .table_rows import Cell, Grid, rows_rule

# An element is {"tag", "children"} with some attributes. A text is {"text", "at"}, where `at` is
# its place in the Markdown in UTF-16 units, by which the page highlights a span.
Node = dict[str, Any]

_LINE_END = re.compile(r"\r\n?|\n")
_WIDE = re.compile("[\U00010000-\U0010ffff]")
_WEB_ADDRESS = re.compile(r"https?://|mailto:", re.IGNORECASE)
_FIELD = re.compile(r"[^:\n]{1,40}: ")
_NESTING = 24  # the time that a run of brackets takes grows with it
_WRAPPED_WIDTHS = range(60, 125)


def tree(markdown: str) -> list[Node]:
    """HTML stays text, a picture is its description, and only web addresses become links."""
    # Indented text is seldom code, a line over "---" is more often front matter than a heading,
    # and "[1]: ..." in a reply is not there to define a link.
    parser = MarkdownIt("js-default", {"maxNesting": _NESTING})
    parser.disable(["code", "lheading", "reference", "text_join"])
    parser.block.ruler.before("paragraph", "rows", rows_rule)
    root: list[Node] = []
    open, text = [root], _Text(markdown)
    for token in _in_order(parser.parse(markdown)):
        if token.map:
            text.enter(*token.map)
        if token.hidden or token.type == "inline":
            continue
        if token.nesting > 0:
            open[-1].append(element := _element(token))
            open.append(element["children"])
        elif token.nesting < 0:
            open.pop()
        else:
            open[-1].append(_leaf(token, text))
    return root


class _Text:
    """Finds each piece in the Markdown, since the parser tells only the lines of its block."""

    def __init__(self, markdown: str) -> None:
        self._text = markdown
        self._lines = [0, *(end.end() for end in _LINE_END.finditer(markdown)), len(markdown)]
        self._wide = [wide.start() for wide in _WIDE.finditer(markdown)]
        self._at = self._end = 0

    def enter(self, first_line: int, end_line: int) -> None:
        self._at, self._end = max(self._at, self._lines[first_line]), self._lines[end_line]

    def take(self, piece: str, written: str = "") -> Node:
        written = written or piece
        if (start := self._text.find(written, self._at, self._end)) < 0:
            start, written = self._at, ""
        self._at = start + len(written)
        return self._node(piece, start)

    def cell(self, line: int, cell: Cell) -> Node:
        return self._node(cell.text, self._lines[line] + cell.start)

    def next_line(self) -> bool:
        """Goes on there. Tells whether this one ended only because prose was wrapped."""
        line = min(bisect_left(self._lines, self._at + 1), len(self._lines) - 1)
        start, self._at = self._lines[line - 1], self._lines[line]
        return self._at - start in _WRAPPED_WIDTHS and not _FIELD.match(self._text, self._at)

    def line_end(self) -> Node:
        return self._node("\n", self._at - 1)

    def _node(self, piece: str, start: int) -> Node:
        return {"text": piece, "at": start + bisect_left(self._wide, start)}


def _in_order(tokens: list[Token]) -> Iterator[Token]:
    for token in tokens:
        yield token
        if token.type == "inline":
            yield from token.children or ()


def _element(token: Token) -> Node:
    element: Node = {"tag": token.tag, "children": []}
    if token.tag == "a":
        href = str(token.attrs["href"])
        element |= {"href": href} if _WEB_ADDRESS.match(href) else {"tag": "span"}
    if "start" in token.attrs:
        element["start"] = token.attrs["start"]
    if "style" in token.attrs:
        element["align"] = str(token.attrs["style"]).removeprefix("text-align:")
    return element


def _leaf(token: Token, text: _Text) -> Node:
    match token.type:
        case "fence":
            text.take(token.markup + token.info)
            lines = (text.take(line, line.rstrip("\n")) for line in token.content.splitlines(True))
            return {"tag": "pre", "children": [{"tag": "code", "children": list(lines)}]}
        case "rows":
            return _table(token.meta["grid"], text)
        case "code_inline":
            return {"tag": "code", "children": [text.take(token.content)]}
        case "softbreak" | "hardbreak" | "hr":
            is_space = text.next_line() and token.type == "softbreak"
            return text.line_end() if is_space else {"tag": token.tag, "children": []}
        case "text_special":
            return text.take(token.content, token.markup)
    return text.take(token.content)


def _table(grid: Grid, text: _Text) -> Node:
    def tag(name: str, children: Iterable[Node]) -> Node:
        return {"tag": name, "children": list(children)}

    def row(line: int) -> Node:
        cells = map(grid.rows[line].get, grid.columns)
        return tag("tr", (tag("td", [text.cell(line, cell)] if cell else []) for cell in cells))

    # The names stand in every row, and so at no one place.
    names = (tag("th", [{"text": name, "at": -1}] if name else []) for name, _ in grid.columns)
    return tag("table", [tag("thead", [tag("tr", names)]), tag("tbody", map(row, grid.rows))])
