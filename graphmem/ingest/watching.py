"""Ingest some paths again whenever something in them changes."""

import threading
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from graphmem.errors import Busy, Unavailable
from graphmem.ingest.pipeline import Options
from graphmem.ingest.report import IngestReport, Notice
from graphmem.readers.walk import STORE_FILE

TICK_MS = 200
QUIET_MS = 300  # so that a file is saved, or a folder moved, before it is read
LONGEST_BURST_MS = 10_000
RETRY_SECONDS = 30


def watch(
    ingest: Callable[[Options], IngestReport], options: Options, stop: threading.Event
) -> Generator[IngestReport]:
    """The report of the first ingest, and of each later one that has something new to tell.

    Files that vanish meanwhile are pruned. Those that were gone before are only with `prune`.
    """
    last: IngestReport | None = None
    prunes_all, retry_at = options.prune, float("inf")
    with closing(_ticks(options.roots, stop)) as ticks:
        for has_changed in ticks:
            if not has_changed and time.monotonic() < retry_at:
                continue
            retry_at = float("inf")
            try:
                report = ingest(options)
            except (Unavailable, Busy) as error:
                if last is None:
                    raise
                retry_at = time.monotonic() + RETRY_SECONDS
                cause = f"{error} It is tried again in {RETRY_SECONDS} seconds."
                report = IngestReport(last.space, problems=[Notice(last.space, cause)])
            else:
                if not prunes_all:
                    gone = set(report.vanished)
                    gone &= gone if options.spared is None else set(options.spared)
                    options = replace(options, prune=True, spared=sorted(gone))
            if last is None or _is_news(report, last):
                yield report if last is None else _without_known(report, last)
            last = report


def _is_news(report: IngestReport, last: IngestReport) -> bool:
    counts = (report.added, report.updated, report.moved, report.pruned, report.usage.calls)
    return any(counts) or report.problems != last.problems


def _without_known(report: IngestReport, last: IngestReport) -> IngestReport:
    known = {(each.where, each.cause) for each in last.skipped}
    skipped = [each for each in report.skipped if (each.where, each.cause) not in known]
    return replace(report, skipped=skipped, note="")


def _ticks(paths: list[Path], stop: threading.Event) -> Generator[bool]:
    """Several times a second, whether anything has changed. The first says yes.

    A watcher follows a folder and not its path, so it starts anew when a path is replaced.
    """
    while not stop.is_set():
        stamps, is_first = list(map(_stamp, paths)), True
        with closing(_events([path for path in paths if path.is_dir()], stop)) as events:
            for has_changed in events:
                if list(map(_stamp, paths)) != stamps:
                    break
                yield has_changed or is_first
                is_first = False


def _events(folders: list[Path], stop: threading.Event) -> Generator[bool]:
    if not folders:
        while not stop.wait(QUIET_MS / 1000):
            yield False
        return
    import watchfiles

    try:
        changes: Iterator[object] = watchfiles.watch(
            *folders,
            watch_filter=lambda _, path: _may_matter(Path(path), folders),
            debounce=LONGEST_BURST_MS,
            step=QUIET_MS,
            stop_event=stop,
            rust_timeout=TICK_MS,
            yield_on_timeout=True,
            ignore_permission_denied=True,
        )
        yield from map(bool, changes)
    except FileNotFoundError:  # it went just now
        return
    except OSError as error:
        raise Unavailable(f"The folders cannot be watched: {error}.") from error


def _stamp(path: Path) -> tuple[int, ...]:
    """What tells a folder from one in its place, and a file from its next version."""
    try:
        status = path.stat()
    except OSError:
        return ()
    version = () if path.is_dir() else (status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    return (status.st_dev, status.st_ino, *version)


def _may_matter(path: Path, folders: list[Path]) -> bool:
    """A store inside a folder changes with every ingest, and must not set off the next."""
    inner = [path.relative_to(each).parts for each in folders if path.is_relative_to(each)]
    is_hidden = inner and all(any(part.startswith(".") for part in parts) for parts in inner)
    is_stored = any(part.startswith(STORE_FILE) for part in path.parts)
    return path.name == ".gitignore" or not (is_hidden or is_stored)
