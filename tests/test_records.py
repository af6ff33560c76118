"""Records that agents share, their versions, and the feed of a space's changes."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import pytest
from fake_llm import text_of

from graphmem.errors import BadReply, Conflict, InvalidInput, NotFound, TooLarge

MERGING = "Two writers changed"


def keys(entries):
    return [entry.key for entry in entries]


def test_any_json_reads_back(memory):
    values = [None, False, 0, -1.5, "", "'); DROP {x} 潮", [], {"a": [1, {"b": None}]}]
    for number, value in enumerate(values):
        memory.put_record("n/`s", f'k"{number}', value)
    assert [entry.value for entry in memory.records("n/`s")] == values
    memory.wait()


@pytest.mark.parametrize("value", [object(), 2**70, "\ud800", "x" * 1_100_000], ids=range(4))
def test_what_is_not_storable_json_is_refused(memory, value):
    with pytest.raises(InvalidInput):
        memory.put_record("n", "k", value)


def test_graphmems_own_namespaces_are_out_of_reach(memory):
    memory.set_policy({"keep": 1})
    for call in (
        lambda: memory.record("_upkeep", "policy"),
        lambda: memory.records("_upkeep"),
        lambda: memory.put_record("_upkeep", "policy", 1, version=None),
        lambda: memory.delete_record("_upkeep", "policy"),
    ):
        with pytest.raises(InvalidInput, match="graphmem's own"):
            call()


def test_filter_by_field_and_search_by_meaning(open_memory):
    writer = open_memory()
    tasks = {
        "t1": {"what": "Repair the leaking roof", "state": "open", "who": {"id": 7}},
        "t2": {"what": "Buy apples and pears", "state": "open", "tags": ["shop", "today"]},
        "t3": {"what": "Order bananas", "state": "done"},
    }
    for key, value in tasks.items():
        writer.put_record("tasks", key, value)
    writer.put_record("other", "fruit", "fruit")
    writer.close()

    memory = open_memory()
    assert keys(memory.records("tasks", where={"state": "open"})) == ["t1", "t2"]
    assert keys(memory.records("tasks", where={"who.id": 7, "state": ["open", "x"]})) == ["t1"]
    assert keys(memory.records("tasks", where={"tags": "shop"})) == ["t2"]
    assert keys(memory.records("tasks", offset=1, limit=1)) == ["t2"]
    assert keys(memory.records("tasks", query="fruit"))[2] == "t1"
    assert keys(memory.records("tasks", query="fruit", where={"state": "open"})) == ["t2", "t1"]
    assert memory.records("tasks", query="fruit", where={"state": "lost"}) == []
    assert not memory.query("apples").passages

    memory.put_record("tasks", "t1", "Pick fruit", version=1)
    assert keys(memory.records("tasks", query="pick fruit", limit=1)) == ["t1"]
    memory.delete_record("tasks", "t2")
    memory.wait()
    assert set(keys(memory.records("tasks", query="apples"))) == {"t1", "t3"}
    everything = json.dumps(list(memory.export()))
    assert "apples" not in everything and "roof" not in everything


def test_a_stale_write_gets_the_current_value(memory):
    assert memory.put_record("n", "k", "first").version == 1
    assert memory.put_record("n", "k", "second", version=1).version == 2
    for stale in (0, 1, 3):
        with pytest.raises(Conflict) as refusal:
            memory.put_record("n", "k", "third", version=stale)
        assert refusal.value.current == {"value": "second", "version": 2}
    with pytest.raises(Conflict):
        memory.delete_record("n", "k", version=1)
    assert memory.put_record("n", "k", "forced", version=None).version == 3


def test_a_record_made_anew_refuses_a_writer_of_the_old_one(memory):
    old = memory.put_record("n", "k", "old")
    memory.delete_record("n", "k")
    with pytest.raises(NotFound):
        memory.record("n", "k")
    with pytest.raises(Conflict):
        memory.put_record("n", "k", "stale", version=old.version)
    memory.put_record("n", "k", "new")
    with pytest.raises(Conflict):
        memory.put_record("n", "k", "stale", version=old.version)


def test_twenty_writers_lose_no_update(open_memory):
    processes = [open_memory(), open_memory()]
    start = threading.Barrier(20)

    def append(writer):
        current = {"value": [], "version": 0}
        start.wait()
        while True:
            value, version = [*current["value"], f"w{writer}"], current["version"]
            try:
                return processes[writer % 2].put_record("n", "k", value, version=version)
            except Conflict as stale:
                current = stale.current

    with ThreadPoolExecutor(20) as pool:
        versions = [entry.version for entry in pool.map(append, range(20))]
    assert sorted(versions) == list(range(1, 21))
    final = processes[0].record("n", "k").value
    assert sorted(final) == sorted(f"w{writer}" for writer in range(20))
    processes[0].records("n", query="w1")
    (mirror,) = processes[0].query("w1", kinds=["record"]).passages
    assert mirror.text.count("w") == 20


def test_the_llm_merges_a_stale_write_even_if_overtaken_again(llm_memory, open_memory, llm):
    def union(request):
        both = json.loads(text_of(request).splitlines()[-2])
        if len(llm.asked(MERGING)) == 1:
            open_memory().put_record("n", "k", both["current"] | {"c": 3}, version=None)
        return {"merged": json.dumps(both["current"] | both["incoming"])}

    llm.on(MERGING, union)
    llm_memory.put_record("n", "k", {"a": 1}, merge=True)
    assert not llm.asked(MERGING)
    merged = llm_memory.put_record("n", "k", {"b": 2}, merge=True)
    assert (merged.value, merged.version) == ({"a": 1, "b": 2, "c": 3}, 3)

    llm.on(MERGING, {"merged": "Sorry, I cannot."})
    with pytest.raises(BadReply):
        llm_memory.put_record("n", "k", {"d": 4}, merge=True)
    assert llm_memory.record("n", "k") == merged


def test_procedures_cannot_crowd_out_the_prompt(memory):
    memory.put_record("procedures", "tone", "Be brief.")
    with pytest.raises(TooLarge):
        memory.put_record("procedures", "essay", "word " * 2000)
    assert keys(memory.records("procedures")) == ["tone"]


def test_polling_gives_ids_of_sources_and_records(memory):
    memory.remember("A secret.", id="note")
    memory.put_record("n", "k", "Another secret.")
    memory.wait()
    first = memory.changes()
    assert [(c.sources, keys(c.records)) for c in first.changes] == [(["note"], []), ([], ["k"])]
    assert "secret" not in str(first)

    memory.delete("note")
    memory.delete_record("n", "k")
    second = memory.changes(after=first.revision, epoch=first.epoch)
    deleted = [(c.deleted_sources, keys(c.deleted_records)) for c in second.changes]
    assert deleted == [(["note"], []), ([], ["k"])]
    third = memory.changes(after=second.revision, epoch=second.epoch)
    assert (third.changes, third.more, third.reset) == ([], False, False)


def test_polling_pages_with_none_missed(memory, monkeypatch):
    monkeypatch.setattr("graphmem.agents.changes.PAGE", 2)
    for key in "abcde":
        memory.put_record("n", key, 1)
    pages = [memory.changes()]
    while pages[-1].more:
        pages.append(memory.changes(after=pages[-1].revision))
    assert [c.records[0].key for page in pages for c in page.changes] == list("abcde")


def test_a_cursor_that_the_log_cannot_serve_is_told_so(memory):
    memory.put_record("n", "a", 1)
    old = memory.changes()
    assert memory.changes(after=old.revision + 100).reset
    memory.wait()
    memory.restore(list(memory.export()), "copy")
    assert memory.changes("copy").reset

    feed = memory.follow()
    memory.delete_space("default")
    for key in "bcde":
        memory.put_record("n", key, 1)
    assert memory.changes(after=old.revision, epoch=old.epoch).reset
    assert [event.type for event in islice(feed, 2)] == ["ready", "reset"]


def test_a_feed_sees_another_process_and_closes_from_another_thread(memory, open_memory):
    memory.put_record("n", "before", 1)
    feed = memory.follow()
    assert next(feed).type == "ready"
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(next, feed)
        open_memory().put_record("n", "after", 1)
        assert keys(waiting.result(60).data.records) == ["after"]
        rest = pool.submit(list, feed)
        feed.close()
        assert rest.result(60) == []


def test_records_over_rest(memory, serve):
    client, url = serve(memory), "/v1/spaces/s/records/my%2Ftasks"
    assert client.put(f"{url}/a%2Fb", json={"value": {"n": 1}}).json()["version"] == 1
    stale = client.put(f"{url}/a%2Fb", json={"value": {"n": 2}})
    assert stale.status_code == 409
    assert stale.json()["error"]["current"] == {"value": {"n": 1}, "version": 1}
    entry = client.get(f"{url}/a%2Fb").json()
    assert (entry["namespace"], entry["key"]) == ("my/tasks", "a/b")
    assert client.get(url).json() == [entry]
    assert client.post(url, json={"query": "n", "where": {"n": 1}}).json() == [entry]
    assert client.delete(f"{url}/a%2Fb", params={"version": 5}).status_code == 409
    assert client.delete(f"{url}/a%2Fb").status_code == 204
    assert client.get(f"{url}/a%2Fb").status_code == 404
    assert client.get("/v1/spaces/s/records/_usage").status_code == 422
    assert len(client.get("/v1/spaces/s/changes").json()["changes"]) == 2


def events_of(response):
    fields = {}
    for line in response.iter_lines():
        if name := line.partition(": ")[0].strip(":"):
            fields[name] = line.partition(": ")[2]
        elif fields:
            yield fields | {"data": json.loads(fields["data"])}
            fields = {}


def test_server_sent_events_resume_from_the_last_id(memory, open_memory, serve):
    client, other, url = serve(memory), open_memory(), "/v1/spaces/default/events"
    assert client.get(url).status_code == 404
    other.put_record("n", "a", 1)
    with client.stream("GET", url) as response:
        events = events_of(response)
        assert next(events)["event"] == "ready"
        other.put_record("n", "b", 1)
        last = next(events)
    assert last["data"]["records"] == [{"namespace": "n", "key": "b"}]

    other.put_record("n", "c", 1)
    other.remember("Hello.", id="d")
    resuming = {"Last-Event-ID": last["id"]}
    with client.stream("GET", url, headers=resuming) as response:
        _, third, fourth = islice(events_of(response), 3)
    assert (third["data"]["records"][0]["key"], fourth["data"]["sources"]) == ("c", ["d"])

    other.delete_space("default")
    for key in "vwxyz":
        other.put_record("n", key, 1)
    with client.stream("GET", url, headers=resuming) as response:
        assert [event["event"] for event in islice(events_of(response), 2)] == ["ready", "reset"]
    assert client.get(url, headers={"Last-Event-ID": "nonsense"}).status_code == 422
