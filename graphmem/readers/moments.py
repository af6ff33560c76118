"""Dates and times as people and programs write them."""

import re
from contextlib import suppress
from datetime import UTC, datetime

from dateutil import parser

from graphmem.errors import InvalidInput

_FIX = "write it as YYYY-MM-DD"
_LONGEST = 80
_EPOCH = re.compile(r"(\d{9,10})(?:\.(\d+)|(\d{3}|\d{6}|\d{9}))?")  # seconds and their fraction
_CJK_DATE = re.compile(r"(\d{4})\s*[年년]\s*(\d\d?)\s*[月월]\s*(\d\d?)\s*[日일]")
_YEAR_FIRST = re.compile(r"\d{4}")
_NAMED_OFFSET = re.compile(r"\b(?:GMT|UTC)(?=[+-]\d)")  # dateutil would reverse its sign
_UNAMBIGUOUS_ZONES = {"EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}
_UNAMBIGUOUS_ZONES |= {"CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "JST": 9, "KST": 9}
_OFFSETS = {"UTC": 0, "GMT": 0, "Z": 0, "z": 0} | {
    z: h * 3600 for z, h in _UNAMBIGUOUS_ZONES.items()
}


def parse_moment(value: object) -> datetime:
    """The one moment that the value can mean. Nothing is guessed."""
    text = str(value).strip()
    if epoch := _EPOCH.fullmatch(text):
        return datetime.fromtimestamp(float(f"{epoch[1]}.{epoch[2] or epoch[3] or 0}"), UTC)
    with suppress(ValueError):
        return datetime.fromisoformat(text)
    try:
        readings = _readings(text) if len(text) <= _LONGEST else set()
    except (ValueError, ArithmeticError):
        readings = set()
    if not readings:
        raise InvalidInput(f"timestamp: {text[:_LONGEST]!r} is not a date in a known zone; {_FIX}.")
    if len(readings) > 1:
        first, second = sorted(moment.date() for moment in readings)[:2]
        raise InvalidInput(f"timestamp: {text!r} could be {first} or {second}; {_FIX}.")
    return readings.pop()


def _readings(text: str) -> set[datetime]:
    text = _NAMED_OFFSET.sub("", _CJK_DATE.sub(r"\1-\2-\3 ", text))
    day_orders = [False] if _YEAR_FIRST.match(text) else [False, True]
    readings = {
        parser.parse(text, default=datetime(1, 1, 1), dayfirst=day_first, tzinfos=_offset)
        for day_first in day_orders
    }
    return {moment for moment in readings if moment.year > 1}  # else the text gave no year


def _offset(zone: str | None, offset: int | None) -> int | None:
    if zone is None or offset is not None:
        return offset
    if zone not in _OFFSETS:
        raise ValueError(zone)
    return _OFFSETS[zone]
