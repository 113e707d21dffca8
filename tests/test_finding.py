"""Which process is a pane's agent, behind wrappers and under other names, and which is not."""

import json
import shlex
import shutil
import signal
import sys
from pathlib import Path

import psutil
import pytest

from tests.rig import eventually
from tmuxguard.core.errors import NotFoundError
from tmuxguard.providers import get_provider

DEMO = shlex.join(get_provider("demo").launch([]).argv)
SHELL = "env PS1=ready: bash --norc"
# It passes every key on as `script` does, but so does an editor until it is asked not to.
ENCLOSER = """
import os, sys
from pty import spawn
columns, rows = os.get_terminal_size()
spawn(["sh", "-c", f"stty rows {rows} cols {columns}; exec {sys.argv[-1]}"])
"""


def script(command):
    if sys.platform == "darwin":
        return f"script -q /dev/null {command}"
    return shlex.join(["script", "-qc", command, "/dev/null"])


@pytest.fixture
def program(tmp_path):
    """Makes a Python script of this name, and gives the command that runs it."""

    def make(name, text):
        (tmp_path / name).write_text(text)
        return shlex.join([sys.executable, str(tmp_path / name)])

    return make


def shows(tmux, pane, text):
    eventually(lambda: text in tmux("capture-pane", "-p", "-t", pane))


def type_line(tmux, pane, line):
    tmux("send-keys", "-t", pane, line, "Enter")


def findings(cli):
    path = f"{Path(shutil.which('tmux')).parent}:/bin"
    checks = json.loads(cli("doctor", "--json", PATH=path)[1])
    return {check["subject"]: check for check in checks if check["area"] == "pane"}


@pytest.mark.parametrize(
    "command",
    [
        script(DEMO),
        script(script(DEMO)),
        shlex.join([sys.executable, "-c", "import pty, sys; pty.spawn(sys.argv[1:])"])
        + f" sh -c {shlex.quote(f'stty rows 30 cols 100; exec {DEMO}')}",
    ],
    ids=["script", "twice", "pty"],
)
def test_an_agent_on_a_wrappers_inner_terminal_takes_turns(tmux, command):
    agent = tmux.adopt(command)
    assert agent.send("say through").wait(30).reply == "through"


@pytest.mark.parametrize("stopped", ["agent", "wrapper"])
def test_nothing_is_typed_at_a_shell_on_either_side_of_a_wrapper(tmux, stopped):
    pane = tmux.open(SHELL)
    type_line(tmux, pane, script("env PS1=inner$((1+1)): bash --norc"))
    shows(tmux, pane, "inner2:")
    type_line(tmux, pane, DEMO)
    agent = tmux.found(pane)
    process = psutil.Process(agent.info.pid)
    if stopped == "wrapper":
        process = next(up for up in process.parents() if up.name() == "script")
    process.send_signal(signal.SIGSTOP)
    shows(tmux, pane, "Stopped")
    agent.send("say held")
    eventually(lambda: tmux.guard.agent(pane).info.waiting_on == "suspended")
    assert "held" not in tmux("capture-pane", "-p", "-t", pane)
    process.kill()


def test_stop_spares_the_jobs_of_a_wrappers_inner_shell(tmux, tmp_path):
    pane = tmux.open(script(SHELL))
    go, job = tmp_path / "go", tmp_path / "job"
    later = f"until [ -e {go} ]; do sleep 0.1; done; sleep 600 & echo $! > {job}.new"
    type_line(tmux, pane, f"({later}; mv {job}.new {job}) & {DEMO}")
    agent = tmux.found(pane)
    go.touch()
    eventually(job.exists)
    orphan = psutil.Process(int(job.read_text()))
    eventually(lambda: "script" not in [up.name() for up in orphan.parents()])
    agent.stop()
    assert orphan.status() != psutil.STATUS_ZOMBIE
    orphan.kill()


def test_an_agent_behind_a_wrapper_that_takes_no_keys_is_not_the_panes(guard, tmux):
    pane = tmux.open(
        f"sleep 600 | {script(f'sh -c {shlex.quote(f"stty cols 99 rows 30; {DEMO}")}')}"
    )
    shows(tmux, pane, "Ask for anything")
    assert guard.agents() == []


@pytest.mark.parametrize("name", ["vim", "screen"])
def test_an_agent_in_another_programs_terminal_is_not_the_panes(guard, tmux, cli, program, name):
    pane = tmux.open(script(f"{program(name, ENCLOSER)} {shlex.quote(DEMO)}"))
    shows(tmux, pane, "Ask for anything")
    assert guard.agents() == []
    assert "a pane of its own" in findings(cli)[pane]["advice"]


@pytest.mark.parametrize("name", ["ssh", "docker"])
def test_doctor_points_to_host_for_an_agent_that_runs_elsewhere(guard, tmux, cli, tmp_path, name):
    (tmp_path / name).symlink_to(shutil.which("sleep"))
    drawn = tmux("capture-pane", "-pe", "-t", tmux.adopt().pane)
    (tmp_path / "screen").write_text(drawn.rstrip())
    far, left, plain = (
        tmux.open(f"cat {tmp_path}/screen; {tmp_path / name} 600"),
        tmux.open(f"cat {tmp_path}/screen; sleep 600"),
        tmux.open(f"{tmp_path / name} 600"),
    )
    check = eventually(lambda: findings(cli).get(far))
    assert (check["level"], name in check["says"]) == ("warning", True)
    assert "--host" in check["advice"]
    assert not {left, plain} & findings(cli).keys()


@pytest.mark.parametrize(
    ("name", "command_line", "recognised"),
    [
        ("claude", "/nix/store/x/bin/.claude-wrapped --resume", True),
        ("claude", "node /nix/store/x/bin/..claude-wrapped-wrapped", True),
        ("claude", "/nix/store/x/bin/.claude-wrapped_", True),
        ("claude", "/nix/store/x/bin/.claude-unwrapped", True),
        ("codex", "/usr/bin/codex.real", True),
        ("claude", "/nix/store/x/bin/.claude-wrapped -p hello", False),
        ("claude", "claude-monitor", False),
        ("claude", "vim .claude-wrapped", False),
        ("gemini", "gemini --prompt=hello", False),
    ],
)
def test_a_renamed_program_is_recognised(name, command_line, recognised):
    assert get_provider(name).recognise(command_line.split()) is recognised


@pytest.fixture
def stand_in(tmux, tmp_path):
    """Opens a pane whose process has this command line, and waits for a line before it goes raw."""

    def open_pane(name, args="", piped=""):
        code = "import sys, tty; print('up', file=sys.stderr); open('/dev/tty').readline()"
        (tmp_path / "sitecustomize.py").write_text(
            f"{code}; tty.setraw(2); open('/dev/tty').read()"
        )
        run = f"PYTHONHOME={sys.base_prefix} PYTHONPATH={tmp_path} exec -a {name} {sys.executable}"
        pane = tmux.open(f"{piped} bash -c {shlex.quote(f'{run} {args}')}")
        shows(tmux, pane, "up")
        return pane

    return open_pane


@pytest.mark.parametrize(
    "command", [("codex", "-m x exec"), ("pi",), ("gemini", "", "echo hello |")], ids=str
)
def test_a_run_that_may_be_headless_is_listed_only_once_it_reads_keys(
    guard, tmux, stand_in, command
):
    pane = stand_in(*command)
    assert guard.agents() == []
    type_line(tmux, pane, "")
    eventually(lambda: [agent.provider for agent in guard.agents()] == [command[0]])


def test_a_target_that_stays_headless_is_no_agent(guard, stand_in):
    with pytest.raises(NotFoundError, match="runs no agent"):
        guard.agent(stand_in("codex", "-m x exec"))


def test_an_agent_that_is_plainly_interactive_is_listed_while_it_starts(guard, stand_in):
    stand_in("codex", "-m x")
    assert [agent.provider for agent in guard.agents()] == ["codex"]
