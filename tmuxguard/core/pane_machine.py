"""The turn machine of a retained agent: it moves turns on what a pane's witnesses say.

An input and a time go in; events and things to do come out. Each step puts its input down to a turn
(`attribution`), and then asks the same questions in the same order: whether a turn is over
(`settle`), whether a deadline has passed (`lifecycle`), and whether to type (`delivery`).
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from tmuxguard.core import attribution
from tmuxguard.core.attribution import PROMPT_LEAD, Untied
from tmuxguard.core.clock import LONG_AGO, Clock
from tmuxguard.core.delivery import AFTER_DRAFT, Gate
from tmuxguard.core.dialogs import DialogTracker
from tmuxguard.core.events import Blocked, Limited, StateChanged
from tmuxguard.core.failures import kind_of
from tmuxguard.core.lifecycle import (
    Accepted,
    Cause,
    Deadline,
    Ended,
    Handed,
    Overtaken,
    Pause,
    Resume,
    TakenIn,
    WayClear,
)
from tmuxguard.core.limits import LimitTracker
from tmuxguard.core.messages import (
    Answered,
    Closing,
    Deliver,
    Gone,
    Look,
    NotTyped,
    Output,
    PaneInput,
    Press,
    Reset,
    Store,
)
from tmuxguard.core.pane_state import PaneState
from tmuxguard.core.settle import said_to_be_over, settle, settle_unstarted
from tmuxguard.core.stages import Done, Glimpsed, Recalled, Typed, Unwanted
from tmuxguard.core.turn import Bounds, Heard, Turn
from tmuxguard.core.turns import Turns
from tmuxguard.core.values import (
    DialogKind,
    ErrorKind,
    Hold,
    Limit,
    Origin,
    State,
    Status,
    new_turn_id,
)
from tmuxguard.core.witnesses import (
    Activity,
    AwaitsReset,
    CommandDone,
    Conversation,
    Delegating,
    End,
    Outcome,
    Progress,
    Prompt,
    Signal,
    Spent,
    Steer,
    Traits,
)

# Activity with no prompt behind it (a slash command, a start-up task) is a turn after this long.
TURN_AFTER = 1.0


@dataclass
class PaneMachine:
    traits: Traits
    bounds: Bounds
    """Those of the turns that we did not send."""
    clock: Clock
    """Its `wake_at` and `look_at` say when the machine wants a Tick and a Look."""
    pane: PaneState
    turns: Turns
    reported_until: float
    """A prompt that was recorded before this is of a turn that is over."""
    gate: Gate = field(default_factory=Gate)
    dialogs: DialogTracker = field(default_factory=DialogTracker)
    limits: LimitTracker = field(default_factory=LimitTracker)
    state: State = State.STARTING
    conversation: Conversation | None = None
    draft_gone_at: float = LONG_AGO
    new_id: Callable[[], str] = new_turn_id

    @classmethod
    def found(cls, traits: Traits, bounds: Bounds, now: float, born: float) -> PaneMachine:
        pane, turns = PaneState.found(now, born), Turns(traits.accepts_within, now)
        return cls(traits, bounds, Clock(now, look_at=now), pane, turns, reported_until=born)

    def restore(self, turns: Iterable[Turn]) -> None:
        """Take up the last daemon's open turns, and one that it had only just stopped."""
        now = self.clock.now
        for turn in sorted(turns, key=lambda turn: turn.origin is not Origin.SENT):
            if not turn.open:
                self.gate.after(turn, Status.CANCELLED, now, stopped=True)
                continue
            self.turns.add(turn)
            if turn in self.turns.begun[1:]:  # a person's turn that had got in ahead of ours
                error = "the daemon restarted and lost track of it"
                self.turns.move(turn, Ended(Outcome.of(Status.UNCONFIRMED, "restart", error)), now)
        if self.turns.queue:
            self.gate.pause(None, now + AFTER_DRAFT)  # a draft may have vanished unseen

    def step(self, message: PaneInput, now: float) -> list[Output]:
        self.clock = Clock(now)
        self._take(message, now)
        if self.state is not State.EXITED:
            self._follow_turns()
            while turn := self.turns.overdue(self.clock, limited=bool(self.limits.current)):
                in_composer = self.traits.enters > 0 and self.pane.holds(turn)
                self._move(turn, Deadline(self.gate.hold, in_composer))
                self._follow_turns()
            self._interrupt()
            self._deliver(fresh=isinstance(message, Look))
            self._set_state(self._current_state())
            if self.pane.unseen:
                self.clock.look(now)
        return self.turns.drain()

    def reach_limit(self, resets_at: float | None, now: float) -> None:
        if self.limits.current != (limit := self.limits.reach(resets_at, now)):
            turn = _reported_id(self.turns.running)
            self.turns.out.append(Limited(turn=turn, retry_at=limit.resets_at))

    @property
    def limit(self) -> Limit | None:
        """It stands until the agent has gone on, which is some time after the reset."""
        return self.limits.current or (Limit(self.limits.last_reset) if self.awaits_reset else None)

    @property
    def awaits_reset(self) -> bool:
        """Whether the running turn will go on by itself after a usage limit."""
        return bool(self.turns.running and self.turns.running.heard.awaits_reset)

    @property
    def untied(self) -> Untied | None:
        """What to look for in the agent's transcripts, if anything."""
        if turn := self.turns.foreground:
            path = turn.conversation.path if turn.conversation else None
            if turn.heard.tied:
                return None
            if turn.origin is Origin.SENT:
                return Untied(turn.began, None if turn.command else turn.prompt, path)
            since = turn.began - PROMPT_LEAD if self.pane.was_ready else LONG_AGO
            return Untied(max(since, self.reported_until), turn.prompt, path)
        dialog = self.dialogs.current
        if dialog and dialog.kind is not DialogKind.MENU and not self.pane.was_ready:
            return Untied(self.reported_until)  # found in the middle of a turn, perhaps
        if self.clock.now > self._draft_shows_by:
            return None
        return Untied(max(self.draft_gone_at - PROMPT_LEAD, self.reported_until))

    @property
    def _draft_shows_by(self) -> float:
        """When the draft that vanished last must show as a turn, if it was submitted."""
        return self.draft_gone_at + AFTER_DRAFT + (0 if self.conversation else self.traits.warm_up)

    # Putting an input down to a turn

    def _take(self, message: PaneInput, now: float) -> None:
        turns = self.turns
        match message:
            case Look():
                self._see(message, now)
                self._follow_view(now)
            case Signal() if self.pane.set_aside:
                self.pane.set_aside = message
            case Signal():
                self.pane.hear(message, now)
                if message.activity is Activity.SILENT:  # the screen alone must tell from now on
                    self.clock.look(now)
                # A question alone starts nothing: it may be about trusting the folder.
                if message.activity is Activity.WORKING or (message.running and turns.foreground):
                    self._run(attribution.owner_of_activity(turns)).heard.signalled = True
            case Prompt(text, origin) if self.awaits_reset:
                # The agent goes on with the turn, and takes into it all that was typed meanwhile.
                self._take(Progress() if origin is Origin.AGENT else Steer(text), now)
            case Prompt():
                self._prompted(message, now)
            case CommandDone(output, error):
                if turn := attribution.owner_of_command(turns):
                    turn.heard.tied, turn.conversation = True, self.conversation
                    status = Status.FAILED if error else Status.COMPLETED
                    turns.hear(self._run(turn), End(status, output, error), now)
            case Conversation():
                self.conversation = message
            case Steer() | Progress() | Spent() | Delegating() | End():
                if isinstance(message, Steer) and (
                    ours := attribution.owner_of_steer(message, turns)
                ):
                    ours.heard.steered = True
                    self._move(ours, TakenIn())
                if turn := attribution.owner_of_mark(turns):
                    turns.hear(turn, message, now)
            case AwaitsReset(resets_at):
                if turn := attribution.owner_of_mark(turns):
                    turns.hear(turn, message, now)
                    self.reach_limit(resets_at, now)
            case Reset():
                self.limits.lift(now)
            case Answered():
                self.gate.answered = _reported_id(turns.foreground)
            case Closing():
                self.gate.closed = True
            case NotTyped():
                self.gate.refused(message, now)
                turns.take(message, now)
            case Gone():
                self._set_state(State.EXITED)
                self.dialogs.current = self.limits.current = self.gate.hold = None
                turns.take(message, now)
            case _:
                turns.take(message, now)

    def _see(self, look: Look, now: float) -> None:
        before, turn = self.pane.verdict, self.turns.foreground
        self.pane.see(look, now)
        verdict = self.pane.verdict
        if before.draft and not verdict.draft and not turn and not self.gate.leftover:
            self.draft_gone_at = now
            self.gate.pause(Hold.PERSON, self._draft_shows_by)
        # Where there is a signal, a busy look alone starts nothing: it may be the last turn's.
        if verdict.state is State.BUSY and (turn or self.pane.signal.activity is Activity.SILENT):
            self._run(attribution.owner_of_activity(self.turns)).heard.seen_busy = True
        if self.turns.running and verdict.content != before.content:
            self.turns.progressed(now)

    def _follow_view(self, now: float) -> None:
        """Do without a signal that has gone over to another conversation, until ours is back."""
        pane, aside = self.pane, self.pane.set_aside
        if aside and (pane.verdict.composer or pane.verdict.dialog):
            pane.set_aside = None
            self._take(aside, now)
        elif not aside and pane.verdict.other_conversation and self.traits.signals_what_shows:
            pane.set_aside = pane.signal
            pane.hear(Signal(), now)

    def _prompted(self, prompt: Prompt, now: float) -> None:
        owner, running = attribution.owner_of_prompt(prompt, self.turns), self.turns.running
        if running and running.heard.tied:  # chained turns may never show an idle screen
            end = running.heard.end or End(Status.INTERRUPTED)
            self._move(running, Ended(Outcome(end, ("transcript",))))
        elif running and running is not owner:
            running.heard.signalled = running.heard.seen_busy = False
            self._move(running, Overtaken())
        turn = self._run(owner)
        if turn is not running:
            turn.heard.signalled = self.pane.signal.running
        if turn.origin is not Origin.SENT:
            turn.origin, turn.prompt = prompt.origin, prompt.text or None
        elif prompt.exact and not turn.command:
            turn.heard.steered = not turn.is_text(prompt.text)
        turn.heard.tied, turn.conversation = True, self.conversation
        self.turns.hear(turn, Progress(), now)
        self._move(turn, Accepted())
        if turn.open:
            self.turns.out.append(Store(turn))

    def _run(self, turn: Turn | None) -> Turn:
        """Make it the running turn. With none, someone else has begun one."""
        if turn and turn is self.turns.running:
            return turn
        if turn:
            self._move(turn, Accepted())
        else:
            now, verdict = self.clock.now, self.pane.verdict
            heard = Heard(content_before=verdict.content if verdict.state is State.IDLE else None)
            turn = Turn(self.new_id(), Origin.HUMAN, bounds=self.bounds, heard=heard)
            turn.stage, turn.began, turn.progress_at = Glimpsed(), now, now
            self.turns.add(turn)
        self.pane.idle_since = None  # the idle screen from before the prompt ends nothing
        self.gate.paused_until, self.gate.leftover = LONG_AGO, None
        return turn

    # The questions of every step

    def _follow_turns(self) -> None:
        self._follow_limit()
        self._follow_running_turn()
        self._follow_dialog()
        for turn in self.turns.begun:
            paused = self.dialogs.current or (self.awaits_reset and not self._slips_in(turn))
            self._move(turn, Pause() if paused else Resume())
        self._follow_waiting_turn()
        running = self.turns.running
        self.turns.report_stalls(self.clock, end_seen=bool(running and running.heard.end))

    def _follow_limit(self) -> None:
        limits, turns = self.limits, self.turns
        limits.keep_time(self.clock)
        # The queue's time starts afresh: what was spent on the limit counts against no bound.
        turns.last_ended_at = max(turns.last_ended_at, limits.lifted_at)
        if turns.running and self.awaits_reset and not limits.agent_may_go_on(self.clock):
            turns.running.heard.awaits_reset = False

    def _follow_running_turn(self) -> None:
        if not (turn := self.turns.running):
            return
        pane, readable = self.pane, "transcript" not in self.turns.faults
        if outcome := settle(turn, pane, self.traits, self.clock, readable=readable):
            if "reply_from_screen" in outcome.evidence and self.conversation is None:
                self._move(turn, Accepted())  # however short: no transcript will say otherwise
            self._move(turn, Ended(outcome))
        elif isinstance(turn.stage, Glimpsed):
            works = pane.signal.running or pane.verdict.state is State.BUSY
            if works and self.clock.passed(turn.began + TURN_AFTER):
                self._move(turn, Accepted())

    def _follow_dialog(self) -> None:
        turn, running = self.turns.foreground, self.turns.running
        if running and said_to_be_over(running, self.pane) and not self.dialogs.current:
            return  # the turn's completion goes first, and the dialog is not the turn's
        if dialog := self.dialogs.update(self.pane, turn.id if turn else "", self.clock):
            if running:
                self._move(running, Accepted())
            self._set_state(State.BLOCKED)
            self.turns.out.append(Blocked(turn=_reported_id(turn), dialog=dialog))

    def _follow_waiting_turn(self) -> None:
        if not (turn := self.turns.waiting):
            return
        pane, traits, dialog = self.pane, self.traits, self.dialogs.current
        in_turn = self.turns.running and not self._slips_in(turn)
        taken_up = in_turn or pane.obstacle is Hold.SUSPENDED
        self._move(turn, Overtaken() if taken_up else WayClear())
        if taken_up:
            return
        if dialog:  # no other witness tells of a command that opens a menu
            if isinstance(turn.stage, Recalled) and turn.command and dialog.kind is DialogKind.MENU:
                self._run(turn)
            return
        submitted = traits.submits_with_paste or self.gate.presses(Press.ENTER, turn) > 0
        if outcome := settle_unstarted(turn, pane, traits, self.clock, submitted=submitted):
            self._move(turn, Ended(outcome))
        elif isinstance(turn.stage, Typed):
            self.turns.out += self.gate.enter(turn, pane, traits, self.clock)

    def _interrupt(self) -> None:
        if (turn := self.turns.running) and isinstance(turn.stage, Unwanted):
            self.turns.out += self.gate.interrupt(turn, self.pane, self.traits, self.clock)

    def _deliver(self, *, fresh: bool) -> None:
        turns, gate, pane, clock = self.turns, self.gate, self.pane, self.clock
        slips_in = len(turns.begun) == 1 and turns.queue and self._slips_in(turns.queue[0])
        if turns.begun and not slips_in:
            in_turn = Hold.LIMIT if self.awaits_reset else Hold.TURN
            gate.hold = Hold.DIALOG if self.dialogs.current else in_turn
            return
        turns.out += gate.clear(pane, clock, fresh=fresh)
        wanted = turns.queue and not gate.closed
        if wanted and self.limits.current and not turns.queue[0].command:
            gate.hold = Hold.LIMIT
        elif wanted and gate.may_paste(pane, self.traits, clock, fresh=fresh):
            turn, gate.leftover = turns.queue[0], None
            turn.heard.content_before, turn.conversation = pane.verdict.content, self.conversation
            self._move(turn, Handed())
            turns.out.append(Deliver(turn))
            clock.passed(clock.now + self.traits.enter_after)

    def _slips_in(self, turn: Turn) -> bool:
        """A command, such as one to change the model, need not wait for a limit to reset."""
        wanted = not isinstance(turn.stage, Unwanted) and turn is not self.turns.running
        return self.awaits_reset and turn.command and wanted

    def _move(self, turn: Turn, cause: Cause) -> None:
        now, stopped = self.clock.now, isinstance(turn.stage, Unwanted)
        had_the_pane = turn in (self.turns.running, self.turns.waiting)
        ends = cause.outcome.end if isinstance(cause, Ended) and turn.phase else None
        self.turns.move(turn, cause, now)
        if ends and kind_of(ends) is ErrorKind.USAGE_LIMIT:
            self.reach_limit(ends.retry_at, now)
        elif ends and ends.status is Status.COMPLETED and not self.awaits_reset:
            self.limits.served(now)
        if had_the_pane and isinstance(turn.stage, Done) and not self.turns.running:
            self.reported_until = now
            self.gate.after(turn, turn.stage.outcome.end.status, now, stopped=stopped)

    def _current_state(self) -> State:
        if self.dialogs.current:
            return State.BLOCKED
        if self.turns.foreground:
            return State.LIMITED if self.awaits_reset else State.BUSY
        last = State.IDLE if self.state is State.LIMITED else self.state
        state = self.pane.state_at_rest(last, self.traits.flicker, self.clock)
        return State.LIMITED if self.limits.current and state is not State.UNKNOWN else state

    def _set_state(self, state: State) -> None:
        if state is not self.state:
            self.state = state
            turn = _reported_id(self.turns.foreground)
            self.turns.out.append(StateChanged(turn=turn, state=state))


def _reported_id(turn: Turn | None) -> str | None:
    """The turn's id, if clients have heard of it."""
    return turn.id if turn and turn.phase else None
