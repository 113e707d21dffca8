"""Any interleaving of witnesses, requests, timers and restarts, through the real journal."""

import itertools
import json
from collections import Counter

from hypothesis import example, given, settings
from hypothesis import strategies as st

from tmuxguard.core.events import Event
from tmuxguard.core.machine import TurnMachine
from tmuxguard.core.messages import Gone, NotTyped, Paste, Press, Send, Stop, Store, Tick
from tmuxguard.core.testimony import Look
from tmuxguard.core.turn import Bounds, Turn
from tmuxguard.core.values import Dialog, DialogKind, Hold, Origin, State, Status
from tmuxguard.core.witnesses import (
    Activity,
    CommandDone,
    End,
    Progress,
    Prompt,
    Signal,
    Steer,
    Traits,
    Verdict,
)
from tmuxguard.daemon.journal.store import AgentRecord, Journal
from tmuxguard.daemon.pulse import Pulse

AGENT = AgentRecord("a-1", "worker", "any", "/", started=True)
IDLE = Look(Verdict(State.IDLE, "", composer=True))
DRAFT = Look(Verdict(State.IDLE, "", composer=True, draft="one"))
DIALOG = Dialog(DialogKind.PERMISSION, "Run it?", options=("Yes", "No"), selected=0)

texts = st.sampled_from(["one", "two", "theirs"])
outcomes = st.sampled_from([Status.COMPLETED, Status.FAILED, Status.INTERRUPTED])
ends = st.builds(End, outcomes, st.none() | texts, firm=st.booleans())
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
steps = st.one_of(
    st.sampled_from([IDLE, IDLE, DRAFT, Look(IDLE.verdict, Hold.COPY_MODE)]),
    st.sampled_from([("send", "one", False, None), ("wait", 0.1)]),
    st.builds(Look, verdicts, obstacles),
    st.builds(Signal, st.sampled_from(Activity), st.none() | outcomes),
    st.builds(Prompt, texts, st.sampled_from([Origin.HUMAN, Origin.AGENT]), st.booleans()),
    ends | st.builds(Steer, texts) | st.builds(Progress) | st.builds(CommandDone),
    st.tuples(st.just("send"), texts, st.booleans(), st.sampled_from([None, 5.0])),
    st.tuples(st.just("wait"), st.sampled_from([0.001, 0.03, 0.6, 1.5, 12, 3000])),
    st.tuples(st.just("stop"), st.integers(0, 3)) | st.just(("restart",)) | st.just(("refuse",)),
)


class World:
    def __init__(self):
        self.journal = Journal(":memory:", Pulse())
        self.now, self.ids = 1000.0, (f"t-{n}" for n in itertools.count())
        self.sent, self.pasted, self.refuses = [], [], False
        self.look = IDLE
        self.restart()

    def restart(self):
        self.signal = Signal()
        self.machine = TurnMachine(
            Traits(),
            self.now,
            born=0,
            new_id=self.ids.__next__,
            open_turns=self.journal.open_turns(AGENT.id),
        )

    def send(self, text, command, ceiling):
        self.sent.append(next(self.ids))
        turn = Turn(self.sent[-1], prompt=text, command=command, bounds=Bounds(ceiling=ceiling))
        self.tell(Send(turn))

    def stop(self, n):
        for turn in self.machine.open_turns[n : n + 1]:
            self.tell(Stop(turn.id, Status.CANCELLED))

    def refuse(self):
        self.refuses = True

    def wait(self, seconds):
        until = self.now + seconds
        for _ in range(500):
            clock = self.machine.clock
            if (due := min(clock.look_at, clock.wake_at)) > until:
                self.now = until
                return
            self.now = max(self.now + 1e-6, due)
            self.tell(self.look if clock.look_at <= self.now else Tick())
        raise AssertionError("the machine spins")

    def tell(self, message):
        self.look = message if isinstance(message, Look) else self.look
        self.signal = message if isinstance(message, Signal) else self.signal
        outputs = self.machine.step(message, self.now)
        entries = [o.turn if isinstance(o, Store) else o for o in outputs]
        self.journal.record(AGENT, *(e for e in entries if isinstance(e, Event | Turn)))
        self.journal.check()
        for output in outputs:
            if isinstance(output, Paste) or output in (Press.ENTER, Press.CLEAR):
                self.check_typing(output, message)

    def check_typing(self, output, message):
        verdict = self.look.verdict
        assert verdict.state in (State.IDLE, State.STARTING)  # past start-up, a composer is idle
        assert not self.look.obstacle and not self.signal.running
        if not isinstance(output, Paste):
            assert verdict.draft
        elif self.refuses:
            self.refuses = False
            self.tell(NotTyped())
        else:
            assert isinstance(message, Look) and not verdict.draft
            self.pasted.append(output.turn.id)

    def count(self, kind):
        bodies, seq = [], 0
        while batch := self.journal.events_after(seq):
            seq = batch[-1][0]
            bodies += [json.loads(body) for _, body in batch]
        return Counter(event["turn"] for event in bodies if event["type"] == kind)


def play(script):
    world = World()
    for step in script:
        getattr(world, step[0])(*step[1:]) if isinstance(step, tuple) else world.tell(step)
    return world


@settings(max_examples=600, derandomize=True, deadline=None, database=None)
@example([Prompt("two"), ("restart",), Prompt("one"), ("restart",), ("stop", 1)], False)
@given(st.lists(steps, min_size=8, max_size=50), st.booleans())
def test_each_turn_ends_once_and_is_typed_at_most_once_into_an_idle_empty_pane(script, dies):
    world = play(script)
    if dies:
        world.tell(Gone("killed"))
    else:
        world.tell(Signal(Activity.RESTING))
        world.tell(IDLE)
        for _ in range(len(world.sent) + 2):
            world.wait(3000)

    started, ended = world.count("turn_started"), world.count("unified_completion")
    assert ended == dict.fromkeys({*world.sent, *started}, 1)
    assert set(started.values()) <= {1}
    assert world.pasted == [turn for turn in world.sent if turn in world.pasted]
    assert world.journal.open_turns(AGENT.id) == []
