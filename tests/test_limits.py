"""Usage limits are a pause, and not a run of failures: in virtual time, then on the demo agent."""

import pytest

from tests.rig import eventually
from tests.test_turns import until
from tests.virtual import RESTING, WORKING, Pane, idle
from tmuxguard import LimitedError
from tmuxguard.core.events import Completion, Limited, TurnStalled
from tmuxguard.core.failures import kind_of
from tmuxguard.core.messages import Deliver, Press, Reset, Stop
from tmuxguard.core.turn import Bounds
from tmuxguard.core.values import ErrorKind, Hold, Limit, Origin, State, Status
from tmuxguard.core.witnesses import AwaitsReset, End, Prompt

HOURS = 5 * 3600
RESETS_AT = 1_800_000_000


@pytest.fixture
def pane():
    return Pane()


def end(pane, *marks):
    pane.tell(*marks, RESTING)
    pane.show(idle())
    pane.wait(1.5)


def run_out(pane, text="hi", resets_at=RESETS_AT):
    pane.tell(WORKING, Prompt(text))
    end(pane, End(Status.FAILED, kind=ErrorKind.USAGE_LIMIT, retry_at=resets_at))


def sit_out(pane, **fields):
    turn = pane.begin(**fields)
    failure = End(Status.FAILED, firm=False, kind=ErrorKind.USAGE_LIMIT, retry_at=RESETS_AT)
    end(pane, failure, AwaitsReset(RESETS_AT))
    return turn


def typed(pane):
    return [deliver.turn.prompt for deliver in pane.of(Deliver)]


def test_the_queue_is_held_until_the_reset_and_that_time_counts_against_no_bound(pane):
    pane.send(), pane.send("next")
    run_out(pane)
    pane.wait(HOURS)
    [failed], machine = pane.of(Completion), pane.machine
    assert (failed.error_kind, failed.retry_at) == ("usage_limit", RESETS_AT)
    assert (machine.state, machine.gate.hold) == (State.LIMITED, Hold.LIMIT)
    assert [event.retry_at for event in pane.of(Limited)] == [RESETS_AT]
    pane.show(idle("a draft"))
    pane.tell(Reset())
    pane.wait(60)
    pane.show(idle())
    pane.wait(2)
    assert (typed(pane), machine.limit) == (["hi", "next"], None)


@pytest.mark.parametrize("resets_at", [None, RESETS_AT], ids=["unknown", "of no use"])
def test_with_no_reset_to_go_by_each_hold_is_twice_the_last(pane, resets_at):
    for n in range(4):
        pane.send(str(n))
    if resets_at:
        run_out(pane, "0", resets_at)
        pane.tell(Reset())
        pane.wait(0.1)
    for minutes in (15, 30):
        run_out(pane, typed(pane)[-1], resets_at)
        before = len(typed(pane))
        pane.wait(60 * minutes - 5)
        assert (len(typed(pane)), pane.machine.limit) == (before, Limit(None))
        pane.wait(5)
        assert len(typed(pane)) == before + 1


def test_a_command_at_the_head_is_not_held_and_a_completed_turn_ends_the_hold(pane):
    pane.send()
    run_out(pane)
    pane.send("/model", command=True), pane.send("next")
    pane.wait(3)
    assert typed(pane) == ["hi", "/model", "next"]


def test_an_agent_that_goes_on_by_itself_completes_its_turn_once_with_the_real_reply(pane):
    turn = sit_out(pane, bounds=Bounds(ceiling=30))
    pane.send("next")
    pane.wait(HOURS)
    pane.tell(Reset())
    pane.wait(96)
    assert (pane.machine.state, pane.machine.gate.hold) == (State.LIMITED, Hold.LIMIT)
    assert [(event.turn, event.retry_at) for event in pane.of(Limited)] == [(turn.id, RESETS_AT)]
    assert (pane.endings, pane.of(Press), pane.of(TurnStalled)) == ([], [], [])
    pane.tell(WORKING, Prompt("Continue", Origin.AGENT))
    end(pane, End(Status.COMPLETED, "at last"))
    assert [(e.turn, e.reply, e.steered) for e in pane.of(Completion)] == [
        (turn.id, "at last", False)
    ]
    assert typed(pane) == ["hi", "next"]


def test_an_agent_that_does_not_go_on_after_all_fails_its_turn(pane):
    sit_out(pane)
    pane.tell(Reset())
    pane.wait(11 * 60)
    assert [event.error_kind for event in pane.of(Completion)] == ["usage_limit"]


def test_cancel_calls_the_continuation_off_and_the_queue_stays_held(pane):
    pane.tell(Stop(sit_out(pane).id, Status.CANCELLED))
    end(pane, End(Status.INTERRUPTED))
    pane.send("next")
    pane.wait(HOURS)
    assert (pane.endings, pane.of(Press)) == ([("cancelled", "")], [Press.INTERRUPT])
    assert (typed(pane), pane.machine.state) == (["hi"], State.LIMITED)


def test_a_command_is_typed_while_a_turn_waits_and_a_persons_prompt_joins_that_turn(pane):
    sit_out(pane)
    pane.send("/model", command=True), pane.send("next")
    pane.wait(60)
    assert (typed(pane), pane.endings) == (["hi", "/model"], [("completed", "")])
    assert pane.machine.state is State.LIMITED
    pane.tell(WORKING, Prompt("theirs"))
    end(pane, End(Status.COMPLETED, "both"))
    assert [(e.reply, e.steered) for e in pane.of(Completion)][1:] == [("both", True)]


@pytest.mark.parametrize(
    ("error", "kind"),
    [
        ("429 You exceeded your current quota, please check your plan", "usage_limit"),
        ("429 Too Many Requests", "rate_limit"),
        ("401 Unauthorized", "auth"),
        ("This model's maximum context length is 8192 tokens", "context"),
        ("500 at line 14290", "other"),
        (None, "other"),
    ],
)
def test_every_failure_has_a_kind_and_nothing_else_has(error, kind):
    assert kind_of(End(Status.FAILED, error=error)) == kind
    assert kind_of(End(Status.EXITED, error=error)) is None


def test_a_wait_ends_at_a_limit_unless_it_is_told_to_go_through(guard, cli, tmux, demo_agent):
    failed = demo_agent.send("limit 3600").wait(60)
    held = demo_agent.send("say later")
    with pytest.raises(LimitedError) as limited:
        held.wait(60)
    assert (limited.value.retry_at, limited.value.event.turn) == (failed.retry_at, held.id)
    status, reply, complaint = cli("send", "demo", "say never")
    assert (status, reply, "usage limit until" in complaint) == (8, "", True)
    assert cli("statusline", "--plain")[1] == "limited: demo\n"

    patient = cli.spawn("wait", "--through-limits", held.id)
    tmux.on(demo_agent, "send-keys", "say it works again", "Enter")
    assert patient.communicate(timeout=60)[0] == "later\n"
    assert "never" not in demo_agent.peek()


def test_the_hold_ends_at_the_reset(guard, demo_agent):
    first, second = demo_agent.send("limit 2"), demo_agent.send("say later")
    assert second.wait(60, through_limits=True).reply == "later"
    begun = [e.time for e in guard.events() if (e.type, e.turn) == ("turn_started", second.id)]
    assert begun[0] > first.wait(1).retry_at
    until(demo_agent, state="idle", limit=None)


def test_a_limit_is_notified(guard, tmp_path):
    guard.channel.instance.config.write_text(f'notify = "cat >> {tmp_path}/told"')
    (tmp_path / "told").touch()
    guard.start("demo").send("limit 3600").wait(60)
    eventually(lambda: '"type": "limited"' in (tmp_path / "told").read_text())
