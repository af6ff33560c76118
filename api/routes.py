"""Which route a request is for, known before the request is let in.

A route can declare what it needs in `openapi_extra={"x-access": ...}`. One that does not needs
"read" for GET and "write" for other methods if its path has a `{space}`, and "admin" if not.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from fastapi.routing import RouteContext, iter_route_contexts
from starlette.routing import BaseRoute

from graphmem.client.routes import from_segment

PUBLIC = {"x-access": "public"}
READS = {"x-access": "read"}  # without a `{space}`, any key will do
ADMIN = {"x-access": "admin"}
TAKES_BYTES: dict[str, Any] = {
    "requestBody": {
        "required": True,
        "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}},
    }
}
# JSON Lines, which the route reads as they come. The size limit holds for each line.
TAKES_LINES = TAKES_BYTES | {"x-body": "lines"}


@dataclass(frozen=True)
class Target:
    template: str  # holds no user's text, so it can be logged
    access: str
    space: str | None = None
    takes_bytes: bool = False  # else a body must be JSON
    takes_lines: bool = False
    methods: frozenset[str] | None = None  # those that the path takes, if the request's is not one


NOWHERE = Target("unknown", "read")


class RouteTable:
    def __init__(self, routes: Sequence[BaseRoute]) -> None:
        self._routes = [(r.path_regex, r.methods, r) for r in iter_route_contexts(routes)]

    def find(self, method: str, path: str) -> Target:
        """The first route that takes the path and the method, as the router will choose."""
        method = "GET" if method == "HEAD" else method
        others: set[str] = set()
        for pattern, methods, route in self._routes:
            if match := pattern.match(path):
                if not methods or method in methods:
                    return _target(route, method, match.groupdict().get("space"))
                others |= methods
        return Target("unknown", "read", methods=frozenset(others)) if others else NOWHERE


def _target(route: RouteContext, method: str, space: str | None) -> Target:
    extra = getattr(route, "openapi_extra", None) or {}
    usual = "admin" if space is None else "read" if method == "GET" else "write"
    return Target(
        route.path_format or "",
        extra.get("x-access", usual),
        space and from_segment(space),
        "application/octet-stream" in extra.get("requestBody", {}).get("content", {}),
        extra.get("x-body") == "lines",
    )
