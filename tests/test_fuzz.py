"""No request that can be derived from the OpenAPI schema, valid or not, makes the server fail."""

import os
import re

import pytest
import requests
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from graphmem import Memory

EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", 8))  # for each route
EXTREMES = [0, -1, 2**63, -(10**30), 1e308, "", "\0", "9999-12-31T23:59:59-23:59", "0001-01-01"]


class Service:
    """A space "x" that holds an "x" of each kind, so that requests get past "not found"."""

    def __init__(self, memory, client, caplog):
        self.url = str(client.base_url)
        self.schema = client.get("/openapi.json").json()
        self.faults = {}
        self.statuses = set()
        self._memory, self._caplog, self._session = memory, caplog, requests.Session()

    def furnish(self):
        for name in self._memory.spaces():
            self._memory.delete_space(name)
        self._memory.add("Ada Brandt founded Halcyon Tidal.", "x", id="x")
        conversation = self._memory.conversation("x", "x")
        conversation.extend([{"id": "x", "content": "Hello."}])
        conversation.checkpoint("x")
        self._memory.put_record("x", "x", 1, space="x")
        self._memory.wait()

    def send(self, label, **request):
        with self._session.request(**request, stream=True, timeout=60) as response:
            self.statuses.add(response.status_code)
            text = "" if response.ok and label.endswith("/events") else response.text  # endless
        # MCP has its own errors, and what is not valid HTTP never reaches the service.
        is_ours = "x-request-id" in response.headers and not label.endswith("/mcp")
        is_misshapen = is_ours and not response.ok and not text.startswith('{"error":{"code":')
        if response.status_code == 500 or '"code":"internal"' in text or is_misshapen:
            self.faults[label] = f"{request}\n{text}\n{self._caplog.text[-700:]}"


@pytest.fixture
def service(new_sqlite, llm, serve, caplog):
    model = {"llm_model": "fake", "openai_base_url": llm.url, "llm_retries": 0}
    with Memory(**new_sqlite(), **model) as memory:
        yield Service(memory, serve(memory), caplog)


def fuzz(service, operation):
    modes = [operation.as_strategy(mode) for mode in schemathesis.GenerationMode]

    @settings(max_examples=EXAMPLES, phases=[Phase.generate], suppress_health_check=[*HealthCheck])
    @given(st.one_of(modes), st.booleans())
    def send(case, made_up_names):
        for name in case.path_parameters or ():
            if name == "space" or not made_up_names:
                case.path_parameters[name] = "x"
        service.send(operation.label, **case.as_transport_kwargs(service.url))

    send()


def test_generated_requests(service):
    for result in schemathesis.openapi.from_dict(service.schema).get_all_operations():
        service.furnish()
        fuzz(service, result.ok())
    assert not service.faults, "\n\n".join(service.faults.values())
    assert {200, 404, 422} <= service.statuses


def resolved(shape, schema):
    shape = shape.get("anyOf", [shape])[0]
    name = shape.get("$ref", "").rpartition("/")[2]
    return schema["components"]["schemas"][name] if name else shape


def variants(shape, schema):
    """The least value that fits `shape`, and then that with each of its leaves made extreme."""
    shape = resolved(shape, schema)
    if "properties" in shape:
        fields = {name: variants(each, schema) for name, each in shape["properties"].items()}
        least = {name: fields[name][0] for name in shape.get("required", ())}
        return [least, *(least | {name: value} for name in fields for value in fields[name][1:])]
    if "items" in shape:
        return [[value] for value in variants(shape["items"], schema)]
    if "enum" in shape:
        return shape["enum"]
    numbers, texts = EXTREMES[:5], EXTREMES[5:]
    by_type = {"string": ["x", *texts], "boolean": [False, True], "object": [{}, {"x": 2**64}]}
    return by_type.get(shape.get("type"), [1, *numbers])


def test_extreme_values_in_every_field(service):
    for path, operations in service.schema["paths"].items():
        url = service.url + re.sub(r"\{\w+\}", "x", path)
        for method, operation in operations.items():
            service.furnish()
            in_query = [each for each in operation.get("parameters", ()) if each["in"] == "query"]
            query = {
                "properties": {each["name"]: each["schema"] for each in in_query},
                "required": [each["name"] for each in in_query if each["required"]],
            }
            body = operation.get("requestBody", {}).get("content", {}).get("application/json")
            queries = variants(query, service.schema)
            bodies = variants(body["schema"], service.schema) if body else [None]
            pairs = [(q, bodies[0]) for q in queries] + [(queries[0], b) for b in bodies[1:]]
            for params, json in pairs:
                service.send(f"{method} {path}", method=method, url=url, params=params, json=json)
    assert not service.faults, "\n\n".join(service.faults.values())
    assert {200, 404, 422} <= service.statuses
