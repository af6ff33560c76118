"""Cut a source into chunks that fit the embedder's window.

A span that is too long is cut at its strongest boundary, and among equals at the one whose next
words hash highest. Cuts thus depend on the text near them, not on where the previous chunk ended,
so an edit leaves the other chunks as they were.

A table is cut between its rows. A chunk that begins below the table's caption or header has them at
the end of its `section`, so that it is understood alone and still is an exact span of the source.
"""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from graphmem.analysis.sentences import sentence_spans
from graphmem.ingest.fences import outside_fences
from graphmem.ingest.table_spans import TableSpan, find_tables
from graphmem.models.embedding import Embedder
from graphmem.readers.blobs import find_blobs
from graphmem.rows import Chunk, Source
from graphmem.text.ids import hashed, make_id

Span = tuple[int, int]

VERSION = 4  # raised whenever some text would be cut or labelled differently

HEADER_TOKENS = 40  # the most that a title and section path take of the window
LONGEST_WORD = 128  # characters
LONGEST_BLOB = 1000  # characters of encoded data that are indexed; a key or a token is shorter
BLOB_START = 16
TIME_WINDOW = timedelta(minutes=10)
SHIFT = 0.75  # by meaning, a cut needs neighbours this much less alike than usual

_HASHED_LINE = re.compile(r"^(#++)([ \t]*+)(.*)", re.MULTILINE)
_FRONT_MATTER = re.compile(r"---\r?\n(?:#.*\n)*+[\w-]+:(?:.*\n){1,200}?---")
_STAMPED_LINE = re.compile(r"^\W?(\d{4}-\d\d-\d\d[T ]\d\d:\d\d(?::\d\d)?)", re.MULTILINE)
_ROW_LABEL = re.compile(r"\brow \d+$")
_PAGE_LABEL = re.compile(r"page (\d+)")
_NOT_SPACE = re.compile(r"\S")
_LINE = re.compile(r"\S.*")


class Heading(NamedTuple):
    start: int
    end: int
    path: list[str]


def split(source: Source, embedder: Embedder) -> list[Chunk]:
    headings = _headings(source.text)
    tables = find_tables(source.text)
    table_starts = [table.start for table in tables]
    heading_starts = [heading.start for heading in headings]
    part_starts = [part.start for part in source.parts]
    is_sheet = len(source.parts) > 1 and _ROW_LABEL.search(source.parts[0].label) is not None
    provenance = source.provenance()
    chunks: list[Chunk] = []
    blobs = dict(_blob_spans(source.text))
    cuts = {*_hard_cuts(source, headings, tables, embedder), *blobs, *blobs.values()}
    for first, last in _outside(blobs, sorted(cuts)):
        above = bisect_right(heading_starts, last - 1)
        path = headings[above - 1].path if above else []
        before = bisect_right(table_starts, last - 1)
        table = tables[before - 1] if before and tables[before - 1].end > first else None
        longest = _header(
            source.title, path + (table.labels(last) if table else []), source.speaker
        )
        room = embedder.window - 3 - min(len(embedder.token_starts(longest)), HEADER_TOKENS)
        by_rows = is_sheet or table is not None
        for start, end in _fit(source.text, first, last, room, embedder, by_rows=by_rows):
            section = path + (table.labels(start) if table else [])
            chunk = Chunk(
                id="",
                source_id=source.id,
                ordinal=len(chunks),
                start=start,
                end=end,
                text=source.text[start:end],
                section=section,
                location=_location(source, part_starts, start, end),
                **provenance,
            )
            chunks.append(chunk)
    for chunk, id in zip(chunks, usual_ids(chunks), strict=True):
        chunk.id = id
    return chunks


def usual_ids(chunks: list[Chunk]) -> Iterator[str]:
    """Of all the chunks of a source, in order. Those of a moved file keep the ids they had."""
    repeats = Counter[str]()
    for chunk in chunks:
        repeats[chunk.text] += 1
        yield make_id(chunk.source_id, *content_of(chunk), str(repeats[chunk.text]))


def content_of(chunk: Chunk) -> tuple[str, str]:
    """All that its vector and its extraction are made from."""
    return _header(chunk.title, chunk.section, chunk.speaker), chunk.text


def embedded_text(chunk: Chunk, embedder: Embedder) -> str:
    """What the embedder reads of a chunk: where it comes from, then its text."""
    header = _header(chunk.title, chunk.section, chunk.speaker)
    if len(header) > HEADER_TOKENS and len(starts := embedder.token_starts(header)) > HEADER_TOKENS:
        header = header[: starts[HEADER_TOKENS]]
    return f"{header}: {chunk.text}" if header else chunk.text


def page_number(location: str) -> int | None:
    """The page on which a location such as "page 3" begins, if it names one."""
    page = _PAGE_LABEL.match(location)
    return int(page[1]) if page else None


def _header(title: str, section: list[str], speaker: str) -> str:
    return ", ".join(dict.fromkeys(filter(None, [title, *section, speaker])))[:1000]


def _blob_spans(text: str) -> Iterator[Span]:
    """Long encoded data, less its start, which shows a reader that something stood there."""
    spans = find_blobs(text)
    return ((start + BLOB_START, end) for start, end in spans if end - start > LONGEST_BLOB)


def _outside(blobs: dict[int, int], cuts: list[int]) -> Iterator[Span]:
    """The spans between the cuts, but for those in a blob. `blobs` maps starts to ends."""
    blob_end = 0
    for first, last in pairwise(cuts):
        blob_end = blobs.get(first, blob_end)
        if first >= blob_end:
            yield first, last


def _headings(text: str) -> list[Heading]:
    front = _FRONT_MATTER.match(text)
    lines = [m for m in outside_fences(_HASHED_LINE, text) if not front or m.start() > front.end()]
    fewest = 2 if _are_comments(text, lines) else 1
    headings = []
    trail: list[tuple[int, str]] = []
    for match in lines:
        hashes, space, title = match.groups()
        if space and title.strip() and fewest <= len(hashes) <= 6:
            trail = [step for step in trail if step[0] < len(hashes)]
            trail.append((len(hashes), title.removesuffix(" " + hashes).strip()[:200]))
            headings.append(Heading(match.start(), match.end(), [name for _, name in trail]))
    return headings


def _are_comments(text: str, lines: list[re.Match[str]]) -> bool:
    """Whether one `#` opens a comment in this text, as in a script or a file of settings.

    Comments often run over several lines, and top-level headings hardly ever follow each other.
    """
    singles = [line for line in lines if line[1] == "#"]
    runs_on = sum(
        a.end() + 1 == b.start() and all(m[2] or not m[3] for m in (a, b))
        for a, b in pairwise(singles)
    )
    return text.startswith("#!") or runs_on * 4 > len(singles)


def _hard_cuts(
    source: Source, headings: list[Heading], tables: list[TableSpan], embedder: Embedder
) -> list[int]:
    """Offsets that no chunk crosses. A heading with nothing under it stays with the next."""
    text = source.text
    cuts = {0, len(text), *(heading.start for heading in headings[:1])}
    cuts.update(b.start for a, b in pairwise(headings) if text[a.end : b.start].strip())
    heading_ends = [heading.end for heading in headings]
    for table in tables:
        above = bisect_right(heading_ends, table.start)
        if not above or _NOT_SPACE.search(text, heading_ends[above - 1], table.start):
            cuts.add(table.start)
        cuts.add(table.end)
    cuts.update(part.start for part in source.parts if not _ROW_LABEL.search(part.label))
    if source.chunking == "meaning":
        cuts.update(_shifts_in_meaning(text, embedder))
    elif source.chunking == "time":
        cuts.update(_time_windows(text))
    return sorted(cuts)


def _shifts_in_meaning(text: str, embedder: Embedder) -> list[int]:
    spans = sentence_spans(text)
    if len(spans) < 4:
        return []
    vectors = embedder.embed([text[start:end] for start, end in spans])
    # Two sentences on each side, so that one stray sentence is no change of subject.
    padded = np.pad(vectors, ((1, 1), (0, 0)))
    pairs = padded[:-1] + padded[1:]
    pairs /= np.maximum(np.linalg.norm(pairs, axis=1, keepdims=True), 1e-9)
    alike = (pairs[:-2] * pairs[2:]).sum(axis=1)
    around = np.pad(alike, 1, constant_values=-np.inf)  # the outer gaps have one sentence a side
    dips = (alike < around[:-2]) & (alike <= around[2:])
    low = alike < SHIFT * np.median(alike)
    return [spans[gap + 1][0] for gap in np.flatnonzero(dips & low)]


def _time_windows(text: str) -> Iterator[int]:
    """The lines, stamped in ISO form, that open a new window."""
    opened: datetime | None = None
    for match in _STAMPED_LINE.finditer(text):
        try:
            moment = datetime.fromisoformat(match[1])
        except ValueError:
            continue
        if opened is None or abs(moment - opened) >= TIME_WINDOW:
            opened = moment
            yield match.start()


def _fit(
    whole: str, first: int, last: int, room: int, embedder: Embedder, by_rows: bool
) -> Iterator[Span]:
    text = whole[first:last]
    tokens = _tokens(text, embedder) if len(text) > room else np.empty(0, np.int64)
    cuts = [0, len(text)] if len(tokens) <= room else _soft_cuts(text, tokens, room, by_rows)
    for start, end in pairwise(cuts):
        piece = text[start:end]
        if stripped := piece.strip():
            start += first + len(piece) - len(piece.lstrip())
            yield start, start + len(stripped)


def _tokens(text: str, embedder: Embedder) -> np.ndarray:
    """A tokenizer makes one token of an endless word, which must be cut all the same."""
    starts = embedder.token_starts(text)
    bounds = np.concatenate([[0], starts, [len(text)]])
    long = np.flatnonzero(np.diff(bounds) > 2 * LONGEST_WORD)
    inside = [np.arange(bounds[at] + LONGEST_WORD, bounds[at + 1] - LONGEST_WORD, 8) for at in long]
    return np.sort(np.concatenate([starts, *inside])) if inside else starts


def _soft_cuts(text: str, tokens: np.ndarray, room: int, by_rows: bool) -> list[int]:
    spans = list(_row_spans(text, tokens, room)) if by_rows else sentence_spans(text)
    offsets = np.array([start for start, _ in spans[1:]], np.int64)
    ranks = np.array([_rank(text, a[1], b[0]) for a, b in pairwise(spans)], np.int64)
    at_token = np.searchsorted(tokens, offsets)

    def best_cut(low: int, high: int) -> tuple[int, int]:
        """A cut between two token numbers, as (token number, offset). Slivers are avoided."""
        for margin in (room // 3, 1):
            i, j = np.searchsorted(at_token, [low + margin, high - margin + 1])
            if i < j:
                ties = i + np.flatnonzero(ranks[i:j] == ranks[i:j].max())
                return int(at_token[best := ties[len(ties) // 2]]), int(offsets[best])
        middle = (low + high) // 2  # one long sentence: cut between words if there are any
        nearby = range(middle, max(low, middle - 20), -1)
        token = next((t for t in nearby if text[tokens[t] - 1].isspace()), middle)
        return token, int(tokens[token])

    cuts, stack = [0, len(text)], [(0, len(tokens))]
    while stack:
        low, high = stack.pop()
        if high - low > room:
            token, offset = best_cut(low, high)
            cuts.append(offset)
            stack += [(low, token), (token, high)]
    return sorted(cuts)


def _row_spans(text: str, tokens: np.ndarray, room: int) -> Iterator[Span]:
    """Each row whole, unless it is too long for any chunk."""
    for row in _LINE.finditer(text):
        first, last = np.searchsorted(tokens, row.span())
        if last - first <= room:
            yield row.span()
        else:
            yield from ((row.start() + a, row.start() + b) for a, b in sentence_spans(row[0]))


def _rank(text: str, gap_start: int, gap_end: int) -> int:
    strength = min(text.count("\n", gap_start, gap_end), 2)  # a sentence, a line or a paragraph
    return strength << 32 | hashed(text[gap_end : gap_end + 24]) >> 32


def _location(source: Source, part_starts: list[int], start: int, end: int) -> str:
    first, last = bisect_right(part_starts, start), bisect_right(part_starts, end - 1)
    if not last:
        return ""
    opening, closing = source.parts[max(first, 1) - 1].label, source.parts[last - 1].label
    return opening if opening == closing else f"{opening} to {closing}"
