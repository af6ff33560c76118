"""What model calls cost, and the cap on it."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from graphmem.errors import BudgetSpent, InvalidInput


@dataclass(frozen=True)
class Usage:
    calls: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.calls + other.calls,
            self.prompt_tokens + other.prompt_tokens,
            self.completion_tokens + other.completion_tokens,
        )

    @property
    def tokens(self) -> int:
        return self.prompt_tokens + self.completion_tokens

    def cost(self, price_input: float, price_output: float) -> float:
        """In money, given the prices of a million tokens."""
        return (self.prompt_tokens * price_input + self.completion_tokens * price_output) / 1e6


class Meter:
    """Sums the usage of any number of threads, and keeps it within a cap in tokens or money."""

    def __init__(
        self,
        *,
        max_tokens: int | None = None,
        max_cost: float | None = None,
        price_input: float | None = None,
        price_output: float | None = None,
    ) -> None:
        if max_cost is not None and (price_input is None or price_output is None):
            raise InvalidInput(
                "A budget in money needs GRAPHMEM_PRICE_INPUT and GRAPHMEM_PRICE_OUTPUT."
            )
        self.usage = Usage()
        self._max_tokens = max_tokens
        self._max_cost = max_cost
        self._prices = (price_input or 0, price_output or 0)
        self._reserved: list[Usage] = []
        self._released = threading.Condition()

    def add(self, usage: Usage) -> None:
        with self._released:
            self.usage += usage

    @contextmanager
    def reserve(self, prompt_tokens: int, max_tokens: int) -> Iterator[None]:
        """Holds the most that a call can cost while it runs; `add` its real usage inside.

        Calls in flight seldom use all they hold, so one that is kept out only by them waits.
        """
        most = Usage(1, prompt_tokens, max_tokens)
        with self._released:
            while not self._allows(sum(self._reserved, self.usage + most)):
                if not self._allows(self.usage + most):
                    raise BudgetSpent(
                        f"The next model call could pass the budget, after {self.usage.tokens:,} "
                        f"tokens in {self.usage.calls:,} calls."
                    )
                self._released.wait()
            self._reserved.append(most)
        try:
            yield
        finally:
            with self._released:
                self._reserved.remove(most)
                self._released.notify_all()

    def _allows(self, usage: Usage) -> bool:
        if self._max_tokens is not None and usage.tokens > self._max_tokens:
            return False
        return self._max_cost is None or usage.cost(*self._prices) <= self._max_cost
