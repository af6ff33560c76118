"""A model server on loopback that replies at once, in each system's format, and counts prompts.

Every system's entities and facts come from one rule, in `mock_replies.py`. So the mock shows a
system's own overhead and the size of its prompts. It shows nothing of a real model's latency,
price or quality, and prompts that quote earlier replies are only as realistic as this rule.
"""

import base64
import json
import os
import re
import sys
import time
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from measuring import Json
from mock_replies import extract, peer_reply

from graphmem.communities import reports
from graphmem.ingest import change_judging, merge_judging
from graphmem.models.embedding import Vectors
from graphmem.text.tokens import count_tokens

sys.path.append(str(Path(__file__).resolve().parents[2] / "tests"))
from fake_llm import EXTRACTION, TURNS, Completion, FakeLLM, passages_of, text_of

DIMENSIONS = 384

Embed = Callable[[list[str]], Iterable[Vectors]]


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


def hashed_words(texts: list[str]) -> Iterator[Vectors]:
    """Short words are left out, which stands in for weighting by rarity."""
    for text in texts:
        words = set(re.findall(r"\w{4,}", text.lower())) or {text}
        counts = np.bincount([zlib.crc32(w.encode()) % DIMENSIONS for w in words], None, DIMENSIONS)
        yield (counts / np.linalg.norm(counts)).astype(np.float32)


@contextmanager
def mock_models(embed: Embed = hashed_words) -> Iterator[Mock]:
    def answer(request: Json) -> Completion:
        prompt = text_of(request)
        kind, reply = peer_reply(request, prompt) or (_own_kind(prompt), fake.default(request))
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
        fake.extract_with(extract)
        fake.embeddings = partial(_embeddings, embed)
        yield mock


def _add_profile(reply: Json, request: Json) -> None:
    """Each turn's opening is an entry, so later prompts carry as full a profile as they can."""
    for turn, (_, _, text) in zip(reply["passages"], passages_of(request), strict=True):
        turn["profile"] = [f"topic | {' '.join(text.split()[:10])}"]


def _embeddings(embed: Embed, request: Json) -> Json:
    texts = [request["input"]] if isinstance(request["input"], str) else request["input"]
    data = []
    for index, vector in enumerate(embed(texts)):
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
