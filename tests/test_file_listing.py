"""Sources as files: finding them, and how far each has come."""

import json

import pytest
from fake_llm import EXTRACTION, HttpError, embeddings
from reaching import reached

from graphmem.access import narrowed
from graphmem.errors import InvalidInput

PEOPLE = [{"id": "p1", "title": "Mira Holt", "text": "A pilot."}, {"id": "p2", "text": "A cook."}]


def lines(records):
    return "".join(f"{json.dumps(each)}\n" for each in records).encode()


def states(memory, **options):
    return [(each.name, each.state) for each in memory.files(**options).files]


def test_files_are_found_sorted_and_follow_every_change(memory, open_memory, cli):
    memory.add(
        "A long text about the tides of the northern sea.", id="Zulu", timestamp="2020-01-01"
    )
    memory.upload("crew/people.jsonl", lines(PEOPLE))
    memory.upload("crew/boat.md", b"# The Petrel\n\nA ship.")
    memory.conversation("c").append("Messages are not listed.")
    memory.wait()
    with reached(memory, "remote") as remote:

        def names(**options):
            found = memory.files(**options)
            assert remote.files(**options) == found
            return [each.name for each in found.files]

        assert names(sort="name") == ["crew/boat.md", "crew/people.jsonl", "Zulu"]
        assert names()[-1] == names(sort="oldest")[0] == "Zulu"
        assert names(sort="largest", limit=1) == names(sort="date", limit=1) == ["Zulu"]
        assert names(sort="name", offset=1, limit=1) == names(search="PEOPLE crew")
        assert (names(search="petrel"), names(search="holt")) == (["crew/boat.md"], ["p1"])
        assert names(file="crew/people.jsonl", sort="name") == ["p1", "p2"]
        people = memory.files(search="people").files[0]
        assert (people.sources, people.source_id, people.characters) == (2, None, 15)

        (other := open_memory()).delete(["p1", "crew/boat.md"])
        other.add("New.", id="Zulu", title="Renamed")
        assert (names(), names(search="renamed")) == (["Zulu", "crew/people.jsonl"], ["Zulu"])
    assert cli("files", "--in", "crew/people.jsonl").output.split() == ["p2"]
    assert cli("source", "p2").output == "A cook.\n"
    memory.delete_space("default")
    memory.add("Anew.", id="a")
    assert states(other) == [("a", "ready")]
    with pytest.raises(InvalidInput, match="sort"):
        memory.files(sort="best")


def test_what_went_wrong_comes_first_and_stays_until_it_is_put_right(open_memory, llm):
    memory = open_memory(llm, embedder="openai:fake", embedder_retries=0)
    llm.embeddings = lambda r: HttpError(400) if "poison" in str(r["input"]) else embeddings(r)
    llm.on(EXTRACTION, lambda request: "No JSON." if "Garbled" in str(request) else None)
    memory.upload("a.jsonl", lines(PEOPLE) + b"{oops\n")
    memory.upload("b.txt", b"Some poison.")
    memory.upload("twice.jsonl", lines([{"id": "x", "text": "One."}, {"id": "x", "text": "Two."}]))
    memory.wait()
    memory.upload("c.txt", b"Garbled Words.")
    memory.wait()
    memory.upload("0.txt", b"Fine.")
    for name in ("old.doc", "empty.txt"):
        with pytest.raises(InvalidInput):
            memory.upload(name, b"")
    with pytest.raises(InvalidInput):
        memory.upload("old.doc", b"", "unmade")
    memory.wait()

    found = open_memory().files(sort="name")
    assert [(each.name, each.state) for each in found.files] == [
        *[("b.txt", "failed"), ("empty.txt", "failed"), ("old.doc", "failed")],
        *[("a.jsonl", "incomplete"), ("c.txt", "incomplete"), ("twice.jsonl", "incomplete")],
        ("0.txt", "ready"),
    ]
    assert "line 3" in found.files[3].problems[0].where and memory.spaces() == ["default"]
    assert all(each.problems for each in found.files[:-1])

    llm.embeddings = embeddings
    llm.on(EXTRACTION, llm.default)
    assert memory.retry() == ["b.txt", "c.txt"]
    memory.upload("a.jsonl", lines(PEOPLE))
    memory.upload("empty.txt", b"No longer.")
    assert memory.delete("old.doc") == ["old.doc"] and memory.delete("twice.jsonl")
    memory.wait()
    assert memory.files().states == {"ready": 5}


def test_a_filter_hides_files_and_refusals(memory):
    for team in ("red", "blue"):
        with narrowed({"team": team}):
            memory.upload(f"{team}.txt", b"A plan.")
            with pytest.raises(InvalidInput):
                memory.upload(f"{team}.doc", b"")
    memory.wait()
    with narrowed({"team": "red"}):
        assert states(memory) == [("red.doc", "failed"), ("red.txt", "ready")]
        assert memory.delete("blue.doc") == []
    assert memory.files().total == 4
