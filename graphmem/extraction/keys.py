"""Keys: the form in which two spellings of one name are equal."""

import re
import unicodedata

QUALIFIER = "|"

_WORD = re.compile(r"\w+(?:\+\+|#)?")
_POSSESSIVE = re.compile(r"\s?['’]s$")
_LEADING = frozenset("the mr dr prof sir".split())
_LEGAL = frozenset("inc corp corporation ltd llc plc gmbh co".split())


def name_key(name: str) -> str:
    """Fold case, accents, punctuation, a leading article or honorific and a legal suffix."""
    folded = unicodedata.normalize("NFKD", name).casefold()
    plain = "".join(letter for letter in folded if not unicodedata.combining(letter))
    words = _WORD.findall(_POSSESSIVE.sub("", plain)) or plain.split()
    if len(words) > 1 and words[0] in _LEADING:
        del words[0]
    if len(words) > 1 and words[-1] in _LEGAL:
        del words[-1]
    return " ".join(words)


def bare(key: str) -> str:
    """The key without the qualifier that tells namesakes apart."""
    return key.partition(QUALIFIER)[0]


def shorter(key: str, type: str) -> str:
    """The shorter key that this name could explain, or ""."""
    if QUALIFIER in key:
        return "" if type == "Place" else bare(key)
    return key.rpartition(" ")[2] if type == "Person" and " " in key else ""
