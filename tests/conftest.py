"""Fixtures. A test that uses `store`, or any fixture built on it, runs on both stores."""

import os
import tempfile
import uuid
from contextlib import ExitStack

import pytest
from click.testing import CliRunner
from fake_llm import FakeLLM
from hypothesis import HealthCheck, settings
from servers import ROOT, any_neo4j, serving

from graphmem import Memory
from graphmem.cli import main

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

pytest_plugins = ["browsing"]

NEO4J = pytest.StashKey[dict | None]()


def pytest_configure(config):
    config.stash[NEO4J] = getattr(config, "workerinput", {}).get("neo4j")


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node):
    """Parallel workers share one Neo4j."""
    node.workerinput["neo4j"] = _neo4j(node.config)


def _neo4j(config):
    if config.stash[NEO4J] is None:
        stack = ExitStack()
        config.add_cleanup(stack.close)
        home = stack.enter_context(tempfile.TemporaryDirectory())
        config.stash[NEO4J] = stack.enter_context(any_neo4j(home)) or {}
    return config.stash[NEO4J]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"CI allows no skips: {report.longrepr[-1]}"
    return report


@pytest.fixture(autouse=True)
def _own_environment(monkeypatch):
    """No test may reach a real provider, or a store of the developer's."""
    for name in os.environ.copy():
        if name.startswith(("GRAPHMEM_", "OPENAI_")) and name != "GRAPHMEM_TEST_NEO4J":
            monkeypatch.delenv(name)
    monkeypatch.setenv("OPENAI_BASE_URL", "http://127.0.0.1:9/v1")


@pytest.fixture
def new_neo4j(request, monkeypatch, tmp_path):
    """Gives the settings of an empty Neo4j store: a realm of its own in the shared server."""
    if not (server := _neo4j(request.config)):
        pytest.skip("Neo4j needs GRAPHMEM_TEST_NEO4J, Docker, or Java and Maven")
    monkeypatch.setenv("GRAPHMEM_SNAPSHOTS", str(tmp_path / "snapshots"))
    return lambda: server | {"neo4j_realm": uuid.uuid4().hex}


@pytest.fixture
def new_sqlite(tmp_path):
    return lambda: {"store": str(tmp_path / f"store-{uuid.uuid4().hex}")}


@pytest.fixture(params=["sqlite", "neo4j"])
def new_store(request):
    return request.getfixturevalue(f"new_{request.param}")


@pytest.fixture
def store(new_store):
    """The settings of an empty store."""
    return new_store()


@pytest.fixture
def llm():
    with FakeLLM() as fake:
        yield fake


@pytest.fixture
def open_memory(store):
    """Opens a `Memory` on the test's store, as another process would. Pass `llm=` to use one."""
    with ExitStack() as stack:
        yield lambda llm=None, **more: stack.enter_context(Memory(**store | _model(llm) | more))


def _model(llm):
    return {"llm_model": "fake", "openai_base_url": llm.url, "llm_retries": 0} if llm else {}


@pytest.fixture
def open_reference(new_sqlite):
    """Opens a `Memory` on a new embedded store, to build what either store is compared with."""
    with ExitStack() as stack:
        yield lambda llm=None: stack.enter_context(Memory(**new_sqlite() | _model(llm)))


@pytest.fixture
def memory(open_memory):
    """Keyless."""
    return open_memory()


@pytest.fixture
def llm_memory(open_memory, llm):
    return open_memory(llm)


@pytest.fixture
def corpus():
    return ROOT / "examples" / "corpus"


@pytest.fixture
def serve():
    """Starts the service on a `Memory`, and gives an HTTP client for it."""
    with ExitStack() as stack:
        yield lambda memory: stack.enter_context(serving(memory))


@pytest.fixture
def environment(store, monkeypatch):
    """Points the environment at the test's store, and gives it for a subprocess."""
    for name, value in store.items():
        if value:
            monkeypatch.setenv(
                f"{'' if name == 'neo4j_password' else 'GRAPHMEM_'}{name}".upper(), value
            )
    return os.environ


@pytest.fixture
def cli(environment):
    """Runs a command in this process. A traceback fails the test."""
    return lambda *words, **more: CliRunner().invoke(
        main, list(map(str, words)), catch_exceptions=False, **more
    )
