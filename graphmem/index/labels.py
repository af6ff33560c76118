"""What a chunk can be found by besides its words: identifiers, its source's id and its metadata."""

import re
from collections.abc import Iterator
from typing import Any

from graphmem.analysis.terms import words
from graphmem.rows import Chunk

MOST_WORDS = 64  # of one source's labels; each of its chunks carries them
LONGEST_VALUE = 200  # characters; a longer value is content, and no label
PATH_PARTS = 4  # the folders above these say where a file is kept rather than what it is

_JOINED = re.compile(r"(?<![^\W_])[^\W_]{1,40}(?:[-._][^\W_]{1,40}){1,12}")
_SEAM = re.compile(r"_|(?<=[a-z]{2})(?=[A-Z])|(?<=[A-Za-z]{3})(?=\d)|(?<=\d)(?=[A-Za-z]{3})")
_DIGIT = re.compile(r"\d")
_IDENTIFIER = re.compile(r"(?=.{5})(?:[^\W\d_][\w.-]*[\d_][\w.-]*|\d+(?:\.\d+){2,}\w*|\d{5,})")
_GENERATED_ID = re.compile(r"[0-9a-f]{16}(?:#[0-9a-f]{8})?")  # perhaps with the mark of a filter


def identifiers(text: str) -> dict[str, str]:
    """Codes that `words` would cut into meaningless parts, each with how it is written.

    "0.12.3" stays whole, and "INC-2041" gives "inc2041", so that it matches with or without its
    hyphen.
    """
    if not _DIGIT.search(text):
        return {}
    found = (each for each in _JOINED.findall(text) if _DIGIT.search(each))
    return {each.casefold().replace("-", "").replace("_", ""): each for each in found}


def is_identifier(word: str) -> bool:
    """Such as "INC4102", "0.12.3" or "MAX_RETRIES", but not "1990s", "2.5" or "Q3"."""
    return bool(_IDENTIFIER.fullmatch(word))


def is_generated(id: str) -> bool:
    """Whether graphmem made the id up, so that it tells a reader nothing."""
    return bool(_GENERATED_ID.fullmatch(id))


def label_text(chunk: Chunk) -> str:
    """The end of its source's id, and its short metadata values."""
    id = "" if is_generated(chunk.source_id) else chunk.source_id
    path = re.split(r"[/\\]", id[-LONGEST_VALUE:])[-PATH_PARTS:]
    return " ".join([*reversed(path), *label_values(chunk.metadata)[:MOST_WORDS]])


def label_values(metadata: dict[str, Any]) -> list[str]:
    """The shortest first."""
    values = {value for value in _values(metadata) if _is_label(value)}
    return sorted(values, key=lambda value: (len(value), value))


def words_in(labels: str) -> list[str]:
    """With the parts of a file's name: "AcmeCorp_NDA2" has "acme" and "nda"."""
    whole, parts = words(labels.replace("_", " ")), words(_SEAM.sub(" ", labels))
    return list(dict.fromkeys([*identifiers(labels), *whole, *parts]))[:MOST_WORDS]


def _is_label(value: str) -> bool:
    """An address mostly repeats the title, in pieces."""
    return len(value) <= LONGEST_VALUE and not value.startswith(("http://", "https://"))


def _values(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _values(each)
    elif isinstance(value, str | int | float) and not isinstance(value, bool):
        yield str(value)
