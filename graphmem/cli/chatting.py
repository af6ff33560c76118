"""Commands for conversations and profiles."""

import sys
from collections.abc import Iterator
from contextlib import closing
from typing import TYPE_CHECKING, Any

import click

from graphmem.cli.base import (
    counted,
    inert,
    json_option,
    main,
    print_json,
    space_option,
    with_memory,
)
from graphmem.errors import GraphmemError, InvalidInput

if TYPE_CHECKING:
    from graphmem.conversations.handle import Conversation
    from graphmem.memory import Memory

HELP = """\
/history      show the messages with their indices
/undo         take back the last turn, and what was learned from it
/rollback N   keep the messages up to index N
/compact      summarise the older messages
/profile      show what is known about you
/quit         leave, as Ctrl-D does
Ctrl-C interrupts a reply."""


@main.command()
@click.argument("message", required=False)
@space_option
@click.option("--conversation", "id", default="default", show_default=True, metavar="ID")
@click.option("--also", multiple=True, metavar="SPACE", help="Read this space too.")
@click.option("--model", metavar="NAME", help="One of the configured models.")
@click.option("--tools", type=click.Choice(["all", "read"]), help="Let the model use the memory.")
@with_memory
def chat(memory: "Memory", message: str | None, space: str, id: str, **options: Any) -> None:
    """Talk with the memory: send one message, or else each line that is typed."""
    conversation = memory.conversation(id, space)
    for line in _lines() if message is None else [message]:
        try:
            if message is None and line.startswith("/"):
                _command(memory, space, conversation, line)
            else:
                _reply(conversation, line, options)
        except GraphmemError as error:
            if message is not None or not sys.stdin.isatty():
                raise
            click.secho(inert(error), fg="red", err=True)
    memory.wait(space)  # so that the profile has learned from the last turn


@main.command()
@space_option
@click.option("--set", "text", metavar="TEXT", help="Add an entry, or change the one with --id.")
@click.option("--id", metavar="ID")
@click.option("--erase", metavar="ID", help="Erase an entry.")
@click.option("--clear", is_flag=True, help="Erase every entry.")
@json_option
@with_memory
def profile(memory: "Memory", space: str, as_json: bool, **change: Any) -> None:
    """Show, edit or erase what is known about the user of a space."""
    known = memory.profile(space)
    if change["id"] is not None and change["text"] is None:
        raise click.UsageError("--id goes with --set.")
    if change["clear"]:
        known.clear()
    if change["erase"] is not None:
        known.erase(change["erase"])
    if change["text"] is not None:
        known.set(change["text"], change["id"])
    if as_json:
        print_json(known.entries())
    else:
        _show_profile(memory, space)


def _lines() -> Iterator[str]:
    is_typed = sys.stdin.isatty()
    if is_typed:
        click.secho("Type /help for commands.", dim=True)
    while True:
        try:
            line = input("> " if is_typed else "").strip()
        except EOFError:
            return
        if line in ("/quit", "/exit"):
            return
        if line:
            yield line


def _reply(conversation: "Conversation", line: str, options: dict[str, Any]) -> None:
    said, cited = "", []
    with closing(conversation.chat(line, **options)) as events:
        try:
            for kind, data in events:
                if kind == "token":
                    said += data
                    print(inert(data), end="", flush=True)
                elif kind == "tools":
                    names = [call["function"]["name"] for call in data[0].tool_calls]
                    click.secho(inert(f"({', '.join(names)})"), dim=True)
                elif kind == "citations":
                    cited = data
        except KeyboardInterrupt:
            click.secho(" (interrupted)", dim=True, nl=False)
    click.echo()
    for item in cited:
        if (number := f"[{item.citation}]") in said:
            click.secho(inert(f"  {number} {_caption(item)}"), dim=True)


def _caption(item: Any) -> str:
    """Of a passage, a topic or a fact."""
    text = getattr(item, "title", "") or getattr(item, "text", "") or str(item)
    return " ".join(text.split())[:90]


def _command(memory: "Memory", space: str, conversation: "Conversation", line: str) -> None:
    match line.split():
        case ["/history"]:
            show_history(conversation)
        case ["/undo"]:
            asked = [each.index for each in conversation.messages() if each.role == "user"]
            if not asked:
                raise InvalidInput("There is no turn to take back.")
            kept = conversation.page(start=asked[-1], limit=1, backwards=True).next
            roll_back(conversation, -1 if kept is None else kept)
        case ["/rollback", index] if index.removeprefix("-").isdecimal():
            roll_back(conversation, int(index))
        case ["/compact"]:
            click.echo(inert(conversation.compact().text) or "There is nothing to summarise.")
        case ["/profile"]:
            memory.wait(space)
            _show_profile(memory, space)
        case _:
            click.echo(HELP)


def show_history(conversation: "Conversation") -> None:
    for each in conversation.messages():
        status = "" if each.status == "complete" else f" ({each.status})"
        click.echo(inert(f"{each.index:>3} {each.role}{status}: {each.content}"))


def roll_back(conversation: "Conversation", index: int) -> None:
    removed = conversation.rollback(index)
    click.echo(f"Removed {counted(removed, 'message')}.")


def _show_profile(memory: "Memory", space: str) -> None:
    entries = memory.profile(space).entries()
    for entry in sorted(entries, key=lambda entry: entry.subject):
        text = ": ".join(filter(None, [entry.subject, entry.text]))
        origin = "set by hand" if entry.by_hand else f"said on {entry.updated_at.date()}"
        click.echo(inert(text) + click.style(inert(f"  {origin}, id {entry.id}"), dim=True))
    if not entries:
        click.echo("Nothing is known yet.")
