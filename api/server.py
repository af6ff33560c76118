"""Run the service."""

import ipaddress

import uvicorn

from graphmem.errors import InvalidInput
from graphmem.memory import Memory

from .app import create_app


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def run(memory: Memory, host: str, port: int) -> None:
    if not is_loopback(host):
        raise InvalidInput("The service has no keys, so it listens on loopback only.")
    memory.resume()
    uvicorn.run(create_app(memory), host=host, port=port, access_log=False)
