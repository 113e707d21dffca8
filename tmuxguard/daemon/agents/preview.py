"""A pane's screen for those who only watch. The turn machine hears nothing of these captures."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress

from tmuxguard.daemon.agents.observer import QUIET
from tmuxguard.daemon.agents.pane_agent import PaneAgent
from tmuxguard.screen import Screen
from tmuxguard.tmux.link import TmuxError

# The least time between two frames of a pane that never rests.
_FRAME = 0.05


async def screen_of(agent: PaneAgent) -> Screen:
    """As it is now; once the pane has gone, as it last was."""
    try:
        return (await agent.pane.capture()).screen
    except TmuxError:
        if agent.live or not agent.capture:
            raise
        return agent.capture.screen


async def follow(agent: PaneAgent) -> AsyncIterator[str]:
    """The styled screen, now and after each change, until the agent has exited."""
    sent = None
    while True:
        stirred, live = agent.stirred.next(), agent.live
        with suppress(TmuxError):  # the agent's own task finds out why, and that stirs us
            if (capture := (await screen_of(agent)).capture) != sent:
                yield (sent := capture)
        if not live:
            return
        await asyncio.sleep(_FRAME - QUIET)
        await stirred.wait()
        await asyncio.sleep(QUIET)
