"""Entities and communities as a person likes to read them."""

from rich.console import Console
from rich.text import Text
from rich.tree import Tree

from graphmem.cli.base import counted, inert
from graphmem.cli.show import reflowed
from graphmem.cli.terminal import say, short_path
from graphmem.limits import PATH_HOPS
from graphmem.results import (
    CommunityDetail,
    CommunityTree,
    Entity,
    EntityDetail,
    EntityEdit,
    EntityMatch,
    Fact,
    Path,
    Quote,
    SourceQuote,
    TimelineEntry,
)


def entity(found: EntityDetail) -> None:
    say(
        (found.full_name, "bold"),
        (f"  {found.type}, in {counted(found.mentions, 'chunk')}, id {found.id}", "dim"),
    )
    if found.description:
        say(found.description, indent=2)
    for merge in found.merges:
        say(f"also {merge.name}", (f": {merge.why}", "dim"), indent=2)
    _namesakes(found.namesakes)
    if found.facts:
        say(("\nFacts", "bold"))
        facts(found.facts, indent=2)
    if found.neighbours:
        say(("\nNeighbours", "bold"))
        say(", ".join(each.full_name for each in found.neighbours), indent=2)
    if found.communities:
        say(("\nCommunity", "bold"))
        say(" > ".join(community.title for community in found.communities), indent=2)


def path(found: Path) -> None:
    if found.entities:
        say((" → ".join(each.full_name for each in found.entities), "bold"))
    else:
        say(f"There is no path of {PATH_HOPS} hops or fewer.")
    _namesakes(found.namesakes)
    for number, hop in enumerate(found.hops, 1):
        say((f"\n{number}. ", "cyan"), str(hop))
        for quote in hop.evidence[:1]:
            say(_quoted(quote), (f"  {short_path(quote.source_id)}", "dim"), indent=3)


def tree(branches: list[CommunityTree]) -> None:
    def grow(parent: Tree, branch: CommunityTree) -> None:
        size = f"  {counted(branch.size, 'chunk')}, id {branch.id}\n"
        label = Text.assemble((inert(branch.title), "bold"), (size, "dim"), inert(branch.summary))
        node = parent.add(label)
        for child in branch.children:
            grow(node, child)

    root = Tree("Communities", guide_style="dim")
    for branch in branches:
        grow(root, branch)
    Console(highlight=False).print(root)


def entities(found: list[EntityMatch]) -> None:
    if not found:
        say("No entity was found.")
    for each in found:
        alias = f", also {each.matched}" if each.matched not in ("", each.name) else ""
        details = f"  {each.type}{alias}, in {counted(each.mentions, 'chunk')}, id {each.id}"
        say((each.full_name, "bold"), (details, "dim"))
        if each.description:
            say(each.description, indent=2)


def facts(found: list[Fact], indent: int = 0) -> None:
    for fact in found:
        where = ", ".join(map(short_path, fact.source_ids[:3]))
        say(str(fact), (f"  {where}", "dim"), indent=indent)


def timeline(entries: list[TimelineEntry]) -> None:
    for entry in entries:
        date = (f"{entry.date:<12}", "cyan")
        if fact := entry.fact:
            say(date, f"{entry.kind}: {fact.subject} {fact.predicate} {fact.object}")
        elif source := entry.source:
            say(date, _quoted(source), (f"  {short_path(source.source_id)}", "dim"))


def sources(found: list[SourceQuote]) -> None:
    for each in found:
        date = f", {each.timestamp.date()}" if each.timestamp else ""
        where = short_path(each.source_id) + date
        say(*([(each.title, "bold"), (f"  {where}", "dim")] if each.title else [(where, "bold")]))
        say(_quoted(each), indent=2)


def community(found: CommunityDetail, quotes: list[SourceQuote]) -> None:
    counts = (found.source_count, found.size, found.entity_count)
    holds = ", ".join(map(counted, counts, ("source", "chunk", "entity")))
    say((found.title, "bold"), (f"  {holds}", "dim"))
    if found.ancestors:
        say((f"In {' > '.join(each.title for each in found.ancestors)}", "dim"), indent=2)
    say(found.summary, indent=2)
    for finding in found.findings:
        where = ", ".join(map(short_path, finding.source_ids))
        say(f"• {finding.text}", (f"  {where}", "dim"), indent=2)
    say()
    sources(quotes)


def edits(found: list[EntityEdit]) -> None:
    if not found:
        say("No entity has been merged or split by hand.")
    for each in found:
        say(_edit(each), (f"  {each.made_at:%Y-%m-%d %H:%M} UTC, id {each.id}", "dim"))


def undone(edit: EntityEdit) -> None:
    say(("Undone: ", "bold"), _edit(edit))


def _edit(edit: EntityEdit) -> str:
    one, other = (e.full_name if e else "a deleted name" for e in (edit.entity, edit.other))
    return f"Merged {other} into {one}" if edit.action == "merge" else f"Split {other} from {one}"


def _quoted(quote: Quote) -> str:
    return f"“{' '.join(reflowed(quote.text).split())}”"


def _namesakes(others: list[Entity]) -> None:
    if others:
        say("Not to be confused with: ", "; ".join(f"{e.full_name}, id {e.id}" for e in others))
