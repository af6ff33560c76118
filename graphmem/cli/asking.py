"""Commands that only read."""

import io
from typing import TYPE_CHECKING, Any, BinaryIO

import click

from graphmem.cli.base import (
    json_option,
    main,
    metadata_pairs,
    print_json,
    space_option,
    with_memory,
)

if TYPE_CHECKING:
    from graphmem.memory import Memory

MODES = click.Choice(["auto", "local", "global", "vector", "deep"])


@main.command()
@click.argument("text")
@space_option
@click.option("--mode", type=MODES, help="[default: auto]")
@click.option(
    "--top-k", type=int, metavar="N", help="Passages to return.  [default: as many as fit]"
)
@click.option("--max-tokens", type=int, metavar="N", help="Of the context.  [default: 2000]")
@click.option("--answer", is_flag=True, help="Have the LLM answer from the context.")
@click.option("--verify", is_flag=True, help="Check that answer, and correct it once.")
@click.option("--model", metavar="NAME", help="One of the configured models.")
@click.option("--also", multiple=True, metavar="SPACE", help="Read this space too.")
@click.option(
    "--where",
    "metadata",
    multiple=True,
    callback=metadata_pairs,
    metavar="FIELD=VALUE",
    help="Only sources with this metadata. Also !=, and >=, >, <= or < for numbers and dates.",
)
@click.option("--source", "sources", multiple=True, metavar="ID", help="Only this source.")
@click.option("--exclude", "exclude_sources", multiple=True, metavar="ID", help="Not this source.")
@click.option("--since", metavar="DATE", help="Only sources dated then or later.")
@click.option("--until", metavar="DATE", help="Only sources dated then or earlier.")
@click.option("--as-of", metavar="DATE", help="The world at this date.")
@click.option("--widen", type=click.Choice(["section", "document"]))
@click.option("--rerank", type=click.Choice(["cross-encoder", "llm"]))
@json_option
@with_memory
def query(memory: "Memory", text: str, space: str, as_json: bool, **options: Any) -> None:
    """Get the cited context for a question and, with an LLM, an answer."""
    given = {name: value for name, value in options.items() if value not in (None, ())}
    if as_json:
        print_json(memory.query(text, space, **given))
    else:
        from graphmem.cli import show

        show.events(memory.stream(text, space, **given))


@main.command("eval")
@click.argument("questions", type=click.File("rb"))
@space_option
@click.option("--mode", "modes", type=MODES, multiple=True, default=["auto", "local", "vector"])
@click.option("-k", "--top-k", "k", type=click.IntRange(1), default=5, help="Sources that count.")
@click.option("--max-tokens", type=int, default=2000, metavar="N", help="Of the context.")
@click.option("--no-answer", is_flag=True, help="Score retrieval alone, even with an LLM.")
@json_option
@with_memory
def evaluate(
    memory: "Memory",
    questions: BinaryIO,
    space: str,
    no_answer: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Measure each mode on JSON Lines of {"question", "gold", "evidence", "answers"}."""
    from graphmem.cli import show
    from graphmem.readers.decoding import decode
    from graphmem.readers.lines import json_objects

    lines = json_objects(decode(io.BytesIO(questions.read())).split("\n"))
    if no_answer:
        options["answer"] = False
    scores = memory.evaluate(lines, space, **options)
    (print_json if as_json else show.scores)(scores)
