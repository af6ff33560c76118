"""The page's own files, and the Markdown that it has rendered."""

from pathlib import Path

from fastapi import APIRouter, Request, Response
from starlette.staticfiles import StaticFiles

from graphmem.errors import TooLarge

from .markdown import tree
from .routes import PUBLIC, READS
from .web import reply

MARKDOWN_CHARACTERS = 100_000

router = APIRouter(include_in_schema=False)

_FILES = StaticFiles(directory=Path(__file__).with_name("page"), check_dir=False)
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",
}


@router.get("/", openapi_extra=PUBLIC)
async def index(request: Request) -> Response:
    return await page_file(request, "index.html")


@router.get("/page/{name:path}", openapi_extra=PUBLIC)
async def page_file(request: Request, name: str) -> Response:
    response = await _FILES.get_response(name, request.scope)
    response.headers.update(_HEADERS)
    return response


@router.post("/page/markdown", openapi_extra=READS)
def markdown(texts: list[str]) -> Response:
    if sum(len(text) + 100 for text in texts) > MARKDOWN_CHARACTERS:
        raise TooLarge(f"At most {MARKDOWN_CHARACTERS:,} characters are rendered at once.")
    return reply(list(map(tree, texts)))
