"""Routes that put sources in and take them out, and are not in the table of operations."""

from itertools import chain
from typing import Annotated, Any

import fastapi
from fastapi import APIRouter, Depends, Query, Response
from fastapi.responses import StreamingResponse
from msgspec.json import Encoder
from pydantic import Field

from graphmem import limits
from graphmem.batching import batched
from graphmem.client.routes import WAIT_SECONDS, to_segment
from graphmem.documents import Document, Label, Request
from graphmem.errors import Busy, NotFound
from graphmem.ingest.jobs import Job
from graphmem.ingest.report import Estimate, IngestReport
from graphmem.operations.status import Status
from graphmem.readers import Layout
from graphmem.readers.lines import json_objects
from graphmem.rows import Chunking

from .bodies import Lines
from .routes import ADMIN, TAKES_BYTES, TAKES_LINES
from .web import SPACE, Segment, TheMemory, reply

router = APIRouter(prefix=SPACE, tags=["memory"])


class DocumentBatch(Request):
    documents: list[Document] = Field(max_length=limits.JOB_SOURCES, fail_fast=True)


class Upload(Request):
    name: Label = Field(
        description="Its ending tells the format; it replaces the file of this name."
    )
    text_field: str | None = None
    id_field: str | None = None
    title_field: str | None = None
    chunking: Chunking = "structure"
    date: str | None = Field(None, description="Of every source that has none of its own.")
    day_first: bool | None = Field(None, description="Whether 01/02/2024 is in February.")
    metadata: str = Field("{}", description="A JSON object, added to every source's own.")
    update_ids: bool = Field(False, description="Replace records of other files that share an id.")

    def layout(self) -> Layout:
        fields: dict[str, Any] = self.model_dump(exclude={"name", "metadata", "update_ids"})
        return Layout(**fields, metadata=next(json_objects([self.metadata]), {}))


async def _content(request: fastapi.Request) -> bytes:
    """The body as it is, whatever content type it claims."""
    return await request.body()


@router.post("/documents", response_model=IngestReport, responses={202: {"model": Job}})
def add(memory: TheMemory, space: Segment, body: DocumentBatch, wait: bool = False) -> Response:
    """Accepts the documents as a job or, with `wait`, returns once they are searchable."""
    if wait:
        return reply(memory.add(body.documents, space))
    return _accepted(memory.submit(body.documents, space))


@router.post("/files", response_model=Job, status_code=202, openapi_extra=TAKES_BYTES)
def upload(
    memory: TheMemory,
    space: Segment,
    file: Annotated[Upload, Query()],
    content: Annotated[bytes, Depends(_content)],
) -> Response:
    """Accepts the body as a file, as a job."""
    job = memory.upload(file.name, content, space, layout=file.layout(), update_ids=file.update_ids)
    return _accepted(job)


@router.post("/ingest", response_model=IngestReport, openapi_extra=TAKES_LINES)
def ingest(memory: TheMemory, space: Segment, lines: Lines) -> Response:
    """Ingests files that the sender has read: a line of options, then one for each source."""
    return reply(memory.ingest_lines(lines, space))


@router.post("/estimate", response_model=Estimate, openapi_extra=TAKES_LINES)
def estimate(memory: TheMemory, space: Segment, lines: Lines) -> Response:
    """What `ingest` would change and send to the LLM, from the same lines."""
    return reply(memory.estimate_lines(lines, space))


@router.get("/idle")
def is_idle(
    memory: TheMemory,
    space: Segment,
    timeout: Annotated[float, Query(ge=0, le=WAIT_SECONDS, description="Seconds to wait.")] = 0,
    repairs_only: bool = False,
) -> bool:
    """Whether this process has done its background work for the space."""
    memory.has_space(space)  # which checks the name
    try:
        memory.wait(space, timeout=timeout, repairs_only=repairs_only)
    except Busy:
        return False
    return True


@router.delete("/documents/{id:path}", status_code=204)
def delete_one(memory: TheMemory, space: Segment, id: Segment) -> None:
    """Erase a source and all that was derived from it."""
    if not memory.delete(id, space):
        raise NotFound("There is no such source in this space.")


@router.get("/export", response_class=StreamingResponse)
def export(memory: TheMemory, space: Segment) -> Response:
    """JSON Lines. A whole export ends with a line of the kind `end`."""
    pages = map(Encoder().encode_lines, batched(memory.export(space), 500))
    return StreamingResponse(pages, media_type="application/jsonl")


@router.get("/export/graphml", response_class=StreamingResponse)
def export_graphml(memory: TheMemory, space: Segment) -> Response:
    """The entities and the facts between them."""
    pages = map("".join, batched(memory.export_graphml(space), 500))
    # The first page is made now, while a failure can still be an error reply.
    return StreamingResponse(chain([next(pages)], pages), media_type="application/graphml+xml")


# An export holds raw rows, and some of those act on other spaces.
@router.post("/restore", response_model=Status, openapi_extra=TAKES_LINES | ADMIN)
def restore(memory: TheMemory, space: Segment, lines: Lines) -> Response:
    """Make a new space from the lines of an export."""
    return reply(memory.restore(lines, space))


def _accepted(job: Job) -> Response:
    url = f"{SPACE.format(space=to_segment(job.space))}/jobs/{job.id}"
    return reply(vars(job) | {"status_url": url}, 202, location=url)
