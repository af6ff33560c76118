"""Fit the ranking's weights, and measure them on sets that the fit never saw.

    python scripts/benchmarks/fit_weights.py DATA [--keep STORES] [--only SET...] [--leave-out]

The search is run once with the present weights, and its chains are kept. A chain's score is linear
in the weights and a chunk's odds are the sum of its chains', so the fit needs no more searching.
It raises the odds of each piece of evidence against those of all the chunks that hold none.

It prints weights for `graphmem/retrieval/weights.py`. With `--leave-out` it then fits again without
each set in turn, and measures that set's contexts under those weights.
"""

from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np
from context import by_graphmem
from measuring import report
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.sparse import block_diag, csr_array
from sets import MIXED, Part, arguments, budget_of, ingested, opened

from graphmem import Memory
from graphmem.filters import Filter
from graphmem.retrieval.chains import grow
from graphmem.retrieval.evaluation import Case, plain_text, runs_of
from graphmem.retrieval.matching import match
from graphmem.retrieval.ranking import FIRST_PASS, first_chunks
from graphmem.retrieval.weights import WEIGHTS
from graphmem.rows import Chunk

Floats = NDArray[np.float64]

SETS = (*MIXED, "xquad", "2wiki", "hotpotqa", "musique", "cmrc", "locomo")
# Each set counts once, but for these. The multi-hop sets alone speak for the weights of hops.
SET_WEIGHTS = {"2wiki": 6, "hotpotqa": 3, "musique": 8, "locomo": 7, "assistant": 2, "beam": 0.5}
# Too few of the questions turn on these for the fit to settle them.
FIXED = ("stated here", "stated there", "identifier", "echo", "introduced")
# Evidence is safe once it is within so many places of the top; first place is not the goal.
PLACES, FEW_PLACES = 6, 1.5
NEAR_TOP = ("2wiki", "hotpotqa", "cmrc", "xquad")  # where it is usually in the first two
HOPELESS = 30  # times further back than that, evidence stops pulling at the weights
SHRINKAGE = 5e-4
MOST_QUESTIONS = 500  # of a set, evenly spread


class Searched(NamedTuple):
    """One question, or a whole set with its questions' tables along the diagonals."""

    signals: Floats  # chains by signals, less those of the question's best chain
    members: csr_array  # chunks by chains: 1 where the chain has the chunk
    evidence: csr_array  # pieces of evidence by chunks: 1 where the chunk holds the piece
    rivals: csr_array  # pieces by chunks: 1 for the question's chunks that hold no piece
    shares: Floats  # what each piece counts for; they add up to at most 1 for a question


def search(memory: Memory, parts: list[Part]) -> Searched:
    step = -(-sum(len(part.questions) for part in parts) // MOST_QUESTIONS)
    each = [one for part in parts for one in _search_part(memory, part, step)]
    signals, members, evidence, rivals, shares = zip(*each, strict=True)
    tables = (csr_array(block_diag(table)) for table in (members, evidence, rivals))
    return Searched(np.concatenate(signals), *tables, np.concatenate(shares) / len(each))


def _search_part(memory: Memory, part: Part, step: int) -> Iterator[Searched]:
    space = memory._engine.space(part.space)
    for each in part.questions[::step]:
        if (case := Case.model_validate(each)).unanswerable:
            continue
        snapshot = space.snapshot(Filter(as_of=each.get("asked_at")))
        now = snapshot.filter.as_of or datetime.now(UTC)
        found = match(snapshot.index, snapshot.allowed, case.question, space.embedder(), now)
        chains = list(grow(found, first_chunks(found, found.best(FIRST_PASS))))
        lengths = [len(rows) for some in chains for rows in some.rows]
        flat = np.concatenate([some.rows.ravel() for some in chains])
        rows, lines = np.unique(flat, return_inverse=True)
        members = csr_array((np.ones(len(lines)), (lines, np.arange(len(lengths)).repeat(lengths))))
        evidence, shares = _pieces(case, snapshot.chunks(rows))
        if len(shares):
            signals = np.concatenate([some.signals() for some in chains]) - chains[0].signals()[0]
            rivals = np.tile(~evidence.any(axis=0), (len(shares), 1))
            yield Searched(signals, members, csr_array(evidence), csr_array(rivals), shares)


def _pieces(case: Case, chunks: list[Chunk]) -> tuple[NDArray[np.bool_], Floats]:
    """A piece of evidence is a gold source, or the part of a span that the same chunks hold."""
    shares: defaultdict[tuple[int, ...], float] = defaultdict(float)
    texts = {
        at: plain_text(" ".join([chunk.title, *chunk.section, chunk.text]))
        for at, chunk in enumerate(chunks)
        if case.evidence and (chunk.source_id in case.gold or not case.gold)
    }
    for runs in map(runs_of, case.evidence):
        for run in runs:
            holders = tuple(at for at, text in texts.items() if run in text)
            shares[holders] += 1 / len(runs) / len(case.evidence)
    for id in () if case.evidence else case.gold:
        holders = tuple(at for at, chunk in enumerate(chunks) if chunk.source_id == id)
        shares[holders] += 1 / len(case.gold)
    # A stray run, such as a contract's stock phrase, is no piece of evidence.
    kept = {holders: share for holders, share in shares.items() if holders and share > 0.02}
    table = np.zeros((len(kept), len(chunks)), bool)
    for line, holders in enumerate(kept):
        table[line, holders] = True
    return table, np.array(list(kept.values()))


def loss(
    searched: Searched, weights: Floats, sharpness: float, places: float
) -> tuple[float, Floats, float]:
    """With its gradient by the weights, and by the logarithm of `sharpness`.

    Each set has a sharpness of its own, since only the order of the chunks matters.
    """
    by_chain = np.exp(np.clip(searched.signals @ weights, -100, 100))
    by_chunk = searched.members @ by_chain
    odds = by_chunk**sharpness
    wanted, others = searched.evidence @ odds, searched.rivals @ odds + 1e-200
    behind = others / (places * wanted)
    value = searched.shares @ (np.log1p(behind) - np.log1p(behind / HOPELESS))
    pull = searched.shares * (behind / (1 + behind) - behind / (HOPELESS + behind))
    by_log = odds * ((pull / others) @ searched.rivals - (pull / wanted) @ searched.evidence)
    gradient = sharpness * (by_chain * ((by_log / by_chunk) @ searched.members)) @ searched.signals
    return value, gradient, sharpness * by_log @ np.log(by_chunk)


def fit(sets: dict[str, Searched], start: dict[str, float]) -> dict[str, float]:
    count, is_free = len(start), np.array([name not in FIXED for name in start])
    # Signals differ widely in their spread, and the optimiser does better when they do not.
    spreads = np.mean([each.signals.std(axis=0) for each in sets.values()], axis=0) + 0.03

    def total(parameters: Floats) -> tuple[float, Floats]:
        weights, log_sharpness = parameters[:count] / spreads, parameters[count:]
        value = SHRINKAGE * weights @ weights + 0.1 * log_sharpness @ log_sharpness
        by_weight, by_sharpness = 2 * SHRINKAGE * weights, 0.2 * log_sharpness
        for at, (name, searched) in enumerate(sets.items()):
            places = FEW_PLACES if name in NEAR_TOP else PLACES
            part, gradient, slope = loss(searched, weights, np.exp(log_sharpness[at]), places)
            value += SET_WEIGHTS.get(name, 1) * part
            by_weight += SET_WEIGHTS.get(name, 1) * gradient
            by_sharpness[at] += SET_WEIGHTS.get(name, 1) * slope
        return value, np.concatenate([by_weight * is_free / spreads, by_sharpness])

    first = np.concatenate([np.array(list(start.values())) * spreads, np.zeros(len(sets))])
    fitted = minimize(total, first, jac=True, method="L-BFGS-B", options={"ftol": 1e-6}).x
    weights = (fitted[:count] / spreads).tolist()
    return {name: round(w, 1 if abs(w) >= 1 else 2) for name, w in zip(start, weights, strict=True)}


def main() -> None:
    parser = arguments(__doc__, SETS)
    parser.add_argument("--leave-out", action="store_true")
    options = parser.parse_args()
    if options.leave_out and not options.keep:
        parser.error("--leave-out reads each set twice, and needs --keep")
    sets, present = {}, dict(WEIGHTS)
    for name in options.only:
        with opened(options.keep, name) as memory:
            sets[name] = search(memory, ingested(memory, options.data, name))
    report("weights", **fit(sets, present))
    for name in [name for name in sets if name in (*MIXED, "xquad")] * options.leave_out:
        WEIGHTS.update(fit({other: sets[other] for other in sets if other != name}, present))
        with opened(options.keep, name) as memory:
            figures = by_graphmem(memory, ingested(memory, options.data, name), budget_of(name))
        report("left out of the fit", set=name, **figures)


if __name__ == "__main__":
    main()
