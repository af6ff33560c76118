"""JSON that is not a file of documents: a request, an export, or questions to measure with."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from graphmem import limits
from graphmem.errors import InvalidInput

_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"?')


def json_objects(lines: Iterable[str | bytes]) -> Iterator[dict[str, Any]]:
    for number, line in enumerate(lines, 1):
        try:
            if line.strip():
                yield msgspec.json.decode(line, type=dict[str, Any])
        except (ValueError, RecursionError, msgspec.DecodeError):
            raise InvalidInput(f"Line {number} is not a JSON object.") from None


def has_too_many_values(json: str | bytes) -> bool:
    """Ask before parsing, since a value of three bytes, such as "{},", takes seventy in memory."""
    if len(json) <= limits.JSON_VALUES:
        return False
    text = json if isinstance(json, str) else json.decode("latin-1")
    if sum(map(text.count, ",[{")) <= limits.JSON_VALUES:
        return False
    # Those inside strings cost nothing, but leaving them out takes longer.
    return sum(map(_STRING.sub("", text).count, ",[{")) > limits.JSON_VALUES
