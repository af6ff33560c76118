"""The page at /, in headless Chromium, on the real service. Explore has a file of its own."""

import re
import threading

import pytest
from browsing import MARKUP, enter, expect_to_fit, press, turn_to
from fake_llm import EXTRACTION, HttpError, SlowStream
from playwright.sync_api import expect
from pptx import Presentation

from graphmem.rows import Extraction, RawFact

ANSWERING, CHATTING = "Answer the question from", "You are an assistant with a memory"
FOUNDER = "Where did the founder of Halcyon Tidal grow up?"
KEY = "The spare key is under the anvil."
MARKDOWN = """It is **there** [1], not at arr[0] or `list[1]`.

| Place | Key |
|---|--:|
| [Anvil](https://example.com/a) | [Run](javascript:alert(1)) |

```py
print(keys[1])
```"""

# For what the browser alone decides.
on_one_store = pytest.mark.parametrize("new_store", ["sqlite"], indirect=True)


def add_files(page, files):
    given = [
        {"name": name, "mimeType": "application/octet-stream", "buffer": text.encode()}
        for name, text in files.items()
    ]
    page.locator("[type=file][multiple]").set_input_files(given)


def expect_markdown(reply):
    expect(reply.locator("pre")).to_have_text("print(keys[1])")
    expect(reply.locator("p").first).to_have_text("It is there 1, not at arr[0] or list[1].")
    expect(reply.locator("strong")).to_have_text("there")
    expect(reply.get_by_role("columnheader")).to_have_text(["Place", "Key"])
    expect(reply.get_by_role("link")).to_have_text(["1", "Anvil"])


@on_one_store
def test_a_dropped_folder_is_asked_about_and_everything_has_a_url(visit, memory, corpus):
    page = visit(memory)
    expect(page.get_by_text("This space is empty")).to_be_visible()
    mouse = page.context.new_cdp_session(page)
    data = {"items": [], "files": [str(corpus)], "dragOperationsMask": 1}
    for type in ("dragEnter", "dragOver", "drop"):
        mouse.send("Input.dispatchDragEvent", {"type": type, "x": 300, "y": 300, "data": data})
    expect(page.locator(".sources .ready")).to_have_count(len(list(corpus.iterdir())))
    expect(page.locator("#counts")).to_contain_text(f"{memory.status().sources} sources")

    turn_to(page, "Ask")
    enter(page, "Ask a question", FOUNDER)
    expect(page.get_by_text("GRAPHMEM_LLM_MODEL")).to_be_visible()
    cited = [passage for passage in memory.query(FOUNDER).passages if passage.citation]
    chain, marks = page.get_by_label("Evidence chain"), page.locator("mark")
    expect(page.locator(".context > li")).to_have_count(len(cited))
    expect(chain.locator(".pill[aria-label='Ingrid Solheim']").first).to_be_visible()
    expect(page.locator(".facts .evidence a", has_text="Ingrid Solheim").first).to_be_visible()
    for passage in cited[:2]:
        chain.get_by_label(re.compile(f"^{passage.citation}: ")).first.click()
        expect(marks.last).to_contain_text(passage.text[-12:])
    page.reload()
    expect(marks.last).to_contain_text(cited[1].text[-12:])
    page.go_back()
    expect(marks.last).to_contain_text(cited[0].text[-12:])
    page.keyboard.press("Escape")
    expect(page.locator("#reader")).to_be_hidden()

    turn_to(page, "Sources")
    turn_to(page, "Ask")
    expect(page).to_have_url(re.compile("q=Where"))
    enter(page, "Ask a question", "What are the main themes?")
    page.locator(".context li", has_text="summary of a community").first.click()
    expect(page).to_have_url(re.compile("community="))
    page.go_back()
    page.go_back()
    expect(page.get_by_label("Ask a question")).to_have_value(FOUNDER)

    page.set_viewport_size({"width": 360, "height": 700})
    expect(page.locator(".steps")).to_contain_text("through Ingrid Solheim")
    for view in ("Chat", "Sources", "Ask"):
        turn_to(page, view)
        expect_to_fit(page)

    turn_to(page, "Sources")
    add_files(page, {"seal-census.md": "No seals were seen."})
    press(page, "Add")
    expect(page.locator("[data-name='corpus/seal-census.md']")).to_contain_text("19 characters")
    assert memory.files(search="seal-census").total == 1


def test_an_answer_is_slow_fails_and_is_rendered(visit, llm_memory, llm):
    llm_memory.add(KEY, id="key", timestamp="2024-05-01", metadata={"team": "red"})
    llm_memory.add("The spare key was in the shed.", id="old", timestamp="2019-05-01")
    llm.on(ANSWERING, slow := SlowStream("There [1]. More.", delay=60, at_once=3))
    page = visit(llm_memory, "ask?since=2024-01-01")
    page.clock.install()
    answer = page.locator(".answer")
    cards = page.locator(".context > li", has_not_text="summary of a community")
    enter(page, "Ask a question", "Where is the spare key?")
    answer.get_by_label("Citation 1").click()
    expect(page.locator("mark")).to_have_text(KEY)
    page.clock.fast_forward(9000)
    expect(answer).to_contain_text("The model is slow")
    press(page, "Stop")
    assert slow.disconnected.wait(30)

    llm.on(ANSWERING, HttpError(500))
    press(page, "Try again")
    expect(answer.get_by_role("alert")).to_contain_text("500")
    llm.on(ANSWERING, MARKDOWN)
    press(page, "Try again")
    expect_markdown(answer)
    expect(cards).to_have_count(1)

    press(page, "Clear filters")
    expect(cards).to_have_count(2)
    enter(page, "With metadata", "team = red")
    expect(cards).to_have_text([re.compile("anvil")])
    enter(page, "With metadata", "")
    expect(cards).to_have_count(2)
    enter(page, "Only in", "ol")
    expect(cards).to_have_text([re.compile("shed")])
    enter(page, "Ask a question", "Where is the spare key of Quentin Zorblat?")
    expect(page.get_by_label("What memory lacks")).to_contain_text("Zorblat")


@on_one_store
def test_the_reader_finds_its_way_in_a_long_text(visit, memory, tmp_path):
    filler = "🌊 𝒲aves roll *in* &amp; out.\n\n" * 500
    rows = "".join(f"| Buoy {n} | {'deep ' * 20} |\n" for n in range(200))
    table = f"| Name | Depth |\n|---|---|\n{rows}"
    text = f"{filler}# Keys\n\n{KEY}\n\n# Buoys\n\n{table}\n# End\n\nFin."
    memory.add(text, id="a")
    page = visit(memory, "ask?q=Where+is+the+spare+key")
    page.locator(".context").get_by_label("Citation 1", exact=True).click()
    reader, marks = page.locator("#reader"), page.locator("mark")
    expect(marks).to_have_text(["Keys", KEY])
    expect(marks.last).to_be_in_viewport()
    expect(reader).not_to_contain_text("Fin.")

    page.get_by_label("Find in this text").fill("buoy  19")
    expect(reader.get_by_role("status")).to_have_text("1 of 11")
    press(page, "Previous match")
    expect(reader.locator("tr:has(.current)")).to_contain_text("Buoy 199")
    expect(reader.locator(".current")).to_be_in_viewport()
    expect(reader.locator("table:has(.current) th")).to_have_text(["Name", "Depth"])
    page.get_by_label("Go to").select_option(label="Keys")
    expect(reader.get_by_text(KEY)).to_be_in_viewport()

    memory.add("The spare key was lost.", id="a")
    page.reload()
    expect(page.get_by_text("This source has changed")).to_be_visible()
    expect(marks).to_have_count(0)

    deck = Presentation()
    for title in ("Tides", "Seals"):
        deck.slides.add_slide(deck.slide_layouts[0]).shapes.title.text = title
    deck.save(path := tmp_path / "talk.pptx")
    memory.ingest(path)
    turn_to(page, "Sources")
    page.get_by_role("link", name="talk.pptx").click()
    expect(reader.locator(".page")).to_have_text(["slide 1", "slide 2"])
    add_files(
        page, {"boats.csv": "Boat,Length,Note\nPetrel,31,old; to do: paint\nTern,,new\nAuk,9,\n"}
    )
    page.get_by_role("link", name="boats.csv").click()
    cells = ["Boat", "Length", "Note", "Petrel", "31", "old; to do: paint", "Tern", "", "new"]
    expect(reader.locator("th, td")).to_have_text([*cells, "Auk", "9", ""])


@on_one_store
def test_markup_stays_text_and_any_name_works(visit, llm_memory, llm):
    space, id = f"a/b?c#d%2F é {MARKUP}", f"x/../y?#%20{MARKUP}"
    llm.extract_with(
        lambda _: Extraction({"Mira Holt": "Person"}, [RawFact("Mira Holt", "wrote", MARKUP)])
    )
    llm.on(ANSWERING, MARKUP)
    llm.on(CHATTING, MARKUP)
    llm_memory.add(f"Mira Holt wrote {MARKUP} in Oslo.", space, id=id, title=MARKUP)
    llm_memory.add("Two dots, which a browser would resolve in a path.", space, id="..")
    page = visit(llm_memory)

    def expect_as_text(selector):
        expect(page.locator(selector).last).to_contain_text(MARKUP)
        assert page.locator("#frame script, #frame img").count() == 0
        assert page.title() == "graphmem"

    enter(page, "Ask a question", "What did Mira Holt write?")
    expect_as_text(".answer")
    expect_as_text(".facts")
    page.get_by_label("Citation 1").last.click()
    expect_as_text("mark")
    turn_to(page, "Chat")
    enter(page, "Write a message", MARKUP)
    expect_as_text("[role=log] .message.assistant")
    turn_to(page, "Sources")
    page.locator(".sources").get_by_role("link", name="..", exact=True).click()
    expect(page.locator("#reader")).to_contain_text("Two dots")
    press(page, "Delete ..")
    press(page, "Delete")
    expect(page.locator(".sources li")).to_have_count(1)
    expect_as_text(".sources")
    press(page, f"Delete {MARKUP}")
    expect_as_text("dialog")
    press(page, "Delete")
    expect(page.locator(".sources")).to_have_count(0)
    assert llm_memory.files(space).total == 0 < llm_memory.status(space).sources


def test_uploads_are_the_servers_state_and_sources_are_managed(visit, llm_memory, open_memory, llm):
    llm.on(EXTRACTION, HttpError(401))
    page = visit(llm_memory)
    press(page, "New space")
    enter(page, "Name", "  team ")
    page.route("**/files?name=note-0.txt", lambda route: route.abort(), times=1)
    notes = {f"note-{n}.txt": f"Ada{n} Voss sends apples." for n in range(9)}
    rows = "".join(f'{{"id": "r{n}", "title": "Row {n}", "text": "Pear."}}\n' for n in range(52))
    add_files(page, {"old.doc": "\0", "rows.jsonl": rows} | notes)
    expect(page.locator(".sources .learning")).to_have_count(10)
    expect(page.get_by_role("alert")).to_contain_text("Held up")
    expect(page.locator("#work")).to_have_text("Learning from 10")
    page.close()
    llm_memory.close()

    (memory := open_memory()).resume()
    page = visit(memory, "sources?space=team")
    listed = page.locator(".sources li")
    expect(page.locator(".sources .ready")).to_have_count(10)
    expect(listed.first).to_contain_text(re.compile("old.doc.*Failed.*DOCX"))
    page.get_by_label("Order").select_option("name")
    expect(listed.last).to_contain_text("rows.jsonl")
    page.get_by_role("link", name="rows.jsonl").click()
    page.get_by_role("link", name="Next").click()
    expect(listed).to_have_count(2)
    page.go_back()
    expect(listed).to_have_count(50)
    page.get_by_label("Select this page").check()
    press(page, "Select all 52")
    expect(page.locator(".selection")).to_contain_text("52 selected")
    page.go_back()
    page.get_by_label("Search by name").fill("row 51")
    expect(listed).to_have_text([re.compile("Row 51.*in rows.jsonl")])

    page.get_by_label("Search by name").fill("note")
    expect(listed).to_have_count(9)
    page.get_by_label("Select this page").check()
    page.get_by_label("Select note-3.txt").uncheck()
    press(page, "Delete these")
    page.keyboard.press("Escape")
    assert memory.files("team").total == 11
    press(page, "Delete these")
    press(page, "Delete")
    expect(listed).to_have_text([re.compile("note-3.txt")])
    press(page, "Delete this space")
    press(page, "Delete the space")
    expect(page.locator("#space option")).to_have_text(["default"])
    assert memory.spaces() == []


def test_a_slow_reply_is_rejoined_stopped_and_retried_in_place(visit, llm_memory, llm):
    llm_memory.add(f"# Shed\n\nIt leaks.\n\n# Keys\n\n{KEY}", id="key")
    may_begin = threading.Event()
    slow = SlowStream("Under the anvil [1]. More.", delay=60, at_once=5)
    llm.on(CHATTING, lambda _: may_begin.wait(30) and slow)
    page = visit(llm_memory, "chat?id=c")
    box, messages = page.get_by_label("Write a message"), page.locator(".message")
    box.fill("Where is")
    page.keyboard.press("Shift+Enter")
    page.keyboard.type("the spare key?")
    page.get_by_role("button", name="Send").dblclick()
    expect(messages).to_have_text(["Where is\nthe spare key?", re.compile("Waiting for the model")])
    enter(page, "Write a message", "Typed meanwhile")
    may_begin.set()
    expect(messages.last).to_contain_text("Under the anvil")

    page.reload()
    messages.last.get_by_label("Citation 1").click()
    expect(page.locator("mark").last).to_have_text(KEY)
    expect(box).to_have_value("Typed meanwhile")
    assert not slow.disconnected.is_set()
    press(page, "Stop")
    expect(messages.last).to_contain_text("Stopped before its end")
    expect(page.get_by_label("Conversations")).to_contain_text("2 messages")
    assert slow.disconnected.wait(30)

    llm.on(CHATTING, HttpError(500))
    press(page, "Try again")
    expect(messages.last.get_by_role("alert")).to_contain_text("500")
    llm.on(CHATTING, MARKDOWN)
    press(page, "Try again")
    expect_markdown(page.get_by_role("log").locator(".message").last)
    assert [each.status for each in llm_memory.conversation("c").messages()] == ["complete"] * 2
    press(page, "Close the source")
    page.reload()
    messages.last.get_by_label("Citation 1").click()
    expect(page.locator("mark")).to_have_text(["Keys", KEY])


def test_conversations_and_the_profile_are_managed(visit, memory):
    said = [
        {"role": role, "content": f"{role} {n}"} for n in "12" for role in ("user", "assistant")
    ]
    memory.conversation("c").extend(said)
    memory.profile().set("Lives in Oslo")
    page = visit(memory, "chat?id=c")
    messages = page.locator(".message")
    enter(page, "Write a message", "Hello")
    expect(page.get_by_role("alert")).to_contain_text("GRAPHMEM_LLM_MODEL")
    expect(page.get_by_label("Write a message")).to_have_value("Hello")

    press(page, "Fork from here")
    expect(page.get_by_label("Conversations").get_by_text("4 messages")).to_have_count(2)
    page.get_by_role("button", name="Roll back to here").nth(1).click()
    press(page, "Roll back")
    expect(messages).to_have_text(["user 1", "assistant 1"])
    page.go_back()
    expect(messages).to_have_count(4)
    press(page, "Delete this conversation")
    press(page, "Delete")
    expect(messages).to_have_count(0)
    assert [each.messages for each in memory.conversations()] == [2]

    page.get_by_role("link", name="What is known about you").click()
    press(page, "Edit Lives in Oslo")
    enter(page, "Entry", "Lives in Rome")
    expect(page.locator(".profile")).to_contain_text("Lives in Rome")
    enter(page, "Add to the profile", "Likes tea")
    expect(page.locator(".profile li")).to_have_count(2)
    press(page, "Erase Lives in Rome")
    expect(page.locator(".profile li")).to_have_count(1)
    assert [each.text for each in memory.profile().entries()] == ["Likes tea"]


@on_one_store
def test_a_key_is_asked_for_and_a_reader_is_offered_no_change(visit, memory):
    memory.add(KEY, "team", id="key")
    memory.conversation("c", "team").extend(["Hello", {"role": "assistant", "content": "Hi"}])
    memory.profile("team").set("Likes tea")
    memory.add("Private.", "other")
    key = memory.create_key("team", read_only=True)
    page = visit(memory, "sources")
    enter(page, "Key", "wrong")
    expect(page.get_by_text("That key was not accepted")).to_be_visible()
    enter(page, "Key", key)
    expect(page.locator("#space option")).to_have_text(["team"])
    for place, text in {"sources": "key", "chat?id=c": "Hi", "chat?show=profile": "tea"}.items():
        page.evaluate("place => location.hash = place", place)
        expect(page.locator("main")).to_contain_text(text)
        expect(page.get_by_role("button")).to_have_text(["Forget key"])

    press(page, "Forget key")
    expect(page.get_by_text("This service needs a key")).to_be_visible()
    press(page, "Cancel")
    expect(page.get_by_role("alert")).to_have_text("You need a key to use this service.Try again")
