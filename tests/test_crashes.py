"""Processes are killed, disks fill and servers restart; nothing is lost or paid for twice."""

import json
import os
import random
import resource
import signal
import subprocess
import threading
import time
from functools import partial

import pytest
from fake_llm import EXTRACTION, passages_of
from servers import GRAPHMEM, Relay, eventually, served_by_process
from snapshots import check_hierarchy, graph

from graphmem import Memory
from graphmem.errors import Unavailable

KILLS = int(os.environ.get("KILLS", "4"))  # of the command line and of the server, on each store
BATCH = 30  # documents for each kill, which take the model several calls
CONCURRENCY = 2


def documents(count, start=0):
    text = "Captain Ada{0} Voss{1} works at Depot{1}, and sends crates of apples to Port{2}. "
    return [{"id": str(n), "text": text.format(n, n % 17, n % 5) * 2} for n in range(start, count)]


def write(path, rows):
    path.write_text("\n".join(map(json.dumps, rows)))
    return path


@pytest.fixture
def slow_llm(environment, llm, monkeypatch):
    llm.on(EXTRACTION, lambda _: time.sleep(0.05))
    monkeypatch.setenv("GRAPHMEM_LLM_MODEL", "fake")
    monkeypatch.setenv("GRAPHMEM_LLM_WINDOW", "1500")
    monkeypatch.setenv("GRAPHMEM_LLM_CONCURRENCY", str(CONCURRENCY))
    monkeypatch.setenv("OPENAI_BASE_URL", llm.url)
    return llm


@pytest.fixture
def check_like_an_unbroken_run(llm, open_reference):
    def check(memory, rows, kills):
        requests = [[text for _, _, text in passages_of(each)] for each in llm.asked(EXTRACTION)]
        repeats = sum(map(len, requests)) - len(rows)
        assert 0 <= repeats <= kills * CONCURRENCY * max(map(len, requests))
        (unbroken := open_reference(llm)).add(rows)
        assert graph(memory) == graph(unbroken)
        check_hierarchy(memory)

    return check


def wait_for_a_random_moment(chance, llm, process):
    """Either somewhere in start-up and indexing, or somewhere among the model's calls."""
    if chance.random() < 0.3:
        time.sleep(chance.uniform(0.2, 1.5))
    else:
        calls = len(llm.requests)
        eventually(lambda: len(llm.requests) > calls or process.poll() is not None)
        time.sleep(chance.uniform(0, 0.2))


def test_a_killed_ingest_is_finished_by_a_rerun(
    slow_llm, open_memory, tmp_path, check_like_an_unbroken_run
):
    chance, rows = random.Random(1), documents(BATCH * KILLS)
    command = [GRAPHMEM, "ingest", write(tmp_path / "a.jsonl", rows)]
    for _ in range(KILLS):
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
            wait_for_a_random_moment(chance, slow_llm, process)
            process.kill()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    check_like_an_unbroken_run(open_memory(), rows, KILLS)


def test_a_killed_server_resumes_what_it_accepted(
    slow_llm, open_memory, environment, check_like_an_unbroken_run
):
    chance, rows, urls = random.Random(2), documents(BATCH * KILLS), []
    for turn in range(KILLS):
        with served_by_process(environment) as (process, client):
            body = {"documents": rows[BATCH * turn : BATCH * (turn + 1)]}
            urls.append(client.post("/v1/spaces/default/documents", json=body).headers["location"])
            if turn:  # the first dies as soon as it has answered
                wait_for_a_random_moment(chance, slow_llm, process)
    with served_by_process(environment) as (_, client):
        eventually(lambda: all(client.get(url).json()["state"] == "done" for url in urls), 300)
    check_like_an_unbroken_run(open_memory(), rows, KILLS)


def test_ctrl_c_does_not_wait_for_the_model(slow_llm, open_memory, tmp_path):
    released = threading.Event()
    slow_llm.on(EXTRACTION, lambda _: released.wait(120) and None)
    command = [GRAPHMEM, "ingest", write(tmp_path / "a.jsonl", documents(5))]
    # A shell's background jobs, and so their children, ignore the signal.
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, preexec_fn=heed) as process:
        eventually(lambda: slow_llm.requests)
        process.send_signal(signal.SIGINT)
        _, errors = process.communicate(timeout=60)
    released.set()
    assert (process.returncode, "Traceback" in errors) == (130, False)
    assert open_memory().status().sources == 5


def test_two_ingests_and_a_server_share_a_store(environment, memory, open_reference, tmp_path):
    files = [write(tmp_path / f"{n}.jsonl", documents(n + 80, n)) for n in (0, 40)]
    with served_by_process(environment) as (_, client):
        ingests = [subprocess.Popen([GRAPHMEM, "ingest", "--update-ids", file]) for file in files]
        for row in documents(130, 110):
            url = "/v1/spaces/default/documents?wait=true"
            client.post(url, json={"documents": [row]}).raise_for_status()
        assert [process.wait() for process in ingests] == [0, 0]
    (alone := open_reference()).add(documents(130))
    assert graph(memory) == graph(alone)
    check_hierarchy(memory)


def test_a_full_disk_is_a_clear_error_and_an_intact_store(tmp_path):
    def limit_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, 300_000))

    with Memory(tmp_path / "store") as memory:
        memory.add("Mira lives in Oslo.")
    file = write(tmp_path / "a.jsonl", documents(300))
    command = [GRAPHMEM, "ingest", file, "--store", tmp_path / "store"]
    failed = subprocess.run(command, preexec_fn=limit_files, capture_output=True, text=True)
    assert (failed.returncode, failed.stderr.count("\n")) == (1, 1)
    assert "disk" in failed.stderr
    with Memory(tmp_path / "store") as memory:
        assert all(check.ok for check in memory.doctor())
        assert memory.ingest(file).added > 200
        memory.add(["Mira lives in Oslo.", *documents(300)], "unbroken")
        assert graph(memory) == graph(memory, "unbroken")


def test_neo4j_goes_away_in_the_middle_of_an_ingest(new_neo4j, llm, check_like_an_unbroken_run):
    store, rows = new_neo4j(), documents(60)
    relay = Relay(store["store"]).start()
    llm.on(EXTRACTION, lambda _: relay.stop() if len(llm.requests) == 4 else None)
    model = {"llm_model": "fake", "openai_base_url": llm.url, "llm_window": 1500}
    try:
        with Memory(**store | {"store": relay.url}, llm_concurrency=1, **model) as memory:
            with pytest.raises(Unavailable, match="Neo4j"):
                memory.add(rows)
            relay.start()
            memory.add(rows)
            check_like_an_unbroken_run(memory, rows, kills=1)
    finally:
        relay.stop()


def test_a_dask_cluster_builds_the_same_graph_though_a_worker_dies(new_sqlite, llm, tmp_path):
    from distributed import LocalCluster

    file = write(tmp_path / "a.jsonl", documents(150))
    options = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard": False},
    }
    with (
        LocalCluster(n_workers=2, threads_per_worker=2, **options) as cluster,
        Memory(**new_sqlite(), llm_model="fake", openai_base_url=llm.url) as memory,
    ):
        victims = [cluster.workers[0].pid]
        llm.on(EXTRACTION, lambda _: os.kill(victims.pop(), signal.SIGKILL) if victims else None)
        report = memory.ingest(file, cluster=cluster.scheduler_address)
        memory.ingest(file, "alone")
        assert (victims, report.extracted, report.usage.calls > 0) == ([], 150, True)
        assert graph(memory) == graph(memory, "alone")
