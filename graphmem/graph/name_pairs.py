"""Which two names are alike enough to ask whether they are one thing.

Comparing all pairs would be too slow, so each name is filed under a few blocks, and is compared
with the others there. "Project Heron" is in the block of its sound, and in one for each word left
out: "project" and "heron". In the last it meets "Heron". Two names that a text says are one
thing have a block to themselves.
"""

import re
from collections.abc import Iterable
from difflib import SequenceMatcher
from enum import Enum
from functools import lru_cache

from graphmem.analysis.languages.english.lexicon import is_ordinary
from graphmem.analysis.names.entity_types import is_widely_known
from graphmem.analysis.names.keys import bare
from graphmem.analysis.terms import is_stop_word, is_unspaced
from graphmem.graph.rules import is_set_apart
from graphmem.rows import UNTYPED, Name

MOST_IN_BLOCK = 12  # a word that more names share suggests nothing,
MOST_FOR_OVERLAP = 4  # nor, if more share it, does having only that word in common
MOST_WITHOUT_CONTEXT = 3  # with more, a short name is a candidate only where the contexts agree
ALIKE_SPELLING = 0.82  # the share of their letters that two spellings have in common
LONGEST_NAME = 6  # words

_SOUNDS = str.maketrans("cqzj", "kksg", "aeiouyhvw")
_REPEATED = re.compile(r"(\D)\1+")
_SOUND_LETTERS = 6  # of a word; its ending is where spellings differ most
# Names also meet by their first letters, which a misspelling or a pet form tends to keep.
_START, _START_LETTERS, _PET_LETTERS = "^", 5, 3
_NUMBER = re.compile(r"\d+")

Words = tuple[str, ...]


class Likeness(Enum):
    NONE = 0
    OVERLAP = 1  # they only share words, so their contexts must be alike too
    FAINT = 2  # one is a small or an everyday part of the other, which needs the same
    PART = 3  # one is the other less a word
    CLOSE = 4  # one reorders the other, spells it otherwise or is its acronym


def commonest_type(counts: dict[str, int]) -> str:
    if len(counts) == 1:
        return next(iter(counts))
    typed = [type for type in counts if type != UNTYPED]
    return max(typed, key=lambda type: (counts[type], type), default=UNTYPED)


def blocks_of(name: Name | None) -> frozenset[str]:
    """Only names that the LLM has found are compared."""
    if not name or not name.by_llm or is_set_apart(name.key):
        return frozenset()
    blocks = _blocks(name.key, commonest_type(name.types) == "Person")
    return blocks.union(name.equations) if name.equations else blocks


def equation_of(one: Name, other: Name) -> str:
    """If a text says that they are one thing: the key of the name, a newline, and the alias's."""
    return min(one.equations.keys() & other.equations.keys(), default="")


def is_weak(block: str) -> bool:
    """Whether its names have only their first letters in common."""
    return block.startswith(_START)


def deciding_block(one: Name, other: Name) -> str:
    """Of those that two names share, the one whose size says whether they are compared."""
    shared = blocks_of(one) & blocks_of(other)
    return equation_of(one, other) or max(
        shared, key=lambda block: (not is_weak(block), len(block), block), default=""
    )


def likeness(one: Name, other: Name) -> Likeness:
    types = {commonest_type(name.types) for name in (one, other)} - {UNTYPED}
    # Models waver over whether a thing is a Product or a Work, but not over people and places.
    if len(types) > 1 and not types.isdisjoint(("Person", "Place")):
        return Likeness.NONE
    for short, full in ((one, other), (other, one)):
        if bare(short.key) in _initials(full.key) and any(
            s[1:] != s[1:].lower() for s in short.spellings
        ):
            return Likeness.CLOSE
    return _likeness(*sorted((one.key, other.key)), is_person="Person" in types)


@lru_cache(50_000)
def _blocks(key: str, is_person: bool) -> frozenset[str]:
    letters = [_PET_LETTERS] * is_person + [_START_LETTERS] * (len(key) > _START_LETTERS)
    return frozenset((*_blocks_by_words(key), *(_START + key[:count] for count in letters)))


def _blocks_by_words(key: str) -> set[str]:
    words = _words(key)
    if not 0 < len(words) <= LONGEST_NAME:
        return set()
    if len(words) == 1:
        word = words[0]
        ends = (word[:2], word[-2:]) if is_unspaced(word) else ()  # it may be several words
        return {word, word.removesuffix("s") or word, _sound(words), *ends}
    shortened = [words[:at] + words[at + 1 :] for at in range(len(words))]
    blocks = {rest[0] if len(rest) == 1 else _sound(rest) for rest in shortened}
    blocks |= {_sound(words), words[0], *_initials(key)}
    return {block for block in blocks if len(block) > 1 and not block.isdigit()}


@lru_cache(50_000)
def _likeness(one: str, other: str, is_person: bool) -> Likeness:
    numbers = [_NUMBER.findall(bare(key)) for key in (one, other)]
    if all(numbers) and numbers[0] != numbers[1]:  # Apollo 11 and Apollo 12
        return Likeness.NONE
    fewer, more = sorted((_words(one), _words(other)), key=lambda w: (len(w), len("".join(w))))
    is_inside = is_unspaced(fewer[0]) and fewer[0] in more[0]
    if is_inside or _all_fit(fewer, more):
        part, lacking = " ".join(fewer), len(more) - len(fewer)
        if not lacking:
            return Likeness.CLOSE
        if is_widely_known(part):  # "France" is not short for "Constable of France"
            return Likeness.NONE
        return Likeness.FAINT if lacking > 1 or all(map(is_ordinary, fewer)) else Likeness.PART
    if "".join(fewer) == "".join(more):
        return Likeness.CLOSE
    if len(fewer) == 1 < len(more) and _is_pet_form(fewer[0], more[0]):
        return Likeness.FAINT
    shared = fewer[-1] == more[-1] if is_person else not set(fewer).isdisjoint(more)
    return Likeness.OVERLAP if shared else Likeness.NONE


def _is_pet_form(word: str, full: str) -> bool:
    """It is cut short or has another ending: "Dan", "Danny" or "Danek" for "Daniel"."""
    return len(word) >= _PET_LETTERS and full.startswith(word[: max(len(word) - 2, _PET_LETTERS)])


def _all_fit(fewer: Words, more: Words) -> bool:
    """Each word must fit one of its own, so that "John Johnson" is not part of "John Smith"."""
    free = [word for word in more if word not in fewer]
    for word in (word for word in fewer if word not in more):
        if not (fitting := [each for each in free if _fits(word, each, len(fewer) > 1)]):
            return False
        free.remove(fitting[0])
    return True


def _fits(one: str, other: str, may_be_cut: bool) -> bool:
    """Beside another word that fits, "J" or "Rob" can stand for a longer one."""
    short, long = sorted((one, other), key=len)
    if short == long or (may_be_cut and long.startswith(short)):
        return True
    letters = len(short) + len(long)
    if len(short) < (4 if may_be_cut else 6) or 2 * len(short) < ALIKE_SPELLING * letters:
        return False
    sounds_alike = len(short) > 5 and _word_sound(one) == _word_sound(other)
    least = ALIKE_SPELLING - 0.1 * ((sounds_alike and short[:2] == long[:2]) or may_be_cut)
    at_most = 2 * sum(letter in long for letter in short) / letters  # far quicker than the ratio
    return at_most >= least and SequenceMatcher(None, short, long).ratio() >= least


@lru_cache(10_000)
def _words(key: str) -> Words:
    words = bare(key).split()
    return tuple([word for word in words if len(word) == 1 or not is_stop_word(word)] or words)


def _sound(words: Iterable[str]) -> str:
    """The same in any order of the words, and for most variants of their spelling."""
    return "~" + " ".join(sorted(map(_word_sound, words)))


@lru_cache(10_000)
def _word_sound(word: str) -> str:
    sound = _REPEATED.sub(r"\1", word.translate(_SOUNDS)) or word
    return sound[:_SOUND_LETTERS] if sound.isalpha() else sound


@lru_cache(10_000)
def _initials(key: str) -> Words:
    """With its small words and without: "DoJ", and "WHO"."""
    forms = (bare(key).split(), _words(key))
    return tuple("".join(word[0] for word in words) for words in forms if len(words) >= 3)
