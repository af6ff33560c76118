"""Whether a space has anything on a question. Some chunk always ranks first, so rank cannot say."""

import math

import numpy as np
from numpy.typing import NDArray

from graphmem.analysis.languages import main_language
from graphmem.analysis.languages.detection import is_common
from graphmem.analysis.phrases import asked_order, is_task
from graphmem.analysis.terms import is_unspaced, words
from graphmem.index.postings import Rows, among
from graphmem.retrieval.absence import missing_names
from graphmem.retrieval.matching import Match
from graphmem.retrieval.question import Question
from graphmem.retrieval.weights import Scores

FAR_BEHIND = 14  # in log-odds; a chunk this far behind the best is not worth its tokens
FEW_MENTIONS = 4  # when no more chunks mention what the question names, each is relevant
FEW = 30  # chunks; so few may all be on one subject

# Shares of a question's terms, by weight.
ENOUGH_TERMS = 0.5  # a chunk that holds so much needs no likeness of vectors
ENOUGH_UNAIDED = 0.2  # and where the embedder cannot read the language
TOO_MUCH_MISSING = 0.55  # in names that no source has
LEAST_RARITY = 0.6  # a word that every chunk holds shows that the space is on the subject
MINOR_WORD = 0.1  # what "called" or "want" counts for, or a pair of characters that no chunk holds

# Likeness, from 0 for the space's average cosine to 1.
CHANCE, CHANCE_BY_SIZE = 0.19, 0.008  # what the best of n unrelated chunks reaches: a + b ln n
LENIENCE = 0.08  # less is asked where nothing suggests that the answer is absent
ALIKE = 0.05  # is asked of the other chunks, once one bears on the question


def are_relevant(
    match: Match, rows: Rows, behind: Scores, held: NDArray[np.bool_], is_linked: NDArray[np.bool_]
) -> NDArray[np.bool_]:
    """For ranked rows, each with a line that says which of the question's terms it holds."""
    is_timely = np.zeros(len(rows), bool) if match.timely is None else match.timely[rows] == 1
    shares = held @ _weights(match.question, LEAST_RARITY)
    if not (is_timely.any() or _any_bears_on(match, rows, shares)):
        return np.zeros(len(rows), bool)
    is_supported = (held & ~match.question.is_weak).any(axis=1) | is_linked | is_timely
    is_supported |= match.meaning.by_row[rows] > ALIKE
    is_supported[0] = True
    # "Mira moved to Rome" belongs beside "Mira lives in Oslo", however the question is worded.
    naming = match.question.mentioning
    is_rare = naming.frequencies(len(match.question.names)) <= FEW_MENTIONS
    is_one_of_few = among(rows, naming.rows[is_rare[naming.which]])
    return np.asarray((is_supported & (behind < FAR_BEHIND)) | is_one_of_few)


def _weights(question: Question, least_rarity: float = 0) -> Scores:
    """They add up to 1."""
    is_minor = [
        not is_known if is_unspaced(word) else is_common(word, main_language(word))
        for word, is_known in zip(question.words, question.is_known, strict=True)
    ]
    weights = np.maximum(question.rarities, least_rarity) ** 2 * ~question.is_weak
    weights *= np.where(is_minor, MINOR_WORD, 1)
    shares: Scores = weights / max(weights.sum(), 1e-9)
    return shares


def is_about_missing(question: Question) -> bool:
    """What matches the rest of "Tesla's revenue" is another company's, and worse than nothing."""
    if question.is_known.all():
        return False
    missing = " ".join(missing_names(question)).casefold()
    lacking = {*missing.split(), *words(missing)}
    is_missing = np.array([word in lacking for word in question.words]) & ~question.is_known
    return bool(_weights(question) @ is_missing >= TOO_MUCH_MISSING)


def _any_bears_on(match: Match, rows: Rows, shares: Scores) -> bool:
    """By holding much of the question, or by being more like it than chance would have it."""
    question, meaning = match.question, match.meaning
    if shares.max() >= ENOUGH_UNAIDED + (ENOUGH_TERMS - ENOUGH_UNAIDED) * meaning.trust:
        return True
    closest = rows[meaning.cosines[rows].argmax()]
    floor = meaning.average
    # The average of a few notes says little. But an embedder that cannot read a language finds
    # all texts in it alike, however few they are.
    if match.index["language"][closest] in (b"en", b""):
        floor *= min(match.index.chunks / FEW, 1) ** 2
    needed = CHANCE + CHANCE_BY_SIZE * math.log(np.count_nonzero(match.allowed))
    is_all_known = (question.is_known | question.is_weak).all() and shares.max() > 0
    is_named = any(
        name.is_proper and question.is_known[name.terms].all() for name in question.names
    )
    # A task has no answer in memory, so whatever bears on it is less alike.
    if is_all_known or is_named or is_task(question.text) or asked_order(question.text):
        needed -= LENIENCE
    return bool(meaning.cosines[closest] - floor >= needed * (1 - floor))
