"""The one set of operations, on which every front is built. Each public method is a request."""

import asyncio
import os
import re
import time
from collections.abc import AsyncIterator, Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from tmuxguard.core.codec import Json, decode
from tmuxguard.core.errors import NotFoundError, RefusedError, WaitTimeoutError
from tmuxguard.core.events import Completion, Event, TurnQueued
from tmuxguard.core.messages import Send
from tmuxguard.core.reports import AgentInfo, DaemonInfo, Explanation, TurnInfo
from tmuxguard.core.testimony import STARTUP
from tmuxguard.core.text import clean_prompt, refusal
from tmuxguard.core.turn import Bounds, Turn
from tmuxguard.core.values import Dialog, Origin, Phase, Status
from tmuxguard.daemon.agents import answering, explain, preview, starting, stopping
from tmuxguard.daemon.agents.caller import Caller, Place
from tmuxguard.daemon.agents.discovery import new_agent_id
from tmuxguard.daemon.agents.fleet import Fleet
from tmuxguard.daemon.agents.headless import Run
from tmuxguard.daemon.agents.recorder import Recorder, current_frame, finish_recording
from tmuxguard.daemon.agents.supervisor import Supervisor
from tmuxguard.daemon.context import Worker
from tmuxguard.daemon.journal.store import AgentRecord
from tmuxguard.daemon.operations import branches
from tmuxguard.providers import get_provider
from tmuxguard.version import VERSION

_TURN_ID = re.compile(r"t-[0-9a-f]{12}")
_BEGAN = time.time()


@dataclass(frozen=True)
class Encoded:
    """Items of a stream that are JSON already."""

    items: Iterable[str]


class Operations:
    def __init__(self, fleet: Fleet, caller: Caller) -> None:
        self._fleet, self._caller = fleet, caller
        self._context, self._journal = fleet.context, fleet.context.journal

    async def status(self) -> DaemonInfo:
        home, agents = str(self._context.instance.home), len(self._fleet.workers)
        return DaemonInfo(os.getpid(), VERSION, _BEGAN, home, agents, self._journal.seq)

    # Agents

    async def agents(self) -> list[AgentInfo]:
        await self._fleet.refresh(self._caller.server)
        return [worker.info for worker in self._fleet.workers]

    async def watch(self) -> AsyncIterator[list[AgentInfo]]:
        """The listing, now and after every change. A slow reader gets only the latest."""
        await self._fleet.refresh(self._caller.server)
        sent = None
        while True:
            changed = self._context.pulse.next()
            if (listing := [worker.info for worker in self._fleet.workers]) != sent:
                yield (sent := listing)
            await changed.wait()

    async def agent(self, agent: str) -> AgentInfo:
        return (await self._find(agent)).info

    async def start(
        self,
        provider: str,
        name: str | None,
        args: list[str],
        place: Json,
        trust: bool,
        reuse: bool,
        timeout: float,
    ) -> AgentInfo:
        kind, where, starter = get_provider(provider), decode(Place, place), self._fleet.starter
        if name is not None:
            starting.check_name(name)
            await self._context.pulse.until(lambda: name not in starter.names)
            alike = [worker] if (worker := self._fleet.live_named(name)) else []
            if alike and not (reuse and alike[0].record.provider == provider):
                raise RefusedError(
                    f"a {alike[0].record.provider} agent is already named {name}; choose another"
                    " name, stop it, or pass --reuse with its provider"
                )
        else:
            await self._context.pulse.until(lambda: not (reuse and starter.names))
            mine = (w for w in self._fleet.own.agents.values() if w.live and reuse)
            alike = [w for w in mine if (w.provider, w.record.cwd) == (kind, where.cwd)]
        if alike and isinstance(agent := alike[0], Supervisor):
            if agent.machine.turn:
                return agent.info
        else:
            name = name or self._context.unique_name(provider, starter.names)
            agent = await starter.launch(kind, name, args, where)
        await starting.until_ready(agent, trust=trust, timeout=timeout)
        if args and not alike:
            agent.prompted_by = time.monotonic() + STARTUP
        return agent.info

    async def stop(self, agent: str, force: bool) -> None:
        worker = await self._find(agent)
        if isinstance(worker, Supervisor):
            await asyncio.shield(stopping.stop(worker, force=force))
        elif not force:
            raise RefusedError(f"{agent} is in a turn; pass --force to stop it anyway")
        else:
            await self._stop(worker, worker.open_turns[0], Status.CANCELLED)

    async def peek(self, agent: str, styled: bool, seen: bool) -> str:
        found = await self._fleet.retained(agent, self._caller.server)
        screen = await preview.screen_of(found)
        if seen:
            found.mark_seen()
        return screen.capture if styled else screen.text

    async def screens(self, agent: str) -> AsyncIterator[str]:
        async for screen in preview.follow(await self._fleet.retained(agent, self._caller.server)):
            yield screen

    async def branches(self) -> AsyncIterator[dict[str, str]]:
        async for found in branches.follow(self._context):
            yield found

    async def frame(self, agent: str) -> Json:
        return await current_frame(await self._fleet.retained(agent, self._caller.server))

    async def recording(self, agent: str, recording: str) -> AsyncIterator[Json]:
        with Recorder(await self._fleet.retained(agent, self._caller.server), recording) as tap:
            async for entry in tap.entries():
                yield entry

    async def finish_recording(self, agent: str, recording: str, timeout: float) -> bool:
        async with asyncio.timeout(timeout):
            found = await self._fleet.retained(agent, self._caller.server)
        return finish_recording(found, recording)

    async def answer(self, agent: str, option: str, dialog: str | None, as_text: bool) -> Dialog:
        found = await self._fleet.retained(agent, self._caller.server)
        return await answering.answer(found, option, dialog, as_text=as_text)

    async def interrupt(self, agent: str) -> Completion | None:
        worker = await self._find(agent)
        running = [turn for turn in worker.open_turns if turn.phase is not Phase.QUEUED]
        return await self._stop(worker, running[0], Status.INTERRUPTED) if running else None

    async def explain(self, subject: str) -> Explanation:
        if not _TURN_ID.fullmatch(subject):
            return explain.explain(await self._find(subject))
        if opened := self._open(subject):
            return explain.explain(*opened)
        return explain.explain_finished(await self._completion(subject))

    # Turns. The client names a new turn, so that it can safely ask again after a lost connection.

    async def send(
        self,
        turn: str,
        agent: str,
        text: str,
        key: str | None,
        command: bool,
        ceiling: float | None,
        stall_after: float | None,
    ) -> Event:
        prompt = clean_prompt(text)
        try:
            found = await self._fleet.retained(agent, self._caller.server)
        except NotFoundError:
            if earlier := self._repeated(turn, key, prompt):
                return earlier
            raise
        if earlier := self._repeated(turn, key, prompt, agent=found.record.name):
            return earlier
        if not found.live or found.machine.closing:
            raise refusal(f"{found.record.name} has exited")
        (found.provider.as_command if command else found.provider.defuse)(prompt)  # may refuse
        self._journal.check()
        bounds = self._caller.settings.bounds(ceiling, stall_after)
        queued = Turn(turn, prompt=prompt, command=command, key=key, bounds=bounds)
        found.tell(Send(queued))
        return self._accepted(found, queued)

    async def run(
        self,
        turn: str,
        provider: str,
        text: str,
        args: list[str],
        place: Json,
        key: str | None,
        resume: str | None,
        retries: int,
        ceiling: float | None,
        stall_after: float | None,
    ) -> Event:
        kind, where = get_provider(provider), decode(Place, place)
        prompt = clean_prompt(text, pasted=False)
        if earlier := self._repeated(turn, key, prompt, provider=provider):
            return earlier
        if resume is not None and not re.fullmatch(r"\w[\w.:-]*", resume):
            raise refusal(f"{resume!r} is not the id of a conversation")
        if writer := self._context.writer(resume):
            raise refusal(f"{writer.record.name} is in a turn of that conversation; wait for it")
        record = AgentRecord(new_agent_id(), f"run-{turn[2:8]}", provider, where.cwd, started=True)
        launch = kind.headless(args, resume, where.env, where.cwd)
        orders = where.orders(kind, launch, record.id, pane=False)
        self._journal.check()
        settings = self._caller.settings
        bounds = Bounds(stall_after or settings.stall_after, ceiling=ceiling or settings.ceiling)
        queued = Turn(turn, prompt=prompt, key=key, bounds=bounds)
        run = self._context.workers[record.id] = Run(
            self._context, record, kind, queued, orders, retries, resume
        )
        self._context.runs.add(task := self._context.spawn(run.run()))
        task.add_done_callback(self._context.runs.discard)
        return self._accepted(run, queued)

    async def turn(self, subject: str) -> TurnInfo:
        """A turn by its id; or for an agent, the last turn sent to it, else its latest."""
        where: dict[str, Any] = {"id": subject}
        if not _TURN_ID.fullmatch(subject):
            where = await self._turns_of(subject)
            agent = self._context.workers.get(where.get("agent_id", ""))
            if isinstance(agent, Supervisor):
                await starting.until_first_turn(agent)
        found = self._journal.turns(1, **where, origin=Origin.SENT) or self._journal.turns(
            1, **where
        )
        if not found:
            raise NotFoundError(
                f"the journal holds no turn {'' if 'id' in where else 'of '}{subject}"
            )
        return found[0]

    async def wait(
        self, turns: list[str], timeout: float | None, through_dialogs: bool
    ) -> AsyncIterator[AgentInfo | Event]:
        """The agent as it changes, and last the first completion or dialog among these turns."""
        deadline = None if timeout is None else time.monotonic() + timeout
        owners = {turn: self._owner(turn) for turn in turns}
        sent = None
        while True:
            changed = self._context.pulse.next()
            if event := self._first_news(owners, dialogs=not through_dialogs):
                yield event
                return
            self._journal.check()
            if (worker := owners[turns[0]]) and worker.info != sent:
                yield (sent := worker.info)
            try:
                async with asyncio.timeout_at(deadline):
                    await changed.wait()
            except TimeoutError:
                raise WaitTimeoutError(f"the timeout passed with {turns[0]} still open") from None

    async def cancel(self, turn: str) -> Completion:
        if opened := self._open(turn):
            await self._stop(*opened, Status.CANCELLED)
        return await self._completion(turn)

    async def withdraw(self, turn: str) -> bool:
        """Cancel a turn only if it has not been typed, and free its key for the next try."""
        opened = self._open(turn)
        return opened is not None and self._withdraw(*opened)

    # The journal

    async def log(self, agent: str | None, limit: int) -> list[TurnInfo]:
        return self._journal.turns(limit, **(await self._turns_of(agent) if agent else {}))

    async def forget(self, turn: str) -> None:
        if self._open(turn):
            raise RefusedError(f"{turn} is still open; cancel it first")
        self._journal.forget(turn)
        for agent in self._fleet.workers:
            if isinstance(agent, Supervisor) and agent.last and agent.last.turn == turn:
                agent.last = None
                agent.mark_seen()

    async def events(self, since: int, follow: bool) -> AsyncIterator[Encoded]:
        """Each subscriber reads the journal at its own pace, so a slow one holds up nothing."""
        if follow:
            self._fleet.server(self._caller.server)
            since = min(since, self._journal.seq)  # a later one is from a journal that has gone
        while True:
            changed = self._context.pulse.next()
            if batch := self._journal.events_after(since):
                since = batch[-1][0]
                yield Encoded(body for _, body in batch)
                await asyncio.sleep(0)
            elif follow:
                await changed.wait()
            else:
                return

    async def _find(self, agent: str) -> Worker:
        return await self._fleet.find(agent, self._caller.server)

    async def _turns_of(self, agent: str) -> dict[str, Any]:
        try:
            return {"agent_id": (await self._find(agent)).record.id}
        except NotFoundError:
            if not (agent.isprintable() and self._journal.turns(1, agent=agent)):
                raise
            return {"agent": agent}

    def _owner(self, turn: str) -> Worker | None:
        if (agent_id := self._journal.owner(turn)) is None:
            self._journal.check()
            raise NotFoundError(f"the journal holds no turn {turn}")
        return self._context.workers.get(agent_id)

    def _open(self, turn_id: str) -> tuple[Worker, Turn] | None:
        worker = self._owner(turn_id)
        turns = [turn for turn in worker.open_turns if turn.id == turn_id] if worker else []
        return (worker, turns[0]) if worker and turns else None

    def _repeated(self, turn: str, key: str | None, prompt: str, **same: str) -> Event | None:
        """The event that queued this turn, if it has been asked for before."""
        if key is not None and (earlier := self._journal.keyed(key)):
            others = [f"the {n} {was}" for n in same if (was := getattr(earlier, n)) != same[n]]
            if earlier.prompt != prompt or others:
                other = others[0] if others else "other text"
                raise refusal(f"the key {key!r} was used for {other}, in {earlier.id}")
            if earlier.id != turn and (opened := self._open(earlier.id)):
                opened[1].shared = True
            turn = earlier.id
        return self._journal.event(turn, TurnQueued.type)

    def _accepted(self, worker: Worker, turn: Turn) -> Event:
        if fault := self._journal.fault:
            self._withdraw(worker, turn)
            raise type(fault)(f"{fault}; nothing was sent")
        event = self._journal.event(turn.id, TurnQueued.type)
        assert event
        return event

    def _withdraw(self, worker: Worker, turn: Turn) -> bool:
        if turn.phase is Phase.QUEUED and not turn.shared:
            turn.key = None
            worker.stop_turn(turn.id, Status.CANCELLED)
        return turn.key is None and turn.phase in (Phase.QUEUED, Phase.DONE)

    def _first_news(self, owners: dict[str, Worker | None], *, dialogs: bool) -> Event | None:
        if done := [event for turn in owners if (event := self._journal.completion(turn))]:
            first = min(done, key=lambda event: event.seq)
            _mark_collected(owners[first.turn or ""], first.turn)
            return first
        agents = [agent for agent in owners.values() if isinstance(agent, Supervisor) and dialogs]
        return next((agent.blocked for agent in agents if agent.info.dialog), None)

    async def _stop(self, worker: Worker, turn: Turn, status: Status) -> Completion | None:
        worker.stop_turn(turn.id, status)
        await self._context.pulse.until(lambda: turn not in worker.open_turns)
        _mark_collected(worker, turn.id)
        with suppress(NotFoundError):
            return await self._completion(turn.id)
        return None

    async def _completion(self, turn: str) -> Completion:
        self._journal.check()
        if not (completion := self._journal.completion(turn)):
            raise NotFoundError(f"the journal holds no end of {turn}")
        return completion


def _mark_collected(agent: Worker | None, turn: str | None) -> None:
    """A result that a caller has is seen, but a failure waits for a person."""
    if not isinstance(agent, Supervisor) or not agent.last:
        return
    if agent.last.turn == turn and agent.last.status is not Status.FAILED:
        agent.mark_seen()
