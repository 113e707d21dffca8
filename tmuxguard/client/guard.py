"""The library, as coroutines. `blocking.py` gives the same names without them."""

import os
import time
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import aclosing, suppress
from typing import Self

from tmuxguard.client.channel import Channel, NotRunningError
from tmuxguard.client.transport import Awaiting, Transport
from tmuxguard.core.codec import Json, decode
from tmuxguard.core.errors import BlockedError, GuardError, RefusedError
from tmuxguard.core.events import Blocked, Completion, Event, decode_event
from tmuxguard.core.reports import AgentInfo, DaemonInfo, Explanation, TurnInfo
from tmuxguard.core.text import clean_prompt, parse_duration
from tmuxguard.core.values import Dialog, new_turn_id
from tmuxguard.instance import Instance, user_server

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
            from tmuxguard.client.remote import RemoteChannel

            choice = {"socket_name": socket_name, "socket_path": socket_path, "home": home}
            self.channel = RemoteChannel(transport, host, remote_program, choice)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self.channel.close()

    async def agents(self, *, start_daemon: bool = True) -> list[AgentInfo]:
        """Every agent and headless run, as `ls` lists them."""
        try:
            rows = await self.channel.call("agents", start=start_daemon)
        except NotRunningError:
            rows = []
        return [decode(AgentInfo, row) for row in rows]

    async def watch(self) -> AsyncGenerator[list[AgentInfo]]:
        """The listing, now and whenever it changes."""
        known: dict[str, tuple[Json, AgentInfo]] = {}  # decoding is slow, and most rows stay
        async with aclosing(self.channel.stream("watch", dict)) as listings:
            async for rows in listings:
                same = {r["id"]: was for r in rows if (was := known.get(r["id"])) and was[0] == r}
                known = {r["id"]: same.get(r["id"]) or (r, decode(AgentInfo, r)) for r in rows}
                yield [info for _, info in known.values()]

    def branches(self) -> AsyncGenerator[dict[str, str]]:
        """The git branch of each agent's directory that has one, now and whenever they change."""
        return self.channel.stream("branches", dict)

    async def agent(self, agent: str) -> AsyncAgent:
        """An agent by name, or by a target on the user's tmux server."""
        return AsyncAgent(self, decode(AgentInfo, await self.channel.call("agent", agent=agent)))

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
        info = await self.channel.call(
            "start",
            once=True,
            provider=provider,
            name=name,
            args=_arguments(args),
            place=self.channel.place(cwd),
            trust=trust,
            reuse=reuse,
            timeout=_seconds(timeout),
        )
        return AsyncAgent(self, decode(AgentInfo, info))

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
        prompt = clean_prompt(text)
        return await self._queue(
            "send", idempotency_key, ceiling, stall_after, agent=agent, text=prompt, command=command
        )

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
        if retries < 0:
            raise RefusedError("retries cannot be negative")
        return await self._queue(
            *("run", idempotency_key, ceiling, stall_after),
            provider=provider,
            text=clean_prompt(text, pasted=False),
            args=_arguments(args),
            place=self.channel.place(cwd),
            resume=resume,
            retries=retries,
        )

    async def turn(self, turn: str) -> AsyncTurn:
        """A turn by its id. For an agent: the last turn sent to it, else its open turn."""
        return AsyncTurn(self, (await self.channel.call("turn", subject=turn))["id"])

    async def wait_any(
        self,
        turns: Sequence[str],
        timeout: Duration | None = None,
        *,
        through_dialogs: bool = False,
        progress: Progress | None = None,
    ) -> Completion:
        """The first completion among the turns with these ids. See `Turn.wait`."""
        if not turns:
            raise RefusedError("there is no turn to wait for")
        seconds = 0 if timeout == 0 else _seconds(timeout)
        deadline = None if seconds is None else time.monotonic() + seconds

        def args() -> Json:
            left = None if deadline is None else max(0, deadline - time.monotonic())
            return {"turns": list(turns), "timeout": left, "through_dialogs": through_dialogs}

        async with aclosing(self.channel.stream("wait", args)) as items:
            async for item in items:
                if "seq" in item:
                    break
                if progress:
                    progress(decode(AgentInfo, item))
        event = decode_event(item)
        if isinstance(event, Blocked):
            raise BlockedError(event)
        assert isinstance(event, Completion)
        return event

    async def events(self, since: int = 0, *, follow: bool = False) -> AsyncGenerator[Event]:
        """The journal's events after `since`. Across a restart, none is lost or repeated."""
        async with aclosing(self.event_records(since, follow=follow)) as records:
            async for record in records:
                yield decode_event(record)

    async def event_records(self, since: int = 0, *, follow: bool = False) -> AsyncGenerator[Json]:
        """The same as plain dictionaries, which is several times quicker."""

        def args() -> Json:
            return {"since": since, "follow": follow}

        async with aclosing(self.channel.stream("events", args)) as records:
            async for record in records:
                since = record["seq"]
                yield record

    async def log(self, agent: str | None = None, *, limit: int = 20) -> list[TurnInfo]:
        """The latest turns, oldest first."""
        rows = await self.channel.call("log", agent=agent, limit=limit)
        return [decode(TurnInfo, row) for row in rows]

    async def explain(self, subject: str) -> Explanation:
        """Why an agent or a turn is in its state."""
        return decode(Explanation, await self.channel.call("explain", subject=subject))

    async def frame(self, agent: str) -> Json:
        """An agent's screen as it is now, and its signal, for `record`."""
        seen: Json = await self.channel.call("frame", agent=agent)
        return seen

    async def recording(self, agent: str, recording: str) -> AsyncGenerator[Json]:
        """What an agent's turn machine is told, for `record`. The caller names the recording."""
        args = {"agent": agent, "recording": recording}
        async with aclosing(self.channel.stream("recording", args.copy)) as entries:
            async for entry in entries:
                yield entry

    async def finish_recording(self, agent: str, recording: str) -> bool:
        """End that stream after all that has happened. Returns whether there is one."""
        call = self.channel.call
        return bool(
            await call("finish_recording", start=False, agent=agent, recording=recording, timeout=5)
        )

    async def daemon_status(self) -> DaemonInfo | None:
        """None if no daemon runs. This starts none."""
        with suppress(NotRunningError):
            return decode(DaemonInfo, await self.channel.call("status", start=False))
        return None

    async def stop_daemon(self) -> None:
        """Return when it has gone. Retained agents and their turns go on; headless runs end."""
        with suppress(NotRunningError):
            await self.channel.call("shutdown", start=False)
            await self.channel.daemon_gone()

    async def _queue(
        self,
        op: str,
        key: str | None,
        ceiling: Duration | None,
        stall_after: Duration | None,
        **args: object,
    ) -> AsyncTurn:
        if key is not None and not (0 < len(key) <= 1000 and key.isprintable()):
            raise RefusedError("an idempotency key is 1 to 1,000 printable characters")
        args |= {"ceiling": _seconds(ceiling), "stall_after": _seconds(stall_after), "key": key}
        queued = decode_event(
            await self.channel.call(op, once=False, start=True, turn=new_turn_id(), **args)
        )
        return AsyncTurn(self, queued.turn or "", queued)


class AsyncAgent:
    """One agent's process. If another takes its name or its pane, this does not follow."""

    def __init__(self, guard: AsyncGuard, info: AgentInfo) -> None:
        self.info = info
        """As of when it was found, or last refreshed."""
        self.name, self.pane = info.name, info.pane
        self._guard, self._call, self._id = guard, guard.channel.call, info.id

    async def refresh(self) -> AgentInfo:
        self.info = decode(AgentInfo, await self._call("agent", agent=self._id))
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
        answered = await self._call(
            "answer", once=True, agent=self._id, option=str(option), dialog=dialog, as_text=as_text
        )
        return decode(Dialog, answered)

    async def interrupt(self) -> Completion | None:
        """End the running turn, if there is one, and give its completion."""
        ended = await self._call("interrupt", once=True, agent=self._id)
        return decode(Completion, ended) if ended else None

    async def peek(self, *, styled: bool = False, seen: bool = True) -> str:
        """The pane's screen. Unless `seen` is false, its last turn no longer asks for attention."""
        return str(await self._call("peek", agent=self._id, styled=styled, seen=seen))

    def screens(self) -> AsyncGenerator[str]:
        """The styled screen, now and as it changes, until the agent exits. Marks nothing seen."""
        return self._guard.channel.stream("screens", lambda: {"agent": self._id})

    async def stop(self, *, force: bool = False) -> None:
        """End the agent and all that it started. In a turn, that takes `force`."""
        await self._call("stop", agent=self._id, force=force)


class AsyncTurn:
    def __init__(self, guard: AsyncGuard, turn_id: str, queued: Event | None = None) -> None:
        self.id = turn_id
        self.queued = queued
        """Its `turn_queued` event, for the caller that sent it."""
        self._guard, self._call = guard, guard.channel.call

    async def wait(
        self,
        timeout: Duration | None = None,
        *,
        through_dialogs: bool = False,
        withdraw: bool = False,
        progress: Progress | None = None,
    ) -> Completion:
        """The turn's completion, whatever its status.

        Raises BlockedError at a dialog and WaitTimeoutError after `timeout`. The turn then goes on,
        unless `withdraw` is set and it has not been typed.
        """
        try:
            return await self._guard.wait_any(
                [self.id], timeout, through_dialogs=through_dialogs, progress=progress
            )
        except GeneratorExit:
            raise
        except BaseException as error:
            with suppress(GuardError):
                if withdraw and await self.withdraw():
                    error.add_note(f"{self.id} was not typed, and has been withdrawn")
            raise

    async def refresh(self) -> TurnInfo:
        return decode(TurnInfo, await self._call("turn", subject=self.id))

    async def cancel(self) -> Completion:
        """Take it out of the queue, or interrupt it. A turn that has ended stays as it ended."""
        return decode(Completion, await self._call("cancel", turn=self.id))

    async def withdraw(self) -> bool:
        """Cancel it only if it has not been typed. Its idempotency key is then free again."""
        return bool(await self._call("withdraw", turn=self.id))

    async def forget(self) -> None:
        """Remove a finished turn, with its prompt and reply, from the journal."""
        await self._call("forget", turn=self.id)


def _seconds(duration: Duration | None) -> float | None:
    if duration is None:
        return None
    try:
        return parse_duration(duration if isinstance(duration, str) else f"{duration:f}")
    except ValueError as error:
        raise RefusedError(str(error)) from None


def _arguments(args: Sequence[str]) -> list[str]:
    if isinstance(args, str):
        raise RefusedError("args is a list of arguments, not one string")
    return [os.fspath(argument) for argument in args]
