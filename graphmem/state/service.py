"""The rows of keys, of files, and of work that is under way."""

from datetime import datetime
from pathlib import PurePath
from typing import Any, Self

from graphmem.rows import Source
from graphmem.state.base import ALL, StateRow
from graphmem.text.ids import digest, hashed

SYSTEM = ""  # the space that holds the keys; no caller can give this name


class StoredKey(StateRow, kw_only=True):
    is_exported = False

    digest: str
    name: str
    write: list[str]
    read: list[str]
    admin: bool
    created_at: datetime
    where: dict[str, Any] = {}

    @property
    def group(self) -> str:
        return ALL


class KeysRequired(StateRow, kw_only=True):
    """It exists from the first key on, until the owner opens the store."""

    is_exported = False


class Spending(StateRow, kw_only=True):
    calls: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0


class StoredFile(StateRow, kw_only=True):
    """A file that has sources here. Its id is the digest of its path, or of an upload's name."""

    folders: list[str] = []  # the digests of those that it lies in
    is_upload: bool = False
    uploading: dict[str, str] = {}  # by the digest of a key's filter, the job that began last
    # As of its last ingest from a disk:
    mount: str = ""  # the digest of its mount point
    fingerprint: str = ""  # of its bytes
    reading: str = ""  # a digest of how it was read; empty if there was anything to report
    contents: str = ""  # the hashes of its entries, joined by exclusive or

    @classmethod
    def of(cls, name: str, is_upload: bool = False) -> Self:
        folders = [digest(str(folder)) for folder in PurePath(name).parents[-MOST_FOLDERS:]]
        return cls(id=digest(name), folders=folders, is_upload=is_upload)

    @property
    def group(self) -> str | None:
        return self.fingerprint or None


MOST_FOLDERS = 256  # an upload's name can be all slashes


class FileEntry(StateRow, kw_only=True):
    """One source of a file. It holds only digests, and its id is that of the source's."""

    file: str
    text: str  # empty for a message, which cannot be purged
    labels: str  # of all else that the file says of it
    scope: str = ""  # of the filter of the key that sent it

    @classmethod
    def of(cls, source: Source, scope: str = "") -> Self:
        text, is_document = digest(source.text), source.kind == "document"
        said = (source.title, source.timestamp, source.metadata, source.parts, source.chunking)
        labels = repr((text, said, source.conversation, source.speaker, source.role))
        return cls(
            id=digest(source.id),
            file=digest(source.origin),
            text=text if is_document else "",
            labels=digest(labels),
            scope=scope,
        )

    @property
    def group(self) -> str:
        return self.file

    @property
    def hash(self) -> int:
        return hashed(self.id + self.labels)


class UploadsNamed(StateRow, kw_only=True):
    """In a space of store format 1, the sources of uploads have an `origin` only since then."""

    since: datetime


class StoredJob(StateRow, kw_only=True):
    accepted_at: datetime
    sources: list[str]  # digests, since an id must not outlive its source
    problems: list[tuple[str, str]] = []  # where, and the cause
    skipped: list[tuple[str, str]] = []
    held_back: list[tuple[str, str]] = []  # the digest of a source's id, and why it is not shown
    repeated: list[str] = []  # the digests of ids that were used twice
    removed: int = 0
    scope: dict[str, Any] = {}  # the filter of the key that sent it

    @property
    def group(self) -> str:
        return TROUBLED if self.problems or self.skipped or self.repeated else ALL

    @property
    def order(self) -> int:
        return int(self.accepted_at.timestamp())


TROUBLED = "troubled"  # the group of the jobs whose notices name a file


class JobPage(StateRow, kw_only=True):
    """Further `sources` of a job that took several transactions to accept."""

    job: str
    number: int
    sources: list[str]

    @property
    def group(self) -> str:
        return self.job

    @property
    def order(self) -> int:
        return self.number


class Removal(StateRow, kw_only=True):
    """It is written with each deletion, and goes once all that follows from that is done."""

    is_exported = False

    token: str  # tells it from that of a later deletion

    @property
    def group(self) -> str:
        return ALL


class Deletion(StateRow, kw_only=True):
    """A request to delete that takes several transactions."""

    is_exported = False

    files: list[str]  # the digests of their names
    sources: list[str] = []  # and of the ids of others
    scope: dict[str, Any] = {}  # the filter of the key that asked for it

    @classmethod
    def table(cls) -> str:
        return "FileDeletion"

    @property
    def group(self) -> str:
        return ALL


class RefusedUpload(StateRow, kw_only=True):
    """The latest upload of a name, if nothing of it could be read."""

    is_exported = False

    name: str
    cause: str
    refused_at: datetime
    scope: dict[str, Any] = {}  # the filter of the key that sent it

    @property
    def group(self) -> str:
        return ALL

    @property
    def order(self) -> int:
        return round(self.refused_at.timestamp() * 1e6)


class Lease(StateRow, kw_only=True):
    """Work that one process is paying for, and that others leave alone until `expires`."""

    is_exported = False

    items: list[str]
    expires: float  # in Unix seconds
    machine: str
    process: int

    @property
    def group(self) -> str:
        return ALL
