"""Runs a recording through today's classifier and turn machine, in virtual time."""

import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from tmuxguard.core.errors import RefusedError
from tmuxguard.core.events import AgentExited, Event
from tmuxguard.core.messages import Gone, Look, PaneInput, Tick
from tmuxguard.core.values import Hold
from tmuxguard.providers import get_provider
from tmuxguard.replay.cast import damaged, read_cast
from tmuxguard.replay.entries import Finish, Frame, Start, Step, decode_input
from tmuxguard.replay.files import read_text
from tmuxguard.replay.snapshot import restore_snapshot

# What a look takes, so that a machine that keeps asking for one does not stop the clock.
_LOOK_TAKES = 0.005


class Replay:
    """Iterate over it for the events. `provider` overrides the one that was recorded."""

    def __init__(
        self, path: str | Path, provider: str | None = None, *, text: str | None = None
    ) -> None:
        self.path, self._provider = Path(path), provider
        self._text = read_text(self.path) if text is None else text
        self.began = 0.0
        """The time of day. This and what follows are set as the events are read."""
        self.seconds = 0.0
        self.cut_off = False

    def __iter__(self) -> Iterator[Event]:
        player, first = None, None
        for line, entry in read_cast(self.path, self._text):
            try:
                if isinstance(entry, Start):
                    player, first = _Player(entry, self._provider), first or entry
                if not (player and first):
                    raise damaged(self.path, line, "the recording's first entry is missing")
                events = [] if isinstance(entry, Start) else player.play(entry)
            except RefusedError:
                raise
            except Exception as error:  # well-formed JSON can still hold any wrong value
                raise damaged(self.path, line, f"it cannot be replayed ({error!r})") from error
            self.began, self.seconds = first.time, entry.at - first.at
            self.cut_off = not isinstance(entry, Finish)
            yield from events
        if not first:
            raise RefusedError(f"{self.path} ends before its first entry")


class _Player:
    def __init__(self, start: Start, provider: str | None) -> None:
        self._start, self._seq = start, start.seq
        self._provider = get_provider(provider or start.provider)
        self._machine = restore_snapshot(start.snapshot, self._provider.traits)
        self._machine.new_id = self._new_id
        clock = self._machine.clock
        self._live_timers = (clock.wake_at, clock.look_at)
        self._frame: Frame | None = None
        self._look: Look | None = None
        self._new_turn: str | None = None
        self._unnamed = 0

    def play(self, entry: Step | Finish) -> list[Event]:
        events = list(self._run_own_timers(entry.at))
        if isinstance(entry, Step):
            self._new_turn = entry.new_turn
            events += self._step(self._input(entry), entry.at)
            self._live_timers = (entry.wake_at or math.inf, entry.look_at or math.inf)
        return events

    def _run_own_timers(self, until: float) -> Iterator[Event]:
        """Serve the timers that the live machine did not set, as after a change to a classifier.

        Its own were served by recorded steps, a little late, and that lateness is part of the run.
        """
        live_wake_at, live_look_at = self._live_timers
        while True:
            clock = self._machine.clock
            wake_at = clock.wake_at if clock.wake_at < live_wake_at else math.inf
            look_at = max(clock.look_at, clock.now)
            look_at = look_at + _LOOK_TAKES if self._look and look_at < live_look_at else math.inf
            if min(wake_at, look_at) >= until:
                return
            message = self._look if self._look and look_at <= wake_at else Tick()
            yield from self._step(message, min(wake_at, look_at))

    def _input(self, step: Step) -> PaneInput:
        fields = step.fields or {}
        if step.frame is None or "verdict" in fields:
            message = decode_input(step)
        else:
            same = self._look if step.frame == self._frame else None
            verdict = same.verdict if same else self._provider.classify(step.frame.screen())
            message = Look(verdict, Hold(fields["obstacle"]) if fields.get("obstacle") else None)
        if isinstance(message, Look):
            self._look, self._frame = message, None if "verdict" in fields else step.frame
        return message

    def _step(self, message: PaneInput, now: float) -> Iterator[Event]:
        start, outputs = self._start, self._machine.step(message, now)
        if isinstance(message, Gone):
            outputs.append(AgentExited(reason=message.reason))
        for event in outputs:
            if isinstance(event, Event):
                self._seq += 1
                stamp: dict[str, Any] = {"seq": self._seq, "time": start.time + now - start.at}
                yield replace(
                    event, agent=start.agent, pane=start.pane, provider=start.provider, **stamp
                )

    def _new_id(self) -> str:
        recorded, self._new_turn = self._new_turn, None
        self._unnamed += not recorded
        return recorded or f"t-{self._unnamed:012x}"
