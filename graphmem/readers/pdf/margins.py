"""Drop running headers, footers and page numbers."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

from graphmem.readers.pdf.lines import TextLine

_DEPTH = 3  # lines from the top and from the foot of a page
_APART = 1.7  # font sizes from one baseline to the next; lines of the body are closer
_FRONT_PAGES = 40  # the most by which a printed page number differs from the page's position
_NUMBER = re.compile(r"(?<![\d.,])\d{1,4}(?![\d.,]\d)")

_Key = tuple[str, str, int]


def without_running_lines(pages: list[list[TextLine]], body_size: float) -> list[list[TextLine]]:
    counts = Counter[_Key]()
    for number, lines in enumerate(pages):
        edges = [*lines[:_DEPTH], *lines[-_DEPTH:]]
        counts.update({key for line in edges for key in _keys(line, number)})
    least = 2 if len(pages) <= 3 else 3
    # A header that names its chapter repeats too seldom in a short one, but is numbered alike.
    numberings = {
        _numbering(line, number)
        for number, lines in enumerate(pages)
        for line in (*lines[:_DEPTH], *lines[-_DEPTH:])
        if any(counts[key] >= least for key in _keys(line, number))
    } - {None}

    def running(lines: list[TextLine], number: int) -> int:
        """How many of these lines, which begin at an edge of the page, are no part of its body."""
        found = 0
        for n, (line, inner) in enumerate(pairwise(lines[: _DEPTH + 1]), 1):
            repeats = any(counts[key] >= least for key in _keys(line, number))
            repeats = repeats or _numbering(line, number) in numberings
            if not repeats or line.whole.size > 1.15 * body_size or _heads_columns(line, inner):
                break
            if abs(line.whole.baseline - inner.whole.baseline) > _APART * line.whole.size:
                found = n
        return found

    bodies = [lines[running(lines, number) :] for number, lines in enumerate(pages)]
    return [body[: len(body) - running(body[::-1], n)] for n, body in enumerate(bodies)]


def _keys(line: TextLine, page: int) -> Iterator[_Key]:
    """What the line has in common with its like on other pages.

    That is its text and its height, or its text around a number that rises with the pages:
    "Report | 7" on page 9 gives ("Report | ", "", -2). Totals that differ thus never match.
    """
    text = line.whole.text
    yield text, "at", round(line.whole.baseline / 4)
    for number in _NUMBER.finditer(text):
        offset = int(number[0]) - page
        if abs(offset) <= _FRONT_PAGES or number[0] == text:
            yield text[: number.start()], text[number.end() :], offset


def _numbering(line: TextLine, page: int) -> tuple[int, int] | None:
    """For a number that stands apart from the line's words: its height and its lead on the page."""
    if len(line.cells) == 2:
        for cell in line.cells:
            if _NUMBER.fullmatch(cell.text):
                return round(cell.baseline / 4), int(cell.text) - page
    return None


def _heads_columns(line: TextLine, inner: TextLine) -> bool:
    """A long table repeats its header on every page too."""
    is_near = abs(line.whole.baseline - inner.whole.baseline) < 3 * line.whole.size
    return line.is_row and inner.is_row and is_near
