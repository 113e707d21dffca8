"""`doctor`, on a PATH that holds no real agent."""

import asyncio
import json
import shutil

import pytest

from tests.rig import eventually
from tmuxguard import AsyncGuard
from tmuxguard.cli import checks
from tmuxguard.providers import get_provider


@pytest.fixture
def programs(tmp_path):
    folder = tmp_path / "bin"
    folder.mkdir()
    for program in ("tmux", "sleep"):
        (folder / program).symlink_to(shutil.which(program))
    return folder


@pytest.fixture
def doctor(cli, programs):
    def run(**env):
        code, out, err = cli("doctor", "--json", PATH=str(programs), **env)
        found = {check["subject"]: check for check in json.loads(out)}
        assert not err
        assert all(c["advice"] for c in found.values() if c["level"] in ("warning", "fault"))
        return code, found

    return run


def install(programs, name, script):
    (programs / name).unlink(missing_ok=True)
    (programs / name).write_text(f"#!/bin/sh\n{script}\n")
    (programs / name).chmod(0o755)


def levels(found, *subjects):
    return [found[subject]["level"] for subject in subjects]


def test_a_machine_with_no_agents_has_no_fault(doctor, cli, programs):
    code, found = doctor()
    assert code == 0
    assert levels(found, "tmux", "settings", "daemon", "demo", "codex") == ["ok"] * 4 + ["absent"]
    assert "codex is not on the PATH" in cli("doctor", PATH=str(programs))[1]


def test_each_version_stands_beside_the_tested_one(doctor, programs):
    tested = get_provider("claude").tested_version
    install(programs, "claude", f"echo 'node 9.9' >&2; echo '{tested} (Claude Code)'")
    install(programs, "codex", "echo codex-cli 99.1.0")
    install(programs, "pi", "echo needs node 20.1 >&2; exit 1")
    code, found = doctor()
    assert (code, levels(found, "claude", "codex", "pi")) == (0, ["ok", "warning", "warning"])
    assert [found[name]["version"] for name in ("claude", "codex", "pi")] == [
        tested,
        "99.1.0",
        None,
    ]
    assert get_provider("codex").tested_version in found["codex"]["says"]


def test_versions_are_asked_for_at_the_same_time(doctor, programs):
    for one, other in [("claude", "codex"), ("codex", "claude")]:
        waits = f"until [ -e {programs}/{other}.ran ]; do sleep 0.1; done"
        install(programs, one, f": > {programs}/{one}.ran; {waits}; echo 1.2.3")
    _, found = doctor()
    assert found["claude"]["version"] == found["codex"]["version"] == "1.2.3"


def test_an_agent_that_hangs_is_given_up_on(guard, programs, monkeypatch):
    install(programs, "codex", "sleep 600")
    with monkeypatch.context() as patch:
        patch.setenv("PATH", str(programs))
        patch.setattr(checks, "VERSION_WITHIN", 0.2)
        found = {check.subject: check for check in asyncio.run(checks.run_checks(AsyncGuard()))}
    assert "no version within" in found["codex"].says


def test_a_wrong_setting_is_a_fault_and_the_rest_is_still_checked(guard, doctor):
    guard.channel.instance.config.write_text("celing = 3")
    code, found = doctor()
    assert (code, levels(found, "settings", "tmux", "demo")) == (1, ["fault", "ok", "ok"])
    assert "celing" in found["settings"]["says"]


def test_an_old_tmux_is_a_fault(doctor, programs):
    install(programs, "tmux", "echo tmux 2.9")
    code, found = doctor()
    assert (code, "too old" in found["tmux"]["says"]) == (1, True)


def test_a_daemon_that_cannot_start_is_a_fault(guard, doctor):
    guard.channel.instance.journal.write_text("not a database, whatever its name says")
    code, found = doctor()
    assert (code, "journal" in found["daemon"]["says"]) == (1, True)


def site_with(tmp_path, module):
    """A folder in which a package names that module's provider as `mine`."""
    (about := tmp_path / "site" / "mine-1.dist-info").mkdir(parents=True)
    (about / "METADATA").write_text("Name: mine\nVersion: 1\n")
    (about / "entry_points.txt").write_text(f"[tmuxguard.providers]\nmine = {module}:provider\n")
    return about.parent


def test_a_broken_plug_in_is_a_fault(doctor, tmp_path):
    code, found = doctor(PYTHONPATH=str(site_with(tmp_path, "not_there")))
    assert (code, "not_there" in found["mine"]["says"]) == (1, True)


OLD_PLUG_IN = """
from tmuxguard.providers.demo import Demo
from tmuxguard.providers.transcript import JsonlTranscript

class Old(JsonlTranscript):
    def {method}(self, *args): ...

class Mine(Demo):
    name, transcript = "mine", Old

provider = Mine()
"""


@pytest.mark.parametrize(
    ("method", "successor"),
    [("read", "Feed.read"), ("files", "Feed.files"), ("named_file", "file_of")],
)
def test_a_transcript_with_a_method_that_is_no_longer_called_is_a_fault(
    doctor, tmp_path, method, successor
):
    site = site_with(tmp_path, "plug_in")
    (site / "plug_in.py").write_text(OLD_PLUG_IN.format(method=method))
    code, found = doctor(PYTHONPATH=str(site))
    assert (code, found["mine"]["level"]) == (1, "fault")
    assert f"Old.{method}" in found["mine"]["says"]
    assert successor in found["mine"]["says"]


def test_each_live_panes_witnesses_are_checked(doctor, demo_agent, tmux):
    demo_agent.send("say hello").wait(60)
    pane = tmux.open()
    tmux("pipe-pane", "-t", pane, "cat > /dev/null")
    piped = tmux.found(pane)
    witnesses = [f"demo {name}" for name in ("screen", "signal", "transcript", "output")]
    assert levels(doctor()[1], *witnesses) == ["ok"] * 4
    eventually(lambda: levels(doctor()[1], f"{piped.name} output") == ["warning"])
    assert doctor()[0] == 0
