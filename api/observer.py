"""Gives each request an id, a log line and its metrics, and turns its errors into replies."""

import logging
import re
import secrets
import time
import traceback

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from .errors import error_reply, is_expected
from .metrics import Metrics
from .routes import RouteTable

log = logging.getLogger("graphmem.requests")

_PLAIN_ID = re.compile(r"[\w.-]{1,64}", re.ASCII)


class Observer:
    def __init__(self, app: ASGIApp, routes: RouteTable, metrics: Metrics) -> None:
        self._app = app
        self._routes = routes
        self._metrics = metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
        elif scope["type"] == "http":
            await self._observe(scope, receive, send)

    async def _observe(self, scope: Scope, receive: Receive, send: Send) -> None:
        started, id, status = time.perf_counter(), _request_id(scope), 0
        # Routes see the path still percent-encoded, so that a name may hold a slash.
        scope["path"] = scope["raw_path"].decode("latin-1")
        target = self._routes.find(scope["method"], scope["path"])
        scope.setdefault("state", {})["target"] = target

        async def tagged(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                more = [(b"x-request-id", id.encode()), (b"x-content-type-options", b"nosniff")]
                message["headers"] = [*message.get("headers", ()), *more]
            await send(message)

        try:
            await self._app(scope, receive, tagged)
        except Exception as error:
            if not is_expected(error):
                log.error("request=%s failed\n%s", id, _without_text(error))
            if not status:  # else the connection is dropped, which shows the reply to be cut
                await error_reply(error)(scope, receive, tagged)
        seconds = time.perf_counter() - started
        self._metrics.observe(scope["method"], target.template, status, seconds)
        level = logging.WARNING if status >= 500 else logging.INFO
        line = "request=%s method=%s route=%s status=%d ms=%.1f"
        log.log(level, line, id, scope["method"], target.template, status, seconds * 1000)


def _request_id(scope: Scope) -> str:
    given = Headers(scope=scope).get("x-request-id", "")
    return given if _PLAIN_ID.fullmatch(given) else secrets.token_hex(8)


def _without_text(error: BaseException) -> str:
    """A traceback without the exceptions' messages, which can quote what users sent."""
    own = "".join(traceback.format_tb(error.__traceback__)) + type(error).__name__
    inner = error.exceptions[0] if isinstance(error, ExceptionGroup) else error.__cause__
    return f"{_without_text(inner)}\nwhich led to\n{own}" if inner else own
