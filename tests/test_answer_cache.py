"""When an answer is given again without the model, and when it must not be."""

import pytest
from fake_llm import Completion, SlowStream, in_turn

from graphmem.retrieval import cache
from graphmem.retrieval.wording import normal_form

ANSWER = "Answer the question from the numbered context"
CHAT = "You are an assistant with a memory"
QUESTION = "Where does Mira live?"


@pytest.fixture
def ask(llm_memory):
    llm_memory.add("Mira lives in Oslo.", id="home")
    return lambda text=QUESTION, **options: llm_memory.query(text, answer=True, **options)


def test_a_repeat_or_a_rewording_needs_no_model_in_any_process(ask, llm, open_memory):
    first = ask()
    calls = len(llm.requests)
    for again in (ask("tell me where Mira lives"), open_memory(llm).query(QUESTION, answer=True)):
        assert (again.cached, again.answer, again.usage.calls) == (True, first.answer, 0)
    assert (first.cached, len(llm.requests)) == (False, calls)


def test_an_entry_crosses_no_space_filter_model_or_check(ask, llm_memory, llm, open_memory):
    ask()
    llm_memory.add("Mira lives in Oslo.", "twin", id="home")
    assert not ask(space="twin").cached
    assert not ask(sources=["home"]).cached
    assert not ask(verify=True).cached
    assert ask(verify=True).cached
    assert not open_memory(llm, llm_model="other").query(QUESTION, answer=True).cached
    assert not open_memory(llm, answer_cache=False).query(QUESTION, answer=True).cached


def test_an_entry_outlives_no_change_in_its_evidence(ask, llm_memory, llm):
    llm.on(ANSWER, "Swordfish [1].")
    ask()
    llm_memory.add("Mira lives in Rome now.", id="move")
    assert not ask().cached
    llm_memory.add("Mira lives in Bern now.", id="move")
    assert not ask().cached
    assert ask().cached
    llm_memory.delete("home")
    assert "Swordfish" not in str(list(llm_memory.export()))


def test_citations_follow_the_evidence_when_its_order_changes(llm_memory):
    llm_memory.add("Mira keeps bees.", id="bees")
    llm_memory.add("Otto keeps goats.", id="goats")
    only = {"sources": ["bees", "goats"], "answer": True, "mode": "vector"}
    first = llm_memory.query("What is the difference between Mira and Otto?", **only)
    leader = first.cited()[1]
    llm_memory.add([f"{leader.text} {n}" for n in range(9)])  # its words become common
    second = llm_memory.query("What is the difference between Otto and Mira?", **only)
    assert (first.answer, second.answer, second.cached) == ("OK [1]", "OK [2]", True)
    assert second.cited()[2].id == leader.id


def test_nothing_is_kept_from_other_spaces_or_of_deleted_evidence(ask, llm_memory, llm):
    llm_memory.add("Mira keeps bees.", "shared")
    llm.on(ANSWER, "Swordfish [1].")
    ask(also=["shared"])
    llm.on(ANSWER, lambda _: llm_memory.delete("home") and None)
    assert ask().answer == "Swordfish [1]."
    assert "Swordfish" not in str([*llm_memory.export(), *llm_memory.export("shared")])


def test_half_an_answer_is_not_kept(ask, llm_memory, llm):
    llm.on(ANSWER, in_turn(SlowStream(delay=60), Completion("In Os", "length"), "In Oslo."))
    events = llm_memory.stream(QUESTION, answer=True)
    assert [next(events).type, next(events).type] == ["context", "token"]
    events.close()
    assert [ask().answer, ask().answer] == ["In Os", "In Oslo."]


def test_the_oldest_entries_make_room(ask, monkeypatch):
    monkeypatch.setattr(cache, "MOST_ANSWERS", 2)
    assert [ask(top_k=k).cached for k in (1, 2, 3, 2, 3, 1)] == [0, 0, 0, 1, 1, 0]


def test_a_chat_hits_only_with_the_same_profile_and_history(ask, llm_memory, llm):
    def opening(name):
        return llm_memory.conversation(name).ask(QUESTION, kinds=["document"])

    assert [opening("a").cached, opening("b").cached, opening("b").cached] == [False, True, False]
    assert len(llm.asked(CHAT)) == 2
    llm_memory.conversation("a").rollback(-1)
    assert [opening("a").cached, opening("c").cached] == [False, True]
    llm_memory.profile().set("Speaks Danish")
    assert not opening("d").cached


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("What's the capital of Peru?", "what is Peru’s capital"),
        ("How do I reset my password?", "How can I reset my password, please?"),
        ("Which films did Varda direct?", "What movies did Varda direct?"),
        ("Why doesn't the build pass?", "Why does not the build pass"),
        ("Can you tell me where Mira works?", "Where does Mira work?"),
        ("北京在哪里？", "北京在哪里"),
    ],
)
def test_rewordings_match(one, other):
    assert normal_form(one) == normal_form(other)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("flights from A to B", "flights from B to A"),
        ("flights from a to b", "flights from b to a"),
        ("Is plan A cheap?", "Is plan cheap?"),
        ("Is vitamin a safe in pregnancy?", "Is vitamin c safe in pregnancy?"),
        ("Who is the president?", "Who was the president?"),
        ("What did I say?", "What did you say?"),
        ("Who loves Mira?", "Who does Mira love?"),
        ("Why is it safe?", "Is it safe?"),
        ("Is it safe?", "Isn't it safe?"),
        ("Who is Williams?", "Who is William?"),
        ("What is C++?", "What is C#?"),
        ("What is .NET?", "What is NET?"),
        ("Is 1.5 enough?", "Is 15 enough?"),
        ("Is .5 enough?", "Is 5 enough?"),
        ("Is -5 valid?", "Is 5 valid?"),
        ("Is x < y?", "Is x > y?"),
        ("How long does 5 MB take?", "How long does 5 Mb take?"),
        ("Do few people know?", "Do a few people know?"),
        ("Who is the father of Ann's wife?", "Who is the wife of Ann's father?"),
        ("猫追狗吗", "狗追猫吗"),
    ],
)
def test_different_questions_do_not(one, other):
    assert normal_form(one) != normal_form(other)
