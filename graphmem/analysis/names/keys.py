"""Keys: the form in which two spellings of one name are equal.

A key is lower-case words joined by single spaces. Where a text tells namesakes apart, a qualifier
follows: "paris|texas", "li wei|acme", "esmeralda|1922 film".
"""

import re
import unicodedata

import regex

from graphmem.analysis.languages.english.lexicon import words

QUALIFIER = "|"

_ASCII_WORD = re.compile(r"[a-z0-9]+(?:\++|#)?")
_WORD = regex.compile(r"[\p{L}\p{N}][\p{L}\p{N}\p{M}]*(?:\++|#)?")
_ACCENTS = re.compile("[\u0300-\u036f\u00ad\ufe0f]")
_LETTERS = str.maketrans(
    {"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe"} | dict.fromkeys("’‘ʼʻʾʿ", "'")
)


def name_key(name: str) -> str:
    """Fold case, accents, punctuation, a possessive, an article, honorifics and legal suffixes."""
    folded = name.lower() if name.isascii() else _without_accents(name)
    if folded.isalnum():
        return folded
    text = folded.rstrip().removesuffix("'s").replace(" 's ", "s ").replace("'", "")
    parts = (_ASCII_WORD if text.isascii() else _WORD).findall(text.replace("&", " and "))
    if not parts:  # a name of symbols alone
        return " ".join(name.replace(QUALIFIER, "¦").split())
    return " ".join(_without_legal_suffix(_without_prefix(_join_initials(parts), text)))


def written_words(name: str) -> list[str]:
    """Folded like those of its key, but with none left out or joined."""
    if name.isascii():
        return _ASCII_WORD.findall(name.lower())
    return _WORD.findall(_without_accents(name))


def qualified(key: str, qualifier: str) -> str:
    """The key of the one namesake that `qualifier`, itself a key, picks out."""
    return f"{bare(key)}{QUALIFIER}{bare(qualifier)}"


def bare(key: str) -> str:
    """The key without its qualifier."""
    return key.partition(QUALIFIER)[0]


def shorter(key: str, type: str) -> str:
    """The shorter key that this name could explain, or ""."""
    name, _, qualifier = key.partition(QUALIFIER)
    if qualifier:
        # A lone "London, Ontario" must not swallow "London".
        is_local = type == "Place" or qualifier in words("state")
        return "" if is_local and qualifier not in words("country") else name
    last = surname(key) if type == "Person" else ""
    return "" if last in words("place") else last


def surname(key: str) -> str:
    """The last name in a person's key; "" for "Plato", "Henry VIII" or "Joan of Arc"."""
    *first, last = bare(key).removesuffix(" jr").removesuffix(" sr").split(" ")
    if not first or first[0] in words("feminine") or first[0] in words("rank"):
        return ""
    if not {"of", "the", "in", "and"}.isdisjoint(first) or last in words("suffix"):
        return ""
    return last if len(last) > 1 and last.isalpha() else ""


def _without_accents(name: str) -> str:
    decomposed = unicodedata.normalize("NFKD", name.replace("™", "")).casefold()
    return unicodedata.normalize("NFC", _ACCENTS.sub("", decomposed)).translate(_LETTERS)


def _join_initials(parts: list[str]) -> list[str]:
    """Make "J. K." and "U.S." equal to "JK" and "US"."""
    joined: list[str] = []
    after_initial = False
    for part in parts:
        is_initial = len(part) == 1 and part.isalpha()
        if is_initial and after_initial:
            joined[-1] += part
        else:
            joined.append(part)
        after_initial = is_initial
    return joined


def _without_prefix(parts: list[str], text: str) -> list[str]:
    start = 0
    while start < len(parts) - 1 and (parts[start] == "the" or parts[start] in words("honorific")):
        start += 1
    # One word after these is too little: "Mrs. Cratchit" is not "Cratchit".
    if len(parts) - start > 2 and parts[-1].isalpha():
        is_article = parts[start] in ("a", "an") and not text.startswith("a.")
        is_wife = parts[start] in words("feminine") and parts[start + 1] in words("male")
        if is_article or (parts[start] in words("feminine") and not is_wife):
            start += 1
    is_lost = start == len(parts) - 1 and parts[start] in words("function") and parts[start] != "us"
    return parts if is_lost else parts[start:]  # "The Who"


def _without_legal_suffix(parts: list[str]) -> list[str]:
    # "Morris & Co." keeps its suffix, without which it would be its founder.
    while len(parts) > 1 and parts[-1] in words("legal") and parts[-2] != "and":
        parts.pop()
    return parts
