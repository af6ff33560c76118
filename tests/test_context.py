"""What a context holds: the right document, the right time, and the truth about its gaps."""

import json
import re
import tracemalloc
from datetime import UTC, datetime, timedelta

import pytest
from msgspec import to_builtins
from reading import pdf

from graphmem.retrieval.context import NOTHING
from graphmem.rows import Extraction, RawFact

AS_OF = "2026-03-12T12:00:00Z"  # a Thursday
CHATTER = [
    "the tram was late again",
    "watered the ferns on the landing",
    "my neighbour has started learning the trumpet",
    "need new laces for my walking boots",
    "the library is shut for roof repairs",
]


@pytest.fixture
def store(new_sqlite):
    """Nothing here depends on the store."""
    return new_sqlite()


def said(text, day, conversation=None, role="user"):
    timestamp = f"2026-{day}T10:00:00Z"
    return {"text": text, "conversation": conversation or day, "role": role, "timestamp": timestamp}


def chatter():
    return [said(text, f"01-0{day}") for day, text in enumerate(CHATTER, 1)]


def blocks(result):
    """By citation number."""
    found = re.findall(r"^\[(\d+)\] (.*?)(?=\n\n\[\d+\] |\Z)", result.context, re.M | re.S)
    return {int(number): text for number, text in found}


def handbook(title, sections, **more):
    text = "\n\n".join(f"## {heading}\n\n{body}" for heading, body in sections)
    return {"id": title, "title": title, "text": text, **more}


def test_the_budget_decides_how_much_is_shown_unless_top_k_does(memory):
    memory.add([f"Beehive {number} gave {number + 7} kilos of honey." for number in range(60)])
    question = "How much honey did the beehives give?"
    small, large = (memory.query(question, max_tokens=budget) for budget in (300, 4000))
    assert 5 < len(small.cited()) < len(large.cited()) == 60
    assert len(memory.query(question, top_k=4).passages) == 4


def test_an_excerpt_is_an_exact_span_and_keeps_what_matches(memory):
    filler = "The weather stayed mild for the season, and the roads were clear all week. " * 4
    memory.add(
        {
            "id": f"diary {n}",
            "text": f"{filler}Ranger {n} saw an osprey by the weir today. {filler}",
        }
        for n in range(12)
    )
    result = memory.query("osprey sightings at the weir", max_tokens=700)
    cited = [passage for passage in result.passages if passage.citation]
    assert len(cited) > len(memory.query("osprey at the weir", max_tokens=700, top_k=12).cited())
    for passage in cited:
        assert "osprey" in passage.text
        assert memory.source(passage.source_id).text[passage.start : passage.end] == passage.text


@pytest.mark.parametrize("written", ["FLT-7302", "flt7302", "FLT 7302"])
def test_an_identifier_picks_the_document_and_the_rest_the_place(memory, written):
    remedies = ["a new gasket", "a firmware update", "a tighter belt", "a drained sump"]
    memory.add(
        handbook(f"report {n}", [("Fault", f"Ticket FLT-730{n}."), ("Remedy", f"It took {each}.")])
        for n, each in enumerate(remedies)
    )
    shown = blocks(memory.query(f"What was the remedy for {written}?"))
    first = next(shown[number] for number in sorted(shown) if "It took" in shown[number])
    assert first.startswith("report 2") and "a tighter belt" in first


def test_a_version_is_one_term(memory):
    notes = {"2.4.1": "Faster sorting.", "2.1.4": "Dark mode.", "4.2.1": "Fewer crashes."}
    memory.add([handbook("Changelog", notes.items())])
    for version, note in notes.items():
        assert note in memory.query(f"What changed in {version}?").passages[0].text


def test_the_parties_pick_a_contract_and_not_its_title_page(memory):
    def contract(party, notice):
        sections = [
            ("Parties", f"This lease is between {party} and Oakfield Estates."),
            ("Rent", "Rent is due monthly in advance."),
            ("Repairs", "The tenant keeps the interior in good order."),
            ("Ending", f"Either side may terminate with {notice} of notice."),
            ("Law", "Scottish law governs."),
        ]
        return handbook(f"lease {len(notice)}", sections)

    memory.add([contract("Brindle Cycles", "ninety days"), contract("Tarn Bakery", "six weeks")])
    result = memory.query("In the lease of Tarn Bakery and Oakfield Estates, how can we terminate?")
    assert "six weeks" in " ".join(passage.text for passage in result.passages[:2])


def test_paths_are_searched_and_tell_namesakes_apart(memory, tmp_path):
    for region, size in (("europe", 40), ("asia", 8), ("africa", 8)):
        (tmp_path / "sites" / region).mkdir(parents=True)
        (tmp_path / "sites" / region / "setup.md").write_text(f"# Cache\n\nIt has {size} shards.")
    memory.ingest(tmp_path / "sites")
    for region in ("europe", "asia", "africa"):
        best = blocks(memory.query(f"How many shards does the cache have in {region}?"))[1]
        assert best.startswith(f"Cache, {region}/setup.md")


def test_ids_and_metadata_are_searched_and_shown(memory):
    memory.add(
        {"id": f"TK-{n}0{n}", "text": "The export hangs.", "metadata": {"assignee": who}}
        for n, who in enumerate(["Ravi Menon", "Olga Brandt", "Sam Ito"], 1)
    )
    assert blocks(memory.query("What is Olga Brandt working on?"))[1].startswith(
        "TK-202, Olga Brandt"
    )
    assert memory.query("TK-303").passages[0].source_id == "TK-303"


def test_one_sentence_under_two_titles_is_two_blocks(memory):
    memory.add({"title": title, "text": "Dogs are not allowed."} for title in ("Pool", "Gym"))
    assert memory.query("Are dogs allowed?").context.count("not allowed") == 2


def test_a_hop_reaches_into_a_long_document(memory):
    days = [(f"Day {n}", f"Hauled {n} pots and mended nets.") for n in range(330)]
    log = handbook("Marten Voe", [*days, ("Engine", "The engine is a six-cylinder diesel.")])
    others = [f"The {boat} has a petrol engine." for boat in ("skiff", "ferry", "launch", "tug")]
    memory.add([log, "Isla Grieve is the skipper of Marten Voe.", *others])
    found = memory.query("What engine does the boat of Isla Grieve have?").passages[:3]
    assert [p.why.entity for p in found if "diesel" in p.text] == ["Marten Voe"]


def test_hops_leave_the_direct_match_in_the_context(memory):
    people = ["Ada Voss", "Bo Lind", "Cy Marsh", "Di Noor", "Ed Park", "Flo Quinn"]
    report = "The outage at the depot stopped deliveries to Harlow Mills for an hour."
    account = f"Harlow Mills is a customer of {', '.join(people)}."
    memory.add([report, account, *({"title": p, "text": f"{p} works in sales."} for p in people)])
    assert report in memory.query("When was the Harlow Mills outage?", max_tokens=110).context


@pytest.mark.parametrize(
    ("when", "dish"),
    [
        ("yesterday", "risotto"),
        ("on Monday", "curry"),
        ("last week", "goulash"),
        ("in February", "paella"),
        ("most recently", "risotto"),
        ("the first time", "ramen"),
    ],
)
def test_a_relative_date_counts_from_as_of(memory, when, dish):
    days = {"01-20": "ramen", "02-10": "paella", "03-04": "goulash", "03-09": "curry"}
    days["03-11"] = "risotto"
    memory.add([*chatter(), *(said(f"i cooked {each}", day) for day, each in days.items())])
    assert dish in memory.query(f"what did i cook {when}?", as_of=AS_OF).passages[0].text


def test_without_as_of_yesterday_counts_from_now(memory):
    now = datetime.now(UTC)
    ages = {1: "a heron", 20: "a stoat", 0: "an otter"}
    memory.add(
        {"text": f"Saw {it}.", "timestamp": now - timedelta(age)} for age, it in ages.items()
    )
    assert "heron" in memory.query("What did I see yesterday?").passages[0].text


@pytest.mark.parametrize(
    "correction",
    [
        said("oops, i got that wrong, the recital is on the 9th", "02-09"),
        said("sorry, i meant the 9th", "02-02"),
    ],
)
def test_a_statement_is_not_shown_without_its_correction(memory, correction):
    memory.add([*chatter(), said("nina's piano recital is on the 6th of may", "02-02"), correction])
    for options in ({"top_k": 1}, {"max_tokens": 40}, {"max_tokens": 70}, {}):
        context = memory.query("when is nina's piano recital?", **options).context
        assert "9th" in context
    assert "6th of may\n(See the later [1].)" in context
    assert "9th" not in memory.query("when is the recital?", as_of="2026-02-01").context


@pytest.mark.parametrize(
    "text",
    [
        "A reviewer may read, update, or close a booking of the kiln.",
        "Last update: the kiln booking form has a new field.",
        "We wrote a form from scratch that holds each booking of the kiln.",
        "Ask the warden to make that kiln booking for you.",
    ],
)
def test_ordinary_words_in_a_document_correct_nothing(memory, text):
    memory.add(["A booking of the kiln must stay open for two days.", text])
    result = memory.query("How long must a booking of the kiln stay open?")
    assert "two days" in result.passages[0].text
    assert not any(passage.why.corrects for passage in result.passages)


def test_a_recalled_reply_is_shown_without_its_old_citations(memory):
    reply = {"role": "assistant", "content": "The kiln fires at dawn [3], on shelves [2, 5, 7]."}
    memory.conversation("pottery").extend(["When does the kiln fire?", reply])
    assert "at dawn, on shelves [2, 5, 7]." in memory.query("When does the kiln fire?").context


def test_a_word_is_found_within_an_identifier(memory):
    memory.add(["Set HERON_UPLOAD_KEY before the nightly run.", "The nightly run starts at two."])
    assert [each.text[:9] for each in memory.about("heron")] == ["Set HERON"]
    assert "heron" in memory.query("Where does Heron come up?").passages[0].why.terms


def test_a_short_period_is_shown_whatever_the_words(memory):
    memory.add([*chatter(), said("ok, green tiles then", "02-20"), "An undated note."])
    result = memory.query("what did we agree on?", since="2026-02-20", until="2026-02-20")
    assert "green tiles" in result.context and "tram" not in result.context
    assert result.undated == 1 and "1 source has no date" in result.context


def test_a_date_is_shown_in_its_own_zone(memory):
    memory.add("The ferry was cancelled.", timestamp="2026-03-10T19:30-08:00")
    assert "2026-03-10\n" in memory.query("Was the ferry cancelled?").context


def test_a_document_outranks_an_earlier_question_and_its_reply(memory):
    question = "How long is the warranty on the boiler?"
    reply = said("The warranty on a boiler is often two years.", "02-02", role="assistant")
    manual = {"id": "manual", "title": "Boiler", "text": "Parts carry a warranty of seven years."}
    memory.add([*chatter(), said(question, "02-02"), reply, manual])
    assert memory.query(question).passages[0].source_id == "manual"
    asked = memory.query("What did you say about the warranty on a boiler?")
    assert reply["text"] in [passage.text for passage in asked.passages[:2]]


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("dishwahser", "dishwasher"),
        ("dishwaser", "dishwasher"),
        ("dishwassher", "dishwasher"),
        ("dishwadher", "dishwasher"),
        ("посудомойак", "посудомойка"),
    ],
)
def test_a_typo_is_searched_as_the_space_spells_it(memory, typed, meant):
    memory.add([*CHATTER, "The dishwasher leaks.", "Посудомойка течёт."])
    result = memory.query(typed)
    assert result.respelled == {typed: meant}
    assert result.passages[0].citation and meant in result.passages[0].text.lower()


def test_real_words_and_codes_are_not_respelled(memory):
    memory.add(["The flood reached the cellar.", "Order AB1234 has shipped."])
    assert memory.query("blood, and order AB1235").respelled == {}


def test_what_a_filter_hides_is_no_spelling_and_counts_as_missing(memory):
    hidden = {"text": "Quillfeather is the merger's code name.", "metadata": {"team": "board"}}
    memory.add([hidden, {"text": "The merger is in May.", "metadata": {"team": "all"}}])
    wanted = {"metadata": {"team": "all"}}
    result = memory.query("when is the quillfaether merger?", **wanted)
    assert "quillfeather" not in json.dumps(to_builtins(result)).lower()
    assert memory.query("When is the Quillfeather merger?", **wanted).missing == ["Quillfeather"]
    assert memory.query("When is the Quillfeather merger?").missing == []


def test_the_context_names_what_memory_lacks(memory):
    memory.add(["Nordvik had revenue of 9 million.", "Solberg had revenue of 4 million."])
    lacking = memory.query("What was Halvorsen's revenue?")
    assert (lacking.found, lacking.context) == (False, f'{NOTHING} No source mentions "Halvorsen".')
    partly = memory.query("Compare the revenue of Nordvik, Solberg and Halvorsen, under VAT_ID_7.")
    assert partly.found and partly.missing == ["Halvorsen", "VAT_ID_7"]
    assert partly.context.startswith('No source mentions "Halvorsen" or "VAT_ID_7".')


def test_a_name_is_missing_only_if_every_space_lacks_it(memory):
    memory.add("Nordvik sells rope.", "one")
    memory.add("Solberg sells rope.", "two")
    result = memory.query("Do Nordvik, Solberg or Halvorsen sell rope?", "one", also=["two"])
    assert result.missing == ["Halvorsen"]


def test_a_value_gets_all_its_rows_or_their_count(memory, tmp_path):
    ports = ["Lerwick", "Oban", "Ullapool", "Mallaig", "Troon"]
    rows = [f"Vessel {n},{ports[n % 5]},{1950 + n},{n * 3} tonnes" for n in range(100)]
    (tmp_path / "fleet.csv").write_text("\n".join(["Vessel,Port,Built,Load", *rows]))
    memory.ingest(tmp_path / "fleet.csv")
    whole = memory.query("List all vessels in Oban")
    assert whole.context.count("Port: Oban") == 20 and not whole.notes
    cut = memory.query("List all vessels in Oban", max_tokens=300)
    assert cut.notes == ['20 rows match "vessels oban"; some are left out.']
    assert cut.context.startswith(cut.notes[0]) and cut.context_tokens <= 300


def test_a_page_is_a_number_and_widening_spans_the_pages(memory, tmp_path):
    pages = ["Unpack the loom.", "Thread the heddle.", "Start to weave."]
    (tmp_path / "guide.pdf").write_text(pdf(*([(72, 400, text)] for text in pages)))
    memory.ingest(tmp_path / "guide.pdf")
    assert memory.query("heddle").passages[0].page == 2
    wide = memory.query("heddle", widen="document").passages[0]
    assert (wide.location, wide.page) == ("page 1 to page 3", 1)


def test_facts_are_ranked_against_the_question(llm_memory, llm):
    pilots = [f"{name} Ferris" for name in ["Ann", "Bob", "Cal", "Dee", "Eve", "Fay", "Gil"]]
    facts = {f"{p} flies for Skyway.": RawFact(p, "is pilot at", "Skyway") for p in pilots}
    for month, town in enumerate(["Ayr", "Wick", "Elgin"], 1):
        facts[f"Skyway moved to {town} in {month}/2025."] = RawFact("Skyway", "based in", town)
    llm.extract_with(lambda text: Extraction({"Skyway": "Organization"}, [facts[text]]))
    llm_memory.add(list(facts))
    found = llm_memory.query("Who are the pilots at Skyway?").facts
    assert sorted(fact.subject for fact in found[:7]) == pilots


def test_the_user_links_no_notes(llm_memory, llm):
    likes = {"I like rowing on Sundays.": "rowing", "I collect stamps.": "stamps"}
    llm.extract_with(lambda t: Extraction({"User": "Person"}, [RawFact("User", "likes", likes[t])]))
    llm_memory.add(list(likes))
    result = llm_memory.query("When do I go rowing?")
    assert "stamps" not in result.context and not any(p.why.entity for p in result.passages)


def test_evaluation_reports_evidence_and_absence(memory):
    memory.add([{"id": "a", "text": "The gate code is four one nine two."}, *CHATTER])
    questions = [
        {"question": "What is the gate code?", "evidence": ["code is four one nine", "not here"]},
        {"question": "How do volcanoes form?", "unanswerable": True},
    ]
    [scores] = memory.evaluate(questions, modes=["auto"])
    assert (scores.evidence_in_context, scores.refused, scores.abstained) == (0.5, 0, 1)


def test_one_very_long_word_takes_little_memory(memory):
    memory.add("Otters hold hands.")
    memory.query("Otters?")
    tracemalloc.start()
    try:
        assert not memory.query("a1-" * 3000 + "ab").found
        assert tracemalloc.get_traced_memory()[1] < 50e6
    finally:
        tracemalloc.stop()
