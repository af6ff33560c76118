"""Try again what Neo4j refuses only for the moment, such as the loser of a deadlock."""

import random
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, cast

import neo4j
from neo4j.exceptions import Neo4jError

from graphmem.batching import T
from graphmem.errors import Busy

ATTEMPTS = 6
Parameters = dict[str, Any]


def values(
    runner: neo4j.Session | neo4j.Transaction | neo4j.ManagedTransaction,
    query: str | neo4j.Query,
    parameters: Parameters,
) -> list[Any]:
    lists = {name: value for name, value in parameters.items() if isinstance(value, list)}
    others = {name: value for name, value in parameters.items() if name not in lists}
    return [record[0] for record in runner.run(cast(str, query), others, lists=lists)]


def retrying(attempt: Callable[[], T]) -> T:
    for number in range(ATTEMPTS - 1):
        try:
            return attempt()
        except Neo4jError as error:
            code = error.code or ""
            # A read that holds no lock can meet a node that has just been deleted.
            is_passing = error.is_retryable() or code.endswith("EntityNotFound")
            if not is_passing or "Memory" in code:
                raise
            time.sleep(random.uniform(0.01, 0.02) * 2**number)
    return attempt()


class ReplayingTransaction:
    """After a passing failure it runs its statements again in a new transaction, unknown to its
    caller, as long as they give what they gave before."""

    def __init__(self, session: neo4j.Session, seconds: float) -> None:
        self._session, self._seconds = session, seconds
        self._open: neo4j.Transaction | None = None
        self._done: list[tuple[str, Parameters, list[Any]]] = []

    def run(self, query: str, parameters: Parameters) -> list[Any]:
        result = self._step(lambda transaction: values(transaction, query, parameters))
        self._done.append((query, parameters, result))
        return result

    def commit(self) -> None:
        self._step(neo4j.Transaction.commit)

    def close(self) -> None:
        if transaction := self._open:
            self._open = None
            with suppress(Neo4jError):
                transaction.close()

    def _step(self, step: Callable[[neo4j.Transaction], T]) -> T:
        def attempt() -> T:
            try:
                return step(self._open or self._begin())
            except Neo4jError:
                self.close()
                raise

        return retrying(attempt)

    def _begin(self) -> neo4j.Transaction:
        self._open = transaction = self._session.begin_transaction(timeout=self._seconds)
        if any(values(transaction, query, given) != result for query, given, result in self._done):
            raise Busy("Another writer came between two tries of a transaction; try again.")
        return transaction
