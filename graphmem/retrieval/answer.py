"""Have the LLM answer from a context, citing only what is in it."""

from collections.abc import Generator
from functools import partial

from graphmem.models.chat import Chat
from graphmem.models.usage import Meter
from graphmem.results import Event, Result
from graphmem.retrieval.answer_cache import Answer, AnswerCache
from graphmem.retrieval.citations import keep_citations
from graphmem.retrieval.events import Events, Stop
from graphmem.retrieval.prompts import ANSWER_TOKENS, about, asked, date_line, room_for_context
from graphmem.retrieval.query import Query
from graphmem.retrieval.search import retrieve
from graphmem.retrieval.verification import correction, unsupported_claims
from graphmem.spaces import Space

UNKNOWN = "I don't know: nothing in memory bears on this."

ANSWER = (
    "Answer the question from the numbered context alone, briefly, in the language of the "
    "question. After each claim put the number of its evidence in square brackets, like [1]. "
    "Prefer what is current to what is marked outdated, ended or only planned. A list or a count "
    'takes every item, wherever it stands. Work out words like "yesterday" from the date of their '
    "text. If the context only suggests the answer, give the likeliest and say so. If it has "
    "nothing to go on, say that you don't know."
)
EXAMPLE = (
    asked(
        "[1] Kemco\nKemco is based in Lyon. It was founded by Ada Voss.\n\n"
        "[2] Ada Voss\nAda Voss studied at Rhone College.",
        "Where did the founder of Kemco study?",
    ),
    "Kemco was founded by Ada Voss [1], who studied at Rhone College [2].",
)


def respond(spaces: list[Space], query: Query) -> Events:
    """The events "context", then "token" for each piece of an answer, then "done"."""
    return Events(partial(_answered if query.answer or query.verify else _found, spaces, query))


def _found(spaces: list[Space], query: Query, _: Stop) -> Generator[Event]:
    with spaces[0].spending() as meter:
        result = retrieve(spaces, query.query, query, meter)
    result.usage = meter.usage
    yield Event("context", result)
    yield Event("done", result)


def _answered(spaces: list[Space], query: Query, stop: Stop) -> Generator[Event]:
    chat = spaces[0].models.chats.require("answer", query.model)
    cache = AnswerCache(
        spaces, query.query, query, chat, [ANSWER, query.verify, date_line(query.as_of)]
    )
    room = room_for_context(chat, query.query) - ANSWER_TOKENS * query.verify
    query = query.model_copy(update={"max_tokens": max(50, min(query.max_tokens, room))})
    with spaces[0].spending() as meter:
        find = partial(retrieve, spaces, search=query, meter=meter)
        yield Event("context", result := find(query.query))
        if not result.found:
            yield Event("token", (answer := Answer(UNKNOWN, [] if query.verify else None)).text)
        elif cached := cache.get(result, find, meter):
            answer, result.cached = cached, True
            yield Event("token", answer.text)
        elif query.verify:  # a checked answer is held back until it stands
            answer = _verified(result, query, chat, meter)
            cache.put(result, answer)
            yield Event("token", answer.text)
        else:
            prompt = about(ANSWER, result.context, query.query, [EXAMPLE], query.as_of)
            with chat.stream(prompt, meter, max_tokens=ANSWER_TOKENS) as stream:
                stop.then(stream.close)
                pieces = []
                for piece in keep_citations(stream, result.cited()):
                    pieces.append(piece)
                    yield Event("token", piece)
            answer = Answer("".join(pieces).strip())
            result.truncated = stream.reply.finish_reason == "length"
            if stream.reply.whole:
                cache.put(result, answer)
    result.answer, result.unsupported, result.usage = answer.text, answer.unsupported, meter.usage
    yield Event("done", result)


def _verified(result: Result, query: Query, chat: Chat, meter: Meter) -> Answer:
    messages = about(ANSWER, result.context, query.query, [EXAMPLE], query.as_of)
    text = chat.complete(messages, meter, max_tokens=ANSWER_TOKENS).text
    check = partial(unsupported_claims, chat, meter, result.context, query.query, query.as_of)
    if unsupported := check(text):
        messages += correction(text, unsupported)
        unsupported = check(text := chat.complete(messages, meter, max_tokens=ANSWER_TOKENS).text)
    return Answer("".join(keep_citations([text], result.cited())).strip(), unsupported)
