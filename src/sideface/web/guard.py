"""What every request passes first: the token, the size limit and the limit on waiting work."""

from __future__ import annotations

import asyncio
import secrets

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_UPLOAD = 100 * 2**20
MAX_WAITING = 32

_STALL_SECONDS = 30
_TOO_LARGE = f"an upload may have at most {MAX_UPLOAD >> 20} MB; send a smaller copy"
_HEADERS = [
    (
        b"content-security-policy",
        b"default-src 'self'; img-src 'self' blob:; base-uri 'none'; form-action 'none'; "
        b"frame-ancestors 'none'",
    ),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"no-referrer"),
    (b"cache-control", b"no-store"),
]


class Guard:
    """The token travels only in a header. No cookie is set and no other origin is allowed one, so
    another site can neither send it nor read an answer."""

    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app, self._token = app, token.encode()
        self._waiting = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message.get("headers", ()), *_HEADERS]
            await send(message)

        if scope["type"] != "http" or not scope["path"].startswith("/api/"):
            await self._app(scope, receive, send_guarded)
        elif refusal := self._refusal(scope):
            await refusal(scope, receive, send_guarded)
        else:
            self._waiting += 1
            try:
                await self._app(scope, _bounded(receive), send_guarded)
            finally:
                self._waiting -= 1

    def _refusal(self, scope: Scope) -> JSONResponse | None:
        headers = Headers(scope=scope)
        scheme, _, token = headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not secrets.compare_digest(
            token.encode("latin-1"), self._token
        ):
            error = "send the token that `sideface serve` printed, as Authorization: Bearer TOKEN"
            return JSONResponse({"error": error}, 401, {"WWW-Authenticate": "Bearer"})
        if int(headers.get("content-length", 0)) > MAX_UPLOAD:
            return JSONResponse({"error": _TOO_LARGE}, 413)
        if self._waiting >= MAX_WAITING and scope["path"] != "/api/health":
            return JSONResponse(
                {"error": "the server is busy; try again"}, 503, {"Retry-After": "1"}
            )
        return None


def _bounded(receive: Receive) -> Receive:
    """Stop a body that states no length once it passes the limit, and one that stalls."""
    received = 0

    async def bounded() -> Message:
        nonlocal received
        try:
            async with asyncio.timeout(_STALL_SECONDS):
                message = await receive()
        except TimeoutError:
            raise HTTPException(408, "the upload stalled; send it again") from None
        received += len(message.get("body", b""))
        if received > MAX_UPLOAD:
            raise HTTPException(413, _TOO_LARGE)
        return message

    return bounded
