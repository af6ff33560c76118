"""Structured replies: how a shape is asked for, and how it is read back."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from graphmem.errors import BadReply, Truncated
from graphmem.models.server import Json

Shape = TypeVar("Shape", bound=BaseModel)

_STRING = re.compile(r'"(?:[^"\\\n]|\\.)*+"')
_BOUNDS = {
    *("minItems", "maxItems", "minLength", "maxLength", "pattern"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
}


@lru_cache(maxsize=64)
def strict_schema(shape: type[BaseModel]) -> Json:
    """The schema as strict mode wants it: every property required, and no others allowed."""
    return _tighten(shape.model_json_schema())


def _tighten(schema: Json) -> Json:
    if "$ref" in schema:
        return {"$ref": schema["$ref"]}
    tight = {key: value for key, value in schema.items() if key not in ("title", "default")}
    tight = _map_inner(_tighten, tight)
    if "properties" in tight:
        tight.pop("description", None)  # a class's docstring is written for programmers
        tight |= {"required": list(tight["properties"]), "additionalProperties": False}
    return tight


def without_bounds(schema: Json) -> Json:
    """For servers that enforce a schema's structure, but refuse limits on sizes and numbers."""
    return _map_inner(without_bounds, {key: schema[key] for key in schema if key not in _BOUNDS})


def _map_inner(change: Callable[[Json], Json], schema: Json) -> Json:
    """A copy in which each schema directly inside has been changed."""
    changed = dict(schema)
    for key in schema.keys() & {"properties", "$defs"}:
        changed[key] = {name: change(inner) for name, inner in schema[key].items()}
    for key in schema.keys() & {"anyOf", "prefixItems"}:
        changed[key] = [change(inner) for inner in schema[key]]
    if "items" in schema:
        changed["items"] = change(schema["items"])
    return changed


@lru_cache(maxsize=64)
def describe(shape: type[BaseModel]) -> str:
    """The shape in words, since many servers never show the schema to the model."""
    schema = strict_schema(shape)
    return f"Reply with only JSON of this shape: {_sketch(schema, schema.get('$defs', {}))}"


def _sketch(schema: Json, definitions: Json) -> str:
    if "$ref" in schema:
        others = dict(definitions)  # so that a shape that contains itself ends
        return _sketch(others.pop(schema["$ref"].rpartition("/")[2], {}), others)
    if "properties" in schema:
        fields = schema["properties"].items()
        text = "{" + ",".join(f'"{name}":{_sketch(of, definitions)}' for name, of in fields) + "}"
    elif "items" in schema:
        text = f"[{_sketch(schema['items'], definitions)}]"
    elif "anyOf" in schema:
        text = "|".join(_sketch(option, definitions) for option in schema["anyOf"])
    elif "enum" in schema:
        text = "|".join(json.dumps(option, ensure_ascii=False) for option in schema["enum"])
    else:
        text = str(schema.get("type", "any"))
    return f"{text} ({schema['description']})" if "description" in schema else text


def parse(text: str, shape: type[Shape]) -> Shape:
    """Reads `shape` from a reply that may be fenced, chatty or sloppy, but not unfinished."""
    import json_repair

    with suppress(ValidationError):
        return shape.model_validate_json(text)
    outside_strings = _STRING.sub("", text[max(text.find("{"), 0) :])
    if outside_strings.count("{") > outside_strings.count("}"):
        raise Truncated("The model's reply ends in the middle of its JSON.")  # repair would hide it
    with suppress(ValueError, RecursionError):
        found = json_repair.loads(text)
        for candidate in reversed(found) if isinstance(found, list) else [found]:
            with suppress(ValidationError):
                return shape.model_validate(candidate)
    raise BadReply("The model's reply is not JSON of the shape that was asked for.")
