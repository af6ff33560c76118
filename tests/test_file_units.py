"""A file is a unit, whether it is ingested or uploaded."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from fake_llm import HttpError
from snapshots import lines, stored_bytes

from graphmem.errors import InvalidInput
from graphmem.ingest import jobs

SPACE = "/v1/spaces/default"


def records(*texts, **by_id):
    rows = [{"text": text} for text in texts] + [{"id": k, "text": v} for k, v in by_id.items()]
    return "".join(json.dumps(row) + "\n" for row in rows)


def texts(memory):
    return {line["id"]: line["text"] for line in lines(memory, "source")}


@pytest.fixture(params=["ingest", "upload"])
def put(request, memory, tmp_path):
    """Gives a file to the memory in one of the two ways. `put.name` is what it is known by."""
    (folder := tmp_path / "files").mkdir()

    def put(name, content, **options):
        if request.param == "ingest":
            (folder / name).write_text(content)
            return memory.ingest(folder / name, **options)
        job = memory.upload(name, content.encode(), **options)
        memory.wait()
        return memory.job(job.id)

    put.name = lambda name: str(folder / name) if request.param == "ingest" else name
    return put


def test_a_record_overwrites_nothing_and_keeps_the_id_that_it_got(memory, put):
    memory.remember("A note.", id="n")
    memory.add("A document.", id="d")
    memory.add("A message.", id="m", conversation="c", speaker="Bo")
    put("a.jsonl", records(r="From a."))
    put("b.jsonl", content := records(r="Br.", n="Bn.", d="Bd.", m="Bm.", own="Bo."))
    b = put.name("b.jsonl")
    of_b = {f"{b}#{id}": f"B{id}." for id in "rndm"} | {"own": "Bo."}
    others = {"n": "A note.", "d": "A document.", "m": "A message.", "r": "From a."}
    assert texts(memory) == others | of_b
    memory.delete(others)
    put("b.jsonl", content.replace("Br.", "Edited."))
    assert texts(memory) == of_b | {f"{b}#r": "Edited."}


def test_files_of_one_run_keep_their_records_apart(memory, tmp_path):
    (folder := tmp_path / "files").mkdir()
    for name in "ab":
        (folder / f"{name}.csv").write_text(f"id,text\n1,The first row of {name}.\n")
    assert (memory.ingest(folder).problems, memory.ingest(folder).unchanged) == ([], 2)
    assert set(texts(memory)) == {"1", f"{folder}/b.csv#1"}


def test_a_flag_updates_across_files_but_never_a_note(memory, put):
    memory.remember("A note.", id="n")
    put("a.jsonl", records(r="Old.", s="Stays."))
    put("b.jsonl", records(r="New.", n="Row."))
    put("b.jsonl", records(r="New.", n="Row."), update_ids=True)
    row = f"{put.name('b.jsonl')}#n"
    assert texts(memory) == {"r": "New.", "s": "Stays.", "n": "A note.", row: "Row."}
    assert memory.delete(put.name("a.jsonl")) == ["s"]


def test_a_record_that_was_added_over_is_no_longer_the_files(memory, put):
    put("a.jsonl", records(r="Row.", s="Other."))
    memory.add("Mine.", id="r")
    assert memory.delete(put.name("a.jsonl")) == ["s"]
    assert texts(memory) == {"r": "Mine."}


@pytest.mark.parametrize(
    ("version", "left"),
    [
        (records("Edited.", a="Kept."), {"Edited.", "Kept."}),
        (records(a="Kept.") + '{"id": "b", "text": \n', {"Kept."}),
        ("", set()),
        ("\n \n", set()),
    ],
)
def test_a_new_version_removes_what_it_lacks(memory, put, version, left):
    said = json.dumps({"text": "Hello.", "conversation": "c", "speaker": "Bo"})
    put("a.jsonl", records("Plain.", a="Kept.", b="Dropped.") + said)
    done = put("a.jsonl", version)
    assert set(texts(memory).values()) == left
    assert left or not done.problems


@pytest.mark.parametrize("name", ["a.txt", "a.md", "a.csv", "a.json", "a.html"])
def test_an_emptied_file_leaves_nothing(memory, put, name):
    put(name, '[{"text": "Otters hold hands."}]' if "json" in name else "text\nOtters hold hands.")
    put(name, {"a.csv": "text\n", "a.json": "[]", "a.html": "<p> </p>"}.get(name, " \n"))
    assert texts(memory) == {}


def test_a_file_that_cannot_be_read_keeps_its_sources(memory, put):
    put("a.json", '[{"id": "a", "text": "Kept."}]')
    for broken in ('[{"id": ', "\0\1\2" * 50):
        try:
            assert put("a.json", broken).problems
        except InvalidInput as error:
            assert "a.json" in str(error)
        assert texts(memory) == {"a": "Kept."}


def test_rows_that_wait_or_were_set_aside_count_as_the_files(open_memory, llm, store):
    llm.embeddings = lambda _: HttpError(500)
    memory = open_memory(embedder="openai:down", embedder_base_url=llm.url, embedder_retries=0)
    assert memory.upload("a.jsonl", records(r="One.", s="Quillwort.").encode()).ids == ["r", "s"]
    assert memory.upload("zanzibar.jsonl", records(r="Two.").encode()).ids == ["zanzibar.jsonl#r"]
    assert memory.upload("a.jsonl", records(r="One.").encode()).removed == 1
    assert memory.delete("zanzibar.jsonl") == ["zanzibar.jsonl#r"]
    assert memory.status().pending == 1
    assert b"quillwort" not in stored_bytes(store) and b"zanzibar" not in stored_bytes(store)


def test_uploads_at_one_moment_lose_nothing(memory, monkeypatch):
    monkeypatch.setattr(jobs, "ACCEPTED_AT_ONCE", 2)
    memory.add("First.", id="first")

    def send(n):
        memory.upload(f"{n}.jsonl", records(**{k: f"Row {k}{n}." for k in "abc"}).encode())
        memory.upload("same.jsonl", records(*(f"Version {n}, {k}." for k in "abcde")).encode())

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(send, range(4)))
    memory.wait()
    stored = list(texts(memory).values())
    assert sum(text.startswith("Row") for text in stored) == 12
    versions = [text[:9] for text in stored if text.startswith("Version")]
    assert (len(versions), len(set(versions))) == (5, 1)


def test_an_id_that_is_taken_while_a_file_is_indexed_is_not_overwritten(memory, tmp_path):
    (file := tmp_path / "a.jsonl").write_text(records(**{f"r{n}": "Tea." for n in range(501)}))

    def interfere(step, done, total):
        if step == "Indexing" and not memory.notes():
            memory.remember("A note.", id="r500")

    assert memory.ingest(file, progress=interfere).added == 501
    assert (memory.source("r500").text, memory.source(f"{file}#r500").text) == ("A note.", "Tea.")


def test_a_name_deletes_its_file_and_outlives_it_nowhere(memory, put, store):
    memory.add("Stays.", id="stays")
    dated = json.dumps({"text": "Dated.", "date": "01/02/2024"})
    twice = records(quillwort="One.") + records(quillwort="Two.")
    done = put("zanzibar.jsonl", f"{twice}{{broken\n{dated}\n")
    assert len(done.problems) == 2 and "without a date" in done.skipped[0].cause
    memory.delete("quillwort")
    assert b"quillwort" not in stored_bytes(store)
    assert len(memory.delete(put.name("zanzibar.jsonl"))) == 1
    assert texts(memory) == {"stays": "Stays."}
    assert b"zanzibar" not in stored_bytes(store)


def test_an_id_goes_before_a_file_and_never_stands_for_a_folder(memory):
    memory.remember("A note.", id="a.txt")
    for name in ("a.txt", "docs/b.txt", "docs2/c.txt"):
        memory.upload(name, b"Tea.")
    assert [memory.delete(name) for name in ("a.txt", "a.txt", "docs", "docs/")] == [
        ["a.txt"],
        ["a.txt#a.txt"],
        [],
        ["docs/b.txt"],
    ]


def test_a_job_of_many_transactions_lists_all_its_sources(memory, monkeypatch):
    monkeypatch.setattr(jobs, "ACCEPTED_AT_ONCE", 2)
    job = memory.upload("a.jsonl", records(**dict.fromkeys("abcde", "Tea.")).encode())
    memory.wait()
    assert (memory.job(job.id).ids, memory.job(job.id).finished) == (list("abcde"), 5)


def test_what_is_forgotten_or_purged_does_not_return(memory, put, store):
    put("zanzibar.txt", "Otters hold hands.")
    memory.forget(id := put.name("zanzibar.txt"))
    for text in ("Otters hold hands.", "Otters hold paws."):
        done = put("zanzibar.txt", text)
        assert not memory.query("otters").passages
    assert "forgotten" in done.skipped[0].cause
    memory.purge()
    assert "purged" in put("zanzibar.txt", "Otters hold paws.").skipped[0].cause
    assert texts(memory) == {} and b"zanzibar" not in stored_bytes(store)
    assert memory.delete(id) == [id]
    put("zanzibar.txt", "Otters hold paws.")
    memory.forget(id)
    memory.purge()
    put("zanzibar.txt", "Otters swim.")
    assert "swim" in memory.query("otters").context


def test_a_purged_record_stays_out_while_its_file_changes(memory, put):
    put("a.jsonl", records(a="Purged.", b="One."))
    memory.forget("a")
    memory.purge()
    put("a.jsonl", records(b="Two."))
    put("b.jsonl", records(a="Other."))
    put("a.jsonl", records(a="Purged.", b="Three."))
    assert set(texts(memory).values()) == {"Three.", "Other."}


def test_a_key_with_a_filter_reaches_only_its_part_of_a_name(memory, serve):
    client = serve(memory)
    keys = {team: memory.create_key(where={"team": team}) for team in ("hr", "sales", "it")}

    def call(team, method, path, **more):
        headers = {"Authorization": f"Bearer {keys[team]}"}
        return client.request(method, SPACE + path, headers=headers, **more)

    def upload(team, content):
        return call(team, "POST", "/files?name=f/a.jsonl&update_ids=true", content=content)

    assert upload("hr", records(r="Of hr.", s="Also of hr.")).status_code == 202
    assert upload("it", "").status_code == 422  # as if there were no such file
    for name in ("f/a.jsonl", "f/", "r"):  # that refusal is hidden from it too
        assert call("sales", "DELETE", f"/documents/{name}").status_code == 404
    for team in ("sales", "it", "it"):
        assert upload(team, records(r=f"Of {team}.")).json()["removed"] == 0
    assert call("sales", "DELETE", "/documents/f/a.jsonl").status_code == 204
    memory.wait()
    assert sorted(texts(memory).values()) == ["Also of hr.", "Of hr.", "Of it."]


def test_uploads_of_an_earlier_release_are_adopted(memory):
    """Their sources had no origin, like those that are added here."""
    memory.add("Old row.", "old", id="a.jsonl#0123456789abcdef")
    memory.add([{"id": "r", "text": "Same."}, {"id": "s", "text": "Mine."}], "old")
    memory.add("Old guide.", "old", id="guide.md", title="guide")
    head, *rest = memory.export("old")
    memory.restore([head | {"migrations": head["migrations"][:5]}, *rest])
    memory.add("Added since.", id="t")
    memory.upload("a.jsonl", records(r="Same.", s="Row.", t="Added since.").encode())
    memory.upload("guide.md", b"New guide.")
    memory.wait()
    assert set(texts(memory)) == {"r", "s", "a.jsonl#s", "t", "a.jsonl#t", "guide.md"}
    assert sorted(memory.delete("a.jsonl")) == ["a.jsonl#s", "a.jsonl#t", "r"]
