"""Sentence boundaries, for prose in any script and for Markdown."""

import re
from collections.abc import Iterator

ABBREVIATIONS = frozenset(
    "mr mrs ms mx dr prof rev fr hon st mt ft gen col maj lt capt cmdr adm sgt gov sen rep pres "
    "messrs mme mlle vs v cf e.g i.e viz approx ca c b d fig figs eq vol ch pp op".split()
)
# These end a sentence as often as not, so the next word decides.
_MAY_END = frozenset("inc ltd co corp bros jr sr esq etc al dept univ ave".split())
_BEFORE_NUMBER = frozenset(
    "no nos p art sec jan feb mar apr jun jul aug sep sept oct nov dec".split()
)
_OPENERS = frozenset(
    "The This That These It Its He She His Her They Their We I You In On At As But After "
    "When There However".split()
)

_MARKER = r"[ \t]*(?:\#{1,6}[ \t]|[-*+•][ \t]|\d{1,3}[.)][ \t]|\||```|~~~|(?:---+|===+)\s)"
_BLOCK_END = re.compile(
    rf"\n(?=[ \t\r]*\n|{_MARKER})"
    r"|^[ \t]*(?:\#{1,6}[ \t]|\||```|~~~|---|===)[^\n]*"
    r"|[\f\u2029]",
    re.MULTILINE,
)
_STOP = re.compile(
    r"""[。！？।؟]+[”’」』）)]*"""
    r"""|(?<![.!?…])[.!?…]++["'”’»)\]*_]*+(?:\[\d{1,3}\])*+(?=\s+(\w{1,12}|\S))"""
)
_LAST_WORD = re.compile(r"(?<![\w'’])[\w.]+\Z")
_LONGEST_ABBREVIATION = 12


def sentence_spans(text: str) -> list[tuple[int, int]]:
    """The start and end of each sentence. Together they cover all but the white space."""
    spans = []
    start = 0
    for end in _breaks(text):
        piece = text[start:end]
        if sentence := piece.strip():
            first = end - len(piece.lstrip())
            spans.append((first, first + len(sentence)))
        start = end
    return spans


def _breaks(text: str) -> Iterator[int]:
    start = 0
    for end in [*(block.end() for block in _BLOCK_END.finditer(text)), len(text)]:
        for stop in _STOP.finditer(text, start, end):
            if _ends_sentence(text, stop, start):
                yield stop.end()
        yield end
        start = end


def _ends_sentence(text: str, stop: re.Match[str], block_start: int) -> bool:
    following = stop[1]
    if following is None:
        return True
    if (following[0].islower() and following.islower()) or following in ",;:)":
        return False
    at = stop.start()
    last = _LAST_WORD.search(text, max(block_start, at - _LONGEST_ABBREVIATION), at)
    if stop[0] != "." or not last:
        return True
    word = last[0].lower()
    if word.isdigit():
        numbers_a_list = at - block_start < 12 and not text[block_start : last.start()].strip(
            " \t\n#"
        )
        return not numbers_a_list
    if word in ABBREVIATIONS and (len(word) > 1 or last[0].islower()):
        return False
    if word in _BEFORE_NUMBER:
        return not following[0].isdigit()
    is_initial = last[0][-1].isalpha() and word[-2:-1] in ("", ".") and word[-1] != word[-1].upper()
    return following in _OPENERS if is_initial or word in _MAY_END else True
