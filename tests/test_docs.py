"""The manual's examples run, with the demo agent in the place of a real one, and its links hold."""

import dataclasses
import json
import re
import shutil
import socket
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from tests.recordings import recording
from tests.rig import eventually
from tests.test_plugin import run_pytest
from tmuxguard import AgentInfo, Completion
from tmuxguard.cli import VERBS
from tmuxguard.core.values import Hold
from tmuxguard.settings import Settings, load_settings

ROOT = Path(__file__).parents[1]
RUNNERS = {"sh": ["bash", "-euo", "pipefail", "-c"], "python": [sys.executable, "-c"]}


def blocks(page, *languages):
    found = re.findall(r"^```(\w+)\n(.*?)^```", (ROOT / page).read_text(), re.S | re.M)
    return [(language, code) for language, code in found if language in languages]


@pytest.mark.parametrize("page", ["README.md", "docs/guide.md", "docs/library.md"])
def test_the_examples_run(guard, page, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")
    for language, code in blocks(page, *RUNNERS):
        stand_in = re.sub(r"\b(claude|codex)\b", "demo", code)
        subprocess.run([*RUNNERS[language], stand_in], cwd=tmp_path, check=True, timeout=120)
    assert {turn.completion.status for turn in guard.log()} == {"completed"}


def test_the_http_example_runs(guard, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = str(spare.getsockname()[1])
    [(_, code)] = blocks("docs/http.md", "sh")
    code = code.replace("serve &", f"serve --port {port} &").replace("7501", port)
    script = f"trap 'kill $!' EXIT\n{code}"
    shown = subprocess.check_output([*RUNNERS["sh"], script], cwd=tmp_path, text=True, timeout=120)
    assert re.search(r'"reply": ?"hello"', shown)


def test_the_recording_examples_run(guard, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")
    monkeypatch.chdir(tmp_path)
    agent = guard.start("demo", name="api")
    (_, whole), (_, one_screen) = blocks("docs/recording.md", "sh")
    record, replay, _asciinema = whole.splitlines()
    assert record.startswith("tmuxguard record api bug.cast ")
    with recording(["tmuxguard"], "api", Path("bug.cast")):
        agent.send("say recorded").wait(60)
    assert "recorded" in subprocess.check_output([*RUNNERS["sh"], replay], text=True)

    code = one_screen.replace("%3", agent.pane).replace("tmux ", f"tmux -S {agent.info.server} ")
    assert json.loads(subprocess.check_output([*RUNNERS["sh"], code]))["state"] == "idle"


@pytest.fixture
def told(guard, tmux, terminal, tmp_path, monkeypatch):
    """All that a person who is attached to the agent `api` has been told, in any place."""
    (desktop := tmp_path / "agents.jsonl").touch()
    for program in ("notify-send", "osascript"):
        (tmp_path / program).write_text(f'#!/bin/sh\necho "$@" >> {desktop}\n')
        (tmp_path / program).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{Path(sys.executable).parent}", prepend=":")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("TMUX_TMPDIR", str(guard.channel.instance.home))
    server = guard.start("demo", name="api").info.server
    terminal("tmuxguard", "attach", "api").shows("Ask for anything")
    return lambda: desktop.read_text() + tmux("show-messages", socket=server)


@pytest.mark.parametrize("setting", [code for _, code in blocks("docs/notifications.md", "toml")])
def test_each_notify_example_tells_of_a_dialog(guard, told, setting):
    if "jq" in setting and not shutil.which("jq"):
        pytest.skip("jq is not installed")
    guard.channel.instance.config.write_text(setting)
    guard.stop_daemon()  # the next one has the setting from its start
    guard.send("api", "ask")
    eventually(lambda: "Do you want to run this command?" in told())


def test_the_example_of_trying_a_notification_shows_one(told):
    [(_, code)] = blocks("docs/notifications.md", "sh")
    subprocess.run([*RUNNERS["sh"], code], check=True, timeout=120)
    assert "message: tmuxguard: api" in told()


def test_the_testing_examples_pass(cli, demo_agent, tmp_path):
    with recording(cli.argv, "demo", tmp_path / "retry.cast"):
        for prompt in ("fail", "say Done."):
            demo_agent.send(prompt).wait(60)
    (tmp_path / "screens").mkdir()
    cli("send", "demo", "ask")
    cli("record", "demo", tmp_path / "screens/permission.ansi")
    code = "\n".join(code for _, code in blocks("docs/testing.md", "python"))
    run_pytest(tmp_path, {"test_it.py": code})


def test_the_example_provider_conforms(cli, demo_agent, tmp_path):
    (tmp_path / "screens").mkdir()
    cli("record", "demo", tmp_path / "screens/idle__new.ansi")
    demo_agent.send("hang")
    eventually(lambda: "Working" in demo_agent.peek())
    cli("record", "demo", tmp_path / "screens/busy__hung.ansi")
    *package, suite = (code for _, code in blocks("docs/writing-a-provider.md", "python"))
    [(_, project)] = blocks("docs/writing-a-provider.md", "toml")
    [(group, points)] = tomllib.loads(project)["project"]["entry-points"].items()
    (tmp_path / "mine-1.dist-info").mkdir()
    files = {
        "mine-1.dist-info/entry_points.txt": f"[{group}]\nmine = {points['mine']}",
        "mine-1.dist-info/METADATA": "Name: mine",
        "my_package.py": "\n".join(package),
        "test_mine.py": suite,
    }
    run_pytest(tmp_path, files)


def test_the_settings_shown_are_the_defaults(tmp_path):
    [(_, shown)] = blocks("docs/commands.md", "toml")
    (tmp_path / "config.toml").write_text(shown)
    assert load_settings(tmp_path / "config.toml", {}) == Settings()


def test_the_reference_names_every_verb_field_and_setting():
    reference = (ROOT / "docs/commands.md").read_text()
    fields = [
        f.name for kind in (AgentInfo, Completion, Settings) for f in dataclasses.fields(kind)
    ]
    names = {*VERBS, *fields, *Hold} - {"relay"}
    assert [name for name in names if not re.search(rf"(?m)(`|^){name}\b", reference)] == []


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda p: p.name
)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", linked.read_text())
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
