"""Tell a text's own markup from what only looks like it, in a fenced block of code."""

import re
from bisect import bisect_right
from collections.abc import Iterator

# In a list, a fence stands at any depth. Tildes that far in more often underline something.
_FENCE = re.compile(
    r"^(?:[ \t]*+(?:[-*+] +|\d+[.)] +)?(`{3,}+)[^`\n]*+|[ \t]{0,3}(~{3,}+).*+)$", re.MULTILINE
)


def outside_fences(pattern: re.Pattern[str], text: str) -> Iterator[re.Match[str]]:
    """The matches that begin outside code. A block that is never closed runs to the end."""
    edges, opening = [], ""
    for found in _FENCE.finditer(text) if "```" in text or "~~~" in text else ():
        fence = found[1] or found[2]
        if fence.startswith(opening):
            edges.append(found.end() if opening else found.start())
            opening = "" if opening else fence
    return (m for m in pattern.finditer(text) if bisect_right(edges, m.start()) % 2 == 0)
