"""The turn machine at a composer that is not the plain one: whose it is, and what it shows."""

import pytest

from tests.test_classifiers import verdict
from tests.virtual import BUSY, RESTING, WORKING, Pane, idle
from tmuxguard.core.events import Completion, TurnStarted
from tmuxguard.core.messages import Deliver, Press, Stop
from tmuxguard.core.turn import Turn
from tmuxguard.core.values import Hold, Status
from tmuxguard.core.witnesses import Activity, End, Signal
from tmuxguard.screen.verdicts import NO_COMPOSER, OTHER_CONVERSATION


def test_a_prompt_waits_until_the_main_conversation_is_back():
    pane = Pane()
    pane.show(OTHER_CONVERSATION)
    pane.send()
    pane.wait(60)
    assert (pane.machine.gate.hold, pane.of(Deliver)) == (Hold.OTHER_CONVERSATION, [])
    pane.show(idle())
    pane.wait(1)
    assert len(pane.of(Deliver)) == 1


def test_an_interrupt_waits_until_the_main_conversation_is_back():
    pane = Pane()
    turn = pane.begin()
    pane.show(OTHER_CONVERSATION)
    pane.tell(Stop(turn.id, Status.CANCELLED))
    pane.wait(60)
    assert pane.of(Press) == []
    pane.show(BUSY)
    assert pane.of(Press) == [Press.INTERRUPT]


def test_another_conversations_signal_neither_ends_a_turn_nor_begins_one():
    pane = Pane(signals_what_shows=True)
    pane.begin()
    pane.tell(RESTING)
    pane.show(OTHER_CONVERSATION)
    pane.tell(WORKING, Signal(Activity.RESTING, Status.COMPLETED))
    pane.show(NO_COMPOSER)
    pane.wait(60)
    assert pane.endings == []
    pane.tell(End(Status.COMPLETED, "ours"), WORKING)
    pane.wait(60)
    assert (pane.endings, len(pane.of(TurnStarted))) == ([("completed", "ours")], 1)
    pane.tell(RESTING)
    pane.show(idle())
    assert pane.machine.pane.signal == RESTING


@pytest.mark.parametrize(
    ("name", "prompt", "ours"),
    [
        ("codex/draft__picture", "/tmp/a shot.PNG", True),
        ("codex/draft__picture", "Hello", False),
        ("codex/draft__picture", "Look:\n/tmp/shot.png", False),
        ("claude/draft__picture-and-words", "Look:\n/tmp/shot.png", True),
        ("claude/draft__picture-and-words", "[Image #2] Look:", True),
        ("claude/draft__picture-and-words", "Look:", False),
        ("claude/draft__picture-and-words", "/tmp/shot.png", False),
        ("claude/draft__picture-and-a-name", "'/tmp/shot.png'\nshot.png\nand this", True),
        ("claude/draft__pictures-and-folded-paste", "/a.png\nand\n/b.png\nb\nc\nd", True),
        ("claude/draft__pictures-and-folded-paste", "/a.png\nand\nb\nc\nd", False),
    ],
)
def test_a_draft_with_attachments_is_ours_only_if_the_prompt_accounts_for_it_all(
    name, prompt, ours
):
    assert Turn("t-1", prompt=prompt).is_draft_of(verdict(name)) is ours


def test_a_prompt_that_enter_does_not_submit_says_so_and_is_cleared():
    pane = Pane()
    pane.send("hello")
    pane.show(verdict("claude/draft__enter-makes-a-newline"))
    pane.wait(30)
    (done,) = pane.of(Completion)
    assert done.status is Status.UNDELIVERED and "bound" in done.error
    assert pane.of(Press)[-1] is Press.CLEAR
