"""Taps one agent's turn machine for `record`. Nothing that befalls it reaches the agent."""

import asyncio
import json
import math
import time
from collections.abc import AsyncIterator
from dataclasses import replace
from typing import Self

from tmuxguard.core.codec import Json, dumps
from tmuxguard.core.errors import RefusedError, UnavailableError
from tmuxguard.core.messages import Gone, Input
from tmuxguard.core.testimony import Look
from tmuxguard.core.values import Hold
from tmuxguard.daemon.agents.supervisor import Supervisor
from tmuxguard.daemon.journal.store import wall_clock
from tmuxguard.replay.entries import Entry, Finish, Frame, Start, Step, encode_entry
from tmuxguard.replay.snapshot import take_snapshot

# Many minutes of a busy agent. A reader that is this far behind has been suspended.
_BACKLOG = 10_000
_SIZE_UNTIL_SEEN = (80, 24)


class Recorder:
    def __init__(self, agent: Supervisor, recording: str) -> None:
        self.id, self._agent = recording, agent
        self._entries: list[Entry] = []
        self._taken: Step | None = None
        self._turn = agent.machine.turn
        self._over = False
        self._fault: str | None = None
        self._news = asyncio.Event()

    def __enter__(self) -> Self:
        self._entries.append(self._start())
        _live(self._agent).taps.append(self)
        self._agent.look_soon()
        return self

    def __exit__(self, *_: object) -> None:
        self._agent.taps.remove(self)

    async def entries(self) -> AsyncIterator[Json]:
        """Until `finish` or the agent's exit."""
        while True:
            self._news.clear()
            self._complete_step()
            batch, self._entries, over = self._entries, [], self._over
            for entry in batch:
                yield encode_entry(entry)
            if over:
                break
            await self._news.wait()
        if self._fault:
            raise UnavailableError(f"the recording ends early: {self._fault}")

    def finish(self, fault: str | None = None) -> None:
        if not self._over:
            self._complete_step()
            self._entries += [] if fault else [Finish(time.monotonic())]
            self._over, self._fault = True, fault
            self._news.set()

    def __call__(self, message: Input, now: float) -> None:
        if self._over:
            return
        try:
            self._complete_step()
            self._taken = self._step(message, now)
        except Exception as error:  # a plug-in's mark can hold anything
            self.finish(repr(error))
        if isinstance(message, Gone):
            self.finish()
        elif len(self._entries) > _BACKLOG:
            self.finish("its reader fell too far behind")
        self._news.set()

    def _start(self) -> Start:
        agent, record, now = self._agent, self._agent.record, time.monotonic()
        screen = agent.capture.screen if agent.capture else None
        cols, rows = (screen.width, len(screen.rows)) if screen else _SIZE_UNTIL_SEEN
        return Start(
            *(now, wall_clock(now), agent.context.journal.seq),
            *(record.name, agent.pane.id, record.provider),
            *(cols, rows, take_snapshot(agent.machine)),
        )

    def _step(self, message: Input, now: float) -> Step:
        capture, frame = self._agent.capture, None
        fields = json.loads(dumps(message))  # a copy, as the machine goes on to change a turn
        if isinstance(message, Look) and capture:
            frame = Frame.of(capture.screen)
            if message.obstacle is not Hold.SUSPENDED:
                del fields["verdict"]
        return Step(now, type(message).__name__, fields or None, frame)

    def _complete_step(self) -> None:
        """A tap comes before its step, so what the step did is added afterwards."""
        if not (step := self._taken):
            return
        machine, before = self._agent.machine, self._turn
        self._taken, self._turn = None, machine.turn
        self._entries.append(
            replace(
                step,
                new_turn=self._turn.id if self._turn and self._turn is not before else None,
                wake_at=_timer(machine.clock.wake_at, step.at),
                look_at=_timer(machine.clock.look_at, step.at),
            )
        )


def finish_recording(agent: Supervisor, recording: str) -> bool:
    """Returns whether there is such a recording."""
    found = [tap for tap in agent.taps if isinstance(tap, Recorder) and tap.id == recording]
    for recorder in found:
        recorder.finish()
    return bool(found)


async def current_frame(agent: Supervisor) -> Json:
    screen = (await _live(agent).pane.capture()).screen
    return {"frame": Frame.of(screen), "signal": agent.machine.pane.signal.activity}


def _live(agent: Supervisor) -> Supervisor:
    if not agent.live:
        raise RefusedError(f"{agent.record.name} has exited")
    return agent


def _timer(moment: float, now: float) -> float | None:
    """JSON has no infinity. A timer that is overdue is as good as one due now."""
    return None if moment == math.inf else max(moment, now)
