"""Which sources a read may see."""

import math
import re
from calendar import monthrange
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Annotated, Any, Literal, NamedTuple

import msgspec
from pydantic import AfterValidator, Field

from graphmem.documents import Label, LastMoment, Metadata, Moment, Request
from graphmem.errors import InvalidInput
from graphmem.rows import Kind

Where = Mapping[str, Any]  # for each field, a value, a list of values, or an object of operators
Scale = Literal["number", "time"]

OPERATORS = ("$eq", "$in", "$ne", "$nin", "$gt", "$gte", "$lt", "$lte")

_SIGNS = {">=": "$gte", "<=": "$lte", "!=": "$nin", ">": "$gt", "<": "$lt", "=": "$in"}
_WRITTEN = re.compile(rf"(.+?)({'|'.join(_SIGNS)})(.*)", re.DOTALL)
_MISTAKEN = {*(name[1:] for name in OPERATORS), *_SIGNS}  # meant as operators, and never as data
_NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?", re.ASCII)
_ISO_DATE = re.compile(r"\d{4}-\d\d(-\d\d([T ]\d.*)?)?", re.ASCII)
_LONGEST_MEASURE = 64  # characters


class Range(NamedTuple):
    """Both ends are included."""

    scale: Scale
    low: float
    high: float


class Condition(NamedTuple):
    """All that is asked of one field."""

    choices: list[list[Any]]  # it must have a value from each
    excluded: list[Any]
    range: Range | None = None

    def holds(self, value: Any) -> bool:
        values = values_of(value)
        if any(values.isdisjoint(values_of(each)) for each in self.choices):
            return False
        if self.excluded and not values.isdisjoint(values_of(self.excluded)):
            return False
        if not self.range:
            return True
        wanted, low, high = self.range
        return any(scale == wanted and low <= size <= high for scale, size in measures(value))


def condition(given: Any) -> Condition:
    """From what a filter has for one field. A mistake in it is a `ValueError`."""
    if not has_operators(given):
        if isinstance(given, list) and any(map(has_operators, given)):
            raise ValueError("a list holds plain values, not operators")
        return Condition([_listed(given)], [])
    if unknown := [name for name in given if name not in OPERATORS]:
        raise ValueError(f"there is no operator {unknown[0][:40]!r}; use {', '.join(OPERATORS)}")
    choices = [condition(_listed(given[op])).choices[0] for op in ("$eq", "$in") if op in given]
    excluded = [each for op in ("$ne", "$nin") for each in _listed(given.get(op, []))]
    bounds = [_bound(op, as_text(given[op])) for op in OPERATORS[4:] if op in given]
    if not bounds:
        return Condition(choices, condition(excluded).choices[0])
    scales, lows, highs = zip(*bounds, strict=True)
    if len(set(scales)) > 1:
        raise ValueError("the ends of a range must both be numbers, or both be dates")
    return Condition(choices, excluded, Range(scales[0], max(lows), min(highs)))


def has_operators(given: Any) -> bool:
    if not isinstance(given, dict):
        return False
    return any(name.startswith("$") for name in given) or bool(given and given.keys() <= _MISTAKEN)


def _checked(where: dict[str, Any]) -> dict[str, Any]:
    for field, given in where.items():
        if field in (*OPERATORS, "$and", "$or", "$not", "$nor"):
            raise ValueError(f"{field} cannot stand in the place of a field")
        try:
            condition(given)
        except ValueError as error:
            raise ValueError(f"for {field[:80]!r}, {error}") from None
    return where


Conditions = Annotated[Metadata, AfterValidator(_checked)]
CONDITIONS = 'For each field: a value, a list to choose from, or a range such as {"$gte": 2020}.'


class Filter(Request):
    """Which sources may be read. It holds for passages, facts and summaries alike."""

    metadata: Conditions = Field({}, description=CONDITIONS)
    sources: list[Label] | None = Field(None, description="Only these source ids.")
    exclude_sources: list[Label] = []
    kinds: list[Kind] | None = Field(None, description="By default all but records.")
    conversation: Label | None = Field(None, description="Only this conversation's messages.")
    since: Moment | None = Field(None, description="A time range leaves out undated sources.")
    until: LastMoment | None = None
    as_of: LastMoment | None = Field(None, description="The world at this date.")


def matches(metadata: Mapping[str, Any], where: Where) -> bool:
    """Whether each field has a value that `where` accepts for it."""
    return not where or all(condition(where[f]).holds(metadata.get(f, [])) for f in where)


def parse_where(written: Iterable[str]) -> dict[str, Any]:
    """From the command line's form: "team=sales" and "year>=2020"."""
    where: dict[str, dict[str, Any]] = {}
    for text in written:
        if not (found := _WRITTEN.fullmatch(text)):
            raise InvalidInput(f"Give FIELD=VALUE, or use one of {' '.join(_SIGNS)}: {text!r}.")
        field, operator, value = found[1].strip(), _SIGNS[found[2]], found[3].strip()
        if found[2] == "=" and re.match(r"=|[<>]\s*[-\d.:TZ+ ]+$", value):
            raise InvalidInput(f"There is no operator {'=' + value[0]}: use {' '.join(_SIGNS)}")
        operators = where.setdefault(field, {})
        if operator in ("$in", "$nin"):
            operators.setdefault(operator, []).append(value)
        elif operators.setdefault(operator, value) != value:
            raise InvalidInput(f"{field}{found[2]} is given twice.")
    return {field: each["$in"] if each.keys() == {"$in"} else each for field, each in where.items()}


def values_of(value: Any) -> set[str]:
    return set(map(as_text, _listed(value)))


def as_text(value: Any) -> str:
    """Equal for 7, 7.0 and "7", since a filter typed on a command line has no types."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return value if isinstance(value, str) else msgspec.json.encode(value, order="sorted").decode()


def measures(value: Any) -> Iterator[tuple[Scale, float]]:
    """Where a value, or each in a list, lies for a range. A date also counts as its year."""
    for each in _listed(value):
        if not isinstance(each, str | int | float) or len(text := str(each)) > _LONGEST_MEASURE:
            continue
        if _NUMBER.fullmatch(text := text.strip()):
            yield "number", float(text)
        elif period := _period(text):
            yield "time", period[0]
            yield "number", float(text[:4])


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


@lru_cache(maxsize=256)  # a filter is asked about many rows in turn
def _bound(operator: str, text: str) -> Range:
    scale: Scale = "number" if _NUMBER.fullmatch(text) else "time"
    if not (period := (float(text), float(text)) if scale == "number" else _period(text)):
        raise ValueError(f"{operator} takes a number or an ISO date, not {text[:40]!r}")
    first, last = period
    low = {"$gt": math.nextafter(last, math.inf), "$gte": first}.get(operator, -math.inf)
    high = {"$lt": math.nextafter(first, -math.inf), "$lte": last}.get(operator, math.inf)
    return Range(scale, low, high)


def _period(text: str) -> tuple[float, float] | None:
    """The first and the last instant of an ISO month, day or time, in Unix seconds."""
    if found := _ISO_DATE.fullmatch(text):
        with suppress(ValueError):
            start = datetime.fromisoformat(text if found[1] else f"{text}-01")
            first = (start if start.tzinfo else start.replace(tzinfo=UTC)).timestamp()
            if found[2]:
                return first, first
            days = 1 if found[1] else monthrange(start.year, start.month)[1]
            return first, math.nextafter(first + timedelta(days).total_seconds(), -math.inf)
    return None
