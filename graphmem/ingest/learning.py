"""What follows indexing: extract, merge, compare, cluster and summarise."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from graphmem.communities import reports
from graphmem.communities.update import update_communities
from graphmem.errors import BudgetSpent, Unavailable
from graphmem.index.listing import unread_chunk_ids
from graphmem.ingest.change_judging import judge_changes
from graphmem.ingest.extracting import ExtractionJob
from graphmem.ingest.merge_judging import judge_merge_candidates
from graphmem.ingest.report import KEYLESS, IngestReport, Progress, quietly
from graphmem.models.chat import Chat
from graphmem.models.usage import Meter
from graphmem.spaces import Space
from graphmem.spaces.leases import Claims
from graphmem.spaces.space import usage_since
from graphmem.state.base import ALL
from graphmem.state.graph import UNJUDGED, MergeVerdict, Uncompared

# Up to so many chunks of one source cost one extraction call and at most three summaries.
SMALL_ADDITION = 6


@dataclass
class LearnOptions:
    sources: Collection[int] | None  # hashes of the ids of those to read; None for all
    meter: Meter = field(default_factory=Meter)
    progress: Progress = quietly
    cluster: str | None = None
    levels: int = 1  # of the hierarchy, that are summarised whatever it costs
    summarise: bool = True


def learn(space: Space, options: LearnOptions, report: IngestReport) -> None:
    """Chunks that failed before are tried again."""
    chats = space.models.chats
    if not (chats.get("extraction") or chats.get("summary")):
        report.note = KEYLESS
        options.progress("Clustering", 0, None)
        update_communities(space)
        return
    with paying(space, options.meter, report) as claims:
        ids = unread_chunk_ids(space.snapshot(), options.sources, failed=True)
        is_small = len(options.sources or ()) == 1 and 0 < len(ids) <= SMALL_ADDITION
        if chat := chats.get("extraction"):
            ExtractionJob(
                space, claims, options.meter, report, options.progress, options.cluster
            ).run(ids)
            judge(space, chat, options.meter, claims)
        options.progress("Clustering", 0, None)
        update_communities(space)
        if options.summarise and (chat := chats.get("summary")):
            options.progress("Summarising", 0, None)
            due = reports.due(space.snapshot(), options.levels, chat.window)
            due = due[: 3 if is_small else None]
            report.summaries += reports.write_summaries(space, due, chat, options.meter, claims)


def judge(space: Space, chat: Chat, meter: Meter, claims: Claims) -> None:
    """Which names are one thing, and then which facts replace others."""
    judge_merge_candidates(space, chat, meter, claims)
    judge_changes(space, chat, meter, claims)


def has_open_questions(space: Space) -> bool:
    """For the LLM, if there is one."""
    if not space.models.chats.get("extraction"):
        return False
    return bool(space.rows.count(MergeVerdict, UNJUDGED) or space.rows.count(Uncompared, ALL))


@contextmanager
def paying(space: Space, meter: Meter, report: IngestReport) -> Iterator[Claims]:
    """Work for the LLM. However it ends, its cost is counted and the space is left in order."""
    before = meter.usage
    with space.spending(meter), Claims(space) as claims:
        try:
            yield claims
        except BudgetSpent as error:
            update_communities(space)
            report.stopped = f"{error} Run it again to go on."
        except Unavailable as error:
            update_communities(space)
            raise Unavailable(f"{error} The text is searchable; a rerun finishes it.") from error
        finally:
            report.usage += usage_since(before, meter)
