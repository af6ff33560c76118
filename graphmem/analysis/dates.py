"""Dates as people write them, turned into ISO dates of no more precision than they have."""

import re
from collections.abc import Iterator
from datetime import date, datetime
from functools import cache
from itertools import takewhile

from dateutil.relativedelta import relativedelta, weekday

from graphmem.analysis.languages import all_languages
from graphmem.analysis.languages.date_words import (
    CalendarDate,
    DateMeaning,
    DateRule,
    Recent,
    Shift,
    Unit,
    Weekday,
)

STEPS: dict[Unit, relativedelta] = {
    "day": relativedelta(days=1),
    "weekend": relativedelta(weeks=1),
    "week": relativedelta(weeks=1),
    "month": relativedelta(months=1),
    "year": relativedelta(years=1),
    "decade": relativedelta(years=10),
}
_PRECISIONS = {"month": 2, "year": 1, "decade": 1}  # of year, month and day; other units settle 3

_NUMERIC = re.compile(r"(\d{3,4})(?:[-/.](\d\d?)(?:[-/.](\d\d?))?)?(?:t\d.*)?")
_ISO = re.compile(r"\d{4}(?:-\d\d(?:-\d\d(?:T[\d:.+Z-]*)?)?)?")
_YEAR = re.compile(r"\b\d{4}\b")
_LONGEST = 60


def resolve(written: str, anchor: datetime | None, direction: int = -1) -> str:
    """Such as "2021", "2021-03" or "2021-03-04"; "" if it is no date, or needs a missing anchor.

    "1 May" is the last such day, with a `direction` of 1 the next, and with 0 the nearer one.
    """
    if len(written) > _LONGEST:
        return ""
    text = without_preamble(written)
    try:
        meaning = next(_meanings(text), None)
        if meaning is None:
            return _spelled_out(text) if _YEAR.search(text) else ""
        is_absolute = isinstance(meaning, CalendarDate) and meaning.year is not None
        if not anchor and not is_absolute:
            return ""
        today = anchor.date() if anchor else date.min
        day, unit = locate(meaning, today)
        is_open = isinstance(meaning, CalendarDate | Weekday) and meaning.direction is None
        if is_open and not is_absolute and direction >= 0 and day < _start_of(unit, today):
            ahead = day + STEPS["week" if isinstance(meaning, Weekday) else "year"]
            day = ahead if direction or ahead - today < today - day else day
        return _iso(day, _PRECISIONS.get(unit, 3))
    except (ValueError, OverflowError):
        return ""


def is_iso(text: str) -> bool:
    return _ISO.fullmatch(text) is not None


def is_date(text: str) -> bool:
    return bool(resolve(text, datetime(2000, 12, 31)))


def meaning_of(rule: DateRule, match: re.Match[str]) -> DateMeaning:
    return rule.meaning(match) if callable(rule.meaning) else rule.meaning


def locate(meaning: DateMeaning, today: date) -> tuple[date, Unit]:
    """A day within what is meant, and the unit that is meant. Raises if there is no such day."""
    match meaning:
        case Shift(count, unit):
            return today + STEPS[unit] * count, unit
        case Recent(count, unit):
            return today - STEPS[unit] * count, unit
        case Weekday():
            return _on_weekday(meaning, today), "day"
        case CalendarDate(year, month, day):
            first = date(_year_of(meaning, today) if year is None else year, 1, 1)
            if month is None:
                return first, "year"
            if day is None:
                return first.replace(month=month), "month"
            return first.replace(month=month, day=day), "day"


def without_preamble(written: str) -> str:
    """Gives "march 2021" for "Since March 2021."."""
    text = " ".join(written.casefold().split())
    for pattern in _preambles():
        if preamble := pattern.match(text):
            text = text[preamble.end() :]
    return text.strip(" .,")


def _meanings(text: str) -> Iterator[DateMeaning]:
    if numeric := _NUMERIC.fullmatch(text):
        year, month, day = (int(part) if part else None for part in numeric.groups())
        yield CalendarDate(year, month, day)
    for pattern, rule in _rules():
        if match := pattern.fullmatch(text):
            yield meaning_of(rule, match)


@cache
def _preambles() -> list[re.Pattern[str]]:
    patterns = (language.dates.preamble for language in all_languages().values())
    return [re.compile(pattern) for pattern in patterns if pattern]


@cache
def _rules() -> list[tuple[re.Pattern[str], DateRule]]:
    rules = (rule for language in all_languages().values() for rule in language.dates.rules)
    return [(re.compile(rule.pattern), rule) for rule in rules]


def _start_of(unit: Unit, day: date) -> date:
    return day.replace(day=1) if unit == "month" else day


def _iso(day: date, precision: int) -> str:
    return "-".join(day.isoformat().split("-")[:precision])


def _spelled_out(text: str) -> str:
    """Two readings agree on what the text settles: "03/04/2021" gives only its year."""
    from dateutil import parser  # slow to import, and seldom needed

    one = parser.parse(text, default=datetime(2000, 1, 1), ignoretz=True)
    other = parser.parse(text, default=datetime(2004, 12, 28), ignoretz=True, dayfirst=True)
    pairs = zip(one.timetuple()[:3], other.timetuple()[:3], strict=True)
    return _iso(one.date(), len(list(takewhile(lambda pair: pair[0] == pair[1], pairs))))


def _on_weekday(meant: Weekday, today: date) -> date:
    if meant.direction == 0:
        return today + relativedelta(days=meant.day - today.weekday(), weeks=meant.weeks)
    nearest = weekday(meant.day, meant.direction or -1)
    return today + relativedelta(days=meant.direction or 0, weekday=nearest)


def _year_of(meant: CalendarDate, today: date) -> int:
    """With no direction it is that of the latest such date, today included."""
    then, now = (meant.month or 0, meant.day or 0), (today.month, today.day if meant.day else 0)
    shifts = {None: -(then > now), -1: -(then >= now), 0: meant.years, 1: then <= now}
    return today.year + shifts[meant.direction]
