"""What a handler is given: who is asking, and the daemon's agents and journal."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from tmuxguard.core.errors import NotFoundError, UnavailableError
from tmuxguard.core.turn import Turn
from tmuxguard.daemon.agents.agent import AnyAgent
from tmuxguard.daemon.agents.fleet import Fleet
from tmuxguard.daemon.agents.pane_agent import PaneAgent
from tmuxguard.settings import Settings, read_settings

TURN_ID = re.compile(r"t-[0-9a-f]{12}")


class NotBegunError(UnavailableError):
    """It came before anything was typed or launched. Any other may have come afterwards."""


@contextmanager
def before_acting() -> Iterator[None]:
    try:
        yield
    except UnavailableError as error:
        raise NotBegunError(*error.args) from error


class Call:
    def __init__(self, fleet: Fleet, server: str, env: dict[str, str]) -> None:
        self.fleet, self.context, self.journal = fleet, fleet.context, fleet.context.journal
        self.server = server
        """The caller's own tmux server."""
        self._settings, self.mistake = read_settings(self.context.instance.config, env)

    @property
    def settings(self) -> Settings:
        """The caller's. A mistake in them refuses only the handlers that read this."""
        if self.mistake:
            raise self.mistake
        return self._settings

    async def find(self, agent: str) -> AnyAgent:
        with before_acting():
            return await self.fleet.find(agent, self.server)

    async def retained(self, agent: str) -> PaneAgent:
        with before_acting():
            return await self.fleet.retained(agent, self.server)

    async def turns_of(self, agent: str) -> dict[str, Any]:
        try:
            return {"agent_id": (await self.find(agent)).record.id}
        except NotFoundError:
            if not (agent.isprintable() and self.journal.turns(1, agent=agent)):
                raise
            return {"agent": agent}

    def owner(self, turn: str) -> AnyAgent | None:
        if (agent_id := self.journal.owner(turn)) is None:
            self.journal.check()
            raise NotFoundError(f"the journal holds no turn {turn}")
        return self.fleet.agents.by_id.get(agent_id)

    def open(self, turn_id: str) -> tuple[AnyAgent, Turn] | None:
        agent = self.owner(turn_id)
        turn = agent and agent.machine.turns.find(turn_id)
        return (agent, turn) if agent and turn else None
