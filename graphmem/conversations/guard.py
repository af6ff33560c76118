"""Refuse a user's message before it is stored or any model sees it."""

import re
import unicodedata

import regex

from graphmem.errors import InvalidInput, TooLarge
from graphmem.settings import Settings

_INVISIBLE = regex.compile(r"\p{Cf}")


def check_length(text: str, settings: Settings) -> None:
    if len(text) > settings.guard_characters:
        raise TooLarge(f"A chat message may have at most {settings.guard_characters:,} characters.")


def check_content(text: str, settings: Settings) -> None:
    if settings.guard_deny:
        forms = {text, _INVISIBLE.sub("", unicodedata.normalize("NFKC", text))}
        if any(_denies(pattern, form) for pattern in settings.guard_deny for form in forms):
            raise InvalidInput("The message was refused: it matches a denied pattern.")
    if settings.guard and (why := settings.guard(text)):
        raise InvalidInput(f"The message was refused: {str(why).rstrip('.')}.")


def _denies(pattern: str, text: str) -> bool:
    try:
        return bool(re.search(pattern, text, re.IGNORECASE))
    except re.error as error:
        raise InvalidInput(f"GRAPHMEM_GUARD_DENY has a bad pattern: {error.msg}.") from None
