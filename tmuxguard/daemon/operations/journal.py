"""The handlers that read the journal, and remove from it."""

import asyncio
from collections.abc import AsyncGenerator

from tmuxguard.core.errors import RefusedError
from tmuxguard.core.reports import TurnInfo
from tmuxguard.daemon.operations.call import Call
from tmuxguard.operations import declared as ops
from tmuxguard.operations.base import Encoded


@ops.Log.handler
async def log(call: Call, asked: ops.Log) -> list[TurnInfo]:
    where = await call.turns_of(asked.agent) if asked.agent else {}
    return call.journal.turns(asked.limit, **where)


@ops.Forget.handler
async def forget(call: Call, asked: ops.Forget) -> None:
    if call.open(asked.turn):
        raise RefusedError(f"{asked.turn} is still open; cancel it first")
    call.journal.forget(asked.turn)
    for agent in call.fleet.agents:
        agent.forget(asked.turn)


@ops.Events.handler
async def events(call: Call, asked: ops.Events) -> AsyncGenerator[Encoded]:
    """Each subscriber reads the journal at its own pace, so a slow one holds up nothing."""
    since = asked.since
    if asked.follow:
        call.fleet.server(call.server)
        since = min(since, call.journal.seq)  # a later one is from a journal that has gone
    while True:
        changed = call.context.pulse.next()
        if batch := call.journal.events_after(since):
            since = batch[-1][0]
            yield Encoded(body for _, body in batch)
            await asyncio.sleep(0)
        elif asked.follow:
            await changed.wait()
        else:
            return
