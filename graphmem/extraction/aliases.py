"""What one source means by its names: which are the same thing, and which namesake is meant.

A wrong merge is worse than a missed one, so a short name joins a fuller one only when the source
has exactly one candidate.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise

from graphmem.extraction.entity_types import could_be_person
from graphmem.extraction.keys import QUALIFIER, bare, qualified, surname
from graphmem.extraction.lexicon import is_listed, words
from graphmem.extraction.names import next_word
from graphmem.extraction.reading import Sentence
from graphmem.extraction.subjects import is_rank, place_key
from graphmem.rows import UNTYPED, Mention

_COUNTRIES = {
    "us": "united states",
    "usa": "united states",
    "united states of america": "united states",
    "uk": "united kingdom",
}
_ROLE_AT = re.compile(
    r"(?:,|is|works as) (?:an?|the) (?:[\w-]+ ){0,3}?(\w+) (?:at|of|with|for)(?: the)?"
)
_AS_ROLE = re.compile(r"\.? as (?:an?|the|its) ")


def qualify_namesakes(sentence: Sentence) -> None:
    """Qualify each name that its neighbour tells from its namesakes."""
    text = sentence.chunk.text
    for left, right in pairwise(sentence.mentions):
        gap = " ".join(text[left.end : right.start].split()) if right.start - left.end < 70 else "…"
        if gap == "," and _lies_in(left, right, text):
            left.type = "Place"
            _rekey(
                left,
                place_key(left.key, _COUNTRIES.get(right.key, right.key)),
                "its region is named",
            )
        elif gap == "," and is_rank(right.key) and left.type in ("Person", UNTYPED):
            left.type = "Person"
            _rekey(left, qualified(left.key, right.key), "their rank is named")
        elif gap in ("'s", "’s") and right.type in ("Person", UNTYPED):
            if left.type == "Organization" or (left.type == UNTYPED and right.type == "Person"):
                _qualify_person(right, left)
        elif _is_employed(gap, text, right):
            _qualify_person(left, right)


def _lies_in(place: Mention, region: Mention, text: str) -> bool:
    """Whether "A, B" is a place in its region, rather than part of a list."""
    if region.key not in words("region") or place.key in words("region"):
        return False
    if region.key not in words("country") and region.key not in words("state"):
        return False
    following = next_word(text, region.end)
    is_listed_on = (
        following in ("and", "or") and text[max(0, place.start - 2) : place.start] == ", "
    )
    is_modifier = following == "'s"
    return place.type in ("Place", UNTYPED) and not is_listed_on and not is_modifier


def _is_employed(gap: str, text: str, firm: Mention) -> bool:
    """Whether the words between a person and a firm identify the person by it."""
    if gap in ("works at", "works for"):
        return _AS_ROLE.match(text, firm.end) is not None
    role = _ROLE_AT.fullmatch(gap)
    return gap == "of" or (role is not None and role[1].lower() in words("role"))


def _qualify_person(person: Mention, firm: Mention) -> None:
    if " " in person.key and could_be_person(person) and firm.type in ("Organization", UNTYPED):
        person.type = "Person"
        _rekey(person, qualified(person.key, firm.key), "their organization is named")


def _rekey(mention: Mention, key: str, why: str) -> None:
    if key != mention.key:
        mention.key, mention.why = key, why


def merge_aliases(mentions: list[Mention], subject: Mention | None, introduced: set[str]) -> None:
    """Give every mention of one thing the same key. `introduced` are keys of the subject."""
    if subject:
        for mention in mentions:
            if mention.key in introduced:
                _rekey(mention, subject.key, "another name of the source's subject")
    _spread_qualifiers(mentions)
    names: dict[str, Mention] = {}
    for mention in mentions:
        names.setdefault(mention.key, mention)
    meanings = {
        short: (full, why)
        for short, full, why in (
            *_acronyms(mentions, names),
            *_short_names(mentions, names, subject),
        )
        if not (subject and short == subject.key and subject.end == 0)  # a title keeps its key
    }
    for mention in mentions:
        if meaning := meanings.get(mention.key):
            full, why = meaning
            _rekey(mention, full.key, why)
            mention.type = full.type
        if mention.key in _COUNTRIES:
            _rekey(mention, _COUNTRIES[mention.key], "a usual name of the country")


def _spread_qualifiers(mentions: list[Mention]) -> None:
    """A bare name means the source's one qualified namesake; a place, only once that is named."""
    namesakes: defaultdict[str, set[str]] = defaultdict(set)
    for mention in mentions:
        if QUALIFIER in mention.key:
            namesakes[bare(mention.key)].add(mention.key)
    named = set()
    for mention in mentions:
        named.add(mention.key)
        if len(keys := namesakes.get(mention.key, set())) == 1:
            (key,) = keys
            if key in named or (
                mention.type == "Person" and not is_rank(key.partition(QUALIFIER)[2])
            ):
                _rekey(mention, key, "the source's only one of that name")


Meaning = tuple[str, Mention, str]  # a short key, the name it stands for, and why


def _acronyms(mentions: list[Mention], names: dict[str, Mention]) -> Iterator[Meaning]:
    acronyms = {m.key for m in names.values() if m.name.isupper() and 1 < len(m.key) < 9}
    if not acronyms:
        return
    spelled: defaultdict[str, dict[str, Mention]] = defaultdict(dict)
    for mention in mentions:
        if " " in mention.name:
            parts = re.findall(r"\w+", mention.name.lower().removeprefix("the "))
            for letters in (parts, [part for part in parts if part not in words("function")]):
                spelled["".join(part[0] for part in letters)][mention.key] = mention
    for acronym in sorted(acronyms - _COUNTRIES.keys()):
        if len(spelled[acronym]) == 1:
            (full,) = spelled[acronym].values()
            if full.type != "Person" and (len(acronym) > 2 or full.type == "Organization"):
                yield acronym, full, "its initials"


def _short_names(
    mentions: list[Mention], names: dict[str, Mention], subject: Mention | None
) -> Iterator[Meaning]:
    """Surnames, given names and the first word of a firm."""
    bearers: defaultdict[str, dict[str, Mention]] = defaultdict(dict)
    for full in names.values():
        for word in _short_forms(full):
            bearers[word][full.key] = full
    for short in names.values():
        title, _, word = short.key.rpartition(" ")
        candidates = bearers.get(word)
        if not candidates or (title and title not in words("feminine")) or word in words("place"):
            continue
        if subject and subject.key in candidates and not title and surname(subject.key) == word:
            candidates = {subject.key: subject}  # a biography calls only its subject by surname
        if len(candidates) == 1:
            (full,) = candidates.values()
            if why := _why_short_for(short, full):
                full.type = "Person" if full.type == UNTYPED else full.type
                yield short.key, full, why


def _short_forms(full: Mention) -> list[str]:
    parts = bare(full.key).split()
    if full.type == "Organization":
        return parts[:1] if len(parts) == 2 and parts[1] in words("trade") else []
    if len(parts) < 2 or not could_be_person(full):
        return []
    forms = [surname(full.key), parts[0] if full.type == "Person" else ""]
    return [form for form in forms if form and form not in words("rank")]


def _why_short_for(short: Mention, full: Mention) -> str:
    """The rule by which `short` stands for `full`, or "" if something speaks against it."""
    if full.type == "Organization":
        fits = short.type in ("Organization", UNTYPED) and not is_listed(short.key)
        return "the source's only firm of that name" if fits else ""
    if short.type not in ("Person", UNTYPED) or (short.name.isupper() and short.type == UNTYPED):
        return ""
    given = full.key.partition(" ")[0]
    title = short.name.lower().replace(".", " ").split()[0]
    if title in words("feminine") and given not in words("female"):
        return ""
    if title == "mr" and given in words("female"):
        return ""
    return "the source's only person of that name"
