"""A reply that outlasts its caller, and that another process rejoins."""

import pytest
from fake_llm import SlowStream
from reaching import reached
from servers import eventually

CHATTING = "You are an assistant with a memory"
KEY = "The spare key is under the anvil."


@pytest.fixture
def begin(llm_memory, llm):
    """Begins a reply that cites a source and then stalls, and leaves it."""
    llm_memory.add(KEY, id="key")
    llm.on(CHATTING, SlowStream("Under the anvil [1]. More.", delay=60, at_once=4))

    def begin_(memory):
        events = memory.conversation("c").chat("Where is the spare key?", background=True)
        draft = next(data for type, data in events if type == "draft" and "[1]" in data.content)
        events.close()
        return draft

    return begin_


def test_it_is_rejoined_from_elsewhere_and_stopped(begin, llm_memory, open_memory, cli):
    with reached(llm_memory, "remote") as remote:
        (citation,) = begin(remote).citations
    assert (citation.source_ids, citation.span.start, citation.span.end) == (["key"], 0, len(KEY))
    with reached(open_memory(), "remote") as other:
        events = (conversation := other.conversation("c")).rejoin()
        assert next(data for _, data in events if "[1]" in data.content).citations == [citation]
        assert conversation.interrupt()
        type, reply = list(events)[-1]
        assert (type, reply.status, reply) == ("done", "interrupted", conversation.messages()[1])
        assert list(conversation.rejoin()) == []

    assert "No reply" in cli("conversation", "c", "--follow").output
    cli("conversation", "c", "--fork", "d", "--at", "0")
    assert cli("conversation", "d").output == "  0 user: Where is the spare key?\n"
    cli("conversation", "c", "--delete")
    assert cli("conversations").output.split()[:3] == ["d", "1", "message"]


def test_its_draft_goes_with_its_source_and_closing_stores_it(begin, llm_memory, open_memory):
    begin(llm_memory)
    other = open_memory()
    eventually(lambda: "anvil" in next(other.conversation("c").rejoin()).data.content)
    other.delete("key")
    assert "anvil" not in str(next(other.conversation("c").rejoin(), ""))
    llm_memory.close()
    assert other.conversation("c").messages()[-1].status == "withdrawn"
