"""The command line, as a person uses it."""

import json
import subprocess
import sys

import pytest
from servers import free_port

TWO_HOPS = "Where did the founder of Halcyon Tidal grow up?"


def test_ingest_then_ask_and_look_around(cli, corpus):
    ingested = cli("ingest", corpus)
    assert ingested.exit_code == 0
    assert "14 added" in ingested.stdout and "GRAPHMEM_LLM_MODEL" in ingested.stdout
    assert "reached through Ingrid Solheim" in cli("query", TWO_HOPS).stdout
    assert "Tromsø" in cli("entity", "Solheim").stdout
    assert "Ingrid Solheim → Tromsø" in cli("path", "Halcyon Tidal", "Tromsø").stdout
    assert "Harbour Choir" in cli("communities").stdout
    assert json.loads(cli("status", "--json").stdout)["sources"] == 14
    result = json.loads(cli("query", "pier", "--json", "--where", "body=council").stdout)
    assert result.keys() >= {"context", "entities", "facts", "communities", "answer", "usage"}
    assert {passage["source_id"][:7] for passage in result["passages"]} == {"minutes"}


def test_an_answer_is_printed_with_its_sources(cli, corpus, llm, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", llm.url)
    cli("ingest", corpus)
    llm.on("Answer the question", "In Tromsø [2].")
    assert cli("query", TWO_HOPS, "--llm", "fake", "--answer").stdout.startswith(
        "In Tromsø [2].\n\n[2] "
    )


def test_bad_input_is_named_and_the_rest_goes_in(cli, tmp_path):
    (tmp_path / "a.jsonl").write_text('{"text": "Mira rows."}\nnot json\n{"text": "Bo sings."}\n')
    result = cli("ingest", tmp_path / "a.jsonl", tmp_path / "missing.txt")
    assert result.exit_code == 1
    assert "a.jsonl, line 2" in result.stderr and "missing.txt" in result.stderr
    assert "2 added" in result.stdout


def test_a_file_is_one_source_however_it_is_reached(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder in ("x", "y"):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "a.txt").write_text(f"Mira rows in {folder}.")
    assert "2 added" in cli("ingest", "x", "y").stdout
    assert "1 unchanged" in cli("ingest", "y/../x/a.txt").stdout
    deleted = cli("delete", "x/a.txt", "nothing")
    assert (deleted.exit_code, deleted.stdout) == (1, "Deleted 1 source.\n")
    assert "No such source: nothing" in deleted.stderr


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["query", "Mira", "--space", "nowhere"], "There is no space 'nowhere'"),
        (["query", " "], "it is empty"),
        (["query", "Mira", "--since", "soon"], "since"),
        (["query", "Mira", "--store", f"bolt://127.0.0.1:{free_port()}"], "Cannot reach Neo4j"),
        (["query", "Mira", "--answer", "--llm", "unreachable"], "127.0.0.1:9"),
    ],
    ids=range(5),
)
def test_a_failure_is_one_sentence(cli, memory, monkeypatch, words, cause):
    monkeypatch.setenv("GRAPHMEM_LLM_RETRIES", "0")
    memory.add("Mira lives in Oslo.")
    result = cli(*words)
    assert result.exit_code == 1
    assert cause in result.stderr and result.stderr.count("\n") == 1


def test_text_cannot_steer_the_terminal(cli, memory):
    memory.add("Mira wrote \x1b[2J[bold red]this[/] down.", title="\x1b]0;owned\x07")
    for words in (["query", "Mira"], ["communities"], ["entity", "Mira"]):
        assert "\x1b" not in cli(*words, color=True).stdout
    assert "[bold red]this[/]" in cli("query", "Mira").stdout


def test_export_pipes_into_import(cli, corpus):
    cli("ingest", corpus)
    exported = cli("export").stdout
    assert "14 sources" in cli("import", "--space", "copy", input=exported).stdout
    assert cli("export", "--space", "copy").stdout.split("\n")[1:] == exported.split("\n")[1:]
    assert cli("delete", "--all", "--space", "copy").exit_code == 0
    assert "Line 1 is not" in cli("import", "--space", "copy", input="nonsense").stderr


def test_eval_prints_a_table_of_modes(cli, memory, tmp_path):
    memory.add("Mira lives in Oslo.", id="a")
    questions = tmp_path / "q.jsonl"
    questions.write_text('{"question": "Where does Mira live?", "gold": ["a"]}\r\n', "utf-16")
    rows = [line.split() for line in cli("eval", questions).stdout.splitlines()]
    assert rows[0][-3:] == ["auto", "local", "vector"]
    assert ["Recall", "100.0%", "100.0%", "100.0%"] in rows


def test_help_loads_nothing_heavy():
    code = "import sys, graphmem.cli; print({'numpy', 'pydantic', 'rich'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_a_passage_shows_the_comments_that_open_it(cli, tmp_path):
    text = "# The pumps start when the water\n# stands this high.\nlevel = 4"
    (tmp_path / "pumps.conf").write_text(text)
    cli("ingest", tmp_path / "pumps.conf")
    shown = cli("query", "When do the pumps start?").stdout
    assert [line.strip() for line in shown.splitlines()[1:4]] == text.splitlines()
