"""Edits and deletes leave exactly what a fresh ingest would."""

import gc
import json
import uuid
from pathlib import Path

import pytest
from fake_llm import EXTRACTION, MERGING, HttpError, merging, passages_of, text_of
from hypothesis import given, settings
from hypothesis import strategies as st
from snapshots import check_hierarchy, graph, lines, names

from graphmem import Memory
from graphmem.errors import NotFound
from graphmem.spaces import Space

SENTENCES = [
    "Ebenezer Scrooge works at Acme Corp.",
    "Scrooge lives in Oslo.",
    "Later, Scrooge moved to Rome.",
    "Mr. Hector Scrooge joined ACME in spring.",
    "Li Wei, an engineer at Globex, met Mira Olsen.",
    "Li Wei, a lawyer at Acme Corporation, visited Paris, Texas.",
    "Li Wei likes Paris, France.",
    "Olsen was born in Paris.",
    "the tide came in twice that day.",
]
QUESTIONS = ["Where does Scrooge live?", "who met the engineer at globex", "tide"]

document = st.fixed_dictionaries(
    {
        "text": st.lists(st.sampled_from(SENTENCES), min_size=1, max_size=3).map(" ".join),
        "title": st.sampled_from([None, None, "Mira Olsen"]),
        "timestamp": st.sampled_from([None, "2020-01-01", "2023-06-01"]),
    }
)
step = st.tuples(st.sampled_from("abcde"), st.none() | document | document)


@pytest.mark.parametrize("with_llm", [False, True])
@settings(max_examples=12)
@given(steps=st.lists(step, min_size=4, max_size=10))
def test_any_history_ends_like_a_fresh_ingest(open_memory, open_reference, llm, with_llm, steps):
    model, space = llm if with_llm else None, uuid.uuid4().hex
    with open_memory(model) as edited, open_reference(model) as fresh:
        surviving = {"z": {"id": "z", "text": "Oslo is a city."}}
        edited.add(surviving["z"], space)
        for id, fields in steps:
            if fields:
                surviving[id] = {"id": id, **fields}
                edited.add(surviving[id], space)
            else:
                surviving.pop(id, None)
                edited.delete(id, space)
        fresh.add(reversed(surviving.values()), space)

        assert graph(edited, space) == graph(fresh, space)
        check_hierarchy(edited, space)
        for question in QUESTIONS:
            a, b = (memory.query(question, space).passages for memory in (edited, fresh))
            assert [(p.id, p.score) for p in a] == [(p.id, p.score) for p in b]


def same_pastime(one, other):
    return any(pastime in one and pastime in other for pastime in ("rows", "paints"))


ALIKE = ["Rob Hale", "Robert Hale", "R. Hale", "Hale", "Hale Robert", "Robert Halle", "RHT"]
ALIKE += ["Royal Harbour Trust", "Harbour Trust"]
sighting = st.builds(
    "They say {} {}{}.".format,
    st.sampled_from(ALIKE),
    st.sampled_from(["rows", "rows", "paints"]),
    st.sampled_from(["", " with Mira Olsen", " in Oslo"]),
)


@settings(max_examples=15)
@given(
    steps=st.lists(
        st.tuples(
            st.sampled_from("abcdef"),
            st.none() | st.lists(sighting, min_size=1, max_size=2).map(" ".join) | sighting,
        ),
        min_size=5,
        max_size=12,
    )
)
def test_merges_that_the_llm_decides_do_not_depend_on_history(
    open_memory, open_reference, llm, steps
):
    llm.on(MERGING, merging(same_pastime))
    space = uuid.uuid4().hex
    with open_memory(llm) as edited, open_reference(llm) as fresh:
        surviving = {"y": "Ann Lee rows.", "z": "Annabel Lee rows."}
        edited.add([{"id": id, "text": text} for id, text in surviving.items()], space)
        for id, text in steps:
            if text:
                surviving[id] = text
                edited.add(text, space, id=id)
            else:
                surviving.pop(id, None)
                edited.delete(id, space)
        fresh.add([{"id": id, "text": surviving[id]} for id in reversed(surviving)], space)
        edited.wait()

        assert {"Ann Lee", "Annabel Lee"} in names(fresh, space)
        assert graph(edited, space) == graph(fresh, space)
        check_hierarchy(edited, space)


def test_a_verdict_does_not_pass_to_a_stranger_with_the_same_name(llm_memory, llm):
    llm.on(MERGING, merging(same_pastime))
    llm_memory.add("Robert Hale rows.", id="robert")
    llm_memory.add("Rob Hale rows daily.", id="rob")
    assert names(llm_memory) == [{"Robert Hale", "Rob Hale"}]
    llm_memory.delete("rob")
    llm_memory.add("Rob Hale paints.", id="stranger")
    llm_memory.wait()
    assert len(names(llm_memory)) == 2


def paragraphs(count):
    return [f"Report {n} says that Depot{n} sent goods to Oslo. " * 9 for n in range(count)]


def test_an_unchanged_source_costs_nothing(llm_memory, llm):
    llm_memory.add("\n\n".join(paragraphs(8)), id="a")
    calls, revision = len(llm.requests), llm_memory.status().revision
    report = llm_memory.add("\n\n".join(paragraphs(8)), id="a")
    assert (report.unchanged, report.added, report.updated) == (1, 0, 0)
    assert (len(llm.requests), llm_memory.status().revision) == (calls, revision)


def test_an_edit_extracts_only_the_chunks_that_changed(llm_memory, llm):
    text = paragraphs(30)
    llm_memory.add("\n\n".join(text), id="a")
    llm.requests.clear()
    text.insert(1, "Zelda Quill bought Depot1.")
    llm_memory.add("\n\n".join(text), id="a")
    sent = [text for request in llm.asked(EXTRACTION) for _, _, text in passages_of(request)]
    assert len(sent) <= 2
    assert any("Zelda Quill" in each for each in sent)
    [passage] = llm_memory.query("Report 29 Depot29", top_k=1).passages
    assert "\n\n".join(text)[passage.start : passage.end] == passage.text


def everything(memory, store):
    """All the text that the store holds, read past graphmem where that is possible."""
    if "neo4j_realm" not in store:
        return b"".join(file.read_bytes() for file in Path(store["store"]).iterdir()).lower()
    return json.dumps([list(memory.export(space)) for space in memory.spaces()]).lower().encode()


SECRET = "Zanzibar Quux works at Halcyon Tidal on the Skerrow Array turbines with Ingrid Solheim."


@pytest.mark.parametrize("how", ["delete", "edit"])
def test_a_word_found_only_in_removed_text_is_gone(llm_memory, llm, store, corpus, how):
    llm.on("Summarise these", lambda r: {"title": "T", "summary": text_of(r)[-900:]})
    llm_memory.ingest(corpus)
    llm_memory.add(SECRET, id="secret", title="Zanzibar Quux", metadata={"by": "zanzibar"})
    llm_memory.merge("Ingrid Solheim", "Zanzibar Quux")
    llm_memory.enrich(levels=9)
    assert b"zanzibar" in everything(llm_memory, store)
    if how == "delete":
        llm.on("", HttpError(500))
        assert llm_memory.delete(["secret", "unknown"]) == ["secret"]
    else:
        llm_memory.add("Nothing to see.", id="secret")
    assert b"zanzibar" not in everything(llm_memory, store)
    check_hierarchy(llm_memory)


def test_deleting_a_space_erases_it_and_no_other(memory, store, corpus):
    memory.ingest(corpus, "kept")
    memory.add(SECRET, "zanzibar")
    before = list(memory.export("kept"))
    memory.delete_space("zanzibar")
    assert memory.spaces() == ["kept"]
    assert list(memory.export("kept")) == before
    assert b"zanzibar" not in everything(memory, store)
    with pytest.raises(NotFound):
        memory.query("Quux", "zanzibar")


def test_another_process_sees_edits_and_a_remade_space(open_memory):
    writer, reader = open_memory(), open_memory()

    def found():
        return [passage.text for passage in reader.query("Mira").passages]

    writer.add("Mira lives in Oslo.", id="a")
    assert found() == ["Mira lives in Oslo."]
    writer.add("Mira lives in Rome.", id="a")
    assert found() == ["Mira lives in Rome."]
    writer.delete_space("default")
    writer.add("Mira likes tea.", id="b")
    assert found() == ["Mira likes tea."]
    writer.delete("b")
    assert found() == []


def test_idle_spaces_leave_memory_and_come_back_current(tmp_path):
    names = [f"idle-{number}" for number in range(80)]
    with Memory(tmp_path, index_megabytes=1) as memory, Memory(tmp_path) as other:
        for name in names:
            memory.add("Mira lives in Oslo.", name, id="a")
        gc.collect()
        held = [
            each.name for each in gc.get_objects() if type(each) is Space and each.name in names
        ]
        assert names[-1] in held and names[0] not in held
        other.add("Mira lives in Rome.", names[0], id="a")
        assert "Rome" in memory.query("Where does Mira live?", names[0]).context


def test_prune_drops_only_the_folders_vanished_files(memory, tmp_path):
    for name in ("docs/a.txt", "docs/b.txt", "docs/c.json", "docs2/d.txt"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text('[{"id": "c", "text": "Oslo"}]')
    memory.ingest([tmp_path / "docs", tmp_path / "docs2"])
    memory.add("Typed in.", id="typed")
    (tmp_path / "docs/b.txt").unlink()
    (tmp_path / "docs2/d.txt").unlink()
    (tmp_path / "docs/c.json").write_text("[{broken")

    assert memory.ingest(tmp_path / "docs").pruned == 0
    assert memory.ingest(tmp_path / "docs", prune=True).pruned == 1
    left = {Path(line["id"]).name for line in lines(memory, "source")}
    assert left == {"a.txt", "c", "d.txt", "typed"}


def test_an_edited_record_without_an_id_replaces_its_old_version(memory, tmp_path):
    file = tmp_path / "notes.jsonl"
    file.write_text('{"text": "Mira lives in Oslo."}\n{"text": "Bo likes tea."}\n')
    memory.ingest(file)
    file.write_text('{"text": "Mira lives in Rome."}\n{"text": "Bo likes tea."}\n')
    memory.ingest(file)
    assert {line["text"] for line in lines(memory, "source")} == {
        "Mira lives in Rome.",
        "Bo likes tea.",
    }
