"""The turn machine of one retained agent. Nothing else sets a state or ends a turn.

Inputs and a time go in; events and things to do come out. Each step first enters its input in the
ledger, and then runs the same rules, in the same order, on all that is known. A turn is pasted only
as it leaves the queue, so never twice.
"""

import math

from tmuxguard.core.clock import Clock
from tmuxguard.core.events import Blocked
from tmuxguard.core.ledger import Ledger, reported_id
from tmuxguard.core.messages import (
    Input,
    Output,
    Paste,
    Press,
    Store,
)
from tmuxguard.core.settle import ALONE, said_to_be_over, settle
from tmuxguard.core.testimony import TORN, Look, Testimony
from tmuxguard.core.turn import Outcome, Turn
from tmuxguard.core.values import (
    DialogKind,
    Hold,
    Origin,
    Phase,
    State,
    Status,
)

# Activity with no prompt behind it (a slash command, a start-up task) is a turn only if it lasts.
BLIP = 1.0
# A second Escape is needed in vim mode or when scrolled up. Sooner, it could open a rewind menu.
INTERRUPT_EVERY = 1.2
# An agent that is slow to redraw may have taken the last Enter, and would submit the text twice.
ENTER_AGAIN = 2.0
# A turn that has not stopped by then is reported as stopped anyway, and its real end is absorbed.
STOP_WITHIN = 8.0
# Characters a second at which an agent on a loaded machine may still take in a long paste.
SLOWEST_PASTE = 20_000


class TurnMachine(Ledger):
    def step(self, message: Input, now: float) -> list[Output]:
        self.clock = Clock(now)
        self._record(message, now)
        if self.state is not State.EXITED:
            self._follow_running_turn()
            self._follow_typed_turn()
            self._follow_dialog()
            self._enforce_bounds()
            self._deliver(fresh=isinstance(message, Look))
            self._set_state(self._current_state())
            if self.pane.looked_at < 0:
                self.clock.look(now)
        out, self._out = self._out, []
        return out

    def _follow_running_turn(self) -> None:
        if not (turn := self.running):
            return
        clock = self.clock
        if outcome := settle(turn, self.pane, self._traits, clock):
            self._finish(turn, outcome)
        elif _may_be_ending_unseen(turn, self.pane):
            clock.look(clock.now)
        if turn is self.running and not turn.announced:
            lasted = self.pane.signal.running or self.pane.verdict.state is State.BUSY
            if turn.origin is Origin.SENT or (lasted and clock.passed(turn.began + BLIP)):
                self._announce(turn)

    def _follow_typed_turn(self) -> None:
        """Get a typed prompt accepted, or say what became of it. It is never pasted again."""
        turn, pane, clock, traits = self.typed, self.pane, self.clock, self._traits
        if not turn or self.running or self.dialogs.current:
            return
        since = max(turn.progress_at, self.delivery.free_since)
        sits = pane.verdict.state is State.IDLE and turn.is_draft_of(pane.verdict)
        enters = traits.enters + (not traits.submits_with_paste)
        unsubmitted = not (traits.submits_with_paste or self._presses)
        if sits and self._presses < enters and not turn.announced:
            gap = ENTER_AGAIN * self._presses or traits.enter_after
            due = max(pane.draft_since, self._pressed_at) + gap
            if pane.looked_at < due:
                clock.look(due)
            elif turn.stopping and unsubmitted:
                self._finish(turn, Outcome.of(Status.INTERRUPTED, "screen"))
                return
            elif not (pane.obstacle or turn.stopping):
                self._press(Press.ENTER)
                clock.look(clock.now + ENTER_AGAIN * self._presses)
        shown = pane.verdict.ending if pane.verdict.content != turn.content_before else None
        if turn.command and not pane.verdict.draft and pane.rested(ALONE, clock, after=since):
            self._finish(turn, Outcome.of(Status.COMPLETED, "screen"))
        elif shown and shown.status is Status.FAILED and turn.content_before is not None:
            if pane.rested(ALONE, clock, after=pane.content_since):
                self._finish(turn, Outcome(shown, ("screen",)))
        elif pane.obstacle is Hold.SUSPENDED:
            pass  # it will read the paste when it goes on; the turn's bounds still hold
        elif clock.passed(since + traits.accepts_within + len(turn.prompt or "") / SLOWEST_PASTE):
            if sits and traits.enters and not turn.announced:
                error = "the agent did not accept the prompt"
                self._finish(turn, Outcome.of(Status.UNDELIVERED, "screen", error))
            else:
                error = "the prompt was typed, but no witness saw its turn"
                self._finish(turn, Outcome.of(Status.UNCONFIRMED, "screen", error))

    def _follow_dialog(self) -> None:
        turn = self.turn
        if self.running and said_to_be_over(self.running, self.pane) and not self.dialogs.current:
            return  # the turn's completion goes first, and the dialog is not the turn's
        if dialog := self.dialogs.update(self.pane, turn.id if turn else "", self.clock):
            if self.running:
                self._announce(self.running)
            self._set_state(State.BLOCKED)
            self._out.append(Blocked(turn=reported_id(turn), dialog=dialog))

    def _enforce_bounds(self) -> None:
        turn, pane, clock = self.turn, self.pane, self.clock
        if not turn or turn.phase is Phase.DONE:
            return
        if turn.pause(clock.now, paused=bool(self.dialogs.current)) and reported_id(turn):
            self._out.append(Store(turn))
        if not self.dialogs.current and not turn.stopping:
            if turn.announced and (stalled := turn.stall(clock)):
                self._out.append(stalled)
            if turn.origin is Origin.SENT and turn.overdue(clock):
                self._stop(turn.id, Status.TIMED_OUT, clock.now)
        if not turn.stopping:
            return
        if clock.passed(self._stop_at + STOP_WITHIN):
            end = self._finish if turn is self.typed else self._report
            end(turn, Outcome.of(Status.INTERRUPTED, "interrupt_unconfirmed"))
            self.delivery.free_since = clock.now
            return
        if turn.command and self.dialogs.current and self.dialogs.current.kind is DialogKind.MENU:
            self._active(clock.now)  # no other witness tells of a command that opens a menu
        works = pane.signal.running or pane.verdict.state in (State.BUSY, State.BLOCKED)
        if turn is self.running and works and not said_to_be_over(turn, pane):
            due = self._pressed_at + INTERRUPT_EVERY
            if self._presses and pane.looked_at < due:
                clock.look(due)
            elif self._presses < self._traits.interrupts:
                self._press(Press.INTERRUPT)
                clock.look(clock.now + INTERRUPT_EVERY)

    def _deliver(self, *, fresh: bool) -> None:
        queue, pane, clock = self.delivery, self.pane, self.clock
        # A turn that was reported as stopped, and runs on, must not hold the queue for ever.
        if self.turn is None or self.turn.phase is Phase.DONE:
            for turn in queue.expired(clock):
                error = f"the queue was held for too long ({queue.hold})"
                self._finish(turn, Outcome.of(Status.UNDELIVERED, "not_typed", error))
        if self.turn:
            queue.hold = Hold.DIALOG if self.dialogs.current else Hold.TURN
            return
        if queue.leftover and not self._clear_leftover(*queue.leftover, fresh=fresh):
            queue.leftover = None
        if queue.queue and not self.closing and queue.ready(pane, clock, fresh=fresh):
            turn = self.typed = queue.queue.popleft()
            turn.begin(Phase.TYPED, clock.now)
            turn.content_before, turn.conversation = pane.verdict.content, self.conversation
            self._presses, self._pressed_at, queue.leftover = 0, -math.inf, None
            self._out += [Store(turn), Paste(turn)]
            clock.passed(clock.now + self._traits.enter_after)

    def _clear_leftover(self, turn: Turn, until: float, *, fresh: bool) -> bool:
        """Clear our own prompt out of the composer, once. Returns whether to keep watching."""
        pane = self.pane
        if pane.verdict.state is State.IDLE and turn.is_draft_of(pane.verdict):
            if not fresh:
                self.clock.look(self.clock.now)
            elif not pane.obstacle and not self._presses:
                self._press(Press.CLEAR)
            if not self._presses:
                return True
        elif self._presses:
            return False
        return pane.looked_at < 0 or not self.clock.passed(until)

    def _press(self, key: Press) -> None:
        self._presses, self._pressed_at = self._presses + 1, self.clock.now
        self._out.append(key)

    def _current_state(self) -> State:
        pane, clock = self.pane, self.clock
        if self.dialogs.current:
            return State.BLOCKED
        if self.turn:
            return State.BUSY
        if pane.starting(clock):
            return State.STARTING
        state = pane.verdict.state
        # Until a new state is confirmed the last one stands, but for a dialog that has closed.
        early = not self._was_ready and not clock.passed(pane.ready_by)
        last = self.state if self.state is not State.BLOCKED else State.UNKNOWN
        last = State.STARTING if early else last
        if state is State.IDLE:
            ready = last is State.IDLE or pane.rested(self._traits.flicker, clock)
            self._was_ready |= ready
            return state if ready else last
        if state is State.UNKNOWN:
            return state if not early and clock.passed(pane.state_since + TORN) else last
        return last if state is State.BLOCKED else state


def _may_be_ending_unseen(turn: Turn, pane: Testimony) -> bool:
    ended = turn.marked_at if turn.end else -math.inf
    return pane.idle_since is None and pane.looked_at < max(ended, pane.calm_since)
