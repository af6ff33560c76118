"""The names and identifiers of a question that no allowed chunk holds."""

import numpy as np
import regex

from graphmem.analysis.languages import main_language
from graphmem.analysis.periods import without_periods
from graphmem.analysis.terms import is_stop_word, language_of, words
from graphmem.index.labels import is_identifier
from graphmem.retrieval.question import Question

MOST_NAMES = 5

_CAPITALISED = r"\p{Lu}[\w&]*(?:[-.]\w+)*"
_NAME = regex.compile(rf"(?<![\w.-])(?:{_CAPITALISED}(?: {_CAPITALISED})*|\w+(?:[-.]\w+)*)")
_SENTENCE_START = regex.compile(r"(?r)(?:^|[.!?;:\n])\W*\Z")


def missing_names(question: Question) -> list[str]:
    """As the question writes them. A name is missing unless one chunk has all of its words."""
    terms = {word: at for at, word in enumerate(question.words) if not question.is_weak[at]}
    # In some languages every noun has a capital, so that a run of them need not be one name.
    has_runs = language_of(question.text) == "en"
    missing: dict[str, None] = {}
    for name in _names(without_periods(question.text), has_runs):
        parts = [name.casefold()] if name.casefold() in terms else words(name)
        wanted = [terms[part] for part in parts if part in terms]
        is_known = question.is_known[wanted].all()
        # Everyday words with capitals are as often a heading as a name.
        if not is_known or not (all(map(_is_everyday, parts)) or _are_together(question, wanted)):
            missing[name] = None
    return list(missing)[:MOST_NAMES]


def is_only_a_name(question: Question) -> bool:
    """Then to find nothing is to say that it is missing, and a note would only repeat it."""
    return _NAME.fullmatch(question.text.strip(" ?")) is not None


def _names(text: str, has_runs: bool) -> list[str]:
    """Its identifiers, and its capitalised words or runs of them."""
    found: list[str] = []
    for match in _NAME.finditer(text):
        run = match[0].split()
        found += filter(is_identifier, run)
        # A sentence's first word has a capital whatever it is.
        is_first = _SENTENCE_START.search(text, 0, match.start()) and match[0] != text.strip(" ?")
        if is_first and (len(run) == 1 or not has_runs or _is_everyday(run[0].casefold())):
            run = run[1:]
        run = [
            word for word in run if word[0].isupper() and word != "I" and not is_identifier(word)
        ]
        if run and text != text.upper():
            found += [" ".join(run)] if has_runs else run
    return found


def _is_everyday(word: str) -> bool:
    return is_stop_word(word) or main_language(word).is_everyday(word)


def _are_together(question: Question, terms: list[int]) -> bool:
    if len(terms) < 2:
        return True
    is_wanted = np.zeros(len(question.keys), bool)
    is_wanted[terms] = True
    # A very common term is known, and yet has no hits.
    is_wanted &= question.in_text.frequencies(len(is_wanted)) > 0
    return not is_wanted.any() or len(question.holding_all(is_wanted)) > 0
