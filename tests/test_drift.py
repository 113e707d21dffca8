"""Agents restyle their screens. A turn may then end later, but never early."""

import re
from dataclasses import replace
from itertools import combinations

import pytest

from tests.test_classifiers import (
    NEEDS_THE_TRANSCRIPT,
    PATHS,
    label_of,
    labelled,
    provider_of,
    redrawn,
)
from tmuxguard.core.events import Completion
from tmuxguard.core.machine import TurnMachine
from tmuxguard.core.messages import Paste, Press, Send, Tick
from tmuxguard.core.testimony import Look
from tmuxguard.core.turn import Turn
from tmuxguard.core.values import State, Status
from tmuxguard.core.witnesses import Activity, End, Prompt, Signal, Verdict
from tmuxguard.replay.screens import load_screen

SPINNERS = str.maketrans(dict.fromkeys("✢✳*✶✻✽◦" + "".join(map(chr, range(0x2801, 0x2900))), "◇"))
VERBS = re.compile(r"\b[A-Z][a-z]+ing\b")
HINTS = re.compile(r"(?i)interru\w*|cancel|confirm|select|navigate|submit|queue|proceed")


def other_word(found):
    return "Zzzzzzzzzzzzzzzzzzzzzzzzzzzzzz"[: len(found[0])]


DRIFTS = {
    "spinners": lambda capture: capture.translate(SPINNERS),
    "marks": lambda capture: re.sub("[❯›→●•]", "➢", capture),
    "verbs": lambda capture: VERBS.sub(other_word, capture),
    "hints": lambda capture: HINTS.sub(other_word, capture),
}
RESTYLINGS = [some for n in range(len(DRIFTS)) for some in combinations(DRIFTS, n + 1)]
SHOWS_ITS_STATE = [name for name in labelled("busy", "blocked") if name not in NEEDS_THE_TRANSCRIPT]


def drifted(name, *drifts):
    screen = load_screen(PATHS[name]).screen
    capture = screen.capture
    for drift in drifts:
        capture = DRIFTS[drift](capture)
    return provider_of(name).classify(redrawn(screen, capture))


def invites_typing(verdict):
    return verdict.state is State.IDLE and not verdict.draft


@pytest.mark.parametrize("name", SHOWS_ITS_STATE)
def test_no_restyling_makes_a_busy_or_blocked_screen_idle_and_empty(name):
    assert [drifts for drifts in RESTYLINGS if invites_typing(drifted(name, *drifts))] == []


IDLE = Verdict(State.IDLE, "at rest", composer=True, content=1)
REPLIED = replace(IDLE, content=2, ending=End(Status.COMPLETED, "the reply"))
UNREADABLE = Verdict(State.UNKNOWN, "restyled past recognition")


class Pane:
    """A turn machine in virtual time, looking at a screen whenever it asks to."""

    def __init__(self, name, without):
        self.now, self.out, self.without, self.shown = 100.0, [], without, IDLE
        self.traits = provider_of(name).traits
        self.machine = TurnMachine(self.traits, self.now, born=0.0)

    def step(self, message):
        self.out += self.machine.step(message, self.now)

    def tell(self, witness, message):
        if witness != self.without:
            self.step(message)

    def show(self, verdict, seconds):
        self.shown, until = verdict, self.now + seconds
        self.step(Look(verdict))
        while (due := min(self.machine.clock.look_at, self.machine.clock.wake_at)) <= until:
            self.now = max(due, self.now + 0.005)
            self.step(Look(verdict) if self.machine.clock.look_at <= self.now else Tick())
        self.now = max(self.now, until)

    def emitted(self, kind):
        return [output for output in self.out if isinstance(output, kind)]


@pytest.mark.parametrize("without", ["screen", "signal", "transcript"])
@pytest.mark.parametrize("name", SHOWS_ITS_STATE)
def test_with_any_one_witness_gone_a_turn_ends_only_when_it_is_over(name, without):
    restyled = {drifted(name, *drifts) for drifts in RESTYLINGS}
    activity = Activity.ASKING if label_of(name) == "blocked" else Activity.WORKING
    # A screen that is no witness may say nothing, or may look idle all through the turn.
    for during in [UNREADABLE, REPLIED] if without == "screen" else restyled:
        pane = Pane(name, without)
        pane.step(Send(Turn("t-1", prompt="first")))
        pane.step(Send(Turn("t-2", prompt="second")))
        pane.show(IDLE, pane.traits.flicker + 0.05)
        pane.tell("signal", Signal(Activity.WORKING))
        pane.tell("transcript", Prompt("first"))
        pane.tell("signal", Signal(activity))
        pane.show(during, 120)
        assert pane.emitted(Completion) == pane.emitted(Press) == []
        assert [paste.turn.id for paste in pane.emitted(Paste)] == ["t-1"]

        pane.tell("transcript", End(Status.COMPLETED, "the reply"))
        pane.tell("signal", Signal(Activity.RESTING, Status.COMPLETED))
        pane.show(UNREADABLE if during is UNREADABLE else REPLIED, 5)
        ends = [(end.turn, end.status, end.reply) for end in pane.emitted(Completion)]
        assert ends == [("t-1", Status.COMPLETED, "the reply")]


@pytest.mark.parametrize("name", [name for name in SHOWS_ITS_STATE if label_of(name) == "blocked"])
def test_nothing_is_typed_into_a_restyled_dialog_that_only_the_screen_shows(name):
    pane = Pane(name, without="signal")
    pane.show(IDLE, 1)
    pane.show(drifted(name, *DRIFTS), 0.1)
    pane.step(Send(Turn("t-1", prompt="first")))
    pane.show(pane.shown, 120)
    assert pane.emitted(Paste) == pane.emitted(Press) == []
    pane.show(REPLIED, 15)
    assert len(pane.emitted(Paste)) == 1
