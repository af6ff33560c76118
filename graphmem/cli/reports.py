"""What an ingest did and what a space holds, as a person likes to read it."""

from graphmem.cli.base import counted
from graphmem.cli.terminal import say, short_path, usage_text
from graphmem.ingest.rebuild import RebuildReport
from graphmem.ingest.report import Estimate, IngestReport, Notice
from graphmem.operations.status import Status

MOST_NOTICES = 20
CHANGES = ("added", "updated", "moved", "unchanged", "pruned")


def report(done: IngestReport, now: Status | None) -> None:
    _all_notices(done)
    if (changes := _changes(done)) or not done.usage.calls:
        say(("Sources: ", "bold"), changes or "none found")
    if done.usage.calls:
        read, wrote = counted(done.extracted, "chunk"), counted(done.summaries, "summary")
        say(("LLM: ", "bold"), f"read {read} and wrote {wrote}, in {usage_text(done.usage)}")
    if done.dropped_facts:
        dropped = counted(done.dropped_facts, "fact")
        say((f"Dropped {dropped} that the text does not bear out.", "dim"))
    if now:
        say((f"Space {now.space}: ", "bold"), _holdings(now))
    if done.stopped:
        say((done.stopped, "yellow"))
    if done.note:
        say((done.note, "dim"))


def estimate(found: Estimate) -> None:
    _all_notices(found)
    say(("Dry run: ", "bold"), _changes(found) or "none found")
    sources, chunks = counted(found.sources, "source"), counted(found.chunks, "chunk")
    say(f"{sources}, with {chunks} for {'the' if found.usage.calls else 'an'} LLM to read.")
    if not found.usage.calls:
        return
    say(("Estimate: ", "bold"), usage_text(found.usage))
    if found.cost is None:
        say(("Set GRAPHMEM_PRICE_INPUT and GRAPHMEM_PRICE_OUTPUT to see this in money.", "dim"))
    else:
        say(("Cost: ", "bold"), f"about {found.cost:,.4f}")


def status(found: Status) -> None:
    say((f"Space {found.space}: ", "bold"), _holdings(found))
    say(f"Embedder: {found.embedder or 'none yet'}", indent=2)
    unread = f"{found.waiting:,} not read, {found.failed:,} failed"
    say(f"LLM: {counted(found.extracted, 'chunk')} read, {unread}", indent=2)
    say(f"Usage: {usage_text(found.usage)}", indent=2)
    if found.pending:
        say(f"Waiting: {counted(found.pending, 'source')}", indent=2)
    if found.stale:
        say(f"Stale: {_stages(found.stale)}. See `graphmem rebuild --dry-run`.", indent=2)
    if found.set_aside:
        say(f"Set aside: {counted(found.set_aside, 'source')}. See `graphmem retry`.", indent=2)
    for failure in found.failures[:MOST_NOTICES]:
        say(("  Failed ", "red"), f"{failure.where}: {failure.cause}")


def rebuild(done: RebuildReport) -> None:
    _notices("Problem", "red", done.problems)
    say(
        (f"Space {done.space}: ", "bold"),
        f"stale: {_stages(done.stale)}" if done.stale else "up to date",
    )
    if done.embedded:
        size = f", of about {done.embedded_tokens:,} tokens" * done.dry_run
        verb = "Would embed" if done.dry_run else "Embedded"
        say(f"{verb} {counted(done.embedded, 'chunk')}{size}.", indent=2)
    if done.usage.calls:
        work = f"{counted(done.extracted, 'chunk')} and {counted(done.summaries, 'summary')}"
        cost = "" if done.cost is None else f", costing about {done.cost:,.4f}"
        verb = "would redo" if done.dry_run else "redid"
        say(f"The LLM {verb} {work}, in {usage_text(done.usage)}{cost}.", indent=2)
    elif done.stale and not done.embedded:
        say("No model is called for it.", indent=2)
    if done.stopped:
        say((done.stopped, "yellow"))


def _stages(stale: dict[str, int]) -> str:
    return ", ".join(
        f"{stage} of {counted(count, 'community' if stage == 'summaries' else 'chunk')}"
        for stage, count in stale.items()
    )


def _changes(done: IngestReport | Estimate) -> str:
    counts = {what: getattr(done, what) for what in CHANGES}
    return ", ".join(f"{count:,} {what}" for what, count in counts.items() if count)


def _all_notices(done: IngestReport | Estimate) -> None:
    """A remark on a part of a file says "FILE, place", and must not drown among skipped files."""
    _notices("Skipped", "dim", sorted(done.skipped, key=lambda notice: ", " not in notice.where))
    for name in done.vanished[:MOST_NOTICES]:
        say(("Vanished: ", "yellow"), short_path(name), err=True)
    if (more := len(done.vanished) - MOST_NOTICES) > 0:
        say(("Vanished: ", "yellow"), f"{more:,} more; --json lists them all.", err=True)
    if done.vanished and not done.pruned and not done.problems:
        say(("Their sources are kept until you pass --prune or delete them.", "dim"), err=True)
    _notices("Problem", "red", done.problems)


def _notices(kind: str, style: str, notices: list[Notice]) -> None:
    for notice in notices[:MOST_NOTICES]:
        say((f"{kind}: ", style), f"{short_path(notice.where)}: {notice.cause}", err=True)
    if (more := len(notices) - MOST_NOTICES) > 0:
        say((f"{kind}: ", style), f"{more:,} more; --json lists them all.", err=True)


def _holdings(found: Status) -> str:
    counts = (found.sources, found.chunks, found.entities, found.communities)
    return ", ".join(map(counted, counts, ("source", "chunk", "entity", "community")))
