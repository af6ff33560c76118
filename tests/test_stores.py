"""The contract that both stores keep."""

import sqlite3
import threading
from contextlib import closing
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import settings as tries
from hypothesis import strategies as st

from graphmem import Memory
from graphmem.errors import InvalidInput, Unavailable
from graphmem.rows import Chunk, Head, Pending, Record, Source
from graphmem.settings import Settings
from graphmem.state.conversations import ProfileRead, StoredCheckpoint
from graphmem.stores import open_store
from graphmem.stores.protocol import ChunkEntry, Window

ODD = ["C++", "a/b", "O'Brien", "`x`", "🦊", '"}) DETACH DELETE n //', "nul\0", "é" * 20_000]


@pytest.fixture
def opened(store):
    with closing(open_store(Settings(**store))) as opened:
        yield opened


def write(store, type, rows, space="s"):
    with store.writer(space) as writer:
        writer.put(type, rows)


def record(key, namespace="n", **fields):
    return Record(id=key, namespace=namespace, key=key, **fields)


def test_a_row_reads_back_as_written(opened):
    source = Source(
        id="a",
        text="Text\0 with 🦊",
        timestamp=datetime(2024, 5, 6, 7, 8, 9, 123456, UTC),
        metadata={"deep": {"list": [1, 2.5, None, True]}, "big": 2**63 - 1},
        importance=0.25,
    )
    chunk = Chunk(id="c", source_id="a", start=0, end=4, text="Text", section=["A", "B"])
    chunk.vector, chunk.features = b"\0\xff", b"\1"
    write(opened, Source, [source])
    write(opened, Chunk, [chunk])
    rows = opened.reader("s")
    assert rows.get(Source, ["a", "missing"]) == {"a": source}
    assert rows.members(Chunk, ["a"]) == [chunk]
    assert list(rows.entries()) == list(rows.entries(["c"])) == [ChunkEntry("c", b"\0\xff", b"\1")]


@pytest.mark.parametrize("text", ODD, ids=range(len(ODD)))
def test_any_text_serves_as_a_space_an_id_and_a_group(opened, text):
    write(opened, Record, [row := record(text, text)], space=text)
    write(opened, Head, [Head(id=text, epoch="e")], space=text)
    assert opened.reader(text).get(Record, [text]) == {text: row}
    assert opened.reader(text).members(Record, [text]) == [row]
    assert [head.id for head in opened.heads()] == [text]


def test_spaces_and_row_types_are_apart(opened):
    write(opened, Record, [record("a", value=1)], space="one")
    write(opened, Record, [record("a", value=2)], space="two")
    with opened.writer("two") as writer:
        writer.delete(Source, ["a"])
    with opened.writer("one") as writer:
        writer.delete(Record, ["a"])
    assert opened.reader("one").count(Record) == 0
    assert [row.value for row in opened.reader("two").scan(Record)] == [2]


def test_a_window_picks_from_each_group_in_order(opened):
    saved = [
        StoredCheckpoint(id=f"{g}{n}", conversation=g, name="", index=n)
        for g in "ab"
        for n in (3, 1, 2, 0)
    ]
    write(opened, StoredCheckpoint, saved)
    rows = opened.reader("s")

    def ids(window):
        return [row.id for row in rows.members(StoredCheckpoint, ["a", "b"], window)]

    assert ids(Window(1, 2)) == ["a1", "a2", "b1", "b2"]
    assert ids(Window(limit=1, backwards=True)) == ["a3", "b3"]
    assert [rows.count(StoredCheckpoint, group) for group in (None, "a", "c")] == [8, 4, 0]
    assert rows.count(ProfileRead) == 0


def test_a_scan_crosses_pages(opened):
    write(opened, Record, [record(str(number)) for number in range(2500)])
    assert sorted(int(row.id) for row in opened.reader("s").scan(Record)) == list(range(2500))


def test_dependents_follow_the_latest_evidence(opened):
    write(opened, Source, [Source(id=id, text=id) for id in "ab"])
    write(opened, Source, [insight := Source(id="i", text="i", evidence=["a", "b"])])
    write(opened, ProfileRead, [ProfileRead(id="r", evidence=["a"])])
    write(opened, ProfileRead, [moved := ProfileRead(id="r", evidence=["b"])])
    assert opened.reader("s").dependents(["a"]) == [insight]
    assert sorted(opened.reader("s").dependents(["a", "b"]), key=lambda r: r.id) == [insight, moved]


def test_a_transaction_sees_itself_and_can_fail_whole(opened):
    with pytest.raises(ZeroDivisionError), opened.writer("s") as writer:
        writer.put(Record, [record("a")])
        assert (writer.count(Record), opened.reader("s").count(Record)) == (1, 0)
        raise ZeroDivisionError
    assert opened.reader("s").count(Record) == 0


def test_a_reader_does_not_wait_for_an_open_transaction(opened):
    write(opened, Head, [head := Head(id="s", epoch="e")])
    with opened.writer("s") as writer:
        writer.put(Head, [Head(id="s", epoch="e", revision=1)])
        assert opened.reader("s").one(Head, "s") == head
        writer.delete(Head, ["s"])
        assert (opened.reader("s").one(Head, "s"), opened.heads()) == (head, [head])


def test_writers_with_their_own_connections_lose_no_update(opened, store):
    write(opened, Record, [record("count", value=0)])

    def count():
        with closing(open_store(Settings(**store))) as own:
            for _ in range(10):
                with own.writer("s") as writer:
                    value = writer.get(Record, ["count"])["count"].value
                    writer.put(Record, [record("count", value=value + 1)])

    threads = [threading.Thread(target=count) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert opened.reader("s").get(Record, ["count"])["count"].value == 40


def test_spaces_with_pending_work_are_listed(opened):
    for name in ("busy", "idle"):
        write(opened, Head, [Head(id=name, epoch="e")], space=name)
    write(opened, Pending, [Pending(id="a", source=Source(id="a", text="a"))], space="busy")
    assert opened.spaces_with(Pending, ["learn", "index"]) == ["busy"]
    assert opened.spaces_with(Pending, ["failed"]) == []


@tries(max_examples=5)
@given(st.randoms(use_true_random=True))
def test_no_copy_of_a_deleted_row_stays_in_the_embedded_files(tmp_path_factory, random):
    folder = tmp_path_factory.mktemp("store")
    with closing(open_store(Settings(store=str(folder)))) as opened:
        for _ in range(12):
            numbers = random.sample(range(1500), 400)
            rows = [record(f"<{n}>", value=f"<{n}>" + "x" * random.randrange(900)) for n in numbers]
            write(opened, Record, rows)
        with opened.writer("s") as writer:
            writer.delete(Record, gone := [f"<{n}>" for n in range(1000, 1500)])
        opened.scrub()
        data = b"".join(file.read_bytes() for file in folder.iterdir())
        kept = next(opened.reader("s").scan(Record))
    assert kept.id.encode() in data
    assert [id for id in gone if f"{id}x".encode() in data] == []


def test_a_store_of_a_later_format_is_refused(tmp_path):
    with Memory(tmp_path) as memory:
        memory.add("Mira lives in Oslo.")
    with closing(sqlite3.connect(tmp_path / "graphmem.db")) as db:
        db.execute("PRAGMA user_version = 99")
    with Memory(tmp_path) as memory, pytest.raises(Unavailable, match="format 99"):
        memory.query("Mira")


def test_reading_makes_no_store(tmp_path):
    with Memory(tmp_path / "new") as memory:
        assert memory.spaces() == []
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize("url", ["postgres://x", "neo4j://user:secret@127.0.0.1:9"])
def test_a_bad_url_is_refused_without_repeating_it(url):
    with pytest.raises(InvalidInput) as raised:
        Memory(url).spaces()
    assert "secret" not in str(raised.value)
