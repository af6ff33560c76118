"""Facts know when they held."""

from datetime import date, timedelta

import pytest
from fake_llm import COMPARING, EXTRACTION, comparing, passages_of, text_of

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


NAMES = ["Mira", "Bo", "Kemco", "Turbex", "Osprey", "Oslo", "Rome", "crew", "hangar rent"]


@pytest.fixture
def tell(llm_memory, llm):
    """Adds a text for which the model replies with these lines, and gives the text's id."""
    replies = {}

    def reply(request):
        return {
            "passages": [
                {"id": n, "entities": [f"{x} | Thing" for x in NAMES], "facts": replies[text]}
                for n, _, text in passages_of(request)
            ]
        }

    def tell(moment, text, *facts):
        replies[text] = facts
        return llm_memory.add(text, id=text, timestamp=moment).ids[0]

    llm.on(EXTRACTION, reply)
    return tell


def statuses(memory, name):
    return {f"{f.predicate} {f.object}": f.status for f in memory.entity(name).facts if f.by_llm}


def held(memory, name, as_of):
    facts = memory.query(f"Tell me about {name}", as_of=as_of).facts
    return {fact.object: fact.status for fact in facts if fact.by_llm}


def test_the_model_sees_the_sources_date_and_its_dates_are_checked(llm_memory, llm, tell):
    tell(
        "2024-11-20",
        "Mira joins Kemco on 6 January. She likes Oslo and Rome.",
        "Mira | works at | Kemco | since=2025-01-06",
        "Mira | likes | Oslo | since=1999",
        "Mira | likes | Rome | since=2024-02-31",
    )
    assert "Wed 2024-11-20" in text_of(llm.asked(EXTRACTION)[0])
    dates = {fact.object: fact.since for fact in llm_memory.entity("Mira").facts}
    assert dates == {"Kemco": "2025-01-06", "Oslo": None, "Rome": None}


@pytest.mark.parametrize(
    ("text", "predicate", "since"),
    [
        ("Mira joins Kemco on 6 January.", "joins", "2025-01-06"),
        ("Mira will join Kemco on 6 October.", "works at", "2025-10-06"),
        ("Mira joined Kemco on 6 January.", "joined", "2024-01-06"),
        ("Mira has been at Kemco since 6 January.", "works at", "2024-01-06"),
    ],
)
def test_a_date_given_as_written_follows_the_tense(llm_memory, tell, text, predicate, since):
    written = " ".join(text.split()[-2:]).rstrip(".")
    tell("2024-11-20", text, f"Mira | {predicate} | Kemco | since={written}")
    assert [fact.since for fact in llm_memory.entity("Mira").facts] == [since]


def test_a_source_whose_date_changes_is_read_again(llm_memory, tell):
    for day in ("2022-03-01", "2023-07-09"):
        tell(day, "Mira moved to Rome today.", f"Mira | lives in | Rome | since={day}")
        assert [fact.since for fact in llm_memory.entity("Mira").facts] == [day]


@pytest.mark.parametrize("since", ["2024-05-06", "2024-05", "2024"])
def test_a_date_is_an_interval(llm_memory, tell, since):
    tell(
        "2024-05-06T18:00Z",
        "Mira moved to Rome.",
        f"Mira | lives in | Rome | slot=home | since={since}",
    )
    tell("2024-05-06T09:00Z", "Mira lives in Oslo.", "Mira | lives in | Oslo | slot=home")
    assert statuses(llm_memory, "Mira") == {"lives in Oslo": "ended", "lives in Rome": "current"}


def test_any_attribute_can_change_and_change_back(llm_memory, tell):
    for month, amount in ((1, "40 t"), (2, "55 t"), (3, "40 t")):
        text = f"Osprey carries {amount}, says log {month}."
        tell(f"2024-0{month}-10", text, f"Osprey | carries | {amount} | slot=Max_Load")
    assert sorted(map(str, llm_memory.entity("Osprey").facts)) == [
        "Osprey carries 40 t (since 2024-01-10, until 2024-02-10, superseded)",
        "Osprey carries 40 t (since 2024-03-10)",
        "Osprey carries 55 t (since 2024-02-10, until 2024-03-10, superseded)",
    ]


def test_an_ending_ends_what_lasted_and_nothing_else(llm_memory, tell):
    lines = [
        "Mira | is chief pilot of | Kemco",
        "Mira | founded | Kemco",
        "Mira | advises | Turbex",
    ]
    tell("2023-01-05", "Mira founded Kemco, is its chief pilot and advises Turbex.", *lines)
    left = tell(
        "2024-07-02", "Mira left Kemco in June.", "Mira | works at | Kemco | until=2024-06 | ended"
    )
    assert statuses(llm_memory, "Mira") == {
        "is chief pilot of Kemco": "ended",
        "works at Kemco": "ended",
        "founded Kemco": "current",
        "advises Turbex": "current",
    }
    tell("2025-01-01", "Mira works at Kemco again.", "Mira | works at | Kemco")
    assert held(llm_memory, "Mira", "2025-02-01")["Kemco"] == "current"
    llm_memory.delete(left)
    assert set(statuses(llm_memory, "Mira").values()) == {"current"}


def test_a_fact_that_is_still_to_come_waits_for_its_day(llm_memory, tell):
    today = date.today()
    start = today + timedelta(40)
    tell("2020-01-01", "Mira works at Kemco.", "Mira | works at | Kemco | slot=employer")
    tell(
        str(today - timedelta(2)),
        "Mira will join Turbex.",
        f"Mira | works at | Turbex | slot=employer | since={start}",
    )
    assert statuses(llm_memory, "Mira") == {
        "works at Kemco": "current",
        "works at Turbex": "upcoming",
    }
    assert not any(fact.superseded for fact in llm_memory.entity("Mira").facts)
    assert held(llm_memory, "Mira", str(start)) == {"Turbex": "current"}
    assert held(llm_memory, "Mira", str(today)) == {"Kemco": "current", "Turbex": "upcoming"}


def test_plans_and_denials_are_not_plain_truth(llm_memory, tell):
    tell("2024-01-01", "Kemco is in Oslo.", "Kemco | is in | Oslo | slot=location")
    plan, denial = "Kemco | may move to | Rome | slot=location", "Kemco | uses | Turbex | not"
    tell("2024-02-01", "Kemco may move to Rome. It never uses Turbex.", plan, denial)
    assert statuses(llm_memory, "Kemco") == {
        "is in Oslo": "current",
        "may move to Rome": "planned",
        "not uses Turbex": "negated",
    }
    tell("2024-03-01", "Kemco uses Turbex.", "Kemco | uses | Turbex")
    assert statuses(llm_memory, "Kemco")["not uses Turbex"] == "ended"


def test_calling_a_thing_off_ends_its_plans(llm_memory, tell):
    lines = [
        "Kemco | plans to build | Osprey | plan",
        "Bo | leads | Osprey | since=2024-09",
        "Mira | named | Osprey",
    ]
    tell("2024-01-01", "Kemco plans Osprey, which Mira named. Bo leads it from September.", *lines)
    tell("2024-05-01", "We have shelved Osprey.", "Osprey | is | cancelled | slot=status")
    assert statuses(llm_memory, "Osprey") == {
        "plans to build Osprey": "ended",
        "leads Osprey": "ended",
        "named Osprey": "current",
        "is cancelled": "current",
    }


def test_values_given_together_do_not_make_an_attribute(llm_memory, tell):
    lines = [f"Mira | sails to | {place} | slot=port" for place in ("Oslo", "Rome")]
    tell("2024-01-01", "Mira sails to Oslo and Rome.", *lines)
    tell("2024-02-01", "Mira sails to Turbex.", "Mira | sails to | Turbex | slot=port")
    assert set(statuses(llm_memory, "Mira").values()) == {"current"}


def test_an_answer_prompt_states_the_date(mira, llm):
    mira.add(OSLO, timestamp=DATES[OSLO])
    mira.query("Where does Mira live?", answer=True)
    assert f"Today is {date.today()}." in text_of(llm.requests[-1])
    mira.query("Where does Mira live?", answer=True, as_of="2021-06-01")
    assert "as of 2021-06-01" in text_of(llm.requests[-1])


def test_a_thing_without_a_name_may_be_put_in_other_words(llm_memory, tell):
    tell("2024-01-01", "The hangar rent is 90.", "hangar rent | is | 90 | slot=price")
    tell("2024-02-01", "Renting the hangar costs 120.", "hangar rent | is | 120 | slot=price")
    assert statuses(llm_memory, "hangar rent") == {"is 90": "ended", "is 120": "current"}


def test_an_ending_need_not_name_its_subject_if_its_attribute_is_specific(llm_memory, tell):
    lines = [
        "Osprey | buys from | Kemco | slot=rope supplier",
        "Osprey | is in | Oslo | slot=location",
    ]
    tell("2024-01-01", "Osprey, in Oslo, buys rope from Kemco.", *lines)
    ended = [f"{line.replace('Osprey', 'crew')} | ended" for line in lines]
    tell("2024-02-01", "The crew dropped Kemco and left Oslo.", *ended)
    assert statuses(llm_memory, "Osprey") == {"buys from Kemco": "ended", "is in Oslo": "current"}
    tell("2024-03-01", "The crew took on Turbex.", "crew | uses | Turbex | slot=rope supplier")
    facts = llm_memory.query("What does Osprey buy?").facts
    assert ("Turbex", "current") in [(fact.object, fact.status) for fact in facts]


SUPPLIERS = [
    ("2024-01-01", "Osprey buys rope from Kemco.", "Osprey | buys rope from | Kemco"),
    (
        "2024-02-01",
        "Turbex has the rope deal from March.",
        "Turbex | has | the rope deal | since=2024-03",
    ),
    ("2024-06-01", "The crew gets its rope from Bo.", "crew | gets rope from | Bo | slot=vendor"),
]
SUCCESSIONS = [("from Kemco", "rope deal"), ("rope deal", "from Bo"), ("from Kemco", "from Bo")]


@pytest.mark.parametrize("step", [1, -1])
def test_the_model_sees_a_change_that_is_put_in_other_words(llm_memory, llm, tell, step):
    llm.on(COMPARING, comparing(SUCCESSIONS))
    first, second, third = sorted(
        (tell(*each) for each in SUPPLIERS[::step]),
        key=lambda id: [s[1] for s in SUPPLIERS].index(id),
    )

    def until():
        return [fact.until for fact in llm_memory.entity("Osprey").facts if fact.by_llm]

    assert until() == ["2024-03"]
    assert statuses(llm_memory, "Turbex") == {"has the rope deal": "ended"}
    assert held(llm_memory, "Osprey", "2024-02-15")["Kemco"] == "current"
    assert "rope from Bo" in llm_memory.query("Where does Osprey buy rope?").context
    alone = llm_memory.query("Osprey", exclude_sources=[second, third]).facts
    assert [(fact.source_ids, fact.status) for fact in alone] == [([first], "current")]
    for gone, ending in ((second, "2024-06-01"), (third, None)):
        llm_memory.delete(gone)
        llm_memory.wait()
        assert until() == [ending]


def test_the_model_can_keep_two_values_that_only_look_like_rivals(llm_memory, llm, tell):
    llm.on(COMPARING, comparing(kept=["adult fare of 12"]))
    tell("2024-01-01", "Osprey: adults 12.", "Osprey | has an adult fare of | 12 | slot=price")
    tell("2024-02-01", "Osprey: dogs 3.", "Osprey | has a dog fare of | 3 | slot=price")
    assert set(statuses(llm_memory, "Osprey").values()) == {"current"}
    llm.requests.clear()
    llm_memory.enrich()
    tell(None, "Osprey: cats 2.", "Osprey | has a cat fare of | 2")
    assert not llm.asked(COMPARING)


def test_a_model_that_guesses_at_changes_ends_nothing(llm_memory, llm, tell):
    llm.on(COMPARING, {"replaced": [[1, 2], [2, 1], [3, 4]], "kept": []})
    tell("2024-01-01", "Mira likes green tea.", "Mira | likes | green tea")
    tell("2024-02-01", "Mira likes black tea.", "Mira | likes | black tea")
    assert llm.asked(COMPARING) and set(statuses(llm_memory, "Mira").values()) == {"current"}


def test_a_date_that_the_model_spells_out_is_kept(llm_memory, tell):
    lines = ["Osprey | is due on | 19 January 2024", "Osprey | sank on | 19 January 1999"]
    tell("2024-01-10", "Osprey is due next Friday.", *lines)
    assert list(statuses(llm_memory, "Osprey")) == ["is due on 19 January 2024"]
