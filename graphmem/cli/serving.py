"""Commands that run the service, guard it and check it."""

import os
from typing import TYPE_CHECKING, Any

import click

from graphmem.cli.base import inert, json_option, main, metadata_pairs, print_json, with_memory

if TYPE_CHECKING:
    from graphmem.access import Key
    from graphmem.memory import Memory


@main.command()
@click.option("--host", default="127.0.0.1", show_default=True, help="Beyond loopback needs a key.")
@click.option("--port", type=click.IntRange(0, 65535), default=8000, show_default=True)
@click.option("--access-log", is_flag=True, help="Log every request, not only those that fail.")
@click.option(
    "--workers",
    type=click.IntRange(1, 256),
    metavar="N",
    help="Processes, of which each uses about one core; by default one.",
)
@with_memory
def serve(memory: "Memory", host: str, port: int, access_log: bool) -> None:
    """Serve the REST API and the page."""
    from graphmem_api.server import run

    run(memory, host, port, access_log)
    memory.close()
    os._exit(0)  # Python would wait for model calls under way; their work is kept for next time


@main.group()
def keys() -> None:
    """Manage the service's keys. From the first one on, every request needs one."""


@keys.command()
@click.option(
    "--space",
    "spaces",
    multiple=True,
    metavar="NAME",
    help="A space to read and write; can be repeated.  [default: default]",
)
@click.option("--also", multiple=True, metavar="NAME", help="A space only to read.")
@click.option("--read-only", is_flag=True, help="Write to no space.")
@click.option(
    "--where",
    multiple=True,
    callback=metadata_pairs,
    metavar="FIELD=VALUE",
    help="See and write only sources with this metadata.",
)
@click.option("--admin", is_flag=True, help="Read and write every space.")
@click.option("--name", default="", help="What to know it by in the list.")
@with_memory
def create(memory: "Memory", spaces: tuple[str, ...], **options: Any) -> None:
    """Print a new key. Only its hash is kept, so it cannot be shown again."""
    click.echo(memory.create_key(*spaces, **options))


@keys.command("list")
@json_option
@with_memory
def list_keys(memory: "Memory", as_json: bool) -> None:
    """Show each key's id and what it grants."""
    found = memory.keys()
    if as_json:
        print_json(found)
    elif found:
        click.echo("\n".join(map(_describe, found)))
    else:
        click.echo("There are no keys.", err=True)


@keys.command()
@click.argument("key")
@with_memory
def revoke(memory: "Memory", key: str) -> None:
    """Revoke a key, given its id or the key itself. Running servers refuse it at once."""
    memory.revoke_key(key)
    if not memory.has_keys():
        click.echo(
            "That was the last key. The service stays closed until you make another, or run "
            "`graphmem keys open`.",
            err=True,
        )


@keys.command("open")
@with_memory
def open_access(memory: "Memory") -> None:
    """Once all keys are revoked, let a server that starts on loopback need none."""
    memory.open_access()
    click.echo("A server that is started now needs no key, and listens on loopback only.")


@main.command()
@json_option
@with_memory
def doctor(memory: "Memory", as_json: bool) -> None:
    """Check the store, the embedder and the LLM, and say how to mend each."""
    checks = []
    for check in memory.doctor():
        checks.append(check)
        if not as_json:
            mark = click.style("ok  ", "green") if check.ok else click.style("FAIL", "red")
            click.echo(f"{mark}  {inert(check.part)}: {inert(check.finding)}")
            if check.remedy:
                click.echo(f"      {check.remedy}")
    if as_json:
        print_json(checks)
    if not all(check.ok for check in checks):
        raise SystemExit(1)


def _describe(key: "Key") -> str:
    grants = {"write": key.write, "read": key.read}
    listed = [f"{verb} {', '.join(map(repr, names))}" for verb, names in grants.items() if names]
    listed += [f"where {field!r} is {' or '.join(map(repr, v))}" for field, v in key.where.items()]
    name = f"  ({key.name!r})" if key.name else ""
    return f"{key.id}  {key.created_at:%Y-%m-%d}  {'; '.join(listed) or 'admin'}{name}"
