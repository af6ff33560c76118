"""Snapshots on disk are a cache: with them, without them or with bad ones, the answers agree."""

import shutil
import struct
import time
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from snapshots import check_hierarchy, file_bytes

from graphmem import Memory
from graphmem.index import array_files, hierarchy, loading, revisions, segment
from graphmem.spaces import edit
from graphmem.text.ids import hashed

PEOPLE = ["Ilka Varady", "Bram Oakes", "Noor Haddad", "Tomas Lindqvist", "Mei Okafor"]
TOWNS = ["Szeged", "Hull", "Tromso", "Porto", "Ghent", "Tartu", "Cork"]
SECRET = {
    "id": "secret",
    "text": "Quorvix Zanthe hid the brindlewick in Ghent.",
    "title": "Quorvix",
}
QUESTIONS = ["Where did Ilka Varady work?", "Who hid the brindlewick?", "What are the main themes?"]


def note(number):
    person, town = PEOPLE[number % 5], TOWNS[number % 7]
    text = f"{person} worked in {town} on survey {number}."
    return {"id": f"n{number}", "text": text, "metadata": {"year": 2000 + number}}


def answers(memory):
    contexts = [memory.query(question).context for question in QUESTIONS]
    recent = memory.query("Who worked in Hull?", metadata={"year": {"$gte": 2010}}).context
    status = memory.status()
    return contexts, recent, status.chunks, status.entities, status.communities, status.stale


@pytest.fixture(autouse=True)
def _small_files(monkeypatch):
    """So that a few dozen chunks make several segments, and every change is saved."""
    monkeypatch.setattr(segment, "LARGEST_MERGE", 400)
    monkeypatch.setattr(loading, "LOAD_BATCH", 10)
    monkeypatch.setattr(loading, "MOST_UNSAVED", 0)
    monkeypatch.setattr(hierarchy, "RECENT_MEMBERS", 30)


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "cache"


@pytest.fixture
def cached(store, folder):
    return lambda **more: Memory(**store | {"snapshots": folder, "snapshot_chunks": 1} | more)


@pytest.fixture
def uncached(store, tmp_path):
    """As on another machine, which keeps no files."""
    return lambda: Memory(**store, snapshots=tmp_path / "unused", snapshot_chunks=10**9)


@pytest.fixture
def saved(cached, folder):
    with cached() as memory:
        memory.add([*map(note, range(20)), SECRET])
        memory.add(map(note, range(20, 40)))
    assert len(files_in(folder)) > 3
    assert has_secret(folder)


def files_in(folder):
    return sorted(file for file in folder.rglob("*") if file.is_file() and file.name != "lock")


def has_secret(folder):
    """As text, or as the hash of a word; its lowest byte is mixed with the field."""
    data = file_bytes(folder)
    return b"quorvix" in data.lower() or struct.pack("<Q", hashed("brindlewick"))[1:] in data


def test_a_start_reads_the_files_and_not_the_chunks(saved, cached, uncached, monkeypatch):
    with uncached() as memory:
        expected = answers(memory)
    monkeypatch.delattr(loading.SnapshotLoader, "_with_current_terms")
    for is_shared in (True, False):
        monkeypatch.setattr(array_files, "IS_SHARED", is_shared)
        with cached() as memory:
            assert answers(memory) == expected


@pytest.mark.parametrize("harm", ["remove", "empty", "cut", "flip"])
def test_a_missing_or_damaged_file_is_made_again(saved, cached, uncached, folder, harm):
    with uncached() as memory:
        expected = answers(memory)
    for number in (0, 1, -1):  # the last is the manifest
        data = (file := files_in(folder)[number]).read_bytes()
        file.unlink()
        half = len(data) // 2
        flipped = data[:half] + bytes([data[half] ^ 1]) + data[half + 1 :]
        if harm != "remove":
            file.write_bytes(bad := {"empty": b"", "cut": data[:half], "flip": flipped}[harm])
        with cached() as memory:
            assert answers(memory) == expected
        assert has_secret(folder)
        assert harm == "remove" or bad not in [each.read_bytes() for each in files_in(folder)]


def test_a_deletion_leaves_nothing_in_the_files(saved, cached, uncached, folder):
    with cached() as memory, cached() as other:
        answers(other)
        memory.delete("secret")
        assert not has_secret(folder)
        with uncached() as plain:
            assert answers(other) == answers(memory) == answers(plain)
    assert len(files_in(folder)) > 3
    assert not has_secret(folder)
    with cached() as memory:
        memory.delete_space("default")
        assert not files_in(folder)


@pytest.mark.parametrize("whole_space", [False, True])
def test_a_deletion_on_another_machine_is_followed(saved, cached, uncached, folder, whole_space):
    with uncached() as elsewhere:
        elsewhere.delete_space("default") if whole_space else elsewhere.delete("secret")
    assert has_secret(folder)
    with cached() as memory:
        memory.add("Another space is in use.", space="other")
        deadline = time.monotonic() + 30
        while has_secret(folder) and time.monotonic() < deadline:
            time.sleep(0.02)
    assert not has_secret(folder)


def test_files_of_a_history_that_a_backup_undid_are_not_used(new_sqlite, tmp_path):
    database = Path((store := new_sqlite())["store"], "graphmem.db")
    with Memory(**store, snapshot_chunks=1) as memory:
        memory.add(map(note, range(10)))
    shutil.copy(database, backup := tmp_path / "backup")
    with Memory(**store, snapshot_chunks=1) as memory:
        memory.add(SECRET)
    assert has_secret(database.parent / "graphmem.db-snapshots")
    shutil.copy(backup, database)
    with Memory(**store, snapshots=tmp_path / "elsewhere") as memory:
        for number in range(10, 15):
            memory.add(note(number))
    with Memory(**store, snapshot_chunks=1) as memory:
        assert memory.status().chunks == 15
        assert "survey 10" in memory.query("Who worked on survey 10?").context
    assert not has_secret(database.parent)


def test_the_log_is_pruned_and_whoever_is_behind_starts_afresh(
    saved, cached, uncached, folder, monkeypatch
):
    monkeypatch.setattr(revisions, "KEPT", 3)
    monkeypatch.setattr(edit, "PRUNED_EVERY", 2)
    with uncached() as behind, uncached() as writer:
        before = behind.changes()
        answers(behind)
        writer.delete("secret")
        for number in range(40, 48):
            writer.add(note(number))
        assert writer.changes(after=before.revision, epoch=before.epoch).reset
        assert not writer.changes(after=writer.changes().revision - 3).reset
        with cached() as memory:
            assert answers(memory) == answers(behind) == answers(writer)
    assert not has_secret(folder)


def test_a_folder_that_cannot_be_made_costs_only_speed(cached, tmp_path):
    (tmp_path / "file").touch()
    with cached(snapshots=tmp_path / "file" / "cache") as memory:
        memory.add([note(1), SECRET])
        memory.delete("secret")
        assert "Bram Oakes" in memory.query("Who worked in Hull?").context


def test_a_store_among_its_own_documents_is_not_read_as_one(tmp_path):
    (tmp_path / "snapshots" / "june").mkdir(parents=True)
    (tmp_path / "snapshots" / "june" / "note.txt").write_text(SECRET["text"])
    for added in (1, 0):
        with Memory(tmp_path, snapshot_chunks=1) as memory:
            report = memory.ingest(tmp_path, prune=True)
            assert (report.added, report.problems, memory.status().sources) == (added, [], 1)
    assert has_secret(tmp_path / "graphmem.db-snapshots")


STEPS = st.lists(
    st.tuples(
        st.sampled_from(["add", "delete", "restart"]), st.integers(0, 59), st.integers(1, 25)
    ),
    min_size=4,
    max_size=8,
)


@settings(max_examples=6)
@given(steps=STEPS)
def test_any_history_gives_what_the_store_alone_gives(new_sqlite, steps):
    store = new_sqlite()
    memory = Memory(**store, snapshot_chunks=1)
    memory.add(map(note, range(30)))
    for kind, first, count in [("restart", 0, 0), *steps, ("restart", 0, 0)]:
        notes = list(map(note, range(first, first + count)))
        if kind == "add":
            memory.add(notes)
        elif kind == "delete":
            memory.add(notes[:1])  # so that there is something to delete
            memory.delete([each["id"] for each in notes])
        else:
            memory.close()
            memory = Memory(**store, snapshot_chunks=1)
    with memory, Memory(**store, snapshots=new_sqlite()["store"]) as plain:
        memory.add(note(99))
        assert answers(memory) == answers(plain)
        check_hierarchy(memory)
