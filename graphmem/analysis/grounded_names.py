"""The names of a chunk that the LLM has read: its names, at the places where the text has them."""

import re

from msgspec import structs

from graphmem.analysis import dates, user
from graphmem.analysis.extraction_prompt import speaker_of
from graphmem.analysis.languages import all_phrases
from graphmem.analysis.languages.english.lexicon import is_ordinary
from graphmem.analysis.names.keys import bare, name_key
from graphmem.analysis.phrase_search import SearchableText, Span, exact_stems, short_stems
from graphmem.rows import UNTYPED, Chunk, Extraction, Mention

_NAME_CHARACTERS, _IMPLIED_WORDS = 200, 2
# A reply that leaves out so many keyless names, and most of them, has skimmed the text.
_SKIMMED_NAMES, _SKIMMED_SHARE = 4, 0.6


class GroundedNames:
    """A keyless mention that the LLM confirms keeps its key, which the whole source decided."""

    def __init__(self, chunk: Chunk, extraction: Extraction) -> None:
        self._chunk, self._speaker = chunk, speaker_of(chunk)
        self._guessed = [structs.replace(mention) for mention in chunk.mentions]
        self._added: list[Mention] = []
        self._is_guided = extraction.is_guided
        self._listed = set(map(name_key, extraction.entities))
        self.headings = "\n".join([chunk.title, *chunk.section, self._speaker])
        self._text, self._headings = SearchableText(chunk.text), SearchableText(self.headings)
        # From the key of a name as written to the key of what this source means by it.
        self._keys = {bare(mention.key): mention.key for mention in reversed(self._guessed)}
        self._keys |= {name_key(mention.name): mention.key for mention in reversed(self._guessed)}
        self._confirmed: set[str] = set()
        # The longest first, so that "Heron" is not found again inside "Project Heron".
        for name in sorted(extraction.entities, key=len, reverse=True):
            self.add(name, extraction.entities[name], extraction.descriptions.get(name, ""))
        if (name := user.name_of_user(chunk, extraction)) and (key := self.add(name, "Person")):
            self._keys[user.USER_KEY] = key
            self._added.append(user.user_going_by(name))

    @property
    def overrule(self) -> bool:
        """Whether the reply is thorough enough to stand for the keyless names that it lacks."""
        guessed = {mention.key for mention in self._guessed if mention.end}
        lacking = len(guessed - self._confirmed)
        is_skimmed = lacking > max(_SKIMMED_NAMES, _SKIMMED_SHARE * len(guessed))
        return bool(self._confirmed) and not (is_skimmed or self._is_guided)

    @property
    def proper(self) -> set[str]:
        """The keys of what has a name of its own, unlike "the board"."""
        named = {each.key for each in self._added if not each.name.islower()}
        return named | {each.key for each in self._guessed}

    def mentions(self) -> list[Mention]:
        overrule, kept = self.overrule, []
        for each in self._guessed:
            each.by_llm = each.key in self._confirmed
            # A title such as "Handover" is no name if the model saw none where the source begins.
            is_subject = each.subject and bool(self._chunk.ordinal)
            is_given = not each.end and (is_subject or each.name == self._speaker)
            if each.by_llm or is_given or not (overrule or _overlaps(each, self._added)):
                kept.append(each)
        return sorted(kept + self._added, key=lambda each: (not each.end, each.start))

    def keys_within(self, span: Span) -> set[str]:
        return {each.key for each in self._guessed + self._added if span[0] < each.end <= span[1]}

    def key_of(self, name: str) -> str | None:
        """Of a name that a fact uses, which that confirms. None if it is not yet known."""
        name = self._meant(name)
        if name and name.casefold() == self._speaker.casefold():
            return self.add(self._speaker, UNTYPED)
        if key := self._keys.get(name_key(name)):
            self._confirmed.add(key)
        return key

    def add(self, name: str, type: str, description: str = "") -> str | None:
        """The key of the name, which is now among the mentions; None if it is no entity here."""
        name = self._meant(name)
        if not _is_name(name, type):
            return None
        if not (key := self._keys.get(name_key(name)) or self._place(name, type)):
            return None
        self._keys[name_key(name)] = key
        self._confirmed.add(key)
        own = [each for each in self._guessed + self._added if each.key == key]
        for mention in own if type != UNTYPED else ():
            mention.type = type
        own[0].description = own[0].description or description
        return key

    def add_alias(self, name: str, alias: str) -> None:
        """The model may know the name from another passage, where this one has only the alias."""
        if (key := self.add(alias, UNTYPED)) and not self.key_of(name):
            self._keys[name_key(name)] = self.add(name, UNTYPED) or key

    def add_implied(self, name: str, type: str, description: str) -> None:
        """A text seldom says what all its readers know it is about; the model writes "the firm"."""
        key = name_key(name)
        if name.islower() and len(key.split()) <= _IMPLIED_WORDS and _is_name(name, type):
            self._keys[key] = key
            self._added.append(Mention(0, 0, name, key, by_llm=True))
            self.add(name, type, description)

    def _meant(self, name: str) -> str:
        name = name.strip()
        if user.means_user(name) and self._chunk.kind == "note":
            return user.USER
        return self._speaker if self._speaker and _means_speaker(name) else name

    def _place(self, name: str, type: str) -> str | None:
        key = name_key(name)
        if spans := self._occurrences(name, key):
            if type == "Person" and " " not in key and (fuller := self._fuller_name(spans)):
                return fuller
            text = self._chunk.text
            found = [Mention(a, b, " ".join(text[a:b].split()), key, by_llm=True) for a, b in spans]
            taken = [each for each in self._guessed if each.key in self._confirmed] + self._added
            self._added += [each for each in found if not _overlaps(each, taken)] or found
        elif self._headings.find(name) or self._is_paraphrase(name):
            self._added.append(Mention(0, 0, name, key, by_llm=True))
        else:
            return self._shorter_name(key)
        return key

    def _is_paraphrase(self, name: str) -> bool:
        """The model must word a thing that has no name: "yard rent", for "renting the yard"."""
        stems, exact = short_stems(name), exact_stems(name)
        present = short_stems(f"{self.headings} {self._chunk.text}")
        has_own_words = any(word.islower() for word in name.split()[-1:]) and len(stems) > 1
        return has_own_words and exact <= present and 2 * len(stems & present) >= len(stems)

    def _occurrences(self, name: str, key: str) -> list[Span]:
        """Where the case tells them apart, "US" is not "us"."""
        spans = self._text.find(name) or self._text.find(key)
        exact = [(start, end) for start, end in spans if self._chunk.text[start:end] == name]
        return exact or spans

    def _fuller_name(self, spans: list[Span]) -> str | None:
        """The model's "Mira" is the text's "Mira Voss" when she is never written otherwise.

        It is not the "Ring Mira" of an order to phone her.
        """
        people = [
            each
            for each in self._guessed
            if each.type in ("Person", UNTYPED)
            and (spans[0][0] == each.start or not is_ordinary(each.name.split()[0].lower()))
        ]
        keys = {
            next((each.key for each in people if each.start <= start and end <= each.end), None)
            for start, end in spans
        }
        return keys.pop() if len(keys) == 1 else None

    def _shorter_name(self, key: str) -> str | None:
        """The model may write out the text's "Mira" as "Mira Voss", from another passage."""
        words = set(key.split())
        keys = {
            meant
            for written, meant in self._keys.items()
            if set(written.split()) < words and written not in self._listed
        }
        return keys.pop() if len(keys) == 1 else None


def _overlaps(mention: Mention, others: list[Mention]) -> bool:
    return any(each.start < mention.end and mention.start < each.end for each in others)


def _means_speaker(name: str) -> bool:
    return re.fullmatch(all_phrases().speaker, name.casefold()) is not None


def _is_name(name: str, type: str) -> bool:
    phrases, lower = all_phrases(), name.casefold()
    if len(name) > _NAME_CHARACTERS or _means_speaker(name):
        return False
    is_number = re.fullmatch(rf"[\W\d]*|[\W\d]+(?:{phrases.number_ending})", lower)
    if is_number or (re.fullmatch(phrases.pronoun, lower) and not name.isupper()):
        return False
    return (type == "Person" and name.isalpha()) or not dates.is_date(name)  # April can be a person
