"""Starts an agent on tmuxguard's own server."""

import asyncio
import re
import subprocess
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from tmuxguard.core.errors import RefusedError, StartError, WaitTimeoutError
from tmuxguard.core.text import format_duration
from tmuxguard.core.values import Dialog, DialogKind, State
from tmuxguard.daemon.agents.agent import AnyAgent
from tmuxguard.daemon.agents.answering import answer
from tmuxguard.daemon.agents.discovery import Server
from tmuxguard.daemon.agents.pane_agent import PaneAgent
from tmuxguard.daemon.agents.place import Place
from tmuxguard.daemon.agents.recognition import recognise
from tmuxguard.daemon.agents.roster import new_agent_id
from tmuxguard.process.identity import Process, ProcessTable, argv_of
from tmuxguard.process.keeper import MARK
from tmuxguard.process.launch import LaunchError, Orders, launch
from tmuxguard.providers.base import Provider
from tmuxguard.tmux import own
from tmuxguard.tmux.link import TmuxError, tmux_version
from tmuxguard.tmux.listing import Listed

_NAME = re.compile(r"(?!t-[0-9a-f]{12}\Z)\w[\w.-]{0,63}")
# How long a wrapper may take to run the program that the provider knows.
_WRAPPER = 5.0
_ACCEPTS = re.compile(r"(?i)(yes|trust)\b")


def check_name(name: str) -> None:
    if not _NAME.fullmatch(name):
        raise RefusedError(
            f"{name!r} cannot name an agent: use up to 64 letters, digits, '_', '.' and '-'"
        )


class Starter:
    def __init__(self, server: Server) -> None:
        self._server, self._context = server, server.context
        self._ensuring = asyncio.Lock()
        self.names: set[str] = set()
        """Those of the agents that are being launched."""

    async def launch(
        self, provider: Provider, name: str, args: Sequence[str], place: Place
    ) -> PaneAgent:
        """It is finished even if its caller goes away, so that no pane is left unknown."""

        async def under_its_name() -> PaneAgent:
            try:
                return await self._launch(provider, name, args, place)
            finally:
                self.names.discard(name)
                self._context.pulse.fire()

        self.names.add(name)
        return await self._context.see_through(under_its_name())

    async def _launch(
        self, provider: Provider, name: str, args: Sequence[str], place: Place
    ) -> PaneAgent:
        agent_id = new_agent_id()
        command = provider.launch(args)
        orders = place.orders(provider, command, agent_id, pane=True)
        if flags := await _known_flags(orders, command.wished):
            orders = replace(orders, argv=[orders.argv[0], *flags, *orders.argv[1:]])
        tmux_version()
        self._context.journal.check()
        server, opened = self._server, list[tuple[str, int]]()

        async def open_window(argv: list[str]) -> tuple[str, int]:
            opened.append(await own.open_window(server.link, name, argv))
            server.launching.add(opened[0][0])
            return opened[0]

        try:
            async with self._ensuring:
                if not any(agent.live for agent in server.agents.values()):
                    await asyncio.to_thread(own.ensure_server, self._context.instance.tmux_socket)
            (pane, root_pid), keeper = await launch(orders, self._context.instance.run, open_window)
            keeper.close()
            process = await _agent_process(provider, Process(keeper.pid), root_pid)
            process.cwd = place.cwd
            if MARK not in process.env:  # on macOS, a title has overwritten it
                process.env = orders.env
            listed = Listed(pane, "", root_pid, False, False, 0, False, False, "")
            return server.add(name, provider, process, listed, agent_id)
        except LaunchError:
            for pane, root_pid in opened:
                await own.close_window(server.link, pane, root_pid)
            raise
        finally:
            server.launching.difference_update(pane for pane, _ in opened)


async def _known_flags(orders: Orders, wished: Sequence[str]) -> list[str]:
    if not (wished := [flag for flag in wished if flag not in orders.argv]):
        return []
    with suppress(OSError, subprocess.TimeoutExpired):
        helped = await asyncio.to_thread(
            subprocess.run,
            [orders.program, "--help"],
            env=orders.env,
            cwd=orders.cwd,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_WRAPPER,
        )
        return [flag for flag in wished if flag.encode() in helped.stdout]
    return []


async def _agent_process(provider: Provider, launched: Process, root_pid: int) -> Process:
    deadline = time.monotonic() + _WRAPPER
    while launched.handle and launched.alive and time.monotonic() < deadline:
        if provider.recognise(argv_of(launched.handle)):
            return Process(launched.pid)
        await asyncio.sleep(0.025)
        if (found := recognise(ProcessTable([root_pid]), root_pid)) and found.provider is provider:
            return found.process
    return launched


async def until_ready(agent: PaneAgent, *, trust: bool, timeout: float) -> None:
    """Return when the agent is idle, at a dialog, or at work on a prompt from its arguments."""

    def settled() -> bool:
        turn = agent.machine.turns.foreground
        states = (State.IDLE, State.BLOCKED, State.EXITED)
        return agent.machine.state in states or bool(turn and turn.heard.tied)

    name = agent.record.name
    try:
        async with asyncio.timeout(timeout):
            await agent.context.pulse.until(settled)
            dialog = agent.machine.dialogs.current
            in_turn = agent.machine.turns.running
            if trust and dialog and not in_turn and (option := _trusting(dialog)):
                await answer(agent, option, dialog.id, as_text=False)
                await agent.context.pulse.until(settled)
    except TimeoutError:
        raise WaitTimeoutError(
            f"{name} is still {agent.machine.state} after {format_duration(timeout)}, and goes on"
            f" running; see `tmuxguard peek {name}`"
        ) from None
    if not agent.live:
        raise StartError(f"{name} exited before it was ready{await _last_words(agent)}")


async def until_first_turn(agent: AnyAgent) -> None:
    """An agent can look ready for seconds before it begins on a prompt from its arguments.

    Only the agent knows whether they hold one, so `start` itself cannot wait for that.
    """
    with suppress(TimeoutError):
        async with asyncio.timeout_at(agent.prompted_by):
            await agent.context.pulse.until(
                lambda: agent.info.foreground_turn.id or agent.record.exited
            )


def _trusting(dialog: Dialog) -> str | None:
    """The number of the option that trusts the folder. Where it stands differs by version."""
    if dialog.kind is not DialogKind.TRUST:
        return None
    return next((str(n) for n, o in enumerate(dialog.options, 1) if _ACCEPTS.match(o)), None)


async def _last_words(agent: PaneAgent) -> str:
    await asyncio.sleep(0.1)  # tmux is still reading them
    with suppress(TmuxError):
        lines = [line.strip() for line in await agent.pane.history() if line.strip()]
        return ": " + " | ".join(lines[-6:]) if lines else ""
    return ""
