"""`graphmem serve --workers`: several processes that act as one service."""

import os
import re
import signal
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx
from servers import eventually, served_by_process

SPACE = "/v1/spaces/default"


def workers_of(process):
    children = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
    return [int(id) for id in children if b"spawn_main" in Path(f"/proc/{id}/cmdline").read_bytes()]


def is_closed(url):
    with suppress(httpx.ConnectError):
        with suppress(httpx.ReadError, httpx.RemoteProtocolError):
            httpx.get(url.join("/health"))
        return False
    return True


def test_workers_act_as_one_service_and_end_with_it(environment, cli):
    with served_by_process(environment, "--workers", "2") as (process, first), ExitStack() as stack:
        url = first.base_url
        clients = [stack.enter_context(httpx.Client(base_url=url, timeout=60)) for _ in range(20)]
        for number, client in enumerate(clients):
            text = f"The locker code is {7000 + number}."
            chat = f"{SPACE}/conversations/c{number}/messages"
            first.post(chat, json={"messages": [{"role": "user", "content": text}]})
            found = client.post(f"{SPACE}/query", json={"query": f"locker {7000 + number}"}).json()
            assert text in found["context"]

        def queries_by_worker():
            pattern = r'graphmem_requests_total{.*/query",status="200",worker="(\d)"} (\d+)'
            return {id: int(n) for id, n in re.findall(pattern, first.get("/metrics").text)}

        eventually(lambda: sum(queries_by_worker().values()) == len(clients))
        assert set(queries_by_worker()) == {"0", "1"}
        assert "is in use" in cli("serve", "--workers", 2, "--port", url.port).output

        os.kill(killed := workers_of(process)[0], signal.SIGKILL)
        eventually(lambda: len(set(workers_of(process)) - {killed}) == 2)
        for _ in range(8):  # each on a new connection
            assert httpx.get(url.join(SPACE), timeout=60).json()["sources"] == len(clients)

        # Even if the supervisor is killed, no worker is left holding the port.
        process.send_signal(
            signal.SIGKILL if "://" in environment["GRAPHMEM_STORE"] else signal.SIGTERM
        )
        assert process.wait(60) in (0, -signal.SIGKILL)
        eventually(lambda: is_closed(url))
