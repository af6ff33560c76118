"""Routes for agents."""

from fastapi import APIRouter

from .web import SPACE

router = APIRouter(prefix=SPACE, tags=["agents"])
