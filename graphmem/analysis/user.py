"""Who "the user" is. It is kept in a mention, so it goes when the chunk that told it does."""

from collections.abc import Iterable

from graphmem.analysis.extraction_prompt import ALIAS
from graphmem.analysis.names.keys import name_key
from graphmem.rows import Chunk, Extraction, Mention

USER = "User"  # the speaker of a user's message that has no name
USER_KEY = name_key(USER)
IS_NAMED = "is named"
NAME_OF_USER = "it is the user's name"

_GOES_BY = "the user goes by "


def means_user(name: str) -> bool:
    return name.casefold() in ("user", "the user")


def name_of_user(chunk: Chunk, extraction: Extraction) -> str:
    """The name that a user's message was sent under, or else the one that it gives."""
    if chunk.role != "user":
        return ""
    naming = (fact for fact in extraction.facts if fact.predicate in (IS_NAMED, ALIAS))
    own = (fact.object for fact in naming if means_user(fact.subject))
    return next((name for name in (chunk.speaker, *own) if name and not means_user(name)), "")


def user_going_by(name: str) -> Mention:
    return Mention(0, 0, USER, USER_KEY, "Person", why=_GOES_BY + name)


def key_of_user(reasons: Iterable[str]) -> str:
    """From the `reasons` of the name "User". Empty where the space has several users, or none."""
    keys = {name_key(name) for each in reasons if (name := each.partition(_GOES_BY)[2])}
    fullest = max(sorted(keys), key=len, default="")
    return fullest if all(set(key.split()) <= set(fullest.split()) for key in keys) else ""
