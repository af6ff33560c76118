"""What goes wrong between graphmem and Neo4j is tried again, or named."""

import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import neo4j
import pytest

from graphmem.errors import Unavailable
from graphmem.rows import Head, Pending
from graphmem.settings import Settings
from graphmem.stores import open_store
from graphmem.stores.protocol import Window
from graphmem.text.ids import digest


@pytest.fixture
def store(new_neo4j):
    return new_neo4j()


def test_a_missing_database_is_named(open_memory):
    with pytest.raises(Unavailable, match="has no database 'absent': check NEO4J_DATABASE"):
        open_memory(neo4j_database="absent").spaces()


def test_tls_to_a_plain_server_is_named(open_memory, store):
    with pytest.raises(Unavailable, match="does not speak TLS"):
        open_memory(store="bolt+ssc://" + store["store"].partition("://")[2]).spaces()


def test_a_write_that_loses_a_deadlock_is_run_again(memory, store):
    memory.add([{"id": "a", "text": "Otters hold hands."}, {"id": "b", "text": "Bees dance."}])
    memory.wait()
    names = {"realm": digest(store["neo4j_realm"])[:8], "own": uuid.uuid4().hex}
    password = store.get("neo4j_password")
    driver = neo4j.GraphDatabase.driver(store["store"], auth=password and ("neo4j", password))

    def lock(pattern, where="n.uid STARTS WITH $realm"):
        owner.run(f"MATCH ({pattern}) WHERE {where} SET n.held = 1 REMOVE n.held", names).consume()

    def is_blocked():
        query = "SHOW TRANSACTIONS YIELD status WHERE status STARTS WITH 'Blocked' RETURN status"
        return driver.execute_query(query).records

    with closing(driver), driver.session() as session, ThreadPoolExecutor() as pool:
        session.run("UNWIND range(1, 2000) AS _ CREATE (:Ballast {own: $own})", names).consume()
        with session.begin_transaction() as owner:
            lock("n:Ballast", "n.own = $own")  # of the two, the one with fewer locks loses
            lock("n:GraphmemSource")
            deleted = pool.submit(memory.delete, "a")
            while not (is_blocked() or deleted.done()):
                time.sleep(0.05)
            assert not deleted.done()
            lock("n:GraphmemLock")
            owner.commit()
        assert deleted.result() == ["a"]
        session.run("MATCH (n:Ballast {own: $own}) DELETE n", names).consume()
    assert [source.id for source in memory.sources()] == ["b"]


def test_reads_beside_commits_see_whole_rows_and_all_that_the_head_announces(store):
    """Each revision rewrites 60 rows into another group, or deletes them, and adds 60 more."""
    ids = [str(n) for n in range(60)]

    def version(id, revision):
        stage = ("index", "failed")[revision % 2]
        return Pending(id=id, accepted_ns=revision, stage=stage, failure="x" * revision)

    def write():
        for revision in range(1, 61):
            with opened.writer("s") as writer:
                writer.put(Head, [Head(id="s", epoch="e", revision=revision)])
                writer.put(Pending, [version(f"{revision}-{id}", revision) for id in ids])
                if revision % 3:
                    writer.put(Pending, [version(id, revision) for id in ids])
                else:
                    writer.delete(Pending, ids)

    with closing(open_store(Settings(**store))) as opened, ThreadPoolExecutor() as pool:
        reader, written = opened.reader("s"), pool.submit(write)
        while not written.done():
            if not (head := reader.one(Head, "s")):
                continue
            rewritten = reader.get(Pending, ids).values()
            assert reader.count(Pending) >= 60 * head.revision
            assert all(row.accepted_ns >= head.revision for row in rewritten)
            failed = reader.members(Pending, ["failed"], Window(limit=60, backwards=True))
            assert all(row.stage == "failed" for row in failed)
            assert all(row == version(row.id, row.accepted_ns) for row in [*rewritten, *failed])
            assert [each.epoch for each in opened.heads()] == ["e"]
        written.result()


def test_a_process_that_reads_during_commits_misses_no_chunk(open_memory):
    writer, reader = open_memory(), open_memory()
    writer.add("Hello.")

    def write():
        for batch in range(8):
            writer.add([f"Crate {batch}-{n} holds apples." for n in range(20)])

    with ThreadPoolExecutor() as pool:
        written = pool.submit(write)
        while not written.done():
            reader.status()
        written.result()
    assert reader.status().chunks == 161
