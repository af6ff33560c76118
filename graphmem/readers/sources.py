"""Turn what the readers find in a file into validated sources."""

import io
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path, PurePath
from typing import Any, BinaryIO

from graphmem import limits
from graphmem.documents import Document, parse
from graphmem.errors import InvalidInput, TooLarge
from graphmem.readers.blobs import without_blobs
from graphmem.readers.dating import Dater
from graphmem.readers.fields import day_order, document_fields, file_fields
from graphmem.readers.formats import read_items, without_suffix
from graphmem.readers.items import (
    Attachment,
    Content,
    Effect,
    EmptyFile,
    FileRecord,
    Flaw,
    Item,
    Layout,
    NotADocument,
    Omission,
    Problem,
    Skipped,
    check_count,
    check_length,
)
from graphmem.readers.walk import Found, path_text, walk
from graphmem.rows import Part, Source
from graphmem.text.ids import as_id, hashed

Outcome = Source | Problem | Skipped

_USUAL = Layout()
_DATE_SAMPLE = 1000  # records that may show whether 01/02/2024 puts the day first


def read_paths(
    paths: Iterable[str | Path], layout: Layout = _USUAL, store: Path | None = None
) -> Iterator[Outcome]:
    """The sources in these files and folders, lazily and in sorted order."""
    for found in walk(paths, store, layout.exclude):
        if isinstance(found, Found):
            yield from read_found(found, layout)
        else:
            yield found


def read_upload(name: str, data: bytes, layout: Layout = _USUAL) -> Iterator[Outcome]:
    """The sources in an uploaded file. `name` gives its format and its id, and is never opened."""
    return _File(id=name, where=name, origin=name, layout=layout).read(io.BytesIO(data), named=True)


def read_found(found: Found, layout: Layout) -> Iterator[Outcome]:
    origin = path_text(found.path)
    try:
        with found.path.open("rb") as stream:
            yield from _File(origin, found.where, origin, layout).read(stream, found.named)
    except OSError as error:
        yield Problem(found.where, f"{error.strerror}.", origin, "unread")


class _File:
    """One reading of one file, or of an attachment that lies `depth` emails deep in it."""

    def __init__(self, id: str, where: str, origin: str, layout: Layout, depth: int = 0) -> None:
        self.id, self.where, self.origin, self.layout, self.depth = id, where, origin, layout, depth
        self.inherited: dict[str, Any] = {}  # the metadata of the email that it came with
        self._occurrences = Counter[int]()
        self._dater = Dater(without_suffix(id), layout)

    def read(self, stream: BinaryIO, named: bool) -> Iterator[Outcome]:
        """A file that is no document is a problem only if it was `named`, rather than met."""
        try:
            for count, item in enumerate(self._items(stream), 1):
                check_count(count)
                yield from self._outcomes(item)
        except InvalidInput as error:
            remark = Skipped if isinstance(error, NotADocument) and not named else Problem
            effect: Effect = "empty" if isinstance(error, EmptyFile) else "unread"
            yield remark(self.where, str(error), self.origin, effect, self.id if self.depth else "")
        if self._dater.unclear:
            (place, cause), count = self._dater.unclear, self._dater.unclear_count
            result = "It is" if count == 1 else f"{count:,} records are"
            cause = f"{cause} {result} stored without a date."
            yield Skipped(f"{self.where}, {place}", cause, self.origin)

    def _items(self, stream: BinaryIO) -> Iterator[Item]:
        if self.depth > limits.ATTACHMENT_DEPTH:
            raise TooLarge(f"Attachments may nest at most {limits.ATTACHMENT_DEPTH} deep.")
        # A link may have the suffix that its target lacks, as in a download cache.
        suffix = PurePath(self.id).suffix or PurePath(self.where).suffix
        items = read_items(stream, suffix, self.layout)
        if (first := next(items, None)) is None:
            raise EmptyFile("It has no records.")
        sample = [first]
        if isinstance(first, FileRecord | Flaw) and self.layout.day_first is None:
            sample += islice(items, _DATE_SAMPLE - 1)
            records = (item for item in sample if isinstance(item, FileRecord))
            self._dater.day_first = day_order(records, self.layout)
        return chain(sample, items)

    def _outcomes(self, item: Item) -> Iterator[Outcome]:
        match item:
            case Flaw(place, cause):
                yield Problem(f"{self.where}, {place}", cause, self.origin)
            case Omission(place, cause):
                yield Skipped(f"{self.where}, {place}", cause, self.origin)
            case Attachment():
                yield from self._attached(item)
            case Content(name=""):
                yield self._whole(item)
            case _:
                try:
                    yield self._whole(item) if isinstance(item, Content) else self._record(item)
                except InvalidInput as error:
                    place = item.title[:80] if isinstance(item, Content) else item.place
                    yield from self._outcomes(Flaw(place, str(error)))

    def _whole(self, content: Content) -> Source:
        # Sections had their blobs taken out before the offsets of their parts were counted.
        text = content.text if content.parts else without_blobs(content.text)
        check_length(len(text))
        if not text.strip():
            raise EmptyFile("It has no text.")
        title, stated = file_fields(content.fields)
        fields = {
            "id": self._inner_id(content.name),
            "text": text,
            "title": title or content.title or without_suffix(self.id),
            "timestamp": self._dater.date(stated, "its date", text, content.saved_at),
            "metadata": content.fields,
        }
        return self._source(fields, content.parts)

    def _record(self, record: FileRecord) -> Source:
        fields = document_fields(record, self.layout, self._dater.day_first)
        stated = fields.pop("date", None)
        if "timestamp" not in fields:
            fields["timestamp"] = self._dater.date(stated, f"the date in {record.place}")
        if "id" not in fields:
            # Unlike a line number, this id survives an insertion above the record.
            number = hashed(ascii(sorted(record.fields.items())))
            fields["id"] = self._inner_id(as_id(number)) + self._repeat_mark(number)
        elif self.depth:  # whoever sends an email must not be able to name another source
            fields["id"] = self._inner_id(str(fields["id"]))
        if self.depth:
            fields.pop("conversation", None)
        return self._source(fields, [Part(0, record.place)] if record.is_row else [])

    def _attached(self, attachment: Attachment) -> Iterator[Outcome]:
        """It is read as a file, with the date and the metadata of its email."""
        message = self._inner_id(attachment.message)
        mark = self._repeat_mark(hashed(f"{message}/{attachment.name}"))
        date = attachment.fields.get("date") or self.layout.date
        layout = replace(self.layout, text_field=None, id_field=None, title_field=None, date=date)
        id, where = f"{message}{mark}/{attachment.name}", f"{self.where}, {attachment.name}"
        file = _File(id, where, self.origin, layout, self.depth + 1)
        file.inherited = attachment.fields | {"attached_to": message}
        return file.read(io.BytesIO(attachment.data), named=False)

    def _inner_id(self, name: str) -> str:
        return f"{self.id}#{name}" if name else self.id

    def _repeat_mark(self, number: int) -> str:
        self._occurrences[number] += 1
        return f"-{self._occurrences[number]}" if self._occurrences[number] > 1 else ""

    def _source(self, fields: dict[str, Any], parts: list[Part]) -> Source:
        # The caller's labels win, since who may read a source can rest on them.
        fields["metadata"] = {**self.inherited, **fields["metadata"], **self.layout.metadata}
        fields["chunking"] = self.layout.chunking
        source = parse(Document, fields).to_source()
        source.origin, source.parts = self.origin, parts
        return source
