"""Run many jobs at once, through any `concurrent.futures` executor."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import TypeVar

from graphmem.errors import Unavailable

A = TypeVar("A")
B = TypeVar("B")


@contextmanager
def threads(count: int) -> Iterator[Executor]:
    """A pool that does not wait for its jobs on the way out, so that Ctrl-C is prompt."""
    pool = ThreadPoolExecutor(count, "graphmem")
    try:
        yield pool
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


@contextmanager
def workers(cluster: str | None, count: int) -> Iterator[Executor]:
    """The Dask cluster at an address, or else local threads."""
    if not cluster:
        with threads(count) as pool:
            yield pool
        return
    try:
        from distributed import Client

        client = Client(cluster, timeout=10, set_as_default=False)
    except ImportError as error:
        raise Unavailable("A cluster needs graphmem's cluster extra.") from error
    except (OSError, ValueError) as error:
        raise Unavailable(f"Cannot reach a Dask scheduler at {cluster}.") from error
    with client:
        yield client.get_executor(pure=False)


def in_order(pool: Executor, work: Callable[[A], B], jobs: Iterable[A], width: int) -> Iterator[B]:
    """Results in the order of the jobs, of which at most `width` are taken ahead."""
    running: deque[Future[B]] = deque()
    for job in jobs:
        running.append(pool.submit(work, job))
        if len(running) >= width:
            yield running.popleft().result()
    while running:
        yield running.popleft().result()


def as_finished(
    pool: Executor, work: Callable[[A], B], jobs: Iterable[A], width: int
) -> Iterator[list[B]]:
    """The results that are ready, as soon as any is. No job starts until they have been taken.

    After a failure no new job starts, but those under way are waited for: they are paid for.
    """
    running: set[Future[B]] = set()
    waiting, failure = iter(jobs), None
    while True:
        while not failure and len(running) < width and (job := next(waiting, None)) is not None:
            running.add(pool.submit(work, job))
        if not running:
            break
        done, running = wait(running, return_when=FIRST_COMPLETED)
        failure = failure or next(filter(None, (future.exception() for future in done)), None)
        if results := [future.result() for future in done if not future.exception()]:
            yield results
    if failure:
        raise failure
