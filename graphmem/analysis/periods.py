"""The periods of time that running text names: "yesterday", "in March", "two months ago"."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from functools import lru_cache
from typing import NamedTuple

from graphmem.analysis.dates import STEPS, locate, meaning_of
from graphmem.analysis.languages import languages_in
from graphmem.analysis.languages.date_words import (
    CalendarDate,
    DateMeaning,
    DateRule,
    DateWords,
    Recent,
    Relation,
    Unit,
)
from graphmem.analysis.languages.scripts import script_of

_RELATION_CHARACTERS = 20  # how far from a date its "since" or "before" may start
_ANY_DAY = datetime(2000, 12, 31, tzinfo=UTC)

_IN_ANY_LANGUAGE = (
    DateRule(
        r"(?<![\d./-])(\d{4})([-/.])(\d\d?)\2(\d\d?)(?![-/.]?\d)",
        lambda m: CalendarDate(int(m[1]), int(m[3]), int(m[4])),
    ),
    DateRule(
        r"(?<![\d./-])(\d{4})-(\d\d)(?![-/.]?\d)", lambda m: CalendarDate(int(m[1]), int(m[2]))
    ),
    # With dots the day comes first everywhere. With slashes it depends on the country.
    DateRule(
        r"(?<![\d.])(\d\d?)\.(\d\d?)\.(\d{4})(?!\.?\d)",
        lambda m: CalendarDate(int(m[3]), int(m[2]), int(m[1])),
    ),
    DateRule(r"\b(?:19|20)\d\d\b(?!-\d)", lambda m: CalendarDate(int(m[0])), is_ambiguous=True),
)


class Period(NamedTuple):
    start: datetime
    end: datetime  # the first moment after it
    unit: Unit  # how finely it was named
    relation: Relation  # "before March" has March's start and end, and the relation "before"
    is_relative: bool  # whether it depends on `now`
    span: tuple[int, int]  # of its words in the text


class _Phrase(NamedTuple):
    span: tuple[int, int]
    meaning: DateMeaning
    relation: Relation


def find_periods(text: str, now: datetime) -> list[Period]:
    """In the order of the text. Days begin at midnight in the zone of `now`, weeks on Monday."""
    periods = []
    reached = 0
    for phrase in sorted(_phrases(text), key=lambda each: (each.span[0], -each.span[1])):
        if phrase.span[0] >= reached:  # of phrases that overlap, the first and longest counts
            reached = phrase.span[1]
            with suppress(ValueError, OverflowError):  # such as "31 February"
                periods.append(_period(phrase, now))
    return periods


def names_a_period(text: str) -> bool:
    return any(_phrases(text))


def without_periods(text: str) -> str:
    """Years stay, since they often name a thing: "the 2019 report"."""
    for period in reversed(find_periods(text, _ANY_DAY)):
        if period.unit not in ("year", "decade"):
            text = text[: period.span[0]] + text[period.span[1] :]
    return text


def relative_phrases(text: str) -> list[str]:
    """Such as "last week", but not "in May", which names a place in the calendar by itself."""
    return [
        text[slice(*phrase.span)]
        for phrase in _phrases(text)
        if not isinstance(phrase.meaning, CalendarDate)
    ]


@lru_cache(8)  # a query reads its question several times
def _phrases(text: str) -> list[_Phrase]:
    return list(_find_phrases(text))


def _find_phrases(text: str) -> Iterator[_Phrase]:
    lower = text.replace("İ", "i").lower()  # the one letter that would grow, and shift the spans
    scripts = sorted(set(map(script_of, set(lower))))
    vocabularies = {each.dates: None for script in scripts for each in languages_in(script)}
    for words in vocabularies or [DateWords()]:
        for rule in (*words.rules, *_IN_ANY_LANGUAGE):
            for match in re.finditer(rule.pattern, lower):
                relation = _relation(words, lower, *match.span())
                if relation or not rule.is_ambiguous:
                    yield _Phrase(match.span(), meaning_of(rule, match), relation or "in")


def _relation(words: DateWords, text: str, start: int, end: int) -> Relation | None:
    for pattern, relation in words.relations_before:
        if re.compile(rf"(?:{pattern})\Z").search(text, start - _RELATION_CHARACTERS, start):
            return relation
    for pattern, relation in words.relations_after:
        if re.compile(pattern).match(text, end):
            return relation
    return None


def _period(phrase: _Phrase, now: datetime) -> Period:
    meaning, today = phrase.meaning, now.date()
    day, unit = locate(meaning, today)
    days = (day, today + timedelta(1)) if isinstance(meaning, Recent) else _bounds(day, unit)
    start, end = (datetime.combine(each, time.min, now.tzinfo) for each in days)
    is_absolute = isinstance(meaning, CalendarDate) and meaning.year is not None
    return Period(start, end, unit, phrase.relation, not is_absolute, phrase.span)


def _bounds(day: date, unit: Unit) -> tuple[date, date]:
    """The first day of the unit that holds `day`, and the first day after that unit."""
    monday = day - timedelta(day.weekday())
    if unit == "weekend":
        return monday + timedelta(5), monday + timedelta(7)
    first = {
        "day": day,
        "week": monday,
        "month": day.replace(day=1),
        "year": date(day.year, 1, 1),
        "decade": date(max(day.year // 10 * 10, 1), 1, 1),
    }[unit]
    return first, first + STEPS[unit]
