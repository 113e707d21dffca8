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
from tests.virtual import Pane
from tmuxguard.core.events import Completion
from tmuxguard.core.messages import Deliver, Press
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


@pytest.mark.parametrize("without", ["screen", "signal", "transcript"])
@pytest.mark.parametrize("name", SHOWS_ITS_STATE)
def test_with_any_one_witness_gone_a_turn_ends_only_when_it_is_over(name, without):
    restyled = {drifted(name, *drifts) for drifts in RESTYLINGS}
    activity = Activity.ASKING if label_of(name) == "blocked" else Activity.WORKING

    def told(*messages):
        lost = {"signal": Signal, "transcript": Prompt | End}.get(without, ())
        return [message for message in messages if not isinstance(message, lost)]

    # A screen that is no witness may say nothing, or may look idle all through the turn.
    for during in [UNREADABLE, REPLIED] if without == "screen" else restyled:
        pane = Pane(provider_of(name).traits)
        pane.show(IDLE)
        first, _ = pane.send("first"), pane.send("second")
        pane.tell(*told(Signal(Activity.WORKING), Prompt("first"), Signal(activity)))
        pane.show(during)
        pane.wait(120)
        assert pane.of(Completion) == pane.of(Press) == []
        assert pane.of(Deliver) == [Deliver(first)]

        ended = End(Status.COMPLETED, "the reply"), Signal(Activity.RESTING, Status.COMPLETED)
        pane.tell(*told(*ended))
        pane.show(UNREADABLE if during is UNREADABLE else REPLIED)
        pane.wait(5)
        ends = [(end.turn, end.status, end.reply) for end in pane.of(Completion)]
        assert ends == [(first.id, Status.COMPLETED, "the reply")]


@pytest.mark.parametrize("name", [name for name in SHOWS_ITS_STATE if label_of(name) == "blocked"])
def test_nothing_is_typed_into_a_restyled_dialog_that_only_the_screen_shows(name):
    pane = Pane(provider_of(name).traits)
    pane.show(IDLE)
    pane.show(drifted(name, *DRIFTS))
    pane.wait(0.1)
    pane.send("first")
    pane.wait(120)
    assert pane.of(Deliver) == pane.of(Press) == []
    pane.show(REPLIED)
    pane.wait(15)
    assert len(pane.of(Deliver)) == 1
