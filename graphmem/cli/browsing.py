"""Commands that list and show what was given: files, sources and conversations."""

from contextlib import closing
from typing import TYPE_CHECKING, Any

import click

from graphmem.cli.base import (
    counted,
    inert,
    json_option,
    main,
    paging_options,
    print_json,
    space_option,
    with_memory,
)

if TYPE_CHECKING:
    from graphmem.conversations.handle import Conversation
    from graphmem.ingest.file_listing import FileInfo
    from graphmem.memory import Memory

ORDERS = click.Choice(["newest", "oldest", "name", "largest", "date"])


@main.command()
@click.argument("search", required=False)
@space_option
@click.option("--in", "file", metavar="FILE", help="List the sources of this file.")
@click.option("--sort", type=ORDERS, default="newest", show_default=True)
@paging_options
@json_option
@with_memory
def files(memory: "Memory", space: str, as_json: bool, **options: Any) -> None:
    """List files and single sources, or those with some words in a name, title or id."""
    found = memory.files(space, **options)
    if as_json:
        print_json(found)
        return
    for each in found.files:
        _show_file(each)
    if (left := found.total - options["offset"] - len(found.files)) > 0:
        click.echo(f"And {left:,} more: use --offset {found.total - left}.")
    if not found.total:
        click.echo("Nothing was found.")


@main.command()
@click.argument("id")
@space_option
@json_option
@with_memory
def source(memory: "Memory", id: str, space: str, as_json: bool) -> None:
    """Show the text of a source."""
    from graphmem.errors import NotFound
    from graphmem.readers.walk import real_path

    try:
        found = memory.source(id, space)
    except NotFound:
        if (path := real_path(id)) == id:
            raise
        found = memory.source(path, space)
    if as_json:
        print_json(found)
    else:
        click.echo(inert(found.text))


@main.command()
@space_option
@paging_options
@json_option
@with_memory
def conversations(memory: "Memory", space: str, as_json: bool, **page: Any) -> None:
    """List conversations, the latest first."""
    from graphmem.cli.terminal import say

    found = memory.conversations(space, **page)
    if as_json:
        print_json(found)
        return
    for each in found:
        size = f"  {counted(each.messages, 'message')}  "
        say((each.id, "bold"), (size, "dim"), " ".join(each.opening.split()))


@main.command()
@click.argument("id")
@space_option
@click.option("--follow", is_flag=True, help="Show a reply that a server is still writing.")
@click.option("--rollback", "to", type=int, metavar="N", help="Keep the messages up to index N.")
@click.option("--fork", "into", metavar="NEW_ID", help="Copy it to a new conversation,")
@click.option("--at", type=int, metavar="N", help="up to this index.")
@click.option("--delete", is_flag=True, help="Erase it, and all that was learned from it.")
@json_option
@with_memory
def conversation(memory: "Memory", id: str, space: str, as_json: bool, **action: Any) -> None:
    """Show a conversation, or roll it back, fork it or delete it."""
    from graphmem.cli.chatting import roll_back, show_history

    is_given = [action["to"] is not None, action["into"] is not None, action["delete"]]
    if sum(is_given) + action["follow"] > 1:
        raise click.UsageError("Give one of --follow, --rollback, --fork and --delete.")
    if action["at"] is not None and action["into"] is None:
        raise click.UsageError("--at goes with --fork.")
    handle = memory.conversation(id, space)
    if action["delete"]:
        click.echo(f"Deleted {counted(handle.delete(), 'message')}.")
    elif action["to"] is not None:
        roll_back(handle, action["to"])
    elif action["into"] is not None:
        click.echo(inert(f"Copied it to {handle.fork(action['into'], action['at']).id}."))
    elif action["follow"]:
        _follow(handle)
    else:
        handle.details()  # which tells if there is none
        print_json(handle.messages()) if as_json else show_history(handle)


def _follow(conversation: "Conversation") -> None:
    shown = None
    with closing(conversation.rejoin()) as events:
        for _, reply in events:
            is_continued = reply.content.startswith(shown or "")
            new = reply.content[len(shown or "") :] if is_continued else f"\n{reply.content}"
            print(inert(new), end="", flush=True)
            shown = reply.content
    click.echo("No reply is being written." if shown is None else "")


def _show_file(file: "FileInfo") -> None:
    from graphmem.cli.terminal import say, short_path

    size = counted(file.sources, "source") if file.sources > 1 else file.title[:80]
    state = "" if file.state == "ready" else f"  {file.state}"
    style = "red" if file.problems else "yellow"
    say(short_path(file.name), (f"  {size}".rstrip(), "dim"), (state, style))
    for problem in file.problems:
        place = problem.where.removeprefix(file.name).removeprefix(", ")
        say(f"{place}: {problem.cause}" if place else problem.cause, indent=2)
