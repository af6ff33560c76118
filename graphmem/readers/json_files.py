"""JSON and JSON Lines."""

import io
import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any, BinaryIO, TextIO

from graphmem import limits
from graphmem.errors import InvalidInput, TooLarge
from graphmem.readers.decoding import decode, decode_lazily
from graphmem.readers.fields import check_layout, describe, text_field
from graphmem.readers.items import (
    Content,
    FileRecord,
    Flaw,
    Item,
    Layout,
    Section,
    check_count,
    check_size,
    join_sections,
)
from graphmem.readers.lines import has_too_many_values

_SAMPLE = 100  # records that decide whether a file has a text field
_TOO_DEEP = f"JSON may nest at most {limits.JSON_DEPTH} deep."
_NOT_SPACE = re.compile(r"\S")
_DECODER = json.JSONDecoder(strict=False)  # a tab typed inside a string is only a tab


def read_json_lines(stream: BinaryIO, layout: Layout) -> Iterator[Item]:
    with decode_lazily(stream) as text:
        lines = _bounded_lines(text)
        first = next(lines, "")
        if first.strip() in ("[", "{") or first.startswith("[{"):  # plain JSON, misnamed
            stream.seek(0)
            yield from read_json(stream, layout)
            return
        numbered = enumerate(chain([first], lines), 1)
        items = (_line(f"line {n}", line) for n, line in numbered if line.strip())
        sample = list(islice(items, _SAMPLE))
        objects = [item.fields for item in sample if isinstance(item, FileRecord)]
        check_layout(chain.from_iterable(objects), layout)
        has_text = _has_text(objects, layout)
        for item in chain(sample, items):
            yield item if has_text or isinstance(item, Flaw) else item._replace(has_text=False)


def read_json(stream: BinaryIO, layout: Layout) -> Iterator[Item]:
    check_size(stream.seek(0, io.SEEK_END), limits.TEXT_BYTES)
    stream.seek(0)
    values = list(_values(decode(stream)))
    value = values[0] if len(values) == 1 else values
    if isinstance(value, list):
        yield from _array(value, layout)
    elif isinstance(value, dict):
        yield from _object(value, layout)
    else:
        yield Content(describe(value))


def _array(values: list[Any], layout: Layout) -> Iterator[Item]:
    check_count(len(values))
    check_layout((name for value in values if isinstance(value, dict) for name in value), layout)
    if _has_text(values, layout):
        yield from (_record(f"item {n}", value) for n, value in enumerate(values, 1))
    else:
        yield join_sections(Section(f"row {n}", describe(v)) for n, v in enumerate(values, 1))


def _object(value: dict[str, Any], layout: Layout) -> Iterator[Item]:
    """One record, a wrapper such as {"documents": [...]}, or else just data."""
    wrapped = [name for name, v in value.items() if isinstance(v, list) and _has_text(v, layout)]
    if len(wrapped) == 1 and not _has_text([value], layout):
        yield from _array(value.pop(wrapped[0]), layout)
        if rest := describe(value, "\n\n"):
            yield Content(rest)
        return
    check_layout(value, layout)
    yield (
        FileRecord("item 1", value)
        if _has_text([value], layout)
        else Content(describe(value, "\n\n"))
    )


def _has_text(values: Iterable[Any], layout: Layout) -> bool:
    return any(
        (name := text_field(value, layout)) and (layout.text_field or isinstance(value[name], str))
        for value in values
        if isinstance(value, dict)
    )


def _values(text: str) -> Iterator[Any]:
    """Each top-level value, because many a file named .json holds JSON Lines."""
    _check_values(text)
    end = 0
    try:
        while start := _NOT_SPACE.search(text, end):
            value, end = _DECODER.raw_decode(text, start.start())
            yield value
    except json.JSONDecodeError as error:
        raise InvalidInput(f"It is not JSON: {error}.") from None
    except RecursionError:
        raise TooLarge(_TOO_DEEP) from None


def _check_values(text: str) -> None:
    if has_too_many_values(text):
        raise TooLarge(f"It has more than {limits.JSON_VALUES:,} values; use JSON Lines.")


def _bounded_lines(text: TextIO) -> Iterator[str]:
    """A line past the limit is cut one character after it."""
    while line := text.readline(limits.TEXT_BYTES + 1):
        is_cut = len(line) > limits.TEXT_BYTES
        yield line
        while is_cut and line and not line.endswith("\n"):
            line = text.readline(limits.MEGABYTE)


def _line(place: str, line: str) -> FileRecord | Flaw:
    try:
        check_size(len(line), limits.TEXT_BYTES)
        _check_values(line)
        return _record(place, _DECODER.decode(line.lstrip("\ufeff")))  # files joined with `cat`
    except json.JSONDecodeError as error:
        return Flaw(
            place, f"It is not JSON: {error.msg.removesuffix(' at')} at column {error.pos + 1}."
        )
    except TooLarge as error:
        return Flaw(place, str(error))
    except ValueError:
        return Flaw(place, "It has a number with thousands of digits.")
    except RecursionError:
        return Flaw(place, _TOO_DEEP)


def _record(place: str, value: Any) -> FileRecord | Flaw:
    return (
        FileRecord(place, value)
        if isinstance(value, dict)
        else Flaw(place, "It is not a JSON object.")
    )
