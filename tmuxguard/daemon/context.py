"""What everything in the daemon shares."""

import asyncio
import logging
from collections.abc import Coroutine, Iterable
from dataclasses import dataclass, field
from typing import Any, Protocol

from tmuxguard.core.reports import AgentInfo
from tmuxguard.core.turn import Turn
from tmuxguard.core.values import Status
from tmuxguard.daemon.conversations.registry import Registry
from tmuxguard.daemon.journal.store import AgentRecord, Journal
from tmuxguard.daemon.pulse import Pulse
from tmuxguard.instance import Instance
from tmuxguard.settings import Settings


class Worker(Protocol):
    """A retained agent's supervisor, or a headless run."""

    record: AgentRecord

    @property
    def info(self) -> AgentInfo: ...

    @property
    def open_turns(self) -> list[Turn]: ...

    def stop_turn(self, turn_id: str, status: Status) -> None: ...


@dataclass
class Context:
    instance: Instance
    settings: Settings
    journal: Journal
    pulse: Pulse
    """Fires on every event, and on every change to a listing."""
    tasks: asyncio.TaskGroup
    conversations: Registry = field(default_factory=Registry)
    workers: dict[str, Worker] = field(default_factory=dict)
    runs: set[asyncio.Task[None]] = field(default_factory=set)
    """Headless runs, until their trees have gone."""

    def spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        """Run `work` under the daemon's task group. A failure is logged, and ends no more."""

        async def logged() -> None:
            try:
                await work
            except Exception:
                logging.getLogger(__name__).exception("%s failed", work)

        return self.tasks.create_task(logged())

    def unique_name(self, wanted: str, reserved: Iterable[str] = ()) -> str:
        taken = {*reserved, *(w.record.name for w in self.workers.values() if not w.record.exited)}
        names = (f"{wanted}-{n}" if n > 1 else wanted for n in range(1, len(taken) + 2))
        return next(name for name in names if name not in taken)
