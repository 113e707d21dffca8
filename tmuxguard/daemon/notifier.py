"""Runs the user's `notify` command. It reads the journal as any subscriber does, and so holds up
nothing."""

import asyncio
import json
import logging
from typing import NamedTuple

from tmuxguard.core.errors import GuardError
from tmuxguard.core.events import Blocked, Completion, Limited, TurnStalled
from tmuxguard.daemon.context import Context
from tmuxguard.process.bounded import run_bounded

NOTABLE = (Blocked.type, Limited.type, TurnStalled.type, Completion.type)
SECONDS = 10.0
AT_ONCE = 4
# Enough for every agent of a large fleet to finish together.
BACKLOG = 256
_LOGGED_CHARACTERS = 300

log = logging.getLogger(__name__)


class _Notice(NamedTuple):
    seq: int
    body: str


class Notifier:
    """Tells only of what happens after it is made, so a restart repeats nothing."""

    def __init__(self, context: Context) -> None:
        self._context, self._seq = context, context.journal.seq
        self._waiting: asyncio.Queue[_Notice] = asyncio.Queue(BACKLOG)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            for _ in range(AT_ONCE):
                tasks.create_task(self._work())
            while True:
                changed = self._context.pulse.next()
                if self._collect():
                    await asyncio.sleep(0)
                else:
                    await changed.wait()

    def _collect(self) -> bool:
        """Take in a batch of new events. Returns whether there was one."""
        journal = self._context.journal
        if not self._context.settings.notify or self._seq == journal.seq:
            self._seq = journal.seq
            return False
        try:
            batch = journal.events_after(self._seq)
        except GuardError as error:
            log.warning("%s", error)
            return False
        for self._seq, body in batch:
            if json.loads(body)["type"] in NOTABLE:
                if self._waiting.full():
                    dropped = self._waiting.get_nowait()
                    log.warning("event %d: dropped, as the command is too slow", dropped.seq)
                self._waiting.put_nowait(_Notice(self._seq, body))
        return bool(batch)

    async def _work(self) -> None:
        while True:
            notice = await self._waiting.get()
            command = self._context.settings.notify
            if command and (fault := await _run(command, notice.body)):
                log.warning("event %d: the command %s", notice.seq, fault)


async def _run(command: str, body: str) -> str | None:
    """What went wrong, if anything did."""
    try:
        ran = await run_bounded(["/bin/sh", "-c", command], SECONDS, f"{body}\n".encode())
    except (OSError, UnicodeError) as error:
        return f"could not be run: {error}"
    if ran.status == 0:
        return None
    fault = f"was killed after {SECONDS:g} s" if ran.status is None else f"exited with {ran.status}"
    said = ran.stderr.strip()[-_LOGGED_CHARACTERS:]
    return f"{fault}: {said!r}" if said else fault
