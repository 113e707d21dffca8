"""The library, as coroutines. `blocking.py` gives the same names without them."""

import os
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import aclosing, suppress
from typing import Self

from tmuxguard.client.channel import Channel, NotRunningError
from tmuxguard.client.transport import Awaiting, Transport
from tmuxguard.core.codec import Json, decode
from tmuxguard.core.errors import BlockedError, GuardError, LimitedError, RefusedError
from tmuxguard.core.events import Blocked, Completion, Event, Limited, TurnQueued
from tmuxguard.core.reports import AgentInfo, DaemonInfo, Explanation, TurnInfo
from tmuxguard.core.text import parse_duration
from tmuxguard.core.values import Dialog
from tmuxguard.instance import Instance, user_server
from tmuxguard.operations import declared as ops
from tmuxguard.operations.base import Operation, Stream
lazy from tmuxguard.client.remote import RemoteChannel

type Duration = float | str
"""Seconds, or text such as "90s", "45m" or "2h"."""
type StrPath = str | os.PathLike[str]
type Progress = Callable[[AgentInfo], None]


class AsyncGuard:
    """A client of the daemon, which starts by itself. Leaving the block stops nothing.

    `socket_path` and `socket_name` choose the user's tmux server, as tmux's -S and -L do. `home`
    chooses an instance, as TMUXGUARD_HOME does.

    `host` reaches another machine through ssh. Paths and the environment are then that machine's,
    and `remote_program` is the command that runs tmuxguard there.
    """

    def __init__(
        self,
        socket_path: StrPath | None = None,
        *,
        socket_name: str | None = None,
        home: StrPath | None = None,
        host: str | None = None,
        remote_program: str | None = None,
        transport: Transport | None = None,
    ) -> None:
        self.host, transport = host, transport or Awaiting()
        if host is None:
            server = user_server(socket_name, os.fspath(socket_path or ""), os.environ)
            self.channel = Channel(transport, Instance(home), server)
        else:
            choice = {"socket_name": socket_name, "socket_path": socket_path, "home": home}
            self.channel = RemoteChannel(transport, host, remote_program, choice)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self.channel.close()

    async def call[R](self, asked: Operation[R], *, start: bool = True) -> R:
        """Any declared operation, whether or not it has a method here."""
        return await self.channel.call(asked, start=start)

    def stream[R](self, asked: Stream[R]) -> AsyncGenerator[R]:
        return self.channel.stream(asked)

    async def agents(self, *, start_daemon: bool = True) -> list[AgentInfo]:
        """Every agent and headless run, as `ls` lists them."""
        with suppress(NotRunningError):
            return await self.call(ops.Agents(), start=start_daemon)
        return []

    def watch(self) -> AsyncGenerator[list[AgentInfo]]:
        """The listing, now and whenever it changes."""
        known: dict[str, tuple[Json, AgentInfo]] = {}  # decoding is slow, and most rows stay

        def listing(rows: list[Json]) -> list[AgentInfo]:
            nonlocal known
            same = {r["id"]: was for r in rows if (was := known.get(r["id"])) and was[0] == r}
            known = {r["id"]: same.get(r["id"]) or (r, decode(AgentInfo, r)) for r in rows}
            return [info for _, info in known.values()]

        return self.channel.items(ops.Watch(), listing)

    def branches(self) -> AsyncGenerator[dict[str, str]]:
        """The git branch of each agent's directory that has one, now and whenever they change."""
        return self.stream(ops.Branches())

    async def agent(self, agent: str) -> AsyncAgent:
        """An agent by name, or by a target on the user's tmux server."""
        return AsyncAgent(self, await self.call(ops.Agent(agent=agent)))

    async def start(
        self,
        provider: str,
        *,
        name: str | None = None,
        cwd: StrPath | None = None,
        args: Sequence[str] = (),
        trust: bool = False,
        reuse: bool = False,
        timeout: Duration = 60,
    ) -> AsyncAgent:
        """Launch an agent with this process's environment. Returns when it is ready or asks."""
        asked = ops.Start(
            provider=provider,
            name=name,
            args=_arguments(args),
            place=self.channel.place(cwd),
            trust=trust,
            reuse=reuse,
            timeout=_seconds(timeout),
        )
        return AsyncAgent(self, await self.call(asked))

    async def send(
        self,
        agent: str,
        text: str,
        *,
        idempotency_key: str | None = None,
        command: bool = False,
        ceiling: Duration | None = None,
        stall_after: Duration | None = None,
    ) -> AsyncTurn:
        """Queue a turn, and return at once."""
        asked = ops.Send(
            agent=agent,
            text=text,
            idempotency_key=idempotency_key,
            command=command,
            ceiling=_limit(ceiling),
            stall_after=_limit(stall_after),
        )
        return await self.queue(asked)

    async def run(
        self,
        provider: str,
        text: str,
        *,
        cwd: StrPath | None = None,
        args: Sequence[str] = (),
        resume: str | None = None,
        retries: int = 0,
        idempotency_key: str | None = None,
        ceiling: Duration | None = None,
        stall_after: Duration | None = None,
    ) -> AsyncTurn:
        """Launch a headless turn with this process's environment, and return at once."""
        asked = ops.Run(
            provider=provider,
            text=text,
            place=self.channel.place(cwd),
            args=_arguments(args),
            resume=resume,
            retries=retries,
            idempotency_key=idempotency_key,
            ceiling=_limit(ceiling),
            stall_after=_limit(stall_after),
        )
        return await self.queue(asked)

    async def queue(self, asked: Operation[TurnQueued]) -> AsyncTurn:
        queued = await self.call(asked)
        return AsyncTurn(self, queued.turn or "", queued)

    async def turn(self, turn: str) -> AsyncTurn:
        """A turn by its id. For an agent: the last turn sent to it, else its open turn."""
        return AsyncTurn(self, (await self.call(ops.Turn(turn=turn))).id)

    async def wait_any(
        self,
        turns: Sequence[str],
        timeout: Duration | None = None,
        *,
        through_dialogs: bool = False,
        through_limits: bool = False,
        progress: Progress | None = None,
    ) -> Completion:
        """The first completion among the turns with these ids. See `Turn.wait`."""
        seconds = 0 if timeout == 0 else _limit(timeout)
        asked = ops.Wait(
            turns=list(turns),
            timeout=seconds,
            through_dialogs=through_dialogs,
            through_limits=through_limits,
        )
        async with aclosing(self.stream(asked)) as items:
            async for item in items:
                if isinstance(item, Blocked):
                    raise BlockedError(item)
                if isinstance(item, Limited):
                    raise LimitedError(item)
                if isinstance(item, Completion):
                    return item
                if progress:
                    progress(item)
        raise AssertionError("a wait ended with no event")

    def events(self, since: int = 0, *, follow: bool = False) -> AsyncGenerator[Event]:
        """The journal's events after `since`. Across a restart, none is lost or repeated."""
        return self.stream(ops.Events(since=since, follow=follow))

    def event_records(self, since: int = 0, *, follow: bool = False) -> AsyncGenerator[Json]:
        """The same as plain dictionaries, which is several times quicker."""
        return self.channel.items(ops.Events(since=since, follow=follow), dict)

    async def log(self, agent: str | None = None, *, limit: int = 20) -> list[TurnInfo]:
        """The latest turns, oldest first."""
        return await self.call(ops.Log(agent=agent, limit=limit))

    async def explain(self, subject: str) -> Explanation:
        """Why an agent or a turn is in its state."""
        return await self.call(ops.Explain(subject=subject))

    async def daemon_status(self) -> DaemonInfo | None:
        """None if no daemon runs. This starts none."""
        with suppress(NotRunningError):
            return await self.call(ops.Status(), start=False)
        return None

    async def stop_daemon(self) -> None:
        """Return when it has gone. Retained agents and their turns go on; headless runs end."""
        with suppress(NotRunningError):
            await self.call(ops.Shutdown(), start=False)
            await self.channel.daemon_gone()


class AsyncAgent:
    """One agent's process. If another takes its name or its pane, this does not follow."""

    def __init__(self, guard: AsyncGuard, info: AgentInfo) -> None:
        self.info = info
        """As of when it was found, or last refreshed."""
        self.name, self.pane = info.name, info.pane
        self._guard, self._call, self._id = guard, guard.call, info.id

    async def refresh(self) -> AgentInfo:
        self.info = await self._call(ops.Agent(agent=self._id))
        return self.info

    async def send(
        self,
        text: str,
        *,
        idempotency_key: str | None = None,
        command: bool = False,
        ceiling: Duration | None = None,
        stall_after: Duration | None = None,
    ) -> AsyncTurn:
        """Queue a turn, and return at once. The text stays text unless `command` says otherwise."""
        return await self._guard.send(
            self._id,
            text,
            idempotency_key=idempotency_key,
            command=command,
            ceiling=ceiling,
            stall_after=stall_after,
        )

    async def answer(
        self, option: int | str, *, dialog: str | None = None, as_text: bool = False
    ) -> Dialog:
        """Pick an option by number from 1 or by label, or give free text.

        Returns once the dialog has closed. With `dialog`, an id, any other dialog is refused.
        """
        asked = ops.Answer(agent=self._id, option=option, dialog=dialog, as_text=as_text)
        return await self._call(asked)

    async def interrupt(self) -> Completion | None:
        """End the running turn, if there is one, and give its completion."""
        return await self._call(ops.Interrupt(agent=self._id))

    async def peek(self, *, styled: bool = False, seen: bool = True) -> str:
        """The pane's screen. Unless `seen` is false, its last turn no longer asks for attention."""
        return await self._call(ops.Peek(agent=self._id, styled=styled, seen=seen))

    def screens(self) -> AsyncGenerator[str]:
        """The styled screen, now and as it changes, until the agent exits. Marks nothing seen."""
        return self._guard.stream(ops.Screens(agent=self._id))

    async def stop(self, *, force: bool = False) -> None:
        """End the agent and all that it started. In a turn, that takes `force`."""
        await self._call(ops.Stop(agent=self._id, force=force))


class AsyncTurn:
    def __init__(self, guard: AsyncGuard, turn_id: str, queued: Event | None = None) -> None:
        self.id = turn_id
        self.queued = queued
        """Its `turn_queued` event, for the caller that sent it."""
        self._guard, self._call = guard, guard.call

    async def wait(
        self,
        timeout: Duration | None = None,
        *,
        through_dialogs: bool = False,
        through_limits: bool = False,
        withdraw: bool = False,
        progress: Progress | None = None,
    ) -> Completion:
        """The turn's completion, whatever its status.

        Raises BlockedError at a dialog, LimitedError at a usage limit and WaitTimeoutError after
        `timeout`. The turn then goes on, unless `withdraw` is set and it has not been typed.
        """
        try:
            return await self._guard.wait_any(
                [self.id],
                timeout,
                through_dialogs=through_dialogs,
                through_limits=through_limits,
                progress=progress,
            )
        except GeneratorExit:
            raise
        except BaseException as error:
            with suppress(GuardError):
                if withdraw and await self.withdraw():
                    error.add_note(f"{self.id} was not typed, and has been withdrawn")
            raise

    async def refresh(self) -> TurnInfo:
        return await self._call(ops.Turn(turn=self.id))

    async def cancel(self) -> Completion:
        """Take it out of the queue, or interrupt it. A turn that has ended stays as it ended."""
        return await self._call(ops.Cancel(turn=self.id))

    async def withdraw(self) -> bool:
        """Cancel it only if it has not been typed. Its idempotency key is then free again."""
        return await self._call(ops.Withdraw(turn=self.id))

    async def forget(self) -> None:
        """Remove a finished turn, with its prompt and reply, from the journal."""
        await self._call(ops.Forget(turn=self.id))


def _limit(duration: Duration | None) -> float | None:
    return None if duration is None else _seconds(duration)


def _seconds(duration: Duration) -> float:
    try:
        return parse_duration(duration if isinstance(duration, str) else f"{duration:f}")
    except ValueError as error:
        raise RefusedError(str(error)) from None


def _arguments(args: Sequence[str]) -> list[str]:
    if isinstance(args, str):
        raise RefusedError("args is a list of arguments, not one string")
    return [os.fspath(argument) for argument in args]
