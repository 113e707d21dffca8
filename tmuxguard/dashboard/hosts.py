"""What the dashboard knows of one machine, kept current by that machine's daemon."""

import asyncio
from collections import defaultdict
from collections.abc import Callable
from contextlib import aclosing, suppress
from dataclasses import dataclass, replace

from tmuxguard.client.describing import standing
from tmuxguard.client.guard import AsyncAgent, AsyncGuard, AsyncTurn
from tmuxguard.core.errors import GuardError, NotFoundError
from tmuxguard.core.events import AgentFound, StateChanged
from tmuxguard.core.reports import EXCERPT, AgentInfo, ForegroundTurn
from tmuxguard.core.values import ProcessState, State, Status
from tmuxguard.dashboard.history import History

RETRY_AFTER = 2.0
# The strips begin with this many of the journal's newest events, however long the journal is.
BACKLOG = 5000
# The listing drops a headless run as it ends. This many keep their rows, to show how they ended.
ENDED_RUNS = 10
_WELL_ENDED = (Status.COMPLETED, Status.INTERRUPTED, Status.CANCELLED)


class Host:
    def __init__(self, guard: AsyncGuard, changed: Callable[[], None]) -> None:
        self.guard, self.name = guard, guard.host or "local"
        self.answered = False
        self.trouble: str | None = None
        """Why it is down, if it is. Its agents are then as they were last seen."""
        self._changed = changed
        self._agents: list[AgentInfo] = []
        self._ended_runs: list[AgentInfo] = []
        self._branches: dict[str, str] = {}
        self._histories: defaultdict[str, History] = defaultdict(History)
        self._seq = 0

    def rows(self) -> list[Row]:
        down = self.trouble is not None
        return [
            Row(self, info, self._branches.get(info.cwd, ""), self._histories[info.name], down)
            for info in (*self._agents, *self._ended_runs)
        ]

    def dismiss(self, run: AgentInfo) -> None:
        self._ended_runs = [other for other in self._ended_runs if other.id != run.id]
        self._changed()

    async def follow(self) -> None:
        """Until cancelled, through every outage."""
        task = asyncio.current_task()
        # A task group drops a cancellation that comes together with an error.
        while task and not task.cancelling():
            try:
                async with asyncio.TaskGroup() as tasks:
                    await self._follow_listing(tasks)
            except* (GuardError, OSError) as failed:
                self.trouble = str(failed.exceptions[0])
                self._changed()
            await asyncio.sleep(RETRY_AFTER)

    async def _follow_listing(self, tasks: asyncio.TaskGroup) -> None:
        first = True
        async with aclosing(self.guard.watch()) as listings:
            async for agents in listings:
                listed = {agent.id for agent in agents}
                gone = [run for run in self._agents if not run.pane and run.id not in listed]
                runs = self._ended_runs + [end for run in gone if (end := await self._ending(run))]
                self._ended_runs = sorted(runs, key=lambda r: (r.attention, r.since))[-ENDED_RUNS:]
                self._agents, self.answered, self.trouble = agents, True, None
                for name in self._histories.keys() - {a.name for a in (*agents, *runs)}:
                    del self._histories[name]
                self._changed()
                if first:  # only now, so that a host that is down is tried once at a time
                    tasks.create_task(self._follow_states())
                    tasks.create_task(self._follow_branches())
                    first = False

    async def _ending(self, run: AgentInfo) -> AgentInfo | None:
        with suppress(NotFoundError):
            turn = await AsyncTurn(self.guard, run.foreground_turn.id or "").refresh()
            if ended := turn.completion:
                return replace(
                    run,
                    state=State.EXITED,
                    since=ended.time,
                    stalled=False,
                    attention=ended.status not in _WELL_ENDED,
                    process_state=ProcessState.EXITED,
                    foreground_turn=ForegroundTurn(turn.id, busy=False),
                    last_reply=(ended.error or ended.reply)[:EXCERPT],
                    last_status=ended.status,
                )
        return None

    async def _follow_states(self) -> None:
        status = await self.guard.daemon_status()
        newest = status.seq if status else self._seq
        since = max(min(self._seq, newest), newest - BACKLOG)
        async with aclosing(self.guard.event_records(since, follow=True)) as records:
            async for record in records:
                self._seq = record["seq"]
                if record["type"] == AgentFound.type:
                    self._histories.pop(record["agent"], None)
                elif record["type"] == StateChanged.type:
                    self._histories[record["agent"]].add(record["time"], State(record["state"]))
                if self._seq == newest:
                    self._changed()

    async def _follow_branches(self) -> None:
        async with aclosing(self.guard.branches()) as found:
            async for self._branches in found:
                self._changed()


@dataclass(frozen=True)
class Row:
    """One agent or headless run."""

    host: Host
    info: AgentInfo
    branch: str
    history: History
    down: bool

    @property
    def key(self) -> tuple[Host, str]:
        return self.host, self.info.id

    @property
    def agent(self) -> AsyncAgent:
        return AsyncAgent(self.host.guard, self.info)

    @property
    def ended_run(self) -> bool:
        return self.info.pane is None and self.info.state is State.EXITED

    @property
    def needs_attention(self) -> bool:
        return (self.info.attention or self.info.stalled) and not self.down

    @property
    def status(self) -> str:
        return "down" if self.down else standing(self.info)

    @property
    def order(self) -> tuple[int, float, str, list[str]]:
        """Dialogs, then the rest that need a person, longest waiting first. Others hold still."""
        info = self.info
        if self.needs_attention:
            return (0 if info.state is State.BLOCKED else 1), info.since, "", []
        rank = 4 if self.down else 3 if info.state is State.EXITED else 2
        return rank, 0, self.host.name, _naturally(info.name)

    def matches(self, words: list[str]) -> bool:
        info = self.info
        about = (info.name, info.provider, info.state, self.status, info.cwd, self.branch)
        said = (self.host.name, info.last_prompt, info.last_reply)
        text = "\n".join(filter(None, (*about, *said))).casefold()
        return all(word in text for word in words)


def _naturally(name: str) -> list[str]:
    stem = name.rstrip("0123456789")
    return [stem.casefold(), name[len(stem) :].zfill(9)]
