"""Print docs/cli.md, from the commands' own help."""

from collections.abc import Iterator

import click

from graphmem.cli import main


def sections(command: click.Command, parent: click.Context | None = None) -> Iterator[str]:
    context = click.Context(
        command, parent, command.name if parent else "graphmem", terminal_width=98
    )
    if parent:
        yield f"## {context.command_path}\n\n```text\n{command.get_help(context)}\n```\n"
    if isinstance(command, click.Group):
        for _, each in sorted(command.commands.items()):
            yield from sections(each, context)


if __name__ == "__main__":
    print("# Command line\n", *sections(main), sep="\n", end="")
