"""What a space holds, in a form that two spaces can be compared by."""

from contextlib import suppress
from pathlib import Path

import neo4j

from graphmem.text.ids import digest


def lines(memory, kind, space="default"):
    return [line for line in memory.export(space) if line["kind"] == kind]


def graph(memory, space="default"):
    """Sources, entities and facts: everything that must not depend on the space's history."""
    fields = {
        "source": ("id", "title", "text"),
        "entity": ("id", "name", "type", "aliases", "source_ids"),
        "fact": ("subject", "predicate", "object", "since", "until", "superseded", "evidence"),
    }
    exported = [line for line in memory.export(space) if line["kind"] in fields]
    return sorted(repr([line[field] for field in fields[line["kind"]]]) for line in exported)


def names(memory, space="default"):
    """Each entity as the set of its spellings."""
    return [{line["name"], *line["aliases"]} for line in lines(memory, "entity", space)]


def check_hierarchy(memory, space="default"):
    """Every entity and chunk is in exactly one top community, and each parent is its children."""
    exported = list(memory.export(space))
    of = {
        kind: [x for x in exported if x["kind"] == kind]
        for kind in ("entity", "chunk", "community")
    }
    nodes = of["community"]
    tops = [node for node in nodes if node["level"] == 0]
    assert sorted(id for top in tops for id in top["entity_ids"]) == sorted(
        e["id"] for e in of["entity"]
    )
    members = sorted(id for node in nodes for id in node.get("chunk_ids", []))
    assert members == sorted(c["id"] for c in of["chunk"] if c["source_kind"] != "record")
    for node in nodes:
        children = [child for child in nodes if child["parent"] == node["id"]]
        assert node["title"] and node["summary"]
        assert (node["parent"] is None) == (node["level"] == 0)
        assert all(child["level"] == node["level"] + 1 for child in children)
        assert node["size"] == sum(c["size"] for c in children) + len(node.get("chunk_ids", []))
    return nodes


def file_bytes(folder):
    """Of all the files under it. A snapshot's may go while they are read."""
    found = []
    for file in Path(folder).rglob("*"):
        with suppress(FileNotFoundError, IsADirectoryError):
            found.append(file.read_bytes())
    return b"".join(found)


def stored_bytes(store):
    """All that a store holds, read past graphmem, in lower case."""
    if "neo4j_realm" not in store:
        return file_bytes(store["store"]).lower()
    password = store.get("neo4j_password")
    driver = neo4j.GraphDatabase.driver(store["store"], auth=password and ("neo4j", password))
    with driver, driver.session() as session:
        query = (
            "MATCH (n) WHERE n.uid STARTS WITH $realm OPTIONAL MATCH (n)-[r]->() "
            "RETURN properties(n), collect(properties(r))"
        )
        return (
            str(session.run(query, realm=digest(store["neo4j_realm"])[:8]).values())
            .lower()
            .encode()
        )
