"""`Memory` as a type checker and a newcomer see it."""

import inspect
import subprocess
import sys
from typing import Any, get_args, get_type_hints

import pytest
from servers import ROOT

import graphmem
from graphmem import Conversation, Memory, Profile, options
from graphmem.agents.notes import Listing, NewNote
from graphmem.agents.records import Selection
from graphmem.conversations.requests import Say
from graphmem.retrieval.query import Search

METHODS = [
    member
    for owner in (Memory, Conversation, Profile)
    for name, member in vars(owner).items()
    if inspect.isfunction(member) and not name.startswith("_")
]


def test_every_public_method_has_a_docstring_and_typed_keywords():
    assert Memory.__bases__ == (object,)
    assert [method.__name__ for method in METHODS if not method.__doc__] == []
    for method in METHODS:
        for each in inspect.signature(method).parameters.values():
            assert each.kind != each.VAR_KEYWORD or each.annotation is not Any, method


def test_result_types_are_importable():
    def classes(hint):
        own = inspect.isclass(hint) and hint.__module__.startswith("graphmem")
        return {hint} if own else set().union(*map(classes, get_args(hint)))

    returned = set().union(*(classes(get_type_hints(method)["return"]) for method in METHODS))
    assert [each for each in returned if getattr(graphmem, each.__name__, None) is not each] == []


@pytest.mark.parametrize(
    ("keywords", "model", "positional"),
    [
        (options.SettingOptions, graphmem.Settings, {"store"}),
        (options.DocumentFields, graphmem.Document, {"text"}),
        (options.SearchOptions, Search, set()),
        (options.QueryOptions, graphmem.Query, {"query"}),
        (options.ChatOptions, Say, {"message"}),
        (options.MessageFields, graphmem.NewMessage, {"content"}),
        (options.NoteFields, NewNote, {"text"}),
        (options.NoteOptions, Listing, set()),
        (options.RecordOptions, Selection, set()),
    ],
)
def test_the_typed_keywords_are_those_that_are_taken(keywords, model, positional):
    assert set(keywords.__annotations__) == model.model_fields.keys() - positional


def test_mypy_rejects_a_misspelt_option(tmp_path):
    (program := tmp_path / "program.py").write_text(
        "from graphmem import Memory, Result\n"
        'found: Result = Memory(llm_model="m").query("q", top_k=5, since="2024-01-01")\n'
        'Memory(stoer="x")\n'
        'Memory().query("q", topk=5)\n'
        'Memory().query("q", mode="nonsense")\n'
        'Memory().conversation("c").ask("q", alos=["x"])\n'
    )
    command = [sys.executable, "-m", "mypy", program]
    output = subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout
    errors = [line for line in output.splitlines() if ": error:" in line]
    assert [int(line.split(":")[1]) for line in errors] == [3, 4, 5, 6], output
