"""Cursor's provider in a real pane, against a stand-in. Cursor itself has never been run."""

import json
import os
import shlex
import sys
from pathlib import Path

import pytest

ENTER, CTRL_C = "\r", "\x03"


@pytest.fixture
def program(rig):
    rig.project.mkdir(exist_ok=True)
    path = rig.bench.root / "cursor-agent"
    stand_in = str(Path(__file__).with_name("cursor_stand_in.py"))
    path.write_text(f"#!{sys.executable}\nimport runpy\nrunpy.run_path({stand_in!r})\n")
    path.chmod(0o755)
    return path


@pytest.fixture
def pane(rig, program):
    new = ("new-session", "-dP", "-F#{pane_id}", "-x100", "-y30", "-c", str(rig.project))
    pane = rig.bench.tmux(*new, f"exec {shlex.quote(str(program))}").strip()
    rig.until(pane, state="idle", provider="cursor")
    return pane


def keys(rig):
    return [json.loads(line) for line in (rig.project / "keys").read_text().splitlines()]


def test_the_same_prompt_twice_is_two_turns(rig, pane):
    for _ in range(2):
        done = rig.send(pane, "again")
        assert (done["status"], done["reply"]) == ("completed", "Echo: again")
    assert keys(rig) == ["paste", ENTER] * 2


def test_a_prompt_that_stays_in_the_composer_gets_no_second_enter(rig, pane):
    assert rig.send(pane, "sticky")["reply"] == "Echo: sticky"
    rig.submit(pane, "next")
    rig.until(pane, waiting_on="draft")
    assert keys(rig) == ["paste", ENTER]


def test_a_slow_interrupt_gets_no_second_ctrl_c(rig, pane):
    assert rig.send(pane, "hang", "--ceiling", "2s")["status"] == "timed_out"
    assert rig.send(pane, "next")["reply"] == "Echo: next"
    assert keys(rig).count(CTRL_C) == 1


def test_an_approval_is_answered_by_its_label(rig, pane):
    asked = rig.send(pane, "ask")
    assert asked["dialog"]["question"] == "Run this command?"
    assert rig.run("answer", pane, "Run Everything").returncode == 0
    assert rig.wait(asked["turn"])["reply"] == "Echo: option 3"


def test_a_headless_run_ends_on_its_result_or_its_exit(rig, program):
    def run(*args):
        env = {"PATH": f"{program.parent}:{os.environ['PATH']}"}
        return rig.event("run", "--cwd", str(rig.project), "cursor", *args, env=env)

    assert run("tool")["reply"] == "All twelve pass."
    failed = run("no-result")
    assert failed["exit"] in (1, 5)
    assert "Connection failed" in failed["error"]
    assert run("tool", "--resume", "unknown")["exit"] == 2
