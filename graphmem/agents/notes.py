"""Notes: short sources that an agent writes, and the insights and digests made from them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from msgspec import structs
from pydantic import Field

from graphmem.batching import batched
from graphmem.documents import Document, Label, LastMoment, Metadata, Moment, Request
from graphmem.errors import BadReply, NotFound
from graphmem.index.listing import conversation_ids, timeline
from graphmem.ingest.commit import copies, replace_chunks
from graphmem.ingest.indexing import index_sources
from graphmem.ingest.removal import remove_sources
from graphmem.ingest.report import IngestReport
from graphmem.ingest.storing import SourceWriter
from graphmem.models.parallel import threads
from graphmem.retrieval.query import Query
from graphmem.rows import Chunk, Kind, Source, conversation_group
from graphmem.spaces import Edit, Space, now
from graphmem.state.base import ALL
from graphmem.state.conversations import ConversationHeader
from graphmem.state.upkeep import UpkeepMark
from graphmem.stores.protocol import Reader, Window

NOTE_CHARACTERS = 32_000
NOTE_KINDS: tuple[Kind, ...] = ("note", "insight", "digest")
UNSCORED = 0.5
LOGS_AT_ONCE = 100
TURN_MESSAGES = 100  # more than one turn can add, with all its tool calls

Forgettable = Literal["note", "insight", "digest", "document", "message"]


class NewNote(Request):
    text: str = Field(max_length=NOTE_CHARACTERS)
    id: Label | None = Field(None, description="Sending an id again replaces that note.")
    importance: float | None = Field(None, ge=0, le=1, description="Scored, if not given.")
    timestamp: Moment | None = Field(None, description="When it happened; by default now.")
    metadata: Metadata = {}
    conversation: Label | None = Field(
        None, description="It was learned from the user's latest message there, and goes with that."
    )

    def to_source(self, rows: Reader) -> Source:
        moment = self.timestamp or now()
        document = Document(text=self.text, id=self.id, timestamp=moment, metadata=self.metadata)
        evidence = _latest_user_message(rows, self.conversation) if self.conversation else []
        return structs.replace(
            document.to_source(), kind="note", importance=self.importance, evidence=evidence
        )


class Recall(Query):
    """The weights are enough to settle a near tie, and too little to lift a vague match."""

    kinds: list[Kind] | None = [*NOTE_KINDS, "message", "profile"]
    recency: float = Field(0.03, ge=0, le=100, description="Its weight, where relevance has 1.")
    importance: float = Field(0.03, ge=0, le=100, description="Its weight, where relevance has 1.")


class Listing(Request):
    """Which notes to list."""

    since: Moment | None = None
    until: LastMoment | None = None
    kinds: list[Literal["note", "insight", "digest", "document"]] = ["note", "insight", "digest"]
    archived: bool = Field(False, description="List what is forgotten instead.")
    offset: int = Field(0, ge=0)
    limit: int = Field(100, ge=1, le=1000)


@dataclass
class Note:
    id: str
    kind: str
    text: str  # empty once purged
    timestamp: datetime | None
    importance: float | None  # None until the LLM has scored it
    metadata: dict[str, Any] = field(default_factory=dict)
    archived: bool = False
    evidence: list[str] = field(default_factory=list)  # the ids of what it rests on


def as_note(source: Source) -> Note:
    return Note(**{name: getattr(source, name) for name in Note.__dataclass_fields__})


def moment_of(source: Source) -> datetime:
    return source.timestamp or source.learned_at or now()


def importance_of(source: Source) -> float:
    return UNSCORED if source.importance is None else source.importance


def dated(source: Source) -> str:
    """On one line, for a prompt or a digest."""
    return f"{moment_of(source):%Y-%m-%d}: {' '.join(source.text.split())}"


def store(space: Space, sources: Sequence[Source]) -> None:
    """They are searchable on return. One whose evidence has gone meanwhile is dropped."""
    writer = SourceWriter(space, IngestReport(space.name))
    with threads(1) as pool:
        for _ in index_sources(writer, sources, pool):
            pass
    for problem in writer.report.problems:
        raise BadReply(f"Memory {problem.where[:200]!r} was set aside: {problem.cause}")


def store_if_supported(space: Space, made: Source, evidence: Sequence[Source]) -> bool:
    """Not if its evidence was changed or forgotten while the model wrote it."""
    store(space, [made])
    stored = space.rows.get(Source, made.evidence)
    for each in evidence:
        if not (kept := stored.get(each.id)) or kept.text != each.text or kept.archived:
            remove_sources(space, [made.id])
            return False
    return True


def require(space: Space, ids: Sequence[str]) -> list[Source]:
    """Inside a transaction, it gives them as they were before it."""
    found = space.sources(ids)
    if missing := [id for id in ids if id not in found]:
        raise NotFound(f"There is no memory {missing[0][:200]!r} in this space.")
    return [found[id] for id in dict.fromkeys(ids)]


def amend(edit: Edit, sources: Sequence[Source]) -> None:
    """Store sources whose text is unchanged, in an indexed edit. Their chunks follow them."""
    provenance = {source.id: source.provenance() for source in sources}
    old = edit.rows.members(Chunk, provenance)
    new = [structs.replace(chunk, **provenance[chunk.source_id]) for chunk in copies(old)]
    edit.put(Source, sources)
    replace_chunks(edit, old, new)


def listed(space: Space, listing: Listing) -> list[Note]:
    """The newest first."""
    if not space.exists():
        return []
    page = slice(listing.offset, listing.offset + listing.limit)
    period = listing.since, listing.until
    ids = timeline(space.snapshot(), listing.kinds, listing.archived, period, page)
    sources = space.rows.get(Source, ids)
    return [as_note(sources[id]) for id in ids if id in sources]


def all_of_kinds(space: Space, kinds: Iterable[Kind], archived: bool = False) -> list[Source]:
    """The oldest first."""
    snapshot, kinds = space.snapshot(), set(kinds)
    sources = list(
        space.rows.get(Source, timeline(snapshot, kinds - {"message"}, archived)).values()
    )
    if "message" in kinds:
        sources += [each for each in all_messages(space) if each.archived == archived]
    return sorted(sources, key=lambda source: (moment_of(source), source.position, source.id))


def all_messages(space: Space) -> Iterator[Source]:
    """From the logs, since not every message is indexed."""
    names = {header.id for header in space.rows.members(ConversationHeader, [ALL])}
    names |= conversation_ids(space.snapshot(), besides=names)
    for batch in batched(sorted(names), LOGS_AT_ONCE):
        yield from space.rows.members(Source, map(conversation_group, batch))


def is_own_message(message: Source) -> bool:
    """Neither a copy nor a reply from recalled text may become a new memory."""
    is_copy = message.extra.get("forked") or message.extra.get("evidence")
    is_said = message.role not in ("system", "tool") and message.extra.get("status") != "failed"
    return is_said and not is_copy and bool(message.text.strip())


def shared_metadata(evidence: Sequence[Source]) -> dict[str, Any]:
    """For what is derived from these sources, so that no filter leaks through it."""
    return {
        name: value
        for name, value in (evidence[0].metadata.items() if evidence else ())
        if all(name in each.metadata and each.metadata[name] == value for each in evidence)
    }


def derived(id: str, kind: Kind, text: str, evidence: Sequence[Source]) -> Source:
    return Source(
        id=id,
        kind=kind,
        text=text,
        timestamp=max(map(moment_of, evidence)),
        importance=max(map(importance_of, evidence)),
        metadata=shared_metadata(evidence),
        evidence=[each.id for each in evidence],
    )


def unseen(space: Space, step: str, sources: Iterable[Source]) -> list[Source]:
    """Those that were stored since a step of upkeep last ran."""
    mark = space.rows.one(UpkeepMark, step)
    return [source for source in sources if not mark or _learned(source) > mark.seen_until]


def mark_seen(space: Space, step: str, sources: Iterable[Source]) -> None:
    with space.writing() as edit:
        edit.set(UpkeepMark(id=step, seen_until=max(map(_learned, sources))))


def tree(space: Space, id: str) -> list[Note]:
    """A note, then all that it rests on, level by level. Shared evidence comes once."""
    space.head()
    level, seen, found = require(space, [id]), {id}, list[Note]()
    while level:
        found += map(as_note, level)
        below = dict.fromkeys(e for source in level for e in source.evidence if e not in seen)
        seen.update(below)
        stored = space.sources(below)
        level = [stored[id] for id in below if id in stored]
    return found


def _latest_user_message(rows: Reader, conversation: str) -> list[str]:
    group = conversation_group(conversation)
    latest = rows.members(Source, [group], Window(limit=TURN_MESSAGES, backwards=True))
    return [message.id for message in latest if message.role == "user"][:1]


def _learned(source: Source) -> float:
    return (source.learned_at or now()).timestamp()
