"""The route that asks a space, with or without a stream."""

from fastapi import APIRouter, Response
from pydantic import Field

from graphmem.client.operations import QUERY_EVENTS
from graphmem.results import Result
from graphmem.retrieval.query import Query

from .routes import READS
from .schema import event_stream
from .streams import EventStream
from .web import SPACE, Segment, TheMemory, reply

router = APIRouter(prefix=SPACE, tags=["memory"])


class QueryRequest(Query):
    stream: bool = Field(False, description="Send the events context, token and done.")


@router.post(
    "/query", response_model=Result, responses=event_stream(QUERY_EVENTS), openapi_extra=READS
)
def query(memory: TheMemory, space: Segment, body: QueryRequest) -> Response:
    """A cited context for a question and, with `answer`, the LLM's answer from it."""
    if body.stream:
        return EventStream(memory.stream(body, space))
    return reply(memory.query(body, space))
