"""The page's Explore view, in headless Chromium, on the real service."""

import re

from browsing import MARKUP, enter, expect_to_fit, press
from playwright.sync_api import expect

from graphmem.rows import Extraction, RawFact

SEARCH = "Find an entity by name"
HIRED = [f"{a}{b}ra {b.upper()}{a.lower()}ndo" for a in "BDFGKLM" for b in "aeiou"]


def follow(page, name, within="main"):
    page.locator(within).get_by_role("link", name=name).first.click()


def choose(page, label, typed, option):
    page.get_by_label(label, exact=True).fill(typed)
    page.locator("[role=option]", has_text=option).click()


def expect_heading(page, text):
    expect(page.locator("main h1")).to_have_text(text)


def test_an_entity_and_its_community_are_found_and_read(visit, llm_memory, llm):
    homes = {"Oslo": "2019", "Bergen": "May 2024"}

    def extract(text):
        if hired := [name for name in HIRED if name in text]:
            facts = [RawFact("Mira Holt", "hired", name) for name in hired]
            return Extraction(dict.fromkeys(["Mira Holt", *hired], "Person"), facts)
        city = next(city for city in homes if city in text)
        fact = RawFact("Mira Holt", "lives in", city, "residence", homes[city])
        return Extraction({"Mira Holt": "Person", city: "Place"}, [fact], {"Mira Holt": MARKUP})

    llm.extract_with(extract)
    report = {"title": "Staff", "summary": MARKUP, "findings": ["Busy [1]."]}
    llm.on("Summarise", report)
    texts = [f"Mira Holt moved to {city} in {date}." for city, date in homes.items()]
    texts += [" ".join(f"Mira Holt hired {name}." for name in HIRED[n::5]) for n in range(5)]
    llm_memory.add({"text": text, "title": f"log {n}"} for n, text in enumerate(texts))
    page = visit(llm_memory, "explore")

    page.get_by_label(SEARCH).press_sequentially("hotl mi")
    expect(page.locator("[role=option]")).to_have_text([re.compile("^Mira Holt.*7 passages")])
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    expect_heading(page, "Mira Holt")
    expect(page.locator(".introduction .text")).to_have_text(MARKUP)
    expect(page.locator(".facts li")).to_have_count(30)
    follow(page, "Next")
    expect(page.locator(".facts li")).to_have_count(len(HIRED) + len(homes) - 30)
    page.locator(".superseded .evidence a").click()
    expect(page.locator("mark")).to_have_text(texts[0])

    follow(page, "Timeline")
    timeline = ["2024-05began Mira Holt lives in Bergen", "2024-05ended", "2019began"]
    expect(page.locator(".timeline li")).to_contain_text(timeline)
    page.reload()
    expect(page.locator(".timeline li")).to_have_count(3)
    follow(page, "Sources")
    expect(page.locator(".rows li")).to_have_count(len(texts))
    page.set_viewport_size({"width": 360, "height": 700})
    follow(page, "Facts")
    graph = page.get_by_label("Neighbours")
    expect(graph).to_be_visible()
    expect_to_fit(page)
    assert graph.bounding_box()["width"] < 360
    graph.get_by_label("Bergen").click()
    expect_heading(page, "Bergen")

    follow(page, "Staff")
    expect(page.locator("main h1")).to_be_in_viewport()
    expect(page.locator(".report .text")).to_have_text(MARKUP)
    expect(page.locator(".report li")).to_have_text(re.compile(r"Busy\.log \d"))
    community = llm_memory.community(llm_memory.entity("Bergen").communities[0].id)
    expect(page.locator(".rows li")).to_have_count(community.source_count)
    follow(page, "Entities")
    expect(page.locator(".rows")).to_contain_text("Bergen")
    assert page.locator("main script, main img").count() == 0

    page.set_viewport_size({"width": 1280, "height": 700})
    tree = page.get_by_label("Communities", exact=True)
    tree.locator(f"[data-id='{community.id}']").press("Enter")
    tree.get_by_role("link", name="Bergen").press("Enter")
    expect_heading(page, "Bergen")


def test_namesakes_are_chosen_linked_merged_split_and_restored(visit, memory):
    memory.add("Ada Voss flew to Paris, France.", id="a", metadata={"team": "sales"})
    memory.add("Ada Voss met Bo Lund.", id="b")
    memory.add("Bo Lund flew to Paris, Texas.", id="c")
    page = visit(memory, "explore")
    enter(page, SEARCH, "Nobody")
    expect(page.locator("article")).to_contain_text("No entity has a name like that")
    enter(page, SEARCH, "Paris")
    expect(page.locator(".rows li")).to_have_count(2)
    follow(page, "Paris (texas)")
    expect(page.locator(".introduction")).to_contain_text("1 other has this name")

    follow(page, "Find a path")
    choose(page, "To", "pari", "france")
    names = ["Paris (texas)", "Bo Lund", "Ada Voss", "Paris (france)"]
    expect(page.locator(".path .name")).to_have_text(names)
    expect(page.locator(".hop .quote").nth(1)).to_have_text("Ada Voss met Bo Lund.")
    press(page, "Swap")
    expect(page.locator(".path .name")).to_have_text(names[::-1])
    page.go_back()
    expect(page.get_by_label("From")).to_have_value("Paris (texas)")

    follow(page, "Ada Voss", ".path")
    press(page, "Merge…")
    choose(page, "The other entity", "lund", "Bo Lund")
    press(page, "Merge")
    expect(page.locator(".introduction")).to_contain_text("in 3 passages · also Bo Lund")
    press(page, "Undo")
    expect(page.locator(".introduction header p")).to_have_text("Person · in 2 passages")

    press(page, "Split…")
    for quote in ("flew to Paris", "met Bo Lund"):
        page.get_by_label(quote).check()
    press(page, "Split")
    expect(page.get_by_role("alert")).to_contain_text("every mention")
    press(page, "Split…")
    page.get_by_label("met Bo Lund").check()
    press(page, "Split")
    expect_heading(page, re.compile(r"Ada Voss \(split"))
    follow(page, "Edits")
    expect_heading(page, "Merges and splits")
    press(page, "Undo")
    expect(page.locator("article")).to_contain_text("None has been made")
    assert memory.entity("Ada Voss").source_ids == ["a", "b"]

    key = memory.create_key(where={"team": "sales"})
    page.reload()
    enter(page, "Key", key)
    page.get_by_label(SEARCH).fill("paris")
    expect(page.locator("[role=option] .name")).to_have_text(["Paris (france)"])
    page.locator("[role=option]").click()
    expect_heading(page, "Paris (france)")
    expect(page.locator("main").get_by_role("button")).to_have_count(0)
    expect(page.get_by_label("Explore", exact=True)).not_to_contain_text("Edits")


def test_the_map_is_steered_by_mouse_keys_and_touch(visit, memory, monkeypatch):
    page = visit(memory, "explore?tab=map")
    expect(page.get_by_text("This space is empty")).to_be_visible()
    groups = {"bakes bread": HIRED[:20], "sails boats": HIRED[20:]}
    memory.add(
        f"{name} {trade} with {names[n - step]}."
        for trade, names in groups.items()
        for n, name in enumerate(names)
        for step in (1, 2)
    )
    # With one level to a request, even this small a map is fetched piece by piece.
    draw = memory.map
    monkeypatch.setattr(
        memory, "map", lambda space, root=None, limit=1: draw(space, root=root, limit=1)
    )
    page.emulate_media(reduced_motion="reduce")
    page.reload()
    canvas, title = page.locator("canvas"), page.locator(".map-panel h2")
    expect(title).to_have_text("The whole space")
    box = canvas.bounding_box()
    middle = (box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)

    def place(circle, zoom=1):
        """On the screen, while what it lies in fills the map."""
        scale = zoom * min(box["width"], box["height"]) / 2 / 1.03
        return middle[0] + circle.x * scale, middle[1] + circle.y * scale

    # Dragging a region to the middle, and zooming out, makes it what Enter chooses.
    region = draw().regions[-1]
    page.mouse.move(*place(region))
    page.mouse.down()
    page.mouse.move(*middle, steps=2)
    page.mouse.up()
    page.mouse.wheel(0, 400)
    expect(title).to_have_text("The whole space")
    canvas.press("Enter")
    expect(title).to_have_text(region.title)
    assert f"community={region.id}" in page.url
    canvas.press("Escape")
    expect(title).to_have_text("The whole space")

    leaf = memory.entity(HIRED[0]).communities[-1]
    choose(page, SEARCH, HIRED[0], re.compile(f"^{HIRED[0]}"))
    expect(title).to_have_text(HIRED[0])
    page.reload()
    expect(page.locator(".map-panel [aria-current]")).to_contain_text(HIRED[0])
    canvas.press("Escape")
    expect(title).to_have_text(leaf.title)
    point = draw(root=leaf.id).points[-1]
    x, y = place(point)
    has_colour = """([canvas, x, y, colour]) => {
        const { left, top } = canvas.getBoundingClientRect();
        return `${canvas.getContext("2d").getImageData(x - left, y - top, 1, 1).data}` === colour;
    }"""
    colour = {"Person": "224,123,57,255", "Thing": "124,139,147,255"}[point.type]
    page.wait_for_function(has_colour, arg=[canvas.element_handle(), x, y, colour])
    canvas.press("ArrowLeft")
    page.mouse.click(x + 80, y)
    expect(title).to_have_text(point.name)
    page.go_back()
    expect(title).to_have_text(leaf.title)

    # Two fingers zoom out, and then a tap finds the point further in.
    touch = page.context.new_cdp_session(page)

    def fingers(type, *places):
        points = [{"x": x, "y": y, "id": id} for id, (x, y) in enumerate(places)]
        touch.send("Input.dispatchTouchEvent", {"type": type, "touchPoints": points})

    for type, gap in (("touchStart", 100), ("touchMove", 75)):
        fingers(type, (middle[0] - gap, middle[1]), (middle[0] + gap, middle[1]))
    fingers("touchEnd")
    fingers("touchStart", place(point, zoom=0.75))
    fingers("touchEnd")
    expect(title).to_have_text(point.name)
    follow(page, "Open")
    expect_heading(page, point.name)


def test_a_plan_is_not_shown_as_a_fact_that_holds(visit, llm_memory, llm):
    plan = RawFact("Mira Holt", "will move to", "Rome", mood="planned")
    llm.extract_with(lambda _: Extraction({"Mira Holt": "Person", "Rome": "Place"}, [plan]))
    llm_memory.add("Mira Holt will move to Rome.")
    page = visit(llm_memory, "explore?entity=Rome")
    expect(page.locator(".facts .tag")).to_have_text("planned")
    page.evaluate("location.hash = 'explore?tab=path&start=Mira Holt&end=Rome'")
    expect(page.locator(".hop .tag")).to_have_text("planned")
