"""Fills a remote class with a method for each route in the table."""

from collections.abc import Callable, Mapping
from functools import wraps
from inspect import Parameter, signature
from types import NoneType
from typing import Any, NoReturn, Protocol, TypeVar, get_type_hints

from pydantic import BaseModel

from graphmem.client.awaiting import AsyncForm
from graphmem.client.routes import SPACE, Reach, Route, names_in
from graphmem.client.transport import Transport, encode, url_path
from graphmem.documents import parse
from graphmem.errors import InvalidInput
from graphmem.memory import Ids

# In these arguments, a text stands for an object with that text in this field.
_SHORTHANDS = {"notes": "text", "messages": "content"}


class Proxy(Protocol):
    """What a derived method needs of its object."""

    _transport: Transport
    _prefix: str  # the URL of a handle; empty for a memory, whose methods name their space


Proxied = TypeVar("Proxied", bound=type[Proxy])


def derived_from(table: type[AsyncForm[Any]]) -> Callable[[Proxied], Proxied]:
    def fill(remote: Proxied) -> Proxied:
        for name, operation in table.operations().items():
            if isinstance(operation.route, Route):
                setattr(remote, name, _calling(operation.method, operation.route))
            elif operation.route is Reach.LOCAL:
                setattr(remote, name, _refusing(operation.method))
        return remote

    return fill


def _as_objects(items: Any, name: str) -> list[Any]:
    """The argument of this name as a list of objects."""
    many = [items] if isinstance(items, str | BaseModel | Mapping) else items
    return [{_SHORTHANDS[name]: each} if isinstance(each, str) else each for each in many]


def _calling(method: Callable[..., Any], route: Route) -> Callable[..., Any]:
    hints, shape = get_type_hints(method), signature(method)
    result = hints["return"]
    if route.wrapped:
        result = dict[str, result]  # type: ignore[valid-type]

    @wraps(method)
    def call(self: Proxy, /, *args: Any, **keywords: Any) -> Any:
        fields: dict[str, Any] = {}
        for name, value in list(shape.bind(self, *args, **keywords).arguments.items())[1:]:
            if value is None and shape.parameters[name].default is None:
                continue
            is_request = isinstance(value, route.request or ())  # a whole one, such as a `Say`
            if is_request or shape.parameters[name].kind is Parameter.VAR_KEYWORD:
                fields |= value.model_dump(exclude_unset=True) if is_request else value
            elif hints[name] in (Ids, Ids | None) and isinstance(value, str):
                fields[name] = [value]
            elif (field := route.renamed.get(name, name)) in _SHORTHANDS:
                fields[field] = _as_objects(value, field)
            elif name != "progress":
                fields[field] = value
        prefix = self._prefix or url_path(
            SPACE, space=fields.pop("space", shape.parameters["space"].default)
        )
        path = prefix + url_path(route.path, **{n: fields.pop(n) for n in names_in(route.path)})
        request: dict[str, Any] = {"body": encode(fields)} if route.has_body else {"query": fields}
        if route.events:
            if route.request:  # nothing is sent yet, and a mistake should be told at once
                parse(route.request, fields)
            return self._transport.events(route.events, route.verb, path, **request)
        wanted = None if result is NoneType else result
        reply = self._transport.call(wanted, route.verb, path, **request)
        return reply[route.wrapped] if route.wrapped else reply

    return call


def _refusing(method: Callable[..., Any]) -> Callable[..., NoReturn]:
    @wraps(method)
    def refuse(*_: object, **__: object) -> NoReturn:
        raise InvalidInput(
            f"A service does not offer `{method.__name__}`: "
            "it needs the store itself, as a folder or a neo4j:// URL."
        )

    return refuse
