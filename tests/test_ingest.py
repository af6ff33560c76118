"""Getting text in: chunks, the LLM's share, its cost, and moving a space."""

import io
import json
from concurrent.futures import ThreadPoolExecutor

import networkx
import pytest
from fake_llm import EXTRACTION, HttpError, passages_of, text_of
from hypothesis import given, settings
from hypothesis import strategies as st
from snapshots import graph, lines

from graphmem import Memory
from graphmem.errors import Conflict, InvalidInput, TooLarge, Unavailable
from graphmem.ingest.chunking import embedded_text, split
from graphmem.models.embedding import load_embedder
from graphmem.rows import Part, Source
from graphmem.settings import Settings

PIECES = [
    "Mira sails.",
    " ",
    "\n",
    "\n\n",
    "\n# Title\n",
    "\n## Part\n",
    "海上有船。",
    "```",
    "🦊",
    "long " * 90,
    "x" * 700,
    "Bo rows far. " * 40,
]


def chunks_of(text, **fields):
    return split(Source(id="a", text=text, **fields), load_embedder(Settings()))


@settings(max_examples=60)
@given(
    st.lists(st.sampled_from(PIECES), max_size=25).map("".join), st.sampled_from(["", "T " * 200])
)
def test_chunks_are_exact_fit_the_window_and_lose_nothing(text, title):
    chunks, embedder = chunks_of(text, title=title), load_embedder(Settings())
    assert all(text[chunk.start : chunk.end] == chunk.text for chunk in chunks)
    assert "".join("".join(chunk.text.split()) for chunk in chunks) == "".join(text.split())
    assert len({chunk.id for chunk in chunks}) == len(chunks)
    for chunk in chunks:
        assert len(embedder.token_starts(embedded_text(chunk, embedder))) <= embedder.window - 2


def test_chunks_follow_headings_but_not_those_in_code():
    text = "Intro.\n\n# Guide\n\n## Setup\n\nRun:\n\n```\n# not a heading\n```\n\n## Use\n\nAsk."
    assert [chunk.section for chunk in chunks_of(text)] == [
        [],
        ["Guide", "Setup"],
        ["Guide", "Use"],
    ]


@pytest.mark.parametrize(
    "code",
    [
        "1. Run:\n\n    ```sh\n    tides\n   ```",
        "- ```sh\n  tides\n  ```",
        "````md\n```\n# Not this\n````",
        "```tides``` prints them.",
    ],
)
def test_a_block_of_code_hides_no_later_heading(code):
    chunks = chunks_of(f"# Setup\n\n{code}\n\n# Use\n\nAsk.")
    assert [chunk.section for chunk in chunks] == [["Setup"], ["Use"]]


@pytest.mark.parametrize(
    "text",
    [
        "# The pumps start when the water\n# stands this high.\nlevel = 4\n\n# Hours\nrun = 2",
        "#!/bin/sh\n\n# Start the pumps\npump on\n\n# Stop them\npump off",
    ],
)
def test_comments_are_no_headings(text):
    assert [(chunk.section, chunk.text) for chunk in chunks_of(text)] == [([], text)]


def test_comments_in_front_matter_leave_the_headings_alone():
    chunks = chunks_of("---\n# Set by\n# the office\nteam: pumps\n---\n# Guide\n\nAsk.")
    assert [chunk.section for chunk in chunks] == [[], ["Guide"]]


@pytest.mark.parametrize(
    "sentence", ["The boat number {} sails at dawn. ", "第{}号船在黎明时分出海。"]
)
def test_a_long_paragraph_is_cut_between_sentences(sentence):
    chunks = chunks_of("".join(sentence.format(number) for number in range(200)))
    assert len(chunks) > 3
    assert all(chunk.text[-1] in ".。" for chunk in chunks)


def test_an_endless_word_is_cut_too():
    assert max(len(chunk.text) for chunk in chunks_of("x" * 300_000)) < 5000


def test_chunks_carry_their_page_or_rows():
    pages = chunks_of("One.\n\nTwo.", parts=[Part(0, "page 1"), Part(6, "page 2")])
    rows = chunks_of("One.\n\nTwo.", parts=[Part(0, "row 2"), Part(6, "row 3")])
    assert [chunk.location for chunk in pages + rows] == ["page 1", "page 2", "row 2 to row 3"]


def test_a_keyless_ingest_says_how_to_switch_the_llm_on(open_memory, llm, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", llm.url)
    monkeypatch.setenv("OPENAI_API_KEY", "a key is not consent")
    assert "GRAPHMEM_LLM_MODEL" in open_memory().add("Mira lives in Oslo.").note
    assert llm.requests == []


def test_the_llm_types_entities_several_chunks_to_a_call(llm_memory, llm, corpus):
    report = llm_memory.ingest(corpus)
    assert report.extracted == report.chunks > 3 * len(llm.asked(EXTRACTION))
    assert report.usage == llm_memory.status().usage
    assert report.usage.calls == len(llm.requests)
    assert any(fact.by_llm for fact in llm_memory.entity("Seal Census").facts)


def test_switching_the_llm_on_enriches_a_keyless_space(memory, llm_memory, corpus):
    for space in ("rerun", "enriched"):
        memory.ingest(corpus, space)
    llm_memory.ingest(corpus, "rerun")
    llm_memory.enrich("enriched")
    llm_memory.ingest(corpus, "fresh")
    assert graph(memory, "rerun") == graph(memory, "enriched") == graph(memory, "fresh")


def test_a_chunk_that_fails_is_searchable_reported_and_retried(llm_memory, llm):
    failing = True
    llm.on(
        EXTRACTION, lambda request: "Sorry." if failing and "Zelda" in text_of(request) else None
    )
    report = llm_memory.add(
        [{"id": "bad", "text": "Zelda rows."}, {"id": "good", "text": "Bo sings."}]
    )
    status = llm_memory.status()
    assert [problem.where for problem in report.problems] == ["bad"]
    assert (status.extracted, status.failed, status.failures) == (1, 1, report.problems)
    assert "Zelda rows." in llm_memory.query("Zelda").context
    failing = False
    assert llm_memory.add("Something else.").problems == []
    assert llm_memory.status().failed == 0


def test_an_exhausted_quota_stops_the_job_and_loses_nothing(llm_memory, llm, corpus):
    llm.on(EXTRACTION, HttpError(429, code="insufficient_quota"))
    with pytest.raises(Unavailable, match="searchable"):
        llm_memory.ingest(corpus)
    assert llm_memory.query("What are the main themes?").found


def depots(folder, count=150):
    text = "Depot Number{0} sent {0} crates of apples to Port{0}, where Mira counted them all. "
    rows = (json.dumps({"id": str(n), "text": text.format(n) * 3}) for n in range(count))
    (file := folder / "depots.jsonl").write_text("\n".join(rows))
    return file


def test_a_budget_is_a_hard_cap_and_the_next_run_goes_on(llm_memory, llm, tmp_path):
    first = llm_memory.ingest(depots(tmp_path), budget=12_000)
    assert first.stopped and 0 < first.usage.tokens <= 12_000
    second = llm_memory.ingest(depots(tmp_path))
    assert (second.stopped, first.extracted + second.extracted) == ("", 150)
    assert sum(len(passages_of(request)) for request in llm.asked(EXTRACTION)) == 150


def test_a_dry_run_stores_nothing_and_is_close(open_memory, llm, tmp_path):
    memory = open_memory(llm, price_input=2, price_output=8)
    estimate = memory.estimate(depots(tmp_path))
    assert (memory.spaces(), llm.requests) == ([], [])
    assert estimate.cost == estimate.usage.cost(2, 8)
    used = memory.ingest(depots(tmp_path)).usage
    assert estimate.usage.prompt_tokens == pytest.approx(used.prompt_tokens, rel=0.2)
    assert memory.estimate(depots(tmp_path)).usage.calls == 0


def test_each_job_can_have_its_own_model(open_memory, llm):
    jobs = {
        job: {"model": f"{job}-model", "base_url": llm.url} for job in ("extraction", "summary")
    }
    open_memory(models=jobs).add("Mira lives in Oslo.")
    assert [request["model"] for request in llm.requests] == ["extraction-model", "summary-model"]


def test_two_records_with_one_id_are_reported(memory):
    report = memory.add([{"id": "a", "text": text} for text in ("First.", "Second.", "First.")])
    assert (report.added, len(report.problems), memory.source("a").text) == (1, 1, "First.")


def test_a_bad_document_stops_add_before_anything_is_stored(memory):
    with pytest.raises(InvalidInput, match="Document 2, timestamp"):
        memory.add(["Fine.", {"text": "Late.", "timestamp": "soon"}])
    assert memory.spaces() == []


def test_a_huge_title_on_a_huge_text_is_refused(memory):
    with pytest.raises(TooLarge, match="title and metadata may have 50,000 characters"):
        memory.add("word " * 400_000, title="T" * 60_000)


@pytest.mark.parametrize("odd", ["C++", "a/b", "O'Brien", "`x`", "🦊", "T" * 20_000], ids=range(6))
def test_odd_names_are_just_text(memory, odd):
    memory.add(f"Mira likes {odd[:50]} a lot.", odd, id=odd, title=odd, metadata={odd[:50]: odd})
    [passage] = memory.query(odd, odd, metadata={odd[:50]: odd}).passages
    assert (passage.source_id, passage.title, passage.space) == (odd, odd, odd)
    assert memory.delete(odd, odd) == [odd]


def test_another_embedder_is_refused_until_the_space_is_reembedded(
    memory, open_memory, llm, tmp_path
):
    memory.ingest(depots(tmp_path, 300))
    remote = open_memory(embedder="openai:other", embedder_base_url=llm.url)
    for attempt in (lambda: remote.query("Mira"), lambda: remote.add("More.")):
        with pytest.raises(Conflict, match="graphmem reembed"):
            attempt()

    def interrupt(*_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        remote.reembed(progress=interrupt)
    for either in (memory, remote):  # half way, each has vectors for some chunks
        assert [either.query(f"Port{n}").passages[0].source_id for n in (7, 290)] == ["7", "290"]
    assert 0 < remote.reembed() < 300
    assert remote.query("Port17").passages[0].source_id == "17"
    with pytest.raises(Conflict, match="openai:other"):
        memory.query("Mira")


def test_a_space_moves_between_stores_whole(new_sqlite, new_neo4j, llm, corpus):
    with Memory(**new_sqlite(), llm_model="fake", openai_base_url=llm.url) as first:
        first.ingest(corpus)
        first.merge("Port Ansel", "Aldersey")
        original = json.loads(json.dumps(list(first.export())))
        expected = first.query("Who makes the rotors of the Skerrow Array?")
    exported = original
    for store in (new_neo4j(), new_sqlite()):
        with Memory(**store) as memory:
            memory.restore(exported)
            exported = list(memory.export())
            assert exported == original
            assert memory.query("Who makes the rotors of the Skerrow Array?") == expected


def test_an_export_is_of_one_revision_while_others_write(memory, open_memory, corpus):
    memory.ingest(corpus)
    writer = open_memory()
    with ThreadPoolExecutor(1) as pool:
        writing = pool.submit(lambda: [writer.add(f"Bo met Depot{n}.") for n in range(15)])
        while not writing.done():
            exported = list(memory.export())
            sources = {line["id"] for line in exported if line["kind"] == "source"}
            chunks = [line for line in exported if line["kind"] == "chunk"]
            assert {chunk["source_id"] for chunk in chunks} == sources
    assert len(writing.result()) == 15


def test_an_import_is_all_or_nothing_and_never_overwrites(memory, corpus):
    memory.ingest(corpus)
    exported = list(memory.export())
    with pytest.raises(InvalidInput, match="cut short"):
        memory.restore(exported[:-5], "copy")
    with pytest.raises(Conflict, match="exists"):
        memory.restore(exported)
    assert memory.spaces() == ["default"]


def test_graphml_holds_entities_and_facts(memory):
    memory.add("Mira Olsen works at AT&T.", title="<Notes>\x01")
    read = networkx.read_graphml(io.BytesIO("".join(memory.export_graphml()).encode()))
    assert {edge["weight"] for _, _, edge in read.edges(data=True)} == {1}
    assert set(read) == {line["id"] for line in lines(memory, "entity")}
    edges = {
        (read.nodes[a]["name"], e["predicate"], read.nodes[b]["name"])
        for a, b, e in read.edges(data=True)
    }
    assert ("Mira Olsen", "works at", "AT&T") in edges


def test_accepted_work_is_finished_by_the_next_process(open_memory, llm):
    llm.on(EXTRACTION, HttpError(503))
    first = open_memory(llm)
    job = first.submit("Mira lives in Oslo.")
    with pytest.raises(Unavailable):
        first.wait()
    assert (first.job(job.id).state, bool(first.job(job.id).stalled)) == ("learning", True)
    first.close()
    llm.on(EXTRACTION, llm.default)
    second = open_memory(llm)
    second.resume()
    second.wait()
    assert (second.job(job.id).state, second.status().extracted) == ("done", 1)


def test_a_source_deleted_while_it_waits_never_appears(open_memory):
    working = open_memory()
    working.add("Bo rows.", id="kept")
    with open_memory() as memory:
        memory.submit("Mira lives in Oslo.", id="a")
        memory.delete("a")
    working.resume()
    working.wait()
    assert [line["id"] for line in lines(working, "source")] == ["kept"]
