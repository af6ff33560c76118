"""The rows that the readers write, as the grid that they came from.

| Iceland; 2023: 12; 2024: 15      a row of a table inside a document
Name: Ada; City: Oslo              a row of a sheet, with a blank line after it
"""

import re
from collections import Counter
from typing import NamedTuple

from markdown_it.rules_block import StateBlock

MOST_COLUMNS = 60

_BAR = "| "
_NAME = re.compile(r"(?:^|; )([^:;|]{1,150}): ")
_PLAIN_CELL = re.compile(r"(?:^|(?<= \| )).+?(?= \| |$)")


class Cell(NamedTuple):
    start: int  # in its line
    text: str


Column = tuple[str, int]  # a name, which may be empty, and which of that name it is


class Grid(NamedTuple):
    columns: list[Column]
    rows: dict[int, dict[Column, Cell]]  # by the number of their line


def rows_rule(state: StateBlock, first: int, end: int, silent: bool) -> bool:
    """For markdown-it. It gives a token "rows", with the `Grid` in its `meta`."""

    def line(number: int) -> str:
        return state.src[state.bMarks[number] : state.eMarks[number]] if number < end else ""

    if state.level:
        return False
    lines, step = {}, 1 if line(first).startswith(_BAR) else 2
    for number in range(first, end, step):
        text = line(number)
        is_alike = len(_names(text) & _names(line(first))) > 1 and not line(number + 1).strip()
        if not (text.startswith(_BAR) if step == 1 else is_alike):
            break
        lines[number] = text
    if len(lines) < step:
        return False
    if not silent:
        state.line = max(lines) + 1
        token = state.push("rows", "table", 0)
        token.map, token.meta = [first, state.line], {"grid": _grid(lines)}
    return True


def _names(line: str) -> set[str]:
    return set(_NAME.findall(line))


def _grid(lines: dict[int, str]) -> Grid:
    """What looks like a name in just one of several rows is taken to be part of a value."""
    uses = Counter(name for line in lines.values() for name in _names(line.removeprefix(_BAR)))
    names = {name for name, count in uses.items() if count >= min(2, len(lines))}
    rows = {number: _cells(line, names) for number, line in lines.items()}
    if len({column for row in rows.values() for column in row}) > MOST_COLUMNS:
        rows = {number: {("", 0): Cell(0, line)} for number, line in lines.items()}
    columns: list[Column] = []
    for row in sorted(rows.values(), key=len, reverse=True):
        place = 0
        for column in row:
            if column not in columns:
                columns.insert(place, column)
            place = columns.index(column) + 1
    return Grid(columns, rows)


def _cells(line: str, names: set[str]) -> dict[Column, Cell]:
    body = line.removeprefix(_BAR)
    offset, seen = len(line) - len(body), Counter[str]()
    body = body.removesuffix(" |")  # of a row from the middle of a Markdown table
    named = [found for found in _NAME.finditer(body) if found[1] in names]
    edges = [*(found.start() for found in named), len(body)]
    cells = {
        ("", number): Cell(offset + found.start(), found[0])
        for number, found in enumerate(_PLAIN_CELL.finditer(body[: edges[0]]))
    }
    for found, end in zip(named, edges[1:], strict=True):
        cells[found[1], seen[found[1]]] = Cell(offset + found.end(), body[found.end() : end])
        seen[found[1]] += 1
    return cells
