"""The title, in which Gemini CLI shows its state. It says `Ready` during start-up dialogs too."""

from __future__ import annotations

from tmuxguard.core.witnesses import Activity, Signal

_GLYPHS = {
    "◇": Activity.RESTING,
    "✦": Activity.WORKING,
    "⏲": Activity.WORKING,
    "✋": Activity.ASKING,
}


def read_title(title: str) -> Signal:
    return Signal(_GLYPHS.get(title[:1], Activity.SILENT))
