"""Types into one agent's pane, in the agent's own keys."""

import asyncio
from collections.abc import Sequence

from tmuxguard.core.messages import Deliver, Effect, NotTyped, Press
from tmuxguard.core.values import Hold
from tmuxguard.process.identity import Process
from tmuxguard.providers.base import ENTER, Provider
from tmuxguard.tmux.pane import Capture, Pane

# Keys that follow each other sooner than this may be read as one escape sequence.
KEY_GAP = 0.06


class Keyboard:
    """Each call takes the capture that justified it, which tmux holds the pane to."""

    def __init__(self, pane: Pane, process: Process, provider: Provider) -> None:
        self.lock = asyncio.Lock()
        """Held from a look until the keys that it justifies have been pressed."""
        self.strokes = 0
        """How many keys and pastes have reached the pane."""
        self._pane, self._process, self._provider = pane, process, provider

    async def carry_out(self, effect: Effect, seen: Capture) -> NotTyped | None:
        """Says so if a prompt certainly was not typed."""
        provider = self._provider
        match effect:
            case Press.INTERRUPT:
                await self.press(provider.interrupt_keys, seen, anywhere=True)
            case Press.ENTER:
                await self.press([ENTER], seen)
            case Press.CLEAR:
                await self.press(provider.clear_keys, seen)
            case Deliver(turn):
                text = (provider.as_command if turn.command else provider.defuse)(turn.prompt or "")
                keys = [ENTER] * provider.traits.submits_with_paste
                try:
                    return None if await self.paste(text, keys, seen) else NotTyped()
                except OSError:  # the text goes by a file, on the journal's disk
                    return NotTyped(Hold.JOURNAL)
        return None

    async def press(self, keys: Sequence[str], seen: Capture, *, anywhere: bool = False) -> bool:
        for n, key in enumerate(keys):
            if n:
                await asyncio.sleep(KEY_GAP)
            guarded = self._process.has_terminal
            if not (guarded and await self._pane.press([key], seen, anywhere=anywhere or n > 0)):
                return False
            self.strokes += 1
        return True

    async def paste(self, text: str, keys: Sequence[str], seen: Capture) -> bool:
        # Behind a wrapper, tmux cannot see that a shell has taken the agent's place.
        pasted = self._process.has_terminal and await self._pane.paste(text, keys, seen)
        self.strokes += pasted
        return pasted
