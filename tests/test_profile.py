"""What is learned about the user, and what is not."""

import json
import re

import pytest
from fake_llm import EXTRACTION, TURNS, HttpError, passages_of, text_of
from servers import eventually

from graphmem.errors import InvalidInput, NotFound, Unavailable
from graphmem.rows import Extraction, RawFact


def homes(request):
    """A model that notes homes and likes, and for which a new home replaces the last."""
    facts = []
    home = "".join(re.findall(r"(K\d+) home", request["messages"][-1]["content"]))
    for number, _, line in passages_of(request):
        for city in re.findall(r"live in (\w+)", line):
            facts.append(fact(number, f"Lives in {city}", subject="home", replaces=home))
        facts += [fact(number, f"Likes {thing}") for thing in re.findall(r"like (\w+)", line)]
        home = number if re.search("ives? in", line) else home
    return stating(*facts)(request)


def fact(message, text, subject="", replaces=""):
    return message, f"{subject} | {text} | replaces={replaces}"


def stating(*facts):
    def reply(request):
        turns = [{"id": n, "entities": [], "facts": []} for n, _, _ in passages_of(request)]
        for turn in turns:
            turn["profile"] = [line for number, line in facts if number == turn["id"]]
            turn["importance"] = 8 if turn["profile"] else 1
        return {"passages": turns}

    return reply


@pytest.fixture
def chat(llm_memory, llm):
    llm.on(TURNS, homes)
    return llm_memory.conversation("c")


@pytest.fixture
def known(llm_memory):
    def texts():
        llm_memory.wait()
        return [entry.text for entry in llm_memory.profile().entries()]

    return texts


def test_a_message_that_was_forgotten_unread_is_read_once_restored(llm_memory, chat, known):
    ids = llm_memory.forget(chat.append("I live in Oslo.").source_id)
    assert known() == []
    llm_memory.unforget(ids)
    assert known() == ["Lives in Oslo"]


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
    assert llm.asked(TURNS) == []


def test_a_fork_teaches_nothing_anew(llm, chat, known):
    chat.extend(["I live in Oslo.", "I live in Rome."])
    chat.fork("d", at=0)
    assert known() == ["Lives in Rome"]
    assert [len(passages_of(request)) for request in llm.asked(TURNS)] == [2]


def test_what_the_message_does_not_say_is_dropped(llm, chat, known):
    llm.on(TURNS, stating(fact(1, "Dislikes jazz")))
    chat.extend(["Good morning.", "What time is it?"])
    assert (known(), len(llm.asked(TURNS))) == ([], 1)


def test_an_entry_is_replaced_only_by_something_related(llm, chat, known):
    said = ["Lives in Oslo", "Likes tea", "Likes coffee"]
    llm.on(TURNS, stating(*(fact(n, text, replaces=n - 1) for n, text in enumerate(said, 1))))
    chat.extend(["I live in Oslo.", "I like tea.", "I like coffee."])
    assert set(known()) == {"Lives in Oslo", "Likes coffee"}


def test_entries_are_dated_grouped_and_keep_what_they_replaced(llm_memory, chat, known):
    chat.append("I live in Oslo.", timestamp="2020-01-05")
    known()
    chat.append("I live in Rome.", timestamp="2024-03-06")
    assert known() == ["Lives in Rome"]
    (entry,) = llm_memory.profile().entries()
    assert (entry.subject, [each.text for each in entry.replaced]) == ("home", ["Lives in Oslo"])
    assert "- home: Lives in Rome (2024-03-06)" in llm_memory.context("Hi").text
    assert "- home: Lives in Oslo" in llm_memory.context("Hi", as_of="2022-01-01").text
    found = llm_memory.query("Where does the user live?", kinds=["profile"]).passages
    assert [each.text for each in found] == ["Lives in Rome"]


def test_typos_and_relative_dates_are_put_right(llm_memory, llm, chat, known):
    llm.on(TURNS, stating(fact(1, "Is vegetarian"), fact(2, "Starts a course next Friday")))
    chat.append("im vegitarain", timestamp="2024-03-02")
    chat.append("my course starts next friday", timestamp="2024-03-03")
    assert known() == ["Is vegetarian", "Starts a course next Friday (2024-03-08)"]


def test_an_entry_goes_with_any_message_whose_words_it_took(llm_memory, llm, chat, known):
    llm.on(TURNS, stating(fact(2, "Has a ferret named Quillwort")))
    first, _ = chat.extend(["Quillwort is asleep.", "I have a ferret."])
    assert len(known()) == 1
    llm_memory.delete(first.source_id)
    assert known() == [] and "Quillwort" not in str(list(llm_memory.export()))


def test_a_date_that_the_model_worked_out_is_kept_and_owed_to_nothing(llm_memory, llm, chat, known):
    said = ["Has a scan on Tuesday 17 November 2026", "Got a cat in November 2026"]
    llm.on(TURNS, stating(*map(fact, (1, 2), said)))
    scan = chat.append("my scan is on 17 November 2026", timestamp="2026-11-09")
    chat.append("we got a cat today", timestamp="2026-11-10")
    assert known() == said
    llm_memory.delete(scan.source_id)
    assert known() == said[1:]


@pytest.mark.parametrize("speaker", [None, "Noor"])
def test_i_the_user_and_their_name_are_one_entity(llm_memory, llm, speaker):
    said = {
        "I keep bees.": RawFact("I", "keeps", "bees"),
        "im Noor": RawFact("User", "is named", "Noor"),
        "The user rows skiffs.": RawFact("The user", "rows", "skiffs"),
        "Noor bakes bread.": RawFact("Noor", "bakes", "bread"),
    }
    llm.extract_with(lambda text: Extraction({said[text].subject: "Person"}, [said[text]]))
    chat = llm_memory.conversation("c")
    sent = [chat.append(text, name=speaker).source_id for text in list(said)[:2]]
    llm_memory.remember("The user rows skiffs.")
    llm_memory.add("Noor bakes bread.")
    llm_memory.wait()
    user = llm_memory.entity("User")
    assert (user.name, user.id) == ("Noor", llm_memory.entity("Noor").id)
    assert sorted(each.object for each in user.facts) == ["bees", "bread", "skiffs"]

    llm_memory.delete(sent if speaker else sent[1])
    assert llm_memory.entity("User").id != llm_memory.entity("Noor").id


def test_an_entry_is_forgotten_with_its_message_and_outlives_an_expiry(llm_memory, chat, known):
    said = chat.append("I like tea.")
    assert known() == ["Likes tea"]
    llm_memory.forget(said.source_id)
    assert known() == [] and not llm_memory.query("tea").found
    llm_memory.unforget(said.source_id)
    chat.set_ttl(1)
    assert eventually(lambda: not chat.messages())
    assert known() == ["Likes tea"] and llm_memory.query("tea").found


def test_live_chat_is_read_in_one_pass_and_searchable_before(llm_memory, llm, chat, known):
    for number in range(12):
        chat.append(f"I like dish{number}.")
        assert f"dish{number}" in llm_memory.query(f"dish{number}").context
    llm_memory.remember("A note does not wait for them.")
    assert eventually(lambda: llm_memory.status().pending == 12)
    assert not llm.asked(TURNS) and len(llm.asked(EXTRACTION)) == 1
    assert len(known()) == 12
    assert len(llm.asked(TURNS)) == 1 and len(llm.asked(EXTRACTION)) == 2


def test_one_cheap_call_gives_facts_profile_and_importance(llm_memory, llm, chat, known):
    def reply(request):
        turns = stating(fact(1, "Is allergic to penicillin"))(request)
        turns["passages"][1] |= {"entities": ["Oslo | Place"], "facts": ["I | flew to | Oslo"]}
        return turns

    llm.on(TURNS, reply)
    chat.append("Noted. Are you allergic to anything?", role="assistant")
    said = ["just penicillin", "I flew to Oslo.", *(f"ok, thanks for no {n}" for n in range(18))]
    first, second, *_ = chat.extend(said)
    note = llm_memory.remember("Book a taxi.", conversation="c")
    assert known() == ["Is allergic to penicillin"]
    (request,) = llm.asked("")
    assert "(Was asked: Are you allergic to anything?) just penicillin" in text_of(request)
    assert llm_memory.status().usage.prompt_tokens < 10 * sum(m.tokens for m in chat.messages())
    assert "User flew to Oslo" in str(llm_memory.entity("Oslo").facts[0])
    rated = [llm_memory.evidence(id)[0] for id in (first.source_id, second.source_id, note.id)]
    assert [each.importance for each in rated] == [0.8, 0.1, 0.1]


def test_enough_text_is_read_without_a_pause(llm_memory, chat):
    chat.extend(["I like tea. " + "It is a fine day for a walk. " * 30] * 5)
    assert eventually(llm_memory.profile().entries)


def test_a_bad_reply_holds_nothing_up(llm, chat, known):
    llm.on(TURNS, lambda request: "Sorry." if "live in Oslo" in text_of(request) else None)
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
    llm.on(TURNS, HttpError(500))
    first = open_memory(llm)
    first.conversation("c").append("I like jazz.")
    first.profile().clear()
    first.conversation("c").append("I like tea.")
    with pytest.raises(Unavailable):
        first.wait()
    first.close()

    llm.on(TURNS, homes)
    second = open_memory(llm)
    second.resume()
    second.wait()
    assert [entry.text for entry in second.profile().entries()] == ["Likes tea"]


def test_a_message_rolled_back_while_it_is_read_leaves_nothing(llm, chat, known):
    llm.on(TURNS, lambda request: chat.rollback(-1) and homes(request))
    chat.append("I like tea.")
    assert known() == []
    assert len(llm.asked(TURNS)) == 1


def test_a_large_profile_gives_the_prompt_what_bears_on_the_question(llm_memory, llm, chat):
    profile = llm_memory.profile()
    profile.set("Is allergic to peanuts")
    for number in range(12):
        profile.set(f"Owns boat {number}, " + "which is very fast and red " * 15)
    chat.ask("Can I eat peanuts?")
    system = llm.asked("You are an assistant")[0]["messages"][0]["content"]
    assert "allergic" in system and "boat 11" in system and "boat 0" not in system


def test_a_short_budget_keeps_what_matters_before_what_is_new(llm_memory, llm, chat, known):
    def reply(request):
        turns = stating(fact(1, "Is allergic to penicillin"), fact(2, "Likes the new team"))(
            request
        )
        turns["passages"][1]["importance"] = 3
        return turns

    llm.on(TURNS, reply)
    chat.extend(["I am allergic to penicillin.", "I like my new team."])
    assert len(known()) == 2
    standing = llm_memory.context("Hi", max_tokens=320).messages[0]["content"]
    assert "penicillin" in standing and "team" not in standing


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
