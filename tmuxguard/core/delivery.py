"""The delivery gate: whether a pane may be typed in now, a prompt or a key. People come first."""

from dataclasses import dataclass, field

from tmuxguard.core.clock import LONG_AGO, Clock
from tmuxguard.core.messages import NotTyped, Press
from tmuxguard.core.pane_state import PaneState
from tmuxguard.core.settle import said_to_be_over
from tmuxguard.core.turn import Turn
from tmuxguard.core.values import Hold, Origin, State, Status
from tmuxguard.core.witnesses import Activity, Traits

# Someone who pressed Escape is about to type something else.
AFTER_ESCAPE = 5.0
# A draft that vanished was probably submitted, and its turn is about to show.
AFTER_DRAFT = 1.0
# How long after our interrupt the agent may still put our prompt back in the composer.
PUT_BACK = 2.0
# A second Escape is needed in vim mode or when scrolled up. Sooner, it could open a rewind menu.
INTERRUPT_EVERY = 1.2
# An agent that is slow to redraw may have taken the last Enter, and would submit the text twice.
ENTER_AGAIN = 2.0
# When to try again after an obstacle whose end nothing announces.
RETRY: frozendict[Hold | None, float] = frozendict(
    {None: 0.02, Hold.SAME_TEXT: 0.02, Hold.SAME_CONVERSATION: 0.25, Hold.JOURNAL: 1.0}
)


@dataclass(frozen=True)
class Pressed:
    """The last press of a key, and how many there have been for its turn."""

    key: Press
    turn: str = ""
    count: int = 0
    at: float = LONG_AGO


@dataclass
class Gate:
    hold: Hold | None = None
    """Why the head of the queue is not typed."""
    closed: bool = False
    paused_for: Hold | None = None
    paused_until: float = LONG_AGO
    pressed: list[Pressed] = field(default_factory=list)
    answered: str | None = None
    """A turn whose dialog was answered through us. If that ends it, nobody is at the keys."""
    leftover: Turn | None = None
    """A turn that we ended, whose prompt is ours to clear if it shows in the composer."""
    leftover_until: float = LONG_AGO

    def pause(self, hold: Hold | None, until: float) -> None:
        if until > self.paused_until:
            self.paused_for, self.paused_until = hold, until

    def refused(self, refusal: NotTyped, now: float) -> None:
        if refusal.key:
            last = self._last(refusal.key)
            self._note(Pressed(last.key, last.turn, last.count - 1, last.at))
        else:
            self.pause(refusal.hold, now + RETRY[refusal.hold])

    def after(self, turn: Turn, status: Status, now: float, *, stopped: bool) -> None:
        """A turn has left the pane. `stopped` is whether we ended it."""
        if status is Status.INTERRUPTED and not (stopped or turn.id == self.answered):
            self.pause(Hold.PERSON, now + AFTER_ESCAPE)
        elif status is not Status.COMPLETED and turn.origin is Origin.SENT:
            self.leftover, self.leftover_until = turn, now + PUT_BACK

    def presses(self, key: Press, turn: Turn) -> int:
        last = self._last(key)
        return last.count if last.turn == turn.id else 0

    def may_paste(self, pane: PaneState, traits: Traits, clock: Clock, *, fresh: bool) -> bool:
        """Given that no turn runs. Only a `fresh` look can say yes."""
        self.hold = _obstacle(pane, clock)
        if self.hold:
            if self.hold in RETRY:
                clock.look(pane.looked_at + RETRY[self.hold])
            return False
        if not clock.passed(self.paused_until):
            self.hold = self.paused_for
            return False
        if not pane.rested(traits.flicker, clock):
            return False
        if not fresh:
            clock.look(clock.now)
        return fresh

    def enter(self, turn: Turn, pane: PaneState, traits: Traits, clock: Clock) -> list[Press]:
        """Enter, while our typed prompt sits in the composer. It is never pasted again."""
        presses = self.presses(Press.ENTER, turn)
        if presses >= traits.enters + (not traits.submits_with_paste) or not pane.holds(turn):
            return []
        last = self._last(Press.ENTER)
        since = max(pane.draft_since, last.at if last.turn == turn.id else LONG_AGO)
        due = since + (ENTER_AGAIN * presses or traits.enter_after)
        if not pane.looked_since(due, clock) or pane.obstacle:
            return []
        clock.look(clock.now + ENTER_AGAIN * (presses + 1))
        return self._press(Press.ENTER, turn, clock)

    def interrupt(self, turn: Turn, pane: PaneState, traits: Traits, clock: Clock) -> list[Press]:
        """The interrupt, while the agent is still at work. Its pace holds from turn to turn."""
        works = pane.signal.activity is Activity.WORKING or pane.verdict.state is State.BUSY
        works |= turn.heard.awaits_reset and pane.verdict.state is State.IDLE
        asks = pane.signal.running or pane.verdict.state is State.BLOCKED
        # Long after it was reported, a dialog may be one that a person has opened.
        if not (works or (asks and turn.open)) or said_to_be_over(turn, pane):
            return []
        if pane.verdict.other_conversation:  # the keys would stop that one
            return []
        paced = pane.looked_since(self._last(Press.INTERRUPT).at + INTERRUPT_EVERY, clock)
        if not paced or self.presses(Press.INTERRUPT, turn) >= traits.interrupts:
            return []
        clock.look(clock.now + INTERRUPT_EVERY)
        return self._press(Press.INTERRUPT, turn, clock)

    def clear(self, pane: PaneState, clock: Clock, *, fresh: bool) -> list[Press]:
        """Clear our own prompt out of the composer, once."""
        if not (turn := self.leftover):
            return []
        shows, cleared = pane.holds(turn), self.presses(Press.CLEAR, turn)
        if shows and not cleared:
            if not fresh:
                clock.look(clock.now)
            paced = fresh and pane.looked_since(self._last(Press.CLEAR).at + INTERRUPT_EVERY, clock)
            return self._press(Press.CLEAR, turn, clock) if paced and not pane.obstacle else []
        if (cleared and not shows) or (not pane.unseen and clock.passed(self.leftover_until)):
            self.leftover = None
        return []

    def _press(self, key: Press, turn: Turn, clock: Clock) -> list[Press]:
        self._note(Pressed(key, turn.id, self.presses(key, turn) + 1, clock.now))
        return [key]

    def _last(self, key: Press) -> Pressed:
        return next((pressed for pressed in self.pressed if pressed.key is key), Pressed(key))

    def _note(self, latest: Pressed) -> None:
        self.pressed = [latest, *(other for other in self.pressed if other.key is not latest.key)]


def _obstacle(pane: PaneState, clock: Clock) -> Hold | None:
    state, activity = pane.verdict.state, pane.signal.activity
    if pane.obstacle and pane.obstacle not in RETRY:
        return pane.obstacle
    if pane.verdict.other_conversation:
        return Hold.OTHER_CONVERSATION
    if state is State.BLOCKED or activity in (Activity.ASKING, Activity.MENU):
        return Hold.DIALOG
    if state is State.BUSY or activity is Activity.WORKING:
        return Hold.TURN
    if pane.starting(clock):
        return Hold.STARTING
    if state is not State.IDLE:
        return Hold.UNKNOWN_SCREEN
    return Hold.DRAFT if pane.verdict.draft else pane.obstacle
