"""Bytes to text, in whatever encoding they were saved."""

import codecs
import io
import re
from contextlib import suppress
from typing import BinaryIO, TextIO

import chardet

from graphmem.readers.items import NotADocument

_DECLARATION = re.compile(
    rb"""(?:\A\s*<\?xml[^<>]*?\sencoding|<meta\s[^<>]*?charset)\s*=\s*["']?([\w.:-]+)""",
    re.IGNORECASE,
)
_DECLARATION_WINDOW = 4096  # bytes
# What browsers and mail programs take these names to mean.
_SUPERSETS = {"iso8859-1": "cp1252", "iso8859-9": "cp1254", "shift_jis": "cp932"}
_SUPERSETS |= {"gb2312": "gb18030", "gbk": "gb18030", "euc_kr": "cp949"}
_COLOUR = re.compile(rb"\x1b\[[\d;]*m")  # a terminal's, in a log; it would join the next word
_STRAY_BYTE = re.compile("[\udc80-\udcff]")


def decode(stream: BinaryIO) -> str:
    """All of a file's text, with "\\n" for line ends and no byte-order mark."""
    start = stream.read(chardet.DEFAULT_MAX_BYTES)
    _detected(_COLOUR.sub(b"", start))  # a binary is refused before it is loaded
    stream.seek(0)
    return decode_bytes(stream.read())


def decode_bytes(data: bytes, declared: str | None = None) -> str:
    """An encoding that is declared, here or by the markup itself, wins if it fits the bytes."""
    data = _COLOUR.sub(b"", data)
    text = _as_declared(data, declared) or _as_utf8(data) or data.decode(_detected(data))
    return text.replace("\r\n", "\n").replace("\r", "\n")


def decode_lazily(stream: BinaryIO) -> TextIO:
    """The text in the encoding of its start. Bytes that break it later become lone surrogates."""
    start = stream.read(chardet.DEFAULT_MAX_BYTES)
    stream.seek(0)
    encoding = "utf-8-sig" if start.isascii() and b"\0" not in start else _detected(start)
    return io.TextIOWrapper(
        stream, "utf-8-sig" if _as_utf8(start) else encoding, errors="surrogateescape"
    )


def _as_declared(data: bytes, declared: str | None) -> str | None:
    if data.startswith(codecs.BOM_UTF8):
        return None
    if not declared and (found := _DECLARATION.search(data, 0, _DECLARATION_WINDOW)):
        # Markup that could be read as ASCII is not in UTF-16, whatever it says.
        declared = None if b"16" in found[1][:6] else found[1].decode()
    with suppress(LookupError, ValueError):
        name = codecs.lookup(declared or "").name
        return data.decode(_SUPERSETS.get(name, name))
    return None


def _as_utf8(data: bytes) -> str | None:
    """Other encodings seldom form UTF-8's sequences, so a few stray bytes do not outvote them."""
    text = data.decode("utf-8-sig", "surrogateescape")
    if text.isascii() or "\0" in text:  # detection tells ASCII from UTF-16 and from binaries
        return None
    sound = data.decode("utf-8", "ignore")
    strays = len(data) - len(sound.encode())
    sequences = len(sound) - len(sound.encode("ascii", "ignore"))
    if sequences < (strays if strays == 1 else 3 * strays):
        return None
    # A stray byte was most likely pasted from a Windows program.
    return _STRAY_BYTE.sub(lambda b: bytes([ord(b[0]) & 0xFF]).decode("cp1252", "replace"), text)


def _detected(data: bytes) -> str:
    if not data:
        return "utf-8"
    found = chardet.detect(
        data,
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        max_bytes=len(data),
        prefer_superset=True,
        compat_names=False,
    )
    if found["encoding"] is None:
        raise NotADocument("It is binary, not text.")
    return found["encoding"]
