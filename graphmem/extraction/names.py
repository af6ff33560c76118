"""Finding names by their capitals.

A run of capitalised words loses what is capitalised for another reason (a sentence's first word,
a date, a job title), and is then joined to its neighbours over words such as "of".
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import regex

from graphmem.extraction.keys import name_key
from graphmem.extraction.lexicon import is_listed, is_ordinary, words
from graphmem.rows import UNTYPED, Mention

LONGEST_NAME = 120  # characters

_LETTER = r"[\p{Lu}\p{Ll}\p{M}\dʿʾʻ]"
_WORD = rf"""
    (?: (?:\p{{Lu}}\.){{2,6}}                                     # U.S.
      | (?:\p{{Lu}}|Mrs?|Ms|Dr|Prof|St|Mt|Ft|Rev|Gen|Col|Lt|Capt|Sgt|Sen|Gov)\.(?=\s{{1,2}}\p{{Lu}})
      | (?:[ae]l-|[dl]['’]|[a-z]{{1,3}}|\d)?\p{{Lu}}{_LETTER}*+     # al-Amin, iPhone, 3M
        (?: [-–&.](?=[\p{{Lu}}\d])(?<!\p{{Ll}}\.){_LETTER}++         # Rolls-Royce, AT&T, GPT-4
          | ['’](?!(?:s|t|d|m|ll|re|ve)\b){_LETTER}++             # O'Brien
          | -(?!(?:born|led|run|made|era|like|only|wide|style|class|based)\b)\p{{Ll}}{{2,5}}\b(?<!ed)
          | \.(?:js|com|org|net|io|ai)\b
        ){{0,4}}
        (?:\+\+|\#)? )
"""
_SPACE = r"(?:[ \xa0]|[ ]?\r?\n[ ]{0,8})"
_PARTICLE = r"(?:d[aeiou]|de[lnrs]|della|d[ao]s|v[ao]n|zu|te[nr]|l[ae]|[ae]l|bint?|ibn|y|a[fv]|v\.)"
_NICKNAME = r"""(?:["“][ ]?\p{Lu}\p{Ll}{1,12}[ ]?["”][ ])"""
_RUN = regex.compile(
    rf"""(?<![\p{{Lu}}\p{{Ll}}\d/\\@=\#$]|\w[._])
    (?:\d{{1,3}}(?:st|nd|rd|th)[ ])?
    {_WORD} (?:{_SPACE} (?:{_PARTICLE}[ ]){{0,2}} {_NICKNAME}? {_WORD}){{0,11}} (?!_\w|['’]t\b)""",
    regex.VERBOSE,
)
_TOKEN = re.compile(r"\S+")
_MARKUP = " \t\r\n*_#>-+•[(`"
_OPENING_PUNCTUATION = ":|\"“‘'«—!?"
_NEXT_WORD = re.compile(r" ?(['’]\w+|\w+|\S)")
_NUMBER_AFTER = re.compile(r" \d{1,3}(?:\.\d{1,2})?(?![\w%]|[,.:/–-]\d| ?[–-] ?\d)")
_YEAR_BEFORE = re.compile(r"(?<![\d–-])(?:1[89]|20)\d\d(?: ?[–-] ?\d\d(?:\d\d)?)? \Z")
_LEGAL_AFTER = re.compile(r" ?, (?:Inc|Ltd|LLC|Jr|Sr)\b| (?:plc|ltd|inc)\b")
_ADVERB_OR_PARTICIPLE = re.compile(r"\w{3}(?:ly|[^e]ed)$")


class Usage:
    """How one source writes its words where their position forces no capital."""

    def __init__(self, text: str) -> None:
        self._text = text

    @cached_property
    def capitalised(self) -> set[str]:
        return set(re.findall(r" (?<=[a-z,;] )([A-Z]\w+)(?! [A-Z])", self._text))

    @cached_property
    def lower(self) -> set[str]:
        return set(self._text.split())


@dataclass(slots=True)
class _Run:
    start: int
    end: int
    words: list[str]  # in lower case, without their full stops
    opens: bool = False  # its first capital is forced
    type: str = UNTYPED


def capitalised_names(
    text: str, start: int, end: int, usage: Usage, sentence_start: int
) -> Iterator[Mention]:
    """The names in `text[start:end]`, a stretch of the sentence that begins at `sentence_start`."""
    runs: list[_Run] = []
    for match in _RUN.finditer(text, start, end):
        for run in _trimmed(text, match.start(), match.end(), sentence_start, usage):
            gap = text[runs[-1].end : run.start].strip() if runs else ""
            if gap and _belong_together(runs[-1], gap, run):
                runs[-1].words += [gap, *run.words]
                runs[-1].end = run.end
            else:
                runs.append(run)
    taken = start
    for run in runs:
        if run.start >= taken and _is_name(text, run, usage):
            _widen(text, run, taken, end)
            taken = run.end
            yield mention_at(text, run.start, run.end, run.type)


def mention_at(text: str, start: int, end: int, type: str = UNTYPED) -> Mention:
    name = text[start:end]
    return Mention(start, end, " ".join(name.split()), name_key(name), type)


def next_word(text: str, at: int) -> str:
    """The word, clitic or mark that follows a position."""
    following = _NEXT_WORD.match(text, at + text.startswith("\n", at), at + 40)
    return following[1].replace("’", "'") if following else ""


def _trimmed(text: str, start: int, end: int, sentence_start: int, usage: Usage) -> list[_Run]:
    """What is left of a run without its opening word, its dates and its job title."""
    before = text[max(sentence_start, start - 12) : start].rstrip(_MARKUP)
    opens = not before or before[-1] in _OPENING_PUNCTUATION or not before.strip("0123456789.)")
    parts = text[start:end].lower().replace(".", "").split()
    first, last = 0, len(parts)
    if opens and _is_opener(parts, text[start:end], usage):
        first = 1
    while first < last and parts[first] in words("calendar") and not _names_one(parts[first:]):
        first += 1
    while first < last and (
        parts[last - 1].endswith("day") and parts[last - 1] in words("calendar")
    ):
        last -= 1
    person = _after_role(parts, first, last)
    if (first, last, person) == (0, len(parts), 0):
        return [_Run(start, end, parts, opens)]
    spans = [token.span() for token in _TOKEN.finditer(text, start, end)]
    pieces = [(first, last, UNTYPED)]
    if person:  # "British Prime Minister Tony Blair"
        office = next(i for i in range(first, person) if parts[i] in words("office"))
        pieces = [(first, office, UNTYPED), (person, last, "Person")]
    return [
        _Run(spans[a][0], spans[b - 1][1], parts[a:b], opens and a == 0, type)
        for a, b, type in pieces
        if a < b
    ]


def _is_opener(parts: list[str], written: str, usage: Usage) -> bool:
    """Whether a run's first word is capitalised only because it comes first."""
    word = parts[0]
    if written[:2].isupper() and word in ("us", "who", "it"):
        return False
    if word in words("opener"):
        return not (word == "will" and len(parts) > 1) and written[1:2] != "."
    if len(parts) == 1 or not is_ordinary(word) or word in words("rank"):
        return False
    rest_is_a_name = parts[1] in words("given") or parts[1] in words("honorific")
    if word in words("head_first") or (word in words("role") and rest_is_a_name):
        return False
    return (
        rest_is_a_name
        or _ADVERB_OR_PARTICIPLE.search(word) is not None
        and word != "united"
        and not is_listed(parts[1])
    )


def _names_one(parts: list[str]) -> bool:
    """Whether a word of the calendar begins a name here: "April Jones", "Sunday Times"."""
    if len(parts) == 1 or parts[1] in words("calendar") or parts[1] in words("function"):
        return False
    return parts[0] in ("april", "may", "june", "august", "jan") or is_listed(parts[1])


def _after_role(parts: list[str], first: int, last: int) -> int:
    """Where a person's name begins after a job title in the run, or 0."""
    if last - first < 2 or is_listed(parts[last - 1]) and last - first < 3:
        return 0
    for at in range(last - 1, first, -1):
        role, word = parts[at - 1], parts[at]
        is_title = role in words("role") or (
            role in ("king", "queen", "emperor") and at - 1 == first and last - at > 1
        )
        if is_title and word not in words("office") and word not in words("suffix"):
            is_person = word in words("given") or not is_listed(word)
            return at if is_person and not _is_head(parts[last - 1]) else 0
    return 0


def _is_head(word: str) -> bool:
    return word in words("head")


def _belong_together(left: _Run, gap: str, right: _Run) -> bool:
    """Whether two runs and the word between them are one name."""
    if len(gap) > 6 or len(left.words) > 10 or right.type == "Person":
        return False
    last = left.words[-1]
    if gap in ("of", "of the"):
        if last in words("role") or (left.opens and len(left.words) == 1 and _is_plain(last)):
            return False
        is_single = len(left.words) == 1 and right.words[-1] not in words("head_organization")
        return (
            is_single
            or is_listed(last)
            or last in words("suffix")
            or left.words[0] in words("rank")
        )
    if gap in ("for", "on", "for the"):
        return last in words("institution")
    if gap == "and":  # "Department of Health and Safety"
        return (
            "of" in left.words
            and _is_plain(last)
            and is_ordinary(right.words[0])
            and len(right.words) < 3
        )
    if gap in ("'s", "’s"):  # "St. Mary's Church", "People's Republic"
        return (
            left.words[0] in ("st", "saint")
            or (len(right.words) == 1 and _is_head(right.words[0]))
            or last in ("people", "women", "men", "children")
        )
    if gap == "the":  # "Alexander the Great"
        return len(right.words) == 1 and (last in words("given") or last in words("suffix"))
    return gap in ("&", "upon")


def _is_plain(word: str) -> bool:
    """An everyday word that is not the kind of noun on which names are built."""
    return is_ordinary(word) and not _is_head(word) and word not in words("rank")


def _is_name(text: str, run: _Run, usage: Usage) -> bool:
    written = text[run.start : run.end]
    if len(written) > LONGEST_NAME:
        return False
    if len(run.words) > 1:
        is_shouted = written.isupper() and all(map(is_listed, run.words))
        return not is_shouted and not words("nameless").issuperset(run.words)
    word = run.words[0]
    if len(word) == 1:
        return word in "cr" and not run.opens and written.isalpha()  # the languages
    if written.isupper() and word in ("us", "who"):
        return True
    if word in words("nameless") or word in words("opener") or _is_head(word):
        return run.type == "Person" or (word == "will" and not run.opens)
    if written.isupper():
        return len(word) < 4 or not is_listed(word)
    return not run.opens or _opens_as_name(written, next_word(text, run.end), usage)


def _opens_as_name(written: str, following: str, usage: Usage) -> bool:
    """Whether a lone word that opens a sentence is a name."""
    word = written.lower()
    if not written[1:].islower() or word in words("place") or word in words("demonym"):
        return not is_ordinary(word.partition("-")[0])
    if following in words("determiner") or following in ("me", "it", "you", "us", "them"):
        return written in usage.capitalised and not is_listed(word)  # most likely a verb
    if word in words("given"):
        return True
    if written in usage.capitalised:
        return word not in usage.lower or not is_ordinary(word)
    if is_ordinary(word.partition("-")[0]) or word in usage.lower:
        return False
    is_plural = word.endswith("s") and following in ("are", "were", "have", "can", "of", "from")
    return not is_plural


def _widen(text: str, run: _Run, start: int, end: int) -> None:
    """Take in a number or suffix that is part of the name: "Apollo 11", "2002 World Cup"."""
    if suffix := _LEGAL_AFTER.match(text, run.end, end):
        run.end = suffix.end()
    elif number := _NUMBER_AFTER.match(text, run.end, end):
        following = next_word(text, number.end())
        counts = following.isalpha() and following not in words("function")
        if (
            not counts
            and run.words[-1] not in words("place")
            and run.words[-1] not in words("given")
        ):
            run.end = number.end()
    is_event = len(run.words) > 1 and not words("head_event").isdisjoint(run.words)
    if is_event and (year := _YEAR_BEFORE.search(text, max(start, run.start - 12), run.start)):
        run.start = year.start()
