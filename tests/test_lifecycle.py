"""The promise, for any interleaving of witnesses, requests, timers and restarts.

From any state that a pane or a headless run can reach, time alone or one `cancel` ends each turn,
exactly once; and no prompt is pasted twice. Every step goes through the real journal.
"""

import json
from collections import Counter
from contextlib import closing
from types import SimpleNamespace
from typing import get_args

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from tests.virtual import ASKING, DIALOG, RESTING, WORKING, Pane, idle
from tmuxguard.core import lifecycle
from tmuxguard.core.events import Completion, TurnStarted
from tmuxguard.core.messages import Deliver, Gone, Look, NotTyped, Press, Send, Stop, Store, Tick
from tmuxguard.core.run_machine import Exited, Launched, Reaped, RunMachine, Streamed, Written
from tmuxguard.core.stages import Paused, Stage
from tmuxguard.core.turn import Bounds
from tmuxguard.core.values import Hold, Origin, Phase, State, Status
from tmuxguard.core.witnesses import (
    Activity,
    CommandDone,
    Delegating,
    End,
    Outcome,
    Progress,
    Prompt,
    Signal,
    Steer,
    Verdict,
)
from tmuxguard.daemon.journal import rows
from tmuxguard.daemon.journal.store import Journal
from tmuxguard.daemon.pulse import Pulse
from tmuxguard.replay.snapshot import restore_snapshot

AGENT = rows.AgentRecord("a-1", "worker", "any", "/", started=True)
IDLE = Look(idle())
LONGER_THAN_ANY_BOUND = Bounds.patience + 60

texts = st.sampled_from(["one", "two", "theirs"])
outcomes = st.sampled_from([Status.COMPLETED, Status.FAILED, Status.INTERRUPTED])
ends = st.builds(End, outcomes, st.none() | texts, firm=st.booleans())
marks = ends | st.builds(Steer, texts) | st.sampled_from([Progress(), Delegating(), CommandDone()])
verdicts = st.builds(
    Verdict,
    st.sampled_from([State.IDLE, State.BUSY, State.UNKNOWN, State.STARTING, State.BLOCKED]),
    st.just(""),
    composer=st.just(True),
    draft=st.just("") | texts,
    content=st.integers(0, 2),
    ending=st.none() | ends,
) | st.just(Verdict(State.BLOCKED, "", dialog=DIALOG))
obstacles = st.sampled_from([None, None, None, Hold.COPY_MODE, Hold.SUSPENDED, Hold.INPUT_OFF])
ceilings = st.sampled_from([None, 5.0])
waits = st.tuples(st.just("wait"), st.sampled_from([0.001, 0.03, 0.6, 1.5, 12, 3000]))
cancels = st.tuples(st.just("cancel"), st.integers(0, 3))
refusals = st.just(("refuse",))
# Chance alone seldom gets a prompt typed and then overtaken, so scripts open in these ways.
TYPED = [IDLE, ("wait", 0.1), ("queue", "one", False, None), ("wait", 0.1)]
BEHIND = [*TYPED, WORKING, Prompt("theirs")]
JOINED = [*BEHIND, Steer("one")]
openings = st.sampled_from([[], TYPED, [*TYPED, WORKING, Prompt("one")], BEHIND, JOINED])
pane_steps = st.one_of(
    st.sampled_from([IDLE, IDLE, Look(idle("one")), Look(idle(), Hold.COPY_MODE), Look(ASKING)]),
    st.builds(Look, verdicts, obstacles),
    st.builds(Signal, st.sampled_from(Activity), st.none() | outcomes),
    st.builds(Prompt, texts, st.sampled_from([Origin.HUMAN, Origin.AGENT]), st.booleans()),
    st.tuples(st.just("queue"), texts, st.booleans(), ceilings),
    *(marks, waits, cancels, refusals | st.just(("reboot",))),
)
pane_scripts = st.builds(list.__add__, openings, st.lists(pane_steps, max_size=30))
run_steps = st.one_of(
    st.sampled_from([Launched(), Launched(), Reaped(wholly=True), Reaped(wholly=False)]),
    st.builds(Exited, st.just(Outcome.of(Status.EXITED, "process")), st.booleans()),
    st.builds(Streamed, marks) | st.builds(Written, marks),
    *(waits, cancels, refusals),
)
seeded = settings(max_examples=200, derandomize=True, deadline=None, database=None)


class World(Pane):
    """A pane whose every step is journalled, and whose every key is checked."""

    def __init__(self):
        self.journal, self.sent, self.delivered = Journal(":memory:", Pulse()), [], []
        self.refuses, self.signal = False, Signal()
        self.patch = pytest.MonkeyPatch()
        virtual = SimpleNamespace(monotonic=lambda: self.now, time=lambda: self.now)
        self.patch.setattr(rows, "time", virtual)
        super().__init__()

    def close(self):
        self.patch.undo()
        self.journal.close()

    def play(self, script):
        for step in script:
            if isinstance(step, tuple):
                getattr(self, step[0])(*step[1:])
            else:
                self.tell(step)

    def queue(self, text, command, ceiling):
        self.sent.append(f"t-{len(self.sent)}")
        self.tell(Send(self.sent[-1], text, command, bounds=Bounds(ceiling=ceiling)))

    def cancel(self, n):
        for turn in self.machine.turns.open[n : n + 1]:
            self.tell(Stop(turn.id, Status.CANCELLED))

    def refuse(self):
        self.refuses = True

    def reboot(self):
        self.signal = Signal()
        self.restart(*self.journal.open_turns(AGENT.id))

    def tell(self, message):
        self.look = message if isinstance(message, Look) else self.look
        self.signal = message if isinstance(message, Signal) else self.signal
        self.out += (outputs := self.machine.step(message, self.now))
        entries = [o.turn if isinstance(o, Store) else o for o in outputs]
        self.journal.record(AGENT, *(e for e in entries if not isinstance(e, Deliver | Press)))
        self.journal.check()
        for output in outputs:
            if isinstance(output, Deliver) and self.refuses:
                self.refuses = False
                self.tell(NotTyped(Hold.JOURNAL))
            elif isinstance(output, Deliver | Press):
                self.check(output, message)

    def check(self, effect, message):
        verdict, running = self.look.verdict, self.machine.turns.running
        if effect is Press.INTERRUPT:
            assert running.origin is Origin.SENT or running.id in self.cancelled
            return
        assert verdict.state in (State.IDLE, State.STARTING)  # past start-up, a composer is idle
        assert not self.look.obstacle and not self.signal.running
        assert bool(verdict.draft) == isinstance(effect, Press)
        if isinstance(effect, Deliver):
            assert isinstance(message, Look)
            self.delivered.append(effect.turn.id)

    @property
    def cancelled(self):
        rows = self.journal._all("SELECT id FROM turns WHERE state ->> 'stopping' = 'cancelled'")
        return [turn for (turn,) in rows]

    def count(self, kind):
        bodies, seq = [], 0
        while batch := self.journal.events_after(seq):
            seq = batch[-1][0]
            bodies += [json.loads(body) for _, body in batch]
        return Counter(event["turn"] for event in bodies if event["type"] == kind)

    def assert_each_turn_ended_once(self):
        started = self.count("turn_started")
        assert self.count("unified_completion") == dict.fromkeys({*self.sent, *started}, 1)
        assert set(started.values()) <= {1}
        assert self.journal.open_turns(AGENT.id) == []

    def assert_pasted_once_and_in_order(self):
        assert self.delivered == [turn for turn in self.sent if turn in self.delivered]


class Run(World):
    def __init__(self, retries, ceiling):
        self.retries = retries
        super().__init__()
        self.queue("one", False, ceiling)

    def restart(self):
        self.machine = RunMachine(self.now, self.retries)

    def check(self, effect, message):
        self.delivered.append(effect.turn.id)


def test_every_stage_has_a_row_and_every_open_one_answers_cancel_and_an_ending():
    assert set(lifecycle.MOVES) == set(get_args(Stage))
    for stage, row in lifecycle.MOVES.items():
        if stage is not Paused and stage.phase is not Phase.DONE:
            assert {lifecycle.Cancel, lifecycle.Ended} <= set(row), stage


@seeded
@example(BEHIND, 1)
@example(JOINED, 1)
@given(pane_scripts, st.integers(0, 3))
def test_one_cancel_ends_any_turn_though_no_witness_speaks_again(script, n):
    with closing(World()) as world:
        world.play(script)
        for turn in world.machine.turns.open[n : n + 1]:
            world.tell(Stop(turn.id, Status.CANCELLED))
            world.wait(lifecycle.STOPS_WITHIN + 0.1)
            assert world.count("unified_completion")[turn.id] == 1


@seeded
@example(BEHIND)
@example(JOINED)
@given(pane_scripts)
def test_time_alone_ends_each_sent_turn_that_does_not_wait_for_a_person(script):
    with closing(World()) as world:
        world.play(script)
        world.tell(Tick())
        for _ in range(len(world.sent) + 1):
            world.wait(LONGER_THAN_ANY_BOUND)
        turns = world.machine.turns
        for turn in (turn for turn in turns.open if turn.origin is Origin.SENT):
            at_a_dialog = isinstance(turn.stage, Paused) and world.machine.dialogs.current
            assert at_a_dialog or (turn in turns.queue and turns.foreground), turn


@seeded
@example([Prompt("two"), ("reboot",), Prompt("one"), ("reboot",), ("cancel", 1)], "rests")
@given(pane_scripts, st.sampled_from(["rests", "dies", "is cancelled"]))
def test_each_turn_ends_once_and_is_typed_at_most_once_into_an_idle_empty_pane(script, agent):
    with closing(World()) as world:
        world.play(script)
        if agent == "dies":
            world.tell(Gone("killed"))
        elif agent == "rests":
            world.play([RESTING, End(Status.COMPLETED), IDLE])
            world.play([("wait", LONGER_THAN_ANY_BOUND)] * (len(world.sent) + 2))
        else:
            for _ in range(3):  # the screen may yet show as a turn of someone else's
                for turn in world.machine.turns.open:
                    world.tell(Stop(turn.id, Status.CANCELLED))
                world.wait(LONGER_THAN_ANY_BOUND)
        world.assert_each_turn_ended_once()
        world.assert_pasted_once_and_in_order()


@seeded
@example(1, 5.0, [Launched(), ("wait", 6), ("refuse",), Reaped(wholly=True)], True)
@given(st.integers(0, 2), ceilings, st.lists(run_steps, max_size=20), st.booleans())
def test_a_headless_turn_ends_once_by_time_alone_or_one_cancel(retries, ceiling, script, cancel):
    with closing(Run(retries, ceiling)) as run:
        run.play(script)
        run.play([("cancel", 0), ("wait", 9)] if cancel else [("wait", LONGER_THAN_ANY_BOUND)])
        run.assert_each_turn_ended_once()
        assert len(run.delivered) <= 1 + retries
        [ended] = run.of(Completion)
        assert not (run.of(TurnStarted) and "not_typed" in ended.evidence)


@seeded
@given(pane_scripts)
def test_a_machine_that_is_restored_from_its_snapshot_has_the_same_snapshot(script):
    with closing(World()) as world:
        world.play(script)
        taken = world.snapshot
        world.machine = restore_snapshot(taken, world.traits)
        assert world.snapshot == taken
