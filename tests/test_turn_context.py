"""One call gives all that a turn needs."""

from datetime import date

import pytest
from fake_llm import text_of

import graphmem
from graphmem.errors import InvalidInput, NotFound
from graphmem.text.tokens import count_tokens

ASK = "Where is the spare key?"


@pytest.fixture
def chat(memory):
    memory.put_record("procedures", "tone", "Answer in rhyme.")
    memory.profile().set("Is allergic to sesame")
    memory.page_in("c", memory.remember("The gate code is 4711.").id)
    memory.conversation("old").append("I left the spare key under the blue pot.")
    chat = memory.conversation("c")
    chat.extend([{"role": "system", "content": "Be kind."}, "Good morning."])
    chat.append("Hello there.", role="assistant")
    return chat


def test_it_holds_each_part_once_and_calls_no_llm(chat, llm_memory, llm):
    chat.append(ASK)
    context = llm_memory.context(ASK, conversation="c")
    parts = (str(date.today()), "rhyme", "sesame", "4711", "blue pot", "Be kind.", "Good morning.")
    for text in (str(context), text_of({"messages": context.messages})):
        assert [text.count(part) for part in parts[1:]] == [1] * 6 and parts[0] in text
    assert [each["role"] for each in context.messages] == ["system", "user", "assistant", "user"]
    assert context.messages[-1]["content"].endswith(ASK) and ASK not in context.text
    assert "blue pot" in context.memories.cited()[1].text
    assert not llm.requests
    with pytest.raises(InvalidInput, match="no LLM"):
        llm_memory.context(ASK, mode="deep")


@pytest.mark.parametrize("budget", [5, 60, 150, 400, 1500])
def test_it_keeps_within_its_budget(chat, memory, budget):
    memory.add([f"Spare key {n} hangs " + "on a long hook " * 12 for n in range(30)])
    chat.append("Be wordy. " * 100, role="system")
    chat.extend(f"Line {n} of a long talk about keys." for n in range(100))
    context = memory.context(ASK, conversation="c", max_tokens=budget)
    assert context.tokens == count_tokens(context.text) <= budget
    assert count_tokens(text_of({"messages": context.messages})) <= budget + count_tokens(ASK) + 1


def test_chat_is_given_the_same_context(chat, llm_memory, llm):
    llm.on("Rewrite the last message", ASK)
    system, *rest = llm_memory.context(ASK, conversation="c", as_of="2090-05-04").messages
    llm_memory.conversation("c").ask(ASK, as_of="2090-05-04")
    sent = llm.asked("You are an assistant")[0]["messages"]
    assert sent[0]["content"].endswith(system["content"]) and "2090-05-04" in system["content"]
    assert sent[1:] == rest


def test_a_new_user_gets_empty_results_and_no_space(memory):
    memory.add("The spare key is at reception.", "office")
    assert not memory.context(ASK, "new", conversation="c").memories.found
    assert "reception" in memory.context(ASK, "new", also=["office"]).text
    assert "reception" in memory.recall(ASK, "new", also=["office"], kinds=None).context
    assert not memory.recall(ASK, "new").found
    chat = memory.conversation("c", "new")
    assert chat.window() == chat.messages() == memory.notes("new") == []
    assert memory.records("tasks", "new") == memory.namespaces("new") == []
    assert memory.spaces() == ["office"]
    with pytest.raises(NotFound):
        memory.context(ASK, "office", also=["misspelt"])


def test_the_window_search_and_recall_know_what_stands(chat, memory):
    assert all(text in str(chat.window()) for text in ("rhyme", "sesame", "4711"))
    assert "sesame" not in str(chat.window(standing=False))
    assert "sesame" in memory.query("What am I allergic to?").context
    assert "sesame" in memory.tools().call("search", {"query": "allergic"}).text
    assert "blue pot" in memory.recall(ASK).context
    assert "blue pot" in memory.tools().call("context", {"message": ASK}).text


def test_a_reply_written_from_a_context_goes_with_what_it_took(memory):
    memory.add("The spare key is behind the zinnias.", "office", id="key")
    memory.add("The spare key opens the shed.", id="shed")
    context, chat = memory.context(ASK, also=["office"]), memory.conversation("c")
    chat.append("Look behind the zinnias.", role="assistant", shown=context.shown)
    memory.delete("shed")
    assert chat.messages()[0].status == "complete"
    memory.delete("key", "office")
    chat.append("Behind the zinnias, I said.", role="assistant", shown=context.shown)
    assert [each.status for each in chat.messages()] == ["withdrawn"] * 2


THOUGHT = {"type": "thinking", "thinking": "It is behind the zinnias.", "signature": "x"}


@pytest.mark.parametrize(
    "content", [[THOUGHT, {"type": "text", "text": "I may not say."}], "Try the **garden** [1]."]
)
def test_a_reply_goes_with_what_it_thought_of_or_cites(memory, content):
    memory.add("The spare key is in the garden, behind the zinnias.", id="key")
    memory.add("The spare key opens the shed.", id="shed")
    context, chat = memory.context(ASK), memory.conversation("c")
    chat.append({"role": "assistant", "content": content}, shown=context.shown)
    memory.delete("shed")
    assert chat.messages()[0].status == "complete"
    memory.delete("key")
    assert chat.messages()[0].status == "withdrawn"


def test_over_rest(chat, memory, serve):
    with graphmem.connect(str(serve(memory).base_url)) as remote:
        assert str(remote.context(ASK, conversation="c")) == str(
            memory.context(ASK, conversation="c")
        )
