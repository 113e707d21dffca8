"""One agent's queue, and the rules for when its head may be typed. People come first."""

from collections import deque

from tmuxguard.core.clock import Clock
from tmuxguard.core.testimony import Testimony
from tmuxguard.core.turn import Turn
from tmuxguard.core.values import Hold, State
from tmuxguard.core.witnesses import Activity, Traits

# Someone who pressed Escape is about to type something else.
AFTER_ESCAPE = 5.0
# A draft that vanished was probably submitted, and its turn is about to show.
AFTER_DRAFT = 1.0
# How long after our interrupt the agent may still put our prompt back in the composer.
PUT_BACK = 2.0
# When to try again after an obstacle whose end nothing announces.
RETRY = {None: 0.02, Hold.SAME_TEXT: 0.02, Hold.SAME_CONVERSATION: 0.25, Hold.JOURNAL: 1.0}


class Delivery:
    def __init__(self, traits: Traits, now: float) -> None:
        self.queue: deque[Turn] = deque()
        self.hold: Hold | None = None
        self.free_since = now
        """When a turn last ran."""
        self.leftover: tuple[Turn, float] | None = None
        """A turn that we ended, whose prompt is ours to clear if it shows, and until when."""
        self.answered: Turn | None = None
        """A turn whose dialog was answered through us. If that ends it, nobody is at the keys."""
        self._traits = traits
        self._pause: tuple[Hold | None, float] = (None, -1.0)

    def pause(self, hold: Hold | None, until: float) -> None:
        if until > self._pause[1]:
            self._pause = (hold, until)

    def resume(self) -> None:
        self._pause = (None, -1.0)

    def ready(self, pane: Testimony, clock: Clock, *, fresh: bool) -> bool:
        """Whether to type now, given that no turn runs. Only a `fresh` look can say yes."""
        self.hold = _obstacle(pane, clock)
        if self.hold in RETRY and self.hold:
            clock.look(pane.looked_at + RETRY[self.hold])
        if self.hold:
            return False
        if not clock.passed(self._pause[1]):
            self.hold = self._pause[0]
            return False
        if not pane.rested(self._traits.flicker, clock):
            return False
        if not fresh:
            clock.look(clock.now)
        return fresh

    def expired(self, clock: Clock) -> list[Turn]:
        """Take out the turns that have been held for too long."""
        late = [
            turn
            for turn in self.queue
            if clock.passed(max(turn.began, self.free_since) + turn.bounds.patience)
        ]
        for turn in late:
            self.queue.remove(turn)
        return late


def _obstacle(pane: Testimony, clock: Clock) -> Hold | None:
    state, activity = pane.verdict.state, pane.signal.activity
    if pane.obstacle and pane.obstacle not in RETRY:
        return pane.obstacle
    if state is State.BLOCKED or activity in (Activity.ASKING, Activity.MENU):
        return Hold.DIALOG
    if state is State.BUSY or activity is Activity.WORKING:
        return Hold.TURN
    if pane.starting(clock):
        return Hold.STARTING
    if state is not State.IDLE:
        return Hold.UNKNOWN_SCREEN
    return Hold.DRAFT if pane.verdict.draft else pane.obstacle
