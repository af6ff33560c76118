"""Let short requests through while another thread runs long Python code.

A query gives up the interpreter's lock hundreds of times, around each array operation and each read
of the store. Beside a busy thread it waits a whole switch interval, 5 ms, to get it back each time.

It also waits out each full pass of the garbage collector, which can take 0.1 s. Long work holds
many short-lived objects at once, and at the usual threshold those alone set off such passes.
"""

import gc
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple, Self

SWITCH_SECONDS = 0.00005
YOUNG_OBJECTS = 50_000  # that may pile up before the garbage collector looks at them


class _Tuning(NamedTuple):
    switch_seconds: float
    young_objects: int  # 0 if the collector is off

    @classmethod
    def current(cls) -> Self:
        return cls(sys.getswitchinterval(), gc.get_threshold()[0])

    def for_long_work(self) -> "_Tuning":
        young_objects = self.young_objects and max(YOUNG_OBJECTS, self.young_objects)
        return _Tuning(min(SWITCH_SECONDS, self.switch_seconds), young_objects)

    def apply(self) -> None:
        sys.setswitchinterval(self.switch_seconds)
        gc.set_threshold(self.young_objects)


_usual: list[_Tuning] = []  # from before, once for each piece of work under way
_lock = threading.Lock()


@contextmanager
def giving_way() -> Iterator[None]:
    with _lock:
        _usual.append(_usual[0] if _usual else _Tuning.current())
        _usual[0].for_long_work().apply()
    try:
        yield
    finally:
        with _lock:
            usual = _usual.pop()
            if not _usual:
                usual.apply()
