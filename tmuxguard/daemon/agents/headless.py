"""One headless run: launches the agent for the turn machine, and sees its process tree gone."""

import asyncio
import time
from contextlib import suppress
from itertools import starmap

from tmuxguard.core.errors import GuardError
from tmuxguard.core.events import AgentExited
from tmuxguard.core.messages import Effect, Failing, Gone, Output, Tick
from tmuxguard.core.reports import EXCERPT, AgentInfo
from tmuxguard.core.run_machine import (
    Exited,
    Launched,
    Reaped,
    RunInput,
    RunMachine,
    Streamed,
    Written,
)
from tmuxguard.core.stages import Done, Running
from tmuxguard.core.turn import Turn
from tmuxguard.core.values import Status
from tmuxguard.core.witnesses import Conversation, Mark, Outcome
from tmuxguard.daemon.agents import explain
from tmuxguard.daemon.agents.agent import Agent
from tmuxguard.daemon.agents.attempt import Attempt
from tmuxguard.daemon.context import Context
from tmuxguard.daemon.journal.rows import AgentRecord, wall_clock
from tmuxguard.daemon.journal.store import JournalError
from tmuxguard.daemon.pulse import Pulse
from tmuxguard.process.identity import Process
from tmuxguard.process.launch import LaunchError, Orders
from tmuxguard.providers.base import Provider
from tmuxguard.providers.transcript import Search

# The transcript is only the second witness, so it is read at leisure.
_READ_EVERY = 0.2


class Run(Agent[RunInput]):
    machine: RunMachine

    def __init__(
        self,
        context: Context,
        record: AgentRecord,
        provider: Provider,
        orders: Orders | None = None,
        *,
        retries: int = 0,
        resume: str | None = None,
    ) -> None:
        """Without `orders`, it is a run that ended with the last daemon."""
        super().__init__(context, record, provider)
        self.machine = RunMachine(time.monotonic(), retries)
        self._orders = orders
        self._attempt: Attempt | None = None
        self._to_launch: Turn | None = None
        self._moved = Pulse()
        self._open_reader(Process(-1, 0, record.cwd), resume)
        self.info = self._describe()

    @property
    def listed(self) -> bool:
        return bool(self.machine.turns.open)

    async def run(self) -> None:
        try:
            if self._orders:
                await self._attend(self._orders)
            else:
                await self._recover()
        except Exception as error:
            self.tell(Gone(f"the run failed in the daemon: {error!r}", "daemon"))
            raise
        finally:
            self._alarm.cancel()
            self.reader.close()
        with suppress(GuardError):  # a record that stays is dropped after the next restart
            self.context.journal.drop_agent(self.record.id)

    async def stop(self) -> None:
        for turn in self.machine.turns.open:
            await self.end_turn(turn, Status.CANCELLED)

    def _findings(self) -> explain.Findings:
        attempt, turn = self._attempt, self.machine.turns.foreground
        output_at, tied = attempt.output_at if attempt else None, self.reader.conversation
        return explain.Findings(
            rule="the process runs, and neither its stream nor its transcript has ended the turn",
            witnesses=explain.run_witnesses(self.machine, output_at, tied),
            conversation=turn.conversation if turn else None,
            root=self.info.pid,
        )

    async def _attend(self, orders: Orders) -> None:
        async with asyncio.TaskGroup() as attempts:
            while self.listed:
                if turn := self._to_launch:
                    self._to_launch = None
                    attempts.create_task(self._try(orders, turn))
                await self._alarm.sleep(time.monotonic() + _READ_EVERY)
                await self._read()

    async def _try(self, orders: Orders, turn: Turn) -> None:
        """Launch the agent once, and see its tree gone."""
        folder, provider = self.context.instance.run, self.provider
        text, parser = provider.defuse_headless(turn.prompt or ""), provider.stream_parser()
        try:
            await (
                self.context.journal.sync()
            )  # or after a power cut it would seem never to have run
            async with Attempt.launch(
                orders, folder, text, parser, self._hear, self._alarm.ring
            ) as self._attempt:
                self.tell(Launched())
                await self._moved.until(lambda: not isinstance(turn.stage, Running))
                survivors = await self._attempt.end(gently=isinstance(turn.stage, Done))
        except (LaunchError, JournalError) as error:
            self.tell(Exited(Outcome.of(Status.UNDELIVERED, "not_launched", str(error))))
            return
        if survivors:
            exited = AgentExited(reason="processes outlasted SIGKILL", survivors=tuple(survivors))
            self.context.journal.record(self.record, exited)
        self._attempt = None
        self.tell(Reaped(wholly=not survivors))

    async def _recover(self) -> None:
        """Its keeper has ended the tree by now, but its transcript may hold its end."""
        for turn in self.context.journal.open_turns(self.record.id):
            self.machine.turns.add(turn)
            if turn.conversation and turn.conversation.path:
                since = wall_clock(turn.began + turn.uncounted)
                for mark in await self.reader.read(Search(since, None, turn.conversation.path)):
                    turn.heard.take(mark, 0)
        self.tell(Gone("the daemon went, and the run with it", "restart"))

    async def _read(self) -> None:
        attempt, turn = self._attempt, self.machine.turns.foreground
        exited = attempt and attempt.exit  # first, so that all that it wrote is read before it
        marks = await self.reader.read(None) if turn and turn.conversation else []
        if attempt is self._attempt:  # else they are of a try that has been given up
            faults = {"transcript": self.reader.fault, "stream": attempt.fault if attempt else None}
            self.tell(*starmap(Failing, faults.items()), *map(Written, marks), exited or Tick())

    def _hear(self, marks: list[Mark]) -> None:
        turn = self.machine.turns.foreground
        named = next((mark.id for mark in marks if isinstance(mark, Conversation)), None)
        if turn and named and self._attempt and not turn.conversation:
            self.reader.close()
            self._open_reader(Process(self._attempt.keeper.pid), named)
        if marks:
            self.tell(*map(Streamed, marks))

    def _open_reader(self, process: Process, conversation: str | None) -> None:
        name, turn = self.record.name, self.machine.turns.foreground
        self.reader = self.context.conversations.reader(
            self.provider, process, name, self._alarm.ring
        )
        if conversation:
            since = wall_clock(turn.began + turn.uncounted) if turn else time.time()
            self.reader.follow(conversation, since)

    def _step(self, message: RunInput, now: float) -> list[Output]:
        outputs = self.machine.step(message, now)
        self._alarm.ring_by(self.machine.clock.wake_at if self.listed else now)
        self._moved.fire()
        return outputs

    def _begin(self, effect: Effect, turn: Turn | None) -> None:
        self._to_launch = turn
        self._alarm.ring()

    def _describe(self) -> AgentInfo:
        turn = self.machine.turns.foreground
        reply = turn.heard.reply[:EXCERPT] if turn else ""
        return self._row(pid=self._attempt and self._attempt.keeper.pid, last_reply=reply or None)
