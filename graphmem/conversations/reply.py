"""A grounded reply to a message: build the context, stream, call tools, and check the claims."""

from collections.abc import Generator, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from graphmem.conversations import guard
from graphmem.conversations.calls import TurnTools
from graphmem.conversations.context import (
    AS_MEMORIES,
    GROUNDED,
    ContextBuilder,
    ReadWindow,
    with_memories,
)
from graphmem.conversations.evidence import (
    Shown,
    drawn_on,
    quoted_in,
    shown_message,
    still_stored,
    with_evidence,
)
from graphmem.conversations.messages import Citation, Json, Message, Span
from graphmem.conversations.model_messages import alternating, for_model
from graphmem.conversations.rewriting import standalone
from graphmem.errors import BadReply, TooLarge
from graphmem.models.replies import Reply, ReplyStream
from graphmem.models.usage import Meter
from graphmem.results import CommunityInfo, Event, Passage, Result
from graphmem.retrieval.answer_cache import Answer, AnswerCache
from graphmem.retrieval.citations import cited_numbers, keep_citations
from graphmem.retrieval.events import Stop
from graphmem.retrieval.prompts import ANSWER_TOKENS
from graphmem.retrieval.provenance import Cited
from graphmem.retrieval.query import Search
from graphmem.retrieval.verification import correction, unsupported_claims
from graphmem.spaces import Space

MOST_TOOL_CALLS = 20
TOO_MANY_CALLS = f"I stopped after {MOST_TOOL_CALLS} tool calls without reaching an answer."
OPENING_TOKENS = 80  # the first instruction, and a margin for the estimates
CUT_SHORT = ("length", "content_filter")

CHAT = "You are an assistant with a memory. Give helpful, concise answers."


@dataclass
class Relayed:
    """What a caller who keeps the history, and runs its own tools, has for the model."""

    tools: list[Json] = field(default_factory=list)
    parameters: Json = field(default_factory=dict)
    max_tokens: int | None = None
    steps: list[Message] = field(default_factory=list)  # calls and results after the question


@dataclass
class ReplyOptions:
    search: Search
    conversation: str | None = None
    tools: TurnTools | None = None
    relayed: Relayed | None = None
    verify: bool = False


class Responder:
    """Makes one reply. It stores nothing; `draft` is the reply as far as it has come."""

    def __init__(self, spaces: list[Space], question: Message, options: ReplyOptions) -> None:
        guard.check_length(question.content, spaces[0].settings)
        guard.check_content(question.content, spaces[0].settings)
        self.chat = spaces[0].models.chats.require("answer", options.search.model)
        self.question = question
        self.meter = Meter()
        self.context = ContextBuilder(spaces, options.search, options.conversation)
        self._spaces, self._options = spaces, options
        self._relayed = options.relayed or Relayed()
        self._schemas = options.tools.schemas if options.tools else self._relayed.tools
        self._length = min(ANSWER_TOKENS, self.chat.window // 4)
        # A check puts the first reply into the prompt of the second.
        reserved = self._length * (1 + options.verify) + OPENING_TOKENS
        fixed = self.chat.prompt_tokens(self._forms([question]), tools=self._schemas)
        self._room = self.chat.window - reserved - fixed
        if self._room < 0:
            raise TooLarge(
                f"The message does not fit the model's window of {self.chat.window:,} tokens; "
                "raise GRAPHMEM_LLM_WINDOW if the model allows."
            )
        self._found = Result("")
        self._pieces: list[str] = []
        self._stream: ReplyStream | None = None
        self._cache: AnswerCache | None = None
        self._cached = False
        self._unsupported: list[str] | None = None
        # What the prompt has shown: by its number in the context, from tools, and the rest.
        self._numbered: dict[int, Shown] = {}
        self._results: list[Shown] = []
        self._others: list[Shown] = []

    def events(self, stop: Stop, read_window: ReadWindow) -> Generator[Event]:
        """A "token" for each piece of text, and "tools" for each round of calls and results."""
        context, steps = self.context, self._relayed.steps
        context.open(self.question.content, self._room, read_window)
        history = context.recent.messages
        query = standalone(self.question.content, history, self.chat, self.meter, stop)
        if stop.is_set:
            return
        asked = self._forms([self.question])[0]
        is_plain = not self._schemas and self._relayed == Relayed() and self._spaces[0].exists()
        if is_plain and not history and isinstance(asked["content"], str):  # no other comes again
            setting = [context.system, self._options.verify]
            search = self._options.search
            self._cache = AnswerCache(self._spaces, asked["content"], search, self.chat, setting)
        room = context.room // 2 if self._schemas or steps else context.room
        find = partial(
            context.recall, tokens=room, meter=self.meter, at_hand=[self.question, *steps]
        )
        self._found = find(query)
        self._numbered, self._others = context.shown(self._found)
        self._others += [shown_message(self._spaces[0].name, step) for step in steps]
        if answer := self._cache and self._cache.get(self._found, find, self.meter):
            self._pieces, self._cached, self._unsupported = [answer.text], True, answer.unsupported
            yield Event("token", answer.text)
        else:
            yield from self._converse(stop, self._prompt(asked))

    def cache(self, reply: Message) -> None:
        """Offer a stored reply to the answer cache."""
        if self._cache and self._stream and self._stream.reply.whole:
            turn = [self.question.source_id, reply.source_id]
            self._cache.put(self._found, Answer(reply.content, reply.unsupported), turn)

    def draft(self, tool_calls: Sequence[Json] = ()) -> Message:
        text = "".join(self._pieces).strip()
        reply, cited = self._stream.reply if self._stream else Reply(), self._cited(text)
        if self._relayed.tools:
            tool_calls = reply.tool_calls if reply.finish_reason else []
        message = Message(
            role="assistant",
            content=text,
            status="truncated" if reply.finish_reason in CUT_SHORT else "complete",
            finish_reason=reply.finish_reason,
            tokens=reply.usage.completion_tokens if reply.whole else 0,
            tool_calls=list(tool_calls),
            citations=[self._citation(number, item) for number, item in cited.items()],
            unsupported=self._unsupported,
            usage=self.meter.usage,
            cached=self._cached,
        )
        name, sure = self._spaces[0].name, [self._numbered[n] for n in cited if n in self._numbered]
        others, question = [*self._numbered.values(), *self._others], self.question
        parts = drawn_on(message, sure + self._results, shown_message(name, question), others)
        return with_evidence(message, name, parts)

    def ending(self, reply: Message) -> list[Event]:
        cited = list(self._cited(reply.content).values())
        return [Event("citations", cited), Event("usage", self.meter.usage), Event("done", reply)]

    def _cited(self, text: str) -> dict[int, Cited]:
        """What the reply cites; if it gives no numbers, all that it was shown."""
        shown, numbers = self._found.cited(), cited_numbers(text)
        return {n: shown[n] for n in shown if n in numbers or (text and not numbers & shown.keys())}

    def _citation(self, number: int, item: Cited) -> Citation:
        own = self._spaces[0].name
        if isinstance(item, CommunityInfo):
            return Citation(number, item.space or own, item.source_ids, community=item.id)
        if isinstance(item, Passage):
            return Citation(number, item.space or own, [item.source_id], Span.of(item))
        quotes = item.evidence[:1]
        ids = list(dict.fromkeys([*(quote.source_id for quote in quotes), *item.source_ids]))
        spaces = {passage.source_id: passage.space for passage in self._found.passages}
        space = spaces.get(next(iter(ids), "")) or own
        return Citation(number, space, ids, next(map(Span.of, quotes), None))

    def _forms(self, messages: Iterable[Message]) -> list[Json]:
        return for_model(messages, with_media=bool(self._options.relayed))

    def _prompt(self, asked: Json) -> list[Json]:
        history = self._forms(each.without_citations() for each in self.context.recent.messages)
        asked = with_memories(asked, self._found, GROUNDED if self._cites else AS_MEMORIES)
        system = {"role": "system", "content": f"{CHAT}\n\n{self.context.system}"}
        return [system, *alternating([*history, asked])]

    @property
    def _cites(self) -> bool:
        """Numbers in brackets would spoil a reply that is to be JSON."""
        return "response_format" not in self._relayed.parameters

    def _converse(self, stop: Stop, prompt: list[Json]) -> Generator[Event]:
        tools, steps = self._options.tools, list(self._relayed.steps)
        calls_left = MOST_TOOL_CALLS
        while not stop.is_set:
            schemas = self._schemas if calls_left else []
            spoken = self._speak(stop, sent := self._with_steps(prompt, steps), schemas)
            yield from self._checked(stop, spoken, sent) if self._options.verify else spoken
            calls = self._stream.reply.tool_calls[: calls_left or None] if self._stream else []
            if stop.is_set or not calls or self._relayed.tools:
                return
            if not (tools and calls_left):
                yield from self._refuse_calls()
                return
            calls_left -= len(calls)
            step = [replace(self.draft(calls), usage=None)]
            self._pieces, self._stream = [], None
            step += [self._run(tools, call) for call in calls if not stop.is_set]
            steps += step
            yield Event("tools", step)

    def _speak(self, stop: Stop, prompt: list[Json], schemas: list[Json]) -> Generator[Event]:
        length, parameters = self._relayed.max_tokens or self._length, self._relayed.parameters
        with self.chat.stream(
            prompt, self.meter, max_tokens=length, tools=schemas, parameters=parameters
        ) as stream:
            self._pieces, self._stream = [], stream
            stop.then(stream.close)
            pieces, shown = self._recorded(stream), self._found.cited()
            for piece in keep_citations(pieces, shown) if shown and self._cites else pieces:
                if stop.is_set:
                    break
                yield Event("token", piece)

    def _recorded(self, stream: ReplyStream) -> Generator[str]:
        """The reply is stored as the model gave it, whatever is left out of the stream."""
        try:
            for piece in stream:
                self._pieces.append(piece)
                yield piece
        except BadReply:
            # A relaying caller reads `finish_reason`, as it would from the provider itself.
            if not (self._options.relayed and stream.reply.finish_reason in CUT_SHORT):
                raise

    def _checked(self, stop: Stop, spoken: Iterable[Event], prompt: list[Json]) -> Generator[Event]:
        """A reply is held back until its claims are checked, and corrected once if need be."""
        tokens = list(spoken)
        if not stop.is_set and self._stream and not self._stream.reply.tool_calls:
            seen = "\n\n".join(str(each["content"]) for each in prompt if each["content"])
            check = partial(
                unsupported_claims,
                self.chat,
                self.meter,
                seen,
                self.question.content,
                self._options.search.as_of,
            )
            if claims := check(text := "".join(self._pieces)):
                tokens = list(self._speak(stop, prompt + correction(text, claims), []))
                claims = claims if stop.is_set else check("".join(self._pieces))
            self._unsupported = claims
        yield from tokens

    def _run(self, tools: TurnTools, call: Json) -> Message:
        text, evidence = tools.run(call)
        if evidence is None:
            evidence = quoted_in(text, self._options.conversation, self._spaces)
        self._results += (shown := still_stored(self._spaces[0], [Shown(text, evidence)]))
        message = Message(role="tool", content=text, tool_call_id=call["id"])
        return with_evidence(message, self._spaces[0].name, shown)

    def _refuse_calls(self) -> Generator[Event]:
        """The model called a tool when it was offered none."""
        if not self._pieces:
            if not self._options.tools:
                raise BadReply("The model called a tool, though it was given none.")
            self._pieces, self._stream = [TOO_MANY_CALLS], None
            yield Event("token", TOO_MANY_CALLS)

    def _with_steps(self, prompt: list[Json], steps: list[Message]) -> list[Json]:
        """Results are clipped, the longest first, until the prompt fits. The log has them whole."""
        forms = self._forms(steps)
        results = [form for form in forms if form["role"] == "tool"]
        most = self.chat.window - self._length * (1 + self._options.verify)
        while results and self.chat.prompt_tokens(prompt + forms, tools=self._schemas) > most:
            longest = max(results, key=lambda result: len(result["content"]))
            if not (text := longest["content"]):
                break
            longest["content"] = text[: len(text) * 3 // 4]
        return prompt + forms
