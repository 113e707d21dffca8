"""The title, in which Gemini CLI shows its state. It says `Ready` during start-up dialogs too."""

from __future__ import annotations

import time

from tmuxguard.core.testimony import STARTUP
from tmuxguard.core.witnesses import Activity, Signal
from tmuxguard.providers.signals import Signals
from tmuxguard.screen import Screen

# At start-up it sets its title and draws a composer, and only then asks whether to trust the
# folder: 0.5 s later on a loaded machine.
_ASKS_WITHIN = 1.5

_GLYPHS = {
    "◇": Activity.RESTING,
    "✦": Activity.WORKING,
    "⏲": Activity.WORKING,
    "✋": Activity.ASKING,
}


def read_title(title: str) -> Signal:
    return Signal(_GLYPHS.get(title[:1], Activity.SILENT))


class Title(Signals):
    source = "pane title"

    def __init__(self, started: float) -> None:
        super().__init__()
        self._ready_at = started + STARTUP
        self._shown, self._titled = Signal(), False

    def see(self, screen: Screen) -> None:
        self._shown = read_title(screen.title or "")
        titled = (screen.title or "").startswith((*_GLYPHS, "Gemini CLI"))
        if titled:
            self._ready_at = min(self._ready_at, time.time() + _ASKS_WITHIN)
        elif self._titled:  # it clears the title as it restarts, which it does once trusted
            self._ready_at = time.time() + STARTUP
        self._titled = titled
        self.poll()

    def poll(self) -> None:
        early = not self._shown.running and time.time() < self._ready_at
        self.report(Signal(Activity.STARTING) if early else self._shown)
