"""Keeps the panes of one provider from being tied to each other's transcripts."""

import time
from typing import TYPE_CHECKING

from tmuxguard.core.values import Hold

if TYPE_CHECKING:
    from tmuxguard.daemon.agents.supervisor import Supervisor

# How long a prompt that is not yet tied to a transcript keeps the same text from other panes.
_TIES_WITHIN = 3.0


def hold(agent: Supervisor) -> Hold | None:
    """Why its next turn could not be told from another pane's, if it began now."""
    queue = agent.machine.delivery.queue
    if not queue or agent.machine.turn:
        return None
    if agent.context.writer(agent.conversation, agent):
        return Hold.SAME_CONVERSATION
    if not agent.transcript.tied_by_text:
        return None
    recently = time.monotonic() - _TIES_WITHIN
    for other in _peers(agent):
        turn = other.machine.turn
        untied = turn and turn.prompt and not turn.tied and turn.began > recently
        if turn and untied and turn.squashed == queue[0].squashed:
            return Hold.SAME_TEXT
    return None


class Taken:
    """The conversations that other panes are tied to, worked out only if someone asks."""

    def __init__(self, agent: Supervisor) -> None:
        self._agent = agent

    def __contains__(self, conversation: object) -> bool:
        return any(peer.conversation == conversation for peer in _peers(self._agent))


def _peers(agent: Supervisor) -> list[Supervisor]:
    """The other live agents of the same provider."""
    others = (w for w in agent.context.workers.values() if isinstance(w, type(agent)))
    return [s for s in others if s is not agent and s.provider is agent.provider and s.live]
