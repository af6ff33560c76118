"""Read a message as OpenAI Chat, OpenAI Responses or Anthropic write it.

    Chat       {"role": "assistant", "tool_calls": [...]}      {"role": "tool", "tool_call_id": ...}
    Responses  {"type": "function_call", "call_id": ...}       {"type": "function_call_output", ...}
    Anthropic  {"role": "assistant", "content": [tool_use]}    {"role": "user", [tool_result]}

Parts and items of any other type have no text, and are kept all the same.
"""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from typing import Any

import msgspec

from graphmem.models.chat import MEDIA_TOKENS, MEDIA_TYPES
from graphmem.text.tokens import count_tokens

Json = dict[str, Any]

_TEXT_TYPES = ("text", "input_text", "output_text")
# What providers put in these fields is structure or encoded bytes, and nobody's words.
_WORDLESS = {
    *("role", "type", "status", "name", "id", "call_id", "tool_call_id", "tool_use_id", "detail"),
    *("signature", "encrypted_content", "extra_content", "cache_control", "data", "media_type"),
}


def role_of(raw: Json) -> str:
    if answered_calls(raw):
        return "tool"
    role: str = raw.get("role") or ("assistant" if is_item(raw) else "user")
    return "system" if role == "developer" else role


def is_item(raw: Json) -> bool:
    """Whether it is an item of the Responses API that is no message, such as a call."""
    return raw.get("type") not in (None, "message")


def text_of(raw: Json) -> str:
    """What was said, or what a tool returned. Reasoning is neither."""
    if is_item(raw):
        return _text(raw.get("output")) if answered_calls(raw) else ""
    return _text(raw.get("content")) or _text(raw.get("refusal"))


def tool_calls_of(raw: Json) -> list[Json]:
    """In the form of OpenAI Chat."""
    if is_item(raw):
        if not raw.get("call_id") or answered_calls(raw):
            return []
        arguments = raw.get("arguments") or raw.get("input")
        return [_call(raw["call_id"], raw.get("name") or raw["type"], arguments)]
    used = _parts(raw, "tool_use")
    calls = [_call(part.get("id"), part.get("name"), part.get("input")) for part in used]
    for given in raw.get("tool_calls") or []:
        tool = given.get("function") or given.get("custom")
        if not isinstance(tool, dict):
            raise ValueError("a tool call needs a function")
        call = _call(given.get("id"), tool.get("name"), tool.get("arguments") or tool.get("input"))
        signature = given.get("extra_content")  # of Gemini's thoughts, which it wants back
        calls.append(call | {"extra_content": signature} if signature else call)
    return calls


def answered_calls(raw: Json) -> list[str]:
    """The ids of the calls whose results it holds."""
    if str(raw.get("type")).endswith("_output"):
        ids = [raw.get("call_id")]
    else:
        ids = [raw.get("tool_call_id"), *(p.get("tool_use_id") for p in _parts(raw, "tool_result"))]
    return [str(id) for id in ids if id]


def with_only_calls(raw: Json, ids: Collection[str]) -> Json:
    """Without the other tool calls."""
    kept = dict(raw)
    if _parts(raw, "tool_use"):
        kept["content"] = [
            part for part in raw["content"] if part.get("type") != "tool_use" or part["id"] in ids
        ]
    if calls := [call for call in kept.pop("tool_calls", None) or [] if call["id"] in ids]:
        kept["tool_calls"] = calls
    return kept


def result_type(raw: Json) -> str:
    """What `blank_result` needs to know of a tool's result. Empty for OpenAI Chat."""
    if _parts(raw, "tool_result"):
        return "tool_result"
    return str(raw["type"]) if is_item(raw) and answered_calls(raw) else ""


def blank_result(type: str, call_ids: Sequence[str], text: str) -> Json:
    """A stand-in for a result that is gone, in its provider's form."""
    if type == "tool_result":
        parts = [{"type": type, "tool_use_id": id, "content": text} for id in call_ids]
        return {"role": "user", "content": parts}
    return {"type": type, "call_id": call_ids[0], "output": text}


def has_media(raw: Json) -> bool:
    return bool(_parts(raw, *MEDIA_TYPES))


def unspoken_tokens(raw: Json) -> int:
    """An estimate for pictures, files and reasoning, which a prompt pays for besides the text."""
    thoughts = [part.get("thinking") for part in _parts(raw, "thinking")]
    thoughts += [raw.get("reasoning_content"), raw.get("summary")]
    reasoning = sum(count_tokens(str(each)) for each in thoughts if each)
    return reasoning + MEDIA_TOKENS * len(_parts(raw, *MEDIA_TYPES))


def all_texts(given: Any) -> Iterator[str]:
    """Whatever is worded in a message or its parts, with reasoning and the arguments of calls."""
    # A payload is a tool's own JSON, in which any field may hold words.
    waiting: list[tuple[Any, bool]] = [(given, False)]
    while waiting:
        value, is_payload = waiting.pop()
        if isinstance(value, dict):
            for key, each in reversed(value.items()):
                if key in ("arguments", "input") and not is_payload:
                    waiting.append((_decoded(each), True))
                elif is_payload or key not in _WORDLESS:
                    waiting.append((each, is_payload))
        elif isinstance(value, list):
            waiting += ((each, is_payload) for each in reversed(value))
        elif isinstance(value, str):
            if value and not value.startswith("data:"):
                yield value
        elif is_payload and type(value) in (int, float):
            yield str(value)


def _decoded(arguments: Any) -> Any:
    if isinstance(arguments, str):
        with suppress(msgspec.DecodeError, RecursionError):
            return msgspec.json.decode(arguments)
    return arguments


def _parts(raw: Json, *types: str) -> list[Json]:
    content = raw.get("content")
    return [p for p in content if p.get("type") in types] if isinstance(content, list) else []


def _text(content: Any) -> str:
    if isinstance(content, list):
        return "\n".join(filter(None, map(_text, content)))
    if not isinstance(content, dict):
        return content if isinstance(content, str) else ""
    if (type := content.get("type", "text")) in _TEXT_TYPES:
        return _text(content.get("text"))
    return _text(content.get("content") if type == "tool_result" else content.get("refusal"))


def _call(id: Any, name: Any, arguments: Any) -> Json:
    if not (id and name and isinstance(id, str) and isinstance(name, str)):
        raise ValueError("a tool call needs an id and a name")
    if not isinstance(arguments, str):
        arguments = msgspec.json.encode(arguments or {}).decode()
    return {"id": id, "type": "function", "function": {"name": name, "arguments": arguments}}
