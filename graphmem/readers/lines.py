"""JSON Lines that are not documents: an export, or questions to measure with."""

from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from graphmem.errors import InvalidInput


def json_objects(lines: Iterable[str | bytes]) -> Iterator[dict[str, Any]]:
    for number, line in enumerate(lines, 1):
        try:
            if line.strip():
                yield msgspec.json.decode(line, type=dict[str, Any])
        except (ValueError, RecursionError, msgspec.DecodeError):
            raise InvalidInput(f"Line {number} is not a JSON object.") from None
