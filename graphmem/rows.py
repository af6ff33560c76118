"""What a space holds, as a store persists it. `graphmem.state` has the bookkeeping beside it.

Every row has an `id` that is unique within its space and type. A row may also belong to one
`group`, inside which rows are sorted by `order`; that is the only other way to look one up.
A new field needs a default. Any other change needs a step in `graphmem.stores.migrations`.
"""

import dataclasses
from collections.abc import Iterable
from datetime import datetime, timedelta, timezone
from typing import Any, Literal, NamedTuple

from msgspec import Struct, field, structs

Kind = Literal["document", "message", "note", "insight", "digest", "record", "profile"]
Chunking = Literal["structure", "meaning", "time"]
# How a text puts a fact, where it does not plainly assert it.
Mood = Literal["", "negated", "planned", "ended"]
# What a predicate tells of: something that lasts ("lives in") or its beginning ("moved to").
Aspect = Literal["", "state", "change"]

UNTYPED = "Thing"
# The types that keyless extraction gives, and that the LLM uses unless it is given others.
ENTITY_TYPES = ("Person", "Organization", "Place", "Event", "Work", "Product", "Concept", UNTYPED)


class Row(Struct, kw_only=True, omit_defaults=True, gc=False):
    id: str

    @classmethod
    def table(cls) -> str:
        return cls.__name__

    @property
    def group(self) -> str | None:
        return None

    @property
    def order(self) -> int:
        return 0

    @property
    def rests_on(self) -> list[str]:
        """The sources through which `Reader.dependents` finds it."""
        return []


class Recipe(Struct, frozen=True, array_like=True, gc=False):
    """The version of each stage that made a chunk. The defaults are those of store format 1."""

    chunking: str = "1"
    names: str = "1"
    terms: str = "1"
    vectors: str = ""  # beside the embedder's name
    extraction: str = ""


@dataclasses.dataclass(frozen=True)
class Ontology:
    """What the LLM looks for in a space. Each name has a description, which may be empty."""

    entity_types: dict[str, str] = dataclasses.field(default_factory=dict)
    relations: dict[str, str] = dataclasses.field(default_factory=dict)
    attributes: dict[str, str] = dataclasses.field(default_factory=dict)  # single-valued ones


UNFINISHED = "unfinished"


class Head(Row, kw_only=True):
    """A space itself. Its id is the space's name."""

    epoch: str  # tells it from an earlier space of the same name
    revision: int = 0
    migrations: list[str] = []  # those that it needs no more
    recipe: Recipe = Recipe()  # all that costs nothing has been brought up to these versions
    extractive: str = "1"  # and the summaries that need no LLM to this one
    embedder: str = ""
    dimensions: dict[str, int] = {}  # by embedder; it has two while it moves to another
    has_extractions: bool = False
    ontology: Ontology = Ontology()
    # Work that takes several transactions, so that whoever comes next can finish it:
    partial: dict[str, float] = {}  # half-written sources, and when each counts as given up
    erasing: list[str] = []  # sources of which some chunks are still to be deleted
    clusterings: int = 0  # counts the writes of communities, so that two cannot interleave
    clustering_until: float = 0  # in Unix seconds; if it has passed, the writer died half way
    dropping: bool = False  # it is out of reach, being deleted or imported
    importing_until: float = 0  # in Unix seconds; if it has passed, the import was given up

    @property
    def group(self) -> str | None:
        is_unfinished = self.dropping or self.erasing or self.partial or self.clustering_until
        return UNFINISHED if is_unfinished else None


class Provenance(Row, kw_only=True):
    """What a source and each of its chunks both know, so that a query reads chunks alone."""

    title: str = ""
    kind: Kind = "document"
    timestamp: datetime | None = None  # when it happened or was written; always has a zone
    utc_offset: int = 0  # of `timestamp`, in seconds: MessagePack keeps only the instant
    learned_at: datetime | None = None  # when it was stored
    metadata: dict[str, Any] = {}
    conversation: str = ""  # of a message,
    position: int = 0  # and its index there
    speaker: str = ""
    role: str = ""
    importance: float | None = None  # 0 to 1
    archived: bool = False
    evidence: list[str] = []  # the sources that it was derived from

    @property
    def order(self) -> int:
        return self.position

    def __post_init__(self) -> None:
        """A new row notes its time's zone, and one that is read back gets it again."""
        if self.timestamp and (offset := self.timestamp.utcoffset()):
            self.utc_offset = int(offset.total_seconds())
        elif self.timestamp and self.utc_offset:
            zone = timezone(timedelta(seconds=self.utc_offset))
            self.timestamp = self.timestamp.astimezone(zone)

    def provenance(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _PROVENANCE}


_PROVENANCE = [each.name for each in structs.fields(Provenance) if each.name != "id"]


class Part(NamedTuple):
    """Where a page, slide, sheet or row begins in a source's text."""

    start: int
    label: str


class Source(Provenance, kw_only=True):
    """Anything remembered: a document, a message, a note or an insight."""

    text: str
    parts: list[Part] = []
    origin: str = ""  # the file it was read from
    chunking: Chunking = "structure"
    extra: dict[str, Any] = {}  # what only one kind needs, such as a message's tool calls

    @property
    def group(self) -> str:
        if self.conversation:
            return conversation_group(self.conversation)
        return file_group(self.origin) if self.origin else self.kind

    @property
    def rests_on(self) -> list[str]:
        return self.evidence


def conversation_group(conversation: str) -> str:
    return f"conversation:{conversation}"


def file_group(origin: str) -> str:
    return f"file:{origin}"


class Mention(Struct, array_like=True, gc=False):
    """A name in a chunk. Offsets count from the chunk's start; a title's name has an empty span."""

    start: int
    end: int
    name: str  # as written
    key: str  # what this source means by it: see `graphmem.analysis.names.keys`
    type: str = UNTYPED
    subject: bool = False  # the source, or the chunk's section, is about it
    why: str = ""  # the rule that made `key` differ from the name's own
    entity: str = ""  # set by resolution
    by_llm: bool = False  # the LLM found it too
    description: str = ""  # what the LLM says that it is, going by this chunk
    # Where the chunk says that two names are one thing: their keys, with a newline between.
    equations: tuple[str, ...] = ()


class Statement(Struct, array_like=True, gc=False):
    """One chunk's support for a fact. Its ends are keys of the chunk's mentions."""

    start: int  # the supporting sentence, counted from the chunk's start
    end: int
    subject: str
    predicate: str
    object: str
    literal: bool = False  # the object is plain text rather than a mention's key
    by_llm: bool = False
    slot: str = ""  # names an attribute that has one value at a time, such as "residence"
    since: str = ""  # ISO dates, perhaps only a year or a month
    until: str = ""
    mood: Mood = ""
    aspect: Aspect = ""
    terms: str = ""  # the stems of the predicate, by which a later text can end the fact
    is_vague: bool = False  # its subject has no name ("the board"), but its attribute is specific
    origin: int | None = None  # its place among the facts of the chunk's extraction


class RawFact(Struct, array_like=True, gc=False):
    subject: str
    predicate: str
    object: str
    slot: str = ""
    since: str = ""  # as the model wrote it: an ISO date, or words such as "yesterday"
    until: str = ""
    mood: Mood = ""


class Change(Struct, frozen=True, array_like=True, gc=False):
    """The LLM's word on two facts, each given by its chunk's id and its `origin`.

    Both chunks keep it, so it lapses when either is deleted, hidden or read again.
    """

    old: tuple[str, int]
    new: tuple[str, int]
    replaces: bool  # or else both hold, though they look like two values of one attribute


class Extraction(Struct, gc=False):
    """What the LLM found in one chunk, kept as found. This is also its cache."""

    entities: dict[str, str] = {}  # name: type
    facts: list[RawFact] = []
    descriptions: dict[str, str] = {}  # by name
    # The source's date as the model saw it, if it worked out any date. Empty for an undated source.
    day: str | None = None
    changes: list[Change] = []
    is_guided: bool = False  # its model had to be held to the form of a line, and so also skims


class Chunk(Provenance, kw_only=True):
    """A span of a source, with everything found in it."""

    source_id: str
    ordinal: int = 0  # among the chunks of its source
    start: int
    end: int
    text: str
    section: list[str] = []
    location: str = ""  # "page 3"
    mentions: list[Mention] = []
    statements: list[Statement] = []
    extraction: Extraction | None = None
    failure: str = ""  # why the LLM's last attempt gave no extraction
    recipe: Recipe = Recipe()
    embedder: str = ""
    vector: bytes = b""  # int8
    features: bytes = b""  # all that the search index reads: see `graphmem.index.features`

    @property
    def group(self) -> str:
        return self.source_id


class Name(Row, kw_only=True):
    """All mentions of one key. A name that joins no other is an entity."""

    key: str
    short: str = ""  # the shorter key that this one could explain: "scrooge"
    spellings: dict[str, int] = {}  # mentions, counted by how they are written
    types: dict[str, int] = {}
    reasons: dict[str, int] = {}  # by spelling, a newline, and why a source meant this by it
    by_llm: int = 0  # mentions that the LLM found too
    equations: dict[str, int] = {}  # those of its mentions, counted
    joins: str = ""  # the name it was merged with
    why: str = ""
    same_as: str = ""  # the entity at the end of the `joins` chain
    # Of an entity, over all the names merged into it:
    name: str = ""
    type: str = UNTYPED
    aliases: list[str] = []
    members: list[str] = []

    @property
    def group(self) -> str | None:
        return self.short or None


class StoredFinding(Struct, gc=False):
    text: str
    chunk_ids: list[str]  # that it cites, all of them in its community's `drawn_from`


class Community(Row, kw_only=True):
    """A node of the hierarchy. Only leaves list their members."""

    level: int = 0
    parent: str = ""
    title: str = ""
    summary: str = ""
    findings: list[StoredFinding] = []
    by_llm: bool = False
    recipe: str = ""  # the version of what wrote the summary; empty in store format 1
    drawn_from: dict[str, str] = {}  # each chunk that title and summary were made from: its source
    summarised: int = 0  # chunks beneath it when the summary was written
    size: int = 0  # chunks beneath it now
    drift: int = 0  # chunks that came or went since it and its siblings were clustered
    chunk_ids: list[str] = []
    entity_ids: list[str] = []


class Record(Row, kw_only=True):
    """A versioned JSON value."""

    namespace: str
    key: str
    value: Any = None
    version: int = 1
    updated_at: datetime | None = None

    @property
    def group(self) -> str:
        return self.namespace


# Waiting to be searchable (as a message or record that a query awaits, or as a document), waiting
# for the LLM, or set aside.
Stage = Literal["append", "index", "learn", "failed"]


class Pending(Row, kw_only=True):
    """Accepted work on one source, whose id it shares."""

    accepted_ns: int = field(default=0, name="position")  # tells it from a later request, too
    stage: Stage = "index"
    job: str = ""
    source: Source | None = None  # None once it is stored as a `Source`
    failure: str = ""

    @property
    def group(self) -> str:
        return self.stage

    @property
    def order(self) -> int:
        return self.accepted_ns


LOG = "log"


class Revision(Row, kw_only=True):
    """The rows that one transaction touched, by table. Its id is its number.

    Chunks and communities are named by their ids, which are hashes. Users choose the ids of
    sources and records, which must not outlive them, so the log has only their digests.
    """

    put: dict[str, list[str]] = {}
    deleted: dict[str, list[str]] = {}
    stamp: str = ""  # random

    @classmethod
    def table(cls) -> str:
        return "Change"

    @property
    def group(self) -> str:
        return LOG

    @property
    def order(self) -> int:
        return int(self.id)


def log_key(type: type[Row]) -> str:
    """Of a type of row in `Revision.put` and `deleted`."""
    return f"{type.table()}Digest" if type in (Source, Record) else type.table()


def touched(revisions: Iterable[Revision], type: type[Row]) -> set[str]:
    """The id, or else the digest, of each row of one type that was put or deleted."""
    sides = [side for each in revisions for side in (each.put, each.deleted)]
    return {id for side in sides for id in side.get(log_key(type), ())}
