"""Search terms: stemmed words, and character pairs for scripts written without spaces.

A word's *term* depends on the word alone: its script picks the stemmer, which for Latin letters is
the English one. So a word always matches itself, whatever language a text is taken to be in.

A text that seems to be in another language of its script has that language's *stems* as well, and
a question is looked up under each language that the space holds. "Häusern" has the term "hausern"
and the stem "de:haus", by which it also matches "Haus". A wrong guess costs only that second match.
"""

import re
import unicodedata
from collections.abc import Collection
from functools import lru_cache
from importlib.metadata import version
from typing import NamedTuple

import regex

from graphmem.analysis.languages import all_languages, main_language
from graphmem.analysis.languages.detection import is_common, likely_languages
from graphmem.analysis.languages.language import Language
from graphmem.analysis.languages.scripts import SYLLABIC, UNSPACED, script_of, without_accents
from graphmem.text.ids import make_id

_TOKEN = regex.compile(
    rf"([{UNSPACED}]+)|([\w--[{UNSPACED}]]+(?:\+\+|#(?!\w))?|\p{{Emoji_Presentation}})", regex.V1
)
_ASCII_TOKEN = re.compile(r"\w+(?:\+\+|#(?!\w))?", re.ASCII)  # the same, in a third of the time
# A word, or one character of a script without spaces: the units in which a phrase is looked for.
WORD_OR_CHARACTER = regex.compile(rf"[{UNSPACED}]|[\w--[{UNSPACED}]]+(?:\+\+|#)?", regex.V1)
_UNSPACED_START = regex.compile(f"[{UNSPACED}]")
_SYLLABLES = regex.compile(f"(?<=[{UNSPACED}])[{SYLLABIC}]|[{SYLLABIC}](?=[{UNSPACED}])")
# Soft hyphens, the dot that lower-casing leaves of "İ", and the optional vowel marks and the
# stretching stroke of Hebrew and Arabic.
_UNWRITTEN = regex.compile("[\u00ad\u0307\u0591-\u05bd\u05c1\u05c2\u0640\u064b-\u0652]")


class QuestionTerm(NamedTuple):
    word: str
    term: str
    stems: tuple[str, ...]  # one for each of the space's languages that could have this word
    is_weak: bool  # a likely stop word, or one character of a longer run: it may break a tie


def dependencies() -> str:
    """What terms depend on besides this code: two libraries, and which languages there are."""
    libraries = [f"{name}-{version(name)}" for name in ("pystemmer", "stopwordsiso")]
    return " ".join([*libraries, f"languages-{make_id(*all_languages())[:8]}"])


def words(text: str) -> list[str]:
    """The text's searchable units in order, in lower case."""
    if text.isascii():
        return _ASCII_TOKEN.findall(text.lower())
    found: list[str] = []
    for unspaced, word in _TOKEN.findall(_normalised(text)):
        if word:
            found.append(word)
        else:
            found += [unspaced[i : i + 2] for i in range(max(1, len(unspaced) - 1))]
    return found


def characters(text: str) -> list[str]:
    """Those that `words` gives only in pairs, though each could be a word: "猫" is a cat."""
    return [] if text.isascii() else _SYLLABLES.findall(_normalised(text))


def _normalised(text: str) -> str:
    # "Acme™" must not become "acmetm".
    return _UNWRITTEN.sub("", unicodedata.normalize("NFKC", text.replace("™", " ")).casefold())


def is_unspaced(word: str) -> bool:
    """Whether this is a character pair rather than a word."""
    return _UNSPACED_START.match(word) is not None


def language_of(text: str) -> str:
    """The code of its likeliest language; "" if it has no letters of a script that is known."""
    return next((language.code for language in likely_languages(words(text))), "")


@lru_cache(100_000)
def is_stop_word(word: str) -> bool:
    """Whether the main language of its script can always do without it. Chunks keep these."""
    return word in main_language(word).stop_words


@lru_cache(100_000)
def stem(word: str) -> str:
    """The word's term."""
    stemmer = main_language(word).stem
    # Lower-casing turns the Turkish "I" into "i", not into the "ı" that it stands for.
    return without_accents((stemmer and stemmer(word)) or word).replace("ı", "i")


@lru_cache(100_000)
def stem_in(language: Language, word: str) -> str:
    """Such as "de:haus"; "" where the language has nothing to add to the word's term."""
    if language.is_main or not language.stem or script_of(word) not in language.scripts:
        return ""
    return f"{language.code}:{without_accents(language.stem(word) or word)}"


def terms(text: str) -> list[str]:
    return list(map(stem, words(text)))


def content_terms(text: str) -> list[str]:
    return [stem(word) for word in words(text) if not is_stop_word(word)]


def question_terms(text: str, held: Collection[str]) -> list[QuestionTerm]:
    """What to look up, in order and with repeats, in a space that holds these languages' codes.

    The library's lists of stop words take in words such as "work" and "year", and the question's
    language is a guess. So those words are only marked as weak.
    """
    written = words(text)
    languages = [language for code, language in all_languages().items() if code in held]
    guesses = {
        script: likely_languages((word for word in written if script_of(word) == script), held)
        for script in set(map(script_of, written))
    }
    found = []
    for word in written:
        likely = guesses[script_of(word)]
        if likely and word in likely[0].stop_words:
            continue
        is_weak = is_stop_word(word) or any(
            is_common(word, language) for language in likely if not language.stop_words
        )
        stems = tuple(filter(None, (stem_in(language, word) for language in languages)))
        found.append(QuestionTerm(word, stem(word), stems, is_weak))
    return found + [QuestionTerm(each, stem(each), (), True) for each in characters(text)]
