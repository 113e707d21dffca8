"""The programs in examples/, run as a user runs them, with the demo provider."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.rig.waiting import eventually

EXAMPLES = Path(__file__).parents[1] / "examples"

pytestmark = pytest.mark.usefixtures("guard")


def command(name, *args):
    return [sys.executable, EXAMPLES / f"{name}.py", "demo", *args]


def run(name, *args, cwd=None):
    return subprocess.run(command(name, *args), cwd=cwd, capture_output=True, text=True, timeout=90)


@pytest.fixture
def repository(tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", "/dev/null")
    git = ["git", "-C", root := tmp_path / "app", "-c", "user.name=A", "-c", "user.email=a@b.test"]
    root.mkdir()
    subprocess.run([*git, "init", "-q"], check=True)
    subprocess.run([*git, "commit", "-q", "--allow-empty", "-m", "Begin"], check=True)
    return root


def test_fan_out_gives_each_agent_a_worktree_and_all_work_at_once(guard, repository):
    fan_out = command("fan_out", "ask", "--count", "2")
    with subprocess.Popen(fan_out, cwd=repository, stdout=subprocess.PIPE, text=True) as process:
        try:
            eventually(lambda: sum(bool(agent.dialog) for agent in guard.agents()) == 2, 60)
            for agent in guard.agents():
                guard.agent(agent.name).answer("yes")
            printed, _ = process.communicate(timeout=60)
        finally:
            process.kill()
    assert (process.returncode, printed.count("completed\nApproved.")) == (0, 2)
    folders = sorted(Path(agent.cwd) for agent in guard.agents())
    assert [folder.name for folder in folders] == ["app-attempt-1", "app-attempt-2"]
    assert all((folder / ".git").is_file() for folder in folders)


def test_fan_out_fails_if_an_attempt_does(repository):
    done = run("fan_out", "fail no luck", "--count", "1", cwd=repository)
    assert done.returncode == 1
    assert "failed\nno luck" in done.stdout
    assert run("fan_out", "say again", "--count", "1", cwd=repository).returncode == 0


def test_orchestrator_takes_a_corrected_step(guard):
    assert run("orchestrator", "job", "say one", "fail").returncode == 1
    assert run("orchestrator", "job", "say one", "say two").returncode == 0
    assert [turn.prompt for turn in guard.log()] == ["say one", "fail", "say two"]


def test_review_ends_at_approval(guard):
    # The demo agent repeats what it is sent, so the reviewer ends with the author's last word.
    done = run("review", "say APPROVED")
    assert done.returncode == 0, done.stderr
    work, review = guard.log()
    assert work.agent != review.agent


def test_review_passes_each_reply_on_until_the_rounds_run_out(guard):
    done = run("review", "say first try", "--rounds", "2")
    assert done.returncode == 1
    assert "not approved in 2 rounds" in done.stderr
    turns = guard.log()
    assert [turn.agent for turn in turns] == [turns[0].agent, turns[1].agent] * 2
    for number in (1, 2, 3):
        assert turns[number].prompt.endswith(turns[number - 1].completion.reply)


def test_orchestrator_goes_on_after_sigkill_and_repeats_no_step(guard):
    steps = ["say one", "ask", "say three"]
    with subprocess.Popen(command("orchestrator", "job", *steps)) as first:
        try:
            eventually(lambda: any(agent.dialog for agent in guard.agents()), 60)
        finally:
            first.kill()
    again = command("orchestrator", "job", *steps)
    with subprocess.Popen(again, stdout=subprocess.PIPE, text=True) as second:
        try:
            assert second.stdout.readline() == "1. completed: one\n"
            guard.agent("job").answer("yes")
            assert second.stdout.read() == "2. completed: Approved.\n3. completed: three\n"
            assert second.wait(60) == 0
        finally:
            second.kill()
    assert [turn.prompt for turn in guard.log()] == steps
    assert len(guard.agents()) == 1
