"""Which names become one entity, and how users correct that."""

from itertools import permutations

import pytest
from snapshots import check_hierarchy, names

from graphmem.errors import InvalidInput, NotFound

DOUBTS = "surely mean the very same"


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


@pytest.mark.parametrize(("verdict", "entities"), [([1], 3), ([], 4)])
def test_the_llm_sees_only_doubtful_pairs_and_only_once(llm_memory, llm, verdict, entities):
    llm.on(DOUBTS, {"same": verdict})
    texts = ["Rob Hale rows.", "Robert Hale rows fast.", "Susan Hale runs.", "Mira Olsen swims."]
    llm_memory.add(texts)
    llm_memory.add(["Rob Hale naps.", "Robert Hale eats."])
    [request] = llm.asked(DOUBTS)
    asked = request["messages"][-1]["content"]
    assert "Rob Hale" in asked and "Susan" not in asked and "Mira" not in asked
    assert len(names(llm_memory)) == entities
