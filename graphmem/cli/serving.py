"""Commands that run the service."""

from typing import TYPE_CHECKING

import click

from graphmem.cli.base import main, with_memory

if TYPE_CHECKING:
    from graphmem.memory import Memory


@main.command()
@click.option("--host", default="127.0.0.1", show_default=True)
@click.option("--port", type=click.IntRange(0, 65535), default=8000, show_default=True)
@with_memory
def serve(memory: "Memory", host: str, port: int) -> None:
    """Serve the REST API."""
    from graphmem_api.server import run

    run(memory, host, port)
