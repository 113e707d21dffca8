import subprocess
import sys
from dataclasses import replace

from tests.rig import eventually
from tmuxguard.cli.statusline import status_line
from tmuxguard.core.values import State


def test_it_never_starts_the_daemon(guard, cli):
    assert cli("statusline") == (0, "\n", "")
    assert guard.daemon_status() is None


def test_it_names_who_needs_a_person_and_counts_the_rest(guard, cli):
    prompts = {"done": "say hi", "api": "ask", "broke": "fail", "slow": "hang", "calm": ""}
    for name, prompt in prompts.items():
        guard.start("demo", name=name)
        if prompt:
            guard.send(name, prompt)
    expected = "blocked: api | failed: broke | finished: done | 1 busy | 1 idle\n"
    eventually(lambda: cli("statusline", "--plain")[1] == expected)
    assert cli("statusline")[1].startswith("#[fg=black,bg=yellow,bold]blocked: api#[default] | ")
    assert guard.agent("done").info.attention


def test_many_names_are_cut_short(demo_agent):
    blocked = replace(demo_agent.info, state=State.BLOCKED, attention=True)
    agents = [replace(blocked, name=f"a{n}", since=-n) for n in range(200)]
    assert status_line(agents, plain=True) == "blocked: a199, a198 +198"


def test_tmux_shows_names_as_they_are(demo_agent, tmux, terminal, tmp_path):
    names = ["#[fg=red]#{pid}%H", "#(echo x)#S#"]
    blocked = replace(demo_agent.info, state=State.BLOCKED, attention=True)
    (tmp_path / "line").write_text(status_line([replace(blocked, name=n) for n in names]) + "\n")
    tmux.open("cat")
    tmux("set", "-g", "status-right", f"#(cat {tmp_path}/line)")
    tmux("set", "-g", "status-right-length", "80")
    shown = terminal("tmux", "-S", tmux.socket, "attach").shows("blocked: (.*)")
    assert shown[1] == ", ".join(names)


def test_it_loads_nothing_heavy(guard):
    argv = [sys.executable, "-X", "importtime", "-m", "tmuxguard", "statusline"]
    report = subprocess.run(argv, capture_output=True, text=True, check=True).stderr
    loaded = {line.split("|")[-1].strip() for line in report.splitlines()}
    assert "click" in loaded
    assert not loaded & {"textual", "rich", "asyncio", "pyte", "libtmux"}
