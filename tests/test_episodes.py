"""Upkeep of conversations: episodes, reflection on them, and forgetting by policy."""

import pytest
from fake_llm import text_of

RECOUNT = "one day of a conversation"


@pytest.fixture
def chat(llm_memory, llm):
    llm.on(RECOUNT, lambda r: {"text": text_of(r).split("<context>")[-1][:-40], "importance": 9})
    chat = llm_memory.conversation("c")
    for day, peak in (("2024-03-01", "Skarvik"), ("2024-03-09", "Tindur")):
        said = [f"I climbed {peak} at dawn.", "My knee hurt after the climb."]
        chat.extend({"content": text, "timestamp": day} for text in said)
    chat.extend(["I rest today.", "And tomorrow."])
    llm_memory.wait()
    return chat


def test_old_days_become_episodes_that_feed_reflection_and_go_with_a_message(llm_memory, llm, chat):
    llm.on("higher-level questions", {"questions": ["Does the knee hurt after a climb?"]})
    llm.on("Draw at most", {"insights": [{"text": "Climbs hurt the knee.", "notes": [1, 2]}]})
    old = [each.source_id for each in chat.messages()[:4]]
    assert llm_memory.maintain(dry_run=True).consolidated == old and not llm.asked(RECOUNT)
    report = llm_memory.maintain()
    days = [(str(each.timestamp.date()), each.evidence) for each in report.episodes]
    assert days == [("2024-03-01", old[:2]), ("2024-03-09", old[2:])]
    assert {each.id for each in llm_memory.evidence(report.insights[0].id)} > set(old)
    assert llm_memory.maintain().episodes == []

    llm_memory.forget(old[0])
    assert "Skarvik" not in llm_memory.recall("Skarvik climb").context
    llm_memory.delete(old[0])
    assert [each.id for each in llm_memory.notes()] == [report.episodes[1].id]


def test_a_policy_lets_old_messages_go_and_their_episodes_stay(llm_memory, chat):
    llm_memory.set_policy({"kinds": ["message"], "after_days": 30, "purge_after_days": 0})
    assert len(llm_memory.maintain().forgotten) == 4
    assert [each.status for each in chat.messages()] == ["forgotten"] * 4 + ["complete"] * 2
    assert len(llm_memory.maintain().purged) == 4 and len(chat.messages()) == 2
    assert [p.kind for p in llm_memory.recall("Skarvik").passages if "Skarvik" in p.text] == [
        "digest"
    ]


def test_a_reply_from_recalled_text_is_in_no_episode(llm_memory, llm, chat):
    llm_memory.add("The hut code is quillwort.", id="hut")
    shown = {"default": ["hut"]}
    chat.append("It is quillwort.", role="assistant", shown=shown, timestamp="2024-03-01")
    assert len(llm_memory.maintain().episodes) == 2
    assert not any("quillwort" in text_of(request) for request in llm.asked(RECOUNT))


def test_a_message_repeated_in_a_day_is_found_once_and_stays_in_its_log(memory):
    def found():
        return {each.source_id for each in memory.query("window seats").passages if each.relevant}

    def say(name, text, day):
        return memory.conversation(name).append(text, timestamp=f"2024-03-0{day}").source_id

    text = "I prefer window seats."
    other_day, first, last = say("a", text, 1), say("a", text, 2), say("b", text[:-1], "2T12:00")
    say("a", "Yes.", 2), say("a", "Yes.", 2)
    before = memory.conversation("a").window()
    assert [(each.id, each.into) for each in memory.maintain().merged] == [(first, last)]
    assert found() == {other_day, last}
    memory.purge()
    assert memory.conversation("a").window() == before

    memory.conversation("b").delete()
    assert memory.maintain().restored == [first]
    assert found() == {other_day, first}
