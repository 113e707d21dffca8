"""The turn machine at a composer that is not the plain one: whose it is, and what it shows."""

from tests.virtual import BUSY, RESTING, WORKING, Pane, idle
from tmuxguard.core.events import TurnStarted
from tmuxguard.core.messages import Deliver, Press, Stop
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
