"""What a text's layout says about its names: where lines really end, and what only labels them."""

import re
from collections.abc import Iterator

from graphmem.analysis.languages.english.lexicon import words
from graphmem.analysis.phrase_search import Span

WRAPPED_CHARACTERS, WRAPPED_LOWER_WORDS = 40, 2  # the least that a line of wrapped prose has

_LABEL = r"[^\W\d][\w&/()' .-]{0,40}"
_OPENS_WITH_LABEL = re.compile(rf"[ \t]*{_LABEL}:\s")
# A reader writes a nested record behind its path, as in "ships > imo_no: 4; flag: Malta".
_FIELD = re.compile(rf"(?:^|[|;] |[^\s>] > )\**({_LABEL})\**:\**[ \t]", re.MULTILINE)
# A reader writes a table's row as "| Oslo; Ships in 2023, all sizes: 4; ...", whatever its headers.
_ROW = re.compile(r"^\| .*", re.MULTILINE)
_COLUMN = re.compile(r"[|;] ([^|;:\n]{1,200}): ")
_TABLE_HEADER = re.compile(r"^\|.*(?=\n\|[ :]*--)", re.MULTILINE)
_FRONT_MATTER = re.compile(r"\A---\r?\n(?:\w[\w-]*:.*\n(?:[ -].*\n)*?){1,50}---")
_LOWER_WORD = re.compile(r"\b[a-z]+\b")


def lines_of(text: str, start: int, end: int) -> Iterator[Span]:
    """The parts of a sentence that no name runs across. Wrapped prose counts as one line."""
    at = text.find("\n", start, end)
    while at >= 0:
        line = text[text.rfind("\n", 0, at) + 1 : at]
        is_full = len(line) >= WRAPPED_CHARACTERS or text[end - 1] in ".!?"
        is_prose = is_full and len(_LOWER_WORD.findall(line)) >= WRAPPED_LOWER_WORDS
        goes_on = line.rstrip().rpartition(" ")[2].islower() and not _OPENS_WITH_LABEL.match(line)
        if not (is_prose or goes_on) or _OPENS_WITH_LABEL.match(text, at + 1, end):
            yield start, at
            start = at + 1
        at = text.find("\n", at + 1, end)
    yield start, end


def front_matter_end(text: str) -> int:
    """Where the text proper begins, after any YAML that opens a Markdown file."""
    return found.end() if (found := _FRONT_MATTER.match(text, 0, 5000)) else 0


def label_spans(text: str) -> list[Span]:
    """Of column names and the fields of a record or a letter's head, but not of speakers."""
    spans = []
    if "|" in text:
        spans += [header.span() for header in _TABLE_HEADER.finditer(text)]
        rows = (row.span() for row in _ROW.finditer(text))
        spans += [column.span(1) for row in rows for column in _COLUMN.finditer(text, *row)]
    fields = list(_FIELD.finditer(text)) if text.count(":") > 1 else []
    labels = [each for each in fields if each[1].split()[0].lower() not in words("given")]
    return spans + [label.span(1) for label in labels if len(fields) > 1]


def without_labels(text: str) -> str:
    for start, end in sorted(label_spans(text), reverse=True):
        text = text[:start] + " " * (end - start) + text[end:]
    return text
