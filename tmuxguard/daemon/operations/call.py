"""What a handler is given: who is asking, and the daemon's agents and journal."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from tmuxguard.core.errors import NotFoundError, UnavailableError
from tmuxguard.core.turn import Turn
from tmuxguard.daemon.agents.fleet import Fleet
from tmuxguard.daemon.agents.supervisor import Supervisor
from tmuxguard.daemon.context import Worker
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

    async def find(self, agent: str) -> Worker:
        with before_acting():
            return await self.fleet.find(agent, self.server)

    async def retained(self, agent: str) -> Supervisor:
        with before_acting():
            return await self.fleet.retained(agent, self.server)

    async def turns_of(self, agent: str) -> dict[str, Any]:
        try:
            return {"agent_id": (await self.find(agent)).record.id}
        except NotFoundError:
            if not (agent.isprintable() and self.journal.turns(1, agent=agent)):
                raise
            return {"agent": agent}

    def owner(self, turn: str) -> Worker | None:
        if (agent_id := self.journal.owner(turn)) is None:
            self.journal.check()
            raise NotFoundError(f"the journal holds no turn {turn}")
        return self.context.workers.get(agent_id)

    def open(self, turn_id: str) -> tuple[Worker, Turn] | None:
        worker = self.owner(turn_id)
        turns = [turn for turn in worker.open_turns if turn.id == turn_id] if worker else []
        return (worker, turns[0]) if worker and turns else None
