"""Numbers in square brackets, where they are citations and not code such as `arr[0]`."""

import re
from collections.abc import Callable, Container, Iterable, Iterator

_NUMBERS = r"\[\d{1,4}(?:\s*[,;]\s*\d{1,4})*\]"
_CODE_OR_CITATIONS = re.compile(
    rf"""
    \A\s*(?:\{{|\[\s*["{{\[]).*                   # a text that is JSON
    | (?P<fence>```|~~~).*?(?:(?P=fence)|\Z)      # a block of code
    | `[^`\n]*+`?                                 # a span of code
    | [A-Za-z0-9_)][*+]?(?:{_NUMBERS})+           # an index, or a list that follows an operand
    | (?:[=(\[]|":|\ [*+])\ ?{_NUMBERS}(?:(?:,\ ?)?{_NUMBERS})*  # a value, unlike "**bold** [1]"
    | {_NUMBERS}\(                                # a link
    | (?P<space>\ ?)(?P<citations>(?:{_NUMBERS}(?!\())+)
    """,
    re.VERBOSE | re.DOTALL,
)
_MAY_OPEN_CITATION = re.compile(r" ?(?:\[[\d,;\s]{0,40}\]?)*\Z")
# Also as models write them unasked: [1-3], [^1], [Source 1], 【1】 and 【1†source】.
_ANY_CITATION = re.compile(
    r"[\[【［](?:\^|[A-Za-z]{1,10} )?"
    r"(\d{1,4}(?:\s*[-–,;，、]\s*\d{1,4})*)(?:†[^\]】\n]{0,80})?[\]】］]"
)
_RANGE = re.compile(r"(\d+)(?:\s*[-–]\s*(\d+))?")
LIKELY = range(1, 100)  # what a model may cite by mistake, unlike [0] or [2024]


def cited_numbers(text: str) -> set[int]:
    """All that may be citations, even one that clings to its word."""
    found = set[int]()
    for group in _ANY_CITATION.findall(text):
        for first, last in _RANGE.findall(group):
            ends = int(first), int(last or first)
            found.update(ends, range(*ends) if ends[1] in LIKELY else ())
    return found


def cited_claims(text: str) -> list[str]:
    """The text before each citation, from the one before it."""
    return [claim for claim in _ANY_CITATION.split(text)[:-1:2] if claim.strip()]


def renumber(
    text: str, new_number: Callable[[int], int | None], known: Container[int] | None = None
) -> str:
    """A citation for which there is no new number is removed.

    Given the numbers that are `known` to be citable, brackets that read as data are left alone.
    """

    def group(match: re.Match[str]) -> str:
        old = [int(n) for n in re.findall(r"\d+", match[0])]
        new = list(map(new_number, old))
        if new == old or (known is not None and _is_data(old, known)):
            return match[0]
        return "".join(f"[{number}]" for number in new if number is not None)

    def rewritten(match: re.Match[str]) -> str:
        if not match["citations"]:
            return match[0]
        kept = re.sub(_NUMBERS, group, match["citations"])
        return kept and match["space"] + kept

    return _CODE_OR_CITATIONS.sub(rewritten, text)


def _is_data(numbers: list[int], known: Container[int]) -> bool:
    """As a year is, an interval from 0, or a list in which most numbers stand for nothing."""
    unknown = [number for number in numbers if number not in known]
    return any(n not in LIKELY for n in unknown) or len(unknown) > max(1, len(numbers) / 2)


def keep_citations(pieces: Iterable[str], valid: Container[int]) -> Iterator[str]:
    """The text without citations to what the context lacks, however it was cut into pieces."""

    def checked(text: str) -> str:
        return renumber(text, lambda number: number if number in valid else None, valid)

    text, given = "", 0
    for piece in pieces:
        text += piece
        undecided = _MAY_OPEN_CITATION.search(text, max(0, len(text) - 200))
        if ready := checked(text[: undecided.start() if undecided else None])[given:]:
            given += len(ready)
            yield ready
    if rest := checked(text)[given:]:
        yield rest
