"""The rows that say which names are one entity, and which facts may replace others."""

from typing import Literal

from graphmem.state.base import ALL, StateRow


class MergeRule(StateRow, kw_only=True):
    """A user merged the name with this id into another or, with no `joins`, undid a merge."""

    joins: str

    @property
    def group(self) -> str:
        return ALL


class SplitRule(StateRow, kw_only=True):
    tag: str

    @property
    def group(self) -> str:
        return ALL


class StoredEntityEdit(StateRow, kw_only=True):
    """What it takes to undo a user's merge or split. Like the rules, it has names' ids alone."""

    action: Literal["merge", "split"]
    made_ns: int
    entity: str  # that was kept, or split
    other: str  # that was merged into it, or set apart
    joined: dict[str, str | None] = {}  # each `MergeRule` that it wrote: its `joins` before, if any
    tag: str = ""  # of the `SplitRule`s that it wrote,
    made: list[str] = []  # and the names that those made

    @property
    def group(self) -> str:
        return ALL

    @property
    def order(self) -> int:
        return self.made_ns


class MergeVerdict(StateRow, kw_only=True):
    """The LLM's word on whether two names are one thing. Its id is a hash of theirs."""

    lesser: str = ""
    fuller: str = ""
    needs_context: bool = False  # the names alone are not alike enough to be asked about
    same: bool | None = None  # None until it has been asked
    # Its evidence: a chunk that showed the lesser name, one that showed the fuller, and so on.
    chunks: list[str] = []
    is_veto: bool = False  # they are surely not the same, though a keyless rule would merge them
    is_outdated: bool = False  # other chunks would be shown now

    @property
    def is_decisive(self) -> bool:
        return bool(self.same) or self.is_veto

    @property
    def group(self) -> str | None:
        if self.same is None or (self.is_outdated and not self.is_decisive):
            return UNJUDGED
        return OUTDATED if self.is_outdated else DECISIVE if self.is_decisive else None


UNJUDGED, DECISIVE, OUTDATED = "unjudged", "same", "outdated"


class NameBlock(StateRow, kw_only=True):
    """The names that have a word or a sound in common, of which its id is a hash."""

    names: list[str] = []


class Uncompared(StateRow, kw_only=True):
    """The facts of the dated chunk with this id are yet to be set beside those of other dates."""

    @property
    def group(self) -> str:
        return ALL
