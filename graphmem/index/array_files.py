"""Arrays in one file, which every process that reads it shares by a memory map.

A file is NumPy's `.npy` format several times over, each aligned, and then a checksum.
"""

import math
import mmap
import os
from collections.abc import Iterable
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray
from xxhash import xxh3_64, xxh3_64_digest

IS_SHARED = os.name == "posix"  # Windows could not remove a file that is mapped, so it gets a copy
_CHECKSUM_BYTES = 8


def write_arrays(path: Path, arrays: Iterable[NDArray[Any]]) -> None:
    checksum = xxh3_64()
    with path.open("xb") as file:
        for array in map(np.ascontiguousarray, arrays):
            npy.write_array_header_1_0(header := BytesIO(), npy.header_data_from_array_1_0(array))
            body = array.reshape(-1).view(np.uint8).data
            for part in (header.getvalue(), body, bytes(-array.nbytes % npy.ARRAY_ALIGN)):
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
    if xxh3_64_digest(content) != mapped[-_CHECKSUM_BYTES:]:
        return None
    arrays = []
    while mapped.tell() < len(content):
        npy.read_magic(mapped)
        shape, _, type = npy.read_array_header_1_0(mapped)
        array = np.frombuffer(content, type, math.prod(shape), mapped.tell())
        arrays.append(array.reshape(shape))
        mapped.seek(array.nbytes + -array.nbytes % npy.ARRAY_ALIGN, 1)
    return arrays
