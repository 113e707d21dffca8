"""What a retained agent and a headless run share: a turn machine, whose steps go to the journal."""

import math
import time
from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any, Protocol

from tmuxguard.core.clock import Clock
from tmuxguard.core.events import Blocked, Completion, Event, Limited, TurnQueued, TurnStarted
from tmuxguard.core.messages import Common, Deliver, Effect, NotTyped, Output, Send, Stop, Store
from tmuxguard.core.reports import EXCERPT, AgentInfo, Explanation, ForegroundTurn
from tmuxguard.core.stages import Paused
from tmuxguard.core.turn import Turn
from tmuxguard.core.turns import Turns
from tmuxguard.core.values import Hold, Phase, State, Status
from tmuxguard.daemon.agents.explain import Findings, explain
from tmuxguard.daemon.context import Context
from tmuxguard.daemon.conversations.registry import Reader
from tmuxguard.daemon.journal.rows import AgentRecord
from tmuxguard.daemon.pulse import Alarm
from tmuxguard.providers.base import Provider


class Machine(Protocol):
    clock: Clock
    turns: Turns

    @property
    def state(self) -> State: ...


class Agent[Input](ABC):
    machine: Machine
    reader: Reader
    info: AgentInfo
    """Its row of the listing, as of its last step."""

    def __init__(self, context: Context, record: AgentRecord, provider: Provider) -> None:
        self.context, self.record, self.provider = context, record, provider
        self._blocked: Blocked | None = None
        self._limited: Limited | None = None
        self.prompted_by = -math.inf
        """When a prompt among its arguments, if there is one, must have shown as a turn."""
        self._last = context.journal.last_completion(record.id)
        self._unseen = bool(self._last and self._last.status is Status.FAILED and not record.exited)
        self._since = time.time()
        self._alarm = Alarm()
        self._in_turn = False

    @abstractmethod
    async def run(self) -> None:
        """Attend to it until it has gone. All its tasks and timers end with this."""

    @abstractmethod
    async def stop(self) -> None:
        """End its turn, and then its whole process tree."""

    @property
    @abstractmethod
    def listed(self) -> bool:
        """Whether users still see it, and can name it."""

    @abstractmethod
    def _step(self, message: Input | Common, now: float) -> list[Output]: ...

    @abstractmethod
    def _begin(self, effect: Effect, turn: Turn | None) -> None:
        """`turn` was in the foreground when the effect was decided on."""

    @abstractmethod
    def _findings(self) -> Findings: ...

    @abstractmethod
    def _describe(self) -> AgentInfo: ...

    def tell(self, *messages: Input | Common) -> list[Event]:
        """Step the machine, journal what it yields in one transaction, and only then act on it."""
        now, state, journal = time.monotonic(), self.machine.state, self.context.journal
        entries: list[Event | Turn] = []
        effects: list[tuple[Effect, Turn | None]] = []
        for message in messages:
            for output in self._step(message, now):
                if isinstance(output, Event | Store):
                    entries.append(output.turn if isinstance(output, Store) else output)
                else:
                    effects.append((output, self.machine.turns.foreground))
        if self.machine.state is not state:
            self._since = time.time()
        events = journal.record(self.record, *entries) if entries else []
        self._note(events)
        for effect, turn in effects:
            if journal.fault:  # a restart would not know of it, and might do it again
                self.tell(NotTyped(Hold.JOURNAL, None if isinstance(effect, Deliver) else effect))
            else:
                self._begin(effect, turn)
        self._publish()
        return events

    def queue(self, send: Send) -> TurnQueued:
        """Once this returns, the turn outlasts the daemon. If it raises, nothing is ever sent."""
        journal = self.context.journal
        journal.flush()
        events = [] if journal.fault else self.tell(send)
        if fault := journal.fault:
            self.withdraw(send.turn)
            raise type(fault)(f"{fault}; nothing was sent")
        return next(event for event in events if isinstance(event, TurnQueued))

    def withdraw(self, turn_id: str) -> bool:
        """Cancel a turn only if it has not been typed, and free its key for the next try."""
        turn = self.machine.turns.find(turn_id)
        if not turn or turn.phase is not Phase.QUEUED or turn.shared:
            return False
        turn.key = None
        self.tell(Stop(turn_id, Status.CANCELLED))
        return True

    async def end_turn(self, turn: Turn, status: Status) -> None:
        self.tell(Stop(turn.id, status))
        await self.context.pulse.until(lambda: not turn.open)
        self.collected(turn.id)

    def explain(self, turn: Turn | None = None) -> Explanation:
        """`turn` is one of its open turns; by default, the one in the foreground."""
        return explain(self.info, self._findings(), turn or self.machine.turns.foreground)

    def obstacle(self, turn_id: str, *, dialogs: bool, limits: bool) -> Blocked | Limited | None:
        """The event of whatever holds this turn up, and may do so for hours."""
        info = self.info
        if dialogs and info.dialog:
            return self._blocked
        turn = self.machine.turns.find(turn_id) if limits and info.limit else None
        if not (turn and self._limited):
            return None
        queued = turn.phase is Phase.QUEUED
        held = info.waiting_on is Hold.LIMIT if queued else isinstance(turn.stage, Paused)
        return replace(self._limited, turn=turn_id) if held else None

    def collected(self, turn_id: str | None) -> None:
        """A result that a caller has is seen, but a failure waits for a person."""
        if self._last and self._last.turn == turn_id and self._last.status is not Status.FAILED:
            self.mark_seen()

    def forget(self, turn_id: str) -> None:
        if self._last and self._last.turn == turn_id:
            self._last = None
            self.mark_seen()

    def mark_seen(self) -> None:
        self._unseen = False
        self._publish()

    def _note(self, events: list[Event]) -> None:
        turn = self.machine.turns.foreground
        over = self._in_turn and not (turn and turn.open)
        for event in events:
            match event:
                case Blocked():
                    self._blocked = event
                case Limited():
                    self._limited = event
                case TurnStarted():
                    self._unseen = False
                case Completion() if event.duration:
                    self._last, self._unseen = event, event.status is not Status.CANCELLED
                    over = True
        if over:
            self.reader.turn_over()
        self._in_turn = bool(turn and turn.open)
        if turn and turn.open:
            self.reader.in_turn(None if turn.heard.tied else turn.prompt)

    def _publish(self) -> None:
        if (info := self._describe()) != self.info:
            self.info = info
            self.context.pulse.fire()

    def _row(self, **particulars: Any) -> AgentInfo:
        record, state, turn = self.record, self.machine.state, self.machine.turns.foreground
        row: dict[str, Any] = {"pid": record.pid}
        if last := self._last:
            said = last.reply if last.status is Status.COMPLETED else last.error or last.reply
            row |= {"last_status": last.status, "last_reply": said[:EXCERPT]}
            row |= {"foreground_turn": ForegroundTurn(last.turn), "last_prompt": _cut(last.prompt)}
        if turn and turn.open:
            row |= {"foreground_turn": ForegroundTurn(turn.id, busy=True), "stalled": turn.stalled}
            row |= {"last_prompt": _cut(turn.prompt)}
        return AgentInfo(
            id=record.id,
            name=record.name,
            pane=record.pane,
            server=record.server,
            provider=record.provider,
            cwd=record.cwd,
            started=record.started,
            state=state,
            since=record.exited or self._since,
            attention=state is State.BLOCKED or self._unseen,
            **row | particulars,
        )


def _cut(text: str | None) -> str | None:
    return text[:EXCERPT] if text else None


type AnyAgent = Agent[Any]
