"""Find a phrase in a text, whatever its case, accents and punctuation."""

import re
from collections import defaultdict
from functools import lru_cache

from graphmem.analysis.languages import all_phrases
from graphmem.analysis.languages.scripts import without_accents
from graphmem.analysis.languages.stemmers import prefix
from graphmem.analysis.terms import WORD_OR_CHARACTER, stem

Span = tuple[int, int]


def plain_words(text: str) -> list[str]:
    return list(map(_plain, WORD_OR_CHARACTER.findall(text)))


def short_stems(text: str) -> set[str]:
    """Cut short, so that one form of a word supports another without knowing the language."""
    return {each for each in map(_short_stem, WORD_OR_CHARACTER.findall(text)) if each is not None}


def exact_stems(text: str) -> set[str]:
    """Of its names and numbers, which no paraphrase may add."""
    words = WORD_OR_CHARACTER.findall(text)
    return short_stems(" ".join(word for word in words if word.istitle() or word.isdigit()))


def _plain(word: str) -> str:
    return without_accents(word).casefold()


@lru_cache(50_000)
def _short_stem(word: str) -> str | None:
    word = _plain(word)
    return None if re.fullmatch(all_phrases().connective, word) else prefix(stem(word))


class SearchableText:
    def __init__(self, text: str) -> None:
        found = list(WORD_OR_CHARACTER.finditer(text))
        self._spans = [word.span() for word in found]
        self._words = [_plain(word[0]) for word in found]
        self._places: dict[str, list[int]] = defaultdict(list)
        for place, word in enumerate(self._words):
            self._places[word].append(place)

    def find(self, phrase: str) -> list[Span]:
        words = plain_words(phrase)
        return [
            (self._spans[place][0], self._spans[place + len(words) - 1][1])
            for place in (self._places.get(words[0], []) if words else [])
            if self._words[place : place + len(words)] == words
        ]
