"""One space's snapshot as files, so that a process starts at once and shares its memory.

They are a cache. The manifest names the revision, a file for each segment and one for the
hierarchy. No file is ever changed: one that holds something of a deleted chunk is removed, and
whoever misses it reads that part from the store.
"""

import secrets
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

import msgspec
import numpy as np
from numpy.typing import NDArray

from graphmem.errors import Unavailable
from graphmem.index.array_files import read_arrays, write_arrays
from graphmem.index.index import keys_of
from graphmem.index.packed_tree import PackedTree
from graphmem.index.postings import Keys, Postings
from graphmem.index.segment import Segment
from graphmem.index.snapshot import Maker

LAYOUT = 1  # raise it with any change to the arrays of a segment, a packed tree or the manifest
_MANIFEST, _LOCK = "manifest", "lock"


class Contents(msgspec.Struct):
    id: str  # of this saving
    layout: int
    recipe: str  # all besides the revision that must be the same for the files to be of use
    revision: int
    stamp: str  # that revision's
    segments: list[tuple[str, int]]  # the name of each one's file, and its number of rows
    hierarchy: str  # its file's name
    makers: list[Maker]
    placed: int


class Manifest(NamedTuple):
    contents: Contents
    # An element for each row of the segments.
    ids: Keys
    alive: NDArray[np.bool_]
    maker_numbers: NDArray[np.uint16]

    def places(self) -> Iterator[tuple[str, slice]]:
        """Each segment's file, with its rows."""
        segments = self.contents.segments
        for (file, size), end in zip(segments, accumulate(s for _, s in segments), strict=True):
            yield file, slice(end - size, end)

    @property
    def files(self) -> set[str]:
        return {self.contents.hierarchy, *(file for file, _ in self.contents.segments)}


class SnapshotFiles:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        # What this process has mapped needs no second check, and outlives its file.
        self._segments = WeakValueDictionary[str, Segment]()
        self._trees = WeakValueDictionary[str, PackedTree]()

    def manifest(self) -> Manifest | None:
        if arrays := read_arrays(self._folder / _MANIFEST):
            with suppress(msgspec.MsgspecError):  # another release wrote it
                contents = msgspec.msgpack.decode(arrays[0].data, type=Contents)
                if contents.layout == LAYOUT:
                    return Manifest(contents, *arrays[1:])
        return None

    def has(self, file: str) -> bool:
        return bool(file) and (self._folder / file).exists()

    def segment(self, file: str) -> Segment | None:
        if (segment := self._segments.get(file)) is None and (arrays := self._read(file)):
            rows, vectors, links, measures, *postings = arrays
            segment = Segment(rows, vectors, links, measures, Postings(*postings), file)
            self._segments[file] = segment
        return segment

    def tree(self, file: str) -> PackedTree | None:
        if not (tree := self._trees.get(file)) and (arrays := self._read(file)):
            self._trees[file] = tree = PackedTree(arrays, file)
        return tree

    @contextmanager
    def locked(self) -> Iterator[bool]:
        """For saving. It gives False at once if another is doing that."""
        from filelock import FileLock, Timeout  # slow to import, and a query has no use for it

        for folder in (self._folder.parent, self._folder):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        try:
            held = FileLock(self._folder / _LOCK).acquire(timeout=0)
        except Timeout:
            yield False
            return
        with held:
            try:
                yield True
            finally:
                for file in self._unlisted(self.manifest()):
                    file.unlink(missing_ok=True)

    def write(self, arrays: Sequence[NDArray[Any]]) -> str:
        """Returns the new file's name."""
        write_arrays(self._folder / (file := secrets.token_hex(8)), arrays)
        return file

    def publish(self, manifest: Manifest) -> None:
        contents = np.frombuffer(msgspec.msgpack.encode(manifest.contents), np.uint8)
        (self._folder / self.write([contents, *manifest[1:]])).replace(self._folder / _MANIFEST)

    def erase(self, chunk_ids: Iterable[str]) -> bool:
        """Remove each file that has anything of these chunks. Tells whether there was one."""
        files = []
        with self._erasing():
            if manifest := self.manifest():
                is_erased = np.isin(manifest.ids, keys_of(chunk_ids))
                files = [file for file, rows in manifest.places() if is_erased[rows].any()]
                if files:  # a summary may quote them
                    files.append(manifest.contents.hierarchy)
            for file in files:
                (self._folder / file).unlink(missing_ok=True)
            if self._unlisted(manifest):
                with self.locked():  # which clears away what a killed process has left
                    pass
        return bool(files)

    def remove(self) -> None:
        with self._erasing():
            shutil.rmtree(self._folder)

    def _read(self, file: str) -> list[NDArray[Any]] | None:
        if not (arrays := read_arrays(self._folder / file)):
            with suppress(OSError):
                (self._folder / file).unlink()  # it is damaged, and must not pass for saved
        return arrays

    def _unlisted(self, manifest: Manifest | None) -> list[Path]:
        listed = {_LOCK, *([_MANIFEST, *manifest.files] if manifest else [])}
        return [file for file in self._folder.iterdir() if file.name not in listed]

    @contextmanager
    def _erasing(self) -> Iterator[None]:
        try:
            yield
        except (FileNotFoundError, NotADirectoryError):
            return  # there is none, or another process was quicker
        except OSError as error:
            raise Unavailable(
                f"Cannot erase the snapshot in {self._folder}: {error.strerror}. "
                "Remove that folder; it is only a cache."
            ) from error
