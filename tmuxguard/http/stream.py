"""The journal's records as server-sent events.

Not the framework's own stream, which logs a traceback when its client leaves in mid-flow.
"""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing

from starlette.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from tmuxguard.core.codec import Json, dumps
from tmuxguard.core.errors import GuardError
from tmuxguard.http.problems import problem_of

# Lets a client tell a quiet journal from a dead tunnel.
_PING_EVERY = 15.0

type _Write = Callable[[str], Awaitable[None]]


class EventStream(StreamingResponse):
    def __init__(self, records: AsyncGenerator[Json]) -> None:
        super().__init__((), headers={"Cache-Control": "no-cache"}, media_type="text/event-stream")
        self._records = records

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def write(data: str) -> None:
            await send({"type": "http.response.body", "body": data.encode(), "more_body": True})

        await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
        if scope["method"] != "HEAD":
            async with asyncio.TaskGroup() as tasks:
                pinging = tasks.create_task(_ping(write))
                await self._relay(write)
                pinging.cancel()
        await send({"type": "http.response.body"})

    async def _relay(self, write: _Write) -> None:
        try:
            async with aclosing(self._records) as records:
                async for record in records:
                    kind, seq = record["type"], record["seq"]
                    await write(f"event: {kind}\ndata: {dumps(record)}\nid: {seq}\n\n")
                    await asyncio.sleep(0)  # a long backlog must not hold up other requests
        except GuardError as error:
            said = bytes(problem_of(error).body).decode()
            await write(f"event: error\ndata: {said}\n\n")


async def _ping(write: _Write) -> None:
    while True:
        await asyncio.sleep(_PING_EVERY)
        await write(": ping\n\n")
