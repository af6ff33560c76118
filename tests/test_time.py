"""Facts know when they held."""

import pytest

from graphmem.rows import Extraction, RawFact

OSLO, ROME = "Mira lives in Oslo and likes tea.", "Mira moved to Rome."
FACTS = {
    OSLO: [RawFact("Mira", "lives in", "Oslo", "residence"), RawFact("Mira", "likes", "tea")],
    ROME: [RawFact("Mira", "moved to", "Rome", "residence")],
    "Mira likes coffee.": [RawFact("Mira", "likes", "coffee")],
    "Mira lives in Lima.": [RawFact("Mira", "lives in", "Lima", "residence")],
    "Mira moved to Bern yesterday.": [
        RawFact("Mira", "moved to", "Bern", "residence", "yesterday")
    ],
    "Mira lived in Riga from 2010 to 2015.": [
        RawFact("Mira", "lived in", "Riga", "residence", "2010", "2015")
    ],
}
DATES = {OSLO: "2020-01-10", ROME: "2023-05-20"}


@pytest.fixture
def mira(llm_memory, llm):
    places = dict.fromkeys(["Oslo", "Rome", "Lima", "Bern", "Riga"], "Place")
    llm.extract_with(lambda text: Extraction({"Mira": "Person", **places}, FACTS[text]))
    return llm_memory


def state(memory, **options):
    facts = memory.query("Where does Mira live, and what does she like?", **options).facts
    return {fact.object: fact.superseded for fact in facts}


@pytest.mark.parametrize("dated", [True, False])
@pytest.mark.parametrize("order", [(OSLO, ROME), (ROME, OSLO)])
def test_a_move_retires_only_the_old_home(mira, order, dated):
    for text in order:
        mira.add(text, id=text, timestamp=DATES[text] if dated else None)
    mira.add("Mira likes coffee.", timestamp="2024-01-01")
    assert state(mira) == {"Oslo": True, "Rome": False, "tea": False, "coffee": False}
    mira.delete(ROME)
    assert state(mira) == {"Oslo": False, "tea": False, "coffee": False}


def test_the_context_dates_its_evidence_and_marks_what_is_outdated(mira):
    mira.add([{"text": text, "timestamp": date} for text, date in DATES.items()])
    result = mira.query("Where does Mira live?")
    assert "Outdated: Mira lives in Oslo (since 2020-01-10, until 2023-05-20" in result.context
    assert f"2023-05-20\n{ROME}" in result.context
    assert all(fact.learned_at for fact in result.facts)


def test_as_of_gives_the_world_at_that_date(mira):
    mira.add([{"text": text, "timestamp": date} for text, date in DATES.items()])
    mira.add("Mira lived in Riga from 2010 to 2015.", timestamp="2024-03-01")
    assert state(mira, as_of="2012-06-01") == {"Riga": False}
    assert state(mira, as_of="2021-06-01") == {"Oslo": False, "tea": False}
    assert state(mira, as_of="2023-05-20") == {"Rome": False, "tea": False}
    assert "Rome" not in mira.query("Where does Mira live?", as_of="2021-06-01").context


def test_yesterday_counts_from_the_sources_own_time(mira):
    mira.add("Mira moved to Bern yesterday.", timestamp="2022-03-01T09:00:00Z")
    assert [fact.since for fact in mira.entity("Mira").facts] == ["2022-02-28"]


def test_two_undated_homes_are_both_kept(mira):
    mira.add([OSLO, "Mira lives in Lima."])
    assert state(mira) == {"Oslo": False, "Lima": False, "tea": False}


def test_without_an_llm_nothing_is_retired(memory):
    memory.add([{"text": text, "timestamp": date} for text, date in DATES.items()])
    assert state(memory) == {"Oslo": False, "Rome": False}
