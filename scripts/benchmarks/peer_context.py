"""Evidence in context beside Cognee and Hindsight, with no LLM, one embedder and one budget.

    python scripts/benchmarks/peer_context.py DATA --home DIR [--only SET...] [--systems NAME...]

The peers get graphmem's default embedder from the mock, and chunks that fit its window. Their
ranked chunks fill the budget, and pay nothing for titles, dates or citations.

Cognee's keyless mode extracts with a GLiNER model, for which the mock's rule stands in. That
affects its `hybrid` search, and not its search of `chunks`. Hindsight's keyless mode keeps chunks
as they are. It is scored by fusion alone, and reranked by `--reranker`, which needs PyTorch.
"""

from collections import defaultdict
from pathlib import Path
from statistics import fmean

from context import CANDIDATES, by_graphmem, fitting
from huggingface_hub import snapshot_download
from measuring import report
from mock_models import mock_models
from peer_processes import PEERS, Environments, add_environment_options, drive
from sets import Part, arguments, budget_of, ingested, opened, parts

from graphmem.models.embedding import Embedder, load_embedder
from graphmem.retrieval.evaluation import Case, evidence_in_context
from graphmem.settings import Settings

SYSTEMS = ["graphmem", "cognee", "hindsight", "hindsight-reranked"]
CHARACTERS_PER_TOKEN = 4
MODEL_FILES = ["*.json", "*.txt", "*.safetensors"]


def keyless(
    system: str, environments: Environments, window: int, reranker: str
) -> tuple[Path, dict[str, str]]:
    """The peer's interpreter and settings."""
    if system == "cognee":
        return environments.install(system, *PEERS[system]), {
            "EMBEDDING_MAX_COMPLETION_TOKENS": str(window),
            "IMPROVE_REVIEW_CONFLICTS": "false",  # which it skips without a key
        }
    requirements = PEERS["hindsight"]
    settings = {
        "HINDSIGHT_API_LLM_PROVIDER": "none",
        "HINDSIGHT_API_RETAIN_CHUNK_SIZE": str(window * CHARACTERS_PER_TOKEN),
    }
    if system == "hindsight-reranked":
        requirements = [*requirements, "sentence-transformers"]
        model = snapshot_download(reranker, allow_patterns=MODEL_FILES)
        settings["HINDSIGHT_API_RERANKER_PROVIDER"] = "local"
        settings["HINDSIGHT_API_RERANKER_LOCAL_MODEL"] = model
    return environments.install(system, *requirements), settings


def by_peer(
    system: str,
    python: Path,
    settings: dict[str, str],
    embedder: Embedder,
    found: list[Part],
    budget: int,
) -> dict[str, float]:
    """In percent, for each of its ways to search."""
    figures = defaultdict(list)
    for part in found:
        asked = [each for each in part.questions if not each.get("unanswerable")]
        job = {"task": "rank", "passages": part.corpus(), "questions": asked, "most": CANDIDATES}
        with mock_models(embedder.embed) as mock:
            outcome = drive(system, python, mock.url, job, **settings)
        report("stored", system=system, space=part.space, **outcome["stored"])
        for each, rankings in zip(asked, outcome["rankings"], strict=True):
            for method, ranked in rankings.items():
                context, sources = fitting(ranked, budget)
                case = Case.model_validate(each)
                figures[method].append(evidence_in_context(case, context, sources))
    return {name: round(100 * fmean(values), 1) for name, values in figures.items()}


def main() -> None:
    parser = arguments(__doc__, ["privacy-qa", "assistant"])
    parser.add_argument("--systems", nargs="+", choices=SYSTEMS, default=SYSTEMS)
    parser.add_argument("--reranker", default="cross-encoder/ms-marco-MiniLM-L6-v2")
    add_environment_options(parser)
    options = parser.parse_args()
    environments, embedder = Environments(options.home, options.python), load_embedder(Settings())
    for name in options.only:
        budget = budget_of(name)
        for system in options.systems:
            if system == "graphmem":
                with opened(options.keep, name) as memory:
                    figures = by_graphmem(memory, ingested(memory, options.data, name), budget)
            else:
                python, settings = keyless(system, environments, embedder.window, options.reranker)
                found = list(parts(options.data, name))
                figures = by_peer(system, python, settings, embedder, found, budget)
            report("evidence in context", set=name, system=system, **figures)


if __name__ == "__main__":
    main()
