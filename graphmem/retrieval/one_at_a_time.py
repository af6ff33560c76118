"""Let one thread at a time do array work.

NumPy lets go of Python's lock at most of its calls. Many threads of small calls then spend more
time in handing that lock over than in working, and together answer half as many queries as one.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

PATIENCE_SECONDS = 1.0  # so that no outsize query keeps the others waiting

_turn = threading.Lock()


@contextmanager
def one_at_a_time() -> Iterator[None]:
    """Nothing inside it may wait for the store or a model."""
    has_turn = _turn.acquire(timeout=PATIENCE_SECONDS)
    try:
        yield
    finally:
        if has_turn:
            _turn.release()
