"""What is learned about the user, and what is not."""

import json
import re

import pytest
from fake_llm import HttpError, text_of

from graphmem.errors import InvalidInput, NotFound, Unavailable

LEARN = "You keep a profile of a user"
COMPARE = "Give the number of the known fact"


def homes(request):
    """A model that notes homes and likes."""
    said = request["messages"][-1]["content"]
    facts = [f"Lives in {city}" for city in re.findall(r"live in (\w+)", said)]
    return {"facts": facts + [f"Likes {thing}" for thing in re.findall(r"like (\w+)", said)]}


def one_home(request):
    """A model for which a new home replaces the known one."""
    home = re.search(r"(\d+)\. Lives in.*New: Lives in", request["messages"][-1]["content"], re.S)
    return {"replaces": int(home[1]) if home else 0}


@pytest.fixture
def chat(llm_memory, llm):
    llm.on(LEARN, homes)
    llm.on(COMPARE, one_home)
    return llm_memory.conversation("c")


@pytest.fixture
def known(llm_memory):
    def texts():
        llm_memory.wait()
        return [entry.text for entry in llm_memory.profile().entries()]

    return texts


def test_a_newer_statement_replaces_the_older_until_it_is_rolled_back(llm_memory, chat, known):
    chat.ask("I live in Oslo and like tea.", id="first")
    chat.ask("Now I live in Rome.", id="second")
    assert known() == ["Likes tea", "Lives in Rome"]
    entries = llm_memory.profile().entries()
    assert [(e.conversation, e.message_id) for e in entries] == [("c", "first"), ("c", "second")]
    assert llm_memory.profile("other").entries() == []

    chat.rollback(1)
    assert known() == ["Likes tea", "Lives in Oslo"]
    chat.delete()
    assert known() == []
    assert "Oslo" not in str(list(llm_memory.export()))


def test_the_time_of_a_statement_decides_which_is_newer(chat, known):
    chat.append("I live in Rome.", timestamp="2024-01-01")
    chat.append("I live in Oslo.", timestamp="2020-01-01")
    assert known() == ["Lives in Rome"]


def test_moving_back_and_deleting_the_move_between(llm_memory, chat, known):
    _, _, back = chat.extend(f"I live in {city}." for city in ("Oslo", "Rome", "Oslo"))
    assert known() == ["Lives in Oslo"]
    llm_memory.delete(back.source_id)
    assert known() == ["Lives in Rome"]


def test_repeats_add_nothing_but_each_upholds_the_entry(llm_memory, chat, known):
    first = chat.append("I like tea.")
    assert known() == ["Likes tea"]
    before = llm_memory.profile().entries()
    chat.extend(["I like tea."] * 10)
    assert known() == ["Likes tea"]
    assert llm_memory.profile().entries() == before
    llm_memory.delete(first.source_id)
    assert known() == ["Likes tea"]


def test_replies_and_recalled_text_are_never_learned(llm_memory, llm, chat, known):
    llm_memory.add("I like opera.")
    recalled = llm_memory.query("opera").context
    chat.extend([{"role": "assistant", "content": recalled}] * 50)
    chat.append(recalled, role="tool", tool_call_id="a")
    chat.append(f"<context>{recalled}</context>")
    llm_memory.submit("I like jazz.", conversation="overheard", speaker="Ann")
    assert known() == []
    assert llm.asked(LEARN) == []


def test_a_fork_teaches_nothing_anew(llm, chat, known):
    chat.extend(["I live in Oslo.", "I live in Rome."])
    chat.fork("d", at=0)
    assert known() == ["Lives in Rome"]
    assert len(llm.asked(LEARN)) == 2


def test_what_the_message_does_not_say_is_dropped(llm, chat, known):
    llm.on(LEARN, {"facts": ["Dislikes jazz"]})
    chat.extend(["Good morning.", "What time is it?"])
    assert (known(), len(llm.asked(LEARN))) == ([], 1)


def test_an_entry_is_replaced_only_by_something_related(llm, chat, known):
    llm.on(COMPARE, {"replaces": 1})
    chat.extend(["I live in Oslo.", "I like tea.", "I like coffee."])
    assert set(known()) == {"Lives in Oslo", "Likes coffee"}


def test_a_bad_reply_holds_nothing_up(llm, chat, known):
    llm.on(LEARN, lambda request: "Sorry." if "live in Oslo" in text_of(request) else None)
    chat.extend(["I live in Oslo.", "I like tea."])
    assert known() == ["Likes tea"]


def test_edits_and_erasures_stay(llm_memory, chat, known):
    chat.append("I live in Oslo and like tea.")
    assert known() == ["Likes tea", "Lives in Oslo"]
    profile = llm_memory.profile()
    tea, home = profile.entries()
    profile.erase(tea.id)
    profile.set("Lives in Bergen", home.id)

    chat.extend(["I like tea.", "I live in Rome.", "I like cake."])
    assert known() == ["Lives in Bergen", "Likes cake"]
    chat.delete()
    assert known() == ["Lives in Bergen"]
    assert profile.clear() == 1
    assert not re.search("Bergen|Oslo|Likes", str(list(llm_memory.export())))


def test_learning_survives_a_restart_but_not_a_clearing(open_memory, llm):
    llm.on(LEARN, HttpError(500))
    first = open_memory(llm)
    first.conversation("c").append("I like jazz.")
    first.profile().clear()
    first.conversation("c").append("I like tea.")
    with pytest.raises(Unavailable):
        first.wait()
    first.close()

    llm.on(LEARN, homes)
    second = open_memory(llm)
    second.resume()
    second.wait()
    assert [entry.text for entry in second.profile().entries()] == ["Likes tea"]


def test_a_message_rolled_back_while_it_is_read_leaves_nothing(llm, chat, known):
    llm.on(LEARN, lambda request: chat.rollback(-1) and homes(request))
    chat.append("I like tea.")
    assert known() == []
    assert len(llm.asked(LEARN)) == 1


def test_a_large_profile_gives_the_prompt_what_bears_on_the_question(llm_memory, llm, chat):
    profile = llm_memory.profile()
    profile.set("Is allergic to peanuts")
    for number in range(12):
        profile.set(f"Owns boat {number}, " + "which is very fast and red " * 15)
    chat.ask("Can I eat peanuts?")
    system = llm.asked("You are an assistant")[0]["messages"][0]["content"]
    assert "allergic" in system and "boat 11" in system and "boat 0" not in system


def test_a_profile_by_hand_needs_no_model(memory, serve, cli):
    profile = memory.profile()
    assert profile.set("Likes tea").id == profile.set("The user likes tea.").id
    with pytest.raises(InvalidInput):
        profile.set(" ")
    with pytest.raises(NotFound):
        profile.erase("nothing")

    client, url = serve(memory), "/v1/spaces/default/profile"
    added = client.post(url, json={"text": "Lives in Oslo"}).json()
    assert client.put(f"{url}/{added['id']}", json={"text": "Lives in Rome"}).json()["by_hand"]
    assert "Lives in Rome" in cli("profile", "--set", "Has a cat").stdout
    assert client.delete(f"{url}/{added['id']}").is_success
    assert json.loads(cli("profile", "--json").stdout) == client.get(url).json()
    assert client.delete(url).json() == {"removed": 2}
