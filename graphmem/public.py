"""The names that `graphmem` itself offers: the facade, what it takes, and what it returns."""

from graphmem.access import Key
from graphmem.agents.changes import Change, Changes, Feed, RecordKey
from graphmem.agents.notes import NewNote, Note
from graphmem.agents.policy import Policy
from graphmem.agents.records import RecordInfo
from graphmem.agents.subjects import SubjectMatch
from graphmem.agents.toolbox import Toolbox, ToolResult
from graphmem.agents.upkeep import Upkeep
from graphmem.agents.working import Pin, WorkingMemory
from graphmem.client.awaiting import AsyncStream
from graphmem.client.operations import AsyncConversation, AsyncMemory, AsyncProfile, AsyncToolbox
from graphmem.client.remote import RemoteMemory, connect
from graphmem.conversations.context import Context
from graphmem.conversations.handle import Conversation, Profile
from graphmem.conversations.listing import Details, Overview, Page
from graphmem.conversations.messages import Citation, Message, NewMessage
from graphmem.conversations.profile import ProfileEntry
from graphmem.conversations.rewinding import Checkpoint
from graphmem.conversations.summary import ConversationSummary
from graphmem.documents import Document
from graphmem.errors import GraphmemError
from graphmem.ingest.file_listing import FileInfo, FileList
from graphmem.ingest.jobs import Job
from graphmem.ingest.rebuild import RebuildReport
from graphmem.ingest.report import Estimate, IngestReport, Notice
from graphmem.memory import Memory
from graphmem.models.usage import Usage
from graphmem.operations.doctor import Check
from graphmem.operations.status import Status, Totals
from graphmem.readers import Layout
from graphmem.results import (
    AliasReason,
    CommunityDetail,
    CommunityInfo,
    CommunityTree,
    Entity,
    EntityDetail,
    EntityEdit,
    EntityMatch,
    Event,
    Fact,
    Finding,
    MapPoint,
    MapRegion,
    Neighbour,
    Passage,
    Path,
    Quote,
    Result,
    SourceInfo,
    SourceQuote,
    TimelineEntry,
    Why,
)
from graphmem.retrieval.evaluation import EvaluationScores
from graphmem.retrieval.events import Events
from graphmem.retrieval.query import Query
from graphmem.rows import Ontology
from graphmem.settings import Settings

__all__ = [
    "AliasReason",
    "AsyncConversation",
    "AsyncMemory",
    "AsyncProfile",
    "AsyncStream",
    "AsyncToolbox",
    "Change",
    "Changes",
    "Check",
    "Checkpoint",
    "Citation",
    "CommunityDetail",
    "CommunityInfo",
    "CommunityTree",
    "Context",
    "Conversation",
    "ConversationSummary",
    "Details",
    "Document",
    "Entity",
    "EntityDetail",
    "EntityEdit",
    "EntityMatch",
    "Estimate",
    "EvaluationScores",
    "Event",
    "Events",
    "Fact",
    "Feed",
    "FileInfo",
    "FileList",
    "Finding",
    "GraphmemError",
    "IngestReport",
    "Job",
    "Key",
    "Layout",
    "MapPoint",
    "MapRegion",
    "Memory",
    "Message",
    "Neighbour",
    "NewMessage",
    "NewNote",
    "Note",
    "Notice",
    "Ontology",
    "Overview",
    "Page",
    "Passage",
    "Path",
    "Pin",
    "Policy",
    "Profile",
    "ProfileEntry",
    "Query",
    "Quote",
    "RebuildReport",
    "RecordInfo",
    "RecordKey",
    "RemoteMemory",
    "Result",
    "Settings",
    "SourceInfo",
    "SourceQuote",
    "Status",
    "SubjectMatch",
    "TimelineEntry",
    "ToolResult",
    "Toolbox",
    "Totals",
    "Upkeep",
    "Usage",
    "Why",
    "WorkingMemory",
    "connect",
]
