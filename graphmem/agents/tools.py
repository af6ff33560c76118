"""The memory tools, defined once for MCP and for function calling.

A tool's fields are its arguments, and its docstring is what the model reads. No argument names a
space: those are fixed by whoever hands the tools out.
"""

import json
from abc import abstractmethod
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, ClassVar

from pydantic import Field

from graphmem.agents.records import PROCEDURES, RecordInfo, mirror_id
from graphmem.agents.scope import ToolScope
from graphmem.agents.tool_results import (
    ForgottenOutput,
    FoundOutput,
    RecordOutput,
    RememberedOutput,
    TextOutput,
    ToolOutput,
    found_in,
)
from graphmem.agents.working import WorkingMemory
from graphmem.batching import T
from graphmem.documents import Label, Request
from graphmem.errors import InvalidInput, NotFound
from graphmem.options import RecordOptions
from graphmem.results import Fact
from graphmem.retrieval.prompts import fenced
from graphmem.retrieval.provenance import evidence_of
from graphmem.text.tokens import clip

RESULT_TOKENS = 1000
MOST_RESULTS, TOKENS_PER_RESULT = 50, 100
LISTED_RECORDS, LISTED_TOKENS = 20, 100


class Tool(Request):
    writes: ClassVar[bool] = False
    is_destructive: ClassVar[bool] = False  # it can take something away
    is_idempotent: ClassVar[bool] = False
    needs_conversation: ClassVar[bool] = False
    output: ClassVar[type[ToolOutput]] = TextOutput

    @abstractmethod
    def run(self, scope: ToolScope) -> ToolOutput: ...

    @classmethod
    def shape(cls) -> dict[str, Any]:
        """The JSON schema of the arguments, without what would only cost tokens."""
        schema = cls.model_json_schema()
        properties = {name: _short_schema(field) for name, field in schema["properties"].items()}
        required = schema.get("required", [])
        return {"type": "object", "properties": properties, "required": required}


class ContextTool(Tool):
    """Get all that is known for answering the user's message: their profile and memories."""

    message: str

    def run(self, scope: ToolScope) -> TextOutput:
        context = scope.memory.context(
            self.message, scope.space, conversation=scope.conversation, also=_shared(scope)
        )
        for space, ids in context.shown.items():
            scope.show(space, ids)
        return TextOutput(text=context.text)


class SearchTool(Tool):
    """Search memory: notes, documents, the user's profile and past conversations."""

    output = FoundOutput
    query: str
    since: str | None = Field(None, description="YYYY-MM-DD")
    until: str | None = Field(None, description="YYYY-MM-DD")
    limit: int = Field(10, ge=1, le=MOST_RESULTS)

    def run(self, scope: ToolScope) -> FoundOutput:
        result = scope.memory.recall(
            self.query,
            scope.space,
            also=_shared(scope),
            kinds=None,
            since=self.since,
            until=self.until,
            top_k=self.limit,
            max_tokens=max(RESULT_TOKENS, TOKENS_PER_RESULT * self.limit),
        )
        found = found_in(result, scope.space)
        del found.items[self.limit :]
        scope.shown.update(evidence_of(result.cited().values(), [scope.space, *scope.also]))
        if scope.conversation and not scope.read_only:
            own = [item.id for item in found.items if item.id and not item.space]
            scope.memory.touch(scope.conversation, own, scope.space)
        return found


class RememberTool(Tool):
    """Store one short note that makes sense on its own."""

    writes = True
    output = RememberedOutput
    text: str
    importance: float | None = Field(None, ge=0, le=1, description="0 (trivial) to 1 (vital)")

    def run(self, scope: ToolScope) -> RememberedOutput:
        note = scope.memory.remember(
            self.text, scope.space, importance=self.importance, conversation=scope.conversation
        )
        return RememberedOutput(id=note.id)


class CorrectTool(Tool):
    """Replace a memory that is wrong or outdated."""

    writes = is_destructive = True
    output = RememberedOutput
    id: Label = Field(description="as given by search")
    text: str = Field(description="what is true, in full")

    def run(self, scope: ToolScope) -> RememberedOutput:
        note = scope.memory.correct(
            self.id, self.text, scope.space, conversation=scope.conversation
        )
        return RememberedOutput(id=note.id)


class ForgetTool(Tool):
    """Forget one memory by its id, or everything about a subject."""

    writes = is_destructive = is_idempotent = True
    output = ForgottenOutput
    id: Label | None = Field(None, description="as given by search or remember")
    about: Label | None = Field(None, description="a name, or a few words")

    def run(self, scope: ToolScope) -> ForgottenOutput:
        if bool(self.id) == bool(self.about):
            raise InvalidInput("Give either an id or a subject in `about`.")
        ids = [self.id] if self.id else _forgettable(scope, self.about or "")
        return ForgottenOutput(ids=scope.memory.forget(ids, scope.space) if ids else [])


class RestoreTool(Tool):
    """Bring back memories that were forgotten, or undo their corrections."""

    writes = is_destructive = is_idempotent = True
    ids: list[Label]

    def run(self, scope: ToolScope) -> TextOutput:
        return TextOutput(text=f"Restored {len(scope.memory.unforget(self.ids, scope.space))}.")


class EntityTool(Tool):
    """Get the known facts about a person, place or thing."""

    name: Label

    def run(self, scope: ToolScope) -> TextOutput:
        space, entity = _in_any_space(scope, lambda space: scope.memory.entity(self.name, space))
        scope.show(space, entity.source_ids)
        lines = [f"{' / '.join([entity.name, *entity.aliases])} ({entity.type})"]
        return _as_data([*lines, *map(_with_evidence, entity.facts)])


class PathTool(Tool):
    """Find how two people, places or things are connected."""

    start: Label
    end: Label

    def run(self, scope: ToolScope) -> TextOutput:
        space, path = _in_any_space(scope, partial(scope.memory.path, self.start, self.end))
        scope.show(space, (id for hop in path.hops for id in hop.source_ids))
        if not path.hops:
            return TextOutput(text="No path was found.")
        return _as_data(list(map(_with_evidence, path.hops)))


class PageInTool(Tool):
    """Pin a memory, so that it stays in view for this conversation."""

    writes = is_idempotent = needs_conversation = True
    id: Label

    def run(self, scope: ToolScope) -> TextOutput:
        return _pinned(scope, scope.memory.page_in(scope.conversation or "", self.id, scope.space))


class PageOutTool(Tool):
    """Unpin a memory. It can still be found by search."""

    writes = is_idempotent = needs_conversation = True
    id: Label

    def run(self, scope: ToolScope) -> TextOutput:
        return _pinned(scope, scope.memory.page_out(scope.conversation or "", self.id, scope.space))


class ReadRecordTool(Tool):
    """Read a record. Without a key, list or search a namespace; without that, list namespaces."""

    output = RecordOutput
    namespace: Label | None = None
    key: Label | None = None
    prefix: str | None = Field(None, description="of the keys")
    query: str | None = None

    def run(self, scope: ToolScope) -> RecordOutput:
        memory, spaces = scope.memory, dict.fromkeys([scope.space, *scope.also])
        if not self.namespace:
            return RecordOutput(
                namespaces=sorted({n for s in spaces for n in memory.namespaces(s)})
            )
        if self.key:
            space, record = _in_any_space(scope, partial(memory.record, self.namespace, self.key))
            scope.show(space, [mirror_id(self.namespace, self.key)])
            return RecordOutput(value=record.value, version=record.version)
        listed: dict[str, dict[str, Any]] = {}
        options: RecordOptions = {"query": self.query, "prefix": self.prefix or ""}
        for space in spaces:  # of two records with one key, reading gives the first
            found = memory.records(self.namespace, space, **options | {"limit": LISTED_RECORDS + 1})
            scope.show(space, (mirror_id(self.namespace, each.key) for each in found))
            for each in found:
                listed.setdefault(each.key, _listed(each))
        records = list(listed.values())
        return RecordOutput(records=records[:LISTED_RECORDS], more=len(records) > LISTED_RECORDS)


class WriteRecordTool(Tool):
    """Write a JSON value that other agents can read. If it has changed, read it and try again."""

    writes = is_destructive = True
    namespace: Label
    key: Label
    value: Any = Field(description="any JSON")
    version: int = Field(0, description="the version that you read; 0 for a new record")

    def run(self, scope: ToolScope) -> TextOutput:
        if self.namespace == PROCEDURES:  # or any text that a model reads could plant orders
            raise InvalidInput("Procedures cannot be written through a tool.")
        entry = scope.memory.put_record(
            self.namespace, self.key, self.value, scope.space, version=self.version
        )
        return TextOutput(text=f"Written as version {entry.version}")


TOOLS: dict[str, type[Tool]] = {
    "search": SearchTool,
    "context": ContextTool,
    "remember": RememberTool,
    "correct": CorrectTool,
    "forget": ForgetTool,
    "restore": RestoreTool,
    "entity": EntityTool,
    "path": PathTool,
    "page_in": PageInTool,
    "page_out": PageOutTool,
    "read_record": ReadRecordTool,
    "write_record": WriteRecordTool,
}


def _short_schema(field: dict[str, Any]) -> dict[str, Any]:
    field = field | field.get("anyOf", [{}])[0]
    return {key: field[key] for key in ("type", "items", "description") if key in field}


def _in_any_space(scope: ToolScope, look: Callable[[str], T]) -> tuple[str, T]:
    *others, last = scope.space, *scope.also
    for space in others:
        with suppress(NotFound):
            return space, look(space)
    return last, look(last)


def _with_evidence(fact: Fact) -> str:
    return f"- {fact}" + "".join(f': "{clip(quote.text, 60)}"' for quote in fact.evidence[:1])


def _as_data(lines: list[str]) -> TextOutput:
    return TextOutput(text=fenced(clip("\n".join(lines), RESULT_TOKENS)))


def _pinned(scope: ToolScope, working: WorkingMemory) -> TextOutput:
    scope.show(scope.space, (pin.id for pin in working.pins))
    out = f" Paged out: {', '.join(working.paged_out)}." if working.paged_out else ""
    summary = f"Working memory holds {working.tokens} of {working.budget} tokens.{out}"
    pins = "\n".join(map(str, working.pins))
    return TextOutput(text=f"{summary}\n{fenced(pins)}" if pins else summary)


def _shared(scope: ToolScope) -> list[str]:
    """Another agent's space comes into being only with its first note."""
    return [name for name in scope.also if scope.memory.has_space(name)]


def _forgettable(scope: ToolScope, subject: str) -> list[str]:
    """A whole document is too much to lose over one mention, unless its id is given.

    Nor may a user talk the model out of its system message.
    """
    matches = scope.memory.about(subject, scope.space)
    return [m.id for m in matches if m.kind not in ("record", "document") and m.role != "system"]


def _listed(record: RecordInfo) -> dict[str, Any]:
    text = json.dumps(record.value, ensure_ascii=False)
    value = record.value if (opening := clip(text, LISTED_TOKENS)) == text else f"{opening}…"
    return {"key": record.key, "version": record.version, "value": value}
