"""Gather what one space has on a question: passages, entities, facts and communities."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from itertools import islice

import numpy as np
from msgspec import structs

from graphmem.analysis.phrases import asks_for_list, is_broad, topic_of
from graphmem.communities.browse import visible
from graphmem.graph.entities import entities_by_id
from graphmem.graph.facts import ends_of
from graphmem.index.snapshot import Snapshot
from graphmem.models.embedding import Embedder
from graphmem.results import CommunityInfo, Fact, Matches, Passage, Result
from graphmem.retrieval import excerpts, global_search, tables
from graphmem.retrieval.absence import is_only_a_name, missing_names
from graphmem.retrieval.chunk_cache import ChunkCache
from graphmem.retrieval.facts import ranked_facts
from graphmem.retrieval.following import followed_facts
from graphmem.retrieval.matching import Match, match
from graphmem.retrieval.passages import PassageReader, widen
from graphmem.retrieval.query import Search
from graphmem.retrieval.ranking import MOST_LISTED, Ranked, Ranking, rank
from graphmem.retrieval.relevance import is_about_missing
from graphmem.spaces import Space

USUAL_PASSAGES = 10  # are returned at least, relevant or not, unless the caller sets `top_k`
MOST_PASSAGES = 5000
SMALLEST_BLOCK = 15  # tokens
OFFERED, OFFERED_FOR_LIST = 2.5, 10  # times the budget is read, to choose excerpts from
SHORT_PERIOD = 30  # chunks
MOST_COMMUNITIES = 3
WEIGHED = 100  # candidates, when recency or importance has a say
TOPIC_TOKENS = 110  # that a summary usually takes


def gather(space: Space, question: str, search: Search, skipped: Sequence[str] = ()) -> Result:
    """The evidence, not yet fitted into a context."""
    snapshot = replace(space.snapshot(search), skipped=skipped)
    embedder = space.embedder(snapshot.head)
    if not snapshot.at_any_date().allowed.any():
        mode = "vector" if search.mode == "auto" else search.mode
        return Result(mode, undated=_undated(snapshot))
    is_global = search.mode == "global" or (search.mode == "auto" and is_broad(question))
    topic = topic_of(question) if is_global else ""
    reader = PassageReader(snapshot, space.cache(ChunkCache))
    found = _Gathering(snapshot, reader, search, topic or question, embedder)
    result = found.passages()
    if is_global and snapshot.hierarchy.nodes:
        result.mode, result.communities = "global", found.communities(topic)
        for passage in result.passages:  # a survey of everything has no best passage
            # Summaries that were asked for are not padded with what is only vaguely alike.
            passage.relevant &= bool(topic and (passage.why.terms or search.mode == "auto"))
        result.facts = found.followed(question) if topic else []
        result.matches = None
    elif search.mode != "vector":
        found.graph(result)
        if search.mode == "local" or asks_for_list(question):
            listed = set(map(str, result.facts))
            result.facts += [f for f in found.followed(question) if str(f) not in listed]
    if search.widen:
        widen(snapshot, result.passages, search.widen)
    return result


class _Gathering:
    """One question against one snapshot."""

    def __init__(
        self,
        snapshot: Snapshot,
        reader: PassageReader,
        search: Search,
        question: str,
        embedder: Embedder,
    ) -> None:
        self._snapshot, self._index, self._search = snapshot, snapshot.index, search
        self._reader = reader
        now = search.as_of or datetime.now(UTC)
        self._match = match(self._index, snapshot.allowed, question, embedder, now)
        self._is_list = asks_for_list(question)
        self._ranking = self._rank(self._match)

    def passages(self) -> Result:
        search, question = self._search, self._match.question
        passages = self._reader.passages(self._ranking.chunks)
        if not search.top_k and not search.widen:
            weights = self._weights(self._match)
            passages = excerpts.fitted(passages, self._reader.by_id, weights, search.max_tokens)
            passages = [p for at, p in enumerate(passages) if p.relevant or at < USUAL_PASSAGES]
        return Result(
            "vector",
            passages=passages,
            respelled=question.respelled,
            missing=missing_names(question) if not is_only_a_name(question) else [],
            matches=self._matches(passages),
            undated=_undated(self._snapshot),
        )

    def communities(self, topic: str) -> list[CommunityInfo]:
        snapshot, budget = self._snapshot, self._search.max_tokens
        if not topic:
            return global_search.cover(snapshot, budget)
        if not any(each.relevant for each in self._ranking.chunks):
            return []
        most = max(1, budget // TOPIC_TOKENS // 2)  # the rest is for findings and passages
        return global_search.on_topic(snapshot, self._match.rough, most)

    def followed(self, question: str) -> list[Fact]:
        """Facts from any source, about what the relevant passages say that the question means."""
        if not self._snapshot.head.has_extractions:
            return []
        read = self._reader.chunks(each.row for each in self._ranking.chunks if each.relevant)
        chunks = [each.chunk for each in read]
        return followed_facts(self._snapshot.at_any_date(), question, chunks, self._search.as_of)

    def graph(self, result: Result) -> None:
        """Add the entities that the question names or that led somewhere, and what is theirs."""
        any_date, ranking, found = self._snapshot.at_any_date(), self._ranking, self._match
        if self._search.as_of and (any_date.allowed != found.allowed).any():
            ranking = self._rank(found := found.within(any_date.allowed))
        relevant = [each for each in ranking.chunks if each.relevant]
        read = self._reader.chunks(each.row for each in relevant)
        chunks = [each.chunk for each in read]
        named = {name.key for name in found.question.names if name.is_proper}
        keys = named | {each.link for each in relevant[:USUAL_PASSAGES]}
        focus = dict.fromkeys(
            mention.entity
            for each in read[:USUAL_PASSAGES]
            for mention, key in zip(each.chunk.mentions, each.name_keys, strict=True)
            if key in keys
        )
        shown = {passage.id for passage in result.passages if passage.relevant}
        weights = self._weights(found)
        result.facts = ranked_facts(
            any_date, self._reader, read, shown, set(focus), weights, self._search.as_of
        )
        ids = dict.fromkeys([*focus, *ends_of(result.facts)])
        entities = entities_by_id(self._snapshot, ids, chunks)
        result.entities = [entities[id] for id in ids if id in entities]
        hierarchy = self._snapshot.hierarchy
        leaves = dict.fromkeys(filter(None, (hierarchy.leaf_id(chunk.id) for chunk in chunks)))
        nodes = [hierarchy[id] for id in islice(leaves, MOST_COMMUNITIES)]
        result.communities = visible(self._snapshot, nodes)
        if focus or self._search.mode == "local":
            result.mode = "local"

    def _rank(self, found: Match) -> Ranking:
        search = self._search
        filling = min(max(search.max_tokens // SMALLEST_BLOCK, USUAL_PASSAGES), MOST_PASSAGES)
        count, weighs = search.top_k or filling, search.recency or search.importance
        ranking = rank(found, max(count, WEIGHED) if weighs else count, search.mode != "vector")
        ranked = ranking.chunks
        # A caller who asks about one day wants to see that day, whatever the question's words.
        is_short_period = (search.since or search.until) and found.allowed.sum() <= SHORT_PERIOD
        # Another space may have the name that this one lacks. And what a speaker said is about
        # them, whatever else is named: "Has Ann been to France?" is answered by her day in Paris.
        may_be_known = search.also or found.question.is_speaker.any()
        if not may_be_known and is_about_missing(found.question):
            ranked = [structs.replace(each, relevant=False) for each in ranked]
        elif is_short_period:
            ranked = [structs.replace(each, relevant=True) for each in ranked]
        if weighs:
            ranked = [structs.replace(each, score=self._weighed(each)) for each in ranked]
            ranked.sort(key=lambda each: (not each.relevant, -each.score))
        ranking.chunks = ranked[:count] if search.top_k else self._offered(ranked)
        return ranking

    def _offered(self, ranked: list[Ranked]) -> list[Ranked]:
        """Those worth reading from the store, by an estimate of their tokens."""
        tokens = np.cumsum(1.3 * self._index["length"][[each.row for each in ranked]] + 10)
        times = OFFERED_FOR_LIST if self._is_list and self._is_table(ranked) else OFFERED
        count = int(tokens.searchsorted(times * self._search.max_tokens)) + 1
        more = [each for each in ranked[USUAL_PASSAGES:count] if each.relevant]
        return ranked[:USUAL_PASSAGES] + more

    def _is_table(self, ranked: list[Ranked]) -> bool:
        return any(map(tables.row_spans, self._reader.passages(ranked[:1])))

    def _weighed(self, ranked: Ranked) -> float:
        search, row = self._search, ranked.row
        moment = np.nan_to_num(self._index["time"][row], nan=self._index["learned"][row])
        present = (search.as_of or datetime.now(UTC)).timestamp()
        freshness = 0.5 ** (max(present - moment, 0) / 86400 / search.half_life_days)
        importance = np.nan_to_num(self._index["importance"][row], nan=0.5)
        total = ranked.score + search.recency * freshness + search.importance * importance
        return float(total / (1 + search.recency + search.importance))

    def _weights(self, found: Match) -> dict[str, float]:
        """Of the question's words that tell one place in a document from another."""
        weights = found.question.weights * (~found.documents.is_naming | self._is_list)
        return dict(zip(found.question.words, weights.tolist(), strict=True))

    def _matches(self, passages: list[Passage]) -> Matches | None:
        words, rows = self._ranking.full_matches
        is_whole_question = len(words) == np.count_nonzero(~self._match.question.is_weak)
        if len(rows) < 2 or not (self._is_list or is_whole_question):
            return None
        if not (
            self._is_list and len(rows) <= MOST_LISTED and self._is_table(self._ranking.chunks)
        ):
            return Matches(words, len(rows))
        texts = [each.chunk.text for each in self._reader.chunks(rows.tolist())]
        # The words that no row has are in the table's name or header.
        in_rows = [word for word in words if tables.count_rows(passages[0].text, [word])]
        count = sum(tables.count_rows(text, in_rows) for text in texts) if in_rows else 0
        return Matches(in_rows, len(rows), count) if count else Matches(words, len(rows))


def _undated(snapshot: Snapshot) -> int:
    """How many sources a time filter could not judge, of those that the rest of it allows."""
    wanted, index = snapshot.filter, snapshot.index
    if not (wanted.since or wanted.until or wanted.as_of) or not np.isnan(index["time"]).any():
        return 0
    timeless = wanted.model_copy(update={"since": None, "until": None, "as_of": None})
    is_undated = replace(snapshot, filter=timeless).allowed & np.isnan(index["time"])
    return len(np.unique(index["source"][is_undated]))
