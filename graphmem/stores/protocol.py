"""What graphmem asks of a store."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple, Protocol, TypeVar

from msgspec import Struct

from graphmem.errors import Unavailable
from graphmem.rows import Head, Recipe, Row

# Of the store as a whole. Each space also lists its own migrations, in its `Head`.
FORMAT = 2
LOCK_SECONDS = 120  # that a writer waits for another

R = TypeVar("R", bound=Row)


class ChunkEntry(Struct, gc=False):
    """The fields of a chunk that a snapshot loads."""

    id: str
    vector: bytes = b""
    features: bytes = b""
    embedder: str = ""
    recipe: Recipe = Recipe()


class Window(NamedTuple):
    """Which rows of each group to read: those of order `first` to `last`, both included."""

    first: int = -(2**63)
    last: int = 2**63 - 1
    limit: int = 2**31 - 1
    backwards: bool = False


EVERYTHING = Window()


class Reader(Protocol):
    """The rows of one space."""

    def get(self, type: type[R], ids: Iterable[str]) -> dict[str, R]:
        """Those of the rows that exist."""

    def ids(self, type: type[Row], digests: Iterable[str]) -> list[str]:
        """The ids of the rows that exist, from the `digest` of each."""

    def members(self, type: type[R], groups: Iterable[str], window: Window = ...) -> list[R]:
        """The rows of some groups, each group in order."""

    def count(self, type: type[Row], group: str | None = None) -> int: ...

    def scan(self, type: type[R]) -> Iterator[R]:
        """Every row, a page at a time, in an order that depends only on their ids."""

    def entries(self, ids: Iterable[str] | None = None) -> Iterator[ChunkEntry]:
        """Of some chunks, or of all."""

    def dependents(self, source_ids: Iterable[str]) -> list[Row]:
        """The rows that rest on one of these sources."""

    def one(self, type: type[R], id: str) -> R | None:
        return self.get(type, [id]).get(id)


class Writer(Reader, Protocol):
    """A transaction on one space. It reads its own writes."""

    def put(self, type: type[R], rows: Sequence[R]) -> None: ...

    def delete(self, type: type[Row], ids: Iterable[str]) -> None: ...


class Store(Protocol):
    transaction_chunks: int  # the most that one transaction should write or delete

    @property
    def is_read_only(self) -> bool: ...

    def heads(self) -> list[Head]:
        """Of every space, by name."""

    def spaces_with(self, type: type[Row], groups: Sequence[str]) -> list[str]:
        """The names of the spaces that have a row in one of these groups."""

    def reader(self, space: str) -> Reader:
        """It waits for no writer. Each row that it gives is whole, but one may show before the
        rest of its transaction. Once the `Head` has been read, all that had begun to show is there.
        """

    def frozen(self, space: str) -> AbstractContextManager[Reader]:
        """A reader that sees no later write, and keeps no other space's writer waiting."""

    def writer(self, space: str) -> AbstractContextManager[Writer]:
        """Waits for the space's other writers, in any process. Durable on a clean exit."""

    def scrub(self) -> None:
        """Clear deleted rows out of the store's logs, where the store allows that."""

    def check_room(self) -> None:
        """Raise `Unavailable` if the disk is known to be full."""

    def verify(self) -> int:
        """Read every row, and raise `Damaged` if one is not as written. Returns their number."""

    def close(self) -> None: ...


def check_format(found: int) -> None:
    if found > FORMAT:
        raise Unavailable(
            f"The store has format {found}, and this graphmem reads up to {FORMAT}: upgrade it."
        )
