"""Passages that are rows of a table, each of which names its columns and so can stand alone."""

import re
from collections.abc import Collection

from graphmem.analysis.terms import terms
from graphmem.results import Passage

_LINE = re.compile(r"\S(?:.*\S)?")
_ONLY_ROWS = re.compile(r"(?:\| (?![ :|-]*$).*\n?)+", re.MULTILINE)
_SHEET_ROWS = re.compile(r"(.*?\brow )(\d+)(?: to .*\brow (\d+))?")


def has_table(passage: Passage) -> bool:
    return passage.text.startswith("| ") or "\n| " in passage.text


def row_spans(passage: Passage) -> list[tuple[int, int]]:
    """Empty unless it is all rows, in which case its heading has their caption and header."""
    is_rows = _SHEET_ROWS.fullmatch(passage.location) or _ONLY_ROWS.fullmatch(passage.text)
    return [line.span() for line in _LINE.finditer(passage.text)] if is_rows else []


def location_of(passage: Passage, rows: range, count: int) -> str:
    """Of some of its `count` rows: its own, unless they are numbered without a gap."""
    numbered = _SHEET_ROWS.fullmatch(passage.location)
    if not numbered or int(numbered[3] or 0) - int(numbered[2]) + 1 != count:
        return passage.location
    ends = (f"{numbered[1]}{int(numbered[2]) + row}" for row in (rows[0], rows[-1]))
    return " to ".join(dict.fromkeys(ends))


def count_rows(text: str, words: Collection[str]) -> int:
    """Those that hold all of the words."""
    wanted = set(terms(" ".join(words)))
    return sum(wanted.issubset(terms(line)) for line in text.splitlines())
