"""One turn, retained or headless: what is known of it, its bounds, and its completion."""

from dataclasses import dataclass, field
from functools import cached_property

from tmuxguard.core.clock import Clock
from tmuxguard.core.events import Completion, TurnStalled
from tmuxguard.core.text import format_duration, squash
from tmuxguard.core.values import Origin, Phase, ProcessState, Status, Usage
from tmuxguard.core.witnesses import (
    Conversation,
    Delegating,
    End,
    Mark,
    Progress,
    Spent,
    Steer,
    Verdict,
)


@dataclass(frozen=True)
class Bounds:
    stall_after: float = 10 * 60
    patience: float = 45 * 60
    """How long a turn may go without progress, or be held while no turn runs."""
    ceiling: float | None = None
    """How long it may run in all. Where it is set, it takes the place of `patience`."""


@dataclass(frozen=True)
class Outcome:
    end: End
    evidence: tuple[str, ...]

    @classmethod
    def of(cls, status: Status, evidence: str, error: str | None = None) -> Outcome:
        return cls(End(status, error=error), (evidence,))


@dataclass(eq=False)
class Turn:
    id: str
    origin: Origin = Origin.SENT
    prompt: str | None = None
    command: bool = False
    key: str | None = None
    """Its idempotency key."""
    bounds: Bounds = field(default_factory=Bounds)
    phase: Phase = Phase.QUEUED
    began: float = 0.0
    """When it was typed or first seen. Until then, when it was queued."""
    announced: bool = False
    """Whether `turn_started` has been emitted."""
    stopping: Status | None = None
    """What tmuxguard calls the interrupt that it has decided on."""
    conversation: Conversation | None = None
    paused: float = 0.0
    """How long it has spent on dialogs that have closed."""
    paused_after: float | None = None
    """While a dialog is open: how long after `began` it opened."""

    # The rest is not stored: after a restart, the witnesses tell it again.
    shared: bool = False
    """Its key has been sent again, so another sender may be waiting for it."""
    tied: bool = False
    """The transcript holds this turn's prompt, so the marks that follow are this turn's."""
    signalled: bool = False
    seen_busy: bool = False
    content_before: int | None = None
    steered: bool = False
    delegating: bool = False
    reply: str = ""
    usage: Usage | None = None
    end: End | None = None
    marked_at: float = 0.0
    progress_at: float = 0.0
    stalled: bool = False

    def begin(self, phase: Phase, now: float) -> None:
        self.phase = phase
        self.began = self.progress_at = now

    def hear(self, mark: Mark, now: float) -> None:
        """Take in one of this turn's marks."""
        match mark:
            case Conversation():
                self.conversation = mark
                return
            case Spent(usage):
                self.usage = usage
                return
            case Steer():
                self.steered, self.end = True, None
            case Progress(reply) if not (self.end and self.end.firm):
                self.reply, self.end = self.reply if reply is None else reply, None
            case Delegating():
                self.delegating = True
            case End():
                self.reply, self.end = self.reply if mark.reply is None else mark.reply, mark
                self.delegating = False
        self.marked_at = now
        self.progressed(now)

    def progressed(self, now: float) -> None:
        self.progress_at, self.stalled = now, False

    def pause(self, now: float, *, paused: bool) -> bool:
        """Leave time on a dialog out of the bounds. Returns whether a pause began or ended."""
        if paused == (self.paused_after is not None):
            return False
        if self.paused_after is None:
            self.paused_after = now - self.began
        else:
            seconds = now - self.began - self.paused_after
            self.paused, self.paused_after = self.paused + seconds, None
            self.progress_at = min(now, self.progress_at + seconds)
        return True

    def stall(self, clock: Clock) -> TurnStalled | None:
        """The event for a stall that has not been reported yet."""
        if self.stalled or not clock.passed(self.progress_at + self.bounds.stall_after):
            return None
        self.stalled = True
        silent_for = round(clock.now - self.progress_at, 3)
        return TurnStalled(turn=self.id, silent_for=silent_for, terminal_event_seen=bool(self.end))

    def overdue(self, clock: Clock) -> bool:
        if self.bounds.ceiling is None:
            return clock.passed(self.progress_at + self.bounds.patience)
        return clock.passed(self.began + self.paused + self.bounds.ceiling)

    @cached_property
    def squashed(self) -> str:
        """Read this only once the prompt is known."""
        return squash(self.prompt or "")

    def is_draft_of(self, verdict: Verdict) -> bool:
        """Whether the composer holds this turn's prompt, or as much of it as fits, and no more."""
        if not (self.prompt and verdict.draft):
            return False
        if verdict.folded:
            return "\n" in self.prompt or len(self.prompt) > _FOLDS_ABOVE
        shown = squash(verdict.draft)
        scrolled = len(shown) > _FOLDS_ABOVE or verdict.draft.count("\n") > 1
        return shown == self.squashed or (scrolled and self.squashed.endswith(shown))

    def complete(self, outcome: Outcome, now: float, process_state: ProcessState) -> Completion:
        status, error = outcome.end.status, outcome.end.error
        if self.stopping and status in (Status.INTERRUPTED, Status.EXITED, Status.UNCONFIRMED):
            status, error = self.stopping, self._overdue_by() if self._timed_out else None
        duration = 0.0 if self.phase is Phase.QUEUED else round(now - self.began, 3)
        self.phase = Phase.DONE
        return Completion(
            turn=self.id,
            status=status,
            reply=self.reply if outcome.end.reply is None else outcome.end.reply,
            error=error,
            prompt=self.prompt,
            origin=self.origin,
            steered=self.steered,
            evidence=outcome.evidence,
            duration=duration,
            usage=self.usage,
            conversation=self.conversation.id if self.conversation else None,
            process_state=process_state,
        )

    @property
    def _timed_out(self) -> bool:
        return self.stopping is Status.TIMED_OUT

    def _overdue_by(self) -> str:
        if self.bounds.ceiling is None:
            return f"no progress for {format_duration(self.bounds.patience)}"
        return f"the ceiling of {format_duration(self.bounds.ceiling)} passed"


# No agent folds or scrolls a single line that is shorter than this.
_FOLDS_ABOVE = 100
