"""Sets of questions with their sources, and the plain search that graphmem is compared with.

A set is a folder with `questions.jsonl` beside `corpus.jsonl` or `files/`, or a folder of such
folders, each of which gets a space of its own.
"""

import argparse
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from measuring import Json, read_lines
from numpy.typing import NDArray

from graphmem import Memory
from graphmem.index.snapshot import Snapshot
from graphmem.models.embedding import Embedder
from graphmem.retrieval.question import read_as_spelled

MIXED = (
    *("assistant", "folders", "realtalk", "beam", "mtrag", "multihop-rag"),
    *("contractnli", "maud", "privacy-qa", "financebench"),
)
K1, B = 1.2, 0.75  # BM25's usual constants
COSINE_WEIGHT = 1.5  # in plain hybrid search, beside BM25 over its maximum


@dataclass
class Part:
    space: str
    folder: Path
    is_untitled: bool
    questions: list[Json]

    def corpus(self) -> list[Json]:
        rows = read_lines(self.folder / "corpus.jsonl")
        return [row | {"title": None} for row in rows] if self.is_untitled else rows


def budget_of(name: str) -> int:
    """The whole of `assistant` is only a few times the default budget."""
    return 400 if name.partition("/")[0] == "assistant" else 2000


def arguments(description: str, sets: Sequence[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path)
    parser.add_argument("--keep", type=Path, metavar="STORES", help="a folder for each set's store")
    parser.add_argument("--only", nargs="+", default=sets, metavar="SET")
    return parser


@contextmanager
def opened(stores: Path | None, name: str) -> Iterator[Memory]:
    with TemporaryDirectory() as scratch:
        folder = stores / name.removesuffix("-lowercase") if stores else scratch
        with Memory(str(folder)) as memory:
            yield memory


def parts(data: Path, name: str) -> Iterator[Part]:
    """A name may end in "-untitled" or "-lowercase", to drop titles or to ask in lower case."""
    untitled, lower = name.endswith("-untitled"), name.endswith("-lowercase")
    root = data.resolve() / name.removesuffix("-untitled").removesuffix("-lowercase")
    for file in sorted(root.rglob("questions.jsonl")):
        folder, questions = file.parent, read_lines(file)
        yield Part(
            f"score-{folder.parent.name}-{folder.name}{'-untitled' * untitled}",
            folder,
            untitled,
            [q | {"question": q["question"].lower()} for q in questions] if lower else questions,
        )


def ingested(memory: Memory, data: Path, name: str) -> list[Part]:
    found = list(parts(data, name))
    for part in found:
        if part.space in memory.spaces():
            continue
        if (files := part.folder / "files").is_dir():
            memory.ingest(files, part.space)
        else:
            memory.add(part.corpus(), part.space)
    return found


def plain_scores(
    snapshot: Snapshot, embedder: Embedder, question: str
) -> dict[str, NDArray[np.float64]]:
    """For each row, by BM25, by its cosine and by both, over graphmem's own terms and vectors."""
    index = snapshot.index
    asked = read_as_spelled(index, snapshot.allowed, question)
    hits = asked.in_text.take(~asked.is_weak[asked.in_text.which])
    holders = hits.frequencies(len(asked.keys))[hits.which]
    idf = np.log1p((index.chunks - holders + 0.5) / (holders + 0.5))
    lengths = index["length"][hits.rows] * (index.chunks / index.total_length)
    saturated = hits.counts / (hits.counts + K1 * (1 - B + B * lengths))
    bm25 = np.bincount(hits.rows, idf * saturated, index.size)
    cosines = index.cosines(embedder.embed_questions([question])[0])
    hybrid = bm25 / max(bm25.max(), 1e-9) + COSINE_WEIGHT * cosines
    scores = {"bm25": bm25, "vectors": cosines, "hybrid": hybrid}
    return {name: np.where(snapshot.allowed, each, -np.inf) for name, each in scores.items()}
