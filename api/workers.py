"""Run the service as several processes, and keep them running."""

import logging
import multiprocessing
import os
import signal
import socket
import tempfile
import threading
import time
from collections.abc import Callable
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import NamedTuple

from graphmem.errors import Unavailable

STOPS = (signal.SIGINT, signal.SIGTERM)
RESTART_SECONDS = 1
STOP_SECONDS = 60  # after which a worker is killed

log = logging.getLogger("graphmem")


class Worker(NamedTuple):
    number: int
    folder: Path  # which all the workers share, and nobody else can read


Work = Callable[[socket.socket, Worker], None]


def supervise(work: Work, listeners: list[socket.socket]) -> None:
    """Until SIGINT or SIGTERM. While a worker is started again, its connections wait for it."""
    stopping = threading.Event()
    for stop in STOPS:
        signal.signal(stop, lambda *_: stopping.set())
    with tempfile.TemporaryDirectory(prefix="graphmem-") as folder:

        def start(number: int) -> BaseProcess:
            arguments = work, listeners[number], Worker(number, Path(folder))
            process = multiprocessing.get_context("spawn").Process(target=_run, args=arguments)
            process.start()
            return process

        processes = list(map(start, range(len(listeners))))
        try:
            while not stopping.is_set():
                if wait([process.sentinel for process in processes], 0.2):
                    time.sleep(RESTART_SECONDS)
                for number, process in enumerate(processes):
                    if (code := process.exitcode) is not None and not stopping.is_set():
                        if code > 0:  # no signal ended it, so it would fail again
                            raise Unavailable(f"Worker {number} failed, as the log above shows.")
                        log.warning("Worker %d has ended, and is started again.", number)
                        processes[number] = start(number)
        finally:
            for listener in listeners:
                listener.close()
            _stop(processes)


def _stop(processes: list[BaseProcess]) -> None:
    for process in processes:
        process.terminate()
    for process in processes:
        process.join(STOP_SECONDS)
        process.kill()


def _run(work: Work, listener: socket.socket, worker: Worker) -> None:
    threading.Thread(target=_end_with_parent, daemon=True).start()
    work(listener, worker)
    os._exit(0)  # Python would wait for model calls under way


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)
