"""What queries and look-ups return: the same from Python, REST and `--json`."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal, NamedTuple

from graphmem.models.usage import Usage
from graphmem.timelines import FactStatus


@dataclass
class Quote:
    """A span of a source: `text` is exactly the source's `text[start:end]`."""

    source_id: str
    start: int
    end: int
    text: str
    title: str  # of the source; it may be empty


@dataclass
class Neighbour:
    """A message next to the one that was found."""

    source_id: str
    speaker: str
    text: str


@dataclass
class Why:
    terms: list[str] = field(default_factory=list)  # the question's words that it holds
    entity: str | None = None  # the name that led to it,
    from_passage: str | None = None  # from the passage with this id
    corrects: list[str] = field(default_factory=list)  # ids of earlier passages that it revises


@dataclass
class Passage(Quote):
    id: str
    space: str
    score: float
    relevant: bool  # worth a place in the context
    why: Why
    citation: int | None = None
    kind: str = "document"
    section: list[str] = field(default_factory=list)
    location: str = ""
    timestamp: datetime | None = None
    metadata: dict[str, Any] = field(default_factory=dict)
    conversation: str = ""
    speaker: str = ""
    before: Neighbour | None = None
    after: Neighbour | None = None
    page: int | None = None  # on which it begins, where `location` names one
    position: int = 0  # of a message, in its conversation


@dataclass
class Entity:
    id: str
    name: str
    type: str
    aliases: list[str] = field(default_factory=list)
    qualifier: str = ""  # what tells it from a namesake
    description: str = ""

    @property
    def full_name(self) -> str:
        return f"{self.name} ({self.qualifier})" if self.qualifier else self.name


@dataclass
class Fact:
    subject: str
    predicate: str
    object: str
    subject_id: str
    object_id: str | None  # None when the object is plain text
    by_llm: bool = False  # else it is a link between the names of one sentence
    slot: str = ""
    since: str | None = None  # ISO dates, perhaps only a year or a month
    until: str | None = None
    superseded: bool = False
    learned_at: datetime | None = None
    source_ids: list[str] = field(default_factory=list)
    evidence: list[Quote] = field(default_factory=list)
    citation: int | None = None
    status: FactStatus = "current"  # today, or at `as_of`

    def __str__(self) -> str:
        dates = [f"{word} {date}" for word in ("since", "until") if (date := getattr(self, word))]
        status = "superseded" if self.superseded else self.status
        notes = ", ".join(dates + [status] * (status not in ("current", "negated")))
        return f"{self.subject} {self.predicate} {self.object}" + (f" ({notes})" if notes else "")


@dataclass
class Finding:
    """One point of a community's report."""

    text: str
    source_ids: list[str]  # that it cites


@dataclass
class CommunityInfo:
    """A community."""

    id: str
    level: int
    title: str
    summary: str
    size: int  # in chunks
    by_llm: bool = False
    space: str = ""
    source_ids: list[str] = field(default_factory=list)  # that its summary is drawn from
    citation: int | None = None
    findings: list[Finding] = field(default_factory=list)  # if the LLM wrote it

    @property
    def report(self) -> str:
        """The summary, and then a line for each finding."""
        return "\n- ".join([self.summary, *(finding.text for finding in self.findings)])


@dataclass
class CommunityTree(CommunityInfo):
    """A community within the tree. `children` is filled as deep as was asked."""

    parent: str | None = None
    child_count: int = 0
    children: list["CommunityTree"] = field(default_factory=list)
    entities: list[Entity] = field(default_factory=list)  # the most mentioned


@dataclass
class CommunityDetail(CommunityInfo):
    ancestors: list[CommunityInfo] = field(default_factory=list)  # coarsest first
    cited: list["SourceQuote"] = field(default_factory=list)  # one for each of its `source_ids`
    child_count: int = 0
    source_count: int = 0
    entity_count: int = 0


@dataclass
class MapPoint:
    """An entity, in the one community that holds it."""

    id: str
    name: str
    type: str
    mentions: int
    x: float
    y: float
    radius: float


@dataclass
class MapRegion:
    """A community as a circle, inside its parent's. What was asked for has radius 1, at (0, 0).

    One with neither `regions` nor `points` has not been opened: ask for it as the `root`.
    """

    id: str | None  # None for the whole space
    title: str
    size: int  # in chunks
    x: float = 0.0
    y: float = 0.0
    radius: float = 1.0
    regions: list["MapRegion"] = field(default_factory=list)
    points: list[MapPoint] = field(default_factory=list)


@dataclass
class Matches:
    """How many passages hold all of these words of the question, whether returned or not."""

    words: list[str]
    passages: int
    rows: int | None = None  # where they are parts of a table, its rows that hold the words


@dataclass
class Result:
    mode: str  # the one that served the query: "auto" becomes "local", "global" or "vector"
    context: str = ""
    context_tokens: int = 0
    found: bool = False  # whether anything relevant was
    passages: list[Passage] = field(default_factory=list)
    entities: list[Entity] = field(default_factory=list)
    facts: list[Fact] = field(default_factory=list)
    communities: list[CommunityInfo] = field(default_factory=list)
    follow_ups: list[str] = field(default_factory=list)  # that mode "deep" asked
    answer: str | None = None
    truncated: bool = False  # the answer stopped at the model's length limit
    cached: bool = False
    unsupported: list[str] | None = None  # with `verify`: claims that the evidence lacks
    usage: Usage = field(default_factory=Usage)
    respelled: dict[str, str] = field(default_factory=dict)  # the question's words, as searched
    missing: list[str] = field(default_factory=list)  # its names that no readable source holds
    matches: Matches | None = None
    undated: int = 0  # sources that `since`, `until` or `as_of` could not judge
    notes: list[str] = field(default_factory=list)  # what the context says of these last three

    def cited(self) -> dict[int, Passage | Fact | CommunityInfo]:
        """What each number in the context stands for."""
        items: list[Passage | Fact | CommunityInfo] = [
            *self.facts,
            *self.communities,
            *self.passages,
        ]
        return dict(sorted({item.citation: item for item in items if item.citation}.items()))


@dataclass
class AliasReason:
    name: str
    why: str


@dataclass
class EntityDetail(Entity):
    mentions: int = 0  # in so many chunks
    source_ids: list[str] = field(default_factory=list)  # of the chunks that were read
    merges: list[AliasReason] = field(default_factory=list)
    facts: list[Fact] = field(default_factory=list)
    neighbours: list[Entity] = field(default_factory=list)
    namesakes: list[Entity] = field(default_factory=list)
    communities: list[CommunityInfo] = field(default_factory=list)  # coarsest first
    fact_count: int = 0  # of which `facts` has the first `limit`
    truncated: bool = False  # it is in so many chunks that only the newest were read
    source_count: int = 0


@dataclass
class EntityMatch(Entity):
    mentions: int = 0  # in so many chunks
    matched: str = ""  # the name or alias that the search found
    is_typo: bool = False  # it was found only by allowing for one


@dataclass
class SourceQuote(Quote):
    """A source in a list, with a span that shows why it is there."""

    timestamp: datetime | None
    chunks: int  # of it, that mention the entity or lie in the community


@dataclass
class TimelineEntry:
    """A fact that began or ended, or else a dated source that mentions the entity."""

    date: str  # ISO, perhaps only a year or a month
    kind: Literal["began", "ended", "mentioned"]
    fact: Fact | None = None
    source: SourceQuote | None = None


@dataclass
class EntityEdit:
    """A merge or a split by hand. An entity is None once no source names it."""

    id: str
    action: Literal["merge", "split"]
    made_at: datetime
    entity: Entity | None  # that was kept, or split
    other: Entity | None  # that was merged into it, or set apart


@dataclass
class Path:
    """`hops[i]` links `entities[i]` and `entities[i + 1]`. Both are empty if there is no path."""

    entities: list[Entity] = field(default_factory=list)
    hops: list[Fact] = field(default_factory=list)
    namesakes: list[Entity] = field(default_factory=list)  # that the two names could also mean


@dataclass
class SourcePart:
    """Where a page, slide, sheet or row begins in a source's text."""

    start: int
    label: str


@dataclass
class SourceInfo:
    id: str
    title: str
    kind: str
    timestamp: datetime | None
    learned_at: datetime | None
    metadata: dict[str, Any]
    text: str  # in a listing, only its opening
    # Only of a source that was asked for by its id:
    file: str = ""  # that it was read from
    parts: list[SourcePart] = field(default_factory=list)
    is_markdown: bool = False  # as most formats are once they are read; else it is plain text
    conversation: str = ""
    speaker: str = ""


class Event(NamedTuple):
    """One step of a streamed reply."""

    type: str
    data: Any
