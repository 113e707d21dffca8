"""What the screen and the signal of one pane say now, and since when."""

from dataclasses import dataclass, replace

from tmuxguard.core.clock import Clock
from tmuxguard.core.values import Hold, State
from tmuxguard.core.witnesses import Activity, Signal, Verdict

# After this long, an agent that shows a composer is ready even if it has not said so.
STARTUP = 15.0
# A torn frame reads as `unknown` for a moment.
TORN = 0.25


@dataclass(frozen=True)
class Look:
    """One capture, classified, with anything about the pane that forbids typing."""

    verdict: Verdict
    obstacle: Hold | None = None


class Testimony:
    def __init__(self, now: float, born: float) -> None:
        self.verdict = Verdict(State.STARTING, "not looked at yet")
        self.obstacle: Hold | None = None
        self.signal = Signal()
        self.ready_by = born + STARTUP
        self.looked_at = -1.0
        self.state_since = self.draft_since = self.content_since = self.signal_since = now
        self.calm_since = -1.0
        """When the signal last stopped saying that a turn runs."""
        self.idle_since: float | None = None
        """The first of the unbroken run of idle looks that ends with the latest."""

    def see(self, look: Look, now: float) -> None:
        verdict = look.verdict
        if verdict.state is State.STARTING and now >= self.ready_by:
            verdict = replace(verdict, state=State.IDLE if verdict.composer else State.UNKNOWN)
        if verdict.state is not self.verdict.state:
            self.state_since = now
        if verdict.draft != self.verdict.draft:
            self.draft_since = now
        if not verdict.composer:  # an overlay hides the conversation; it does not change it
            verdict = replace(verdict, content=self.verdict.content)
        if verdict.content != self.verdict.content:
            self.content_since = now
        if verdict.state is not State.IDLE:
            self.idle_since = None
        elif self.idle_since is None:
            self.idle_since = now
        self.verdict, self.obstacle, self.looked_at = verdict, look.obstacle, now

    def hear(self, signal: Signal, now: float) -> None:
        if self.signal.running and not signal.running:
            self.calm_since = now
        self.signal, self.signal_since = signal, now

    def rested(self, gap: float, clock: Clock, *, after: float = -1.0) -> bool:
        """Whether two looks, `gap` apart, show an idle composer, with no running signal between.

        If only the second look is missing, this asks for it.
        """
        if self.idle_since is None or self.signal.running:
            return False
        due = max(self.idle_since, self.calm_since, after) + gap
        if self.looked_at < due:
            clock.look(due)
        return self.looked_at >= due

    def starting(self, clock: Clock) -> bool:
        unready = self.verdict.state is State.STARTING or self.signal.activity is Activity.STARTING
        if unready and self.looked_at < self.ready_by:
            clock.look(self.ready_by)
            return True
        return False
