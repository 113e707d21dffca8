"""The daemon's life: open the journal, take up what the last one left, serve, and leave."""

import asyncio
import logging
import os
import signal
import time
from collections.abc import Callable
from contextlib import closing

from tmuxguard.daemon.agents.fleet import Fleet
from tmuxguard.daemon.context import Context
from tmuxguard.daemon.journal.store import Journal
from tmuxguard.daemon.notifier import Notifier
from tmuxguard.daemon.operations.server import MAX_REQUEST_BYTES, Service
from tmuxguard.daemon.pulse import Pulse
from tmuxguard.instance import Instance
from tmuxguard.settings import read_settings
from tmuxguard.tmux import own

_CHORES_EVERY = 1.0
_PRUNE_EVERY = 60.0


class _Leaving(BaseException):
    """Ends the task group, and with it every task of the daemon."""


async def serve(instance: Instance, ready: Callable[[], None]) -> None:
    settings, _ = read_settings(instance.config, os.environ)  # each request is told of a mistake
    pulse, leaving = Pulse(), asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, leaving.set)
    for pattern in ("*.paste", "*.keeper", instance.socket.name):
        for leftover in instance.run.glob(pattern):
            leftover.unlink()

    def leave() -> None:
        # Before the answer to `shutdown`: its client takes a socket that stands for a successor's.
        instance.socket.unlink(missing_ok=True)
        leaving.set()

    with closing(Journal(instance.journal, pulse)) as journal:
        try:
            async with asyncio.TaskGroup() as tasks:
                fleet = Fleet(Context(instance, settings, journal, pulse, tasks))
                fleet.context.spawn(Notifier(fleet.context).run())
                await fleet.restore()
                service = Service(fleet, leave)
                listener = await asyncio.start_unix_server(
                    service.accept, instance.socket, limit=MAX_REQUEST_BYTES, backlog=1024
                )
                fleet.context.spawn(fleet.context.conversations.run())
                fleet.context.spawn(_chores(fleet, service, leaving.set))
                ready()
                await leaving.wait()
                listener.close()
                instance.socket.unlink(missing_ok=True)
                raise _Leaving
        except* _Leaving:
            pass
        fleet.close()
        if not any(agent.live for agent in fleet.own.agents.values()):
            await asyncio.to_thread(own.kill_server, instance.tmux_socket)
        await asyncio.sleep(0.01)  # lets the control client be collected


async def _chores(fleet: Fleet, service: Service, leave: Callable[[], None]) -> None:
    context = fleet.context
    needed_at, pruned_at = time.monotonic(), -_PRUNE_EVERY
    while True:
        now = time.monotonic()
        context.settings, _ = read_settings(context.instance.config, os.environ, context.settings)
        try:
            context.journal.flush()
            await fleet.tidy()
            if now > pruned_at + min(_PRUNE_EVERY, context.settings.retention):
                pruned_at = now
                while context.journal.prune(time.time() - context.settings.retention):  # noqa: ASYNC110
                    await asyncio.sleep(0.01)
        except Exception as error:
            logging.getLogger(__name__).warning("chores: %r", error)
        watching = any(not agent.record.exited for agent in fleet.agents)
        if watching or service.clients or fleet.has_runs or context.journal.fault:
            needed_at = now
        needed_at = max(needed_at, service.served_at)
        # With its folder deleted, no client could ever reach this daemon again.
        if now > needed_at + context.settings.idle_exit or not context.instance.socket.exists():
            leave()
        await asyncio.sleep(_CHORES_EVERY)
