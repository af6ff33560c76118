"""Entities and the facts between them, as lines of GraphML."""

import re
from collections.abc import Iterable, Iterator, Mapping
from html import escape

from graphmem.results import Fact
from graphmem.rows import Name

_OPENING = """\
<graphml xmlns="http://graphml.graphdrawing.org/xmlns">
  <key id="name" for="node" attr.name="name" attr.type="string" />
  <key id="type" for="node" attr.name="type" attr.type="string" />
  <key id="community" for="node" attr.name="community" attr.type="string" />
  <key id="weight" for="edge" attr.name="weight" attr.type="long" />
  <key id="predicate" for="edge" attr.name="predicate" attr.type="string" />
  <key id="since" for="edge" attr.name="since" attr.type="string" />
  <key id="until" for="edge" attr.name="until" attr.type="string" />
  <key id="status" for="edge" attr.name="status" attr.type="string" />
  <graph edgedefault="directed">
"""
_CLOSING = "  </graph>\n</graphml>\n"
_NOT_IN_A_LINE = re.compile(r"[\x00-\x08\x0a-\x1f\ufffe\uffff]")


def graphml_lines(
    entities: Iterable[Name], communities: Mapping[str, str], facts: Iterable[Fact]
) -> Iterator[str]:
    """`communities` has the id of each entity's. A fact needs both of its ends among them."""
    yield from _OPENING.splitlines(keepends=True)
    ids = set()
    for entity in entities:
        ids.add(entity.id)
        data = _data(name=entity.name, type=entity.type, community=communities.get(entity.id))
        yield f'    <node id="{escape(entity.id)}">{data}</node>\n'
    for fact in facts:
        if fact.subject_id in ids and fact.object_id in ids:
            ends = f'source="{escape(fact.subject_id)}" target="{escape(fact.object_id)}"'
            data = _data(
                weight=str(len(fact.evidence)),
                predicate=fact.predicate,
                since=fact.since,
                until=fact.until,
                status=fact.status,
            )
            yield f"    <edge {ends}>{data}</edge>\n"
    yield from _CLOSING.splitlines(keepends=True)


def _data(**values: str | None) -> str:
    elements = [
        f'<data key="{key}">{escape(value, quote=False) if value else ""}</data>'
        for key, value in values.items()
    ]
    return _NOT_IN_A_LINE.sub(" ", "".join(elements))
