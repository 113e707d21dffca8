"""When to capture a pane, and to read its agent's files. An idle, silent pane needs neither."""

import math

from tmuxguard.core.pane_machine import PaneMachine
from tmuxguard.core.stages import Unwanted
from tmuxguard.core.values import State
from tmuxguard.core.witnesses import Activity

# A capture waits for this much silence, so as not to catch a frame half drawn. The event loop
# rounds its sleep up to a millisecond, which makes it about 5 ms.
QUIET = 0.004
# A pane that never goes quiet is captured anyway, this much later.
RESTLESS = 0.04
# How often the agent's files are read while they are about to say something.
EAGER = 0.004
# Unhurried captures fall on this beat, so that those of many panes share a wake-up and a client.
BEAT = 0.25


class Observer:
    def __init__(self) -> None:
        self.output_at = self.looked_at = -math.inf
        self.captures = 0
        self._changed_at = self._wanted_at = math.inf

    def changed(self, now: float) -> None:
        self.output_at, self._changed_at = now, min(self._changed_at, now)

    @property
    def unchanged(self) -> bool:
        return self._changed_at == math.inf

    def want(self, now: float) -> None:
        self._wanted_at = min(self._wanted_at, now)

    def looking(self, now: float) -> None:
        self.looked_at, self._changed_at, self._wanted_at = now, math.inf, math.inf
        self.captures += 1

    def next_due(self, machine: PaneMachine, now: float) -> float:
        return min(machine.clock.wake_at, self.look_due(machine, now), self._read_due(machine, now))

    def look_due(self, machine: PaneMachine, now: float) -> float:
        if machine.clock.look_at <= now:
            self.want(machine.clock.look_at)
        paced = self.looked_at + (pace := _pace(machine))
        if pace >= BEAT and self.captures:
            paced -= paced % max(BEAT, pace / 2)
        for_output = max(self._changed_at, paced)
        due = min(self._wanted_at, machine.clock.look_at, for_output)
        return max(due, min(self.output_at + QUIET, due + RESTLESS))

    def _read_due(self, machine: PaneMachine, now: float) -> float:
        """When to read the files without waiting for the watcher, which is some 20 ms behind."""
        turn, pane = machine.turns.foreground, machine.pane
        if turn is None:
            unexplained = machine.untied or pane.verdict.state is State.BUSY
            return now + 5 * EAGER if unexplained and now < pane.looked_at + 1 else math.inf
        if not turn.heard.tied and now < turn.began + 1:
            return now + EAGER
        if pane.signal.running:
            ending_since = turn.heard.marked_at if turn.heard.end else pane.idle_since
            expected = ending_since is not None and now < ending_since + 0.2
        else:
            ending_since = max(pane.calm_since, pane.idle_since or -1)
            expected = not (turn.heard.end and turn.heard.end.firm) and now < ending_since + 0.5
        if expected:
            return now + EAGER
        # With no signal, the frame that ends a turn is the first sign that its end is on disk.
        heard = pane.signal.activity is not Activity.SILENT or self.output_at + QUIET <= now
        return math.inf if heard else self.output_at + QUIET


def _pace(machine: PaneMachine) -> float:
    """The least time between the captures that output causes."""
    turn, pane = machine.turns.running, machine.pane
    if turn is None or isinstance(turn.stage, Unwanted) or machine.dialogs.current:
        return 0.1
    if pane.signal.activity is Activity.ASKING:
        return 0.05
    if turn.heard.end or pane.signal.activity is Activity.RESTING:
        awaited = pane.idle_since is None and pane.looked_at < turn.progress_at + 0.5
        return 0.01 if awaited else 0.1
    # The signal will tell of a dialog or an end, so looks are only for progress.
    return 1.0 if pane.signal.running else 0.25
