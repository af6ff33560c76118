"""Fold what the user's messages state into the profile. Each message counts once."""

import secrets

from graphmem.agents.notes import moment_of
from graphmem.conversations import profile
from graphmem.conversations.profile import ProfileEntry, wording_key
from graphmem.conversations.profile_extraction import ExtractedEntry
from graphmem.rows import Source
from graphmem.spaces import Edit, now
from graphmem.state.base import ALL
from graphmem.state.conversations import ProfileErasure, ProfileRead, ProfileStatement
from graphmem.stores.protocol import Reader

MOST_REPEATS = 3  # statements kept of the same words, each of which alone upholds the entry


def unread(rows: Reader, messages: list[Source]) -> list[Source]:
    """Those that are still stored as they are, and were said since the profile was last cleared."""
    ids, cleared = [each.id for each in messages], rows.one(ProfileErasure, ALL)
    stored, read = rows.get(Source, ids), rows.get(ProfileRead, ids)
    return [
        each
        for each in messages
        if each.id in stored and each.id not in read
        if stored[each.id].text == each.text and not stored[each.id].archived
        if not cleared or (each.learned_at or now()) >= cleared.erased_at
    ]


def merge_entries(
    edit: Edit, messages: list[Source], stated: list[ExtractedEntry], finished: set[str]
) -> None:
    """`finished` has the ids of those that have now been read to their end."""
    read = [each.id for each in messages if each.id in finished]
    edit.put(ProfileRead, [ProfileRead(id=id, evidence=[id]) for id in read])
    series = profile.series_of(edit.rows)
    by_wording = {wording_key(entry.text): entry.id for entry in profile.entries(edit.rows)}
    touched = set[tuple[str, str]]()  # one message gives an entry one statement
    for each in stated:
        words, message = wording_key(each.text), each.message
        if message not in messages or edit.rows.one(ProfileErasure, words):
            continue
        if len(edit.rows.get(Source, each.borrowed_from)) < len(each.borrowed_from):
            continue
        if (id := by_wording.get(words)) and (message.id, id) in touched:
            continue
        old = each.replaces
        replaced = (
            old.id
            if isinstance(old, ProfileEntry)
            else old and by_wording.get(wording_key(old.text))
        )
        if not id:
            is_free = replaced in series and (message.id, replaced) not in touched
            id = replaced if replaced and is_free else secrets.token_hex(8)
        by_wording[words] = id
        touched.add((message.id, id))
        earlier = series.setdefault(id, [])
        repeats = [said for said in earlier[-MOST_REPEATS:] if wording_key(said.text) == words]
        if len(repeats) < MOST_REPEATS and all(said.conversation for said in earlier):
            earlier.append(statement := _statement(id, each))
            edit.set(statement)


def _statement(entry: str, stated: ExtractedEntry) -> ProfileStatement:
    message = stated.message
    return ProfileStatement(
        id=secrets.token_hex(8),
        entry=entry,
        text=stated.text,
        subject=stated.subject,
        importance=stated.importance,
        said_at=moment_of(message),
        stored_at=now(),
        conversation=message.conversation,
        message_id=message.extra.get("id", message.id),
        evidence=[message.id, *stated.borrowed_from],
    )
