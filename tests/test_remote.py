"""`--host`, through real OpenSSH on loopback. The host `box` has an instance of its own."""

import asyncio
import json
import os
import shutil
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from tests.rig.sshd import SSH, SSHD, Wire, install_ssh, listener, port, sshd
from tests.rig.waiting import eventually
from tmuxguard import (
    AsyncGuard,
    Guard,
    NotFoundError,
    RefusedError,
    UnavailableError,
    UnsettledError,
    WaitTimeoutError,
)
from tmuxguard.client import framing, remote
from tmuxguard.client.scratch import scratch_guard
from tmuxguard.providers import get_provider

BIN = Path(sys.executable).parent
LONG = "say " + "x" * 5000


@pytest.fixture
def box(guard, tmp_path, monkeypatch):
    """`there` reaches the host's daemon directly, and `guard` through ssh."""
    if not (SSHD and SSH):
        stop = pytest.fail if os.environ.get("REQUIRE_AGENTS") == "1" else pytest.skip
        stop("OpenSSH's ssh and sshd are not both installed")
    with ExitStack() as stack:
        there = stack.enter_context(scratch_guard())
        instance, home = there.channel.instance, tmp_path / "home"
        home.mkdir()
        env = {
            "HOME": home,
            "PATH": f"{BIN}:{Path(shutil.which('tmux')).parent}:/usr/bin:/bin",
            "TMUXGUARD_HOME": instance.home,
            "TMUX": f"{there.channel.server},0,0",
            "TMUX_TMPDIR": instance.home,
            "WHERE": "there",
        }
        wire = stack.enter_context(closing(Wire(stack.enter_context(sshd(tmp_path, env)))))
        silent, closed = stack.enter_context(listener()), stack.enter_context(socket.socket())
        closed.bind(("127.0.0.1", 0))
        install_ssh(tmp_path, {"box": wire.port, "silent": port(silent), "closed": port(closed)})
        monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
        monkeypatch.delenv(remote.PROGRAM_VARIABLE, raising=False)
        monkeypatch.setattr(remote, "_PATIENCE", dict(remote._PATIENCE))
        # A call that a failed test left running must give up while our ssh is still on the PATH.
        pool = stack.enter_context(ThreadPoolExecutor())
        stack.callback(wire.close)
        stack.callback(remote._PATIENCE.clear)
        client = stack.enter_context(Guard(host="box"))
        yield SimpleNamespace(there=there, guard=client, wire=wire, home=home, submit=pool.submit)


def cli(*args, **options):
    argv = [BIN / "tmuxguard", *args]
    return subprocess.run(argv, capture_output=True, text=True, timeout=90, **options)


def blocked_turn(box):
    """A turn that stays open until the test answers its dialog."""
    agent = box.there.start("demo", name="api")
    turn = agent.send("ask")
    eventually(lambda: agent.refresh().dialog)
    return agent, turn


def test_verbs_reach_the_daemon_there_and_start_none_here(box, guard):
    assert cli("--host", "box", "daemon", "status").stdout == "not running\n"
    assert cli("--host", "box", "start", "demo", "--name", "api").stdout == "api\n"
    sent = cli("--host", "box", "send", "api", "-", input="say héllo")
    assert (sent.returncode, sent.stdout, sent.stderr) == (0, "héllo\n", "")
    asked = cli("--host", "box", "send", "api", "ask")
    assert asked.returncode == 3
    assert "tmuxguard --host box answer api" in asked.stderr
    assert len(box.there.log("api")) == 2
    assert cli("--host", "box", "daemon", "stop").returncode == 0
    assert box.there.daemon_status() is None
    assert guard.daemon_status() is None


def test_a_guard_logs_in_once_for_all_its_calls(box):
    agent = box.guard.start("demo")
    for text in ("one", "two " * 50_000 + "end"):
        assert agent.send(f"say {text}").wait().reply == text
    assert next(box.guard.events(follow=True)).seq == 1
    with pytest.raises(NotFoundError):
        box.guard.agent("nobody")
    assert [info.name for info in box.guard.agents()] == [agent.name]
    assert box.wire.logins == 1


def test_an_async_guard_serves_calls_at_once_and_outlives_its_loop(box):
    agent, turn = blocked_turn(box)
    client = AsyncGuard(host="box")

    async def answer_while_waiting():
        seen = asyncio.Event()
        waiting = asyncio.create_task(
            client.wait_any([turn.id], through_dialogs=True, progress=lambda _: seen.set())
        )
        await seen.wait()
        await (await client.agent("api")).answer("yes")
        return await waiting

    assert asyncio.run(answer_while_waiting()).reply == "Approved."
    assert asyncio.run(client.agents())[0].name == agent.name
    assert box.wire.logins == 2


def test_leaving_the_block_ends_ssh(box):
    def running():
        return [child for child in psutil.Process().children() if child.name() == "ssh"]

    with Guard(host="box") as client:
        client.agents()
        (ssh,) = (child for child in running() if str(box.home.parent) in child.cmdline()[2])
    eventually(lambda: not ssh.is_running())


def test_agents_get_the_environment_and_directory_there(box, monkeypatch):
    for name in ("API_KEY", "TMUXGUARD_TOKEN", "TMUXGUARD_OTHER", "WHERE"):
        monkeypatch.setenv(name, "a secret")
    (box.home / "app").mkdir()
    started = box.guard.start("demo", cwd="~/app").info
    turn = box.guard.run("demo", "hang")
    run = eventually(lambda: [a for a in box.there.agents() if a.pid and not a.pane])[0]
    assert (started.cwd, run.cwd) == (str(box.home / "app"), str(box.home))
    for pid in (started.pid, run.pid):
        env = psutil.Process(pid).environ()
        assert env["WHERE"] == "there"
        assert "a secret" not in env.values()
    assert turn.cancel().status == "cancelled"


def test_the_tmux_server_is_chosen_there(box):
    env = os.environ | {"TMUX_TMPDIR": str(box.there.channel.instance.home)}
    tmux = ["tmux", "-f", "/dev/null", "-L", "work"]
    agent = get_provider("demo").launch([]).argv
    subprocess.run([*tmux, "new-session", "-d", *agent], env=env, check=True)
    try:
        found = eventually(Guard(host="box", socket_name="work").agents)
        assert found[0].server.endswith("/work")
    finally:
        subprocess.run([*tmux, "kill-server"], env=env, check=True)


def test_a_newer_install_here_does_not_restart_the_daemon_there(box, monkeypatch):
    box.there.agents()
    pid = box.there.daemon_status().pid
    monkeypatch.setattr("tmuxguard.client.channel._INSTALLATION", ("99", "/new", 1e12))
    box.guard.agents()
    assert box.guard.daemon_status().pid == pid


@pytest.mark.parametrize("fault", ["cut", "freeze", "outage", "daemon"])
def test_a_wait_and_a_follow_resume_losing_and_repeating_nothing(box, fault):
    agent, turn = blocked_turn(box)
    events, progress = [], []

    def follow():
        for event in Guard(host="box").events(follow=True):
            events.append(event)
            if event.type == "agent_exited":
                return

    following = box.submit(follow)
    waiting = box.submit(
        box.guard.wait_any, [turn.id], 120, through_dialogs=True, progress=progress.append
    )
    eventually(lambda: events and progress, 60)
    if fault == "freeze":
        box.wire.freeze()
    elif fault == "daemon":
        box.there.stop_daemon()
    else:
        box.wire.down = fault == "outage"
        box.wire.cut()
    eventually(lambda: agent.refresh().dialog)
    agent.answer("yes")
    if box.wire.down:
        eventually(lambda: box.wire.refused >= 4, 60)
        box.wire.down = False
    assert waiting.result(90).reply == "Approved."
    agent.stop()
    following.result(90)
    assert events == list(box.there.events())[: len(events)]


def test_a_long_quiet_wait_is_not_taken_for_a_dead_connection(box, monkeypatch):
    _, turn = blocked_turn(box)
    box.guard.agents()
    monkeypatch.setattr(framing, "SILENCE", 4 * framing.BEAT_INTERVAL)
    with pytest.raises(WaitTimeoutError, match="still open"):
        box.guard.wait_any([turn.id], framing.SILENCE + 1, through_dialogs=True)
    assert box.wire.logins == 1


def lose_the_answer(box):
    """Begin a send that reaches the daemon, and whose answer does not come back."""
    box.guard.start("demo", name="api")
    box.wire.deaf_after = len(LONG)
    sending = box.submit(box.guard.send, "api", LONG)
    eventually(box.there.log)
    assert not sending.done()
    return sending


def test_a_send_whose_answer_is_lost_is_not_doubled(box):
    sending = lose_the_answer(box)
    box.wire.cut()
    turn = sending.result(60)
    assert turn.wait().status == "completed"
    assert [logged.id for logged in box.there.log()] == [turn.id]


def test_a_send_in_doubt_is_not_reported_as_refused(box):
    remote._PATIENCE["send"] = 0
    sending = lose_the_answer(box)
    box.wire.down = True
    box.wire.cut()
    with pytest.raises(UnsettledError, match=box.there.log()[0].id):
        sending.result(60)


def test_a_wait_that_loses_the_daemon_there_is_unsettled(box):
    _, turn = blocked_turn(box)
    awaited = box.guard.turn(turn.id)
    box.there.stop_daemon()
    box.there.channel.instance.journal.write_text("not a database")
    with pytest.raises(UnsettledError, match=f"cannot use the journal.*{turn.id}"):
        awaited.wait()


def test_a_wrong_setting_there_is_shown_here(box):
    box.there.channel.instance.config.write_text("celing = 5")
    listed = cli("--host", "box", "log", "--json")
    assert (listed.returncode, listed.stdout, "celing" in listed.stderr) == (0, "[]\n", True)


def test_a_kept_connection_that_has_died_is_replaced_before_a_start(box):
    box.guard.agents()
    box.wire.cut()
    box.guard.start("demo")
    assert len(box.there.agents()) == 1


def test_a_wait_for_a_host_that_stays_down_ends(box):
    _, turn = blocked_turn(box)
    awaited = box.guard.turn(turn.id)
    box.wire.down = True
    box.wire.cut()
    with pytest.raises(WaitTimeoutError, match="cannot reach box"):
        awaited.wait(1)
    remote._PATIENCE["wait"] = 0.5
    with pytest.raises(UnsettledError, match=turn.id):
        awaited.wait()


def test_a_watch_reports_a_host_that_goes_down(box):
    listings = box.guard.watch()
    assert next(listings) == []
    box.wire.down = True
    box.wire.cut()
    with pytest.raises(UnavailableError, match="cannot reach box"):
        next(listings)


def test_ls_shows_every_host_and_which_are_down(box, guard):
    guard.start("demo", name="here")
    box.there.start("demo", name="api")
    hosts = ["--host", "closed", "ls", "--host", "local", "--host", "box", "--host", "box"]
    listed = cli(*hosts, "--json", "--timeout", "60")
    rows = json.loads(listed.stdout)
    assert [(row["host"], row["name"], row["state"]) for row in rows] == [
        ("closed", None, "down"),
        ("local", "here", "idle"),
        ("box", "api", "idle"),
    ]
    assert "refused" in rows[0]["error"]
    assert listed.returncode == 0
    alone = cli("ls", "--host", "silent", "--timeout", "1")
    assert (alone.returncode, alone.stdout.split()[-2:]) == (2, ["silent", "down"])


def test_a_silent_host_does_not_hold_up_the_others_rows(box, guard):
    guard.start("demo", name="here")
    argv = [BIN / "tmuxguard", "ls", "--host", "silent", "--host", "local", "--timeout", "1h"]
    with subprocess.Popen(argv, stdout=subprocess.PIPE, text=True) as listing:
        try:
            assert listing.stdout.readline().startswith("HOST")
            assert listing.stdout.readline().split()[:2] == ["local", "here"]
        finally:
            listing.terminate()


def test_a_silent_host_is_unavailable(box, monkeypatch):
    monkeypatch.setattr(framing, "SILENCE", 1)
    with pytest.raises(UnavailableError, match="cannot reach silent: no answer"):
        asyncio.run(AsyncGuard(host="silent").agents())


def test_an_unknown_host_key_is_an_error_and_not_a_prompt(box, monkeypatch):
    (askpass := box.home / "askpass").write_text("#!/bin/sh\necho yes\n")
    askpass.chmod(0o700)
    monkeypatch.setenv("SSH_ASKPASS", str(askpass))
    monkeypatch.setenv("SSH_ASKPASS_REQUIRE", "force")
    with pytest.raises(UnavailableError, match="Host key verification failed"):
        Guard(host="stranger").agents()


def test_a_program_that_is_not_on_the_path_there_can_be_named(box):
    missing = cli("--host", "box", "--remote-program", "tg", "log")
    assert missing.returncode == 2
    assert "`tg` cannot be run there" in missing.stderr
    assert "--remote-program" in missing.stderr
    (box.home / "tg").symlink_to(BIN / "tmuxguard")
    assert cli("--host", "box", "--remote-program", "~/tg", "log", "--json").stdout == "[]\n"
    named = os.environ | {remote.PROGRAM_VARIABLE: "absent"}
    assert "`absent`" in cli("--host", "box", "log", env=named).stderr


def test_attach_shows_the_pane_there(box, guard):
    box.there.start("demo", name="api").send("say Seen from afar").wait()
    tmux = ["tmux", "-f", "/dev/null", "-S", guard.channel.server]
    attach = [BIN / "tmuxguard", "--host", "box", "attach", "api"]
    subprocess.run([*tmux, "new-session", "-d", *attach], check=True)
    capture = [*tmux, "capture-pane", "-p"]
    eventually(lambda: b"Seen from afar" in subprocess.check_output(capture), 60)


@pytest.mark.parametrize("host", ["-oProxyCommand=true", "me@-x", "", "a b", "a;b", "$(a)", "a\n"])
def test_what_is_not_a_host_is_refused(host):
    with pytest.raises(RefusedError, match="is not a host"):
        Guard(host=host)


def test_verbs_that_cannot_take_the_hosts_say_so(box):
    several = cli("--host", "box", "--host", "local", "send", "api", "hello")
    assert (several.returncode, "only `ls` and `dash`" in several.stderr) == (2, True)
    demo = cli("--host", "box", "demo")
    assert (demo.returncode, "ssh box tmuxguard demo" in demo.stderr) == (2, True)
    assert box.wire.logins == 0


def test_a_local_command_imports_nothing_for_ssh(guard):
    guard.agents()
    imports = cli("ls", "--json", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert "tmuxguard.client.channel" in imports
    assert not {"tmuxguard.client.ssh", "asyncio", "subprocess"} & set(imports.split())
