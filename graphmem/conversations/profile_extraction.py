"""Check what the LLM says of the user against their messages, and find what it replaces."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from difflib import get_close_matches

import numpy as np

from graphmem.agents.notes import moment_of
from graphmem.analysis.periods import find_periods, relative_phrases, without_periods
from graphmem.analysis.phrases import asks_about_others
from graphmem.analysis.terms import content_terms
from graphmem.conversations.evidence import distinctive_words
from graphmem.conversations.profile import ProfileEntry
from graphmem.conversations.turn_extraction import StatedFact, TurnReading, own_words
from graphmem.models.embedding import Embedder
from graphmem.rows import Source
from graphmem.text.tokens import clip

ENTRY_CHARACTERS, SUBJECT_CHARACTERS = 1000, 60
MOST_KNOWN, KNOWN_TOKENS = 20, 40  # the entries that a call shows, and the length of each
RELATED = 0.15  # the cosine below which two statements are about different things
MISSPELT = 0.8  # how alike two words are if one is a typo of the other


@dataclass
class ExtractedEntry:
    message: Source
    subject: str
    text: str
    importance: float | None
    borrowed_from: list[str]  # the other sources whose words it has
    replaces: "ProfileEntry | ExtractedEntry | None" = None


class EntryFinder:
    """For one call. `read` has the texts that the model is shown, by the ids of their sources."""

    def __init__(
        self, embedder: Embedder, profile: list[ProfileEntry], read: dict[str, str], window: int
    ) -> None:
        self._embedder = embedder
        self._known = self._nearest(profile, list(read.values()), window)
        self._read = {entry.memory_id: entry.text for entry in self._known} | read

    @property
    def known(self) -> list[str]:
        """What the model is shown of the profile."""
        texts = (": ".join(filter(None, [each.subject, each.text])) for each in self._known)
        return [clip(text, KNOWN_TOKENS) for text in texts]

    def entries(self, readings: Sequence[tuple[Source, TurnReading]]) -> list[ExtractedEntry]:
        """In the order of the messages."""
        found = list[ExtractedEntry]()
        for message, reading in readings:
            for fact in reading.facts:
                if entry := self._grounded(fact, message, reading.importance):
                    earlier = set(fact.earlier) - {message.id}
                    rivals: list[ProfileEntry | ExtractedEntry] = [
                        *(each for place, each in enumerate(self._known) if place in fact.known),
                        *(each for each in found if each.message.id in earlier),
                    ]
                    entry.replaces = self._replaced(entry, rivals)
                    found.append(entry)
        return found

    def _nearest(
        self, profile: list[ProfileEntry], texts: list[str], window: int
    ) -> list[ProfileEntry]:
        if len(profile) <= (most := min(MOST_KNOWN, window // 5 // KNOWN_TOKENS)):
            return profile
        said = self._embedder.embed(texts)
        cosines = (self._embedder.embed([entry.text for entry in profile]) @ said.T).max(axis=1)
        return [profile[at] for at in sorted(np.argsort(-cosines)[:most])]

    def _grounded(
        self, fact: StatedFact, message: Source, importance: float | None
    ) -> ExtractedEntry | None:
        """Weak models repeat the example, the known entries, and the user's questions."""
        text, own = " ".join(fact.text.split())[:ENTRY_CHARACTERS], own_words(message.text)
        said = [] if asks_about_others(" ".join(own.split())) else content_terms(own)
        is_said = any(get_close_matches(term, said, 1, MISSPELT) for term in content_terms(text))
        if not is_said or text.endswith(("?", "？")):
            return None
        return ExtractedEntry(
            message,
            " ".join(fact.subject.lower().split())[:SUBJECT_CHARACTERS],
            with_dates(text, moment_of(message)),
            importance,
            self._borrowed_from(text, message),
        )

    def _borrowed_from(self, text: str, message: Source) -> list[str]:
        """For each word that the message lacks, the first source that has it. A date is worked
        out from the message's own, so every entry of November must not rest on the others."""
        unexplained = distinctive_words(without_periods(text)) - distinctive_words(message.text)
        lenders = []
        for id, other in self._read.items():
            if id and (lent := unexplained & distinctive_words(other)):
                unexplained -= lent
                lenders.append(id)
        return lenders

    def _replaced(
        self, entry: ExtractedEntry, rivals: list[ProfileEntry | ExtractedEntry]
    ) -> ProfileEntry | ExtractedEntry | None:
        if not rivals:
            return None
        vectors = self._embedder.embed([each.text for each in (entry, *rivals)])
        same_subject = [bool(entry.subject) and each.subject == entry.subject for each in rivals]
        scores = vectors[1:] @ vectors[0] + same_subject
        return rivals[int(scores.argmax())] if scores.max() >= RELATED else None


def with_dates(text: str, said_at: datetime) -> str:
    """Gives "Starts next Monday (2025-03-10)". Models are poor at calendars."""
    relative = relative_phrases(text)
    periods = find_periods(text, said_at)
    if any(
        period.unit == "day" and text[slice(*period.span)] not in relative for period in periods
    ):
        return text  # the model has worked it out: "on Tuesday 17 November"
    for period in reversed(periods):
        start, end = period.span
        if text[start:end] in relative:
            length = {"month": 7, "year": 4, "decade": 4}.get(period.unit, 10)
            text = f"{text[:end]} ({period.start.date().isoformat()[:length]}){text[end:]}"
    return text
