"""A round of upkeep on one space."""

from bisect import insort
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from graphmem.agents import archive, duplicates, episodes, forgetting, reflection
from graphmem.agents.duplicates import MergedNote
from graphmem.agents.importance import score_notes
from graphmem.agents.notes import NOTE_KINDS, Note, all_of_kinds, as_note, moment_of
from graphmem.agents.policy import Policy, read_policy
from graphmem.communities.update import update_communities
from graphmem.errors import BadReply, GraphmemError, Unavailable
from graphmem.ingest.queue import LEARNERS
from graphmem.models.chat import Chat
from graphmem.models.parallel import as_finished, threads
from graphmem.models.usage import Meter, Usage
from graphmem.rows import Source
from graphmem.spaces import Space
from graphmem.spaces.leases import exclusively
from graphmem.stores.protocol import LOCK_SECONDS


@dataclass
class Upkeep:
    """What a round did. A dry run tells what it would do, as far as it can without a model."""

    space: str
    dry_run: bool
    expired: list[str] = field(default_factory=list)  # conversations; a dry run leaves them out
    restored: list[str] = field(default_factory=list)  # since what stood in for them has gone
    purged: list[str] = field(default_factory=list)
    merged: list[MergedNote] = field(default_factory=list)
    suspects: int = 0  # in a dry run: further pairs that the LLM would judge
    consolidated: list[str] = field(default_factory=list)  # messages
    episodes: list[Note] = field(default_factory=list)
    reflected_on: list[str] = field(default_factory=list)
    insights: list[Note] = field(default_factory=list)
    forgotten: list[str] = field(default_factory=list)
    digests: list[Note] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)  # steps that the next round will try again
    usage: Usage = field(default_factory=Usage)


def preview(space: Space) -> Upkeep:
    report, policy = Upkeep(space.name, dry_run=True), read_policy(space)
    returning = _stranded(space)
    report.restored = _ids(returning)
    report.purged = _ids(_due_for_purge(space, policy))
    live = all_of_kinds(space, {"note", *(policy.kinds if policy else ())})
    repeats = _repeats(space)
    report.merged = [MergedNote(older.id, newer.id) for older, newer in repeats]
    leaving = {merged.id for merged in report.merged}
    live = sorted((s for s in live + returning if s.id not in leaving), key=moment_of)
    if chat := space.models.chats.get("summary"):
        report.consolidated = [each.id for part in episodes.due(space, chat) for each in part]
        report.suspects = len(duplicates.merge_candidates(space, _notes(live)))
        report.reflected_on = _ids(
            reflection.due(space, _notes(live) + episodes.episodes_in(space))
        )
    if policy:
        named = [source for source in live if source.kind in policy.kinds]
        report.forgotten = _ids(forgetting.due_to_forget(space, policy, named))
    return report


def maintain(space: Space) -> Upkeep:
    """The purge comes first, so that what a round archives can be restored until the next."""
    report, policy = Upkeep(space.name, dry_run=False), read_policy(space)
    if returning := _stranded(space):
        report.restored = archive.unforget(space, _ids(returning))
    if due := _due_for_purge(space, policy):
        report.purged = archive.purge(space, due)
    with exclusively(space, LEARNERS, LOCK_SECONDS), space.spending() as meter:
        _consolidate(space, report, meter)
        if policy:
            with _noting_failure(report):
                _forget(space, policy, report, meter)
    update_communities(space)
    report.usage = meter.usage
    return report


def _consolidate(space: Space, report: Upkeep, meter: Meter) -> None:
    if unscored := [note for note in all_of_kinds(space, ["note"]) if note.importance is None]:
        with _noting_failure(report):
            score_notes(space, unscored)
    report.merged = duplicates.merge(space, _repeats(space))
    if chat := space.models.chats.get("summary"):
        with _noting_failure(report):
            report.merged += duplicates.merge_rewordings(
                space, all_of_kinds(space, ["note"]), chat, meter
            )
        with _noting_failure(report):
            _write_episodes(space, report, chat, meter)
        if new := reflection.due(
            space, all_of_kinds(space, ["note"]) + episodes.episodes_in(space)
        ):
            with _noting_failure(report):
                report.insights = list(map(as_note, reflection.reflect(space, new, chat, meter)))
                report.reflected_on = _ids(new)


def _repeats(space: Space) -> list[duplicates.Pair]:
    said = duplicates.repeated_messages(space, all_of_kinds(space, ["message"]))
    return duplicates.repeats(space, all_of_kinds(space, ["note"])) + said


def _write_episodes(space: Space, report: Upkeep, chat: Chat, meter: Meter) -> None:
    def write(messages: list[Source]) -> Source | None:
        with _noting_failure(report, (BadReply,)):
            return episodes.consolidate(space, messages, chat, meter)
        return None

    with threads(width := space.settings.llm_concurrency) as pool:
        for written in as_finished(pool, write, episodes.due(space, chat), width):
            for episode in filter(None, written):
                insort(report.episodes, as_note(episode), key=lambda each: str(each.timestamp))
                report.consolidated += episode.evidence


def _forget(space: Space, policy: Policy, report: Upkeep, meter: Meter) -> None:
    due = forgetting.due_to_forget(space, policy, all_of_kinds(space, policy.kinds))
    # A digest of digests would be one more to forget, round after round.
    # Messages have their episodes.
    digested = [s for s in due if policy.digest and s.kind not in ("digest", "message")]
    plain = [s for s in due if not policy.digest or s.kind in ("digest", "message")]
    report.forgotten = forgetting.archive_all(space, plain)
    chat = space.models.chats.get("summary")
    for notes in forgetting.digest_batches(digested, chat):
        with _noting_failure(report, (BadReply,)):
            if digest := forgetting.compress(space, notes, chat, meter):
                report.digests.append(as_note(digest))
                report.forgotten += digest.evidence


@contextmanager
def _noting_failure(
    report: Upkeep, kinds: tuple[type[GraphmemError], ...] = (BadReply, Unavailable)
) -> Iterator[None]:
    """A model that fails costs its own step, and not those that need no model."""
    try:
        yield
    except kinds as error:
        if str(error) not in report.problems:
            report.problems.append(str(error))


def _stranded(space: Space) -> list[Source]:
    gone = all_of_kinds(space, [*NOTE_KINDS, "document", "message"], archived=True)
    return archive.stranded(space.rows, gone)


def _due_for_purge(space: Space, policy: Policy | None) -> list[Source]:
    if not policy or policy.purge_after_days is None:
        return []
    return archive.due_for_purge(space, policy.purge_after_days)


def _notes(sources: list[Source]) -> list[Source]:
    return [source for source in sources if source.kind == "note"]


def _ids(sources: list[Source]) -> list[str]:
    return [source.id for source in sources]
