"""What stands before every route: the token, the limit on size, and the client's presence."""

import asyncio
from contextlib import suppress

from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tmuxguard.core.text import MAX_PROMPT_BYTES
from tmuxguard.http.problems import problem
from tmuxguard.http.token import Token

# JSON can spend six bytes on one (\u0041). The rest is room for the other fields.
MAX_BODY_BYTES = 6 * MAX_PROMPT_BYTES + (64 << 10)


class Gate:
    def __init__(self, app: ASGIApp, token: Token) -> None:
        self._app, self._token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with suppress(ClientDisconnect):
            if not self._token.admits(dict(scope["headers"]).get(b"authorization", b"")):
                wanted = "send the header `Authorization: Bearer TOKEN`, with the server's token"
                await problem(401, wanted, {"WWW-Authenticate": "Bearer"})(scope, receive, send)
            elif (body := await _read(Request(scope, receive))) is None:
                limit = f"the body is over the limit of {MAX_BODY_BYTES:,} bytes; nothing was sent"
                await problem(413, limit)(scope, receive, send)
            else:
                await self._serve_while_connected(scope, body, receive, send)

    async def _serve_while_connected(
        self, scope: Scope, body: bytes, receive: Receive, send: Send
    ) -> None:
        """Left alone, the framework would let a wait outlive its client."""
        inbox = asyncio.Queue[Message]()
        inbox.put_nowait({"type": "http.request", "body": body})

        async def serve() -> None:
            await self._app(scope, inbox.get, send)

        async with asyncio.TaskGroup() as tasks:
            serving = tasks.create_task(serve())
            await receive()  # returns when the client has gone, or the response is complete
            serving.cancel()


async def _read(request: Request) -> bytes | None:
    """The body, or None as soon as it is known to be too large."""
    if int(request.headers.get("content-length", 0)) > MAX_BODY_BYTES:
        return None
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_BODY_BYTES:
            return None
    return bytes(body)
