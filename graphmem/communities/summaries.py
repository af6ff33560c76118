"""Describe a community without an LLM: its telling names and words, and its central sentences.

Every word of a title or summary is taken from the chunks in `drawn_from`. That is what lets a
deletion or a filter know exactly which summaries it touches.
"""

import math
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from graphmem.communities.hierarchy import Draft
from graphmem.communities.leiden import landmarks
from graphmem.index.features import Field
from graphmem.index.index import Index
from graphmem.index.postings import Rows
from graphmem.rows import Chunk
from graphmem.stores.protocol import Reader, batched
from graphmem.text.ids import as_id, as_number, hashed
from graphmem.text.sentences import sentence_spans
from graphmem.text.terms import STOP_WORDS, stem, words
from graphmem.text.tokens import clip

MOST_CHUNKS = 16  # that one summary is drawn from
SENTENCES, SENTENCE_TOKENS = 3, 60
TITLE_NAMES, TITLE_WORDS = 3, 4
VARIETY = 0.35  # how much a chunk's likeness to those already chosen counts against it

_LEANS_BACK = ("He ", "She ", "It ", "They ", "His ", "Her ", "But ", "And ", "I ", '"', "“", "'")


class Summary(NamedTuple):
    title: str
    sentences: list[str]  # the best of each chunk, most central first
    drawn_from: dict[str, str]

    @property
    def text(self) -> str:
        return " ".join(self.sentences[:SENTENCES])


def summarise(index: Index, rows: Reader, draft: Draft, ids: list[str]) -> None:
    groups = (index.rows_of(draft.chunk_ids(id)) for id in ids)
    for id, summary in zip(ids, describe(index, rows, groups), strict=True):
        node = draft.edit(id)
        node.title, node.summary, node.drawn_from = summary.title, summary.text, summary.drawn_from
        node.by_llm, node.summarised = False, node.size


def describe(
    index: Index, rows: Reader, groups: Iterator[Rows], wide: bool = False
) -> Iterator[Summary]:
    """A summary of each group of rows. A `wide` one has more sentences, for an LLM to read."""
    for batch in batched(groups, 200):
        chosen = [index.ids_of(_central(index, group, 8 if wide else 2)) for group in batch]
        chunks = rows.get(Chunk, {id for ids in chosen for id in ids})
        for group, ids in zip(batch, chosen, strict=True):
            yield _summary(index, group, [chunks[id] for id in ids if id in chunks])


def _central(index: Index, rows: Rows, least: int) -> Rows:
    """Chunks near the middle of the group and unlike each other; more of them for a large one."""
    rows = landmarks(index, rows)
    rows = rows[np.argsort(index["id"][rows])]
    vectors = index.vectors(rows)
    centre = vectors.mean(axis=0)
    merit = vectors @ (centre / max(float(np.linalg.norm(centre)), 1e-9))
    likeness = np.zeros(len(rows))
    chosen: list[int] = []
    for _ in range(min(len(rows), MOST_CHUNKS, least + int(len(rows) ** 0.5))):
        chosen.append(best := int(np.argmax(merit - VARIETY * likeness)))
        likeness = np.maximum(likeness, vectors @ vectors[best])
        likeness[index["source"][rows] == index["source"][rows[best]]] = 1
        merit[best] = -np.inf
    return rows[chosen]


def _summary(index: Index, group: Rows, chunks: list[Chunk]) -> Summary:
    names = _telling_names(index, group, chunks)
    keywords = _telling_words(index, group, chunks, " ".join(names))
    sentences = [_best_sentence(chunk, names, keywords) for chunk in chunks]
    parts = (list(names)[:TITLE_NAMES], keywords[:TITLE_WORDS])
    title = ": ".join(", ".join(part) for part in parts if part) or clip("".join(sentences[:1]), 12)
    return Summary(title, list(dict.fromkeys(sentences)), {c.id: c.source_id for c in chunks})


def _telling(index: Index, field: Field, keys: list[int], group: Rows) -> list[float]:
    """High for a key that is in many of the group's chunks and in few others."""
    hits = index.lookup(field, keys, 500 + 30 * len(group))
    everywhere = np.bincount(hits.which, minlength=len(keys))
    inside = np.bincount(hits.which[np.isin(hits.rows, group)], minlength=len(keys))
    # The second term decides when the group is most of the space.
    rarity = np.log((index.chunks + 1) / (everywhere + 0.5)) + inside / (everywhere + 1)
    scores: list[float] = ((inside - 0.9) * rarity).tolist()
    return scores


def _telling_names(index: Index, group: Rows, chunks: list[Chunk]) -> dict[str, float]:
    spelled: dict[str, str] = {}
    subjects = set()
    for mention in (mention for chunk in chunks for mention in chunk.mentions):
        known = spelled.get(mention.entity, "")
        spelled[mention.entity] = max(
            known, mention.name[:60], key=lambda s: (not s.isupper(), len(s))
        )
        if mention.subject:
            subjects.add(mention.entity)
    keys = list(map(as_number, spelled))
    scores = _telling(index, Field.ENTITY, keys, group)
    scored = {
        " ".join(spelled[as_id(key)].split()): score + (as_id(key) in subjects)
        for key, score in zip(keys, scores, strict=True)
    }
    return dict(Counter(scored).most_common(8))


def _telling_words(index: Index, group: Rows, chunks: list[Chunk], names: str) -> list[str]:
    counts = Counter(word for chunk in chunks for word in dict.fromkeys(words(chunk.text)))
    named = set(words(names))
    candidates = {
        stem(word): word
        for word, count in reversed(counts.most_common(150))
        if count >= min(2, len(chunks))
        and word.isalpha()
        and len(word) > (2 if word.isascii() else 1)
        and word not in STOP_WORDS
        and word not in named
    }
    scores = _telling(index, Field.TERM, [hashed(term) for term in candidates], group)
    return [
        word for _, word in sorted(zip(scores, candidates.values(), strict=True), reverse=True)[:8]
    ]


def _best_sentence(chunk: Chunk, names: dict[str, float], keywords: list[str]) -> str:
    def merit(numbered: tuple[int, str]) -> float:
        number, sentence = numbered
        if sentence.startswith(("#", "|", "```")) or len(sentence) < 15:
            return -10
        lower = sentence.lower()
        about = sum(name in sentence for name in names) + sum(word in lower for word in keywords)
        opens = number == 0 and chunk.ordinal == 0
        return (
            math.sqrt(about) + opens - 1.5 * sentence.startswith(_LEANS_BACK) - len(sentence) / 400
        )

    sentences = [
        " ".join(chunk.text[start:end].split()) for start, end in sentence_spans(chunk.text)
    ]
    sentence = max(enumerate(sentences or [chunk.text]), key=merit)[1]
    short = clip(sentence, SENTENCE_TOKENS)
    short += "…" * (short != sentence)
    return f"{chunk.speaker}: {short}" if chunk.speaker else short
