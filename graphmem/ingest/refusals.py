"""Uploads that could not be read at all. They are listed for a week, as a job would be."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

from graphmem.errors import GraphmemError, InvalidInput
from graphmem.ingest.jobs import JOB_LIFETIME
from graphmem.ingest.ledger import scope_key
from graphmem.spaces import Space, now
from graphmem.state.base import ALL
from graphmem.state.service import RefusedUpload
from graphmem.text.ids import digest

MOST_REFUSALS = 1000  # in a space; the oldest give way


@contextmanager
def noting(space: Space, name: str) -> Iterator[None]:
    """Around an upload. A refusal is noted only in a space that exists, so that it makes none."""
    id = digest(f"{scope_key(space.scope)}\0{name}")
    try:
        yield
    except InvalidInput as error:
        cause, scope = str(error).removeprefix(f"{name}: "), dict(space.scope)
        with suppress(GraphmemError), space.writing() as edit:
            edit.set(RefusedUpload(id=id, name=name, cause=cause, refused_at=now(), scope=scope))
            stored = edit.rows.members(RefusedUpload, [ALL])
            old = [each for each in stored if not _is_recent(each)] + stored[:-MOST_REFUSALS]
            edit.delete(RefusedUpload, {each.id for each in old})
        raise
    if space.rows.one(RefusedUpload, id):
        with space.writing() as edit:
            edit.delete(RefusedUpload, [id])


def listed(space: Space) -> list[RefusedUpload]:
    return list(filter(_is_recent, _visible(space)))


def remove(space: Space, names: Iterable[str]) -> list[str]:
    """Each is a file's name, or a folder with its closing slash. Returns the names that went."""
    names = set(names)
    folders = tuple(name for name in names if name.endswith("/"))
    found = [r for r in _visible(space) if r.name in names or r.name.startswith(folders)]
    if found:
        with space.writing() as edit:
            edit.delete(RefusedUpload, [each.id for each in found])
        space.store.scrub()
    return [each.name for each in found]


def _visible(space: Space) -> list[RefusedUpload]:
    stored = space.rows.members(RefusedUpload, [ALL])
    return [each for each in stored if not space.scope or each.scope == space.scope]


def _is_recent(refusal: RefusedUpload) -> bool:
    return refusal.refused_at > now() - JOB_LIFETIME
