"""A pane's turn machine in virtual time."""

import json

from tmuxguard.core.codec import dumps
from tmuxguard.core.events import Completion
from tmuxguard.core.messages import Look, Send, Tick
from tmuxguard.core.pane_machine import PaneMachine
from tmuxguard.core.turn import Bounds
from tmuxguard.core.values import Dialog, DialogKind, State
from tmuxguard.core.witnesses import Activity, Prompt, Signal, Traits, Verdict
from tmuxguard.replay.snapshot import take_snapshot

WORKING, RESTING = Signal(Activity.WORKING), Signal(Activity.RESTING)
DIALOG = Dialog(DialogKind.PERMISSION, "Run it?", "rm x", ("Yes", "No"), 0)
BUSY = Verdict(State.BUSY, "spinner", composer=True)
ASKING = Verdict(State.BLOCKED, "dialog", dialog=DIALOG)
NO_MATCH = Verdict(State.UNKNOWN, "no composer")


def idle(draft="", content=0, ending=None):
    return Verdict(State.IDLE, "idle", composer=True, draft=draft, content=content, ending=ending)


class Pane:
    """Gives the machine the looks and ticks that it asks for, of whatever the screen shows."""

    def __init__(self, traits=None, **habits):
        self.now, self.look, self.out, self.looks = 100.0, Look(idle()), [], 0
        self.traits = traits or Traits(flicker=0.02, **habits)
        self.restart()
        self.wait(1)

    def restart(self, *turns):
        self.machine = PaneMachine.found(self.traits, Bounds(), self.now, born=0)
        self.machine.restore(turns)

    def tell(self, *messages):
        for message in messages:
            self.looks += isinstance(message, Look)
            self.out += self.machine.step(message, self.now)

    def show(self, verdict, obstacle=None):
        self.look = Look(verdict, obstacle)
        self.tell(self.look)

    def wait(self, seconds):
        until = self.now + seconds
        for _ in range(2000):
            if (due := min((clock := self.machine.clock).look_at, clock.wake_at)) > until:
                self.now = until
                return
            self.now = max(self.now + 1e-6, due)
            self.tell(self.look if clock.look_at <= self.now else Tick())
        raise AssertionError("the machine spins")

    def send(self, text="hi", **fields):
        self.tell(Send(turn_id := f"t-{len(self.out)}", text, **fields))
        turn = self.machine.turns.find(turn_id)
        self.wait(0.001)
        return turn

    def begin(self, text="hi", **fields):
        turn = self.send(text, **fields)
        self.tell(WORKING, Prompt(text))
        self.show(BUSY)
        return turn

    def of(self, kind):
        return [output for output in self.out if isinstance(output, kind)]

    @property
    def endings(self):
        return [(event.status, event.reply) for event in self.of(Completion)]

    @property
    def snapshot(self):
        return json.loads(dumps(take_snapshot(self.machine)))
