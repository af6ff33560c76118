"""A key's filter holds on every route, and a store that has had a key stays closed."""

import json
import re

import pytest
from fake_llm import text_of

SPACE = "/v1/spaces/default"
SALES, HR = {"team": "sales"}, {"team": "hr"}
HIDDEN = re.compile("quillwort|zanzibar|big blue|hr-", re.IGNORECASE)


@pytest.fixture
def memory(llm_memory, llm):
    llm.on("Summarise", lambda request: {"title": "T", "summary": text_of(request)[-600:]})
    llm.on("You are an assistant", lambda request: text_of(request))
    memory = llm_memory
    memory.add("Mira Olsen sells pumps to IBM in Oslo.", id="deal", metadata=SALES)
    memory.add("Mira Olsen met Tor Berg in Oslo.", id="visit", metadata=SALES)
    memory.add("Mira Olsen was warned by Zanzibar Quux over quillwort.", id="hr-1", metadata=HR)
    memory.add("Zanzibar Quux left Big Blue with Tor Berg.", id="hr-2")
    memory.merge("Big Blue", "IBM")
    memory.remember("Quillwort is the password.", id="hr-note", metadata=HR)
    memory.put_record("procedures", "hr-rule", "Never say quillwort.")
    memory.profile().set("Fears quillwort")
    memory.conversation("hr-chat").append("Tell me of quillwort.")
    memory.wait()
    return memory


@pytest.fixture
def client(memory, serve):
    client = serve(memory)
    client.headers["Authorization"] = f"Bearer {memory.create_key(where=SALES)}"
    return client


def test_no_route_shows_what_the_filter_hides(client, memory):
    """Every route is called, so that a new one is covered too."""
    job = memory.submit("Quillwort again.", id="hr-job", metadata=HR)
    memory.wait()
    question = "Who warned Mira Olsen?"
    body = (
        {"query": question},
        {"message": question},
        {"messages": [{"role": "user", "content": question}]},
    )
    bodies = [*body, *({"query": question, "mode": m} for m in ("global", "local", "deep")), None]
    bodies += [{"query": question, "metadata": HR}, {"ids": ["hr-1"]}, {"into": "copy"}]
    names = ["hr-1", "hr-note", "hr-chat", "Mira Olsen", "IBM", "procedures", "new", job.id]
    paths, before = client.get("/openapi.json").json()["paths"], memory.source("hr-1")
    served = set()
    for template, methods in paths.items():
        ids = ["hr-chat", "new"] if "/conversations/" in template else names
        urls = {re.sub("{[^}]*}", id, template.replace("{space}", "default")) for id in ids}
        for method in methods if template.startswith("/v1") else ():
            for url, sent in (
                (url, sent) for url in urls for sent in (bodies if method != "get" else [None])
            ):
                query = {"start": "Mira Olsen", "end": "Tor Berg"} if url.endswith("path") else {}
                response = client.request(method, url, json=sent, params=query)
                asked = re.escape(url.rpartition("default")[2].strip("/")).replace("/", "|") or "^$"
                shown = re.sub(f"{asked}|'hr-1'", "", response.text)
                assert not re.findall(f".{{0,80}}(?:{HIDDEN.pattern})", shown.lower()), (
                    method,
                    url,
                )
                assert response.status_code != 500, (method, url, sent)
                served |= {template.rpartition("/")[2]} if response.is_success else set()
    assert served >= {"query", "export", "communities", "path", "chat", "documents", "completions"}
    assert memory.source("hr-1") == before and not memory.notes()[0].archived
    assert len(memory.conversation("hr-chat").messages()) == 1


def test_entities_and_counts_are_those_of_the_visible_sources(client):
    ibm = client.get(f"{SPACE}/entities/IBM").json()
    assert (ibm["name"], ibm["aliases"], ibm["source_ids"]) == ("IBM", [], ["deal"])
    assert client.get(f"{SPACE}/entities/Zanzibar Quux").status_code == 404
    assert client.get(SPACE).json()["sources"] == 2
    regions = client.get(f"{SPACE}/map").json()["regions"]
    mentions = {point["name"]: point["mentions"] for each in regions for point in each["points"]}
    assert mentions["Mira Olsen"] == 2 and mentions.keys() <= {
        "Mira Olsen",
        "IBM",
        "Oslo",
        "Tor Berg",
    }
    assert sum(top["size"] for top in client.get(f"{SPACE}/communities").json()) == 2


def test_a_name_is_found_only_as_a_visible_source_spells_it(client, memory):
    memory.add("Tor Berg sold shares of IBM Corporation.", id="hr-3")

    def found(search):
        matches = client.get(f"{SPACE}/entities", params={"search": search}).json()
        return [(each["name"], each["matched"], each["mentions"]) for each in matches]

    assert [found(each) for each in ("zanz", "zansibar", "big b", "ibm corpor")] == [[]] * 4
    assert found("ib") + found("olsn") == [("IBM", "IBM", 1), ("Mira Olsen", "Mira Olsen", 2)]
    assert memory.entities(search="ibm corpor")[0].name == "Big Blue"


def test_a_filtered_export_can_be_imported(client, memory):
    memory.restore(map(json.loads, client.get(f"{SPACE}/export").text.splitlines()), "sales")
    assert memory.entity("Mira Olsen", "sales").source_ids == ["deal", "visit"]
    assert memory.query("pumps", "sales").passages[0].source_id == "deal"


def test_it_writes_only_what_it_could_read(client, memory):
    def add(**fields):
        body = {"documents": [{"text": "Bo sells valves.", **fields}]}
        return client.post(f"{SPACE}/documents?wait=true", json=body).status_code

    assert [add(id="new"), add(id="hr-1"), add(metadata=HR)] == [200, 403, 403]
    assert memory.source("new").metadata == SALES
    deleted = [client.delete(f"{SPACE}/documents/{id}").status_code for id in ("new", "hr-1")]
    assert deleted == [204, 404]


def test_it_cannot_learn_what_a_hidden_source_says_by_sending_the_same(memory, client):
    text, row = "Tor Berg earns 90,000.", b'{"text": "Bo earns 80,000."}'
    memory.add(text, "hidden")
    memory.upload("pay.jsonl", row, "hidden")
    memory.wait()
    hidden = {source.id: source.text for source in memory.sources("hidden")}
    key = memory.create_key("hidden", "empty", where=SALES)
    client.headers["Authorization"] = f"Bearer {key}"

    def ids(space):
        given = [{"text": text}, *({"id": id, "text": said} for id, said in hidden.items())]
        url = f"/v1/spaces/{space}"
        sent = [client.post(f"{url}/files?name=pay.jsonl", content=row)]
        sent += [client.post(f"{url}/documents", json={"documents": [d]}) for d in given]
        memory.wait()
        return [response.raise_for_status().json()["ids"] for response in sent]

    assert ids("hidden") == ids("empty")
    assert len(memory.sources("empty")) == len(memory.sources("hidden")) - len(hidden) == 2


def test_its_conversation_keeps_the_filter_and_follows_new_labels(client, memory):
    url = f"{SPACE}/conversations/ours"
    assert "pumps" in client.post(f"{url}/chat", json={"message": "Who buys pumps?"}).text
    memory.conversation("ours").ask("Who warned Mira Olsen?", tools="read")  # as the owner
    assert not HIDDEN.search(client.get(f"{url}/messages").text)
    memory.add("Mira Olsen sells pumps to IBM in Oslo.", id="deal", metadata=HR)
    for response in (
        client.get(f"{url}/messages"),
        client.get(f"{url}/window"),
        client.post(f"{SPACE}/query", json={"query": "Who sells pumps?"}),
    ):
        assert response.is_success and "to IBM" not in response.text


def test_its_context_and_its_erasing_stop_at_the_filter(client, memory):
    body = {"message": "Who warned Mira Olsen?", "conversation": "ours"}
    context = client.post(f"{SPACE}/context", json=body)
    assert "Tor Berg" in context.text and not HIDDEN.search(context.text)
    erased = client.post(f"{SPACE}/erase", json={"query": "Mira Olsen"}).json()
    assert {each["id"] for each in erased} == {"deal", "visit"}
    assert client.post(f"{SPACE}/correct", json={"id": "hr-1", "text": "No."}).status_code == 404
    assert memory.source("hr-1").text


def test_a_store_that_has_had_a_key_stays_closed_until_it_is_opened(cli, open_memory, serve):
    key = cli("keys", "create", "--where", "team=sales", "--where", "team=hr").stdout.strip()
    assert "where 'team' is 'hr' or 'sales'" in cli("keys", "list").output
    assert cli("keys", "open").exit_code == 1
    cli("keys", "revoke", key)
    assert serve(open_memory()).get("/v1/spaces").status_code == 401
    cli("keys", "open")
    assert serve(open_memory()).get("/v1/spaces").status_code == 200
