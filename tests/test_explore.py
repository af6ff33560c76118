"""Finding entities by name, paging through what is known, the map, and undoing edits."""

import json
from itertools import combinations
from math import dist

import pytest
from snapshots import check_hierarchy, graph, lines

from graphmem.errors import Conflict, InvalidInput, NotFound
from graphmem.graph import explore, name_directory
from graphmem.rows import Extraction, RawFact

NAMED = [
    "Ingrid Solheim founded Halcyon Tidal Ltd in Tromsø.",
    "Ingrid Solheim met Ingvar Moe. Ingrid Solheim thanked Maren Moe.",
    "The mayor praised Ingrid Solheim and Maren Aas.",
    "We read about Maren Aas and John F. Kennedy.",
    "They flew to Paris, Texas with Siobhan O'Rourke.",
    "They flew to Paris, France with Parisa Konstantinopoulos.",
    "Nasa launched Apollo 11.",
    "他在北京大学读书" + "，然后回家" * 50 + "。",
]


def found(memory, search, **more):
    return [each.name for each in memory.entities(search=search, **more)]


def pages(read, size):
    """Everything, a page at a time."""
    items = []
    while page := read(offset=len(items), limit=size):
        items += page
    return items


def test_a_name_is_found_while_it_is_typed(memory):
    memory.add(NAMED)
    expected = {
        "ing": ["Ingrid Solheim", "Ingvar Moe"],  # the most mentioned first
        "solh ingr": ["Ingrid Solheim"],
        "Dr. Ingrid Solheim": ["Ingrid Solheim"],
        "TROMSO": ["Tromsø"],
        "halcyon tidal lt": ["Halcyon Tidal Ltd"],
        "maren m": ["Maren Moe"],
        "john f k": ["John F. Kennedy"],
        "orourke": ["Siobhan O'Rourke"],
        "rourke": ["Siobhan O'Rourke"],
        "大学": ["北京大学"],
        "paris": ["Paris", "Paris", "Parisa Konstantinopoulos"],
        "ingird solhiem": ["Ingrid Solheim"],
        "halsyo": ["Halcyon Tidal Ltd"],
        "constantinopulos": ["Parisa Konstantinopoulos"],
        "apollo 12": [],
        "zebra": [],
        "?!": [],
        "\0 x" * 9000: [],
    }
    assert {search: found(memory, search) for search in expected} == expected
    [texan] = memory.entities(search="paris tex")
    assert (texan.qualifier, texan.mentions, texan.description) == ("texas", 1, NAMED[4])
    assert [memory.entities(search=each)[0].is_typo for each in ("ingv", "ingwar")] == [False, True]
    assert memory.entities(search="北京")[0].description.startswith("他在北京大学")
    assert found(memory, " ", limit=2) == ["Ingrid Solheim", "Maren Aas"]
    assert found(memory, "ing", offset=1) == ["Ingvar Moe"]
    with pytest.raises(InvalidInput, match="offset"):
        memory.entities(offset=-1)


@pytest.mark.parametrize("most_changed", [1, 100])
def test_name_search_follows_another_process(memory, open_memory, monkeypatch, most_changed):
    monkeypatch.setattr(name_directory, "MOST_CHANGED", most_changed)
    writer = open_memory()
    writer.add("We sued Kemco.", id="old")
    assert found(memory, "kem") == ["Kemco"]
    writer.add("Kemal Aydin rents from Big Blue.", id="new")
    writer.delete("old")
    assert found(memory, "kem") == ["Kemal Aydin"]
    writer.merge("Kemal Aydin", "Big Blue")
    [match] = memory.entities(search="blu")
    assert (match.name, match.matched) == ("Kemal Aydin", "Big Blue")
    writer.undo()
    assert found(memory, "blu") == ["Big Blue"]
    writer.add("We paid Big Blue Incorporated.", id="bill")
    assert found(memory, "incorp")
    writer.delete("bill")
    assert found(memory, "incorp") == []
    writer.delete_space("default")
    writer.add("We met Kemi Ade.")
    assert found(memory, "kem") == ["Kemi Ade"]


def test_all_of_an_entity_is_reached_a_page_at_a_time(llm_memory, llm, monkeypatch):
    def extraction(text):
        firm = text.split()[-1].rstrip(".")
        job = RawFact("Mira Olsen", "works at", firm, slot="employer")
        fact = job if "works" in text else RawFact("Mira Olsen", "visits", firm)
        return Extraction({"Mira Olsen": "Person", firm: "Organization"}, [fact])

    llm.extract_with(extraction)
    days = ["visits Aco", "works at Bco", "visits Cco", "visits Aco", "works at Dco", "visits Eco"]
    llm_memory.add(
        {
            "id": f"day {n}",
            "text": f"It was day {n}. Mira Olsen {did}.",
            "timestamp": f"2024-01-0{n}",
        }
        for n, did in enumerate(days, 1)
    )
    llm_memory.add("Long ago. Mira Olsen visits Fco.", id="undated", title="Mira Olsen")

    def of_mira(method, size):
        return pages(lambda **page: method("Mira Olsen", **page), size)

    timeline = of_mira(llm_memory.entity_timeline, 100)
    assert [
        (e.date[-1], e.kind, e.fact.object if e.fact else e.source.source_id) for e in timeline
    ] == [
        ("6", "mentioned", "day 6"),
        ("5", "began", "Dco"),
        ("5", "ended", "Bco"),
        ("4", "mentioned", "day 4"),
        ("3", "mentioned", "day 3"),
        ("2", "began", "Bco"),
        ("1", "mentioned", "day 1"),
    ]
    assert of_mira(llm_memory.entity_timeline, 1) == timeline

    sources = of_mira(llm_memory.entity_sources, 3)
    assert [each.source_id for each in sources] == ["undated", *(f"day {n}" for n in "654321")]
    assert (sources[0].start, sources[0].text) == (10, "Mira Olsen visits Fco.")
    assert llm_memory.entity("Mira Olsen").source_count == 7

    facts = of_mira(llm_memory.entity_facts, 4)
    assert facts == llm_memory.entity("Mira Olsen").facts and len(facts) == 6
    monkeypatch.setattr(explore, "MOST_CHUNKS", 2)  # as for a hub, which is read bit by bit
    assert sorted(map(str, of_mira(llm_memory.entity_facts, 4))) == sorted(map(str, facts))


def test_a_hop_without_a_fact_quotes_the_sentences_that_name_its_ends(memory):
    memory.add("It rained. We met Ada Voss. It cleared up. We left for Oslo. It snowed.")
    [hop] = memory.path("Ada Voss", "Oslo").hops
    assert hop.evidence[0].text == "We met Ada Voss. It cleared up. We left for Oslo."


def test_the_map_and_the_communities_hold_everything_once(memory):
    names = [f"Anna {a}{b}son" for a in "BDFGKLM" for b in ("ak", "el", "im", "or", "ut", "yx")]
    trades = ["bakes bread", "sails boats"]
    memory.add(
        f"{name} {trades[n % 2]} with {names[(n + step) % len(names)]}."
        for n, name in enumerate(names)
        for step in (2, 4, 6, 14)
    )

    def points_in(region):
        """It is fetched piece by piece, as the page does."""
        if not region.regions and not region.points:
            region = memory.map(root=region.id, limit=1)
        inside = region.regions + region.points
        for each in inside:
            assert dist((each.x, each.y), (region.x, region.y)) + each.radius <= region.radius
        for a, b in combinations(inside, 2):
            assert dist((a.x, a.y), (b.x, b.y)) > a.radius + b.radius
        return [
            *(p.name for p in region.points),
            *(n for r in region.regions for n in points_in(r)),
        ]

    shallow, deep = memory.map(limit=1), memory.map(limit=1000)
    assert shallow.size == 168 and not shallow.regions[0].regions and deep.regions[0].regions
    assert sorted(points_in(shallow)) == sorted(points_in(deep)) == sorted(names)

    sources, entities = [], []
    for top in memory.communities():
        own = pages(lambda id=top.id, **page: memory.community_sources(id, **page), 25)
        members = found(memory, None, community=top.id, limit=100)
        detail = memory.community(top.id)
        assert (detail.source_count, detail.entity_count) == (len(own), len(members))
        assert {each.source_id for each in detail.cited} == set(top.source_ids)
        assert sorted(found(memory, "anna", community=top.id, limit=100)) == sorted(members)
        sources, entities = sources + [each.source_id for each in own], entities + members
    assert sorted(sources) == sorted(line["id"] for line in lines(memory, "source"))
    assert sorted(entities) == sorted(names)
    inner = memory.community(deep.regions[0].regions[0].id)
    assert [each.id for each in inner.ancestors] == [deep.regions[0].id]
    first, *_, last = memory.communities(depth=2)[0].entities
    memory.merge(last.id, first.id)
    listed = [each.id for top in memory.communities(depth=2) for each in top.entities[:1]]
    assert last.id in listed and first.id not in listed
    with pytest.raises(NotFound, match="no community"):
        memory.map(root="none")


def test_undoing_every_edit_gives_the_graph_that_never_had_them(memory):
    texts = {
        "a": "Li Wei paints for IBM.",
        "b": "Li Wei sings in Oslo.",
        "c": "Henry Ford built cars. Ford sued Big Blue.",
    }
    for space in ("default", "untouched"):
        memory.add([{"id": id, "text": text} for id, text in texts.items()], space)
    memory.merge("IBM", "Big Blue")
    memory.split("Henry Ford", alias="Ford")
    apart = memory.split("Li Wei", sources=["b"])
    memory.merge("Oslo", apart.id)
    memory.split("IBM", alias="Big Blue")
    for space in ("default", "untouched"):
        memory.add("Henry Ford retired. Ford liked Big Blue.", space, id="later")

    edits = memory.entity_edits()
    assert [(each.action, each.other.name, each.entity.name) for each in edits] == [
        ("split", "Big Blue", "IBM"),
        ("merge", "Li Wei", "Oslo"),
        ("split", "Li Wei", "Li Wei"),
        ("split", "Ford", "Henry Ford"),
        ("merge", "Big Blue", "IBM"),
    ]
    assert memory.entity_edits(entity="IBM") == [edits[0], edits[4]]
    for overtaken in (edits[2], edits[4]):
        with pytest.raises(Conflict, match="undo that first"):
            memory.undo(id=overtaken.id)
    memory.undo(id=edits[3].id)
    assert memory.undo() == edits[0] and memory.entity("Big Blue").name == "IBM"
    for _ in range(3):
        memory.undo()
    for space in ("default", "untouched"):
        memory.add("Li Wei sings in Rome.", space, id="b")
    assert graph(memory) == graph(memory, "untouched")
    check_hierarchy(memory)
    with pytest.raises(NotFound, match="no merge or split to undo"):
        memory.undo()


def test_the_command_line_explores_too(cli, memory):
    memory.add([{"id": "a", "title": "Minutes", "text": NAMED[0], "timestamp": "2024-05-06"}])
    assert cli("entities", "solhiem").stdout.startswith("Ingrid Solheim  Person, in 1 chunk")
    listed = {
        "facts": "Ingrid Solheim founded Halcyon Tidal Ltd  a",
        "timeline": "2024-05-06  “Ingrid Solheim founded",
        "sources": "Minutes  a, 2024-05-06",
    }
    for what, opening in listed.items():
        assert cli("entity", "Ingrid Solheim", "--list", what).stdout.startswith(opening)
    [region] = json.loads(cli("map").stdout)["regions"]
    assert "1 source, 1 chunk, 3 entities" in cli("community", region["id"]).stdout
    assert json.loads(cli("community", region["id"], "--json").stdout)["sources"][0]["chunks"] == 1
    cli("merge", "Ingrid Solheim", "Tromsø")
    assert cli("entity-edits").stdout.startswith("Merged Tromsø into Ingrid Solheim")
    assert cli("undo").stdout == "Undone: Merged Tromsø into Ingrid Solheim\n"
    assert cli("undo").exit_code == 1


def test_a_name_that_several_bear_is_refused_for_a_write_and_noted_in_a_path(memory, cli):
    memory.add(NAMED)
    both = {memory.entity(name).id for name in ("Paris Texas", "Paris France")}
    writes = [
        lambda: memory.merge("Paris", "Nasa"),
        lambda: memory.merge("Nasa", "Paris"),
        lambda: memory.merge("Paris", "Paris"),
        lambda: memory.split("Paris", alias="Paris"),
    ]
    for write in writes:
        with pytest.raises(Conflict, match=r"for Paris \(texas\)") as refused:
            write()
        assert {each["id"] for each in refused.value.current} == both
    assert memory.entity_edits() == []
    assert all(id in cli("merge", "Paris", "Nasa").stderr for id in both)

    (other,) = memory.path("Paris", "Siobhan O'Rourke").namesakes
    assert both == {other.id, memory.entity("Paris").id}
    assert other.id in cli("path", "Paris", "Siobhan O'Rourke").stdout
    assert memory.merge("Paris", other.id).mentions == 2  # only one other is left to mean


def test_an_entity_is_not_described_by_a_table_of_contents(memory):
    said = "Dues are set each spring by the Harbour Board."
    memory.add(f"- [Asking the Harbour Board](#dues)\n\n## Dues\n\n{said}")
    assert memory.entity("Harbour Board").description == said
