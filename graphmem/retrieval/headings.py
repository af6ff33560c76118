"""The line above each passage of a context, which says where it is from."""

from collections import defaultdict
from collections.abc import Sequence

from graphmem.index.labels import is_generated, label_values
from graphmem.results import Passage

TITLE_CHARACTERS, REPEATED_TITLE_CHARACTERS = 100, 48
OPENING = 5  # letters, by which a word is known in any of its forms
ID_CHARACTERS = 60
MOST_VALUES = 2  # of its metadata


def headings_of(passages: Sequence[Passage]) -> list[str]:
    """Such as "Database, prod/config.md, page 3, 2025-04-08"."""
    sources = defaultdict(set)
    for passage in passages:
        sources[passage.title].add(passage.source_id)
    firsts = {passage.source_id: passage for passage in reversed(passages)}
    return [
        _heading(passage, len(sources[passage.title]) > 1, passage is firsts[passage.source_id])
        for passage in passages
    ]


def file_name(source_id: str) -> str:
    """With its folder; empty if the id is no path."""
    *folders, name = source_id.replace("\\", "/").split("/")
    return f"{folders[-1]}/{name}" if folders else ""


def _heading(passage: Passage, has_namesake: bool, is_first: bool) -> str:
    is_bare = not (passage.title or passage.section or passage.metadata or passage.location)
    if is_bare and passage.conversation and is_generated(passage.source_id):
        return ""  # as for nearly every message, of which a context has dozens
    title, *section = passage.title, *passage.section
    if section and section[0].startswith(title):
        title, *section = section
    title = _shortened(title, TITLE_CHARACTERS if is_first else REPEATED_TITLE_CHARACTERS)
    named = " > ".join(dict.fromkeys(filter(None, [title, *section])))
    path = "" if passage.kind == "profile" else file_name(passage.source_id)
    id = "" if is_generated(passage.source_id) else path or passage.source_id
    if passage.kind == "insight":  # a reader must know that no one said it
        named = named or "Inferred"
    is_needed = passage.kind == "document" and (has_namesake or not passage.title)
    # A reader must see what was matched, even if the text does not have it.
    values = label_values(passage.metadata) if passage.metadata else []
    unseen = _unseen(passage, " ".join([id, *values]).casefold())
    values = [value for value in values if _holds(value, unseen)]
    if not (is_needed or (path and passage.title not in path) or _holds(id, unseen)):
        id = ""
    parts = [named, _shortened(id, ID_CHARACTERS), *values[:MOST_VALUES], passage.location]
    if passage.conversation:  # it stands under its day
        return _joined(parts)
    date = passage.timestamp.date().isoformat() if passage.timestamp else ""
    return _joined([*parts, date * (date not in named)]) or passage.kind.capitalize()


def _joined(parts: list[str]) -> str:
    return " ".join(", ".join(filter(None, parts)).split())


def _unseen(passage: Passage, labels: str) -> list[str]:
    """The first letters of the matched words that the labels have, and the passage lacks."""
    if not (openings := [word[:OPENING] for word in passage.why.terms if word[:OPENING] in labels]):
        return []
    shown = f"{passage.title} {passage.section} {passage.speaker} {passage.text}".casefold()
    return [opening for opening in openings if opening not in shown]


def _holds(label: str, openings: list[str]) -> bool:
    return any(opening in label.casefold() for opening in openings)


def _shortened(text: str, most: int) -> str:
    """Its end stays too, since that is where like titles differ."""
    return text if len(text) <= most else f"{text[: most - most // 4]}…{text[-(most // 4) :]}"
