"""CSV and TSV, with whichever separator a spreadsheet chose."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import BinaryIO, NamedTuple

from graphmem import limits
from graphmem.readers.decoding import decode
from graphmem.readers.items import Flaw, Item, Layout
from graphmem.readers.tables import Row, Table, make_row, read_tables

_SAMPLE = 200  # rows
_DECLARATION = re.compile(r'"?sep=([,;\t|])"?\n', re.IGNORECASE)  # a first line that Excel obeys


class _Dialect(NamedTuple):
    separator: str
    has_quotes: bool = True


# The first wins a tie. Many programs write TSV in which a quotation mark is just a character.
_DIALECTS = [_Dialect("\t"), _Dialect("\t", False), _Dialect(";"), _Dialect(","), _Dialect("|")]


def read_delimited(stream: BinaryIO, layout: Layout) -> Iterator[Item]:
    csv.field_size_limit(max(csv.field_size_limit(), limits.SOURCE_CHARACTERS))
    text = decode(stream)
    if declared := _DECLARATION.match(text):
        text, dialect = text[declared.end() :], _Dialect(declared[1])
    else:
        dialect = max(_DIALECTS, key=lambda dialect: _fit(text, dialect))
    flaws: list[Flaw] = []
    yield from read_tables([Table(_rows(text, dialect, flaws))], layout)
    yield from flaws


def _fit(text: str, dialect: _Dialect) -> tuple[int, int]:
    """How many rows this dialect cuts into the same number of cells, and that number."""
    rows = [cells for cells in islice(_parse(text, dialect), _SAMPLE) if cells]
    widths = Counter(len(cells) for cells in rows if len(cells) > 1)
    return max(((rows, width) for width, rows in widths.items()), default=(0, 0))


def _rows(text: str, dialect: _Dialect, flaws: list[Flaw]) -> Iterator[Row]:
    for number, cells in enumerate(_parse(text, dialect), 1):
        if cells is None:
            flaws.append(
                Flaw(f"row {number}", "A quoted cell does not end with its closing quote.")
            )
        else:
            yield make_row(f"row {number}", cells)


def _parse(text: str, dialect: _Dialect) -> Iterator[list[str] | None]:
    """The cells of each row, or None for a row whose quotes are broken."""
    reader = csv.reader(
        (line[0] for line in re.finditer(r".*\n|.+", text)),
        delimiter=dialect.separator,
        quotechar='"' if dialect.has_quotes else None,
        skipinitialspace=True,
        strict=True,
    )
    while True:
        try:
            yield next(reader)
        except csv.Error:
            yield None
        except StopIteration:
            return
