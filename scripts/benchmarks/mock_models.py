"""A model server on loopback that replies at once, in each system's format, and counts prompts.

Every system's entities and facts come from one rule: capitalised names, and a fact wherever a few
lower-case words stand between two. So the mock shows a system's own overhead and the size of its
prompts. It shows nothing of a real model's latency, price or quality, and prompts that quote
earlier replies are only as realistic as this rule.
"""

import base64
import json
import os
import re
import sys
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
from measuring import Json

from graphmem.communities import reports
from graphmem.ingest import change_judging, merge_judging
from graphmem.rows import Extraction, RawFact
from graphmem.text.tokens import count_tokens

sys.path.append(str(Path(__file__).resolve().parents[2] / "tests"))
from fake_llm import (
    EXTRACTION,
    TURNS,
    Completion,
    FakeLLM,
    passages_of,
    plausible_extraction,
    text_of,
)

DIMENSIONS = 384
# No model would call these names. Some also crash FalkorDB, when it looks one up as a name.
SMALL_WORDS = re.compile(
    "a|after|an|and|are|as|at|be|but|by|during|for|from|her|his|if|in|into|is|it|its|no|not|of|on"
    "|or|such|that|the|their|then|there|these|they|this|to|was|when|while|will|with",
    re.IGNORECASE,
)


class Tokens:
    """cl100k if TIKTOKEN_CACHE_DIR holds its vocabulary, and else graphmem's estimate."""

    def __init__(self) -> None:
        self.name = "estimate"
        self.count: Callable[[str], int] = count_tokens
        if os.environ.get("TIKTOKEN_CACHE_DIR"):
            import tiktoken

            encoding = tiktoken.get_encoding("cl100k_base")
            self.name, self.count = "cl100k", lambda text: len(encoding.encode_ordinary(text))


class Call(NamedTuple):
    kind: str
    at: float
    request: Json

    @property
    def prompt(self) -> str:
        """The messages, and the reply's schema if one was sent."""
        schema = self.request.get("response_format", {}).get("json_schema")
        messages: str = text_of(self.request)
        return messages + json.dumps(schema, separators=(",", ":")) if schema else messages


@dataclass
class Mock:
    url: str
    calls: list[Call] = field(default_factory=list)


def tally(calls: list[Call], tokens: Tokens) -> Json:
    by_kind: dict[str, Json] = {}
    for call in calls:
        totals = by_kind.setdefault(call.kind, {"calls": 0, "prompt_tokens": 0})
        totals["calls"] += 1
        totals["prompt_tokens"] += tokens.count(call.prompt)
    total = sum(each["prompt_tokens"] for each in by_kind.values())
    return {"calls": len(calls), "prompt_tokens": total, "tokens": tokens.name, "by_kind": by_kind}


@contextmanager
def mock_models() -> Iterator[Mock]:
    def answer(request: Json) -> Completion:
        prompt = text_of(request)
        kind, reply = _peer_reply(request, prompt) or (_own_kind(prompt), fake.default(request))
        if TURNS in prompt and isinstance(reply, dict):
            _add_profile(reply, request)
        mock.calls.append(Call(kind, time.time(), request))
        text = reply if isinstance(reply, str) else json.dumps(reply)
        # Counting here would charge long prompts for the mock's time, so this is only a guess.
        read, written = len(prompt) // 4, len(text) // 4
        usage = {"prompt_tokens": read, "completion_tokens": written}
        return Completion(text, usage={**usage, "total_tokens": read + written})

    with FakeLLM() as fake:
        mock = Mock(fake.url)
        fake.on("", answer)
        fake.extract_with(_extract)
        fake.embeddings = _embeddings
        yield mock


def _add_profile(reply: Json, request: Json) -> None:
    """Each turn's opening is an entry, so later prompts carry as full a profile as they can."""
    for turn, (_, _, text) in zip(reply["passages"], passages_of(request), strict=True):
        turn["profile"] = [f"topic | {' '.join(text.split()[:10])}"]


def _extract(text: str) -> Extraction:
    found = plausible_extraction(text)
    names = {name: kind for name, kind in found.entities.items() if not SMALL_WORDS.fullmatch(name)}
    return Extraction(names, [f for f in found.facts if f.subject in names and f.object in names])


def _embeddings(request: Json) -> Json:
    """Bags of hashed words. Short words are left out, which stands in for weighting by rarity."""
    texts = [request["input"]] if isinstance(request["input"], str) else request["input"]
    data = []
    for index, text in enumerate(texts):
        words = set(re.findall(r"\w{4,}", text.lower())) or {text}
        counts = np.bincount([zlib.crc32(w.encode()) % DIMENSIONS for w in words], None, DIMENSIONS)
        vector = (counts / np.linalg.norm(counts)).astype(np.float32)
        packed = request.get("encoding_format") == "base64"
        sent = base64.b64encode(vector.tobytes()).decode() if packed else vector.tolist()
        data.append({"object": "embedding", "index": index, "embedding": sent})
    usage = {"prompt_tokens": 0, "total_tokens": 0}
    return {"object": "list", "model": request["model"], "data": data, "usage": usage}


def _own_kind(prompt: str) -> str:
    kinds = {
        EXTRACTION: "extraction",
        merge_judging.PROMPT: "resolution",
        change_judging.PROMPT: "changes",
        reports.PROMPT: "summary",
    }
    return next((kind for start, kind in kinds.items() if prompt.startswith(start)), "unknown")


def _peer_reply(request: Json, prompt: str) -> tuple[str, str | Json] | None:
    schema = request.get("response_format", {}).get("json_schema", {}).get("name")
    if schema in _GRAPHITI:
        return schema, _GRAPHITI[schema](prompt)
    for marker, kind, reply in _BY_MARKER:
        if marker in prompt:
            return kind, reply(prompt)
    return None


class _Reading:
    """The one rule, with the sentences that the peers' formats want as descriptions."""

    def __init__(self, passage: str) -> None:
        text = passage.split("\n", 1)[-1]  # without its title, as for graphmem
        found = _extract(text)
        self.entities, self.facts = found.entities, found.facts
        self.sentences = re.split(r"(?<=[a-z\d)]{2}[.!?])\s+", text.replace("\n", " "))

    def about(self, *parts: str) -> str:
        phrase = " ".join(parts)
        return next((each for each in self.sentences if phrase in each), phrase)

    def stating(self, fact: RawFact) -> str:
        return self.about(fact.subject, fact.predicate, fact.object)


def _between(prompt: str, opening: str, closing: str) -> str:
    return prompt.rpartition(opening)[2].partition(closing)[0].strip()


def _tagged(prompt: str, tag: str) -> str:
    return _between(prompt, f"<{tag}>\n", f"</{tag}>")


def _lightrag_extraction(prompt: str) -> str:
    read = _Reading(_between(prompt, "---Input Text---\n```", "```"))
    rows = [("entity", name, kind, read.about(name)) for name, kind in read.entities.items()]
    facts = [("relation", f.subject, f.object, f.predicate, read.stating(f)) for f in read.facts]
    return "\n".join([*map("<|#|>".join, [*rows, *facts]), "<|COMPLETE|>"])


def _lightrag_keywords(prompt: str) -> Json:
    question = _between(prompt, "User Query:", "---Output---")
    return {
        "high_level_keywords": re.findall(r"\b[a-z]{5,}", question),
        "low_level_keywords": list(_extract(question.partition(" ")[2]).entities),
    }


def _lightrag_summary(prompt: str) -> str:
    descriptions = _between(prompt, "Description List:\n\n```", "```").splitlines()
    return " ".join(json.loads(line)["Description"] for line in descriptions[:2])


def _mem0_extraction(prompt: str) -> Json:
    read = _Reading(_between(prompt, "## New Messages\n", "## Observation Date"))
    texts = dict.fromkeys(map(read.stating, read.facts)) or read.sentences[:1]
    return {
        "memory": [{"id": str(n), "text": t, "attributed_to": "user"} for n, t in enumerate(texts)]
    }


def _graphiti_extraction(prompt: str) -> Json:
    read = _Reading(_tagged(prompt, "CURRENT MESSAGES"))
    edges = [
        {
            "source_entity_name": fact.subject,
            "target_entity_name": fact.object,
            "relation_type": fact.predicate.upper().replace(" ", "_"),
            "fact": read.stating(fact),
        }
        for fact in read.facts
    ]
    entities = [{"name": name, "entity_type_id": 0} for name in read.entities]
    return {"extracted_entities": entities, "edges": edges}


def _graphiti_resolutions(prompt: str) -> Json:
    known = {e["name"]: e["candidate_id"] for e in json.loads(_tagged(prompt, "EXISTING ENTITIES"))}
    resolutions = [
        {"id": e["id"], "name": e["name"], "duplicate_candidate_id": known.get(e["name"], -1)}
        for e in json.loads(_tagged(prompt, "ENTITIES"))
    ]
    return {"entity_resolutions": resolutions}


def _graphiti_summaries(prompt: str) -> Json:
    read = _Reading(json.loads(_tagged(prompt, "MESSAGES").rpartition("\n")[2]))
    names = [each["name"] for each in json.loads(_tagged(prompt, "ENTITIES"))]
    return {"summaries": [{"name": name, "summary": read.about(name)} for name in names]}


def _graphiti_timestamps(prompt: str) -> Json:
    """Every fact gets a date, since each one without would cost Graphiti a call of its own."""
    return {"timestamps": [_DATED for _ in json.loads(_tagged(prompt, "FACTS"))]}


_DATED = {"valid_at": "2020-01-01T00:00:00Z"}
_GRAPHITI: dict[str, Callable[[str], Json]] = {  # by the name of the reply's schema
    "CombinedExtraction": _graphiti_extraction,
    "NodeResolutions": _graphiti_resolutions,
    "SummarizedEntities": _graphiti_summaries,
    "BatchEdgeTimestamps": _graphiti_timestamps,
    "EdgeTimestamps": lambda _: _DATED,
    "EdgeDuplicate": lambda _: {"duplicate_facts": [], "contradicted_facts": []},
}
_BY_MARKER: list[tuple[str, str, Callable[[str], str | Json]]] = [
    ("Based on the last extraction task", "gleaning", lambda _: "<|COMPLETE|>"),
    ("---Input Text---\n```", "extraction", _lightrag_extraction),
    ("high_level_keywords", "keywords", _lightrag_keywords),
    ("Description List:", "summary", _lightrag_summary),
    ("## New Messages\n", "extraction", _mem0_extraction),
]
