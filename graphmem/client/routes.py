"""How a method travels over HTTP. The client and the service both read it from here."""

import io
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from enum import Enum, auto
from inspect import Parameter, signature
from typing import Annotated, Any, get_args, get_origin, get_type_hints
from urllib.parse import quote, unquote

from pydantic import BaseModel, ConfigDict, Field, create_model

from graphmem.documents import Label, Request
from graphmem.memory import Ids

SPACE = "/v1/spaces/{space}"
WAIT_SECONDS = 10  # the longest that one request waits for background work

_DOTS = (".", "..")
# What a parameter with one of these names may be in a request, whichever method has it.
_BOUNDED: dict[str, Any] = {
    "offset": Annotated[int, Field(ge=0)],
    "limit": Annotated[int, Field(ge=1, le=1000)],
    "depth": Annotated[int, Field(ge=1, le=10)],
    "levels": Annotated[int, Field(ge=0, le=100)],
    "k": Annotated[int, Field(ge=1, le=1000)],
}
_PLAIN: dict[Any, Any] = {
    str: Label,
    str | None: Label | None,
    Ids: list[Label],
    Ids | None: list[Label] | None,
    object: Any,
}


class QueryString(Request):
    """Browsers and proxies add parameters of their own."""

    model_config = ConfigDict(extra="ignore")


class Reach(Enum):
    """For a method that has no `Route`: what a remote memory does about it."""

    COMPOSED = auto()  # it only calls other public methods, so it is inherited
    CUSTOM = auto()  # remote.py has a version of its own
    LOCAL = auto()  # it needs the store itself, so it raises an error


@dataclass(frozen=True)
class Route:
    """Arguments go in the path if it names them, and else in the query or the JSON body."""

    line: str  # such as "GET /entities/{name}", under the URL of the space or the conversation
    request: type[BaseModel] | None = None  # by default it is made from the method's signature
    _: KW_ONLY
    reads: bool = False  # though it is no GET, a key that may only read can call it
    dry_run_in_query: bool = False  # it takes `?dry_run=true` as well as the field in its body
    status: int = 200
    wrapped: str = ""  # the reply is an object with the result under this name
    renamed: Mapping[str, str] = field(default_factory=dict)  # parameters, to fields
    events: "EventTypes | None" = None  # the reply is a stream of these

    @property
    def verb(self) -> str:
        return self.line.partition(" ")[0]

    @property
    def path(self) -> str:
        return self.line.partition(" ")[2]

    @property
    def has_body(self) -> bool:
        return self.verb not in ("GET", "DELETE")

    def request_for(self, method: Callable[..., Any], name: str) -> type[BaseModel]:
        """The model of all arguments that are not in the path."""
        if self.request:
            return self.request
        hints, fields = get_type_hints(method), dict[str, Any]()
        left_out = {"self", "space", "progress", *names_in(self.path)}
        for each in signature(method).parameters.values():
            if each.kind is Parameter.VAR_KEYWORD:
                (keywords,) = get_args(hints[each.name])  # the TypedDict inside `Unpack`
                unset = Field(default_factory=lambda: None)  # which leaves the default unsaid
                fields |= {n: (_plain(t), unset) for n, t in get_type_hints(keywords).items()}
            elif each.name not in left_out:
                default = ... if each.default is Parameter.empty else each.default
                type = _BOUNDED.get(each.name) or _plain(hints[each.name])
                fields[self.renamed.get(each.name, each.name)] = (type, default)
        return create_model(name, __base__=Request if self.has_body else QueryString, **fields)


@dataclass(frozen=True)
class EventTypes:
    name: str  # in OpenAPI
    data: Mapping[str, Any]  # the type of each event's data


def to_segment(name: str) -> str:
    """Any text as one segment of a path.

    Browsers and proxies resolve "." and ".." even when they are percent-encoded, so those two
    follow an "=". In any other name that character is encoded.
    """
    return f"={name}" if name in _DOTS else quote(name, safe="")


def from_segment(segment: str) -> str:
    return unquote(name if (name := segment.removeprefix("=")) in _DOTS else segment)


def names_in(path: str) -> list[str]:
    return re.findall(r"\{(\w+)", path)


def split_lines(
    pieces: Iterable[bytes], check_size: Callable[[int], object] = int
) -> Iterator[bytes]:
    """At newlines only: `splitlines` also cuts at separators that JSON text may hold."""
    line = bytearray()
    for piece in pieces:
        for part in io.BytesIO(piece):
            line += part
            check_size(len(line))
            if part.endswith(b"\n"):
                yield bytes(line)
                line.clear()
    if line:
        yield bytes(line)


def _plain(type: Any) -> Any:
    """A parameter's type as JSON can carry it."""
    if get_origin(type) in (Iterable, Sequence):
        return list[_plain(get_args(type)[0])]  # type: ignore[misc]
    return _PLAIN.get(type, type)
