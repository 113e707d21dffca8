"""A usage limit is a pause, not a run of failures: while one holds, no prompt is typed."""

from dataclasses import dataclass

from tmuxguard.core.clock import LONG_AGO, Clock
from tmuxguard.core.values import Limit

# With no known reset, the next prompt is tried after this long, and then after twice as long.
FIRST_HOLD = 15 * 60.0
# Claude Code goes on about 96 s after the reset. If it has not by this time, it will not.
GOES_ON_WITHIN = 10 * 60.0


@dataclass
class LimitTracker:
    """A known reset is a time of day, which passes while the machine sleeps. So `lift` is called
    from outside for that, and only a guess is timed here."""

    current: Limit | None = None
    guess_ends_at: float = LONG_AGO
    next_hold: float = FIRST_HOLD
    last_reset: float | None = None
    lifted_at: float = LONG_AGO

    def reach(self, resets_at: float | None, now: float) -> Limit:
        if self.current and resets_at in (None, self.current.resets_at):
            return self.current
        # To wait again for a reset that has passed, and helped nothing, would take no time.
        known = None if resets_at == self.last_reset else resets_at
        self.current, self.last_reset = Limit(known), resets_at
        if known is None:
            self.guess_ends_at, self.next_hold = now + self.next_hold, 2 * self.next_hold
        return self.current

    def lift(self, now: float) -> None:
        if self.current:
            self.current, self.lifted_at = None, now

    def served(self, now: float) -> None:
        """A turn has completed, so the account works again."""
        self.lift(now)
        self.next_hold, self.last_reset = FIRST_HOLD, None

    def keep_time(self, clock: Clock) -> None:
        if self.current and self.current.resets_at is None and clock.passed(self.guess_ends_at):
            self.lift(clock.now)

    def agent_may_go_on(self, clock: Clock) -> bool:
        return bool(self.current) or not clock.passed(self.lifted_at + GOES_ON_WITHIN)
