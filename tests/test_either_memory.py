"""One behaviour, whether a memory is local or remote, and called from plain or async code."""

import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta, timezone

import anyio
import pytest
from fake_llm import HttpError, SlowStream, in_turn, tool_calls
from pptx import Presentation
from reaching import WAYS, reached
from servers import eventually

import graphmem
from graphmem import AsyncMemory, Document, Layout, Policy, Query
from graphmem.errors import Busy, Conflict, InvalidInput, NotFound, Unavailable

DOCUMENTS = [
    {"id": "ada", "text": "Ada Brandt founded Halcyon Tidal.", "timestamp": date(2024, 3, 1)},
    Document(id="firm", text="Halcyon Tidal is based in Port Skerrow.", metadata={"year": 2024}),
]
QUESTION = "Who founded Halcyon Tidal?"


@pytest.fixture
def new_store(new_sqlite):
    return new_sqlite


@pytest.fixture(params=WAYS)
def either(request, memory):
    memory.add(DOCUMENTS)
    with reached(memory, request.param) as either:
        yield either


@pytest.fixture(params=WAYS)
def with_llm(request, memory, llm_memory):
    memory.add(DOCUMENTS)
    with reached(llm_memory, request.param) as either:
        yield either


def test_what_is_read_equals_what_the_store_gives(either, memory):
    reads = [
        lambda m: m.query(QUESTION, top_k=1, until=date(2024, 3, 1)),
        lambda m: m.query(Query(query=QUESTION, metadata={"year": 2024})),
        lambda m: list(m.stream(QUESTION, mode="vector")),
        lambda m: m.entity("Halcyon Tidal", limit=1),
        lambda m: m.path("Ada Brandt", "Port Skerrow"),
        lambda m: m.communities(depth=2),
        lambda m: m.entities(search="halcion t"),
        lambda m: m.entity_facts("Halcyon Tidal"),
        lambda m: m.entity_timeline("Halcyon Tidal"),
        lambda m: m.entity_sources("Halcyon Tidal"),
        lambda m: m.community(m.communities()[0].id),
        lambda m: m.community_sources(m.communities()[0].id),
        lambda m: m.map(),
        lambda m: m.source("ada"),
        lambda m: m.sources(offset=1),
        lambda m: m.status(),
        lambda m: m.spaces(),
        lambda m: (m.has_space("default"), m.has_space("none")),
        lambda m: m.changes(after=0),
        lambda m: m.rebuild(dry_run=True),
        lambda m: m.maintain(dry_run=True),
        lambda m: "".join(m.export_graphml()),
        lambda m: m.tools(read_only=True).call("search", {"query": QUESTION}),
    ]
    for number, read in enumerate(reads):
        assert (found := read(either)) and found == read(memory), number


def test_errors_have_the_same_types(either):
    calls = {
        NotFound: [
            lambda: either.query(QUESTION, "none"),
            lambda: list(either.stream(QUESTION, also=["none"])),
            lambda: list(either.export_graphml("none")),
            lambda: either.entity("Nobody"),
            lambda: either.follow("none"),
            lambda: either.conversation("none").details(),
            lambda: either.profile().erase("none"),
        ],
        InvalidInput: [
            lambda: either.stream(" "),
            lambda: either.query(QUESTION, topk=5),
            lambda: either.query(QUESTION, answer=True),
            lambda: either.add("Tea.", metadata={"a": object()}),
            lambda: either.add("\ud800"),
            lambda: either.source(""),
            lambda: either.status(""),
            lambda: either.conversation("c").chat("Hello.", topk=5),
            lambda: either.restore([{"kind": "none"}], "copy"),
        ],
        TypeError: [lambda: either.entity(), lambda: either.sources(limt=1)],
    }
    for error, failing in calls.items():
        for call in failing:
            with pytest.raises(error):
                call()


def test_names_may_hold_any_text(either):
    for name in ("a/b", "..", ".", "a%2Fb", "名 前?#", "line\nbreak", "graphml"):
        either.add("Seals\u2028rest.", name, id=name)
        assert either.source(name, name).text == "Seals\u2028rest."
        assert either.put_record(name, name, None, name).key == name
        assert either.conversation(name, name).append("Hello.").index == 0
        assert list(either.stream("seals", name))[-1].data.passages[0].space == name
        either.delete_space(name)
    assert either.spaces() == ["default"]


def test_keywords_override_those_of_a_query_object(either):
    asked = Query(query=QUESTION, top_k=5)
    assert [each.source_id for each in either.query(asked, sources=["firm"]).passages] == ["firm"]


def test_a_path_object_deletes_its_file(either, tmp_path):
    for name in ("a.txt", "b.txt"):
        (tmp_path / name).write_text(f"This is {name}.")
        either.ingest(tmp_path / name)
    assert either.delete(tmp_path / "a.txt") == [str(tmp_path / "a.txt")]
    assert either.delete([tmp_path / "b.txt"]) == [str(tmp_path / "b.txt")]


def test_a_bad_page_of_conversations_is_refused(either):
    with pytest.raises(InvalidInput):
        either.conversations(offset=-1)


def test_fields_apply_to_every_form_of_document_that_lacks_them(either):
    given = ["Tea.", {"text": "Gin."}, Document(text="Rum."), Document(text="Ale.", title="Own")]
    added = map(either.source, either.add(given, metadata={"acl": "secret"}, title="Drink").ids)
    assert {each.text: (each.title, each.metadata["acl"]) for each in added} == {
        **dict.fromkeys(["Tea.", "Gin.", "Rum."], ("Drink", "secret")),
        "Ale.": ("Own", "secret"),
    }


def test_documents_are_added_queued_and_deleted(either):
    moment = datetime(2026, 3, 10, 19, 30, tzinfo=timezone(timedelta(hours=-8)))
    report = either.add((text for text in ["Tea.", "Coffee."]), timestamp=moment)
    assert report.added == 2
    assert either.source(report.ids[0]).timestamp == moment
    layout = Layout(id_field="key", date=date(2020, 1, 2), metadata={"team": ["a"]})
    jobs = [
        either.submit("Milk.", id="milk"),
        either.upload("a.csv", bytearray(b"key,text\nk,Gin"), layout=layout),
    ]
    either.wait()
    assert [either.job(job.id).state for job in jobs] == ["done", "done"]
    row = either.source(jobs[1].ids[0])
    assert (row.timestamp.date(), row.metadata["team"]) == (layout.date, ["a"])
    assert either.retry() == either.retry(ids="milk") == []
    assert either.delete([*report.ids, "none"]) == report.ids
    assert either.delete("milk") == ["milk"]


def test_waiting_can_time_out(with_llm, llm):
    llm.on("Slow", lambda _: released.wait(60) and None)
    released = threading.Event()
    with_llm.submit("Slow Hollow is a village.")
    with pytest.raises(Busy):
        with_llm.wait("default", timeout=0.05)
    released.set()
    with_llm.wait("default")
    assert with_llm.status().pending == 0


def test_files_are_ingested_and_pruned(either, memory, tmp_path):
    (folder := tmp_path / "files").mkdir()
    (folder / "log.jsonl").write_text('{"text": "Hi.", "conversation": "c", "speaker": "Bo"}\n{bad')
    (gone := folder / "gone.md").write_text("Seals rest on Gannet Island.")
    slides = Presentation()
    for title in ("Welcome", "Turbine blades"):
        slides.slides.add_slide(slides.slide_layouts[0]).shapes.title.text = title
    slides.save(folder / "talk.pptx")
    steps = []
    report = either.ingest(folder, "files", progress=lambda *step: steps.append(step))
    assert steps and report == replace(memory.ingest(folder, "files-too"), space="files")
    assert "slide" in either.query("turbine blades", "files").passages[0].location
    assert memory.ingest(folder, "files").unchanged == 3
    gone.unlink()
    assert either.ingest([folder], "files", prune=True).pruned == 1


def test_the_graph_is_corrected_and_rebuilt(either):
    assert "Port Skerrow" in either.merge("Halcyon Tidal", "Port Skerrow").aliases
    assert either.split("Halcyon Tidal", alias="Port Skerrow").name == "Port Skerrow"
    assert either.entity_edits()[:1] == [either.undo()]
    assert either.recluster() is either.warm_up() is either.resume() is None
    assert (either.reembed(), either.rebuild(budget=10).stale) == (0, {})
    questions = [{"question": QUESTION, "gold": ["ada"]}]
    (scores,) = either.evaluate(questions, modes=["vector"], k=1, max_tokens=100)
    assert (scores.mode, scores.recall) == ("vector", 1)


def test_the_llm_reads_within_a_budget(with_llm, corpus):
    assert with_llm.estimate(corpus).sources == 14
    assert with_llm.enrich(budget=1).stopped
    with pytest.raises(InvalidInput, match="in money"):
        with_llm.ingest(corpus, budget=2.0)
    assert with_llm.enrich().extracted == 2


def test_a_space_is_moved(either):
    assert either.restore(either.export(), "copy").sources == 2
    assert either.query(QUESTION, "copy").context == either.query(QUESTION).context
    with pytest.raises(Conflict):
        either.restore(either.export(), "copy")


def test_notes_are_recalled_pinned_and_forgotten(either):
    note = either.remember("Bo likes tea.", importance=0.9, timestamp=datetime.now(UTC))
    (other,) = either.remember_all(["Cy likes gin."])
    assert either.notes(kinds=["note"], limit=5) == [other, note] and either.evidence(note.id)
    assert {p.kind for p in either.recall("Who likes tea?").passages} == {"note"}
    assert len(either.page_in("c", [note.id, other.id], budget=500).pins) == 2
    either.touch("c", note.id)
    assert [pin.id for pin in either.working_memory("c").pins] == [other.id, note.id]
    assert either.page_out("c", {note.id, other.id}).pins == []
    assert either.forget(note.id) == either.unforget([note.id]) == [note.id]
    either.set_policy({"keep": 1})
    assert either.policy() == Policy(keep=1)
    assert either.maintain().forgotten == either.purge() == [note.id]
    either.set_policy(None)
    assert either.policy() is None


def test_records_conflict_and_are_followed(either):
    feed = either.follow()
    written = either.put_record("tasks", "a", {"state": "open"})
    ready, change = next(feed), next(feed)
    assert (ready.type, change.type) == ("ready", "change")
    assert change.data.records == [graphmem.RecordKey("tasks", "a")]
    with pytest.raises(Conflict) as raised:
        either.put_record("tasks", "a", 1)
    assert raised.value.current == {"value": {"state": "open"}, "version": 1}
    assert either.records("tasks", where={"state": "open"}) == [written]
    assert either.put_record("tasks", "a", 2, version=None) == either.record("tasks", "a")
    either.delete_record("tasks", "a", version=2)
    assert either.records("tasks") == []
    with ThreadPoolExecutor(1) as pool:
        rest = pool.submit(list, feed)
        feed.close()
        assert {event.type for event in rest.result(30)} <= {"change"}


def test_a_conversation_is_kept_forked_and_rewound(either):
    talk = either.conversation("talk")
    first = talk.append("Hello.", name="Bo")
    assert talk.checkpoint("start", {"step": 1}) == talk.checkpoints()[0]
    later = talk.extend(["Tea?", {"role": "assistant", "content": "Yes."}], ttl=600)
    assert talk.messages() == [first, *later] and talk.details().expires_at
    assert talk.page(limit=1, backwards=True).messages == later[1:]
    assert talk.window(last=1, summary=False) == [{"role": "assistant", "content": "Yes."}]
    assert "Hello" in talk.compact(keep=1).text
    talk.set_ttl(None)
    assert not talk.details().expires_at
    assert len(talk.fork("copy", at=1).messages()) == 2
    assert talk.resume("start").state == {"step": 1}
    assert {each.id: each.messages for each in either.conversations()} == {"talk": 1, "copy": 2}
    assert (talk.interrupt(), talk.rollback(-1)) == (False, 1)
    assert either.conversation("copy").delete() == 2


def test_a_profile_is_edited(either):
    profile = either.profile()
    entry, other = profile.set("Likes tea"), profile.set("Lives in Oslo")
    changed = profile.set("Likes gin", entry.id)
    profile.erase(other.id)
    assert profile.entries() == [changed] and changed.id == entry.id
    assert profile.clear() == 1


def test_replies_stream_as_typed_events(with_llm, llm):
    llm.on("Who founded", in_turn(tool_calls(("search", {"query": "Ada"})), "Ada Brandt did [1]."))
    talk = with_llm.conversation("talk")
    events = dict(talk.chat(QUESTION, tools="read"))
    assert events["tools"][0].tool_calls and events["usage"].calls
    assert events["done"] == talk.messages()[-1]
    assert isinstance(events["citations"][0], graphmem.Passage | graphmem.Fact)
    assert talk.ask(QUESTION).content.startswith("Ada Brandt did")
    assert dict(with_llm.reply([{"content": QUESTION}], top_k=1))["done"].role == "assistant"
    first, *tokens, last = with_llm.stream(QUESTION, answer=True)
    assert first.data.found and "".join(token.data for token in tokens) == last.data.answer


def test_a_failure_within_a_stream_is_raised(with_llm, llm):
    llm.on("Who founded", HttpError(503))
    events = with_llm.stream(QUESTION, answer=True)
    assert next(events).type == "context"
    with pytest.raises(Unavailable):
        next(events)


def test_another_thread_can_close_a_silent_stream(with_llm, llm):
    llm.on("Who founded", silent := SlowStream(delay=600, at_once=0))
    events = (talk := with_llm.conversation("talk")).chat(QUESTION)
    with ThreadPoolExecutor(1) as pool:
        read = pool.submit(list, events)
        assert silent.started.wait(30)
        events.close()
        assert read.result(30) == []
    assert silent.disconnected.wait(30)
    eventually(lambda: talk.messages()[-1].status == "interrupted")


def test_the_async_form_has_the_same_results(with_llm):
    async def main():
        memory = AsyncMemory(with_llm)
        assert await memory.query(QUESTION, top_k=1) == with_llm.query(QUESTION, top_k=1)
        with pytest.raises(NotFound):
            await memory.entity("Nobody")
        talk = memory.conversation("talk")
        assert [event.type async for event in talk.chat(QUESTION)][-1] == "done"
        assert len(await (await talk.fork("copy")).messages()) == 2
        assert (await memory.profile().set("Likes tea")).by_hand
        tools = memory.tools(names=["remember"])
        assert not (await tools.call("remember", {"text": "Tea."})).is_error
        assert len(tools.schemas()) == 1
        assert (await memory.restore([line async for line in memory.export()], "copy")).sources

    anyio.run(main)


def test_waiting_streams_leave_the_loop_free_and_end_when_cancelled(with_llm, llm):
    llm.on("Who founded", silent := SlowStream(delay=600, at_once=0))
    memory = AsyncMemory(with_llm)

    async def read(events):
        async for _ in events:
            pass

    async def main():
        async with anyio.create_task_group() as tasks, memory.follow() as feed:
            assert (await anext(feed)).type == "ready"
            tasks.start_soon(read, memory.stream(QUESTION, answer=True))
            assert await anyio.to_thread.run_sync(silent.started.wait, 30)
            await memory.put_record("tasks", "a", 1)
            assert (await anext(feed)).type == "change"
            tasks.cancel_scope.cancel()
        assert [event async for event in feed] == []

    anyio.run(main)
    assert silent.disconnected.wait(30)
