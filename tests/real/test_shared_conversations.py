"""A person prompts a second process on the conversation that a pane is in a turn of."""

import time

import pytest

from tests.real import providers
from tests.rig import eventually

RESUME = {"claude": "--resume", "pi": "--session"}


def ours(rig, pane):
    return [(event["status"], event["reply"]) for event in rig.events() if event["pane"] == pane]


@providers("claude", "pi")
@pytest.mark.parametrize("opened", ["before the turn", "at its prompt", "after a tool"])
def test_a_turn_keeps_its_own_end_and_reply(rig, gate, provider, opened):
    pane = rig.adopt(provider)
    first = rig.send(pane, "<<say zero>>")
    resume = [RESUME[provider], first["conversation"]]
    other = rig.adopt(provider, args=resume) if opened == "before the turn" else None
    work = "say early | shell true | " * (opened == "after a tool")
    turn = rig.submit(pane, f"<<{work}{gate.stream} | say **ours**>>")
    eventually(lambda: len(rig.prompts()) == 2)
    time.sleep(1)
    other = other or rig.adopt(provider, args=resume)
    rig.type(other, "<<shell true | say theirs>>", "Enter")
    eventually(lambda: ours(rig, other))
    gate.open()
    done = rig.wait(turn)
    assert "transcript" in done["evidence"]
    assert rig.send(pane, "<<say **next**>>")["reply"] == "**next**"
    assert ours(rig, pane) == [("completed", reply) for reply in ("zero", "**ours**", "**next**")]
    assert ours(rig, other) == [("completed", "theirs")]


@providers("claude", "pi")
def test_a_turn_that_ends_first_is_not_given_the_others_words(rig, gate, provider):
    pane, later = rig.adopt(provider), rig.bench.gate()
    resume = [RESUME[provider], rig.send(pane, "<<say zero>>")["conversation"]]
    other = rig.adopt(provider, args=resume)
    turn = rig.submit(pane, f"<<{gate.stream} | say **ours**>>")
    eventually(lambda: len(rig.prompts()) == 2)
    rig.type(other, f"<<say theirs | shell touch begun; {later.command} | say last>>", "Enter")
    eventually((rig.project / "begun").exists)
    gate.open()
    rig.wait(turn)
    later.open()
    eventually(lambda: ours(rig, other))
    assert rig.send(pane, "<<say next>>")["reply"] == "next"
    assert ours(rig, pane) == [("completed", reply) for reply in ("zero", "**ours**", "next")]
