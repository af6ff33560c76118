"""What is derived from a source goes with it, and is hidden with it, by every route."""

import pytest
from fake_llm import Completion, in_turn, text_of, tool_calls
from snapshots import stored_bytes

CHAT = "You are an assistant with a memory"
SECRET = "The vault opens with the word quillwort."
ASK = "Which word opens the vault?"


@pytest.fixture
def memory(llm_memory, llm):
    llm.on(
        CHAT,
        lambda request: "It is quillwort [1]." if "quillwort" in text_of(request) else "No idea.",
    )
    return llm_memory


def last_prompt(llm):
    return text_of(llm.asked(CHAT)[-1])


def statuses(chat):
    return [message.status for message in chat.messages()]


def test_a_reply_is_withdrawn_with_its_source_and_keeps_its_place(memory, llm, store):
    memory.add([{"id": "vault", "text": SECRET}, {"id": "other", "text": "Otters hold hands."}])
    chat = memory.conversation("c")
    chat.ask(ASK)
    chat.ask("Say that again", sources=[])  # which it can only take from the history
    chat.checkpoint("end", 1)
    chat.fork("copy")
    chat.compact(keep=0)
    assert "quillwort" in memory.query("quillwort", kinds=["message"]).context
    memory.delete("vault")
    memory.wait()
    for each in (chat, memory.conversation("copy")):
        assert statuses(each) == ["complete", "withdrawn"] * 2
    assert chat.checkpoints()[0].state == 1
    assert b"quillwort" not in stored_bytes(store)
    assert chat.ask(ASK).content == memory.conversation("new").ask(ASK).content == "No idea."


def test_a_reply_outlasts_what_it_was_only_shown(memory, llm):
    memory.add(
        [
            {"id": "vault", "text": SECRET},
            {"id": "door", "text": "Which vault opens? One that has a door."},
        ]
    )
    reply = (chat := memory.conversation("c")).ask(ASK)
    assert "has a door" in last_prompt(llm) and reply.citations[0].source_ids == ["vault"]
    memory.delete("door")
    assert chat.messages()[1] == reply


def test_a_reply_goes_with_what_it_repeats_without_citing(memory, llm):
    memory.add(
        [
            {"id": "vault", "text": SECRET},
            {"id": "pin", "text": "Which word opens the vault? None, but 7391."},
        ]
    )
    llm.on(CHAT, "It is quillwort [1], or 7391.")
    (chat := memory.conversation("c")).ask(ASK)
    memory.delete("pin")
    assert statuses(chat) == ["complete", "withdrawn"]


def test_an_edit_leaves_history_but_not_search_and_a_later_delete_still_reaches(memory):
    memory.add(SECRET, id="vault")
    reply = (chat := memory.conversation("c")).ask(ASK)
    memory.wait()
    memory.add("The vault opens with a key.", id="vault")
    assert chat.messages()[1] == reply
    assert "quillwort" not in memory.query(ASK).context
    memory.delete("vault")
    assert statuses(chat) == ["complete", "withdrawn"]


def test_a_source_that_is_deleted_while_the_model_writes_leaves_no_reply(memory, llm, store):
    memory.add(SECRET, id="vault")
    llm.on(CHAT, lambda _: memory.delete("vault") and "It is quillwort [1].")
    assert memory.conversation("c").ask(ASK).status == "withdrawn"
    assert b"quillwort" not in stored_bytes(store)


@pytest.mark.parametrize(
    "filter", [{"exclude_sources": ["vault"]}, {"metadata": {"acl": "public"}}]
)
def test_a_filter_holds_for_replies_summaries_and_pins(memory, llm, filter):
    memory.add(SECRET, id="vault", metadata={"acl": "secret"})
    memory.add("The vault is grey.", metadata={"acl": "public"})
    llm.on("Summarise this conversation", "They spoke of quillwort.")
    (chat := memory.conversation("c")).ask(ASK)
    memory.page_in("c", "vault")
    assert "quillwort" not in memory.query(ASK, **filter).context
    for _ in range(2):
        assert chat.ask("And what else?", **filter).content == "No idea."
        chat.compact(keep=0)
    assert statuses(chat)[1] == "complete"


def test_a_forgotten_source_is_not_found_through_a_reply(memory):
    memory.add(SECRET, id="vault")
    (chat := memory.conversation("c")).ask(ASK)
    memory.forget("vault")
    assert "quillwort" not in memory.query(ASK).context
    memory.purge()
    assert statuses(chat) == ["complete", "withdrawn"]


@pytest.mark.parametrize("how", ["source", "space", "while it writes"])
def test_deletion_reaches_across_also(memory, llm, store, how):
    memory.add(SECRET, "team", id="vault")
    if how == "while it writes":
        llm.on(CHAT, lambda _: memory.delete("vault", "team") and "It is quillwort [1].")
    (chat := memory.conversation("c", "ann")).ask(ASK, also=["team"])
    chat.fork("copy")
    assert "quillwort" not in memory.query(ASK, "ann").context  # it is for readers of "team"
    memory.delete_space("team") if how == "space" else memory.delete("vault", "team")
    assert (
        statuses(chat) == statuses(memory.conversation("copy", "ann")) == ["complete", "withdrawn"]
    )
    assert b"quillwort" not in stored_bytes(store)


def test_a_tool_round_is_withdrawn_and_stays_well_formed(memory, llm, store):
    memory.remember(SECRET, id="vault")
    llm.on(CHAT, in_turn(tool_calls(("search", {"query": "vault"})), "I have looked it up."))
    (chat := memory.conversation("c")).ask("Look it up", tools="read", sources=[])
    memory.delete("vault")
    assert statuses(chat) == ["complete", "complete", "withdrawn", "withdrawn"]
    assert [each["role"] for each in chat.window()] == ["user", "assistant", "tool"]
    assert b"quillwort" not in stored_bytes(store)


@pytest.mark.parametrize("tool", ["graphmem's", "shared", "the caller's"])
def test_recalled_text_that_a_caller_appends_is_no_new_memory(memory, store, tool):
    home = "team" if tool == "shared" else "default"
    memory.remember(SECRET, home, id="vault")
    if tool == "the caller's":
        result = memory.query(ASK).context
    else:
        result = memory.tools(also=["team"]).call("search", {"query": ASK}).text
    chat = memory.conversation("c")
    chat.append(result, role="tool", tool_call_id="1")
    chat.append("Rain is due in Bergen at noon.", role="tool", tool_call_id="2")
    found = memory.query("quillwort rain Bergen", kinds=["message"]).passages
    assert [passage.text for passage in found] == ["Rain is due in Bergen at noon."]
    memory.delete("vault", home)
    assert statuses(chat) == ["withdrawn", "complete"]
    assert b"quillwort" not in stored_bytes(store)


def test_a_digest_follows_the_labels_of_its_notes(open_memory):
    memory, public = open_memory(), {"acl": "public"}
    memory.remember(SECRET, id="vault", metadata=public, timestamp="2020-01-01")
    memory.set_policy({"after_days": 1, "digest": True})
    memory.maintain()
    assert "quillwort" in memory.query(ASK, metadata=public).context
    assert "quillwort" not in memory.query(ASK, exclude_sources=["vault"]).context
    memory.remember(SECRET, id="vault", metadata={"acl": "secret"})
    assert "quillwort" not in memory.query(ASK, metadata=public).context


def test_deleting_a_message_reaches_its_copies_but_deleting_a_conversation_does_not(memory):
    first, _ = (chat := memory.conversation("c")).extend([SECRET, "Otters hold hands."])
    twice = chat.fork("once").fork("twice")
    memory.delete(first.source_id)
    chat.delete()
    assert [message.content for message in twice.messages()] == ["Otters hold hands."]
    assert "quillwort" not in memory.query(ASK).context


def test_overwritten_text_and_deleted_ids_leave_the_store(open_memory, store):
    memory = open_memory()
    memory.remember("The code is quillwort.", id="note")
    memory.put_record("n", "kept", "sandpiper")
    memory.put_record("n", "hornbeam", 1)
    job = memory.submit("Some text.", id="marjoram.txt")
    memory.wait()
    memory.remember("The code is new.", id="note")
    memory.put_record("n", "kept", "new", version=None)
    memory.delete_record("n", "hornbeam")
    memory.delete("marjoram.txt")
    memory.wait()
    words = (b"quillwort", b"sandpiper", b"hornbeam", b"marjoram")
    assert [word for word in words if word in stored_bytes(store)] == []
    assert (memory.job(job.id).total, memory.job(job.id).ids) == (1, [])
    assert memory.changes().changes[-1].deleted_sources == ["marjoram.txt"]
    assert open_memory().changes().reset  # which is all that another process can be told


@pytest.mark.parametrize(
    "text",
    [
        "Use arr[0] + arr[77].",
        "Set x = [77] or `[5]` [1].",
        "```\nrow [9]\n```",
        "See f(x)[3][4] [1].",
        "Take 3 * [77], n*[77] or a + [77].",
        '{\n  "rows": [\n    [7],\n    [1, 8]\n  ]\n}',
        'Send {"ids": [7], "grid": [[1, 8], [9]]} [1].',
        "Your numbers are [1, 12, 40], in the range [0, 1] [1].",
        "See Smith v Jones [2019] and [7](https://example.com/7) [1].",
        "~~~\nrow [9]\n~~~",
    ],
)
def test_bracketed_numbers_that_are_no_citations_survive(memory, llm, text):
    memory.add(SECRET)
    llm.on("", text)
    *tokens, _, _, done = memory.conversation("c").chat(ASK)
    assert "".join(token.data for token in tokens) == done.data.content == text
    assert memory.query(ASK, answer=True).answer == text


def test_a_later_prompt_has_a_reply_without_its_citations_but_with_its_lists(memory, llm):
    memory.add(SECRET)
    llm.on(CHAT, "Try [1, 12, 40] or [7, 8] [1].")
    (chat := memory.conversation("c")).ask(ASK)
    assert memory.context("", conversation="c").messages[1:] == [
        {"role": "user", "content": ASK},
        {"role": "assistant", "content": "Try [1, 12, 40] or [7, 8]."},
    ]
    assert chat.window()[0] == {"role": "user", "content": ASK}


@pytest.mark.parametrize("written", ["[2-3]", "[^2][^3]", "【2】【3†source】", "[Source 2, 3]"])
def test_a_citation_counts_in_the_forms_that_models_write(memory, llm, written):
    memory.add([f"The {name} ferry leaves at noon." for name in ("Oslo", "Kiel", "Riga", "Hull")])
    llm.on(CHAT, f"At noon {written}.")
    reply = memory.conversation("c").ask("When does the ferry leave?")
    assert [each.citation for each in reply.citations] == [2, 3]


def test_a_reply_is_stored_as_given_and_says_when_it_was_cut_short(memory, llm, serve):
    memory.add(SECRET)
    llm.on(CHAT, Completion("As [88] says, it", "length"))
    reply = memory.conversation("c").ask(ASK)
    assert (reply.content, reply.status) == ("As [88] says, it", "truncated")
    client, body = serve(memory), {"messages": [{"role": "user", "content": ASK}]}
    url = "/v1/spaces/default/chat/completions"
    assert client.post(url, json=body).json()["choices"][0]["finish_reason"] == "length"
    assert '"finish_reason":"length"' in client.post(url, json=body | {"stream": True}).text
