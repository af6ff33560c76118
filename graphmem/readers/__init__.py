"""Files in, sources out. `docs/files.md` describes what each format becomes."""

from graphmem.readers.items import Layout, Problem, Skipped
from graphmem.readers.sources import read_paths, read_upload

__all__ = ["Layout", "Problem", "Skipped", "read_paths", "read_upload"]
