"""The hierarchy covers everything, and changes little when little changes."""

import random

import pytest
from fake_llm import EXTRACTION, HttpError
from snapshots import check_hierarchy, lines

SUMMARY = "Summarise these"
TRADES = ["bakes bread", "sails boats", "repairs engines", "teaches violin", "grows apples"]


def person(number):
    letters = "".join(
        "bdfgklmnpr"[int(digit)] + "ao"[place % 2] for place, digit in enumerate(f"{number:03}")
    )
    return f"Anna {letters.capitalize()}son"


def town(count, seed=1):
    """Passages about five trades, whose people mostly know each other."""
    chance = random.Random(seed)
    for number in range(count):
        trade = number % len(TRADES)
        a, b = (person(trade * 100 + n) for n in chance.sample(range(30), 2))
        yield {"id": f"{seed}-{number}", "text": f"{a} {TRADES[trade]} with {b}."}


SHAPES = {
    "no entities": ["the tide came in.", "it rained all day."],
    "a pair": ["Mira met Bo."],
    "a star": [f"Mira Olsen met {person(n)}." for n in range(60)],
    "islands": [f"{person(n)} met {person(n + 500)}." for n in range(60)],
    "copies": [{"id": str(n), "text": "Mira met Bo."} for n in range(80)],
}


@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape_of_graph_is_covered(memory, shape):
    memory.add(SHAPES[shape])
    assert check_hierarchy(memory)


def test_deleting_everything_leaves_no_community(memory):
    memory.delete(memory.add(town(40)).ids)
    assert check_hierarchy(memory) == []
    assert not memory.query("What are the main themes?").found


def test_top_communities_follow_the_groups_in_the_text(memory):
    memory.add(town(150))
    tops = memory.communities(depth=2)
    trades = {tuple(trade for trade in TRADES if trade in top.summary) for top in tops}
    assert trades == {(trade,) for trade in TRADES}
    assert tops[0].children and all(top.entities for top in tops)


def test_one_passage_costs_few_calls_and_keeps_the_ids(llm_memory, llm):
    llm_memory.add(town(300))
    before = {node["id"] for node in lines(llm_memory, "community")}
    llm.requests.clear()
    llm_memory.add(f"{person(1)} bakes bread with Zelda Quill.")
    assert len(llm.asked(EXTRACTION)) == 1
    assert len(llm.requests) - 1 == len(llm.asked(SUMMARY)) <= 3
    assert before <= {node["id"] for node in check_hierarchy(llm_memory)}
    assert (
        llm_memory.entity("Zelda Quill").communities[0]
        == llm_memory.entity(person(1)).communities[0]
    )


def test_the_hierarchy_stays_whole_through_many_small_changes(memory):
    memory.add(town(100))
    tops = {top.id for top in memory.communities()}
    for number, document in enumerate(town(40, seed=2)):
        memory.add(document)
        if number % 4 == 0:
            memory.delete(f"1-{number}")
    check_hierarchy(memory)
    memory.recluster()
    assert len({top.id for top in memory.communities()} & tops) >= len(TRADES)


def test_the_llm_writes_the_top_first_and_more_on_request(llm_memory, llm):
    llm.on(SUMMARY, {"title": "A trade", "summary": "People at work."})
    llm_memory.add(town(150))
    assert {n["level"] for n in lines(llm_memory, "community") if n.get("by_llm")} == {0}
    llm_memory.enrich(levels=9)
    assert {n["summary"] for n in lines(llm_memory, "community")} == {"People at work."}


def test_a_summary_that_the_llm_fails_stays_extractive(llm_memory, llm):
    llm.on(SUMMARY, HttpError(400))
    llm_memory.add("Mira met Bo in Oslo.")
    assert [top.summary for top in llm_memory.communities()] == ["Mira met Bo in Oslo."]
