"""One retained agent: observes its pane for the turn machine, and does what the machine says."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import replace

from tmuxguard.core.attribution import PROMPT_LEAD
from tmuxguard.core.errors import GuardError, UnsettledError
from tmuxguard.core.events import AgentExited, Blocked, Completion, Event, TurnStarted
from tmuxguard.core.limits import FIRST_HOLD
from tmuxguard.core.messages import (
    Closing,
    Deliver,
    Effect,
    Gone,
    Look,
    NotTyped,
    Output,
    PaneInput,
    Reset,
    Tick,
)
from tmuxguard.core.pane_machine import PaneMachine
from tmuxguard.core.reports import AgentInfo
from tmuxguard.core.stages import Typed
from tmuxguard.core.turn import Turn
from tmuxguard.core.values import ErrorKind, Hold, State, Status
from tmuxguard.core.witnesses import Verdict
from tmuxguard.daemon.agents import explain
from tmuxguard.daemon.agents.agent import Agent
from tmuxguard.daemon.agents.keyboard import Keyboard
from tmuxguard.daemon.agents.observer import Observer
from tmuxguard.daemon.agents.trees import tree_of
from tmuxguard.daemon.agents.witnesses import Witnesses
from tmuxguard.daemon.context import Context
from tmuxguard.daemon.journal.rows import AgentRecord, monotonic, wall_clock
from tmuxguard.daemon.journal.store import JournalError
from tmuxguard.daemon.pulse import Pulse
from tmuxguard.process.identity import Process
from tmuxguard.providers.base import Provider
from tmuxguard.providers.transcript import Search
from tmuxguard.tmux import own
from tmuxguard.tmux.link import TmuxError
from tmuxguard.tmux.listing import Listed
from tmuxguard.tmux.pane import Capture, Pane

_RETRY_AFTER = 0.25
# With a shared daemon, a turn goes on after its pane's process has gone, so interrupt it first.
_INTERRUPTS_WITHIN = 3.0
# An agent's files may lag its output, so they are read for this long after it has fallen silent.
_FILES_LAG = 5.0
# A reset is given in whole seconds, by another machine's clock.
_RESET_SLACK = 1.0

log = logging.getLogger(__name__)


class PaneAgent(Agent[PaneInput]):
    machine: PaneMachine

    def __init__(
        self,
        context: Context,
        record: AgentRecord,
        provider: Provider,
        process: Process,
        pane: Pane,
    ) -> None:
        super().__init__(context, record, provider)
        self.process, self.pane = process, pane
        self.reader = context.conversations.reader(provider, process, record.name, self._alarm.ring)
        self.keyboard = Keyboard(pane, process, provider)
        self.stirred = Pulse()
        """Fires when the screen may have changed."""
        self.capture: Capture | None = None
        self.taps: dict[str, Callable[[PaneInput | None], None]] = {}
        """By recording. Each is shown every input just after its step, and None to finish."""
        self._witnesses = Witnesses(provider, process, self.reader)
        self._observer = Observer()
        self._effects: deque[tuple[Effect, Capture, Turn | None]] = deque()
        self._listed: Listed | None = None
        self._being_stopped = False
        self._cpu_before_turn = 0.0
        self.machine = self._restored_machine()
        self.info = self._describe()

    @property
    def live(self) -> bool:
        return self.machine.state is not State.EXITED

    @property
    def listed(self) -> bool:
        return True

    async def run(self) -> None:
        def exited() -> None:
            self.context.spawn(self.check_process())

        try:
            await self.listen_to_pane()
            with closing(self.reader), self.process.on_exit(exited):
                await self.check_process()
                while self.live:
                    try:
                        await self._attend()
                    except Exception as error:  # a fault here must not leave turns open for ever
                        unexpected = not isinstance(error, GuardError)
                        log.warning("%s: %r", self.record.name, error, exc_info=unexpected)
                        self.tell(Tick())
                        self.look_soon()
                        await asyncio.sleep(_RETRY_AFTER)
                        await self.check_process()
        finally:
            self._alarm.cancel()
            await self.pane.link.unlisten(self.pane.id, self)

    async def stop(self) -> None:
        """A user's shell and pane stay."""
        if self.live:
            self.tell(Closing())
            tree = tree_of(self.record, self.process, self.provider)
            await asyncio.to_thread(tree.members)  # before the interrupt makes orphans of its tools
            if turn := self.machine.turns.foreground:
                with suppress(TimeoutError):
                    async with asyncio.timeout(_INTERRUPTS_WITHIN):
                        await self.end_turn(turn, Status.INTERRUPTED)
            self._being_stopped = True
            survivors = await asyncio.to_thread(tree.end)
            await self.gone("the agent was stopped", survivors)
            if survivors:
                raise UnsettledError(f"these processes outlasted SIGKILL: {survivors}")
        await self.close_pane()

    async def close_pane(self) -> None:
        """Remove an exited agent's window from our own server."""
        if self.record.started:
            with suppress(TmuxError):
                await own.close_window(self.pane.link, self.pane.id, self.pane.root_pid)

    def _findings(self) -> explain.Findings:
        machine, record, conversation = self.machine, self.record, self.reader.conversation
        heard = self.pane.link.hears(self.pane.id)
        return explain.Findings(
            rule=explain.pane_rule(machine),
            witnesses=(
                *explain.pane_witnesses(machine, self._witnesses.signals.source, conversation),
                explain.output(self._observer.output_at, heard=heard),
            ),
            conversation=conversation,
            root=(record.root_pid if record.started else record.pid) if self.live else None,
            cpu_before_turn=self._cpu_before_turn,
            captures=self._observer.captures,
        )

    # What the pane, the listing and the process tell us

    async def listen_to_pane(self) -> None:
        with suppress(TmuxError):
            await self.pane.link.listen(self.pane.id, self.record.id, self)
        if self.pane.link.hears(self.pane.id):
            self.look_soon()  # for what it wrote before we heard it

    def output(self, data: bytes) -> None:
        now, signals = time.monotonic(), self._witnesses.signals
        first, before = self._observer.unchanged, signals.current
        self._observer.changed(now)
        self.stirred.fire()
        self._witnesses.hear(data)
        if signals.current is not before:
            self._alarm.ring()
        elif first or not before.running:  # else a look is due already, and nothing comes sooner
            self._alarm.ring_by(self._observer.next_due(self.machine, now))

    def missed(self) -> None:
        self._witnesses.signals.miss()
        self.look_soon()

    def look_soon(self) -> None:
        self._observer.changed(time.monotonic())
        self._observer.want(time.monotonic())
        self.stirred.fire()
        self._alarm.ring()

    def check(self, listed: Listed) -> None:
        """Once a second: the slow check behind everything that is normally announced."""
        before, self._listed, observer = self._listed, listed, self._observer
        # The listing's activity time, in whole seconds, stands in for output that we cannot hear.
        unheard = not self.pane.link.hears(self.pane.id)
        stirred = unheard and listed.activity + 1 >= wall_clock(observer.looked_at)
        resumed = self.machine.pane.obstacle is Hold.SUSPENDED and self.process.has_terminal
        moved = before and (before.shut, before.command) != (listed.shut, listed.command)
        info = self.info
        at_rest = info.state is State.IDLE and not (info.queued or info.background)
        if stirred or resumed or moved:
            self.look_soon()
        elif not at_rest or time.monotonic() < observer.output_at + _FILES_LAG:
            self._alarm.ring()
        else:  # a pane this silent has had no turn
            self.reader.skip_until(time.time() - PROMPT_LEAD)
        if listed.viewed and self._unseen:
            self.mark_seen()

    async def check_process(self) -> None:
        if not self.process.alive:
            await self.gone("the agent exited")

    async def gone(self, reason: str, survivors: Sequence[int] | None = None) -> None:
        if not self.live or (self._being_stopped and survivors is None):
            return
        if not self.record.exited:
            await self._catch_up()  # it may have finished its turn just before
        if not self.live:
            return
        self.tell(Gone(reason))
        self.reader.close()
        if not self.record.exited:
            self.record = replace(self.record, exited=time.time())
            exited = AgentExited(reason=reason, survivors=tuple(survivors or ()))
            self.context.journal.record(self.record, exited, None)
        self.look_soon()

    # The loop

    async def _attend(self) -> None:
        await self._catch_up()
        if self._observer.look_due(self.machine, now := time.monotonic()) <= now or self._effects:
            async with self.keyboard.lock:
                if not self._effects and self.live:
                    await self.look(self._still_showing())
                while self._effects and self.live:
                    await self._carry_out(*self._effects.popleft())
        if self.machine.turns.begun:
            self.reader.watch(self._witnesses.files())
        if self.live:
            await self._alarm.sleep(self._observer.next_due(self.machine, time.monotonic()))

    async def _carry_out(self, effect: Effect, seen: Capture, turn: Turn | None) -> None:
        refusal = None
        if isinstance(effect, Deliver):
            refusal = await self._deliver(effect, seen)
        # What has been read since may show that a key would now land in someone else's turn.
        elif turn is self.machine.turns.foreground:
            refusal = await self.keyboard.carry_out(effect, seen)
        if refusal:
            self._observer.changed(time.monotonic())
            self.tell(refusal)

    async def _deliver(self, effect: Deliver, seen: Capture) -> NotTyped | None:
        """The disk first, or after a power cut the prompt would seem untyped, and be sent again."""
        output_at = self._observer.output_at
        try:
            await self.context.journal.sync()
            if self._observer.output_at != output_at or not self.pane.link.hears(self.pane.id):
                seen = await self.pane.capture()
                if self._witnesses.see(seen.screen) != self.machine.pane.verdict:
                    return NotTyped()
        except (JournalError, TmuxError) as error:
            log.warning("%s: %r", self.record.name, error)
            return NotTyped(Hold.JOURNAL if isinstance(error, JournalError) else None)
        if not isinstance(effect.turn.stage, Typed):
            return NotTyped()
        return await self.keyboard.carry_out(effect, seen)

    async def look(self, known: Capture | None = None) -> Capture:
        self._observer.looking(time.monotonic())
        self.capture = capture = known or await self.pane.capture()
        if self.process.has_terminal:
            verdict, obstacle = self._witnesses.see(capture.screen), capture.obstacle
        else:  # the composer may still show, above the shell that now gets the keys
            await self.check_process()
            verdict, obstacle = Verdict(State.UNKNOWN, "the agent is suspended"), Hold.SUSPENDED
        output_at = self._observer.output_at
        news = await self._read(search=False)  # a search is slow, so it follows the look
        if self._observer.output_at != output_at and not self.machine.turns.running and self.live:
            self.tell(*news)  # the read was slow too, and the look is too old to type on
            return await self.look()
        if self.live:
            self.tell(*news, Look(verdict, obstacle or self._hold()))
        if self.machine.untied:
            self._alarm.ring()
        return capture

    async def _catch_up(self) -> None:
        news = await self._read(search=True)
        limit = self.machine.limits.current
        reset = limit and limit.resets_at and time.time() > limit.resets_at + _RESET_SLACK
        if self.live:
            self.tell(*news, Reset() if reset else Tick())

    async def _read(self, *, search: bool) -> list[PaneInput]:
        """What the agent's files and its signal have newly said."""
        sought = None
        if search and (untied := self.machine.untied):
            screen = self.capture.screen.lines if self.capture else ()
            sought = Search(wall_clock(untied.since), untied.text, untied.path, screen)
        return await self._witnesses.read(sought, self.machine.turns.faults)

    def _hold(self) -> Hold | None:
        """Why its next turn could not be told from another agent's, if it began now."""
        turns = self.machine.turns
        due = turns.queue[0].prompt if turns.queue and not turns.begun else None
        return self.reader.hold(due) if due else None

    def _still_showing(self) -> Capture | None:
        """For a new prompt, the last capture if the pane has written nothing since it was taken.

        What can change without output, such as copy mode, makes tmux refuse the paste.
        """
        unheld = self.info.queued and not self.info.waiting_on and self.info.state is State.IDLE
        silent = self._observer.unchanged and self.pane.link.hears(self.pane.id)
        return self.capture if unheld and silent else None

    # The machine

    def _restored_machine(self) -> PaneMachine:
        journal, bounds = self.context.journal, self.context.settings.bounds()
        born = monotonic(self.process.started)
        machine = PaneMachine.found(self.provider.traits, bounds, time.monotonic(), born)
        if (last := self._last) and not self.record.exited:
            machine.reported_until = max(born, ended := monotonic(last.time))
            lifts_at = last.retry_at or last.time + FIRST_HOLD
            if last.error_kind is ErrorKind.USAGE_LIMIT and time.time() < lifts_at:
                machine.reach_limit(last.retry_at, ended)
        machine.restore([*journal.just_stopped(self._last), *journal.open_turns(self.record.id)])
        for turn in machine.turns.begun:
            if isinstance(asked := journal.event(turn.id, Blocked.type), Blocked):
                machine.dialogs.resume(asked.dialog)
        return machine

    def _step(self, message: PaneInput, now: float) -> list[Output]:
        outputs = self.machine.step(message, now)
        for tap in self.taps.values():
            tap(message)
        self._alarm.ring_by(self._observer.next_due(self.machine, now))
        return outputs

    def _begin(self, effect: Effect, turn: Turn | None) -> None:
        if self.capture:  # else a restored turn's interrupt, which is tried again
            self._effects.append((effect, self.capture, turn))
            self._alarm.ring()

    def _note(self, events: list[Event]) -> None:
        super()._note(events)
        for event in events:
            if isinstance(event, TurnStarted):
                self._cpu_before_turn = self.process.cpu_seconds
            elif isinstance(event, Completion) and "reply_from_screen" in event.evidence:
                self.reader.skip_until(event.time)  # its records, if they come, are no new turn

    def _describe(self) -> AgentInfo:
        machine, pane, turns = self.machine, self.machine.pane, self.machine.turns
        return self._row(
            draft=self.live and bool(pane.verdict.draft) and not turns.waiting,
            background=self.live and (pane.signal.background or pane.verdict.background),
            dialog=machine.dialogs.current,
            limit=machine.limit,
            queued=len(turns.queue),
            waiting_on=machine.gate.hold if turns.queue else None,
            process_state=turns.process_state,
        )
