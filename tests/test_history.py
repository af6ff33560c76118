"""The log of a conversation, its windows, and going back in it."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from fake_llm import HttpError, text_of
from hypothesis import given, settings
from hypothesis import strategies as st

from graphmem import Memory
from graphmem.errors import Conflict, InvalidInput, NotFound, Unavailable
from graphmem.text.tokens import count_tokens

SUMMARISE = "Summarise this conversation"


def numbered(count, start=0):
    roles = ["user", "assistant"]
    return [{"role": roles[n % 2], "content": f"line {n}"} for n in range(start, start + count)]


def call(*ids):
    function = {"name": "weather", "arguments": "{}"}
    calls = [{"id": id, "type": "function", "function": function} for id in ids]
    return {"role": "assistant", "content": None, "tool_calls": calls}


def result(id):
    return {"role": "tool", "content": "Sunny", "tool_call_id": id}


def contents(messages):
    return [each["content"] if isinstance(each, dict) else each.content for each in messages]


def found(memory, question):
    return [passage.text for passage in memory.query(question).passages]


def stored(memory):
    return json.dumps(list(memory.export()), default=str)


def test_the_log_is_ordered_durable_and_counted(memory, open_memory):
    sent = [{"role": "system", "content": "Be brief."}, *numbered(1), call("a"), result("a")]
    memory.conversation("c").extend(sent)
    memory.conversation("c").append("It is sunny.", role="assistant", tokens=77)

    reopened = open_memory().conversation("c")
    messages = reopened.messages()
    assert [each.index for each in messages] == [0, 1, 2, 3, 4]
    assert reopened.window()[:4] == sent
    assert [messages[1].tokens, messages[4].tokens] == [count_tokens("line 0"), 77]
    details = reopened.details()
    assert (details.messages, details.opening) == (5, "line 0")
    assert details.tokens == sum(each.tokens for each in messages)


def test_pages_cover_the_log_in_either_direction(memory):
    chat = memory.conversation("c")
    chat.extend(numbered(7))
    first, last = chat.page(limit=3), chat.page(limit=3, backwards=True)
    assert (contents(first.messages), first.next, first.total) == (contents(numbered(3)), 3, 7)
    assert (contents(last.messages), last.next) == (contents(numbered(3, 4)), 3)
    assert chat.page(start=4, limit=3).next is None
    assert contents(chat.page(start=0, backwards=True).messages) == ["line 0"]


def test_concurrent_appends_and_retries_lose_and_add_nothing(open_memory):
    chats = [open_memory().conversation("c") for _ in range(2)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: chats[n % 2].append(f"n{n // 2}", id=f"m{n // 2}"), range(40)))
    messages = chats[0].messages()
    assert [each.index for each in messages] == list(range(20))
    assert sorted(contents(messages)) == sorted(f"n{n}" for n in range(20))


def test_an_id_belongs_to_one_message_of_one_conversation(memory):
    memory.add("A document.", id="m")
    memory.conversation("a").append("First.", id="m")
    memory.conversation("b").append("Second.", id="m")
    with pytest.raises(Conflict):
        memory.conversation("a").extend(["New.", {"content": "Other.", "id": "m"}])
    assert contents(memory.conversation("a").messages()) == ["First."]
    assert set(found(memory, "first second document")) == {"A document.", "First.", "Second."}


@pytest.mark.parametrize(
    "message",
    [
        " ",
        "\ud800",
        7,
        {"role": "wizard", "content": "x"},
        {"role": "tool", "content": "x"},
        {"content": ["x"]},
        {"content": "x", "colour": "red"},
        call("a") | {"role": "user"},
    ],
)
def test_a_malformed_message_is_refused(new_sqlite, message):
    with Memory(**new_sqlite()) as memory, pytest.raises(InvalidInput):
        memory.conversation("c").append(message)


def test_ingested_and_deleted_messages_read_as_a_conversation(memory):
    lines = [("Ann", "Hello Bo."), ("Bo", "Hello Ann."), ("Ann", "Nice day.")]
    memory.add(
        [{"id": text, "text": text, "speaker": who} for who, text in lines], conversation="c"
    )
    chat = memory.conversation("c")
    assert [(each.id, each.messages) for each in memory.conversations()] == [("c", 3)]

    memory.delete("Hello Ann.")
    memory.conversation("newer").append("Hi.")
    assert [each.id for each in memory.conversations()] == ["newer", "c"]
    assert chat.append("Indeed.", role="assistant").index == 3
    assert contents(chat.window()) == ["Ann: Hello Bo.", "Ann: Nice day.", "Indeed."]
    assert chat.details().tokens == sum(map(count_tokens, ["Hello Bo.", "Nice day.", "Indeed."]))
    assert (chat.rollback("Hello Bo."), chat.page().total) == (2, 1)


def test_a_window_keeps_system_messages_and_tells_what_fell_out(memory):
    chat = memory.conversation("c")
    first, later = ({"role": "system", "content": text} for text in ("Be brief.", "Be kind."))
    chat.extend([first, *numbered(4), later, *numbered(76, 4)])
    assert chat.window(last=2, summary=False) == [later, *numbered(2, 78)]
    _, summary, *rest = chat.window(last=2)
    assert "assistant: line 77" in summary["content"]
    assert rest == numbered(2, 78)
    assert len(chat.window(last=1000)) == 81


def test_a_window_never_parts_a_call_from_its_result(memory):
    chat = memory.conversation("c")
    chat.extend(["Weather?", call("a", "b", "lost"), result("a"), "Hurry!", result("b")])
    unit = [call("a", "b"), result("a"), result("b")]
    assert contents(chat.window(last=3, summary=False)) == ["Hurry!"]
    assert chat.window(last=4, summary=False)[:3] == unit


def test_any_window_is_within_its_limits_and_well_formed(memory):
    chat = memory.conversation("c")
    chat.append("Be brief.", role="system")
    for n in range(8):
        chat.extend(["word " * (9 * n + 1), call("a", "b"), result("a"), result("b"), *numbered(2)])

    @settings(max_examples=30)
    @given(st.integers(3, 60), st.integers(20, 1500))
    def check(last, budget):
        window = chat.window(last=last, max_tokens=budget)
        assert window[0]["content"] == "Be brief."
        assert sum(count_tokens(each["content"] or "") + 4 for each in window) <= budget
        assert sum(each["role"] != "system" for each in window) <= last
        asked = [each["id"] for message in window for each in message.get("tool_calls", [])]
        assert asked == [each["tool_call_id"] for each in window if each["role"] == "tool"]

    check()


def test_compaction_rolls_and_a_rollback_brings_the_older_summary_back(llm_memory, llm):
    chat = llm_memory.conversation("c")
    chat.extend(numbered(10))
    llm.on(SUMMARISE, "Apples.")
    assert chat.compact(keep=2).through == 7
    chat.extend(numbered(10, 10))
    llm.on(SUMMARISE, "Apples and pears.")
    chat.compact(keep=2)

    prompt = text_of(llm.asked(SUMMARISE)[-1])
    assert "Apples." in prompt and "line 8" in prompt and "line 7" not in prompt
    summary, *rest = chat.window()
    assert "Apples and pears." in summary["content"]
    assert (rest, chat.details().messages) == (numbered(2, 18), 20)

    chat.rollback(12)
    summary, *rest = chat.window()
    assert "Apples." in summary["content"]
    assert rest == numbered(5, 8)
    assert "pears" not in stored(llm_memory)


def test_replies_that_drew_on_sources_are_summarised_too(llm_memory, llm):
    llm_memory.add("The gate code is swordfish.", id="gate")
    chat = llm_memory.conversation("c")
    chat.append("It is swordfish.", role="assistant", shown={"default": ["gate"]})
    chat.extend(numbered(4))
    llm.on(SUMMARISE, "They spoke of swordfish.")
    assert chat.compact(keep=2).through == 2
    assert "They spoke of swordfish." in chat.window()[0]["content"]
    hidden = llm_memory.context("line", conversation="c", exclude_sources=["gate"])
    assert "swordfish" not in hidden.text
    llm_memory.delete("gate")
    assert "swordfish" not in stored(llm_memory)


def test_deleting_an_old_message_erases_every_summary_since(llm_memory, llm):
    llm.on(SUMMARISE, "The password is swordfish.")
    chat = llm_memory.conversation("c")
    secret = chat.append("The password is swordfish.", role="assistant")
    for _ in range(2):
        chat.extend(numbered(4))
        chat.compact(keep=1)
    llm_memory.delete(secret.source_id)
    llm_memory.wait()
    assert "swordfish" not in stored(llm_memory)
    assert len(chat.window()) == 8


def test_a_summary_of_messages_rolled_back_meanwhile_is_dropped(llm_memory, llm):
    chat = llm_memory.conversation("c")
    chat.extend(numbered(6))
    llm.on(SUMMARISE, lambda _: chat.rollback(0) and "Swordfish.")
    assert chat.compact(keep=0).text == ""
    assert chat.window() == numbered(1)


def test_compaction_needs_no_model(memory):
    chat = memory.conversation("c")
    chat.extend(numbered(6))
    assert chat.compact(keep=2).text.splitlines()[-1] == "assistant: line 3"
    assert chat.window()[1:] == numbered(2, 4)


def test_a_rollback_withdraws_what_was_learned(llm_memory):
    chat = llm_memory.conversation("c")
    chat.append("Mira lives in Oslo.")
    chat.append("Mira works at Zentrix.", id="job")
    llm_memory.wait()
    assert "Zentrix" in [fact.object for fact in llm_memory.entity("Mira").facts]

    assert chat.rollback(0) == 1
    assert "zentrix" not in stored(llm_memory).lower()
    assert chat.append("Mira likes tea.", id="job").index == 1
    with pytest.raises(NotFound):
        chat.rollback(5)
    assert (chat.rollback(-1), chat.messages(), chat.window()) == (2, [], [])


def test_a_fork_lives_on_its_own(memory):
    chat = memory.conversation("c")
    chat.extend([{"role": "system", "content": "Be brief."}, "I keep bees.", "I keep goats."])
    fork = chat.fork("d", at=1)
    fork.append("I keep ducks.")
    with pytest.raises(Conflict):
        chat.fork("d")
    assert chat.delete() == 3
    assert contents(fork.window(last=2)) == ["Be brief.", "I keep bees.", "I keep ducks."]
    assert set(found(memory, "keep")) == {"I keep bees.", "I keep ducks."}
    with pytest.raises(NotFound):
        chat.details()


def test_a_conversation_with_nothing_searchable_can_be_deleted(memory):
    memory.conversation("c").append("Be brief.", role="system")
    assert (memory.conversation("c").delete(), memory.conversations()) == (1, [])


def test_a_checkpoint_gives_back_its_state_and_its_place(memory, open_memory):
    chat = memory.conversation("c")
    chat.extend(numbered(2))
    chat.checkpoint("plan", {"step": 1, "todo": ["a"]})
    chat.extend(numbered(2, 2))
    chat.checkpoint("later")

    reopened = open_memory().conversation("c")
    assert reopened.resume("plan", into="try").index == 1
    assert (memory.conversation("try").window(), chat.details().messages) == (numbered(2), 4)
    assert reopened.resume("plan").state == {"step": 1, "todo": ["a"]}
    assert (chat.window(), [each.name for each in chat.checkpoints()]) == (numbered(2), ["plan"])
    with pytest.raises(InvalidInput):
        chat.checkpoint("bad", object())


def test_an_expired_conversation_is_gone_before_any_sweep(memory, open_memory):
    other = open_memory()
    memory.add("Bees make honey.")
    assert found(other, "bees") == ["Bees make honey."]
    memory.conversation("c").extend(["I keep bees."], ttl=1)
    for name in ("read", "swept", "renewed"):
        memory.conversation("c", name).extend(["Hello."], ttl=1000)
        memory.conversation("c", name).set_ttl(1)
    memory.conversation("c", "renewed").set_ttl(None)
    memory.wait()
    time.sleep(1.05)

    assert found(other, "bees") == ["Bees make honey."]
    assert other.conversation("c", "read").messages() == []
    assert (other.expire("swept"), other.expire("renewed")) == (["c"], [])
    assert "keep bees" not in stored(memory)


def test_a_message_is_searchable_while_the_model_is_down(llm_memory, llm):
    llm.on("", HttpError(500))
    llm_memory.conversation("c").append("I keep bees.")
    with pytest.raises(Unavailable):
        llm_memory.wait()
    assert found(llm_memory, "bees") == ["I keep bees."]


def test_a_conversation_survives_export_and_import(memory):
    chat = memory.conversation("c")
    chat.extend([{"role": "system", "content": "Be brief."}, *numbered(6), call("a"), result("a")])
    chat.compact(keep=3)
    chat.checkpoint("here", [1])
    memory.restore(json.loads(stored(memory)), "copy")
    copy = memory.conversation("c", "copy")
    assert (copy.messages(), copy.window()) == (chat.messages(), chat.window())
    assert copy.resume("here").state == [1]


def test_history_over_rest(memory, serve):
    client, one = serve(memory), "/v1/spaces/s/conversations/a%2Fb"
    assert client.get(f"{one}/messages").status_code == 404
    assert client.post(f"{one}/messages", json={"messages": numbered(6), "ttl": 600}).is_success
    assert client.get(one).json()["expires_at"]
    assert client.patch(one, json={"ttl": None}).json()["expires_at"] is None
    page = client.get(f"{one}/messages", params={"start": 4}).json()
    assert (contents(page["messages"]), page["total"]) == (["line 4", "line 5"], 6)
    window = client.get(f"{one}/window", params={"last": 2, "summary": False}).json()
    assert window == {"messages": numbered(2, 4)}

    assert client.post(f"{one}/compact").json()["through"] == 1
    assert client.post(f"{one}/fork", json={"into": "b", "at": 2}).json()["messages"] == 3
    assert client.post(f"{one}/rollback", json={"to": 3}).json() == {"removed": 2}
    assert client.put(f"{one}/checkpoints/x", json={"state": {"n": 1}}).json()["index"] == 3
    assert client.post(f"{one}/checkpoints/x/resume").json()["state"] == {"n": 1}
    assert [each["name"] for each in client.get(f"{one}/checkpoints").json()] == ["x"]
    assert client.post(f"{one}/rollback", json={"to": 2**70}).status_code in (404, 422)
    assert client.delete(one).json() == {"removed": 4}
    assert [each["id"] for each in client.get("/v1/spaces/s/conversations").json()] == ["b"]
