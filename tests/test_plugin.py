"""The pytest plugin, as another project meets it."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.rig import alive, eventually
from tmuxguard import Guard
from tmuxguard.client.scratch import scratch_guard

OWN_FIXTURE = "import pytest\n@pytest.fixture(scope='session')\ndef guard(): return 'mine'\n"
RENAMED = OWN_FIXTURE.replace("def guard", "def other").replace("scope=", "name='guard', scope=")
USES_IT = """
import pytest
@pytest.fixture(scope="session")
def wide(guard): return guard
def test_it(wide): assert wide == "mine"
"""


def run_pytest(folder: Path, files: dict[str, str], *args: str, **env: str) -> None:
    for name, text in files.items():
        (folder / name).write_text(text)
    argv = [sys.executable, "-m", "pytest", "-q", *args]
    done = subprocess.run(argv, cwd=folder, env=os.environ | env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_demo_agent_takes_a_turn(guard, demo_agent):
    assert demo_agent.send("work 0").wait(60).status == "completed"
    assert [agent.name for agent in guard.agents()] == ["demo"]


def test_the_instance_ends_though_the_test_has_changed_the_path(monkeypatch):
    with scratch_guard() as guard:
        pid = guard.start("demo").info.pid
        monkeypatch.setenv("PATH", "/nonexistent")
    eventually(lambda: not alive(pid))


def test_code_under_test_finds_the_isolated_instance(guard, demo_agent):
    assert [agent.name for agent in Guard().agents()] == ["demo"]
    assert Guard().channel.server == guard.channel.server
    listed = subprocess.check_output([sys.executable, "-m", "tmuxguard", "ls", "--json"])
    assert [row["name"] for row in json.loads(listed)] == ["demo"]


def test_the_users_settings_stay_out_and_nothing_is_left(tmp_path):
    test = """
import psutil
left = []
def test_one(guard, demo_agent):
    left.extend([guard.channel.instance.home, psutil.Process(guard.daemon_status().pid)])
def test_two():
    assert not left[0].exists()
    assert not psutil.wait_procs(left[1:], 20)[1] or left[1].status() == "zombie"
"""
    run_pytest(tmp_path, {"test_it.py": test}, TMUXGUARD_LINK="wrong")


@pytest.mark.parametrize(
    ("name", "text", "args"),
    [
        ("conftest.py", OWN_FIXTURE, ()),
        ("mine.py", OWN_FIXTURE, ("-p", "mine")),
        ("mine.py", RENAMED, ("-p", "mine")),
    ],
    ids=["conftest", "plugin", "renamed"],
)
def test_a_users_own_guard_wins(tmp_path, name, text, args):
    run_pytest(tmp_path, {name: text, "test_it.py": USES_IT}, *args)


def test_an_unrelated_run_imports_only_the_plugin(tmp_path):
    test = """
import sys
def test_it():
    ours = {name for name in sys.modules if name.startswith("tmuxguard.")}
    assert ours == {"tmuxguard.testing", "tmuxguard.testing.plugin"}
"""
    run_pytest(tmp_path, {"test_it.py": test})
