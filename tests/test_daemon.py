"""The daemon's own conduct: acting only on what it has committed, resting, and naming trouble."""

import os
import resource
import time

import psutil
import pytest

from tests.rig import eventually
from tests.test_faults import linux
from tests.test_turns import until
from tmuxguard import Guard, UnavailableError


@pytest.fixture
def full_disk(guard):
    """Call it to fill the daemon's disk, and call what that gives to make room again."""

    def fill():
        daemon, limit = guard.daemon_status().pid, resource.RLIMIT_FSIZE
        before = resource.prlimit(daemon, limit, (1, resource.RLIM_INFINITY))
        return lambda: resource.prlimit(daemon, limit, before)

    return fill


@linux
def test_a_run_that_the_journal_cannot_hold_is_never_launched(guard, full_disk):
    guard.agents()
    make_room = full_disk()
    with pytest.raises(UnavailableError, match="nothing was sent"):
        guard.run("demo", "say refused", idempotency_key="k")
    make_room()
    again = guard.run("demo", "say refused", idempotency_key="k").wait(60)
    assert again.reply == "refused"
    assert [event.turn for event in guard.events() if event.type == "turn_started"] == [again.turn]


@linux
def test_no_key_is_pressed_until_the_journal_holds_the_reason(guard, demo_agent, full_disk):
    turn = demo_agent.send("hang")
    eventually(lambda: "Working" in demo_agent.peek())
    make_room = full_disk()
    with pytest.raises(UnavailableError, match="cannot use the journal"):
        turn.cancel()
    assert "Interrupted" not in demo_agent.peek()
    make_room()
    assert turn.wait(60).status == "cancelled"
    eventually(lambda: "Interrupted" in demo_agent.peek())


@linux
def test_sockets_at_which_no_server_runs_cost_nothing_at_rest(guard, tmp_path):
    def wakes_in_three_seconds():
        before = daemon.num_ctx_switches().voluntary
        time.sleep(3)
        return daemon.num_ctx_switches().voluntary - before

    for n in range(200):
        Guard(tmp_path / f"{n}.sock").agents()
    daemon = psutil.Process(guard.daemon_status().pid)
    eventually(lambda: wakes_in_three_seconds() < 30)


def test_a_server_that_starts_after_it_was_named_is_watched(guard, tmux):
    assert guard.agents() == []
    tmux.open()
    eventually(lambda: [event for event in guard.events() if event.type == "agent_found"])


BROKEN = """
from tmuxguard.providers.demo import Demo, DemoParser, DemoTranscript

class Transcript(DemoTranscript):
    def candidates(self):
        raise TypeError("a reader's bug")

class NoTranscript(Demo):
    name = "no-transcript"

    def transcript(self, process):
        return Transcript(process)

class NoScreen(Demo):
    name = "no-screen"

    def classify(self, screen):
        if "fatal" in screen.text:
            raise IndexError("a classifier's bug")
        return super().classify(screen)

class Parser(DemoParser):
    def marks(self, record):
        raise RuntimeError("a parser's bug")

class Stuck(Demo):
    name = "stuck"
    stream_parser = Parser

    def move_keys(self, dialog, option):
        return ["x"]

no_transcript, no_screen, stuck = NoTranscript(), NoScreen(), Stuck()
"""


@pytest.fixture
def broken_providers(tmp_path, monkeypatch):
    (tmp_path / "broken.py").write_text(BROKEN)
    (about := tmp_path / "broken-1.dist-info").mkdir()
    (about / "METADATA").write_text("Name: broken\nVersion: 1\n")
    points = "a = broken:no_transcript\nb = broken:no_screen\nc = broken:stuck\n"
    (about / "entry_points.txt").write_text(f"[tmuxguard.providers]\n{points}")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)


def test_a_transcript_that_keeps_failing_is_named_wherever_a_person_looks(
    broken_providers, guard, cli
):
    agent = guard.start("no-transcript", name="it")
    ended = agent.send("say hello").wait(60)
    assert ended.status == "unconfirmed"
    assert "the transcript keeps failing" in ended.error and "a reader's bug" in ended.error
    assert "a reader's bug" in cli("explain", "it")[1]
    status, checked, _ = cli("doctor")
    assert (status, "a reader's bug" in checked) == (1, True)


def test_a_classifier_that_keeps_failing_is_named_and_nothing_is_typed(
    broken_providers, guard, cli
):
    agent = guard.start("no-screen", name="it")
    assert agent.send("say fatal").wait(60).reply == "fatal"
    agent.send("say held")
    until(agent, state="unknown", waiting_on="unknown_screen")
    assert "a classifier's bug" in cli("explain", "it")[1]


def test_an_answer_that_fails_after_a_key_does_not_say_that_nothing_was_typed(
    broken_providers, guard, cli
):
    agent = guard.start("stuck", name="it")
    agent.send("ask")
    until(agent, state="blocked")
    assert cli("answer", "it", "maybe")[0] == 2
    status, _, complaint = cli("answer", "it", "no")
    assert (status, "would not move" in complaint) == (5, True)


def test_a_run_whose_output_cannot_be_parsed_says_so(broken_providers, guard):
    ended = guard.run("stuck", "say hello").wait(60)
    assert (ended.status, "a parser's bug" in ended.error) == ("exited", True)
