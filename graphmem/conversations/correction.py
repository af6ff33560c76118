"""Put a memory right, whatever its kind, and undo that.

A memory and its corrections are versions of one thing. Restoring one version forgets the others,
except for a document, which stays beside its corrections.
"""

from collections.abc import Sequence

from graphmem.agents import archive
from graphmem.agents.importance import write_notes
from graphmem.agents.notes import NewNote, Note, as_note, require
from graphmem.conversations import profile
from graphmem.conversations.profile_extraction import ENTRY_CHARACTERS
from graphmem.errors import InvalidInput, TooLarge
from graphmem.ingest.withdrawal import derived_sources
from graphmem.rows import Source
from graphmem.spaces import Space
from graphmem.stores.protocol import Reader
from graphmem.text.ids import digest

# The key in a correction's `extra` that names the first version. It holds the digest of that one's
# id, since an id must not outlive a deletion.
CORRECTS = "corrects"
DISPLACED = "displaced"  # likewise, the versions that were in use until it was made


def correct(space: Space, id: str, note: NewNote) -> Note:
    """The new text takes the labels of the old, and the old is forgotten."""
    (old,) = require(space, [id])
    archive.check_forgettable([old])
    new = note.to_source(space.rows)
    if new.text == old.text:
        raise InvalidInput("The memory says that already.")
    if old.kind == "profile":
        if len(new.text) > ENTRY_CHARACTERS:
            raise TooLarge(f"A profile entry may have {ENTRY_CHARACTERS:,} characters.")
        if not space.scope:  # the profile is the whole space's
            (new,) = require(space, [profile.restate(space, id, new.text, new.evidence)])
            return as_note(new)
    new.metadata, new.importance = old.metadata, old.importance
    new.extra = {CORRECTS: _first_version(old)}
    if old.kind == "document":  # the rest of which still holds
        new.title = f"Correction to {old.title or old.id}"
        return as_note(write_notes(space, [new])[0])
    # The id may be that of a version that has been corrected since.
    displaced = _other_versions(space, [old], [new.id]) if archive.is_forgotten(old) else [old]
    new.extra[DISPLACED] = [digest(each.id) for each in displaced]
    (new,) = write_notes(space, [new])
    archive.forget(space, [id, *(each.id for each in displaced)], spared=[new.id])
    return as_note(new)


def displaced_by(rows: Reader, messages: Sequence[str]) -> list[str]:
    """The ids of what was in use before the corrections that rest on these messages."""
    made = [each for each in derived_sources(rows, messages) if DISPLACED in each.extra]
    in_use = {_first_version(each) for each in made if not each.archived}
    wanted = (d for each in made if _first_version(each) in in_use for d in each.extra[DISPLACED])
    return list(rows.ids(Source, wanted))


def bring_back(space: Space, ids: Sequence[str]) -> None:
    """Those of them that have been neither deleted nor purged."""
    if kept := [id for id, source in space.sources(ids).items() if source.text]:
        archive.unforget(space, kept)


def restore(space: Space, ids: Sequence[str]) -> list[str]:
    """Bring back memories that were forgotten or corrected. Returns those that this changed."""
    space.head()
    named = require(space, ids)
    changed = set(archive.unforget(space, ids))
    # Correcting a document does not forget it, so if it was forgotten, only that is undone.
    wanted = [s for s in named if s.kind != "document" or s.id not in changed]
    if others := _other_versions(space, wanted, ids):
        archive.forget(space, [each.id for each in others], spared=ids)
        firsts = set(map(_first_version, others))
        changed |= {each.id for each in wanted if _first_version(each) in firsts}
    if not space.scope:
        replaced = [s for s in named if s.kind == "profile" and not archive.is_forgotten(s)]
        changed |= {each.id for each in replaced if profile.reinstate(space, each)}
        profile.update_mirrors(space)  # a replaced statement may have come back with the rest
    return [each.id for each in named if each.id in changed]


def _first_version(source: Source) -> str:
    return str(source.extra.get(CORRECTS) or digest(source.id))


def _other_versions(space: Space, sources: list[Source], besides: Sequence[str]) -> list[Source]:
    """Those that are in use, and that the caller may see."""
    firsts = set(map(_first_version, sources))
    notes = space.rows.members(Source, ["note"])
    ids = {note.id for note in notes if note.extra.get(CORRECTS) in firsts}
    ids.update(space.rows.ids(Source, firsts))
    versions = space.sources(ids.difference(besides)).values()
    return [each for each in versions if not each.archived and each.kind != "document"]
