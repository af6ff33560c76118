"""A folder stays in step with its space: moves, vanished files, dry runs and watching."""

import json
import os
import shutil
import threading
from contextlib import closing
from pathlib import Path

import pytest
from fake_llm import text_of
from snapshots import check_hierarchy, graph, lines, stored_bytes

from graphmem import Layout
from graphmem.ingest import scanning
from graphmem.stores.neo4j import Neo4jStore
from graphmem.stores.sqlite import SqliteStore

VAULT = "Mira Olsen says that the vault opens with the word quillwort."


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "zanzibar" / "sub").mkdir(parents=True)
    (folder / "vault.txt").write_text(VAULT)
    (folder.parent / "rows.jsonl").write_text(
        '{"id": "r", "text": "Bo Lind rows to Oslo."}\n{"text": "Tor Berg sails to Rome."}\n'
        '{"text": "Hello there.", "conversation": "log", "speaker": "Bo"}\n'
    )
    return folder.parent


def ids(memory, space="default"):
    return {line["id"] for line in lines(memory, "source", space)}


def changes(done):
    names = ("added", "updated", "moved", "unchanged", "pruned")
    return {name: getattr(done, name) for name in names if getattr(done, name)}


@pytest.fixture
def paying(open_memory, llm):
    """Both its models are the fake server, which so sees every call."""
    return open_memory(llm, embedder="openai:fake", embedder_base_url=llm.url)


def test_a_move_costs_no_call_and_keeps_what_rests_on_the_files(paying, llm, folder, store):
    memory = paying
    llm.on("You are an assistant", lambda r: "Quillwort [1]." if VAULT in text_of(r) else "No.")
    memory.ingest(folder)
    memory.page_in("pins", str(folder / "sub/vault.txt"))
    chats = [memory.conversation("c"), memory.conversation("c", "other")]
    for chat in chats:
        chat.ask("Which word opens the vault?", also=["default"], kinds=["document"])
    memory.wait()
    memory.ingest(folder)
    new = folder.rename(folder.with_name("moved"))
    vault = (new / "sub/vault.txt").rename(new / "2024-03-06 Safe Room.txt")
    calls, embed = [], llm.embeddings
    llm.embeddings = lambda request: calls.append(request) or embed(request)
    before = len(llm.requests)
    assert changes(memory.estimate(new, prune=True)) == {"moved": 4}
    assert changes(memory.ingest(new, prune=True)) == {"moved": 4}
    assert changes(memory.ingest(new)) == {"unchanged": 4}
    assert (calls, llm.requests[before:]) == ([], [])
    assert b"zanzibar" not in stored_bytes(store)
    assert (memory.source(str(vault)).timestamp.year, memory.source("r").text[:2]) == (2024, "Bo")
    assert [chat.messages()[-1].status for chat in chats] == ["complete"] * 2
    memory.delete(vault)
    assert [chat.messages()[-1].status for chat in chats] == ["withdrawn"] * 2
    assert b"quillwort" not in stored_bytes(store)


def test_an_insight_follows_the_file_that_it_rests_on(memory, folder):
    memory.ingest(folder, "old")
    memory.remember("The vault is guarded.", "old", id="insight")
    resting = {"evidence": [str(folder / "sub/vault.txt")], "source_kind": "insight"}
    exported = memory.export("old")
    memory.restore(line | resting if line.get("id") == "insight" else line for line in exported)
    memory.ingest(new := folder.rename(folder.with_name("moved")))
    assert [each.id for each in memory.evidence("insight")][1:] == [str(new / "sub/vault.txt")]


@pytest.mark.parametrize("limit", [1000, 3])
def test_a_moved_file_can_be_edited_and_copied_back(open_memory, folder, monkeypatch, limit):
    for type in (SqliteStore, Neo4jStore):
        monkeypatch.setattr(type, "transaction_chunks", limit)
    text = "".join(f"# Part {n}\n\nMira Olsen met Guest{n} in Oslo.\n\n" for n in range(8))
    (old := folder / "long.md").write_text(text)
    (memory := open_memory()).ingest(folder)
    new = old.rename(folder / "sub/long.md")
    (folder / "sub/vault.txt").rename(folder / "Safe Room.txt")
    assert changes(memory.ingest(folder)) == {"moved": 2, "unchanged": 3}
    old.write_text(text)
    new.write_text(text.replace("Guest3", "Ada Brandt"))
    assert memory.ingest(folder).chunks == 9
    memory.ingest(folder, "fresh")
    assert graph(memory) == graph(memory, "fresh")
    assert memory.status().chunks == memory.status("fresh").chunks
    check_hierarchy(memory)


def test_a_copy_is_no_move_and_a_move_undoes_no_forgetting(memory, folder):
    (folder / "purged.txt").write_text("Zelda rows.")
    memory.ingest(folder)
    memory.forget(["r", str(folder / "purged.txt")])
    memory.purge()
    memory.forget(str(folder / "sub/vault.txt"))
    memory.ingest(new := folder.rename(folder.with_name("moved")))
    memory.ingest(new)
    assert len(ids(memory)) == 3
    assert "quillwort" not in memory.query("vault").context
    shutil.copy(new / "sub/vault.txt", new / "copy.txt")
    assert changes(memory.ingest(new)) == {"added": 1, "unchanged": 3}


def test_an_unchanged_file_is_not_parsed_unless_its_sources_changed(memory, folder, monkeypatch):
    memory.ingest(folder)
    read, original = [], scanning.read_found
    monkeypatch.setattr(scanning, "read_found", lambda *a: read.append(a[0].path) or original(*a))
    assert (changes(memory.ingest(folder)), read) == ({"unchanged": 4}, [])
    memory.delete("r")
    memory.conversation("log").delete()
    assert changes(memory.ingest(folder)) == {"added": 2, "unchanged": 2}
    assert read == [folder / "rows.jsonl"]
    stamp = (vault := folder / "sub/vault.txt").stat()
    vault.write_text(VAULT.upper())
    os.utime(vault, ns=(stamp.st_atime_ns, stamp.st_mtime_ns))
    assert memory.ingest(folder).updated == 1
    assert memory.ingest(folder, layout=Layout(metadata={"team": "a"})).updated == 4


def test_a_dry_run_tells_what_an_ingest_does(memory, folder):
    for name in ("gone", "edited", "renamed", "excluded"):
        (folder / f"{name}.txt").write_text(f"This is {name}.")
    memory.ingest(folder)
    (folder / "gone.txt").unlink()
    (folder / "edited.txt").write_text("This is other.")
    (folder / "renamed.txt").rename(folder / "sub/other.txt")
    (folder / "rows.jsonl").write_text(
        '{"id": "r", "text": "Bo Lind rows to Oslo."}\n{"text": "Hi."}'
    )
    options, before = {"layout": Layout(exclude=["excluded.*"]), "prune": True}, graph(memory)
    assert memory.estimate(folder, layout=options["layout"]).pruned == 2
    planned = memory.estimate(folder, **options)
    assert graph(memory) == before
    done = memory.ingest(folder, **options)
    expected = {"added": 1, "updated": 1, "moved": 1, "unchanged": 2, "pruned": 4}
    assert changes(planned) == changes(done) == expected
    assert planned.vanished == done.vanished == [str(folder / "gone.txt")]


def test_an_empty_mount_point_is_not_pruned_until_it_is_deleted(memory, folder, cli, monkeypatch):
    memory.ingest(folder)
    memory.upload(f"{folder}/uploaded.txt", b"Tea.")
    memory.wait()
    shutil.rmtree(folder)
    (folder / "lost+found").mkdir(parents=True)
    (folder / "NOT_MOUNTED").touch()
    done = cli("ingest", folder, "--prune")
    assert (done.exit_code, len(ids(memory))) == (1, 5)
    assert "graphmem delete" in " ".join(done.output.split())
    assert [each.where for each in memory.ingest(folder, prune=True).problems] == [str(folder)]
    shutil.rmtree(folder)
    assert cli("ingest", folder, "--prune").exit_code == 1
    monkeypatch.chdir(folder.parent)
    assert cli("delete", folder.name[:-1]).exit_code == 1
    assert cli("delete", folder.name).output == "Deleted 5 sources.\n"


def test_a_disk_inside_a_folder_is_not_pruned_while_it_is_away(memory, folder, monkeypatch):
    with monkeypatch.context() as mounted:
        mounted.setattr(os.path, "ismount", lambda path: Path(path).name == "sub")
        memory.ingest(folder)
    (folder / "sub/vault.txt").unlink()
    done = memory.ingest(folder, prune=True)
    assert (done.pruned, [each.where for each in done.problems]) == (0, [str(folder / "sub")])


def test_the_command_line_sets_dates_and_metadata(memory, folder, cli):
    flags = "--date 01/02/2024 --day-first --metadata team=a --metadata tag=x --metadata tag=y"
    assert cli("ingest", folder, "--exclude", "*.jsonl", *flags.split()).exit_code == 0
    [source] = memory.sources()
    assert (source.timestamp.month, source.metadata) == (2, {"team": "a", "tag": ["x", "y"]})
    (folder / "sub/vault.txt").unlink()
    planned = cli("ingest", folder, "--prune", "--dry-run")
    assert planned.exit_code == 0 and "3 added, 1 pruned" in planned.output
    assert "Vanished: " in cli("ingest", folder).output
    assert json.loads(cli("ingest", folder, "--json").stdout)["vanished"] == [source.id]


def test_a_watch_follows_each_change_and_spares_what_was_gone_before(memory, folder, tmp_path):
    (earlier := folder / "earlier.txt").write_text("Gone before.")
    (single := tmp_path / "single.txt").write_text("One.")
    memory.ingest(folder)
    earlier.unlink()
    deadline = threading.Timer(60, (stop := threading.Event()).set)  # so that a failure ends
    deadline.start()
    with closing(memory.watch([folder, single], stop=stop)) as reports:
        try:
            assert changes(next(reports)) == {"added": 1, "unchanged": 4}
            (folder / "sub/new.txt").write_text("Otters hold hands.")
            assert next(reports).added == 1
            (folder / "sub").rename(folder / "other")
            assert next(reports).moved == 2
            (folder / "other/new.txt").unlink()
            assert next(reports).pruned == 1
            single.write_text("Two.")
            assert next(reports).updated == 1
        finally:
            deadline.cancel()
        stop.set()
        assert list(reports) == []
    assert str(earlier) in ids(memory)
