"""What a source is about: its title, or else its opening name."""

import re

import regex

from graphmem.extraction.chinese import is_chinese
from graphmem.extraction.entity_types import ASIDE, type_of_description, type_of_name
from graphmem.extraction.keys import bare, name_key, qualified
from graphmem.extraction.lexicon import is_listed, is_ordinary, words
from graphmem.extraction.names import LONGEST_NAME
from graphmem.extraction.reading import TITLE_CASE, Sentence, is_title_case
from graphmem.rows import UNTYPED, Mention

_BRACKETED = re.compile(r"(.+?) ?[(（]([^()（）]+)[)）]")
_DEFINED = regex.compile(
    rf"""["“*_]{{0,2}} ?({TITLE_CASE}){ASIDE}(?:is|was|are|were) (?:an?|the)\b"""
    r"|(\p{Han}{2,12}?)(?:[（(]|，?是|，为)"
)
_OTHER_NAME = re.compile(r"(?:known as|known professionally as|born|stage name|née)[ \"“]{1,3}\Z")
_QUESTION_WORDS = ("how", "why", "what", "when", "where", "who", "re", "fwd")
_OPENING = 300  # characters


def titled_subject(title: str, opening: str) -> Mention | None:
    """The entity that a title names, unless it is a headline, a sentence or a file's stem."""
    title = " ".join(title.split())
    if not title or len(title) > LONGEST_NAME:
        return None
    name, qualifier = _split_title(title)
    key = name_key(name)
    if not _names_something(name, key, opening[:_OPENING], bool(qualifier)):
        return None
    subject = Mention(0, 0, name, key, subject=True)
    if qualifier:
        subject.key = place_key(key, name_key(qualifier))
        subject.why = "the title tells it from its namesakes" if subject.key != key else ""
        is_place = "," in title and name_key(qualifier) in words("region")
        subject.type = "Place" if is_place else type_of_description(qualifier)
    return subject


def place_key(key: str, qualifier: str) -> str:
    """A qualified key, unless the bare name means that place anyway."""
    return key if qualified(key, qualifier) in words("home") else qualified(key, qualifier)


def _split_title(title: str) -> tuple[str, str]:
    """Part a name from its qualifier: "Esmeralda (1922 film)", "Paris, Texas"."""
    if bracketed := _BRACKETED.fullmatch(title):
        return bracketed[1], bracketed[2]
    name, _, rest = title.partition(", ")
    region = rest.rpartition(", ")[2]
    if name_key(region) in words("region"):
        return name, rest.partition(", ")[0] if name_key(rest.partition(", ")[0]) in words(
            "region"
        ) else region
    return (name, rest) if is_rank(name_key(rest)) else (title, "")


def is_rank(key: str) -> bool:
    """Whether this is a style such as "3rd Earl of Stafford" or "Grand Duke of Baden"."""
    parts = key.split()
    return (
        len(parts) > 1
        and not words("rank").isdisjoint(parts[:2])
        and ("of" in parts or key[0].isdigit())
    )


def _names_something(name: str, key: str, opening: str, is_qualified: bool) -> bool:
    parts = key.split()
    said_at = opening.lower().find(name.lower())
    is_defined = 0 <= said_at < 6 and bool(
        re.match(rf"{ASIDE}(?:is|was|are|were) ", opening[said_at + len(name) :])
    )
    if is_defined and name[0] == name[0].upper():
        return True
    if all(word in words("nameless") or word.isdigit() for word in parts):
        return False
    if is_chinese(name):
        return said_at >= 0 or (len(name) <= 12 and name.isalnum())
    if name.islower():  # a file's stem
        return False
    if said_at >= 0 and name.lower() != opening.lower().rstrip(".!? ") and len(parts) < 9:
        return True
    if _is_headline(parts) or "_" in name:
        return False
    if len(parts) == 1:
        return is_qualified or not is_listed(key)
    return is_title_case(name) or is_qualified or _is_topic(name, parts, opening)


def _is_headline(parts: list[str]) -> bool:
    """Whether a title has a verb, asks a question or names a kind of document."""
    has_verb = any(word in words("headline") for word in parts[1:-1])
    return (
        has_verb
        or parts[0] in _QUESTION_WORDS
        or parts[-1] in words("paperwork")
        or len(parts) > 10
    )


def _is_topic(name: str, parts: list[str], opening: str) -> bool:
    """Whether a title in sentence case is a noun phrase: "1998 Ohio gubernatorial election"."""
    return name[:4].isdigit() or parts[-1] in words("head") and len(parts) < 3


def defined_name(opening: str) -> str:
    """The name that a first sentence defines, small words and all: "Too Scared to Scream is a"."""
    defined = _DEFINED.match(opening)
    name = (defined[1] or defined[2]) if defined else ""
    parts = name_key(name).split()
    is_blank = all(word in words("nameless") or word in words("opener") for word in parts)
    if (
        is_blank
        or "," in name
        or len(name) > LONGEST_NAME
        or parts[0] in ("his", "her", "my", "our", "their", "its")
    ):
        return ""
    return "" if len(parts) == 1 and is_ordinary(parts[0]) else name


def opening_subject(opening: Sentence) -> Mention | None:
    """The first name of the first sentence, passing over the likes of "British"."""
    return next((m for m in opening.mentions if type_of_name(m) != "Concept" or " " in m.key), None)


def other_names(subject: Mention, opening: Sentence) -> list[Mention]:
    """The mentions by which the first sentence introduces the subject."""
    text = opening.chunk.text
    leading = [
        m for m in opening.mentions[:2] if m.start - opening.start < 30 and _matches(subject, m)
    ]
    if not leading:
        return []
    found = leading[:1]
    for mention in opening.mentions[opening.mentions.index(found[0]) + 1 :]:
        gap = text[found[-1].end : mention.start]
        if len(gap) > 80 or re.search(r"\b(?:is|was|are|were)\b", gap):
            break
        if _OTHER_NAME.search(gap) and "née" not in gap:
            found.append(mention)
        else:
            break
    return found


def _matches(subject: Mention, mention: Mention) -> bool:
    """Whether an opening name is plainly the title: the same, or with more given names."""
    title, opening = bare(subject.key).split(), bare(mention.key).split()
    if title == opening:
        return True
    if len(title) < 2 or len(opening) < 2 or mention.type not in ("Person", UNTYPED):
        return False
    if set(title) <= set(opening):
        return "of" not in opening or "of" in title
    # "Kate Barnard" for "Catherine Ann Barnard (1875–1930)", but not for her brother "Tom Barnard".
    return (
        mention.type == "Person"
        and title[-1] == opening[-1]
        and (title[0][:2] == opening[0][:2] or len(opening) > len(title))
    )
