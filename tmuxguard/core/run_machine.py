"""The turn machine of a headless run: it moves one turn on what its stream and its process say.

The turn ends on the first of: the stream's terminal event, the transcript's end mark, the process's
exit and the ceiling. Never on end of file, which a child can put off for ever.
"""

from dataclasses import dataclass

from tmuxguard.core.clock import Clock
from tmuxguard.core.delivery import RETRY
from tmuxguard.core.lifecycle import Accepted, Deadline, Ended, Handed, Retry
from tmuxguard.core.messages import Common, Deliver, NotTyped, Output, Store
from tmuxguard.core.stages import Running, Stopping
from tmuxguard.core.turn import Heard, Turn
from tmuxguard.core.turns import Turns
from tmuxguard.core.values import Hold, ProcessState, State, Status
from tmuxguard.core.witnesses import Conversation, End, Mark, Outcome

# Longer than a launch may take before it fails by itself.
_LAUNCHES_WITHIN = 30.0
# How long an end that is not firm must stand in silence, while the process lives.
_STANDS_AFTER = 10.0


@dataclass(frozen=True)
class Launched:
    """The agent's process runs."""


@dataclass(frozen=True)
class Streamed:
    mark: Mark


@dataclass(frozen=True)
class Written:
    """A mark from the transcript."""

    mark: Mark


@dataclass(frozen=True)
class Exited:
    """The process has gone, never ran, or cannot be read."""

    outcome: Outcome
    """The turn's, unless a witness has ended it."""
    cleanly: bool = False


@dataclass(frozen=True)
class Reaped:
    """The process tree has been ended."""

    wholly: bool


type RunInput = Common | Launched | Streamed | Written | Exited | Reaped


class RunMachine:
    def __init__(self, now: float, retries: int = 0) -> None:
        self.clock = Clock(now)
        self.turns = Turns(_LAUNCHES_WITHIN, now, process_state=ProcessState.EXITED)
        self.written = Heard()
        """The turn as the transcript tells it. Its own `heard` is as the stream does."""
        self._retries = retries
        self._exit: Exited | None = None
        self._launch_at = now

    @property
    def state(self) -> State:
        turn = self.turns.foreground
        return State.BUSY if turn and turn.announced else State.STARTING

    def step(self, message: RunInput, now: float) -> list[Output]:
        self.clock, turns = Clock(now), self.turns
        self._take(message, turns.running or turns.waiting, now)
        if (turn := turns.foreground) and (outcome := self._outcome(turn)):
            turns.move(turn, Ended(outcome), now)
        end_seen = bool(self.written.end or (turn and turn.heard.end))
        turns.report_stalls(self.clock, end_seen=end_seen)
        if turns.queue and self.clock.passed(self._launch_at):
            turns.move(turn := turns.queue[0], Handed(), now)
            turns.out.append(Deliver(turn))
        while turn := turns.overdue(self.clock):
            turns.move(turn, Deadline(Hold.JOURNAL), now)
        return turns.drain()

    def _take(self, message: RunInput, turn: Turn | None, now: float) -> None:
        turns = self.turns
        match message:
            case Launched() | Streamed() | Written() | Exited() | Reaped():
                if turn:
                    self._learn(message, turn, now)
            case NotTyped(hold):
                self._launch_at = now + RETRY[hold]
                turns.take(message, now)
            case _:
                turns.take(message, now)

    def _learn(self, news: RunInput, turn: Turn, now: float) -> None:
        turns = self.turns
        match news:
            case Launched():
                turns.process_state = ProcessState.LIVE
                turns.move(turn, Accepted(), now)
            case Streamed(Conversation()) if turn.conversation:
                pass  # it is named again at each wake-up, without its file
            case Streamed(Conversation() as named) | Written(Conversation() as named):
                turn.conversation = named
                turns.out.append(Store(turn))
            case Streamed(mark) | Written(mark):
                heard = turn.heard if isinstance(news, Streamed) else self.written
                if not (heard.end and heard.end.firm) and heard.take(mark, now):
                    turns.progressed(now)
            case Exited():
                self._exit, turns.process_state = news, ProcessState.EXITED
            case Reaped(wholly):
                self._reaped(turn, now, wholly=wholly)

    def _reaped(self, turn: Turn, now: float, *, wholly: bool) -> None:
        self.turns.process_state = ProcessState.EXITED
        timed_out = isinstance(turn.stage, Stopping) and turn.stage.status is Status.TIMED_OUT
        if timed_out and wholly and self._retries:
            self._retries, self._exit, self.written = self._retries - 1, None, Heard()
            turn.heard, turn.conversation = Heard(), None
            self.turns.move(turn, Retry(), now)
            self.turns.out.append(Deliver(turn))
        else:
            outcome = Outcome.of(Status.INTERRUPTED, "ceiling" if timed_out else "request")
            self.turns.move(turn, Ended(outcome), now)

    def _outcome(self, turn: Turn) -> Outcome | None:
        """What a run says as we end it is of our making, so then only Reaped ends its turn."""
        if isinstance(turn.stage, Stopping):
            return None
        for heard, witness in ((turn.heard, "stream"), (self.written, "transcript")):
            if isinstance(turn.stage, Running) and heard.end and self._stands(heard.end, turn):
                turn.heard.reply = heard.reply or turn.heard.reply
                turn.heard.usage = turn.heard.usage or heard.usage
                return Outcome(heard.end, (witness,))
        return self._exit.outcome if self._exit else None

    def _stands(self, end: End, turn: Turn) -> bool:
        if end.firm:
            return True
        if self._exit:  # a crash may have cut short what would have followed
            return self._exit.cleanly or end.status is Status.FAILED
        waiting_to_retry = end.status is Status.INTERRUPTED
        return not waiting_to_retry and self.clock.passed(turn.progress_at + _STANDS_AFTER)
