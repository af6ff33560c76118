"""The one pass in which the LLM reads new turns: for the graph, the profile and their importance.

Batches are read one after another, since each must see the profile that the last one left.
"""

from msgspec import structs

from graphmem.agents.notes import amend
from graphmem.analysis.sentences import sentence_spans
from graphmem.analysis.terms import words
from graphmem.conversations import profile
from graphmem.conversations.messages import as_message
from graphmem.conversations.profile_extraction import EntryFinder
from graphmem.conversations.profile_learning import merge_entries, unread
from graphmem.conversations.turn_extraction import TurnExtractor, TurnReading, own_words
from graphmem.ingest.extracting import ExtractionJob
from graphmem.ingest.learning import paying
from graphmem.ingest.report import IngestReport, quietly
from graphmem.models.chat import Chat
from graphmem.models.usage import Meter
from graphmem.rows import Chunk, Extraction, Source, conversation_group
from graphmem.spaces import Edit, Space
from graphmem.stores.protocol import Reader, Window
from graphmem.text.tokens import count_tokens

QUESTION_TOKENS = 30


def learn_turns(space: Space, sources: list[Source]) -> None:
    """Notes made in those turns are read with them. A fork's copies were read as its originals."""
    if not (chat := space.models.chats.get("extraction")):
        return
    said = [s for s in sources if s.conversation and s.role == "user" and "forked" not in s.extra]
    if not (messages := {each.id: each for each in unread(space.rows, said)}):
        return
    notes = {s.id: s for s in sources if s.kind == "note" and messages.keys() & s.evidence}
    with paying(space, meter := Meter(), report := IngestReport(space.name)) as claims:
        job = ExtractionJob(space, claims, meter, report, quietly)
        _Pass(space, chat, job, messages, notes).run()


class _Pass:
    def __init__(
        self,
        space: Space,
        chat: Chat,
        job: ExtractionJob,
        messages: dict[str, Source],
        notes: dict[str, Source],
    ) -> None:
        self._space, self._window, self._job = space, chat.window, job
        self._messages, self._sources = messages, messages | notes
        self._extractor = TurnExtractor(chat, space.settings, space.head().ontology)

    def run(self) -> None:
        places = {id: place for place, id in enumerate(self._sources)}
        chunks = self._space.rows.members(Chunk, places)
        chunks.sort(key=lambda chunk: (places[chunk.source_id], chunk.ordinal))
        wordless = {c.id for c in chunks if not words(own_words(c.text))}
        self._job.store({id: Extraction() for id in wordless})
        chunks = [chunk for chunk in chunks if chunk.id not in wordless]
        last = {chunk.source_id: chunk.id for chunk in chunks}
        for batch in self._extractor.batches(chunks):
            # What was deleted or forgotten meanwhile is not sent.
            stored = self._space.rows.get(Chunk, [chunk.id for chunk in batch])
            if batch := [c for c in batch if c.id in stored and not stored[c.id].archived]:
                claimed = self._job.claims.take(chunk.id for chunk in batch)
                self._read(batch, {c.source_id for c in batch if last[c.source_id] == c.id})
                self._job.claims.release(claimed)

    def _read(self, batch: list[Chunk], ending: set[str]) -> None:
        """`ending` has the ids of the sources whose last chunk is in the batch."""
        space, extractor = self._space, self._extractor
        sources = {chunk.source_id: self._sources[chunk.source_id] for chunk in batch}
        messages = [source for id, source in sources.items() if id in self._messages]
        asked = {m.id: each for m in messages if (each := _question_before(space.rows, m))}
        read = {id: own_words(source.text) for id, source in sources.items()} | dict(asked.values())
        finder = EntryFinder(space.embedder(), profile.entries(space.rows), read, self._window)
        extractor.start(finder.known, {id: question for id, (_, question) in asked.items()})
        found: dict[str, Extraction | str] = {}
        try:
            found.update(extractor.extract(batch, self._job.meter))
        finally:  # what was paid for is kept
            self._job.store(found)
            readings = [
                (sources[chunk.source_id], extractor.readings[chunk.id])
                for chunk in batch
                if chunk.id in extractor.readings
            ]
            stated = finder.entries([each for each in readings if each[0].id in self._messages])
            done = ending & {chunk.source_id for chunk in batch if chunk.id in found}
            with space.writing(indexed=True) as edit:
                merge_entries(edit, unread(edit.rows, messages), stated, done)
                _rate(edit, readings)
            profile.update_mirrors(space)


def _question_before(rows: Reader, message: Source) -> tuple[str, str] | None:
    """The assistant's id for it and its words, without which a bare "penicillin" means nothing."""
    before = Window(message.position - 1, message.position - 1)
    for reply in rows.members(Source, [conversation_group(message.conversation)], before):
        text = reply.text.rstrip()
        if reply.role == "assistant" and text.endswith(("?", "？")):
            *_, (start, _) = sentence_spans(text) or [(0, 0)]
            question = " ".join(text[start:].split())
            if as_message(reply).is_searchable and count_tokens(question) <= QUESTION_TOKENS:
                return reply.id, question
    return None


def _rate(edit: Edit, readings: list[tuple[Source, TurnReading]]) -> None:
    """A source takes the rating of its best chunk, unless a caller gave it one."""
    stored = edit.rows.get(Source, {source.id for source, _ in readings})
    rated: dict[str, Source] = {}
    for source, reading in readings:
        now = rated.get(source.id) or stored.get(source.id)
        is_open = now and now.text == source.text and source.importance is None
        if now and is_open and (reading.importance or 0) > (now.importance or 0):
            rated[source.id] = structs.replace(now, importance=reading.importance)
    if rated:
        amend(edit, list(rated.values()))
