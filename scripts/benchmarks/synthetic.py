"""A made-up corpus of any size, with two-hop questions, and an embedder that costs almost nothing.

Each passage is about one entity, belongs to one topic, and names five other entities. Words and
names are drawn by Zipf's law, some from the whole corpus and some from the passage's topic.
"""

import json
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import msgspec
import numpy as np
import onnx
from measuring import Json, write_lines
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

Numbers = NDArray[np.int64]

WORDS, TOPIC_WORDS, GIVEN_NAMES, FAMILY_NAMES = 50_000, 500, 2003, 49_999
SHELVES = 10  # the values of the metadata field, each of which covers whole topics
QUESTIONS, BLOCK = 1000, 20_000
DIMENSIONS, TABLE_ROWS = 384, 8191

# After the subject and its trait come the first link with its role, and then the other links.
TEXT = (
    "{0} is a {1} of the _ _ from {4}, and was _ for the _ _ in a _ _. "
    "The {2} of {0} is {3}, who _ a _ _ with {5}. "
    "It was _ by the _ _ at {6} and _ to the _ of _ _. "
    "The _ _ were _ as _ _ on a _ near {7}."
)
FILLERS = TEXT.count("_")


def _spellings(count: int, syllables: int, ending: str) -> list[str]:
    parts = ["".join(pair) for pair in product("bdfgklmnprstvz", "aeiou")]
    picks = np.random.default_rng(count).choice(len(parts) ** syllables, count, replace=False)
    digits = np.transpose(np.unravel_index(picks, [len(parts)] * syllables)).tolist()
    return ["".join(parts[digit] for digit in row) + ending for row in digits]


class World:
    def __init__(self, size: int) -> None:
        self.size, self.topics = size, max(int(size**0.5), 1)
        self._random = np.random.default_rng(0)
        # The endings keep the three apart, and the stemmer from joining any two.
        self._words = _spellings(WORDS, 3, "k")
        self._given = _spellings(GIVEN_NAMES, 2, "n")
        self._family = _spellings(FAMILY_NAMES, 3, "v")
        self._names = [
            f"{self._given[n % GIVEN_NAMES]} {self._family[n % FAMILY_NAMES]}".title()
            for n in range(size)
        ]
        topic = np.arange(size)[:, None] % self.topics
        near = topic + self.topics * self._zipf(size // self.topics, (size, 3))
        self._links = np.hstack([near, self._zipf(size, (size, 2))])
        self._traits = self._topical(topic, 2)

    def write(self, folder: Path) -> None:
        with (folder / "corpus.jsonl").open("wb") as file:
            for start in range(0, self.size, BLOCK):
                passages = list(self._passages(start, min(start + BLOCK, self.size)))
                file.write(msgspec.json.Encoder().encode_lines(passages))
        write_lines(folder / "questions.jsonl", self._questions())
        self._write_embedder(folder / "embedder")

    def _zipf(self, count: int, shape: tuple[int, int]) -> Numbers:
        """Ranks below `count`, with odds in proportion to about 1 / (rank + 2)."""
        ranks = 2 * (count / 2 + 1) ** self._random.random(shape) - 2
        return np.minimum(ranks.astype(np.int64), count - 1)

    def _topical(self, topic: Numbers, count: int) -> Numbers:
        ranks = self._zipf(TOPIC_WORDS, (len(topic), count))
        return ((topic + 1) * 7919 + ranks * (2 * topic + 101)) % WORDS

    def _passages(self, start: int, stop: int) -> Iterator[Json]:
        topical = self._topical(np.arange(start, stop)[:, None] % self.topics, FILLERS)
        general = self._zipf(WORDS, (stop - start, FILLERS))
        fillers = np.where(self._random.random(general.shape) < 0.5, topical, general)
        words = np.array(self._words, object)[np.hstack([self._traits[start:stop], fillers])]
        template = TEXT.replace("_", "%s")
        rows = zip(words.tolist(), self._links[start:stop].tolist(), strict=True)
        for n, ((trait, role, *filler), links) in enumerate(rows, start):
            name, linked = self._names[n], [self._names[link] for link in links]
            text = template.format(name, trait, role, *linked) % tuple(filler)
            yield {"id": f"p{n}", "title": name, "text": text, "metadata": self._metadata(n)}

    def _metadata(self, n: int) -> Json:
        return {"shelf": n % self.topics % SHELVES}

    def _questions(self) -> Iterator[Json]:
        """Each names one passage's subject, and asks about an entity that it leads to."""
        for first in self._random.integers(self.size, size=QUESTIONS).tolist():
            second = int(self._links[first, 0])
            trait, role = self._words[self._traits[second, 0]], self._words[self._traits[first, 1]]
            yield {
                "question": f"What {trait} is the {role} of {self._names[first]}?",
                "gold": [f"p{first}", f"p{second}"],
                "metadata": self._metadata(first),
            }

    def _write_embedder(self, folder: Path) -> None:
        """The mean of one random vector for each word. Common words share a very short one."""
        (folder / "onnx").mkdir(parents=True, exist_ok=True)
        known = enumerate([*self._words, *self._given, *self._family])
        vocabulary = {"[UNK]": 0} | {word: 1 + n % TABLE_ROWS for n, word in known}
        tokenizer = {
            "normalizer": {"type": "Lowercase"},
            "pre_tokenizer": {"type": "Whitespace"},
            "model": {"type": "WordLevel", "vocab": vocabulary, "unk_token": "[UNK]"},
        }
        (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
        table = self._random.standard_normal((TABLE_ROWS + 1, DIMENSIONS), np.float32)
        table[0] /= 100
        graph = helper.make_graph(
            [helper.make_node("Gather", ["table", "input_ids"], ["states"])],
            "bag of words",
            [helper.make_tensor_value_info("input_ids", TensorProto.INT64, [1, None])],
            [helper.make_tensor_value_info("states", TensorProto.FLOAT, [1, None, DIMENSIONS])],
            [numpy_helper.from_array(table, "table")],
        )
        model = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 17)])
        onnx.save(model, folder / "onnx/model_quantized.onnx")
