"""A reply for a caller who keeps the history and runs its own tools, as OpenAI's clients do."""

from collections import defaultdict
from collections.abc import Callable, Generator, Sequence
from dataclasses import replace
from functools import partial
from itertools import dropwhile, takewhile

from pydantic import Field

from graphmem.conversations import guard, window
from graphmem.conversations.context import HISTORY_PORTION
from graphmem.conversations.log import Log
from graphmem.conversations.messages import MOST_MESSAGES, Json, Message, NewMessage
from graphmem.conversations.reply import Relayed, ReplyOptions, Responder
from graphmem.conversations.screen import Screen
from graphmem.conversations.summary import ConversationSummary
from graphmem.conversations.turn import Turn
from graphmem.documents import Metadata
from graphmem.errors import InvalidInput
from graphmem.results import Event
from graphmem.retrieval.citations import renumber
from graphmem.retrieval.events import Events, Stop
from graphmem.retrieval.query import Search
from graphmem.spaces import Space, now
from graphmem.stores.protocol import Window

LENGTH_LIMITS = ("max_completion_tokens", "max_tokens")
# Of a chat completion. Those that choose the model, or the shape of the exchange, are not here.
PARAMETERS = (
    *LENGTH_LIMITS,
    *("temperature", "top_p", "stop", "seed", "presence_penalty", "frequency_penalty"),
    *("logit_bias", "response_format", "tool_choice", "parallel_tool_calls"),
    *("reasoning_effort", "verbosity", "user"),
)
COMPARED = 500  # the latest stored messages, among which the caller's are recognised


class ReplyRequest(Search):
    messages: list[NewMessage] = Field(min_length=1, max_length=MOST_MESSAGES)
    tools: list[Json] = Field([], description="In OpenAI's form. Their calls come back unrun.")
    parameters: Metadata = Field({}, description="For the model, such as `temperature`.")
    verify: bool = False


def stateless(spaces: list[Space], request: ReplyRequest) -> Events:
    history, turn = _split(spaces[0], request)
    question = replace(turn[0], index=len(history))
    responder = Responder(spaces, question, _options(request, turn[1:], None))
    return Events(partial(_unstored, spaces[0], responder, history))


def remembered(
    spaces: list[Space],
    name: str,
    request: ReplyRequest,
    store: Callable[[list[Message]], list[Message]],
    appended: Callable[[], None],
) -> Events:
    """What is new in the request is stored, and then the reply.

    The caller's copies of stored messages give way to those, which know their evidence.
    """
    history, turn = _split(spaces[0], request)
    responder = Responder(spaces, turn[0], options := _options(request, turn[1:], name))
    log = Log(spaces[0].rows, name, Screen(spaces[0]))
    stored = log.read(Window(limit=COMPARED, backwards=True))[::-1]
    if not (begun := _begun(stored, turn)) and (said_before := _unanswered(history, stored)):
        history[-len(said_before) :] = store(said_before)
    turn = begun + (store(turn[len(begun) :]) if len(begun) < len(turn) else [])
    responder.question = turn[0]
    if options.relayed:
        options.relayed.steps = turn[1:]
    history = _recognised(history, [each for each in stored if each.index < turn[0].index])
    if all(message.role == "system" for message in history):  # the caller keeps none
        history += [message for message in stored if message.index < turn[0].index]
    return Events(Turn(spaces[0], name, responder, appended, partial(_fit, history)).events)


def _split(space: Space, request: ReplyRequest) -> tuple[list[Message], list[Message]]:
    """The history, and the turn: the user's last message, and any calls and results after it."""
    messages = [message.to_message() for message in request.messages]
    messages.sort(key=lambda message: message.role != "system")  # some callers send one last
    asked = [at for at, message in enumerate(messages) if message.role == "user"]
    if not asked or messages[-1].role not in ("user", "tool"):
        raise InvalidInput("The last message must be the user's, or a tool's result.")
    if not (messages[asked[-1]].content.strip() or messages[asked[-1]].has_media):
        raise InvalidInput("The user's last message is empty.")
    for at in asked:
        guard.check_content(messages[at].content, space.settings)
    messages = [replace(message, index=at) for at, message in enumerate(messages)]
    return messages[: asked[-1]], messages[asked[-1] :]


def _options(request: ReplyRequest, steps: list[Message], name: str | None) -> ReplyOptions:
    parameters = {key: value for key, value in request.parameters.items() if value is not None}
    if unknown := parameters.keys() - set(PARAMETERS):
        raise InvalidInput(f"The parameter {min(unknown)[:80]!r} cannot be passed to the model.")
    limits = [parameters.pop(key) for key in LENGTH_LIMITS if key in parameters]
    if not all(type(limit) is int and limit > 0 for limit in limits):
        raise InvalidInput("The reply's limit must be a positive number of tokens.")
    if not isinstance(parameters.get("response_format", {}), dict):
        raise InvalidInput("response_format must be an object.")
    relayed = Relayed(request.tools, parameters, next(iter(limits), None), steps)
    return ReplyOptions(request, name, relayed=relayed, verify=request.verify)


def _fit(history: Sequence[Message], tokens: int) -> window.RecentMessages:
    system = [message for message in history if message.role == "system" and message.content]
    # A stored system message counts only where the caller sent none.
    system = [each for each in system if not each.source_id] or window.latest_system(system)
    room = (tokens - window.cost_of(system)) * HISTORY_PORTION
    return window.fit(system, reversed(history), len(history), room, ConversationSummary())


def _begun(stored: list[Message], turn: list[Message]) -> list[Message]:
    """The part of the turn that is stored, if the request goes on with one or tries it again."""
    kept = _without_failed(stored)
    start = max((at for at, each in enumerate(kept) if each.role == "user"), default=len(kept))
    begun = kept[start:]
    is_same = list(map(_identity, begun)) == list(map(_identity, turn[: len(begun)]))
    return begun if is_same else []


def _unanswered(history: list[Message], stored: list[Message]) -> list[Message]:
    """The messages that the user sent in a row before the last, and that are not stored yet."""
    # Where a caller leaves the replies out, these are old, and may have been deleted since.
    if stored and not any(each.role == "assistant" for each in history):
        return []
    waiting = set(map(_identity, _last_of_user(_without_failed(stored))))
    return list(dropwhile(lambda each: _identity(each) in waiting, _last_of_user(history)))


def _last_of_user(messages: list[Message]) -> list[Message]:
    return list(takewhile(lambda each: each.role == "user", reversed(messages)))[::-1]


def _without_failed(stored: list[Message]) -> list[Message]:
    return [each for each in stored if each.status not in ("failed", "interrupted")]


def _recognised(history: list[Message], stored: list[Message]) -> list[Message]:
    """With each message's stored form in its place, the latest for the latest.

    Some servers give every call the same id, so those that agree in their wording pair off first.
    """
    found: dict[int, Message] = {}
    for key in (_wording, _identity):
        taken, free = {each.source_id for each in found.values()}, defaultdict(list)
        for each in stored:
            if each.source_id not in taken:
                free[key(each)].append(each)
        for at in reversed(range(len(history))):
            if at not in found and (same := free[key(history[at])]):
                found[at] = same.pop()
    return [found.get(at, message) for at, message in enumerate(history)]


def _wording(message: Message) -> tuple[object, ...]:
    arguments = (call["function"]["arguments"] for call in message.tool_calls)
    return *_identity(message), message.content if message.tool_call_id else "", *arguments


def _identity(message: Message) -> tuple[object, ...]:
    """A stream leaves out citations of nothing, and clients drop fields that they do not know."""
    calls = tuple(call["id"] for call in message.tool_calls)
    text = "" if calls or message.tool_call_id else renumber(message.content, lambda _: None)
    return message.role, text.strip(), calls, message.tool_call_id


def _unstored(
    space: Space, responder: Responder, history: list[Message], stop: Stop
) -> Generator[Event]:
    with space.spending(responder.meter):
        yield from responder.events(stop, partial(_fit, history))
    reply = replace(responder.draft(), index=responder.question.index + 1, timestamp=now())
    yield from responder.ending(replace(reply, tokens=reply.tokens or reply.estimate()))
