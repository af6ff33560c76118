"""What is known about the user of a space.

An entry is a series of statements, and the newest one counts. Each statement has a mirror: a source
that makes it searchable, and through which it rests on the messages that made it. So deleting a
message brings back whatever it had replaced.

    message <- mirror <- statement
"""

import secrets
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import datetime
from itertools import pairwise

from msgspec import structs

from graphmem.agents.archive import is_forgotten
from graphmem.agents.notes import UNSCORED, amend, shared_metadata, store
from graphmem.analysis.phrases import without_framing
from graphmem.analysis.terms import content_terms, stem
from graphmem.errors import NotFound
from graphmem.ingest.commit import replace_chunks
from graphmem.ingest.removal import finish_removal, remove_sources
from graphmem.ingest.withdrawal import chunks_to_erase, delete_sources, outdate
from graphmem.retrieval.prompts import fenced
from graphmem.rows import Source
from graphmem.spaces import Edit, Space, now
from graphmem.state.base import ALL
from graphmem.state.conversations import ProfileErasure, ProfileStatement
from graphmem.stores.protocol import Reader
from graphmem.text.ids import digest
from graphmem.text.tokens import count_tokens

MIRROR = "_profile/"  # opens the id of a statement's source
HEADING = "What the user has said about themselves, and when:"
HEADING_TOKENS = 20  # with the fence
DATE_TOKENS = 12  # of a line, with its punctuation

Series = list[ProfileStatement]  # of one entry, in the order in which they were said


@dataclass
class ReplacedText:
    text: str
    said_at: datetime


@dataclass
class ProfileEntry:
    id: str
    text: str
    updated_at: datetime
    by_hand: bool = False
    conversation: str | None = None  # where it was said
    message_id: str | None = None
    source_id: str | None = None  # of that message, while it is stored
    subject: str = ""  # such as "residence"
    replaced: list[ReplacedText] = field(default_factory=list)  # the oldest first
    memory_id: str = ""  # what search, `forget` and `correct` call it
    importance: float | None = None  # from 0 to 1: the highest of the messages that stated it


def entries(rows: Reader, as_of: datetime | None = None) -> list[ProfileEntry]:
    """The newest last."""
    series = [
        [s for s in whole if not as_of or s.said_at <= as_of] for whole in series_of(rows).values()
    ]
    sources = rows.get(
        Source, {id for whole in series for said in whole for id in said.evidence[:1]}
    )
    found = []
    for statements in series:
        kept = [
            said
            for said in statements
            if not any(id in sources and is_forgotten(sources[id]) for id in said.evidence[:1])
        ]
        # To forget where someone lives must not bring back where they lived before.
        if kept and kept[-1] is statements[-1]:
            found.append(_entry(kept, sources))
    return sorted(found, key=lambda entry: (entry.updated_at, entry.text))


def set_entry(space: Space, text: str, id: str | None) -> ProfileEntry:
    """What is set by hand rests on no message, and no message replaces it."""
    with space.writing(create=True, indexed=space.exists()) as edit:
        series = series_of(edit.rows)
        same = (
            each for each, said in series.items() if wording_key(said[-1].text) == wording_key(text)
        )
        id = id or next(same, secrets.token_hex(8))
        if replaced := series.get(id, []):
            # An edit leaves the replies that drew on the old words as they were.
            mirrors = _erase_statements(edit, replaced)
            replace_chunks(edit, outdate(edit, mirrors) + chunks_to_erase(edit, mirrors), [])
            edit.delete(Source, mirrors)
        edit.set(_by_hand(id, text, replaced[-1].subject if replaced else ""))
    if replaced:
        finish_removal(space)
    update_mirrors(space)
    if entry := next((each for each in entries(space.rows) if each.id == id), None):
        return entry
    raise NotFound("The entry was erased meanwhile.")


def restate(space: Space, memory_id: str, text: str, evidence: list[str]) -> str:
    """Follow a statement with another, and return the id of that one's mirror."""
    with space.writing() as edit:
        if not (old := edit.rows.one(ProfileStatement, memory_id.removeprefix(MIRROR))):
            raise NotFound(f"There is no memory {memory_id[:200]!r} in this space.")
        new = _by_hand(old.entry, text, old.subject)
        conversation = old.conversation if evidence else None
        edit.set(structs.replace(new, evidence=evidence, conversation=conversation))
    update_mirrors(space)
    return MIRROR + new.id


def reinstate(space: Space, mirror: Source) -> bool:
    """Have an entry say again what it once did, on the same evidence. False if it does already."""
    if not (said := space.rows.one(ProfileStatement, mirror.id.removeprefix(MIRROR))):
        return False
    if wording_key(series_of(space.rows).get(said.entry, [said])[-1].text) == wording_key(
        said.text
    ):
        return False
    restate(space, mirror.id, said.text, mirror.evidence)
    return True


def erase(space: Space, id: str | None) -> int:
    """One entry or all, with their earlier statements. Returns how many entries went."""
    with space.writing(indexed=True) as edit:
        series = series_of(edit.rows)
        if id is None:
            # Messages that wait to be read count no more.
            edit.set(ProfileErasure(id=ALL, erased_at=now()))
        elif id not in series:
            raise NotFound(f"The profile has no entry {id[:80]!r}.")
        doomed = list(series.values()) if id is None else [series[id]]
        mirrors = _erase_statements(edit, [said for statements in doomed for said in statements])
        replace_chunks(edit, delete_sources(edit, mirrors), [])
    finish_removal(space)
    return len(doomed)


def detach_from_messages(edit: Edit, message_ids: Collection[str]) -> None:
    """Let what was learned from these messages stay when they expire. It keeps their labels."""

    def loosened(row: Source | ProfileStatement) -> list[str]:
        return [id for id in row.evidence if id not in message_ids]

    rows = list(edit.rows.dependents(message_ids))
    unmirrored = [row for row in rows if isinstance(row, ProfileStatement)]
    edit.put(ProfileStatement, [structs.replace(s, evidence=loosened(s)) for s in unmirrored])
    if mirrors := [row for row in rows if isinstance(row, Source) and row.kind == "profile"]:
        amend(edit, [structs.replace(each, evidence=loosened(each)) for each in mirrors])


def update_mirrors(space: Space) -> None:
    """Give each statement its mirror, and let search find only those that count."""
    series = series_of(space.rows).values()
    if new := [said for whole in series for said in whole if said.evidence != [MIRROR + said.id]]:
        store(space, [_mirror(space.rows, said) for said in new])
        with space.writing() as edit:
            mirrors = edit.rows.get(Source, [MIRROR + said.id for said in new])
            for said in edit.rows.get(ProfileStatement, [said.id for said in new]).values():
                if mirror := mirrors.pop(MIRROR + said.id, None):
                    edit.set(structs.replace(said, evidence=[mirror.id]))
        if mirrors:  # whose statements were erased meanwhile
            remove_sources(space, mirrors)
    if _wrongly_archived(space.rows):
        with space.writing(indexed=True) as edit:
            amend(
                edit,
                [structs.replace(m, archived=not m.archived) for m in _wrongly_archived(edit.rows)],
            )


def nearest(known: list[ProfileEntry], text: str, tokens: int) -> list[ProfileEntry]:
    """All, if they fit; else by the words that they share with the text, by importance, and then
    the newest. What was set by hand matters most."""
    costs = {e.id: count_tokens(f"{e.subject} {e.text}") + DATE_TOKENS for e in known}
    if sum(costs.values()) <= (tokens := tokens - HEADING_TOKENS):
        return known
    asked, chosen = set(content_terms(text)), set()

    def standing(entry: ProfileEntry) -> tuple[int, float]:
        shared = asked.intersection(content_terms(f"{entry.subject} {entry.text}"))
        return len(shared), 1 if entry.by_hand else entry.importance or UNSCORED

    for entry in sorted(known, key=standing)[::-1]:
        if costs[entry.id] <= tokens:
            chosen.add(entry.id)
            tokens -= costs[entry.id]
    return [entry for entry in known if entry.id in chosen]


def for_prompt(known: list[ProfileEntry]) -> str:
    """One line for each subject."""
    by_subject = defaultdict(list)
    for entry in known:
        by_subject[entry.subject].append(f"{entry.text} ({entry.updated_at.date()})")
    lines = [f"- {text}" for text in by_subject.pop("", [])]
    lines += [f"- {subject}: {'; '.join(texts)}" for subject, texts in sorted(by_subject.items())]
    return f"{HEADING}\n" + fenced("\n".join(lines)) if lines else ""


def series_of(rows: Reader) -> dict[str, Series]:
    series = defaultdict(list)
    for statement in sorted(rows.members(ProfileStatement, [ALL]), key=lambda each: each.said_at):
        series[statement.entry].append(statement)
    return dict(series)


def wording_key(text: str) -> str:
    """The same for "The user lives in Oslo." and "Lives in Oslo"."""
    return digest(" ".join(map(stem, without_framing(text))))


def _changes(statements: Series) -> Series:
    """Saying the same again changes nothing, so it is the first of each run that shows."""
    pairs = pairwise(statements)
    return statements[:1] + [
        said for before, said in pairs if wording_key(before.text) != wording_key(said.text)
    ]


def _entry(statements: Series, sources: dict[str, Source]) -> ProfileEntry:
    *earlier, said = _changes(statements)
    memory_id = next(iter(said.evidence), "")  # the message, until the statement has its mirror
    messages = sources[memory_id].evidence if memory_id in sources else []
    return ProfileEntry(
        id=said.entry,
        text=said.text,
        updated_at=said.said_at,
        by_hand=said.conversation is None,
        conversation=said.conversation,
        message_id=said.message_id,
        source_id=next(iter(messages if memory_id.startswith(MIRROR) else said.evidence), None),
        subject=said.subject,
        replaced=[ReplacedText(each.text, each.said_at) for each in earlier],
        memory_id=memory_id,
        importance=max((each.importance or 0 for each in statements), default=0) or None,
    )


def _by_hand(entry: str, text: str, subject: str) -> ProfileStatement:
    id, moment = secrets.token_hex(8), now()
    return ProfileStatement(
        id=id, entry=entry, text=text, subject=subject, said_at=moment, stored_at=moment
    )


def _mirror(rows: Reader, said: ProfileStatement) -> Source:
    messages = list(rows.get(Source, said.evidence).values())
    return Source(
        id=MIRROR + said.id,
        kind="profile",
        title=f"About the user: {said.subject}" if said.subject else "About the user",
        text=said.text,
        timestamp=said.said_at,
        importance=said.importance,
        metadata=shared_metadata(messages),
        evidence=said.evidence,
    )


def _wrongly_archived(rows: Reader) -> list[Source]:
    """The mirrors that are archived though they count, and those that count no more and are not."""
    current = {MIRROR + _changes(whole)[-1].id for whole in series_of(rows).values()}
    mirrors = rows.members(Source, ["profile"])
    return [m for m in mirrors if m.archived == (m.id in current) and not is_forgotten(m)]


def _erase_statements(edit: Edit, statements: Series) -> list[str]:
    """Returns the ids of their mirrors, for the caller to remove."""
    edit.delete(ProfileStatement, [each.id for each in statements])
    for words in {wording_key(each.text) for each in statements}:
        edit.set(ProfileErasure(id=words, erased_at=now()))
    return list(edit.rows.get(Source, [MIRROR + each.id for each in statements]))
