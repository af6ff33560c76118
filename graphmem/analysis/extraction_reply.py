"""Read the LLM's reply to the extraction prompt, forgiving what can be understood."""

import re
from contextlib import suppress
from functools import cache, partial
from types import GenericAlias
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, Field, create_model

from graphmem.analysis.ontology import NAME_CHARACTERS, attribute_name
from graphmem.rows import UNTYPED, Extraction, Mood, RawFact

DESCRIPTION_CHARACTERS, MOST_LINES = 160, 40

_MOODS: dict[str, Mood] = {"ended": "ended", "plan": "planned", "not": "negated"}
_MOODS |= {mood: mood for mood in _MOODS.values()}
_SPECIAL = re.compile(r"[][(){}.*+?^$\\]")  # `re.escape` escapes more than servers can read
_DETAIL = re.compile(r"(slot|since|until) ?[=:] ?(.*)")
# Where a model sends an object in place of a line: the keys that it may use for each cell.
_CELL_KEYS = (
    ("name", "entity", "subject", "source", "head"),
    ("type", "relation", "predicate", "relationship"),
    ("description", "object", "target", "tail", "value"),
)
# Small models forget the slot even where the relation and the types leave no doubt.
_IMPLIED_SLOTS: dict[tuple[str | None, ...], str] = {
    ("Person", "lives in", "Place"): "residence",
    ("Person", "moved to", "Place"): "residence",
}


def _lines(value: object) -> list[str]:
    """Keeps the lines that can be read, so that one bad line does not spoil a reply."""
    if not isinstance(value, list | None):
        raise ValueError("not a list")
    lines = [_printable(line) for line in map(_as_line, value or []) if line is not None]
    if value and not lines:
        raise ValueError("no line is text")
    return lines


def _as_line(row: object) -> str | None:
    if isinstance(row, dict):
        keys = (next((key for key in keys if row.get(key)), "") for keys in _CELL_KEYS)
        if not (cells := [row.get(key, "") for key in keys])[0]:
            return None
        cells += [f"{key}={row[key]}" for key in ("slot", "since", "until") if row.get(key)]
        row = cells + [
            word for word in _MOODS if row.get(word) is True or word == row.get("status")
        ]
    if isinstance(row, list):
        return " | ".join(map(str, row))
    return row if isinstance(row, str) else None


def _printable(text: str) -> str:
    return " ".join(text.encode(errors="ignore").decode().replace("\0", "").split())


# The bound is for servers that enforce the schema: it ends a small model's endless repetition.
Lines = Annotated[
    list[str], BeforeValidator(_lines), Field(json_schema_extra={"maxItems": MOST_LINES})
]


class PassageReply(BaseModel):
    id: int
    entities: Lines
    facts: Lines


def _readable(item: type[PassageReply], passages: Any) -> list[PassageReply]:
    """A passage that cannot be read counts as left out, and is asked for again."""
    if not isinstance(passages, list):
        raise ValueError("not a list")
    readable = []
    for passage in passages:
        with suppress(ValueError):
            readable.append(item.model_validate(passage))
    return readable


class GraphReply(BaseModel):
    passages: list[PassageReply]


@cache
def counted_shape(item: type[PassageReply], count: int) -> type[GraphReply]:
    """Small models skip passages, or repeat one for ever, unless the schema counts them."""
    counted = Field(json_schema_extra={"minItems": count, "maxItems": count})
    checked = BeforeValidator(partial(_readable, item))
    passages: Any = Annotated[GenericAlias(list, item), checked, counted]
    return create_model("Counted", __base__=GraphReply, passages=(passages, ...))


@cache
def guided_passage(types: tuple[str, ...]) -> type[PassageReply]:
    """Its schema spells out the cells of a line, which costs tokens that few models need."""
    cell = r'[^|"\\\n]{1,60}'
    offered = "|".join(_SPECIAL.sub(r"\\\g<0>", type) for type in types)
    detail = f"slot={cell}|(since|until)=[0-9-]{{4,10}}|ended|plan|not"

    def each_like(pattern: str) -> Any:
        items = {"type": "string", "pattern": f"^{pattern}$"}
        return Field(json_schema_extra={"items": {**items}, "maxItems": MOST_LINES})

    entity = each_like(f"{cell} [|] ({offered})( [|] {cell})?")
    fact = each_like(f"{cell} [|] {cell} [|] {cell}( [|] ({detail})){{0,3}}")

    class GuidedReply(PassageReply):
        entities: Annotated[list[str], BeforeValidator(_lines), entity]
        facts: Annotated[list[str], BeforeValidator(_lines), fact]

    return GuidedReply


def is_garbled(passages: list[PassageReply]) -> bool:
    """Whether most lines have cells to spare, as a small model's may: "Ada | Bo | Lyon | met"."""
    rests = [_cells(line)[3:] for each in passages for line in (*each.entities, *each.facts)]
    garbled = (any(c and c not in _MOODS and not _DETAIL.fullmatch(c) for c in r) for r in rests)
    return 2 * sum(garbled) > len(rests)


def add_reply(passage: PassageReply, extraction: Extraction, types: dict[str, str]) -> None:
    """`types` has each entity type that was offered, by its lower-case form."""
    for line in passage.entities:
        name, type, description, *_ = [*_cells(line), "", ""]
        if name and (type or not name.islower()):  # a bare word is a small model's rambling
            extraction.entities.setdefault(name, types.get(type.casefold(), UNTYPED))
            if description and not _DETAIL.fullmatch(description):
                extraction.descriptions.setdefault(name, description[:DESCRIPTION_CHARACTERS])
    for line in passage.facts:
        if (fact := _fact(line, extraction.entities)) and fact not in extraction.facts:
            extraction.facts.append(fact)


def _cells(line: str) -> list[str]:
    return [cell.strip() for cell in line.split("|")]


def _fact(line: str, types: dict[str, str]) -> RawFact | None:
    cells = _cells(line)
    details = {detail[1]: detail[2] for cell in cells[::-1] if (detail := _DETAIL.fullmatch(cell))}
    parts = [cell for cell in cells if not _DETAIL.fullmatch(cell)]
    if len(parts) < 3 or not all(parts[:3]):
        return None
    # Small models split a relation, as in "Mira | lives | in | Oslo".
    at = next((at for at in range(2, len(parts)) if parts[at] in types), 2)
    fact = RawFact(parts[0], " ".join(parts[1:at]), parts[at])
    fact.since, fact.until = details.get("since", ""), details.get("until", "")
    marks = {word for cell in parts[at + 1 :] for word in re.findall(r"\w+", cell.casefold())}
    fact.mood = next((mood for word, mood in _MOODS.items() if word in marks), "")
    implied = _IMPLIED_SLOTS.get((types.get(fact.subject), fact.predicate, types.get(fact.object)))
    slot = attribute_name(details.get("slot", ""))
    fact.slot = slot[:NAME_CHARACTERS] if slot not in ("", "slot") else implied or ""  # an echo
    return fact
