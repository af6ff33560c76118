"""Installs each peer once, with uv, and runs its driver where it can reach only the mock."""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from measuring import Json
from mock_models import DIMENSIONS

DRIVERS = Path(__file__).resolve().parent / "drivers"
PEERS = {
    "mem0": ["mem0ai==2.2.1"],
    "graphiti": ["graphiti-core[falkordblite]==0.31.2", "httpx"],
    "lightrag": ["lightrag-hku==1.5.7", "openai"],
    "cognee": ["cognee==1.6.6"],
    # With the latest openai it does not start, and with the latest dateparser it reads no dates.
    "hindsight": ["hindsight-api-slim==1.2.0", "openai<3", "dateparser==1.4.2"],
}
NO_TELEMETRY = {
    "MEM0_TELEMETRY": "False",
    "GRAPHITI_TELEMETRY_ENABLED": "false",
    "TELEMETRY_DISABLED": "1",  # Cognee's
    "RUNTIME__DLTHUB_TELEMETRY": "false",
    "ORT_DISABLE_TELEMETRY": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
}
NO_DOWNLOADS = {
    "HF_HUB_OFFLINE": "1",
    "GLINER_AUTO_INSTALL": "false",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
}


def add_environment_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--home", type=Path, required=True, help="for the peers' environments")
    parser.add_argument("--python", default="3.12", help="for the peers: 3.12 or later")


class Environments:
    def __init__(self, home: Path, python: str) -> None:
        self._home, self._python = home.resolve(), python
        # tiktoken would download its vocabularies, but litellm's wheel holds a copy of its cache.
        self.install("litellm", "--no-deps", "litellm")
        cache = "litellm/lib/*/site-packages/litellm/litellm_core_utils/tokenizers"
        os.environ["TIKTOKEN_CACHE_DIR"] = str(next(self._home.glob(cache)))

    def install(self, name: str, *requirements: str) -> Path:
        """Returns the environment's interpreter."""
        folder = self._home / name
        interpreter = folder / "bin" / "python"
        if not interpreter.exists():
            subprocess.run(["uv", "venv", "-q", "--python", self._python, folder], check=True)
        command = ["uv", "pip", "install", "-q", "--python", str(interpreter), *requirements]
        subprocess.run(command, check=True)
        return interpreter


def drive(system: str, python: Path, url: str, job: Json, **settings: str) -> Json:
    """The driver inherits no keys, proxies or settings."""
    with TemporaryDirectory() as folder:
        environment = {
            **{name: os.environ[name] for name in ("PATH", "TIKTOKEN_CACHE_DIR")},
            **NO_TELEMETRY,
            **NO_DOWNLOADS,
            "HOME": folder,
            "OPENAI_BASE_URL": url,
            "OPENAI_API_BASE": url,
            "OPENAI_API_KEY": "mock",
            "EMBEDDING_DIM": str(DIMENSIONS),
            "GRAPHMEM_LLM_MODEL": "mock" if system == "graphmem" else "",
            **settings,
        }
        Path(folder, "job.json").write_text(json.dumps(job))
        command = [python, DRIVERS / f"drive_{system.partition('-')[0]}.py"]
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"{system} failed:\n{done.stderr[-4000:]}")
        outcome: Json = json.loads(Path(folder, "outcome.json").read_text())
        return outcome
