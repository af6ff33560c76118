"""One call over several turns, for their facts, what the user says of themselves, and importance.

It is the graph's extraction with more to fill in. A turn is so short that what surrounds it decides
the cost, so there is one small example, and a heading only where it changes.
"""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Annotated, Any

from msgspec import structs
from pydantic import BeforeValidator

from graphmem.analysis.extraction import Extractor
from graphmem.analysis.extraction_prompt import passage
from graphmem.analysis.extraction_reply import GraphReply, Lines, PassageReply, counted_shape
from graphmem.analysis.user import IS_NAMED
from graphmem.batching import packed
from graphmem.models.chat import Chat, Messages
from graphmem.models.usage import Meter
from graphmem.rows import UNTYPED, Chunk, Ontology
from graphmem.settings import Settings
from graphmem.text.tokens import count_tokens

TURNS_PER_CHUNK = 3  # so many fit in a call, for each chunk of a document that does
TURN_TOKENS = 12  # beside its text: its number, and its place in the reply

RULES = f"""\
These passages are chat turns. One with no heading has the last one's.
If the user gives their name, add the fact "User | {IS_NAMED} | name".
profile: each lasting fact, preference or plan that the user states of their life, as "one-word \
topic | short, well-spelt phrase". Take from other passages only what it needs to be clear. No \
moods, passing events, questions or quotations. Add replaces= the known fact or earlier passage \
that it ends or corrects.
importance: 1 (small talk) to 10 (safety, a turning point)."""

_EXAMPLE_TASK = (
    "Known:\nK1 job: Is a nurse\n<1> Fri 2019-11-08 | User says:\nim a pilot at Kemco now\n"
    "<2>\nWrite a poem."
)
_RECALLED = re.compile(r"<context>.*?(?:</context>|\Z)", re.DOTALL)
_REPLACES = re.compile(r"[\s|,;(]*\breplaces ?[=:](.*)", re.IGNORECASE)


def _rating(value: Any) -> int:
    """0 if the model gave none."""
    digits = re.match(r"\d{1,2}", str(value))
    return min(int(digits[0]), 10) if digits else 0


class TurnReply(PassageReply):
    profile: Lines = []
    importance: Annotated[int, BeforeValidator(_rating)] = 0


@dataclass
class StatedFact:
    """One line of a turn's `profile`."""

    subject: str
    text: str
    known: list[int] = field(default_factory=list)  # the places of known facts that it replaces,
    earlier: list[str] = field(default_factory=list)  # and the ids of messages


@dataclass
class TurnReading:
    importance: float | None
    facts: list[StatedFact]


class TurnExtractor(Extractor):
    """For one thread. Beside what `extract` yields, it fills `readings`."""

    def __init__(self, chat: Chat, settings: Settings, ontology: Ontology) -> None:
        self.start([], {})
        super().__init__(chat, settings, ontology)

    def start(self, known: Sequence[str], questions: dict[str, str]) -> None:
        """With the profile so far, and by a message's id the question that it answers."""
        self.readings: dict[str, TurnReading] = {}  # by the id of a chunk
        self._known, self._questions = known, questions

    def batches(self, chunks: Iterable[Chunk]) -> Iterator[list[Chunk]]:
        def share(chunk: Chunk) -> float:
            return (count_tokens(own_words(chunk.text)) + TURN_TOKENS) / self._capacity

        is_alone = self._most_chunks == 1  # as a very small model needs
        return packed(chunks, share, 1, 1 if is_alone else TURNS_PER_CHUNK * self._most_chunks)

    def _shape(self, count: int) -> type[GraphReply]:
        return counted_shape(TurnReply, count)

    def _reply(self, batch: list[Chunk], meter: Meter, room: int) -> GraphReply:
        reply = super()._reply(batch, meter, room)
        numbered = dict(enumerate(batch, 1))
        for turn in reply.passages:
            chunk = batch[0] if len(batch) == 1 else numbered.get(turn.id)
            if chunk and isinstance(turn, TurnReply):
                facts = [_stated(line, numbered) for line in turn.profile]
                self.readings.setdefault(chunk.id, TurnReading(turn.importance / 10 or None, facts))
        return reply

    def _messages(self, batch: list[Chunk]) -> Messages:
        known = [f"K{number} {text}" for number, text in enumerate(self._known, 1)]
        task = [*["Known:"] * bool(known), *known, *self._turns(batch)]
        return [
            {"role": "system", "content": f"{self._fixed[0]['content']}\n{RULES}"},
            {"role": "user", "content": _EXAMPLE_TASK},
            {"role": "assistant", "content": _example(self._types.get("organization", UNTYPED))},
            {"role": "user", "content": "\n".join(task)},
        ]

    def _turns(self, batch: list[Chunk]) -> Iterator[str]:
        last = None
        for number, chunk in enumerate(batch, 1):
            whole = passage(number, structs.replace(chunk, text=own_words(chunk.text)))
            first_line, _, text = whole.partition("\n")
            label, _, heading = first_line.partition(" ")
            question = self._questions.get(chunk.source_id) if not chunk.ordinal else None
            asked = f"(Was asked: {question}) " if question else ""
            yield f"{label if heading == last else first_line}\n{asked}{text}"
            last = heading


def own_words(text: str) -> str:
    """Without the memories that a caller put into the message."""
    return _RECALLED.sub(" ", text).strip()


@cache
def _example(company: str) -> str:
    first = {
        "entities": [f"Kemco | {company}"],
        "facts": ["User | works at | Kemco | slot=employer"],
        "profile": ["job | Is a pilot at Kemco | replaces=K1"],
        "importance": 7,
    }
    second = {"entities": [], "facts": [], "profile": [], "importance": 1}
    return json.dumps(
        {"passages": [{"id": 1, **first}, {"id": 2, **second}]}, separators=(",", ":")
    )


def _stated(line: str, numbered: dict[int, Chunk]) -> StatedFact:
    line, replaced, *_ = [*_REPLACES.split(line), ""]
    subject, text, *_ = line.split("|") if "|" in line else ("", line)
    fact = StatedFact(subject, text)
    for is_known, number in re.findall(r"(K?)(\d{1,4})", replaced, re.IGNORECASE):
        if is_known:
            fact.known.append(int(number) - 1)
        elif chunk := numbered.get(int(number)):
            fact.earlier.append(chunk.source_id)
    return fact
