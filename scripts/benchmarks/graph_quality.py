"""Score the graph that the configured LLM builds.

    python scripts/benchmarks/graph_quality.py changes DOCUMENTS LABELS [--answer]
    python scripts/benchmarks/graph_quality.py relations FOLDER [--documents 20]

The store and the model are those of the environment. LABELS is JSON. Its `retired` and `current`
list values, each as {"about": [names], "value": [spellings]}; `same` and `apart` list groups of
names; `questions` have a `question`, an `answer` and perhaps `as_of`. Answers are printed beside
the labelled ones, for a reader to judge. FOLDER holds Re-DocRED's `labelled.jsonl`.
"""

import argparse
import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from itertools import combinations
from pathlib import Path

from dateutil.parser import parse
from measuring import Json, read_lines
from names import plain

from graphmem import Fact, Memory
from graphmem.errors import NotFound

EVERY_FACT = 1000
WORD = re.compile(r"\d+(?:[.,]\d+)*|[^\W\d]+")
# Lies in, is in the country, and contains. Most of these labels are inferred, not stated.
GEOGRAPHIC = {"P131", "P17", "P150"}
UNLIKE_DAYS = (datetime(2000, 1, 1), datetime(2004, 12, 28))  # they fill what a date leaves open


def entity_ids(memory: Memory, space: str, names: list[str]) -> Iterator[str]:
    """Of those of the names that are in the graph."""
    for name in names:
        try:
            yield memory.entity(name, space, limit=1).id
        except NotFound:
            continue


def has_words(text: str, phrase: str) -> bool:
    """Whole words, so that "£12" is not in "£112,000"."""
    words, wanted = (" ".join(map(plain, WORD.findall(each))) for each in (text, phrase))
    return f" {wanted} " in f" {words} "


def is_same_date(iso: str, written: str) -> bool:
    """Whether it agrees with all that "19 July" or "October 2025" says."""
    if not re.fullmatch(r"\d{4}-\d\d(-\d\d)?", iso) or not re.search("[A-Za-z]{3}", written):
        return False
    try:
        one, other = (parse(written, default=each).timetuple()[:3] for each in UNLIKE_DAYS)
    except (ValueError, OverflowError):
        return False
    given = [*map(int, iso.split("-")), None]
    said = [at for at in range(3) if one[at] == other[at]]
    return 1 in said and all(one[at] == given[at] for at in said)


def stating(memory: Memory, space: str, label: Json, unnamed: dict[str, str]) -> list[Fact]:
    """The facts that give the labelled thing the labelled value.

    They may be those of an `unnamed` part of it, such as "Osprey restoration".
    """
    ids = set(entity_ids(memory, space, label["about"]))
    ids |= {id for id, name in unnamed.items() if any(has_words(name, n) for n in label["about"])}
    found = []
    for id in ids:
        for fact in memory.entity(id, space, limit=EVERY_FACT).facts:
            other = fact.object if fact.subject_id == id else fact.subject
            is_stated = any(
                has_words(f"{fact.predicate} {other}", value) or is_same_date(other, value)
                for value in label["value"]
            )
            if is_stated and fact.by_llm and fact.status != "negated" and fact not in found:
                found.append(fact)
    return found


def score_values(memory: Memory, space: str, labels: Json) -> None:
    """A value is retired if a fact that states it has ended, and none that is like it holds.

    Such a one has an attribute or the same predicate. Others are printed, for a reader to judge.
    """
    entities = (line for line in memory.export(space) if line["kind"] == "entity")
    unnamed = {each["id"]: each["name"] for each in entities if each["name"].split()[-1].islower()}
    for kind in ("retired", "current"):
        verdicts = Counter[str]()
        for label in labels[kind]:
            facts = stating(memory, space, label, unnamed)
            holding = [fact for fact in facts if fact.status != "ended"]
            ended = {fact.predicate for fact in facts if fact.status == "ended"}
            is_retired = bool(ended) and not any(f.slot or f.predicate in ended for f in holding)
            is_right = is_retired if kind == "retired" else bool(holding)
            verdicts[verdict := "right" if is_right else "WRONG" if facts else "MISSING"] += 1
            if not is_right or (holding and ended):
                print(f"  {verdict}: {label} {list(map(str, facts))}")
        print(f"{kind}: {dict(verdicts)} of {len(labels[kind])}")


def score_names(memory: Memory, space: str, labels: Json) -> None:
    for kind in ("same", "apart"):
        right = total = 0
        for pair in (pair for group in labels[kind] for pair in combinations(group, 2)):
            if len(ids := list(entity_ids(memory, space, list(pair)))) < 2:
                print(f"  MISSING: {pair}")
                continue
            total += 1
            right += (is_right := (ids[0] == ids[1]) == (kind == "same"))
            if not is_right:
                print(f"  WRONG: {pair}")
        print(f"{kind}: {right} of {total} pairs")


def changes(memory: Memory, options: argparse.Namespace) -> None:
    space, labels = options.space, json.loads(options.labels.read_text("utf-8"))
    print(f"estimated: {memory.estimate(options.documents, space).usage}")
    done = memory.ingest(options.documents, space)
    print(f"{done.usage}, {done.dropped_facts} facts dropped")
    memory.wait()
    score_values(memory, space, labels)
    score_names(memory, space, labels)
    if options.answer:

        def answer(each: Json) -> str | None:
            return memory.query(
                each["question"], space, answer=True, as_of=each.get("as_of")
            ).answer

        with ThreadPoolExecutor(len(questions := labels["questions"])) as pool:
            for each, given in zip(questions, pool.map(answer, questions), strict=True):
                print(f"\n{each['question']}\n  labelled: {each['answer']}\n  answered: {given}")


def relations(memory: Memory, options: argparse.Namespace) -> None:
    """A labelled relation is found if a fact joins its two ends, whatever its wording."""
    documents = read_lines(options.folder / "labelled.jsonl", options.documents)
    given = [{key: each[key] for key in ("id", "title", "text")} for each in documents]
    done = memory.add(given, options.space)
    print(f"{done.usage}, {done.dropped_facts} facts dropped")
    lines = list(memory.export(options.space))
    names = {x["id"]: [x["name"], *x["aliases"]] for x in lines if x["kind"] == "entity"}
    facts = [line for line in lines if line["kind"] == "fact" and line["by_llm"]]
    counts = Counter[str]()
    for document in documents:
        own = [fact for fact in facts if document["id"] in fact["source_ids"]]
        joined = {
            frozenset((a, b))
            for fact in own
            for a in labelled_as(document, names[fact["subject"]])
            for b in labelled_as(document, names.get(fact["object"], [fact["object"]]))
        }
        kinds = defaultdict(set)
        for a, relation, b in document["relations"]:
            kinds[frozenset((a, b))].add(relation)
        for pair, between in kinds.items():
            kind = "geographic" if between <= GEOGRAPHIC else "other"
            counts.update([kind, *[f"{kind} found"] * (pair in joined)])
    print(f"{len(facts)} facts; related pairs: {dict(sorted(counts.items()))}")


def labelled_as(document: Json, names: list[str]) -> list[int]:
    """The numbers of the document's entities that have one of the names."""
    return [
        number
        for number, entity in enumerate(document["entities"])
        if any(plain(a) == plain(b) or is_same_date(a, b) for a in names for b in entity["names"])
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description="Score the graph that an LLM builds.")
    parser.add_argument("--space", default="default")
    commands = parser.add_subparsers(required=True)
    command = commands.add_parser("changes")
    command.add_argument("documents", type=Path)
    command.add_argument("labels", type=Path)
    command.add_argument("--answer", action="store_true")
    command.set_defaults(run=changes)
    command = commands.add_parser("relations")
    command.add_argument("folder", type=Path)
    command.add_argument("--documents", type=int, default=20)
    command.set_defaults(run=relations)
    options = parser.parse_args()
    with Memory() as memory:
        options.run(memory, options)


if __name__ == "__main__":
    main()
