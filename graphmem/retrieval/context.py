"""Fit the evidence into a numbered context, within a budget of tokens."""

from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import accumulate

from graphmem.results import CommunityInfo, Fact, Neighbour, Passage, Quote, Result
from graphmem.retrieval.citations import renumber
from graphmem.retrieval.headings import file_name, headings_of
from graphmem.retrieval.notes import leaves_out_matches, notes_on
from graphmem.retrieval.transcript import day_line, transcript
from graphmem.text.tokens import clip, count_tokens

NOTHING = "Nothing relevant was found."
NEIGHBOUR_TOKENS = 60
NEIGHBOURS_FROM = 600  # tokens of budget earn a message its neighbours before the last passages
SPARE = 0.2  # of the budget is first offered to facts, neighbours and a summary
BETWEEN_BLOCKS = 2  # tokens
CLIPPED_AT_LEAST = 150  # tokens; a long passage is clipped only if so much of it fits
SHARED_SOURCES = 2  # `auto` adds a summary that is drawn from so many of the cited sources


@dataclass
class Block:
    text: str
    message: Passage | None = None  # that it shows


class _Page:
    def __init__(self, budget: int) -> None:
        self.blocks: list[Block] = []
        self.room = budget
        self.neighbours: set[str] = set()  # the ids of the messages that need not be shown again
        self._said: defaultdict[str, list[str]] = defaultdict(list)
        self._days = {""}

    def add(
        self,
        label: str,
        text: str,
        origin: str = "",
        spare: int = 0,
        message: Passage | None = None,
    ) -> int | None:
        """The block's number, or None if it does not leave `spare` tokens or repeats its origin."""
        identity, said = " ".join(text.casefold().split()), self._said[origin]
        if any(identity == each or (len(identity) > 80 and identity in each) for each in said):
            return None
        day = day_line(message) if message else ""
        for_day = 0 if day in self._days else count_tokens(day) + 1
        number, room = len(self.blocks) + 1, self.room - spare - for_day
        block = f"[{number}] {label}\n{text}" if label else f"[{number}] {text}"
        if (cost := count_tokens(block) + BETWEEN_BLOCKS) > room:
            is_long = cost > 3 * CLIPPED_AT_LEAST and room > CLIPPED_AT_LEAST
            if spare or (not is_long and (self.blocks or room < 12)):
                return None
            block = clip(block, room - 5) + "…"
            cost = room
        self.blocks.append(Block(block, message))
        said.append(identity)
        self._days.add(day)
        self.room -= cost + for_day
        return number

    def extend(self, number: int, before: str = "", after: str = "") -> None:
        if (cost := count_tokens(before) + count_tokens(after) + 2) <= self.room:
            block = self.blocks[number - 1]
            block.text = "\n".join(filter(None, [before, block.text, after]))
            self.room -= cost

    def text(self) -> str:
        """Models attend most to the start and the end, so the weakest stand in the middle.

        Messages come after the rest, in the order in which they were said.
        """
        texts = [block.text for block in self.blocks if not block.message]
        said = transcript((block.message, block.text) for block in self.blocks if block.message)
        return "\n\n".join([*texts[::2], *texts[1::2][::-1], *said])


def assemble(result: Result, budget: int, always_summarise: bool = False) -> None:
    """Set the context, and the citation of all that is in it."""
    # Whether a list is cut shows only once the page is full, and saying so takes room.
    for is_cut in (False, True):
        result.notes = _fitting(notes_on(result, is_cut), budget)
        page = _Page(budget - sum(count_tokens(note) + BETWEEN_BLOCKS for note in result.notes))
        _fill(page, result, always_summarise)
        if not page.blocks or not leaves_out_matches(result):
            break
    result.found = bool(page.blocks)
    if result.found:
        result.context = "\n\n".join(filter(None, ["\n".join(result.notes), page.text()]))
    else:
        result.context = clip(" ".join([NOTHING, *result.notes]), budget)
    result.context_tokens = count_tokens(result.context)


def overheads(passages: Sequence[Passage]) -> list[int]:
    """The tokens that each passage's block takes besides its text."""
    days, costs, count = {""}, [], cache(count_tokens)  # most messages open alike
    for passage, heading in zip(passages, headings_of(passages), strict=True):
        day = day_line(passage) if passage.conversation else ""
        opening = "".join(f"{line}\n" for line in (day * (day not in days), heading) if line)
        costs.append(count(f"[10] {opening}{passage.speaker}") + BETWEEN_BLOCKS)
        days.add(day)
    return costs


def _fitting(notes: list[str], budget: int) -> list[str]:
    """Notes must not crowd out the evidence."""
    costs = accumulate(count_tokens(note) for note in notes)
    return [note for note, cost in zip(notes, costs, strict=True) if cost <= budget // 3]


def _fill(page: _Page, result: Result, always_summarise: bool) -> None:
    """Most of the passages, then what they do not say, and then the other passages."""
    items: list[Passage | Fact | CommunityInfo]
    items = [*result.passages, *result.facts, *result.communities]
    for item in items:
        item.citation = None
    if result.mode == "global":
        for community in result.communities:
            _add_community(page, community)
        has_more = result.facts or any(passage.relevant for passage in result.passages)
        _add_findings(page, result.communities, page.room // 2 if has_more else 0)
    relevant = [passage for passage in result.passages if passage.relevant]
    waiting = deque(zip(relevant, headings_of(relevant), strict=True))
    spare, surrounded = int(SPARE * page.room), page.room // NEIGHBOURS_FROM
    while waiting and _add_passage(page, *waiting[0], result, spare * bool(page.blocks)):
        waiting.popleft()

    for fact in result.facts:
        if not any(_states(passage, fact) for passage in relevant):
            _add_fact(page, fact, [])
    cited = [passage for passage in relevant if passage.citation]
    _add_neighbours(page, cited[:surrounded], relevant)
    if result.mode != "global":
        sources = {passage.source_id for passage in cited}
        for community in result.communities[:1]:
            drawn = set(community.source_ids)
            if always_summarise or (community.by_llm and len(drawn & sources) >= SHARED_SOURCES):
                _add_community(page, community)

    for passage, heading in waiting:
        _add_passage(page, passage, heading, result)
    cited = [passage for passage in relevant if passage.citation]
    for fact in result.facts:
        if not fact.citation:
            _add_fact(page, fact, cited)
    _add_neighbours(page, cited[surrounded:], cited)


def _add_community(page: _Page, community: CommunityInfo) -> None:
    community.citation = page.add(f"Summary: {community.title}", community.summary)


def _add_findings(page: _Page, communities: list[CommunityInfo], spare: int) -> None:
    """Every report's first, then every report's second, as long as `spare` tokens are left."""
    for rank in range(max((len(each.findings) for each in communities), default=0)):
        for each in communities:
            if each.citation and rank < len(each.findings) and page.room > spare:
                page.extend(each.citation, after=f"- {each.findings[rank].text}")


def _add_passage(
    page: _Page, passage: Passage, heading: str, result: Result, spare: int = 0
) -> int | None:
    lines = [_said(passage.speaker, passage.text) if passage.speaker else passage.text]
    lines += [f"Outdated: {f}." for f in result.facts if f.superseded and _states(passage, f)]
    if correction := next((p for p in result.passages if passage.id in p.why.corrects), None):
        if not correction.citation:
            return None
        lines.append(f"(See the later [{correction.citation}].)")
    date = passage.timestamp.date().isoformat() if passage.timestamp else ""
    origin = f"{passage.title} {file_name(passage.source_id)} {date}"
    message = passage if passage.conversation else None
    passage.citation = page.add(heading, "\n".join(lines), origin, spare, message)
    return passage.citation


def _add_fact(page: _Page, fact: Fact, cited: list[Passage]) -> None:
    """A fact takes the number of a passage that states it; else it may earn a line of its own."""
    if stating := next((passage for passage in cited if _states(passage, fact)), None):
        fact.citation = stating.citation
    elif fact.by_llm:
        fact.citation = page.add("", str(fact))


def _add_neighbours(page: _Page, cited: list[Passage], passages: list[Passage]) -> None:
    """The turns around each cited message, unless they are among the `passages` themselves."""
    shown = page.neighbours
    shown.update(passage.source_id for passage in passages)

    def line(neighbour: Neighbour | None) -> str:
        if not neighbour or neighbour.source_id in shown:
            return ""
        shown.add(neighbour.source_id)
        return f"({_said(neighbour.speaker, clip(neighbour.text, NEIGHBOUR_TOKENS))})"

    for passage in cited:
        if passage.citation and (passage.before or passage.after):
            page.extend(passage.citation, line(passage.before), line(passage.after))


def _said(speaker: str, text: str) -> str:
    """A reply's citations were of another context, and would be taken for this one's."""
    if speaker == "assistant" and "[" in text:
        text = renumber(text, lambda _: None, known=())
    return f"{speaker}: {text}"


def _states(passage: Passage, fact: Fact) -> bool:
    return any(_holds(passage, quote) for quote in fact.evidence)


def _holds(passage: Passage, quote: Quote) -> bool:
    return passage.source_id == quote.source_id and passage.start <= quote.start < passage.end
