"""Which turn is which: puts each input down to the right turn, and completes each turn once.

    queue ──paste──▶ typed ──the agent's witness──▶ running ──settle rule──▶ unified_completion
                                a person, a wake-up ──▲

`typed` and `running` are separate places because a person or a wake-up can get in ahead of our
paste. Our prompt then waits in `typed` until the transcript shows it.

A turn leaves the foreground only through `_finish`, and only `_report` emits a completion.
"""

import math
from collections.abc import Callable, Iterable

from tmuxguard.core import delivery
from tmuxguard.core.clock import Clock
from tmuxguard.core.dialogs import DialogTracker
from tmuxguard.core.events import StateChanged, TurnQueued, TurnStarted
from tmuxguard.core.messages import (
    Answered,
    Closing,
    Gone,
    Input,
    NotTyped,
    Output,
    Send,
    Stop,
    Store,
)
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

# A person's prompt is recorded at most this long before the pane shows its turn.
PROMPT_LEAD = 2.0


class Ledger:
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

    def _set_state(self, state: State) -> None:
        if state is not self.state:
            self.state = state
            self._out.append(StateChanged(turn=reported_id(self.turn), state=state))


def _is_prompt_of(turn: Turn, prompt: Prompt) -> bool:
    if turn.prompt is None:
        return True
    if turn.origin is not Origin.AGENT and prompt.origin is Origin.AGENT:
        return False
    # A person's key can land between our last look and our paste, so ours may be only a part.
    return turn.command or not prompt.exact or turn.squashed in squash(prompt.text)


def reported_id(turn: Turn | None) -> str | None:
    """The turn's id, if clients have heard of it."""
    return turn.id if turn and (turn.announced or turn.origin is Origin.SENT) else None
