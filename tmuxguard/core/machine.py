"""The turn machine of one retained agent. Nothing else sets a state or ends a turn.

Inputs and a time go in; events and things to do come out. Each step first records its input and
then runs the same rules, in the same order, on all that is known.

    queue ──paste──▶ typed ──the agent's witness──▶ running ──settle rule──▶ unified_completion
                                a person, a wake-up ──▲

`typed` and `running` are separate places because a person or a wake-up can get in ahead of our
paste. Our prompt then waits in `typed` until the transcript shows it.

A turn leaves `running` only through `_finish`, and a turn is pasted only as it leaves the queue.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable

from tmuxguard.core import delivery
from tmuxguard.core.clock import Clock
from tmuxguard.core.dialogs import DialogTracker
from tmuxguard.core.events import Blocked, StateChanged, TurnQueued, TurnStarted
from tmuxguard.core.messages import (
    Answered,
    Closing,
    Gone,
    Input,
    NotTyped,
    Output,
    Paste,
    Press,
    Send,
    Stop,
    Store,
)
from tmuxguard.core.settle import ALONE, said_to_be_over, settle
from tmuxguard.core.testimony import Look, Testimony
from tmuxguard.core.text import squash
from tmuxguard.core.turn import Bounds, Outcome, Turn
from tmuxguard.core.values import (
    DialogKind,
    Hold,
    Origin,
    Phase,
    ProcessState,
    State,
    Status,
    new_turn_id,
)
from tmuxguard.core.witnesses import (
    Activity,
    Clue,
    CommandDone,
    Conversation,
    Delegating,
    End,
    Progress,
    Prompt,
    Signal,
    Spent,
    Steer,
    Traits,
)

# Activity with no prompt behind it (a slash command, a start-up task) is a turn only if it lasts.
BLIP = 1.0
# A person's prompt is recorded at most this long before the pane shows its turn.
PROMPT_LEAD = 2.0
# A second Escape is needed in vim mode or when scrolled up. Sooner, it could open a rewind menu.
INTERRUPT_EVERY = 1.2
# An agent that is slow to redraw may have taken the last Enter, and would submit the text twice.
ENTER_AGAIN = 2.0
# A turn that has not stopped by then is reported as stopped anyway, and its real end is absorbed.
STOP_WITHIN = 8.0
# Characters a second at which an agent on a loaded machine may still take in a long paste.
SLOWEST_PASTE = 20_000
# A torn frame reads as `unknown` for a moment.
TORN = 0.25


class TurnMachine:
    def __init__(
        self,
        traits: Traits,
        now: float,
        *,
        born: float,
        reported_until: float = -math.inf,
        bounds: Bounds = Bounds(),  # noqa: B008
        new_id: Callable[[], str] = new_turn_id,
        open_turns: Iterable[Turn] = (),
    ) -> None:
        """`born` is when the agent started. `bounds` apply to turns that we did not send.

        After a restart, `reported_until` is when the journal's last turn of this agent ended, and
        `open_turns` are those that had not, and one that we had only just stopped.
        """
        self.state = State.STARTING
        self.pane = Testimony(now, born)
        self.delivery = delivery.Delivery(traits, now)
        self.dialogs = DialogTracker()
        self.typed: Turn | None = None
        self.running: Turn | None = None
        self.conversation: Conversation | None = None
        self.closing = False
        self.clock = Clock(now, look_at=now)
        """Its `wake_at` and `look_at` say when the machine wants a Tick and a Look."""
        self._traits, self._bounds, self._new_id = traits, bounds, new_id
        self._out: list[Output] = []
        self._reported_until = max(born, reported_until)
        self._draft_gone_at = self._pressed_at = self._stop_at = -math.inf
        self._presses = 0
        self._was_ready = False
        self._joined: list[Turn] = []
        for turn in sorted(open_turns, key=lambda turn: turn.origin is not Origin.SENT):
            self._restore(turn, now)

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

    @property
    def turn(self) -> Turn | None:
        """The foreground turn."""
        return self.running or self.typed

    @property
    def open_turns(self) -> list[Turn]:
        turns = (self.running, *self._joined, self.typed, *self.delivery.queue)
        return [turn for turn in turns if turn and turn.phase is not Phase.DONE]

    @property
    def clue(self) -> Clue | None:
        """What the transcript should look for, while a turn is untied."""
        turn = self.turn
        if turn is None:
            dialog = self.dialogs.current
            if dialog and dialog.kind is not DialogKind.MENU and not self._was_ready:
                return Clue(self._reported_until)  # found in the middle of a turn, perhaps
            if self.clock.now > self._shows_by:
                return None
            return Clue(max(self._draft_gone_at - PROMPT_LEAD, self._reported_until))
        if turn.tied:
            return None
        path = turn.conversation.path if turn.conversation else None
        if turn.origin is Origin.SENT:
            return Clue(turn.began, None if turn.command else turn.prompt, path)
        since = turn.began - PROMPT_LEAD if self._was_ready else -math.inf
        return Clue(max(since, self._reported_until), turn.prompt, path)

    @property
    def _shows_by(self) -> float:
        """When the draft that vanished last must show as a turn, if it was submitted."""
        warming = 0.0 if self.conversation else self._traits.warm_up
        return self._draft_gone_at + delivery.AFTER_DRAFT + warming

    # Recording inputs

    def _restore(self, turn: Turn, now: float) -> None:
        turn.progress_at = now
        if turn.phase is Phase.QUEUED:
            self.delivery.queue.append(turn)
            self.delivery.pause(None, now + delivery.AFTER_DRAFT)  # one may have vanished unseen
        elif turn.phase is Phase.DONE:
            self.delivery.leftover = (turn, now + delivery.PUT_BACK)
        elif self.typed is None:
            turn.seen_busy = turn.announced
            # It must prove itself again: by now the screen may show some later turn's reply.
            self.typed, self._stop_at = turn, now
        else:  # a person's turn that had got in ahead of ours
            error = "the daemon restarted and lost track of it"
            self._report(turn, Outcome.of(Status.UNCONFIRMED, "restart", error))

    def _record(self, message: Input, now: float) -> None:
        match message:
            case Send(turn):
                turn.began = now
                self.delivery.queue.append(turn)
                self._out += [Store(turn), TurnQueued(turn=turn.id, prompt=turn.prompt or "")]
            case Look():
                self._see(message, now)
            case Signal():
                self.pane.hear(message, now)
                # A question alone starts nothing: it may be about trusting the folder.
                if message.activity is Activity.WORKING or (message.running and self.turn):
                    self._active(now).signalled = True
            case Prompt():
                self._prompted(message, now)
            case Steer(text) if self.running and self.typed and self.typed.squashed in squash(text):
                self._join(self.typed, self.running, now)
            case CommandDone():
                self._command_done(message, now)
            case Conversation():
                self.conversation = message
            case Steer() | Progress() | Spent() | Delegating() | End():
                if self.running and self.running.tied:
                    self.running.hear(message, now)
            case NotTyped(hold):
                self._untype(hold, now)
            case Stop(turn_id, status):
                self._stop(turn_id, status, now)
            case Answered():
                self.delivery.answered = self.turn
            case Closing():
                self.closing = True
            case Gone(reason):
                self._exit(reason)

    def _see(self, look: Look, now: float) -> None:
        before = self.pane.verdict
        self.pane.see(look, now)
        verdict = self.pane.verdict
        if before.draft and not verdict.draft and not self.turn and not self.delivery.leftover:
            self._draft_gone_at = now
            self.delivery.pause(Hold.PERSON, self._shows_by)
        # Where there is a signal, a busy look alone starts nothing: it may be the last turn's.
        unsignalled = self.pane.signal.activity is Activity.SILENT
        if verdict.state is State.BUSY and (self.turn or unsignalled):
            self._active(now).seen_busy = True
        if self.running and verdict.content != before.content:
            self.running.progressed(now)

    def _active(self, now: float) -> Turn:
        """The running turn, now that a witness says that there is one."""
        if self.running is None:
            turn, self.typed = self.typed or self._their_turn(now), None
            self._run(turn)
            return turn
        return self.running

    def _their_turn(self, now: float) -> Turn:
        turn = Turn(self._new_id(), Origin.HUMAN, bounds=self._bounds)
        turn.begin(Phase.RUNNING, now)
        if self.pane.verdict.state is State.IDLE:
            turn.content_before = self.pane.verdict.content
        return turn

    def _run(self, turn: Turn) -> None:
        turn.phase, self.running = Phase.RUNNING, turn
        self.pane.idle_since = None  # the idle screen from before the prompt ends nothing
        self._presses, self._pressed_at = 0, -math.inf
        self.delivery.resume()

    def _prompted(self, prompt: Prompt, now: float) -> None:
        turn = self.running
        if turn and turn.tied:  # chained turns may never show an idle screen
            self._finish(turn, Outcome(turn.end or End(Status.INTERRUPTED), ("transcript",)))
            turn = None
        elif turn and not _is_prompt_of(turn, prompt):
            if turn.phase is not Phase.DONE:
                turn.phase, turn.signalled, turn.seen_busy = Phase.TYPED, False, False
                self.typed = turn
            turn = self.running = None
        if turn is None:
            if self.typed and _is_prompt_of(self.typed, prompt):
                turn, self.typed = self.typed, None
            else:
                turn = self._their_turn(now)
            self._run(turn)
            turn.signalled = self.pane.signal.running
        if turn.origin is not Origin.SENT:
            turn.origin, turn.prompt = prompt.origin, prompt.text or None
        elif prompt.exact and not turn.command:
            turn.steered = squash(prompt.text) != turn.squashed
        turn.tied, turn.conversation = True, self.conversation
        turn.hear(Progress(), now)
        self._announce(turn)

    def _command_done(self, done: CommandDone, now: float) -> None:
        turn = self.turn
        if turn and not turn.tied and (turn.command or turn.prompt is None):
            status = Status.FAILED if done.error else Status.COMPLETED
            turn.tied, turn.conversation = True, self.conversation
            self._active(now).hear(End(status, done.output, done.error), now)

    def _join(self, ours: Turn, running: Turn, now: float) -> None:
        """Our prompt was taken into someone else's turn: both end with the one reply."""
        self.typed, ours.phase, ours.steered = None, Phase.RUNNING, True
        self._joined.append(ours)
        self._announce(ours)
        running.hear(Steer(ours.prompt or ""), now)

    def _announce(self, turn: Turn) -> None:
        if turn.phase is Phase.DONE:
            return
        self._out.append(Store(turn))
        if not turn.announced:
            turn.announced = True
            self._out.append(TurnStarted(turn=turn.id, origin=turn.origin))

    def _untype(self, hold: Hold | None, now: float) -> None:
        if turn := self.typed:
            turn.phase, self.typed = Phase.QUEUED, None
            self.delivery.queue.appendleft(turn)
            self.delivery.pause(hold, now + delivery.RETRY[hold])
            self._out.append(Store(turn))
            if turn.stopping:
                self._stop(turn.id, turn.stopping, now)

    def _stop(self, turn_id: str, status: Status, now: float) -> None:
        turn = next((turn for turn in self.open_turns if turn.id == turn_id), None)
        if turn and turn.phase is Phase.QUEUED:
            self.delivery.queue.remove(turn)
            self._finish(turn, Outcome.of(Status.CANCELLED, "not_typed"))
        elif turn and not turn.stopping:
            for stopped in {turn, self.running} if turn in self._joined else {turn}:
                if stopped:
                    stopped.stopping, self._stop_at = status, now
            self._announce(turn) if turn is self.running else self._out.append(Store(turn))

    def _exit(self, reason: str) -> None:
        self._set_state(State.EXITED)
        self.dialogs.current = self.delivery.hold = None
        while turn := self.turn:
            if turn.end and (turn.end.firm or turn.end.status is Status.COMPLETED):
                self._finish(turn, Outcome(turn.end, ("transcript", "process")))
            else:
                self._finish(turn, Outcome.of(Status.EXITED, "process", reason))
        while self.delivery.queue:
            turn = self.delivery.queue.popleft()
            self._finish(turn, Outcome.of(Status.UNDELIVERED, "not_typed", reason))

    # The rules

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
            self._out.append(Blocked(turn=_reported_id(turn), dialog=dialog))

    def _enforce_bounds(self) -> None:
        turn, pane, clock = self.turn, self.pane, self.clock
        if not turn or turn.phase is Phase.DONE:
            return
        if turn.pause(clock.now, paused=bool(self.dialogs.current)) and _reported_id(turn):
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
        if self.turn:
            queue.hold = Hold.DIALOG if self.dialogs.current else Hold.TURN
            return
        if queue.leftover and not self._clear_leftover(*queue.leftover, fresh=fresh):
            queue.leftover = None
        for turn in queue.expired(clock):
            error = f"the queue was held for too long ({queue.hold})"
            self._finish(turn, Outcome.of(Status.UNDELIVERED, "not_typed", error))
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

    def _finish(self, turn: Turn, outcome: Outcome) -> None:
        now, status = self.clock.now, outcome.end.status
        if turn is self.turn:
            self.typed = None if turn is self.typed else self.typed
            self.running = None
            self.delivery.free_since = self._reported_until = now
            self._presses, self._pressed_at = 0, -math.inf
            for joined in self._joined:
                joined.reply, joined.conversation = turn.reply, turn.conversation
                self._report(joined, outcome)
            self._joined.clear()
            ours = turn.stopping or turn is self.delivery.answered
            if status is Status.INTERRUPTED and not ours:
                self.delivery.pause(Hold.PERSON, now + delivery.AFTER_ESCAPE)
            elif status is not Status.COMPLETED and turn.origin is Origin.SENT:
                self.delivery.leftover = (turn, now + delivery.PUT_BACK)
        self._report(turn, outcome)

    def _report(self, turn: Turn, outcome: Outcome) -> None:
        """Emit the turn's one completion, unless it has had it or was a mere blip."""
        blip = turn.origin is not Origin.SENT and not turn.announced
        if blip and "reply_from_screen" in outcome.evidence and self.conversation is None:
            self._announce(turn)
        if turn.phase is not Phase.DONE and (turn.announced or turn.origin is Origin.SENT):
            exited = self.state is State.EXITED
            process_state = ProcessState.EXITED if exited else ProcessState.LIVE
            self._out += [turn.complete(outcome, self.clock.now, process_state), Store(turn)]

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

    def _set_state(self, state: State) -> None:
        if state is not self.state:
            self.state = state
            self._out.append(StateChanged(turn=_reported_id(self.turn), state=state))


def _is_prompt_of(turn: Turn, prompt: Prompt) -> bool:
    if turn.prompt is None:
        return True
    if turn.origin is not Origin.AGENT and prompt.origin is Origin.AGENT:
        return False
    # A person's key can land between our last look and our paste, so ours may be only a part.
    return turn.command or not prompt.exact or turn.squashed in squash(prompt.text)


def _may_be_ending_unseen(turn: Turn, pane: Testimony) -> bool:
    ended = turn.marked_at if turn.end else -math.inf
    return pane.idle_since is None and pane.looked_at < max(ended, pane.calm_since)


def _reported_id(turn: Turn | None) -> str | None:
    """The turn's id, if clients have heard of it."""
    return turn.id if turn and (turn.announced or turn.origin is Origin.SENT) else None
