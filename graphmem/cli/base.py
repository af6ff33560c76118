"""What all commands share: the store and model options, and how failures end."""

import errno
import io
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from functools import wraps
from typing import TYPE_CHECKING, Any

import click

from graphmem.errors import Busy, GraphmemError

if TYPE_CHECKING:
    from graphmem.memory import Memory

Command = Callable[..., None]

NEED_THE_STORE = ("serve", "keys", "doctor")

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")

space_option = click.option("--space", default="default", show_default=True, metavar="NAME")
json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
_store_option = click.option(
    "--store",
    metavar="WHERE",
    help="A folder, a neo4j:// URL or a service's URL.  [default: GRAPHMEM_STORE or ./.graphmem]",
)
_llm_option = click.option("--llm", metavar="MODEL", help="Switch the LLM on, with this model.")


def paging_options(command: Command) -> Command:
    offset = click.option("--offset", type=click.IntRange(0), default=0, help="Skip so many.")
    limit = click.option("--limit", type=click.IntRange(1), default=20, help="Show so many.")
    return offset(limit(command))


def inert(text: object) -> str:
    """Users' text, unable to steer a terminal."""
    return _CONTROL.sub("\ufffd", str(text).replace("\r\n", "\n"))


def counted(number: int, noun: str) -> str:
    plural = noun.removesuffix("y") + ("ies" if noun.endswith("y") else "s")
    return f"{number:,} {noun if number == 1 else plural}"


def print_json(value: object) -> None:
    print_json_lines([value])


def print_json_lines(values: Iterable[object]) -> None:
    import msgspec

    sys.stdout.flush()
    for value in values:
        sys.stdout.buffer.write(msgspec.json.encode(value) + b"\n")


def with_memory(command: Command) -> Command:
    """Give a command the options `--store` and `--llm`, and the `Memory` that they describe."""

    @_store_option
    @_llm_option
    @wraps(command)
    def run(store: str | None, llm: str | None, **arguments: Any) -> None:
        shared = click.get_current_context().find_root().params
        where = store or shared["store"] or os.environ.get("GRAPHMEM_STORE", "")
        settings = {"llm_model": llm or shared["llm"], "workers": arguments.pop("workers", None)}
        try:
            with _open(where, {name: value for name, value in settings.items() if value}) as memory:
                try:
                    with nullcontext() if _is_service(where) else _finishing_repairs(memory):
                        command(memory, **arguments)
                except KeyboardInterrupt:
                    _quit_now()
        except GraphmemError as error:
            raise click.ClickException(inert(error)) from None
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise
            raise click.ClickException(f"Cannot write the output: {error.strerror}.") from None

    return run


@contextmanager
def _finishing_repairs(memory: "Memory") -> Iterator[None]:
    """A command is too short for the background, so each run would find the same work waiting."""
    yield
    sys.stdout.flush()
    try:
        memory.wait(timeout=1, repairs_only=True)
    except Busy:
        click.echo("Bringing the store up to date; Ctrl-C is safe.", err=True)
        memory.wait(repairs_only=True)


def metadata_pairs(_: click.Context, __: click.Parameter, pairs: tuple[str, ...]) -> dict[str, Any]:
    from graphmem.filters import parse_where

    try:
        return parse_where(pairs)
    except GraphmemError as error:
        raise click.BadParameter(inert(error)) from None


def _is_service(store: str) -> bool:
    return store.lower().startswith(("http://", "https://"))


def _open(store: str, settings: dict[str, Any]) -> "Memory":
    if not _is_service(store):
        from graphmem.memory import Memory

        return Memory(store, **settings)
    if "llm_model" in settings:
        raise click.UsageError("A service uses its own models, so --llm does not go with its URL.")
    if (command := click.get_current_context().find_root().invoked_subcommand) in NEED_THE_STORE:
        raise click.UsageError(
            f"`graphmem {command}` cannot be run through a service: "
            "give the store itself, as a folder or a neo4j:// URL."
        )
    from graphmem.client.remote import connect

    return connect(store)


def _quit_now() -> None:
    """All that is committed is safe, so there is no need to wait for the calls under way."""
    click.echo("\nStopped. What was stored is kept; the same command goes on from here.", err=True)
    sys.stdout.flush()
    os._exit(130)


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="graphmem")
@_store_option
@_llm_option
def main(store: str | None, llm: str | None) -> None:
    """Turn documents and conversations into a knowledge graph, and ask it for cited context."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # a pipe's encoding may lack a character
            stream.reconfigure(errors="replace")
