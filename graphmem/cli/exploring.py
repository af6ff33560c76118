"""Commands that look at the graph, and correct its entities."""

from typing import TYPE_CHECKING, Any

import click

from graphmem.cli.base import (
    json_option,
    main,
    paging_options,
    print_json,
    space_option,
    with_memory,
)

if TYPE_CHECKING:
    from graphmem.memory import Memory


@main.command()
@click.argument("name")
@space_option
@click.option(
    "--list",
    "listed",
    type=click.Choice(["facts", "timeline", "sources"]),
    help="A page of these alone.",
)
@paging_options
@json_option
@with_memory
def entity(
    memory: "Memory",
    name: str,
    space: str,
    listed: str | None,
    offset: int,
    limit: int,
    as_json: bool,
) -> None:
    """Show an entity with its facts and neighbours."""
    from graphmem.cli import show_graph

    if listed:
        found = getattr(memory, f"entity_{listed}")(name, space, offset=offset, limit=limit)
        (print_json if as_json else getattr(show_graph, listed))(found)
    elif offset:
        raise click.UsageError("--offset goes with --list.")
    else:
        (print_json if as_json else show_graph.entity)(memory.entity(name, space, limit=limit))


@main.command()
@click.argument("search", required=False)
@space_option
@click.option("--community", metavar="ID", help="Only those in this community.")
@paging_options
@json_option
@with_memory
def entities(memory: "Memory", space: str, as_json: bool, **options: Any) -> None:
    """Find entities by part of a name, even misspelt, or list the most mentioned."""
    from graphmem.cli import show_graph

    (print_json if as_json else show_graph.entities)(memory.entities(space, **options))


@main.command()
@click.argument("start")
@click.argument("end")
@space_option
@json_option
@with_memory
def path(memory: "Memory", start: str, end: str, space: str, as_json: bool) -> None:
    """Show the shortest path between two entities, with the evidence for each hop."""
    from graphmem.cli import show_graph

    (print_json if as_json else show_graph.path)(memory.path(start, end, space))


@main.command()
@click.argument("root", required=False)
@space_option
@click.option("--depth", type=click.IntRange(1), default=1, help="Levels to show.")
@click.option("--limit", type=click.IntRange(1), default=50, help="Communities under each parent.")
@json_option
@with_memory
def communities(memory: "Memory", space: str, as_json: bool, **options: Any) -> None:
    """Show the tree of communities, from the top or from one."""
    from graphmem.cli import show_graph

    (print_json if as_json else show_graph.tree)(memory.communities(space, **options))


@main.command()
@click.argument("id")
@space_option
@paging_options
@json_option
@with_memory
def community(memory: "Memory", id: str, space: str, as_json: bool, **page: int) -> None:
    """Show a community's report, and a page of its sources."""
    from graphmem.cli import show_graph

    found, sources = memory.community(id, space), memory.community_sources(id, space, **page)
    if as_json:
        print_json({**vars(found), "sources": sources})
    else:
        show_graph.community(found, sources)


@main.command("map")
@click.argument("root", required=False)
@space_option
@click.option(
    "--limit", type=click.IntRange(1), default=500, help="Open levels up to so many circles."
)
@with_memory
def map_(memory: "Memory", space: str, **options: Any) -> None:
    """Print the map of a space, or of one community, as JSON: circles within circles."""
    print_json(memory.map(space, **options))


@main.command()
@click.argument("keep")
@click.argument("other")
@space_option
@with_memory
def merge(memory: "Memory", keep: str, other: str, space: str) -> None:
    """Make two entities one, for later ingests too."""
    from graphmem.cli import show_graph

    show_graph.entity(memory.merge(keep, other, space))


@main.command()
@click.argument("entity")
@click.option("--alias", help="Set apart the mentions with this spelling,")
@click.option("--source", "sources", multiple=True, metavar="ID", help="or those in this source.")
@space_option
@with_memory
def split(memory: "Memory", entity: str, space: str, **which: Any) -> None:
    """Make a new entity of some of an entity's mentions, for later ingests too."""
    from graphmem.cli import show_graph

    show_graph.entity(memory.split(entity, space, **which))


@main.command("entity-edits")
@click.argument("entity", required=False)
@space_option
@paging_options
@json_option
@with_memory
def entity_edits(memory: "Memory", space: str, as_json: bool, **options: Any) -> None:
    """List the merges and splits made by hand, the latest first."""
    from graphmem.cli import show_graph

    (print_json if as_json else show_graph.edits)(memory.entity_edits(space, **options))


@main.command()
@click.argument("id", required=False)
@space_option
@with_memory
def undo(memory: "Memory", id: str | None, space: str) -> None:
    """Take back a merge or a split, by default the latest."""
    from graphmem.cli import show_graph

    show_graph.undone(memory.undo(space, id=id))
