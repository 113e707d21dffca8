"""Taps one agent's turn machine for `record`. Nothing that befalls it reaches the agent."""

import asyncio
import json
import time
from collections.abc import AsyncGenerator

from tmuxguard.core.codec import Json, dumps
from tmuxguard.core.errors import RefusedError, UnavailableError
from tmuxguard.core.messages import Gone, Look, PaneInput
from tmuxguard.core.values import Hold
from tmuxguard.daemon.agents.pane_agent import PaneAgent
from tmuxguard.daemon.journal.rows import wall_clock
from tmuxguard.replay.entries import Entry, Finish, Frame, Start, Step, encode_entry
from tmuxguard.replay.snapshot import take_snapshot, timer

# Many minutes of a busy agent. A reader that is this far behind has been suspended.
_BACKLOG = 10_000
_SIZE_UNTIL_SEEN = (80, 24)


async def record(agent: PaneAgent, recording: str) -> AsyncGenerator[Json]:
    """Its entries, until `finish_recording` or the agent's exit."""
    tap = _live(agent).taps[recording] = Tap(agent)
    try:
        agent.look_soon()
        while (entry := await tap.entries.get()) is not None:
            yield encode_entry(entry)
    finally:
        if agent.taps.get(recording) is tap:
            del agent.taps[recording]
    if tap.fault:
        raise UnavailableError(f"the recording ends early: {tap.fault}")


def finish_recording(agent: PaneAgent, recording: str) -> bool:
    """Returns whether there is such a recording."""
    if tap := agent.taps.get(recording):
        tap(None)
    return tap is not None


async def current_frame(agent: PaneAgent) -> Json:
    screen = (await _live(agent).pane.capture()).screen
    return {"frame": Frame.of(screen), "signal": agent.machine.pane.signal.activity}


class Tap:
    def __init__(self, agent: PaneAgent) -> None:
        self.entries: asyncio.Queue[Entry | None] = asyncio.Queue()
        self.fault: str | None = None
        self._agent, self._turn, self._over = agent, agent.machine.turns.foreground, False
        self.entries.put_nowait(self._start())

    def __call__(self, message: PaneInput | None) -> None:
        if self._over:
            return
        try:
            if message:
                self.entries.put_nowait(self._step(message))
        except Exception as error:  # a plug-in's mark can hold anything
            self.fault = repr(error)
        if self.entries.qsize() > _BACKLOG:
            self.fault = "its reader fell too far behind"
        if self.fault or message is None or isinstance(message, Gone):
            self._over = True
            if not self.fault:
                self.entries.put_nowait(Finish(time.monotonic()))
            self.entries.put_nowait(None)

    def _start(self) -> Start:
        agent, record, now = self._agent, self._agent.record, time.monotonic()
        screen = agent.capture.screen if agent.capture else None
        cols, rows = (screen.width, len(screen.rows)) if screen else _SIZE_UNTIL_SEEN
        return Start(
            *(now, wall_clock(now), agent.context.journal.seq),
            *(record.name, agent.pane.id, record.provider),
            *(cols, rows, take_snapshot(agent.machine)),
        )

    def _step(self, message: PaneInput) -> Step:
        machine, capture, frame = self._agent.machine, self._agent.capture, None
        fields = json.loads(dumps(message))
        if isinstance(message, Look) and capture:
            frame = Frame.of(capture.screen)
            if message.obstacle is not Hold.SUSPENDED:
                del fields["verdict"]
        before, self._turn, clock = self._turn, machine.turns.foreground, machine.clock
        new_turn = self._turn.id if self._turn and self._turn is not before else None
        timers = (timer(clock.wake_at, clock.now), timer(clock.look_at, clock.now))
        return Step(clock.now, type(message).__name__, fields or None, frame, new_turn, *timers)


def _live(agent: PaneAgent) -> PaneAgent:
    if not agent.live:
        raise RefusedError(f"{agent.record.name} has exited")
    return agent
