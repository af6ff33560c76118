"""Keep the pairs of names that may be one thing, and their verdicts, in step with the chunks.

Which pairs there are depends only on the names that exist, and a verdict only on the first chunks,
by id, that show each name. Every commit keeps both true, so the merges that the LLM decides do not
depend on the order in which sources came and went.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import combinations

from msgspec import structs

from graphmem.graph.name_pairs import (
    MOST_FOR_OVERLAP,
    MOST_IN_BLOCK,
    MOST_WITHOUT_CONTEXT,
    Likeness,
    blocks_of,
    deciding_block,
    equation_of,
    is_weak,
    likeness,
)
from graphmem.graph.rules import Rules
from graphmem.rows import Chunk, Name
from graphmem.spaces import Edit
from graphmem.state.graph import MergeVerdict, NameBlock
from graphmem.text.ids import make_id

SHOWN_CHUNKS = 2  # of each name; a second shows when one name stands for two things
NO_CHUNK = "~"  # fills the place of a chunk that a name lacks; it sorts after every id

Names = Mapping[str, Name]
Blocks = dict[str, set[str]]  # the ids of the names in each
Sightings = defaultdict[str, dict[str, int]]  # by name and chunk, a hash of the names in that chunk


def update_verdicts(
    edit: Edit, rules: Rules, before: Names, after: Names, added: list[Chunk], removed: list[Chunk]
) -> set[str]:
    """Follow a change of some names, which is saved. Returns the names whose merges it changed."""
    old, new = _pairs(edit, before, after)
    vanished = before.keys() - after.keys()
    obsolete = (old.keys() - new.keys()) | {
        id for id, each in rules.verdicts.items() if vanished & {each.lesser, each.fuller}
    }
    stored = edit.rows.get(MergeVerdict, new)
    came, went = _sightings(added), _sightings(removed)
    unjudged, outdated = [pair for id, pair in new.items() if id not in stored], []
    for verdict in stored.values():
        is_legacy = verdict.same is not None and not verdict.chunks  # format 1 noted no evidence
        shown = {verdict.lesser: verdict.chunks[::2], verdict.fuller: verdict.chunks[1::2]}
        is_recast = _terms(verdict) != _terms(new[verdict.id])
        if (is_recast and not is_legacy) or any(
            chunk in went[name] and went[name][chunk] != came[name].get(chunk)
            for name, chunks in shown.items()
            for chunk in chunks
        ):
            unjudged.append(new[verdict.id])
        elif any(
            chunk not in chunks and chunk < max(chunks, default="")
            for name, chunks in shown.items()
            for chunk in came[name]
        ):  # its evidence is still there, so it stands until it has been asked again
            outdated.append(structs.replace(verdict, is_outdated=True))
    edit.delete(MergeVerdict, obsolete)
    edit.put(MergeVerdict, unjudged + outdated)
    return rules.revise(obsolete, unjudged)


def _terms(pair: MergeVerdict) -> tuple[str, bool]:
    return pair.lesser, pair.needs_context


def _pairs(edit: Edit, before: Names, after: Names) -> list[dict[str, MergeVerdict]]:
    """The candidates that the change may affect, as they were and as they are."""
    changed = before.keys() | after.keys()
    were, are = _refile(edit, before, after)
    small = [ids for side in (were, are) for ids in side.values() if 1 < len(ids) <= MOST_IN_BLOCK]
    unchanged = edit.rows.get(Name, set[str]().union(*small) - changed)
    resized = {block for block in are if _size_class(were[block]) != _size_class(are[block])}
    return [
        {
            pair.id: pair
            for block, ids in blocks.items()
            for pair in _candidates(block, ids, known, ids if block in resized else changed)
        }
        for blocks, known in ((were, {**unchanged, **before}), (are, {**unchanged, **after}))
    ]


def _refile(edit: Edit, before: Names, after: Names) -> tuple[Blocks, Blocks]:
    """Store the blocks of the changed names. Returns them as they were, and as they are."""
    ids = {
        block: make_id(block) for n in (*before.values(), *after.values()) for block in blocks_of(n)
    }
    stored = edit.rows.get(NameBlock, ids.values())
    were = {block: set(stored[id].names if id in stored else ()) for block, id in ids.items()}
    are = {block: set(names) for block, names in were.items()}
    for id in before.keys() | after.keys():
        for block in blocks_of(before.get(id)):
            are[block].discard(id)
        for block in blocks_of(after.get(id)):
            are[block].add(id)
    moved = {ids[block]: sorted(names) for block, names in are.items() if names != were[block]}
    edit.put(NameBlock, [NameBlock(id=id, names=names) for id, names in moved.items() if names])
    edit.delete(NameBlock, [id for id, names in moved.items() if not names])
    return were, are


def _size_class(ids: set[str]) -> int:
    return sum(len(ids) > most for most in (MOST_WITHOUT_CONTEXT, MOST_FOR_OVERLAP, MOST_IN_BLOCK))


def _candidates(block: str, ids: set[str], names: Names, among: set[str]) -> Iterator[MergeVerdict]:
    """The pairs of a block that have a name `among` these."""
    if not 1 < len(ids) <= MOST_IN_BLOCK:
        return
    members = sorted((names[id] for id in ids), key=lambda name: (len(name.key), name.key))
    for lesser, fuller in combinations(members, 2):
        if (lesser.id in among or fuller.id in among) and deciding_block(lesser, fuller) == block:
            found = likeness(lesser, fuller)
            if equation := equation_of(lesser, fuller):
                if found.value <= Likeness.OVERLAP.value and equation.endswith(f"\n{fuller.key}"):
                    lesser, fuller = fuller, lesser  # the alias joins the name, however long
                found = Likeness.CLOSE
            if found is Likeness.NONE or (
                found is Likeness.OVERLAP and len(ids) > MOST_FOR_OVERLAP
            ):
                continue
            is_one_of_several = found is Likeness.PART and len(ids) > MOST_WITHOUT_CONTEXT
            is_faint = found in (Likeness.OVERLAP, Likeness.FAINT) or is_weak(block)
            yield MergeVerdict(
                id=make_id(*sorted((lesser.id, fuller.id))),
                lesser=lesser.id,
                fuller=fuller.id,
                needs_context=is_faint or is_one_of_several,
            )


def _sightings(chunks: list[Chunk]) -> Sightings:
    found: Sightings = defaultdict(dict)
    for chunk in chunks:
        mentions = [each for each in chunk.mentions if each.by_llm and not chunk.archived]
        content = hash(tuple((each.key, each.description) for each in mentions))
        for mention in mentions:
            found[make_id(mention.key)][chunk.id] = content
    return found
