"""A pane's turn machine in virtual time, one rule at a time."""

import math
from dataclasses import replace
from unittest.mock import Mock, patch

import pytest

from tests.virtual import ASKING, BUSY, NO_MATCH, RESTING, WORKING, Pane, idle
from tmuxguard.core.events import Blocked, Completion, TurnStalled, TurnStarted
from tmuxguard.core.messages import Deliver, Failing, Gone, NotTyped, Press, Stop, Tick
from tmuxguard.core.turn import Bounds
from tmuxguard.core.values import Dialog, DialogKind, Hold, Origin, State, Status
from tmuxguard.core.witnesses import (
    Activity,
    CommandDone,
    End,
    Progress,
    Prompt,
    Signal,
    Steer,
    Verdict,
)
from tmuxguard.daemon.journal import rows


def kept(turn, now):
    """What the journal keeps of it."""
    with patch.object(rows, "time", Mock(time=lambda: now, monotonic=lambda: now)):
        stored = (turn.id, turn.origin, turn.phase, turn.key, turn.prompt, rows.state_of(turn))
        return rows.restored(*stored)


@pytest.fixture
def pane():
    return Pane()


def test_a_turn_needs_two_idle_looks_a_flicker_apart(pane):
    pane.begin()
    pane.tell(End(Status.COMPLETED, "done"), RESTING)
    pane.show(idle())
    pane.wait(0.019)
    assert pane.endings == []
    pane.wait(0.002)
    assert pane.endings == [("completed", "done")]
    assert pane.of(Completion)[0].evidence == ("transcript", "signal", "screen")
    assert (pane.machine.state, pane.machine.turns.foreground) == (State.IDLE, None)


def test_a_finished_turn_leaves_no_timer_and_asks_for_no_capture(pane):
    pane.begin()
    pane.tell(End(Status.COMPLETED, "done"), RESTING)
    pane.show(idle())
    pane.wait(1)
    assert pane.machine.clock.wake_at == pane.machine.clock.look_at == math.inf


def test_the_idle_screen_from_before_the_prompt_ends_nothing(pane):
    pane.show(idle(content=1, ending=End(Status.COMPLETED, "earlier")))
    pane.send()
    pane.wait(9)
    assert pane.endings == []
    pane.wait(2)
    assert pane.endings == [("unconfirmed", "")]
    assert len(pane.of(Deliver)) == 1


def test_an_idle_screen_does_not_outrank_a_running_signal(pane):
    pane.begin()
    pane.tell(End(Status.COMPLETED, "first try", firm=False))
    pane.show(idle())
    pane.wait(300)
    assert pane.endings == []


def test_a_flicker_of_the_signal_ends_nothing(pane):
    pane.begin()
    pane.show(idle())
    pane.wait(1)
    pane.tell(End(Status.COMPLETED, "early", firm=False), RESTING)
    pane.wait(0.016)
    pane.tell(WORKING, Progress())
    pane.wait(5)
    assert pane.endings == []


def test_an_open_transcript_outranks_a_screen_that_shows_half_a_reply(pane):
    pane.send()
    pane.tell(Prompt("hi"))
    pane.show(idle(content=2, ending=End(Status.COMPLETED, "half")))
    pane.wait(500)
    assert pane.endings == []
    pane.wait(200)
    assert pane.endings == [("unconfirmed", "")]


def test_with_no_other_witness_the_reply_comes_from_the_screen_and_says_so(pane):
    pane.send()
    pane.show(BUSY)
    pane.show(idle(content=2, ending=End(Status.COMPLETED, "seen")))
    pane.wait(0.9)
    assert pane.endings == []
    pane.wait(0.2)
    assert pane.endings == [("completed", "seen")]
    assert "reply_from_screen" in pane.of(Completion)[0].evidence


def test_the_backstop_completes_under_an_overlay_and_types_nothing_into_it(pane):
    pane.begin()
    pane.send("next")
    pane.show(NO_MATCH)
    pane.tell(End(Status.COMPLETED, "done"), RESTING)
    pane.wait(1.9)
    assert pane.endings == []
    pane.wait(60)
    assert pane.of(Completion)[0].evidence[-1] == "backstop"
    assert (pane.machine.state, pane.machine.gate.hold) == (State.UNKNOWN, Hold.UNKNOWN_SCREEN)
    assert len(pane.of(Deliver)) == 1


def test_a_persons_early_escape_is_an_interrupt_and_holds_the_queue(pane):
    pane.begin()
    pane.send("next")
    pane.tell(RESTING)
    pane.show(idle())
    pane.wait(1.1)
    assert pane.endings == [("interrupted", "")]
    pane.wait(4.5)
    assert (len(pane.of(Deliver)), pane.machine.gate.hold) == (1, Hold.PERSON)
    pane.wait(1)
    assert len(pane.of(Deliver)) == 2


@pytest.mark.parametrize(("draft", "cleared"), [("hi", True), ("hi, and mine", False)])
def test_after_our_interrupt_only_our_own_prompt_is_cleared(pane, draft, cleared):
    turn = pane.begin()
    pane.tell(Stop(turn.id, Status.CANCELLED), RESTING)
    pane.show(idle(draft))
    pane.wait(5)
    assert pane.endings == [("cancelled", "")]
    assert pane.of(Press) == [Press.INTERRUPT] + [Press.CLEAR] * cleared


def test_a_later_turn_in_the_transcript_closes_the_one_before(pane):
    pane.begin()
    pane.tell(End(Status.COMPLETED, "ours"), Prompt("theirs"), End(Status.COMPLETED, "its own"))
    pane.tell(RESTING)
    pane.show(idle())
    pane.wait(1)
    turns = [(event.origin, event.prompt, event.reply) for event in pane.of(Completion)]
    assert turns == [("sent", "hi", "ours"), ("human", "theirs", "its own")]


def test_a_wake_up_that_gets_in_ahead_of_our_prompt_keeps_its_own_reply(pane):
    pane.send()
    pane.tell(WORKING, Prompt("hi, a task ended", Origin.AGENT), End(Status.COMPLETED, "woke"))
    pane.tell(Prompt("hi"), End(Status.COMPLETED, "ours"), RESTING)
    pane.wait(1)
    assert [(e.origin, e.reply) for e in pane.of(Completion)] == [
        ("agent", "woke"),
        ("sent", "ours"),
    ]
    assert len(pane.of(TurnStarted)) == 2


def test_a_prompt_taken_into_a_persons_turn_ends_with_it(pane):
    pane.send()
    pane.tell(WORKING, Prompt("theirs"), Steer("hi"), End(Status.COMPLETED, "both"), RESTING)
    pane.wait(1)
    assert [(e.reply, e.steered) for e in pane.of(Completion)] == [("both", True)] * 2


def test_a_persons_slash_command_is_no_turn_and_ours_is_one(pane):
    pane.tell(WORKING, CommandDone(), RESTING)
    pane.wait(3)
    assert pane.endings == []
    pane.send("/clear", command=True)
    pane.wait(3)
    assert pane.endings == [("completed", "")]


@pytest.mark.parametrize("kind", [DialogKind.MENU, DialogKind.TRUST])
def test_stopping_our_command_closes_its_menu_and_no_other_dialog(pane, kind):
    turn = pane.send("/model", command=True)
    pane.show(Verdict(State.BLOCKED, "dialog", dialog=Dialog(kind, "Which?", "", ("A", "B"), 0)))
    pane.wait(1)
    pane.tell(Stop(turn.id, Status.CANCELLED))
    assert pane.of(Press) == [Press.INTERRUPT] * (kind is DialogKind.MENU)
    pane.show(idle() if pane.of(Press) else pane.look.verdict)
    pane.wait(9)
    assert pane.endings == [("cancelled", "")]


@pytest.mark.parametrize(
    ("verdict", "obstacle", "hold"),
    [
        (idle("mine"), None, Hold.DRAFT),
        (ASKING, None, Hold.DIALOG),
        (NO_MATCH, None, Hold.UNKNOWN_SCREEN),
        (idle(), Hold.COPY_MODE, Hold.COPY_MODE),
        (NO_MATCH, Hold.SUSPENDED, Hold.SUSPENDED),
    ],
)
def test_a_held_prompt_says_why_and_is_undelivered_after_45_minutes(pane, verdict, obstacle, hold):
    pane.show(verdict, obstacle)
    pane.send()
    pane.wait(44 * 60)
    assert (pane.machine.gate.hold, pane.endings) == (hold, [])
    assert pane.looks < 10
    pane.wait(2 * 60)
    assert (pane.endings, pane.of(Deliver)) == ([("undelivered", "")], [])


def test_a_draft_that_vanishes_holds_the_queue_for_a_second(pane):
    pane.show(idle("mine"))
    pane.send()
    pane.show(idle())
    pane.wait(0.9)
    assert pane.of(Deliver) == []
    pane.wait(0.2)
    assert len(pane.of(Deliver)) == 1


def test_a_refused_paste_is_tried_again(pane):
    pane.send()
    pane.tell(NotTyped())
    pane.wait(0.1)
    assert len(pane.of(Deliver)) == 2


def test_enter_is_pressed_again_only_while_our_text_sits_in_the_composer(pane):
    pane.send()
    pane.show(idle("hi"))
    pane.wait(0.6)
    assert pane.of(Press) == [Press.ENTER]
    pane.show(ASKING)
    pane.wait(30)
    assert pane.of(Press) == [Press.ENTER]


def test_a_stall_is_reported_once_and_45_idle_minutes_end_the_turn(pane):
    pane.begin()
    pane.wait(30 * 60)
    pane.tell(Tick(), Progress())
    pane.wait(44 * 60)
    assert [event.silent_for for event in pane.of(TurnStalled)] == [600, 600]
    assert pane.of(Press) == []
    pane.wait(60.5)
    pane.tell(End(Status.INTERRUPTED), RESTING)
    pane.show(idle())
    pane.wait(1)
    assert (pane.of(Press), pane.endings) == ([Press.INTERRUPT], [("timed_out", "")])


def test_a_persons_turn_is_reported_as_stalled_but_never_ended(pane):
    pane.tell(WORKING, Prompt("theirs"))
    pane.wait(5 * 3600)
    assert (len(pane.of(TurnStalled)), pane.of(Press), pane.endings) == (1, [], [])


def test_time_on_a_dialog_is_not_counted(pane):
    pane.begin(bounds=Bounds(ceiling=10))
    pane.show(ASKING)
    pane.wait(3600)
    pane.show(BUSY)
    pane.wait(9)
    assert (len(pane.of(Blocked)), pane.of(Press), pane.of(TurnStalled)) == (1, [], [])
    pane.wait(1.1)
    assert pane.of(Press) == [Press.INTERRUPT]


def test_a_turn_that_ignores_the_interrupt_still_ends_and_only_once(pane):
    pane.begin(bounds=Bounds(ceiling=10))
    pane.send("next")
    pane.wait(60)
    assert (pane.endings, len(pane.of(Deliver))) == ([("timed_out", "")], 1)
    pane.tell(End(Status.COMPLETED, "late"), RESTING)
    pane.show(idle())
    pane.wait(1)
    assert (pane.endings, len(pane.of(Deliver))) == ([("timed_out", "")], 2)


def test_a_turn_that_never_stops_does_not_hold_the_queue_for_ever(pane):
    pane.begin(bounds=Bounds(ceiling=10))
    pane.send("next")
    pane.wait(46 * 60)
    assert [status for status, _ in pane.endings] == ["timed_out", "undelivered"]


def test_the_same_request_asked_again_is_another_dialog(pane):
    pane.begin()
    for _ in range(2):
        pane.show(ASKING)
        pane.wait(1)
        pane.show(BUSY)
    first, second = pane.of(Blocked)
    assert first.dialog.id != second.dialog.id


def test_an_exit_ends_the_running_turn_and_leaves_the_queue_undelivered(pane):
    pane.begin()
    pane.send("next")
    pane.tell(Gone("killed"))
    assert [status for status, _ in pane.endings] == ["exited", "undelivered"]
    assert {event.process_state for event in pane.of(Completion)} == {"exited"}


def test_a_second_enter_waits_for_a_slow_agent_to_show_that_it_took_the_first():
    pane = Pane(submits_with_paste=False, enter_after=0.08)
    pane.send()
    pane.show(idle("hi"))
    pane.wait(2)
    assert pane.of(Press) == [Press.ENTER]
    pane.wait(0.2)
    assert pane.of(Press) == [Press.ENTER] * 2


@pytest.mark.parametrize(("submits_with_paste", "within"), [(False, 1), (True, 9)])
def test_a_prompt_cancelled_in_the_composer_is_cleared_from_it(submits_with_paste, within):
    pane = Pane(submits_with_paste=submits_with_paste)
    pane.tell(Stop(pane.send().id, Status.CANCELLED))
    pane.show(idle("hi"))
    pane.wait(within)
    assert (pane.endings, pane.of(Press)) == ([("cancelled", "")], [Press.CLEAR])


def test_our_own_prompt_is_cleared_by_the_next_daemon_however_late_it_looks(pane):
    turn = pane.begin()
    pane.tell(Stop(turn.id, Status.CANCELLED), End(Status.INTERRUPTED), RESTING)
    pane.show(idle())
    pane.wait(0.1)
    pane.restart(kept(turn, pane.now))
    pane.now += 5
    pane.tell(Tick())
    pane.show(idle("hi"))
    assert (pane.endings, pane.of(Press)) == ([("cancelled", "")], [Press.INTERRUPT, Press.CLEAR])


def test_an_early_escape_while_no_daemon_ran_is_an_interrupt(pane):
    pane.restart(kept(pane.begin(), pane.now))
    pane.tell(Prompt("hi"), RESTING)
    pane.show(idle("hi", content=1, ending=End(Status.COMPLETED, "earlier")))
    pane.wait(1.1)
    assert (pane.endings, pane.of(Press)) == ([("interrupted", "")], [])


@pytest.mark.parametrize("draft", ["hi", "something else", ""])
def test_an_early_escape_between_two_readings_of_the_signal_is_an_interrupt(pane, draft):
    pane.tell(RESTING)
    pane.send()
    pane.tell(Prompt("hi"))
    pane.show(idle(draft))
    pane.wait(9)
    assert pane.endings == []
    pane.wait(2)
    assert pane.endings == [("interrupted", "")]


def test_a_first_draft_that_vanishes_holds_the_queue_while_the_agent_warms_up():
    pane = Pane(warm_up=10)
    pane.show(idle("mine"))
    pane.send()
    pane.show(idle())
    pane.wait(10.9)
    assert (pane.of(Deliver), pane.machine.gate.hold) == ([], Hold.PERSON)
    assert pane.machine.untied
    pane.wait(0.2)
    assert len(pane.of(Deliver)) == 1


def test_a_draft_submitted_while_no_daemon_ran_gets_its_second_too(pane):
    pane.show(idle("mine"))
    pane.restart(kept(pane.send(), pane.now))
    pane.show(idle())
    pane.wait(0.9)
    assert pane.of(Deliver) == []
    pane.wait(0.2)
    assert len(pane.of(Deliver)) == 1


def test_a_half_drawn_frame_does_not_close_a_start_up_dialog(pane):
    trust = Verdict(
        State.BLOCKED, "dialog", dialog=Dialog(DialogKind.TRUST, "Trust?", "", ("Y",), 0)
    )
    for shown, seconds in ((trust, 1), (NO_MATCH, 0.05), (trust, 1)):
        pane.show(shown)
        pane.wait(seconds)
        assert pane.machine.state is State.BLOCKED
    assert len(pane.of(Blocked)) == 1
    pane.show(NO_MATCH)
    pane.wait(0.3)
    assert (pane.machine.state, pane.machine.dialogs.current) == (State.UNKNOWN, None)


def behind_a_persons_turn(pane, *marks, **fields):
    """Their prompt gets in just ahead of our paste, and their turn goes on for good."""
    turn = pane.send(**fields)
    pane.tell(WORKING, Prompt("theirs"), *marks)
    pane.show(BUSY)
    return turn


behind_or_joined = pytest.mark.parametrize("marks", [(), (Steer("hi"),)], ids=["behind", "joined"])


@behind_or_joined
def test_a_prompt_behind_or_in_a_persons_turn_can_be_cancelled_and_theirs_runs_on(pane, marks):
    turn = behind_a_persons_turn(pane, *marks)
    pane.tell(Stop(turn.id, Status.CANCELLED))
    pane.wait(9)
    assert (pane.endings, pane.of(Press)) == ([("cancelled", "")], [])
    pane.tell(End(Status.COMPLETED, "their reply"), RESTING)
    pane.show(idle())
    pane.wait(60)
    assert pane.endings == [("cancelled", ""), ("completed", "their reply")]


@behind_or_joined
@pytest.mark.parametrize(("ceiling", "bound"), [(60, 60), (None, 45 * 60)])
def test_a_prompt_behind_or_in_a_persons_turn_keeps_its_bounds(pane, marks, ceiling, bound):
    behind_a_persons_turn(pane, *marks, bounds=Bounds(ceiling=ceiling))
    pane.wait(bound - 1)
    assert pane.endings == []
    pane.wait(10)
    assert (pane.endings, pane.of(Press)) == ([("timed_out", "")], [])


@behind_or_joined
def test_a_prompt_lives_on_the_progress_of_the_turn_that_it_waits_for(pane, marks):
    behind_a_persons_turn(pane, *marks)
    for _ in range(3):
        pane.wait(30 * 60)
        pane.tell(Progress())
    assert pane.endings == []


@pytest.mark.parametrize(("begun", "presses"), [("hi", [Press.INTERRUPT]), ("hi, mine", [])])
def test_a_cancelled_prompt_that_the_agent_begins_later_is_interrupted(pane, begun, presses):
    pane.tell(Stop(behind_a_persons_turn(pane).id, Status.CANCELLED))
    pane.wait(600)
    pane.tell(End(Status.COMPLETED, "their reply"), Prompt(begun))
    assert pane.of(Press) == presses
    pane.tell(End(Status.INTERRUPTED), RESTING)
    pane.show(idle())
    pane.send("next")
    pane.wait(16)
    persons = [] if presses else ["interrupted"]
    assert [e.status for e in pane.of(Completion) if e.prompt != "next"] == [
        *("cancelled", "completed", *persons)
    ]
    assert len(pane.of(Deliver)) == 2


def test_interrupts_for_two_turns_in_a_row_are_never_a_double_press(pane):
    first = pane.begin()
    pane.tell(Stop(first.id, Status.CANCELLED), End(Status.INTERRUPTED), RESTING)
    pane.show(idle())
    pane.wait(0.1)
    pane.tell(Stop(pane.begin("next").id, Status.CANCELLED))
    pane.wait(1)
    assert pane.of(Press) == [Press.INTERRUPT]
    pane.wait(0.2)
    assert pane.of(Press) == [Press.INTERRUPT] * 2


def test_a_key_that_was_not_pressed_is_tried_again():
    pane = Pane(interrupts=1)
    pane.tell(Stop(pane.begin().id, Status.CANCELLED), NotTyped(Hold.JOURNAL, Press.INTERRUPT))
    pane.wait(60)
    assert pane.of(Press) == [Press.INTERRUPT] * 2


def test_a_turn_that_a_failing_transcript_spoils_names_it_and_is_not_called_interrupted(pane):
    pane.begin()
    pane.tell(Failing("transcript", "TypeError: no"), RESTING)
    pane.show(idle())
    pane.wait(2)
    [ended] = pane.of(Completion)
    assert ended.status == "unconfirmed"
    assert "the transcript keeps failing: TypeError: no" in ended.error


def test_a_failing_witness_that_spoils_nothing_is_in_no_error(pane):
    pane.begin()
    pane.tell(Failing("signal", "OSError: no"), End(Status.COMPLETED, "done"), RESTING)
    pane.show(idle())
    pane.wait(1)
    assert [(ended.reply, ended.error) for ended in pane.of(Completion)] == [("done", None)]


def test_a_persons_next_turn_is_not_interrupted_for_a_cancelled_prompt_behind_their_last(pane):
    pane.tell(Stop(behind_a_persons_turn(pane).id, Status.CANCELLED))
    pane.tell(End(Status.COMPLETED, "their reply"), RESTING)
    pane.show(idle())
    pane.wait(1)
    pane.tell(WORKING)
    pane.show(BUSY)
    pane.wait(60)
    assert pane.of(Press) == []


def test_after_a_restart_a_bare_signal_is_not_taken_for_the_turn_that_we_were_stopping(pane):
    turn = pane.begin()
    pane.tell(Stop(turn.id, Status.CANCELLED))
    pane.wait(2)
    pressed = pane.of(Press)
    pane.restart(kept(turn, pane.now))
    pane.tell(WORKING)
    pane.wait(60)
    assert (pane.endings, pane.of(Press)) == ([("cancelled", "")], pressed)


def test_a_persons_draft_is_not_cleared_for_a_prompt_that_their_turn_took_in(pane):
    turn = pane.send("two\nlines")
    pane.tell(WORKING, Prompt("theirs"), Stop(turn.id, Status.CANCELLED), Steer("two\nlines"))
    pane.show(BUSY)
    pane.wait(300)
    pane.show(replace(idle("[Pasted text]"), folded=True))
    pane.tell(End(Status.COMPLETED), RESTING)
    pane.wait(60)
    assert (len(pane.endings), pane.of(Press)) == (2, [])


def test_a_menu_that_opens_long_after_a_turn_was_reported_is_left_open(pane):
    turn = pane.send()
    pane.tell(Prompt("hi"))
    pane.show(NO_MATCH)
    pane.tell(Stop(turn.id, Status.CANCELLED))
    pane.wait(600)
    pane.show(ASKING)
    pane.wait(60)
    assert (pane.endings, pane.of(Press)) == ([("cancelled", "")], [])


def test_a_failing_transcript_does_not_make_half_a_reply_on_the_screen_the_whole(pane):
    pane.send()
    pane.tell(Prompt("hi"), Failing("transcript", "OSError: no"))
    pane.show(idle(content=2, ending=End(Status.COMPLETED, "half")))
    pane.wait(700)
    assert pane.endings == [("unconfirmed", "")]


def test_a_busy_screen_begins_a_turn_once_the_signal_has_fallen_silent(pane):
    pane.tell(Signal(Activity.STARTING))
    pane.show(BUSY)
    pane.tell(Signal())
    pane.wait(2)
    assert len(pane.of(TurnStarted)) == 1


def test_a_signal_that_rests_for_some_seconds_behind_an_overlay_ends_no_open_turn(pane):
    pane.begin()
    pane.show(NO_MATCH)
    pane.tell(RESTING)
    pane.wait(9)
    pane.tell(WORKING, End(Status.COMPLETED, "moved"), RESTING)
    pane.wait(3)
    assert pane.endings == [("completed", "moved")]
