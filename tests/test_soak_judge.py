"""The soak's judge finds each kind of fault, and excuses only what a dead daemon explains."""

import pytest

from tests.soak.judge import Judge
from tests.soak.trials import Outage, Trial

PROMPT, REPLY = "pi1-0001 <<say Reply to pi1-0001.>>", "Reply to pi1-0001."
ASKED = {"t": 101, "event": "request", "prompt": PROMPT, "tool_results": 0}
FINAL = {"t": 102, "event": "final", "prompt": PROMPT}


def end(**fields):
    return {
        "type": "unified_completion",
        "turn": "t-1",
        "agent": "pi1",
        "origin": "sent",
        "time": 103,
        "duration": 3,
        "status": "completed",
        "prompt": PROMPT,
        "reply": REPLY,
        "error": None,
        "steered": False,
        "evidence": [],
        "conversation": None,
        **fields,
    }


def faults(events, seen=(ASKED, FINAL), outages=()):
    trial = Trial("pi1-0001", "single", "pi1", PROMPT, REPLY, turn="t-1", began=100)
    judge = Judge([trial], events, lambda tag: list(seen) if tag else [], outages)
    return [fault.why.partition(":")[0] for fault in judge.faults()]


@pytest.mark.parametrize(
    ("events", "found"),
    [
        ([end()], []),
        ([], ["missed"]),
        ([end(), end()], ["doubled"]),
        ([end(time=101.9)], ["early"]),
        ([end(time=200)], ["late"]),
        ([end(agent="pi2")], ["misattributed"]),
        ([end(reply="Reply to pi2-0001.")], ["misattributed", "wrong reply"]),
        ([end(status="interrupted")], ["wrong status"]),
        ([end(), end(turn="t-2", origin="human", prompt=None)], ["phantom turn"]),
    ],
)
def test_a_wrong_journal_is_found_out(events, found):
    assert faults(events) == found


def test_a_prompt_must_reach_the_model_once_and_as_written():
    assert faults([end()], [ASKED, ASKED, FINAL]) == ["typed twice"]
    assert faults([end()], [ASKED | {"prompt": f"mine{PROMPT}"}, FINAL]) == ["merged or altered"]


def test_unconfirmed_is_right_only_if_the_daemon_died_before_the_paste():
    unconfirmed, killed = [end(status="unconfirmed", reply="")], [Outage(100.1, 101)]
    assert faults(unconfirmed, [], killed) == []
    assert faults(unconfirmed, []) == faults(unconfirmed, [ASKED], killed) == ["wrong status"]
