"""Reflection: the LLM asks what new notes and episodes add up to. Its answers are insights."""

from pydantic import BaseModel, Field

from graphmem.agents.asking import ask, items_that_fit
from graphmem.agents.notes import (
    NOTE_KINDS,
    Recall,
    dated,
    derived,
    importance_of,
    mark_seen,
    moment_of,
    store_if_supported,
    unseen,
)
from graphmem.analysis.particulars import wording
from graphmem.analysis.terms import content_terms
from graphmem.models.chat import Chat
from graphmem.models.usage import Meter
from graphmem.retrieval.evidence import gather
from graphmem.rows import Source
from graphmem.spaces import Space
from graphmem.text.ids import make_id
from graphmem.text.tokens import clip

STEP = "reflect"
WORTH_REFLECTING = 1.5  # the summed importance of new notes: five plain ones, or two vital
MOST_NOTES, QUESTIONS, EVIDENCE, INSIGHTS = 30, 3, 10, 2
NOTE_TOKENS = 100

ASK_QUESTIONS = (
    f"Given these numbered notes, ask at most {QUESTIONS} short, higher-level questions that "
    "several of them could answer together: about patterns, causes, goals or relationships."
)
DRAW_INSIGHTS = (
    f"Draw at most {INSIGHTS} insights from the numbered notes, to answer the question on the "
    "last line. An insight is one sentence that names its subject, follows from several notes, "
    "and says what none says alone. Give none if nothing follows."
)


class Questions(BaseModel):
    questions: list[str]


class Insight(BaseModel):
    text: str
    notes: list[int] = Field(description="the numbers of the notes that it follows from")


class Insights(BaseModel):
    insights: list[Insight]


def due(space: Space, notes: list[Source]) -> list[Source]:
    """The notes that are new since the last reflection, once there is enough to them."""
    new = unseen(space, STEP, notes)
    return new if sum(map(importance_of, new)) >= WORTH_REFLECTING else []


def reflect(space: Space, new: list[Source], chat: Chat, meter: Meter) -> list[Source]:
    chosen = sorted(new, key=lambda note: (importance_of(note), moment_of(note)), reverse=True)
    chosen = sorted(chosen[: items_that_fit(chat, MOST_NOTES, NOTE_TOKENS)], key=moment_of)
    asked = ask(chat, meter, ASK_QUESTIONS, list(map(dated, chosen)), Questions, NOTE_TOKENS, 300)
    questions = dict.fromkeys(clip(each.strip(), NOTE_TOKENS) for each in asked.questions)
    insights = []
    for question in list(filter(None, questions))[:QUESTIONS]:
        insights += _answer(space, question, chosen, chat, meter)
    mark_seen(space, STEP, new)
    return insights


def _answer(
    space: Space, question: str, recent: list[Source], chat: Chat, meter: Meter
) -> list[Source]:
    shown = _bearing_on(space, question, items_that_fit(chat, EVIDENCE, NOTE_TOKENS))
    if len(shown) < 2:
        return []
    texts = list(map(dated, shown))
    reply = ask(
        chat, meter, DRAW_INSIGHTS, texts, Insights, NOTE_TOKENS, 400, f"Question: {question}"
    )
    known, stored = {wording(source.text) for source in shown}, []
    for each in reply.insights[:INSIGHTS]:
        cited = [source for number, source in enumerate(shown, 1) if number in each.notes]
        if cited and (text := each.text.strip()) and wording(text) not in known:
            stored += _store(space, text, cited + _uncredited(text, cited, shown + recent))
    return stored


def _bearing_on(space: Space, question: str, most: int) -> list[Source]:
    search = Recall(query=question, top_k=most, kinds=list(NOTE_KINDS))
    ids = [passage.source_id for passage in gather(space, question, search).passages]
    return sorted(space.rows.get(Source, ids).values(), key=lambda s: (moment_of(s), s.id))


def _uncredited(text: str, cited: list[Source], read: list[Source]) -> list[Source]:
    """What the model took words from without citing it. Deleting that must erase the insight."""

    borrowed = set(content_terms(text)).difference(
        *(content_terms(source.text) for source in cited)
    )
    return list({s.id: s for s in read if borrowed.intersection(content_terms(s.text))}.values())


def _store(space: Space, text: str, evidence: list[Source]) -> list[Source]:
    """The insight, unless it is known already or its evidence changed while the model thought."""
    insight = derived(make_id("insight", *wording(text)), "insight", text, evidence)
    if space.rows.get(Source, [insight.id]):
        return []
    return [insight] if store_if_supported(space, insight, evidence) else []
