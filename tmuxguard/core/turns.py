"""One agent's turns. Each move goes through here, to be stored and told as events."""

import math
from collections import deque
from dataclasses import dataclass, field

from tmuxguard.core import lifecycle
from tmuxguard.core.clock import Clock
from tmuxguard.core.events import Completion, TurnQueued, TurnStalled, TurnStarted
from tmuxguard.core.failures import kind_of
from tmuxguard.core.lifecycle import Cancel, Cause, Ended, Refused
from tmuxguard.core.messages import Common, Failing, Gone, NotTyped, Output, Send, Stop, Store
from tmuxguard.core.stages import AtWork, Done, Joined, Overrun, Queued, Running, Stray, Waiting
from tmuxguard.core.turn import Turn
from tmuxguard.core.values import Phase, ProcessState, Status
from tmuxguard.core.witnesses import Mark, Outcome

# Where a witness that keeps failing may be the reason that no better outcome is known.
_SPOILED = (Status.UNCONFIRMED, Status.UNDELIVERED, Status.TIMED_OUT, Status.EXITED)
# A queue that moves is not searched for turns held too long: that would cost its length each step.
_HELD_AFTER = 0.5


@dataclass
class Turns:
    accepts_within: float
    last_ended_at: float
    queue: deque[Turn] = field(default_factory=deque)
    begun: list[Turn] = field(default_factory=list)
    """At most one is at work and one waiting: a person can get in ahead of our paste."""
    faults: dict[str, str] = field(default_factory=dict)
    """By witness, why it keeps failing."""
    process_state: ProcessState = ProcessState.LIVE
    out: list[Output] = field(default_factory=list)
    """What the step under way has yielded so far."""

    @property
    def running(self) -> Turn | None:
        return next((turn for turn in self.begun if isinstance(turn.unpaused, AtWork)), None)

    @property
    def waiting(self) -> Turn | None:
        return next((turn for turn in self.begun if isinstance(turn.unpaused, Waiting)), None)

    @property
    def foreground(self) -> Turn | None:
        """The turn that keeps the agent busy."""
        waiting = self.waiting
        return self.running or (waiting if waiting and waiting.open else None)

    @property
    def open(self) -> list[Turn]:
        """Those that have not completed, the one at work first."""
        begun = sorted(self.begun, key=lambda turn: not isinstance(turn.unpaused, AtWork))
        return [turn for turn in begun if turn.phase is not Phase.DONE] + list(self.queue)

    def find(self, turn_id: str) -> Turn | None:
        return next((turn for turn in self.open if turn.id == turn_id), None)

    def add(self, turn: Turn) -> None:
        (self.queue if isinstance(turn.stage, Queued) else self.begun).append(turn)

    def take(self, message: Common, now: float) -> None:
        match message:
            case Send(turn_id, prompt, command, key, bounds):
                turn = Turn(turn_id, prompt=prompt, command=command, key=key, bounds=bounds)
                turn.began = now
                self.add(turn)
                self.out += [Store(turn), TurnQueued(turn=turn_id, prompt=prompt)]
            case Stop(turn_id, status) if found := self.find(turn_id):
                self.move(found, Cancel(status), now)
            case NotTyped(key=None) if waiting := self.waiting:
                self.move(waiting, Refused(), now)
            case Failing(witness, None):
                self.faults.pop(witness, None)
            case Failing(witness, str(cause)):
                self.faults[witness] = cause
            case Gone():
                self._end_all(message, now)

    def hear(self, turn: Turn, mark: Mark, now: float) -> None:
        if turn.heard.take(mark, now):
            self.progressed(now)

    def progressed(self, now: float) -> None:
        """A turn that waits behind the running one, or has joined it, lives on its progress."""
        for turn in self.begun:
            turn.progress_at, turn.stalled = now, False

    def move(self, turn: Turn, cause: Cause, now: float) -> None:
        if isinstance(cause, Ended) and turn is self.running:
            for joined in [t for t in self.begun if isinstance(t.unpaused, Joined)]:
                joined.heard.reply, joined.conversation = turn.heard.reply, turn.conversation
                self.move(joined, cause, now)
        before = turn.phase
        if not lifecycle.move(turn, cause, now):
            return
        self._file(turn, before)
        if turn.phase is Phase.RUNNING and not turn.announced:
            turn.announced = True
            self.out.append(TurnStarted(turn=turn.id, origin=turn.origin))
        if isinstance(turn.stage, Done | Overrun | Stray):
            self.last_ended_at = self.last_ended_at if before is Phase.QUEUED else now
            if before in (None, Phase.DONE):
                return
            duration = 0.0 if before is Phase.QUEUED else round(now - turn.began, 3)
            self.out.append(self._completion(turn, turn.stage.outcome, duration))
        self.out.append(Store(turn))

    def overdue(self, clock: Clock, *, limited: bool = False) -> Turn | None:
        """A turn whose deadline has passed. If there is none, the clock is set for the next."""
        free_since = self._free_since
        held = self.queue and not limited and clock.passed(free_since + _HELD_AFTER)
        for turn in (*self.begun, *(self.queue if held else ())):
            if clock.passed(lifecycle.deadline(turn, free_since, self.accepts_within)):
                return turn
        return None

    def report_stalls(self, clock: Clock, *, end_seen: bool) -> None:
        for turn in self.begun:
            watched = isinstance(turn.stage, Running | Joined) and not turn.stalled
            if watched and clock.passed(turn.progress_at + turn.bounds.stall_after):
                turn.stalled, silence = True, round(clock.now - turn.progress_at, 3)
                self.out.append(
                    TurnStalled(turn=turn.id, silent_for=silence, terminal_event_seen=end_seen)
                )

    def drain(self) -> list[Output]:
        out, self.out = self.out, []
        return out

    @property
    def _free_since(self) -> float:
        """A turn that was reported as stopped, and runs on, must not hold the queue for ever."""
        in_turn = any(turn.phase is not Phase.DONE for turn in self.begun)
        return math.inf if in_turn else self.last_ended_at

    def _file(self, turn: Turn, before: Phase | None) -> None:
        if before is Phase.QUEUED:
            self.queue.remove(turn)
            self.begun.append(turn)
        if isinstance(turn.stage, Queued | Done):
            self.begun.remove(turn)
        if isinstance(turn.stage, Queued):
            self.queue.appendleft(turn)

    def _end_all(self, gone: Gone, now: float) -> None:
        self.process_state = ProcessState.EXITED
        while turn := self.running or self.waiting:
            if (end := turn.heard.end) and end.outlasts_exit:
                outcome = Outcome(end, ("transcript", gone.evidence))
            else:
                outcome = Outcome.of(Status.EXITED, gone.evidence, gone.reason)
            self.move(turn, Ended(outcome), now)
        while self.queue:
            outcome = Outcome.of(Status.UNDELIVERED, "not_typed", gone.reason)
            self.move(self.queue[0], Ended(outcome), now)

    def _completion(self, turn: Turn, outcome: Outcome, duration: float) -> Completion:
        end, errors = outcome.end, [outcome.end.error]
        if end.status in _SPOILED or "reply_from_screen" in outcome.evidence:
            errors += [f"the {name} keeps failing: {why}" for name, why in self.faults.items()]
        return Completion(
            turn=turn.id,
            status=end.status,
            reply=turn.heard.reply if end.reply is None else end.reply,
            error="; ".join(filter(None, errors)) or None,
            error_kind=kind_of(end),
            retry_at=end.retry_at,
            prompt=turn.prompt,
            origin=turn.origin,
            steered=turn.heard.steered,
            evidence=outcome.evidence,
            duration=duration,
            usage=turn.heard.usage,
            conversation=turn.conversation.id if turn.conversation else None,
            process_state=self.process_state,
        )
