"""The `notify` setting, and the ready commands for it."""

import asyncio
import json
import shlex
import subprocess
import sys

import pytest
from click.testing import CliRunner

from tests.rig import eventually
from tests.rig.waiting import alive
from tmuxguard import BlockedError, RefusedError
from tmuxguard.cli import main
from tmuxguard.core.events import TurnStalled
from tmuxguard.daemon import notifier
from tmuxguard.daemon.context import Context
from tmuxguard.daemon.journal.rows import AgentRecord
from tmuxguard.daemon.journal.store import Journal
from tmuxguard.daemon.pulse import Pulse
from tmuxguard.process.bounded import run_bounded
from tmuxguard.settings import Settings, load_settings

KINDS = {"blocked", "turn_stalled", "unified_completion"}
AWKWARD = "-x #{pid} #(echo) #[fg=red] %Y <b>&amp; \\n \" ' $(touch ran) é;"


def configure(guard, command):
    guard.channel.instance.config.write_text(f"notify = {json.dumps(command)}\n")


def lines(path):
    return path.read_text().split("\n")[:-1] if path.exists() else []


def worth_telling(guard):
    return [event for event in guard.event_records() if event["type"] in KINDS]


def test_it_tells_of_dialogs_stalls_and_ends_once_each(guard, tmp_path):
    told = tmp_path / "told"
    configure(guard, f"cd {tmp_path} && cat >> told")
    agent = guard.start("demo")
    agent.send(f"say {AWKWARD}").wait(60)
    with pytest.raises(BlockedError):
        agent.send("ask").wait(60)
    agent.answer("Yes")
    agent.send("hang", stall_after=0.2)
    eventually(lambda: agent.refresh().stalled)
    agent.interrupt()
    eventually(lambda: len(lines(told)) == len(worth_telling(guard)))
    guard.stop_daemon()
    agent.send("say after the restart").wait(60)
    eventually(lambda: "after the restart" in lines(told)[-1])

    expected = worth_telling(guard)
    assert {event["type"] for event in expected} == KINDS
    assert sorted(map(json.loads, lines(told)), key=lambda event: event["seq"]) == expected
    assert list(tmp_path.iterdir()) == [told]


def test_hanging_commands_hold_up_no_turn_and_end_with_the_daemon(guard, tmp_path):
    pids = tmp_path / "pids"
    configure(guard, f"sleep 600 & echo $! >> {pids}; wait")
    agent = guard.start("demo")
    for n in range(notifier.AT_ONCE + 2):
        assert agent.send(f"say {n}").wait(60).reply == str(n)
    eventually(lambda: len(lines(pids)) >= notifier.AT_ONCE)
    guard.stop_daemon()
    eventually(lambda: not any(map(alive, lines(pids))))


def test_a_failure_is_logged(guard):
    configure(guard, "echo no display >&2; exit 3")
    guard.start("demo").send("say hello").wait(60)
    eventually(lambda: "exited with 3: 'no display'" in guard.channel.instance.log.read_text())


def notify_of(folder, events, command):
    """Give a notifier these many stalls at once, and let it do all that it can without waiting."""

    async def run():
        pulse = Pulse()
        journal = Journal(folder / "journal", pulse)
        async with asyncio.TaskGroup() as tasks:
            context = Context(None, Settings(notify=command), journal, pulse, tasks)
            task = context.spawn(notifier.Notifier(context).run())
            stall = TurnStalled(silent_for=1, terminal_event_seen=False)
            journal.record(AgentRecord("a", "a", "demo", "/", True), *[stall] * events)
            for _ in range(100):
                await asyncio.sleep(0)
            task.cancel()
        journal.close()

    asyncio.run(run())


@pytest.mark.parametrize(("command", "runs"), [("", 0), ("slow", notifier.AT_ONCE)])
def test_commands_are_bounded_in_number(tmp_path, monkeypatch, caplog, command, runs):
    started = []

    async def hang(argv, *_):
        started.append(argv)
        await asyncio.Event().wait()

    monkeypatch.setattr(notifier, "run_bounded", hang)
    notify_of(tmp_path, notifier.BACKLOG + 50, command)
    assert len(started) == runs
    assert ("dropped" in caplog.text) == bool(command)


@pytest.mark.parametrize("rest", ["wait", "yes", "exit 0"], ids=["hangs", "floods", "forks"])
def test_a_command_is_killed_with_its_children_when_its_time_runs_out(tmp_path, rest):
    pid = tmp_path / "pid"
    argv = ["sh", "-c", f"sleep 600 & echo $! > {pid}; {rest}"]
    assert asyncio.run(run_bounded(argv, 2, b"unread" * 100_000)).status is None
    eventually(lambda: not any(map(alive, lines(pid))))


def test_a_command_need_not_read_a_long_event():
    assert asyncio.run(run_bounded(["true"], 60, b"unread" * 100_000)).status == 0


@pytest.mark.parametrize("value", ['["notify-send"]', "true", '"a\\u0000"'])
def test_a_command_that_is_not_a_string_is_refused(tmp_path, value):
    (tmp_path / "config.toml").write_text(f"notify = {value}")
    with pytest.raises(RefusedError, match=r"notify in .*one string"):
        load_settings(tmp_path / "config.toml", {})


def test_a_tmux_client_is_shown_the_reply_as_text(guard, tmux, cli):
    configure(guard, shlex.join([*cli.argv, "notify", "tmux"]))
    tmux("new-session", "-d", "-sseen", "cat")
    outer = guard.channel.instance.home / "outer.sock"
    attach = shlex.join(["tmux", "-u", "-S", tmux.socket, "attach", "-tseen"])
    tmux("new-session", "-d", "-x150", f"TMUX= {attach}", socket=outer)
    try:
        eventually(lambda: tmux("list-clients"))
        guard.start("demo", name="api").send(f"say {AWKWARD}").wait(60)
        shown = eventually(lambda: tmux("capture-pane", "-p", socket=outer).partition("api ")[2])
        assert shown.strip() == f"completed: {AWKWARD}"
    finally:
        tmux("kill-server", socket=outer)


@pytest.mark.parametrize(
    ("platform", "program", "body"),
    [
        ("linux", "notify-send", AWKWARD.replace("<b>&", "&lt;b&gt;&amp;").replace("\\", "\\\\")),
        ("darwin", "osascript", AWKWARD),
    ],
    ids=["linux", "darwin"],
)
def test_the_desktop_gets_the_text_as_arguments(monkeypatch, platform, program, body):
    calls = []

    def run(argv, **_):
        calls.append([word.decode() for word in argv])
        return subprocess.CompletedProcess(argv, 0, "", "")

    monkeypatch.setattr(sys, "platform", platform)
    monkeypatch.setattr(subprocess, "run", run)
    event = {"type": "blocked", "agent": "api", "dialog": {"kind": "menu", "question": AWKWARD}}
    assert CliRunner().invoke(main, ["notify", "desktop"], input=json.dumps(event)).exit_code == 0
    [(ran, *options, title, shown)] = calls
    assert (ran, title, shown) == (program, "tmuxguard: api needs you", body)
    assert "touch" not in str(options)


@pytest.mark.parametrize("given", ["", "[]", '{"type": "blocked"}'])
def test_what_is_not_an_event_is_refused(given):
    done = CliRunner().invoke(main, ["notify", "desktop"], input=given)
    assert (done.exit_code, "one event" in done.stderr) == (2, True)
