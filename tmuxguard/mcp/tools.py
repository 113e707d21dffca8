"""The tools. Each is one operation of the client, and its docstring is what the model reads."""

import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import Annotated

import anyio
from mcp.types import CallToolResult
from pydantic import Field

from tmuxguard.client.guard import AsyncGuard, AsyncTurn
from tmuxguard.core.errors import (
    BlockedError,
    GuardError,
    NotFoundError,
    RefusedError,
    WaitTimeoutError,
)
from tmuxguard.core.events import Completion
from tmuxguard.core.reports import AgentInfo
from tmuxguard.core.values import Dialog, Status
from tmuxguard.instance import Instance
from tmuxguard.mcp import results
from tmuxguard.mcp.caller import Caller
from tmuxguard.mcp.results import Listing, TurnReport, result

# Clients commonly give up on a call after 60 s, and the turn's id would be lost with it.
_USUAL_WAIT = 30
_LONGEST_WAIT = 50
_TIDY_WITHIN = 3

_Agent = Annotated[
    str, Field(description="A name from `list_agents`, or a tmux target such as %3.", min_length=1)
]
_Provider = Annotated[str, Field(description="The kind of agent, as in `list_agents`' provider.")]
_Text = Annotated[str, Field(description="The prompt. The agent sees none of your conversation.")]
_Cwd = Annotated[str | None, Field(description="Where it works. By default, where you started.")]
_Args = Annotated[Sequence[str], Field(description="Arguments for the agent's command line.")]
_Key = Annotated[str | None, Field(description="The same key gives the same turn, not a second.")]
_Timeout = Annotated[
    float,
    Field(ge=0, description=f"Seconds to wait; more than {_LONGEST_WAIT} counts as that many."),
]
_Report = Annotated[CallToolResult, TurnReport]


class Tools:
    def __init__(self, guard: AsyncGuard, *, allow_answer: bool, allow_args: bool) -> None:
        self._guard, self._caller = guard, Caller(Instance(), guard.host)
        self._allow_answer, self._allow_args = allow_answer, allow_args

    async def list_agents(self) -> Annotated[CallToolResult, Listing]:
        """List the coding agents in tmux panes, and what each is doing. `you` is your own name."""
        agents = await self._guard.agents()
        you = next((agent.name for agent in agents if self._caller.is_(agent)), None)
        return result(Listing(agents=agents, you=you))

    async def start(
        self,
        provider: _Provider,
        name: str | None = None,
        cwd: _Cwd = None,
        reuse: Annotated[bool, Field(description="If it already runs, use that one.")] = False,
        trust: Annotated[bool, Field(description="Say yes if it asks about the folder.")] = False,
        args: _Args = (),
    ) -> Annotated[CallToolResult, AgentInfo]:
        """Launch an agent in a pane of its own, to `send` to. It stays until the user stops it.

        Returns when it is `idle`, or `blocked` on a `dialog` that must be answered first.
        """
        self._permit(trust=trust, args=args)
        agent = await self._guard.start(
            provider, name=name, cwd=cwd, args=args, trust=trust, reuse=reuse, timeout=_LONGEST_WAIT
        )
        return result(agent.info)

    async def send(
        self,
        agent: _Agent,
        text: _Text,
        timeout: _Timeout = _USUAL_WAIT,
        idempotency_key: _Key = None,
    ) -> _Report:
        """Give another agent a task or a follow-up, and get its `reply`.

        If `status` is `queued`, `running` or `blocked`, the turn goes on: `wait` on its `turn` id.
        """
        deadline = _deadline(timeout)
        target = await self._guard.agent(agent)
        self._caller.refuse_cycle(target.info)
        turn = await target.send(text, idempotency_key=idempotency_key)
        return await _unless_given_up(self._follow(turn, target.info, deadline), turn.withdraw)

    async def wait(
        self,
        turn: Annotated[str, Field(description="A turn's id; or an agent, for its last turn.")],
        timeout: _Timeout = _USUAL_WAIT,
    ) -> _Report:
        """Wait on a turn, and get what `send` or `run` would have. Call it as often as needed."""
        deadline = _deadline(timeout)
        found = await AsyncTurn(self._guard, turn).refresh()
        if found.id != turn and (named := await self._listed(turn)):
            self._caller.refuse_self(named)
        awaited = AsyncTurn(self._guard, found.id)
        if found.completion or not (owner := await self._listed(found.agent)):
            return _ending(await awaited.wait())
        self._caller.refuse_cycle(owner)
        return await self._follow(awaited, owner, deadline)

    async def interrupt(self, agent: _Agent) -> _Report:
        """End another agent's running turn. `status` is `idle` if it was in none."""
        target = await self._guard.agent(agent)
        self._caller.refuse_self(target.info)
        end = await target.interrupt()
        idle = TurnReport(status="idle", turn=None, agent=target.name)
        return result(results.ended(end) if end else idle)

    async def run(
        self,
        provider: _Provider,
        text: _Text,
        cwd: _Cwd = None,
        resume: Annotated[str | None, Field(description="An earlier run's `conversation`.")] = None,
        timeout: _Timeout = _USUAL_WAIT,
        idempotency_key: _Key = None,
        args: _Args = (),
    ) -> _Report:
        """Run one task in a new headless agent, which ends with it, and get its `reply`.

        If `status` is `running`, the turn goes on: `wait` on its `turn` id.
        """
        deadline = _deadline(timeout)
        self._permit(args=args)
        turn = await self._guard.run(
            provider, text, cwd=cwd, args=args, resume=resume, idempotency_key=idempotency_key
        )
        return await _unless_given_up(self.wait(turn.id, deadline - time.monotonic()), turn.cancel)

    async def answer(
        self,
        agent: _Agent,
        option: Annotated[int | str, Field(description="A number from 1, a label, or free text.")],
        dialog: Annotated[str | None, Field(description="The id of the dialog you read.")] = None,
    ) -> Annotated[CallToolResult, Dialog]:
        """Answer another agent's dialog in the user's name. Returns it, once it has closed."""
        target = await self._guard.agent(agent)
        self._caller.refuse_self(target.info)
        return result(await target.answer(option, dialog=dialog))

    def _permit(self, *, args: Sequence[str], trust: bool = False) -> None:
        if trust and not self._allow_answer:
            raise _turned_off("trust", "--allow-answer")
        if args and not self._allow_args:
            raise _turned_off("args", "--allow-args")

    async def _listed(self, agent: str) -> AgentInfo | None:
        with suppress(NotFoundError):
            return (await self._guard.agent(agent)).info
        return None

    async def _follow(self, turn: AsyncTurn, owner: AgentInfo, deadline: float) -> CallToolResult:
        seen = [owner]
        try:
            with self._caller.waiting_on(owner):
                left = round(max(0, deadline - time.monotonic()), 3)
                return _ending(await turn.wait(left, progress=seen.append))
        except BlockedError as held:
            may = self._allow_answer
            return result(results.blocked(turn.id, owner.name, held.dialog, may_answer=may))
        except WaitTimeoutError:
            return result(results.still_open(turn.id, seen[-1]))
        except GuardError as error:
            raise GuardError(f"{error}; {turn.id} may go on, so `wait` on it") from error


def _deadline(timeout: float) -> float:
    return time.monotonic() + min(timeout, _LONGEST_WAIT)


def _ending(end: Completion) -> CallToolResult:
    return result(results.ended(end), failed=end.status is not Status.COMPLETED)


def _turned_off(what: str, flag: str) -> RefusedError:
    return RefusedError(
        f"`{what}` is off unless the user runs `tmuxguard mcp {flag}`; nothing was launched"
    )


async def _unless_given_up(
    following: Awaitable[CallToolResult], undo: Callable[[], Awaitable[object]]
) -> CallToolResult:
    """A client that cancels its call never learns the turn's id, so do as Ctrl-C does."""
    try:
        return await following
    except anyio.get_cancelled_exc_class():
        with anyio.move_on_after(_TIDY_WITHIN, shield=True), suppress(GuardError):
            await undo()
        raise
