"""Every public method of `Memory` and of its handles, one to a line.

A line gives the method its async form, its route in the service and its remote form. Parameters,
result types and descriptions are read from the method itself.
"""

from typing import Self

from pydantic import Field

from graphmem.agents.changes import Change, Position
from graphmem.agents.notes import Listing, NewNote, Recall
from graphmem.agents.records import Selection, Write
from graphmem.agents.toolbox import Toolbox
from graphmem.agents.working import PinRequest
from graphmem.client.awaiting import AsyncForm, call, handle, in_thread, stream_of
from graphmem.client.routes import EventTypes, Reach, Route
from graphmem.conversations import requests
from graphmem.conversations.context import ContextRequest
from graphmem.conversations.erasure import Subject
from graphmem.conversations.handle import Conversation, Profile
from graphmem.conversations.messages import Message
from graphmem.conversations.relay import ReplyRequest
from graphmem.documents import Label, Request
from graphmem.memory import Memory
from graphmem.models.usage import Usage
from graphmem.results import CommunityInfo, Fact, Passage, Result

COMPOSED, CUSTOM, LOCAL = Reach.COMPOSED, Reach.CUSTOM, Reach.LOCAL

CONVERSATION = "/conversations/{id}"
PINS = "/conversations/{conversation}/pins"
RECORD = "/records/{namespace}/{key}"

QUERY_EVENTS = EventTypes("QueryEvent", {"context": Result, "token": str, "done": Result})
FEED_EVENTS = EventTypes("FeedEvent", {"ready": Position, "change": Change, "reset": Position})
CHAT_EVENTS = EventTypes(
    "ChatEvent",
    {
        "token": str,
        "draft": Message,
        "tools": list[Message],
        "citations": list[Passage | Fact | CommunityInfo],
        "usage": Usage,
        "done": Message,
    },
)


class NewNotes(Request):
    notes: list[NewNote] = Field(max_length=1000)


class Correction(Request):
    id: Label
    text: str
    conversation: Label | None = None


class AsyncConversation(AsyncForm[Conversation]):
    """`Conversation` for async code. Its routes are under the conversation's URL."""

    append = call(Conversation.append, COMPOSED)
    extend = call(Conversation.extend, Route("POST /messages", requests.Append, wrapped="messages"))
    messages = call(Conversation.messages, Route("GET /log"))
    page = call(Conversation.page, Route("GET /messages", requests.Paging))
    details = call(Conversation.details, Route("GET"))
    set_ttl = call(Conversation.set_ttl, CUSTOM)
    window = call(Conversation.window, Route("GET /window", requests.Extent, wrapped="messages"))
    compact = call(Conversation.compact, Route("POST /compact", requests.Compaction))
    rollback = call(
        Conversation.rollback, Route("POST /rollback", requests.Rollback, wrapped="removed")
    )
    checkpoint = call(Conversation.checkpoint, Route("PUT /checkpoints/{name}", requests.Saving))
    checkpoints = call(Conversation.checkpoints, Route("GET /checkpoints"))
    resume = call(Conversation.resume, Route("POST /checkpoints/{name}/resume"))
    chat = stream_of(Conversation.chat, Route("POST /chat", requests.Say, events=CHAT_EVENTS))
    reply = stream_of(Conversation.reply, Route("POST /reply", ReplyRequest, events=CHAT_EVENTS))
    rejoin = stream_of(Conversation.rejoin, Route("GET /reply", events=CHAT_EVENTS))
    ask = call(Conversation.ask, COMPOSED)
    interrupt = call(Conversation.interrupt, Route("POST /interrupt", wrapped="interrupted"))
    delete = call(Conversation.delete, Route("DELETE", wrapped="removed"))

    @property
    def id(self) -> str:
        return self.sync.id

    async def fork(self, into: str, at: int | str | None = None) -> "AsyncConversation":
        """A new conversation with copies of the messages up to this index or id."""
        return AsyncConversation(await in_thread(lambda: self.sync.fork(into, at)))


class AsyncProfile(AsyncForm[Profile]):
    """`Profile` for async code."""

    entries = call(Profile.entries, Route("GET /profile"))
    set = call(Profile.set, Route("POST /profile"))
    erase = call(Profile.erase, CUSTOM)
    clear = call(Profile.clear, Route("DELETE /profile", wrapped="removed"))


class AsyncToolbox(AsyncForm[Toolbox]):
    """`Toolbox` for async code. Tools call a memory's public methods, so they need no routes."""

    schemas = handle(Toolbox.schemas, lambda schemas: schemas, COMPOSED)
    run = call(Toolbox.run, COMPOSED)
    call = call(Toolbox.call, COMPOSED)


class AsyncMemory(AsyncForm[Memory]):
    """A local or a remote memory for async code: `AsyncMemory(Memory())`.

    Results are awaited, streams are read with `async for`, and handles are given at once.
    """

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    close = call(Memory.close, CUSTOM)

    # Putting things in
    add = call(Memory.add, CUSTOM)
    ingest = call(Memory.ingest, COMPOSED)
    watch = stream_of(Memory.watch, COMPOSED)
    estimate = call(Memory.estimate, CUSTOM)
    ingest_lines = call(Memory.ingest_lines, CUSTOM)
    estimate_lines = call(Memory.estimate_lines, CUSTOM)
    enrich = call(Memory.enrich, Route("POST /enrich"))
    submit = call(Memory.submit, CUSTOM)
    upload = call(Memory.upload, CUSTOM)
    job = call(Memory.job, Route("GET /jobs/{id}"))
    retry = call(Memory.retry, Route("POST /retry", status=202))
    wait = call(Memory.wait, CUSTOM)
    resume = call(Memory.resume, CUSTOM)

    # Asking
    query = call(Memory.query, CUSTOM)
    stream = stream_of(Memory.stream, CUSTOM)
    evaluate = call(Memory.evaluate, Route("POST /evaluate"))

    # Looking things up
    entity = call(Memory.entity, Route("GET /entities/{name}"))
    entities = call(Memory.entities, Route("GET /entities"))
    entity_facts = call(Memory.entity_facts, Route("GET /entities/{name}/facts"))
    entity_timeline = call(Memory.entity_timeline, Route("GET /entities/{name}/timeline"))
    entity_sources = call(Memory.entity_sources, Route("GET /entities/{name}/sources"))
    path = call(Memory.path, Route("GET /path"))
    communities = call(Memory.communities, Route("GET /communities"))
    community = call(Memory.community, Route("GET /communities/{id}"))
    community_sources = call(Memory.community_sources, Route("GET /communities/{id}/sources"))
    map = call(Memory.map, Route("GET /map"))
    source = call(Memory.source, Route("GET /documents/{id:path}"))
    sources = call(Memory.sources, Route("GET /documents"))
    files = call(Memory.files, Route("GET /files"))
    spaces = call(Memory.spaces, CUSTOM)
    has_space = call(Memory.has_space, Route("GET /exists"))
    status = call(Memory.status, Route("GET"))

    # Correcting and rebuilding
    merge = call(Memory.merge, Route("POST /merges"))
    split = call(Memory.split, Route("POST /splits"))
    entity_edits = call(Memory.entity_edits, Route("GET /entity-edits"))
    undo = call(Memory.undo, Route("POST /undo"))
    ontology = call(Memory.ontology, Route("GET /ontology"))
    set_ontology = call(Memory.set_ontology, CUSTOM)
    rebuild = call(Memory.rebuild, Route("POST /rebuild", dry_run_in_query=True))
    reembed = call(Memory.reembed, Route("POST /reembed"))
    recluster = call(Memory.recluster, Route("POST /recluster"))

    # Erasing and moving
    delete = call(Memory.delete, Route("POST /delete"))
    delete_space = call(Memory.delete_space, Route("DELETE"))
    export = stream_of(Memory.export, CUSTOM)
    export_graphml = stream_of(Memory.export_graphml, CUSTOM)
    restore = call(Memory.restore, CUSTOM)

    # Conversations
    conversation = handle(Memory.conversation, AsyncConversation, CUSTOM)
    context = call(Memory.context, Route("POST /context", ContextRequest, reads=True))
    conversations = call(Memory.conversations, Route("GET /conversations"))
    profile = handle(Memory.profile, AsyncProfile, CUSTOM)
    reply = stream_of(
        Memory.reply, Route("POST /reply", ReplyRequest, reads=True, events=CHAT_EVENTS)
    )
    expire = call(Memory.expire, LOCAL)

    # Notes
    remember = call(Memory.remember, COMPOSED)
    remember_all = call(
        Memory.remember_all, Route("POST /notes", NewNotes, status=201, renamed={"given": "notes"})
    )
    recall = call(Memory.recall, Route("POST /recall", Recall, reads=True))
    notes = call(Memory.notes, Route("GET /notes", Listing))
    evidence = call(Memory.evidence, Route("GET /notes/{id}/evidence"))
    correct = call(Memory.correct, Route("POST /correct", Correction))
    about = call(Memory.about, Route("POST /about", Subject, reads=True))
    erase = call(Memory.erase, Route("POST /erase", Subject))
    forget = call(Memory.forget, Route("POST /forget"))
    unforget = call(Memory.unforget, Route("POST /unforget"))
    purge = call(Memory.purge, Route("POST /purge"))

    # Working memory
    working_memory = call(Memory.working_memory, Route(f"GET {PINS}"))
    page_in = call(Memory.page_in, Route(f"POST {PINS}", PinRequest))
    page_out = call(Memory.page_out, Route(f"POST {PINS}/remove"))
    touch = call(Memory.touch, Route(f"POST {PINS}/touch"))

    # Records and changes
    record = call(Memory.record, Route(f"GET {RECORD}"))
    records = call(Memory.records, Route("POST /records/{namespace}", Selection, reads=True))
    namespaces = call(Memory.namespaces, Route("GET /records"))
    put_record = call(Memory.put_record, Route(f"PUT {RECORD}", Write))
    delete_record = call(Memory.delete_record, Route(f"DELETE {RECORD}"))
    changes = call(Memory.changes, Route("GET /changes"))
    follow = stream_of(Memory.follow, CUSTOM)

    # Upkeep and tools
    policy = call(Memory.policy, Route("GET /policy"))
    set_policy = call(Memory.set_policy, CUSTOM)
    maintain = call(Memory.maintain, Route("POST /maintain", dry_run_in_query=True))
    maintain_every = call(Memory.maintain_every, LOCAL)
    tools = handle(Memory.tools, AsyncToolbox, COMPOSED)

    # Keys and health
    create_key = call(Memory.create_key, LOCAL)
    keys = call(Memory.keys, LOCAL)
    has_keys = call(Memory.has_keys, LOCAL)
    requires_keys = call(Memory.requires_keys, LOCAL)
    find_key = call(Memory.find_key, LOCAL)
    revoke_key = call(Memory.revoke_key, LOCAL)
    open_access = call(Memory.open_access, LOCAL)
    doctor = stream_of(Memory.doctor, LOCAL)
    warm_up = call(Memory.warm_up, CUSTOM)
    backlog = call(Memory.backlog, LOCAL)
    totals = call(Memory.totals, LOCAL)
    model_names = call(Memory.model_names, LOCAL)
