"""The page at /, in headless Chromium, on the real service."""

import re

import pytest
from browsing import MARKUP, enter, load, press, turn_to
from fake_llm import HttpError, SlowStream
from playwright.sync_api import expect

from graphmem.rows import Extraction, RawFact

ANSWERING, CHATTING = "Answer the question from", "You are an assistant with a memory"
FOUNDER = "Where did the founder of Halcyon Tidal grow up?"


@pytest.fixture
def new_store(new_sqlite):
    return new_sqlite


def file(name, text):
    return {"name": name, "mimeType": "application/octet-stream", "buffer": text.encode()}


def test_a_dropped_folder_can_be_asked_about_without_an_llm(visit, memory, corpus):
    page = visit(memory)
    expect(page.get_by_text("This space is empty")).to_be_visible()
    mouse = page.context.new_cdp_session(page)
    data = {"items": [], "files": [str(corpus)], "dragOperationsMask": 1}
    for type in ("dragEnter", "dragOver", "drop"):
        mouse.send("Input.dispatchDragEvent", {"type": type, "x": 300, "y": 300, "data": data})
    files = len(list(corpus.iterdir()))
    expect(page.get_by_role("status")).to_have_text(f"{files} of {files} files ready")
    expect(page.locator("#counts")).to_contain_text(f"{memory.status().sources} sources")

    turn_to(page, "Ask")
    enter(page, "Ask a question", FOUNDER)
    expect(page.get_by_text("GRAPHMEM_LLM_MODEL")).to_be_visible()
    cited = [passage for passage in memory.query(FOUNDER).passages if passage.citation]
    chain = page.get_by_label("Evidence chain")
    expect(chain.locator(".node:not(.repeated)")).to_have_count(len(cited))
    expect(chain.locator(".pill[aria-label='Ingrid Solheim']").first).to_be_visible()
    for passage in cited[:3]:
        chain.get_by_label(re.compile(f"^{passage.citation}: ")).first.click()
        expect(page.locator("mark")).to_have_js_property("textContent", passage.text)
    page.keyboard.press("Escape")
    expect(page.locator("#reader")).to_be_hidden()

    enter(page, "Ask a question", "What are the main themes?")
    expect(page.locator(".context")).to_contain_text("summary of a community")
    page.go_back()
    expect(page.get_by_label("Ask a question")).to_have_value(FOUNDER)
    expect(chain).to_be_visible()

    page.set_viewport_size({"width": 360, "height": 700})
    for view in ("Explore", "Chat", "Sources", "Ask"):
        turn_to(page, view)
        expect(page.locator("[aria-busy]")).to_have_count(0)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_an_answer_cites_its_sources_and_a_failure_is_told(visit, llm_memory, llm, corpus):
    llm.on(ANSWERING, "In Tromsø [1].")
    page = visit(load(llm_memory, corpus))
    enter(page, "Ask a question", FOUNDER)
    page.locator(".answer").get_by_label("Citation 1").click()
    expect(page.locator(".answer")).to_have_text("In Tromsø 1.")
    first = llm_memory.query(FOUNDER).cited()[1]
    expect(page.locator("mark")).to_have_js_property("textContent", first.text)

    llm.on(ANSWERING, HttpError(500))
    enter(page, "Ask a question", "Who conducts the Harbour Choir?")
    expect(page.locator(".answer").get_by_role("alert")).to_be_visible()
    expect(page.get_by_label("Evidence chain")).to_contain_text("Moira Keane")


def test_a_long_source_shows_a_window_counted_in_code_points(visit, memory):
    filler = "🌊 𝒲aves roll in, and then they roll out again. " * 400
    memory.add(
        f"{filler}\n\n# Keys\n\nThe spare key is under the anvil.\n\n# Sea\n\n{filler}", id="a"
    )
    question = "Where is the spare key?"
    page = visit(memory)
    enter(page, "Ask a question", question)
    press(page, "Citation 1")
    mark, text = page.locator("mark"), page.locator("#reader .text")
    expect(mark).to_have_js_property("textContent", memory.query(question).passages[0].text)
    expect(mark).to_be_in_viewport()
    shown = len(text.text_content())
    assert shown < len(filler) / 2
    press(page, "Show earlier text")
    assert len(text.text_content()) > shown
    assert text.text_content() in memory.source("a").text

    memory.add("The spare key was lost.", id="a")
    page.reload()
    expect(page.get_by_text("This source has changed")).to_be_visible()
    expect(mark).to_have_count(0)


def test_markup_stays_text_and_any_name_works(visit, llm_memory, llm):
    space, id = f"a/b?c#d%2F é {MARKUP}", f"x/../y?#%20{MARKUP}"
    llm.extract_with(
        lambda _: Extraction({"Mira Holt": "Person"}, [RawFact("Mira Holt", "wrote", MARKUP)])
    )
    llm.on(ANSWERING, MARKUP)
    llm.on(CHATTING, MARKUP)
    llm_memory.add(f"Mira Holt wrote {MARKUP} in Oslo.", space, id=id, title=MARKUP)
    page = visit(llm_memory)

    def expect_as_text(selector):
        expect(page.locator(selector).last).to_contain_text(MARKUP)
        assert page.locator("#frame script, #frame img").count() == 0
        assert page.title() == "graphmem"

    enter(page, "Ask a question", "What did Mira Holt write?")
    expect_as_text(".answer")
    press(page, "Citation 1")
    expect_as_text("mark")
    turn_to(page, "Explore")
    enter(page, "Find an entity by name", "Mira Holt")
    expect_as_text(".facts")
    turn_to(page, "Sources")
    expect_as_text(".sources")
    page.get_by_role("button", name="Delete").click()
    expect_as_text("dialog")
    press(page, "Delete")
    expect(page.locator(".sources")).to_have_count(0)
    assert llm_memory.sources(space) == []
    turn_to(page, "Chat")
    enter(page, "Write a message", MARKUP)
    expect_as_text(".message:not(.user)")


def test_the_tree_leads_to_an_entity_with_dated_facts(visit, llm_memory, llm):
    homes = {"Oslo": "2019", "Bergen": "May 2024"}

    def extract(text):
        city = next(city for city in homes if city in text)
        fact = RawFact("Mira Holt", "lives in", city, "residence", homes[city])
        return Extraction({"Mira Holt": "Person", city: "Place"}, [fact])

    llm.extract_with(extract)
    llm_memory.add(["Mira Holt moved to Oslo in 2019.", "Mira Holt moved to Bergen in May 2024."])
    page = visit(llm_memory, "explore")
    tree = page.get_by_label("Communities")
    tree.locator("summary").first.press("Enter")
    tree.get_by_role("link", name="Mira Holt").press("Enter")
    expect(page.locator("h1")).to_have_text("Mira Holt")
    expect(page.locator(".facts li", has_text="Bergen")).to_contain_text("since 2024-05")
    expect(page.locator(".facts .superseded")).to_contain_text("Oslo")
    page.locator(".facts .superseded .evidence a").click()
    expect(page.locator("mark")).to_have_text("Mira Holt moved to Oslo in 2019.")
    page.get_by_label("Neighbours").get_by_label("Bergen").click()
    expect(page.locator("h1")).to_have_text("Bergen")
    enter(page, "Find an entity by name", "Nobody")
    expect(page.get_by_role("alert")).to_contain_text("No entity is called 'Nobody'")


def test_only_a_part_of_a_large_space_is_drawn(visit, memory):
    names = [f"{a}{b}ra {b.upper()}{a.lower()}ndo" for a in "BDFGKLMNPT" for b in "aeiou"]
    memory.add([f"Mira Holt hired {name}." for name in names])
    page = visit(memory, "explore?entity=Mira+Holt")
    expect(page.locator(".facts li")).to_have_count(30)
    assert page.locator(".pill").count() < 20
    press(page, "Show more facts")
    expect(page.locator(".facts li")).to_have_count(len(names))

    turn_to(page, "Sources")
    expect(page.locator(".sources li")).to_have_count(25)
    press(page, "Older")
    expect(page.get_by_role("button", name="Newer")).to_be_visible()
    expect(page.get_by_role("button", name="Older")).to_have_count(0)


def test_a_conversation_is_cited_stopped_and_kept(visit, llm_memory, llm):
    llm_memory.add("The spare key is under the anvil.", id="key")
    llm.on(CHATTING, "Under the anvil [1].")
    page = visit(llm_memory, "chat")
    enter(page, "Write a message", "Where is the spare key?")
    press(page, "Citation 1")
    expect(page.locator("mark")).to_have_text("The spare key is under the anvil.")

    llm.on(CHATTING, slow := SlowStream())
    enter(page, "Write a message", "Go on.")
    expect(page.locator(".message").last).to_contain_text("word")
    press(page, "Stop")
    expect(page.locator(".message").last).to_contain_text("interrupted")
    assert slow.disconnected.wait(30)

    page.reload()
    expect(page.locator(".message")).to_have_count(4)
    expect(page.get_by_label("Conversations")).to_contain_text("4 messages")
    press(page, "Citation 1")
    expect(page.locator("#reader .text")).to_have_text("The spare key is under the anvil.")


def test_a_chat_without_an_llm_says_how_to_get_one_and_keeps_the_message(visit, memory):
    page = visit(memory, "chat")
    enter(page, "Write a message", "Hello")
    expect(page.get_by_role("alert")).to_contain_text("GRAPHMEM_LLM_MODEL")
    expect(page.get_by_label("Write a message")).to_have_value("Hello")


def test_files_go_to_a_new_space_and_a_deleted_one_leaves_every_view(visit, memory):
    page = visit(memory)
    press(page, "New space")
    enter(page, "Name", "team")
    files = [file("key.txt", "The spare key is under the anvil."), file("old.doc", "\0")]
    page.locator("[type=file]").set_input_files(files)
    expect(page.get_by_role("status")).to_have_text("1 of 2 files ready, 1 failed")
    expect(page.locator(".failed")).to_contain_text("DOCX")
    turn_to(page, "Ask")
    enter(page, "Ask a question", "Where is the spare key?")
    expect(page.locator(".context")).to_contain_text("anvil")

    turn_to(page, "Sources")
    page.get_by_role("button", name="Delete").click()
    page.keyboard.press("Escape")
    assert memory.status("team").sources == 1
    page.get_by_role("button", name="Delete").click()
    press(page, "Delete")
    expect(page.locator(".sources")).to_have_count(0)
    turn_to(page, "Ask")
    expect(page.get_by_text("Nothing here bears on that")).to_be_visible()
    page.get_by_label("Space").select_option("default")
    expect(page).to_have_url(re.compile("space=default"))


def test_deleting_a_source_called_dot_dot_does_not_delete_its_space(visit, memory):
    memory.add([{"id": "..", "text": "Two dots."}, {"id": "kept", "text": "Keep this."}])
    page = visit(memory, "sources")
    press(page, "Delete ..")
    press(page, "Delete")
    expect(page.get_by_role("alert")).to_contain_text("command line")
    assert memory.status().sources == 2


def test_a_key_is_asked_for_and_can_be_forgotten(visit, memory):
    memory.add("The spare key is under the anvil.", "team")
    memory.add("Private.", "other")
    key = memory.create_key("team", read_only=True)
    page = visit(memory, "sources")
    enter(page, "Key", "wrong")
    expect(page.get_by_text("That key was not accepted")).to_be_visible()
    enter(page, "Key", key)
    expect(page.locator("#space option")).to_have_text(["team"])
    page.get_by_role("button", name="Delete").click()
    press(page, "Delete")
    expect(page.get_by_role("alert")).to_be_visible()
    assert memory.status("team").sources == 1

    page.reload()
    expect(page.locator(".sources")).to_contain_text("anvil")
    press(page, "Forget key")
    expect(page.get_by_text("This service needs a key")).to_be_visible()
    press(page, "Cancel")
    expect(page.get_by_role("button", name="Try again")).to_be_visible()
