"""The tools that one model may see, bound to the spaces on which they run."""

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from contextvars import copy_context
from dataclasses import replace
from typing import Any, NamedTuple

import msgspec

from graphmem.agents.scope import ToolScope
from graphmem.agents.tools import TOOLS, Tool
from graphmem.documents import parse
from graphmem.errors import Conflict, GraphmemError, InvalidInput
from graphmem.retrieval.provenance import Evidence

SHARED = "From the shared spaces: "  # opens the last line of a result that drew on any


class ToolResult(NamedTuple):
    text: str
    is_error: bool = False


class ToolRun(NamedTuple):
    result: ToolResult
    evidence: Evidence  # the sources that it draws on
    data: dict[str, Any] | None = None  # in the form of the tool's output schema, unless it failed


class Toolbox:
    def __init__(self, scope: ToolScope, names: Iterable[str] | None = None) -> None:
        names = list(TOOLS if names is None else names)
        if unknown := [name for name in names if name not in TOOLS]:
            raise InvalidInput(no_such_tool(unknown[0], TOOLS))
        self._scope = scope
        self._context = copy_context()  # whose key it is, on whichever thread a tool is called
        self.tools: dict[str, type[Tool]] = {
            name: tool
            for name, tool in TOOLS.items()
            if name in names
            and not (tool.writes and scope.read_only)
            and not (tool.needs_conversation and scope.conversation is None)
        }

    def schemas(self) -> list[dict[str, Any]]:
        """For the `tools` parameter of an OpenAI chat completion."""
        return [
            {
                "type": "function",
                "function": {"name": name, "description": tool.__doc__, "parameters": tool.shape()},
            }
            for name, tool in self.tools.items()
        ]

    def call(self, name: str, arguments: str | Mapping[str, Any]) -> ToolResult:
        """Whatever goes wrong comes back as a result, which tells the model how to do better."""
        return self.run(name, arguments)[0]

    def run(self, name: str, arguments: str | Mapping[str, Any]) -> ToolRun:
        """`call`, with the result's evidence and data."""
        scope = replace(self._scope, shown=set())
        try:
            if name not in self.tools:
                raise InvalidInput(no_such_tool(name, self.tools))
            tool = parse(
                self.tools[name], _filled_in(self.tools[name], decode_arguments(arguments))
            )
            output = self._context.copy().run(tool.run, scope)
        except GraphmemError as error:
            if isinstance(error, Conflict) and error.current:
                current = json.dumps(error.current, ensure_ascii=False)
                return ToolRun(ToolResult(f"{error} It is now: {current}", True), set())
            return ToolRun(ToolResult(str(error), True), set())
        text = str(output)
        if shared := sorted({space for space, _ in scope.shown} - {scope.space}):
            text += f"\n{SHARED}{json.dumps(shared, ensure_ascii=False)}"
        return ToolRun(ToolResult(text), scope.shown, output.model_dump(exclude_unset=True))


def _filled_in(tool: type[Tool], arguments: dict[str, Any]) -> dict[str, Any]:
    """Models send null or "" for an optional argument that they have no use for."""
    optional = {name for name, field in tool.model_fields.items() if not field.is_required()}
    return {k: v for k, v in arguments.items() if k not in optional or v not in (None, "")}


def shared_spaces_in(result: str) -> list[str]:
    """Those that a tool's result says it drew on."""
    _, is_marked, names = result.rpartition(f"\n{SHARED}")
    with suppress(msgspec.DecodeError):
        return msgspec.json.decode(names, type=list[str]) if is_marked else []
    return []


def no_such_tool(name: str, known: Iterable[str]) -> str:
    return f"There is no tool {str(name)[:80]!r}; choose from: {', '.join(known) or 'none'}."


def decode_arguments(arguments: str | Mapping[str, Any]) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        given = json.loads(arguments.strip() or "{}") if isinstance(arguments, str) else arguments
        if isinstance(given, Mapping):
            return dict(given)
    raise InvalidInput("The arguments are not a JSON object.")
