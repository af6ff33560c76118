"""Print to a terminal. Users' text is never read as markup."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rich.console import Console
from rich.text import Text

from graphmem.cli.base import counted, inert
from graphmem.ingest.report import Progress
from graphmem.models.usage import Usage

WIDTH = 100


def say(*parts: str | tuple[str, str], indent: int = 0, err: bool = False) -> None:
    """Print pieces of text, each plain or paired with a style."""
    pairs = [(part, "") if isinstance(part, str) else part for part in parts]
    text = Text.assemble(*((inert(words), style) for words, style in pairs))
    console = Console(stderr=err, highlight=False)
    if indent:
        for line in text.wrap(console, max(20, min(console.width, WIDTH) - indent)):
            line.rstrip()
            console.print(Text(" " * indent) + line, soft_wrap=True)
    else:
        console.print(text, soft_wrap=True)


@contextmanager
def progress() -> Iterator[Progress]:
    from rich import progress as bars

    columns = (
        bars.TextColumn("{task.description}"),
        bars.BarColumn(),
        bars.TextColumn("{task.fields[count]}"),
        bars.TimeElapsedColumn(),
    )
    console, tasks = Console(stderr=True), dict[str, bars.TaskID]()
    with bars.Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:

        def show(step: str, done: int, total: int | None) -> None:
            if step not in tasks:
                for task in tasks.values():
                    bar.update(task, total=1, completed=1)
                tasks[step] = bar.add_task(step, count="")
            count = f"{done:,} of {total:,}" if total else f"{done:,}" if done else ""
            bar.update(tasks[step], completed=done, total=total, count=count)

        yield show


def usage_text(usage: Usage) -> str:
    tokens = f"{usage.prompt_tokens:,} prompt tokens and {usage.completion_tokens:,} reply tokens"
    return f"{counted(usage.calls, 'call')}, {tokens}"


def short_path(source_id: str) -> str:
    return source_id.removeprefix(f"{Path.cwd()}/")
