"""Forgetting, correcting and erasing, by id and by subject."""

import json
import re

import pytest
from fake_llm import in_turn, text_of, tool_calls
from snapshots import stored_bytes

from graphmem.errors import InvalidInput

TALK = [
    ("user", "I have been seeing Ottoline Brack about my knee."),
    ("assistant", "How is that going?"),
    ("user", "She wants to operate in spring."),
    ("assistant", "Good luck with the surgeon."),
    ("user", "What goes well with lentils?"),
    ("assistant", "Cumin."),
]


@pytest.fixture
def chat(memory):
    (chat := memory.conversation("c")).extend({"role": r, "content": text} for r, text in TALK)
    return chat


def visible(memory, chat):
    asked = "ottoline brack operate surgeon knee"
    found = memory.query(asked).context, memory.context(asked, conversation="c").text
    return str([*found, chat.messages(), chat.window()])


def run(memory, tool, **arguments):
    result, _, data = memory.tools().run(tool, arguments)
    assert not result.is_error, result.text
    return data


@pytest.mark.parametrize("subject", [{"query": "Ottoline"}, {"entity": "Ottoline Brack"}])
def test_a_subject_is_shown_and_then_erased_everywhere(memory, chat, store, subject):
    memory.remember("Pay Ottoline Brack by Friday.")
    memory.forget(memory.remember("Ottoline Brack is away in May.").id)
    memory.remember("Pay the rent by Friday.")
    memory.profile().set("Is a patient of Ottoline Brack")
    memory.put_record("contacts", "surgeon", "Ottoline Brack")
    chat.fork("copy")
    chat.compact(keep=0)
    shown = memory.about(**subject)
    reasons = {match.text: match.why for match in shown}
    assert [reasons.get(text) for _, text in TALK] == ["matches", *["refers"] * 3, None, None]
    assert "operate" in visible(memory, chat)

    assert memory.erase(**subject) == shown
    assert not re.search(b"Ottoline|operate", stored_bytes(store))
    assert [each.content for each in chat.messages()] == [text for _, text in TALK[4:]]
    assert [note.text for note in memory.notes()] == ["Pay the rent by Friday."]
    assert memory.profile().entries() == memory.records("contacts") == []


def booking(arguments):
    call = {"id": "1", "type": "function", "function": {"name": "book", "arguments": arguments}}
    return {"role": "assistant", "content": None, "tool_calls": [call]}


THOUGHT = {"type": "thinking", "thinking": "That means Zoë Brack.", "signature": "x"}
USE = {"type": "tool_use", "id": "1", "name": "book", "input": {"name": "Zoë Brack"}}


@pytest.mark.parametrize(
    "message",
    [
        booking(json.dumps({"with": {"name": "Zoë Brack"}})),
        booking('{"with": "Zoë Brack'),
        {"type": "function_call", "call_id": "1", "name": "book", "arguments": '"Zoë Brack"'},
        {"role": "assistant", "content": [USE]},
        {"role": "assistant", "content": [THOUGHT, {"type": "text", "text": "Done."}]},
        {"role": "assistant", "content": "Done.", "reasoning_content": "So Zoë Brack."},
        {"role": "tool", "tool_call_id": "1", "content": "<context>Zoë Brack</context>"},
        {"role": "system", "content": "The user's surgeon is Zoë Brack."},
        {"role": "user", "content": "See example.com/Zoë_Brack_clinic"},
    ],
)
def test_a_subject_is_erased_from_what_search_never_sees(memory, store, message):
    chat, other = memory.conversation("c"), memory.conversation("other")
    chat.extend(["Book my usual.", message])
    chat.fork("copy")
    other.append(booking('{"with": "Tor Brack"}'))
    assert memory.about("Zoë Brack", conversation="other") == []
    assert memory.about("Zoë Brack", until="2020-01-01") == []
    assert memory.about("Zoë Brack", metadata={"team": "red"}) == []
    assert memory.about("function") == []
    assert {each.conversation for each in memory.erase("Zoë Brack")} == {"c", "copy"}
    assert not re.search("Zo(ë|.+u00eb).Brack".encode(), stored_bytes(store))
    assert [each.content for each in chat.messages()] == ["Book my usual."]
    assert len(other.messages()) == 1


def test_a_filter_alone_erases_tool_calls_too(memory):
    (chat := memory.conversation("c")).extend(["Book my usual.", booking('{"with": "Brack"}')])
    assert [each.text for each in memory.erase(conversation="c")] == ["Book my usual.", "Brack"]
    assert chat.messages() == []


def test_the_tool_forgets_a_call_but_no_system_message(memory):
    rule = {"role": "system", "content": "Never book Brack."}
    (chat := memory.conversation("c")).extend([rule, booking('{"with": "Brack"}')])
    run(memory, "forget", about="Brack")
    assert [each.status for each in chat.messages()] == ["complete", "forgotten"]


def test_a_common_word_of_the_subject_takes_nothing_and_a_filter_narrows(memory):
    memory.remember_all(f"Project {name} is late." for name in ("Wren", "Tern", "Crake", "Rail"))
    memory.remember("Wren has a new lead.", timestamp="2020-02-02")
    assert {m.text for m in memory.about("Project Wren")} == {
        "Project Wren is late.",
        "Wren has a new lead.",
    }
    for subject in ("Project Wren", None):
        assert [m.text for m in memory.about(subject, until="2021-01-01")] == [
            "Wren has a new lead."
        ]
    memory.remember_all(
        ["Ines Lund rows.", "Ines Dahl sails.", "Ines Moe swims.", "Tor Lund runs."]
    )
    assert [m.text for m in memory.about("Ines Lund")] == ["Ines Lund rows."]
    assert memory.erase("Project Dodo") == memory.erase("Wren", "nobody") == []
    with pytest.raises(InvalidInput):
        memory.erase()


def test_the_command_erases_only_when_told_to(cli, chat):
    assert "4 would be erased" in cli("erase", "Ottoline").stdout and len(chat.messages()) == 6
    assert "Erased 4." in cli("erase", "Ottoline", "--yes").stdout and len(chat.messages()) == 2


def test_the_llm_adds_what_gives_the_subject_away(llm_memory, llm):
    def judge(request):
        return {"numbers": list(map(int, re.findall(r"(\d+)\. The solicitor", text_of(request))))}

    llm.on("one subject erased", judge)
    llm_memory.remember_all(["My divorce is final.", "The solicitor split the house.", "Buy milk."])
    llm_memory.erase("my divorce")
    assert [note.text for note in llm_memory.notes()] == ["Buy milk."]


def test_the_tool_forgets_a_subject_until_it_is_restored_or_purged(memory, chat, store):
    before, copy = chat.messages(), chat.fork("copy")
    chat.compact(keep=0)
    ids = run(memory, "forget", about="Ottoline Brack")["ids"]
    assert not re.search("Ottoline|operate", visible(memory, chat) + str(copy.fork("x").messages()))
    assert [each.status for each in chat.messages()] == ["forgotten"] * 4 + ["complete"] * 2
    run(memory, "restore", ids=ids)
    assert chat.messages() == before and "Ottoline" in copy.messages()[0].content
    memory.forget(before[0].source_id)
    memory.purge()
    assert b"Ottoline" not in stored_bytes(store)


@pytest.mark.parametrize("kind", ["message", "note", "profile", "document"])
def test_whatever_search_returns_can_be_corrected_and_forgotten(memory, kind):
    write = {
        "message": memory.conversation("c").append,
        "note": memory.remember,
        "profile": memory.profile().set,
        "document": memory.add,
    }
    write[kind]("The locker number is 31.")

    def found():
        return {i["id"]: i["text"] for i in run(memory, "search", query="locker number")["items"]}

    (old,) = found()
    run(memory, "forget", id=old)
    assert found() == {} and "31." not in memory.context("locker number").text
    run(memory, "restore", ids=[old])
    new = run(memory, "correct", id=old, text="The locker number is 58.")["id"]
    assert found().keys() == ({old, new} if kind == "document" else {new})
    if kind == "profile":
        (entry,) = memory.profile().entries()
        assert "58" in entry.text and "31" in entry.replaced[0].text

    def numbers():
        return sorted(re.findall(r"is (\d+)\.", " ".join(found().values())))

    run(memory, "correct", id=new, text="The locker number is 77.")
    assert run(memory, "restore", ids=[old]) == {"text": "Restored 1."}
    assert numbers() == ["31"] and "77." not in memory.context("locker number").text
    assert memory.unforget(old) == []
    assert memory.unforget(new) == [new]
    assert numbers() == (["31", "58"] if kind == "document" else ["58"])


def test_a_fork_of_a_forgotten_message_is_restored_and_purged_with_it(memory, chat, store):
    ids = memory.forget(chat.messages()[0].source_id)
    fork = chat.fork("copy")
    assert "Ottoline" not in visible(memory, fork)
    memory.unforget(ids)
    assert [each.content for each in fork.messages()] == [text for _, text in TALK]
    assert "Ottoline" in memory.query("Ottoline", conversation="copy").context
    memory.forget(ids)
    fork.fork("later")
    memory.purge()
    assert b"Ottoline" not in stored_bytes(store)


def lockers(memory):
    return [each.text for each in memory.recall("locker number").passages if "locker" in each.text]


def test_correcting_an_old_version_replaces_the_latest(memory):
    old = memory.remember("The locker number is 31.")
    memory.correct(old.id, "The locker number is 58.")
    memory.correct(old.id, "The locker number is 77.")
    assert lockers(memory) == ["The locker number is 77."]


@pytest.mark.parametrize(("to", "number"), [(0, 58), (-1, 31)])
def test_a_rollback_brings_back_what_its_corrections_replaced(memory, to, number):
    chat = memory.conversation("c")
    id = memory.conversation("earlier").append("The locker number is 31.").source_id
    for new in (58, 77, 90):
        chat.append("No, that is wrong.")
        id = memory.correct(id, f"The locker number is {new}.", conversation="c").id
    chat.rollback(to)
    assert lockers(memory) == [f"The locker number is {number}."]


def test_a_rollback_leaves_forgotten_what_was_corrected_again_elsewhere(memory):
    old = memory.remember("The locker number is 31.")
    (chat := memory.conversation("c")).append("No, that is wrong.")
    new = memory.correct(old.id, "The locker number is 58.", conversation="c")
    memory.correct(new.id, "The locker number is 77.")
    chat.rollback(-1)
    assert lockers(memory) == ["The locker number is 77."]


def test_a_document_that_was_forgotten_returns_to_its_correction(memory):
    memory.add("The locker number is 31.", id="locker")
    new = memory.correct("locker", "The locker number is 58.")
    memory.unforget(memory.forget("locker"))
    assert {each.source_id for each in memory.query("locker number").passages} == {"locker", new.id}


def test_a_restored_subject_leaves_replaced_statements_replaced(memory):
    entry = memory.profile().set("Ottoline is my surgeon.")
    new = memory.correct(entry.memory_id, "Ottoline is my dentist.")
    run(memory, "restore", ids=run(memory, "forget", about="Ottoline")["ids"])
    assert [each.source_id for each in memory.recall("Ottoline").passages] == [new.id]


def test_the_turn_that_asks_to_forget_is_forgotten_too(llm_memory, llm):
    llm_memory.remember("Ottoline Brack is my surgeon.")
    forget = tool_calls(("forget", json.dumps({"about": "Ottoline"})))
    llm.on("You are an assistant", in_turn(forget, "Ottoline is forgotten."))
    chat = llm_memory.conversation("c")
    assert chat.ask("Forget Ottoline.", tools="all").content == "Ottoline is forgotten."
    assert "Ottoline" not in visible(llm_memory, chat)
