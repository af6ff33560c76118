"""Forgetting in two steps: archived, which can be undone, and then purged."""

from collections.abc import Collection, Iterable, Sequence
from datetime import datetime, timedelta
from typing import get_args

from msgspec import structs

from graphmem.agents.notes import NOTE_KINDS, Forgettable, all_of_kinds, amend, require
from graphmem.agents.working import pins_of
from graphmem.errors import InvalidInput
from graphmem.ingest.commit import replace_chunks
from graphmem.ingest.jobs import enqueue
from graphmem.ingest.removal import finish_removal
from graphmem.ingest.withdrawal import delete_sources, derived_sources
from graphmem.rows import Kind, Pending, Source
from graphmem.spaces import Edit, Space, now
from graphmem.state.conversations import (
    ConversationHeader,
    PinnedSource,
    ProfileRead,
    RollingSummary,
)
from graphmem.stores.protocol import Reader

FORGETTABLE: tuple[Kind, ...] = (*get_args(Forgettable), "profile")

# Keys of `Source.extra`.
ARCHIVED_AT = "archived_at"
STAND_IN = "stand_in"  # the id of its digest, or of the note that it was merged into
RESTORED = "restored"
FORGOTTEN_WITH = "forgotten_with"  # the ids of the forgotten sources that it was derived from


def archived(source: Source, stand_in: Source | None = None) -> Source:
    extra = source.extra | {ARCHIVED_AT: now().isoformat()}
    if stand_in:
        extra[STAND_IN] = stand_in.id
    return structs.replace(source, archived=True, extra=extra)


def is_forgotten(source: Source) -> bool:
    """A profile statement that was only replaced is archived too."""
    return ARCHIVED_AT in source.extra or FORGOTTEN_WITH in source.extra


def is_only_merged(message: Source) -> bool:
    """A repeat leaves search, but reads as before in its conversation, and is never purged."""
    return STAND_IN in message.extra and not is_forgotten(message)


def check_forgettable(sources: Sequence[Source]) -> None:
    if any(source.kind not in FORGETTABLE for source in sources):
        raise InvalidInput("A record cannot be forgotten, only rewritten or deleted.")


def store_archived(edit: Edit, sources: Sequence[Source]) -> None:
    """Store sources that are now archived."""
    # Without a header, a conversation is known only by its searchable messages.
    names = {source.conversation for source in sources} - {""}
    missing = names - edit.rows.get(ConversationHeader, names).keys()
    edit.put(ConversationHeader, [ConversationHeader(id=name) for name in missing])
    amend(edit, sources)


def unpinned(rows: Reader, sources: Sequence[Source]) -> list[Source]:
    pinned = {pin.source_id for pin in pins_of(rows, [source.id for source in sources])}
    return [source for source in sources if source.id not in pinned]


def untouched(edit: Edit, sources: Sequence[Source]) -> list[Source]:
    """Those that were neither changed nor pinned while upkeep made up its mind."""
    stored = edit.rows.get(Source, [source.id for source in sources])
    return unpinned(edit.rows, [source for source in sources if stored.get(source.id) == source])


def forget(space: Space, ids: Sequence[str], spared: Collection[str] = ()) -> list[str]:
    """Archive the sources named, even documents and pinned ones.

    Replies that drew on them go too. So does all that was learned from a message or a profile
    entry, whereas a note's insights and digests stay, since they stand in for it.
    """
    with space.writing(indexed=True) as edit:
        sources = [
            s
            for s in require(space, ids)
            if ARCHIVED_AT not in s.extra and (s.text or not s.archived)
        ]
        check_forgettable(sources)
        changed = {s.id: archived(_without(s, STAND_IN)) for s in sources}
        for source in sources:
            derived = derived_sources(edit.rows, [source.id])
            summaries = edit.rows.get(RollingSummary, [each.id for each in derived])
            edit.delete(RollingSummary, summaries)  # the next one is written without it
            for each in derived:
                goes = source.kind in ("message", "profile") or each.kind == "message"
                if (goes or each.id in summaries) and each.id not in spared:
                    each = changed.get(each.id, each)
                    changed[each.id] = _forgotten_with(
                        each, {source.id, *each.extra.get(FORGOTTEN_WITH, ())}
                    )
        edit.delete(PinnedSource, [pin.id for pin in pins_of(edit.rows, changed)])
        store_archived(edit, list(changed.values()))
    return [source.id for source in sources]


def forgotten_with_evidence(rows: Reader, message: Source) -> Source:
    """A new message that draws on what is forgotten, as when a turn forgets its own question."""
    evidence = rows.get(Source, message.evidence).values() if message.evidence else ()
    return forgotten_like(message, evidence)


def forgotten_like(message: Source, others: Iterable[Source]) -> Source:
    """It is forgotten for as long as any of the others is."""
    roots = set[str]()
    for each in others:
        roots |= {*each.extra.get(FORGOTTEN_WITH, ()), *[each.id] * (ARCHIVED_AT in each.extra)}
    return _forgotten_with(message, roots) if roots else message


def unforget(space: Space, ids: Sequence[str]) -> list[str]:
    """Waking the stage "append" should follow."""
    with space.writing(indexed=True) as edit:
        sources = [source for source in require(space, ids) if _can_return(source)]
        if gone := [s.id for s in sources if not s.text and s.kind != "message"]:
            raise InvalidInput(f"Memory {gone[0][:200]!r} has been purged.")
        changed = {source.id: _restored(source) for source in sources}
        for each in derived_sources(edit.rows, changed) + list(changed.values()):
            if roots := each.extra.get(FORGOTTEN_WITH):
                changed[each.id] = _forgotten_with(each, set(roots).difference(ids))
        amend(edit, list(changed.values()))
        if space.models.chats.get("extraction"):
            enqueue(edit, _never_read(edit.rows, changed.values()), "append", stored=True)
    return [source.id for source in sources]


def _never_read(rows: Reader, restored: Iterable[Source]) -> list[Source]:
    """The user's live messages that were forgotten when the LLM would have read them."""
    said = {
        each.id: each
        for each in restored
        if each.role == "user" and each.text and not each.archived
        if "id" in each.extra and "forked" not in each.extra
    }
    done = rows.get(ProfileRead, said).keys() | rows.get(Pending, said).keys()
    return [each for id, each in said.items() if id not in done]


def stranded(rows: Reader, sources: Sequence[Source]) -> list[Source]:
    """Those whose stand-in has gone, as a digest does when another of its notes is deleted."""
    replaced = [source for source in sources if STAND_IN in source.extra]
    present = rows.get(Source, {source.extra[STAND_IN] for source in replaced})
    return [source for source in replaced if source.extra[STAND_IN] not in present]


def due_for_purge(space: Space, days: float) -> list[Source]:
    sources = [s for s in all_of_kinds(space, FORGETTABLE, archived=True) if ARCHIVED_AT in s.extra]
    spared = {source.id for source in stranded(space.rows, sources)}
    return [s for s in sources if s.id not in spared and _days_archived(s) >= days]


def purge(space: Space, sources: Sequence[Source]) -> list[str]:
    """Erase archived sources, but not the insights and digests that rest on them.

    Such a source leaves a stub without text, so that deleting its id still erases all of those.
    """
    with space.writing(indexed=True) as edit:
        sources = untouched(edit, sources)
        stubs = [each for each in edit.rows.members(Source, NOTE_KINDS) if not each.text]
        doomed = {source.id: source for source in (*sources, *stubs)}
        doomed |= {
            each.id: each
            for each in derived_sources(edit.rows, doomed)
            if doomed.keys() & each.extra.get(FORGOTTEN_WITH, ())
            and (each.kind != "message" or each.extra.get("forked"))  # a reply keeps its place
        }
        needed = _needed(edit.rows, doomed)
        stubs = [_stub(source) for source in sources if source.id in needed]
        replace_chunks(edit, delete_sources(edit, doomed.keys() - needed, stubs), [])
    if sources:
        finish_removal(space)
    return [source.id for source in sources]


def _without(source: Source, key: str) -> Source:
    return structs.replace(source, extra={k: v for k, v in source.extra.items() if k != key})


def _restored(source: Source) -> Source:
    extra = {k: v for k, v in source.extra.items() if k not in (ARCHIVED_AT, STAND_IN)}
    evidence = [id for id in source.evidence if id != source.extra.get(STAND_IN)]
    return structs.replace(
        source, archived=False, evidence=evidence, extra=extra | {RESTORED: True}
    )


def _can_return(source: Source) -> bool:
    """A stub is among them, so that the caller is told that it was purged."""
    is_stub = source.archived and source.kind == "note" and not source.text
    return ARCHIVED_AT in source.extra or is_only_merged(source) or is_stub


def _forgotten_with(source: Source, roots: set[str]) -> Source:
    extra = _without(source, FORGOTTEN_WITH).extra
    extra |= {FORGOTTEN_WITH: sorted(roots)} if roots else {}
    return structs.replace(source, archived=bool(roots) or ARCHIVED_AT in extra, extra=extra)


def _days_archived(source: Source) -> float:
    return (now() - datetime.fromisoformat(source.extra[ARCHIVED_AT])) / timedelta(days=1)


def _needed(rows: Reader, doomed: dict[str, Source]) -> set[str]:
    """Those on which a source that stays rests, directly or through others."""
    resting = (row for row in rows.dependents(doomed) if isinstance(row, Source))
    staying = (s for s in resting if s.id not in doomed and FORGOTTEN_WITH not in s.extra)
    level = [source for source in staying if source.kind != "message"]
    needed: set[str] = set()
    while level:
        below = {id for source in level for id in source.evidence if id in doomed} - needed
        needed |= below
        level = [doomed[id] for id in below]
    return needed


def _stub(source: Source) -> Source:
    return Source(id=source.id, kind="note", text="", archived=True, evidence=source.evidence)
