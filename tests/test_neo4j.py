"""What only Neo4j has: a property graph that stays in step, and query plans."""

import uuid
from contextlib import closing, contextmanager
from datetime import date

import neo4j
import pytest
from fake_llm import COMPARING, comparing
from snapshots import lines

from graphmem import Memory
from graphmem.rows import Extraction, RawFact
from graphmem.stores.neo4j_cypher import statement, statements


@pytest.fixture
def store(new_neo4j):
    return new_neo4j()


@pytest.fixture
def session(store):
    password = store.get("neo4j_password")
    auth = ("neo4j", password) if password else None
    driver = neo4j.GraphDatabase.driver(store["store"], auth=auth, notifications_min_severity="OFF")
    with closing(driver), driver.session() as session:
        yield session


def test_the_property_graph_follows_edits_merges_and_deletes(llm_memory, session, corpus):
    memory, space = llm_memory, uuid.uuid4().hex
    memory.ingest(corpus, space)
    memory.add("Zanzibar Quux works at Halcyon Tidal with Solheim.", space, id="gone")
    memory.add("They say Brandt met Okafor in Enugu.", space, id="edited")
    memory.merge("Port Ansel", "Aldersey", space)
    memory.add("They say Brandt met Moira Keane.", space, id="edited")
    memory.delete("gone", space)

    def pairs(pattern):
        found = session.run(f"MATCH {pattern} WHERE a.space = $s RETURN a.id, b.id", s=space)
        return {tuple(record) for record in found}

    entities, communities = lines(memory, "entity", space), lines(memory, "community", space)
    assert pairs("(a:Source)-[:HAS_CHUNK]->(:Chunk)-[:MENTIONS]->(b:Entity)") == {
        (source, entity["id"]) for entity in entities for source in entity["source_ids"]
    }
    assert pairs("(a)-[:RELATES]->(b:Entity)") == {
        (fact["subject"], fact["object"])
        for fact in lines(memory, "fact", space)
        if not fact["literal"]
    }
    assert pairs("(a:Entity)-[:IN_COMMUNITY]->()-[:PART_OF*0..]->(b:Community)") == {
        (entity, node["id"]) for node in communities for entity in node["entity_ids"]
    }
    labels = session.run("MATCH (e:Entity {space: $s}) RETURN e.id, labels(e)", s=space)
    assert {id: set(found) for id, found in labels} == {
        entity["id"]: {"GraphmemName", "Name", "Entity", entity["type"]} for entity in entities
    }
    everything = (
        "MATCH (n {space: $s}) OPTIONAL MATCH (n)-[r]->() RETURN properties(n), properties(r)"
    )
    assert "zanzibar" not in str(session.run(everything, s=space).values()).lower()
    memory.delete_space(space)
    assert session.run(everything, s=space).values() == []


TRIAL = {
    "Zorvan is run by Mira Olsen, at 5 mg.": [
        RawFact("Zorvan", "is run by", "Mira Olsen", "owner"),
        RawFact("Zorvan", "has dose", "5 mg", "dose"),
    ],
    "Bo Lund runs Zorvan from 3 June.": [
        RawFact("Zorvan", "is run by", "Bo Lund", "owner", "2024-06-03")
    ],
    "Zorvan is given at 8 mg.": [RawFact("Zorvan", "has dose", "8 mg", "dose")],
    "Zorvan is cut to 2 mg.": [RawFact("Zorvan", "has dose", "2 mg", "dose")],
}


@pytest.fixture
def trial(open_memory, llm):
    """A memory, and its space with one of the texts for each month from January 2024."""
    types = {"Zorvan": "trial drug", "Mira Olsen": "Person", "Bo Lund": "Source"}
    llm.extract_with(lambda text: Extraction(types, TRIAL[text], {"Zorvan": text}))
    memory, space = open_memory(llm, entity_types=list(types.values())), uuid.uuid4().hex
    for month, text in reversed(list(enumerate(TRIAL, 1))):
        memory.add(text, space, id=str(month), timestamp=f"2024-0{month}-10")
    return memory, space


def test_each_fact_shows_its_sentence_its_days_and_whether_it_is_current(trial, session):
    memory, space = trial

    def facts():
        query = "MATCH (:TrialDrug {space: $s})-[r:RELATES]->(o) RETURN o.name, r"
        found = dict(session.run(query, s=space).values())
        assert all(name in fact["sentence"] for name, fact in found.items())
        return {name: (r["current"], r["valid_from"], r["valid_to"]) for name, r in found.items()}

    assert facts() == {
        "Mira Olsen": (False, date(2024, 1, 10), date(2024, 6, 3)),
        "Bo Lund": (True, date(2024, 6, 3), None),
        "5 mg": (False, date(2024, 1, 10), date(2024, 3, 10)),
        "8 mg": (False, date(2024, 3, 10), date(2024, 4, 10)),
        "2 mg": (True, date(2024, 4, 10), None),
    }
    memory.delete(["2", "3"], space)
    expected = {
        "Mira Olsen": (True, date(2024, 1, 10), None),
        "5 mg": (False, date(2024, 1, 10), date(2024, 4, 10)),
        "2 mg": (True, date(2024, 4, 10), None),
    }
    assert facts() == expected
    assert session.run("MATCH (v:Value {space: $s}) RETURN count(v)", s=space).value() == [2]
    memory.restore(memory.export(space), space := uuid.uuid4().hex)
    assert facts() == expected


def test_a_change_that_only_the_model_saw_shows_too(llm_memory, llm, session):
    said = {
        "Osprey buys rope from Kemco.": RawFact("Osprey", "buys rope from", "Kemco"),
        "Turbex supplies the rope.": RawFact("Turbex", "supplies", "the rope"),
    }
    types = dict.fromkeys(["Osprey", "Kemco", "Turbex"], "Organization")
    llm.extract_with(lambda text: Extraction(types, [said[text]]))
    llm.on(COMPARING, comparing([("Kemco", "Turbex")]))
    space = uuid.uuid4().hex
    for month, text in enumerate(said, 1):
        llm_memory.add(text, space, id=str(month), timestamp=f"2024-0{month}-10")
    query = "MATCH (:Entity {space: $s, name: 'Osprey'})-[r:RELATES]->() RETURN r.valid_to"
    assert session.run(query, s=space).value() == [date(2024, 2, 10)]
    llm_memory.restore(llm_memory.export(space), copy := uuid.uuid4().hex)
    assert session.run(query, s=copy).value() == [date(2024, 2, 10)]
    llm_memory.delete("2", space)
    assert session.run(query, s=space).value() == [None]


def test_nodes_show_types_descriptions_times_and_defaults(trial, session):
    memory, space = trial

    def values(query):
        return session.run(query, s=space).value()

    described = "MATCH (e:TrialDrug {space: $s}) RETURN e.description"
    assert values(described) == ["Zorvan is cut to 2 mg."]
    memory.delete("4", space)
    assert values(described) == ["Zorvan is given at 8 mg."]
    assert values("MATCH (e:SourceType {space: $s}) RETURN e.name") == ["Bo Lund"]
    sources = "MATCH (s:Source {space: $s, kind: 'document'}) RETURN s.time.month ORDER BY s.time"
    assert values(sources) == [1, 2, 3]
    assert values("MATCH (c:Community {space: $s, level: 0}) RETURN c.id")
    session.run("CALL db.index.fulltext.awaitEventuallyConsistentIndexRefresh()").consume()
    search = "CALL db.index.fulltext.queryNodes('graphmem_names', 'olson~') YIELD node"
    assert values(f"{search} WHERE node.space = $s RETURN node.name") == ["Mira Olsen"]


@pytest.mark.parametrize("where", ["name: 'Oslo'", "space: 'default'"])
def test_entities_are_found_by_an_index(memory, session, where):
    memory.spaces()
    plan = session.run(f"EXPLAIN MATCH (e:Entity {{{where}}}) RETURN e").consume().plan
    assert "NodeIndexSeek" in operators(plan)


@contextmanager
def owners_schema(session, kind, definition):
    name = f"own_{uuid.uuid4().hex}"
    session.run(f"CREATE {kind} {name} {definition}").consume()
    try:
        yield
    finally:
        session.run(f"DROP {kind} {name}").consume()


def test_it_shares_a_database_with_its_owners_nodes_and_constraints(open_memory, llm, session):
    label, space = f"Kind{uuid.uuid4().hex}", uuid.uuid4().hex
    llm.extract_with(lambda text: Extraction({"Mira Olsen": label}))
    memory = open_memory(llm, entity_types=[label])
    memory.spaces()
    own = f"(:{label} {{name: 'Mira Olsen', own: $s}}), " + "(:Record {uid: 'same', own: $s}), " * 2
    session.run(f"CREATE {own} (:Space {{uid: 'x', own: $s}})", s=space).consume()
    with (
        owners_schema(session, "CONSTRAINT", f"FOR (n:{label}) REQUIRE n.name IS UNIQUE"),
        owners_schema(session, "INDEX", "FOR (n:Chunk) ON (n.uid)"),
    ):
        assert memory.add("Mira Olsen swims.", space).problems == []
        assert memory.entity("Mira Olsen", space).type == label
        assert session.run(f"MATCH (n:{label}) RETURN count(n)").value() == [1]
        memory.delete_space(space)
    assert session.run("MATCH (n {own: $s}) DELETE n RETURN count(n)", s=space).value() == [4]


UPKEEP = {"relabel", "drop_old_locks", "foreign_constraints"}  # which read no space's rows


def operators(plan):
    yield plan["operatorType"].partition("@")[0]
    for child in plan.get("children", ()):
        yield from operators(child)


@pytest.mark.parametrize("name", sorted(statements().keys() - UPKEEP))
def test_no_store_query_scans_a_label(store, session, name):
    with Memory(**store) as memory:
        memory.spaces()  # which makes the schema
    lists = dict.fromkeys(["uids", "rows", "links", "groups", "known", "value_labels"], ())
    parameters = {"lists": lists, "limit": 1, "first": 0, "last": 1}
    parameters |= dict.fromkeys(
        ["uid", "head", "gate", "realm", "after", "end", "grp", "side"], "x"
    )
    parameters |= {"version": 1, "schema": 0}
    with session.begin_transaction() as transaction:
        plan = (
            transaction.run("PROFILE " + statement(name, "GraphmemSource", "DESC"), parameters)
            .consume()
            .profile
        )
        transaction.rollback()
    used = set(operators(plan))
    assert any("Seek" in operator or "Unique" in operator for operator in used)
    assert [operator for operator in used if "Scan" in operator] == []
