"""Reading files, watching a folder and rebuilding, on a small and a large input.

    python scripts/benchmarks/files.py DATA [--store URL] [--only FEATURE...]

DATA holds `formats/`, `folders/quarterly-reports/files/` and `bbc/corpus.jsonl`, whose articles are
made into mail and into a folder of notes. The embedder is the stand-in of `synthetic.py`, so the
times are graphmem's own. The command line's include starting.
"""

import mailbox
import time
from collections.abc import Callable
from contextlib import closing
from email.message import EmailMessage
from itertools import count
from pathlib import Path
from unittest.mock import patch

from measuring import (
    Installation,
    Json,
    Service,
    installed,
    read_lines,
    report,
    seconds,
    store_options,
)
from synthetic import World

from graphmem import Memory, connect
from graphmem.analysis.names import keyless

FEATURES = ("pdf", "scan", "mail", "watch", "rebuild")
SMALL, LARGE = 10, 1000  # articles


def as_mailbox(articles: list[Json], file: Path) -> Path:
    with closing(mailbox.mbox(file)) as box:
        for each in articles:
            message = EmailMessage()
            message["From"], message["Subject"] = "desk@example.org", each["title"]
            message["Date"] = "Mon, 03 Jan 2005 09:00:00 +0000"
            message["Message-ID"] = f"<{each['id']}@example.org>"
            message.set_content(each["text"])
            box.add(message)
    return file


def as_folder(articles: list[Json], folder: Path) -> Path:
    folder.mkdir()
    for each in articles:
        (folder / f"{each['id']}.md").write_text(f"# {each['title']}\n\n{each['text']}")
    return folder


class Bench:
    def __init__(self, installation: Installation, memory: Memory, service: Service) -> None:
        self.installation, self.memory, self.service = installation, memory, service
        self._spaces = map(str, count())

    def ingest(self, name: str, file: Path) -> None:
        """Each way into a space of its own."""
        with connect(str(self.service.client.base_url)) as remote:
            ways: dict[str, Callable[[str], object]] = {
                "python": lambda space: self.memory.ingest(file, space),
                "client": lambda space: remote.ingest(file, space),
                "upload": lambda space: self._upload(file, space),
                "cli": lambda space: self.installation.run("ingest", file, "--space", space),
            }
            times = {way: seconds(work, space := next(self._spaces)) for way, work in ways.items()}
        chunks = self.memory.status(space).chunks
        report(name, kilobytes=file.stat().st_size // 1000, chunks=chunks, **times)

    def watch(self, folder: Path, space: str) -> None:
        """From saving a file until it is searchable."""
        with closing(self.memory.watch(folder, space)) as reports:
            files = next(reports).added
            (folder / "new.md").write_text("The ferry leaves at noon.")
            report("watch", files=files, python=seconds(next, reports))

    def rebuild(self, folder: Path, space: str) -> None:
        """Of every chunk's names, as after an upgrade."""
        self.memory.ingest(folder, space)
        with patch.object(keyless, "VERSION", keyless.VERSION + 1):
            took = seconds(self.memory.rebuild, space)
        report("rebuild", chunks=self.memory.status(space).chunks, python=took)

    def _upload(self, file: Path, space: str) -> None:
        address = f"/v1/spaces/{space}/files"
        job = self.service.client.post(
            address, params={"name": file.name}, content=file.read_bytes()
        )
        while self.service.call("GET", f"/jobs/{job.json()['id']}", space=space)["state"] != "done":
            time.sleep(0.05)


def main() -> None:
    parser = store_options(__doc__, keep=False)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", choices=FEATURES, default=FEATURES)
    options = parser.parse_args()
    formats, reports = options.data / "formats", options.data / "folders/quarterly-reports/files"
    articles = read_lines(options.data / "bbc/corpus.jsonl", LARGE)
    with installed(neo4j=options.store) as installation:
        World(SMALL).write(scratch := installation.folder)
        installation.overrides = {"embedder": f"onnx:{scratch / 'embedder'}"}
        files = {
            "pdf": [formats / "test.pdf", max(reports.iterdir(), key=lambda f: f.stat().st_size)],
            "scan": list(formats.glob("*_scan.pdf")),
            "mail": [as_mailbox(articles[:n], scratch / f"{n}.mbox") for n in (SMALL, LARGE)],
        }
        with installation.open() as memory, installation.serve() as service:
            memory.add(articles[:SMALL])
            service.add(articles[:SMALL], "served")
            bench = Bench(installation, memory, service)
            for name in filter(files.__contains__, options.only):
                for file in files[name]:
                    bench.ingest(name, file)
            for size in (SMALL, LARGE):
                folder = as_folder(articles[:size], scratch / f"notes-{size}")
                for name in ("watch", "rebuild"):
                    if name in options.only:
                        getattr(bench, name)(folder, folder.name)


if __name__ == "__main__":
    main()
