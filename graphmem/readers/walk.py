"""Find the files that a list of paths stands for."""

import os
import re
import stat
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from graphmem.readers.ignore_rules import IgnoreRules, rules_above
from graphmem.readers.items import Effect, Problem, Skipped

STORE_FILE = "graphmem.db"
_PACKAGE_FOLDERS = {"node_modules", "__pycache__", "site-packages", "bower_components", "__MACOSX"}
_ASSET = re.compile(
    r"\.(?:css|scss|sass|less|[cm]?js|map|lock|webmanifest|ico|woff2?|[ot]tf|eot)$"
    r"|^(?:package-lock\.json|pnpm-lock\.yaml|go\.sum|sitemap\.xml|robots\.txt|search_index\.json)$"
    r"|(?:^|[-_. ])(?:logo|favicon|icon)s?(?:[-_. ].*)?\.(?:png|jpe?g|gif|webp)$",
    re.IGNORECASE,
)


class Found(NamedTuple):
    where: str  # as the user reached it
    path: Path  # resolved
    named: bool  # rather than met in a folder


def walk(
    paths: Iterable[str | Path], store: Path | None, exclude: Sequence[str] = ()
) -> Iterator[Found | Problem | Skipped]:
    """Each file once, depth first and in sorted order."""
    named = {_resolve(path): path for path in sorted(map(Path, paths), reverse=True)}
    store = store and _resolve(store)
    seen: set[Path] = set()
    waiting = [(path, True, IgnoreRules(), IgnoreRules()) for path in named.values()]
    while waiting:
        path, is_named, ignored, excluded = waiting.pop()
        real, where = _resolve(path), path_text(path)
        if real in seen or (real in named and not is_named):
            continue
        try:
            cause = None if is_named else _reason_to_skip(path, real, ignored, excluded)
            if cause := cause or _reason_to_pass(path, real, store, is_named):
                if is_named:
                    yield Problem(where, cause, path_text(real), "unread")
                else:  # a link is what is left out, not what it leads to
                    own = _resolve(path.parent) / path.name if path.is_symlink() else real
                    yield Skipped(where, cause, path_text(own), "excluded")
                continue
            seen.add(real)
            if real.is_dir():
                if is_named:
                    ignored, excluded = (
                        rules_above(path),
                        IgnoreRules().with_patterns(exclude, path),
                    )
                ignored, children = ignored.inside(path), sorted(path.iterdir(), reverse=True)
                waiting += [(child, False, ignored, excluded) for child in children]
            else:
                yield Found(where, real, is_named)
        except OSError as error:
            effect: Effect = "missing" if isinstance(error, FileNotFoundError) else "unread"
            yield Problem(where, f"{error.strerror}.", path_text(real), effect)


def _reason_to_skip(
    path: Path, real: Path, ignored: IgnoreRules, excluded: IgnoreRules
) -> str | None:
    """Why a walk leaves out what it would read if it were asked for by name."""
    if path.name.startswith("."):
        return "It is hidden."
    if path.name.startswith("~$"):
        return "It is an Office lock file."
    if path.is_symlink() and not path.exists():
        return "It is a link that leads nowhere."
    if path.is_symlink() and real in _resolve(path.parent).parents:
        return "It is a link to a folder above it."
    if excluded.match(path):
        return "It is excluded."
    if ignored.match(path):
        return "A .gitignore file leaves it out."
    if path.name in _PACKAGE_FOLDERS if path.is_dir() else _ASSET.search(path.name):
        return "It is an asset of a site or a program, not a document."
    return None


def _reason_to_pass(path: Path, real: Path, store: Path | None, is_named: bool) -> str | None:
    mode = path.stat().st_mode
    if path.name.startswith(STORE_FILE):
        return "It is a graphmem store."
    if stat.S_ISDIR(mode):
        # A folder that was asked for may hold documents beside a store's files.
        is_store = real == store or (real / STORE_FILE).exists()
        return "It is a graphmem store." if is_store and not is_named else None
    return None if stat.S_ISREG(mode) else "It is not a regular file."


def _resolve(path: Path) -> Path:
    return Path(os.path.realpath(path))  # unlike Path.resolve, it does not raise on a loop


def path_text(path: Path) -> str:
    """The path as text that can be stored, even if its name is not UTF-8."""
    return os.fsencode(path).decode(errors="backslashreplace")


def real_path(path: str | Path) -> str:
    """The name under which a file or a folder is known, whether or not it exists."""
    return path_text(_resolve(Path(path)))
