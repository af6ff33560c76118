"""Routes for conversations and profiles that are not in the table of operations."""

from fastapi import APIRouter, Response

from graphmem.client.operations import CONVERSATION
from graphmem.conversations.listing import Details
from graphmem.conversations.profile import ProfileEntry
from graphmem.conversations.requests import Fork, Lifetime, ProfileText

from .web import SPACE, Segment, TheMemory, reply

router = APIRouter(prefix=SPACE)


@router.patch(CONVERSATION, response_model=Details, tags=["conversation"])
def conversation_set_ttl(
    memory: TheMemory, space: Segment, id: Segment, body: Lifetime
) -> Response:
    (conversation := memory.conversation(id, space)).set_ttl(body.ttl)
    return reply(conversation.details())


@router.post(f"{CONVERSATION}/fork", response_model=Details, tags=["conversation"])
def conversation_fork(memory: TheMemory, space: Segment, id: Segment, body: Fork) -> Response:
    return reply(memory.conversation(id, space).fork(body.into, body.at).details())


@router.put("/profile/{id}", response_model=ProfileEntry, tags=["profile"])
def profile_replace(memory: TheMemory, space: Segment, id: Segment, body: ProfileText) -> Response:
    return reply(memory.profile(space).set(body.text, id))


@router.delete("/profile/{id}", response_model=dict[str, int], tags=["profile"])
def profile_erase(memory: TheMemory, space: Segment, id: Segment) -> Response:
    memory.profile(space).erase(id)
    return reply({"removed": 1})
