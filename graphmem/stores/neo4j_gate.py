"""Read whole rows without waiting for a space's writer.

Neo4j applies a commit piece by piece, and shows each piece at once to a reader that holds no lock.
So besides its lock each space has a gate: a second lock, which a writer takes as its last step
before it commits, and which Neo4j frees once all of the commit is applied. The head is always read
behind the gate. Other rows are read freely, and once more behind the gate if one looks torn.

Whoever holds the gate waits for nothing else, so it can be passed from anywhere, even from inside
a transaction on the same space.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import neo4j
from neo4j.exceptions import Neo4jError

from graphmem.batching import T
from graphmem.stores.neo4j_cypher import statement
from graphmem.stores.neo4j_retries import Parameters, retrying, values
from graphmem.stores.protocol import LOCK_SECONDS

_READ_ONLY = ("Forbidden", "ForbiddenOnReadOnlyDatabase", "WriteOnReadOnlyAccessDatabase")


def gate_uid(space_key: str) -> str:
    return f"{space_key}:gate"


@dataclass
class Gate:
    session: Callable[[], AbstractContextManager[neo4j.Session]]
    uid: str

    def head(self, uid: str) -> list[Any]:
        """In one round trip."""
        gated = neo4j.Query(statement("gated_head"), timeout=LOCK_SECONDS)
        with self.session() as session:
            return _unless_read_only(
                partial(values, session, gated, {"head": uid, "gate": self.uid}),
                partial(values, session, statement("get", "GraphmemSpace"), {"uids": [uid]}),
            )

    def read(self, query: str, given: Parameters, is_whole: Callable[[Any], bool]) -> list[Any]:
        """What the second read gives stands, so a node that was edited by hand costs no more."""

        def gated() -> list[Any]:
            with session.begin_transaction(timeout=LOCK_SECONDS) as transaction:
                values(transaction, statement("lock"), {"uid": self.uid})
                return values(transaction, query, given)

        with self.session() as session:
            free = partial(values, session, query, given)
            with suppress(Neo4jError):  # it met a node that was being deleted, for one
                if all(map(is_whole, found := free())):
                    return found
            return _unless_read_only(gated, free)


def _unless_read_only(gated: Callable[[], T], free: Callable[[], T]) -> T:
    """To take a lock counts as writing."""
    try:
        return retrying(gated)
    except Neo4jError as error:
        if not (error.code or "").endswith(_READ_ONLY):
            raise
    return retrying(free)
