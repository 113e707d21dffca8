"""Every agent that the daemon has, by id and by name."""

import secrets
from collections.abc import Iterable, Iterator

from tmuxguard.daemon.agents.agent import AnyAgent


def new_agent_id() -> str:
    return "a-" + secrets.token_hex(6)


class Roster:
    """Iterating gives those that users see."""

    def __init__(self) -> None:
        self.by_id: dict[str, AnyAgent] = {}

    def __iter__(self) -> Iterator[AnyAgent]:
        return iter([agent for agent in self.by_id.values() if agent.listed])

    @property
    def names(self) -> set[str]:
        return {agent.record.name for agent in self}

    def add(self, agent: AnyAgent) -> None:
        self.by_id[agent.record.id] = agent

    def named(self, word: str) -> AnyAgent | None:
        """By its name or its id. Of several that have had a name, the live one or the latest."""
        named = (agent for agent in self if word in (agent.record.name, agent.record.id))
        return max(named, key=lambda one: (not one.record.exited, one.record.born), default=None)

    def unique_name(self, wanted: str, reserved: Iterable[str] = ()) -> str:
        taken = {*reserved, *(agent.record.name for agent in self if not agent.record.exited)}
        names = (f"{wanted}-{n}" if n > 1 else wanted for n in range(1, len(taken) + 2))
        return next(name for name in names if name not in taken)
