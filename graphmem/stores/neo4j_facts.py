"""Keep what Neo4j shows of facts and descriptions true as chunks are written and deleted.

A fact's end depends on other chunks. So each chunk's node lists the timelines that it announces
and watches, by which those that a change bears on are found from the entities that they mention.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from graphmem.rows import Chunk
from graphmem.stores.neo4j_cypher import Node, Run, statement
from graphmem.stores.neo4j_display import fact_properties, validity
from graphmem.text.ids import as_id
from graphmem.timelines import TIMELINE_CHUNKS, Claim, as_timelines, claims_in


def timeline_properties(chunk: Chunk) -> Node:
    claims = [claim for claim in claims_in([chunk]) if claim.statement.by_llm]
    keys = {side: sorted(_keys(claims, side)) for side in ("announces", "watches")}
    return {side: found for side, found in keys.items() if found}


class ShownFacts:
    """For one write of chunks."""

    def __init__(self, run: Run, uid: Callable[[str], str], read: Callable[[Node], Chunk]) -> None:
        self._run, self._uid, self._read = run, uid, read
        self._changed: set[str] = set()  # timelines
        self._described: set[str] = set()  # uids of entities

    def unlink(self, chunk_ids: Iterable[str]) -> None:
        uids = list(map(self._uid, chunk_ids))
        for announced, described in self._run(statement("unlink_facts"), {"uids": uids}):
            self._changed.update(announced or ())
            self._described.update(described)

    def links(self, chunk: Chunk) -> dict[str, Any]:
        uid, claims = self._uid, list(claims_in([chunk]))
        self._changed |= _keys(claims, "announces")
        mentions = {each.entity: each.description or None for each in chunk.mentions}
        mentions |= {each.entity: each.description for each in chunk.mentions if each.description}
        self._described.update(uid(id) for id, text in mentions.items() if text)
        facts = [
            validity(claim, {})
            | {
                "subject": uid(claim.subject),
                "object": uid(claim.object) if claim.object else claim.statement.object,
                "is_text": not claim.object,
                "properties": fact_properties(claim) | {"chunk": uid(chunk.id), "number": number},
            }
            for number, claim in enumerate(claims)
        ]
        return {
            "chunk": uid(chunk.id),
            "source": uid(chunk.source_id),
            "entities": [[uid(id), description] for id, description in mentions.items()],
            "facts": facts,
        }

    def settle(self, written: Sequence[Chunk]) -> None:
        """After the chunks are linked, or deleted."""
        if self._described:
            self._run(statement("describe_entities"), {"uids": sorted(self._described)})
        chunks = {chunk.id: chunk for chunk in written if any(s.by_llm for s in chunk.statements)}
        chunks |= self._others(self._changed, "watches", chunks)
        claims = {id: list(claims_in([chunk])) for id, chunk in chunks.items()}
        watched = _keys([claim for own in claims.values() for claim in own], "watches")
        known = chunks | self._others(watched, "announces", chunks)
        history = as_timelines(claims_in(known.values()))
        dated = [
            [self._uid(id), [validity(claim, history) for claim in own]]
            for id, own in claims.items()
        ]
        if dated:
            self._run(statement("date_facts"), {"rows": dated})

    def _others(self, keys: set[str], side: str, known: dict[str, Chunk]) -> dict[str, Chunk]:
        """The latest chunks that are on one side of these timelines."""
        by_entity = defaultdict(list)
        for key in sorted(keys):
            by_entity[self._uid(key.partition(" ")[2])].append(key)
        if not by_entity:
            return {}
        wanted = {"rows": list(map(list, by_entity.items())), "side": side, "known": list(known)}
        nodes = self._run(statement("timeline_chunks"), wanted | {"limit": TIMELINE_CHUNKS})
        return {chunk.id: chunk for chunk in map(self._read, nodes)}


def _keys(claims: list[Claim], side: str) -> set[str]:
    """Each is a timeline's key and the id of an entity that its chunks mention, or of a chunk."""
    return {f"{as_id(key)} {entity}" for c in claims for key, entity in getattr(c, side).items()}
