"""The tools that do more than their operations. A model reads their docstrings instead."""

import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Annotated

import anyio
from msgspec import Meta

from tmuxguard.client.guard import AsyncGuard, AsyncTurn
from tmuxguard.core.errors import (
    BlockedError,
    GuardError,
    LimitedError,
    NotFoundError,
    WaitTimeoutError,
    unsettling,
)
from tmuxguard.core.reports import AgentInfo
from tmuxguard.instance import Instance
from tmuxguard.mcp import results
from tmuxguard.mcp.caller import Caller
from tmuxguard.mcp.results import Listing, TurnReport
from tmuxguard.operations import declared as ops
from tmuxguard.operations.base import Operation

# Clients commonly give up on a call after 60 s, and the turn's id would be lost with it.
USUAL_WAIT = 30
_LONGEST_WAIT = 50
_TIDY_WITHIN = 3

type Timeout = Annotated[
    float,
    Meta(ge=0, description=f"Seconds to wait; over {_LONGEST_WAIT} counts as that many."),
]


class Tools:
    """Each method has its tool's name. One that takes a `timeout` adds that to the arguments."""

    def __init__(self, guard: AsyncGuard, *, allow_answer: bool) -> None:
        self._guard, self._caller = guard, Caller(Instance(), guard.host)
        self._allow_answer = allow_answer

    async def plain[R](self, asked: Operation[R]) -> R:
        """Any other tool."""
        if asked.about.effect.acts and "agent" in vars(asked):
            asked = asked.but(agent=(await self._other(vars(asked)["agent"])).id)
        return await self._guard.call(asked)

    async def list_agents(self, asked: ops.Agents) -> Listing:
        """List the coding agents in tmux panes, and what each is doing. `you` is your own name."""
        agents = await self._guard.call(asked)
        you = next((agent.name for agent in agents if self._caller.is_(agent)), None)
        return Listing(agents=agents, you=you)

    async def start(self, asked: ops.Start) -> AgentInfo:
        """Launch an agent in a pane of its own, to `send` to. It stays until the user stops it.

        Returns when it is `idle`, or `blocked` on a `dialog` that must be answered first.
        """
        return await self._guard.call(asked.but(timeout=_LONGEST_WAIT))

    async def send(self, asked: ops.Send, timeout: Timeout) -> TurnReport:
        """Give another agent a task or a follow-up, and get its `reply`.

        If `status` is `queued`, `running`, `blocked` or `limited`, the turn goes on: `wait` on it.
        """
        deadline = _deadline(timeout)
        target = await self._other(asked.agent)
        self._caller.refuse_cycle(target)
        turn = await self._guard.queue(asked.but(agent=target.id))
        return await _unless_given_up(turn, self._follow(turn, target, deadline), turn.withdraw)

    async def wait(self, asked: ops.Turn, timeout: Timeout) -> TurnReport:
        """Wait on a turn, and get what `send` or `run` would have. Call it as often as needed."""
        deadline = _deadline(timeout)
        found = await self._guard.call(asked)
        if found.id != asked.turn and (named := await self._listed(asked.turn)):
            self._caller.refuse_self(named)
        awaited = AsyncTurn(self._guard, found.id)
        if found.completion or not (owner := await self._listed(found.agent)):
            return results.ended(await awaited.wait())
        self._caller.refuse_cycle(owner)
        return await self._follow(awaited, owner, deadline)

    async def interrupt(self, asked: ops.Interrupt) -> TurnReport:
        """End another agent's running turn. `status` is `idle` if it was in none."""
        target = await self._other(asked.agent)
        end = await self._guard.call(asked.but(agent=target.id))
        idle = TurnReport(status="idle", turn=None, agent=target.name)
        return results.ended(end) if end else idle

    async def run(self, asked: ops.Run, timeout: Timeout) -> TurnReport:
        """Run one task in a new headless agent, which ends with it, and get its `reply`.

        If `status` is `running`, the turn goes on: `wait` on its `turn` id.
        """
        deadline = _deadline(timeout)
        turn = await self._guard.queue(asked)
        waiting = self.wait(ops.Turn(turn=turn.id), deadline - time.monotonic())
        return await _unless_given_up(turn, waiting, turn.cancel)

    async def _other(self, agent: str) -> AgentInfo:
        found = (await self._guard.agent(agent)).info
        self._caller.refuse_self(found)
        return found

    async def _listed(self, agent: str) -> AgentInfo | None:
        with suppress(NotFoundError):
            return (await self._guard.agent(agent)).info
        return None

    async def _follow(self, turn: AsyncTurn, owner: AgentInfo, deadline: float) -> TurnReport:
        seen = [owner]
        try:
            with self._caller.waiting_on(owner):
                left = round(max(0, deadline - time.monotonic()), 3)
                return results.ended(await turn.wait(left, progress=seen.append))
        except BlockedError as held:
            return results.blocked(turn.id, owner.name, held.dialog, may_answer=self._allow_answer)
        except LimitedError as held:
            return results.limited(turn.id, owner.name, held.retry_at)
        except WaitTimeoutError:
            return results.still_open(turn.id, seen[-1])


def _deadline(timeout: float) -> float:
    return time.monotonic() + min(timeout, _LONGEST_WAIT)


async def _unless_given_up(
    turn: AsyncTurn, following: Awaitable[TurnReport], undo: Callable[[], Awaitable[object]]
) -> TurnReport:
    """A client that cancels its call never learns the turn's id, so do as Ctrl-C does."""
    try:
        with unsettling(f"{turn.id} may go on, so `wait` on it"):
            return await following
    except anyio.get_cancelled_exc_class():
        with anyio.move_on_after(_TIDY_WITHIN, shield=True), suppress(GuardError):
            await undo()
        raise
