"""Describe a community without an LLM: its telling names and words, and its central sentences.

Every word of a title or summary is taken from the chunks in `drawn_from`. That is what lets a
deletion or a filter know exactly which summaries it touches.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from graphmem.analysis.languages import all_phrases, main_language
from graphmem.analysis.languages.detection import is_common, likely_languages
from graphmem.analysis.names.keys import name_key
from graphmem.analysis.names.layout import front_matter_end, without_labels
from graphmem.analysis.sentences import sentence_spans
from graphmem.analysis.terms import is_stop_word, stem, words
from graphmem.batching import batched
from graphmem.communities.leiden import landmarks
from graphmem.index.features import Field
from graphmem.index.hierarchy import HierarchyDraft
from graphmem.index.index import Index
from graphmem.index.postings import Rows
from graphmem.rows import Chunk
from graphmem.stores.protocol import Reader
from graphmem.text.ids import as_number, hashed
from graphmem.text.tokens import clip

MOST_CHUNKS = 16  # that one summary is drawn from
SENTENCES, SENTENCE_TOKENS = 3, 70
TITLE_NAMES, TITLE_WORDS = 3, 4
VARIETY = 0.35  # how much a chunk's likeness to those already chosen counts against it
OPENING = 0.12  # how much it counts that a chunk opens its source, as a lead paragraph does

_DIGITS = re.compile(r"\d+")
_LINK, _ADDRESS = re.compile(r"\[([^\[\]]*)\]\([^\s()]*\)"), re.compile(r"https?://\S+")
_MARKS_OF_SPEECH = re.compile(r"""["“”?!]|(?<!\w)['‘]|(?<![\ws])['’](?!\w)""")


class ExtractiveSummary(NamedTuple):
    title: str
    sentences: list[str]  # the best of each chunk, best first
    drawn_from: dict[str, str]

    @property
    def text(self) -> str:
        return " ".join(self.sentences[:SENTENCES])


class _Sentence(NamedTuple):
    end: int
    text: str
    pattern: str


def summarise(index: Index, rows: Reader, draft: HierarchyDraft, ids: list[str]) -> None:
    groups = (index.rows_of(draft.chunk_ids(id)) for id in ids)
    for id, summary in zip(ids, describe(index, rows, groups), strict=True):
        node = draft.edit(id)
        node.title, node.summary, node.drawn_from = summary.title, summary.text, summary.drawn_from
        node.by_llm, node.summarised = False, node.size


def describe(index: Index, rows: Reader, groups: Iterator[Rows]) -> Iterator[ExtractiveSummary]:
    """A summary of each group of rows, drawn from more chunks for a larger one."""
    for batch in batched(groups, 200):
        counts = (min(MOST_CHUNKS, 2 + int(len(group) ** 0.5)) for group in batch)
        chosen = [index.ids_of(each) for each in map(partial(central_rows, index), batch, counts)]
        chunks = rows.get(Chunk, {id for ids in chosen for id in ids})
        for group, ids in zip(batch, chosen, strict=True):
            yield _summary(index, group, [chunks[id] for id in ids if id in chunks])


def central_rows(index: Index, rows: Rows, count: int) -> Rows:
    """Chunks near the middle of the group and unlike each other, the best first."""
    rows = landmarks(index, rows)
    rows = rows[np.argsort(index["id"][rows])]
    vectors = index.vectors(rows)
    centre = vectors.mean(axis=0)
    merit = vectors @ (centre / max(float(np.linalg.norm(centre)), 1e-9))
    merit += OPENING * (index["position"][rows] == 0)
    likeness = np.zeros(len(rows))
    chosen: list[int] = []
    for _ in range(min(len(rows), count)):
        chosen.append(best := int(np.argmax(merit - VARIETY * likeness)))
        likeness = np.maximum(likeness, vectors @ vectors[best])
        likeness[index["source"][rows] == index["source"][rows[best]]] = 1
        merit[best] = -np.inf
    return rows[chosen]


def _summary(index: Index, group: Rows, chunks: list[Chunk]) -> ExtractiveSummary:
    names = _telling_names(index, group, chunks)
    passages = list(map(_sentences_of, chunks))
    boilerplate = _boilerplate(passages)
    keywords = _telling_words(index, group, chunks, " ".join(names), boilerplate)
    best = [
        max(_rated(chunk, passage, names, keywords, boilerplate))
        for chunk, passage in zip(chunks, passages, strict=True)
    ]
    order = sorted(range(len(best)), key=lambda n: n / len(best) - best[n][0])  # central ones lead
    unlike: dict[str, str] = {}
    for quoted in (_quoted(chunks[n], best[n][1]) for n in order):
        unlike.setdefault(_pattern(quoted), quoted)
    sentences = list(unlike.values())
    parts = (names[:TITLE_NAMES], keywords[:TITLE_WORDS])
    title = ": ".join(", ".join(part) for part in parts if part)
    if not names and all(_pattern(sentence) in boilerplate for _, sentence in best):
        title = _commonest_title(chunks) or title  # it says nothing but where it stands
    title = title or clip("".join(sentences[:1]), 12)
    return ExtractiveSummary(title, sentences, {chunk.id: chunk.source_id for chunk in chunks})


def _commonest_title(chunks: list[Chunk]) -> str:
    titles = Counter(clip(chunk.title, 12) for chunk in chunks)
    return max(titles, key=titles.__getitem__, default="")


def _without_links(text: str) -> str:
    """A link keeps its text, but not its address."""
    return _ADDRESS.sub("", _LINK.sub(r"\1", text))


def _pattern(sentence: str) -> str:
    """What stays the same in "Updated on 2024-05-02.", from one page to the next."""
    return " ".join(_DIGITS.sub("", sentence).split())


def _sentences_of(chunk: Chunk) -> list[_Sentence]:
    return [_sentence(chunk.text, start, end) for start, end in sentence_spans(chunk.text)]


def _sentence(text: str, start: int, end: int) -> _Sentence:
    return _Sentence(end, " ".join(text[start:end].split()), _pattern(text[start:end]))


def _boilerplate(passages: list[list[_Sentence]]) -> set[str]:
    """The patterns of the sentences and headings that several chunks repeat."""
    counts = Counter(pattern for each in passages for pattern in {s.pattern for s in each})
    return {pattern for pattern, count in counts.items() if count > 1}


def _without(boilerplate: set[str], text: str) -> str:
    if not boilerplate:
        return text
    sentences = (text[start:end] for start, end in sentence_spans(text))
    return " ".join(each for each in sentences if _pattern(each) not in boilerplate) or text


def _telling(index: Index, field: Field, keys: list[int], group: Rows) -> list[float]:
    """High for a key that is in many of the group's chunks and in few others."""
    hits = index.lookup(field, keys, 500 + 30 * len(group))
    everywhere = np.bincount(hits.which, minlength=len(keys))
    inside = np.bincount(hits.which[np.isin(hits.rows, group)], minlength=len(keys))
    # How much commoner it is inside than outside; at least a little, if the group is everything.
    outside = (everywhere - inside + 0.5) / (index.chunks - len(group) + 1)
    lift = np.maximum(np.log((inside + 0.5) / (len(group) + 1) / outside), 0.1)
    scores: list[float] = (np.maximum(inside - 0.9, 0) * lift).tolist()
    return scores


def _telling_names(index: Index, group: Rows, chunks: list[Chunk]) -> list[str]:
    spellings: defaultdict[str, Counter[str]] = defaultdict(Counter)
    subjects = set()
    for mention in (mention for chunk in chunks for mention in chunk.mentions):
        spellings[mention.entity][" ".join(mention.name.split())[:60]] += 1
        if mention.subject:
            subjects.add(mention.entity)
    scores = _telling(index, Field.ENTITY, list(map(as_number, spellings)), group)
    ranked = sorted(
        zip(scores, spellings, strict=True), key=lambda e: -e[0] * (1 + (e[1] in subjects))
    )
    return list(dict.fromkeys(_plainest(spellings[id]) for _, id in ranked[:8]))


def _plainest(spellings: Counter[str]) -> str:
    """Such as "Tony Blair", rather than "Blair", "Mr Blair" or "TONY BLAIR"."""
    return max(
        spellings, key=lambda s: (name_key(s).count(" "), not s.isupper(), spellings[s], -len(s))
    )


def _telling_words(
    index: Index, group: Rows, chunks: list[Chunk], names: str, boilerplate: set[str]
) -> list[str]:
    texts = (_without(boilerplate, without_labels(_without_links(c.text))) for c in chunks)
    counts = Counter(word for text in texts for word in dict.fromkeys(words(text)))
    in_names = set(words(names))
    # A language that lists no stop words of its own has the library's.
    unlisted = [language for language in likely_languages(counts) if not language.stop_words]
    candidates = {
        stem(word): word
        for word, count in reversed(counts.most_common(200))
        if count >= min(2, len(chunks))
        and word not in in_names
        and word.isalpha()
        and len(word) > (2 if word.isascii() else 1)
        and not (is_stop_word(word) or main_language(word).is_filler(word))
        and not any(is_common(word, language) for language in unlisted)
    }
    scores = _telling(index, Field.TERM, [hashed(term) for term in candidates], group)
    ranked = sorted(zip(scores, candidates.values(), strict=True), reverse=True)
    return [word for _, word in ranked[:8]]


def _rated(
    chunk: Chunk,
    passage: list[_Sentence],
    names: list[str],
    keywords: list[str],
    boilerplate: set[str],
) -> Iterator[tuple[float, str]]:
    """Each sentence of a chunk, with how well it would introduce the group."""
    opens, body = chunk.ordinal == 0, front_matter_end(chunk.text)
    for end, sentence, pattern in passage or [_sentence(chunk.text, 0, len(chunk.text))]:
        is_markup = end <= body or sentence.startswith(("#", "|", "```"))
        if is_markup or pattern in boilerplate:
            yield -10, sentence
            continue
        lower = sentence.lower()
        about = sum(name in sentence for name in names) + sum(word in lower for word in keywords)
        flaws = _needs_context(sentence) + 2 * (len(pattern) < 25) + (len(sentence) > 250)
        yield math.sqrt(about) + opens - 1.2 * flaws - len(sentence) / 500, sentence
        opens = False


def _needs_context(sentence: str) -> int:
    """How many signs it has that it cannot stand alone: it points back, or is somebody's speech."""
    phrases = all_phrases()
    points_back = re.match(rf"\W*(?:{phrases.back_reference})", sentence)
    is_speech = _MARKS_OF_SPEECH.search(sentence) or re.search(phrases.speech, sentence)
    return bool(points_back) + bool(is_speech)


def _quoted(chunk: Chunk, sentence: str) -> str:
    sentence = _LINK.sub(r"\1", sentence)
    short = clip(sentence, SENTENCE_TOKENS)
    short += "…" * (short != sentence)
    return f"{chunk.speaker}: {short}" if chunk.speaker else short
