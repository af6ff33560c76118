"""Which names become one entity, and how users correct that."""

from itertools import permutations

import pytest
from fake_llm import EXTRACTION, MERGING, merging, pairs_of
from snapshots import check_hierarchy, names

from graphmem.errors import InvalidInput, NotFound
from graphmem.rows import Extraction, RawFact


def add_each(memory, *texts, space="default"):
    for text in texts:
        memory.add(text, space, id=text)


def test_spellings_of_a_firm_are_one_entity(memory):
    add_each(
        memory, "Mira joined Acme Corp in May.", "Bo sued ACME.", "Acme Corporation makes anvils."
    )
    found = memory.entity("acme")
    assert {found.name, *found.aliases} == {"Acme Corp", "ACME", "Acme Corporation"}
    assert (found.mentions, len(found.merges)) == (3, 2)


def test_a_surname_joins_its_only_bearer_in_any_order(memory):
    texts = ["Ebenezer Scrooge counted coins.", "Nobody ever greeted Scrooge."]
    for number, order in enumerate(permutations(texts)):
        add_each(memory, *order, space=str(number))
        assert names(memory, str(number)) == [{"Ebenezer Scrooge", "Scrooge"}]
    [merge] = memory.entity("Scrooge", "0").merges
    assert (merge.name, "only fuller form" in merge.why) == ("Scrooge", True)


def test_a_second_bearer_undoes_the_merge_until_it_is_deleted(memory):
    add_each(
        memory, "Bob Cratchit is a clerk.", "They paid Cratchit little.", "Peter Cratchit is a boy."
    )
    assert len(names(memory)) == 3
    memory.delete("Peter Cratchit is a boy.")
    assert names(memory) == [{"Bob Cratchit", "Cratchit"}]
    assert memory.entity("Cratchit").mentions == 2
    check_hierarchy(memory)


@pytest.mark.parametrize(
    ("name", "texts"),
    [
        ("Li Wei", ["Li Wei, an engineer at Acme, spoke first.", "Li Wei is a lawyer at Globex."]),
        ("Paris", ["The rodeo is in Paris, Texas.", "The Louvre is in Paris, France."]),
    ],
)
def test_namesakes_stay_two(memory, name, texts):
    add_each(memory, *texts)
    found = memory.entity(name)
    assert (found.mentions, [other.name for other in found.namesakes]) == (1, [name])


def test_a_place_does_not_join_a_person(memory):
    add_each(memory, "Jack London wrote novels.", "She lives in London.")
    assert memory.entity("London").id != memory.entity("Jack London").id


def test_a_merge_by_hand_holds_for_later_ingests(memory):
    add_each(memory, "IBM sells mainframes.", "Analysts doubt Big Blue.")
    merged = memory.merge("IBM", "Big Blue")
    assert [(merge.name, merge.why) for merge in merged.merges] == [
        ("Big Blue", "a user merged them")
    ]
    memory.delete("Analysts doubt Big Blue.")
    add_each(memory, "Mira left Big Blue.")
    assert {"IBM", "Big Blue"} in names(memory)
    assert memory.entity("IBM").mentions == 2
    check_hierarchy(memory)


def test_merging_both_ways_makes_no_loop(memory):
    add_each(memory, "Ebenezer Scrooge counted coins.", "Nobody greeted Humbug Harry.")
    memory.merge("Humbug Harry", "Ebenezer Scrooge")
    memory.merge("Ebenezer Scrooge", "Humbug Harry")
    assert names(memory) == [{"Ebenezer Scrooge", "Humbug Harry"}]


def test_a_split_by_alias_holds_and_can_be_undone(memory):
    add_each(memory, "Henry Ford met Edison. Then Ford slept.", "Dealers praised Ford today.")
    apart = memory.split("Henry Ford", alias="Ford")
    add_each(memory, "Critics mocked Ford again.")
    assert (memory.entity(apart.id).mentions, memory.entity("Henry Ford").aliases) == (3, [])
    check_hierarchy(memory)
    assert memory.merge("Henry Ford", apart.id).aliases == ["Ford"]


def test_a_split_by_source_survives_an_edit(memory):
    memory.add([{"id": "a", "text": "Li Wei paints."}, {"id": "b", "text": "Li Wei sings."}])
    apart = memory.split("Li Wei", sources=["b"])
    memory.add("Li Wei sings in Oslo.", id="b")
    assert memory.entity(apart.id).source_ids == ["b"]
    assert [fact.object for fact in memory.entity(apart.id).facts] == ["Oslo"]


def test_a_split_that_cannot_be_made_says_why(memory):
    add_each(memory, "Li Wei paints.")
    with pytest.raises(NotFound, match="no such alias"):
        memory.split("Li Wei", alias="Bo")
    with pytest.raises(InvalidInput, match="every mention"):
        memory.split("Li Wei", alias="Li Wei")


def listing(llm, types, descriptions=None):
    """A model that finds these names, the longest where they overlap."""

    def extract(text):
        found, rest = {}, text
        for name in sorted(types, key=len, reverse=True):
            if name in rest:
                found[name], rest = types[name], rest.replace(name, "")
        said = {name: (descriptions or {}).get(text, "") for name in list(found)[:1]}
        return Extraction(found, [], said)

    llm.extract_with(extract)


def asked_pairs(llm):
    pairs = (two for request in llm.asked(MERGING) for two in pairs_of(request).values())
    return [{line.partition(":")[0] for line in two} for two in pairs]


@pytest.mark.parametrize("is_same", [True, False])
@pytest.mark.parametrize(
    ("one", "other", "type"),
    [
        ("Osprey", "Operation Osprey", "Event"),
        ("Ingrid", "Ingrid Solheim", "Person"),
        ("Rob Hale", "Robert Hale", "Person"),
        ("Sarah Lindquist", "Sara Lindqvist", "Person"),
        ("Tchaikovsky", "Tchaikovski", "Person"),
        ("Banco Azul", "Azul Banco", "Organization"),
        ("DoT", "Department of Transport", "Organization"),
        ("RHT", "Royal Harbour Trust", "Organization"),
        ("清华", "清华大学", "Organization"),
    ],
)
def test_the_llm_decides_about_like_names(llm_memory, llm, one, other, type, is_same):
    listing(llm, {one: type, other: type, "Mira Olsen": "Person"})
    llm.on(MERGING, merging(lambda *_: is_same))
    add_each(llm_memory, f"We saw {one} at noon.", f"They praise {other}.", "Mira Olsen swims.")
    assert asked_pairs(llm) == [{one, other}]
    assert (llm_memory.entity(one).id == llm_memory.entity(other).id) == is_same


def test_names_that_only_share_a_word_need_a_neighbour_in_common(llm_memory, llm):
    people = dict.fromkeys(["Bill Yates", "William Yates", "Susan Yates", "Bill Moss"], "Person")
    listing(llm, people | {"Kemco": "Organization", "Apollo 11": "Event", "Apollo 12": "Event"})
    texts = ["Bill Yates runs Kemco.", "Kemco pays William Yates.", "Susan Yates swims."]
    llm_memory.add([*texts, "Bill Moss left Kemco.", "Apollo 11 flew.", "Apollo 12 flew."])
    assert asked_pairs(llm) == [{"Bill Yates", "William Yates"}]


def test_a_pet_form_or_a_slip_is_put_to_the_model(llm_memory, llm):
    firms = dict.fromkeys(
        ["Kemco", "Brocks", "Brock Timber Yard", "Ashbrige", "Ashbridge"], "Organization"
    )
    listing(llm, dict.fromkeys(["Danny", "Daniela Roth", "Dara"], "Person") | firms)
    texts = ["Danny and Brocks sue Kemco.", "Kemco pays Daniela Roth and Brock Timber Yard."]
    llm_memory.add([*texts, "Dara left Kemco for Ashbrige.", "Ashbridge owes Kemco."])
    assert sorted(map(sorted, asked_pairs(llm))) == [
        ["Ashbridge", "Ashbrige"],
        ["Brock Timber Yard", "Brocks"],
        ["Daniela Roth", "Danny"],
    ]


def test_unlike_names_are_one_while_a_text_says_so(llm_memory, llm):
    types = dict.fromkeys(["Kemco", "Green Giant"], "Organization")
    said = [RawFact("Kemco", "is also called", "Green Giant")]
    llm.extract_with(lambda text: Extraction(types, said if "call" in text else []))
    llm.on(MERGING, merging(lambda *_: True))
    add_each(llm_memory, "Kemco hires.", "We call Kemco the Green Giant.", "Green Giant grows.")
    found = llm_memory.entity("Green Giant")
    assert (found.id, found.facts) == (llm_memory.entity("Kemco").id, [])
    llm_memory.delete("We call Kemco the Green Giant.")
    assert llm_memory.entity("Green Giant").id != llm_memory.entity("Kemco").id


def test_a_verdict_is_not_asked_for_again_while_its_evidence_stands(llm_memory, llm):
    llm.on(MERGING, merging(lambda *_: True))
    llm_memory.add(["Rob Hale rows.", "Robert Hale rows fast."])
    llm_memory.add("Susan Hale runs.")
    llm_memory.enrich()
    assert asked_pairs(llm) == [{"Rob Hale", "Robert Hale"}]


def test_a_name_that_fits_two_people_joins_neither(llm_memory, llm):
    llm.on(MERGING, merging(lambda *_: True))
    add_each(llm_memory, "Lena Berg audits Kemco.", "Lena Obi runs Kemco.", "Kemco thanks Lena.")
    assert (len(asked_pairs(llm)), len(names(llm_memory))) == (2, 4)
    llm_memory.delete("Lena Obi runs Kemco.")
    llm_memory.wait()
    assert {"Lena Berg", "Lena"} in names(llm_memory)


def test_a_name_joins_two_that_are_one_thing(llm_memory, llm):
    listing(llm, dict.fromkeys(["Azul", "Banco Azul", "Azul Banco", "Kemco"], "Organization"))
    llm.on(MERGING, merging(lambda *_: True))
    llm_memory.add(
        ["Azul lends to Kemco.", "Banco Azul owns Kemco.", "Banco Azul hires.", "Azul Banco fell."]
    )
    found = llm_memory.entity("Azul")
    assert (found.name, found.aliases) == ("Banco Azul", ["Azul", "Azul Banco"])


def test_the_llm_can_keep_a_surname_from_its_only_bearer(llm_memory, llm):
    llm.on(MERGING, {"same": [], "different": [1]})
    add_each(llm_memory, "Ebenezer Scrooge counted coins.", "Our cat is called Scrooge.")
    assert len(names(llm_memory)) == 2


@pytest.mark.parametrize("alias", ["Big Blue", "IBM"])
def test_splitting_an_alias_off_undoes_a_merge_by_hand(memory, alias):
    add_each(memory, "IBM sells mainframes.", "Analysts doubt Big Blue.", "We sued Big Blue Inc.")
    before = {name: memory.entity(name) for name in ("IBM", "Big Blue")}
    memory.merge("IBM", "Big Blue")
    assert memory.split("IBM", alias=alias).id == before[alias].id
    for name, entity in before.items():
        assert (memory.entity(name).id, memory.entity(name).aliases) == (entity.id, entity.aliases)
    check_hierarchy(memory)


def test_a_merge_by_the_llm_stays_undone(llm_memory, llm):
    llm.on(MERGING, merging(lambda *_: True))
    llm_memory.add(["Rob Hale rows.", "Robert Hale rows fast."])
    llm_memory.split("Robert Hale", alias="Rob Hale")
    llm_memory.add(["Rob Hale naps.", "Robert Hale eats."])
    assert len(names(llm_memory)) == 2
    assert llm_memory.merge("Robert Hale", "Rob Hale").mentions == 4


def test_the_halves_of_a_split_can_be_told_apart(memory):
    memory.add([{"id": "a", "text": "Li Wei paints."}, {"id": "b", "text": "Li Wei sings."}])
    apart = memory.entity(memory.split("Li Wei", sources=["b"]).id)
    both = [found := memory.entity("Li Wei"), *found.namesakes]
    assert {each.description for each in both} == {"Li Wei paints.", "Li Wei sings."}
    assert {each.qualifier for each in both} == {"", apart.qualifier} != {""}


def test_the_llms_names_overrule_keyless_guesses(llm_memory, llm):
    types = {"Tomas Brandt": "Person", "Kemco": "Organization", "Lyon": "Place"}
    fact = RawFact("Tomas Brandt", "visits", "Kemco")
    invented = RawFact("Tomas Brandt", "owns", "Turbex")
    llm.extract_with(lambda text: Extraction(types, [fact, invented]))
    report = llm_memory.add("Soon Tomas Brandt Zwo visits Kemco, near Lyon, with Zest and vigour.")
    assert sorted(map(sorted, names(llm_memory))) == [["Kemco"], ["Lyon"], ["Tomas Brandt"]]
    assert list(map(str, llm_memory.entity("Kemco").facts)) == ["Tomas Brandt visits Kemco"]
    assert (llm_memory.entity("Lyon").facts, report.dropped_facts) == ([], 1)


def test_a_description_follows_edits_and_filters(llm_memory, llm):
    old, new = "Mira Olsen cooks.", "Mira Olsen spies."
    listing(llm, {"Mira Olsen": "Person"}, {old: "a cook", new: "a spy"})
    llm_memory.add(new, id="new", timestamp="2024-01-01", metadata={"acl": "secret"})
    llm_memory.add(old, timestamp="2020-01-01", metadata={"acl": "public"})
    assert llm_memory.entity("Mira Olsen").description == "a spy"
    assert llm_memory.communities(depth=2)[0].entities[0].description == "a spy"
    [seen] = llm_memory.query("Who is Mira Olsen?", metadata={"acl": "public"}).entities
    assert seen.description == "a cook"
    llm_memory.delete("new")
    assert llm_memory.entity("Mira Olsen").description == "a cook"


def test_an_entity_in_many_passages_keeps_all_its_sources_and_facts(memory):
    memory.add([f"Mira Olsen visited Depot{number}." for number in range(90)])
    found = memory.entity("Mira Olsen", limit=5)
    assert (len(found.source_ids), found.fact_count, len(found.facts)) == (90, 90, 5)
    assert not found.truncated


def test_a_model_that_needs_guidance_takes_nothing_from_the_keyless_graph(llm_memory, llm):
    def reply(request):
        line = "Mira Olsen | Person" if "pattern" in str(request) else "Mira | Oslo | moved | to"
        return {"passages": [{"id": 1, "entities": [line], "facts": []}]}

    llm.on(EXTRACTION, reply)
    llm_memory.add("Mira Olsen has moved to Oslo.")
    assert [fact.object for fact in llm_memory.entity("Mira Olsen").facts] == ["Oslo"]
