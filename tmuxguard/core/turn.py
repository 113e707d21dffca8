"""One turn, retained or headless: what was asked, its stage, and what the witnesses say of it."""

import math
from dataclasses import dataclass, field
from functools import cached_property

from tmuxguard.core.stages import Paused, Queued, Stage
from tmuxguard.core.text import count_pictures, ends_in_picture, format_duration, squash, without
from tmuxguard.core.values import Origin, Phase, Usage
from tmuxguard.core.witnesses import (
    AwaitsReset,
    Conversation,
    Delegating,
    End,
    Mark,
    Progress,
    Spent,
    Steer,
    Verdict,
)

# No agent folds or scrolls a single line that is shorter than this.
_FOLDS_ABOVE = 100


@dataclass(frozen=True)
class Bounds:
    stall_after: float = 10 * 60
    patience: float = 45 * 60
    """How long a turn may go without progress, or be held while no turn runs."""
    ceiling: float | None = None
    """How long it may run in all. Where it is set, it takes the place of `patience`."""

    @property
    def passed(self) -> str:
        """The error of a turn that has timed out."""
        if self.ceiling is None:
            return f"no progress for {format_duration(self.patience)}"
        return f"the ceiling of {format_duration(self.ceiling)} passed"


@dataclass
class Heard:
    """What the witnesses have said of a turn. After a restart, they must say it again."""

    tied: bool = False
    """The transcript holds this turn's prompt, so the marks that follow are this turn's."""
    signalled: bool = False
    seen_busy: bool = False
    content_before: int | None = None
    """The screen's content before the turn. While that stands, its ending is an earlier turn's."""
    steered: bool = False
    delegating: bool = False
    awaits_reset: bool = False
    may_end: bool = False
    reply: str = ""
    usage: Usage | None = None
    end: End | None = None
    marked_at: float = 0.0

    def take(self, mark: Mark, now: float) -> bool:
        """Take in one of the turn's marks. Returns whether it shows progress."""
        match mark:
            case Spent(usage):
                self.usage = usage
                return False
            case Progress(aside=True):
                return True
            case Steer():
                self.steered, self.end = True, None
            case Progress(reply) if not (self.end and self.end.firm):
                self.reply, self.end = self.reply if reply is None else reply, None
            case Delegating():
                self.delegating = True
            case End():
                self.reply, self.end = self.reply if mark.reply is None else mark.reply, mark
                self.delegating = False
        self.may_end = isinstance(mark, Progress) and mark.may_end
        self.awaits_reset, self.marked_at = isinstance(mark, AwaitsReset), now
        return True


@dataclass(eq=False)
class Turn:
    id: str
    origin: Origin = Origin.SENT
    prompt: str | None = None
    command: bool = False
    key: str | None = None
    """Its idempotency key."""
    shared: bool = False
    """Its key has been sent again, so another sender may be waiting for it."""
    bounds: Bounds = field(default_factory=Bounds)
    stage: Stage = field(default_factory=Queued)
    heard: Heard = field(default_factory=Heard)
    conversation: Conversation | None = None

    began: float = 0.0
    """When it was typed or first seen. Until then, when it was queued."""
    progress_at: float = 0.0
    uncounted: float = 0.0
    """Seconds that its ceiling leaves out: dialogs that have closed, and a run's earlier tries."""

    announced: bool = False
    """Whether `turn_started` has been emitted."""
    stalled: bool = False
    """Whether `turn_stalled` has been emitted since its last progress."""

    @property
    def phase(self) -> Phase | None:
        """None until clients have heard of it. A turn that they saw start stays `running`."""
        phase = self.stage.phase
        return Phase.RUNNING if phase is Phase.TYPED and self.announced else phase

    @property
    def open(self) -> bool:
        """Whether clients are owed its completion."""
        return self.phase not in (None, Phase.DONE)

    @property
    def unpaused(self) -> Stage:
        return self.stage.before if isinstance(self.stage, Paused) else self.stage

    @property
    def overdue_at(self) -> float:
        """A turn that we did not send is not ours to end."""
        if self.origin is not Origin.SENT:
            return math.inf
        if self.bounds.ceiling is None:
            return self.progress_at + self.bounds.patience
        return self.began + self.uncounted + self.bounds.ceiling

    def leave_uncounted(self, seconds: float, now: float) -> None:
        self.uncounted += seconds
        self.progress_at = min(now, self.progress_at + seconds)

    @cached_property
    def squashed(self) -> str:
        """Read this only once the prompt is known."""
        return squash(self.prompt or "")

    def is_text(self, text: str) -> bool:
        return self.squashed == squash(text)

    def is_draft_of(self, verdict: Verdict) -> bool:
        """Whether the composer holds this turn's prompt, or as much of it as fits, and no more."""
        if not (self.prompt and verdict.draft):
            return False
        shown = squash(verdict.draft)
        scrolled = len(shown) > _FOLDS_ABOVE or verdict.draft.count("\n") > 1
        if shown == self.squashed or (scrolled and self.squashed.endswith(shown)):
            return True
        if len(verdict.attachments) > count_pictures(self.prompt):
            return False
        if verdict.folded:
            return "\n" in self.prompt or len(self.prompt) > _FOLDS_ABOVE
        words = squash(without(verdict.attachments, verdict.draft))
        return bool(verdict.attachments) and words == _less_pictures(self.prompt, words)


def _less_pictures(prompt: str, shown: str) -> str:
    """The prompt, squashed, without each line that ends in a picture and is not in `shown`."""
    kept = ""
    for line in prompt.splitlines():
        if not ends_in_picture(line) or shown.startswith(squash(line), len(kept)):
            kept += squash(line)
    return kept
