"""Tab completion: what is offered, and that each real shell's script asks for it."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.conftest import Tmux
from tests.rig.waiting import eventually


@pytest.fixture(autouse=True)
def _environment(guard, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in [name for name in os.environ if name.startswith(("XDG_", "ZDOTDIR"))]:
        monkeypatch.delenv(name)


def offered(line):
    words = f"tmuxguard {line}"
    asking = {"COMP_WORDS": words, "COMP_CWORD": str(words.count(" "))}
    env = os.environ | asking | {"_TMUXGUARD_COMPLETE": "bash_complete"}
    done = subprocess.run(["tmuxguard"], env=env, capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, "")
    return [row.removeprefix("plain,") for row in done.stdout.split()]


def test_verbs_and_options_are_offered_and_the_relay_is_not():
    assert {"send", "ls", "completion"} <= set(verbs := offered(""))
    assert "relay" not in verbs
    assert offered("ls --ho") == ["--host"]


def test_agents_are_offered_wherever_one_is_taken(guard):
    for name in ("api", "web"):
        guard.start("demo", name=name)
    assert offered("send ") == ["api", "web"]
    for verb in ("attach", "peek", "answer", "interrupt", "stop", "explain", "log", "wait web"):
        assert offered(f"{verb} a") == ["api"], verb
    assert offered("send api ") == []


def test_providers_are_offered():
    assert offered("start cl") == offered("run cl") == ["claude"]


def test_no_daemon_is_started(guard):
    assert offered("send ") == []
    assert guard.daemon_status() is None


def test_trouble_offers_nothing_and_prints_nothing(guard):
    guard.start("demo", name="api")
    assert offered("--host=-x send ") == []
    os.kill(pid := guard.daemon_status().pid, signal.SIGSTOP)
    try:
        assert offered("send ") == []
    finally:
        os.kill(pid, signal.SIGCONT)


@pytest.mark.parametrize(
    ("shell", "set_up"),
    [
        ("bash --norc", 'eval "$(tmuxguard completion bash)"'),
        ("zsh -f", 'autoload compinit; compinit -u; eval "$(tmuxguard completion zsh)"'),
        ("fish --no-config", "tmuxguard completion fish | source"),
    ],
)
def test_tab_completes_an_agent_in_a_real_shell(guard, shell, set_up, tmp_path):
    if not shutil.which(shell.split()[0]):
        pytest.skip(f"{shell.split()[0]} is not installed")
    if shell.startswith("bash") and subprocess.call(["bash", "-c", "((BASH_VERSINFO > 3))"]):
        pytest.skip("click's completion needs bash 4.4")
    guard.start("demo", name="reviewer")

    def tmux(*args):
        argv = ["tmux", "-f", "/dev/null", "-S", guard.channel.server, *args]
        return subprocess.check_output(argv, text=True)

    tmux("new-session", "-d", "-x", "150", *shell.split())
    tmux("send-keys", f"{set_up}; printf 'is %s\\n' ready", "Enter")
    eventually(lambda: "is ready" in tmux("capture-pane", "-p"), 60)
    tmux("send-keys", "tmuxguard peek rev", "Tab")
    eventually(lambda: "tmuxguard peek reviewer" in tmux("capture-pane", "-p"), 60)

    adopted = Tmux(guard).adopt().name
    (tmp_path / "bug.cast").touch()
    for begun, whole in (("peek demo@", adopted), (f"replay {tmp_path}/b", "/bug.cast")):
        tmux("send-keys", "-t", "%0", "C-u", f"tmuxguard {begun}", "Tab")
        eventually(lambda whole=whole: whole in tmux("capture-pane", "-pJ", "-t", "%0"))
