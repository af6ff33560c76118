"""The manual's examples run, and its references are current."""

import os
import re
import shutil
import subprocess
import sys
from datetime import date

import pytest
from servers import GRAPHMEM, ROOT

from graphmem.settings import Settings

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(page, language):
    return re.findall(f"(?s)```{language}\n(.*?)```", (ROOT / page).read_text())


@pytest.fixture
def clone(tmp_path, llm):
    """Runs a command where the examples are, with the fake LLM's server but not its model."""
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    path = f"{GRAPHMEM.parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "OPENAI_BASE_URL": llm.url}
    return lambda *command: subprocess.check_output(
        command, cwd=tmp_path, env=environment, text=True
    )


@pytest.mark.parametrize("page", ["README.md", "docs/ingest.md", "docs/querying.md"])
def test_the_commands_run(clone, page):
    lines = [line for block in blocks(page, "sh") for line in block.splitlines()]
    commands = [line for line in lines if re.match("graphmem (?!serve|chat|mcp)", line)]
    assert "14 added" in clone("sh", "-ec", "\n".join(commands))


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_the_python_runs(clone, page):
    printed = clone(sys.executable, "-c", "\n".join(blocks(page, "python")))
    assert "Tromsø" in printed
    if page != "README.md":  # which shows no output
        assert printed == "".join(blocks(page, "text"))


def test_the_guide_to_documents_shows_real_output(clone):
    for block in blocks("docs/guides/documents.md", "console"):
        command, _, shown = block.removeprefix("$ ").partition("\n")
        assert " ".join(shown.split()) in " ".join(clone("sh", "-c", command).split())


def test_the_guide_to_assistants_shows_real_output(clone):
    page, today = "docs/guides/assistant.md", str(date.today())
    printed = clone(sys.executable, "-c", "\n".join(blocks(page, "python")))
    assert printed == "".join(blocks(page, "text")).replace("2027-01-02", today)


def test_the_command_reference_is_current():
    written = subprocess.check_output(
        [sys.executable, ROOT / "scripts/cli_reference.py"], text=True
    )
    assert (ROOT / "docs/cli.md").read_text() == written


def test_every_setting_is_documented():
    page = (ROOT / "docs/configuration.md").read_text()
    assert [name for name in Settings.model_fields if f"{name.upper()}`" not in page] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)(?:#([^)]*))?\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
