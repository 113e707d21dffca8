"""The tmux servers that the daemon watches, their agents and its runs, and how a word picks one."""

import asyncio
import logging
import time
from contextlib import suppress

from tmuxguard.core.errors import GuardError, NotFoundError, RefusedError
from tmuxguard.core.text import did_you_mean, spelt
from tmuxguard.core.values import State
from tmuxguard.daemon.agents.agent import AnyAgent
from tmuxguard.daemon.agents.discovery import Server
from tmuxguard.daemon.agents.headless import Run
from tmuxguard.daemon.agents.pane_agent import PaneAgent
from tmuxguard.daemon.agents.roster import Roster
from tmuxguard.daemon.agents.starting import Starter
from tmuxguard.daemon.agents.trees import tree_of
from tmuxguard.daemon.context import Context
from tmuxguard.providers import all_providers
from tmuxguard.providers.base import Unknown
from tmuxguard.tmux.link import listens, tmux_version
from tmuxguard.tmux.listing import panes_of

SWEEP_EVERY = 1.0
LISTED_AFTER_EXIT = 10 * 60
# Of the sockets at which no server runs, this many of the last named are tried in case one starts.
AWAITED_SERVERS = 8
# An agent that has just been found gets this long to show its state before it is listed.
_FIRST_LOOKS = 0.3


class Fleet:
    def __init__(self, context: Context) -> None:
        self.context, self.agents = context, Roster()
        self._servers: dict[str, Server] = {}
        """By socket, the last named last."""
        self._watched: set[Server] = set()
        self._swept_up: set[str] = set()
        self.own = self.server(str(context.instance.tmux_socket.resolve()))
        self.starter = Starter(self.own)

    @property
    def panes(self) -> list[PaneAgent]:
        return [agent for agent in self.agents if isinstance(agent, PaneAgent)]

    @property
    def has_runs(self) -> bool:
        """Whether any headless run's process tree is still there. It would end with the daemon."""
        return any(isinstance(agent, Run) for agent in self.agents.by_id.values())

    def server(self, socket: str) -> Server:
        """The watch on this server, which starts with a mention of it."""
        server = self._servers.pop(socket, None) or Server(self.context, self.agents, socket)
        self._servers[socket] = server
        self._watch(server)
        return server

    def add_run(self, run: Run) -> None:
        async def attend() -> None:
            try:
                await run.run()
            finally:
                del self.agents.by_id[run.record.id]

        self.agents.add(run)
        self.context.spawn(attend())

    async def restore(self) -> None:
        """Take up the agents and open turns that the last daemon left."""
        for record in self.context.journal.agents():
            provider = all_providers().get(record.provider) or Unknown()
            if record.server is None:
                await Run(self.context, record, provider).run()
            else:
                await self.server(record.server).restore(record, provider)

    async def refresh(self, socket: str) -> None:
        """Look at a user's server now, as a listing or an unknown target calls for."""
        tmux_version()
        await self.server(socket).sweep(thorough=True)
        with suppress(TimeoutError):
            async with asyncio.timeout(_FIRST_LOOKS):
                await self.context.pulse.until(lambda: not any(map(_unread, self.agents)))

    async def find(self, word: str, socket: str) -> AnyAgent:
        """The agent that a name, an id or a target on the user's server stands for."""
        server = self.server(socket)
        known = self.agents.named(word) or server.agents.get(word)
        if known and not known.record.exited:
            return known
        if known and known.record.name == word and known.record.started:
            return known
        await self.refresh(socket)
        if named := self.agents.named(word):
            return named
        panes = [word] if word in server.agents else await panes_of(server.link, word)
        await server.decide(panes)
        agents = [server.agents[pane] for pane in panes if pane in server.agents]
        agents = [agent for agent in agents if agent.live] or agents[-1:]
        if len(agents) > 1:
            choices = ", ".join(agent.pane.id for agent in agents)
            raise RefusedError(f"{word} holds several agents; name one of {choices}")
        if agents:
            return agents[0]
        # Another case comes last, since tmux tells `Work` from `work`.
        names = self.agents.names
        if not panes and (named := self.agents.named(spelt(word, names) or word)):
            return named
        cause = "runs no agent that tmuxguard knows" if panes else "is no agent or tmux target"
        hint = "" if panes else did_you_mean(word, names)
        raise NotFoundError(f"{word!r} {cause}; `tmuxguard ls` lists them{hint}")

    async def retained(self, word: str, socket: str) -> PaneAgent:
        """The same, for what takes a pane."""
        agent = await self.find(word, socket)
        if not isinstance(agent, PaneAgent):
            raise RefusedError(f"{word} is a headless run, which has no pane")
        return agent

    async def tidy(self) -> None:
        """Sweep up after agents that have exited, delist the long gone, and try absent servers."""
        for agent in self.panes:
            if agent.record.exited:
                await self._sweep_up(agent, agent.record.exited)
        absent = [server for server in self._servers.values() if server not in self._watched]
        for age, server in enumerate(reversed(absent)):
            if age < AWAITED_SERVERS or server.own:
                if listens(server.socket):
                    self._watch(server)
            elif not server.agents:
                self._servers.pop(server.socket).close()

    def close(self) -> None:
        for server in self._servers.values():
            server.close()

    async def _sweep_up(self, agent: PaneAgent, exited: float) -> None:
        record = agent.record
        if record.started and record.id not in self._swept_up:
            self._swept_up.add(record.id)  # in case its keeper was killed too
            await asyncio.to_thread(tree_of(record, agent.process, agent.provider).end)
        if self.agents.named(record.name) is agent and time.time() < exited + LISTED_AFTER_EXIT:
            return
        await agent.close_pane()
        self.context.journal.drop_agent(record.id)
        del self.agents.by_id[record.id]
        self._swept_up.discard(record.id)
        server = self._servers.get(agent.pane.link.socket)
        if server and server.agents.get(agent.pane.id) is agent:
            del server.agents[agent.pane.id]
        self.context.pulse.fire()

    def _watch(self, server: Server) -> None:
        """A task of its own for each, so that a server which is stuck holds up no other."""

        async def sweep() -> None:
            while True:
                try:
                    await server.sweep()
                except Exception as error:
                    unexpected = not isinstance(error, GuardError)
                    logging.getLogger(__name__).warning("sweep: %r", error, exc_info=unexpected)
                if server.deserted:
                    return self._watched.discard(server)
                await asyncio.sleep(SWEEP_EVERY)

        if server not in self._watched:
            self._watched.add(server)
            self.context.spawn(sweep())


def _unread(agent: AnyAgent) -> bool:
    new = time.time() < agent.info.since + _FIRST_LOOKS
    return new and agent.info.state is State.STARTING and agent.info.pane is not None
