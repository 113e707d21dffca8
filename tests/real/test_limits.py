"""Usage limits on the real agents, in a git repository. The limit outlasts each test."""

import time

import pytest

from tests.rig import eventually

HOUR = 3600


@pytest.fixture(autouse=True)
def _repository(bench):
    bench.repository()


def test_claude_code_waits_with_its_turn_open_until_that_is_called_off(rig):
    pane = rig.adopt("claude", subscription=True)
    first, second = (rig.submit(pane, f"<<limit {HOUR} | say {n}>>") for n in range(2))
    for turn in (first, second):
        paused = rig.wait(turn)
        assert (paused["exit"], paused["type"], paused["turn"]) == (8, "limited", turn)
    assert paused["retry_at"] == pytest.approx(time.time() + HOUR, abs=300)
    limit = {"resets_at": paused["retry_at"]}
    rig.until(pane, state="limited", waiting_on="limit", limit=limit)
    assert "usage limit until" in rig.run("ls").stdout

    rig.run("daemon", "stop")
    rig.until(pane, state="limited", waiting_on="limit", limit=limit)
    assert (rig.events(), len(rig.prompts())) == ([], 1)

    assert rig.event("cancel", first)["status"] == "cancelled"
    eventually(lambda: "continue cancelled" in rig.bench.screen(pane))
    assert (rig.wait(second)["exit"], len(rig.prompts())) == (8, 1)


def test_codex_fails_one_turn_and_holds_the_rest_also_after_a_restart(rig):
    pane = rig.adopt("codex")
    first, second = rig.submit(pane, f"<<limit {HOUR}>>"), rig.submit(pane, "<<say second>>")
    failed = rig.wait(first)
    assert (failed["status"], failed["error_kind"]) == ("failed", "usage_limit")
    rig.run("daemon", "stop")
    rig.until(pane, state="limited", limit={"resets_at": failed["retry_at"]})
    withdrawn = rig.send(pane, "<<say never>>")
    assert (withdrawn["exit"], "withdrawn" in withdrawn["stderr"]) == (8, True)
    assert rig.event("wait", "--through-limits", "--timeout", "1", second)["exit"] == 124
    assert len(rig.prompts()) == 1


def test_a_headless_claude_code_gives_the_kind_and_the_reset(rig):
    _, env = rig.bench.prepare("claude", rig.project, subscription=True)
    failed = rig.event("run", "--cwd", str(rig.project), "claude", f"<<limit {HOUR}>>", env=env)
    assert (failed["exit"], failed["error_kind"]) == (1, "usage_limit")
    assert failed["retry_at"] == pytest.approx(time.time() + HOUR, abs=300)
