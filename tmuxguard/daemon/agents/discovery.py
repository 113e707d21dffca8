"""Watches one tmux server: finds its agents, and notices when their panes go."""

import asyncio
import time
from collections.abc import Collection
from pathlib import Path

from tmuxguard.core.events import AgentFound
from tmuxguard.core.values import Hold
from tmuxguard.daemon.agents.pane_agent import PaneAgent
from tmuxguard.daemon.agents.recognition import recognise
from tmuxguard.daemon.agents.roster import Roster, new_agent_id
from tmuxguard.daemon.context import Context
from tmuxguard.daemon.journal.rows import AgentRecord
from tmuxguard.process.identity import Process, ProcessTable
from tmuxguard.process.terminals import is_relay
from tmuxguard.providers.base import Provider
from tmuxguard.tmux import own
from tmuxguard.tmux.control_link import ControlLink
from tmuxguard.tmux.link import Link, TmuxError, listens
from tmuxguard.tmux.listing import Listed, list_panes
from tmuxguard.tmux.pane import Pane
from tmuxguard.tmux.pipe_link import PipeLink

# After a change, a pane is searched this many more times: a launcher takes a moment to launch.
_SEARCHES = 3
# A launcher such as npx may first download the agent.
_LAUNCHES_WITHIN = 60.0
# An agent that may be headless is given until this age to begin reading keys, if it is asked for.
_READS_KEYS_WITHIN = 10.0
_ASK_EVERY = 0.1


def _displaced(agent: PaneAgent) -> bool:
    """It is found again if it comes back to the foreground. One in a turn is waited for."""
    if agent.machine.pane.obstacle is not Hold.SUSPENDED or agent.machine.turns.begun:
        return False
    found = recognise(ProcessTable([agent.pane.root_pid]), agent.pane.root_pid)
    return found is not None and not agent.process.has_terminal


class Server:
    def __init__(self, context: Context, roster: Roster, socket: str) -> None:
        self.context, self.socket, self._roster = context, socket, roster
        self.own = socket == str(context.instance.tmux_socket.resolve())
        self.agents: dict[str, PaneAgent] = {}
        """By pane: the last agent that each has held."""
        self.launching: set[str] = set()
        self.link: Link = (
            ControlLink(socket, f"={own.SESSION}")
            if self.own
            else PipeLink(socket, context.instance.run)
        )
        self._control: dict[str, ControlLink] = {}
        self._searched: dict[str, tuple[Listed, float, int]] = {}
        """By pane: its last listing, when its command began, and how many searches are left."""
        self._undecided: dict[str, float] = {}
        """By pane: when its agent began, if that may be headless."""
        self._sweeping = asyncio.Lock()
        self._down = not Path(socket).exists()

    @property
    def deserted(self) -> bool:
        """Whether the server has gone, or never ran, and none of its agents is still live."""
        return self._down and not (self.launching or any(a.live for a in self.agents.values()))

    async def sweep(self, *, thorough: bool = False) -> None:
        """One listing. If `thorough`, every pane without an agent is searched for one."""
        async with self._sweeping:
            known = [agent for agent in self.agents.values() if agent.live]
            panes = await self._list()
            for agent in known:
                await self._check(agent, panes)
            vacant = [
                pane
                for pane in (panes or {}).values()
                if not (pane.dead or pane.id in self.launching)
                and not (pane.id in self.agents and self.agents[pane.id].live)
                and not (self.own and pane.id == own.ANCHOR)
            ]
            self._searched = {p.id: self._searched[p.id] for p in vacant if p.id in self._searched}
            self._undecided = {p: at for p, at in self._undecided.items() if p in self._searched}
            if changed := [pane for pane in vacant if self._changed(pane) or thorough]:
                self._search(changed)
            for session in [s for s, link in self._control.items() if link.unused and not changed]:
                self._control.pop(session).close()

    async def decide(self, panes: Collection[str]) -> None:
        """Wait for any agent that has just begun in these panes to show whether it is headless."""
        while any(time.time() < self._undecided.get(p, 0) + _READS_KEYS_WITHIN for p in panes):
            await asyncio.sleep(_ASK_EVERY)
            await self.sweep(thorough=True)

    async def restore(self, record: AgentRecord, provider: Provider) -> None:
        """Take up an agent that the last daemon watched."""
        process = Process(-1 if record.exited else record.pid, record.born, record.cwd)
        agent = self._enrol(record, provider, process, self.link)
        await agent.check_process()
        self.context.spawn(
            agent.run() if agent.live else self.link.abandon(agent.pane.id, record.id)
        )

    def add(
        self, name: str, provider: Provider, process: Process, pane: Listed, agent_id: str
    ) -> PaneAgent:
        record = AgentRecord(
            *(agent_id, name, provider.name, process.cwd, self.own),
            *(self.socket, pane.id, pane.pid, process.pid, process.started),
        )
        self.context.journal.record(record, None, AgentFound(cwd=record.cwd))
        link = self.link
        if not self.own and self.context.settings.link == "control":
            link = self._control.setdefault(pane.session, ControlLink(self.socket, pane.session))
        agent = self._enrol(record, provider, process, link)
        self.context.spawn(agent.run())
        return agent

    def close(self) -> None:
        for link in (self.link, *self._control.values()):
            if isinstance(link, ControlLink):
                link.close()

    def _enrol(
        self, record: AgentRecord, provider: Provider, process: Process, link: Link
    ) -> PaneAgent:
        assert record.pane
        pane = Pane(link, record.pane, record.root_pid, self.context.instance.run)
        agent = self.agents[pane.id] = PaneAgent(self.context, record, provider, process, pane)
        self._roster.add(agent)
        return agent

    async def _list(self) -> dict[str, Listed] | None:
        """None if the server did not say."""
        if self._down and not listens(self.socket):
            return None
        try:
            panes = await list_panes(self.link)
        except TmuxError:
            panes = None
        self._down = panes is None
        return panes

    async def _check(self, agent: PaneAgent, panes: dict[str, Listed] | None) -> None:
        pane = (panes or {}).get(agent.pane.id)
        if pane and pane.pid == agent.pane.root_pid and not pane.dead:
            agent.check(pane)
            if _displaced(agent):
                await agent.gone("the agent is suspended, and another has its pane")
                return
            if not pane.piped and not agent.pane.link.hears(pane.id):
                await agent.listen_to_pane()
            if not agent.process.announces_exit:
                await agent.check_process()
        elif panes is not None:
            await agent.gone("the agent's pane closed")
        elif agent.process.terminal is None:
            await agent.gone("the agent's tmux server has gone")

    def _changed(self, pane: Listed) -> bool:
        now = time.monotonic()
        last, began, left = self._searched.get(pane.id, (None, now, 0))
        if not last or (last.pid, last.command) != (pane.pid, pane.command):
            began, left = now, _SEARCHES
        else:
            # A wrapper stays the pane's command while it runs the agent, so output counts too.
            shell = pane.command.endswith("sh") or is_relay([pane.command])
            wraps = shell or now < began + _LAUNCHES_WITHIN
            left = _SEARCHES if wraps and pane.activity != last.activity else max(0, left - 1)
        self._searched[pane.id] = (pane, began, left)
        return left > 0

    def _search(self, panes: list[Listed]) -> None:
        table = ProcessTable(under=(pane.pid for pane in panes))
        for pane in panes:
            self._undecided.pop(pane.id, None)
            if not (found := recognise(table, pane.pid)):
                continue
            if found.may_be_headless:
                self._undecided[pane.id] = found.process.started
            else:
                name = self._roster.unique_name(f"{found.provider.name}@{pane.id[1:]}")
                self.add(name, found.provider, found.process, pane, new_agent_id())
