"""The OpenAI-compatible endpoint, through the real SDK."""

import openai
import pytest
from fake_llm import Completion, FakeLLM, HttpError, SlowStream, in_turn, text_of, tool_calls

QUESTION = "Who founded Halcyon Tidal?"
ASKED = [{"role": "user", "content": QUESTION}]
REPLY = "Ada Brandt did [1]."
PICTURE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}


@pytest.fixture
def connect(memory, open_memory, llm, serve):
    memory.add("Ada Brandt founded Halcyon Tidal.", "harbour", id="ada")
    memory.add("Halcyon Tidal was founded with money from Moira Keane.", "bank", id="loan")
    llm.on(QUESTION, REPLY)

    def connect_(space="harbour", key="none", **settings):
        url = serve(open_memory(llm, **settings)).base_url.join(f"/v1/spaces/{space}")
        return openai.OpenAI(base_url=str(url), api_key=key, max_retries=0)

    return connect_


def complete(client, messages=ASKED, model="graphmem", **more):
    return client.chat.completions.create(model=model, messages=messages, **more)


def test_a_completion_is_grounded_and_cited(connect, llm, memory):
    completion = complete(connect())
    type(completion).model_validate(completion.to_dict())
    (choice,) = completion.choices
    assert (choice.message.content, choice.finish_reason) == (REPLY, "stop")
    assert [(c["citation"], c["source_id"]) for c in completion.citations] == [(1, "ada")]
    assert completion.usage.total_tokens == memory.status("harbour").usage.tokens > 0
    prompt = text_of(llm.requests[-1])
    assert "Ada Brandt founded" in prompt and "Moira" not in prompt
    assert memory.status("harbour").sources == 1


def test_calls_that_share_an_id_keep_their_own_results(connect, llm):
    calls = [tool_calls(("weather", {"city": city})) for city in ("Oslo", "Rome")]
    llm.on("You are an assistant", in_turn(*calls, "Go south."))
    tools = [{"type": "function", "function": {"name": "weather"}}]
    client, how = connect(), {"tools": tools, "extra_body": {"conversation": "c"}}
    history = [{"role": "user", "content": "Where is it dry?"}]
    for result in ("rain", "sun"):
        history.append(complete(client, history, **how).choices[0].message)
        history.append({"role": "tool", "tool_call_id": "call_0", "content": result})
    history.append(complete(client, history, **how).choices[0].message)
    complete(client, [*history, {"role": "user", "content": "Thanks."}], **how)
    sent = llm.asked("You are an assistant")[-1]["messages"]
    assert [each["content"] for each in sent[2:6]] == [None, "rain", None, "sun"]
    assert [each["tool_calls"] for each in sent[2:6:2]] == [each.tool_calls for each in calls]


def test_a_completion_streams(connect):
    client = connect(answer_cache=False)
    *chunks, last = complete(client, stream=True)
    assert chunks[0].choices[0].delta.role == "assistant" and len(chunks) > 1
    assert "".join(chunk.choices[0].delta.content for chunk in chunks) == REPLY
    assert last.choices[0].finish_reason == "stop" and last.citations[0]["source_id"] == "ada"
    usage = {"include_usage": True}
    with client.chat.completions.stream(
        model="any", messages=ASKED, stream_options=usage
    ) as stream:
        whole = stream.get_final_completion()
    assert whole.choices[0].message.content == REPLY and whole.usage.total_tokens > 0


def test_what_front_ends_send_is_accepted(connect, llm):
    call = {"id": "1", "type": "function", "function": {"name": "time", "arguments": "{}"}}
    messages = [
        {"role": "system", "content": ""},
        {"role": "developer", "content": [{"type": "text", "text": "Be brief."}]},
        {"role": "user", "content": [{"type": "text", "text": "See this?"}, PICTURE], "name": ""},
        {"role": "assistant", "content": None, "tool_calls": [call], "refusal": None},
        {"role": "tool", "content": "noon", "tool_call_id": "1"},
        {"role": "assistant", "content": "A harbour.", "reasoning_content": "Hm.", "id": 7},
        {"role": "user", "content": [{"type": "text", "text": QUESTION}]},
    ]
    ignored = {"temperature": 0.7, "max_tokens": 1, "n": 1, "user": "u", "stop": None, "seed": 1}
    unknown = {"top_k": -1, "metadata": {"chat": "1"}, "stream_options": None, "keep_alive": "5m"}
    tools = [{"type": "function", "function": {"name": "time"}}]
    completion = complete(connect(), messages, tools=tools, extra_body=unknown, **ignored)
    assert completion.choices[0].message.content == REPLY
    for text in ("Be brief.", "See this?", "A harbour.", "Ada Brandt founded"):
        assert text in text_of(llm.requests[-1])


def final(client, messages, stream, **more):
    if not stream:
        return complete(client, messages, **more).choices[0]
    with client.chat.completions.stream(model="any", messages=messages, **more) as events:
        return events.until_done().current_completion_snapshot.choices[0]


@pytest.mark.parametrize("stream", [False, True])
def test_the_callers_tools_pass_through_and_the_exchange_is_remembered(
    connect, llm, memory, stream
):
    llm.on("You are an assistant", in_turn(tool_calls(("clock", {})), "Ada Brandt [1], at noon."))
    function = {"name": "clock", "strict": True, "parameters": {"type": "object"}}
    sent = {"tools": [{"type": "function", "function": function}], "temperature": 0.7, "seed": 3}
    more = sent | {"max_tokens": 77, "extra_headers": {"X-Conversation-Id": "c"}}
    client = connect()
    first = final(client, ASKED, stream, **more)
    assert (first.finish_reason, first.message.tool_calls[0].function.name) == (
        "tool_calls",
        "clock",
    )
    assert llm.asked("You are an assistant")[0].items() >= (sent | {"max_tokens": 77}).items()
    result = {"role": "tool", "tool_call_id": first.message.tool_calls[0].id, "content": "noon"}
    history = [*ASKED, first.message.to_dict(), result]
    second = final(client, history, stream, **more)
    assert second.finish_reason == "stop"
    assert llm.asked("You are an assistant")[1]["messages"][-1] == result

    llm.on("Who again?", "Ada Brandt, I said.")
    history += [second.message.to_dict(), {"role": "user", "content": "Who again?"}]
    more["extra_body"] = {"search": {"sources": []}}  # so it can only have it from the history
    final(client, history, stream, **more)
    chat = memory.conversation("c", "harbour")
    assert [each.role for each in chat.messages()] == [m["role"] for m in history] + ["assistant"]
    memory.delete("ada", "harbour")
    assert "Brandt" not in str(chat.messages())


def test_a_new_user_is_remembered_only_with_a_key_that_may_write(connect, llm, memory):
    def say(client, text):
        complete(client, [{"role": "user", "content": text}], extra_body={"conversation": "c"})

    reader, writer = memory.create_key("new", read_only=True), memory.create_key("new")
    say(connect("new", reader), "I keep ferrets.")
    assert not memory.has_space("new")
    for text in ("I keep bees.", "Yes.", "Yes."):
        say(connect("new", writer), text)
    assert len(memory.conversation("c", "new").messages()) == 6
    assert llm.asked("You are an assistant")[-1]["messages"][1]["content"] == "I keep bees."


def test_messages_sent_in_a_row_are_each_remembered_once(connect, llm, memory):
    client, named = connect(), {"extra_headers": {"X-Conversation-Id": "c"}}
    sent = [{"role": "user", "content": text} for text in ("I keep bees.", "Any tips?")]
    sent.append(
        {"role": "assistant", "content": complete(client, sent, **named).choices[0].message.content}
    )
    sent.append({"role": "user", "content": "And hens."})
    llm.on("", HttpError(400))
    with pytest.raises(openai.APIError):
        complete(client, sent, **named)
    llm.on("", "Noted.")
    sent += [{"role": "user", "content": text} for text in ("Four of them.", "Hello?")]
    complete(client, [*sent, {"role": "system", "content": "Be brief."}], **named)
    assert "Be brief." in llm.requests[-1]["messages"][0]["content"]
    log = memory.conversation("c", "harbour").messages()
    stored = [each.content for each in log if each.role == "user"]
    assert stored == [each["content"] for each in sent if each["role"] == "user"]


def test_pictures_formats_and_finish_reasons_pass_through(connect, llm):
    llm.on("You are an assistant", Completion('{"a": [7]', "content_filter"))
    asked = [{"role": "user", "content": [{"type": "text", "text": QUESTION}, PICTURE]}]
    choice = final(connect(), asked, False, response_format={"type": "json_object"})
    assert (choice.message.content, choice.finish_reason) == ('{"a": [7]', "content_filter")
    sent = llm.requests[-1]
    assert sent["messages"][-1]["content"][-1] == PICTURE and "like [1]" not in text_of(sent)
    assert sent["response_format"] == {"type": "json_object"}


def test_only_a_configured_name_picks_a_model(connect, llm):
    with FakeLLM() as other:
        client = connect(models={"smart": {"model": "large", "base_url": other.url}})
        assert [model.id for model in client.models.list()] == ["graphmem", "fake", "smart"]
        for name in ("gpt-4o", "large", other.url):
            assert (
                complete(client, model=name, extra_body={"base_url": other.url}).model == "graphmem"
            )
        assert {request["model"] for request in llm.requests} == {"fake"} and not other.requests
        assert complete(client, model="smart").model == "smart"
        assert other.requests[-1]["model"] == "large"


def test_search_options_and_keys_apply(connect, llm, memory):
    narrow = connect(key=memory.create_key("harbour", read_only=True))
    wide = connect(key=memory.create_key("harbour", also=["bank"]))
    for options in ({"also": ["bank"]}, {"search": {"also": ["bank"]}}):
        with pytest.raises(openai.PermissionDeniedError):
            complete(narrow, extra_body=options)
    assert not llm.requests
    complete(wide, extra_body={"also": ["bank"], "search": {"sources": ["loan"]}})
    prompt = text_of(llm.requests[-1])
    assert "Moira" in prompt and "Ada Brandt founded" not in prompt
    assert complete(narrow).choices[0].message.content == REPLY
    with pytest.raises(openai.AuthenticationError):
        complete(narrow.with_options(api_key="gm_wrong"))


@pytest.mark.parametrize("stream", [False, True])
def test_failures_reach_the_client_as_its_own_errors(connect, llm, stream):
    client = connect()
    bad = {
        "at least 1": [],
        "must be the user's": [*ASKED, {"role": "assistant", "content": "Hm."}],
        "is empty": [{"role": "user", "content": " "}],
    }
    for cause, messages in bad.items():
        with pytest.raises(openai.UnprocessableEntityError, match=cause):
            complete(client, messages, stream=stream)
    llm.on(QUESTION, HttpError(500))
    with pytest.raises(openai.InternalServerError) as raised:
        complete(client, stream=stream)
    assert raised.value.code == "unavailable"


def test_a_failure_in_mid_stream_is_raised(connect, llm):
    llm.on(QUESTION, SlowStream(delay=600, at_once=3))
    stream = complete(connect(llm_timeout=0.5), stream=True)
    assert next(stream).choices[0].delta.content
    with pytest.raises(openai.APIError) as raised:
        list(stream)
    assert raised.value.code == "unavailable"


def test_leaving_hangs_up_on_a_silent_model(connect, llm):
    llm.on(QUESTION, silent := SlowStream(delay=600, at_once=3))
    with complete(connect(), stream=True) as stream:
        next(stream)
    assert silent.disconnected.wait(30)
