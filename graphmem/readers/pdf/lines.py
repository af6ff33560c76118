"""Join the words of a page into cells and lines."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import regex

from graphmem.readers.markup import superscript

# Distances are in font sizes.
_CELL_GAP = 1.0  # the spaces of justified text stay below it
_FIGURE_GAP = 0.45  # two figures further apart than a space are in two columns
_SPACE = 0.12
_LEVEL = 0.55  # baselines this close are one line

_CURRENCY = regex.compile(r"\p{Sc}")
_FIGURE = regex.compile(
    r"[-−–+(\p{Sc} ]*(?:\d(?:[\d,.'’ ]*\d)?|\.\d+|[—–-])(?:[ %)\p{Sc}]|bps|pts|[kKMBx])*(?:\^\S+)?"
)
_YEAR = regex.compile(r"(?:19|20)\d\d(?:\^\S+)?")
_FIGURE_END = regex.compile(r"\)?%\)?|\)")
_LEADER = regex.compile(r"[.·…_]{4,}")
_SPACED_LEADER = regex.compile(r" ?(?:\. ?){5,}")
_SECTION_NUMBER = regex.compile(r"\d\d?|(?:\p{L}+|§) (?:\d\d?[A-Z]?|[IVX]+)[.:]?")
_MARKER = regex.compile(
    r"[•◦▪●■○·–*\uf0a7\uf0b7-]|\^\S+|\(?(?:\d{1,2}|\p{L}|[ivx]{2,4})[.)]|\d\d?(?:\.\d\d?)+\.?"
)


@dataclass(frozen=True, slots=True)
class Cell:
    """A word, or words that stand together on a line. Units are points."""

    text: str
    left: float
    right: float
    baseline: float  # counted down from the top of the page
    size: float  # of its font
    is_bold: bool = False
    is_italic: bool = False
    order: int = 0  # in which it was drawn

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def centre(self) -> float:
        return (self.left + self.right) / 2

    @property
    def is_figure(self) -> bool:
        """A year is none, since years head columns."""
        return bool(_FIGURE.fullmatch(self.text)) and not _YEAR.fullmatch(self.text)


@dataclass(frozen=True)
class TextLine:
    cells: list[Cell]  # from left to right

    @cached_property
    def whole(self) -> Cell:
        return joined(self.cells)

    @property
    def is_item(self) -> bool:
        """Whether it opens with a bullet or a clause number."""
        return _MARKER.fullmatch(self.whole.text.partition(" ")[0]) is not None

    @property
    def is_row(self) -> bool:
        if len(self.cells) != 2:
            return len(self.cells) > 2
        first, second = self.cells
        is_numbered = second.is_bold and _SECTION_NUMBER.fullmatch(first.text)
        return second.is_figure or not (is_numbered or _MARKER.fullmatch(first.text))


def joined(cells: Sequence[Cell]) -> Cell:
    """The cells as one, in the style of most of their text."""
    if len(cells) == 1:
        return cells[0]
    lengths = dict.fromkeys((cell.size for cell in cells), 0)
    for cell in cells:
        lengths[cell.size] += len(cell.text)
    main = max(cells, key=lambda cell: (lengths[cell.size], len(cell.text)))
    text = cells[0].text
    for before, cell in pairwise(cells):
        if cell.size < 0.85 * before.size and cell.baseline < before.baseline - 0.15 * before.size:
            text += superscript(cell.text)
        else:
            # In one font, two words that touch are only kerned: PDFium found a space between them.
            touches = abs(cell.left - before.right) < _SPACE * cell.size
            is_one_word = touches and (cell.size != before.size or not cell.text[0].isalnum())
            text += cell.text if is_one_word or _is_one_figure(before, cell) else f" {cell.text}"
    worded = [cell for cell in cells if any(map(str.isalpha, cell.text))] or cells
    return replace(
        main,
        text=_SPACED_LEADER.sub(" … ", text.replace("~~ ~~", " ")),
        left=min(cell.left for cell in cells),
        right=max(cell.right for cell in cells),
        is_bold=all(cell.is_bold for cell in worded),
        is_italic=all(cell.is_italic for cell in worded),
        order=cells[0].order,
    )


def cells_of(words: Iterable[Cell]) -> list[Cell]:
    """Words come in the order of drawing, in which those of a phrase follow each other."""
    runs = _grouped((word for word in words if not _LEADER.fullmatch(word.text)), _is_level)
    groups = [
        group
        for run in runs
        for group in ([run] if _is_justified(run) else _grouped(run, _follows))
    ]
    return [replace(joined(group), order=n) for n, group in enumerate(groups, 1)]


def lines_of(cells: Iterable[Cell]) -> list[TextLine]:
    """The cells that are level with each other, from the top of the page down."""
    groups: list[list[Cell]] = []
    for cell in sorted(cells, key=lambda cell: cell.baseline):
        top = groups[-1][0] if groups else None
        if top and cell.baseline - top.baseline < _LEVEL * max(cell.size, top.size):
            groups[-1].append(cell)
        else:
            groups.append([cell])
    return [TextLine(list(_mended(sorted(group, key=lambda c: c.left)))) for group in groups]


def _grouped(words: Iterable[Cell], joins: Callable[[list[Cell], Cell], bool]) -> list[list[Cell]]:
    groups: list[list[Cell]] = []
    for word in words:
        if groups and joins(groups[-1], word):
            groups[-1].append(word)
        else:
            groups.append([word])
    return groups


def _is_level(group: list[Cell], word: Cell) -> bool:
    last = group[-1]
    size = max(last.size, word.size)
    return abs(word.baseline - last.baseline) <= _LEVEL * size and word.left - last.right > -size


def _is_justified(words: list[Cell]) -> bool:
    """Whether they are a sentence's, spread out evenly to fill the line. A table's gaps differ."""
    if len(words) < 3 or not any(word.text[0].islower() for word in words):
        return False
    gaps, size = [b.left - a.right for a, b in pairwise(words)], words[0].size
    is_even = max(gaps) - min(gaps) < size / 5 and max(gaps) < 4 * size
    return is_even and sum(word.is_figure for word in words) * 2 < len(words)


def _follows(group: list[Cell], word: Cell) -> bool:
    last = group[-1]
    gap = (word.left - last.right) / max(last.size, word.size)
    if gap >= _CELL_GAP or len(group) > 2 or gap < _FIGURE_GAP:
        return gap < _CELL_GAP
    return not (last.is_figure and (word.is_figure or _CURRENCY.fullmatch(word.text)))


def _mended(cells: list[Cell]) -> Iterator[Cell]:
    """Accounts set "$" at a column's left edge and "%" past its right. Both join their figure."""
    signs_lead = not _CURRENCY.fullmatch(cells[-1].text[-1])  # unlike in "5 €  6 €"
    held = cells[0]
    for cell in cells[1:]:
        head, _, sign = held.text.rpartition(" ")
        if signs_lead and head and _CURRENCY.fullmatch(sign) and cell.is_figure:
            yield replace(held, text=head, right=held.right - held.size)
            held = replace(cell, text=sign + cell.text, left=held.right)
        elif _is_one_figure(held, cell) or (
            cell.left - held.right < _FIGURE_GAP * cell.size and not held.is_figure
        ):
            held = joined([held, cell])
        else:
            yield held
            held = cell
    yield held


def _is_one_figure(first: Cell, second: Cell) -> bool:
    if _CURRENCY.fullmatch(first.text):
        return second.text[0] in "0123456789(—–-"
    return _FIGURE_END.fullmatch(second.text) is not None and first.is_figure
