"""Stops a retained agent: its turn, then its whole tree. A user's shell and pane stay."""

import asyncio
import os
from contextlib import suppress

import psutil

from tmuxguard.core.errors import RefusedError, UnsettledError
from tmuxguard.core.messages import Closing
from tmuxguard.core.values import Phase, Status
from tmuxguard.daemon.agents.supervisor import Supervisor
from tmuxguard.process.identity import Process
from tmuxguard.process.keeper import MARK
from tmuxguard.process.tree import Tree
from tmuxguard.tmux import own
from tmuxguard.tmux.link import TmuxError

# With a shared daemon, a turn goes on after its pane's process has gone, so interrupt it first.
_INTERRUPTS_WITHIN = 3.0


async def stop(agent: Supervisor, *, force: bool) -> None:
    if agent.live:
        if agent.info.foreground_turn.busy and not force:
            raise RefusedError(f"{agent.record.name} is in a turn; pass --force to stop it anyway")
        agent.tell(Closing())
        tree = tree_of(agent)
        await asyncio.to_thread(tree.members)  # before the interrupt makes orphans of its tools
        if (turn := agent.machine.turn) and turn.phase is not Phase.DONE:
            agent.stop_turn(turn.id, Status.INTERRUPTED)
            with suppress(TimeoutError):
                async with asyncio.timeout(_INTERRUPTS_WITHIN):
                    await agent.context.pulse.until(lambda: turn.phase is Phase.DONE)
        agent.ending = True
        survivors = await asyncio.to_thread(tree.end)
        agent.gone("the agent was stopped", survivors)
        if survivors:
            raise UnsettledError(f"these processes outlasted SIGKILL: {survivors}")
    await close_pane(agent)


async def close_pane(agent: Supervisor) -> None:
    """Remove an exited agent's window from our own server, and whatever its keeper could not."""
    if agent.record.started:
        with suppress(TmuxError):
            await own.close_window(agent.pane.link, agent.pane.id, agent.pane.root_pid)


def tree_of(agent: Supervisor) -> Tree:
    shared, process = agent.provider.shared_processes, agent.process
    if agent.record.started:
        keeper = Process(agent.record.root_pid).handle if process.alive else None
        return Tree(keeper or process.handle, shared, {MARK: agent.record.id})

    # An orphan of an adopted agent has the pane's variables, is younger than the agent, and is in
    # a session of its own. The user's own jobs share the session of the pane's shell.
    def is_orphan(other: psutil.Process) -> bool:
        elsewhere = os.getsid(other.pid) != agent.record.root_pid
        shells = any(up.pid == agent.record.root_pid for up in other.parents())
        return other.create_time() > process.started and elsewhere and not shells

    names = ("TMUX", "TMUX_PANE")
    known = all(name in process.env for name in names)
    inherited = {name: process.env[name] for name in names} if known else {}
    return Tree(process.handle, shared, inherited, is_orphan)
