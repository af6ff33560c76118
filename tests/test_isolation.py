"""One bad source fails alone, work is paid for once, and nobody waits on another's work."""

import signal
import sqlite3
import subprocess
import sys
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from fake_llm import EXTRACTION, HttpError, embeddings, passages_of
from servers import eventually
from snapshots import check_hierarchy, graph, stored_bytes

from graphmem import Memory
from graphmem.communities import update
from graphmem.errors import BadReply, Busy, Conflict, NotFound, Unavailable
from graphmem.ingest import chunking, removal
from graphmem.rows import Chunk, Community
from graphmem.spaces import leases
from graphmem.spaces.edit import Edit
from graphmem.stores import sqlite_locks
from graphmem.stores.neo4j import Neo4jStore
from graphmem.stores.sqlite import SqliteStore

SLICE = 8


@pytest.fixture
def remote(open_memory, llm):
    return lambda **more: open_memory(
        embedder="openai:fake", openai_base_url=llm.url, embedder_retries=0, **more
    )


@pytest.fixture
def small_transactions(monkeypatch):
    for store in (SqliteStore, Neo4jStore):
        monkeypatch.setattr(store, "transaction_chunks", SLICE)


def book(chapters, word="apples"):
    return "\n\n".join(
        f"# Chapter {n}\n\nAda{n} Voss sends {word} to Port{n % 5}." for n in range(chapters)
    )


def notes(count):
    return [
        {"id": str(n), "text": f"Ada{n} Voss sends apples to Port{n % 5}."} for n in range(count)
    ]


def spoiling(defect):
    """An embedding server that mistreats the texts with "poison" in them."""

    def reply(request):
        found = embeddings(request)
        for each in found["data"]:
            if "poison" in request["input"][each["index"]]:
                if defect == "refused":
                    return HttpError(400, "This input is not allowed.")
                each["embedding"] = each["embedding"][:32] if defect == "short" else [0.0] * 64
        return found

    return reply


@pytest.mark.parametrize("defect", ["refused", "short", "zeros"])
def test_a_source_that_cannot_be_embedded_is_set_aside_and_can_be_retried(remote, llm, defect):
    (memory := remote()).add("The old text.", id="bad")
    llm.embeddings = spoiling(defect)
    job = memory.submit([*notes(2), {"id": "bad", "text": "Some poison."}])
    memory.conversation("c").extend(["More poison.", "Otters hold hands."])
    memory.wait()
    job, status = memory.job(job.id), memory.status()
    assert (job.state, job.searchable, [each.where for each in job.problems]) == (
        "done",
        2,
        ["bad"],
    )
    assert (status.set_aside, status.pending, "embedder" in status.failures[0].cause) == (
        2,
        0,
        True,
    )
    assert (
        "Otters" in memory.query("otters").context and memory.source("bad").text == "The old text."
    )
    assert [each.where for each in memory.add("Only poison.", id="alone").problems] == ["alone"]
    with pytest.raises(BadReply, match="set aside"):
        memory.remember("A note of poison.", id="note")

    llm.embeddings = embeddings
    assert memory.delete("alone") == ["alone"] and len(memory.retry()) == 3
    memory.wait()
    assert (memory.status().set_aside, memory.source("bad").text) == (0, "Some poison.")
    assert len(memory.query("poison", mode="vector", top_k=3).passages) == 3


def test_a_source_that_breaks_a_stage_fails_alone(memory, monkeypatch):
    split = chunking.split
    monkeypatch.setattr(chunking, "split", lambda s, e: 1 / 0 if s.id == "1" else split(s, e))
    report = memory.add(notes(3))
    assert (report.added, [each.where for each in report.problems]) == (2, ["1"])


def test_vectors_of_another_length_never_enter_a_space(remote, llm):
    def halved(request):
        found = embeddings(request)
        return found | {
            "data": [e | {"embedding": [1.0, *e["embedding"][:31]]} for e in found["data"]]
        }

    (memory := remote()).add(notes(2))
    replies = [halved]
    llm.embeddings = lambda request: (replies.pop() if replies else embeddings)(request)
    assert memory.add("Only once wrong.").added == 1
    llm.embeddings = halved
    for attempt in (lambda: memory.add("Always wrong."), lambda: memory.query("apples")):
        with pytest.raises(Unavailable, match="32 numbers, where the space has 64"):
            attempt()
    assert [check.part for check in memory.doctor() if not check.ok] == ["vectors"]
    assert memory.delete("0") == ["0"] and memory.status().sources == 2
    assert memory.reembed() == 2 and memory.query("apples").found


def test_no_transaction_grows_with_a_source_or_a_clustering(
    remote, small_transactions, monkeypatch
):
    sizes, close = Counter(), Edit.close

    def measured(edit, stored):
        for type in (Chunk, Community):
            size = len(edit._put[type.table()]) + len(edit._deleted[type.table()])
            sizes[type] = max(sizes[type], size)
        close(edit, stored)

    monkeypatch.setattr(Edit, "close", measured)
    monkeypatch.setattr("graphmem.communities.leiden.LEAF_CHUNKS", 2)
    (memory := remote()).add(book(90), id="book")
    assert memory.status().communities > 4 * SLICE
    memory.add(book(60, "pears"), id="book")
    memory.add(book(60, "pears"), "fresh", id="book")
    assert graph(memory) == graph(memory, "fresh")
    check_hierarchy(memory)
    memory.delete("book")
    assert (memory.status().chunks, memory.status().communities) == (0, 0)
    assert sizes[Chunk] <= SLICE and sizes[Community] <= 4 * SLICE


def test_a_slow_source_holds_up_no_other_space_and_no_message(remote, llm):
    started, released = threading.Event(), threading.Event()

    def slowly(request):
        if "glacier" in str(request["input"]):
            started.set()
            released.wait(60)
        return embeddings(request)

    llm.embeddings, memory = slowly, remote()
    job = memory.submit("A glacier.", "big")
    assert started.wait(60)
    for space in ("big", "other"):
        memory.conversation("c", space).append("Otters hold hands.")
        assert memory.query("otters", space).found
    other = memory.submit("A brook.", "other")
    memory.wait("other")
    assert [memory.job(j.id, j.space).state for j in (job, other)] == ["queued", "done"]
    with pytest.raises(Busy):
        memory.wait(timeout=0.01)
    released.set()


@pytest.mark.parametrize("change", ["delete", "add"])
def test_clustering_holds_no_lock_and_brings_back_nothing(
    remote, store, small_transactions, monkeypatch, change
):
    (memory := remote()).add([{"id": "secret", "text": "Quillwort Voss sends apples."}, *notes(40)])
    other, summarise = remote(), update.summarise

    def meanwhile(*given):
        summarise(*given)
        monkeypatch.setattr(update, "summarise", summarise)
        with monkeypatch.context() as its_own_update_is_late:
            for module in ("removal", "learning"):
                its_own_update_is_late.setattr(f"graphmem.ingest.{module}.update_communities", id)
            other.delete("secret") if change == "delete" else other.add("Bo rows.", id="secret")

    monkeypatch.setattr(update, "summarise", meanwhile)
    monkeypatch.setattr("graphmem.communities.leiden.LEAF_CHUNKS", 1)
    memory.recluster()
    assert b"quillwort" not in stored_bytes(store)
    memory.add("Cy rows.")
    check_hierarchy(memory)


def test_two_processes_do_not_pay_for_one_slow_call(open_memory, llm, monkeypatch):
    monkeypatch.setattr(leases, "LEASE_SECONDS", 1.0)  # so that it must be renewed
    released = threading.Event()
    llm.on(EXTRACTION, lambda _: released.wait(60) and None)
    open_memory().add(notes(6))
    with ThreadPoolExecutor() as pool:
        runs = [pool.submit(open_memory(llm).enrich)]
        eventually(lambda: llm.requests)
        runs.append(pool.submit(open_memory(llm).enrich))
        threading.Timer(2, released.set).start()
        assert sum(run.result().extracted for run in runs) == 6
    assert sum(len(passages_of(request)) for request in llm.asked(EXTRACTION)) == 6
    assert len(llm.asked("Summarise")) == sum(top.by_llm for top in open_memory().communities())


def test_a_space_that_is_deleted_during_an_ingest_or_an_import_stays_deleted(
    remote, store, small_transactions, tmp_path
):
    memory = remote()
    (tmp_path / "book.md").write_text(book(40, "quillwort"))
    with pytest.raises(NotFound, match="deleted meanwhile"):
        memory.ingest(tmp_path / "book.md", progress=lambda *_: memory.delete_space("default"))
    memory.ingest(tmp_path / "book.md", "original")
    lines = list(memory.export("original"))
    memory.delete_space("original")

    def interrupted():
        yield from lines[:60]
        memory.delete_space("copy")
        yield from lines[60:]

    with pytest.raises(Conflict, match="deleted during"):
        memory.restore(interrupted(), "copy")
    assert memory.spaces() == [] and b"quillwort" not in stored_bytes(store)


# Dies as it begins its fourth transaction.
DYING = f"""
import os, signal, sys
from graphmem import Memory

memory = Memory()
store, left = memory._engine.store, [4]
store.transaction_chunks, writer = {SLICE // 4}, store.writer

def doomed(space):
    left[0] -= 1
    if not left[0]:
        os.kill(os.getpid(), signal.SIGKILL)
    return writer(space)

store.writer = doomed
eval(sys.argv[1])
"""


@pytest.mark.parametrize("call", ["memory.delete('book')", "memory.delete_space('default')"])
def test_the_next_process_finishes_a_killed_delete(open_memory, environment, store, call):
    with open_memory() as memory:
        memory.add([{"id": "book", "text": book(20, "quillwort")}, "Otters hold hands."])
    assert subprocess.run([sys.executable, "-c", DYING, call]).returncode == -signal.SIGKILL
    assert b"quillwort" in stored_bytes(store)
    with open_memory() as memory:
        if memory.has_space("default"):
            assert "quillwort" not in memory.query("quillwort").context
        memory.wait()
    assert b"quillwort" not in stored_bytes(store)


def test_a_delete_that_stops_after_its_first_transaction_is_finished(
    open_memory, store, monkeypatch
):
    with open_memory() as memory, monkeypatch.context() as killed:
        memory.add(notes(3))
        memory.upload("quillwort.jsonl", b'{"id": "a", "text": "Ada1 Voss rows."}\n{broken\n')
        memory.wait()
        killed.setattr("graphmem.ingest.removal.finish_removal", id)
        memory.delete("a")
    assert b"quillwort" in stored_bytes(store)
    with open_memory() as memory:
        assert memory.status().sources == 3
        memory.wait()
        check_hierarchy(memory)
    assert b"quillwort" not in stored_bytes(store)


@pytest.mark.parametrize(
    ("names", "is_sent_again"),
    [
        (["rows.jsonl"], False),
        (["rows.jsonl"], True),
        ([f"r{n}" for n in range(6)], False),
        ([f"r{n}" for n in range(6)], True),
    ],
)
def test_a_deletion_that_was_half_done_is_finished(open_memory, monkeypatch, names, is_sent_again):
    content = "".join(f'{{"id": "r{n}", "text": "Row {n} is here."}}\n' for n in range(6)).encode()

    def erase_once(edit, ids):
        if ids and done:
            raise KeyboardInterrupt
        done.extend(ids)
        erase(edit, ids)

    done, erase = [], removal._erase
    with open_memory() as memory, monkeypatch.context() as killed:
        memory.upload("rows.jsonl", content)
        memory.wait()
        killed.setattr(memory._engine.store, "transaction_chunks", 2)
        killed.setattr(removal, "_erase", erase_once)
        with pytest.raises(KeyboardInterrupt):
            memory.delete(names)
        assert memory.status().sources == 4
    with open_memory() as memory:
        if is_sent_again:
            memory.upload("rows.jsonl", content)
        memory.status()
        memory.wait()
        assert memory.status().sources == (6 if is_sent_again else 0)


def test_a_half_written_source_is_finished_by_a_rerun(open_memory, environment):
    call = f"memory.add({book(20)!r}, id='book')"
    assert subprocess.run([sys.executable, "-c", DYING, call]).returncode == -signal.SIGKILL
    memory = open_memory()
    assert 0 < memory.status().chunks < 20
    for space in ("default", "unbroken"):
        memory.add(book(20), space, id="book")
    assert graph(memory) == graph(memory, "unbroken")


def test_an_outside_reader_blocks_nobody_and_only_delays_the_erasure(new_sqlite):
    with Memory(**(store := new_sqlite())) as memory:
        memory.add("The word is quillwort.", id="secret")
        with closing(sqlite3.connect(f"{store['store']}/graphmem.db", isolation_level=None)) as db:
            db.execute("BEGIN")
            db.execute("SELECT count(*) FROM rows").fetchall()
            assert memory.delete("secret") == ["secret"]
            assert memory.add("Otters hold hands.", "other").added == 1
        eventually(lambda: b"quillwort" not in stored_bytes(store))


def test_waiting_for_an_outside_writer_has_a_deadline(new_sqlite, monkeypatch):
    monkeypatch.setattr(sqlite_locks, "LOCK_SECONDS", 0.2)
    with Memory(**(store := new_sqlite())) as memory:
        memory.add("Otters hold hands.")
        with closing(sqlite3.connect(f"{store['store']}/graphmem.db", isolation_level=None)) as db:
            db.execute("BEGIN IMMEDIATE")
            with pytest.raises(Busy, match="locked"):
                memory.add("More.")
            assert memory.query("otters").found
