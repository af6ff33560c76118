"""The shared store: a Neo4j database. Its Cypher lives in `cypher/`."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import cache, partial
from typing import cast

import neo4j
from neo4j.exceptions import AuthError, ConfigurationError, DriverError, Forbidden, Neo4jError

from graphmem.errors import Busy, GraphmemError, InvalidInput, TooLarge, Unavailable
from graphmem.rows import Head, Row
from graphmem.settings import Settings
from graphmem.state.tables import ROW_TYPES
from graphmem.stores.neo4j_cypher import statement
from graphmem.stores.neo4j_display import ForeignConstraint
from graphmem.stores.neo4j_gate import Gate, gate_uid
from graphmem.stores.neo4j_retries import ReplayingTransaction, retrying, values
from graphmem.stores.neo4j_rows import Neo4jRows, UnlockedRows, as_row, infix, is_whole, label
from graphmem.stores.neo4j_schema import prepare
from graphmem.stores.protocol import LOCK_SECONDS
from graphmem.text.ids import digest

CLOSING_SECONDS = 2  # that closing waits for sessions under way


class Neo4jStore:
    transaction_chunks = 500  # round trips are dear, and each space has its own lock
    is_read_only = False

    def __init__(self, settings: Settings) -> None:
        password = settings.neo4j_password
        try:
            self._driver = neo4j.GraphDatabase.driver(
                settings.store,
                auth=(settings.neo4j_username, password.get_secret_value()) if password else None,
                connection_timeout=5,
                liveness_check_timeout=2,  # so that a restart of Neo4j fails no later request
                notifications_min_severity="OFF",
                telemetry_disabled=True,
            )
        except (ConfigurationError, ValueError) as error:
            raise InvalidInput(
                "The Neo4j URL must look like neo4j://HOST:PORT, with any user and password in "
                "NEO4J_USERNAME and NEO4J_PASSWORD."
            ) from error
        self._url, self._database = settings.store, settings.neo4j_database
        self._realm = digest(settings.neo4j_realm)[:8]
        self._ready, self._preparing = False, threading.Lock()
        self._open_sessions, self._session_ended = 0, threading.Condition()

    def heads(self) -> list[Head]:
        return self._heads(statement("heads"))

    def spaces_with(self, type: type[Row], groups: Sequence[str]) -> list[str]:
        ends = [f":{infix(type)}{digest(group)}" for group in groups]
        heads = self._heads(statement("spaces_with", label(type)), groups=ends)
        return [head.id for head in heads]

    def reader(self, space: str) -> Neo4jRows:
        return UnlockedRows(space, key := self._key(space), self._gate(key))

    @contextmanager
    def frozen(self, space: str) -> Iterator[Neo4jRows]:
        """Neo4j has no snapshot isolation, so the space's own writers wait."""
        with self._session() as session, session.begin_transaction() as transaction:
            values(transaction, statement("lock"), {"uid": self._key(space)})
            yield Neo4jRows(space, self._key(space), partial(values, transaction))

    @contextmanager
    def writer(self, space: str) -> Iterator[Neo4jRows]:
        with (
            self._session() as session,
            closing(ReplayingTransaction(session, 2 * LOCK_SECONDS)) as transaction,
        ):
            transaction.run(statement("lock"), {"uid": (key := self._key(space))})
            yield (rows := Neo4jRows(space, key, transaction.run, cache(self._constraints)))
            if rows.has_written:
                transaction.run(statement("lock"), {"uid": gate_uid(key)})
            transaction.commit()

    def scrub(self) -> None:
        """Neo4j's files are the operator's to compact, and its logs to rotate."""

    def check_room(self) -> None:
        """Neo4j does not tell."""

    def verify(self) -> int:
        return sum(self.reader(head.id).verify(type) for head in self.heads() for type in ROW_TYPES)

    def close(self) -> None:
        """The driver must not be closed while another thread is using one of its connections."""
        with self._session_ended:
            self._session_ended.wait_for(lambda: not self._open_sessions, CLOSING_SECONDS)
            self._driver.close()

    def _constraints(self) -> list[ForeignConstraint]:
        """Asked for each transaction that needs them, since their owner may add one at any time."""
        with self._session() as session, suppress(Forbidden):
            found = retrying(partial(values, session, statement("foreign_constraints"), {}))
            return [ForeignConstraint(*each) for each in found]
        return []

    def _key(self, space: str) -> str:
        return self._realm + digest(space)

    def _gate(self, key: str) -> Gate:
        return Gate(self._session, gate_uid(key))

    def _heads(self, query: str, **given: object) -> list[Head]:
        with self._session() as session:
            found = retrying(partial(values, session, query, given | {"realm": self._realm}))
        heads = []
        for uid, node in found:
            gate = self._gate(uid.partition(":")[0])
            whole = [node] if is_whole(Head, node) else gate.head(uid)
            heads += [as_row(Head, each) for each in whole]
        return sorted(heads, key=lambda head: head.id)

    @contextmanager
    def _session(self) -> Iterator[neo4j.Session]:
        with self._session_ended:
            self._open_sessions += 1
        try:
            with self._driver.session(database=self._database, fetch_size=-1) as session:
                if not self._ready:
                    with self._preparing:
                        prepare(session)
                    self._ready = True
                yield session
        except Neo4jError as error:
            raise self._explain(error) from error
        except DriverError as error:
            raise Unavailable(
                f"Cannot reach Neo4j at {self._url}: {self._advice(error)}"
            ) from error
        finally:
            with self._session_ended:
                self._open_sessions -= 1
                self._session_ended.notify_all()

    def _advice(self, error: BaseException) -> str:
        causes, cause = "", cast(BaseException | None, error)
        while cause:
            causes += f" {type(cause).__name__} {cause} {getattr(cause, 'exceptions', '')}"
            cause = cause.__cause__
        if "CERTIFICATE_VERIFY_FAILED" in causes:
            return "its certificate is not trusted; for a self-signed one, use neo4j+ssc://."
        if "SSL" in causes or "BoltSecurityError" in causes:
            return "it does not speak TLS; use a URL without +s."
        if "handshake" in causes.lower() and "+s" not in self._url:
            return "it hung up; is this its Bolt port, and does it demand neo4j+s://?"
        return "is it running?"

    def _explain(self, error: Neo4jError) -> GraphmemError:
        server, code = f"Neo4j at {self._url}", error.code or ""
        if isinstance(error, AuthError):
            return Unavailable(
                f"{server} refused the login: check NEO4J_USERNAME and NEO4J_PASSWORD."
            )
        if code.endswith("DatabaseNotFound"):
            return Unavailable(
                f"{server} has no database {self._database!r}: check NEO4J_DATABASE."
            )
        if "OutOfMemory" in code or "MemoryLimit" in code:
            return TooLarge(f"{server} has too little memory for this: raise its heap size.")
        if "TimedOut" in code or "LockClientStopped" in code:
            return Busy(f"{server} kept a transaction waiting for too long; try again.")
        return Unavailable(f"{server} failed with {code}.")
