"""What OpenAI and Anthropic write is stored and returned unchanged."""

import pytest
from openai.types.chat import ChatCompletionMessage
from snapshots import stored_bytes

import graphmem
from graphmem.errors import InvalidInput

PNG = "iVBORquillwort" * 5000
SIGNED = {"google": {"thought_signature": "c2ln"}}


def call(id, **more):
    return {"id": id, "type": "function", "function": {"name": "tide", "arguments": "{}"}, **more}


def use(id):
    return {"type": "tool_use", "id": id, "name": "tide", "input": {"port": "Hull"}}


def result(id, text):
    return {"type": "tool_result", "tool_use_id": id, "content": [{"type": "text", "text": text}]}


FORMS = {
    "chat": [
        {"role": "developer", "content": "Be brief."},
        {"role": "user", "content": "Ahoy.", "name": "Ann"},
        {
            "role": "user",
            "content": [
                {"type": "text", "text": "When can the ketch sail?"},
                {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PNG}"}},
            ],
        },
        {
            "role": "assistant",
            "content": None,
            "reasoning_content": "Pondering.",
            "tool_calls": [call("a", extra_content=SIGNED), call("b")],
            "extra_content": SIGNED,
        },
        {"role": "tool", "tool_call_id": "a", "content": "High water at noon."},
        {"role": "tool", "tool_call_id": "b", "content": ""},
        {"role": "assistant", "content": ""},
        {"role": "assistant", "content": None, "refusal": "I cannot say.", "annotations": []},
    ],
    "responses": [
        {"role": "user", "content": [{"type": "input_text", "text": "When can the ketch sail?"}]},
        {"type": "reasoning", "id": "rs_1", "summary": [{"text": "Pondering."}]},
        {"type": "function_call", "id": "fc_1", "call_id": "a", "name": "tide", "arguments": "{}"},
        {"type": "function_call", "id": "fc_1", "call_id": "b", "name": "tide", "arguments": "{}"},
        {"type": "function_call_output", "call_id": "a", "output": "High water at noon."},
        {"type": "function_call_output", "call_id": "b", "output": "Calm."},
        {"type": "web_search_call", "id": "ws_1", "status": "completed"},
        {
            "type": "message",
            "id": "msg_1",
            "role": "assistant",
            "status": "completed",
            "content": [{"type": "output_text", "text": "At noon.", "annotations": []}],
        },
    ],
    "anthropic": [
        {"role": "user", "content": [{"type": "image", "source": {"type": "base64", "data": PNG}}]},
        {"role": "user", "content": "When can the ketch sail?"},
        {
            "role": "assistant",
            "content": [
                {"type": "thinking", "thinking": "Pondering.", "signature": "c2ln"},
                use("a"),
                use("b"),
            ],
        },
        {"role": "user", "content": [result("a", "High water at noon."), result("b", "Calm.")]},
        {"role": "assistant", "content": []},
    ],
}


@pytest.mark.parametrize("form", FORMS)
def test_they_come_back_unchanged_and_only_their_text_is_indexed(memory, serve, store, form):
    (chat := memory.conversation("c")).extend(FORMS[form])
    assert chat.window() == chat.fork("copy").window() == FORMS[form]
    assert [each.as_given() for each in chat.messages()] == FORMS[form]
    with graphmem.connect(str(serve(memory).base_url)) as remote:
        remote.conversation("far").extend(FORMS[form])
        assert remote.conversation("far").window() == FORMS[form]
    indexed = " ".join(source.text for source in memory.sources())
    assert "ketch" in indexed and "High water" in indexed
    assert "Pondering" not in indexed and "iVBOR" not in indexed
    memory.delete([m.source_id for id in ("c", "far") for m in memory.conversation(id).messages()])
    assert b"quillwort" not in stored_bytes(store) and b"Pondering" not in stored_bytes(store)


@pytest.mark.parametrize("form", FORMS)
def test_chat_goes_on_from_any_form(llm_memory, llm, form):
    (chat := llm_memory.conversation("c")).extend(FORMS[form])
    chat.ask("And tomorrow?")
    sent = llm.asked("You are an assistant")[0]["messages"]
    assert [each["role"] for each in sent[:5]] == ["system", "user", "assistant", "tool", "tool"]
    assert [each["id"] for each in sent[2]["tool_calls"]] == ["a", "b"]
    assert ("extra_content" in sent[2]["tool_calls"][0]) == (form == "chat")
    assert "iVBOR" not in str(sent)


@pytest.mark.parametrize("form", FORMS)
def test_a_withdrawn_result_keeps_its_form_and_nothing_else(memory, store, form):
    memory.remember("High water at noon.", id="tide")
    (chat := memory.conversation("c")).extend(FORMS[form])
    memory.delete("tide")
    assert [list(each) for each in chat.window()] and b"High water" not in stored_bytes(store)
    assert [set(each) for each in chat.window()] == [set(each) for each in FORMS[form]]


def test_a_window_never_parts_a_call_from_its_reasoning_or_result(memory):
    (items := memory.conversation("items")).extend(FORMS["responses"][:6])
    assert items.window(last=2, summary=False) == FORMS["responses"][1:6]
    items.rollback(2)
    assert items.window() == FORMS["responses"][:1]
    blocks = memory.conversation("blocks")
    blocks.extend([FORMS["anthropic"][2], {"role": "user", "content": [result("b", "Calm.")]}])
    assert blocks.window()[0]["content"][1:] == [use("b")]


def test_an_sdk_object_is_taken_and_a_typo_is_not(memory):
    given = {"role": "assistant", "content": None, "refusal": "No."}
    assert memory.conversation("c").append(ChatCompletionMessage(**given)).as_given() == given
    for bad in ({"content": "Hi.", "timestmap": 1}, {"role": "assistant", "tool_calls": [{}]}):
        with pytest.raises(InvalidInput):
            memory.conversation("c").append(bad)


def test_a_system_message_replaces_the_one_before_until_it_is_rolled_back(memory):
    chat = memory.conversation("c")
    chat.extend(
        [{"role": "system", "content": "Old."}, "Hi.", {"role": "system", "content": "New."}]
    )
    assert [each["content"] for each in chat.window()] == ["New.", "Hi."]
    chat.rollback(1)
    assert [each["content"] for each in chat.window()] == ["Old.", "Hi."]
