"""Numbers in square brackets, where they are citations and not code such as `arr[0]`."""

import re
from collections.abc import Callable, Container, Iterable, Iterator

_NUMBERS = r"\[\d{1,4}(?:\s*[,;]\s*\d{1,4})*\]"
_CODE_OR_CITATIONS = re.compile(
    rf"""
    ```.*?(?:```|\Z) | `[^`\n]*+`?                # a block or a span of code
    | [A-Za-z0-9_)][*+]?(?:{_NUMBERS})+           # an index, or a list that follows an operand
    | (?:[=(]|\ [*+])\ ?(?:{_NUMBERS})+           # a list as a value, unlike "**bold** [1]"
    | (?P<space>\ ?)(?P<citations>(?:{_NUMBERS})+)
    """,
    re.VERBOSE | re.DOTALL,
)
_MAY_OPEN_CITATION = re.compile(r" ?(?:\[[\d,;\s]{0,40}\]?)*\Z")


def cited_numbers(text: str) -> set[int]:
    """All that may be citations, even one that clings to its word."""
    return {int(n) for group in re.findall(_NUMBERS, text) for n in re.findall(r"\d+", group)}


def renumber(text: str, new_number: Callable[[int], int | None]) -> str:
    """A citation for which there is no new number is removed."""

    def rewritten(match: re.Match[str]) -> str:
        if not match["citations"]:
            return match[0]
        numbers = (new_number(int(n)) for n in re.findall(r"\d+", match["citations"]))
        kept = "".join(f"[{number}]" for number in numbers if number is not None)
        return kept and match["space"] + kept

    return _CODE_OR_CITATIONS.sub(rewritten, text)


def keep_citations(pieces: Iterable[str], valid: Container[int]) -> Iterator[str]:
    """The text without citations to what the context lacks, however it was cut into pieces."""

    def checked(text: str) -> str:
        return renumber(text, lambda number: number if number in valid else None)

    text, given = "", 0
    for piece in pieces:
        text += piece
        undecided = _MAY_OPEN_CITATION.search(text, max(0, len(text) - 200))
        if ready := checked(text[: undecided.start() if undecided else None])[given:]:
            given += len(ready)
            yield ready
    if rest := checked(text)[given:]:
        yield rest
