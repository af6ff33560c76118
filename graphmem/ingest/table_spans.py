"""Where the tables of a text lie, and the caption and header that their rows need.

A table is a Markdown table, one boxed in `+---+`, or a run of lines that open with a bar, as the
readers write rows.
"""

import re
from typing import NamedTuple

from graphmem.analysis.sentences import sentence_spans
from graphmem.ingest.fences import outside_fences

_CAPTION_CHARACTERS = 240
_HEADER_CHARACTERS = 1000
_LOOK_BACK = 2000  # characters before a table in which its caption is looked for

_RULE = r"[ \t]*\|?(?:[ \t]*:?-+:?[ \t]*\|)++(?:[ \t]*:?-+:?)?[ \t]*\r?$"
_TABLE = re.compile(
    r"^\+[-=][-=+]++\n(?P<boxed>\|.*+)(?:\n[|+].*+)*+"
    rf"|^(?P<header>[^|\n]*+\|.*+)\n{_RULE}(?:\n[^|\n]*+\|.*+)*+"
    r"|^\| .*+(?:\n\| .*+)*+",
    re.MULTILINE,
)
_NUMBERED = r"[*_]*(?:Tab(?:le|elle|la|leau|ela|ella|el|\.)|表|Таблица) ?[A-Z]?\d"
_CAPTION_BELOW = re.compile(rf"\s*+({_NUMBERED}.*|Table: .*)")
_NAMES_TABLE = re.compile(r"\b(?:tab(?:les?|elle|la|leau)|follow\w+|below)\b", re.IGNORECASE)
_BLANK_LINE = re.compile(r"\n[ \t\r]*\n\s*")
_NO_CAPTION = ("#", "|", "```", "~~~", "---", "<")


class TableSpan(NamedTuple):
    start: int  # of its caption, if that stands above it
    end: int
    caption: str
    caption_start: int
    header: str  # the rows that readers write name their own columns
    header_start: int

    def labels(self, start: int) -> list[str]:
        """What a chunk that begins here cannot be trusted to show."""
        lacks_caption = self.caption_start != self.start or start > self.start
        labels = [self.caption * lacks_caption, self.header * (start > self.header_start)]
        return [label for label in labels if label]


def find_tables(text: str) -> list[TableSpan]:
    tables: list[TableSpan] = []
    for rows in outside_fences(_TABLE, text) if "|" in text else ():
        floor = tables[-1].end if tables else 0
        start, end = _caption_start(text, floor, rows.start()), rows.end()
        caption, caption_start = text[start : rows.start()], start
        below = _CAPTION_BELOW.match(text, end)
        if below and not re.match(_NUMBERED, caption):
            caption, caption_start, end = below[1], below.start(1), below.end()
        elif tables and not text[floor : rows.start()].strip():
            # It goes on from the page before, or gives the same figures for another period.
            caption, caption_start = tables[-1].caption, tables[-1].caption_start
        header = " | ".join(
            map(str.strip, (rows["header"] or rows["boxed"] or "").strip().strip("|").split("|"))
        )
        header = header[:_HEADER_CHARACTERS] if header.strip("| ") else ""
        tables.append(TableSpan(start, end, _short(caption), caption_start, header, rows.start()))
    return tables


def _caption_start(text: str, floor: int, table_start: int) -> int:
    """Where the words that introduce a table begin: at the table itself, if there are none."""
    floor = max(floor, table_start - _LOOK_BACK)
    starts = [floor, *(gap.end() for gap in _BLANK_LINE.finditer(text, floor, table_start))]
    found = table_start
    for start in reversed(starts):
        block = text[start:found]
        if not block.strip():
            continue
        if block.rstrip().rpartition("\n")[2].lstrip().startswith(_NO_CAPTION):
            break
        if block.startswith("("):  # such as "(in millions)", under the caption proper
            found = start
            continue
        sentences = [(start + a, block[a:b]) for a, b in sentence_spans(block)]
        naming = [at for at, sentence in sentences if _NAMES_TABLE.search(sentence)]
        if re.match(_NUMBERED, block):
            return start
        if not sentences[-1][1].endswith((".", "。", "!", "?")):
            return sentences[-1][0]
        return naming[-1] if naming else found
    return found


def _short(caption: str) -> str:
    """A long caption keeps its end too, where the units are."""
    caption, half = " ".join(caption.split()).rstrip(":"), _CAPTION_CHARACTERS // 2
    if len(caption) <= _CAPTION_CHARACTERS:
        return caption
    return f"{caption[:half].rpartition(' ')[0]} … {caption[-half:].partition(' ')[2]}"
