"""Real servers for tests, on loopback."""

import os
import shutil
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import neo4j
import uvicorn

from graphmem_api.app import create_app

ROOT = Path(__file__).parent.parent
GRAPHMEM = Path(sys.executable).with_name("graphmem")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def eventually(check, seconds=60):
    """The first true value of `check`."""
    deadline = time.monotonic() + seconds
    while not (value := check()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return value


class Neo4jProcess:
    """`scripts/neo4j`, as a child process."""

    def __init__(self, home):
        self.port = free_port()
        self.url = f"bolt://127.0.0.1:{self.port}"
        self._home = home

    @staticmethod
    def is_possible():
        return bool(shutil.which("java") and shutil.which("mvn"))

    def start(self):
        command = [ROOT / "scripts/neo4j", "--port", str(self.port), "--home", self._home]
        # A young database grows fast, and Neo4j would plan each query again every few seconds.
        quick = {"JDK_JAVA_OPTIONS": "-XX:TieredStopAtLevel=1", "NEO4J_REPLAN_INTERVAL": "5m"}
        self._process = subprocess.Popen(command, env=os.environ | quick, stdout=subprocess.DEVNULL)
        eventually(self._answers, 600)
        return self

    def stop(self):
        self._process.kill()
        self._process.wait()

    def _answers(self):
        assert self._process.poll() is None, "Neo4j did not start"
        time.sleep(0.3)
        errors = (neo4j.exceptions.DriverError, neo4j.exceptions.Neo4jError)
        with suppress(*errors), neo4j.GraphDatabase.driver(self.url) as driver:
            return driver.session().run("RETURN 1").single()
        return False


class Relay:
    """A way to a server that can be cut, which to a client is as if the server had died."""

    def __init__(self, url):
        target, self._port, self._sockets = urlsplit(url), free_port(), []
        self._target = target.hostname, target.port
        self.url = f"bolt://127.0.0.1:{self._port}"

    def start(self):
        self._sockets.append(listener := socket.create_server(("127.0.0.1", self._port)))
        threading.Thread(target=self._accept, args=[listener], daemon=True).start()
        return self

    def stop(self):
        for each in self._sockets:
            with suppress(OSError), each:
                each.shutdown(socket.SHUT_RDWR)

    def _accept(self, listener):
        with suppress(OSError):
            while True:
                self._sockets += (ends := [listener.accept()[0], socket.socket()])
                ends[1].connect(self._target)
                for pair in (ends, ends[::-1]):
                    threading.Thread(target=self._pass_on, args=pair, daemon=True).start()

    @staticmethod
    def _pass_on(origin, to):
        with suppress(OSError):
            to.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := origin.recv(65536):
                to.sendall(data)


@contextmanager
def any_neo4j(home):
    """Settings for the Neo4j that the environment names, or Docker's, or Maven's; else None."""
    if url := os.environ.get("GRAPHMEM_TEST_NEO4J"):
        yield {"store": url, "neo4j_password": os.environ.get("NEO4J_PASSWORD")}
    elif _docker_runs():
        from testcontainers.neo4j import Neo4jContainer

        with Neo4jContainer("neo4j:5.26-community") as container:
            yield {"store": container.get_connection_url(), "neo4j_password": container.password}
    elif Neo4jProcess.is_possible():
        process = Neo4jProcess(home).start()
        try:
            yield {"store": process.url}
        finally:
            process.stop()
    else:
        yield None


def _docker_runs():
    command = ["docker", "info"]
    return shutil.which("docker") and not subprocess.run(command, capture_output=True).returncode


@contextmanager
def serving(memory):
    """An HTTP client for the service, run on a thread of this process."""
    port = free_port()
    server = uvicorn.Server(uvicorn.Config(create_app(memory), port=port, log_level="error"))
    thread = threading.Thread(target=server.run, daemon=True)
    thread.start()
    eventually(lambda: server.started)
    try:
        with httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=60) as client:
            yield client
    finally:
        server.should_exit = True
        thread.join(10)


@contextmanager
def served_by_process(environment, *options):
    """`graphmem serve` as a process of its own, and an HTTP client for it."""
    port = free_port()
    process = subprocess.Popen([GRAPHMEM, "serve", "--port", str(port), *options], env=environment)

    def is_up():
        assert process.poll() is None, "the server exited"
        with suppress(httpx.TransportError):
            return client.get("/health").is_success

    try:
        with httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=60) as client:
            eventually(is_up)
            yield process, client
    finally:
        process.kill()
        process.wait()
