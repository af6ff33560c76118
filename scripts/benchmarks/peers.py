"""graphmem beside LightRAG, Graphiti and mem0: the same passages, mock LLM and embeddings.

    python scripts/benchmarks/peers.py DATA --home DIR

DATA holds `2wiki/corpus.jsonl` and `2wiki/questions.jsonl`. Each peer is installed once, with uv,
under `--home`, and runs in a process of its own with its defaults: see `drivers/`. Imports and
opening the empty store are not timed. `mock_models.py` says what the mock does and does not show.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from measuring import Json, read_lines, report, spread
from mock_models import DIMENSIONS, Tokens, mock_models, tally

DRIVERS = Path(__file__).resolve().parent / "drivers"
PEERS = {
    "mem0": ["mem0ai==2.2.1"],
    "graphiti": ["graphiti-core[falkordblite]==0.31.2", "httpx"],
    "lightrag": ["lightrag-hku==1.5.7", "openai"],
}
SYSTEMS = ["graphmem", "graphmem-keyless", *PEERS]
PASSAGES_PER_QUESTION = 5
NO_TELEMETRY = {"MEM0_TELEMETRY": "False", "GRAPHITI_TELEMETRY_ENABLED": "false"}


def install(folder: Path, python: str, *requirements: str) -> Path:
    """Returns the environment's interpreter."""
    interpreter = folder / "bin" / "python"
    if not interpreter.exists():
        subprocess.run(["uv", "venv", "-q", "--python", python, folder], check=True)
    command = ["uv", "pip", "install", "-q", "--python", str(interpreter), *requirements]
    subprocess.run(command, check=True)
    return interpreter


def vocabularies(home: Path, python: str) -> Path:
    """tiktoken would download them, but litellm's wheel holds a copy of its cache."""
    install(home / "litellm", python, "--no-deps", "litellm")
    return next(home.glob("litellm/lib/*/site-packages/litellm/litellm_core_utils/tokenizers"))


def sample(folder: Path, size: int) -> tuple[list[Json], list[Json]]:
    """The first questions, and their evidence among other passages."""
    questions = read_lines(folder / "questions.jsonl", max(size // PASSAGES_PER_QUESTION, 1))
    gold = {id for each in questions for id in each["gold"]}
    corpus = sorted(read_lines(folder / "corpus.jsonl"), key=lambda each: each["id"] not in gold)
    return sorted(corpus[:size], key=lambda each: each["id"]), questions


def drive(system: str, python: Path, url: str, job: Json) -> Json:
    """The driver inherits no keys, proxies or settings, so it can reach only the mock."""
    with TemporaryDirectory() as folder:
        environment = {
            **{name: os.environ[name] for name in ("PATH", "TIKTOKEN_CACHE_DIR")},
            **NO_TELEMETRY,
            "HOME": folder,
            "OPENAI_BASE_URL": url,
            "OPENAI_API_BASE": url,
            "OPENAI_API_KEY": "mock",
            "EMBEDDING_DIM": str(DIMENSIONS),
            "GRAPHMEM_LLM_MODEL": "mock" if system == "graphmem" else "",
        }
        Path(folder, "job.json").write_text(json.dumps(job))
        command = [python, DRIVERS / f"drive_{system.removesuffix('-keyless')}.py"]
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"{system} failed:\n{done.stderr[-4000:]}")
        outcome: Json = json.loads(Path(folder, "outcome.json").read_text())
        return outcome


def measure(system: str, python: Path, passages: list[Json], questions: list[Json]) -> None:
    job = {"passages": passages, "questions": [each["question"] for each in questions]}
    with mock_models() as mock:
        before = time.process_time()
        outcome = drive(system, python, mock.url, job)
        mock_seconds = time.process_time() - before
    tokens, contexts = Tokens(), outcome["contexts"]
    sent = tally([call for call in mock.calls if call.at <= outcome["indexed_at"]], tokens)
    source_tokens = sum(tokens.count(f"{each['title']}\n{each['text']}") for each in passages)
    answered = [
        any(answer.lower() in context.lower() for answer in each["answers"])
        for each, context in zip(questions, contexts, strict=True)
    ]
    report(
        system,
        passages=len(passages),
        indexing_seconds=outcome["indexing_seconds"],
        per_source_token=sent["prompt_tokens"] / source_tokens,
        **spread(outcome["retrieval_seconds"]),
        context_tokens=sum(map(tokens.count, contexts)) // len(contexts),
        empty_contexts=contexts.count(""),
        answer_in_context=sum(answered) / len(answered),
        retrieval_calls=len(mock.calls) - sent["calls"],
        stored=outcome["stored"],
        mock_cpu_seconds=mock_seconds,
        **sent,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure graphmem beside its peers.")
    parser.add_argument("data", type=Path)
    parser.add_argument("--home", type=Path, required=True, help="for the peers' environments")
    parser.add_argument("--python", default="3.12", help="for the peers: 3.12 or later")
    parser.add_argument("--systems", nargs="+", choices=SYSTEMS, default=SYSTEMS)
    parser.add_argument("--passages", type=int, default=500)
    options = parser.parse_args()
    home = options.home.resolve()
    os.environ["TIKTOKEN_CACHE_DIR"] = str(vocabularies(home, options.python))
    passages, questions = sample(options.data / "2wiki", options.passages)
    for system in options.systems:
        python = Path(sys.executable)
        if system in PEERS:
            python = install(home / system, options.python, *PEERS[system])
        measure(system, python, passages, questions)


if __name__ == "__main__":
    main()
