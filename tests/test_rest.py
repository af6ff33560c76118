"""The REST routes, over real HTTP."""

import io
import json
import re
import signal
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from urllib.parse import quote

import docx
import httpx
import pytest
from fake_llm import EXTRACTION, HttpError, SlowStream
from prometheus_client.parser import text_string_to_metric_families
from servers import GRAPHMEM, ROOT, eventually, free_port, served_by_process

from graphmem import Memory, limits
from graphmem.results import Event
from graphmem_api import streams

SPACE = "/v1/spaces/default"
JSON = {"Content-Type": "application/json"}
DOCUMENTS = [
    {"id": "ada", "title": "Ada Brandt", "text": "Ada Brandt founded Halcyon Tidal."},
    {"id": "firm", "title": "Halcyon Tidal", "text": "Halcyon Tidal is based in Port Skerrow."},
]
QUESTION = {"query": "Who founded Halcyon Tidal?"}
ANSWERED = QUESTION | {"answer": True, "stream": True}


def failure(response):
    assert response.headers["content-type"] == "application/json"
    assert response.headers["x-request-id"]
    (error,) = response.json().values()
    assert error.keys() == {"code", "message"}
    return response.status_code, error["message"]


def events(response):
    blocks = [block.splitlines() for block in response.text.strip().split("\n\n")]
    fields = [dict(line.split(": ", 1) for line in block) for block in blocks]
    return [(each["event"], json.loads(each["data"])) for each in fields]


def finished(client, accepted):
    assert accepted.status_code == 202
    url = accepted.json()["status_url"]
    assert accepted.headers["location"] == url
    return eventually(lambda: (job := client.get(url).json())["state"] == "done" and job)


def metric(client, name, **labels):
    families = text_string_to_metric_families(client.get("/metrics").text)
    samples = [sample for family in families for sample in family.samples]
    return sum(s.value for s in samples if s.name == name and labels.items() <= s.labels.items())


@pytest.fixture
def client(memory, serve):
    memory.add(DOCUMENTS)
    return serve(memory)


@pytest.fixture
def embedded(new_sqlite):
    """For what does not depend on the store."""
    with Memory(**new_sqlite(), body_megabytes=1) as memory:
        memory.add(DOCUMENTS)
        yield memory


def test_the_examples_in_the_manual_work(llm_memory, serve, capsys):
    address = f"127.0.0.1:{serve(llm_memory).base_url.port}"
    manual = (ROOT / "docs" / "rest.md").read_text().replace("127.0.0.1:8000", address)
    shell, python = (
        "".join(re.findall(f"(?s)```{name}\n(.*?)```", manual)) for name in ("console", "python")
    )
    commands = "".join(re.findall(r"(?m)^\$ (.*\n(?:    .*\n)*)", shell))
    script = re.sub(r"\| jq .*", "", commands).replace("curl ", "curl --fail ")
    printed = subprocess.check_output(["sh", "-ec", script], text=True)
    assert all(part in printed for part in ('"added":1', '"status_url"', "event: done"))
    exec(python)
    assert capsys.readouterr().out.startswith("OK [1]\n1 ")


def test_documents_are_searchable_after_waiting(memory, serve):
    client = serve(memory)
    report = client.post(f"{SPACE}/documents?wait=true", json={"documents": DOCUMENTS}).json()
    assert report["ids"] == ["ada", "firm"]
    result = client.post(f"{SPACE}/query", json=QUESTION).json()
    assert {passage["source_id"] for passage in result["passages"]} == {"ada", "firm"}
    assert result["context"] == memory.query(QUESTION["query"]).context
    assert client.get("/v1/spaces").json() == ["default"]
    assert client.get(SPACE).json()["sources"] == 2


def test_documents_without_waiting_become_a_job(memory, serve):
    client, space = serve(memory), f"/v1/spaces/{quote('a/b c', safe='')}"
    job = finished(client, client.post(f"{space}/documents", json={"documents": DOCUMENTS}))
    assert (job["space"], job["total"], job["finished"]) == ("a/b c", 2, 2)
    assert memory.status("a/b c").sources == 2
    assert failure(client.get(f"{space}/jobs/none"))[0] == 404


def test_a_file_is_read_by_its_name_whatever_its_content_type(client):
    word = docx.Document()
    word.add_paragraph("Seals rest on Gannet Island.")
    word.save(saved := io.BytesIO())
    uploads = {
        "a.json": (b'[{"text": "Seals rest.", "also": ["x"]}]', JSON),
        "b.docx": (saved.getvalue(), {"Content-Type": "application/x-www-form-urlencoded"}),
        "c/d.txt": ("Seals rest at the café.".encode("utf-16"), {}),
    }
    for name, (content, headers) in uploads.items():
        sent = client.post(f"{SPACE}/files?name={name}", content=content, headers=headers)
        (id,) = finished(client, sent)["ids"]
        assert "Seals rest" in client.get(f"{SPACE}/documents/{quote(id)}").json()["text"]
    status, message = failure(client.post(f"{SPACE}/files?name=e.pdf", content=b"no PDF"))
    assert status == 422 and "e.pdf" in message


def test_a_file_name_is_never_opened(embedded, serve, tmp_path):
    (secret := tmp_path / "secret.txt").write_text("The vault code is 4711.")
    client = serve(embedded)
    assert failure(client.post(f"{SPACE}/files", params={"name": str(secret)}))[0] == 422
    finished(client, client.post(f"{SPACE}/files", params={"name": str(secret)}, content="Tea."))
    assert "4711" not in client.get(f"{SPACE}/export").text


def test_sources_are_listed_read_and_deleted(memory, client):
    memory.add("Seals rest.", id=(id := "a/b%2F?.txt"))
    url = f"{SPACE}/documents/{quote(id, safe='')}"
    assert [s["id"] for s in client.get(f"{SPACE}/documents?limit=1").json()] == [id]
    assert client.get(f"{SPACE}/documents?offset={10**30}").json() == []
    assert client.get(url).json()["text"] == "Seals rest."
    assert client.delete(url).status_code == 204
    assert failure(client.get(url))[0] == failure(client.delete(url))[0] == 404
    assert client.delete(SPACE).status_code == 204
    assert client.get("/v1/spaces").json() == []


def test_an_export_can_be_restored(memory, client):
    lines = [json.loads(line) for line in client.get(f"{SPACE}/export").text.splitlines()]
    assert lines[-1]["kind"] == "end"
    assert memory.restore(lines, "copy").sources == 2


def test_the_graph_can_be_explored_and_corrected(client):
    entity = client.get(f"{SPACE}/entities/Halcyon Tidal").json()
    assert sorted(entity["source_ids"]) == ["ada", "firm"]
    path = client.get(f"{SPACE}/path", params={"start": "Ada Brandt", "end": "Port Skerrow"}).json()
    assert [e["name"] for e in path["entities"]] == ["Ada Brandt", "Halcyon Tidal", "Port Skerrow"]
    tops = client.get(f"{SPACE}/communities?depth=3").json()
    assert sum(top["size"] for top in tops) == 2
    pair = {"keep": "Halcyon Tidal", "other": "Port Skerrow"}
    assert "Port Skerrow" in client.post(f"{SPACE}/merges", json=pair).json()["aliases"]
    split = client.post(f"{SPACE}/splits", json={"entity": pair["keep"], "alias": pair["other"]})
    assert split.json()["name"] == "Port Skerrow"
    for url in ("entities/Nobody", "communities?root=none", "path?start=Nobody&end=Ada Brandt"):
        assert failure(client.get(f"{SPACE}/{url}"))[0] == 404


def test_an_unknown_space_is_named(client):
    space = "/v1/spaces/none"
    responses = [client.get(space + end) for end in ("", "/documents", "/export", "/communities")]
    for more in ({}, {"stream": True}):
        responses.append(client.post(f"{space}/query", json=QUESTION | more))
        responses.append(client.post(f"{SPACE}/query", json=QUESTION | more | {"also": ["none"]}))
    for status, message in map(failure, responses):
        assert status == 404 and "no space 'none'" in message


def test_bad_requests_are_told_why(embedded, serve):
    client = serve(embedded)
    bodies = {
        '{"query": " "}': "query: it is empty",
        '{"query": "a", "top_k": 201}': "top_k",
        f'{{"query": "a", "top_k": {10**40}}}': "top_k",
        '{"query": "a", "topk": 1}': "topk",
        '{"query": "a", "answer": true}': "needs an LLM",
        '{"query": "a", "recency": NaN}': "not valid JSON",
        '{"query": "a", "recency": 1e999}': "not valid JSON",
        '{"query": "a", "top_k": ' + "9" * 5000 + "}": "not valid JSON",
        '{"query": "a", "metadata": {"a": ' + "[" * 100 + "]" * 100 + "}}": "64 deep",
        r'{"query": "\ud800"}': "not valid JSON",
        r'{"query": "a", "\udfff": 1}': "not valid JSON",
        b'{"query": "\xff"}': "UTF-8",
        "[" * 100_000: "nested too deeply",
        "{": "not valid JSON",
        "": "required",
    }
    for body, cause in bodies.items():
        status, message = failure(client.post(f"{SPACE}/query", content=body, headers=JSON))
        assert status == 422 and cause in message, body[:60]
    as_curl_sends = {"Content-Type": "application/x-www-form-urlencoded"}
    for headers in (as_curl_sends, {}):
        status, message = failure(client.post(f"{SPACE}/query", content="{}", headers=headers))
        assert status == 415 and "Content-Type: application/json" in message
    assert failure(client.get("/v1/nothing"))[0] == 404
    assert failure(wrong := client.put(f"{SPACE}/documents"))[0] == 405
    assert wrong.headers["allow"] == "GET, POST"


def test_a_body_past_the_limit_is_refused_however_it_is_sent(embedded, serve):
    client = serve(embedded)
    for content in (b" " * (2**20 + 1), iter([b" " * 2**19] * 3)):
        status, message = failure(client.post(f"{SPACE}/files?name=a.txt", content=content))
        assert status == 413 and "1 MB" in message


def test_a_request_of_too_many_values_or_records_is_refused_whole(embedded, serve, monkeypatch):
    monkeypatch.setattr(limits, "JSON_VALUES", 20)
    monkeypatch.setattr(limits, "JOB_SOURCES", 3)
    client, crowded = serve(embedded), {"documents": [{}] * 11}
    for path in ("documents", "ingest"):
        status, message = failure(client.post(f"/v1/spaces/new/{path}", json=crowded))
        assert status == 413 and "JSON values" in message
    upload = partial(client.post, "/v1/spaces/new/files?name=a.jsonl")
    status, message = failure(upload(content='{"text": "A."}\n{broken\n' * 2))
    assert status == 413 and "3 records" in message and not embedded.has_space("new")
    assert upload(content='{"text": "A."}\n' * 3).status_code == 202
    commas = {"documents": [{"text": "a, " * 30}]}
    assert client.post(f"{SPACE}/documents", json=commas).status_code == 202


def test_work_is_refused_only_while_too_much_is_waiting(tmp_path, llm, serve, monkeypatch):
    monkeypatch.setattr(limits, "QUEUED_SOURCES", 1)
    llm.embeddings = lambda _: HttpError(500)
    with Memory(tmp_path, embedder="openai:down", embedder_base_url=llm.url) as memory:
        send = partial(serve(memory).post, f"{SPACE}/documents", json={"documents": DOCUMENTS})
        assert send().status_code == 202  # though it alone is past the limit
        response = send()
    assert failure(response)[0] == 429 and response.headers["retry-after"]


def test_without_its_store_the_service_is_alive_and_not_ready(serve):
    with Memory(f"bolt://127.0.0.1:{free_port()}") as memory:
        client = serve(memory)
        assert client.get("/health").json() == {"status": "ok"}
        status, message = failure(client.get("/health/ready"))
        assert status == 503 and "bolt" not in message
        status, message = failure(client.post(f"{SPACE}/query", json=QUESTION))
        assert status == 503 and "Cannot reach Neo4j" in message


def test_the_service_becomes_ready_when_its_store_does(serve, tmp_path):
    (broken := tmp_path / "graphmem.db").write_text("This is no database. " * 100)
    with Memory(tmp_path) as memory:
        client = serve(memory)
        assert client.get("/health/ready").status_code == 503
        broken.unlink()
        assert client.get("/health/ready").status_code == 200


def test_an_unreachable_llm_stops_only_answers(open_memory, serve):
    open_memory().add(DOCUMENTS)
    closed = f"http://127.0.0.1:{free_port()}/v1"
    client = serve(open_memory(llm_model="any", openai_base_url=closed, llm_retries=0))
    status, message = failure(client.post(f"{SPACE}/query", json=QUESTION | {"answer": True}))
    assert status == 503 and "cannot be reached" in message
    streamed = events(client.post(f"{SPACE}/query", json=ANSWERED))
    assert streamed[1:] == [("error", {"error": {"code": "unavailable", "message": message}})]
    assert client.post(f"{SPACE}/query", json=QUESTION).json()["found"]
    assert client.get("/health/ready").status_code == 200


def test_an_answer_streams(memory, llm_memory, llm, serve):
    memory.add(DOCUMENTS)
    llm.on("Who founded", "Ada Brandt did [1].")
    first, *tokens, last = events(serve(llm_memory).post(f"{SPACE}/query", json=ANSWERED))
    assert (first[0], last[0]) == ("context", "done") and len(tokens) > 1
    assert "".join(text for _, text in tokens) == last[1]["answer"] == "Ada Brandt did [1]."


def test_a_client_that_leaves_stops_the_model(memory, llm_memory, llm, serve):
    memory.add(DOCUMENTS)
    llm.on("Who founded", silent := SlowStream(delay=600, at_once=0))
    with serve(llm_memory).stream("POST", f"{SPACE}/query", json=ANSWERED):
        assert silent.started.wait(30)
    assert silent.disconnected.wait(30)


@dataclass
class Tick:
    revision: int


class Silent:
    """One event, and then nothing until it is closed."""

    def __init__(self):
        self.closed = threading.Event()
        self._waiting = [Event("tick", Tick(7))]

    def __next__(self):
        if self._waiting:
            return self._waiting.pop()
        self.closed.wait()
        raise StopIteration

    def close(self):
        self.closed.set()


def test_silent_streams_leave_room_for_queries_and_close_with_their_clients(
    embedded, serve, monkeypatch
):
    opened = []
    monkeypatch.setattr(embedded, "stream", lambda *_: opened.append(Silent()) or opened[-1])
    monkeypatch.setattr(streams, "OPEN_STREAMS", count := 150)
    client = serve(embedded)
    unlimited = httpx.Client(base_url=client.base_url, limits=httpx.Limits(), timeout=30)
    with unlimited, ExitStack() as stack:
        held = [
            stack.enter_context(unlimited.stream("POST", f"{SPACE}/query", json=ANSWERED))
            for _ in range(count)
        ]
        assert client.get(f"{SPACE}/entities/Ada Brandt").status_code == 200
        assert failure(client.post(f"{SPACE}/query", json=ANSWERED))[0] == 429
        assert metric(client, "graphmem_open_streams") == count
        assert next(held[0].iter_bytes()) == b'id: 7\nevent: tick\ndata: {"revision":7}\n\n'
    assert all(each.closed.wait(30) for each in opened)
    eventually(lambda: metric(client, "graphmem_open_streams") == 0)


def test_a_silent_stream_keeps_its_connection_alive(embedded, serve, monkeypatch):
    monkeypatch.setattr(embedded, "stream", lambda *_: Silent())
    monkeypatch.setattr(streams, "HEARTBEAT_SECONDS", 0.01)
    with serve(embedded).stream("POST", f"{SPACE}/query", json=ANSWERED) as response:
        assert ":" in response.iter_lines()


def test_requests_have_ids(embedded, serve):
    client = serve(embedded)

    def id_for(given):
        return client.get("/health", headers={"X-Request-ID": given}).headers["x-request-id"]

    assert id_for("trace-1") == "trace-1"
    assert len({id_for(""), id_for("a b"), id_for("a" * 65), "a b", "a" * 65}) == 5


@pytest.mark.parametrize("name", [".", ".."])
def test_a_name_of_dots_follows_an_equals_sign(memory, serve, name):
    client, at = serve(memory), f"/v1/spaces/={name}"
    client.headers["Authorization"] = f"Bearer {memory.create_key(name)}"
    documents = [{"id": id, "text": f"This is {id}"} for id in (name, f"={name}")]
    accepted = client.post(f"{at}/documents", json={"documents": documents})
    memory.wait()
    assert client.get(accepted.headers["location"]).json()["state"] == "done"
    assert client.get(f"{at}/documents/={name}").json()["id"] == name
    assert client.get(f"{at}/documents/%3D{name}").json()["id"] == f"={name}"
    assert client.delete(f"{at}/documents/={name}").status_code == 204
    assert [source.id for source in memory.sources(name)] == [f"={name}"]
    assert client.get(f"/v1/spaces/%3D{name}").status_code == 403


def test_metrics_count_requests_and_waiting_work(llm_memory, llm, serve):
    client = serve(llm_memory)
    llm.on(EXTRACTION, HttpError(503))
    client.post(f"{SPACE}/documents", json={"documents": DOCUMENTS})
    for query in ("Ada", "Tidal", ""):
        client.post(f"{SPACE}/query", json={"query": query})
    route = "/v1/spaces/{space}/query"
    assert metric(client, "graphmem_requests_total", route=route, status="200") == 2
    assert metric(client, "graphmem_request_seconds_count", route=route) == 3
    assert metric(client, "graphmem_queued_sources") == 2


def test_metrics_count_all_tokens_and_cache_hits(llm_memory, llm, serve):
    client = serve(llm_memory)
    finished(client, client.post(f"{SPACE}/documents", json={"documents": DOCUMENTS}))
    assert metric(client, "graphmem_llm_calls_total") == len(llm.requests) > 0
    for _ in range(2):
        client.post(f"{SPACE}/query", json=QUESTION | {"answer": True})
    assert metric(client, "graphmem_cache_hits_total") == 1
    assert metric(client, "graphmem_llm_tokens_total") == llm_memory.status().usage.tokens


def test_the_page_is_served_with_a_strict_policy(embedded, serve):
    client = serve(embedded)
    page = client.get("/")
    assert page.text == client.get("/page/index.html").text and "<html" in page.text
    assert "script-src 'self';" in page.headers["content-security-policy"]
    assert page.headers["x-content-type-options"] == "nosniff"
    for name in ("..%2Fapp.py", "%2E%2E/app.py", "none.js"):
        assert failure(client.get(f"/page/{name}"))[0] == 404


@pytest.mark.parametrize("new_store", ["sqlite"], indirect=True)
def test_a_port_in_use_gets_one_sentence(environment):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        done = subprocess.run([GRAPHMEM, "serve", "--port", port], capture_output=True, text=True)
    assert done.returncode == 1
    assert done.stderr == f"Error: Port {port} is in use: choose another with --port.\n"


@pytest.mark.parametrize("new_store", ["sqlite"], indirect=True)
def test_shutdown_finishes_requests_ends_streams_and_keeps_accepted_work(memory, llm, environment):
    memory.add(DOCUMENTS)
    llm.on("Who founded", endless := SlowStream(delay=600))
    llm.on("Where is", brief := SlowStream("There.", delay=1, at_once=0))
    llm.on(EXTRACTION, learning := SlowStream(delay=600, at_once=0))
    model = {"GRAPHMEM_LLM_MODEL": "fake", "OPENAI_BASE_URL": llm.url}
    where = {"query": "Where is Halcyon Tidal?", "answer": True}
    with served_by_process(environment | model) as (process, client), ThreadPoolExecutor() as pool:
        client.post(f"{SPACE}/documents", json={"documents": [{"text": "Seals rest."}]})
        streamed = pool.submit(client.post, f"{SPACE}/query", json=ANSWERED)
        assert learning.started.wait(30) and endless.started.wait(30)
        answered = pool.submit(client.post, f"{SPACE}/query", json=where)
        assert brief.started.wait(30)
        process.send_signal(signal.SIGTERM)
        assert answered.result().json()["answer"] == "There."
        assert events(streamed.result())[-1][1]["error"]["code"] == "unavailable"
        assert process.wait(30) == 0
    assert memory.status().pending == 1
