"""Bytes to text, in whatever encoding they were saved."""

import io
from typing import BinaryIO, TextIO

import chardet

from graphmem.readers.items import NotADocument


def decode(stream: BinaryIO) -> str:
    """All of a file's text, with "\\n" for line ends and no byte-order mark."""
    _encoding(stream.read(chardet.DEFAULT_MAX_BYTES))  # a binary is refused before it is loaded
    stream.seek(0)
    data = stream.read()
    return io.TextIOWrapper(io.BytesIO(data), _encoding(data)).read()


def decode_lazily(stream: BinaryIO) -> TextIO:
    """The text in the encoding of its start. Bytes that break it later become lone surrogates."""
    encoding = _encoding(stream.read(chardet.DEFAULT_MAX_BYTES))
    stream.seek(0)
    return io.TextIOWrapper(stream, encoding, errors="surrogateescape")


def _encoding(data: bytes) -> str:
    found = chardet.detect(
        data,
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        max_bytes=len(data),
        prefer_superset=True,
        compat_names=False,
    )
    if found["encoding"] is None:
        raise NotADocument("It is binary, not text.")
    # What follows an ASCII start is most likely UTF-8.
    return "utf-8" if data.isascii() and found["encoding"] == "cp1252" else found["encoding"]
