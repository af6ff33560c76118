"""Keys, and what the service refuses with and without them."""

import json
import logging
import re
import socket
import subprocess
from pathlib import Path
from urllib.parse import quote

import anyio
import httpx
import pytest
from fake_llm import SlowStream
from fastapi.routing import iter_route_contexts
from servers import GRAPHMEM, eventually

from graphmem import Memory
from graphmem.access import caller
from graphmem.errors import Forbidden, InvalidInput, NotFound
from graphmem_api.app import create_app

ASK = {"query": "Where does Ada live?"}
PUBLIC = {"/health", "/health/ready"}


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


def ask(client, space, key=None, **more):
    url = f"/v1/spaces/{quote(space, safe='')}/query"
    return client.post(url, json=ASK | more, headers=bearer(key) if key else {})


def refusal(response):
    assert response.json().keys() == {"error"}
    return response.status_code, response.json()["error"]["code"]


def in_process(app, url, **more):
    """One GET, as if it had arrived at the URL's address. No socket is opened."""

    async def get():
        async with httpx.AsyncClient(transport=httpx.ASGITransport(app)) as client:
            return await client.get(url, **more)

    return anyio.run(get)


@pytest.fixture
def client(memory, serve):
    memory.add("Ada lives in Paris.", "mine", id="a")
    memory.add("Ada lives in secret in Oslo.", "theirs", id="b")
    return serve(memory)


def test_every_route_checks_its_key(memory, client):
    paths = client.get("/openapi.json").json()["paths"]
    reader, writer = memory.create_key("mine", read_only=True), memory.create_key("mine")
    stranger = memory.create_key("theirs")
    before = list(memory.export("mine"))
    posts_that_read = set()
    for template, operations in paths.items():
        for method, operation in operations.items():

            def call(key, space="mine", template=template, method=method):
                url = re.sub(r"\{\w+\}", "x", template.replace("{space}", space))
                headers = {"Content-Type": "application/json"} | (bearer(key) if key else {})
                with client.stream(method, url, headers=headers, content="{not json") as response:
                    return response.read() and response

            if template in PUBLIC:
                assert call(None).status_code == 200
                continue
            assert refusal(call(None)) == refusal(call("gm_wrong")) == (401, "unauthorized")
            if "{space}" not in template:
                assert template in ("/v1/spaces", "/v1/abilities", "/metrics")
                continue
            assert refusal(call(stranger)) == (403, "forbidden"), template
            assert call(stranger).text == call(stranger, "none").text.replace("none", "mine")
            reads = method == "get" or operation.get("x-access") == "read"
            assert call(reader).status_code == (422 if reads else 403), template
            allowed = (422, 202) if "files" in template else (422,)
            is_for_admins = operation.get("x-access") == "admin"
            assert call(writer).status_code in ((403,) if is_for_admins else allowed), template
            if reads and method != "get":
                posts_that_read.add(template.rpartition("/")[2])
    assert posts_that_read - {"mcp"} == {
        "query",
        "completions",
        "recall",
        "context",
        "about",
        "reply",
        "{namespace}",
    }
    assert list(memory.export("mine")) == before


def test_every_route_reads_a_space_as_its_key_does(memory):
    def path_parameters(dependant):
        yield from dependant.path_params
        for each in dependant.dependencies:
            yield from path_parameters(each)

    for route in iter_route_contexts(create_app(memory).routes):
        for parameter in path_parameters(route.dependant) if "{space}" in route.path else ():
            assert parameter.validate("a%2Fb")[0] == "a/b", route.path


def test_only_health_and_the_page_are_public(memory, client):
    key = memory.create_key("mine")
    for url in ("/openapi.json", "/metrics", "/v1/spaces", "/nowhere", "/v1/spaces/mine/nowhere"):
        assert client.get(url).status_code == 401
        assert client.get(url).headers["www-authenticate"] == "Bearer"
        assert client.get(url, headers=bearer(key)).status_code == (404 if "nowh" in url else 200)
    for url in ("/", *PUBLIC):
        assert client.get(url).status_code == 200


def test_a_key_sees_only_its_spaces(memory, client):
    key, admin = memory.create_key("mine", "planned"), memory.create_key(admin=True)
    assert client.get("/v1/spaces", headers=bearer(key)).json() == ["mine"]
    assert client.get("/v1/spaces", headers=bearer(admin)).json() == ["mine", "theirs"]
    assert client.delete("/v1/spaces/theirs", headers=bearer(admin)).status_code == 204
    documents = {"documents": [{"text": "Tea."}]}
    made = client.post("/v1/spaces/planned/documents", json=documents, headers=bearer(key))
    assert made.status_code == 202


def test_also_needs_read_access_to_each_space(memory, client):
    key, both = memory.create_key("mine"), memory.create_key("mine", also=["theirs"])
    for also in (["theirs"], ["mine", "theirs"], ["absent"], [7], "theirs"):
        assert refusal(ask(client, "mine", key, also=also)) == (403, "forbidden")
    assert client.get("/v1/spaces/mine?also=theirs", headers=bearer(key)).status_code == 403
    for body in ('"also": [], "also": ["theirs"]', r'"\u0061lso": ["theirs"]'):
        headers = bearer(key) | {"Content-Type": "application/json"}
        content = f'{{"query": "Ada", {body}}}'
        assert client.post("/v1/spaces/mine/query", content=content, headers=headers).is_error
    assert "Oslo" in ask(client, "mine", both, also=["theirs"]).json()["context"]
    assert client.delete("/v1/spaces/theirs/documents/b", headers=bearer(both)).status_code == 403


def test_a_request_cannot_read_a_space_that_it_reaches_without_naming_it(memory, client):
    before = caller.set(memory.find_key(memory.create_key("mine")))
    try:
        assert memory.query("Ada", "mine").passages
        with pytest.raises(Forbidden):
            memory.query("Ada", "mine", also=["theirs"])
    finally:
        caller.reset(before)


def test_the_key_and_the_route_read_a_name_alike(memory, serve):
    names = ["a/b", "a%2Fb", "a", "a b", "a+b", "a/../c", "名前?#", "A"]
    keys = {name: memory.create_key(name) for name in names}
    for name in names:
        memory.add("Ada lives in Paris.", name, id=name)
    client = serve(memory)
    for name in names:
        assert ask(client, name, keys[name]).json()["passages"][0]["source_id"] == name
        assert {ask(client, name, keys[n]).status_code for n in names if n != name} == {403}


def test_keys_take_effect_at_once_in_a_running_server(open_memory, client):
    elsewhere = open_memory()
    assert ask(client, "mine", "sk-whatever-a-client-insists-on").status_code == 200
    key = elsewhere.create_key("mine")
    assert ask(client, "mine").status_code == 401
    assert ask(client, "mine", key).status_code == 200
    elsewhere.revoke_key(elsewhere.keys()[0].id)
    assert not elsewhere.has_keys()
    assert ask(client, "mine", key).status_code == ask(client, "mine").status_code == 401


def test_revoking_a_key_ends_its_streams(llm_memory, llm, serve):
    llm_memory.add("Ada lives in Paris.")
    key = llm_memory.create_key()
    llm.on("Where does Ada", slow := SlowStream())
    body = ASK | {"stream": True, "answer": True}
    url = "/v1/spaces/default/query"
    with serve(llm_memory).stream("POST", url, json=body, headers=bearer(key)) as response:
        assert slow.started.wait(30)
        llm_memory.revoke_key(key)
        last = response.read().decode().strip().rpartition("\n\n")[2]
    assert last.startswith("event: error") and "unauthorized" in last
    assert slow.disconnected.wait(30)


def test_beyond_loopback_there_is_no_way_in_without_a_key(memory):
    assert in_process(create_app(memory), "http://127.0.0.1/v1/spaces").status_code == 200
    locked = create_app(memory, locked=True)
    assert in_process(locked, "http://127.0.0.1/v1/spaces").status_code == 401
    forged = {"headers": {"Host": "localhost"}}
    assert in_process(create_app(memory), "http://lan.test/v1/spaces", **forged).status_code == 403


def test_serve_refuses_to_listen_beyond_loopback_without_keys(environment):
    command = [GRAPHMEM, "serve", "--host", "0.0.0.0", "--port", "0"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert done.returncode == 1 and "graphmem keys create" in done.stderr


def test_without_keys_other_sites_are_refused(open_memory, serve):
    memory = open_memory(allowed_hosts=["Memory.test"])
    client = serve(memory)
    port = client.base_url.port
    own = [f"localhost:{port}", f"[::1]:{port}", "memory.test"]
    foreign = ["other.test", f"localhost.other.test:{port}", "127.0.0.1.other.test", "[", "null"]
    for url in ("/v1/spaces", "/health"):
        for status, hosts in ((200, own), (403, foreign)):
            for host in hosts:
                assert client.get(url, headers={"Host": host}).status_code == status
                assert client.get(url, headers={"Origin": f"http://{host}"}).status_code == status
    for origin in ("null", "", "http://localhost:1"):
        assert client.get("/v1/spaces", headers={"Origin": origin}).status_code == 403
    headers = {"Host": "other.test"} | bearer(memory.create_key())
    assert client.get("/health", headers={"Host": "other.test"}).status_code == 200
    assert client.get("/v1/spaces", headers=headers).status_code == 200


def test_a_refusal_does_not_wait_for_the_body(memory, client):
    key = memory.create_key("mine")

    def status(headers):
        with socket.create_connection(("127.0.0.1", client.base_url.port), 30) as connection:
            head = (
                f"POST /v1/spaces/mine/documents HTTP/1.1\r\nHost: localhost\r\n{headers}\r\n\r\n"
            )
            connection.sendall(head.encode())
            return int(connection.recv(100).split()[1])

    assert status("Content-Length: 1000") == 401
    assert status(f"Content-Length: {10**12}\r\nAuthorization: bearer {key}") == 413


def test_each_key_has_its_own_rate(open_memory, serve):
    memory = open_memory(requests_per_second=2)
    eager, calm = memory.create_key(), memory.create_key()
    client = serve(memory)
    for key in (eager, "gm_guess"):

        def limited(key=key):
            response = client.get("/v1/spaces", headers=bearer(key))
            return response.status_code == 429 and response

        assert eventually(limited).headers["retry-after"] == "1"
    assert client.get("/v1/spaces", headers=bearer(calm)).status_code == 200
    assert client.get("/health").status_code == 200
    eventually(lambda: client.get("/v1/spaces", headers=bearer(eager)).is_success)


def test_logs_and_metrics_hold_no_secret_and_no_text(memory, serve, caplog, monkeypatch):
    caplog.set_level(logging.INFO, "graphmem")
    space = "private-space"
    key, client = memory.create_key(space), serve(memory)
    memory.add("Ada lives in Paris.", space)
    client.get(f"/v1/spaces/{space}/entities/private-name?private=1", headers=bearer(key))
    client.get("/private-path", headers=bearer(key))
    monkeypatch.setattr(memory, "query", lambda query, _: {}[query.query])
    failed = ask(client, space, key, query="private question")
    assert refusal(failed) == (500, "internal")
    metrics = client.get("/metrics", headers=bearer(key)).text
    log = "\n".join(r.getMessage() for r in caplog.records if r.name.startswith("graphmem"))
    assert f"request={failed.headers['x-request-id']} failed" in log and "KeyError" in log
    assert "route=/v1/spaces/{space}/entities/{name} status=404" in log
    for text in (log, metrics, failed.text):
        assert "private" not in text and key not in text


def test_a_key_is_stored_only_as_a_hash(new_sqlite):
    store = new_sqlite()
    with Memory(**store) as memory:
        key = memory.create_key("mine")
        stored = b"".join(file.read_bytes() for file in Path(store["store"]).iterdir())
        assert b"mine" in stored and key[3:].encode() not in stored
        assert memory.find_key(key).write == ["mine"]
        assert not memory.find_key(key[:-1]) and not memory.find_key(memory.keys()[0].id)
        assert memory.spaces() == []


def test_keys_that_make_no_sense_are_refused(memory):
    with pytest.raises(InvalidInput, match="name of a space"):
        memory.create_key("")
    with pytest.raises(InvalidInput, match="admin"):
        memory.create_key(admin=True, read_only=True)
    with pytest.raises(NotFound):
        memory.revoke_key("nothing")
    assert not memory.has_keys()


def test_keys_on_the_command_line(cli, memory):
    printed = cli("keys", "create", "--space", "mine", "--also", "team", "--name", "\x1b[2J").stdout
    assert re.fullmatch(r"gm_\w{64}\n", printed)
    cli("keys", "create", "--space", "a", "--space", "b", "--read-only")
    cli("keys", "create", "--admin")
    listed = json.loads(cli("keys", "list", "--json").stdout)
    grants = [(key["write"], key["read"], key["admin"]) for key in listed]
    assert grants == [(["mine"], ["team"], False), ([], ["a", "b"], False), ([], [], True)]
    shown = cli("keys", "list", color=True).stdout
    assert "write 'mine'; read 'team'" in shown and "\x1b" not in shown
    assert printed.strip() not in shown
    for given in (printed.strip(), listed[1]["id"]):
        assert cli("keys", "revoke", given).output == ""
    assert "last key" in cli("keys", "revoke", listed[2]["id"]).stderr
    assert cli("keys", "revoke", listed[2]["id"]).exit_code == 1
    assert memory.keys() == []
