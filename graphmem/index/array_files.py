"""Arrays in one file, which every process that reads it shares by a memory map.

A file has the length of its header, the header, the arrays and a checksum, each part aligned. It is
not `.npy`, whose header is read with `ast`: in Python 3.11 that can fail when two threads use it.
"""

import math
import mmap
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray
from xxhash import xxh3_64, xxh3_64_digest

IS_SHARED = os.name == "posix"  # Windows could not remove a file that is mapped, so it gets a copy
_LENGTH_BYTES = _CHECKSUM_BYTES = 8
_SEED = 2  # of the checksum, so that a file of another format fails it


def write_arrays(path: Path, arrays: Iterable[NDArray[Any]]) -> None:
    contiguous = list(map(np.ascontiguousarray, arrays))
    header = msgspec.msgpack.encode([(npy.dtype_to_descr(a.dtype), a.shape) for a in contiguous])
    opening = memoryview(len(header).to_bytes(_LENGTH_BYTES) + header)
    checksum = xxh3_64(seed=_SEED)
    with path.open("xb") as file:
        for body in (opening, *(array.reshape(-1).view(np.uint8).data for array in contiguous)):
            for part in (body, bytes(_aligned(len(body)) - len(body))):
                checksum.update(part)
                file.write(part)
        file.write(checksum.digest())


def read_arrays(path: Path) -> list[NDArray[Any]] | None:
    """None if the file is missing, or is not as it was written."""
    try:
        with path.open("rb") as file:
            if IS_SHARED:
                mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            else:
                file.readinto(mapped := mmap.mmap(-1, path.stat().st_size))
    except (OSError, ValueError):  # an empty file cannot be mapped
        return None
    content = memoryview(mapped)[:-_CHECKSUM_BYTES]
    if xxh3_64_digest(content, _SEED) != mapped[-_CHECKSUM_BYTES:]:
        return None
    arrays, end = [], _LENGTH_BYTES + int.from_bytes(content[:_LENGTH_BYTES])
    for type, shape in msgspec.msgpack.decode(content[_LENGTH_BYTES:end]):
        array = np.frombuffer(content, npy.descr_to_dtype(type), math.prod(shape), _aligned(end))
        arrays.append(array.reshape(shape))
        end = _aligned(end) + array.nbytes
    return arrays


def _aligned(offset: int) -> int:
    return offset + -offset % npy.ARRAY_ALIGN
