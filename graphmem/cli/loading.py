"""Commands that change what a space holds."""

import sys
from dataclasses import fields
from typing import IO, TYPE_CHECKING, Any

import click

from graphmem.cli.base import (
    counted,
    inert,
    json_option,
    main,
    print_json,
    print_json_lines,
    space_option,
    with_memory,
)

if TYPE_CHECKING:
    from graphmem.ingest.report import IngestReport
    from graphmem.memory import Memory


def _budget(_: click.Context, __: click.Parameter, text: str | None) -> int | float | None:
    try:
        if text is None or text.isdecimal():
            return None if text is None else int(text)
        if 0 <= (money := float(text.removeprefix("$"))) < float("inf"):
            return money
    except ValueError:
        pass
    raise click.BadParameter("give whole tokens, such as 500000, or money, such as 2.50")


budget_option = click.option(
    "--budget", callback=_budget, metavar="N", help="Stop before N tokens, or money as in 2.50."
)


def _metadata(_: click.Context, __: click.Parameter, pairs: tuple[str, ...]) -> object:
    given: dict[str, list[str]] = {}
    for field, equals, value in (pair.partition("=") for pair in pairs):
        if not (field and equals):
            raise click.BadParameter("give FIELD=VALUE")
        given.setdefault(field, []).append(value)
    return {field: values if len(values) > 1 else values[0] for field, values in given.items()}


@main.command()
@click.argument("paths", nargs=-1, required=True, metavar="PATH...")
@space_option
@click.option("--watch", is_flag=True, help="Go on, and follow each change until Ctrl-C.")
@click.option("--prune", is_flag=True, help="Also delete what has vanished from these paths.")
@click.option("--dry-run", is_flag=True, help="Only show what would change, and the LLM's cost.")
@click.option(
    "--exclude", multiple=True, metavar="PATTERN", help="Skip these, as a .gitignore would."
)
@click.option("--date", metavar="DATE", help="The date of each source that states none.")
@click.option(
    "--day-first/--month-first", default=None, help="Whether 01/02/2024 is in February or January."
)
@click.option(
    "--metadata", multiple=True, callback=_metadata, metavar="FIELD=VALUE", help="For each source."
)
@click.option("--text-field", metavar="NAME", help="The field of a record that holds its text.")
@click.option("--id-field", metavar="NAME", help="The field that holds its id.")
@click.option("--title-field", metavar="NAME", help="The field that holds its title.")
@click.option("--update-ids", is_flag=True, help="Replace other files' records that share an id.")
@click.option(
    "--chunking", type=click.Choice(["structure", "meaning", "time"]), default="structure"
)
@budget_option
@click.option("--cluster", metavar="ADDRESS", help="Do the heavy work on this Dask scheduler.")
@json_option
@with_memory
def ingest(
    memory: "Memory",
    paths: tuple[str, ...],
    space: str,
    watch: bool,
    dry_run: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Read files and folders into a space."""
    from graphmem.cli import reports, terminal
    from graphmem.readers import Layout

    options["layout"] = Layout(**{each.name: options.pop(each.name) for each in fields(Layout)})
    budget, cluster = options.pop("budget"), options.pop("cluster")
    if watch and (dry_run or cluster or budget is not None):
        raise click.UsageError("--watch does not go with --dry-run, --budget or --cluster.")
    if dry_run:
        estimate = memory.estimate(paths, space, **options)
        (print_json if as_json else reports.estimate)(estimate)
        sys.exit(bool(estimate.problems))
    if watch:
        for number, report in enumerate(memory.watch(paths, space, **options)):
            _show(memory, report, as_json)
            if not number:
                click.echo("Watching for changes; Ctrl-C stops it.", err=True)
        return
    with terminal.progress() as progress:
        options |= {"budget": budget, "cluster": cluster, "progress": progress}
        report = memory.ingest(paths, space, **options)
    _finish(memory, report, as_json)


@main.command()
@space_option
@click.option("--levels", type=click.IntRange(0), default=1, help="Summarise so many levels.")
@budget_option
@json_option
@with_memory
def enrich(memory: "Memory", space: str, as_json: bool, **options: Any) -> None:
    """Have the LLM read all that it has not yet, and write more summaries."""
    from graphmem.cli import terminal

    with terminal.progress() as progress:
        report = memory.enrich(space, progress=progress, **options)
    _finish(memory, report, as_json)


def _finish(memory: "Memory", report: "IngestReport", as_json: bool) -> None:
    _show(memory, report, as_json)
    sys.exit(1 if report.problems else 3 if report.stopped else 0)


def _show(memory: "Memory", report: "IngestReport", as_json: bool) -> None:
    from graphmem.cli import reports

    if as_json:
        print_json(report)
    else:
        exists = memory.has_space(report.space)
        reports.report(report, memory.status(report.space) if exists else None)
    sys.stdout.flush()


@main.command()
@click.argument("names", nargs=-1, metavar="ID_OR_PATH...")
@space_option
@click.option("--all", "everything", is_flag=True, help="Delete the whole space.")
@with_memory
def delete(memory: "Memory", names: tuple[str, ...], space: str, everything: bool) -> None:
    """Erase sources, files or folders, and all that was derived from them.

    A file or a folder need not exist any more. An upload goes by its name.
    """
    from graphmem.readers.walk import real_path

    if everything == bool(names):
        raise click.UsageError("Give either ids and paths, or --all.")
    if everything:
        memory.delete_space(space)
        click.echo(f"Deleted the space {inert(space)}.")
        return
    gone, missing = set[str](), []
    for name in dict.fromkeys(names):
        found = memory.delete(name, space) or memory.delete(real_path(name), space)
        gone.update(found)
        if not found and gone.isdisjoint([name, real_path(name)]):
            missing.append(name)
    click.echo(f"Deleted {counted(len(gone), 'source')}.")
    if missing:
        raise click.ClickException(inert(f"No such source: {', '.join(missing)}."))


@main.command()
@click.option("--space", metavar="NAME", help="[default: every space]")
@click.option("--dry-run", is_flag=True, help="Only show what is stale, and what it would cost.")
@budget_option
@json_option
@with_memory
def rebuild(memory: "Memory", space: str | None, as_json: bool, **options: Any) -> None:
    """Redo what an older version, model or setting made. It is safe to interrupt."""
    from graphmem.cli import reports, terminal

    for name in memory.spaces() if space is None else [space]:
        with terminal.progress() as progress:
            done = memory.rebuild(name, progress=progress, **options)
        (print_json if as_json else reports.rebuild)(done)
        if done.problems or done.stopped:
            sys.exit(1 if done.problems else 3)


@main.command()
@click.argument("source_ids", nargs=-1, metavar="[SOURCE_ID]...")
@space_option
@with_memory
def retry(memory: "Memory", source_ids: tuple[str, ...], space: str) -> None:
    """Try again the sources that were set aside or that the LLM failed on, or some of them."""
    from graphmem.cli import reports

    count = len(memory.retry(space, ids=source_ids or None))
    click.echo(f"Trying {counted(count, 'source')} again.")
    memory.wait(space)
    reports.status(found := memory.status(space))
    sys.exit(bool(found.set_aside))


@main.command()
@space_option
@with_memory
def reembed(memory: "Memory", space: str) -> None:
    """Move a space to the embedder in GRAPHMEM_EMBEDDER. It is safe to interrupt."""
    from graphmem.cli import terminal

    with terminal.progress() as progress:
        count = memory.reembed(space, progress=progress)
    click.echo(f"Embedded {count:,} chunks with {inert(memory.status(space).embedder)}.")


@main.command()
@space_option
@click.option("--format", type=click.Choice(["jsonl", "graphml"]), default="jsonl")
@with_memory
def export(memory: "Memory", space: str, format: str) -> None:
    """Write a whole space to standard output."""
    if format == "graphml":
        sys.stdout.buffer.writelines(line.encode() for line in memory.export_graphml(space))
    else:
        print_json_lines(memory.export(space))


@main.command("import")
@click.argument("file", type=click.File("rb"), default="-")
@space_option
@with_memory
def import_(memory: "Memory", file: IO[bytes], space: str) -> None:
    """Make a new space from an export, with no model call."""
    from graphmem.cli import reports
    from graphmem.readers.lines import json_objects

    reports.status(memory.restore(json_objects(file), space))


@main.command()
@click.option("--space", metavar="NAME", help="[default: every space]")
@json_option
@with_memory
def status(memory: "Memory", space: str | None, as_json: bool) -> None:
    """Show what spaces hold, what failed, what is stale, and what the LLM has cost."""
    from graphmem.cli import reports

    names = [space] if space is not None else memory.spaces()
    for name in names:
        (print_json if as_json else reports.status)(memory.status(name))
    if not names and not as_json:
        click.echo("The store is empty. Start with: graphmem ingest PATH")
