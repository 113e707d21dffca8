"""What the screen and the signal of one pane say now, and since when."""

from dataclasses import dataclass, replace

from tmuxguard.core.clock import LONG_AGO, Clock
from tmuxguard.core.messages import Look
from tmuxguard.core.turn import Turn
from tmuxguard.core.values import Hold, State
from tmuxguard.core.witnesses import Activity, Signal, Verdict

# After this long, an agent that shows a composer is ready even if it has not said so.
STARTUP = 15.0
# A frame that is caught half drawn reads as `unknown` for at most this long.
HALF_DRAWN = 0.25

_NOT_LOOKED_AT = Verdict(State.STARTING, "not looked at yet")
_NOTHING_HEARD = Signal()


@dataclass
class PaneState:
    ready_by: float
    state_since: float
    draft_since: float
    content_since: float
    signal_since: float
    verdict: Verdict = _NOT_LOOKED_AT
    obstacle: Hold | None = None
    signal: Signal = _NOTHING_HEARD
    set_aside: Signal | None = None
    """The latest signal, for as long as it may be another conversation's."""
    looked_at: float = LONG_AGO
    calm_since: float = LONG_AGO
    """When the signal last stopped saying that a turn runs."""
    idle_since: float | None = None
    """The first of the unbroken run of idle looks that ends with the latest."""
    was_ready: bool = False
    """Whether it has been seen at rest, so that a turn which shows now must be a new one."""

    @classmethod
    def found(cls, now: float, born: float) -> PaneState:
        return cls(born + STARTUP, now, now, now, now)

    @property
    def unseen(self) -> bool:
        return self.looked_at == LONG_AGO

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

    def looked_since(self, moment: float, clock: Clock) -> bool:
        """If there has been no look since then, this asks for one."""
        if self.looked_at < moment:
            clock.look(moment)
        return self.looked_at >= moment

    def rested(self, gap: float, clock: Clock, *, after: float = LONG_AGO) -> bool:
        """Whether two looks, `gap` apart, show an idle composer, with no running signal between."""
        if self.idle_since is None or self.signal.running:
            return False
        return self.looked_since(max(self.idle_since, self.calm_since, after) + gap, clock)

    def holds(self, turn: Turn) -> bool:
        """Whether the turn's prompt sits in the composer of an agent at rest."""
        at_rest = self.verdict.state is State.IDLE and not self.signal.running
        return at_rest and turn.is_draft_of(self.verdict)

    def starting(self, clock: Clock) -> bool:
        unready = self.verdict.state is State.STARTING or self.signal.activity is Activity.STARTING
        return unready and not self.looked_since(self.ready_by, clock)

    def state_at_rest(self, last: State, flicker: float, clock: Clock) -> State:
        """The agent's state while no turn or dialog is open. `last` stands until one is sure."""
        if self.starting(clock):
            return State.STARTING
        early = not self.was_ready and not clock.passed(self.ready_by)
        last = State.STARTING if early else State.UNKNOWN if last is State.BLOCKED else last
        match self.verdict.state:
            case State.IDLE if last is State.IDLE or self.rested(flicker, clock):
                self.was_ready = True
                return State.IDLE
            case State.UNKNOWN if not early and clock.passed(self.state_since + HALF_DRAWN):
                return State.UNKNOWN
            case State.IDLE | State.UNKNOWN | State.BLOCKED:
                return last
        return self.verdict.state
