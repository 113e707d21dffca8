"""A team of stand-in agents that work, ask and finish, for the demo's dashboard."""

import asyncio
from contextlib import suppress
from typing import NamedTuple

from tmuxguard.client.guard import AsyncAgent, AsyncGuard
from tmuxguard.core.errors import GuardError


class Part(NamedTuple):
    name: str
    branch: str
    prompts: tuple[str, ...]
    every: float
    """Seconds from one round of its prompts to the next, if it is free by then."""


TEAM = (
    Part("api", "health", ("work 4 on a health check", "ask make deploy ENV=staging"), 30),
    Part("web", "dark-mode", ("work 45 on dark mode", "say Dark mode is behind a flag."), 60),
    Part("docs", "main", ("work 7 on the guide", "say The guide now covers every flag."), 40),
    Part("tests", "flaky", ("work 10 on the flaky test", "fail The API is overloaded."), 50),
    Part("schema", "orders", ("work 2 on the plan", "work 20 on the migration", "ask psql"), 45),
    Part("review", "main", (), 0),
)


async def play(guard: AsyncGuard) -> None:
    """Until cancelled."""
    async with asyncio.TaskGroup() as tasks:
        for part in TEAM:
            folder = guard.channel.instance.home / part.name
            (folder / ".git").mkdir(parents=True)
            (folder / ".git" / "HEAD").write_text(f"ref: refs/heads/{part.branch}\n")
            with suppress(GuardError):
                agent = await guard.start("demo", name=part.name, cwd=folder)
                tasks.create_task(_play(agent, part))


async def _play(agent: AsyncAgent, part: Part) -> None:
    with suppress(GuardError):  # the person may stop it
        while part.prompts:
            # Not wait(), which would take the reply as seen before the person has seen it.
            info = await agent.refresh()
            if not (info.queued or info.foreground_turn.busy):
                for prompt in part.prompts:
                    await agent.send(prompt)
            await asyncio.sleep(part.every)
