"""From a question to a cited context and an answer."""

import json
import re
from itertools import pairwise

import pytest
from fake_llm import HttpError, in_turn, text_of
from hypothesis import given
from hypothesis import strategies as st
from msgspec import to_builtins

from graphmem.errors import InvalidInput, NotFound, Unavailable
from graphmem.retrieval.answer import keep_citations
from graphmem.text.tokens import count_tokens

TWO_HOPS = "Where did the founder of Halcyon Tidal grow up?"
THEMES = "What are the main themes?"
ANSWER = "Answer the question"


@pytest.fixture
def town(memory, corpus):
    memory.ingest(corpus)
    return memory


@pytest.fixture
def asking(town, open_memory, llm):
    return open_memory(llm, answer_cache=False)


def test_changing_a_result_does_not_change_the_next(memory):
    text = "# Boats\n\n## Osprey\n\nThe Osprey is moored at pier nine."
    memory.add({"text": text, "metadata": {"crew": ["Ada"]}})
    first = memory.query("Where is the Osprey moored?")
    expected = to_builtins(first)
    first.passages[0].metadata["crew"].append("Bo")
    first.passages[0].section.append("Changed")
    first.passages[0].why.terms.clear()
    assert to_builtins(memory.query("Where is the Osprey moored?")) == expected


def test_a_passage_that_was_read_follows_the_edits_of_another_process(memory, open_memory):
    other, question = open_memory(), "Where is the Osprey moored?"
    note = {"id": "osprey", "text": "The Osprey is moored at pier nine."}
    for labels in ({"acl": "public"}, {"acl": "secret"}):
        other.add(note | {"metadata": labels})
        assert memory.query(question).passages[0].metadata == labels
    assert not memory.query(question, metadata={"acl": "public"}).found
    other.add(note | {"text": "The Osprey is moored at pier two."})
    assert [each.text[-4:] for each in memory.query(question).passages] == ["two."]
    other.delete("osprey")
    assert not memory.query(question).passages


def test_a_two_hop_question_finds_both_hops_and_says_why(town):
    result = town.query(TWO_HOPS)
    first, second = sorted(result.passages[:2], key=lambda passage: passage.title)
    assert (result.mode, first.title, second.title) == ("local", "Halcyon Tidal", "Ingrid Solheim")
    assert "halcyon" in first.why.terms
    assert (second.why.entity, second.why.from_passage) == ("Ingrid Solheim", first.id)
    assert "Tromsø" in result.context
    assert "Halcyon Tidal" in [entity.name for entity in result.entities]
    assert "Halcyon Tidal was founded by Ingrid Solheim" in map(str, result.facts)
    assert result.communities
    for passage in result.passages:
        assert town.source(passage.source_id).text[passage.start : passage.end] == passage.text


@pytest.mark.parametrize("mode", ["auto", "local", "global", "vector"])
def test_the_context_fits_and_its_numbers_are_the_citations(town, mode):
    for budget in (1, 20, 60, 150, 400, 2000):
        result = town.query("Which seals live near the turbines?", mode=mode, max_tokens=budget)
        assert count_tokens(result.context) == result.context_tokens <= budget
        numbers = sorted(map(int, re.findall(r"^\[(\d+)\]", result.context, re.MULTILINE)))
        assert numbers == list(result.cited())
    assert numbers


def test_the_strongest_evidence_stands_at_both_ends(town):
    context = town.query("Port Ansel, Skerrow Sound and the Coastal Authority").context
    numbers = re.findall(r"^\[(\d+)\]", context, re.MULTILINE)
    assert len(numbers) > 2
    assert (numbers[0], numbers[-1]) == ("1", "2")


def test_auto_falls_back_to_vector_when_the_graph_has_nothing(memory):
    memory.add(["the kettle needs descaling", "buy more printer paper"])
    result = memory.query("what does the kettle need?")
    assert (result.mode, result.entities) == ("vector", [])
    assert "descaling" in result.context and "printer" not in result.context


def test_nothing_relevant_is_said_so(town):
    result = town.query("How do I compile quantum chromodynamics kernels?")
    assert (result.found, result.context) == (False, "Nothing relevant was found.")


def test_a_duplicate_is_cited_once(memory):
    memory.add([{"id": id, "text": "Mira lives in Oslo."} for id in "ab"])
    assert memory.query("Where does Mira live?").context.count("Oslo") == 1


@pytest.mark.parametrize(
    ("question", "is_broad"),
    [
        ("Give me an overview", True),
        ("请总结这些文档", True),
        ("Who sang the main theme song?", False),
        ("Who edits the annual overview page?", False),
        ("这部电影的主题曲是谁唱的？", False),
    ],
)
def test_auto_tells_broad_questions_from_specific_ones(memory, question, is_broad):
    memory.add("Mira lives in Oslo.")
    assert (memory.query(question).mode == "global") == is_broad


def test_a_broad_question_covers_the_corpus_and_a_themed_one_its_theme(town):
    broad = town.query(THEMES)
    assert broad.mode == "global"
    assert all(word in broad.context for word in ("turbines", "seals", "Choir", "Council"))
    themed = town.query("What is going on in music?", mode="global")
    assert "Choir" in themed.context and "turbines" not in themed.context


@pytest.mark.parametrize("mode", ["auto", "local", "global", "vector"])
@pytest.mark.parametrize(
    "wanted",
    [
        {"metadata": {"team": "red"}},
        {"metadata": {"team": ["red", "green"], "level": "1"}},
        {"sources": ["open"]},
        {"exclude_sources": ["secret"]},
        {"since": "2024-01-01"},
    ],
)
def test_no_text_of_an_excluded_source_reaches_the_result(llm_memory, llm, mode, wanted):
    llm.on("Summarise these", lambda request: {"title": "T", "summary": text_of(request)[-300:]})
    secret = {"id": "secret", "text": "Zanzibar Scrooge works at Acme.", "timestamp": "2020-01-01"}
    public = {"id": "open", "text": "They say Scrooge joined Acme.", "timestamp": "2024-01-01"}
    llm_memory.add([secret, public | {"metadata": {"team": "red", "level": 1}}])
    for question in (THEMES, "Who is Scrooge at Acme?"):
        assert "Zanzibar" in json.dumps(to_builtins(llm_memory.query(question, mode=mode)))
        result = llm_memory.query(question, mode=mode, **wanted)
        assert "Zanzibar" not in json.dumps(to_builtins(result))
    assert result.found


def test_until_includes_its_whole_day(memory):
    memory.add("Mira flew home.", timestamp="2024-03-05T18:00:00Z")
    assert [memory.query("Mira", until=f"2024-03-0{day}").found for day in (4, 5)] == [False, True]


def test_also_reads_other_spaces_and_nothing_else_does(memory):
    memory.add("Mira lives in Oslo.", "mine")
    memory.add("Mira works at Acme.", "shared")
    assert "Acme" not in memory.query("Mira", "mine").context
    passages = memory.query("Mira", "mine", also=["shared"]).passages
    assert {(passage.space, bool(passage.citation)) for passage in passages} == {
        ("mine", True),
        ("shared", True),
    }


@pytest.mark.parametrize(
    ("arguments", "error", "cause"),
    [
        ({"query": " "}, InvalidInput, "query: it is empty"),
        ({"query": "x", "top_k": 0}, InvalidInput, "top_k"),
        ({"query": "x", "topk": 3}, InvalidInput, "topk"),
        ({"query": "x\ud800"}, InvalidInput, "query"),
        ({"query": "x", "answer": True}, InvalidInput, "GRAPHMEM_LLM_MODEL"),
        ({"query": "x", "space": "nowhere"}, NotFound, "no space 'nowhere'"),
        ({"query": "x", "also": ["nowhere"]}, NotFound, "no space 'nowhere'"),
    ],
)
def test_a_bad_query_names_its_cause(memory, arguments, error, cause):
    memory.add("Mira lives in Oslo.")
    with pytest.raises(error, match=cause):
        memory.query(**arguments)


def test_an_answer_streams_and_cites_only_the_context(asking, llm):
    llm.on(ANSWER, "In Tromsø [2], not Bergen [77]. See [1, 88].")
    events = list(asking.stream(TWO_HOPS, answer=True))
    assert [events[0].type, events[1].type, events[-1].type] == ["context", "token", "done"]
    result = events[-1].data
    assert result.answer == "In Tromsø [2], not Bergen. See [1]."
    assert result.answer == "".join(event.data for event in events if event.type == "token")
    assert result.usage.calls == asking.status().usage.calls == 1
    assert result.context in text_of(llm.requests[0])


@given(st.lists(st.integers(0, 40), max_size=8))
def test_citations_are_checked_however_the_stream_is_cut(cuts):
    text = "One [1] two [9] three [2, 9] four [x] [3"
    ends = [0, *sorted(cuts), len(text)]
    pieces = [text[start:end] for start, end in pairwise(ends)]
    assert "".join(keep_citations(pieces, {1, 2})) == "One [1] two three [2] four [x] [3"


@pytest.mark.parametrize("before", ["**Bold** ", "**Bold**", "*Slanted* ", "In C++ ", "`code` "])
def test_a_citation_is_known_after_markup(before):
    checked = "".join(keep_citations([f"{before}[9]. {before}[1]."], {1}))
    assert checked == f"{before.strip()}. {before}[1]."


def test_without_evidence_the_answer_does_not_know(asking, llm):
    result = asking.query("How do I compile quantum chromodynamics kernels?", answer=True)
    assert (result.answer.startswith("I don't know"), llm.requests) == (True, [])


def test_verify_corrects_once_and_reports_what_remains(asking, llm):
    llm.on(ANSWER, in_turn("In Bergen, by a lake [1].", "In Tromsø, by a lake [2]."))
    llm.on(
        "Check the answer", in_turn({"unsupported": ["In Bergen"]}, {"unsupported": ["by a lake"]})
    )
    result = asking.query(TWO_HOPS, verify=True)
    assert (result.answer, result.unsupported) == ("In Tromsø, by a lake [2].", ["by a lake"])
    assert result.usage.calls == 4


def test_a_failing_model_is_one_clear_error(asking, llm):
    llm.on(ANSWER, HttpError(503))
    with pytest.raises(Unavailable):
        asking.query(TWO_HOPS, answer=True)


def test_a_request_picks_among_the_configured_models(town, open_memory, llm):
    memory = open_memory(llm, models={"large": {"model": "big-one", "base_url": llm.url}})
    memory.query(TWO_HOPS, answer=True, model="large")
    assert [request["model"] for request in llm.requests] == ["big-one"]
    with pytest.raises(InvalidInput, match="not one of those configured"):
        memory.query(TWO_HOPS, answer=True, model="other")


def test_deep_follows_up_within_a_fixed_budget(asking, llm):
    questions = iter(f"Who repairs the North Pier, part {n}?" for n in range(99))
    llm.on("search questions", lambda _: {"questions": [next(questions) for _ in range(5)]})
    result = asking.query(TWO_HOPS, mode="deep")
    assert (result.usage.calls, len(result.follow_ups)) == (2, 6)
    assert "Tromsø" in result.context and "Brandvold" in result.context


def test_deep_maps_over_summaries_and_reduces(asking, llm):
    points = [
        {"number": 1, "point": "Lesser.", "score": 2},
        {"number": 2, "point": "Greater.", "score": 9},
    ]
    llm.on("numbered summary", {"points": points})
    result = asking.query(THEMES, mode="deep", answer=True)
    assert [topic.summary for topic in result.communities] == ["Greater.", "Lesser."]
    assert "Greater." in text_of(llm.asked(ANSWER)[0])


def test_the_llm_reranks_a_wider_list(asking, llm):
    def choose(request):
        return {"numbers": [int(re.search(r"\[(\d+)\] Harbour Choir", text_of(request))[1]), 999]}

    llm.on("most helpful first", choose)
    [best] = asking.query(TWO_HOPS, rerank="llm", top_k=1).passages
    assert (best.title, best.citation) == ("Harbour Choir", 1)


def test_an_entity_comes_with_its_neighbours(town):
    found = town.entity("solheim")
    assert (found.name, found.type, found.aliases) == ("Ingrid Solheim", "Person", ["Solheim"])
    assert {"Tromsø", "Halcyon Tidal"} <= {each.name for each in found.neighbours}
    with pytest.raises(NotFound, match="Nobody"):
        town.entity("Nobody")


def test_a_path_has_evidence_for_each_of_at_most_five_hops(memory):
    people = ["Ada Voss", "Bo Lind", "Cy Marsh", "Di Noor", "Ed Park", "Flo Quinn", "Gus Reed"]
    texts = [f"{a} met {b}." for a, b in pairwise(people)]
    memory.add(texts)
    path = memory.path("Ada Voss", "Flo Quinn")
    assert [entity.name for entity in path.entities] == people[:6]
    assert [hop.evidence[0].text for hop in path.hops] == texts[:5]
    assert memory.path("Ada Voss", "Gus Reed").entities == []
    assert memory.path("Ada Voss", "Ada Voss").hops == []


def test_evaluation_scores_retrieval_and_answers(open_memory, llm):
    open_memory().add([{"id": "a", "text": "Mira lives in Oslo."}, {"id": "b", "text": "Bo rows."}])
    memory = open_memory(llm, price_input=1, price_output=1)
    llm.on(ANSWER, "In Oslo [1].")
    llm.on("how coherent", {"coherence": 4})
    questions = [
        {"question": "Where does Mira live?", "gold": ["a"], "answers": ["Oslo"]},
        {"question": "Where is Mira's home?", "gold": ["b", "c"], "answer": "in oslo"},
    ]
    [scores] = memory.evaluate(questions, modes=["auto"], k=1)
    assert (scores.hit_rate, scores.precision, scores.recall, scores.f1) == (0.5, 0.5, 0.5, 0.5)
    assert (scores.exact_match, scores.coherence, scores.answer_in_context) == (0.5, 4, 1)
    assert scores.answer_f1 == pytest.approx((2 / 3 + 1) / 2)
    assert scores.cost_per_query == pytest.approx(scores.tokens_per_query / 1e6)
