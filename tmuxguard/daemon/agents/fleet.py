"""Every agent that the daemon watches, on every server, and how users' words pick one."""

import asyncio
import logging
import time
from contextlib import suppress

from tmuxguard.core.errors import GuardError, NotFoundError, RefusedError
from tmuxguard.core.values import State
from tmuxguard.daemon.agents import headless
from tmuxguard.daemon.agents.discovery import Server
from tmuxguard.daemon.agents.starting import Starter
from tmuxguard.daemon.agents.stopping import close_pane, tree_of
from tmuxguard.daemon.agents.supervisor import Supervisor
from tmuxguard.daemon.context import Context, Worker
from tmuxguard.process.identity import Process
from tmuxguard.providers import all_providers
from tmuxguard.providers.base import Unknown
from tmuxguard.tmux.link import tmux_version
from tmuxguard.tmux.listing import panes_of

SWEEP_EVERY = 1.0
LISTED_AFTER_EXIT = 10 * 60
# An agent that has just been found gets this long to show its state before it is listed.
_FIRST_LOOKS = 0.3


class Fleet:
    def __init__(self, context: Context) -> None:
        self.context = context
        self._servers: dict[str, Server] = {}
        self._swept_up: set[str] = set()
        self.own = self.server(str(context.instance.tmux_socket.resolve()))
        self.starter = Starter(self.own)

    @property
    def workers(self) -> list[Worker]:
        return list(self.context.workers.values())

    def server(self, socket: str) -> Server:
        """The watch on this server, which starts with the first mention of it."""
        if socket not in self._servers:
            self._servers[socket] = Server(self.context, socket)
            self.context.spawn(self._watch(self._servers[socket]))
        return self._servers[socket]

    async def restore(self) -> None:
        """Take up the agents and open turns that the last daemon left."""
        for record in self.context.journal.agents():
            provider = all_providers().get(record.provider)
            if record.server is None:
                await headless.reconcile(self.context, record, provider)
            else:
                process = Process(-1 if record.exited else record.pid, record.born, record.cwd)
                self.server(record.server).supervise(record, provider or Unknown(), process)

    async def refresh(self, socket: str) -> None:
        """Look at a user's server now, as a listing or an unknown target calls for."""
        tmux_version()
        server = self.server(socket)
        await server.sweep(thorough=True)
        with suppress(TimeoutError):
            async with asyncio.timeout(_FIRST_LOOKS):
                await self.context.pulse.until(lambda: not any(map(_unread, self.workers)))

    async def find(self, word: str, socket: str) -> Worker:
        """The agent that a name, an id or a target on the user's server stands for."""
        server = self.server(socket)
        known = self._named(word) or server.agents.get(word)
        if known and not known.record.exited:
            return known
        if known and known.record.name == word and known.record.started:
            return known
        await self.refresh(socket)
        if named := self._named(word):
            return named
        panes = [word] if word in server.agents else await panes_of(server.link, word)
        agents = [server.agents[pane] for pane in panes if pane in server.agents]
        agents = [agent for agent in agents if agent.live] or agents[-1:]
        if len(agents) > 1:
            choices = ", ".join(agent.pane.id for agent in agents)
            raise RefusedError(f"{word} holds several agents; name one of {choices}")
        if not agents:
            cause = "runs no agent that tmuxguard knows" if panes else "is no agent or tmux target"
            raise NotFoundError(f"{word!r} {cause}; `tmuxguard ls` lists them")
        return agents[0]

    async def retained(self, word: str, socket: str) -> Supervisor:
        agent = await self.find(word, socket)
        if not isinstance(agent, Supervisor):
            raise RefusedError(f"{word} is a headless run, which has no pane")
        return agent

    def live_named(self, name: str) -> Worker | None:
        found = self._named(name)
        return found if found and not found.record.exited else None

    async def tidy(self) -> None:
        """Sweep up after started agents that have exited, and delist the long gone."""
        for agent in self.workers:
            if not (isinstance(agent, Supervisor) and (exited := agent.record.exited)):
                continue
            if agent.record.started and agent.record.id not in self._swept_up:
                self._swept_up.add(agent.record.id)  # in case its keeper was killed too
                await asyncio.to_thread(tree_of(agent).end)
            replaced = self._named(agent.record.name) is not agent
            if replaced or time.time() > exited + LISTED_AFTER_EXIT:
                await self._delist(agent)

    def close(self) -> None:
        for server in self._servers.values():
            server.close()

    async def _delist(self, agent: Supervisor) -> None:
        await close_pane(agent)
        self.context.journal.drop_agent(agent.record.id)
        self.context.workers.pop(agent.record.id, None)
        self._swept_up.discard(agent.record.id)
        server = self.server(agent.pane.link.socket)
        if server.agents.get(agent.pane.id) is agent:
            del server.agents[agent.pane.id]
        self.context.pulse.fire()

    def _named(self, word: str) -> Worker | None:
        named = [
            worker for worker in self.workers if word in (worker.record.name, worker.record.id)
        ]
        return max(named, key=lambda w: (not w.record.exited, w.record.born), default=None)

    async def _watch(self, server: Server) -> None:
        while True:
            try:
                await server.sweep()
            except Exception as error:
                unexpected = not isinstance(error, GuardError)
                logging.getLogger(__name__).warning("sweep: %r", error, exc_info=unexpected)
            await asyncio.sleep(SWEEP_EVERY)


def _unread(worker: Worker) -> bool:
    new = time.time() < worker.info.since + _FIRST_LOOKS
    return new and worker.info.state is State.STARTING and worker.info.pane is not None
