"""When an answer is given again without the model, and when it must not be."""

import pytest
from fake_llm import Completion, SlowStream, in_turn, text_of

from graphmem.retrieval import answer_cache

ANSWER = "Answer the question from the numbered context"
CHAT = "You are an assistant with a memory"
SAME = "ask exactly the same thing"
QUESTION = "Where does Mira live?"


@pytest.fixture
def ask(llm_memory):
    llm_memory.add("Mira lives in Oslo.", id="home")
    return lambda text=QUESTION, **options: llm_memory.query(text, answer=True, **options)


def test_a_repeat_needs_no_model_in_any_process(ask, llm, open_memory):
    first = ask()
    calls = len(llm.requests)
    for again in (ask(), open_memory(llm).query(QUESTION, answer=True)):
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


def test_citations_follow_the_evidence_when_its_order_changes(llm_memory, llm):
    llm.on(SAME, {"same": True})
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
    answers = [(result.answer, result.truncated) for result in (ask(), ask())]
    assert answers == [("In Os", True), ("In Oslo.", False)]


def test_the_oldest_entries_make_room(ask, monkeypatch):
    monkeypatch.setattr(answer_cache, "MOST_ANSWERS", 2)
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


def test_a_rewording_hits_only_if_the_model_confirms_it(ask, llm):
    first = ask()
    llm.on(SAME, in_turn({"same": False}, {"same": True}))
    assert not ask("Where did Mira live?").cached
    again = ask("Tell me where Mira lives")
    assert (again.cached, again.answer, again.usage.calls) == (True, first.answer, 1)
    assert again.usage.tokens < first.usage.tokens
    assert "Tell me where Mira lives" in text_of(llm.asked(SAME)[-1])


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Will Mira leave some of the keys?", "Will Mira leave the keys?"),
        ("Is Mira a tenant in Oslo?", "Is Mira the tenant in Oslo?"),
        ("Does Mira live in Oslo?", "Does Mira not live in Oslo?"),
    ],
)
def test_no_rule_takes_one_question_for_another(ask, one, other):
    ask(one)
    assert not ask(other).cached


def test_a_distant_question_or_new_evidence_costs_no_confirmation(ask, llm_memory, llm):
    llm.on(SAME, {"same": True})
    ask()
    assert not ask("Which city is Oslo, and is it cold there?").cached
    llm_memory.add("Mira lives in Rome now.")
    assert not ask("Tell me where Mira lives").cached
    assert llm.asked(SAME) == []
