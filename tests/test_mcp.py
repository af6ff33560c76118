"""MCP on standard input and over HTTP, through the official client."""

import anyio
import httpx2
import pytest
from mcp import Client, MCPError, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client
from servers import GRAPHMEM

READING = ["search", "context", "entity", "path", "read_record"]


def talk(server, *calls, **options):
    """The tools on offer, and the result of each call."""

    async def session():
        async with Client(server, **options) as client:
            tools = (await client.list_tools()).tools
            return tools, [await attempt(client, call) for call in calls]

    async def attempt(client, call):
        try:
            return await client.call_tool(*call)
        except MCPError as error:
            return error

    return anyio.run(session)


def check_round_trip(server, memory, **options):
    tools, (stored, found, bad, invented) = talk(
        server,
        ("remember", {"text": "The gate code is 4711."}),
        ("search", {"query": "gate code"}),
        ("search", {"q": 1}),
        ("launch", {}),
        **options,
    )
    offered = [(tool.name, tool.description, tool.input_schema) for tool in tools]
    assert offered == [tuple(each["function"].values()) for each in memory.tools().schemas()]
    assert not stored.is_error and "4711" in found.content[0].text
    assert bad.is_error and "query" in bad.content[0].text
    assert isinstance(invented, MCPError) and "launch" in str(invented)
    assert found.structured_content["items"][0]["id"] == stored.structured_content["id"]
    assert all(tool.output_schema["properties"] for tool in tools)
    destructive = {tool.name for tool in tools if tool.annotations.destructive_hint}
    assert destructive == {"correct", "forget", "restore", "write_record"}
    assert [note.text for note in memory.notes("a/b")] == ["The gate code is 4711."]


def test_stdio(memory, environment):
    arguments = ["mcp", "--space", "a/b"]
    server = StdioServerParameters(command=str(GRAPHMEM), args=arguments, env=dict(environment))
    check_round_trip(server, memory)


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_streamable_http(memory, serve, mode):
    check_round_trip(f"{serve(memory).base_url}/v1/spaces/a%2Fb/mcp", memory, mode=mode)


def test_any_replica_answers_a_call_without_a_session(memory, serve):
    memory.remember("The gate code is 4711.", "team")
    parameters = {"name": "search", "arguments": {"query": "gate"}}
    response = serve(memory).post(
        "/v1/spaces/mine/mcp?also=team",
        json={"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": parameters},
        headers={"Accept": "application/json, text/event-stream"},
    )
    assert "4711" in response.json()["result"]["content"][0]["text"]


def test_a_key_that_reads_gets_only_the_tools_that_read(memory, serve):
    memory.remember("The gate code is 4711.", "team")
    client, key = serve(memory), memory.create_key("team", read_only=True)
    headers = {"Authorization": f"Bearer {key}"}
    transport = streamable_http_client(
        f"{client.base_url}/v1/spaces/team/mcp", http_client=httpx2.AsyncClient(headers=headers)
    )
    tools, (found, refused) = talk(
        transport, ("search", {"query": "gate"}), ("remember", {"text": "Hello."})
    )
    assert [tool.name for tool in tools] == READING
    assert all(tool.annotations.read_only_hint for tool in tools)
    assert "4711" in found.content[0].text and isinstance(refused, MCPError)
    assert len(memory.notes("team")) == 1
    assert client.post("/v1/spaces/team/mcp", json={}).status_code == 401
    assert client.post("/v1/spaces/team/mcp?also=x", json={}, headers=headers).status_code == 403
