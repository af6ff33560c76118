"""Read a space's revision log, of which only the end is kept."""

from graphmem.rows import LOG, Revision
from graphmem.stores.protocol import Reader, Window

KEPT = 10_000  # revisions


def revisions_between(rows: Reader, after: int, last: int) -> list[Revision] | None:
    """None if the log does not lead from one to the other."""
    log = rows.members(Revision, [LOG], Window(after + 1, last)) if after < last else []
    return log if len(log) == last - after else None


def stamp_of(rows: Reader, revision: int) -> str:
    """It tells a revision from one of the same number that a restored backup went on to have."""
    return logged.stamp if (logged := rows.one(Revision, str(revision))) else ""
