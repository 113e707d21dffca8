"""What everything in the daemon shares."""

import asyncio
import logging
from collections.abc import Coroutine
from dataclasses import dataclass, field
from typing import Any

from tmuxguard.daemon.conversations.registry import Registry
from tmuxguard.daemon.journal.store import Journal
from tmuxguard.daemon.pulse import Pulse
from tmuxguard.instance import Instance
from tmuxguard.settings import Settings


@dataclass
class Context:
    instance: Instance
    settings: Settings
    journal: Journal
    pulse: Pulse
    """Fires on every event, and on every change to a listing."""
    tasks: asyncio.TaskGroup
    conversations: Registry = field(default_factory=Registry)

    def spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        """Run `work` under the daemon's task group. A failure is logged, and ends no more."""

        async def logged() -> None:
            try:
                await work
            except Exception:
                logging.getLogger(__name__).exception("%s failed", work)

        task = self.tasks.create_task(logged())
        task.add_done_callback(lambda _: work.close())  # it may be cancelled before it begins
        return task

    async def see_through[T](self, work: Coroutine[Any, Any, T]) -> T:
        """Await `work`, which goes on if the caller is cancelled. Its failure is then logged."""
        outcome: asyncio.Future[T] = asyncio.Future()

        async def report() -> None:
            try:
                result = await work
            except Exception as error:
                if outcome.done():
                    raise
                outcome.set_exception(error)
            else:
                if not outcome.done():
                    outcome.set_result(result)

        self.spawn(report())
        return await outcome
