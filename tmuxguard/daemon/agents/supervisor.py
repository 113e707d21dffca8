"""One retained agent's supervisor: feeds its turn machine, and does what the machine says."""

import asyncio
import logging
import math
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import replace

from tmuxguard.core.errors import GuardError
from tmuxguard.core.events import AgentExited, Blocked, Completion, Event, TurnStarted
from tmuxguard.core.ledger import PROMPT_LEAD
from tmuxguard.core.machine import TurnMachine
from tmuxguard.core.messages import Gone, Input, NotTyped, Paste, Press, Stop, Store, Tick
from tmuxguard.core.testimony import Look
from tmuxguard.core.turn import Turn
from tmuxguard.core.values import Hold, State, Status
from tmuxguard.core.witnesses import Verdict
from tmuxguard.daemon.agents.observer import Observer
from tmuxguard.daemon.agents.summary import describe
from tmuxguard.daemon.context import Context
from tmuxguard.daemon.journal.store import AgentRecord, monotonic, wall_clock
from tmuxguard.daemon.pulse import Alarm, Pulse
from tmuxguard.process.identity import Process
from tmuxguard.providers.base import ENTER, Provider
from tmuxguard.providers.transcript import Search
from tmuxguard.tmux.link import TmuxError
from tmuxguard.tmux.listing import Listed
from tmuxguard.tmux.pane import Capture, Pane

# Keys that follow each other sooner than this may be read as one escape sequence.
KEY_GAP = 0.06
_RETRY_AFTER = 0.25

log = logging.getLogger(__name__)


class Supervisor:
    def __init__(
        self,
        context: Context,
        record: AgentRecord,
        provider: Provider,
        process: Process,
        pane: Pane,
    ) -> None:
        self.context, self.record = context, record
        self.provider, self.process, self.pane = provider, process, pane
        self.signals = provider.signals(process)
        self.observer = Observer()
        self.stirred = Pulse()
        """Fires when the screen may have changed."""
        self.capture: Capture | None = None
        self.blocked: Blocked | None = None
        """The event that announced the latest dialog."""
        self.last = context.journal.last_completion(record.id)
        self.unseen = bool(self.last and self.last.status is Status.FAILED and not record.exited)
        self.ending = False
        """Set while its tree is being ended, which then reports the exit."""
        self.cpu_before_turn = 0.0
        self.prompted_by = -math.inf
        """When a prompt among its arguments, if there is one, must have shown as a turn."""
        self.keyboard = asyncio.Lock()
        """Held from a look until the keys that it justifies have been pressed."""
        self.taps: list[Callable[[Input, float], None]] = []
        """Each is shown every input of the machine, and its time."""
        self.machine = TurnMachine(
            provider.traits,
            time.monotonic(),
            born=monotonic(process.started),
            reported_until=monotonic(self.last.time) if self.last else -math.inf,
            bounds=context.settings.bounds(),
            open_turns=[
                *context.journal.just_stopped(self.last),
                *context.journal.open_turns(record.id),
            ],
        )
        for turn in self.machine.open_turns:
            if isinstance(asked := context.journal.event(turn.id, Blocked.type), Blocked):
                self.machine.dialogs.resume(asked.dialog)
        self.since = time.time()
        self._alarm = Alarm()
        self.reader = context.conversations.reader(provider, process, record.name, self._alarm.ring)
        self._actions: deque[tuple[Paste | Press, Capture]] = deque()
        """Each with the capture that justified it, which tmux holds the pane to."""
        self._listed: Listed | None = None
        self.info = describe(self)

    @property
    def live(self) -> bool:
        return self.machine.state is not State.EXITED

    @property
    def open_turns(self) -> list[Turn]:
        return self.machine.open_turns

    async def run(self) -> None:
        """Supervise until the agent has gone. All timers and observers end with this."""
        try:
            await self.listen_to_pane()
            with self.process.on_exit(self.check_process):
                while self.live:
                    try:
                        await self._attend()
                    except Exception as error:  # a fault here must not leave turns open for ever
                        log.warning(
                            "%s: %r",
                            self.record.name,
                            error,
                            exc_info=not isinstance(error, GuardError),
                        )
                        self.tell(Tick())
                        self.look_soon()
                        await asyncio.sleep(_RETRY_AFTER)
                        self.check_process()
        finally:
            self._alarm.cancel()
            await self.pane.link.unlisten(self.pane.id, self)

    async def listen_to_pane(self) -> None:
        with suppress(TmuxError):
            await self.pane.link.listen(self.pane.id, self.record.id, self)
        if self.pane.link.hears(self.pane.id):
            self.look_soon()  # for what it wrote before we heard it

    def tell(self, *messages: Input) -> None:
        """Step the machine, and journal all that it yields in one transaction."""
        now, state = time.monotonic(), self.machine.state
        entries: list[Event | Turn] = []
        for message in messages:
            for tap in self.taps:
                tap(message, now)
            for output in self.machine.step(message, now):
                if isinstance(output, Event | Store):
                    entries.append(output.turn if isinstance(output, Store) else output)
                elif self.capture:  # else a restored turn's interrupt, which is tried again
                    self._actions.append((output, self.capture))
        if not (turn := self.machine.turn):
            self.reader.turn_over()
        if self.machine.state is not state:
            self.since = time.time()
        for event in self.context.journal.record(self.record, *entries) if entries else ():
            self._note(event)
        if turn:
            self.reader.in_turn(turn.prompt)
        self._publish()
        self._alarm.ring_by(now if self._actions else self._next_due(now))

    def stop_turn(self, turn_id: str, status: Status) -> None:
        self.tell(Stop(turn_id, status))

    def mark_seen(self) -> None:
        self.unseen = False
        self._publish()

    # What the pane, the listing and the process tell us

    def output(self, data: bytes) -> None:
        now, first, before = time.monotonic(), self.observer.unchanged, self.signals.current
        self.observer.changed(now)
        self.stirred.fire()
        self.signals.hear(data)
        if self.signals.current is not before:
            self._alarm.ring()
        elif first or not before.running:  # else a look is due already, and nothing comes sooner
            self._alarm.ring_by(self._next_due(now))

    def missed(self) -> None:
        self.signals.miss()
        self.look_soon()

    def look_soon(self) -> None:
        self.observer.changed(time.monotonic())
        self.stirred.fire()
        self.observer.want(time.monotonic())
        self._alarm.ring()

    def listed(self, listed: Listed) -> None:
        """Once a second: the slow check behind everything that is normally announced."""
        before, self._listed = self._listed, listed
        now, pane = time.monotonic(), self.machine.pane
        # The listing's activity time, in whole seconds, stands in for output that we cannot hear.
        unheard = not self.pane.link.hears(self.pane.id)
        stirred = unheard and listed.activity + 1 >= wall_clock(self.observer.looked_at)
        resumed = pane.obstacle is Hold.SUSPENDED and self.process.has_terminal
        moved = before and (before.shut, before.command) != (listed.shut, listed.command)
        at_rest = self.machine.state is State.IDLE and not (self.open_turns or self.info.background)
        if stirred or resumed or moved:
            self.look_soon()
        elif not at_rest or now < self.observer.output_at + 5:
            self._alarm.ring()
        else:  # a pane this silent has had no turn
            self.reader.skip_until(time.time() - PROMPT_LEAD)
        if listed.viewed and self.unseen:
            self.mark_seen()

    def check_process(self) -> None:
        if not self.process.alive:
            self.gone("the agent exited")

    def gone(self, reason: str, survivors: Sequence[int] | None = None) -> None:
        if not self.live or (self.ending and survivors is None):
            return
        # It may have finished its turn just before. A read that would be slow is given up.
        with suppress(Exception), closing(self._read_witnesses()) as reading:
            reading.send(None)
        self.reader.close()
        self.tell(Gone(reason))
        self.stirred.fire()
        if not self.record.exited:
            self.record = replace(self.record, exited=time.time())
            exited = AgentExited(reason=reason, survivors=tuple(survivors or ()))
            self.context.journal.record(self.record, exited, None)
        self._alarm.ring()

    # The loop

    async def _attend(self) -> None:
        await self._read_witnesses()
        if self.observer.look_due(self.machine, now := time.monotonic()) <= now or self._actions:
            async with self.keyboard:
                if not self._actions:
                    await self.look(self._still_showing())
                while self._actions and self.live:
                    await self._act(*self._actions.popleft())
        if self.machine.turn:
            self.reader.watch(self.signals.files())
        if self.live:
            await self._alarm.sleep(self._next_due(time.monotonic()))

    def _next_due(self, now: float) -> float:
        look = self.observer.look_due(self.machine, now)
        return min(self.machine.clock.wake_at, look, self.observer.read_due(self.machine, now))

    async def _read_witnesses(self, look: Look | None = None) -> None:
        search = None
        if clue := self.machine.clue:
            screen = self.capture.screen.lines if self.capture else ()
            search = Search(wall_clock(clue.since), clue.text, clue.path, screen)
        self.signals.poll()
        marks = await self.reader.read(search)
        queue = self.machine.delivery.queue
        if look and not look.obstacle and queue and not self.machine.turn:
            look = replace(look, obstacle=self.reader.hold(queue[0].prompt or ""))
        if self.live:
            self.tell(*marks, *self.signals.changes(), look or Tick())

    def _still_showing(self) -> Capture | None:
        """For a new prompt, the last capture if the pane has written nothing since it was taken.

        What can change without output, such as copy mode, makes tmux refuse the paste.
        """
        machine, last = self.machine, self.capture
        unheld = machine.delivery.queue and not machine.delivery.hold and not machine.turn
        silent = self.observer.unchanged and self.pane.link.hears(self.pane.id)
        return last if last and unheld and silent and machine.state is State.IDLE else None

    async def look(self, known: Capture | None = None) -> Capture:
        self.observer.looking(time.monotonic())
        self.capture = capture = known or await self.pane.capture()
        if self.process.has_terminal:
            self.signals.see(capture.screen)
            look = Look(self.provider.classify(capture.screen), capture.obstacle)
        else:  # the composer may still show, above the shell that now gets the keys
            self.check_process()
            look = Look(Verdict(State.UNKNOWN, "the agent is suspended"), Hold.SUSPENDED)
        if self.live:
            await self._read_witnesses(look)
        return capture

    async def _act(self, action: Paste | Press, seen: Capture) -> None:
        if isinstance(action, Paste):
            await self._paste(action.turn, seen)
        elif action is Press.INTERRUPT:
            await self.press(self.provider.interrupt_keys, seen, anywhere=True)
        else:
            keys = (ENTER,) if action is Press.ENTER else self.provider.clear_keys
            await self.press(keys, seen)

    async def _paste(self, turn: Turn, seen: Capture) -> None:
        # Unless the journal knows of the paste, a restart would repeat it.
        if self.context.journal.fault:
            self.tell(NotTyped(Hold.JOURNAL))
            return
        provider, prompt = self.provider, turn.prompt or ""
        text = provider.as_command(prompt) if turn.command else provider.defuse(prompt)
        try:
            if not await self.pane.paste(text, [ENTER] * provider.traits.submits_with_paste, seen):
                self.observer.changed(time.monotonic())
                self.tell(NotTyped())
        except OSError:
            self.tell(NotTyped(Hold.JOURNAL))

    async def press(self, keys: Sequence[str], seen: Capture, *, anywhere: bool = False) -> bool:
        for n, key in enumerate(keys):
            if n:
                await asyncio.sleep(KEY_GAP)
            guarded = self.process.has_terminal
            if not (guarded and await self.pane.press([key], seen, anywhere=anywhere or n > 0)):
                return False
        return True

    # What clients see

    def _note(self, event: Event) -> None:
        if isinstance(event, Blocked):
            self.blocked = event
        elif isinstance(event, TurnStarted):
            self.unseen, self.cpu_before_turn = False, self.process.cpu_seconds
        elif isinstance(event, Completion) and event.duration:
            self.last, self.unseen = event, event.status is not Status.CANCELLED
            self.reader.turn_over()
            if "reply_from_screen" in event.evidence:  # its records, if they come, are no new turn
                self.reader.skip_until(event.time)

    def _publish(self) -> None:
        if (info := describe(self)) != self.info:
            self.info = info
            self.context.pulse.fire()
