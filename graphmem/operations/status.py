"""What a space holds, and what is still to be done in it."""

from dataclasses import dataclass, field

from graphmem.index.features import State
from graphmem.index.listing import count_by_state, count_visible
from graphmem.ingest import jobs
from graphmem.ingest.recipe import Stale
from graphmem.ingest.report import Notice
from graphmem.models.usage import Usage
from graphmem.rows import Pending, Source
from graphmem.spaces import Space


@dataclass
class Status:
    space: str
    revision: int
    embedder: str
    sources: int
    chunks: int
    entities: int
    communities: int
    pending: int  # sources that were accepted and are not finished
    extracted: int  # chunks that the LLM has read,
    waiting: int  # has not been asked to read,
    failed: int  # or could not read
    failures: list[Notice]  # of sources that were set aside, and then of those chunks
    usage: Usage
    set_aside: int = 0  # sources that could not be indexed
    stale: dict[str, int] = field(default_factory=dict)  # what `rebuild` would redo, by stage


@dataclass
class Totals:
    """Of one `Memory` since it was opened, in all spaces, background work included."""

    usage: Usage
    cache_hits: int


def status_of(space: Space) -> Status:
    """Under a key's filter, it counts only what that key can see."""
    snapshot, set_aside = space.snapshot(), jobs.set_aside(space, jobs.MOST_NOTICES)
    states = count_by_state(snapshot)
    status = Status(
        space=space.name,
        revision=snapshot.head.revision,
        embedder=snapshot.head.embedder,
        sources=space.rows.count(Source),
        chunks=sum(states.values()),
        entities=snapshot.hierarchy.entity_count,
        communities=len(snapshot.hierarchy.nodes),
        pending=jobs.count_waiting(space.rows),
        extracted=states[State.EXTRACTED],
        waiting=states[State.WAITING],
        failed=states[State.FAILED],
        failures=[Notice(each.id, each.failure) for each in set_aside] + jobs.unread_by_llm(space),
        usage=Usage(),
        set_aside=len(set_aside),
    )
    if space.scope:
        status.sources, status.entities, status.communities = count_visible(snapshot)
    else:
        status.usage, status.set_aside = space.usage(), space.rows.count(Pending, "failed")
        status.stale = Stale(snapshot, space.models).counts()
    return status
