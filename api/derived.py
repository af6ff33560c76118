"""The routes that are made from the table of operations in `graphmem.client.operations`."""

from collections.abc import Callable
from inspect import Parameter, Signature, getdoc, signature
from types import NoneType
from typing import Annotated, Any, get_type_hints

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, create_model

from graphmem.client.awaiting import AsyncForm
from graphmem.client.operations import CONVERSATION, AsyncConversation, AsyncMemory, AsyncProfile
from graphmem.client.routes import Route, names_in
from graphmem.memory import Memory

from .routes import READS
from .schema import event_stream
from .streams import EventStream
from .web import SPACE, Segment, TheMemory, reply

Arguments = dict[str, Any]
# Gives the object whose method a route calls, and takes from the arguments those that name it.
Opener = Callable[[Memory, Arguments], object]

router = APIRouter(prefix=SPACE)


def _add_routes(table: type[AsyncForm[Any]], tag: str, prefix: str, opener: Opener) -> None:
    for name, operation in table.operations().items():
        if not isinstance(route := operation.route, Route):
            continue
        id = name if table is AsyncMemory else f"{tag}_{name}"
        title, path = id.title().replace("_", ""), prefix + route.path
        request = route.request_for(operation.method, f"{title}Request")
        result = get_type_hints(operation.method)["return"]
        status = 204 if result is NoneType else route.status
        if route.wrapped:
            fields: Arguments = {route.wrapped: (result, ...)}
            result = create_model(f"{title}Reply", **fields)
        endpoint = _endpoint(operation.method, route, request, opener, status)
        endpoint.__signature__ = _signature(path, route, request)  # type: ignore[attr-defined]
        router.add_api_route(
            path,
            endpoint,
            methods=[route.verb],
            name=id,
            description=getdoc(operation.method),
            tags=[tag],
            status_code=status,
            response_model=None if route.events or status == 204 else result,
            openapi_extra=READS if route.reads else None,
            **{"response_class": Response, "responses": event_stream(route.events)}
            if route.events
            else Arguments(),
        )


def _signature(path: str, route: Route, request: type[BaseModel]) -> Signature:
    """What FastAPI is to pass to the endpoint."""

    def parameter(name: str, type: Any, default: Any = Parameter.empty) -> Parameter:
        return Parameter(name, Parameter.KEYWORD_ONLY, annotation=type, default=default)

    wanted = [parameter("memory", TheMemory)]
    wanted += [parameter(name, Segment) for name in names_in(SPACE + path)]
    if route.dry_run_in_query:
        wanted.append(parameter("dry_run", bool, False))
    if fields := request.model_fields.values():
        if not route.has_body:
            wanted.append(parameter("body", Annotated[request, Query()]))
        elif any(field.is_required() for field in fields):
            wanted.append(parameter("body", request))
        else:
            wanted.append(parameter("body", request | None, None))
    return Signature(wanted)


def _endpoint(
    method: Callable[..., Any], route: Route, request: type[BaseModel], opener: Opener, status: int
) -> Callable[..., Response]:
    parameters = {field: parameter for parameter, field in route.renamed.items()}
    required = {n for n, p in signature(method).parameters.items() if p.default is Parameter.empty}

    def endpoint(memory: Memory, body: BaseModel | None = None, **arguments: Any) -> Response:
        bound = getattr(opener(memory, arguments), method.__name__)
        for field, value in (body := body or request()):
            if (name := parameters.get(field, field)) in required or field in body.model_fields_set:
                arguments[name] = arguments.get(name) or value  # the query may ask for a dry run
        result = bound(**arguments)
        if route.events:
            return EventStream(result)
        if status == 204:
            return Response(status_code=status)
        return reply({route.wrapped: result} if route.wrapped else result, status)

    return endpoint


def _conversation(memory: Memory, arguments: Arguments) -> object:
    return memory.conversation(arguments.pop("id"), arguments.pop("space"))


def _profile(memory: Memory, arguments: Arguments) -> object:
    return memory.profile(arguments.pop("space"))


_add_routes(AsyncMemory, "memory", "", lambda memory, _: memory)
_add_routes(AsyncConversation, "conversation", CONVERSATION, _conversation)
_add_routes(AsyncProfile, "profile", "", _profile)
