"""Choose a file's reader, and keep its size and its failures in bounds."""

import io
import pkgutil
import re
from collections.abc import Callable, Iterator
from pathlib import PurePath
from typing import BinaryIO

from graphmem import limits
from graphmem.errors import InvalidInput, TooLarge
from graphmem.readers.items import EmptyFile, Item, Layout, NotADocument, check_size

Reader = Callable[[BinaryIO, Layout], Iterator[Item]]

# Readers are named rather than imported, so that a library loads only when its format is met.
_READERS = {
    "plain:read_text": ".txt",
    "plain:read_markdown": ".md .markdown .mdx",
    "plain:read_rst": ".rst",
    "plain:read_asciidoc": ".adoc .asciidoc",
    "json_files:read_json": ".json",
    "json_files:read_json_lines": ".jsonl .ndjson",
    "delimited:read_delimited": ".csv .tsv",
    "xlsx:read_xlsx": ".xlsx .xlsm",
    "xls:read_xls": ".xls",
    "html:read_html": ".html .htm .xhtml",
    "epub:read_epub": ".epub",
    "pdf.reader:read_pdf": ".pdf",
    "docx:read_docx": ".docx .docm",
    "pptx:read_pptx": ".pptx",
    "opendocument:read_opendocument": ".odt .ods .odp",
    "rtf:read_rtf": ".rtf",
    "mail:read_eml": ".eml",
    "mail:read_mbox": ".mbox",
    "subtitles:read_subtitles": ".srt .vtt .ass .ssa",
    "images:read_image": ".png .jpg .jpeg .tif .tiff .bmp .webp .gif",
}
_BY_SUFFIX = {suffix: name for name, suffixes in _READERS.items() for suffix in suffixes.split()}
# These are read piece by piece, or are mostly pictures. The others are held whole, as text.
_STREAMED = {".jsonl", ".ndjson", ".mbox", ".pdf", ".epub", ".docx", ".docm", ".pptx", ".xlsx"}
_STREAMED |= {".xlsm", ".odt", ".ods", ".odp", ".tif", ".tiff"}
_SAVE_AS = {".doc": "DOCX", ".ppt": "PPTX", ".xlsb": "XLSX", ".msg": "EML", ".heic": "JPEG"}
_SUFFIX = re.compile(r"(?<=.)\.\d?[A-Za-z][A-Za-z\d]{0,9}\Z")
_DRAWINGS = {".svg", ".eps", ".ps"}  # text to a decoder, but not to a reader


def without_suffix(path: str) -> str:
    """A file's name. What follows the last dot of "LGPL-2.1" or "Dr. Berg" is no suffix."""
    return _SUFFIX.sub("", PurePath(path).name)


def is_plain_text(suffix: str) -> bool:
    return _BY_SUFFIX.get(suffix.lower(), "plain:read_text") == "plain:read_text"


def read_items(stream: BinaryIO, suffix: str, layout: Layout) -> Iterator[Item]:
    """What the file holds. Any file of an unknown suffix is read as text, if it is text."""
    suffix = suffix.lower()
    _check_format(suffix)
    _check_size(stream, suffix)
    name = _BY_SUFFIX.get(suffix, "plain:read_text")
    reader: Reader = pkgutil.resolve_name(f"{__package__}.{name}")
    try:
        yield from reader(stream, layout)
    except InvalidInput:
        raise
    except RecursionError:
        raise TooLarge("Its markup nests too deeply.") from None
    except Exception as error:  # a damaged file can make a parser raise anything at all
        cause = " ".join(str(error).split())[:200].rstrip(".") or type(error).__name__
        raise InvalidInput(
            f"It is not readable as {suffix[1:].upper() or 'text'}: {cause}."
        ) from error


def size_limit(suffix: str) -> int:
    return limits.FILE_BYTES if suffix.lower() in _STREAMED else limits.TEXT_BYTES


def _check_format(suffix: str) -> None:
    if suffix in _SAVE_AS:
        raise NotADocument(f"{suffix[1:].upper()} is not read; save it as {_SAVE_AS[suffix]}.")
    if suffix in _DRAWINGS:
        raise NotADocument("It is an image.")


def _check_size(stream: BinaryIO, suffix: str) -> None:
    size = stream.seek(0, io.SEEK_END)
    stream.seek(0)
    if not size:
        raise EmptyFile("It is empty.")
    try:
        check_size(size, size_limit(suffix))
    except TooLarge as error:
        if suffix not in _BY_SUFFIX:  # a film in a folder is no error
            raise NotADocument(str(error)) from None
        raise
