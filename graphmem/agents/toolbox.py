"""The tools that one model may see, bound to the spaces on which they run."""

import json
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from graphmem.agents.tools import TOOLS, Scope, Tool
from graphmem.documents import parse
from graphmem.errors import Conflict, GraphmemError, InvalidInput


class ToolResult(NamedTuple):
    text: str
    is_error: bool = False


class Toolbox:
    def __init__(self, scope: Scope, names: Iterable[str] | None = None) -> None:
        names = list(TOOLS if names is None else names)
        if unknown := [name for name in names if name not in TOOLS]:
            raise InvalidInput(_no_such_tool(unknown[0], TOOLS))
        self._scope = scope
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
        try:
            if name not in self.tools:
                raise InvalidInput(_no_such_tool(name, self.tools))
            return ToolResult(parse(self.tools[name], _decoded(arguments)).run(self._scope))
        except GraphmemError as error:
            if isinstance(error, Conflict) and error.current:
                current = json.dumps(error.current, ensure_ascii=False)
                return ToolResult(f"{error} It is now: {current}", True)
            return ToolResult(str(error), True)


def _no_such_tool(name: str, known: Iterable[str]) -> str:
    return f"There is no tool {str(name)[:80]!r}; choose from: {', '.join(known) or 'none'}."


def _decoded(arguments: str | Mapping[str, Any]) -> Any:
    try:
        return json.loads(arguments.strip() or "{}") if isinstance(arguments, str) else arguments
    except (ValueError, RecursionError):
        raise InvalidInput("The arguments are not a JSON object.") from None
