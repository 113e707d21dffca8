"""The title, in which Gemini CLI shows its state. It says `Ready` during start-up dialogs too."""

import math
import time

from tmuxguard.core.pane_state import STARTUP
from tmuxguard.core.values import State
from tmuxguard.core.witnesses import Activity, Signal
from tmuxguard.providers.gemini.screen import classify
from tmuxguard.providers.signals import Signals
from tmuxguard.screen import Screen

# At start-up it sets its title and draws a composer, and only then asks whether to trust the
# folder: 0.5 s later on a loaded machine.
_ASKS_WITHIN = 1.5
# Its title can stay at `Working` for good, over a screen that is idle, as after a resize.
_LAPSES_AFTER = 10.0

_GLYPHS = frozendict(
    {
        "◇": Activity.RESTING,
        "✦": Activity.WORKING,
        "⏲": Activity.WORKING,
        "✋": Activity.ASKING,
    }
)


def read_title(title: str) -> Signal:
    return Signal(_GLYPHS.get(title[:1], Activity.SILENT))


class Title(Signals):
    source = "pane title"

    def __init__(self, started: float) -> None:
        super().__init__()
        self._ready_at = started + STARTUP
        self._shown, self._titled = Signal(), False
        self._lapses_at = math.inf

    def see(self, screen: Screen) -> None:
        self._shown = read_title(screen.title or "")
        titled = (screen.title or "").startswith((*_GLYPHS, "Gemini CLI"))
        if titled:
            self._ready_at = min(self._ready_at, time.time() + _ASKS_WITHIN)
        elif self._titled:  # it clears the title as it restarts, which it does once trusted
            self._ready_at = time.time() + STARTUP
        self._titled = titled
        belied = self._shown.activity is Activity.WORKING and classify(screen).state is State.IDLE
        self._lapses_at = min(self._lapses_at, time.time() + _LAPSES_AFTER) if belied else math.inf
        self.poll()

    def poll(self) -> None:
        early = not self._shown.running and time.time() < self._ready_at
        shown = self._shown if time.time() < self._lapses_at else Signal()
        self.report(Signal(Activity.STARTING) if early else shown)
