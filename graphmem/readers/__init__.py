"""Files in, sources out. `docs/files.md` describes what each format becomes."""

from graphmem.readers.items import Layout, Problem, Skipped
from graphmem.readers.sources import read_paths, read_upload

VERSION = 2  # raised whenever some file would be read differently, so that it is read again

__all__ = ["Layout", "Problem", "Skipped", "read_paths", "read_upload"]
