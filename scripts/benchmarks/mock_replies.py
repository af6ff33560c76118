"""What the mock LLM finds in a text, and how it says so to each peer.

There is one rule for all: capitalised names, and a fact wherever a few lower-case words stand
between two.
"""

import json
import re
import sys
from collections.abc import Callable
from pathlib import Path

from measuring import Json

from graphmem.rows import Extraction, RawFact

sys.path.append(str(Path(__file__).resolve().parents[2] / "tests"))
from fake_llm import plausible_extraction

# No model would call these names. Some also crash FalkorDB, when it looks one up as a name.
SMALL_WORDS = re.compile(
    "a|after|an|and|are|as|at|be|but|by|during|for|from|her|his|if|in|into|is|it|its|no|not|of|on"
    "|or|such|that|the|their|then|there|these|they|this|to|was|when|while|will|with",
    re.IGNORECASE,
)


def extract(text: str) -> Extraction:
    found = plausible_extraction(text)
    names = {name: kind for name, kind in found.entities.items() if not SMALL_WORDS.fullmatch(name)}
    return Extraction(names, [f for f in found.facts if f.subject in names and f.object in names])


def peer_reply(request: Json, prompt: str) -> tuple[str, str | Json] | None:
    schema = request.get("response_format", {}).get("json_schema", {}).get("name")
    if schema in _BY_SCHEMA:
        return schema, _BY_SCHEMA[schema](prompt)
    if schema == "KnowledgeGraph":  # nothing in the prompt marks where the passage starts
        return schema, _cognee_extraction(request["messages"][-1]["content"])
    for marker, kind, reply in _BY_MARKER:
        if marker in prompt:
            return kind, reply(prompt)
    return None


class _Reading:
    """The one rule, with the sentences that the peers' formats want as descriptions."""

    def __init__(self, passage: str) -> None:
        text = passage.split("\n", 1)[-1]  # without its title, as for graphmem
        found = extract(text)
        self.entities, self.facts = found.entities, found.facts
        self.sentences = re.split(r"(?<=[a-z\d)]{2}[.!?])\s+", text.replace("\n", " "))

    def about(self, *parts: str) -> str:
        phrase = " ".join(parts)
        return next((each for each in self.sentences if phrase in each), phrase)

    def stating(self, fact: RawFact) -> str:
        return self.about(fact.subject, fact.predicate, fact.object)

    def statements(self) -> list[str]:
        """For a system that keeps sentences, and would lose a passage that yields none."""
        return list(dict.fromkeys(map(self.stating, self.facts))) or self.sentences[:1]


def _between(prompt: str, opening: str, closing: str) -> str:
    return prompt.rpartition(opening)[2].partition(closing)[0].strip()


def _tagged(prompt: str, tag: str) -> str:
    return _between(prompt, f"<{tag}>\n", f"</{tag}>")


def _lightrag_extraction(prompt: str) -> str:
    read = _Reading(_between(prompt, "---Input Text---\n```", "```"))
    rows = [("entity", name, kind, read.about(name)) for name, kind in read.entities.items()]
    facts = [("relation", f.subject, f.object, f.predicate, read.stating(f)) for f in read.facts]
    return "\n".join([*map("<|#|>".join, [*rows, *facts]), "<|COMPLETE|>"])


def _lightrag_keywords(prompt: str) -> Json:
    question = _between(prompt, "User Query:", "---Output---")
    return {
        "high_level_keywords": re.findall(r"\b[a-z]{5,}", question),
        "low_level_keywords": list(extract(question.partition(" ")[2]).entities),
    }


def _lightrag_summary(prompt: str) -> str:
    descriptions = _between(prompt, "Description List:\n\n```", "```").splitlines()
    return " ".join(json.loads(line)["Description"] for line in descriptions[:2])


def _mem0_extraction(prompt: str) -> Json:
    read = _Reading(_between(prompt, "## New Messages\n", "## Observation Date"))
    texts = read.statements()
    return {
        "memory": [{"id": str(n), "text": t, "attributed_to": "user"} for n, t in enumerate(texts)]
    }


def _graphiti_extraction(prompt: str) -> Json:
    read = _Reading(_tagged(prompt, "CURRENT MESSAGES"))
    edges = [
        {
            "source_entity_name": fact.subject,
            "target_entity_name": fact.object,
            "relation_type": fact.predicate.upper().replace(" ", "_"),
            "fact": read.stating(fact),
        }
        for fact in read.facts
    ]
    entities = [{"name": name, "entity_type_id": 0} for name in read.entities]
    return {"extracted_entities": entities, "edges": edges}


def _graphiti_resolutions(prompt: str) -> Json:
    known = {e["name"]: e["candidate_id"] for e in json.loads(_tagged(prompt, "EXISTING ENTITIES"))}
    resolutions = [
        {"id": e["id"], "name": e["name"], "duplicate_candidate_id": known.get(e["name"], -1)}
        for e in json.loads(_tagged(prompt, "ENTITIES"))
    ]
    return {"entity_resolutions": resolutions}


def _graphiti_summaries(prompt: str) -> Json:
    read = _Reading(json.loads(_tagged(prompt, "MESSAGES").rpartition("\n")[2]))
    names = [each["name"] for each in json.loads(_tagged(prompt, "ENTITIES"))]
    return {"summaries": [{"name": name, "summary": read.about(name)} for name in names]}


def _graphiti_timestamps(prompt: str) -> Json:
    """Every fact gets a date, since each one without would cost Graphiti a call of its own."""
    return {"timestamps": [_DATED for _ in json.loads(_tagged(prompt, "FACTS"))]}


def _cognee_extraction(passage: str) -> Json:
    read = _Reading(passage)
    nodes = [
        {"id": name, "name": name, "type": kind, "description": read.about(name)}
        for name, kind in read.entities.items()
    ]
    edges = [
        {
            "source_node_id": fact.subject,
            "target_node_id": fact.object,
            "relationship_name": fact.predicate.replace(" ", "_"),
            "description": read.stating(fact),
        }
        for fact in read.facts
    ]
    return {"nodes": nodes, "edges": edges}


def _cognee_review(prompt: str) -> Json:
    return {"reviewed": re.findall(r"Subject \[(n\d+)\]", prompt), "conflicts": [], "drop": []}


def _hindsight_extraction(prompt: str) -> Json:
    read = _Reading(prompt.rpartition("\nContent:\n")[2])
    unknown = dict.fromkeys(("when", "where", "who", "why"), "N/A")
    facts = [
        {"what": text, "fact_type": "world", "entities": list(extract(text).entities), **unknown}
        for text in read.statements()
    ]
    return {"facts": facts}


def _hindsight_consolidation(prompt: str) -> Json:
    """Each fact becomes an observation, and changes no other."""
    listed = _between(prompt, "### New facts\n", "### Existing observations")
    facts = [
        {"fact_id": id, "kind": "lasting", "existing": [], "adds": "yes", "new": [text]}
        for id, text in re.findall(r"^\[(F\d+)\] (.*?)(?: \(\w+=.*\))?$", listed, re.MULTILINE)
    ]
    return {"facts": facts, "deletes": []}


_DATED = {"valid_at": "2020-01-01T00:00:00Z"}
_BY_SCHEMA: dict[str, Callable[[str], Json]] = {  # the name of the reply's schema
    "CombinedExtraction": _graphiti_extraction,
    "NodeResolutions": _graphiti_resolutions,
    "SummarizedEntities": _graphiti_summaries,
    "BatchEdgeTimestamps": _graphiti_timestamps,
    "EdgeTimestamps": lambda _: _DATED,
    "EdgeDuplicate": lambda _: {"duplicate_facts": [], "contradicted_facts": []},
    "ReviewResponse": _cognee_review,
}
_BY_MARKER: list[tuple[str, str, Callable[[str], str | Json]]] = [
    ("Based on the last extraction task", "gleaning", lambda _: "<|COMPLETE|>"),
    ("---Input Text---\n```", "extraction", _lightrag_extraction),
    ("high_level_keywords", "keywords", _lightrag_keywords),
    ("Description List:", "summary", _lightrag_summary),
    ("## New Messages\n", "extraction", _mem0_extraction),
    ("Extract facts from the following chunk.", "extraction", _hindsight_extraction),
    ("### New facts\n", "consolidation", _hindsight_consolidation),
]
