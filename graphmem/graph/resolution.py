"""Which names are one entity.

A name's counts are sums over its mentions, and whom it joins depends only on the names that exist
and on the stored rules. So the entities never depend on the order in which sources came and went.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from msgspec import structs

from graphmem.analysis.names.keys import bare, name_key, shorter
from graphmem.analysis.user import NAME_OF_USER, key_of_user
from graphmem.graph.merge_candidates import update_verdicts
from graphmem.graph.name_pairs import commonest_type
from graphmem.graph.rules import BY_LLM, Rules, is_set_apart
from graphmem.rows import UNTYPED, Chunk, Mention, Name
from graphmem.spaces import Edit
from graphmem.stores.protocol import Window
from graphmem.text.ids import make_id

ONLY_FULLER_NAME = "it is the only fuller form of this name in the space"


@dataclass
class Resolution:
    entities: dict[str, str] = field(default_factory=dict)  # key: entity, for each name touched
    vacated: set[str] = field(default_factory=set)  # entities that lost a name to another


def resolve(
    edit: Edit, rules: Rules, added: list[Chunk], removed: list[Chunk], review: Iterable[str] = ()
) -> Resolution:
    """Count the chunks' mentions in and out, and regroup the names that this affects.

    `review` has the ids of names whose rules have changed.
    """
    names = _Names(edit)
    recounted = names.recount(added, removed)
    names.save()  # so that the store can tell who has a fuller form
    unsettled = set(review)
    were, are = (
        {id: side[id] for id in recounted & side.keys()} for side in (names.stored, names.rows)
    )
    if rules.verdicts or any(name.by_llm for name in (*were.values(), *are.values())):
        unsettled |= update_verdicts(edit, rules, were, are, added, removed)
    for id in recounted:
        before, after = names.stored.get(id), names.rows.get(id)
        if not before or not after or _standing(before) != _standing(after):
            shorts = {name.short for name in (before, after) if name and name.short}
            unsettled |= {id, *map(make_id, shorts), *rules.joining(id)}
    rejoined = names.rejoin(unsettled, rules)
    names.regroup(rejoined | {id for id in recounted if names.was_merged(id)})
    names.save()
    return names.resolution()


def entity_of(id: str, mentions: list[Mention]) -> Name:
    """An entity as some of its mentions would make it, under the fullest of their names."""
    key = max((mention.key for mention in mentions), key=lambda key: (len(key), key))
    return _entity(_recounted(Name(id=id, key=key), [(each, 1) for each in mentions]), [])


def _standing(name: Name) -> tuple[str, str, str]:
    """All that decides whom a name joins, and who joins it."""
    return name.short, commonest_type(name.types), key_of_user(name.reasons)


class _Names:
    """The names that one transaction works on."""

    def __init__(self, edit: Edit) -> None:
        self.rows: dict[str, Name] = {}
        self.stored: dict[str, Name] = {}  # as they were before the transaction
        self._edit = edit
        self._asked: set[str] = set()
        self._unsaved: set[str] = set()

    def load(self, ids: Iterable[str]) -> None:
        if wanted := set(ids) - self._asked - {""}:
            self._asked |= wanted
            found = self._edit.rows.get(Name, wanted)
            self.stored |= found
            self.rows |= found

    def save(self) -> None:
        self._edit.put(Name, [self.rows[id] for id in self._unsaved if id in self.rows])
        self._edit.delete(Name, self._unsaved - self.rows.keys())
        self._unsaved.clear()

    def recount(self, added: list[Chunk], removed: list[Chunk]) -> set[str]:
        changes: defaultdict[str, list[tuple[Mention, int]]] = defaultdict(list)
        for chunks, sign in ((added, 1), (removed, -1)):
            for chunk in chunks:
                for mention in chunk.mentions:
                    changes[mention.key].append((mention, sign))
        ids = {key: make_id(key) for key in changes}
        self.load(ids.values())
        for key, id in ids.items():
            name = _recounted(self.rows.get(id) or Name(id=id, key=key), changes[key])
            if not name.spellings:
                self.rows.pop(id, None)
                self._unsaved.add(id)
            else:
                self._set(name if name.same_as or name.members else _entity(name, []))
        return set(ids.values())

    def was_merged(self, id: str) -> bool:
        return bool((name := self.stored.get(id)) and (name.same_as or name.members))

    def rejoin(self, ids: set[str], rules: Rules) -> set[str]:
        """Decide anew whom each of these names joins, and return those for which it changed."""
        self.load(ids | {rule.joins for id in ids if (rule := rules.merges.get(id))})
        names = [self.rows[id] for id in ids if id in self.rows]
        self.load(make_id(key) for name in names if (key := key_of_user(name.reasons)))
        fuller = defaultdict(list)
        for each in self._edit.rows.members(Name, [name.key for name in names], Window(limit=2)):
            fuller[each.short].append(each)
        changed = set()
        for name in names:
            joins, why = self._target(name, fuller[name.key], rules)
            if (joins, why) != (name.joins, name.why):
                self._set(structs.replace(name, joins=joins, why=why))
                changed.add(name.id)
        return changed

    def regroup(self, ids: set[str]) -> None:
        """Rebuild every entity that one of these names belonged to or belongs to now."""
        involved: set[str] = set()
        while ids := ids - involved:
            self.load(ids)
            involved |= ids
            known = [
                name for id in ids for name in (self.stored.get(id), self.rows.get(id)) if name
            ]
            ids = {id for name in known for id in (name.joins, name.same_as, *name.members) if id}
        groups = defaultdict(list)
        for id in sorted(involved & self.rows.keys()):
            groups[self._root(id)].append(self.rows[id])
        for root, group in groups.items():
            members = [name for name in group if name.id != root]
            if members or self.rows[root].members or self.rows[root].same_as:
                self._set(_entity(self.rows[root], members))
            for member in members:
                blank = {"name": "", "type": UNTYPED, "aliases": [], "members": []}
                self._set(structs.replace(member, same_as=root, **blank))

    def resolution(self) -> Resolution:
        found = Resolution({name.key: name.same_as or id for id, name in self.rows.items()})
        for id, before in self.stored.items():
            if id in self.rows and (before.same_as or id) != found.entities[before.key]:
                found.vacated.add(before.same_as or id)
        return found

    def _target(self, name: Name, fuller: list[Name], rules: Rules) -> tuple[str, str]:
        rule = rules.merges.get(name.id)
        if rule and rule.joins in self.rows:
            return rule
        if not rule and (key := key_of_user(name.reasons)) and make_id(key) in self.rows:
            return make_id(key), NAME_OF_USER
        if len(fuller) == 1 and not (rule and not rule.joins):
            types = {commonest_type(each.types) for each in (name, fuller[0])} - {UNTYPED}
            if len(types) < 2 and (name.id, fuller[0].id) not in rules.vetoes:
                return fuller[0].id, ONLY_FULLER_NAME
        return "", ""

    def _root(self, id: str) -> str:
        trail: list[str] = []
        while id not in trail:
            trail.append(id)
            id = self.rows[id].joins or id
        return min(trail[trail.index(id) :])  # rules can close a loop

    def _set(self, name: Name) -> None:
        if name != self.rows.get(name.id):
            self.rows[name.id] = name
            self._unsaved.add(name.id)


def _recounted(name: Name, changes: list[tuple[Mention, int]]) -> Name:
    spellings, types, reasons = dict(name.spellings), dict(name.types), dict(name.reasons)
    equations = dict(name.equations)
    for mention, sign in changes:
        for equation in mention.equations:
            _count(equations, equation, sign)
        _count(spellings, mention.name, sign)
        _count(types, mention.type, sign)
        if mention.why:
            _count(reasons, f"{mention.name}\n{mention.why}", sign)
    short = "" if is_set_apart(name.key) else shorter(name.key, commonest_type(types))
    by_llm = name.by_llm + sum(sign for mention, sign in changes if mention.by_llm)
    counts = {"spellings": spellings, "types": types, "reasons": reasons, "equations": equations}
    return structs.replace(name, **counts, short=short, by_llm=by_llm)


def _count(counts: dict[str, int], key: str, change: int) -> None:
    if total := counts.get(key, 0) + change:
        counts[key] = total
    else:
        del counts[key]


def _entity(root: Name, members: list[Name]) -> Name:
    spellings, types = root.spellings, root.types
    for member in members:
        spellings = Counter(spellings) + Counter(member.spellings)
        types = Counter(types) + Counter(member.types)
    # Of variants such as "Group Menatep" and "Menatep Group", the usual one is the better name.
    variants = [n for n in members if n.why == BY_LLM and n.key.count(" ") >= root.key.count(" ")]
    name = _best_spelling(max([root, *variants], key=lambda n: sum(n.spellings.values())))
    return structs.replace(
        root,
        same_as="",
        name=name,
        type=commonest_type(types),
        aliases=sorted(spellings.keys() - {name}),
        members=[member.id for member in members],
    )


def _best_spelling(name: Name) -> str:
    """The full form rather than a short one, and not the one shouted in a heading."""
    if len(name.spellings) == 1:
        return next(iter(name.spellings))
    key = bare(name.key)
    return max(
        name.spellings,
        key=lambda s: (name_key(s) == key, not s.isupper(), name.spellings[s], len(s), s),
    )
