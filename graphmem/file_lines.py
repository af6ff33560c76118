"""Files that were read on one machine, as JSON Lines for a service on another to ingest."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from graphmem.documents import Document, Label, Request, parse
from graphmem.errors import InvalidInput
from graphmem.ingest.intake import Item
from graphmem.ingest.pipeline import Options
from graphmem.readers import Layout, Problem, Skipped, read_paths
from graphmem.readers.walk import path_text
from graphmem.rows import Part, Source

Line = dict[str, Any]


class IngestHeader(Request):
    """The first line."""

    roots: list[Path] = Field([], description="Files and folders of which all is sent.")
    prune: bool = Field(False, description="Delete the files under those that are not sent.")
    spared: list[str] | None = Field(None, description="Prune only vanished files, and not these.")
    update_ids: bool = Field(False, description="Replace records of other files that share an id.")
    budget: Annotated[int, Field(ge=0)] | Annotated[float, Field(ge=0)] | None = None


class FileDocument(Document):
    origin: Label = Field(description="The path of its file, which the service never opens.")
    parts: list[tuple[Annotated[int, Field(ge=0)], str]] = Field([], description="Such as pages.")


class FileLine(Request):
    """Each later line, which has one of these."""

    document: FileDocument | None = None
    problem: Problem | None = None
    skipped: Skipped | None = None


def from_paths(paths: list[str | Path], layout: Layout, options: Options) -> Iterator[Line]:
    """Each file is read when its turn comes."""
    header = {name: getattr(options, name) for name in IngestHeader.model_fields}
    yield header | {"roots": list(map(path_text, options.roots))}
    sent = 0
    for item in read_paths(paths, layout):
        yield _as_line(item)
        options.progress("Sending", sent := sent + isinstance(item, Source), None)


def parse_lines(lines: Iterable[Line]) -> tuple[Iterator[Item], Options]:
    """Only the first line is read at once."""
    lines = iter(lines)
    options = Options(**dict(parse(IngestHeader, next(lines, {}))))
    return _items_of(lines), options


def _as_line(item: Source | Problem | Skipped) -> Line:
    if not isinstance(item, Source):
        return {"problem" if isinstance(item, Problem) else "skipped": item}
    fields = {name: getattr(item, name) for name in FileDocument.model_fields}
    return {"document": {name: value for name, value in fields.items() if value != ""}}


def _items_of(lines: Iterable[Line]) -> Iterator[Item]:
    """Only what a document can say is taken over: a sender cannot forge any other kind of row."""
    for line in lines:
        read = parse(FileLine, line)
        if document := read.document:
            starts = [start for start, _ in document.parts]
            if starts != sorted(starts) or max(starts, default=0) > len(document.text):
                raise InvalidInput("parts: they must begin within the text, and in order.")
            source = document.to_source()
            source.origin, source.parts = document.origin, [Part(*each) for each in document.parts]
            yield source
        yield from filter(None, [read.problem, read.skipped])
