"""The messages of a context, as they were said: in order, with each day named once.

Sat 2025-03-08:
(Ann: Where did you go?)
[1] Bo: To Oslo, last Friday.

[3] Bo: The ferry was late.
"""

from collections.abc import Iterable
from datetime import date
from functools import lru_cache
from itertools import groupby

from graphmem.analysis.extraction_prompt import WEEKDAYS
from graphmem.results import Passage


def day_line(message: Passage) -> str:
    """Without the weekday, a reader cannot tell what "last Friday" was."""
    return _line_of(message.timestamp.date()) if message.timestamp else ""


@lru_cache(1000)
def _line_of(day: date) -> str:
    return f"{WEEKDAYS[day.weekday()]} {day}:"


def transcript(blocks: Iterable[tuple[Passage, str]]) -> list[str]:
    """Its paragraphs, each a run of turns with none left out."""
    paragraphs: list[str] = []
    in_order = sorted(blocks, key=lambda block: _place(block[0]))
    for day, of_day in groupby(in_order, lambda block: day_line(block[0])):
        last = None
        for message, text in of_day:
            if last and _follows(message, last):
                paragraphs[-1] += f"\n{text}"
            else:
                paragraphs.append(f"{day}\n{text}" if day and not last else text)
            last = message
    return paragraphs


def _place(message: Passage) -> tuple[int, float, str, str, int, int]:
    moment = message.timestamp
    day, seconds = (moment.toordinal(), moment.timestamp()) if moment else (0, 0)
    return day, seconds, message.space, message.conversation, message.position, message.start


def _follows(message: Passage, last: Passage) -> bool:
    is_same = (message.space, message.conversation) == (last.space, last.conversation)
    return is_same and message.position == last.position + 1
