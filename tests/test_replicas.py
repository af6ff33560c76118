"""Two servers on one Neo4j hold no state of their own."""

import threading

import pytest
from fake_llm import EXTRACTION, SlowStream
from servers import eventually, served_by_process

SPACE = "/v1/spaces/default"


@pytest.fixture
def store(new_neo4j):
    return new_neo4j()


def test_replicas_share_writes_interrupts_and_accepted_work(environment, llm, monkeypatch):
    monkeypatch.setenv("GRAPHMEM_LLM_MODEL", "fake")
    monkeypatch.setenv("OPENAI_BASE_URL", llm.url)
    with (
        served_by_process(environment) as (process, one),
        served_by_process(environment) as (_, two),
    ):
        for city, writer, reader in (("Oslo", one, two), ("Rome", two, one), ("Lima", one, two)):
            documents = [{"id": "home", "text": f"Mira lives in {city}."}]
            writer.post(f"{SPACE}/documents?wait=true", json={"documents": documents})
            found = reader.post(f"{SPACE}/query", json={"query": "Where does Mira live?"}).json()
            assert [passage["text"] for passage in found["passages"]] == [documents[0]["text"]]

        slow = SlowStream()
        llm.on("Tell me a saga", lambda request: slow if request.get("stream") else None)
        chat = f"{SPACE}/conversations/c"
        with one.stream("POST", f"{chat}/chat", json={"message": "Tell me a saga"}) as reply:
            assert slow.started.wait(30)
            two.post(f"{chat}/interrupt").raise_for_status()
            reply.read()
        assert slow.disconnected.wait(30)
        assert two.get(f"{chat}/messages").json()["messages"][-1]["status"] == "interrupted"

        killed = threading.Event()
        llm.on(EXTRACTION, lambda _: killed.wait(60) and None)
        job = one.post(f"{SPACE}/documents", json={"documents": [{"text": "Bo works at Acme."}]})
        process.kill()
        killed.set()
        eventually(lambda: two.get(job.headers["location"]).json()["state"] == "done", 120)
        assert two.get(f"{SPACE}/entities/Bo").json()["facts"][0]["by_llm"]
