"""Read a question against one space: its terms, its phrases and the names that the space knows."""

from collections import Counter
from collections.abc import Callable
from itertools import compress, pairwise
from typing import NamedTuple

import numpy as np
import regex
from numpy.typing import NDArray

from graphmem.analysis.languages import all_languages
from graphmem.analysis.names.keys import name_key
from graphmem.analysis.phrases import list_words
from graphmem.analysis.terms import (
    QuestionTerm,
    content_terms,
    is_stop_word,
    question_terms,
    stem,
    words,
)
from graphmem.index.features import NO_MENTION, Field
from graphmem.index.filters import Mask
from graphmem.index.index import Hits, Index
from graphmem.index.labels import identifiers, is_identifier
from graphmem.index.postings import Keys, Rows, among
from graphmem.retrieval.one_at_a_time import one_at_a_time
from graphmem.retrieval.periods import words_of_time
from graphmem.retrieval.spelling import joined_pairs, replace_words, respell
from graphmem.retrieval.weights import Scores
from graphmem.text.ids import hashed

COMMON = 50_000  # a term in more chunks than this says too little to be worth reading
MOST_HITS = 1_000_000  # postings read in one look-up, however long the question
MOST_TERMS = 64  # of a longer question, the rarest are kept
LONGEST_NAME = 12  # words
PROPER_SHARE = 1 / 3  # of the chunks that hold a word, those that must have it as a name
WEAK_RARITY = 0.3  # the share of its rarity that a likely stop word keeps
VOTERS = 16  # chunks that settle which entity a spelling means

_WORD = regex.compile(r"\p{Han}|[^\s\p{Han}]+")


class QuestionName(NamedTuple):
    """A run of the question's words that is a name in the space."""

    written: int  # its own key
    key: int  # the NAME key that chunks mean by it
    entity: int
    terms: list[int]  # indices into the question's terms
    rarity: float
    is_proper: bool  # unlike "film", which is seldom a name where it occurs


class Question(NamedTuple):
    text: str
    respelled: dict[str, str]  # its words that the space lacks, with how the space spells them
    words: list[str]  # one for each term, as are the next eight
    keys: Keys
    is_weak: NDArray[np.bool_]  # it may break a tie, but proves nothing
    is_known: NDArray[np.bool_]  # an allowed chunk holds it
    is_identifier: NDArray[np.bool_]
    is_speaker: NDArray[np.bool_]  # it names the author of a message
    rarities: Scores
    shares: Scores  # of the sum of the rarities
    weights: Scores
    phrases: Rows  # pairs of terms that follow one another
    names: list[QuestionName]
    in_text: Hits  # of the terms, in allowed chunks
    in_title: Hits
    as_subject: Hits  # of the names
    mentioning: Hits  # of the proper ones

    def holding_all(self, is_wanted: NDArray[np.bool_]) -> Rows:
        """The rows that hold every wanted term."""
        rows = np.sort(self.in_text.rows[is_wanted.take(self.in_text.which)])
        # One that holds all of n terms now stands n times in a run.
        lasts = rows[np.count_nonzero(is_wanted) - 1 :]
        holders: Rows = lasts[lasts == rows[: len(lasts)]]
        return holders


def read(index: Index, allowed: Mask, text: str, is_word: Callable[[str], bool]) -> Question:
    """`is_word` tells a real word that the space lacks from a misspelt one."""
    question = read_as_spelled(index, allowed, text)
    unknown = compress(question.words, ~question.is_known & ~question.is_weak)
    strong = question.in_text.take(~question.is_weak[question.in_text.which])
    if not (respelled := respell(index, allowed, unknown, strong.rows, is_word)):
        return question
    return read_as_spelled(index, allowed, replace_words(text, respelled))._replace(
        respelled=respelled
    )


@one_at_a_time()
def read_as_spelled(index: Index, allowed: Mask, text: str) -> Question:
    content = _content(index, allowed, text)
    # Where two words have one term, the one that is not weak stands for it.
    strong = {each.term: each for each in content if not each.is_weak}
    spelled = _rarest(index, {each.term: each for each in content} | strong)
    is_weak = np.array([each.is_weak for each in spelled.values()], bool)
    numbers = {term: number for number, term in enumerate(spelled)}
    keys = np.array([hashed(term) for term in spelled], np.uint64)
    in_text = _with_stems(index, _find(index, Field.TERM, keys), list(spelled.values()))
    frequencies = in_text.frequencies(len(keys))
    is_unread = np.zeros(len(keys), bool)
    if len(missing := np.flatnonzero(frequencies == 0)):  # unknown, or too common to be read
        is_unread[missing] = index.holds(Field.TERM, keys[missing])
        frequencies[is_unread] = min(COMMON, index.chunks)
    rarities = rarity(frequencies, index.chunks) * np.where(is_weak, WEAK_RARITY, 1)
    # A longer question weighs more in all, but far less than in proportion.
    weights = rarities**2
    weights /= max(weights.sum(), 1e-9) ** 0.25
    in_order = [numbers[e.term] for e in content if e.term in numbers and not is_stop_word(e.word)]
    pairs = [pair for pair in dict.fromkeys(pairwise(in_order)) if not is_weak[list(pair)].all()]
    names = _names(index, text, numbers, frequencies)
    mentioning = _find(
        index, Field.ENTITY, [name.entity if name.is_proper else 0 for name in names]
    )
    in_text = _with_other_spellings(index, in_text, names, mentioning)
    in_text = in_text.take(allowed[in_text.rows])
    by_speaker = index["speaker"][in_text.rows] == keys[in_text.which]
    return Question(
        text,
        {},
        [each.word for each in spelled.values()],
        keys,
        is_weak,
        is_unread | (in_text.frequencies(len(keys)) > 0),
        np.array([is_identifier(each.word.replace(" ", "")) for each in spelled.values()], bool),
        np.bincount(in_text.which[by_speaker], minlength=len(keys)) > 0,
        rarities,
        rarities / max(rarities.sum(), 1e-9),
        weights,
        np.array(pairs[:MOST_TERMS], np.intp).reshape(-1, 2),
        names,
        in_text,
        _find(index, Field.TITLE, keys),
        _as_subject(index, names),
        mentioning.take(allowed[mentioning.rows]),
    )


def _content(index: Index, allowed: Mask, text: str) -> list[QuestionTerm]:
    """Its terms in order, then its pairs of words that the space joins, and its identifiers."""
    # "Yesterday" and "the latest" say when the answer was written, and "list" how to give it.
    of_asking = set(words(f"{words_of_time(text)} {list_words(text)}"))
    content = [
        each._replace(is_weak=True) if each.word in of_asking else each
        for each in question_terms(text, held_languages(index))
    ]
    whole = {term: written.casefold() for term, written in identifiers(text).items()}
    whole = joined_pairs(index, allowed, words(text)[: 2 * MOST_TERMS]) | whole
    return content + [QuestionTerm(word, stem(term), (), False) for term, word in whole.items()]


def held_languages(index: Index) -> list[str]:
    """The codes of the languages that any of the space's chunks may be in."""
    keys = np.array([hashed(code) for code in all_languages()], np.uint64)
    return list(compress(all_languages(), index.holds(Field.LANGUAGE, keys)))


def rarity(frequencies: Rows, among: int) -> Scores:
    """1 for what a single chunk holds, and near 0 for what most of a large space holds.

    A hundred imagined chunks keep a name rare where two of three notes share it.
    """
    size = among + 100
    idf: Scores = np.log(size / (np.maximum(frequencies, 1) + 0.5)) / np.log(size / 1.5)
    return idf


def _find(index: Index, field: Field, keys: Keys | list[int]) -> Hits:
    return index.lookup(field, keys, min(COMMON, MOST_HITS // max(len(keys), 1)))


def _with_stems(index: Index, hits: Hits, terms: list[QuestionTerm]) -> Hits:
    """A chunk holds a word if it has the word's term or one of its stems. The most uses count."""
    owners = np.array([at for at, term in enumerate(terms) for _ in term.stems], np.intp)
    if not len(owners):
        return hits
    stems = _find(index, Field.STEM, [hashed(stem) for term in terms for stem in term.stems])
    if not len(stems.rows):
        return hits
    both = Hits.joined([hits, stems._replace(which=owners[stems.which])])
    both = both.take(np.argsort(~both.counts, kind="stable"))
    return both.take(np.unique(both.which * index.size + both.rows, return_index=True)[1])


def _rarest(index: Index, spelled: dict[str, QuestionTerm]) -> dict[str, QuestionTerm]:
    if len(spelled) <= MOST_TERMS:
        return spelled
    hits = _find(index, Field.TERM, [hashed(term) for term in spelled])
    frequencies = hits.frequencies(len(spelled))
    is_weak = np.array([each.is_weak for each in spelled.values()])
    kept = np.sort(np.lexsort((frequencies, is_weak, frequencies == 0))[:MOST_TERMS])
    items = list(spelled.items())
    return dict(items[at] for at in kept)


def _names(
    index: Index, text: str, numbers: dict[str, int], frequencies: Rows
) -> list[QuestionName]:
    """The longest runs of words that the space knows as names, whatever their case."""
    runs = _runs(name_key(text))
    keys = [hashed(run) for run in runs]
    named, respelled = (index.lookup(field, keys, COMMON) for field in (Field.NAME, Field.SPELLING))
    uses = np.maximum(named.frequencies(len(keys)), respelled.frequencies(len(keys)))
    names: list[QuestionName] = []
    reached = 0
    for at, (run, end) in compress(enumerate(runs.items()), uses.tolist()):
        terms = [numbers[term] for term in content_terms(run) if term in numbers]
        if end > reached and terms and len(names) < MOST_TERMS:
            reached = end
            is_proper = len(terms) > 1 or PROPER_SHARE * frequencies[terms[0]] <= uses[at]
            key = entity = keys[at]
            if is_proper:
                key, entity = _meant(index, key, respelled.take(respelled.which == at), uses[at])
            weight = min(float((rarity(frequencies[terms], index.chunks) ** 2).sum()), 1)
            names.append(QuestionName(keys[at], key, entity, terms, weight, is_proper))
    return names


def _runs(folded: str) -> dict[str, int]:
    """Each run of words with where it first ends, by its start and then longest first."""
    spans = [word.span() for word in _WORD.finditer(folded)]
    runs: dict[str, int] = {}
    for at, (start, _) in enumerate(spans):
        for _, end in reversed(spans[at : at + LONGEST_NAME]):
            runs.setdefault(folded[start:end], end)
            if folded[end - 1] == "s":  # a possessive or a plural
                runs.setdefault(folded[start : end - 1], end)
    return runs


def _meant(index: Index, written: int, respelled: Hits, uses: int) -> tuple[int, int]:
    """The name and the entity that most chunks mean by a spelling."""
    if 2 * len(respelled.rows) < uses:
        return written, written
    voters = respelled.take(np.argsort(index["id"][respelled.rows])[:VOTERS])

    def majority(field: Field) -> int:
        links = index.links(field, voters.rows)
        votes = Counter[int](links.keys[links.mentions == voters.mentions[links.which]].tolist())
        return next((key for key, count in votes.items() if 2 * count > len(voters.rows)), written)

    return majority(Field.NAME), majority(Field.ENTITY)


def _with_other_spellings(
    index: Index, hits: Hits, names: list[QuestionName], mentioning: Hits
) -> Hits:
    """A chunk that mentions a named entity holds that name's terms, however it spells it."""
    for at, name in enumerate(names):
        if not len(holders := mentioning.rows[mentioning.which == at]):
            continue
        for term in name.terms:
            if len(rows := holders[~among(holders, hits.rows[hits.which == term])]):
                ones = np.ones(len(rows), np.uint8)
                which, bits = np.full(len(rows), term), np.zeros(len(rows), np.uint16)
                hits = Hits.joined([hits, Hits(which, rows, ones, ones * NO_MENTION, bits)])
    return hits


def _as_subject(index: Index, names: list[QuestionName]) -> Hits:
    keys = [key for name in names for key in (name.written, name.entity)]
    hits = _find(index, Field.SUBJECT, keys)
    hits = hits._replace(which=hits.which // 2)
    _, distinct = np.unique(hits.which * index.size + hits.rows, return_index=True)
    return hits.take(distinct)
