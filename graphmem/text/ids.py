"""Stable 64-bit hashes: as integers in the index, as hex in rows and results."""

from xxhash import xxh3_64_intdigest


def hashed(text: str) -> int:
    return xxh3_64_intdigest(text.encode())


def make_id(*parts: str) -> str:
    return as_id(hashed("\0".join(parts)))


def as_id(number: int) -> str:
    return f"{number:016x}"


def as_number(id: str) -> int:
    return int(id, 16)
