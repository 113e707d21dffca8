"""One headless turn. It ends on the first of: the stream's terminal event, the transcript's end
mark, the process's exit and the ceiling. Never on end of file, which a child can put off for ever.
"""

import time
from contextlib import suppress
from dataclasses import replace

from tmuxguard.core.clock import Clock
from tmuxguard.core.events import AgentExited, TurnQueued, TurnStarted
from tmuxguard.core.reports import EXCERPT, AgentInfo, ForegroundTurn
from tmuxguard.core.turn import Outcome, Turn
from tmuxguard.core.values import Phase, ProcessState, State, Status
from tmuxguard.core.witnesses import Conversation, End, Mark, Prompt
from tmuxguard.daemon.agents.attempt import Attempt
from tmuxguard.daemon.context import Context
from tmuxguard.daemon.conversations.registry import Reader
from tmuxguard.daemon.journal.store import AgentRecord, wall_clock
from tmuxguard.daemon.pulse import Alarm
from tmuxguard.process.identity import Process
from tmuxguard.process.launch import LaunchError, Orders
from tmuxguard.providers.base import Provider
from tmuxguard.providers.transcript import Search

# The transcript is only the second witness, so it is read at leisure.
_READ_EVERY = 0.2
# How long an end that is not firm must stand in silence, while the process lives.
_STANDS_AFTER = 10.0


class Run:
    def __init__(
        self,
        context: Context,
        record: AgentRecord,
        provider: Provider,
        turn: Turn,
        orders: Orders,
        retries: int,
        resume: str | None,
    ) -> None:
        self.context, self.record, self.provider, self.turn = context, record, provider, turn
        self.attempt: Attempt | None = None
        self.written = Turn(turn.id)
        """The turn as the transcript tells it. `turn` is as the stream does."""
        self._orders, self._retries, self._resume = orders, retries, resume
        self._alarm = Alarm()
        self._since = time.time()
        turn.began = time.monotonic()
        self.reader = self._reader(-1, resume)
        context.journal.record(
            record, None, turn, TurnQueued(turn=turn.id, prompt=turn.prompt or "")
        )

    @property
    def open_turns(self) -> list[Turn]:
        return [] if self.turn.phase is Phase.DONE else [self.turn]

    @property
    def info(self) -> AgentInfo:
        record, turn = self.record, self.turn
        return AgentInfo(
            id=record.id,
            name=record.name,
            pane=None,
            server=None,
            provider=record.provider,
            cwd=record.cwd,
            pid=self.attempt.keeper.pid if self.attempt else None,
            started=True,
            state=State.BUSY if turn.announced else State.STARTING,
            since=self._since,
            stalled=turn.stalled,
            foreground_turn=ForegroundTurn(turn.id, busy=True),
            last_prompt=(turn.prompt or "")[:EXCERPT],
            last_reply=turn.reply[:EXCERPT] or None,
        )

    def stop_turn(self, turn_id: str, status: Status) -> None:
        if self.turn.stopping in (None, Status.TIMED_OUT):
            self.turn.stopping = status
        self._alarm.ring()

    def _reader(self, pid: int, conversation: str | None) -> Reader:
        registry, name = self.context.conversations, self.record.name
        reader = registry.reader(self.provider, Process(pid), name, self._alarm.ring)
        reader.in_turn(None)
        if conversation:
            reader.follow(conversation, wall_clock(self.turn.began))
        return reader

    async def run(self) -> None:
        began = time.monotonic()
        try:
            for retries_left in range(self._retries, -1, -1):
                if not await self._try(began, may_retry=retries_left > 0):
                    break
        except LaunchError as error:
            self._complete(Outcome.of(Status.UNDELIVERED, "not_launched", str(error)), began)
        except Exception as error:
            self._complete(Outcome.of(Status.UNCONFIRMED, "daemon", repr(error)), began)
            raise

    async def _try(self, began: float, *, may_retry: bool) -> bool:
        """Launch the agent once, and see its tree gone. Returns whether to start afresh."""
        turn, folder = self.turn, self.context.instance.run
        turn.end, turn.reply, turn.usage, turn.conversation = None, "", None, None
        turn.begin(Phase.RUNNING, time.monotonic())
        self.written = Turn(turn.id)
        parser, text = (
            self.provider.stream_parser(),
            self.provider.defuse_headless(turn.prompt or ""),
        )
        async with Attempt.launch(
            self._orders, folder, text, parser, self._hear, self._alarm.ring
        ) as attempt:
            self.attempt = attempt
            started = [] if turn.announced else [TurnStarted(turn=turn.id, origin=turn.origin)]
            turn.announced = True
            self.context.journal.record(self.record, turn, *started)
            outcome = await self._outcome(attempt)
            if outcome:
                self._complete(outcome, began)
                self._report(await attempt.end(gently=True))
                return False
            survivors = await attempt.end(gently=False)
        self._report(survivors)
        if turn.stopping is Status.TIMED_OUT and may_retry and not survivors:
            turn.stopping = None
            return True
        reason = "ceiling" if turn.stopping is Status.TIMED_OUT else "request"
        self._complete(Outcome.of(Status.INTERRUPTED, reason), began)
        return False

    async def _outcome(self, attempt: Attempt) -> Outcome | None:
        """Wait for the turn's end. None means that tmuxguard ends it."""
        turn = self.turn
        while True:
            clock = Clock(time.monotonic())
            if turn.end and turn.end.firm:
                return Outcome(turn.end, ("stream",))
            if turn.conversation:
                await self._read_transcript(clock.now)
            for told, witness in ((turn, "stream"), (self.written, "transcript")):
                if told.end and self._stands(told.end, attempt, clock):
                    turn.reply, turn.usage = told.reply or turn.reply, turn.usage or told.usage
                    return Outcome(told.end, (witness,))
            if not turn.stopping and (failure := attempt.failure):
                return failure
            if stalled := turn.stall(clock):
                seen = bool(turn.end or self.written.end)
                self.context.journal.record(self.record, replace(stalled, terminal_event_seen=seen))
            if turn.overdue(clock):
                turn.stopping = turn.stopping or Status.TIMED_OUT
            if turn.stopping:
                return None
            await self._alarm.sleep(min(clock.wake_at, clock.now + _READ_EVERY))

    def _stands(self, end: End, attempt: Attempt, clock: Clock) -> bool:
        if end.firm:
            return True
        if attempt.over:  # a crash may have cut short what would have followed
            return attempt.exit_status == 0 or end.status is Status.FAILED
        waiting_to_retry = end.status is Status.INTERRUPTED
        return not waiting_to_retry and clock.passed(self.turn.progress_at + _STANDS_AFTER)

    def _hear(self, mark: Mark) -> None:
        turn = self.turn
        if turn.phase is Phase.DONE or (turn.end and turn.end.firm):
            return
        if isinstance(mark, Conversation) and turn.conversation:
            return
        turn.hear(mark, time.monotonic())
        if isinstance(mark, Conversation) and self.attempt:
            self.reader.close()
            self.reader = self._reader(self.attempt.keeper.pid, mark.id)
            self.context.journal.record(self.record, turn)
        elif isinstance(mark, End):
            self._alarm.ring()

    async def _read_transcript(self, now: float) -> None:
        for mark in await self.reader.read(None):
            if isinstance(mark, Conversation):
                self.turn.conversation = mark
                self.context.journal.record(self.record, self.turn)
            elif not (self.written.end and self.written.end.firm):
                self.written.hear(mark, now)
                self.turn.progressed(now)

    def _complete(self, outcome: Outcome, began: float) -> None:
        if self.turn.phase is not Phase.DONE:
            self.turn.began = began
            self.reader.close()
            alive = self.attempt is not None and not self.attempt.over
            state = ProcessState.LIVE if alive else ProcessState.EXITED
            finish_run(self.context, self.record, self.turn, outcome, state)

    def _report(self, survivors: list[int]) -> None:
        if survivors:
            exited = AgentExited(reason="processes outlasted SIGKILL", survivors=tuple(survivors))
            self.context.journal.record(self.record, exited)


def finish_run(
    context: Context, record: AgentRecord, turn: Turn, outcome: Outcome, state: ProcessState
) -> None:
    context.workers.pop(record.id, None)
    context.journal.record(record, turn.complete(outcome, time.monotonic(), state), turn)
    with suppress(Exception):  # a record that stays is dropped after the next restart
        context.journal.drop_agent(record.id)


async def reconcile(context: Context, record: AgentRecord, provider: Provider | None) -> None:
    """End the turn of a run whose daemon went. Its keeper has ended the tree by now."""
    for turn in context.journal.open_turns(record.id):
        outcome = Outcome.of(Status.EXITED, "restart", "the daemon went, and the run with it")
        if provider and turn.conversation and turn.conversation.path:
            search = Search(wall_clock(turn.began), None, turn.conversation.path)
            process = Process(-1, 0, record.cwd)
            reader = context.conversations.reader(provider, process, record.name, lambda: None)
            marks = await reader.read(search)
            reader.close()
            for mark in marks:
                if not isinstance(mark, Prompt):
                    turn.hear(mark, 0)
        if turn.end and (turn.end.firm or turn.end.status is Status.COMPLETED):
            outcome = Outcome(turn.end, ("transcript", "restart"))
        finish_run(context, record, turn, outcome, ProcessState.EXITED)
    context.journal.drop_agent(record.id)
