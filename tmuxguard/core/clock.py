"""The time of one step, and the timers that the step leaves."""

import math
from dataclasses import dataclass

LONG_AGO = -1e12
"""The time of what has not happened yet. It is finite, because JSON has no infinity."""


@dataclass
class Clock:
    """Rules ask whether a moment has passed, and asking is what sets the timer.

    Every step starts a new Clock, so a rule that no longer applies leaves no timer behind.
    """

    now: float
    wake_at: float = math.inf
    look_at: float = math.inf

    def passed(self, moment: float) -> bool:
        if self.now >= moment:
            return True
        self.wake_at = min(self.wake_at, moment)
        return False

    def look(self, moment: float) -> None:
        """Ask for a capture at `moment`, or at the first quiet boundary after it."""
        self.look_at = min(self.look_at, moment)
