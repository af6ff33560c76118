"""Merge and split entities by hand. Each is a stored rule, so it holds for later ingests too."""

import secrets
import time
from collections.abc import Sequence
from typing import Literal

from graphmem.analysis.names.keys import bare, name_key
from graphmem.communities.update import update_communities
from graphmem.errors import InvalidInput, NotFound
from graphmem.graph.entities import find_entities
from graphmem.graph.rules import (
    BY_HAND,
    BY_LLM,
    set_apart,
    source_rule,
    spelling_rule,
    split_tag,
)
from graphmem.index.listing import chunk_ids_mentioning
from graphmem.ingest.commit import copies, replace_chunks
from graphmem.rows import Chunk, Name
from graphmem.spaces import Edit, Space
from graphmem.state.graph import MergeRule, SplitRule, StoredEntityEdit
from graphmem.text.ids import make_id


def merge(space: Space, keep: str, other: str) -> str:
    """Returns the id of the entity that both now are."""
    with space.writing(indexed=True) as edit:
        kept, joining = (find_entities(edit.snapshot, name)[0] for name in (keep, other))
        if kept != joining:
            _log(edit, "merge", kept, joining, _join(edit, {joining: kept}))
            replace_chunks(edit, [], [], review=[joining])
    update_communities(space)
    return kept


def split(space: Space, name: str, alias: str | None, sources: Sequence[str]) -> str:
    """Set apart the mentions with one spelling, or those in some sources. Returns their entity.

    Where a user or the LLM had merged that spelling's name into the entity, that is undone.
    """
    if bool(alias) == bool(sources):
        raise InvalidInput("A split needs either an alias or some sources.")
    with space.writing(indexed=True) as edit:
        entity = find_entities(edit.snapshot, name)[0]
        id = (alias and _unmerge(edit, entity, alias)) or _set_apart(edit, entity, alias, sources)
    update_communities(space)
    return id


def _unmerge(edit: Edit, entity: str, alias: str) -> str | None:
    names = edit.rows.get(Name, [entity, *edit.rows.get(Name, [entity])[entity].members])
    merged = [name for name in names.values() if name.why in (BY_HAND, BY_LLM)]
    for name in names.values():
        if bare(name.key) == name_key(alias) and (name in merged or name.id == entity):
            joining = [each for each in merged if each.joins == name.id and each is not name]
            if not (cut := [name] if name in merged else joining):
                continue
            # A rule that joins nothing keeps the LLM from merging it again.
            rules = {each.id: "" for each in cut}
            if name not in merged:  # the others were merged into it, and stay together
                rules |= {each.id: cut[0].id for each in cut[1:]}
            rest = entity if name in merged else cut[0].id
            _log(edit, "split", rest, name.id, _join(edit, rules))
            replace_chunks(edit, [], [], review=rules)
            return name.id
    return None


def _set_apart(edit: Edit, entity: str, alias: str | None, sources: Sequence[str]) -> str:
    tag = secrets.token_hex(4)
    old = list(edit.rows.get(Chunk, chunk_ids_mentioning(edit.snapshot, [entity])).values())
    new = copies(old)
    mentions = [(c, m) for c in new for m in c.mentions if m.entity == entity]
    joins: dict[str, str] = {}
    if alias:
        chosen = [(c, m) for c, m in mentions if m.name.casefold() == alias.casefold()]
        rules = {spelling_rule(m.key, m.name) for _, m in chosen}
    else:
        chosen = [(c, m) for c, m in mentions if c.source_id in sources]
        rules = {source_rule(m.key, c.source_id) for c, m in chosen}
        *lesser, fullest = sorted({set_apart(m.key, tag) for _, m in chosen}, key=len) or [""]
        joins = {make_id(key): make_id(fullest) for key in lesser}
    if not chosen:
        raise NotFound("The entity has no such alias." if alias else "No such source names it.")
    if len(chosen) == len(mentions):
        raise InvalidInput("That would set apart every mention of the entity.")
    edit.put(SplitRule, [SplitRule(id=rule, tag=tag) for rule in rules])
    joined = _join(edit, joins)
    replace_chunks(edit, old, new)
    rest = next(m.entity for _, m in mentions if split_tag(m.key) != tag)
    apart, made = chosen[0][1].entity, sorted({make_id(m.key) for _, m in chosen})
    _log(edit, "split", rest, apart, joined, tag, made)
    return apart


def _join(edit: Edit, joins: dict[str, str]) -> dict[str, str | None]:
    """Write merge rules. Returns what each said before."""
    before = edit.rows.get(MergeRule, joins)
    edit.put(MergeRule, [MergeRule(id=id, joins=target) for id, target in joins.items()])
    return {id: before[id].joins if id in before else None for id in joins}


def _log(
    edit: Edit,
    action: Literal["merge", "split"],
    entity: str,
    other: str,
    joined: dict[str, str | None],
    tag: str = "",
    made: Sequence[str] = (),
) -> None:
    edit.set(
        StoredEntityEdit(
            id=secrets.token_hex(8),
            action=action,
            made_ns=time.time_ns(),
            entity=entity,
            other=other,
            joined=joined,
            tag=tag,
            made=list(made),
        )
    )
